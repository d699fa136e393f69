//! What a graph holds, and what an import left out of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillhold_model::Error;
use skillhold_model::envelope::{Confidence, Envelope, Provenance, Uuid};

use crate::Catalogue;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct GraphReport {
    #[serde(skip_deserializing)]
    pub path: PathBuf,
    pub catalogues: Vec<CatalogueInfo>,
    pub nodes: BTreeMap<String, usize>,
    pub edges: BTreeMap<String, usize>,
    /// What the last import read and did not take, and what the shape rules keep out of the whole graph.
    pub dropped: Vec<DroppedRecords>,
    /// How many documents it read, and the files that were no catalogue.
    pub documents: usize,
    pub skipped: Vec<String>,
    /// What an update could not get. The graph has of it what it had before.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<FailedDownload>,
}

#[derive(Debug, Clone, Serialize)]
pub struct FailedDownload {
    pub catalogue: Catalogue,
    #[serde(flatten)]
    pub error: Error,
}

/// One catalogue, as the graph has it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CatalogueInfo {
    pub name: Catalogue,
    pub version: Option<String>,
    /// Its own date, or that of its newest record.
    pub updated: Option<Timestamp>,
    pub notice: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DroppedRecords {
    pub catalogue: Catalogue,
    pub reason: DropReason,
    pub count: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DropReason {
    Malformed,
    Retired,
    Superseded,
    RepeatedId,
    BadScore,
    PlaceholderCwe,
    UnknownCwe,
    OtherEcosystem,
    BadVersion,
    WrongKind,
    DeadEnd,
    NoTactic,
    NoSingleParent,
    NoOntology,
}

impl DropReason {
    /// What to call one that was dropped for this reason, and several.
    pub fn words(self) -> [&'static str; 2] {
        match self {
            Self::Malformed => ["malformed"; 2],
            Self::Retired => ["rejected, withdrawn, revoked or deprecated"; 2],
            Self::Superseded => ["replaced by a newer or equal record"; 2],
            Self::RepeatedId => ["with a repeated id"; 2],
            Self::BadScore => ["score out of range", "scores out of range"],
            Self::PlaceholderCwe => ["placeholder for a CWE", "placeholders for a CWE"],
            Self::UnknownCwe => {
                ["link to a CWE category or to no live weakness", "links to a CWE category or to no live weakness"]
            }
            Self::OtherEcosystem => ["package outside PyPI and npm", "packages outside PyPI and npm"],
            Self::BadVersion => ["range whose versions cannot be read", "ranges whose versions cannot be read"],
            Self::WrongKind => ["link between the wrong kinds", "links between the wrong kinds"],
            Self::DeadEnd => ["link to or from what is not live", "links to or from what is not live"],
            Self::NoTactic => ["technique with no tactic", "techniques with no tactic"],
            Self::NoSingleParent => ["sub-technique with no single parent", "sub-techniques with no single parent"],
            Self::NoOntology => {
                ["link that needs D3FEND's ontology, d3fend.json", "links that need D3FEND's ontology, d3fend.json"]
            }
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Dropped(BTreeMap<(Catalogue, DropReason), usize>);

impl Dropped {
    pub(crate) fn count(&mut self, catalogue: Catalogue, why: DropReason) {
        self.add(catalogue, why, 1);
    }

    pub(crate) fn add(&mut self, catalogue: Catalogue, why: DropReason, count: usize) {
        *self.0.entry((catalogue, why)).or_default() += count;
    }

    pub(crate) fn list(&self) -> Vec<DroppedRecords> {
        let loss = |(&(catalogue, reason), &count)| DroppedRecords { catalogue, reason, count };
        self.0.iter().map(loss).filter(|loss| loss.count > 0).collect()
    }
}

impl GraphReport {
    pub(crate) fn info(&self, catalogue: Catalogue) -> Option<&CatalogueInfo> {
        self.catalogues.iter().find(|info| info.name == catalogue)
    }

    /// All that is in a graph has passed the shape rules.
    pub fn into_envelope(self, now: Timestamp) -> Envelope<Self> {
        let cite = |info: &CatalogueInfo| {
            let id = info.version.clone().unwrap_or_else(|| info.name.publisher().word.to_owned());
            Provenance::new(info.name.publisher().source, id, []).at(info.updated)
        };
        let provenance = Vec::from_iter(self.catalogues.iter().map(cite));
        let confidence = Confidence::of_shapes(self.nodes.values().sum()).aged(&provenance, now);
        Envelope::traced(Uuid::new_v4(), self, provenance, confidence)
    }
}
