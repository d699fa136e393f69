//! Packages from registries: the choice of a version, and the copies of answers that `--offline` reads.

mod clawhub;
mod npm;
mod npm_settings;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use nodejs_semver::{Range, Version};
use serde::de::DeserializeOwned;
use skillhold_model::limits::Limit;
use skillhold_model::text::some_of;
use skillhold_model::{Digest, Error, OrLog, Result, err, public_url};
use skillhold_store::{Blob, Spool, disk};
use url::Url;

use super::http::Refusal;
use super::{Fetcher, Listing, Snapshot, archive, offline};
use crate::Source;
use crate::source::{PackageRegistry, RegistryPackage};

const LATEST: &str = "latest";
const ANY_TYPE: &str = "*/*";

/// When each version was published.
type Dates = BTreeMap<String, Timestamp>;

/// The folder of the cache that has a folder for each package.
pub fn packages_in(cache: &Path) -> PathBuf {
    cache.join("packages")
}

/// The one that `source` has, if it is a registry's.
pub fn package_folder(source: &Source, cache: &Path) -> Option<PathBuf> {
    source.package().map(|package| folder_of(package, cache))
}

/// A ClawHub skill may be asked for before its owner is known, so that is no part of the folder's name.
fn folder_of(package: &RegistryPackage, cache: &Path) -> PathBuf {
    packages_in(cache).join(format!("{}-{}", package.registry, package.owner_and_name().1))
}

impl Fetcher<'_> {
    pub(super) fn registry_package(&self, source: &Source, package: &RegistryPackage) -> Result<Snapshot> {
        let client = RegistryClient { fetcher: self, source, package };
        match package.registry {
            PackageRegistry::ClawHub => clawhub::fetch(&client),
            PackageRegistry::Npm => npm::fetch(&client),
        }
    }

    /// The highest version of `source`, up to `newest`, that was published before `cutoff`. It is `newest` itself if
    /// that has no date.
    pub(crate) fn release_before(&self, source: &Source, newest: &str, cutoff: Timestamp) -> Result<Option<String>> {
        let (Some(package), Ok(top)) = (source.package(), Version::parse(newest)) else {
            return Ok(Some(newest.into()));
        };
        let client = RegistryClient { fetcher: self, source, package };
        let mut dates = match package.registry {
            PackageRegistry::ClawHub => clawhub::dates(&client),
            PackageRegistry::Npm => npm::dates(&client),
        }?;
        if dates.get(newest).is_none_or(|date| *date <= cutoff) {
            return Ok(Some(newest.into()));
        }
        dates.retain(|_, date| *date <= cutoff);
        // A tag says nothing of the versions that it named before, so any release below it will do.
        let range = package.wanted.as_ref().and_then(|wanted| Range::parse(wanted).ok()).unwrap_or_else(Range::any);
        let older = dates.into_keys().filter_map(|name| Some((Version::parse(&name).ok()?, name)));
        Ok(older.filter(|(version, _)| *version < top && range.satisfies(version)).max().map(|(_, name)| name))
    }
}

/// Asks a registry about one package.
struct RegistryClient<'a> {
    fetcher: &'a Fetcher<'a>,
    source: &'a Source,
    package: &'a RegistryPackage,
}

/// One request to a registry.
struct Question<'a> {
    url: &'a Url,
    accept: &'a str,
    login: Option<&'a str>,
    limit: Limit,
    explain: &'a dyn Fn(Refusal<'_>) -> Error,
}

impl RegistryClient<'_> {
    fn copy_of(&self, url: &Url, accept: &str) -> PathBuf {
        folder_of(self.package, self.fetcher.cache).join(Digest::of(format!("{url} {accept}")).to_string())
    }

    /// The last answer from `url`. It is read at once, since another command may replace it or `gc` delete it.
    fn cached(&self, url: &Url, accept: &str) -> Result<Option<Blob>> {
        let file = disk::if_present(fs_err::File::open(self.copy_of(url, accept)))?;
        Ok(file.map(|file| Spool::new_in(self.fetcher.cache)?.append(file)).transpose()?)
    }

    fn get(&self, Question { url, accept, login, limit, explain }: &Question<'_>) -> Result<Blob> {
        if self.fetcher.offline {
            return self.cached(url, accept)?.ok_or_else(|| offline(&self.source.to_string()));
        }
        let copy = self.copy_of(url, accept);
        let headers =
            Vec::from_iter([("accept", *accept)].into_iter().chain(login.map(|login| ("authorization", login))));
        let explain = |refusal: Refusal<'_>| {
            // What a registry has taken down must not come back from here.
            if matches!(refusal.status, 403 | 404 | 410) {
                disk::remove(&copy).or_log();
            }
            explain(refusal)
        };
        let spool = &mut Spool::new_in(self.fetcher.cache)?;
        let blob = self.fetcher.client(self.source)?.ask(url.as_str(), &headers, *limit, spool, &explain)?;
        let write = |path: &Path| std::io::copy(&mut blob.open()?, &mut fs_err::File::create(path)?).map(drop);
        disk::replace_cached(&copy, write).or_log();
        Ok(blob)
    }

    fn parsed<T: DeserializeOwned>(&self, answer: &Blob, url: &Url) -> Result<T> {
        serde_json::from_slice(&answer.read()?).map_err(|cause| {
            let shown = public_url::of_download(url.as_str());
            err!(BadSource, "{shown} does not answer as a registry of {} does: {cause}", self.package.registry)
                .hint("check the registry's address, and that no sign-in page stands before it")
        })
    }

    /// Lists the archive of `source`, if the policy allows that.
    fn unpack(&self, source: &Source, blob: &Blob) -> Result<Listing> {
        self.fetcher.listing_of(source, blob)?.ok_or_else(|| archive::not_an_archive().in_file(source))
    }

    /// The version that npm would take: a tag's, or else the `latest` if that fits, or else the highest that fits. One
    /// that is deprecated comes after all that are not.
    fn choose<'v>(&self, tags: &BTreeMap<String, String>, releases: &[Release<'v>]) -> Result<&'v str> {
        let wanted = self.package.wanted.as_deref().unwrap_or("*");
        let range = Range::parse(wanted).ok();
        let is_tagged = |release: &Release<'_>, tag| tags.get(tag).is_some_and(|tagged| tagged == release.name);
        let fits = |release: &Release<'_>, version: &Version| match &range {
            _ if tags.contains_key(wanted) => is_tagged(release, wanted),
            // No range has a pre-release that it does not name, but this one has the `latest`.
            Some(_) if wanted == "*" && is_tagged(release, LATEST) && !release.is_deprecated => true,
            Some(range) => range.satisfies(version),
            None => false,
        };
        let mut all = Vec::from_iter(releases.iter().filter_map(|one| Some((Version::parse(one.name).ok()?, one))));
        all.sort_by(|(a, _), (b, _)| a.cmp(b));
        let fitting = all.iter().filter(|(version, release)| fits(release, version)).map(|(_, release)| release);
        let best = fitting.max_by_key(|one| (!one.is_deprecated, !one.is_deprecated && is_tagged(one, LATEST)));
        best.map(|release| release.name).ok_or_else(|| {
            let error = err!(NotFound, "no version of {} fits `{wanted}`", self.package.unversioned());
            let names = tags.keys().map(String::as_str).chain(all.iter().rev().map(|(_, release)| release.name));
            error.hint(if all.is_empty() { "it has none".to_owned() } else { format!("it has {}", some_of(names, 8)) })
        })
    }
}

/// A version as a registry lists it.
struct Release<'a> {
    name: &'a str,
    is_deprecated: bool,
}

/// `latest`, if that is higher than the version that was taken.
fn newer_than(taken: &str, latest: Option<&String>) -> Option<String> {
    let (taken, newest) = Version::parse(taken).ok().zip(Version::parse(latest?).ok())?;
    (newest > taken).then(|| newest.to_string())
}

fn not_as_published(what: impl std::fmt::Display) -> Error {
    err!(SourceChanged, "{what} does not have the digest that is published for it")
        .hint("nothing of it was installed; try again, and if it fails again tell the registry's owner")
}
