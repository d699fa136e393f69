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

pub use capability::{Capability, Class};
pub use decision::{Decision, Reason, Request, Subject, Verdict, decide};
pub use definition::{Audit, Definition, Domain, Effect, Privacy};
pub use evolution::Evolution;
pub use grant::{Grant, Term};
pub use permission::{Permission, Places, Scope};
pub use policy::{Author, Policy, Rule, SkillPattern};
pub use signers::Signature;
pub use threshold::Flagged;
