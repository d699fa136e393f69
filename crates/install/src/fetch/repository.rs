//! Fetches a git repository at a ref or within a range of versions, through its mirror.

use std::path::{Path, PathBuf};

use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, OrLog, RelPath, Result, SkillName, err};
use skillhold_store::Spool;
use skillhold_store::disk::FileLock;

use super::mirror::{Connection, Files, Mirror, Tags, folder_for};
use super::snapshot::GitFiles;
use super::tree::{Interest, Tree};
use super::{Fetcher, Listing, Snapshot, offline};
use crate::dependencies::{fits, releases};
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
    folder_for(&mirrors_in(cache), &url_of(source, resolve))
}

fn url_of(source: &Source, resolve: impl Fn(&str) -> PathBuf) -> String {
    match &source.location {
        Location::Local(path) => resolve(path).to_string_lossy().into_owned(),
        Location::Git(url) | Location::Web(url) => url.clone(),
        // It has no repository, and git would take `npm:NAME` for a host to ask.
        Location::Registry(_) => String::new(),
    }
}

impl Fetcher<'_> {
    /// Like [`Fetcher::fetch`], for one who will read every skill. A small repository then takes one request.
    pub fn fetch_whole(&self, source: &Source) -> Result<Snapshot> {
        match source.location {
            Location::Git(_) => self.repository_for(source, Interest { is_whole: true, ..Interest::default() }),
            _ => self.fetch(source, &[]),
        }
    }

    /// A repository at `commit`, from the cache if that has it. The skills at `folders` will be read.
    pub(crate) fn fetch_commit(&self, source: &Source, commit: &Commit, folders: &[&RelPath]) -> Result<Snapshot> {
        let interest = Interest { folders: folders.iter().copied().cloned().collect(), ..Interest::default() };
        self.snapshot_at(source, self.resolve(source, &commit.to_string())?, interest)
    }

    pub(crate) fn mirror(&self, source: &Source) -> Mirror {
        let connection = Connection {
            mirrors: mirrors_in(self.cache),
            is_offline: self.offline,
            is_interactive: self.interactive,
            timeout: self.network.timeout(),
            github_hosts: self.network.git.github_hosts(),
            names_ssh_program: self.network.git.names_ssh_program,
        };
        Mirror::new(&url_of(source, |path| self.scope.locate(path)), &source.private_url, source.is_near(), connection)
    }

    fn mirror_in_use(&self, source: &Source) -> Mirror {
        // A cache that cannot be locked cannot be collected either.
        self.mirrors_in_use
            .get_or_init(|| mirrors_lock(self.cache).and_then(|lock| Ok(FileLock::shared(&lock)?)).or_log());
        self.mirror(source)
    }

    pub(crate) fn resolve(&self, source: &Source, reference: &str) -> Result<Commit> {
        self.mirror_in_use(source).resolve(reference, Files::None, Some(self.progress))
    }

    /// The tags of a repository.
    pub(crate) fn tags(&self, source: &Source) -> Result<Tags> {
        self.mirror_in_use(source).tags(self.progress)
    }

    /// `only` names the skills that will be asked for, as far as that is known.
    pub(super) fn repository(&self, source: &Source, only: &[SkillName]) -> Result<Snapshot> {
        self.repository_for(
            source,
            Interest { names: only.iter().map(ToString::to_string).collect(), ..Interest::default() },
        )
    }

    fn repository_for(&self, source: &Source, interest: Interest) -> Result<Snapshot> {
        let files = if interest.is_whole && source.subpath.is_root() { Files::Small } else { Files::None };
        if let Some(range) = source.version_range().filter(|_| source.is_ranged()) {
            return self.within(source, range, files, interest);
        }
        let mut reference = source.reference.clone().unwrap_or_else(|| "HEAD".into());
        let first = match self.mirror_in_use(source).resolve(&reference, files, Some(self.progress)) {
            Ok(commit) => return self.snapshot_at(source, commit, interest),
            Err(error) if source.reference.is_none() => return Err(error),
            Err(error) if !matches!(error.code, Code::NotFound | Code::Offline) => return Err(error),
            Err(error) => error,
        };
        // In a web URL, nothing marks where a branch such as `feature/x` ends and the path starts.
        let mut parts = source.subpath.parts();
        while let Some(part) = parts.next() {
            reference = format!("{reference}/{part}");
            if let Ok(commit) = self.resolve(source, &reference) {
                let subpath = RelPath::new(&parts.collect::<Vec<_>>().join("/"))?;
                let source = Source { subpath, reference: Some(reference), ..source.clone() };
                return self.snapshot_at(&source, commit, interest);
            }
        }
        match source.version_range().map(|range| self.within(source, range, files, interest)) {
            Some(Err(error)) if error.code == Code::NotFound => Err(Error { hint: error.hint, ..first }),
            outcome => outcome.unwrap_or(Err(first)),
        }
    }

    /// The repository at its highest tag that fits `range`.
    fn within(&self, source: &Source, range: &str, files: Files, interest: Interest) -> Result<Snapshot> {
        let mirror = self.mirror_in_use(source);
        let tags = mirror.tags(self.progress)?;
        let releases = releases(&tags);
        let best = releases.iter().rfind(|(version, _)| fits(range, version));
        let Some((version, (tag, listed))) = best.and_then(|(version, tag)| Some((version, tags.get_key_value(*tag)?)))
        else {
            let hint = match some_of(releases.iter().rev().map(|(version, _)| version), 5) {
                _ if mirror.is_offline() => return Err(offline(&format!("`{range}` of {}", mirror.url()))),
                all if all.is_empty() => "it has no tag such as `v1.2.0`; name a branch or a commit instead".to_owned(),
                all => format!("it has {all}"),
            };
            return Err(err!(NotFound, "no version of {} fits `{range}`", mirror.url()).hint(hint));
        };
        let commit = mirror.resolve_tag((tag, listed), files, self.progress)?;
        let newest = releases.iter().map(|(version, _)| version).rfind(|one| !one.is_prerelease());
        Ok(Snapshot {
            version: Some(version.to_string()),
            newer_version: newest.filter(|newest| *newest > version).map(ToString::to_string),
            ..self.snapshot_at(source, commit, interest)?
        })
    }

    pub(crate) fn at_commit(&self, source: &Source, commit: Commit) -> Result<Snapshot> {
        self.snapshot_at(source, commit, Interest::default())
    }

    fn snapshot_at(&self, source: &Source, commit: Commit, interest: Interest) -> Result<Snapshot> {
        let interest = Interest { top: source.subpath.clone(), ..interest };
        let places = Vec::from_iter(interest.folders.iter().chain([&interest.top]).cloned());
        let tree = Tree::new(self.mirror(source), commit.clone(), RelPath::default());
        let mut listing = Listing::default();
        let unfetched =
            tree.list(0, &interest, (&mut listing, &mut Spool::new_in(self.cache)?), Some(self.progress))?;
        let skips_lfs = self.network.git.skips_lfs;
        let git = GitFiles { trees: vec![tree], unfetched, interest, cache: self.cache.to_owned(), skips_lfs };
        let mut snapshot = Snapshot { commit: Some(commit), git: Some(git), ..self.snapshot(source, listing) };
        // What is asked for may itself be in a submodule, and that in another.
        for place in &places {
            while let Some(path) = (&snapshot.submodules_around(place) - &snapshot.submodules()).pop_first() {
                snapshot.fetch_submodule(&path)?;
            }
        }
        Ok(snapshot)
    }
}
