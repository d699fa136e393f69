//! One source at one moment: its listing, and the bytes of its files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skillhold_model::{Code, Digest, Error, Hasher, Origin, RelPath, Result, err, limits};
use skillhold_store::{Blob, File, FileKind, Folder, Spool};

use super::submodules::Submodule;
use super::tree::{Interest, Tree};
use super::{Bytes, Fetcher, FileEntry, Listing};
use crate::{Commit, Compiler, Location, Pin, Scope, Source};

/// One source at one moment.
#[derive(Debug)]
pub struct Snapshot {
    /// The source as it should be stored, which is not always as it was typed.
    pub source: Source,
    pub commit: Option<Commit>,
    /// The release that a range or a registry led to.
    pub version: Option<String>,
    /// The newest release, if the range rules that out.
    pub newer_version: Option<String>,
    pub(crate) listing: Listing,
    /// The folder that wraps an archive's content.
    pub(crate) top: RelPath,
    /// Where a local folder really is.
    pub(super) folder: Option<PathBuf>,
    /// Whether that folder is the project's.
    pub(super) is_in_project: bool,
    /// The skills of a local folder that git ignores whole.
    pub(super) ignored_skills: BTreeSet<RelPath>,
    pub(super) git: Option<GitFiles>,
    pub(super) origin: Origin,
    /// Whether its files are known to come from there.
    pub(super) is_proven: bool,
    /// What its registry warns of.
    pub(crate) notes: Vec<String>,
    pub(crate) compiler: Compiler,
}

/// Where the files of a repository's snapshot come from.
#[derive(Debug)]
pub(super) struct GitFiles {
    /// The repository's own, and then that of each submodule that has been fetched.
    pub trees: Vec<Tree>,
    pub unfetched: BTreeMap<RelPath, Submodule>,
    pub interest: Interest,
    pub cache: PathBuf,
    pub skips_lfs: bool,
}

/// The message with which a reader stops for a file that has yet to be fetched.
const NOT_YET: &str = "a file has not been fetched";

impl Snapshot {
    /// The same commit, listed anew.
    pub(super) fn with_files(&self, listing: Listing, git: GitFiles) -> Self {
        Self {
            source: self.source.clone(),
            commit: self.commit.clone(),
            version: self.version.clone(),
            newer_version: self.newer_version.clone(),
            listing,
            top: self.top.clone(),
            folder: None,
            is_in_project: false,
            ignored_skills: BTreeSet::new(),
            git: Some(git),
            origin: self.origin.clone(),
            is_proven: self.is_proven,
            notes: self.notes.clone(),
            compiler: self.compiler,
        }
    }

    /// Its folder `path`, whose content has yet to be read.
    pub(crate) fn pin_at(&self, path: &RelPath) -> Pin {
        Pin { version: self.version.clone(), ..Pin::at(self.commit.clone(), path) }
    }

    pub(crate) fn origin_of(&self, folder: &RelPath) -> Option<Origin> {
        self.is_proven.then(|| self.origin.join(folder.as_str()))
    }

    pub(crate) fn local_folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Whether git ignores all of the skill at `path`.
    pub(crate) fn ignores(&self, path: &RelPath) -> bool {
        path.ancestors().chain([path.as_str()]).any(|folder| self.ignored_skills.contains(folder))
    }

    /// The same, as if it had been read from a copy at the local source `path`.
    pub(crate) fn moved_to(self, scope: &Scope, path: &str) -> Self {
        let source = Source::at(Location::Local(path.to_owned()));
        let real = scope.locate(path);
        let is_archive = self.folder.is_none() && self.commit.is_none();
        Self {
            origin: scope.origin(&source),
            source,
            commit: None,
            version: None,
            newer_version: None,
            is_in_project: scope.owns(&real),
            folder: (!is_archive).then_some(real),
            ignored_skills: BTreeSet::new(),
            ..self
        }
    }

    /// Whether a clone of the project has the skill at `path` too.
    pub(crate) fn is_own(&self, path: &RelPath) -> bool {
        self.is_in_project && !self.ignores(path)
    }

    /// What to call a skill at its root that has no name of its own.
    pub(crate) fn title(&self) -> String {
        let folder = self.folder.as_deref().and_then(Path::file_name);
        folder.map_or(self.source.title().into(), |name| name.to_string_lossy().into_owned())
    }

    /// Each tree, with the ids of those of `entries` that are its objects.
    fn objects<'e>(&self, entries: &[&'e FileEntry]) -> impl Iterator<Item = (&Tree, BTreeSet<&'e str>)> {
        self.git.iter().flat_map(|git| &git.trees).enumerate().map(|(number, tree)| {
            let ids = entries.iter().filter_map(|entry| match &entry.bytes {
                Bytes::Object(own, id) if *own == number => Some(id.as_str()),
                _ => None,
            });
            (tree, ids.collect())
        })
    }

    /// Fetches those of `entries` that are not here, in one request to each server.
    pub(crate) fn fetch(&self, entries: &[&FileEntry]) -> Result<()> {
        self.objects(entries).try_for_each(|(tree, ids)| tree.fetch(&ids, None))
    }

    /// `None` if it has yet to be fetched.
    pub(crate) fn size_of(&self, entry: &FileEntry) -> Option<u64> {
        match &entry.bytes {
            Bytes::Here(_) => Some(entry.size),
            Bytes::Object(number, id) => self.git.as_ref()?.trees.get(*number)?.size(id),
        }
    }

    fn total_size(&self, files: &[(RelPath, FileEntry)]) -> Option<u64> {
        files.iter().try_fold(0_u64, |total, (_, entry)| Some(total.saturating_add(self.size_of(entry)?)))
    }

    /// The size of all `files`, for a reader that [`Snapshot::in_rounds`] runs. If any has yet to be fetched, it fails,
    /// and the reader is run again once that has been.
    pub(crate) fn measure(&self, files: &[(RelPath, FileEntry)]) -> Result<u64> {
        for (tree, ids) in self.objects(&entries_of(&[files])) {
            tree.want(&ids)?;
        }
        self.total_size(files).ok_or_else(|| Error::new(Code::Internal, NOT_YET))
    }

    /// What `read` makes of each of `items`. The files that they stop for are fetched together, so there are only as
    /// many requests as one file leads to the next.
    pub(crate) fn in_rounds<I: Sync, T: Send>(
        &self,
        items: &[I],
        read: impl Fn(&I) -> Result<T> + Sync,
    ) -> Vec<Result<T>> {
        let has_stopped = |result: &Result<T>| result.as_ref().is_err_and(|error| error.message == NOT_YET);
        let mut results: Vec<_> = items.par_iter().map(&read).collect();
        while results.iter().any(has_stopped) {
            let fetched = self.git.iter().flat_map(|git| &git.trees).try_for_each(Tree::fetch_wanted);
            let stopped = results.par_iter_mut().zip(items).filter(|(result, _)| has_stopped(result));
            stopped.for_each(|(result, item)| *result = fetched.clone().and_then(|()| read(item)));
        }
        results
    }

    /// Equal for lists of files that are, without fetching any.
    pub(crate) fn identities(&self, lists: &[&[(RelPath, FileEntry)]]) -> Result<Vec<Digest>> {
        if self.git.is_none() {
            return self.folders(lists)?.into_iter().map(|folder| Ok(folder?.digest())).collect();
        }
        let identity = |files: &&[(RelPath, FileEntry)]| {
            let mut hasher = Hasher::default();
            for (path, entry) in BTreeMap::from_iter(files.iter().map(|(path, entry)| (path, entry))) {
                if let Bytes::Object(_, id) = &entry.bytes {
                    hasher.update(format!("{} {id} {path}\0", entry.executable));
                }
            }
            hasher.finish()
        };
        Ok(lists.iter().map(identity).collect())
    }

    /// The bytes of `entries`, in order. They must have been fetched.
    pub(crate) fn blobs(&self, entries: &[&FileEntry]) -> Result<Vec<Blob>> {
        let mut objects = Vec::new();
        if let Some(git) = &self.git {
            let spool = &mut Spool::new_in(&git.cache)?;
            objects = self.objects(entries).map(|(tree, ids)| tree.read(&ids, spool)).collect::<Result<_>>()?;
        }
        let blob = |entry: &&FileEntry| match &entry.bytes {
            Bytes::Here(blob) => Some(blob.clone()),
            Bytes::Object(number, id) => objects.get(*number)?.get(id.as_str()).cloned(),
        };
        let unread = || err!(Git, "git did not return a file that it listed");
        entries.iter().map(blob).collect::<Option<_>>().ok_or_else(unread)
    }

    /// Reads and hashes `files`.
    pub(crate) fn folder(&self, files: &[(RelPath, FileEntry)]) -> Result<Folder> {
        self.folders(&[files])?.pop().unwrap_or_else(|| Ok(Folder::default()))
    }

    /// Reads and hashes each list of files. One that cannot be read affects only its own folder.
    pub(crate) fn folders(&self, lists: &[&[(RelPath, FileEntry)]]) -> Result<Vec<Result<Folder>>> {
        let fetched = self.fetch(&entries_of(lists));
        // Git tells the size of a file only once it is here, so this is the first moment to check the limit.
        let check = |files: &&[(RelPath, FileEntry)]| match self.total_size(files) {
            Some(size) if self.git.is_some() => limits::SKILL_BYTES.check(size, "the skill"),
            Some(_) => Ok(()),
            None => fetched.clone(),
        };
        let checked = Vec::from_iter(lists.iter().map(|files| check(files).map(|()| *files)));
        let mut blobs = self.blobs(&entries_of(&Vec::from_iter(checked.iter().flatten().copied())))?.into_iter();
        let lists: Vec<Result<Vec<_>>> =
            checked.into_iter().map(|list| Ok(list?.iter().zip(&mut blobs).collect())).collect();
        let hash = |((path, entry), blob): (&(RelPath, FileEntry), Blob)| {
            let kind = if entry.executable { FileKind::Executable } else { FileKind::Plain };
            Ok((path.clone(), File::hash(kind, blob)?))
        };
        let folder = |list: Result<Vec<_>>| {
            let files = list?.into_par_iter().with_min_len(16).map(hash).collect::<Result<_>>()?;
            Ok(Folder { files, ..Folder::default() })
        };
        Ok(lists.into_par_iter().map(folder).collect())
    }
}

fn entries_of<'e>(lists: &[&'e [(RelPath, FileEntry)]]) -> Vec<&'e FileEntry> {
    lists.iter().copied().flatten().map(|(_, entry)| entry).collect()
}

impl Fetcher<'_> {
    pub(super) fn snapshot(&self, source: &Source, listing: Listing) -> Snapshot {
        Snapshot {
            source: source.clone(),
            commit: None,
            version: None,
            newer_version: None,
            listing,
            top: RelPath::default(),
            folder: None,
            is_in_project: false,
            ignored_skills: BTreeSet::new(),
            git: None,
            origin: self.scope.origin(source),
            is_proven: true,
            notes: Vec::new(),
            compiler: self.compiler,
        }
    }
}
