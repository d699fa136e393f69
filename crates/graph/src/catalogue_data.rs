//! The small catalogues as they were published, and the shape rules that make one graph of them.
//!
//! Each catalogue is kept whole, so that the graph is the same in whatever order its catalogues came.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::report::{DropReason, Dropped};
use crate::{Catalogue, GraphId, IdKind};

/// An edge as a catalogue states it. D3FEND's mappings may name a defence by its IRI alone, so an end is any text
/// until it is checked.
pub(crate) type StatedEdge = (String, Relation, String);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct CatalogueData {
    pub entities: Vec<Entity>,
    pub claims: Vec<StatedEdge>,
    /// The defence that each IRI stands for.
    pub iris: BTreeMap<String, GraphId>,
    /// The tactic of the defence at each IRI.
    pub tactics: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Entity {
    pub id: GraphId,
    pub name: String,
    pub is_live: bool,
    pub detail: EntityDetail,
}

impl Entity {
    /// A live one, of which no more is known than its summary.
    pub(crate) fn new(id: GraphId, name: String, summary: String) -> Self {
        Self { id, name, is_live: true, detail: EntityDetail { summary, ..EntityDetail::default() } }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct EntityDetail {
    pub summary: String,
    pub abstraction: Option<String>,
    /// A weakness's own mitigations.
    pub advice: Vec<Advice>,
    /// What kind of defence it is in D3FEND, such as `Harden`.
    pub tactic: Option<String>,
    /// How many edges lead to it.
    pub breadth: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Advice {
    pub text: String,
    pub phases: Vec<String>,
    pub effectiveness: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Relation {
    ChildOf,
    DemonstratedBy,
    Implements,
    /// To the live technique that has replaced the revoked one that CAPEC names. No catalogue claims it.
    ImplementsSuccessor,
    SubtechniqueOf,
    PartOf,
    MitigatedBy,
    DetectedBy,
    DefendedBy,
    RevokedBy,
}

impl Relation {
    /// The kinds that it may join. There is no other edge, and so no shortcut from a CVE to a technique.
    fn joins(self, from: IdKind, to: IdKind) -> bool {
        use IdKind::*;
        match self {
            Self::ChildOf => from == to && matches!(from, Weakness | Pattern),
            Self::DemonstratedBy => (from, to) == (Weakness, Pattern),
            Self::Implements | Self::ImplementsSuccessor => (from, to) == (Pattern, Technique),
            Self::SubtechniqueOf | Self::RevokedBy => (from, to) == (Technique, Technique),
            Self::PartOf => (from, to) == (Technique, Tactic),
            Self::MitigatedBy => (from, to) == (Technique, Mitigation),
            Self::DetectedBy => (from, to) == (Technique, Detection),
            Self::DefendedBy => (from, to) == (Technique, Defence),
        }
    }
}

type Edge = (GraphId, Relation, GraphId);

/// The nodes and edges that pass the shape rules.
#[derive(Debug, Default)]
pub(crate) struct ValidGraph {
    pub nodes: BTreeMap<GraphId, Entity>,
    pub edges: BTreeSet<Edge>,
}

impl ValidGraph {
    pub(crate) fn of(catalogues: &[CatalogueData], dropped: &mut Dropped) -> Self {
        let mut nodes = BTreeMap::<GraphId, Entity>::new();
        for data in catalogues {
            let mut seen = BTreeSet::new();
            // Of two with one id, the live one counts.
            let (live, retired): (Vec<_>, Vec<_>) = data.entities.iter().partition(|entity| entity.is_live);
            retired.iter().for_each(|entity| dropped.count(entity.id.kind().catalogue(), DropReason::Retired));
            for entity in live {
                if !seen.insert(&entity.id) {
                    dropped.count(entity.id.kind().catalogue(), DropReason::RepeatedId);
                } else if nodes.get(&entity.id).is_none_or(|known| known.detail.summary.is_empty()) {
                    nodes.insert(entity.id.clone(), entity.clone());
                }
            }
        }
        for (iri, tactic) in catalogues.iter().flat_map(|data| &data.tactics) {
            let node = resolved(catalogues, iri).and_then(|id| nodes.get_mut(&id));
            node.into_iter().for_each(|node| node.detail.tactic = Some(tactic.clone()));
        }
        let loaded = BTreeSet::from_iter(nodes.keys().map(|id| id.kind().catalogue()));
        let mut graph = Self { nodes, edges: claimed(catalogues, dropped) };
        graph.drop_misshapen_techniques(dropped);
        graph.drop_dead_ends(&loaded, dropped);
        for (.., to) in &graph.edges {
            graph.nodes.get_mut(to).into_iter().for_each(|node| node.detail.breadth += 1);
        }
        graph.nodes.retain(|id, node| id.kind() != IdKind::Defence || node.detail.breadth > 0);
        graph
    }

    /// Each technique has a tactic, and each sub-technique just one parent, which is live.
    fn drop_misshapen_techniques(&mut self, dropped: &mut Dropped) {
        let mut targets = BTreeMap::<(&GraphId, Relation), Vec<&GraphId>>::new();
        self.edges.iter().for_each(|(from, how, to)| targets.entry((from, *how)).or_default().push(to));
        // A parent sorts before its children, so it is judged first.
        for id in Vec::from_iter(self.nodes.keys().filter(|id| id.kind() == IdKind::Technique).cloned()) {
            let live =
                |how| targets.get(&(&id, how)).into_iter().flatten().filter(|to| self.nodes.contains_key(to)).count();
            let fault = match id.parent_technique() {
                _ if live(Relation::PartOf) == 0 => DropReason::NoTactic,
                Some(_) if live(Relation::SubtechniqueOf) != 1 => DropReason::NoSingleParent,
                _ => continue,
            };
            dropped.count(Catalogue::Attack, fault);
            self.nodes.remove(&id);
        }
    }

    /// Both ends of an edge are live, as far as their catalogues are `loaded` to tell.
    fn drop_dead_ends(&mut self, loaded: &BTreeSet<Catalogue>, dropped: &mut Dropped) {
        let is_live = |id: &GraphId| self.nodes.contains_key(id) || !loaded.contains(&id.kind().catalogue());
        let claimed = std::mem::take(&mut self.edges);
        let revoked = claimed.iter().filter(|(_, how, _)| *how == Relation::RevokedBy);
        let successors = BTreeMap::from_iter(revoked.map(|(old, _, new)| (old, new)));
        for (from, how, to) in &claimed {
            if *how == Relation::RevokedBy || (is_live(from) && is_live(to)) {
                self.edges.insert((from.clone(), *how, to.clone()));
                continue;
            }
            let claimant = if *how == Relation::DefendedBy { to } else { from };
            dropped.count(claimant.kind().catalogue(), DropReason::DeadEnd);
            let mut line = std::iter::successors(Some(to), |id| successors.get(id).copied()).take(successors.len() + 1);
            let is_inheritable = *how == Relation::Implements && is_live(from);
            if is_inheritable && let Some(successor) = line.find(|id| is_live(id)) {
                self.edges.insert((from.clone(), Relation::ImplementsSuccessor, successor.clone()));
            }
        }
    }
}

fn resolved(catalogues: &[CatalogueData], text: &str) -> Option<GraphId> {
    GraphId::new(text).or_else(|| catalogues.iter().find_map(|data| data.iris.get(text).cloned()))
}

fn claimed(catalogues: &[CatalogueData], dropped: &mut Dropped) -> BTreeSet<Edge> {
    let mut edges = BTreeSet::new();
    for (from, how, to) in BTreeSet::from_iter(catalogues.iter().flat_map(|data| &data.claims)) {
        match (resolved(catalogues, from), resolved(catalogues, to)) {
            (Some(from), Some(to)) if how.joins(from.kind(), to.kind()) && from != to => {
                edges.insert((from, *how, to));
            }
            (Some(_), None) if *how == Relation::DefendedBy => dropped.count(Catalogue::D3fend, DropReason::NoOntology),
            (from, _) => {
                dropped.count(from.map_or(Catalogue::Attack, |id| id.kind().catalogue()), DropReason::WrongKind)
            }
        }
    }
    edges
}

#[cfg(test)]
mod tests {
    use super::Relation::*;
    use super::*;

    fn catalogue(live: &str, claims: &[(&str, Relation, &str)]) -> CatalogueData {
        let entity = |id| Entity::new(GraphId::new(id).unwrap(), String::new(), String::new());
        let claims = claims.iter().map(|(from, how, to)| (from.to_string(), *how, to.to_string())).collect();
        CatalogueData { entities: live.split(' ').map(entity).collect(), claims, ..CatalogueData::default() }
    }

    #[test]
    fn each_shape_rule_drops_what_breaks_it() {
        let tactics = ["T0001", "T0001.001", "T0001.002", "T0002.001"].map(|id| (id, PartOf, "TA0001"));
        let others = [
            ("T0001.001", SubtechniqueOf, "T0001"),
            ("T0002.001", SubtechniqueOf, "T0002"),
            ("T0009", RevokedBy, "T0008"),
            ("T0008", RevokedBy, "T0001.001"),
            ("T0007", RevokedBy, "T0006"),
            ("T0006", RevokedBy, "T0007"),
            ("T0001", DefendedBy, "d3f:Unknown"),
        ];
        let attack =
            catalogue("TA0001 T0001 T0001 T0001.001 T0001.002 T0002 T0002.001", &[&tactics[..], &others].concat());
        let links = ["T0001", "T0002", "T0009", "T0007", "CWE-1"].map(|to| ("CAPEC-1", Implements, to));
        let capec = catalogue("CAPEC-1", &[&links[..], &[("CVE-2020-1", DemonstratedBy, "CAPEC-1")]].concat());
        let mut dropped = Dropped::default();
        let graph = ValidGraph::of(&[attack, capec], &mut dropped);

        assert_eq!(
            Vec::from_iter(graph.nodes.keys().map(GraphId::as_str)),
            ["CAPEC-1", "T0001", "T0001.001", "TA0001"]
        );
        let from_capec = graph.edges.iter().filter(|(from, ..)| from.kind() != IdKind::Technique);
        let from_capec = Vec::from_iter(from_capec.map(|(_, how, to)| (*how, to.as_str())));
        assert_eq!(from_capec, [(Implements, "T0001"), (ImplementsSuccessor, "T0001.001")]);
        let total = |why| dropped.list().iter().filter(|one| one.reason == why).map(|one| one.count).sum::<usize>();
        let reasons = [
            DropReason::RepeatedId,
            DropReason::NoTactic,
            DropReason::NoSingleParent,
            DropReason::WrongKind,
            DropReason::NoOntology,
        ];
        assert_eq!(reasons.map(total), [1, 1, 2, 2, 1]);
    }
}
