//! ClawHub's search, whose rows are its own skills and those that it mirrors from skills.sh.

use serde::Deserialize;
use serde_json::Value;
use skillhold_model::{Result, SkillName};

use super::client::{Client, readable};
use super::entry::summary;
use super::{RegistryAnswer, RegistryEntry, skills_sh};
use crate::Source;

#[derive(Deserialize)]
struct Reply {
    results: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    slug: String,
    display_name: Option<String>,
    summary: Option<String>,
    owner_handle: Option<String>,
    downloads: Option<Value>,
    install: Option<Install>,
}

#[derive(Deserialize)]
struct Install {
    reference: Option<String>,
}

/// `prefix` is what a source of this instance starts with.
pub(super) fn search(client: &Client<'_>, origin: &str, prefix: &str) -> Result<RegistryAnswer> {
    let limit = client.search.wanted.to_string();
    let query = [("q", client.search.words), ("limit", &limit), ("nonSuspiciousOnly", "true")];
    let Reply { results } = client.get(&format!("{origin}/api/v1/search"), &query)?;
    let entry = |row: Row| {
        let mirrored = row.install.as_ref().and_then(|install| install.reference.as_ref()?.strip_prefix("skills-sh:"));
        let entry = match mirrored {
            Some(id) => id.rsplit_once('/').and_then(|(place, slug)| skills_sh::entry(origin, place, slug))?,
            None => own_entry(origin, prefix, row.owner_handle.as_deref(), &row.slug)?,
        };
        Some(RegistryEntry {
            description: summary(&row.summary.unwrap_or_default()),
            keywords: summary(&row.display_name.unwrap_or_default()),
            installs: row.downloads.and_then(|count| count.as_u64()),
            ..entry
        })
    };
    Ok(RegistryAnswer::of(readable(results)?.into_iter().map(|row| entry(row?)).collect(), true))
}

fn own_entry(origin: &str, prefix: &str, owner: Option<&str>, slug: &str) -> Option<RegistryEntry> {
    let parts = Vec::from_iter(owner.into_iter().chain([slug]));
    let is_plain = !parts.iter().any(|part| part.contains(['/', '#', '@', '?']));
    let source: Source = format!("{prefix}{}", parts.join("/")).parse().ok().filter(|_| is_plain)?;
    let page = owner.map(|owner| skillhold_model::public_url::of_download(&format!("{origin}/{owner}/skills/{slug}")));
    Some(RegistryEntry { page, ..RegistryEntry::new(SkillName::from_words(slug).ok()?, source, false) })
}
