//! All that is known of one hypothesis, gathered from the history.

use serde::Serialize;
use skillhold_model::Result;

use super::Cycle;
use crate::{Experiment, Hypothesis, HypothesisDecision, HypothesisId, Requirement, RevisionDiff};

#[derive(Debug, Serialize)]
pub struct HypothesisReport {
    pub hypothesis: Hypothesis,
    /// `None` once its revision is no longer kept.
    pub diff: Option<RevisionDiff>,
    pub experiments: Vec<Experiment>,
    pub decisions: Vec<HypothesisDecision>,
    pub requirements: Vec<Requirement>,
}

impl Cycle {
    pub fn report(&self, id: &HypothesisId) -> Result<HypothesisReport> {
        let history = &self.history;
        Ok(HypothesisReport {
            hypothesis: history.hypothesis(id)?.clone(),
            diff: self.change(id).ok(),
            experiments: history.experiments_of(id).cloned().collect(),
            decisions: history.decisions.iter().filter(|one| one.hypothesis == *id).cloned().collect(),
            requirements: history.requirements.iter().filter(|one| one.hypothesis == *id).cloned().collect(),
        })
    }
}
