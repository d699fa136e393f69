//! All that is known of one hypothesis, gathered from the history.

use serde::Serialize;
use skillhold_model::Result;

use super::Cycle;
use crate::{Experiment, Hypothesis, HypothesisDecision, HypothesisId, Requirement, RevisionDiff, RevisionEntry};

#[derive(Debug, Serialize)]
pub struct HypothesisReport {
    pub hypothesis: Hypothesis,
    /// `None` once its revision is no longer kept.
    pub diff: Option<RevisionDiff>,
    /// Whether its change can be served to half of the requests.
    pub can_be_tried: bool,
    pub experiments: Vec<Experiment>,
    pub decisions: Vec<HypothesisDecision>,
    pub requirements: Vec<Requirement>,
}

impl Cycle {
    pub fn report(&self, id: &HypothesisId) -> Result<HypothesisReport> {
        let history = &self.history;
        let diff = self.change(id).ok();
        Ok(HypothesisReport {
            hypothesis: history.hypothesis(id)?.clone(),
            can_be_tried: diff.as_ref().is_some_and(|diff| !diff.entries().any(RevisionEntry::is_same_for_all)),
            diff,
            experiments: history.experiments_of(id).cloned().collect(),
            decisions: history.decisions.iter().filter(|one| one.hypothesis == *id).cloned().collect(),
            requirements: history.requirements.iter().filter(|one| one.hypothesis == *id).cloned().collect(),
        })
    }
}
