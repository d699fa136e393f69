//! How a catalog learns from use. In FLUID's words, events show pressures (recurring problems), which lead to
//! hypotheses (proposed changes), experiments and decisions.
//!
//! This crate knows nothing of how skills are ranked or installed, or of the policy: it asks a [`SkillCatalog`], and is
//! given [`LearningRules`]. It is internal: the stable surface is the command line and the stored formats.

mod catalog;
mod complexity;
mod cycle;
mod episode;
mod event;
mod evidence;
mod example;
mod forgetting;
mod guardrail;
mod history;
mod live;
mod metric;
mod pressure;
mod proposer;
mod replay;
mod revision;
mod revision_file;
mod rules;
mod score;
mod sequential;
mod taught;
mod teaching_check;
#[cfg(test)]
mod tests;
mod usage_store;
mod vocabulary;

pub use catalog::{ReplayAnswer, ReplayRequest, SkillCatalog, SkillFacts, UnservedSkill};
pub use cycle::{Cycle, HypothesisReport, StepReport, TeachingPlan};
pub use episode::{Episodes, JOINING, UseCounts};
pub use event::{Event, EventKind, NumberedEvent, Outcome, RequestKey, SearchEvent};
pub use example::{Example, Misrouted};
pub use forgetting::{ForgottenLearning, forget_learning};
pub use guardrail::{Expected, Guardrail, GuardrailCheck, GuardrailVerdict};
pub use history::{
    Experiment, ExperimentStage, ExperimentStatus, Hypothesis, HypothesisDecision, HypothesisStatus, LearningHistory,
    Requirement, Ruling, Serving, Trial,
};
pub use metric::{Metric, MetricValue};
pub use pressure::Pressure;
pub use proposer::{Observed, ProposedChange};
pub use revision::{Revision, RevisionDiff, RevisionEntries, RevisionEntry, SkillVersion};
pub use rules::LearningRules;
pub use sequential::{EffectEstimate, Rng};
pub use taught::Uncommitted;
pub use usage_store::{
    BatchWriter, ImportedKind, ImportedUse, KeptRevisions, LatestPrompt, MovedUsage, PostgresUsage, Retention,
    SqliteUsage, UsageStore, WriterStatus,
};
pub use vocabulary::{
    Actor, ActorRole, AdaptationClass, Cohort, Complexity, ComplexityDimension, DecisionId, ExperimentId, Fitness,
    FitnessDimension, HypothesisId, PressureClass, PressureId, RecordHeader, RequirementId, RevisionId, Window,
    dimension,
};
