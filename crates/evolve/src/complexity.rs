//! What a change adds to what agents and people must keep in mind.

use std::collections::{BTreeMap, BTreeSet};

use crate::vocabulary::ComplexityDimension::{self, *};
use crate::vocabulary::rounded;
use crate::{Complexity, RevisionEntries, RevisionEntry, SkillCatalog};

const ALWAYS: [ComplexityDimension; 8] = [
    SurfaceArea,
    ConceptCount,
    OperationCount,
    SemanticOverlap,
    AlternativePathCount,
    DependencyCount,
    ActiveRevisionCount,
    CognitiveLoad,
];

pub(crate) fn delta(parent: &RevisionEntries, revision: &RevisionEntries, catalog: &dyn SkillCatalog) -> Complexity {
    let mut delta = Complexity::from_iter(ALWAYS.map(|cost| (cost, 0.0)));
    let diff = revision.since(parent);
    let signed = diff.added.iter().map(|entry| (entry, 1.0)).chain(diff.removed.iter().map(|entry| (entry, -1.0)));
    for (entry, sign) in signed {
        costs(entry, catalog).into_iter().for_each(|(cost, amount)| *delta.entry(cost).or_default() += sign * amount);
    }
    delta.insert(SemanticOverlap, rounded(overlap(revision, catalog) - overlap(parent, catalog)));
    delta.insert(ActiveRevisionCount, f64::from(!revision.0.is_empty()) - f64::from(!parent.0.is_empty()));
    delta
}

fn costs(entry: &RevisionEntry, catalog: &dyn SkillCatalog) -> Vec<(ComplexityDimension, f64)> {
    let bytes = |skill| catalog.facts(skill).map_or(0.0, |facts| facts.description.len() as f64);
    match entry {
        RevisionEntry::Intent { .. } | RevisionEntry::Keyword { .. } => {
            vec![(AlternativePathCount, 1.0)]
        }
        RevisionEntry::Description { skill, text } => {
            vec![(CognitiveLoad, text.len() as f64 - bytes(skill))]
        }
        RevisionEntry::Handicap { .. } => vec![(ParameterDimensionality, 1.0)],
        RevisionEntry::Alias { .. } => {
            vec![(SurfaceArea, 1.0), (AlternativePathCount, 1.0), (DependencyCount, 1.0)]
        }
        RevisionEntry::Merge { .. } => {
            vec![(SurfaceArea, -1.0), (ConceptCount, -1.0), (DependencyCount, 1.0), (ExceptionCount, 1.0)]
        }
        // A skill in a folder needs no search, and is described in every request.
        RevisionEntry::Place { skill, routed } => {
            let sign = if *routed { -1.0 } else { 1.0 };
            vec![(OperationCount, -sign), (SurfaceArea, sign), (CognitiveLoad, sign * bytes(skill))]
        }
        RevisionEntry::Companion { with, .. } => vec![
            (OperationCount, -1.0),
            (DependencyCount, 1.0),
            (BackendCompositionCount, 1.0),
            (CognitiveLoad, with.as_str().len() as f64),
        ],
        RevisionEntry::Version { .. } | RevisionEntry::Escalation { .. } => Vec::new(),
    }
}

/// The share of the words that it teaches which it teaches to more than one skill.
fn overlap(layer: &RevisionEntries, catalog: &dyn SkillCatalog) -> f64 {
    let mut skills = BTreeMap::<String, BTreeSet<_>>::new();
    for (skill, text) in layer.0.iter().filter_map(RevisionEntry::lesson) {
        catalog.words(text).into_iter().for_each(|word| _ = skills.entry(word).or_default().insert(skill));
    }
    skills.values().filter(|skills| skills.len() > 1).count() as f64 / skills.len().max(1) as f64
}
