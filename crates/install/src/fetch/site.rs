//! Sites that publish skills under `/.well-known/agent-skills/`.
//!
//! An index names each skill's one artifact with its digest (0.2), or lists its files (0.1).

use std::cell::Cell;
use std::io::Read;

use serde::Deserialize;
use skillhold_model::{Code, Digest, Error, RelPath, Result, SKILL_MD, SkillName, err, limits, public_url};
use skillhold_store::{Blob, Spool};
use url::Url;

use super::archive;
use super::http::{Client, Refusal};
use super::listing::{Listing, ListingNode};

pub(crate) const FOLDERS: [&str; 2] = ["/.well-known/agent-skills", "/.well-known/skills"];
const KNOWN_SCHEMA: &str = "/discovery/0.2.";

#[derive(Deserialize)]
struct SiteIndex {
    #[serde(rename = "$schema")]
    schema: Option<String>,
    skills: Vec<Published>,
}

#[derive(Deserialize)]
struct Published {
    name: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    url: Option<String>,
    digest: Option<String>,
    #[serde(default)]
    files: Vec<PublishedFile>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum PublishedFile {
    Path(String),
    WithDigest { path: String, digest: Option<String> },
}

pub(super) struct SiteFetch<'a> {
    pub spool: &'a mut Spool,
    pub client: Client<'a>,
    /// Fails if its archives may not be unpacked.
    pub cleared: &'a dyn Fn() -> Result<()>,
}

impl SiteFetch<'_> {
    /// Lists each skill under its name, or returns `None` if `url` has no index. When all of
    /// `only` are in the index, no other skill is downloaded.
    pub(super) fn list(&mut self, url: &str, only: &[SkillName]) -> Result<Option<Listing>> {
        let Some((base, index)) = self.index(url)? else { return Ok(None) };
        let is = |skill: &Published, name| SkillName::from_words(&skill.name).as_ref() == Ok(name);
        let listed = |name| index.skills.iter().any(|skill| is(skill, name));
        let take_all = only.is_empty() || !only.iter().all(listed);

        let mut listing = Listing::default();
        let mut bytes = 0;
        limits::ARCHIVE_ENTRIES.check(index.skills.len(), "the site")?;
        for skill in index.skills.iter().filter(|s| take_all || only.iter().any(|name| is(s, name))) {
            let folder = SkillName::from_words(&skill.name).map_err(|error| error.in_file(&base))?;
            match self.skill(&base, skill) {
                Ok(files) => {
                    for (path, node) in files {
                        bytes += if let ListingNode::File(entry) = &node { entry.size } else { 0 };
                        listing.insert(format!("{folder}/{path}").as_bytes(), node)?;
                    }
                }
                // A server that has stalled once is not waited for again for each skill.
                Err(error) if matches!(error.code, Code::Denied | Code::Timeout) => return Err(error),
                Err(error) => listing.insert(format!("{folder}/{SKILL_MD}").as_bytes(), ListingNode::refused(error))?,
            }
            limits::ARCHIVE_BYTES.check(bytes, "the site")?;
        }
        Ok(Some(listing))
    }

    fn index(&mut self, url: &str) -> Result<Option<(Url, SiteIndex)>> {
        let named = FOLDERS.iter().any(|folder| url.ends_with(folder));
        // A bucket that may not be listed answers so for every file that it lacks.
        let mut forbidden = None;
        for folder in if named { &[""][..] } else { &FOLDERS } {
            let url = format!("{url}{folder}/index.json");
            let is_forbidden = Cell::new(false);
            let explain = |refusal: Refusal<'_>| {
                is_forbidden.set(matches!(refusal.status, 401 | 403));
                refusal.of_file()
            };
            let bytes = match self.client.ask(&url, &[], limits::INDEX_BYTES, self.spool, &explain) {
                Err(error) if is_forbidden.get() => {
                    forbidden.get_or_insert(error);
                    continue;
                }
                Err(error) if error.code == Code::NotFound && !named => continue,
                other => other?.read()?,
            };
            let (text, _) = skillhold_model::text::decode(&bytes).map_err(|e| e.in_file(&url))?;
            // Many sites answer every path with their front page.
            if !named && !text.trim_start().starts_with('{') {
                continue;
            }
            let bad = |why: String| Error::new(Code::BadSource, why).in_file(&url);
            let index: SiteIndex =
                serde_json::from_str(&text).map_err(|cause| bad(format!("this is no index of skills: {cause}")))?;
            if let Some(schema) = index.schema.as_ref().filter(|schema| !schema.contains(KNOWN_SCHEMA)) {
                return Err(bad(format!("the index has the unknown format {schema}")).hint("upgrade Skillhold"));
            }
            return Ok(Some((Url::parse(&url).map_err(|cause| bad(cause.to_string()))?, index)));
        }
        forbidden.map_or(Ok(None), Err)
    }

    fn skill(&mut self, index: &Url, skill: &Published) -> Result<Vec<(RelPath, ListingNode)>> {
        let bad = |why: &str| err!(BadSource, "its entry in the index {why}");
        let Some(artifact) = &skill.url else { return self.files(index, skill) };
        let url = index.join(artifact).map_err(|_| bad("has no valid URL"))?;
        if index.scheme() == "https" && url.scheme() != "https" {
            return Err(bad("leads from https to an insecure URL"));
        }
        let digest = skill.digest.as_deref().ok_or_else(|| bad("has no digest"))?;
        match skill.kind.as_deref() {
            Some("skill-md") => {
                let blob = self.download(&url, limits::SKILL_MD_BYTES, Some(digest))?;
                Ok(vec![(RelPath::new(SKILL_MD)?, ListingNode::file(blob, false))])
            }
            Some("archive") => {
                let blob = self.download(&url, limits::SKILL_BYTES, Some(digest))?;
                let listing =
                    archive::list(&blob, self.spool, self.cleared)?.ok_or_else(|| bad("leads to no archive"))?;
                // Flattened here, so that no link reaches into another skill's archive.
                let top = listing.wrapper();
                let flat = listing.flatten(&top)?.into_iter();
                Ok(flat.filter_map(|(path, node)| Some((path.relative_to(&top)?, node))).collect())
            }
            other => Err(bad(&format!("has the unknown type `{}`", other.unwrap_or_default()))),
        }
    }

    fn files(&mut self, index: &Url, skill: &Published) -> Result<Vec<(RelPath, ListingNode)>> {
        limits::SKILL_FILES.check(skill.files.len(), "the skill")?;
        let lone = [PublishedFile::Path(SKILL_MD.into())];
        let mut files = Vec::new();
        let mut bytes = 0;
        for file in if skill.files.is_empty() { &lone[..] } else { &skill.files } {
            let (path, digest) = match file {
                PublishedFile::Path(path) => (RelPath::new(path)?, None),
                PublishedFile::WithDigest { path, digest } => (RelPath::new(path)?, digest.as_deref()),
            };
            let mut url = index.clone();
            if let Ok(mut segments) = url.path_segments_mut() {
                segments.pop().push(&skill.name).extend(path.parts());
            }
            let blob = self.download(&url, limits::SKILL_BYTES, digest)?;
            if digest.is_none() && !path.as_str().contains(".htm") && is_web_page(&blob)? {
                return Err(err!(BadSource, "the site answers {url} with a web page"));
            }
            bytes += blob.size();
            limits::SKILL_BYTES.check(bytes, "the skill")?;
            files.push((path, ListingNode::file(blob, false)));
        }
        Ok(files)
    }

    fn download(&mut self, url: &Url, limit: limits::Limit, digest: Option<&str>) -> Result<Blob> {
        let expected = digest.map(str::parse::<Digest>).transpose().map_err(|e| e.recode(Code::BadSource))?;
        let blob = self.client.get(url.as_str(), limit, self.spool)?;
        match expected {
            Some(expected) if blob.digest()? != expected => {
                let shown = public_url::of_download(url.as_str());
                let message = format!("{shown} does not have the digest that the index gives");
                Err(Error::new(Code::BadSource, message).hint("tell the site's owner"))
            }
            _ => Ok(blob),
        }
    }
}

/// Many sites answer the path of a missing file with their front page.
fn is_web_page(blob: &Blob) -> Result<bool> {
    let mut head = Vec::new();
    blob.open()?.take(64).read_to_end(&mut head)?;
    Ok(head.trim_ascii_start().to_ascii_lowercase().starts_with(b"<!doctype html"))
}
