//! D3FEND: its mappings from ATT&CK, which are SPARQL results, and its ontology, which is JSON-LD.

use serde::Deserialize;
use serde_json::Value;

use super::{date, summary};
use crate::catalogue_data::{CatalogueData, Entity, Relation};
use crate::import::CatalogueRelease;
use crate::{GraphId, IdKind};

#[derive(Deserialize)]
struct Bound {
    value: String,
}

#[derive(Deserialize)]
struct MappingRow {
    off_tech_id: Bound,
    def_tech: Bound,
    def_tech_id: Option<Bound>,
    def_tech_label: Option<Bound>,
    def_tactic_label: Option<Bound>,
}

/// A defence's name in the ontology, from its whole IRI or its short one.
fn fragment(iri: &str) -> String {
    format!("d3f:{}", iri.rsplit(['#', ':']).next().unwrap_or(iri))
}

/// Takes one row. It names its defence by id, or in the bulk file only by an IRI that the ontology explains.
pub(super) fn map(data: &mut CatalogueData, record: &str) -> Option<()> {
    let row: MappingRow = serde_json::from_str(record).ok()?;
    let iri = fragment(&row.def_tech.value);
    data.tactics.extend(row.def_tactic_label.map(|label| (iri.clone(), summary(&label.value))));
    if let Some(id) = row.def_tech_id.and_then(|id| GraphId::of(IdKind::Defence, &id.value))
        && data.iris.insert(iri.clone(), id.clone()).is_none()
    {
        let name = row.def_tech_label.map(|label| summary(&label.value)).unwrap_or_default();
        data.entities.push(Entity::new(id, name, String::new()));
    }
    // It also maps SPARTA's techniques, which have other ids.
    if let Some(technique) = GraphId::of(IdKind::Technique, &row.off_tech_id.value) {
        data.claims.push((technique.to_string(), Relation::DefendedBy, iri));
    }
    Some(())
}

#[derive(Debug, Default)]
pub(super) struct Ontology {
    pub data: CatalogueData,
    pub release: CatalogueRelease,
}

impl Ontology {
    pub(super) fn is_empty(&self) -> bool {
        self.data.entities.is_empty()
    }

    pub(super) fn add(&mut self, record: &str) -> Option<()> {
        /// JSON-LD writes a value bare, in a list, or under `@value`.
        fn text(value: &Value) -> Option<&str> {
            value.as_str().or_else(|| text(value.get("@value").or_else(|| value.get(0))?))
        }
        let node: Value = serde_json::from_str(record).ok()?;
        let get = |key| node.get(key).and_then(text);
        if let Some(version) = get("owl:versionInfo") {
            self.release =
                CatalogueRelease { version: Some(summary(version)), updated: get("d3f:release-date").and_then(date) };
        }
        if let Some(id) = get("d3f:d3fend-id").and_then(|id| GraphId::of(IdKind::Defence, id)) {
            self.data.iris.insert(fragment(get("@id")?), id.clone());
            let [name, definition] =
                ["rdfs:label", "d3f:definition"].map(|key| get(key).map(summary).unwrap_or_default());
            self.data.entities.push(Entity::new(id, name, definition));
        }
        Some(())
    }
}
