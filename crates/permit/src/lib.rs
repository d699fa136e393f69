//! What may be done, and who said so: definitions, rules, grants, the decision, and its log.
//!
//! This crate does no I/O, asks nobody, and knows nothing of how a decision is enforced.
//! It is internal: the stable surface is the command line and the stored formats.

mod capability;
mod decision;
mod definition;
mod evolution;
mod grant;
pub mod log;
mod permission;
mod policy;
mod request;
#[cfg(test)]
mod tests;

pub use capability::{Domain, Effect, LogMode, PermissionClass, PermissionKind, Privacy};
pub use decision::{Decision, Reason, Verdict, decide};
pub use definition::Definition;
pub use evolution::LearningPolicy;
pub use grant::{Grant, Term};
pub use permission::{PathResolver, Permission, PermissionScope};
pub use policy::{Policy, PolicyRule, RuleOwner, SkillPattern};
pub use request::{AccessRequest, FlaggedFinding, Signature, Subject};
