//! The loop by which a catalog adapts: events, pressures, hypotheses, experiments and decisions, in FLUID's words.
//!
//! This crate knows nothing of how skills are ranked or installed, or of the policy: it asks a [`SkillCatalog`], and is
//! given [`LearningRules`]. It is internal: the stable surface is the command line and the stored formats.

mod catalog;
mod complexity;
mod cycle;
mod daimon;
mod episode;
mod event;
mod guardrail;
mod history;
mod live;
mod metric;
mod pressure;
mod replay;
mod revision;
mod revision_file;
mod score;
mod sequential;
#[cfg(test)]
mod tests;
mod usage_store;
mod vocabulary;

pub use catalog::{ReplayAnswer, ReplayRequest, SkillCatalog, SkillFacts, UnservedSkill};
pub use cycle::{Cycle, HypothesisReport, LearningRules, Observed, ProposedChange, StepReport};
pub use episode::{Episodes, JOINING, UseCounts};
pub use event::{Cohort, Event, EventKind, NumberedEvent, Outcome, RequestKey, SearchEvent};
pub use guardrail::{Guardrail, GuardrailCheck, GuardrailVerdict};
pub use history::{
    Experiment, ExperimentStage, ExperimentStatus, Hypothesis, HypothesisDecision, HypothesisStatus, LearningHistory,
    Requirement, Ruling, Serving, Trial,
};
pub use metric::{Metric, MetricValue};
pub use pressure::Pressure;
pub use revision::{Revision, RevisionDiff, RevisionEntries, RevisionEntry, SkillVersion};
pub use sequential::{EffectEstimate, Rng};
pub use usage_store::{
    BatchWriter, KeptRevisions, MovedUsage, PostgresUsage, Retention, SqliteUsage, UsageStore, WriterStatus,
};
pub use vocabulary::{
    Actor, ActorRole, AdaptationClass, Complexity, ComplexityDimension, DecisionId, Expected, ExperimentId, Fitness,
    FitnessDimension, HypothesisId, PressureClass, PressureId, RecordHeader, RequirementId, RevisionId, Window,
    dimension,
};
