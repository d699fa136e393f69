//! `graph query`: what can be asked, and the answer in our own shape.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::Serialize;
use skillhold_model::envelope::{Combine, Envelope, Uuid};
use skillhold_model::text::clipped;
use skillhold_model::{Code, Error, Result};

use crate::catalogue_data::Relation;
use crate::cpe::Cpe;
use crate::package::PackageUrl;
use crate::specialists::{Traversal, TraversalRules};
use crate::{
    AdvisorySummary, Catalogue, ChainLayers, ChainLink, Graph, GraphId, IdKind, QueryIntent, RiskAction, Vulnerability,
    actions,
};

const MOST_OWN_MITIGATIONS: usize = 20;

#[derive(Debug, Clone)]
pub enum QuerySubject {
    Id(GraphId),
    Platform(Box<Cpe>),
    /// NVD's id of one match criterion.
    Criteria(String),
    Package(PackageUrl),
}

impl QuerySubject {
    pub fn parse(typed: &str) -> Result<Self> {
        let text = typed.trim();
        let hint = "give a CVE, CWE, CAPEC, ATT&CK technique or advisory id, a CPE name, \
                    or a package URL such as pkg:pypi/requests@2.30.0";
        let unknown = |why| Error::new(Code::Usage, format!("`{}` {why}", clipped(text, 80))).hint(hint);
        match text.get(..4).map(str::to_lowercase).as_deref() {
            Some("pkg:") => PackageUrl::parse(text).map(Self::Package),
            Some("cpe:") => Ok(Self::Platform(Cpe::parse(text)?.into())),
            _ if Uuid::try_parse(text).is_ok() => Ok(Self::Criteria(text.to_owned())),
            _ => match GraphId::typed(text) {
                Some(id) if id.kind() <= IdKind::Technique => Ok(Self::Id(id)),
                Some(_) => Err(unknown("is where chains end, and starts none")),
                None => Err(unknown("is nothing that the graph can look up")),
            },
        }
    }

    /// Refuses an intent whose specialist cannot start from it.
    pub(crate) fn admit(&self, intent: Option<QueryIntent>) -> Result<()> {
        let kind = if let Self::Id(id) = self { id.kind() } else { IdKind::Cve };
        let needs = match intent {
            Some(QueryIntent::VulnLookup) if kind > IdKind::Cve => {
                "`vuln_lookup` takes a CVE, an advisory, a platform or a package"
            }
            Some(QueryIntent::AttackPath) if kind > IdKind::Pattern => {
                "`attack_path` takes a weakness, or what has one"
            }
            Some(QueryIntent::CoverageMap) if kind != IdKind::Technique => "`coverage_map` takes an ATT&CK technique",
            _ => return Ok(()),
        };
        Err(Error::new(Code::Usage, format!("{needs}, and not {self}")))
    }
}

impl fmt::Display for QuerySubject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Platform(cpe) => cpe.fmt(f),
            Self::Criteria(id) => id.fmt(f),
            Self::Package(package) => package.fmt(f),
        }
    }
}

#[derive(Debug, Clone)]
pub struct GraphQuery {
    /// With none, the whole chain is followed and judged as one.
    pub intent: Option<QueryIntent>,
    pub combine: Combine,
    pub inherit: bool,
    /// The most vulnerabilities or advisories to follow.
    pub limit: usize,
    pub now: Timestamp,
}

impl GraphQuery {
    /// The whole chain, by direct links.
    pub fn usual(limit: usize) -> Self {
        Self { intent: None, combine: Combine::default(), inherit: false, limit, now: Timestamp::now() }
    }
}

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
        let Traversal { found, chain, provenance, confidence } = self.inquire(subject, query, TraversalRules::Own)?;
        let mut names = BTreeMap::new();
        for id in chain.reached.keys() {
            names.extend(self.name(id)?.map(|name| (id.clone(), name)));
        }
        let is_cited =
            |catalogue: &Catalogue| provenance.iter().any(|entry| entry.source() == catalogue.publisher().source);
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
            notices: Catalogue::ALL
                .into_iter()
                .filter(is_cited)
                .map(|catalogue| catalogue.publisher().notice)
                .collect(),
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
