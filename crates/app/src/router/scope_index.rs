//! One scope's skills as the router sees them, and its index kept in step with them.
//!
//! A locked skill is served when a plan on this machine has put it in place, in any worktree of the project. A cloned
//! lock alone serves nothing, even where the store happens to have the bytes. Unmanaged skills are served from the hosts'
//! folders that have them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillhold_install::{
    Choices, LOCK, LockSummary, PublishedFolder, Scope, Unmanaged, as_installed_copy, real_path, skill_file,
};
use skillhold_model::capability::BUNDLE_KEY;
use skillhold_model::{Digest, Error, Hasher, Identity, Result, SKILL_MD, SkillFile, SkillName, limits, trigger_tests};
use skillhold_route::{Index, IndexEntry, SkillLocation, SkillPage};
use skillhold_store::disk::{self, FileLock};
use skillhold_store::{File, Folder, InstallRecord, Item, Ledger, Store};

use super::held_out::without_tests;
use super::{Effort, index_folder};
use crate::context::{Context, read_within, require_utf8_paths};
use crate::inventory::{borrowed_records, lost, record_in_use, record_of_folder};

#[derive(Debug)]
pub(super) struct ScopeIndex {
    pub scope: Scope,
    /// As it was at the last reload.
    pub identity: Identity,
    /// A scope with no lock has none.
    pub index: Option<Index>,
    pub note: IndexNote,
    folder: PathBuf,
    /// How the index on disk looked when it was taken. Another process may fix it since.
    taken: Option<Digest>,
}

/// What an index was made from, kept with it, so that a few `stat` calls show that it is current.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct IndexNote {
    /// The newest operation of the ledger.
    generation: Option<i64>,
    /// The lock, and each `SKILL.md` and file of trigger tests that people can edit.
    watched: Vec<PathBuf>,
    looks: Option<Digest>,
    /// How many locked skills are not in place as locked.
    pub unsynced: usize,
    /// The folder of each skill that the scope does not manage.
    #[serde(default)]
    pub unmanaged: BTreeMap<SkillName, PathBuf>,
    pub unreadable: Vec<Unreadable>,
}

/// A skill that is left out of the index.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Unreadable {
    pub name: SkillName,
    pub cause: String,
}

/// Adds to `looks` all that changes when the file at `path` does.
fn glance(path: &Path, looks: &mut Hasher) {
    looks.update(skillhold_os::files::stamp(path).unwrap_or_default().map(u64::to_le_bytes).as_flattened());
}

pub(super) fn looks(paths: &[PathBuf]) -> Digest {
    let mut looks = Hasher::default();
    paths.iter().for_each(|path| glance(path, &mut looks));
    looks.finish()
}

impl IndexNote {
    fn is_current(&self, generation: Option<i64>) -> bool {
        self.generation == generation && self.looks == Some(looks(&self.watched))
    }

    fn of(index: &Index) -> Self {
        index.note().and_then(|note| serde_json::from_str(note).ok()).unwrap_or_default()
    }
}

impl ScopeIndex {
    pub(super) fn new(scope: Scope, cache: &Path) -> Self {
        let folder = index_folder(cache, &scope.file(LOCK));
        Self { folder, scope, identity: Identity::default(), index: None, note: IndexNote::default(), taken: None }
    }

    fn on_disk(&self) -> Option<Digest> {
        Some(looks(&[Index::head(&self.folder)]))
    }

    /// Whether it is current, if the ledger has not changed.
    pub(super) fn looks_the_same(&self) -> bool {
        self.taken == self.on_disk() && self.note.is_current(self.note.generation)
    }

    pub(super) fn is_current(&self, cx: &Context<'_>, ledger: &Ledger) -> Result<bool> {
        let identity = cx.identity_of(&self.scope, ledger)?;
        Ok(identity == self.identity && self.note.generation == self.generation(ledger)? && self.looks_the_same())
    }

    fn generation(&self, ledger: &Ledger) -> Result<Option<i64>> {
        let elsewhere = ledger.generation_elsewhere(&self.identity)?;
        Ok(ledger.generation(&self.identity.checkout)?.map(|own| own.max(elsewhere)))
    }

    /// What the policy judges the skill `name` by.
    pub(super) fn record(&self, store: &Store, ledger: &Ledger, name: &SkillName) -> Result<Option<InstallRecord>> {
        match self.note.unmanaged.get(name) {
            Some(folder) => Ok(Some(record_of_folder(folder, Digest::of("")))),
            None => record_in_use(store, ledger, &self.scope, &self.identity, name),
        }
    }

    /// Takes the index on disk if that is current, and else brings it up to date.
    pub(super) fn reload(&mut self, cx: &Context<'_>, ledger: &Ledger, effort: Effort) -> Result<()> {
        (self.index, self.note) = Default::default();
        self.identity = cx.identity_of(&self.scope, ledger)?;
        let generation = self.generation(ledger)?;
        let serves = |note: &IndexNote| effort != Effort::Thorough && note.is_current(generation);
        if !self.scope.file(LOCK).exists()
            && let (entries, note) = self.entries(&cx.store, ledger)?
            && entries.is_empty()
        {
            self.note = note;
            self.taken = self.on_disk();
            return Ok(());
        }
        require_utf8_paths(cx, &self.scope)?;
        let folder = self.folder.clone();
        let current = || Index::open(&folder).filter(|index| serves(&IndexNote::of(index)));
        let index = match current() {
            Some(index) => index,
            None => match writers_turn(cx, &folder, effort) {
                Ok(Some(_turn)) => current().map_or_else(|| self.update(cx, ledger, Some(&folder), effort), Ok)?,
                Ok(None) => return Ok(()),
                Err(error) if effort == Effort::Thorough => return Err(error),
                // An agent's sandbox may forbid every write.
                Err(_) => self.update(cx, ledger, None, effort)?,
            },
        };
        self.note = IndexNote::of(&index);
        self.index = Some(index);
        self.taken = self.on_disk();
        Ok(())
    }

    /// Updates the index in `folder`. Failing that it makes one anew, and failing that, in memory.
    fn update(&self, cx: &Context<'_>, ledger: &Ledger, folder: Option<&Path>, effort: Effort) -> Result<Index> {
        let (entries, note) = self.entries(&cx.store, ledger)?;
        let store = &cx.store;
        let fill = |index: Index| {
            let progress = |done, all| cx.ui.working(&format!("Indexing skills: {done} of {all}"));
            let written = |failures: Vec<(&IndexEntry, Error)>| {
                let left_out = |(entry, cause): (&IndexEntry, Error)| Unreadable {
                    name: entry.name.clone(),
                    cause: cause.to_string(),
                };
                let unreadable = failures.into_iter().map(left_out).collect();
                serde_json::to_string(&IndexNote {
                    unreadable,
                    watched: note.watched.clone(),
                    unmanaged: note.unmanaged.clone(),
                    ..note
                })
                .unwrap_or_default()
            };
            index.update(&entries, |entry| pages(store, entry), progress, written)
        };
        let Some(folder) = folder else { return fill(Index::in_memory()) };
        let old = Index::open(folder).filter(|index| effort != Effort::Thorough || index.is_sound());
        match old.and_then(|index| fill(index).ok()).map_or_else(|| Index::create(folder).and_then(fill), Ok) {
            Err(_) if effort != Effort::Thorough => fill(Index::in_memory()),
            outcome => outcome,
        }
    }

    /// Ranks from now on by an index in memory, which lacks the trigger tests `held_out`.
    pub(super) fn hold_out(&mut self, cx: &Context<'_>, held_out: &BTreeSet<String>) -> Result<()> {
        let (entries, _) = self.entries(&cx.store, &Ledger::open(&cx.settings.folders.data)?)?;
        let store = &cx.store;
        let read = |entry: &IndexEntry| pages(store, entry).map(|pages| without_tests(pages, held_out));
        let progress = |done, all| cx.ui.working(&format!("Indexing skills without their tests: {done} of {all}"));
        self.index = Some(Index::in_memory().update(&entries, read, progress, |_| String::new())?);
        Ok(())
    }

    /// Each file is glanced at before it is read, so that a change in between is seen next time.
    fn entries(&self, store: &Store, ledger: &Ledger) -> Result<(Vec<IndexEntry>, IndexNote)> {
        let mut looks = Hasher::default();
        let mut note = IndexNote { generation: self.generation(ledger)?, ..IndexNote::default() };
        let mut watch = |path: PathBuf| {
            glance(&path, &mut looks);
            note.watched.push(path);
        };
        watch(self.scope.file(LOCK));
        watch(Choices::path(&self.scope));
        let mut lock = LockSummary::all_in(&self.scope)?;
        let mut records = ledger.records(&self.identity.checkout)?;
        let found = Unmanaged::find(&self.scope, |name| lock.contains_key(name) || records.contains_key(name));
        found.watched.into_iter().for_each(&mut watch);
        let unmanaged = found.skills.into_iter().filter_map(|(name, paths)| Some((name, real_path(paths.first()?))));
        let unmanaged = BTreeMap::from_iter(unmanaged);
        let entries = unmanaged.iter().filter_map(|(name, folder)| self.unmanaged_entry(name, folder, &mut watch));
        let mut entries = Vec::from_iter(entries);
        lock.iter_mut().for_each(|(name, locked)| locked.follow(records.get(name)));
        lock.retain(|_, locked| locked.is_enabled() && locked.plugin.is_none());
        let lacking = lock.iter().filter(|(name, _)| !records.contains_key(name)).collect();
        records.append(&mut borrowed_records(store, ledger, &self.scope, &self.identity, &lacking)?);
        let mut unsynced = 0;
        // A link that came with a clone must not lead the router where it could not lead a plan.
        let mut parents = BTreeMap::new();
        let mut is_safe = |folder: &Path| {
            let parent = self.scope.root().join(folder).parent().map(Path::to_owned).unwrap_or_default();
            *parents.entry(parent).or_insert_with_key(|parent| self.scope.check_path(parent, &mut Vec::new()).is_ok())
        };
        for (name, LockSummary { digest: locked, patch, .. }) in lock {
            let entry = records.remove(&name).filter(|held| !held.disabled).and_then(|held| {
                let home = match held.in_place.as_ref().or(held.folders.first()) {
                    None => Some(SkillLocation::Stored(held.stored_copy()))
                        .filter(|_| held.routed || !held.exports.is_empty())?,
                    Some(recorded) => {
                        let folder = self.scope.recorded(recorded);
                        watch(folder.join(SKILL_MD));
                        let file =
                            (is_safe(recorded) && !folder.is_symlink()).then(|| Item::read(&folder.join(SKILL_MD)));
                        let Some(Ok(Item::File(file))) = file else { return None };
                        editable_location(folder, file.digest, &mut watch)
                    }
                };
                let InstallRecord { source, commit, digest, base, routed, in_place, .. } = held;
                let is_as_locked = locked.is_none_or(|locked| locked == digest) && patch == held.patch;
                let is_live = in_place.is_some();
                Some(IndexEntry { name, source, commit, digest, base, is_as_locked, is_live, routed, home })
            });
            unsynced += usize::from(entry.as_ref().is_none_or(|entry| !entry.is_as_locked));
            entries.extend(entry);
        }
        Ok((entries, IndexNote { looks: Some(looks.finish()), unsynced, unmanaged, ..note }))
    }

    /// The digest of its `SKILL.md` stands for that of the skill.
    fn unmanaged_entry(&self, name: &SkillName, folder: &Path, watch: &mut impl FnMut(PathBuf)) -> Option<IndexEntry> {
        let Ok(Some(Item::File(file))) = Item::read_file_within(&folder.join(SKILL_MD), limits::SKILL_MD_BYTES) else {
            return None;
        };
        Some(IndexEntry {
            source: self.scope.show(folder),
            is_live: true,
            routed: false,
            home: editable_location(folder.to_owned(), file.digest, watch),
            ..IndexEntry::draft(name.clone(), file.digest)
        })
    }
}

/// The file `inner` of the skill in `folder`, if it is one that may hold trigger tests. A link does not.
fn tests_file(folder: &Path, inner: &str) -> Option<File> {
    match Item::read_file_within(&folder.join(inner), limits::TESTS_BYTES) {
        Ok(Some(Item::File(file))) => Some(file),
        _ => None,
    }
}

/// `folder`, with a digest that changes with its `SKILL.md` and its trigger tests. Each watched file slows every
/// search, so those that are not there yet are not watched.
fn editable_location(folder: PathBuf, mut digest: Digest, watch: &mut impl FnMut(PathBuf)) -> SkillLocation {
    for inner in trigger_tests::FILES.into_iter().filter(|inner| folder.join(inner).is_file()) {
        watch(folder.join(inner));
        digest = tests_file(&folder, inner).map_or(digest, |file| Digest::of(format!("{digest} {}", file.digest)));
    }
    SkillLocation::Folder(folder, digest)
}

/// The right to write the index in `folder`, unless it is taken and `effort` will not wait.
fn writers_turn(cx: &Context<'_>, folder: &Path, effort: Effort) -> Result<Option<FileLock>> {
    folder.parent().map(disk::create_cache_dirs).transpose()?;
    let lock = folder.with_extension("lock");
    Ok(match effort {
        Effort::Quick => FileLock::if_free(&lock)?,
        _ => Some(FileLock::exclusive(&lock, || cx.ui.waiting_for("another skillhold command to update the index"))?),
    })
}

/// The skill's own files: no link, and nothing that tools leave behind.
pub(super) fn files(store: &Store, entry: &IndexEntry) -> Result<Folder> {
    let folder = match &entry.home {
        SkillLocation::Stored(address) => store.get(*address)?,
        SkillLocation::Folder(path, _) if entry.is_live => {
            Some(PublishedFolder::read(path, Some(entry.base))?.files.into())
        }
        SkillLocation::Folder(path, _) => {
            as_installed_copy(store, Item::read_without_litter(path)?, path, &[entry.base]).as_folder().cloned()
        }
    };
    Ok(folder.ok_or_else(|| lost(&entry.name))?.as_source())
}

/// What the index has of a skill.
pub(super) fn pages(store: &Store, entry: &IndexEntry) -> Result<Vec<SkillPage>> {
    let SkillLocation::Folder(folder, _) = &entry.home else { return pages_of(&entry.name, &files(store, entry)?) };
    let path = folder.join(SKILL_MD);
    let bytes = read_within(&path, limits::SKILL_MD_BYTES, "its SKILL.md")?;
    let skill = SkillFile::parse(&bytes).map_err(|error| error.in_file(path.display()))?;
    // Only of a compiled skill are all files read.
    if skill.metadata(BUNDLE_KEY).is_some() {
        pages_of(&entry.name, &files(store, entry)?)
    } else {
        SkillPage::all(&entry.name, skill, |inner| Some(tests_file(folder, inner)?.blob.read().map_err(Into::into)))
    }
}

pub(crate) fn pages_of(name: &SkillName, folder: &Folder) -> Result<Vec<SkillPage>> {
    SkillPage::all(name, skill_file(folder)?, |path| folder.bytes(path))
}
