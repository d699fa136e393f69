//! A capability, by the Cangjie contract: one stable unit of know-how, with a card and its evidence.

mod bundle_manifest;
mod lineage;

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, RelPath, SkillName, err};

pub use self::bundle_manifest::BundleManifest;
pub use self::lineage::Lineage;

/// The file that makes a folder a bundle.
pub const BUNDLE_FILE: &str = "verified.yaml";

/// The keys of a compiled skill's `metadata`.
pub const BUNDLE_KEY: &str = "cangjie.bundle-id";
pub const ID_KEY: &str = "cangjie.capability-id";
pub const REVISION_KEY: &str = "cangjie.capability-revision";
pub const TAGS_KEY: &str = "cangjie.tags";

/// `cap.DOMAIN.NAME`. It is also a valid name, so that it can be asked for like a skill.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CapabilityId(String);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Capability {
    #[serde(rename = "capability_id")]
    pub id: CapabilityId,
    pub revision: u64,
    pub status: CapabilityStatus,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub supersedes: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged_into: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub split_into: Vec<String>,
    pub slug: SkillName,
    pub title: String,
    pub importance: Importance,
    pub importance_rationale: String,
    pub one_liner: String,
    pub intents: Vec<String>,
    pub keywords: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_read: Vec<String>,
    /// Its file in the bundle.
    pub card: String,
    #[serde(default, skip_serializing_if = "Frontmatter::is_empty")]
    pub frontmatter: Frontmatter,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub source_evidence: Vec<SourceEvidence>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub promotion: Option<Promotion>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CapabilityStatus {
    Active,
    Deprecated,
    Merged,
    Split,
}

/// The most important first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Importance {
    Critical,
    High,
    Medium,
    Low,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Frontmatter {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// The contract leaves room for these three, which a skill may have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub license: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compatibility: Option<String>,
    #[serde(rename = "allowed-tools", default, skip_serializing_if = "Option::is_none")]
    pub allowed_tools: Option<String>,
}

/// Where in a source a claim stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SourceEvidence {
    pub source_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chunk_ids: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Promotion {
    pub destination: CapabilityDestination,
    #[serde(default, skip_serializing_if = "PromotionGate::is_empty")]
    pub gate: PromotionGate,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notes: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CapabilityDestination {
    Promoted,
    #[default]
    Router,
}

/// The answers to the five questions. One that is not given is a no.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PromotionGate(pub std::collections::BTreeMap<Criterion, bool>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Criterion {
    #[serde(rename = "independent_intent")]
    Intent,
    #[serde(rename = "independent_contract")]
    Contract,
    #[serde(rename = "independent_run")]
    Run,
    #[serde(rename = "independent_reuse")]
    Reuse,
    #[serde(rename = "independent_eval")]
    Eval,
}

impl Criterion {
    pub const ALL: [Self; 5] = [Self::Intent, Self::Contract, Self::Run, Self::Reuse, Self::Eval];
}

impl CapabilityStatus {
    pub const ALL: [Self; 4] = [Self::Active, Self::Deprecated, Self::Merged, Self::Split];
}

impl Importance {
    pub const ALL: [Self; 4] = [Self::Critical, Self::High, Self::Medium, Self::Low];
}

impl PromotionGate {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn holds(&self, criterion: Criterion) -> bool {
        self.0.get(&criterion) == Some(&true)
    }

    /// What must still be true for a promotion, in words. It takes each of the first three, and one of the last two.
    pub fn lacks(&self) -> Option<String> {
        use Criterion::*;
        let needs: [&[Criterion]; 4] = [&[Intent], &[Contract], &[Run], &[Reuse, Eval]];
        let unmet = needs.into_iter().filter(|any| !any.iter().any(|criterion| self.holds(*criterion)));
        let unmet = Vec::from_iter(unmet.map(|any| Vec::from_iter(any.iter().map(ToString::to_string)).join(" or ")));
        (!unmet.is_empty()).then(|| unmet.join("; "))
    }
}

impl Frontmatter {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Capability {
    /// An active capability of which nothing is known yet but its names.
    pub fn named(id: CapabilityId, slug: SkillName) -> Self {
        Self {
            id,
            revision: 1,
            status: CapabilityStatus::Active,
            aliases: Vec::new(),
            supersedes: Vec::new(),
            merged_into: None,
            split_into: Vec::new(),
            title: String::new(),
            importance: Importance::Medium,
            importance_rationale: String::new(),
            one_liner: String::new(),
            intents: Vec::new(),
            keywords: Vec::new(),
            also_read: Vec::new(),
            card: format!("cards/{slug}.md"),
            frontmatter: Frontmatter::default(),
            source_evidence: Vec::new(),
            promotion: None,
            slug,
        }
    }

    pub fn is_active(&self) -> bool {
        self.status == CapabilityStatus::Active
    }

    /// Whether a pack gives it a skill of its own.
    pub fn is_promoted(&self) -> bool {
        self.is_active()
            && self.promotion.as_ref().is_some_and(|own| own.destination == CapabilityDestination::Promoted)
    }

    /// Its id, its slug and its aliases, as they are looked up.
    pub fn names(&self) -> impl Iterator<Item = SkillName> {
        let aliases = self.aliases.iter().map(String::as_str);
        [self.id.as_str(), self.slug.as_str()].into_iter().chain(aliases).filter_map(lookup_form)
    }

    /// What its status says that it has become.
    pub fn became(&self) -> &[String] {
        match self.status {
            CapabilityStatus::Merged => self.merged_into.as_slice(),
            CapabilityStatus::Split => &self.split_into,
            CapabilityStatus::Active | CapabilityStatus::Deprecated => &[],
        }
    }

    /// Where a compiled skill has its card. One that has become others has none.
    pub fn compiled_card(&self) -> Option<String> {
        match self.status {
            CapabilityStatus::Active => Some(format!("references/capabilities/{}.md", self.slug)),
            CapabilityStatus::Deprecated => Some(format!("references/deprecated/{}.md", self.slug)),
            CapabilityStatus::Merged | CapabilityStatus::Split => None,
        }
    }
}

/// Names are compared as skills' names are, so `Old Name` and `old-name` are one.
pub fn lookup_form(name: &str) -> Option<SkillName> {
    SkillName::from_words(name).ok()
}

/// The folders that are bundles, among those of `files`. Below `top`, a [`BUNDLE_FILE`] with no cards beside it is
/// another tool's. `has_files_in` tells whether a folder holds any.
pub fn bundle_folders<'a>(
    files: impl Iterator<Item = &'a RelPath>,
    top: &RelPath,
    has_files_in: impl Fn(&RelPath) -> bool,
) -> Vec<RelPath> {
    let folders = files.filter(|path| path.file_name() == BUNDLE_FILE).filter_map(RelPath::parent);
    folders.filter(|folder| folder == top || folder.follow("cards").is_some_and(|cards| has_files_in(&cards))).collect()
}

/// Whether `text` is runs of `a-z` and `0-9` with one hyphen between each two.
pub fn is_slug(text: &str) -> bool {
    text.split('-').all(|run| !run.is_empty() && is_word(run))
}

/// Whether `text` has nothing but `a-z`, `0-9` and hyphens, and is not empty.
pub fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

impl CapabilityId {
    /// The part that the capabilities of one bundle usually share.
    pub fn domain(&self) -> &str {
        self.0.split('.').nth(1).unwrap_or_default()
    }
}

impl FromStr for CapabilityId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.strip_prefix("cap.").and_then(|rest| rest.split_once('.')) {
            Some((domain, name)) if is_word(domain) && is_word(name) && lookup_form(text).is_some() => {
                Ok(Self(text.to_owned()))
            }
            _ => Err(err!(BadBundle, "`{text}` is not a capability id")
                .hint("write `cap.DOMAIN.NAME`, with only a-z, 0-9 and hyphens in each part")),
        }
    }
}

crate::shown_as_in_json!(CapabilityStatus, Importance, CapabilityDestination, Criterion);

crate::serde_as_string!(CapabilityId);
crate::string_newtype!(CapabilityId);
