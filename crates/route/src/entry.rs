//! What the index knows of one skill, besides its words.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skillhold_model::capability::Capability;
use skillhold_model::{Digest, RelPath, SkillName};

/// One version of one skill. It is read again only when something here changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct IndexEntry {
    pub name: SkillName,
    #[serde(deserialize_with = "skillhold_model::public_url::deserialize")]
    pub source: String,
    pub commit: Option<String>,
    /// The digest of the source tree.
    pub digest: Digest,
    /// The digest of its copy before any local edit.
    pub base: Digest,
    /// Whether the lock names this version.
    pub is_as_locked: bool,
    /// Whether its folder is its author's own, so that a change there is no edit to a copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_live: bool,
    pub routed: bool,
    pub home: SkillLocation,
}

/// Where a skill's files are.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum SkillLocation {
    /// In the store, at this address.
    Stored(Digest),
    /// In a folder that people edit, whose `SKILL.md` and trigger tests have this digest.
    Folder(PathBuf, Digest),
}

/// An entry as the index gives it back.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct IndexedSkill {
    pub entry: IndexEntry,
    pub description: String,
    /// Its author does not want a model to choose it.
    pub is_manual: bool,
    /// If it is one capability of the skill, or the skill is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic: Option<Box<IndexedCapability>>,
}

/// A capability that a compiled skill carries.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IndexedCapability {
    pub bundle_id: String,
    pub capability: Capability,
    /// Its card in the skill, if it has one.
    pub file: Option<RelPath>,
    /// Whether it is the skill itself, and not one of the skill's cards.
    pub is_own: bool,
}

impl IndexedSkill {
    /// Its capability, unless it stands for a whole skill.
    pub fn part(&self) -> Option<&IndexedCapability> {
        self.topic.as_deref().filter(|topic| !topic.is_own)
    }

    /// Whether a label that says `name` means this.
    pub(crate) fn answers_to(&self, name: &SkillName) -> bool {
        self.entry.name == *name || self.topic.iter().flat_map(|topic| topic.capability.names()).any(|own| own == *name)
    }
}

impl IndexEntry {
    /// A skill that is installed nowhere, and whose files have `digest`.
    pub fn draft(name: SkillName, digest: Digest) -> Self {
        let home = SkillLocation::Stored(digest);
        Self {
            name,
            source: String::new(),
            commit: None,
            digest,
            base: digest,
            is_as_locked: true,
            is_live: false,
            routed: true,
            home,
        }
    }

    pub(crate) fn key(&self) -> Digest {
        Digest::of(format!("{self:?}"))
    }
}
