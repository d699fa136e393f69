//! What other installers leave in a copy: where they took it from, and how they have changed it.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use skillhold_model::{Code, OrLog, RelPath, SKILL_MD, SkillFile, json};
use skillhold_store::{Difference, File, Folder};

use crate::git::remote_url;
use crate::npm::NpmEntry;
use crate::{Location, Source, skill_file};

const OPENSKILLS_FILE: &str = ".openskills.json";

/// Where the copy `files`, which is at `path`, says that it is from.
pub(super) fn claimed_source(files: &Folder, path: &Path) -> Option<(Source, NpmEntry)> {
    by_gh(files)
        .or_else(|| by_openskills(files))
        .or_else(|| Some((repository(&remote_url(path)?)?, NpmEntry::default())))
}

pub(super) fn repository(url: &str) -> Option<Source> {
    let is_plain_url = url.starts_with("http") && !url.starts_with("https://github.com/");
    Some(Source::parse(&if is_plain_url { format!("git+{url}") } else { url.to_owned() }).or_log()?.0)
}

/// `gh skill` adds keys to the frontmatter.
fn by_gh(files: &Folder) -> Option<(Source, NpmEntry)> {
    let skill = skill_file(files).ok()?;
    let Some(url) = skill.metadata("github-repo") else {
        return Some((Source::at(Location::Local(skill.metadata("local-path")?.into())), NpmEntry::default()));
    };
    let source = Source { reference: skill.metadata("github-pinned").map(str::to_owned), ..repository(url)? };
    let tree = skill.metadata("github-tree-sha").unwrap_or_default();
    Some((source, NpmEntry::of_folder(skill.metadata("github-path"), tree)))
}

fn by_openskills(files: &Folder) -> Option<(Source, NpmEntry)> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Record {
        repo_url: String,
        subpath: Option<String>,
    }
    let record: Record = json::parse(&files.bytes(OPENSKILLS_FILE)?.or_log()?, Code::BadSkill).or_log()?;
    Some((repository(&record.repo_url)?, NpmEntry::of_folder(record.subpath.as_deref(), "")))
}

/// What the copies of npm `skills` leave out.
pub(crate) fn is_omitted(path: &RelPath) -> bool {
    path.file_name() == "metadata.json" || path.parts().any(|part| part == "__pypackages__")
}

/// Whether an installer, and no person, has made a copy differ so from its source.
pub(crate) fn is_from_installer(&Difference { path, old, new }: &Difference<'_>) -> bool {
    match (old, new) {
        (Some(_), None) => is_omitted(path),
        (None, Some(_)) => path.as_str() == OPENSKILLS_FILE,
        (Some(old), Some(new)) => {
            old.with_lf().digest == new.with_lf().digest
                || (path.as_str() == SKILL_MD
                    && without_gh_keys(old).is_some_and(|old| Some(old) == without_gh_keys(new)))
        }
        (None, None) => false,
    }
}

/// The frontmatter and the body, however they are laid out.
fn without_gh_keys(file: &File) -> Option<(Value, String)> {
    let skill = SkillFile::parse(&file.blob.read().or_log()?).ok()?;
    let mut frontmatter = skill.frontmatter_as_json();
    let keys = frontmatter.as_object_mut()?;
    if let Some(Value::Object(metadata)) = keys.get_mut("metadata") {
        metadata.retain(|key, _| !key.starts_with("github-") && key != "local-path");
    }
    keys.retain(|_, value| !value.is_null() && value.as_object().is_none_or(|inner| !inner.is_empty()));
    Some((frontmatter, skill.body.trim().to_owned()))
}
