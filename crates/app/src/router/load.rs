//! `show`: a skill's text and files.
//!
//! A file is looked up in the list of the skill's own files, and never by joining a path, so no
//! spelling and no link reaches anything else.

use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhold_evolve::{Cohort, EventKind};
use skillhold_install::{LockSummary, ScopeKind, skill_file};
use skillhold_model::envelope::{Degradation, Envelope, Uuid};
use skillhold_model::{
    Code, Digest, Error, OrLog, RelPath, Result, SKILL_MD, SkillName, did_you_mean, err, limits, text,
};
use skillhold_permit::PermissionKind;
use skillhold_route::{IndexedSkill, SkillLocation};
use skillhold_store::{File, Folder, Ledger, archive};

use super::Router;
use super::capabilities::{
    CapabilityInfo, Resolution, SplitPart, describe_capability, evidence_of, resolve_name, split_part,
};
use super::find::provenance_of;
use super::naming::{TypedName, find_skill};
use super::scope_index::{self, Unreadable};
use crate::inventory::{
    MOST_FILES_LISTED, bytes_of, copy_folder, lacks, listed_file, not_in_place, notice_of_moved_edits, open_siblings,
    restore_copy, servable, text_of,
};

/// Among more names, looking for a near one is not worth the wait.
const MOST_NAMES_COMPARED: usize = 20_000;

#[derive(Debug, Serialize)]
pub struct LoadedSkill {
    pub name: SkillName,
    /// `None` where `parts` are offered.
    pub file: Option<RelPath>,
    /// The real folder, to which the skill's own paths are relative. `None` on a server, or if the cache cannot be
    /// written.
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
    /// If it is a capability of a bundle.
    #[serde(flatten)]
    pub capability: Option<CapabilityInfo>,
    /// The skills that are offered together with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub companions: Vec<SkillName>,
    /// What a capability that was split has become.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<SplitPart>,
    /// Where the files went that had been edited in the `folder` of a routed skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edits_moved_to: Option<PathBuf>,
}

/// One skill, as it is now.
#[derive(Debug)]
pub struct ServedSkill {
    card: IndexedSkill,
    scope: ScopeKind,
    folder: Folder,
    is_edited: bool,
}

impl ServedSkill {
    /// Each file's path, digest and size.
    pub fn files(&self) -> impl Iterator<Item = (&RelPath, Digest, u64)> {
        self.folder.files.iter().map(|(path, file)| (path, file.digest, file.blob.size()))
    }

    pub fn frontmatter(&self) -> Result<serde_json::Value> {
        Ok(skill_file(&self.folder)?.frontmatter_as_json())
    }

    /// Its files as a zip archive, in a folder of its name.
    pub fn zip(&self) -> Result<Vec<u8>> {
        let name = &self.card.entry.name;
        limits::SERVED_SKILL_BYTES.check(self.files().map(|(.., size)| size).sum::<u64>(), "the skill")?;
        archive::zip(self.folder.files.iter().map(|(path, file)| (format!("{name}/{path}"), file)))
    }

    /// The bytes that [`ServedSkill::files`] lists under `path`.
    pub(super) fn read(&self, path: &RelPath) -> Result<Vec<u8>> {
        let file = self.folder.files.get(path).ok_or_else(|| lacks(&self.card.entry.name, &self.folder, path))?;
        bytes_of(path, file)
    }
}

impl Router<'_> {
    /// The text of `file` in the skill `name`, or of its `SKILL.md`. `id` ties the answer to an earlier one.
    pub fn show(&mut self, name: &str, file: Option<&str>, id: Option<Uuid>) -> Envelope<LoadedSkill> {
        // A skill's path to a sibling's file is as good as the sibling's name.
        let sibling = file
            .and_then(|file| file.strip_prefix("../")?.split_once('/'))
            .filter(|(name, _)| name.parse::<SkillName>().is_ok());
        let (name, file) = sibling.map_or((name, file), |(name, file)| (name, Some(file)));
        let refreshed = self.refresh();
        let cohort = id.and_then(|id| self.cohort_after(id));
        let id = id.unwrap_or_else(Uuid::new_v4);
        let successor = self.successor(name, cohort);
        let name = successor.as_ref().map_or(name, SkillName::as_str);
        let answer = refreshed.and_then(|()| self.repairing(|router| resolve_name(router, name))).and_then(|trail| {
            let file = file.filter(|file| !file.is_empty());
            let envelope = match trail.ends.as_slice() {
                [(layer, card)] => show_card(self, id, *layer, card.clone(), file, cohort)?,
                _ => show_parts(self, id, &trail)?,
            };
            let envelope = if trail.hops > 1 { envelope.followed(trail.hops, trail.is_whole) } else { envelope };
            Ok(envelope.degraded((!trail.is_whole).then_some(Degradation::MissingSuccessor)))
        });
        let asked = || SkillName::from_words(name).ok();
        let kind = match answer.as_ref().map(Envelope::data) {
            Ok(Ok(loaded)) if loaded.parts.is_empty() => Some(EventKind::Load { skill: loaded.name.clone() }),
            Err(error) if error.code == Code::Denied => {
                Some(EventKind::Denial { skill: asked(), permission: PermissionKind::Install.to_string() })
            }
            Err(error) if error.code == Code::NotFound => {
                asked().filter(|name| self.card_of(name).is_none()).map(|name| EventKind::Miss { name })
            }
            _ => None,
        };
        kind.into_iter().for_each(|kind| self.note(id, cohort, kind));
        answer.unwrap_or_else(|error| Envelope::failed(id, error))
    }

    /// The skill `name`, among those that the last [`Router::refresh`] saw.
    pub fn served(&mut self, name: &str) -> Result<ServedSkill> {
        let (layer, card) = require_skill(self, name)?;
        self.admit(layer, &card.entry.name)?;
        open_skill(self, layer, card)
    }

    /// The exact bytes of one of that skill's files.
    pub fn read(&mut self, name: &str, file: &RelPath) -> Result<Vec<u8>> {
        let (layer, card) = require_skill(self, name)?;
        self.admit_use(layer, &card.entry.name)?;
        open_skill(self, layer, card)?.read(file)
    }

    /// The first `size` skills whose names come after `after`, and the name after which the next page starts.
    pub fn page(&mut self, after: &str, size: usize) -> Result<(Vec<IndexedSkill>, Option<String>)> {
        self.refresh()?;
        let mut cards: Vec<IndexedSkill> = self.repairing(|Router { ranker, .. }| {
            let cards = ranker.names(after, size + 1)?.into_iter().filter_map(|name| ranker.card(&name).transpose());
            cards.map(|card| Ok(card?.1)).collect()
        })?;
        let has_more = cards.len() > size;
        cards.truncate(size);
        let next = cards.last().filter(|_| has_more).map(|card| card.entry.name.to_string());
        Ok((cards, next))
    }

    /// Those of that page that a model may be offered.
    pub fn offers(&mut self, after: &str, size: usize) -> Result<(Vec<IndexedSkill>, Option<String>)> {
        let (mut cards, next) = self.page(after, size)?;
        cards.retain(|card| !card.is_manual && may_offer(self, &card.entry.name));
        Ok((cards, next))
    }
}

/// The name that the router gives to what `typed` leads to.
pub(crate) fn handle_of(router: &Router<'_>, typed: &str) -> Result<SkillName> {
    let trail = resolve_name(router, router.successor(typed, None).as_ref().map_or(typed, SkillName::as_str))?;
    trail.ends.first().map_or_else(|| Err(unknown_skill(router, &trail.asked)), |(_, card)| router.ranker.handle(card))
}

fn show_card(
    router: &Router<'_>,
    id: Uuid,
    layer: usize,
    card: IndexedSkill,
    file: Option<&str>,
    cohort: Option<Cohort>,
) -> Result<Envelope<LoadedSkill>> {
    router.admit_use(layer, &card.entry.name)?;
    let skill = open_skill(router, layer, router.as_tried(card, cohort))?;
    let card = &skill.card;
    let entry = &skill.card.entry;
    // A card's paths start at its own folder.
    let own = card.part().and_then(|part| part.file.as_ref());
    let beside = own
        .zip(file)
        .and_then(|(own, file)| own.parent()?.follow(file))
        .filter(|path| skill.folder.files.contains_key(path));
    let file = beside.as_ref().map(RelPath::as_str).or(file).or(own.map(RelPath::as_str));
    let loaded = load_file(router, &skill, file.unwrap_or(SKILL_MD))?;
    let loaded = LoadedSkill { companions: router.companions(&loaded.name, cohort), ..loaded };
    let lacking = [
        (!entry.is_as_locked).then_some(Degradation::NotSynced),
        skill.is_edited.then_some(Degradation::Edited),
        deprecation(card),
    ];
    let envelope = Envelope::found(id, loaded, provenance_of(entry), Vec::new(), 1.0);
    Ok(envelope.resting_on(evidence_of(card)).degraded(lacking.into_iter().flatten()))
}

/// Offers the parts of a split, since no one card stands for it.
fn show_parts(router: &Router<'_>, id: Uuid, trail: &Resolution) -> Result<Envelope<LoadedSkill>> {
    let Some(((layer, first), others)) = trail.ends.split_first() else {
        return Err(unknown_skill(router, &trail.asked));
    };
    let mut parts = Vec::new();
    for (layer, card) in &trail.ends {
        router.admit_use(*layer, &card.entry.name)?;
        parts.push(split_part(router, card)?);
    }
    let lines = parts.iter().map(|part| format!("- {}: {}\n", part.name, text::one_line(&part.description)));
    let content =
        format!("`{}` has become these. Load the one that fits:\n\n{}", trail.asked, String::from_iter(lines));
    let loaded = LoadedSkill {
        name: trail.asked.clone(),
        file: None,
        folder: None,
        path: None,
        files: Vec::new(),
        file_count: 0,
        routed: first.entry.routed,
        scope: router.scope_of(*layer),
        content: Some(content),
        capability: None,
        companions: Vec::new(),
        parts,
        edits_moved_to: None,
    };
    let sources = others.iter().map(|(_, card)| provenance_of(&card.entry));
    Ok(Envelope::found(id, loaded, provenance_of(&first.entry), sources.collect(), 1.0).degraded(deprecation(first)))
}

/// Where the skill's files can be opened, if anywhere. A routed skill's are put in the cache for that, and the
/// second path is where any edits that were found there have gone.
fn real_folder(router: &Router<'_>, skill: &ServedSkill) -> Option<(PathBuf, Option<PathBuf>)> {
    let name = &skill.card.entry.name;
    let copy = match &skill.card.entry.home {
        _ if !router.cx.settings.profile.reveals_local_files => return None,
        SkillLocation::Folder(folder, _) => return Some((folder.clone(), None)),
        SkillLocation::Stored(address) => copy_folder(&router.cx.settings.folders.cache, *address).join(name.as_str()),
    };
    let unwritten = |error| router.cx.ui.notice(&format!("its files cannot be put at a real path: {error}"));
    let moved_to = restore_copy(router.cx, name, &skill.folder, &copy).map_err(unwritten).ok()?;
    // Opening the ledger takes as long as a search, and few skills point at others.
    let may_point = |file: &File| file.blob.read().is_ok_and(|bytes| bytes.windows(3).any(|three| three == b"../"));
    if skill.folder.files.iter().any(|(path, file)| path.as_str().ends_with(".md") && may_point(file))
        && let Some(ledger) = Ledger::open(&router.cx.settings.folders.data).or_log()
        && let Some(own) = router.scope_indexes.iter().find(|one| one.scope.kind == skill.scope)
        && let Ok(Some(held)) = own.record(&router.cx.store, &ledger, name)
    {
        open_siblings(router.cx, &ledger, &copy, &held);
    }
    Some((copy, moved_to))
}

fn load_file(router: &Router<'_>, skill: &ServedSkill, file: &str) -> Result<LoadedSkill> {
    let entry = &skill.card.entry;
    limits::REQUEST_BYTES.check(file.len(), "the file's name")?;
    let (folder, moved_to) = real_folder(router, skill).unzip();
    let edits_moved_to = moved_to.flatten();
    // Said here, since a file that the skill lacks ends the call.
    edits_moved_to.iter().for_each(|path| router.cx.ui.notice(&notice_of_moved_edits(&entry.name, path)));
    // A model may hand back the real path that it was given.
    let inner = folder.as_ref().and_then(|folder| Path::new(file).strip_prefix(folder).ok());
    let (file, bytes) = listed_file(
        &entry.name,
        &skill.folder,
        &RelPath::new(&skillhold_model::slashed(inner.unwrap_or(Path::new(file))))?,
    )?;
    let content = text_of(file, bytes)?;
    let file = file.clone();
    let others = skill.folder.files.keys().filter(|other| file.as_str() == SKILL_MD && **other != file);
    Ok(LoadedSkill {
        name: router.ranker.handle(&skill.card)?,
        capability: describe_capability(router, &skill.card)?,
        companions: Vec::new(),
        parts: Vec::new(),
        edits_moved_to,
        content,
        path: folder.as_ref().map(|folder| folder.join(&file)),
        files: others.take(MOST_FILES_LISTED).cloned().collect(),
        file_count: skill.folder.files.len(),
        routed: entry.routed,
        scope: skill.scope,
        folder,
        file: Some(file),
    })
}

fn require_skill(router: &mut Router<'_>, name: &str) -> Result<(usize, IndexedSkill)> {
    let name = TypedName::parse(name)?;
    router.repairing(|router| find_skill(router, &name))?.ok_or_else(|| unknown_skill(router, &name.own))
}

fn open_skill(router: &Router<'_>, layer: usize, card: IndexedSkill) -> Result<ServedSkill> {
    let files = scope_index::files(&router.cx.store, &card.entry)?;
    let is_edited = files.digest() != card.entry.base && !card.entry.is_live;
    Ok(ServedSkill { folder: servable(router.cx, files), is_edited, card, scope: router.scope_of(layer) })
}

/// Whether the policy lets the skill `name` be used.
fn may_offer(router: &Router<'_>, name: &SkillName) -> bool {
    !router.judges_skills()
        || router.ranker.card(name).is_ok_and(|card| card.is_some_and(|(layer, _)| router.admit(layer, name).is_ok()))
}

pub(crate) fn unknown_skill(router: &Router<'_>, name: &SkillName) -> Error {
    let refusal = |why: &str, hint: String| err!(NotFound, "the skill `{name}` {why}").hint(hint);
    for scope_index in &router.scope_indexes {
        if let Some(Unreadable { cause, .. }) = scope_index.note.unreadable.iter().find(|one| one.name == *name) {
            let hint = format!("{} says more", scope_index.scope.command("status"));
            return refusal(&format!("cannot be read: {cause}"), hint);
        }
        if let Ok(Some(locked)) = LockSummary::of(&scope_index.scope, name) {
            return match locked.plugin {
                Some(_) => refusal("is a whole plugin", "its hosts load its skills themselves".into()),
                None => not_in_place(&scope_index.scope, name, &locked),
            };
        }
    }
    let names = router.ranker.names("", MOST_NAMES_COMPARED).unwrap_or_default();
    let near = did_you_mean(name.as_str(), names.iter().map(SkillName::as_str));
    refusal("is not installed", near.unwrap_or_else(|| "search for the task first, and use the name of a match".into()))
}

fn deprecation(card: &IndexedSkill) -> Option<Degradation> {
    card.topic.as_ref().filter(|topic| !topic.capability.is_active()).map(|_| Degradation::Deprecated)
}
