//! CAPEC and ATT&CK, which both come as STIX bundles.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Deserialize;
use skillhold_model::{Result, limits};

use super::{date, summary};
use crate::catalogue_data::{CatalogueData, Entity, Relation, StatedEdge};
use crate::import::CatalogueRelease;
use crate::report::{DropReason, Dropped};
use crate::{Catalogue, GraphId, IdKind};

const ENTERPRISE: &str = "enterprise-attack";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Object {
    r#type: String,
    id: String,
    modified: String,
    name: String,
    description: String,
    revoked: bool,
    external_references: Vec<Reference>,
    kill_chain_phases: Vec<KillChainPhase>,
    relationship_type: String,
    source_ref: String,
    target_ref: String,
    x_capec_child_of_refs: Vec<String>,
    x_capec_status: String,
    x_capec_version: Option<String>,
    x_mitre_deprecated: bool,
    x_mitre_domains: Vec<String>,
    x_mitre_shortname: String,
    x_mitre_version: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
struct Reference {
    source_name: String,
    external_id: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
struct KillChainPhase {
    phase_name: String,
}

impl Object {
    fn references<'a>(&'a self, source: &'a str) -> impl Iterator<Item = &'a str> {
        let named = self.external_references.iter().filter(move |reference| reference.source_name == source);
        named.filter_map(|reference| reference.external_id.as_deref())
    }

    /// A technique may cite CAPEC, and a pattern ATT&CK, but only ATT&CK's own have a `mitre-…attack` source.
    fn own_id(&self) -> Option<&str> {
        let sources = ["mitre-attack", "mitre-mobile-attack", "mitre-ics-attack", "capec"];
        sources.into_iter().find_map(|source| self.references(source).next())
    }

    fn kind(&self) -> Option<IdKind> {
        match self.r#type.as_str() {
            "attack-pattern" if self.own_id()?.starts_with("CAPEC") => Some(IdKind::Pattern),
            "attack-pattern" => Some(IdKind::Technique),
            "course-of-action" => self.own_id().and(Some(IdKind::Mitigation)),
            "x-mitre-tactic" => Some(IdKind::Tactic),
            "x-mitre-detection-strategy" => Some(IdKind::Detection),
            _ => None,
        }
    }

    fn is_live(&self) -> bool {
        !self.revoked && !self.x_mitre_deprecated && self.x_capec_status != "Deprecated"
    }

    fn entity(&self, id: GraphId) -> Entity {
        Entity { is_live: self.is_live(), ..Entity::new(id, self.name.clone(), self.description.clone()) }
    }

    /// The catalogues that it belongs to. Tactics of one name are different things in each domain.
    fn parts(&self) -> Vec<&str> {
        match self.kind() {
            Some(IdKind::Pattern) => vec!["capec"],
            _ if self.x_mitre_domains.is_empty() => vec![ENTERPRISE],
            Some(IdKind::Technique) => self.x_mitre_domains.iter().take(1).map(String::as_str).collect(),
            _ => self.x_mitre_domains.iter().map(String::as_str).collect(),
        }
    }
}

/// ATT&CK marks its sources inside its text.
fn uncited(text: &str) -> String {
    let mut pieces = text.split("(Citation: ");
    pieces.next().into_iter().chain(pieces.map(|piece| piece.split_once(')').map_or("", |(_, rest)| rest))).collect()
}

/// The newest version of each object that matters, by its STIX id.
#[derive(Debug, Clone, Default)]
pub(crate) struct Objects(BTreeMap<String, Object>);

impl Objects {
    /// Whether `record` is a STIX object.
    pub(super) fn add(&mut self, record: &str) -> Result<bool> {
        let is_typed = |object: &Object| object.id.split_once("--").is_some_and(|(kind, _)| kind == object.r#type);
        let Some(mut object) = serde_json::from_str(record).ok().filter(is_typed) else { return Ok(false) };
        let relations = ["mitigates", "detects", "subtechnique-of", "revoked-by"];
        let matters = object.kind().is_some()
            || relations.contains(&object.relationship_type.as_str())
            || object.r#type == "x-mitre-collection";
        if matters && self.0.get(&object.id).is_none_or(|known| date(&known.modified) <= date(&object.modified)) {
            object.name = summary(&object.name);
            object.description = summary(&uncited(&object.description));
            object.external_references.retain(|reference| reference.external_id.is_some());
            self.0.insert(object.id.clone(), object);
        }
        limits::STIX_OBJECTS.check(self.0.len(), "it").map(|()| true)
    }

    pub(crate) fn into_catalogues(
        self,
        dropped: &mut Dropped,
    ) -> Vec<(Catalogue, String, CatalogueRelease, CatalogueData)> {
        let mut catalogues = BTreeMap::<&str, (Catalogue, Option<Timestamp>, CatalogueData)>::new();
        // A mitigation may also belong to a domain that these files do not hold.
        let offences = self.0.values().filter(|object| object.r#type == "attack-pattern");
        let parts = BTreeSet::from_iter(offences.flat_map(Object::parts));
        let tactics = self.0.values().filter(|object| object.kind() == Some(IdKind::Tactic) && object.is_live());
        let tactics = BTreeMap::from_iter(tactics.flat_map(|tactic| {
            tactic.parts().into_iter().map(move |part| ((part, tactic.x_mitre_shortname.as_str()), tactic))
        }));
        for (object, kind) in self.0.values().filter_map(|object| Some((object, object.kind()?))) {
            let Some(id) = object.own_id().and_then(|id| GraphId::of(kind, id)) else {
                // Mitigations once had the ids of their techniques.
                let why = if object.is_live() { DropReason::Malformed } else { DropReason::Retired };
                dropped.count(kind.catalogue(), why);
                continue;
            };
            for part in object.parts().into_iter().filter(|part| parts.contains(part)) {
                let (_, updated, data) =
                    catalogues.entry(part).or_insert_with(|| (kind.catalogue(), None, CatalogueData::default()));
                *updated = date(&object.modified).max(*updated);
                data.entities.push(object.entity(id.clone()));
                if object.is_live() {
                    data.claims.extend(self.claims_of(object, &id, |phase| tactics.get(&(part, phase)).copied()));
                }
            }
        }
        let links = self.0.values().filter(|link| link.is_live());
        for (technique, how, other) in links.filter_map(|link| self.relation(link)) {
            let claim = technique.own_id().zip(other.own_id()).map(|(from, to)| (from.to_owned(), how, to.to_owned()));
            if let Some((.., data)) = technique.parts().first().and_then(|part| catalogues.get_mut(part)) {
                data.claims.extend(claim.filter(|_| other.is_live() || how == Relation::RevokedBy));
            }
        }
        let version = |catalogue| match catalogue {
            Catalogue::Capec => self.0.values().find_map(|object| object.x_capec_version.clone()),
            _ => self.0.values().find(|object| object.r#type == "x-mitre-collection")?.x_mitre_version.clone(),
        };
        let named = |(part, (catalogue, updated, data)): (&str, _)| {
            (catalogue, format!("stix {part}"), CatalogueRelease { version: version(catalogue), updated }, data)
        };
        catalogues.into_iter().map(named).collect()
    }

    /// What `object`, whose id is `id`, says itself of its links. `tactic` gives the tactic of a phase.
    fn claims_of<'a>(
        &self,
        object: &'a Object,
        id: &GraphId,
        tactic: impl Fn(&'a str) -> Option<&'a Object>,
    ) -> Vec<StatedEdge> {
        let onward = |how, to: &str| (id.to_string(), how, to.to_owned());
        if id.kind() != IdKind::Pattern {
            let tactics = object.kill_chain_phases.iter().filter_map(|phase| tactic(&phase.phase_name)?.own_id());
            return tactics.map(|tactic| onward(Relation::PartOf, tactic)).collect();
        }
        let parents = object.x_capec_child_of_refs.iter().filter_map(|parent| self.0.get(parent)?.own_id());
        let parents = parents.map(|parent| onward(Relation::ChildOf, parent));
        let techniques = object.references("ATTACK").map(|to| onward(Relation::Implements, to));
        let weaknesses = object.references("cwe").map(|cwe| (cwe.to_owned(), Relation::DemonstratedBy, id.to_string()));
        parents.chain(techniques).chain(weaknesses).collect()
    }

    /// What `link` says of a technique.
    fn relation(&self, link: &Object) -> Option<(&Object, Relation, &Object)> {
        let end = |id| self.0.get(id).filter(|object| object.kind().is_some());
        let source = end(&link.source_ref)?;
        let target = end(&link.target_ref)?;
        let said = match link.relationship_type.as_str() {
            "mitigates" => (target, Relation::MitigatedBy, source),
            "detects" => (target, Relation::DetectedBy, source),
            "subtechnique-of" => (source, Relation::SubtechniqueOf, target),
            _ => (source, Relation::RevokedBy, target),
        };
        (said.0.kind() == Some(IdKind::Technique)).then_some(said)
    }
}
