//! Authoring: checks of skills, capability bundles with their lifecycle and compiler, packing and signing.
//!
//! It reads an author's folder and returns findings and files as values. It writes nothing, and
//! knows nothing of locks, hosts or the router.
//! This crate is internal: the stable surface is the command line and the stored formats.

pub mod ard_catalogue;
pub mod bundle;
pub mod check;
mod collisions;
mod finding;
mod markdown;
pub mod pack;
pub mod signature;
pub mod source;
mod spec;
pub mod starter;
mod tree;
mod words;

pub use finding::{CheckFinding, CheckRule, CheckSeverity};
pub use tree::{FileEdits, FileTree};
