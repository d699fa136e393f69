//! All that one catalog's loop has proposed, tried and decided. It is stored as JSON, so a field may be added but
//! never renamed.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillhold_model::{Digest, Result, SkillName, err};

use crate::metric::MetricValues;
use crate::{
    Actor, ActorRole, AdaptationClass, Cohort, Complexity, DecisionId, EffectEstimate, Expected, ExperimentId, Fitness,
    Guardrail, GuardrailCheck, HypothesisId, PressureId, RecordHeader, RequirementId, RevisionId, Uncommitted, Window,
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LearningHistory {
    pub serving: Serving,
    pub hypotheses: Vec<Hypothesis>,
    pub experiments: Vec<Experiment>,
    pub decisions: Vec<HypothesisDecision>,
    pub requirements: Vec<Requirement>,
    /// A revision of the taught examples whose teachings were forgotten with the rest of the history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) taught_before: Option<RevisionId>,
    /// The last number that each kind of id was given.
    numbers: BTreeMap<String, u64>,
}

/// All that the router needs to know.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Serving {
    pub promoted: Option<RevisionId>,
    /// The revision that the project had committed when that was promoted. One that has come since takes its place.
    pub over: Option<RevisionId>,
    /// The revision that came with the project, if what was promoted is built on one.
    pub inherited: Option<RevisionId>,
    pub trial: Option<Trial>,
    #[serde(default, skip_serializing_if = "Uncommitted::is_empty")]
    pub uncommitted: Uncommitted,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub experiment: ExperimentId,
    pub control: RevisionId,
    pub treatment: RevisionId,
    /// The number of the last event before it.
    pub after: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HypothesisStatus {
    /// There are too few requests to judge it by.
    Proposed,
    Passed,
    Failed,
    Live,
    Won,
    Promoted,
    Rejected,
    RolledBack,
    Undone,
    /// Its requests were deleted before anyone decided on it.
    Expired,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hypothesis {
    #[serde(flatten)]
    pub stamp: RecordHeader,
    pub id: HypothesisId,
    pub at: Timestamp,
    pub proposer: Actor,
    pub statement: String,
    pub status: HypothesisStatus,
    pub pressures: Vec<PressureId>,
    pub adaptation_class: AdaptationClass,
    pub expected_outcome: Expected,
    pub guardrails: Vec<Guardrail>,
    pub complexity_delta: Complexity,
    /// What its proposer says of dimensions that nothing measures.
    pub stated_fitness: Fitness,
    pub revision: RevisionId,
    /// Of the change as it was proposed, so that the proposer proposes none twice.
    pub change_sha256: Digest,
    /// Whether it came from `teach`, and the undone teaching that it brings back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub taught: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redoes: Option<HypothesisId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExperimentStage {
    Replay,
    Live,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExperimentStatus {
    Insufficient,
    Passed,
    Failed,
    Running,
    Won,
    Breached,
    BrokenSplit,
    Inconclusive,
    Stopped,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CohortResult {
    pub id: Cohort,
    pub revision: RevisionId,
    /// Distinct requests: all that it served, and those with a known outcome.
    pub requests: u32,
    pub judged: u32,
    pub successes: u32,
    pub fitness: Fitness,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Experiment {
    #[serde(flatten)]
    pub stamp: RecordHeader,
    pub id: ExperimentId,
    pub hypothesis: HypothesisId,
    pub stage: ExperimentStage,
    pub status: ExperimentStatus,
    pub reason: String,
    pub window: Window,
    pub cohorts: [CohortResult; 2],
    pub metrics: MetricValues,
    pub guardrails: Vec<GuardrailCheck>,
    /// Of a live one: the change in success after so many outcomes, from its start to now.
    pub course: Vec<(u32, EffectEstimate)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Start,
    Promote,
    Reject,
    RollBack,
    Undo,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HypothesisDecision {
    #[serde(flatten)]
    pub stamp: RecordHeader,
    pub id: DecisionId,
    pub at: Timestamp,
    pub actor: Actor,
    pub ruling: Ruling,
    pub hypothesis: HypothesisId,
    /// The revision that is in force after it, and where that is kept.
    pub revision: RevisionId,
    pub artifact: String,
    pub evidence: Vec<String>,
    pub reason: String,
}

/// What a skill's author, or whoever could write a skill, is asked for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Requirement {
    #[serde(flatten)]
    pub stamp: RecordHeader,
    pub id: RequirementId,
    pub hypothesis: HypothesisId,
    pub skill: Option<SkillName>,
    pub need: String,
    pub pressures: Vec<PressureId>,
    /// What each of those said.
    pub observations: Vec<String>,
    pub evidence: Vec<String>,
    pub window: Window,
}

impl HypothesisStatus {
    /// Whether it may still be promoted.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Proposed | Self::Passed | Self::Failed | Self::Live | Self::Won)
    }

    /// Whether its experiments have gone well, and all that it lacks is a decision.
    pub fn has_passed(self) -> bool {
        matches!(self, Self::Passed | Self::Won)
    }
}

impl CohortResult {
    /// With what a proposer has `stated`, where that was not measured.
    pub(crate) fn with_stated(self, stated: &Fitness) -> Self {
        let mut fitness = stated.clone();
        fitness.extend(self.fitness);
        Self { fitness, ..self }
    }
}

impl Hypothesis {
    /// Whether the proposer made it of recorded requests.
    pub(crate) fn is_learning(&self) -> bool {
        self.proposer.role == ActorRole::Daimon && self.adaptation_class == AdaptationClass::Presentation
    }
}

impl Serving {
    /// The stored revisions that the one in force may be made from.
    pub(crate) fn revisions(&self) -> impl Iterator<Item = &RevisionId> {
        [&self.promoted, &self.inherited, &self.uncommitted.added].into_iter().flatten()
    }

    /// The revision in force, where `committed` is the project's, unless there is a [carried](Self::carried) one.
    pub fn in_force<'a>(&'a self, committed: Option<&'a RevisionId>) -> Option<&'a RevisionId> {
        committed.filter(|_| committed != self.over.as_ref()).or(self.promoted.as_ref())
    }
}

impl LearningHistory {
    /// The next number for an id of `kind`.
    pub(crate) fn next(&mut self, kind: &str) -> u64 {
        let number = self.numbers.entry(kind.to_owned()).or_default();
        *number += 1;
        *number
    }

    /// The id that the next hypothesis will have.
    pub fn upcoming_hypothesis(&self) -> HypothesisId {
        HypothesisId::new(self.numbers.get("hypothesis").map_or(1, |last| last + 1))
    }

    pub fn hypothesis(&self, id: &HypothesisId) -> Result<&Hypothesis> {
        self.hypotheses.iter().find(|one| one.id == *id).ok_or_else(|| {
            err!(NotFound, "there is no hypothesis {id}").hint("`skillhold evolve status -v` lists them")
        })
    }

    pub(crate) fn hypothesis_mut(&mut self, id: &HypothesisId) -> Option<&mut Hypothesis> {
        self.hypotheses.iter_mut().find(|one| one.id == *id)
    }

    pub(crate) fn mark(&mut self, id: &HypothesisId, status: HypothesisStatus) {
        if let Some(hypothesis) = self.hypothesis_mut(id) {
            hypothesis.status = status;
        }
    }

    pub(crate) fn experiment_mut(&mut self, id: &ExperimentId) -> Option<&mut Experiment> {
        self.experiments.iter_mut().find(|one| one.id == *id)
    }

    pub(crate) fn last_experiment(&self, id: &HypothesisId) -> Option<&Experiment> {
        self.experiments.iter().rfind(|one| one.hypothesis == *id)
    }

    /// The hypotheses that have been promoted, oldest first, with those that were undone since.
    pub fn promotions(&self) -> impl DoubleEndedIterator<Item = &Hypothesis> {
        let promotions = self.decisions.iter().filter(|decision| decision.ruling == Ruling::Promote);
        promotions.filter_map(|decision| self.hypothesis(&decision.hypothesis).ok())
    }

    /// The promotion of the latest teaching that stands, and the undo of the one that a redo would bring back.
    pub fn next_teachings(&self) -> [Option<&HypothesisDecision>; 2] {
        let mut done = Vec::<&HypothesisDecision>::new();
        let mut undone = Vec::<&HypothesisDecision>::new();
        for decision in &self.decisions {
            let Some(hypothesis) = self.hypothesis(&decision.hypothesis).ok().filter(|one| one.taught) else {
                continue;
            };
            if decision.ruling == Ruling::Undo {
                done.retain(|promotion| promotion.hypothesis != hypothesis.id);
                undone.push(decision);
            } else {
                undone.retain(|undo| hypothesis.redoes.as_ref().is_some_and(|redone| undo.hypothesis != *redone));
                done.push(decision);
            }
        }
        [done.pop(), undone.pop()]
    }

    /// Oldest first.
    pub(crate) fn experiments_of<'a>(
        &'a self,
        id: &'a HypothesisId,
    ) -> impl DoubleEndedIterator<Item = &'a Experiment> {
        self.experiments.iter().filter(move |one| one.hypothesis == *id)
    }
}
