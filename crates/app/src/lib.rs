//! One method of [`App`] for each thing that a user can ask for.
//!
//! This crate joins the features below it. It never sees the terminal or the environment: it is
//! handed [`Settings`] and a [`Ui`], and returns values.
//! It is internal: the stable surface is the command line and the stored formats.

mod add;
mod advice;
mod approval;
mod authoring;
mod compare;
mod confirm;
mod connect;
mod doctor;
mod evolve;
mod gc;
mod history;
mod hook;
mod identity;
mod import;
mod installed;
mod inventory;
mod maintain;
mod matrix;
mod permits;
mod probes;
mod receipts;
mod recover;
mod risk;
mod roots;
mod routed_copy;
mod router;
mod run;
mod settings;
mod skill_detail;
mod skill_files;
mod status;
mod tokens;
mod ui;
mod update;
mod verify;
mod workspace;

pub use add::{AddOptions, OfferedSkill, SourceListing};
pub use advice::advice;
pub use approval::{Approval, PlanOutcome, PlanReport};
pub use authoring::{
    BuildOptions, BuildReport, BundleEvidence, CapabilityEvidence, CheckOptions, CheckReport, Chunks, CitedChunk,
    Ingestion, LifecycleReport, NewBundle, PackOptions, PackReport, SignedSkill, WriteMode, Written,
};
pub use compare::{Against, ChangeKind, FileChange, FileDiff, Outdated, SkillComparison, SkillDiff};
pub use doctor::{DoctorReport, Duplicate, HostProblem, HostReport};
pub use evolve::{
    CommitReport, DecideOptions, DecisionReport, Feedback, FeedbackReport, Forgotten, HypothesisReport, KeptRequest,
    Overview, PressureReport, ProposeOptions, REVISION, ShownRecord, SimulateOptions, SimulationReport, SkillUse,
    local,
};
pub use history::{LogEntry, LoggedChange};
pub use hook::{HookEvent, UnreadableEvent};
pub use inventory::{HostInfo, ListedExport, ListedSkill, TargetInfo};
pub use matrix::{MatrixRow, SkillMatrix};
pub use permits::{
    ConsentAnswer, ConsentQuestion, DecisionFilter, ExplainedDecision, ExplainedSkill, ListedGrant, LoggedDecision,
    PermitList,
};
pub use recover::Recovered;
pub use risk::{Accept, AuditOptions, AuditReport, AuditedSkill, Baselines, GraphUpdate, LocatedFinding};
pub use routed_copy::notice_of_moved_edits;
pub use router::{
    CapabilityInfo, EvalOptions, EvalThresholds, Evaluation, FetchedModel, FindOptions, FindResult, IndexReport,
    LoadedSkill, Match, Router, ServedSkill, SplitPart,
};
pub use run::{RunOptions, RunReport};
pub use settings::{DatabaseUrl, Environment, Folders, Settings};
pub use skill_detail::{FileText, SkillDetail};
pub use status::{SkillState, SkillStatus};
pub use tokens::{IssuedToken, Token};
pub use ui::{Ui, Unattended};
pub use verify::{
    HostRun, LiveCost, LiveOptions, Observation, Remark, RemarkCode, RemarkSeverity, RoutedSummary, Verification,
    VerifyOptions, VerifyOutcome,
};
pub use workspace::App;
