//! The risk graph: from a package or a platform through CVE, CWE, CAPEC and ATT&CK to a defence.
//!
//! It is one SQLite file in the cache, which an [`Import`] replaces whole. This crate knows nothing of skills or
//! the network. It is internal: the stable surface is the command line and its JSON.

mod actions;
mod answer;
mod catalogue;
mod chain;
mod cpe;
mod database;
mod flaws;
mod id;
mod import;
pub mod kgcs;
mod package;
mod read;
mod records;
mod report;
mod sheet;
mod specialists;
mod systems;
mod trace;

pub use actions::{Action, Basis};
pub use answer::{Answer, Query, Subject};
pub use catalogue::{Catalogue, Publisher};
pub use chain::{Inheritance, Layers, Link};
pub use database::Graph;
pub use flaws::{Exposure, Flaw, admits};
pub use id::{Id, Kind};
pub use import::{Import, Validators};
pub use report::{Edition, Report};
pub use specialists::Intent;
pub use systems::{Advised, Vulnerability};
pub use trace::Trace;
