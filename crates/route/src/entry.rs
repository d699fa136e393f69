//! What the index knows of one skill, besides its words.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skillhold_model::{Digest, SkillName};

/// One version of one skill. It is read again only when something here changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub name: SkillName,
    pub source: String,
    pub commit: Option<String>,
    /// The digest of the source tree.
    pub digest: Digest,
    pub routed: bool,
    pub home: Home,
}

/// Where a skill's files are.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Home {
    /// In the store, at this address.
    Stored(Digest),
    /// In a folder that people edit, whose `SKILL.md` has this digest.
    Folder(PathBuf, Digest),
}

/// An entry as the index gives it back.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Card {
    pub entry: Entry,
    pub description: String,
}

impl Entry {
    pub(crate) fn key(&self) -> Digest {
        Digest::of(format!("{self:?}"))
    }
}
