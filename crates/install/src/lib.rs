//! Installing: sources, hosts and other targets, the manifest and the lock, plans, and the transaction.
//!
//! Deciding and doing are apart. Everything up to a [`Proposal`] writes only to the cache, and
//! only [`Site`] writes users' files or uploads. Nothing here prints or asks.
//! This crate is internal: the stable surface is the command line and the stored formats.

mod catalog;
mod compiled;
pub mod connection;
mod hosts;
mod key_file;
mod lockfile;
mod manifest;
mod merge;
mod network;
pub mod npm;
mod package;
mod plan;
mod request;
mod resemblance;
mod resolve;
mod scope;
mod source;
mod state;
mod succession;
mod survey;
mod targets;
mod text_file;
mod transaction;

pub use catalog::{Candidate, Catalog, PassedOver};
pub use compiled::{Compiled, Compiler};
pub use hosts::habits::{Measures, mistreatment};
pub use hosts::{Host, Hosts, Machine, VARIABLES};
pub use key_file::is_evidently_public;
pub use lockfile::{Brief, Lock, Locked, Pin};
pub use manifest::Manifest;
pub use merge::Side;
pub use network::Network;
pub use package::{Package, skill_file};
pub use plan::{
    Action, Edits, Exported, Goal, History, Inherited, Mutation, Plan, Planner, Policy, Problem, Proposal, Step, Verb,
    Want, Warning, Wiring,
};
pub use request::{Request, Selector};
pub use resolve::{Latest, Resolver};
pub use scope::{LOCK, Layout, MANIFEST, Scope, ScopeKind, as_written, holder_of, locate, real_path, repository_top};
pub use source::{
    Commit, Customs, Delivery, Fetcher, Location, Snapshot, Source, Subscription, download, may_be_cloned,
    mirror_folder, mirrors_in, mirrors_lock, staged_texts,
};
pub use state::State;
pub use succession::{Heirs, fate};
pub use survey::{Spot, Survey, Tenure};
pub use targets::{Access, Apis, Endpoint, Outlet, Place, Provider, SkillsApi, Target};
pub use transaction::{Failure, Sent, Site};

/// Hears what long work is doing.
pub trait Progress: Sync + std::fmt::Debug {
    /// What is being done now. It replaces the message before it.
    fn working(&self, message: &str);
    /// Work has stopped until something else, such as another process, has finished.
    fn waiting_for(&self, what: &str);
}
