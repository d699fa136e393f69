//! `graph query`: what can be asked, and the answer in our own shape.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::Serialize;
use skillhold_model::envelope::{Combine, Envelope, Uuid};
use skillhold_model::text::clipped;
use skillhold_model::{Code, Error, Result};

use crate::cpe::Cpe;
use crate::package::Package;
use crate::sheet::Relation;
use crate::specialists::{Inquiry, Manner};
use crate::{Action, Advised, Catalogue, Graph, Id, Intent, Kind, Layers, Link, Vulnerability, actions};

const MOST_OWN_MITIGATIONS: usize = 20;

#[derive(Debug, Clone)]
pub enum Subject {
    Id(Id),
    Platform(Box<Cpe>),
    /// NVD's id of one match criterion.
    Criteria(String),
    Package(Package),
}

impl Subject {
    pub fn parse(typed: &str) -> Result<Self> {
        let text = typed.trim();
        let hint = "give a CVE, CWE, CAPEC, ATT&CK technique or advisory id, a CPE name, \
                    or a package URL such as pkg:pypi/requests@2.30.0";
        let unknown = |why| Error::new(Code::Usage, format!("`{}` {why}", clipped(text, 80))).hint(hint);
        match text.get(..4).map(str::to_lowercase).as_deref() {
            Some("pkg:") => Package::parse(text).map(Self::Package),
            Some("cpe:") => Ok(Self::Platform(Cpe::parse(text)?.into())),
            _ if Uuid::try_parse(text).is_ok() => Ok(Self::Criteria(text.to_owned())),
            _ => match Id::typed(text) {
                Some(id) if id.kind() <= Kind::Technique => Ok(Self::Id(id)),
                Some(_) => Err(unknown("is where chains end, and starts none")),
                None => Err(unknown("is nothing that the graph can look up")),
            },
        }
    }

    /// Refuses an intent whose specialist cannot start from it.
    pub(crate) fn admit(&self, intent: Option<Intent>) -> Result<()> {
        let kind = if let Self::Id(id) = self { id.kind() } else { Kind::Cve };
        let needs = match intent {
            Some(Intent::VulnLookup) if kind > Kind::Cve => {
                "`vuln_lookup` takes a CVE, an advisory, a platform or a package"
            }
            Some(Intent::AttackPath) if kind > Kind::Pattern => "`attack_path` takes a weakness, or what has one",
            Some(Intent::CoverageMap) if kind != Kind::Technique => "`coverage_map` takes an ATT&CK technique",
            _ => return Ok(()),
        };
        Err(Error::new(Code::Usage, format!("{needs}, and not {self}")))
    }
}

impl fmt::Display for Subject {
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
pub struct Query {
    /// With none, the whole chain is followed and judged as one.
    pub intent: Option<Intent>,
    pub combine: Combine,
    pub inherit: bool,
    /// The most vulnerabilities or advisories to follow.
    pub limit: usize,
    pub now: Timestamp,
}

impl Query {
    /// The whole chain, by direct links.
    pub fn usual(limit: usize) -> Self {
        Self { intent: None, combine: Combine::default(), inherit: false, limit, now: Timestamp::now() }
    }
}

#[derive(Debug, Serialize)]
pub struct Answer {
    pub id: String,
    /// What the subject is, or why there is nothing.
    pub summary: String,
    pub actions: Vec<Action>,
    pub vulnerabilities: Vec<Vulnerability>,
    pub advisories: Vec<Advised>,
    pub chain: Layers,
    /// The ids in the chain to which only inherited links lead.
    pub inherited: Vec<Id>,
    pub links: Vec<Link>,
    pub names: BTreeMap<Id, String>,
    pub notices: Vec<&'static str>,
}

impl Graph {
    pub fn query(&self, subject: &Subject, query: &Query) -> Result<Envelope<Answer>> {
        subject.admit(query.intent)?;
        let Inquiry { found, chain, provenance, confidence } = self.inquire(subject, query, Manner::Own)?;
        let mut names = BTreeMap::new();
        for id in chain.reached.keys() {
            names.extend(self.name(id)?.map(|name| (id.clone(), name)));
        }
        let is_cited =
            |catalogue: &Catalogue| provenance.iter().any(|entry| entry.source() == catalogue.publisher().source);
        let is_empty = chain.reached.is_empty() && found.vulnerabilities.is_empty() && found.advisories.is_empty();
        let answer = Answer {
            id: subject.to_string(),
            summary: match subject {
                _ if is_empty => self.absence(subject)?,
                Subject::Id(id) => self.detail(id)?.summary,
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

    fn absence(&self, subject: &Subject) -> Result<String> {
        let catalogue = match subject {
            Subject::Id(id) => {
                if let Some(heir) = self.targets(id, Relation::RevokedBy)?.first() {
                    return Ok(format!("{id} is revoked, and {heir} has taken its place."));
                } else if self.cve(id)?.is_some() || self.advisory(id)?.is_some() {
                    return Ok(format!("{id} has been rejected or withdrawn."));
                }
                id.kind().catalogue()
            }
            Subject::Package(_) => Catalogue::Osv,
            Subject::Criteria(_) | Subject::Platform(_) => Catalogue::Nvd,
        };
        Ok(match self.report.edition(catalogue) {
            None => format!("Nothing is known of {subject}: the graph lacks {catalogue}."),
            Some(edition) => {
                let date = edition.updated.map(|date| date.strftime(", as of %F").to_string()).unwrap_or_default();
                format!("What the graph has of {catalogue} holds nothing on {subject}{date}.")
            }
        })
    }
}
