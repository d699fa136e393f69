//! The search of skills.sh, as the npm package `skills` uses it. It gives names and installs, and no descriptions.

use serde::Deserialize;
use serde_json::Value;
use skillhold_model::{Result, SkillName, err};

use super::client::{Client, readable};
use super::entry::summary;
use super::{RegistryAnswer, RegistryEntry, SKILLS_SH};

const LEAST_CHARS: usize = 2;

#[derive(Deserialize)]
struct Reply {
    skills: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    /// `SOURCE/SLUG`.
    id: Option<String>,
    skill_id: Option<String>,
    /// It may be a title.
    name: String,
    source: Option<String>,
    installs: Option<Value>,
}

pub(super) fn search(client: &Client<'_>, origin: &str) -> Result<RegistryAnswer> {
    let (words, limit) = (client.search.words, client.search.wanted.to_string());
    if words.chars().count() < LEAST_CHARS {
        return Err(err!(Api, "it takes no request of one character").hint("say more"));
    }
    let Reply { skills } = client.get(&format!("{origin}/api/search"), &[("q", words), ("limit", &limit)])?;
    let entry = |Row { id, skill_id, name, source, installs }| {
        let (place, slug) = id.as_deref().and_then(|id| id.rsplit_once('/')).unzip();
        let place = source.as_deref().filter(|source| !source.is_empty()).or(place)?;
        let entry = entry(origin, place, skill_id.as_deref().or(slug).unwrap_or(&name))?;
        Some(RegistryEntry { keywords: summary(&name), installs: installs.and_then(|count| count.as_u64()), ..entry })
    };
    Ok(RegistryAnswer::of(readable(skills)?.into_iter().map(|row| entry(row?)).collect(), true))
}

/// The skill `slug` of `place`, which is a repository on GitHub or the domain of a site.
pub(super) fn entry(registry: &str, place: &str, slug: &str) -> Option<RegistryEntry> {
    let is_word = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let url = match Vec::from_iter(place.split('/')).as_slice() {
        [owner, repository] if is_word(owner) && is_word(repository) => format!("https://github.com/{place}"),
        [domain] if is_word(domain) && domain.contains('.') => format!("https://{domain}"),
        _ => return None,
    };
    let name = SkillName::from_words(slug).ok()?;
    let page = Some(format!("{SKILLS_SH}/{place}/{name}"));
    Some(RegistryEntry { is_named: true, page, ..RegistryEntry::at_url(registry, &url, name)? })
}
