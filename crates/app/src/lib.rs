//! The services behind the commands. Each is a module with one job, whose functions are handed a [`Context`].
//!
//! A service uses only those that `docs/architecture.md` lists before it. None sees the terminal or the environment.
//! This crate is internal: the stable surface is the command line and the stored formats.
//!
//! [`Context`]: context::Context

pub mod activity;
pub mod advice;
pub mod auditor;
pub mod authoring;
pub mod background;
pub mod context;
pub mod dashboard;
pub mod discovery;
pub mod hook;
pub mod installer;
pub mod inventory;
pub mod learner;
pub mod permits;
pub mod router;
pub mod runner;
mod sources;
pub mod storage;
pub mod team;
mod token_store;
pub mod transcripts;
pub mod usage;
pub mod verifier;
