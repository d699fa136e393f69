//! What the graph keeps of each record of the large feeds.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillhold_model::risk::{Ecosystem, Severity};

use crate::GraphId;
use crate::malware::MalwareOrigin;

/// `Criterion` is a match criterion itself, or in the database its row.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Cve<Criterion = Criteria> {
    pub id: GraphId,
    pub source: Option<String>,
    pub published: Option<Timestamp>,
    pub modified: Option<Timestamp>,
    pub is_rejected: bool,
    pub summary: String,
    pub scores: Vec<CvssScore>,
    /// One for each CWE, those that a source calls primary first.
    pub causes: Vec<CveWeakness>,
    pub configurations: Vec<Configuration<Criterion>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CvssScore {
    pub version: String,
    pub base: f64,
    pub vector: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CveWeakness {
    pub id: GraphId,
    pub claims: Vec<WeaknessClaim>,
}

/// One source's word that a CVE has a weakness.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WeaknessClaim {
    pub source: String,
    pub role: ClaimRole,
    pub primary: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimRole {
    Nvd,
    Cna,
    Adp,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum LogicalOperator {
    And,
    #[default]
    Or,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Configuration<Criterion> {
    pub operator: LogicalOperator,
    pub negate: bool,
    pub nodes: Vec<PlatformCondition<Criterion>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PlatformCondition<Criterion> {
    pub operator: LogicalOperator,
    pub negate: bool,
    /// Each with whether it is the vulnerable part, and not only what that runs on.
    pub leaves: Vec<(Criterion, bool)>,
}

/// A CPE name with a range of versions, in NVD's own field names.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Criteria {
    pub match_criteria_id: String,
    pub criteria: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version_start_including: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version_start_excluding: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version_end_including: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version_end_excluding: Option<String>,
}

impl<Criterion> Cve<Criterion> {
    /// What it affects: each vulnerable leaf that nothing negates, and whether that needs another platform beside it.
    pub(crate) fn affected(&self) -> impl Iterator<Item = (&Criterion, bool)> {
        self.configurations.iter().filter(|all| !all.negate).flat_map(|all| {
            let is_joint = all.operator == LogicalOperator::And && all.nodes.len() > 1;
            all.nodes.iter().filter(|node| !node.negate).flat_map(move |node| {
                let is_joint = is_joint || (node.operator == LogicalOperator::And && node.leaves.len() > 1);
                node.leaves.iter().filter(|(_, is_vulnerable)| *is_vulnerable).map(move |(leaf, _)| (leaf, is_joint))
            })
        })
    }

    /// By the newest version of CVSS that has scored it.
    pub(crate) fn severity(&self) -> Option<Severity> {
        let newest = self.scores.iter().max_by_key(|score| &score.version)?;
        let severity = Severity::of_cvss(newest.base);
        Some(if newest.version == "2.0" { severity.min(Severity::High) } else { severity })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Advisory {
    pub id: GraphId,
    pub modified: Option<Timestamp>,
    pub is_withdrawn: bool,
    pub aliases: Vec<GraphId>,
    pub summary: String,
    pub severity: Option<Severity>,
    pub weaknesses: Vec<GraphId>,
    /// Only for malware. A graph that Skillhold 0.1.0 made has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<MalwareOrigin>,
}

impl Advisory {
    /// Whether the releases that it lists are malicious, and not merely flawed.
    pub(crate) fn is_malware(&self) -> bool {
        self.id.as_str().starts_with("MAL-") || self.weaknesses.iter().any(|id| id.as_str() == "CWE-506")
    }
}

/// The versions of one package that an advisory is about.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Affected {
    pub ecosystem: Ecosystem,
    pub name: String,
    pub versions: Vec<String>,
    pub ranges: Vec<Vec<RangeEvent>>,
    /// Where a range has no end, GitHub's word on how far it is known to reach, such as `< 0.19.3`.
    pub known: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RangeEvent {
    Introduced(String),
    Fixed(String),
    LastAffected(String),
    Limit(String),
}

/// An entry of KEV.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Exploited {
    pub name: String,
    pub added: Option<String>,
    pub due: Option<String>,
    pub action: String,
    pub ransomware: bool,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Epss {
    pub probability: f64,
    pub percentile: f64,
}
