//! The answer to `graph query`, in our own shape.

use std::collections::BTreeMap;

use serde::Serialize;
use skillhold_model::Result;
use skillhold_model::envelope::{Envelope, Uuid};

use crate::catalogue_data::Relation;
use crate::specialists::{Traversal, TraversalRules};
use crate::{
    AdvisorySummary, Catalogue, ChainLayers, ChainLink, Graph, GraphId, GraphQuery, QuerySubject, RiskAction,
    Vulnerability, actions,
};

const MOST_OWN_MITIGATIONS: usize = 20;

#[derive(Debug, Serialize)]
pub struct GraphAnswer {
    pub id: String,
    /// What the subject is, or why there is nothing.
    pub summary: String,
    pub actions: Vec<RiskAction>,
    pub vulnerabilities: Vec<Vulnerability>,
    pub advisories: Vec<AdvisorySummary>,
    pub chain: ChainLayers,
    /// The ids in the chain to which only inherited links lead.
    pub inherited: Vec<GraphId>,
    pub links: Vec<ChainLink>,
    pub names: BTreeMap<GraphId, String>,
    pub notices: Vec<&'static str>,
}

impl Graph {
    pub fn query(&self, subject: &QuerySubject, query: &GraphQuery) -> Result<Envelope<GraphAnswer>> {
        subject.admit(query.intent)?;
        let Traversal { found, chain, provenance, confidence } = self.traverse(subject, query, TraversalRules::Own)?;
        let mut names = BTreeMap::new();
        for id in chain.reached.keys() {
            names.extend(self.name(id)?.map(|name| (id.clone(), name)));
        }
        let publishers = Catalogue::ALL.into_iter().map(Catalogue::publisher);
        let cited = publishers.filter(|publisher| provenance.iter().any(|entry| entry.source() == publisher.source));
        let is_empty = chain.reached.is_empty() && found.vulnerabilities.is_empty() && found.advisories.is_empty();
        let answer = GraphAnswer {
            id: subject.to_string(),
            summary: match subject {
                _ if is_empty => self.absence(subject)?,
                QuerySubject::Id(id) => self.detail(id)?.summary,
                _ => String::new(),
            },
            actions: [actions::fixes(subject, &found), self.defences(&chain, MOST_OWN_MITIGATIONS)?].concat(),
            vulnerabilities: found.vulnerabilities,
            advisories: found.advisories,
            chain: chain.layers(),
            inherited: chain.inherited().cloned().collect(),
            links: Vec::from_iter(chain.links),
            names,
            notices: cited.map(|publisher| publisher.notice).collect(),
        };
        Ok(Envelope::traced(Uuid::new_v4(), answer, provenance, confidence))
    }

    fn absence(&self, subject: &QuerySubject) -> Result<String> {
        let catalogue = match subject {
            QuerySubject::Id(id) => {
                if let Some(successor) = self.targets(id, Relation::RevokedBy)?.first() {
                    return Ok(format!("{id} is revoked, and {successor} has taken its place."));
                } else if self.cve(id)?.is_some() || self.advisory(id)?.is_some() {
                    return Ok(format!("{id} has been rejected or withdrawn."));
                }
                id.kind().catalogue()
            }
            QuerySubject::Package(_) => Catalogue::Osv,
            QuerySubject::Criteria(_) | QuerySubject::Platform(_) => Catalogue::Nvd,
        };
        Ok(match self.report.info(catalogue) {
            None => format!("Nothing is known of {subject}: the graph lacks {catalogue}."),
            Some(info) => {
                let date = info.updated.map(|date| date.strftime(", as of %F").to_string()).unwrap_or_default();
                format!("What the graph has of {catalogue} holds nothing on {subject}{date}.")
            }
        })
    }
}
