//! The views of a skill's text that are searched.
//!
//! These gained nothing under cross-validation: character n-grams, z-scores, a Chinese segmenter, headings or names as
//! fields of their own, dropping code or "do not use" text, term proximity, whitening the vectors, hubness
//! penalties, pseudo-relevance feedback, and weighting a request's words by burstiness or by place.

use std::collections::HashMap;

use serde::Serialize;

use crate::page::{SkillPage, trigger_sections};
use crate::terms::{Cut, Text, start};

/// How much of the body counts as its opening.
const OPENING_CHARS: usize = 300;
/// A longer body is an appendix, and is not searched.
const MOST_BODY_CHARS: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    /// The words of the whole skill.
    Text,
    /// The words of its name, description, intents and keywords.
    Heading,
    /// The first letters of those words, and of the body's opening.
    Prefixes,
    /// Each two words in a row, in the whole skill.
    Phrases,
}

/// How a term's count in a skill becomes its weight there.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Weighting {
    Bm25 {
        k1: f32,
        b: f32,
    },
    /// `1 + ln count`, over the Euclidean length of all such weights in the field.
    Cosine,
}

/// One field of one skill.
#[derive(Debug, Default)]
pub(crate) struct Filled {
    /// With a space after each.
    pub terms: String,
    pub length: u64,
    /// The sum of the squares of [`damped`] over its distinct terms.
    pub mass: f64,
}

pub(crate) fn damped(count: u32) -> f32 {
    if count <= 1 { count as f32 } else { 1.0 + (count as f32).ln() }
}

impl Field {
    pub(crate) const ALL: [Self; 4] = [Self::Text, Self::Heading, Self::Prefixes, Self::Phrases];

    pub(crate) fn cut(self) -> Cut {
        match self {
            Self::Text | Self::Heading => Cut::Words,
            Self::Prefixes => Cut::Prefixes,
            Self::Phrases => Cut::Pairs,
        }
    }

    pub(crate) fn weighting(self) -> Weighting {
        match self {
            Self::Text => Weighting::Bm25 { k1: 1.2, b: 0.9 },
            Self::Phrases => Weighting::Bm25 { k1: 0.5, b: 0.9 },
            Self::Heading | Self::Prefixes => Weighting::Cosine,
        }
    }
}

/// A skill's text, in the parts that the fields are made of.
#[derive(Debug)]
pub(crate) struct Parts {
    name: Text,
    description: Text,
    opening: Text,
    body: Text,
    /// The Chinese of its trigger sections. In English, stressing them gained nothing.
    triggers: Text,
}

impl Parts {
    pub(crate) fn of(page: &SkillPage) -> Self {
        let body = start(&page.body, MOST_BODY_CHARS);
        Self {
            name: Text::of(page.name.as_str()),
            description: Text::of(&page.described()),
            opening: Text::of(start(page.body.trim_start(), OPENING_CHARS)),
            body: Text::of(body),
            triggers: Text::of(&trigger_sections(body)).only_cjk(),
        }
    }

    pub(crate) fn has_cjk(&self) -> bool {
        [&self.name, &self.description, &self.body].iter().any(|text| text.has_cjk())
    }

    pub(crate) fn spellings(&self) -> impl Iterator<Item = &str> {
        self.name.words().chain(self.description.words()).map(|(word, _)| word)
    }

    pub(crate) fn fill(&self, field: Field) -> Filled {
        let Self { name, description, opening, body, triggers } = self;
        let texts: &[&Text] = match field {
            Field::Text => &[name, description, body, triggers, triggers],
            Field::Phrases => &[name, description, body],
            Field::Heading => &[name, name, description],
            Field::Prefixes => &[name, name, description, opening],
        };
        let mut filled = Filled::default();
        let mut counts = HashMap::new();
        for text in texts {
            text.each_term(field.cut(), |term, _| {
                filled.terms.extend([&term, " "]);
                filled.length += 1;
                *counts.entry(term).or_insert(0) += 1;
            });
        }
        // In a fixed order, so that the sum is the same every time.
        let mut counts = Vec::from_iter(counts.into_values());
        counts.sort_unstable();
        Filled { mass: counts.into_iter().map(|count| f64::from(damped(count).powi(2))).sum(), ..filled }
    }
}
