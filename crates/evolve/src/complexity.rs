//! What a change adds to what agents and people must keep in mind.

use std::collections::{BTreeMap, BTreeSet};

use crate::vocabulary::{Cost, rounded};
use crate::{Catalog, Complexity, Entry, Layer};

const ALWAYS: [Cost; 8] = [
    Cost::SurfaceArea,
    Cost::ConceptCount,
    Cost::OperationCount,
    Cost::SemanticOverlap,
    Cost::AlternativePathCount,
    Cost::DependencyCount,
    Cost::ActiveRevisionCount,
    Cost::CognitiveLoad,
];

pub(crate) fn delta(parent: &Layer, revision: &Layer, catalog: &dyn Catalog) -> Complexity {
    let mut delta = Complexity::from_iter(ALWAYS.map(|cost| (cost, 0.0)));
    let diff = revision.since(parent);
    for (entry, sign) in
        diff.added.iter().map(|entry| (entry, 1.0)).chain(diff.removed.iter().map(|entry| (entry, -1.0)))
    {
        costs(entry, catalog).into_iter().for_each(|(cost, amount)| *delta.entry(cost).or_default() += sign * amount);
    }
    delta.insert(Cost::SemanticOverlap, rounded(overlap(revision, catalog) - overlap(parent, catalog)));
    delta.insert(Cost::ActiveRevisionCount, f64::from(!revision.0.is_empty()) - f64::from(!parent.0.is_empty()));
    delta
}

fn costs(entry: &Entry, catalog: &dyn Catalog) -> Vec<(Cost, f64)> {
    let bytes = |skill| catalog.facts(skill).map_or(0.0, |facts| facts.description.len() as f64);
    match entry {
        Entry::Intent { .. } | Entry::Keyword { .. } => vec![(Cost::AlternativePathCount, 1.0)],
        Entry::Description { skill, text } => vec![(Cost::CognitiveLoad, text.len() as f64 - bytes(skill))],
        Entry::Handicap { .. } => vec![(Cost::ParameterDimensionality, 1.0)],
        Entry::Alias { .. } => {
            vec![(Cost::SurfaceArea, 1.0), (Cost::AlternativePathCount, 1.0), (Cost::DependencyCount, 1.0)]
        }
        Entry::Merge { .. } => vec![
            (Cost::SurfaceArea, -1.0),
            (Cost::ConceptCount, -1.0),
            (Cost::DependencyCount, 1.0),
            (Cost::ExceptionCount, 1.0),
        ],
        // A skill in a folder needs no search, and is described in every request.
        Entry::Place { skill, routed } => {
            let sign = if *routed { -1.0 } else { 1.0 };
            vec![(Cost::OperationCount, -sign), (Cost::SurfaceArea, sign), (Cost::CognitiveLoad, sign * bytes(skill))]
        }
        Entry::Companion { with, .. } => vec![
            (Cost::OperationCount, -1.0),
            (Cost::DependencyCount, 1.0),
            (Cost::BackendCompositionCount, 1.0),
            (Cost::CognitiveLoad, with.as_str().len() as f64),
        ],
        Entry::Version { .. } | Entry::Escalation { .. } => Vec::new(),
    }
}

/// The share of the words that it teaches which it teaches to more than one skill.
fn overlap(layer: &Layer, catalog: &dyn Catalog) -> f64 {
    let mut pupils = BTreeMap::<String, BTreeSet<_>>::new();
    for (skill, text) in layer.0.iter().filter_map(Entry::lesson) {
        catalog.words(text).into_iter().for_each(|word| _ = pupils.entry(word).or_default().insert(skill));
    }
    pupils.values().filter(|skills| skills.len() > 1).count() as f64 / pupils.len().max(1) as f64
}
