//! Why a skill ranked where it did.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::evidence::Overlap;
use crate::fields::Field;
use crate::weights::{LessonParts, ScoreParts};

const MOST_WORDS: usize = 8;

/// A score taken apart. The fields, the meaning, the name and what was learned add up to it.
#[derive(Debug, Clone, Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub fields: BTreeMap<Field, f32>,
    pub meaning: f32,
    pub name: f32,
    pub learned: f32,
    /// The request's words and phrases that gave the most.
    pub words: Vec<Contribution>,
    /// The parts before their weights, to fit those.
    #[serde(skip)]
    pub parts: ScoreParts,
    #[serde(skip)]
    pub lesson_parts: Option<LessonParts>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Contribution {
    pub word: String,
    pub score: f32,
}

impl Explanation {
    /// `gain` is what an overlay and the name have added together.
    pub(crate) fn of(overlap: &Overlap<'_>, gain: Option<f32>, lesson_parts: Option<LessonParts>) -> Self {
        let Overlap { lexicon, skill, weights, .. } = *overlap;
        let mut by_word = BTreeMap::new();
        for (term, count) in &overlap.shared {
            *by_word.entry(&term.words).or_insert(0.0) += weights.of(term.field) * lexicon.score(term, skill, *count);
        }
        let mut words: Vec<_> =
            by_word.into_iter().map(|(word, score)| Contribution { word: word.clone(), score }).collect();
        words.sort_by(|a, b| b.score.total_cmp(&a.score));
        words.truncate(MOST_WORDS);
        let fields = Field::ALL.map(|field| (field, weights.of(field) * overlap.score(field))).into();
        let [text, heading, prefixes, phrases] = Field::ALL.map(|field| overlap.score(field));
        Self {
            fields,
            meaning: weights.of_meaning(lexicon.brevity()) * overlap.cosine,
            name: overlap.name_lead.unwrap_or(0.0),
            learned: gain.map_or(0.0, |gain| gain - overlap.name_lead.unwrap_or(0.0)),
            words,
            lesson_parts,
            parts: [text, heading, prefixes, phrases, overlap.cosine, overlap.cosine * lexicon.brevity()],
        }
    }
}
