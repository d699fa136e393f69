//! Fetches each kind of source into the same [`Snapshot`].

mod archive;
mod folder;
mod http;
mod ignored;
mod large_files;
mod listing;
mod mirror;
mod pace;
mod registry;
mod repository;
mod site;
mod snapshot;
mod submodules;
mod tree;
mod vendor;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use skillhold_model::{Code, Error, Origin, Result, SKILL_MD, SkillName, err, limits};
use skillhold_store::disk::{self, FileLock};
use skillhold_store::{Blob, Spool};

pub use self::folder::PublishedFolder;
pub use self::http::{ConditionalDownload, Downloaded, download};
pub(crate) use self::ignored::{by_name as ignored_by_name, is_secret};
pub(crate) use self::listing::{Bytes, FileEntry, IgnoreReason, Listing, ListingNode};
pub(crate) use self::mirror::Tags;
pub use self::registry::{package_folder, packages_in};
pub use self::repository::{mirror_folder, mirrors_in, mirrors_lock};
pub(crate) use self::site::FOLDERS as SITE_FOLDERS;
pub use self::snapshot::Snapshot;
pub(crate) use self::submodules::Submodules;
pub use self::vendor::VENDOR;
use crate::network::PRIVATE_URLS_VARIABLE;
use crate::source::is_download;
use crate::{Compiler, Location, Network, Progress, Scope, Source};
use skillhold_model::limits::Limit;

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
            Location::Registry(package) => self.registry_package(source, package),
            // Neither a site nor a repository has a query.
            Location::Web(url) if is_download(url) || url.contains('?') => self.download(source, url),
            Location::Web(url) if source.reference.is_none() && !self.mirror(source).is_filled() => {
                self.web(source, url, only)
            }
            Location::Git(_) | Location::Web(_) => self.repository(source, only),
        }
    }

    fn local(&self, source: &Source, path: &Path) -> Result<Snapshot> {
        let metadata = disk::if_present(fs_err::metadata(path))?
            .ok_or_else(|| err!(NotFound, "the source `{}` does not exist", path.display()))?;
        let is_bare_repository = || path.join("HEAD").is_file() && path.join("objects").is_dir();
        if metadata.is_file() {
            self.unpack(source, &Blob::on_disk(path, 0, metadata.len()))
        } else if source.reference.is_some() || is_bare_repository() {
            self.repository(source, &[])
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
        if let Some(listing) = self.listing_of(source, blob)? {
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

    /// What is in `blob`, if it is an archive and the policy lets it be unpacked.
    fn listing_of(&self, source: &Source, blob: &Blob) -> Result<Option<Listing>> {
        self.progress.working(&format!("Unpacking {source}"));
        let cleared = || self.archive_policy.clear_archive(&self.scope.origin(source));
        let listing = archive::list(blob, &mut Spool::new_in(self.cache)?, &cleared);
        listing.map_err(|error| if error.code == Code::Denied { error } else { error.in_file(source) })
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
        let fetched = match self.repository(source, only) {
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
