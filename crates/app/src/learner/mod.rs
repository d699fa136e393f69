//! Use, and what is learned from it.

mod catalog;
mod deciding;
mod feedback;
mod overview;
mod proposing;
mod sharing;
mod simulation;
mod teaching;
mod versions;

pub use self::deciding::{DecideOptions, decide};
pub use self::feedback::{Feedback, FeedbackReport, report};
pub use self::overview::{Overview, PressureReport, ShownRecord, SkillUse, overview, pressures, show};
pub use self::proposing::{ProposeOptions, propose, step};
pub use self::sharing::{CommitReport, commit_revision, export_requirement};
pub use self::simulation::{SimulateOptions, SimulationReport, simulate};
pub use self::teaching::{
    GenerateOptions, Generation, Log, LoggedTeaching, SkippedExample, TEACHING, TeachOptions, TeachReport, TeachSource,
    examples, log, redo, teach, undo, undo_in_any_scope,
};
