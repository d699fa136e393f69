//! What a change adds to what agents and people must keep in mind.

use std::collections::{BTreeMap, BTreeSet};

use crate::vocabulary::{ComplexityDimension, rounded};
use crate::{Complexity, RevisionEntries, RevisionEntry, SkillCatalog};

const ALWAYS: [ComplexityDimension; 8] = [
    ComplexityDimension::SurfaceArea,
    ComplexityDimension::ConceptCount,
    ComplexityDimension::OperationCount,
    ComplexityDimension::SemanticOverlap,
    ComplexityDimension::AlternativePathCount,
    ComplexityDimension::DependencyCount,
    ComplexityDimension::ActiveRevisionCount,
    ComplexityDimension::CognitiveLoad,
];

pub(crate) fn delta(parent: &RevisionEntries, revision: &RevisionEntries, catalog: &dyn SkillCatalog) -> Complexity {
    let mut delta = Complexity::from_iter(ALWAYS.map(|cost| (cost, 0.0)));
    let diff = revision.since(parent);
    for (entry, sign) in
        diff.added.iter().map(|entry| (entry, 1.0)).chain(diff.removed.iter().map(|entry| (entry, -1.0)))
    {
        costs(entry, catalog).into_iter().for_each(|(cost, amount)| *delta.entry(cost).or_default() += sign * amount);
    }
    delta.insert(ComplexityDimension::SemanticOverlap, rounded(overlap(revision, catalog) - overlap(parent, catalog)));
    delta.insert(
        ComplexityDimension::ActiveRevisionCount,
        f64::from(!revision.0.is_empty()) - f64::from(!parent.0.is_empty()),
    );
    delta
}

fn costs(entry: &RevisionEntry, catalog: &dyn SkillCatalog) -> Vec<(ComplexityDimension, f64)> {
    let bytes = |skill| catalog.facts(skill).map_or(0.0, |facts| facts.description.len() as f64);
    match entry {
        RevisionEntry::Intent { .. } | RevisionEntry::Keyword { .. } => {
            vec![(ComplexityDimension::AlternativePathCount, 1.0)]
        }
        RevisionEntry::Description { skill, text } => {
            vec![(ComplexityDimension::CognitiveLoad, text.len() as f64 - bytes(skill))]
        }
        RevisionEntry::Handicap { .. } => vec![(ComplexityDimension::ParameterDimensionality, 1.0)],
        RevisionEntry::Alias { .. } => {
            vec![
                (ComplexityDimension::SurfaceArea, 1.0),
                (ComplexityDimension::AlternativePathCount, 1.0),
                (ComplexityDimension::DependencyCount, 1.0),
            ]
        }
        RevisionEntry::Merge { .. } => vec![
            (ComplexityDimension::SurfaceArea, -1.0),
            (ComplexityDimension::ConceptCount, -1.0),
            (ComplexityDimension::DependencyCount, 1.0),
            (ComplexityDimension::ExceptionCount, 1.0),
        ],
        // A skill in a folder needs no search, and is described in every request.
        RevisionEntry::Place { skill, routed } => {
            let sign = if *routed { -1.0 } else { 1.0 };
            vec![
                (ComplexityDimension::OperationCount, -sign),
                (ComplexityDimension::SurfaceArea, sign),
                (ComplexityDimension::CognitiveLoad, sign * bytes(skill)),
            ]
        }
        RevisionEntry::Companion { with, .. } => vec![
            (ComplexityDimension::OperationCount, -1.0),
            (ComplexityDimension::DependencyCount, 1.0),
            (ComplexityDimension::BackendCompositionCount, 1.0),
            (ComplexityDimension::CognitiveLoad, with.as_str().len() as f64),
        ],
        RevisionEntry::Version { .. } | RevisionEntry::Escalation { .. } => Vec::new(),
    }
}

/// The share of the words that it teaches which it teaches to more than one skill.
fn overlap(layer: &RevisionEntries, catalog: &dyn SkillCatalog) -> f64 {
    let mut learned_skills = BTreeMap::<String, BTreeSet<_>>::new();
    for (skill, text) in layer.0.iter().filter_map(RevisionEntry::lesson) {
        catalog.words(text).into_iter().for_each(|word| _ = learned_skills.entry(word).or_default().insert(skill));
    }
    learned_skills.values().filter(|skills| skills.len() > 1).count() as f64 / learned_skills.len().max(1) as f64
}
