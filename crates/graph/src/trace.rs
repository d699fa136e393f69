//! The chain of one weakness, in the short form that an audit gives with a finding.

use jiff::Timestamp;
use serde::Serialize;
use skillhold_model::Result;
use skillhold_model::envelope::ChainHop;

use crate::chain::Chain;
use crate::specialists::hops;
use crate::systems::FoundFlaws;
use crate::{Catalogue, ChainLayers, Graph, GraphId, RiskAction};

#[derive(Debug, Serialize)]
pub struct Trace {
    pub name: Option<String>,
    pub chain: ChainLayers,
    /// The first thing to do by each catalogue.
    pub actions: Vec<RiskAction>,
    #[serde(skip)]
    pub hops: Vec<(ChainHop, bool)>,
}

impl Graph {
    pub fn trace(&self, weakness: &GraphId) -> Result<Trace> {
        let mut chain = Chain::from([weakness.clone()]);
        chain.add_patterns(self).and_then(|()| chain.add_techniques(self)).and_then(|()| chain.add_defences(self))?;
        Ok(Trace { name: self.name(weakness)?, actions: self.defences(&chain, 1)?, ..Trace::of(&chain) })
    }
}

impl Trace {
    /// All that can be said of a weakness with no graph.
    pub fn bare(weakness: &GraphId) -> Self {
        Self::of(&Chain::from([weakness.clone()]))
    }

    fn of(chain: &Chain) -> Self {
        let hops = hops(&FoundFlaws::default(), chain, ChainHop::Cwe, ChainHop::Defence);
        Self { name: None, chain: chain.layers(), actions: Vec::new(), hops }
    }

    pub fn ids(&self) -> impl Iterator<Item = (Catalogue, &GraphId, Option<Timestamp>)> {
        let ChainLayers { cwe, capec, attack, d3fend, mitigations, detections } = &self.chain;
        let ids = [cwe, capec, attack, d3fend, mitigations, detections].into_iter().flatten();
        ids.map(|id| (id.kind().catalogue(), id, None))
    }
}
