//! One source at one moment: its listing, and the bytes of its files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skillhold_model::{Origin, RelPath, Result, err};
use skillhold_store::{Blob, File, FileKind, Folder, Spool};

use super::mirror::Mirror;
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
    pub(crate) listing: Listing,
    /// The folder that wraps an archive's content.
    pub(crate) top: RelPath,
    /// Where a local folder really is.
    pub(super) folder: Option<PathBuf>,
    /// Whether that folder is the project's.
    pub(super) is_in_project: bool,
    /// The skills of a local folder that git ignores whole.
    pub(super) ignored_skills: BTreeSet<RelPath>,
    pub(super) mirror: Option<(Mirror, PathBuf)>,
    pub(super) origin: Origin,
    /// Whether its files are known to come from there.
    pub(super) is_proven: bool,
    /// What its registry warns of.
    pub(crate) notes: Vec<String>,
    pub(crate) compiler: Compiler,
}

impl Snapshot {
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

    /// The bytes of `entries`, in order.
    pub(crate) fn blobs(&self, entries: &[&FileEntry]) -> Result<Vec<Blob>> {
        let ids = entries.iter().filter_map(|entry| match &entry.bytes {
            Bytes::Object(id) => Some(id.as_str()),
            Bytes::Here(_) => None,
        });
        let objects = match &self.mirror {
            Some((mirror, cache)) => mirror.read(ids.collect(), &mut Spool::new_in(cache)?)?,
            None => Default::default(),
        };
        let blob = |entry: &&FileEntry| match &entry.bytes {
            Bytes::Here(blob) => Some(blob.clone()),
            Bytes::Object(id) => objects.get(id.as_str()).cloned(),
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
        let entries: Vec<&FileEntry> = lists.iter().copied().flatten().map(|(_, entry)| entry).collect();
        let mut blobs = self.blobs(&entries)?.into_iter();
        let lists: Vec<Vec<_>> = lists.iter().map(|list| list.iter().zip(&mut blobs).collect()).collect();
        let hash = |((path, entry), blob): (&(RelPath, FileEntry), Blob)| {
            let kind = if entry.executable { FileKind::Executable } else { FileKind::Plain };
            Ok((path.clone(), File::hash(kind, blob)?))
        };
        let folder = |list: Vec<_>| {
            let files = list.into_par_iter().with_min_len(16).map(hash).collect::<Result<_>>()?;
            Ok(Folder { files, ..Folder::default() })
        };
        Ok(lists.into_par_iter().map(folder).collect())
    }
}

impl Fetcher<'_> {
    pub(super) fn snapshot(&self, source: &Source, listing: Listing) -> Snapshot {
        Snapshot {
            source: source.clone(),
            commit: None,
            version: None,
            listing,
            top: RelPath::default(),
            folder: None,
            is_in_project: false,
            ignored_skills: BTreeSet::new(),
            mirror: None,
            origin: self.scope.origin(source),
            is_proven: true,
            notes: Vec::new(),
            compiler: self.compiler,
        }
    }
}
