//! The capabilities that a compiled skill carries.

use serde::{Deserialize, Serialize};

use super::{BUNDLE_KEY, Capability, CapabilityId, ID_KEY, Importance, REVISION_KEY};
use crate::{Code, Result, SkillFile, json, limits};

#[derive(Debug, Serialize, Deserialize)]
pub struct BundleManifest {
    pub version: u32,
    pub bundle_id: String,
    /// The capability whose card is the skill's own `SKILL.md`. A skill with none holds every card.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own: Option<CapabilityId>,
    pub capabilities: Vec<Capability>,
}

impl BundleManifest {
    pub const FORMAT: u32 = 1;
    pub const FILE: &str = "references/capabilities.json";
    pub const INDEX: &str = "references/capability-index.md";

    /// What `skill` carries, if it was compiled from a bundle. `bytes_of` gives a file, if the skill has it.
    pub fn of(skill: &SkillFile, bytes_of: impl Fn(&str) -> Option<Result<Vec<u8>>>) -> Result<Option<Self>> {
        let Some(bundle_id) = skill.metadata(BUNDLE_KEY) else { return Ok(None) };
        if let Some(bytes) = bytes_of(Self::FILE) {
            return bytes.and_then(|bytes| Self::parse(&bytes)).map(Some).map_err(|error| error.in_file(Self::FILE));
        }
        // Cangjie's own compiler leaves no such file, and tells less.
        let own = promoted(skill);
        let capabilities = match (&own, bytes_of(Self::INDEX)) {
            (None, Some(index)) => json::decode(&index?, Code::BadSkill)?.lines().filter_map(indexed).collect(),
            _ => Vec::from_iter(own.clone()),
        };
        let bundle_id = bundle_id.to_owned();
        let own = own.map(|own| own.id);
        let manifest = Self { version: Self::FORMAT, bundle_id, own, capabilities };
        Ok(Some(manifest).filter(|manifest| !manifest.capabilities.is_empty()))
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        limits::BUNDLE_BYTES.check(bytes.len(), "the file")?;
        json::parse_stored(bytes, Self::FORMAT, Code::BadSkill).map_err(|error| error.or_hint("build the bundle again"))
    }
}

fn promoted(skill: &SkillFile) -> Option<Capability> {
    let named = Capability::named(skill.metadata(ID_KEY)?.parse().ok()?, skill.name.as_ref()?.parse().ok()?);
    let revision = skill.metadata(REVISION_KEY).and_then(|revision| revision.parse().ok()).unwrap_or(0);
    Some(Capability { revision, ..named })
}

/// A row of id, title, importance, intents, keywords and card. It gives no revision, which is then 0.
fn indexed(row: &str) -> Option<Capability> {
    let cells = Vec::from_iter(row.trim().trim_matches('|').split('|').map(|cell| cell.trim_matches([' ', '`'])));
    let &[id, title, importance, intents, keywords, card] = cells.as_slice() else { return None };
    let slug = card.trim_end_matches(')').rsplit('/').next()?.strip_suffix(".md")?;
    let list = |cell: &str| cell.split([';', '；', '、']).map(|item| item.trim().to_owned()).collect();
    Some(Capability {
        revision: 0,
        title: title.to_owned(),
        importance: Importance::ALL.into_iter().find(|one| one.to_string() == importance)?,
        intents: list(intents),
        keywords: list(keywords),
        ..Capability::named(id.parse().ok()?, slug.parse().ok()?)
    })
}
