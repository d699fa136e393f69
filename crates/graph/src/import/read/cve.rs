//! A CVE as NVD 2.0 has it, and as the CVE List has it in CVE JSON 5.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{date, summary};
use crate::records::{
    ClaimRole, Configuration, Criteria, Cve, CveWeakness, CvssScore, LogicalOperator, PlatformCondition, WeaknessClaim,
};
use crate::report::{DropReason, Dropped};
use crate::{Catalogue, GraphId, IdKind};

const CVSS_VERSIONS: [&str; 4] = ["2.0", "3.0", "3.1", "4.0"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Text {
    lang: String,
    value: String,
    cwe_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cvss {
    version: String,
    base_score: f64,
    vector_string: Option<String>,
}

#[derive(Deserialize)]
struct NvdItem {
    cve: Nvd,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Nvd {
    id: String,
    source_identifier: Option<String>,
    published: String,
    last_modified: String,
    vuln_status: String,
    descriptions: Vec<Text>,
    metrics: BTreeMap<String, Vec<CvssMetric>>,
    weaknesses: Vec<Weakness>,
    configurations: Vec<ConfigurationNode>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CvssMetric {
    r#type: String,
    cvss_data: Option<Cvss>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Weakness {
    source: String,
    r#type: String,
    description: Vec<Text>,
}

/// A configuration, or one of its nodes.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ConfigurationNode {
    operator: LogicalOperator,
    negate: bool,
    nodes: Vec<ConfigurationNode>,
    cpe_match: Vec<Leaf>,
}

#[derive(Deserialize)]
struct Leaf {
    vulnerable: bool,
    #[serde(flatten)]
    criteria: Criteria,
}

pub(super) fn of_nvd(record: &str, dropped: &mut Dropped) -> Option<Cve> {
    let NvdItem { cve } = serde_json::from_str(record).ok()?;
    let mut metrics = Vec::from_iter(cve.metrics.into_values().flatten());
    metrics.sort_by_key(|metric| metric.r#type != "Primary");
    let claims = cve.weaknesses.iter().flat_map(|weakness| {
        let role = match &weakness.source {
            source if source == "nvd@nist.gov" => ClaimRole::Nvd,
            source if Some(source) == cve.source_identifier.as_ref() => ClaimRole::Cna,
            _ => ClaimRole::Adp,
        };
        let claim =
            move || WeaknessClaim { source: weakness.source.clone(), role, primary: weakness.r#type == "Primary" };
        weakness.description.iter().map(move |text| (text.value.as_str(), claim()))
    });
    let condition = |node: ConfigurationNode| PlatformCondition {
        operator: node.operator,
        negate: node.negate,
        leaves: node.cpe_match.into_iter().map(|leaf| (leaf.criteria, leaf.vulnerable)).collect(),
    };
    let configuration = |all: ConfigurationNode| Configuration {
        operator: all.operator,
        negate: all.negate,
        nodes: all.nodes.into_iter().map(condition).collect(),
    };
    Some(Cve {
        id: GraphId::of(IdKind::Cve, &cve.id)?,
        published: date(&cve.published),
        modified: date(&cve.last_modified),
        is_rejected: cve.vuln_status.starts_with("Reject"),
        summary: english(&cve.descriptions),
        scores: scores(metrics.into_iter().filter_map(|metric| metric.cvss_data), Catalogue::Nvd, dropped),
        causes: causes(claims, Catalogue::Nvd, dropped),
        configurations: cve.configurations.into_iter().map(configuration).collect(),
        source: cve.source_identifier,
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Cve5Record {
    cve_metadata: Metadata,
    #[serde(default)]
    containers: Containers,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    cve_id: String,
    state: String,
    #[serde(alias = "shortName")]
    assigner_short_name: Option<String>,
    date_published: String,
    date_updated: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Containers {
    cna: Container,
    adp: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    provider_metadata: Metadata,
    descriptions: Vec<Text>,
    problem_types: Vec<Container>,
    metrics: Vec<CvssMetrics>,
}

#[derive(Deserialize)]
struct CvssMetrics {
    #[serde(rename = "cvssV2_0")]
    v2: Option<Cvss>,
    #[serde(rename = "cvssV3_0")]
    v30: Option<Cvss>,
    #[serde(rename = "cvssV3_1")]
    v31: Option<Cvss>,
    #[serde(rename = "cvssV4_0")]
    v4: Option<Cvss>,
}

/// Its products are mostly free text, and are not read.
pub(super) fn of_list(record: Cve5Record, dropped: &mut Dropped) -> Option<Cve> {
    let Cve5Record { cve_metadata: about, containers } = record;
    let summary = english(&containers.cna.descriptions);
    let others = containers.adp.into_iter().map(|adp| (ClaimRole::Adp, adp));
    let all = Vec::from_iter([(ClaimRole::Cna, containers.cna)].into_iter().chain(others));
    let claims = all.iter().flat_map(|&(role, ref container)| {
        let source = container.provider_metadata.assigner_short_name.as_deref().unwrap_or_default();
        let texts = container.problem_types.iter().flat_map(|kind| &kind.descriptions);
        let ids = texts.filter_map(|text| text.cwe_id.as_deref());
        ids.map(move |id| (id, WeaknessClaim { source: source.to_owned(), role, primary: role == ClaimRole::Cna }))
    });
    let causes = causes(claims, Catalogue::Cve5, dropped);
    let metrics = all.into_iter().flat_map(|(_, container)| container.metrics);
    let published = date(&about.date_published);
    Some(Cve {
        id: GraphId::of(IdKind::Cve, &about.cve_id)?,
        source: about.assigner_short_name,
        published,
        modified: date(&about.date_updated).or(published),
        is_rejected: about.state == "REJECTED",
        summary,
        scores: scores(metrics.flat_map(|one| [one.v2, one.v30, one.v31, one.v4]).flatten(), Catalogue::Cve5, dropped),
        causes,
        configurations: Vec::new(),
    })
}

fn english(texts: &[Text]) -> String {
    let text = texts.iter().find(|text| text.lang.starts_with("en")).or(texts.first());
    text.map(|text| summary(&text.value)).unwrap_or_default()
}

/// The first score of each version of CVSS. Versions are never merged.
fn scores(all: impl Iterator<Item = Cvss>, feed: Catalogue, dropped: &mut Dropped) -> Vec<CvssScore> {
    let mut scores = BTreeMap::new();
    for Cvss { version, base_score: base, vector_string: vector } in all {
        if (0.0..=10.0).contains(&base) && CVSS_VERSIONS.contains(&version.as_str()) {
            scores.entry(version.clone()).or_insert(CvssScore { version, base, vector });
        } else {
            dropped.count(feed, DropReason::BadScore);
        }
    }
    scores.into_values().collect()
}

fn causes<'a>(
    claims: impl Iterator<Item = (&'a str, WeaknessClaim)>,
    feed: Catalogue,
    dropped: &mut Dropped,
) -> Vec<CveWeakness> {
    let mut claimed = BTreeMap::<GraphId, Vec<WeaknessClaim>>::new();
    for (text, claim) in claims {
        match GraphId::of(IdKind::Weakness, text).map(|id| claimed.entry(id).or_default()) {
            Some(claims) if !claims.contains(&claim) => claims.push(claim),
            Some(_) => {}
            None => dropped.count(feed, DropReason::PlaceholderCwe),
        }
    }
    let mut causes = Vec::from_iter(claimed.into_iter().map(|(id, claims)| CveWeakness { id, claims }));
    causes.sort_by_key(|cause| !cause.claims.iter().any(|claim| claim.primary));
    causes
}
