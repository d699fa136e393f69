//! Agentic Resource Discovery: a registry's search, and a site's static catalogue. Its drafts differ, so both spellings
//! of a key are read.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};
use skillhold_model::ard::{REGISTRY_TYPE, SKILL_TYPES};
use skillhold_model::{Code, Result, SkillName};

use super::client::{Client, readable};
use super::entry::summary;
use super::{RegistryAnswer, RegistryEntry};
use crate::network::web_url;

const MOST_PAGES: usize = 10;
const RAW_GITHUB: &str = "https://raw.githubusercontent.com/";
const SITE_FOLDER: &str = "/.well-known/agent-skills/";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    results: Vec<Value>,
    page_token: Option<String>,
}

#[derive(Deserialize)]
struct Catalogue {
    entries: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    identifier: String,
    display_name: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    media_type: Option<String>,
    url: Option<String>,
    description: Option<String>,
    tags: Option<Vec<String>>,
    representative_queries: Option<Vec<String>>,
    /// A catalogue may have another inside it.
    data: Option<Value>,
}

impl Row {
    fn kind(&self) -> Option<&str> {
        self.kind.as_deref().or(self.media_type.as_deref())
    }

    /// A search has asked for skills alone, so a row that does not say is one.
    fn is_skill(&self) -> bool {
        self.kind().is_none_or(|kind| SKILL_TYPES.contains(&kind))
    }

    /// `document` is the URL that gave it.
    fn entry(self, document: &str) -> Option<RegistryEntry> {
        let url = web_url(document)?.join(self.url.as_ref()?).ok()?;
        let name = SkillName::from_words(self.identifier.rsplit(':').next()?).ok()?;
        let lists = [self.tags, self.representative_queries].into_iter().flatten().flatten();
        Some(RegistryEntry {
            description: summary(&self.description.unwrap_or_default()),
            keywords: summary(&Vec::from_iter(self.display_name.into_iter().chain(lists)).join(", ")),
            ..RegistryEntry::at_url(document, &whole_skill(url.as_str()), name)?
        })
    }
}

/// An entry gives the URL of one file. Where that is in a repository or on a site, the skill is taken from there, with
/// its other files and its digest.
fn whole_skill(url: &str) -> String {
    let in_repository = url.strip_prefix(RAW_GITHUB).and_then(|path| {
        let (owner, rest) = path.split_once('/')?;
        let (repository, rest) = rest.split_once('/')?;
        let rest = ["refs/heads/", "refs/tags/"].iter().find_map(|start| rest.strip_prefix(start)).unwrap_or(rest);
        Some(format!("https://github.com/{owner}/{repository}/blob/{rest}"))
    });
    let on_site = url.split_once(SITE_FOLDER).and_then(|(site, file)| {
        let name = ["/SKILL.md", ".zip", ".tar.gz"].iter().find_map(|end| file.strip_suffix(end))?;
        (!name.contains('/')).then(|| format!("{site}#@{name}"))
    });
    in_repository.or(on_site).unwrap_or_else(|| url.to_owned())
}

fn entries(rows: impl IntoIterator<Item = Option<Row>>, document: &str) -> Vec<Option<RegistryEntry>> {
    let skills = rows.into_iter().filter(|row| row.as_ref().is_none_or(Row::is_skill));
    skills.map(|row| row?.entry(document)).collect()
}

/// `url` is the registry's base with `/search`.
pub(super) fn search(client: &Client<'_>, url: &str) -> Result<RegistryAnswer> {
    let wanted = client.search.wanted;
    let mut body = serde_json::Map::from_iter([
        ("query".into(), json!({ "text": client.search.words, "filter": { "type": SKILL_TYPES } })),
        ("pageSize".into(), wanted.into()),
        // By default a registry may pass the words on to others, which no policy has allowed.
        ("federation".into(), "none".into()),
    ]);
    let mut rows = Vec::new();
    let mut tokens = BTreeSet::new();
    loop {
        let page = client.post(url, &body.clone().into());
        // Whatever a later page answers, this is a registry.
        let Page { results, page_token } =
            page.map_err(|error| if tokens.is_empty() { error } else { error.recode(Code::Api) })?;
        rows.extend(entries(readable(results)?, url));
        match page_token.filter(|token| !token.is_empty() && tokens.insert(token.clone())) {
            Some(token) if rows.len() < wanted && tokens.len() < MOST_PAGES => {
                body.insert("pageToken".into(), token.into())
            }
            _ => return Ok(RegistryAnswer::of(rows, true)),
        };
    }
}

/// The skills of the catalogue at `url`. One that has none, and names a registry on its own server, is searched there.
pub(super) fn catalogue(client: &Client<'_>, url: &str) -> Result<RegistryAnswer> {
    let Catalogue { entries: top } = client.get(url, &[])?;
    let mut rows: Vec<Option<Row>> = readable(top)?;
    let inner = rows.iter_mut().flatten().filter_map(|row| serde_json::from_value(row.data.take()?).ok());
    for Catalogue { entries } in Vec::from_iter(inner) {
        rows.extend(readable(entries)?);
    }
    let own_registry = rows.iter().flatten().filter(|row| row.kind() == Some(REGISTRY_TYPE)).find_map(|row| {
        let base = web_url(row.url.as_ref()?)?;
        (base.origin() == web_url(url)?.origin()).then(|| search_url(base.as_str()))
    });
    match (entries(rows, url), own_registry) {
        (skills, Some(registry)) if skills.is_empty() => search(client, &registry),
        (skills, _) => Ok(RegistryAnswer::of(skills, false)),
    }
}

/// People give a registry by its base, and by its one call.
pub(super) fn search_url(base: &str) -> String {
    let base = base.trim_end_matches('/');
    format!("{}/search", base.strip_suffix("/search").unwrap_or(base))
}
