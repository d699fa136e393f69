//! The risk graph: from a package or a platform through CVE, CWE, CAPEC and ATT&CK to a defence.
//!
//! It is one SQLite file in the cache, which a [`GraphImport`] replaces whole. This crate knows nothing of skills or
//! the network. It is internal: the stable surface is the command line and its JSON.

mod actions;
mod answer;
mod catalogue;
mod catalogue_data;
mod chain;
mod cpe;
mod database;
mod flaws;
mod id;
mod import;
pub mod kgcs;
mod malware;
mod package;
mod query;
mod records;
mod report;
mod specialists;
mod systems;
mod trace;

pub use actions::{ActionSource, RiskAction};
pub use answer::GraphAnswer;
pub use catalogue::{Catalogue, Publisher};
pub use chain::{ChainLayers, ChainLink, Inheritance};
pub use database::Graph;
pub use flaws::{Exposure, Flaw, admits};
pub use id::{GraphId, IdKind};
pub use import::{GraphImport, Validators};
pub use malware::{Malware, MalwareExtent};
pub use query::{GraphQuery, QueryIntent, QuerySubject};
pub use report::{CatalogueInfo, FailedDownload, GraphReport};
pub use systems::{AdvisorySummary, Vulnerability};
pub use trace::Trace;
