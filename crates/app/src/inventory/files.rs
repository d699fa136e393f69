//! A skill's own files: finding and reading one by its path.

use std::path::Path;

use skillhold_model::credentials::SecretFile;
use skillhold_model::text::{decode, some_of};
use skillhold_model::{Code, Error, RelPath, Result, SkillName, did_you_mean, err, limits};
use skillhold_store::{File, Folder};

use crate::context::Context;

/// A model has no use for a longer list.
pub(crate) const MOST_FILES_LISTED: usize = 100;

/// Authors on macOS and Windows refer to a file in any letter case.
pub(crate) fn listed_file<'a>(name: &SkillName, own: &'a Folder, path: &RelPath) -> Result<(&'a RelPath, &'a File)> {
    let alike = || own.files.iter().find(|(listed, _)| listed.as_str().eq_ignore_ascii_case(path.as_str()));
    own.files.get_key_value(path).or_else(alike).ok_or_else(|| lacks(name, own, path))
}

/// The bytes that have the digest of `file`.
pub(crate) fn bytes_of(path: &RelPath, file: &File) -> Result<Vec<u8>> {
    limits::SERVED_BYTES.check(file.blob.size(), path.as_str())?;
    let mut bytes = Vec::new();
    file.copy_as_planned(path, &mut bytes).map_err(|error| match error.code {
        Code::StalePlan => err!(Io, "`{path}` changed while it was read").hint("ask for it again"),
        _ => error,
    })?;
    Ok(bytes)
}

/// `None` for a file that is not text, or is too large to show.
pub(crate) fn text_of(path: &RelPath, file: &File) -> Result<Option<String>> {
    if file.blob.size() > limits::SKILL_MD_BYTES.max {
        return Ok(None);
    }
    let is_binary = |text: &str| text.contains(|c: char| c < '\u{7}');
    Ok(decode(&bytes_of(path, file)?).ok().map(|(text, _)| text.into_owned()).filter(|text| !is_binary(text)))
}

pub(crate) fn lacks(name: &SkillName, own: &Folder, path: &RelPath) -> Error {
    let paths = || own.files.keys();
    let inside =
        Some(some_of(paths().filter(|file| file.is_under(path)), MOST_FILES_LISTED)).filter(|files| !files.is_empty());
    let namesake =
        || paths().find(|file| Path::new(file.as_str()).ends_with(path)).map(|file| format!("did you mean `{file}`?"));
    let hint = inside.map(|files| format!("that folder has {files}")).or_else(namesake);
    let hint = hint.or_else(|| did_you_mean(path.as_str(), paths().map(RelPath::as_str)));
    let hint = hint.unwrap_or_else(|| format!("it has {}", some_of(paths(), 10)));
    err!(NotFound, "the skill `{name}` has no file `{path}`").hint(hint)
}

pub(crate) fn lost(name: &SkillName) -> Error {
    err!(Damaged, "the files of `{name}` are missing or damaged").hint("`skillhold sync` brings them back")
}

/// `files` without the secrets that someone may have put among them, if others are to be given them.
pub(crate) fn servable(cx: &Context<'_>, mut files: Folder) -> Folder {
    if !cx.settings.profile.reveals_local_files {
        let is_secret = |kind| matches!(kind, SecretFile::Credentials | SecretFile::Environment);
        files.files.retain(|path, _| !SecretFile::at(path.as_str()).is_some_and(is_secret));
    }
    files
}
