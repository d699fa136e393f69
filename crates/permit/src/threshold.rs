//! `[[audit]]`: the severity of finding from which a skill is not installed.

use skillhold_model::Origin;
use skillhold_model::risk::Severity;

use crate::{Author, Policy, Subject};

#[derive(Debug, Clone)]
pub(crate) struct Threshold {
    pub severity: Severity,
    /// With none, it is about every skill.
    pub source: Option<Origin>,
    pub author: Author,
    pub place: String,
}

/// A finding that the user's own baseline does not silence.
#[derive(Debug, Clone)]
pub struct Flagged {
    pub severity: Severity,
    pub words: String,
    /// That may have come with a clone, so it answers only the project's own policy.
    pub is_accepted_by_project: bool,
}

impl Policy {
    pub fn has_thresholds(&self) -> bool {
        !self.thresholds.is_empty()
    }

    /// The place of a threshold that `subject` reaches, and its gravest finding that does.
    pub(crate) fn reached_threshold<'a>(&'a self, subject: &'a Subject) -> Option<(&'a str, &'a Flagged)> {
        let covers = |source: &Origin| subject.origin.as_ref().is_some_and(|origin| source.covers(origin));
        self.thresholds.iter().filter(|threshold| threshold.source.as_ref().is_none_or(covers)).find_map(|threshold| {
            let counts = |found: &&Flagged| {
                found.severity >= threshold.severity
                    && (threshold.author == Author::User || !found.is_accepted_by_project)
            };
            Some((
                threshold.place.as_str(),
                subject.findings.iter().filter(counts).rev().max_by_key(|found| found.severity)?,
            ))
        })
    }
}
