//! An npm package. It is only unpacked, so none of its scripts runs and none of its dependencies is fetched.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::digest::{self, Algorithm};
use serde::Deserialize;
use serde_json::Value;
use skillhold_model::text::{clipped, one_line};
use skillhold_model::{Error, Result, err, limits, public_url};
use skillhold_store::Blob;
use url::Url;

use super::npm_settings::{NpmRegistry, NpmSettings, USUAL_HOST};
use super::{ANY_TYPE, Dates, LATEST, Question, RegistryClient, Release, newer_than, not_as_published};
use crate::fetch::http::Refusal;
use crate::fetch::{Listing, Snapshot};
use crate::network::{is_secure, web_url};

/// The short form leaves out each version's README and most of its manifest.
const SHORT_FORM: &str = "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8, */*";
const LONG_FORM: &str = "application/json";
/// The strongest is first. What was published before 2017 has only SHA-1.
static ALGORITHMS: [(&str, &Algorithm); 4] = [
    ("sha512-", &digest::SHA512),
    ("sha384-", &digest::SHA384),
    ("sha256-", &digest::SHA256),
    ("sha1-", &digest::SHA1_FOR_LEGACY_USE_ONLY),
];

/// All that a registry says of a package.
#[derive(Deserialize)]
struct Packument {
    #[serde(default, rename = "dist-tags")]
    tags: BTreeMap<String, String>,
    #[serde(default)]
    versions: BTreeMap<String, PublishedVersion>,
    /// Only the long form has it, and not each of its keys is a version.
    #[serde(default)]
    time: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct PublishedVersion {
    #[serde(default)]
    dist: Tarball,
    /// A message, or in old packages a boolean.
    #[serde(default)]
    deprecated: Value,
}

#[derive(Default, Deserialize)]
struct Tarball {
    tarball: Option<String>,
    integrity: Option<String>,
    shasum: Option<String>,
}

impl PublishedVersion {
    fn deprecation(&self) -> Option<&str> {
        self.deprecated.as_str().filter(|why| !why.is_empty()).or((self.deprecated == true).then_some("no reason"))
    }
}

impl Tarball {
    /// Whether `blob` has one of the digests of the strongest kind that is given.
    fn matches(&self, blob: &Blob) -> Result<bool> {
        let hash = |algorithm| {
            let mut context = digest::Context::new(algorithm);
            let hashed = blob.each_chunk(|chunk| {
                context.update(chunk);
                Ok(())
            });
            hashed.map(|()| context.finish())
        };
        for (prefix, algorithm) in ALGORITHMS {
            let all = self.integrity.iter().flat_map(|all| all.split_whitespace());
            let given = Vec::from_iter(all.filter_map(|one| one.strip_prefix(prefix)?.split('?').next()));
            if !given.is_empty() {
                return Ok(given.contains(&STANDARD.encode(hash(algorithm)?).as_str()));
            }
        }
        let shasum = self.shasum.as_ref().ok_or_else(|| err!(BadSource, "the registry gives no digest for it"))?;
        let sha1 = hash(&digest::SHA1_FOR_LEGACY_USE_ONLY)?;
        Ok(String::from_iter(sha1.as_ref().iter().map(|byte| format!("{byte:02x}"))).eq_ignore_ascii_case(shasum))
    }

    fn url(&self, registry: &Url) -> Result<Url> {
        let mut url = self.tarball.as_deref().and_then(web_url);
        // A mirror may pass the usual registry's answers on as they are.
        if let Some(usual) = url.as_ref().filter(|url| url.host_str() == Some(USUAL_HOST)) {
            url = registry.join(&format!(".{}", usual.path())).ok();
        }
        url.filter(|url| is_secure(url) || url.origin() == registry.origin())
            .ok_or_else(|| err!(BadSource, "the registry gives no https URL for its tarball"))
    }
}

struct NpmClient<'a> {
    client: &'a RegistryClient<'a>,
    settings: NpmSettings<'a>,
    registry: NpmRegistry,
}

pub(super) fn fetch(client: &RegistryClient<'_>) -> Result<Snapshot> {
    let RegistryClient { fetcher, source, .. } = client;
    let npm = NpmClient::new(client)?;
    let Packument { tags, versions, .. } = npm.packument(SHORT_FORM)?;
    let releases = versions.iter().map(|(name, one)| Release { name, is_deprecated: one.deprecation().is_some() });
    let version = client.choose(&tags, &Vec::from_iter(releases))?;
    let published = versions.get(version).ok_or_else(|| err!(Internal, "{version} was not among the versions"))?;

    let exact = source.at_version(Some(version));
    let tarball = npm.tarball(&published.dist).map_err(|error| error.in_file(&exact))?;
    let mut snapshot = fetcher.snapshot(source, without_wrapper(&client.unpack(source, &tarball)?)?);
    snapshot.version = Some(version.to_owned());
    snapshot.newer_version = newer_than(version, tags.get(LATEST));
    snapshot
        .notes
        .extend(published.deprecation().map(|why| format!("{exact} is deprecated: {}", clipped(&one_line(why), 200))));
    // A cloned project must not get the trust that the user has put in a name, by serving that name itself.
    snapshot.is_proven = !npm.registry.is_projects_choice;
    Ok(snapshot)
}

pub(super) fn dates(client: &RegistryClient<'_>) -> Result<Dates> {
    let Packument { versions, time, .. } = NpmClient::new(client)?.packument(LONG_FORM)?;
    let date = |name: &str| time.get(name)?.as_str()?.parse().ok();
    Ok(versions.into_keys().filter_map(|name| date(&name).map(|date| (name, date))).collect())
}

impl<'a> NpmClient<'a> {
    fn new(client: &'a RegistryClient<'a>) -> Result<Self> {
        let settings = NpmSettings::read(client.fetcher.scope, client.fetcher.network)?;
        Ok(Self { client, registry: settings.registry_of(client.package)?, settings })
    }

    fn packument(&self, form: &str) -> Result<Packument> {
        let package = self.client.package;
        let url = self.registry.url.join(&package.name.replace('/', "%2f"));
        let url = url.map_err(|cause| err!(BadSource, "{package} has no URL: {cause}"))?;
        self.client.parsed(&self.get(&url, form, limits::VERSIONS_BYTES)?, &url)
    }

    fn get(&self, url: &Url, accept: &str, limit: limits::Limit) -> Result<Blob> {
        let login = self.settings.login_for(url, &self.registry)?;
        let explain = |refusal: Refusal<'_>| self.explained(refusal, &login.advice);
        self.client.get(&Question { url, accept, login: login.header.as_deref(), limit, explain: &explain })
    }

    /// The server's own words are left out, since they may quote the token.
    fn explained(&self, Refusal { status, error, .. }: Refusal<'_>, advice: &str) -> Error {
        let registry = public_url::of_download(self.registry.url.as_str());
        match status {
            // Registries deny that a private package exists.
            404 => {
                error.hint(format!("check the name, and that {registry} is its registry; if it is private, {advice}"))
            }
            401 | 403 => error.hint(advice),
            _ => error,
        }
    }

    fn tarball(&self, published: &Tarball) -> Result<Blob> {
        let url = published.url(&self.registry.url)?;
        if let Some(blob) = self.client.cached(&url, ANY_TYPE)?
            && published.matches(&blob)?
        {
            return Ok(blob);
        }
        let blob = self.get(&url, ANY_TYPE, limits::ARCHIVE_BYTES)?;
        if published.matches(&blob)? { Ok(blob) } else { Err(not_as_published("its tarball")) }
    }
}

/// A tarball has all in one folder, usually `package`, which is no part of the paths that people know.
fn without_wrapper(listing: &Listing) -> Result<Listing> {
    let wrapper = listing.wrapper();
    let mut inner = Listing::default();
    for (path, node) in listing.under(&wrapper) {
        inner.insert(path.relative_to(&wrapper).unwrap_or_default().as_str().as_bytes(), node.clone())?;
    }
    Ok(inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tarball_comes_from_the_mirror_and_is_unencrypted_only_where_that_is() {
        for (given, expected) in [
            ("https://registry.npmjs.org/@a/k/-/k-1.tgz", Some("http://mirror.test/npm/@a/k/-/k-1.tgz")),
            ("http://mirror.test/files/k.tgz", Some("http://mirror.test/files/k.tgz")),
            ("https://files.test/k.tgz", Some("https://files.test/k.tgz")),
            ("http://files.test/k.tgz", None),
        ] {
            let tarball = Tarball { tarball: Some(given.into()), ..Tarball::default() };
            let url = tarball.url(&Url::parse("http://mirror.test/npm/").unwrap());
            assert_eq!(url.as_ref().ok().map(Url::as_str), expected);
        }
    }
}
