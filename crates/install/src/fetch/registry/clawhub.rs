//! A skill of ClawHub: a zip whose files are checked one by one, or a folder of a repository on GitHub.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use jiff::Timestamp;
use nodejs_semver::Version;
use serde::Deserialize;
use skillhold_model::text::{clipped, one_line, some_of};
use skillhold_model::{Code, Error, RelPath, Result, err, limits};
use skillhold_store::{Blob, FileKind};
use url::Url;

use super::{ANY_TYPE, Dates, LATEST, Question, RegistryClient, Release, newer_than, not_as_published};
use crate::fetch::http::Refusal;
use crate::fetch::{Bytes, FileEntry, Listing, ListingNode, Snapshot, archive};
use crate::network::{CLAWHUB_VARIABLE, web_url};
use crate::source::{CLAWHUB, PackageRegistry, RegistryPackage};
use crate::{Catalog, Commit, Extent, Selector, Source};

/// ClawHub adds this to each zip. It has the version, so with it no two versions of a skill would be alike.
const ADDED_FILE: &str = "_meta.json";
const MOST_PAGES: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SkillAnswer {
    skill: Skill,
    /// A skill that is kept on GitHub has none.
    latest_version: Option<ListedVersion>,
    owner: Option<Owner>,
    moderation: Option<Moderation>,
}

#[derive(Deserialize)]
struct Skill {
    tags: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedVersion {
    version: String,
    /// In milliseconds, as JavaScript counts them.
    created_at: Option<f64>,
}

#[derive(Deserialize)]
struct Owner {
    handle: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Moderation {
    is_suspicious: bool,
    is_malware_blocked: bool,
    reason_codes: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VersionsPage {
    items: Vec<ListedVersion>,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
struct VersionAnswer {
    version: VersionDetails,
}

#[derive(Deserialize)]
struct VersionDetails {
    files: Vec<PublishedFile>,
    security: Option<Security>,
}

#[derive(Deserialize)]
struct PublishedFile {
    path: String,
    sha256: String,
}

#[derive(Deserialize)]
struct Security {
    status: Option<String>,
}

/// What stands in for the zip of a skill that is kept on GitHub.
#[derive(Deserialize)]
struct GitHubFolder {
    repo: String,
    commit: Commit,
    path: String,
}

/// The answer to a slug that several owners have.
#[derive(Deserialize)]
struct SharedSlug {
    matches: Vec<Namesake>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Namesake {
    owner_handle: String,
}

/// One version's files, and what a user should know of them.
struct Fetched {
    version: String,
    listing: Listing,
    note: Option<String>,
}

struct ClawHubClient<'a> {
    client: &'a RegistryClient<'a>,
    base: Url,
}

pub(super) fn fetch(typed: &RegistryClient<'_>) -> Result<Snapshot> {
    let hub = ClawHubClient::new(typed)?;
    let skill: SkillAnswer = hub.json(&hub.skill_url(&[]))?;
    let package = hub.with_owner(&skill)?;
    if package != *typed.package {
        // Asked again, so that the cache has the answer under the name that is stored.
        let source = Source { subpath: typed.source.subpath.clone(), ..package.clone().into() };
        return fetch(&RegistryClient { source: &source, package: &package, ..*typed });
    }
    let Fetched { version, listing, note } = match hub.version(&skill)? {
        Some(version) => hub.hosted(&skill, version)?,
        None => hub.on_github(&skill)?,
    };
    let snapshot = typed.fetcher.snapshot(typed.source, listing);
    let newer_version = newer_than(&version, skill.latest_version.as_ref().map(|latest| &latest.version));
    Ok(Snapshot { version: Some(version), newer_version, notes: Vec::from_iter(note), ..snapshot })
}

pub(super) fn dates(client: &RegistryClient<'_>) -> Result<Dates> {
    let dated = |one: ListedVersion| Some((one.version, Timestamp::from_millisecond(one.created_at? as i64).ok()?));
    Ok(ClawHubClient::new(client)?.versions()?.into_iter().filter_map(dated).collect())
}

impl<'a> ClawHubClient<'a> {
    fn new(client: &'a RegistryClient<'a>) -> Result<Self> {
        let set = client.fetcher.network.variable(CLAWHUB_VARIABLE);
        let base = web_url(client.package.instance.as_deref().or(set).unwrap_or(CLAWHUB)).ok_or_else(|| {
            err!(Usage, "{CLAWHUB_VARIABLE} is no http or https URL").hint(format!("set it to one like {CLAWHUB}"))
        })?;
        Ok(Self { client, base })
    }

    fn url(&self, path: &[&str], query: &[(&str, &str)]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["api", "v1"]).extend(path);
        }
        let owner = self.client.package.owner_and_name().0.map(|owner| ("ownerHandle", owner));
        for (name, value) in query.iter().copied().chain(owner) {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }

    fn slug(&self) -> &str {
        self.client.package.owner_and_name().1
    }

    fn skill_url(&self, rest: &[&str]) -> Url {
        self.url(&[&["skills", self.slug()], rest].concat(), &[])
    }

    fn get(&self, url: &Url, limit: limits::Limit) -> Result<Blob> {
        let explain = |refusal: Refusal<'_>| self.explained(refusal);
        self.client.get(&Question { url, accept: ANY_TYPE, login: None, limit, explain: &explain })
    }

    fn json<T: serde::de::DeserializeOwned>(&self, url: &Url) -> Result<T> {
        self.client.parsed(&self.get(url, limits::INDEX_BYTES)?, url)
    }

    fn explained(&self, Refusal { status, error, body }: Refusal<'_>) -> Error {
        let package = self.client.package;
        let mut bytes = Vec::new();
        // The status says enough if its reason does not arrive.
        _ = body.take(64 << 10).read_to_end(&mut bytes);
        let text = String::from_utf8_lossy(&bytes);
        // A web page is a gateway's, and not ClawHub's word.
        let is_page = text.trim_start().starts_with('<');
        let said = Some(clipped(&one_line(&text), 200)).filter(|said| !said.is_empty() && !is_page);
        let said = said.map(|said| format!(": {said}")).unwrap_or_default();
        match status {
            409 if package.owner_and_name().0.is_none() => self.shared_slug(&bytes),
            404 => err!(NotFound, "ClawHub does not have {package}{said}")
                .hint("check the owner, the slug and the version"),
            410 => {
                err!(NotFound, "{package} was taken down from ClawHub{said}").hint("choose another version or skill")
            }
            403 if !is_page => err!(Denied, "ClawHub refuses to give out {package}{said}"),
            409 | 423 => err!(Network, "ClawHub is holding {package} back{said}").hint("try again later"),
            _ => error,
        }
    }

    fn shared_slug(&self, answer: &[u8]) -> Error {
        let namesakes = serde_json::from_slice(answer).map_or(Vec::new(), |SharedSlug { matches }| matches);
        let mut sources = Vec::from_iter(namesakes.iter().filter_map(|one| self.owned_by(&one.owner_handle).ok()));
        if sources.is_empty() {
            sources.push(RegistryPackage { name: format!("OWNER/{}", self.slug()), ..self.client.package.clone() });
        }
        err!(NameTie, "several owners on ClawHub have a skill `{}`", self.slug())
            .hint(format!("name the one that you mean: {}", some_of(&sources, 10)))
    }

    fn owned_by(&self, owner: &str) -> Result<RegistryPackage> {
        let name = RegistryPackage::new(PackageRegistry::ClawHub, None, &format!("{owner}/{}", self.slug()), "")?.name;
        Ok(RegistryPackage { name, ..self.client.package.clone() })
    }

    /// The package with its owner. Rules trust an owner, so a skill that has gone to another is not followed.
    fn with_owner(&self, skill: &SkillAnswer) -> Result<RegistryPackage> {
        let package = self.client.package;
        let answered = skill.owner.as_ref().and_then(|owner| owner.handle.as_deref());
        match (package.owner_and_name().0, answered.map(|owner| self.owned_by(owner)).transpose()?) {
            (Some(_), Some(now)) if now != *package => {
                Err(err!(SourceChanged, "{package} now has another owner")
                    .hint(format!("if you trust them, add {now}")))
            }
            (_, Some(now)) => Ok(now),
            (_, None) => self.client.source.require_owner().map(|()| package.clone()),
        }
    }

    /// `None` for a skill that is kept on GitHub.
    fn version(&self, skill: &SkillAnswer) -> Result<Option<String>> {
        let latest = skill.latest_version.as_ref().map(|latest| latest.version.clone());
        let tags = skill.skill.tags.clone().unwrap_or_default();
        let Some(wanted) = self.client.package.wanted.as_deref() else { return Ok(latest) };
        if wanted == LATEST || wanted.parse::<Commit>().is_ok() {
            return Ok(latest.filter(|_| wanted == LATEST));
        }
        let is_exact = Version::parse(wanted).is_ok_and(|version| version.to_string() == wanted);
        if let Some(version) = tags.get(wanted).map(String::as_str).or(is_exact.then_some(wanted)) {
            return Ok(Some(version.to_owned()));
        }
        let versions = self.versions()?;
        let releases = Vec::from_iter(versions.iter().map(|one| Release { name: &one.version, is_deprecated: false }));
        Ok(Some(self.client.choose(&tags, &releases)?.to_owned()))
    }

    fn versions(&self) -> Result<Vec<ListedVersion>> {
        let mut versions = Vec::new();
        let mut cursor: Option<String> = None;
        for _ in 0..MOST_PAGES {
            let query =
                Vec::from_iter([("limit", "100")].into_iter().chain(cursor.as_deref().map(|at| ("cursor", at))));
            let page: VersionsPage = self.json(&self.url(&["skills", self.slug(), "versions"], &query))?;
            versions.extend(page.items);
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(versions);
            }
        }
        Err(err!(LimitExceeded, "ClawHub's list of versions does not end").hint("name one version"))
    }

    /// Refuses malware. What is only suspected is taken where its exact version is named, with the warning returned.
    fn screen(&self, skill: &SkillAnswer, version: &str, scan: Option<&str>) -> Result<Option<String>> {
        let flags = skill.moderation.as_ref();
        let reasons = flags.iter().flat_map(|flags| flags.reason_codes.iter().flatten());
        let reasons = Some(clipped(&one_line(&some_of(reasons, 5)), 200)).filter(|reasons| !reasons.is_empty());
        let reasons = reasons.map(|reasons| format!(" ({reasons})")).unwrap_or_default();
        let exact = self.client.source.at_version(Some(version));
        if flags.is_some_and(|flags| flags.is_malware_blocked) || scan == Some("malicious") {
            return Err(err!(Denied, "ClawHub has blocked {exact} as malware{reasons}"));
        }
        if !flags.is_some_and(|flags| flags.is_suspicious) && scan != Some("suspicious") {
            return Ok(None);
        }
        let warning = format!("ClawHub has flagged {exact} as suspicious{reasons}");
        if exact == *self.client.source {
            return Ok(Some(warning));
        }
        let hint = format!("`skillhold audit {exact}` checks it; to take it all the same, add it with that version");
        Err(Error::new(Code::Denied, warning).hint(hint))
    }

    fn hosted(&self, skill: &SkillAnswer, version: String) -> Result<Fetched> {
        // It goes into the lock, and into commands that people copy.
        if Version::parse(&version).is_err() || version.contains(char::is_whitespace) {
            return Err(err!(BadSource, "ClawHub names a version of {} that is none", self.client.package));
        }
        let VersionAnswer { version: details } = self.json(&self.skill_url(&["versions", &version]))?;
        let note = self.screen(skill, &version, details.security.and_then(|security| security.status).as_deref())?;
        let url = self.url(&["download"], &[("slug", self.slug()), ("version", &version)]);
        let zip = self.get(&url, limits::SKILL_BYTES)?;
        let mut listing = self.client.unpack(self.client.source, &zip)?;
        listing.remove(&RelPath::new(ADDED_FILE)?);
        check_files(&listing, &details.files).map_err(|error| error.in_file(self.client.source))?;
        Ok(Fetched { version, listing, note })
    }

    /// Its version is its commit. Git checks the files against that, and fetches less than the repository's archive.
    fn on_github(&self, skill: &SkillAnswer) -> Result<Fetched> {
        let GitHubFolder { repo, commit, path } = self.json(&self.url(&["download"], &[("slug", self.slug())]))?;
        let version =
            self.client.package.wanted.clone().filter(|wanted| wanted != LATEST).unwrap_or(commit.to_string());
        let note = self.screen(skill, &version, None)?;
        let repository: Source = format!("github:{repo}").parse()?;
        let reference = Some(version.parse::<Commit>()?.to_string());
        let source = Source { subpath: RelPath::new(&path)?, reference, ..repository };
        let snapshot = self.client.fetcher.fetch(&source, &[])?;
        Ok(Fetched { listing: skill_alone(snapshot)?, version, note })
    }
}

/// The skill that the source of `snapshot` names, read whole, as a listing of its own.
fn skill_alone(snapshot: Snapshot) -> Result<Listing> {
    let path = Selector::Path(snapshot.source.subpath.clone());
    let catalog = Catalog::read(snapshot)?;
    let skill = catalog.find(&path)?;
    let mut listing = Listing::default();
    for package in catalog.packages_with(&[(skill, &skill.name, Extent::AsItIs)])? {
        for (path, file) in &package?.source.files {
            let node = ListingNode::file(file.blob.clone(), file.kind == FileKind::Executable);
            listing.insert(path.as_str().as_bytes(), node)?;
        }
    }
    Ok(listing)
}

/// Fails unless `listing` has each published file with its digest, and no other.
fn check_files(listing: &Listing, published: &[PublishedFile]) -> Result<()> {
    let mut listed = BTreeSet::new();
    for PublishedFile { path, sha256 } in published {
        let path = RelPath::new(path)?;
        match listing.get(&path) {
            Some(ListingNode::File(FileEntry { bytes: Bytes::Here(blob), .. }))
                if blob.digest()?.to_string().eq_ignore_ascii_case(sha256) => {}
            None if path.as_str() == ADDED_FILE || archive::is_finder_data(&path) => {}
            None => return Err(err!(SourceChanged, "its zip lacks {path}").hint("tell the registry's owner")),
            Some(_) => return Err(not_as_published(&path)),
        }
        listed.insert(path);
    }
    match listing.under(&RelPath::default()).find(|(path, _)| !listed.contains(*path)) {
        Some((path, _)) => {
            Err(err!(SourceChanged, "its zip has {path}, which was not published").hint("tell the registry's owner"))
        }
        None => Ok(()),
    }
}
