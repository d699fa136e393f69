//! A site's static catalogue for Agentic Resource Discovery, which may list the site's other things too.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use skillhold_model::ard::{ArdEntry, SPEC_VERSION, publisher_of};
use skillhold_model::{Code, Result, SkillName, json};
use skillhold_store::{File, Folder};

use crate::pack::{SITE_FOLDER, SITE_INDEX};

/// The folder of the skills, as the catalogue beside it names that.
const RELATIVE: &str = "agent-skills/";

#[derive(Deserialize)]
struct SiteIndex {
    skills: Vec<Published>,
}

#[derive(Deserialize)]
struct Published {
    name: SkillName,
    description: String,
    url: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ArdCatalogue {
    spec_version: String,
    #[serde(flatten)]
    rest: Map<String, Value>,
    entries: Vec<Value>,
}

impl Default for ArdCatalogue {
    fn default() -> Self {
        Self { spec_version: SPEC_VERSION.into(), rest: Map::new(), entries: Vec::new() }
    }
}

/// If `pack` wrote `entry`: the site's URL, which is empty if it was not told that.
fn site_of(entry: &Value) -> Option<&str> {
    let text = |key| entry.get(key)?.as_str();
    let url = text("url")?;
    let site = if url.starts_with(RELATIVE) { "" } else { url.split_once(&format!("/{SITE_FOLDER}/"))?.0 };
    let own =
        ArdEntry::of_skill(&publisher_of(site), &text("displayName")?.parse().ok()?, String::new(), String::new());
    (text("identifier")? == own.identifier).then_some(site)
}

impl ArdCatalogue {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        json::parse(bytes, Code::Unmanaged)
    }

    /// The site's URL, if an earlier `pack` was told it.
    pub fn site_url(&self) -> Option<String> {
        self.entries.iter().find_map(site_of).filter(|site| !site.is_empty()).map(str::to_owned)
    }

    /// Lists the skills of `site` in the place of those that it listed. With no `url`, theirs are relative.
    pub fn with_skills(mut self, site: &Folder, url: Option<&str>) -> Result<File> {
        let SiteIndex { skills } =
            json::parse(&site.bytes(SITE_INDEX).transpose()?.unwrap_or_default(), Code::Internal)?;
        let folder = url.map_or(RELATIVE.into(), |site| format!("{}/{SITE_FOLDER}/", site.trim_end_matches('/')));
        self.entries.retain(|entry| site_of(entry).is_none());
        let publisher = publisher_of(url.unwrap_or_default());
        let entry = |Published { name, description, url }| {
            serde_json::json!(ArdEntry::of_skill(&publisher, &name, description, format!("{folder}{url}")))
        };
        self.entries.extend(skills.into_iter().map(entry));
        Ok(File::plain(json::pretty(&self)))
    }
}
