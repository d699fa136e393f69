//! Fetches each kind of source into the same [`Snapshot`].

mod archive;
mod folder;
mod http;
mod ignored;
mod listing;
mod mirror;
mod pace;
mod site;
mod vendor;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rayon::prelude::*;
use skillhold_model::{Code, Error, OrLog, Origin, RelPath, Result, SKILL_MD, SkillName, err, limits};
use skillhold_store::disk::{self, FileLock};
use skillhold_store::{Blob, File, FileKind, Folder, Spool};

pub use self::folder::PublishedFolder;
pub use self::http::{ConditionalDownload, Downloaded, download};
pub(crate) use self::ignored::{by_name as ignored_by_name, is_secret};
pub(crate) use self::listing::{Bytes, FileEntry, IgnoreReason, Listing, ListingNode};
use self::mirror::Mirror;
pub(crate) use self::mirror::Tags;
pub use self::vendor::VENDOR;
use crate::network::PRIVATE_URLS_VARIABLE;
use crate::source::is_download;
use crate::{Commit, Compiler, Location, Network, Progress, Scope, Source};
use skillhold_model::limits::Limit;

/// One source at one moment.
#[derive(Debug)]
pub struct Snapshot {
    /// The source as it should be stored, which is not always as it was typed.
    pub source: Source,
    pub commit: Option<Commit>,
    pub(crate) listing: Listing,
    /// The folder that wraps an archive's content.
    pub(crate) top: RelPath,
    /// Where a local folder really is.
    folder: Option<PathBuf>,
    /// Whether that folder is the project's.
    is_in_project: bool,
    /// The skills of a local folder that git ignores whole.
    ignored_skills: BTreeSet<RelPath>,
    mirror: Option<(Mirror, PathBuf)>,
    origin: Origin,
    pub(crate) compiler: Compiler,
}

impl Snapshot {
    pub(crate) fn origin_of(&self, folder: &RelPath) -> Origin {
        self.origin.join(folder.as_str())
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

/// Is asked before an untrusted archive is parsed.
pub trait ArchivePolicy: Sync + std::fmt::Debug {
    fn clear_archive(&self, origin: &Origin) -> Result<()>;
}

/// Fetches sources. It writes only to the cache.
#[derive(Debug)]
pub struct Fetcher<'a> {
    pub scope: &'a Scope,
    pub cache: &'a Path,
    pub offline: bool,
    pub network: Network<'a>,
    /// Whether git may ask for a password.
    pub interactive: bool,
    pub progress: &'a dyn Progress,
    pub archive_policy: &'a dyn ArchivePolicy,
    pub compiler: Compiler,
    /// Our own installed copies, which are not part of a source that holds the whole project.
    pub installed: &'a BTreeSet<PathBuf>,
    /// Filled at the first use of a mirror, and keeps `gc` from the mirrors while it lives.
    pub mirrors_in_use: &'a OnceLock<Option<FileLock>>,
}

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
    };
    Mirror::new(&mirrors_in(cache), &url, &source.private_url)
}

fn offline(what: &str) -> Error {
    err!(Offline, "{what} is not in the cache").hint("run the command again without `--offline`")
}

impl Fetcher<'_> {
    /// The source as it is now. `only` names the skills that will be asked for, or none for all.
    pub fn fetch(&self, source: &Source, only: &[SkillName]) -> Result<Snapshot> {
        let mut snapshot = self.fetch_with_ignored(source, only)?;
        if let Some(folder) = &snapshot.folder {
            snapshot.ignored_skills = ignored::leave_out(&mut snapshot.listing, folder)?;
        }
        Ok(snapshot)
    }

    /// The same with all that a local folder has, as a host that reads it in place would see it.
    pub fn fetch_with_ignored(&self, source: &Source, only: &[SkillName]) -> Result<Snapshot> {
        match &source.location {
            Location::Local(path) => self.local(source, &self.scope.locate(path)),
            // Neither a site nor a repository has a query.
            Location::Web(url) if is_download(url) || url.contains('?') => self.download(source, url),
            Location::Web(url) if source.reference.is_none() && !self.mirror(source).is_filled() => {
                self.web(source, url, only)
            }
            Location::Git(_) | Location::Web(_) => self.repository(source),
        }
    }

    fn snapshot(&self, source: &Source, listing: Listing) -> Snapshot {
        Snapshot {
            source: source.clone(),
            commit: None,
            listing,
            top: RelPath::default(),
            folder: None,
            is_in_project: false,
            ignored_skills: BTreeSet::new(),
            mirror: None,
            origin: self.scope.origin(source),
            compiler: self.compiler,
        }
    }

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

    fn repository(&self, source: &Source) -> Result<Snapshot> {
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

    fn local(&self, source: &Source, path: &Path) -> Result<Snapshot> {
        let metadata = disk::if_present(fs_err::metadata(path))?
            .ok_or_else(|| err!(NotFound, "the source `{}` does not exist", path.display()))?;
        let is_bare_repository = || path.join("HEAD").is_file() && path.join("objects").is_dir();
        if metadata.is_file() {
            self.unpack(source, &Blob::on_disk(path, 0, metadata.len()))
        } else if source.reference.is_some() || is_bare_repository() {
            self.repository(source)
        } else {
            self.progress.working(&format!("Reading {source}"));
            let none = BTreeSet::new();
            let holds_project = self.scope.root().starts_with(path);
            let listing = folder::list(path, if holds_project { self.installed } else { &none })?;
            Ok(Snapshot {
                folder: Some(path.to_owned()),
                is_in_project: self.scope.owns(path) && !crate::git::is_ignored(path),
                ..self.snapshot(source, listing)
            })
        }
    }

    fn client<'s>(&'s self, source: &'s Source) -> Result<http::Client<'s>> {
        let private_urls = source.private_url.expose().into_iter().chain(self.network.private_urls()).collect();
        Ok(http::Client { timeout: self.network.timeout()?, private_urls, progress: self.progress })
    }

    pub(crate) fn get(&self, source: &Source, url: &str, limit: Limit) -> Result<Blob> {
        if self.offline {
            return Err(offline(&source.to_string()));
        }
        self.client(source)?.get(url, limit, &mut Spool::new_in(self.cache)?)
    }

    fn download(&self, source: &Source, url: &str) -> Result<Snapshot> {
        self.unpack(source, &self.get(source, url, limits::ARCHIVE_BYTES)?)
    }

    /// An archive, or a lone `SKILL.md`.
    pub(crate) fn unpack(&self, source: &Source, blob: &Blob) -> Result<Snapshot> {
        if source.reference.is_some() {
            return Err(err!(BadSource, "only a git repository has a `#ref`").in_file(source));
        }
        self.progress.working(&format!("Unpacking {source}"));
        let cleared = || self.archive_policy.clear_archive(&self.scope.origin(source));
        let listing = archive::list(blob, &mut Spool::new_in(self.cache)?, &cleared);
        let placed = |error: Error| if error.code == Code::Denied { error } else { error.in_file(source) };
        if let Some(listing) = listing.map_err(placed)? {
            return Ok(Snapshot { top: listing.wrapper(), ..self.snapshot(source, listing) });
        }
        let name = source.to_string().to_ascii_lowercase();
        if !name.split('?').next().is_some_and(|name| name.ends_with(".md")) {
            let message = "this is no zip or tar archive, and no SKILL.md";
            return Err(Error::new(Code::BadSource, message).in_file(source));
        }
        let mut listing = Listing::default();
        listing.insert(SKILL_MD.as_bytes(), ListingNode::file(blob.clone(), false))?;
        Ok(self.snapshot(source, listing))
    }

    /// A URL that does not say what it is: a site, a repository or a download, tried in turn.
    fn web(&self, source: &Source, url: &str, only: &[SkillName]) -> Result<Snapshot> {
        if self.offline {
            return Err(offline(url));
        }
        let cleared = &|| self.archive_policy.clear_archive(&self.scope.origin(source));
        let mut site =
            site::SiteFetch { spool: &mut Spool::new_in(self.cache)?, client: self.client(source)?, cleared };
        let as_site = match site.list(url, only) {
            Ok(Some(listing)) => return Ok(self.snapshot(source, listing)),
            Ok(None) => None,
            // A private repository answers 401 to the question for an index.
            Err(error) if error.code == Code::Network && !url.contains("/.well-known/") => Some(error),
            Err(error) => return Err(error),
        };
        let fetched = match self.repository(source) {
            Err(error) if error.code != Code::Timeout => self.download(source, url),
            other => other,
        };
        fetched.map_err(|error| {
            let as_site = Some(error).filter(|error| matches!(error.code, Code::Denied | Code::Timeout)).or(as_site);
            as_site.unwrap_or_else(|| {
                err!(NotFound, "{url} is no site with skills, no git repository and no archive").hint(format!(
                    "a site needs /.well-known/agent-skills/index.json; `git+URL` shows git's answer; \
                     a URL that needs a secret goes whole in {PRIVATE_URLS_VARIABLE}"
                ))
            })
        })
    }
}
