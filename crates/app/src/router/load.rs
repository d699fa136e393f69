//! `show`: a skill's text and files.
//!
//! A file is looked up in the list of the skill's own files, and never by joining a path, so no
//! spelling and no link reaches anything else.

use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhold_install::{Brief, ScopeKind, read_skill_file};
use skillhold_model::envelope::{Degradation, Envelope, Uuid};
use skillhold_model::text::{self, some_of};
use skillhold_model::{Code, Digest, Error, RelPath, Result, SKILL_MD, SkillName, did_you_mean, limits};
use skillhold_route::{Card, Home};
use skillhold_store::Folder;

use super::find::provenance_of;
use super::{Router, copy_folder, shelf};
use crate::installed::not_in_place;
use crate::skill_files::{MOST_FILES_LISTED, lacks, listed_file, mend};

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
        let file = self.folder.files.get(path).ok_or_else(|| lacks(&self.card.entry.name, &self.folder, path))?;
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

    fn text(&self, path: &RelPath) -> Result<Option<String>> {
        if self.folder.files.get(path).is_some_and(|file| file.blob.size() > limits::SKILL_MD_BYTES.max) {
            return Ok(None);
        }
        let bytes = self.read(path)?;
        let is_binary = |text: &str| text.contains(|c: char| c < '\u{7}');
        Ok(text::decode(&bytes).ok().map(|(text, _)| text.into_owned()).filter(|text| !is_binary(text)))
    }
}

impl Router<'_> {
    /// The text of `file` in the skill `name`, or of its `SKILL.md`. `id` ties the answer to an earlier one.
    pub fn show(&mut self, name: &str, file: Option<&str>, id: Option<Uuid>) -> Envelope<Loaded> {
        let id = id.unwrap_or_else(Uuid::new_v4);
        let answer = self.refresh().and_then(|()| self.served(name)).and_then(|skill| {
            let loaded = self.load(&skill, file.filter(|file| !file.is_empty()).unwrap_or(SKILL_MD))?;
            let (entry, digest) = (&skill.card.entry, skill.folder.digest());
            let lacking = [
                (!entry.is_as_locked).then_some(Degradation::NotSynced),
                (digest != entry.base).then_some(Degradation::Edited),
            ];
            Ok(Envelope::found(id, loaded, provenance_of(entry), Vec::new(), 1.0)
                .degraded(lacking.into_iter().flatten()))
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
                let changed = mend(&skill.folder, &copy).map_err(unwritten).ok();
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
        let file = listed_file(&entry.name, &skill.folder, &RelPath::new(inner.unwrap_or(file))?)?.0.clone();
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
        self.admit(layer, &card.entry.name)?;
        Ok(Served { folder: shelf::files(&self.app.store, &card.entry)?, card, scope: self.scope_of(layer) })
    }

    /// Whether the policy lets the skill `name` be used.
    pub fn may_offer(&self, name: &SkillName) -> bool {
        !self.gate.0.minds_installs()
            || self.ranker.card(name).is_ok_and(|card| card.is_some_and(|(layer, _)| self.admit(layer, name).is_ok()))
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
            if let Some(cause) = shelf.note.unreadable.iter().find_map(|line| line.strip_prefix(&format!("{name}: "))) {
                return refusal(
                    &format!("cannot be read: {cause}"),
                    format!("{} says more", shelf.scope.command("status")),
                );
            }
            if let Ok(Some(locked)) = Brief::of(&shelf.scope, name) {
                return not_in_place(&shelf.scope, name, &locked);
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
