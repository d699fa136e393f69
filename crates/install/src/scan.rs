//! Looks at every path that one skill has or should have, and tells whose each thing there is.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use skillhold_model::{Digest, RelPath, Result, SkillName};
use skillhold_store::{Difference, File, Folder, InstallRecord, Item, Store};

use crate::checkout::{as_copy_of, as_installed_copy};
use crate::git::{is_committed, tracks};
use crate::resemblance::resembles;
use crate::scope::real_path;
use crate::{LOCK, Layout, Pin, Scope, State};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathState {
    /// Nothing, or nothing but leftovers.
    Vacant,
    /// A link to one of the skill's folders.
    Linked,
    /// A copy as it was installed, of this version or of another.
    Clean,
    Edited,
    /// The lock puts the skill here, but this machine did not, and the bytes differ. It is either
    /// a copy that a teammate edited and committed, or something else of the same name.
    Unproven,
    /// Somebody else's.
    Foreign,
}

#[derive(Debug)]
pub struct ScannedPath {
    pub path: PathBuf,
    /// What is there, without what git or another system has done to it.
    pub item: Item,
    /// The same exactly.
    pub(crate) on_disk: Item,
    pub path_state: PathState,
}

#[derive(Debug)]
pub struct DiskScan {
    /// Where the skill should be.
    pub layout: Layout,
    pub paths: Vec<ScannedPath>,
    /// The digest of the copy that any edits started from.
    pub base: Option<Digest>,
    /// The same for each folder that has another build.
    pub builds: BTreeMap<PathBuf, Digest>,
}

/// What a plan knows of a skill, and a read-only scan does not.
pub(crate) struct Proof<'a> {
    /// For each path, the copy that any edits started from, and the one that is to be installed.
    pub copies: &'a dyn Fn(&Path) -> [Option<&'a Folder>; 2],
    /// Whether anything but the ledger speaks of the skill. That outlives a project, and a new one at the same
    /// path starts with no claims.
    pub is_claimed: bool,
    /// Whether its files were never seen in their source, and so may be edits from first to last.
    pub is_all_edits: bool,
}

impl DiskScan {
    /// Scans the paths of a skill that should be at `layout`. `record` is what this machine
    /// put in place, and `read` says how closely to look.
    pub fn take(
        scope: &Scope,
        state: &State,
        store: &Store,
        name: &SkillName,
        layout: Layout,
        record: Option<&InstallRecord>,
        read: fn(&Path) -> Result<Item>,
    ) -> Result<Self> {
        let locked = state.lock.get(name);
        let by_lock = locked.map(|locked| locked.layout(scope, name)).unwrap_or_default();
        let absolute = |paths: &[PathBuf]| paths.iter().map(|path| scope.recorded(path)).collect();
        let held = record.map(|record| RecordedPaths {
            folders: absolute(&record.folders),
            links: absolute(&record.links),
            source: record.in_place.as_ref().map(|folder| scope.recorded(folder)),
        });
        // Files that were locked as they stood may be edited, so they count only for want of better.
        let pin = locked.map(|locked| &locked.pin).filter(|pin| !pin.unverified || record.is_none());
        let bases = [record.map(|record| record.base), pin.map(Pin::installed)];
        let held_builds =
            record.iter().flat_map(|record| &record.builds).map(|(path, base)| (scope.recorded(path), *base));
        let held_builds = BTreeMap::from_iter(held_builds);
        let locked_builds = by_lock.folders.iter().filter_map(|path| Some((path.clone(), pin?.build_at(scope, path)?)));
        let locked_builds = BTreeMap::from_iter(locked_builds);
        let copies = bases.iter().flatten().chain(held_builds.values()).chain(locked_builds.values());
        let copies = Vec::from_iter(copies.copied());
        let claims = Claims { layout: &layout, by_lock, held: held.unwrap_or_default(), bases: &copies };
        let is_live = locked.is_some_and(crate::LockEntry::is_live);
        let scanned = |path: &PathBuf| {
            let on_disk = read(path)?;
            let item = as_installed_copy(store, on_disk.clone(), path, &copies);
            let path_state = claims.judge(path, &item);
            Ok(ScannedPath { path_state, path: path.clone(), item, on_disk })
        };
        let paths: BTreeSet<&PathBuf> = layout.paths().chain(claims.paths()).collect();
        let paths: Vec<ScannedPath> = paths.into_iter().map(scanned).collect::<Result<_>>()?;
        // When a commit has moved the lock, a folder that git tracks has moved with it. Where git cannot say, the
        // older base stands: that takes more for edits, and so loses none.
        let is_tracked_edit = |one: &ScannedPath| one.path_state == PathState::Edited && tracks(&one.path) == Ok(true);
        let came_with_lock =
            || !is_live && paths.iter().any(is_tracked_edit) && is_committed(&scope.project, &scope.file(LOCK));
        let (base, builds) = match bases {
            [Some(held), Some(locked)] if held != locked && came_with_lock() => (Some(locked), locked_builds),
            [None, locked] => (locked, locked_builds),
            [held, _] => (held, held_builds),
        };
        Ok(Self { layout, paths, base, builds })
    }

    /// The digest of the copy that any edits at `path` started from.
    pub fn base_at(&self, path: &Path) -> Option<Digest> {
        self.builds.get(path).copied().or(self.base)
    }

    /// Settles what the records alone could not tell. No path is `Unproven` afterwards.
    pub(crate) fn settle(&mut self, proof: &Proof<'_>) -> Result<()> {
        for scanned in &mut self.paths {
            let [base, new] = (proof.copies)(&scanned.path);
            // With no record here, only the source knows the bits and the line ends.
            if let Some((folder, known)) = scanned.item.as_folder().zip(base.or(new))
                && scanned.path_state == PathState::Unproven
            {
                let folder = as_copy_of(folder, &scanned.path, known);
                if folder.digest_without_litter() == known.digest() {
                    scanned.path_state = PathState::Clean;
                }
                scanned.item = Item::Folder(folder.into());
            }
            let Some(folder) = scanned.item.as_folder() else { continue };
            // A teammate may have committed it, on Windows also in place of a link.
            let is_unknown = matches!(scanned.path_state, PathState::Unproven | PathState::Foreign);
            let is_claimed = proof.is_claimed && !proof.is_all_edits && self.layout.holds(&scanned.path);
            if is_unknown && is_claimed && base.or(new).is_some_and(|known| is_as_git_keeps(folder, known)) {
                scanned.path_state = PathState::Clean;
            }
            let is_replaced_by_link = self.layout.source.is_some() && self.layout.holds(&scanned.path);
            let is_wanted_here =
                is_replaced_by_link || (proof.is_claimed && self.layout.folders.contains(&scanned.path));
            scanned.path_state = match (scanned.path_state, base.or(new)) {
                (PathState::Clean, _) if proof.is_all_edits => PathState::Edited,
                (PathState::Clean | PathState::Vacant, _) => scanned.path_state,
                (PathState::Foreign, _) if !is_wanted_here => PathState::Foreign,
                _ if Some(folder.digest_without_litter()) == new.map(Folder::digest) => PathState::Clean,
                (PathState::Edited, _) if proof.is_claimed => PathState::Edited,
                (PathState::Edited | PathState::Unproven, Some(known)) if resembles(known, folder)? => {
                    PathState::Edited
                }
                _ => PathState::Foreign,
            };
        }
        Ok(())
    }

    pub fn has(&self, path_state: PathState) -> bool {
        self.paths.iter().any(|scanned| scanned.path_state == path_state)
    }
}

/// Whether `folder` is `known` but for what a commit loses: bits, line ends, and files that its own `.gitignore` names.
fn is_as_git_keeps(folder: &Folder, known: &Folder) -> bool {
    let has_rules_for = |path: &RelPath| {
        path.ancestors()
            .filter_map(|outer| RelPath::new(outer).ok()?.follow(".gitignore"))
            .any(|rules| folder.files.contains_key(&rules))
    };
    let is_lost = |one: &Difference<'_>| one.new.is_none() && has_rules_for(one.path);
    folder.is_windows_copy_of(known) || known.differences(folder).iter().all(is_lost)
}

#[derive(Default)]
struct RecordedPaths {
    folders: Vec<PathBuf>,
    links: Vec<PathBuf>,
    source: Option<PathBuf>,
}

/// All the grounds on which a path can be ours.
struct Claims<'a> {
    layout: &'a Layout,
    by_lock: Layout,
    held: RecordedPaths,
    bases: &'a [Digest],
}

impl Claims<'_> {
    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.by_lock.paths().chain(&self.held.folders).chain(&self.held.links)
    }

    fn judge(&self, path: &PathBuf, item: &Item) -> PathState {
        match item {
            Item::Absent => PathState::Vacant,
            Item::Link(target) if self.leads_home(path, target) => PathState::Linked,
            Item::Folder(folder) if folder.files.is_empty() => PathState::Vacant,
            Item::File(file) if self.stands_for_link(path, file) => PathState::Vacant,
            Item::Folder(folder) if self.paths().any(|claimed| claimed == path) => {
                if folder.holds_only_litter() {
                    PathState::Vacant
                } else if self.bases.contains(&folder.digest_without_litter()) {
                    PathState::Clean
                } else if self.held.folders.contains(path) {
                    PathState::Edited
                } else if self.by_lock.folders.contains(path)
                    || (self.by_lock.source.is_some() && self.by_lock.holds(path))
                {
                    PathState::Unproven
                } else {
                    PathState::Foreign
                }
            }
            _ => PathState::Foreign,
        }
    }

    /// Where git cannot make links, it writes each as a file that holds its target.
    fn stands_for_link(&self, path: &Path, file: &File) -> bool {
        self.by_lock
            .links
            .iter()
            .chain(&self.by_lock.unlinked)
            .any(|(link, target)| link == path && Digest::of(target) == file.digest)
    }

    fn leads_home(&self, link: &Path, target: &str) -> bool {
        let named = link.with_file_name(target);
        let Some((parent, name)) = named.parent().zip(named.file_name()) else { return false };
        let is_ours = |path: &PathBuf| {
            [&self.layout.folders, &self.by_lock.folders, &self.held.folders].iter().any(|all| all.contains(path))
                || [&self.layout.source, &self.by_lock.source, &self.held.source]
                    .iter()
                    .any(|one| one.as_ref() == Some(path))
        };
        let planned = self.layout.links.iter().any(|(path, own)| path == link && own == target);
        planned || is_ours(&real_path(parent).join(name))
    }
}
