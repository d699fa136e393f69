//! What is recorded of use. It is stored as JSON, so a field may be added but never renamed.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillhold_model::envelope::Uuid;
use skillhold_model::{Digest, SkillName};

use crate::{Actor, Cohort, ExperimentId, RevisionId};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Event {
    pub at: Timestamp,
    pub actor: Actor,
    /// The revision that served it.
    pub revision: RevisionId,
    pub correlation_id: Uuid,
    #[serde(rename = "deed")]
    pub kind: EventKind,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Find(SearchEvent),
    Load {
        skill: SkillName,
    },
    /// A load of a name that leads to nothing.
    Miss {
        name: SkillName,
    },
    /// `exit_code` is `None` if the script could not start, and `lacks` is a program or a module that it needs.
    Run {
        skill: SkillName,
        script: String,
        exit_code: Option<u8>,
        lacks: Option<String>,
    },
    Denial {
        skill: Option<SkillName>,
        permission: String,
    },
    Feedback {
        outcome: Outcome,
        skill: Option<SkillName>,
        note: Option<String>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SearchEvent {
    pub request_key: RequestKey,
    /// Only where the policy allows that, and with no secret in it.
    pub request: Option<String>,
    /// The ranking, whether or not anything `fits`.
    pub offered: Vec<SkillName>,
    /// What was offered together with the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub companions: Vec<SkillName>,
    pub fits: bool,
    pub micros: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub experiment: Option<ExperimentId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cohort: Option<Cohort>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Success,
    Failure,
    WrongSkill,
    NoSkill,
}

/// The same for requests that differ only in order, case, numbers and grammar. It has 48 bits, which JSON keeps whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RequestKey(pub(crate) u64);

pub(crate) fn hash(text: &str) -> u64 {
    u64::from_str_radix(&format!("{:.12}", Digest::of(text)), 16).unwrap_or_default()
}

impl RequestKey {
    pub fn of(words: &BTreeSet<String>) -> Self {
        Self(hash(&Vec::from_iter(words.iter().map(String::as_str)).join(" ")))
    }

    /// It depends on nothing else, so a request has one cohort on every machine and however often it is made.
    pub fn cohort(self, experiment: &ExperimentId, treatment: &RevisionId) -> Cohort {
        let is_even = hash(&format!("{experiment} {treatment} {}", self.0)).is_multiple_of(2);
        if is_even { Cohort::Control } else { Cohort::Treatment }
    }
}

/// An event as it is shown.
#[derive(Debug, Clone, Serialize)]
pub struct NumberedEvent {
    pub id: String,
    #[serde(flatten)]
    pub event: Event,
}

pub(crate) fn id_of(number: u64, is_feedback: bool) -> String {
    format!("{}-{number}", if is_feedback { "F" } else { "EV" })
}

impl Event {
    pub fn numbered(self, number: u64) -> NumberedEvent {
        NumberedEvent { id: id_of(number, matches!(self.kind, EventKind::Feedback { .. })), event: self }
    }

    pub fn request(&self) -> Option<&str> {
        if let EventKind::Find(search) = &self.kind { search.request.as_deref() } else { None }
    }
}
