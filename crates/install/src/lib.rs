//! Installing: sources, hosts and other targets, the manifest and the lock, plans, and the transaction.
//!
//! Deciding and doing are apart. Everything up to a [`Proposal`] writes only to the cache, and
//! only [`Transaction`] writes users' files or uploads. Nothing here prints or asks.
//! This crate is internal: the stable surface is the command line and the stored formats.

mod adopt;
mod age;
mod catalog;
mod checkout;
mod choices;
mod compiled;
pub mod connection;
mod dependencies;
mod discovery;
mod endpoint;
mod fetch;
mod git;
mod hosts;
mod http_client;
mod instructions;
mod key_file;
mod live;
mod lockfile;
mod manifest;
mod merge;
mod network;
pub mod npm;
mod package;
mod patch;
mod placement;
mod plan;
mod plugin;
mod problem;
mod proxy;
mod references;
mod request;
mod resemblance;
mod resolve;
mod retry;
mod scan;
mod scope;
mod source;
mod state;
mod targets;
mod text_file;
mod transaction;

pub use adopt::{Adopter, HostPlugin, Unmanaged};
pub use age::Waiting;
pub use catalog::{Candidate, Catalog, DuplicateSkill, Extent, PluginOffer, Successors, fate};
pub use checkout::as_installed_copy;
pub use choices::{Choices, Groups};
pub use compiled::{Compiled, Compiler};
pub use dependencies::{Linker, reachable};
pub use discovery::{RegistryAnswer, RegistryEntry, RegistrySearch, SkillRegistry};
pub use endpoint::{ApiAccess, Apis, Endpoint, Provider};
pub use fetch::{
    ArchivePolicy, ConditionalDownload, Downloaded, Fetcher, PublishedFolder, Snapshot, VENDOR, download,
    mirror_folder, mirrors_in, mirrors_lock, package_folder, packages_in,
};
pub use git::{
    Commit, GitHooks, common_folder, git_folder, ignore_rule, line_in, may_be_cloned, repository_folder, staged_texts,
    tracks, unignored,
};
pub use hosts::limits::{SkillSizes, mistreatment};
pub use hosts::{ExportLocation, Host, Hosts, Machine, Target, VARIABLES};
pub use http_client::{http_agent, read_proxies_with};
pub use key_file::is_evidently_public;
pub use live::Liveness;
pub use lockfile::{Lock, LockEntry, LockSummary, Pin, read_lock};
pub use manifest::Manifest;
pub use merge::MergeSide;
pub use network::Network;
pub use package::{Package, skill_file};
pub use patch::{PATCHES, Patch, without_private_files};
pub use plan::{
    ConnectPlanner, EditsFate, Exported, ExtraContent, ExtraFile, Extras, Goal, Inherited, Mutation, OperationHistory,
    PatchGoal, Plan, PlanAction, PlanOptions, PlanStep, Planner, Proposal, Verb, WantedSkill, Warning,
};
pub use plugin::{OwnedPath, PLUGIN_MANIFEST, PartKind, PlannedPart, Plugin};
pub use problem::Problem;
pub use references::References;
pub use request::{Selector, SkillRequest};
pub use resolve::{Latest, Resolver};
pub use scan::{DiskScan, PathState, ScannedPath};
pub use scope::{LOCK, Layout, MANIFEST, Scope, ScopeKind, as_written, holder_of, locate, real_path, repository_top};
pub use source::{Location, PackageRegistry, RegistryPackage, Source};
pub use state::State;
pub use targets::{ExportTarget, SkillsApi};
pub use transaction::{SentUploads, Transaction, TransactionError};

/// Receives progress reports from long work.
pub trait Progress: Sync + std::fmt::Debug {
    /// What is being done now. It replaces the message before it.
    fn working(&self, message: &str);
    /// Work has stopped until something else, such as another process, has finished.
    fn waiting_for(&self, what: &str);
}
