//! One method of [`App`] for each thing that a user can ask for.
//!
//! This crate joins the features below it. It never sees the terminal or the environment: it is
//! handed [`Settings`] and a [`Ui`], and returns values.
//! It is internal: the stable surface is the command line and the stored formats.

mod add;
mod advice;
mod approval;
mod authoring;
mod board;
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
mod permits;
mod portrait;
mod probes;
mod receipts;
mod recover;
mod risk;
mod roots;
mod routed_copy;
mod router;
mod run;
mod settings;
mod skill_files;
mod status;
mod tokens;
mod ui;
mod update;
mod verify;
mod workspace;

pub use add::{Add, Listing, Offered};
pub use advice::advice;
pub use approval::{Approval, Report, Verdict};
pub use authoring::{
    Build, Built, Check, Checked, Chunks, Cited, Evidence, Fact, Ingestion, NewBundle, Pack, Packed, Signed, Stepped,
    Write, Written,
};
pub use board::{Board, BoardRow};
pub use compare::{Against, Change, FileChange, FileDiff, Freshness, Outdated, SkillDiff};
pub use doctor::{Checkup, Duplicate, HostCheckup, Trouble};
pub use evolve::{
    Committed, Decide, Decided, Dossier, Feedback, Forgotten, KeptRequest, Overview, Pressed, Propose, REVISION,
    Reported, Shown, Simulate, Simulation, SkillUse, local,
};
pub use history::{LogEntry, LoggedChange};
pub use hook::{HookEvent, UnreadableEvent};
pub use inventory::{Export, HostInfo, Listed, TargetInfo};
pub use permits::{Answer, DecisionFilter, Explained, Granted, Logged, Permits, Question, Ruling};
pub use portrait::{FileText, Portrait};
pub use recover::Recovered;
pub use risk::{Accept, Audit, Audited, AuditedSkill, Baselines, GraphUpdate, Located};
pub use routed_copy::notice_of_moved_edits;
pub use router::{
    Described, Eval, Evaluation, Fetched, Find, Floors, Found, Indexed, Loaded, Match, Part, Router, Served,
};
pub use run::{Ran, Run};
pub use settings::{DatabaseUrl, Environment, Folders, Settings};
pub use skillhold_audit as audit;
pub use skillhold_author as author;
pub use skillhold_evolve as evolution;
pub use skillhold_graph as graph;
pub use skillhold_install as install;
pub use skillhold_permit as permit;
pub use skillhold_probe as probe;
pub use skillhold_route as route;
pub use skillhold_sandbox as sandbox;
pub use skillhold_store::StoredReceipt;
pub use status::{Condition, SkillStatus};
pub use tokens::{Issued, Token};
pub use ui::{Ui, Unattended};
pub use verify::{Cost, HostRun, Live, Observation, Outcome, Remark, Routed, Severity, Topic, Verification, Verify};
pub use workspace::App;
