//! `show`: a skill's text and files.
//!
//! A file is looked up in the list of the skill's own files, and never by joining a path, so no
//! spelling and no link reaches anything else.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhold_install::{Brief, ScopeKind, read_skill_file};
use skillhold_model::envelope::{Degradation, Envelope, Uuid};
use skillhold_model::text::{self, some_of};
use skillhold_model::{Code, Digest, Error, RelPath, Result, SKILL_MD, SkillName, did_you_mean, limits};
use skillhold_route::{Card, Home};
use skillhold_store::{Folder, Item, disk};

use super::find::provenance;
use super::{Router, copy_folder, shelf};

/// A model has no use for a longer list.
const MOST_FILES_LISTED: usize = 100;
/// Among more names, looking for a near one is not worth the wait.
const MOST_NAMES_COMPARED: usize = 20_000;

#[derive(Debug, Serialize)]
pub struct Loaded {
    pub name: SkillName,
    pub file: RelPath,
    /// The real folder, to which the skill's own paths are relative. `None` if the cache cannot be written.
    pub folder: Option<PathBuf>,
    /// The real path of `file`.
    pub path: Option<PathBuf>,
    /// The skill's other files, given with its `SKILL.md`.
    pub files: Vec<RelPath>,
    pub file_count: usize,
    pub routed: bool,
    pub scope: ScopeKind,
    /// `None` for a file that is not text, or is too large to hand to a model.
    pub content: Option<String>,
}

/// One skill, as it is now.
#[derive(Debug)]
pub struct Served {
    card: Card,
    scope: ScopeKind,
    folder: Folder,
}

impl Served {
    /// Each file's path, digest and size.
    pub fn files(&self) -> impl Iterator<Item = (&RelPath, Digest, u64)> {
        self.folder.files.iter().map(|(path, file)| (path, file.digest, file.blob.size()))
    }

    pub fn frontmatter(&self) -> Result<serde_json::Value> {
        read_skill_file(&self.folder)?.2.frontmatter_as_json()
    }

    /// The bytes that [`Served::files`] lists under `path`.
    pub fn read(&self, path: &RelPath) -> Result<Vec<u8>> {
        let file = self.folder.files.get(path).ok_or_else(|| self.lacks(path))?;
        limits::SERVED_BYTES.check(file.blob.size(), path.as_str())?;
        let mut bytes = Vec::new();
        file.copy_as_planned(path, &mut bytes).map_err(|error| match error.code {
            Code::StalePlan => {
                Error::new(Code::Io, format!("`{path}` changed while it was read")).hint("ask for it again")
            }
            _ => error,
        })?;
        Ok(bytes)
    }

    fn lacks(&self, path: &RelPath) -> Error {
        let paths = || self.folder.files.keys();
        let inside = Some(some_of(paths().filter(|file| file.is_under(path)), MOST_FILES_LISTED))
            .filter(|files| !files.is_empty());
        let hint = inside
            .map(|files| format!("that folder has {files}"))
            .or_else(|| did_you_mean(path.as_str(), paths().map(RelPath::as_str)));
        let hint = hint.unwrap_or_else(|| format!("it has {}", some_of(paths(), 10)));
        Error::new(Code::NotFound, format!("the skill `{}` has no file `{path}`", self.card.entry.name)).hint(hint)
    }

    /// Authors on macOS and Windows refer to a file in any letter case.
    fn spelt_as_listed(&self, path: RelPath) -> RelPath {
        let alike = || self.folder.files.keys().find(|listed| listed.as_str().eq_ignore_ascii_case(path.as_str()));
        self.folder.files.get_key_value(&path).map(|(listed, _)| listed).or_else(alike).unwrap_or(&path).clone()
    }

    fn text(&self, path: &RelPath) -> Result<Option<String>> {
        if self.folder.files.get(path).is_some_and(|file| file.blob.size() > limits::SKILL_MD_BYTES.max) {
            return Ok(None);
        }
        let bytes = self.read(path)?;
        let is_binary = |text: &str| text.contains(|c: char| c < '\u{7}');
        Ok(text::decode(&bytes).ok().map(|(text, _)| text.into_owned()).filter(|text| !is_binary(text)))
    }

    /// Makes the files in `copy` the skill's own. Others there, such as a script's output, stay.
    /// Returns those that had been changed.
    fn mend(&self, copy: &Path) -> Result<Vec<&RelPath>> {
        let mut changed = Vec::new();
        // No write may pass through a link that has taken a folder's place.
        for folder in self.folder.files.keys().flat_map(RelPath::ancestors).collect::<BTreeSet<_>>() {
            let path: PathBuf = copy.join(folder).components().collect();
            if path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                disk::remove(&path)?;
            }
        }
        for (inner, file) in &self.folder.files {
            let path = copy.join(inner);
            let now = Item::read(&path).unwrap_or(Item::Absent);
            if !matches!(&now, Item::File(now) if now == file) {
                changed.extend((!now.is_absent()).then_some(inner));
                path.is_dir().then(|| disk::remove(&path)).transpose()?;
                disk::replace_cached(&path, |slot| Item::File(file.clone()).write(slot))?;
            }
        }
        Ok(changed)
    }
}

impl Router<'_> {
    /// The text of `file` in the skill `name`, or of its `SKILL.md`. `id` ties the answer to an earlier one.
    pub fn show(&mut self, name: &str, file: Option<&str>, id: Option<Uuid>) -> Envelope<Loaded> {
        let id = id.unwrap_or_else(Uuid::new_v4);
        let answer = self.refresh().and_then(|()| self.served(name)).and_then(|skill| {
            let loaded = self.load(&skill, file.filter(|file| !file.is_empty()).unwrap_or(SKILL_MD))?;
            let (entry, digest) = (&skill.card.entry, skill.folder.digest());
            let lacks = [
                (!entry.is_as_locked).then_some(Degradation::NotSynced),
                (digest != entry.base).then_some(Degradation::Edited),
            ];
            Ok(Envelope::found(id, loaded, provenance(entry), Vec::new(), 1.0).degraded(lacks.into_iter().flatten()))
        });
        answer.unwrap_or_else(|error| Envelope::failed(id, error))
    }

    fn load(&self, skill: &Served, file: &str) -> Result<Loaded> {
        let entry = &skill.card.entry;
        let folder = match &entry.home {
            Home::Folder(folder, _) => Some(folder.clone()),
            Home::Stored(address) => {
                let copy = copy_folder(&self.app.settings.folders.cache, *address).join(entry.name.as_str());
                let unwritten = |error| self.app.ui.notice(&format!("its files cannot be put at a real path: {error}"));
                let changed = skill.mend(&copy).map_err(unwritten).ok();
                if let Some(changed) = changed.as_ref().filter(|changed| !changed.is_empty()) {
                    let (files, name) = (some_of(changed, 3), &entry.name);
                    self.app.ui.notice(&format!(
                        "put back {files} in the cache; to edit the skill, run `skillhold unroute {name}`"
                    ));
                }
                changed.map(|_| copy)
            }
        };
        limits::REQUEST_BYTES.check(file.len(), "the file's name")?;
        // A model may hand back the real path that it was given.
        let inner = folder.as_ref().and_then(|folder| Path::new(file).strip_prefix(folder).ok()?.to_str());
        let file = skill.spelt_as_listed(RelPath::new(inner.unwrap_or(file))?);
        let others = skill.folder.files.keys().filter(|other| file.as_str() == SKILL_MD && **other != file);
        Ok(Loaded {
            name: entry.name.clone(),
            content: skill.text(&file)?,
            path: folder.as_ref().map(|folder| folder.join(&file)),
            files: others.take(MOST_FILES_LISTED).cloned().collect(),
            file_count: skill.folder.files.len(),
            routed: entry.routed,
            scope: skill.scope,
            folder,
            file,
        })
    }

    /// The skill `name`, among those that the last [`Router::refresh`] saw.
    pub fn served(&mut self, name: &str) -> Result<Served> {
        limits::REQUEST_BYTES.check(name.len(), "the name")?;
        let parse = |name| SkillName::from_words(name).map_err(|error| error.recode(Code::Usage));
        // Skills that come from a plugin refer to each other as `PLUGIN:NAME`.
        let (whole, own) = (parse(name)?, parse(name.rsplit(':').next().unwrap_or(name))?);
        let found = self.mending(|Router { ranker, .. }| {
            ranker.card(&whole)?.map_or_else(|| ranker.card(&own), |card| Ok(Some(card)))
        })?;
        let (layer, card) = found.ok_or_else(|| self.unknown(&own))?;
        Ok(Served { folder: shelf::files(&self.app.store, &card.entry)?, card, scope: self.scope_of(layer) })
    }

    /// The first `most` skills whose names come after `after`.
    pub fn page(&mut self, after: &str, most: usize) -> Result<Vec<Card>> {
        self.mending(|Router { ranker, .. }| {
            let cards = ranker.names(after, most)?.into_iter().filter_map(|name| ranker.card(&name).transpose());
            cards.map(|card| Ok(card?.1)).collect()
        })
    }

    fn unknown(&self, name: &SkillName) -> Error {
        let refusal =
            |why: &str, hint: String| Error::new(Code::NotFound, format!("the skill `{name}` {why}")).hint(hint);
        for shelf in &self.shelves {
            let cause = shelf.note.unreadable.iter().find_map(|line| line.strip_prefix(&format!("{name}: ")));
            let command = |words: &str| shelf.scope.command(words);
            match (cause, Brief::all_in(&shelf.scope).unwrap_or_default().get(name)) {
                (Some(cause), _) => {
                    return refusal(&format!("cannot be read: {cause}"), format!("{} says more", command("status")));
                }
                (_, Some(locked)) if !locked.is_enabled() => {
                    return refusal("is disabled", format!("{} puts it back", command(&format!("enable {name}"))));
                }
                (_, Some(_)) => {
                    return refusal("is locked, and not installed here", format!("{} installs it", command("sync")));
                }
                (None, None) => {}
            }
        }
        let names = self.ranker.names("", MOST_NAMES_COMPARED).unwrap_or_default();
        let near = did_you_mean(name.as_str(), names.iter().map(SkillName::as_str));
        refusal(
            "is not installed",
            near.unwrap_or_else(|| "search for the task first, and use the name of a match".into()),
        )
    }
}
