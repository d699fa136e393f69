//! A registry that is known only by its URL: each kind that it may be is tried in turn.

use serde::Deserialize;
use serde_json::Value;
use skillhold_model::ard::CATALOGUE;
use skillhold_model::{Code, Result, SkillName, err};

use super::client::{Client, readable};
use super::entry::summary;
use super::{RegistryAnswer, RegistryEntry, ard, clawhub, listed};
use crate::Source;
use crate::fetch::SITE_FOLDERS;

type Attempt<'a> = &'a dyn Fn() -> Result<RegistryAnswer>;

pub(super) fn search(client: &Client<'_>, source: &Source) -> Result<RegistryAnswer> {
    let url = &source.to_string();
    if url.ends_with(".json") {
        return ard::catalogue(client, url);
    } else if url.ends_with("/search") {
        return ard::search(client, url);
    } else if SITE_FOLDERS.iter().any(|folder| url.ends_with(folder)) {
        return site(client, source, url);
    }
    let [new_folder, old_folder] = SITE_FOLDERS.map(|folder| format!("{url}{folder}"));
    let attempts: [Attempt<'_>; 6] = [
        &|| ard::search(client, &ard::search_url(url)),
        &|| ard::catalogue(client, &format!("{url}/{CATALOGUE}")),
        // The name in a later draft.
        &|| ard::catalogue(client, &format!("{url}/.well-known/ard.json")),
        &|| site(client, source, &new_folder),
        &|| site(client, source, &old_folder),
        &|| clawhub_instance(client, url),
    ];
    let mut refusal = None;
    let mut empty = None;
    for attempt in attempts {
        match attempt() {
            // Static hosting refuses a POST, and some refuses a missing file.
            Err(error) if error.code == Code::NoToken => _ = refusal.get_or_insert(error),
            Err(error) if error.code == Code::NotFound => {}
            // A site's catalogue may list only its other things.
            Ok(answer) if !answer.is_search && answer.entries.is_empty() => empty = Some(answer),
            answer => return answer,
        }
    }
    empty.map_or_else(|| listed::read(client.search.fetcher, source), Ok).map_err(|_| {
        refusal.unwrap_or_else(|| {
            err!(NotFound, "it is no registry, no site with skills and no git repository")
                .hint("give an ARD registry by the URL of its `/search`, and a repository as `git+URL`")
        })
    })
}

/// The index in `folder` has each skill's description, so none is downloaded.
fn site(client: &Client<'_>, source: &Source, folder: &str) -> Result<RegistryAnswer> {
    #[derive(Deserialize)]
    struct Index {
        skills: Vec<Value>,
    }
    #[derive(Deserialize)]
    struct Row {
        name: String,
        description: Option<String>,
    }
    let Index { skills } = client.get(&format!("{folder}/index.json"), &[])?;
    let entry = |Row { name, description }| {
        let entry = RegistryEntry::new(SkillName::from_words(&name).ok()?, source.clone(), true);
        Some(RegistryEntry { description: summary(&description.unwrap_or_default()), ..entry })
    };
    Ok(RegistryAnswer::of(readable(skills)?.into_iter().map(|row| entry(row?)).collect(), false))
}

fn clawhub_instance(client: &Client<'_>, url: &str) -> Result<RegistryAnswer> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Announcement {
        api_base: String,
    }
    let Announcement { api_base } = client.get(&format!("{url}/.well-known/clawhub.json"), &[])?;
    let origin = api_base.trim_end_matches('/');
    let server = |url| crate::network::web_url(url).map(|url| url.origin());
    // The policy has been asked about this server alone.
    if server(origin) != server(url) {
        let origin = summary(&skillhold_model::public_url::redact(origin));
        return Err(err!(Api, "its search is on another server, {origin}").hint("give that as the registry"));
    }
    clawhub::search(client, origin, &format!("clawhub+{origin}/"))
}
