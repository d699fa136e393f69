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
mod signers;
#[cfg(test)]
mod tests;
mod threshold;

pub use capability::{PermissionClass, PermissionKind};
pub use decision::{AccessRequest, Decision, Reason, Subject, Verdict, decide};
pub use definition::{Definition, Domain, Effect, LogMode, Privacy};
pub use evolution::LearningPolicy;
pub use grant::{Grant, Term};
pub use permission::{PathResolver, Permission, PermissionScope};
pub use policy::{Policy, PolicyRule, RuleOwner, SkillPattern};
pub use signers::Signature;
pub use threshold::FlaggedFinding;
