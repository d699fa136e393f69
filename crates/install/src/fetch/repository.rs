//! Fetches a git repository at a ref, through its mirror.

use std::path::{Path, PathBuf};

use skillhold_model::{Code, OrLog, RelPath, Result};
use skillhold_store::Spool;
use skillhold_store::disk::FileLock;

use super::mirror::{Mirror, Tags};
use super::{Fetcher, Snapshot};
use crate::{Commit, Location, Source};

/// The folder of the cache that holds git mirrors.
pub fn mirrors_in(cache: &Path) -> PathBuf {
    cache.join("git")
}

/// The file that users of mirrors lock shared, and `gc` alone.
pub fn mirrors_lock(cache: &Path) -> Result<PathBuf> {
    fs_err::create_dir_all(cache)?;
    Ok(mirrors_in(cache).with_extension("lock"))
}

/// The mirror that `source` has if it is a repository. `resolve` makes a local path absolute.
pub fn mirror_folder(source: &Source, cache: &Path, resolve: impl Fn(&str) -> PathBuf) -> PathBuf {
    mirror_of(source, cache, resolve).folder().to_owned()
}

fn mirror_of(source: &Source, cache: &Path, resolve: impl Fn(&str) -> PathBuf) -> Mirror {
    let url = match &source.location {
        Location::Local(path) => resolve(path).to_string_lossy().into_owned(),
        Location::Git(url) | Location::Web(url) => url.clone(),
        // It has no repository, and git would take `npm:NAME` for a host to ask.
        Location::Registry(_) => String::new(),
    };
    Mirror::new(&mirrors_in(cache), &url, &source.private_url)
}

impl Fetcher<'_> {
    /// A repository at `commit`, from the cache if that has it.
    pub(crate) fn fetch_commit(&self, source: &Source, commit: &Commit) -> Result<Snapshot> {
        self.at_commit(source, self.resolve(source, &commit.to_string())?)
    }

    pub(crate) fn mirror(&self, source: &Source) -> Mirror {
        mirror_of(source, self.cache, |path| self.scope.locate(path))
    }

    pub(crate) fn resolve(&self, source: &Source, reference: &str) -> Result<Commit> {
        self.mirror(source).resolve(reference, &self.for_mirror(source))
    }

    /// The tags of a repository.
    pub(crate) fn tags(&self, source: &Source) -> Result<Tags> {
        self.mirror(source).tags(&self.for_mirror(source))
    }

    fn for_mirror(&self, source: &Source) -> Self {
        // A cache that cannot be locked cannot be collected either.
        self.mirrors_in_use
            .get_or_init(|| mirrors_lock(self.cache).and_then(|lock| Ok(FileLock::shared(&lock)?)).or_log());
        // A repository on this machine needs no network.
        Fetcher { offline: self.offline && !source.is_near(), ..*self }
    }

    pub(super) fn repository(&self, source: &Source) -> Result<Snapshot> {
        let mut reference = source.reference.clone().unwrap_or_else(|| "HEAD".into());
        let first = match self.resolve(source, &reference) {
            Ok(commit) => return self.at_commit(source, commit),
            Err(error) if error.code != Code::NotFound || source.reference.is_none() => return Err(error),
            Err(error) => error,
        };
        // In a web URL, nothing marks where a branch such as `feature/x` ends and the path starts.
        let mut parts = source.subpath.parts();
        while let Some(part) = parts.next() {
            reference = format!("{reference}/{part}");
            if let Ok(commit) = self.resolve(source, &reference) {
                let subpath = RelPath::new(&parts.collect::<Vec<_>>().join("/"))?;
                let source = Source { subpath, reference: Some(reference), ..source.clone() };
                return self.at_commit(&source, commit);
            }
        }
        Err(first)
    }

    pub(crate) fn at_commit(&self, source: &Source, commit: Commit) -> Result<Snapshot> {
        let mirror = self.mirror(source);
        let listing = mirror.list(&commit, &mut Spool::new_in(self.cache)?)?;
        let mirror = Some((mirror, self.cache.to_owned()));
        Ok(Snapshot { commit: Some(commit), mirror, ..self.snapshot(source, listing) })
    }
}
