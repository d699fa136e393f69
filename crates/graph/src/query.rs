//! What can be asked of the graph.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillhold_model::envelope::{Combine, Uuid};
use skillhold_model::text::clipped;
use skillhold_model::{Result, err};

use crate::cpe::Cpe;
use crate::package::PackageUrl;
use crate::{GraphId, IdKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueryIntent {
    VulnLookup,
    AttackPath,
    CoverageMap,
    Mixed,
}

#[derive(Debug, Clone, derive_more::Display)]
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
        let unknown = |why| err!(Usage, "`{}` {why}", clipped(text, 80)).hint(hint);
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
        Err(err!(Usage, "{needs}, and not {self}"))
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
