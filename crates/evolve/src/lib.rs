//! The loop by which a catalog adapts: events, pressures, hypotheses, experiments and decisions, in FLUID's words.
//!
//! This crate knows nothing of how skills are ranked or installed, or of the policy: it asks a [`Catalog`], and is
//! given [`Rules`]. It is internal: the stable surface is the command line and the stored formats.

mod annals;
mod catalog;
mod complexity;
mod cycle;
mod daimon;
mod episode;
mod event;
mod guardrail;
mod history;
mod live;
mod member;
mod metric;
mod pressure;
mod replay;
mod revision;
mod revision_file;
mod score;
mod sequential;
#[cfg(test)]
mod tests;
mod vocabulary;

pub use annals::{Annals, Kept, Moved, Postgres, Pulse, Relay, Retention, Sqlite};
pub use catalog::{Answer, Catalog, Elsewhere, Facts, Probe};
pub use cycle::{Cycle, Observed, Proposal, Rules, Stepped};
pub use episode::{Episodes, JOINING, Use};
pub use event::{Cohort, Deed, Event, Numbered, Outcome, RequestKey, Search};
pub use guardrail::{Checked, Guardrail, Holding};
pub use history::{
    Decision, Experiment, History, Hypothesis, Requirement, Ruling, Serving, Stage, Standing, Status, Trial,
};
pub use member::{Member, Seat};
pub use metric::{Metric, Reading};
pub use pressure::Pressure;
pub use revision::{Diff, Edition, Entry, Layer, Revision};
pub use sequential::{Dice, Effect};
pub use vocabulary::{
    Actor, AdaptationClass, Complexity, Cost, DecisionId, Expected, ExperimentId, Fitness, HypothesisId, Merit,
    PressureClass, PressureId, RequirementId, RevisionId, Role, Stamp, Window, dimension,
};
