//! What is risky in a skill's files, what they depend on, and what they seem to need. None of it is run.
//!
//! This crate knows nothing of the risk graph, the policy or plans.
//! It is internal: the stable surface is the command line and the stored formats.

mod baseline;
mod cache;
mod causes;
mod code;
mod context;
mod dependencies;
mod file;
mod inspection;
mod js_locks;
mod links;
mod plugin;
mod reach;
mod requirement;
mod rules;
mod scan;
mod source;
#[cfg(test)]
mod tests;
mod text;
mod value;

pub use baseline::Baseline;
pub use cache::AuditCache;
pub use causes::originals;
pub use code::shell_words::shell_commands;
pub use dependencies::prefer_locked;
pub use file::is_page;
pub use inspection::{SkillAudit, inspect};
pub use rules::{AuditRule, RuleRow};
pub use scan::{Dependency, Need};
pub use text::hidden::has_hidden_text;
pub use text::secrets::{has_secret, redacted};
