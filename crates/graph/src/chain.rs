//! The walk from weaknesses through attack patterns and techniques to defences. It follows every branch.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use skillhold_model::Result;

use crate::catalogue_data::Relation;
use crate::{Graph, GraphId, IdKind};

/// Two hops up already take deserialising to the theft of cookies.
const MOST_WEAKNESS_PARENTS: usize = 2;

/// How a link that no catalogue states was come by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Inheritance {
    ParentCwe,
    ParentCapec,
    /// The pattern names a revoked technique, and this one has replaced it.
    RevokedBy,
    ParentTechnique,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ChainLink {
    pub from: GraphId,
    pub to: GraphId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inherited: Option<Inheritance>,
}

/// What a chain has reached, by its kind.
#[derive(Debug, Clone, Default, Serialize)]
pub struct ChainLayers {
    pub cwe: Vec<GraphId>,
    pub capec: Vec<GraphId>,
    pub attack: Vec<GraphId>,
    pub d3fend: Vec<GraphId>,
    pub mitigations: Vec<GraphId>,
    pub detections: Vec<GraphId>,
}

/// One way from a pattern to a technique: that of the pattern itself, or of an ancestor `depth` levels up.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mapping {
    pub pattern: GraphId,
    pub technique: GraphId,
    pub through: GraphId,
    pub depth: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Chain {
    /// Each node, and whether direct links alone lead to it.
    pub reached: BTreeMap<GraphId, bool>,
    pub links: BTreeSet<ChainLink>,
    pub mappings: BTreeSet<Mapping>,
}

impl Chain {
    pub(crate) fn from(starts: impl IntoIterator<Item = GraphId>) -> Self {
        Self { reached: starts.into_iter().map(|id| (id, true)).collect(), ..Self::default() }
    }

    pub(crate) fn of(&self, kind: IdKind) -> Vec<GraphId> {
        self.reached.keys().filter(|id| id.kind() == kind).cloned().collect()
    }

    pub(crate) fn reaches_directly(&self, kinds: &[IdKind]) -> bool {
        self.reached.iter().any(|(id, is_direct)| *is_direct && kinds.contains(&id.kind()))
    }

    pub(crate) fn inherited(&self) -> impl Iterator<Item = &GraphId> {
        self.reached.iter().filter(|(_, is_direct)| !**is_direct).map(|(id, _)| id)
    }

    pub(crate) fn layers(&self) -> ChainLayers {
        ChainLayers {
            cwe: self.of(IdKind::Weakness),
            capec: self.of(IdKind::Pattern),
            attack: self.of(IdKind::Technique),
            d3fend: self.of(IdKind::Defence),
            mitigations: self.of(IdKind::Mitigation),
            detections: self.of(IdKind::Detection),
        }
    }

    pub(crate) fn link(&mut self, from: &GraphId, to: &GraphId, inherited: Option<Inheritance>) {
        let is_direct = inherited.is_none() && self.reached.get(from).is_none_or(|is_direct| *is_direct);
        *self.reached.entry(to.clone()).or_default() |= is_direct;
        self.links.insert(ChainLink { from: from.clone(), to: to.clone(), inherited });
    }

    fn map(&mut self, pattern: &GraphId, technique: GraphId, through: &GraphId, depth: usize) {
        self.mappings.insert(Mapping { pattern: pattern.clone(), technique, through: through.clone(), depth });
    }

    fn follow(&mut self, graph: &Graph, from: &[GraphId], how: Relation) -> Result<Vec<GraphId>> {
        let inherited = match how {
            Relation::ChildOf => Some(Inheritance::ParentCwe),
            Relation::SubtechniqueOf => Some(Inheritance::ParentTechnique),
            _ => None,
        };
        let mut all = BTreeSet::new();
        for id in from {
            for target in graph.targets(id, how)? {
                self.link(id, &target, inherited);
                all.insert(target);
            }
        }
        Ok(Vec::from_iter(all))
    }

    pub(crate) fn add_patterns(&mut self, graph: &Graph) -> Result<()> {
        self.follow(graph, &self.of(IdKind::Weakness), Relation::DemonstratedBy).map(drop)
    }

    pub(crate) fn add_techniques(&mut self, graph: &Graph) -> Result<()> {
        for pattern in self.of(IdKind::Pattern) {
            for technique in self.follow(graph, std::slice::from_ref(&pattern), Relation::Implements)? {
                self.map(&pattern, technique, &pattern, 0);
            }
        }
        Ok(())
    }

    pub(crate) fn add_defences(&mut self, graph: &Graph) -> Result<()> {
        let techniques = self.of(IdKind::Technique);
        let relations = [Relation::MitigatedBy, Relation::DetectedBy, Relation::DefendedBy];
        relations.into_iter().try_for_each(|how| self.follow(graph, &techniques, how).map(drop))
    }

    /// Adds what KGCS infers: the techniques of a pattern's ancestors, the successors of revoked ones, and the parents of
    /// sub-techniques. With `from_weaknesses`, a weakness that still has no technique takes its parents' patterns.
    pub(crate) fn inherit(&mut self, graph: &Graph, from_weaknesses: bool) -> Result<()> {
        for pattern in self.of(IdKind::Pattern) {
            self.climb(graph, &pattern)?;
        }
        for weakness in self.of(IdKind::Weakness).into_iter().filter(|_| from_weaknesses) {
            let mut level = vec![weakness];
            for hop in 0..=MOST_WEAKNESS_PARENTS {
                let mut has_technique = false;
                for pattern in self.follow(graph, &level, Relation::DemonstratedBy)? {
                    has_technique |= self.climb(graph, &pattern)?;
                }
                if has_technique || hop == MOST_WEAKNESS_PARENTS {
                    break;
                }
                level = self.follow(graph, &level, Relation::ChildOf)?;
            }
        }
        self.follow(graph, &self.of(IdKind::Technique), Relation::SubtechniqueOf).map(drop)
    }

    /// Links `pattern` to the techniques of the nearest of itself and its ancestors that has any. Returns whether
    /// one has.
    fn climb(&mut self, graph: &Graph, pattern: &GraphId) -> Result<bool> {
        let mut level = vec![pattern.clone()];
        let mut seen = BTreeSet::from([pattern.clone()]);
        for depth in 0.. {
            let mut has_technique = false;
            let mut parents = Vec::new();
            for through in &level {
                for (how, inherited) in
                    [(Relation::Implements, None), (Relation::ImplementsSuccessor, Some(Inheritance::RevokedBy))]
                {
                    for technique in graph.targets(through, how)? {
                        if depth > 0 {
                            self.link(pattern, through, Some(Inheritance::ParentCapec));
                        }
                        self.link(through, &technique, inherited);
                        self.map(pattern, technique, through, depth);
                        has_technique = true;
                    }
                }
                let above = graph.targets(through, Relation::ChildOf)?;
                parents.extend(above.into_iter().filter(|id| seen.insert(id.clone())));
            }
            if has_technique || parents.is_empty() {
                return Ok(has_technique);
            }
            level = parents;
        }
        Ok(false)
    }
}
