//! Scores by words. A request's terms have unit length in each field, so a score means the same in a
//! catalog of one skill and in one of 100,000.

use std::collections::BTreeMap;

use skillhold_model::Result;

use crate::corpus::{Corpus, Postings};
use crate::fields::{Field, Weighting, damped};
use crate::terms::{Text, is_cjk};

/// Skills with no words that every count of skills includes, so that among few a word is still rare.
pub(crate) const PHANTOM_SKILLS: f32 = 20.0;

/// What each skill's length does to its terms' weights, in each field.
#[derive(Debug)]
pub(crate) struct Lexicon {
    norms: BTreeMap<Field, Vec<f32>>,
    /// How many skills have CJK text. A CJK term is rare or common among those.
    pub cjk_skills: usize,
}

/// One distinct term of a request, in one field.
pub(crate) struct Term {
    pub field: Field,
    /// The request's words that it stands for.
    pub words: String,
    pub weight: f32,
    pub postings: Postings,
}

impl Lexicon {
    pub(crate) fn new(corpus: &Corpus) -> Result<Self> {
        let mut norms = BTreeMap::new();
        for field in Field::ALL {
            let own = match field.weighting() {
                Weighting::Bm25 { k1, b } => {
                    let lengths = corpus.lengths(field)?;
                    let mean = (corpus.total(&lengths) as f32 / corpus.offered.max(1) as f32).max(f32::MIN_POSITIVE);
                    lengths.into_iter().map(|length| k1 * (1.0 - b + b * length as f32 / mean)).collect()
                }
                Weighting::Cosine => {
                    corpus.masses(field)?.into_iter().map(|mass| mass.max(1.0).sqrt().recip() as f32).collect()
                }
            };
            norms.insert(field, own);
        }
        Ok(Self { norms, cjk_skills: corpus.total(&corpus.cjk_flags()?) as usize })
    }

    /// The terms of `request`. Those that no skill has count towards its length, so that a request
    /// that is mostly about something else scores low.
    pub(crate) fn terms(&self, corpus: &Corpus, request: &Text) -> Result<Vec<Term>> {
        let mut all = Vec::new();
        for field in Field::ALL {
            let mut counts = BTreeMap::new();
            request.each_term(field.cut(), |term, words| {
                counts.entry(term).or_insert_with(|| (0.0, words.join(" "))).0 += 1.0_f32
            });
            let mut terms = Vec::with_capacity(counts.len());
            for (term, (count, words)) in counts {
                let postings = corpus.postings(field, &term)?;
                let among = if term.starts_with(is_cjk) { self.cjk_skills } else { corpus.offered };
                let rarity = ((among as f32 + PHANTOM_SKILLS + 1.0) / (postings.skills as f32 + 0.5)).ln();
                terms.push(Term { field, words, weight: count.sqrt() * rarity, postings });
            }
            let length = terms.iter().map(|term| term.weight.powi(2)).sum::<f32>().sqrt();
            all.extend(terms.into_iter().map(|term| Term { weight: term.weight / length, ..term }));
        }
        Ok(all)
    }

    /// Every skill's score by words.
    pub(crate) fn scores(&self, corpus: &Corpus, terms: &[Term], with_meaning: bool) -> Result<Vec<f32>> {
        let mut scores = vec![0.0; corpus.passages.len()];
        for term in terms {
            let (weight, weighting) = (term.weight * term.field.weight(with_meaning), term.field.weighting());
            corpus.each_block(&term.postings, |start, skills, counts| {
                let (Some(scores), Some(norms)) = (scores.get_mut(start..), self.norms(term.field).get(start..)) else {
                    return;
                };
                for (&skill, &count) in skills.iter().zip(counts) {
                    if let Some((score, &norm)) = scores.get_mut(skill as usize).zip(norms.get(skill as usize)) {
                        *score += weight * presence(weighting, count, norm);
                    }
                }
            })?;
        }
        Ok(scores)
    }

    /// What `term` gives a skill that has it `count` times, before its field's weight.
    pub(crate) fn score(&self, term: &Term, skill: usize, count: u32) -> f32 {
        self.norms(term.field)
            .get(skill)
            .map_or(0.0, |norm| term.weight * presence(term.field.weighting(), count, *norm))
    }

    fn norms(&self, field: Field) -> &[f32] {
        self.norms.get(&field).map_or(&[], Vec::as_slice)
    }
}

#[inline(always)]
fn presence(weighting: Weighting, count: u32, norm: f32) -> f32 {
    match weighting {
        Weighting::Bm25 { .. } => count as f32 / (count as f32 + norm),
        Weighting::Cosine => damped(count) * norm,
    }
}
