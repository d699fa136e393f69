//! `[[audit]]`: the severity of finding from which a skill is not installed.

use skillhold_model::Origin;
use skillhold_model::risk::Severity;

use crate::{Policy, RuleOwner, Subject};

#[derive(Debug, Clone)]
pub(crate) struct Threshold {
    pub severity: Severity,
    /// With none, it is about every skill.
    pub source: Option<Origin>,
    pub author: RuleOwner,
    pub place: String,
}

/// A finding that the user's own baseline does not silence.
#[derive(Debug, Clone)]
pub struct FlaggedFinding {
    /// `None` for what could not be audited, and so may have a finding of any severity.
    pub severity: Option<Severity>,
    pub words: String,
    /// That may have come with a clone, so it answers only the project's own policy.
    pub is_accepted_by_project: bool,
}

impl Threshold {
    fn is_reached_by(&self, found: &FlaggedFinding) -> bool {
        let is_grave = found.severity.is_none_or(|severity| severity >= self.severity);
        is_grave && (self.author == RuleOwner::User || !found.is_accepted_by_project)
    }
}

impl Policy {
    pub fn has_thresholds(&self) -> bool {
        !self.thresholds.is_empty()
    }

    /// The place of a threshold that `subject` reaches, and its gravest finding that does.
    pub(crate) fn reached_threshold<'a>(&'a self, subject: &'a Subject) -> Option<(&'a str, &'a FlaggedFinding)> {
        self.thresholds.iter().filter(|threshold| subject.is_from(threshold.source.as_ref())).find_map(|threshold| {
            let reaching = subject.findings.iter().filter(|found| threshold.is_reached_by(found));
            Some((threshold.place.as_str(), reaching.rev().max_by_key(|found| found.severity)?))
        })
    }
}
