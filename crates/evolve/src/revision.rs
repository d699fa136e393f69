//! A revision: an immutable layer over the catalog, named by its content.
//!
//! No entry can give a permission. Another version of a skill has another digest, to which no grant binds.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use skillhold_model::{Digest, RelPath, SkillName, json};

use crate::{AdaptationClass, RevisionId};

/// One version of a skill, as a lock would name it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SkillVersion {
    #[serde(deserialize_with = "skillhold_model::public_url::deserialize")]
    pub source: String,
    /// Its name or its path in the source.
    pub skill: String,
    pub commit: Option<String>,
    pub path: RelPath,
    pub digest: Digest,
    /// What it points at in its source, as JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub references: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum RevisionEntry {
    /// A request that the skill is for.
    Intent {
        skill: SkillName,
        text: String,
    },
    Keyword {
        skill: SkillName,
        text: String,
    },
    Description {
        skill: SkillName,
        text: String,
    },
    /// What is taken off the score of every skill that has learned something.
    Handicap {
        hundredths: u32,
    },
    Alias {
        name: SkillName,
        skill: SkillName,
    },
    /// The skill is no longer offered, and its name and its requests lead to the other.
    Merge {
        skill: SkillName,
        into: SkillName,
    },
    Place {
        skill: SkillName,
        routed: bool,
    },
    Companion {
        skill: SkillName,
        with: SkillName,
    },
    /// `copy` is where the store has the files that a trial serves, unless they differ in a script.
    Version {
        skill: SkillName,
        from: Box<SkillVersion>,
        to: Box<SkillVersion>,
        copy: Option<Digest>,
        /// Whether the router reads the same text in both.
        same_pages: bool,
    },
    Escalation {
        skill: Option<SkillName>,
        need: String,
    },
}

impl RevisionEntry {
    pub fn class(&self) -> AdaptationClass {
        match self {
            Self::Intent { .. } | Self::Keyword { .. } | Self::Description { .. } | Self::Handicap { .. } => {
                AdaptationClass::Presentation
            }
            Self::Alias { .. } | Self::Merge { .. } | Self::Place { .. } => AdaptationClass::Contract,
            Self::Companion { .. } => AdaptationClass::Composition,
            Self::Version { .. } => AdaptationClass::Implementation,
            Self::Escalation { .. } => AdaptationClass::RequirementEscalation,
        }
    }

    /// The skills that it is about.
    pub fn skills(&self) -> Vec<&SkillName> {
        match self {
            Self::Handicap { .. } => Vec::new(),
            Self::Escalation { skill, .. } => Vec::from_iter(skill),
            Self::Merge { skill, into: other } | Self::Companion { skill, with: other } => vec![skill, other],
            Self::Intent { skill, .. }
            | Self::Keyword { skill, .. }
            | Self::Description { skill, .. }
            | Self::Alias { skill, .. }
            | Self::Place { skill, .. }
            | Self::Version { skill, .. } => vec![skill],
        }
    }

    /// The text that it teaches a skill.
    pub fn lesson(&self) -> Option<(&SkillName, &str)> {
        match self {
            Self::Intent { skill, text } | Self::Keyword { skill, text } | Self::Description { skill, text } => {
                Some((skill, text))
            }
            _ => None,
        }
    }

    /// Whether it is a change to what is installed, which takes a plan.
    pub fn takes_a_plan(&self) -> bool {
        matches!(self, Self::Version { .. } | Self::Place { .. })
    }

    /// Whether it cannot be served to only some requests, and so cannot be tried live.
    pub(crate) fn is_same_for_all(&self) -> bool {
        matches!(self, Self::Place { .. } | Self::Escalation { .. } | Self::Version { copy: None, .. })
    }

    fn slot(&self) -> Option<Slot<'_>> {
        match self {
            Self::Handicap { .. } => Some(Slot::Handicap),
            Self::Description { skill, .. } => Some(Slot::Description(skill)),
            Self::Alias { name, .. } => Some(Slot::Alias(name)),
            Self::Merge { skill, .. } => Some(Slot::Merge(skill)),
            Self::Place { skill, .. } => Some(Slot::Place(skill)),
            Self::Version { skill, .. } => Some(Slot::Version(skill)),
            _ => None,
        }
    }
}

/// Entries with one slot replace each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Slot<'a> {
    Handicap,
    Description(&'a SkillName),
    Alias(&'a SkillName),
    Merge(&'a SkillName),
    Place(&'a SkillName),
    Version(&'a SkillName),
}

impl fmt::Display for RevisionEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Intent { skill, text } => write!(f, "{skill} is for “{text}”"),
            Self::Keyword { skill, text } => write!(f, "{skill} has the keyword “{text}”"),
            Self::Description { skill, text } => write!(f, "{skill} is described as “{text}”"),
            Self::Handicap { hundredths } => {
                write!(f, "taught skills lose {:.2} of score", f64::from(*hundredths) / 100.0)
            }
            Self::Alias { name, skill } => write!(f, "{name} is another name of {skill}"),
            Self::Merge { skill, into } => write!(f, "{skill} is merged into {into}"),
            Self::Place { skill, routed: true } => write!(f, "{skill} moves behind the router"),
            Self::Place { skill, routed: false } => write!(f, "{skill} moves into its hosts' folders"),
            Self::Companion { skill, with } => write!(f, "{skill} is offered with {with}"),
            Self::Version { skill, from, to, .. } => {
                write!(f, "{skill} goes from {} to {} of {}", from.digest.short(), to.digest.short(), to.source)
            }
            Self::Escalation { skill: Some(skill), need } => write!(f, "the author of {skill} is asked: {need}"),
            Self::Escalation { skill: None, need } => write!(f, "someone is asked: {need}"),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RevisionEntries(pub BTreeSet<RevisionEntry>);

#[derive(Debug, Clone, Default, Serialize)]
pub struct RevisionDiff {
    pub added: Vec<RevisionEntry>,
    pub removed: Vec<RevisionEntry>,
}

impl RevisionDiff {
    pub fn entries(&self) -> impl Iterator<Item = &RevisionEntry> {
        self.added.iter().chain(&self.removed)
    }

    pub fn is_empty(&self) -> bool {
        self.entries().next().is_none()
    }

    pub(crate) fn class(&self) -> AdaptationClass {
        self.entries().map(RevisionEntry::class).max().unwrap_or(AdaptationClass::Presentation)
    }

    pub(crate) fn changes_ranking(&self) -> bool {
        self.added.iter().any(|entry| matches!(entry, RevisionEntry::Version { same_pages: false, .. }))
            || self.entries().any(|entry| {
                entry.class() == AdaptationClass::Presentation || matches!(entry, RevisionEntry::Merge { .. })
            })
    }

    pub fn reversed(self) -> Self {
        Self { added: self.removed, removed: self.added }
    }

    pub(crate) fn digest(&self) -> Digest {
        Digest::of(json::pretty(self))
    }
}

impl RevisionEntries {
    pub(crate) fn with(&self, diff: &RevisionDiff) -> Self {
        let slots = BTreeSet::from_iter(diff.added.iter().filter_map(RevisionEntry::slot));
        let removed = BTreeSet::from_iter(&diff.removed);
        let mut kept =
            self.only(|entry| !removed.contains(entry) && entry.slot().is_none_or(|slot| !slots.contains(&slot)));
        kept.0.extend(diff.added.iter().cloned());
        kept
    }

    /// The part of the way to `goal` that takes back `change`.
    pub(crate) fn toward(&self, goal: &Self, change: &RevisionDiff) -> RevisionDiff {
        let RevisionDiff { mut added, mut removed } = goal.since(self);
        let brought = BTreeSet::from_iter(&change.added);
        let dropped = BTreeSet::from_iter(&change.removed);
        removed.retain(|entry| brought.contains(entry));
        let is_free = |slot| !self.0.iter().any(|entry| entry.slot() == Some(slot) && !removed.contains(entry));
        let slots = BTreeSet::from_iter(change.entries().filter_map(RevisionEntry::slot).filter(|slot| is_free(*slot)));
        added.retain(|entry| entry.slot().map_or_else(|| dropped.contains(entry), |slot| slots.contains(&slot)));
        RevisionDiff { added, removed }
    }

    pub fn only(&self, is_kept: impl Fn(&RevisionEntry) -> bool) -> Self {
        Self(self.0.iter().filter(|entry| is_kept(entry)).cloned().collect())
    }

    pub(crate) fn since(&self, older: &Self) -> RevisionDiff {
        RevisionDiff {
            added: self.0.difference(&older.0).cloned().collect(),
            removed: older.0.difference(&self.0).cloned().collect(),
        }
    }

    /// All that it teaches.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|entry| Some(entry.lesson()?.1))
    }

    pub(crate) fn taught(&self) -> BTreeSet<&SkillName> {
        self.0.iter().filter_map(|entry| Some(entry.lesson()?.0)).collect()
    }

    pub fn handicap(&self) -> u32 {
        let amount = |entry: &RevisionEntry| {
            if let RevisionEntry::Handicap { hundredths } = entry { Some(*hundredths) } else { None }
        };
        self.0.iter().find_map(amount).unwrap_or(0)
    }

    /// Each skill, and one that is offered with it.
    pub fn companions(&self) -> impl Iterator<Item = (&SkillName, &SkillName)> {
        self.0.iter().filter_map(|entry| {
            if let RevisionEntry::Companion { skill, with } = entry { Some((skill, with)) } else { None }
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Revision {
    pub id: RevisionId,
    /// `sha256:` and the digest of its parent's id and its entries.
    pub digest: String,
    pub parent: Option<RevisionId>,
    pub entries: RevisionEntries,
}

impl Revision {
    /// The catalog as it is installed.
    pub fn base() -> Self {
        Self { id: Self::base_id(), ..Self::new(None, RevisionEntries::default()) }
    }

    pub fn base_id() -> RevisionId {
        RevisionId::new("base")
    }

    pub(crate) fn new(parent: Option<RevisionId>, entries: RevisionEntries) -> Self {
        let digest = Digest::of(serde_json::to_vec(&(&parent, &entries)).unwrap_or_default());
        Self { id: RevisionId::new(digest.short()), digest: format!("sha256:{digest}"), parent, entries }
    }
}
