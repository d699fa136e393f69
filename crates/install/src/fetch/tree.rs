//! The files of one commit. Where its server can leave files out, each is fetched when something first needs it, along
//! with all else that is needed by then.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use skillhold_model::{Digest, RelPath, Result, err};
use skillhold_store::{Blob, Spool};

use super::mirror::{EntryKind, Mirror, Pointer, Sizes, TreeEntry};
use super::submodules::{GITMODULES, Submodule};
use super::{Bytes, FileEntry, Listing, ListingNode};
use crate::{Commit, Progress};

/// A link with a longer target is taken for a file.
const MOST_LINK_BYTES: u64 = 9999;

/// What is likely to be read of a commit, and so is fetched with its listing.
#[derive(Debug, Clone, Default)]
pub(super) struct Interest {
    /// The folder that is searched for skills.
    pub top: RelPath,
    /// The skills that will be asked for, by their names and by their folders.
    pub names: BTreeSet<String>,
    pub folders: BTreeSet<RelPath>,
    /// Whether every skill will be.
    pub is_whole: bool,
}

impl Interest {
    /// The folders of `entries` that will be read whole. A skill's name is nearly always that of its folder.
    fn folders_of(&self, entries: &[(RelPath, &TreeEntry)]) -> BTreeSet<RelPath> {
        let pages = entries.iter().filter(|(path, _)| crate::catalog::is_skill_page(path) && path.is_under(&self.top));
        let is_wanted = |folder: &RelPath| {
            self.is_whole || self.names.contains(folder.file_name()) || (*folder == self.top && !folder.is_root())
        };
        pages.filter_map(|(path, _)| path.parent()).filter(is_wanted).chain(self.folders.iter().cloned()).collect()
    }
}

#[derive(Debug)]
pub(super) struct Tree {
    pub mirror: Mirror,
    pub commit: Commit,
    /// Its place in the source: the root, or that of a submodule.
    pub at: RelPath,
    /// The sizes of the objects that the mirror is known to have. It stays locked during a fetch, so that two threads
    /// never fetch one file.
    sizes: Mutex<Sizes>,
    /// The objects that readers have stopped for.
    wanted: Mutex<BTreeSet<String>>,
    /// The id and the meaning of each file that has been read and is written as a Git LFS pointer, by its digest.
    pointers: Mutex<HashMap<Digest, (String, Pointer)>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Tree {
    pub(super) fn new(mirror: Mirror, commit: Commit, at: RelPath) -> Self {
        Self { mirror, commit, at, sizes: Mutex::default(), wanted: Mutex::default(), pointers: Mutex::default() }
    }

    /// Adds its files to `listing` as those of the tree `number`, and returns its submodules. What it takes to find its
    /// skills is fetched in one request with what `interest` names.
    pub(super) fn list(
        &self,
        number: usize,
        interest: &Interest,
        (listing, spool): (&mut Listing, &mut Spool),
        progress: Option<&dyn Progress>,
    ) -> Result<BTreeMap<RelPath, Submodule>> {
        let all_sizes = || interest.is_whole.then(|| self.mirror.all_sizes()).transpose();
        let (entries, sizes) = rayon::join(|| self.mirror.entries(&self.commit), all_sizes);
        let mut entries = entries?;
        locked(&self.sizes).extend(sizes?.unwrap_or_default());
        if !self.at.is_root() {
            entries.iter_mut().for_each(|entry| entry.path = [self.at.as_str().as_bytes(), &entry.path].join(&b'/'));
        }
        let named = entries.iter().map(|entry| Ok((RelPath::new(&String::from_utf8_lossy(&entry.path))?, entry)));
        let entries = named.collect::<Result<Vec<_>>>()?;

        let ids_of = |is_picked: &dyn Fn(&RelPath, EntryKind) -> bool| {
            let files = entries.iter().filter(|(_, entry)| entry.kind != EntryKind::Submodule);
            BTreeSet::from_iter(
                files.filter(|(path, entry)| is_picked(path, entry.kind)).map(|(_, one)| one.id.as_str()),
            )
        };
        let gitmodules = self.at.follow(GITMODULES).unwrap_or_default();
        let links = ids_of(&|_, kind| kind == EntryKind::Link);
        let declarations = ids_of(&|path, kind| *path == gitmodules && kind != EntryKind::Link);
        let folders = interest.folders_of(&entries);
        let likely = ids_of(&|path, _| {
            let is_searched = path.is_under(&interest.top) || !crate::catalog::is_skill_page(path);
            (is_searched && crate::catalog::is_read_first(path))
                || (path.ancestors().any(|folder| folders.contains(folder))
                    && !path.parts().any(skillhold_store::is_litter))
        });
        let needed = &links | &declarations;
        let fetched = self.fetch(&(&needed | &likely), progress);
        // Offline, what is only likely to be read may well be missing.
        if !self.mirror.is_offline() || needed.iter().any(|id| self.size(id).is_none()) {
            fetched?;
        }

        let short = links.into_iter().filter(|id| self.size(id).is_some_and(|size| size <= MOST_LINK_BYTES)).collect();
        let targets = self.mirror.read(&short, spool)?;
        let mut gitlinks = Vec::new();
        for (path, TreeEntry { path: name, kind, id }) in &entries {
            let node = match (kind, targets.get(id.as_str())) {
                (EntryKind::Link, Some(target)) => ListingNode::Link(String::from_utf8_lossy(&target.read()?).into()),
                (EntryKind::Submodule, _) => {
                    gitlinks.push((path, id.parse::<Commit>()?));
                    ListingNode::LeftOut("is a git submodule".into())
                }
                _ => {
                    let executable = *kind == EntryKind::File { executable: true };
                    ListingNode::File(FileEntry { executable, size: 0, bytes: Bytes::Object(number, id.clone()) })
                }
            };
            listing.insert(name, node)?;
        }
        Ok(declarations.first().map(|id| Submodule::declared(self, number, id, &gitlinks)).unwrap_or_default())
    }

    /// The size of the object `id`, if it is known to be here.
    pub(super) fn size(&self, id: &str) -> Option<u64> {
        locked(&self.sizes).get(id).copied()
    }

    /// Has those of `ids` that are not here come with the next [`Tree::fetch_wanted`].
    pub(super) fn want(&self, ids: &BTreeSet<&str>) -> Result<()> {
        let lacking = self.lacking(ids, &mut locked(&self.sizes))?;
        locked(&self.wanted).extend(lacking.into_iter().map(str::to_owned));
        Ok(())
    }

    fn lacking<'a>(&self, ids: &BTreeSet<&'a str>, sizes: &mut Sizes) -> Result<BTreeSet<&'a str>> {
        let mut unknown = BTreeSet::from_iter(ids.iter().copied().filter(|id| !sizes.contains_key(*id)));
        sizes.extend(self.mirror.sizes(&unknown)?);
        unknown.retain(|id| !sizes.contains_key(*id));
        Ok(unknown)
    }

    /// Fetches, in one request, all that is wanted.
    pub(super) fn fetch_wanted(&self) -> Result<()> {
        let mut sizes = locked(&self.sizes);
        let wanted = std::mem::take(&mut *locked(&self.wanted));
        let lacking = wanted.iter().map(String::as_str).filter(|id| !sizes.contains_key(*id)).collect();
        self.fetch_lacking(&lacking, &mut sizes, None)
    }

    /// Fetches, in one request, those of `ids` that are not here.
    pub(super) fn fetch(&self, ids: &BTreeSet<&str>, progress: Option<&dyn Progress>) -> Result<()> {
        let mut sizes = locked(&self.sizes);
        self.fetch_lacking(&self.lacking(ids, &mut sizes)?, &mut sizes, progress)
    }

    fn fetch_lacking(
        &self,
        lacking: &BTreeSet<&str>,
        sizes: &mut Sizes,
        progress: Option<&dyn Progress>,
    ) -> Result<()> {
        sizes.extend(self.mirror.fetch_objects(lacking, &self.commit, progress)?);
        match lacking.iter().all(|id| sizes.contains_key(*id)) {
            true => Ok(()),
            false => Err(err!(Git, "{} did not send all the files of {:.7}", self.mirror.url(), self.commit)),
        }
    }

    /// Reads the objects `ids`, which are here.
    pub(super) fn read<'a>(&self, ids: &BTreeSet<&'a str>, spool: &mut Spool) -> Result<BTreeMap<&'a str, Blob>> {
        let blobs = self.mirror.read(ids, spool)?;
        for (id, blob) in blobs.iter().filter(|(_, blob)| blob.size() <= Pointer::MOST_BYTES) {
            let bytes = blob.read()?;
            if let Some(pointer) = Pointer::parse(&bytes) {
                locked(&self.pointers).insert(Digest::of(&bytes), ((*id).to_owned(), pointer));
            }
        }
        Ok(blobs)
    }

    /// The id and the meaning of the pointer that has been read here as a file with `digest`.
    pub(super) fn pointer(&self, digest: &Digest) -> Option<(String, Pointer)> {
        locked(&self.pointers).get(digest).cloned()
    }
}
