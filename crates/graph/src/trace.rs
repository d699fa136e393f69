//! The chain of one weakness, in the short form that an audit gives with a finding.

use jiff::Timestamp;
use serde::Serialize;
use skillhold_model::Result;
use skillhold_model::envelope::Hop;

use crate::chain::Chain;
use crate::specialists::hops;
use crate::systems::Found;
use crate::{Action, Catalogue, Graph, Id, Layers};

#[derive(Debug, Serialize)]
pub struct Trace {
    pub name: Option<String>,
    pub chain: Layers,
    /// The first thing to do by each catalogue.
    pub actions: Vec<Action>,
    #[serde(skip)]
    pub hops: Vec<(Hop, bool)>,
}

impl Graph {
    pub fn trace(&self, weakness: &Id) -> Result<Trace> {
        let mut chain = Chain::from([weakness.clone()]);
        chain.add_patterns(self).and_then(|()| chain.add_techniques(self)).and_then(|()| chain.add_defences(self))?;
        let hops = hops(&Found::default(), &chain, Hop::Cwe, Hop::Defence);
        Ok(Trace { name: self.name(weakness)?, actions: self.defences(&chain, 1)?, chain: chain.layers(), hops })
    }
}

impl Trace {
    /// All that can be said of a weakness with no graph.
    pub fn bare(weakness: &Id) -> Self {
        let chain = Chain::from([weakness.clone()]);
        Self {
            name: None,
            chain: chain.layers(),
            actions: Vec::new(),
            hops: hops(&Found::default(), &chain, Hop::Cwe, Hop::Defence),
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = (Catalogue, &Id, Option<Timestamp>)> {
        let Layers { cwe, capec, attack, d3fend, mitigations, detections } = &self.chain;
        [cwe, capec, attack, d3fend, mitigations, detections]
            .into_iter()
            .flatten()
            .map(|id| (id.kind().catalogue(), id, None))
    }
}
