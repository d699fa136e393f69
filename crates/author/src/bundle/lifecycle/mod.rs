//! The steps of a capability's lifecycle. Each keeps every name that was ever given working, and raises the
//! revision of whatever it touches.
//!
//! A step changes values in a draft. The other cards are then made to follow, and the change is written
//! into the file's text and read back.

mod draft;
mod following;
mod steps;
mod writing;

use serde::Serialize;
use skillhold_model::Result;
use skillhold_model::capability::{Capability, Criterion, Importance};

use self::draft::Draft;
use super::Bundle;
use crate::FileEdits;

#[derive(Debug, Clone)]
pub enum LifecycleStep {
    Revise(String, Box<CapabilityEdit>),
    /// Raises the revision of each capability that has changed since the last build.
    ReviseChanged,
    Split {
        capability: String,
        into: Vec<String>,
    },
    /// `into` may be one of `capabilities`, another, or a new slug.
    Merge {
        capabilities: Vec<String>,
        into: String,
    },
    Deprecate {
        capability: String,
        by: Option<String>,
    },
    /// `passed` are the criteria that the author now confirms.
    Promote {
        capability: String,
        passed: Vec<Criterion>,
    },
    Demote {
        capability: String,
    },
}

impl LifecycleStep {
    /// The word after `skillhold bundle`.
    pub fn command(&self) -> &'static str {
        match self {
            Self::Revise(..) | Self::ReviseChanged => "revise",
            Self::Split { .. } => "split",
            Self::Merge { .. } => "merge",
            Self::Deprecate { .. } => "deprecate",
            Self::Promote { .. } => "promote",
            Self::Demote { .. } => "demote",
        }
    }
}

/// What a revision changes. Intents and keywords are added.
#[derive(Debug, Clone, Default)]
pub struct CapabilityEdit {
    pub slug: Option<String>,
    pub title: Option<String>,
    pub one_liner: Option<String>,
    pub importance: Option<Importance>,
    pub rationale: Option<String>,
    pub intents: Vec<String>,
    pub keywords: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct LifecycleOutcome {
    /// Each capability that has changed or is new, as it is now.
    pub capabilities: Vec<Capability>,
    /// What is left for the author to write.
    pub next_steps: Vec<String>,
    #[serde(skip)]
    pub edits: FileEdits,
}

impl Bundle {
    pub fn step(&self, step: &LifecycleStep) -> Result<LifecycleOutcome> {
        let mut draft = Draft::of(self);
        match step {
            LifecycleStep::Revise(name, revision) => draft.revise(name, revision)?,
            LifecycleStep::ReviseChanged => draft.revise_changed()?,
            LifecycleStep::Split { capability, into } => draft.split(capability, into)?,
            LifecycleStep::Merge { capabilities, into } => draft.merge(capabilities, into)?,
            LifecycleStep::Deprecate { capability, by } => draft.deprecate(capability, by.as_deref())?,
            LifecycleStep::Promote { capability, passed } => draft.promote(capability, passed)?,
            LifecycleStep::Demote { capability } => draft.demote(draft.active(capability)?),
        }
        draft.follow()?;
        draft.write()
    }
}
