//! `[[audit]]`: the severity of finding from which a skill is not installed.

use skillhold_model::Origin;
use skillhold_model::risk::Severity;

use crate::{FlaggedFinding, Policy, RuleOwner, Subject};

#[derive(Debug, Clone)]
pub(crate) struct Threshold {
    pub severity: Severity,
    /// With none, it is about every skill.
    pub source: Option<Origin>,
    pub author: RuleOwner,
    pub place: String,
}

impl Threshold {
    fn is_reached_by(&self, found: &FlaggedFinding) -> bool {
        let is_severe = found.severity.is_none_or(|severity| severity >= self.severity);
        is_severe && (self.author == RuleOwner::User || !found.is_accepted_by_project)
    }
}

impl Policy {
    pub fn has_thresholds(&self) -> bool {
        !self.thresholds.is_empty()
    }

    /// The place of a threshold that `subject` reaches, and its most severe finding that does.
    pub(crate) fn reached_threshold<'a>(&'a self, subject: &'a Subject) -> Option<(&'a str, &'a FlaggedFinding)> {
        self.thresholds.iter().filter(|threshold| subject.is_from(threshold.source.as_ref())).find_map(|threshold| {
            let reaching = subject.findings.iter().filter(|found| threshold.is_reached_by(found));
            Some((threshold.place.as_str(), reaching.rev().max_by_key(|found| found.severity)?))
        })
    }
}
