//! The entries that Skillhold publishes by Agentic Resource Discovery (ARD), draft 0.9.

use serde::Serialize;

use crate::SkillName;

/// The media types of a skill: the two of the draft's text, and those of its conformance test. We write the first.
pub const SKILL_TYPES: [&str; 5] = [
    SKILL_TYPE,
    "application/ai-skill+md",
    "application/agent-skills+zip",
    "application/agent-skills+gzip",
    r#"text/markdown; profile="urn:air:agent-skills""#,
];
const SKILL_TYPE: &str = "application/ai-skill";
pub const REGISTRY_TYPE: &str = "application/ai-registry+json";
/// A site's static catalogue, from the site's root.
pub const CATALOGUE: &str = ".well-known/ai-catalog.json";
pub const SPEC_VERSION: &str = "1.0";
/// What ARD's naming guide gives for a publisher that has no domain.
const NO_DOMAIN: &str = "agent.localhost";

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ArdEntry {
    pub identifier: String,
    pub display_name: String,
    #[serde(rename = "type")]
    pub media_type: &'static str,
    pub url: String,
    pub description: String,
}

impl ArdEntry {
    /// `publisher` is what [`publisher_of`] gives.
    pub fn of_skill(publisher: &str, name: &SkillName, description: String, url: String) -> Self {
        // An identifier has only ASCII.
        let spelled = |c: char| if c.is_ascii() { c.to_string() } else { format!("_{:x}", u32::from(c)) };
        Self {
            identifier: format!("urn:air:{publisher}:skill:{}", String::from_iter(name.as_str().chars().map(spelled))),
            display_name: name.to_string(),
            media_type: SKILL_TYPE,
            url,
            description,
        }
    }

    pub fn of_registry(publisher: &str, name: &str, url: String) -> Self {
        Self {
            identifier: format!("urn:air:{publisher}:registry:skills"),
            display_name: name.to_owned(),
            media_type: REGISTRY_TYPE,
            url,
            description: format!("Searches the skills of {name}."),
        }
    }
}

/// The domain that identifies whoever publishes at `url`.
pub fn publisher_of(url: &str) -> String {
    let url = url::Url::parse(url).ok();
    url.as_ref().and_then(url::Url::domain).filter(|domain| domain.contains('.')).unwrap_or(NO_DOMAIN).to_owned()
}

/// `typed`, if it can stand before a published path.
pub fn site_url(typed: &str) -> Result<String, &'static str> {
    let url = url::Url::parse(typed).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let is_plain =
        |url: &url::Url| url.username().is_empty() && url.password().or(url.query()).or(url.fragment()).is_none();
    url.filter(is_plain)
        .map(String::from)
        .ok_or("give only a scheme, a host and a path, as in https://skills.example.com")
}
