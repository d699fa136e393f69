//! The `data` of each specialist, key for key as KGCS has it. Each object there is closed, so nothing is added.

use serde::Serialize;
use serde_json::{Map, Value, json};
use skillhold_model::Result;

use super::KgcsRequest;
use crate::catalogue_data::Relation;
use crate::chain::Chain;
use crate::records::Configuration;
use crate::specialists::Traversal;
use crate::{Graph, GraphId, IdKind, QueryIntent, QuerySubject, Vulnerability};

/// For `mixed`, the keys of all three side by side.
#[derive(Debug, Serialize)]
pub struct KgcsData(Map<String, Value>);

/// The entries of `object` that have a value: KGCS leaves the others out.
fn present(object: Value) -> Map<String, Value> {
    let Value::Object(entries) = object else { return Map::new() };
    entries.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

fn each<T>(items: impl IntoIterator<Item = T>, shape: impl Fn(T) -> Result<Value>) -> Result<Vec<Map<String, Value>>> {
    items.into_iter().map(|item| shape(item).map(present)).collect()
}

impl KgcsData {
    pub(super) fn of(graph: &Graph, request: &KgcsRequest, Traversal { found, chain, .. }: &Traversal) -> Result<Self> {
        let mut data = Map::new();
        let asks = |intent| [intent, QueryIntent::Mixed].contains(&request.intent);
        if asks(QueryIntent::VulnLookup) {
            let all = each(&found.vulnerabilities, |one| vulnerability(graph, one, &request.subject))?;
            data.insert("vulnerabilities".into(), json!(all));
        }
        if asks(QueryIntent::AttackPath) {
            data.extend(present(offence(graph, chain)?));
        }
        if asks(QueryIntent::CoverageMap) {
            let asked = Some(request.subject.to_string()).filter(|_| request.intent == QueryIntent::CoverageMap);
            data.extend(present(defence(graph, chain, asked)?));
        }
        Ok(Self(data))
    }
}

fn vulnerability(graph: &Graph, one: &Vulnerability, subject: &QuerySubject) -> Result<Value> {
    let id = &one.id;
    // The shape has room for one weakness. The others are in the provenance, and `mixed` follows them all.
    let weakness = each(one.weaknesses.first(), |cause| {
        let abstraction = graph.detail(&cause.id)?.abstraction;
        Ok(json!({ "cweId": cause.id, "name": graph.name(&cause.id)?, "abstraction": abstraction }))
    })?;
    let scores = each(&one.scores, |score| {
        Ok(json!({ "scoreId": format!("{id}_{}", score.version), "version": score.version, "baseScore": score.base }))
    })?;
    let platforms =
        each(&one.platforms, |met| Ok(json!({ "matchCriteriaId": met.match_criteria_id, "cpeUri": met.criteria })))?;
    let resolved = match subject {
        QuerySubject::Platform(cpe) => {
            let [part, vendor, product, version] = [0, 1, 2, 3].map(|at| cpe.attribute(at));
            let uri = cpe.to_string();
            Some(json!([{ "cpeUri": uri, "part": part, "vendor": vendor, "product": product, "version": version }]))
        }
        _ => None,
    };
    let cve = one.record.as_ref().map(|(_, cve)| cve);
    let configurations = each((0..).zip(cve.iter().flat_map(|cve| &cve.configurations)), |(at, all)| {
        configuration(graph, &format!("{id}_{at}"), all)
    })?;
    Ok(json!({
        "cveId": id,
        "published": one.published,
        "lastModified": one.modified,
        "source": cve.map(|cve| &cve.source),
        "scores": scores,
        "weakness": weakness.first(),
        "platforms": (!platforms.is_empty()).then_some(platforms),
        "resolvedPlatforms": resolved,
        "applicability": (!configurations.is_empty()).then(|| json!({ "configurations": configurations })),
    }))
}

fn configuration(graph: &Graph, id: &str, all: &Configuration<i64>) -> Result<Value> {
    let nodes = each((0..).zip(&all.nodes), |(at, node)| {
        let criteria = each((0..).zip(&node.leaves), |(index, (row, is_vulnerable))| {
            let mut leaf = present(json!(graph.criteria(*row)?));
            leaf.extend(present(json!({ "vulnerable": is_vulnerable, "matchIndex": index })));
            Ok(leaf.into())
        })?;
        let id = format!("{id}_{at}");
        Ok(json!({ "vcnId": id, "operator": node.operator, "negate": node.negate, "criteria": criteria }))
    })?;
    Ok(json!({ "vcId": id, "operator": all.operator, "negate": all.negate, "nodes": nodes }))
}

fn offence(graph: &Graph, chain: &Chain) -> Result<Value> {
    let reached = chain.of(IdKind::Technique);
    let techniques = each(&reached, |id| {
        let tactics = graph.targets(id, Relation::PartOf)?;
        let tactics = tactics.iter().filter_map(|tactic| graph.name(tactic).transpose()).collect::<Result<Vec<_>>>()?;
        let is_under = |other: &GraphId| other.parent_technique().as_ref() == Some(id);
        let ways = chain.mappings.iter().filter(|way| way.technique == *id || is_under(&way.technique));
        let mut patterns = Vec::from_iter(ways.map(|way| &way.pattern));
        patterns.dedup();
        Ok(json!({
            "id": id,
            "name": graph.name(id)?,
            "tactic": tactics.first(),
            "tactics": tactics,
            "capec": patterns,
            "subtechniques": Vec::from_iter(reached.iter().filter(|other| is_under(other))),
            "parent_technique": id.parent_technique(),
        }))
    })?;
    let causes = chain.links.iter().filter(|link| link.from.kind() == IdKind::Weakness);
    let paths =
        causes.flat_map(|link| chain.mappings.iter().filter(|way| way.pattern == link.to).map(|way| (&link.from, way)));
    let paths = each(paths, |(weakness, way)| {
        Ok(json!({
            "weakness_id": weakness,
            "attack_pattern_id": way.pattern,
            "technique_id": way.technique,
            "mapping_type": if way.depth == 0 { "direct" } else { "inherited_via_parent_capec" },
            "mapped_attack_pattern_id": way.through,
            "hierarchy_depth": way.depth,
        }))
    })?;
    Ok(json!({ "techniques": techniques, "attack_paths": paths }))
}

/// ATT&CK's detection strategies stand where KGCS has CAR. Its mitigations have no key, and are in the provenance.
fn defence(graph: &Graph, chain: &Chain, technique: Option<String>) -> Result<Value> {
    let mitigations = each(chain.of(IdKind::Defence), |id| Ok(json!({ "name": graph.name(&id)?, "d3fendId": id })))?;
    let detections =
        each(chain.of(IdKind::Detection), |id| Ok(json!({ "title": graph.name(&id)?, "analyticId": id })))?;
    let summary = json!({
        "total_mitigations": mitigations.len(),
        "total_detections": detections.len(),
        "total_deceptions": 0,
        "total_engagements": 0,
        "has_coverage": mitigations.len() + detections.len() > 0,
    });
    Ok(json!({
        "technique_id": technique,
        "mitigations": mitigations,
        "detections": detections,
        "deceptions": [],
        "engagements": [],
        "summary": summary,
    }))
}
