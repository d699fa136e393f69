//! The limits that people have set on learning.

use jiff::SignedDuration;

use crate::{Guardrail, RecordHeader};

#[derive(Debug, Clone)]
pub struct LearningRules {
    pub stamp: RecordHeader,
    /// How far back evidence is gathered, and how long what is of no more use is kept.
    pub window: SignedDuration,
    pub retention: SignedDuration,
    /// How many consumers must agree before anything counts.
    pub least_consumers: usize,
    pub out_of_scope: Vec<String>,
    pub guardrails: Vec<Guardrail>,
    /// The rule that lets policy promote presentation changes, if one does.
    pub promoter: Option<String>,
    /// Whether policy tries those live first.
    pub goes_live: bool,
}
