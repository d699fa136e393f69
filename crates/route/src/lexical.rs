//! Scores by words. A request's terms have unit length in each field, so a score means the same in a
//! catalog of one skill and in one of 100,000.

use std::collections::BTreeMap;
use std::sync::Arc;

use skillhold_model::Result;

use crate::corpus::Corpus;
use crate::fields::{Field, Weighting, damped};
use crate::postings::Postings;
use crate::terms::{Text, function_characters, is_cjk};
use crate::weights::ScoreWeights;

/// Skills with no words that every count of skills includes, so that among few a word is still rare.
pub(crate) const PHANTOM_SKILLS: f32 = 20.0;
/// What each character of Chinese grammar leaves of a term's weight.
const FUNCTION_WEIGHT: f32 = 0.6;
/// How far a skill's own text is trusted against the catalog's, in [`Curve::Likelihood`].
const SMOOTHING: f32 = 0.2;

/// What the catalog as a whole does to each term's weight.
#[derive(Debug)]
pub(crate) struct Lexicon {
    /// For each field, what each skill's length does to it.
    norms: BTreeMap<Field, Vec<f32>>,
    mean_words: f32,
    /// How many skills have CJK text. A CJK term is rare or common among those.
    pub cjk_skills: usize,
}

/// One distinct term of a request, in one field.
pub(crate) struct QueryTerm {
    pub field: Field,
    /// The request's words that it stands for.
    pub words: String,
    /// Its part of the request, by its count and its rarity.
    pub weight: f32,
    pub postings: Arc<Postings>,
    /// What its curve is multiplied by.
    gain: f32,
    curve: Curve,
}

/// How a term's count in a skill, and that skill's norm, become a score.
#[derive(Debug, Clone, Copy)]
enum Curve {
    Saturating,
    Damped,
    /// Query likelihood with Jelinek-Mercer smoothing, which ranks Chinese better than BM25 does.
    Likelihood(f32),
}

impl Curve {
    #[inline(always)]
    fn at(self, count: u32, norm: f32) -> f32 {
        match self {
            Self::Saturating => count as f32 / (count as f32 + norm),
            Self::Damped => damped(count) * norm,
            Self::Likelihood(surprise) => (1.0 + surprise * count as f32 / norm).ln(),
        }
    }
}

/// Adds one term to every skill that has it. `gain` takes the term's count in a skill, and that skill's norm.
fn tally(postings: &Postings, norms: &[f32], scores: &mut [f32], gain: impl Fn(u32, f32) -> f32 + Copy) -> Result<()> {
    postings.each_block(|start, skills, counts| {
        if let Some((scores, norms)) = scores.get_mut(start..).zip(norms.get(start..)) {
            tally_block(skills, counts, norms, scores, gain);
        }
    })
}

/// This is where a search spends its time. As a function of its own, it keeps all that it needs in registers.
#[inline(never)]
fn tally_block(skills: &[u32], counts: &[u32], norms: &[f32], scores: &mut [f32], gain: impl Fn(u32, f32) -> f32) {
    let Some(norms) = norms.get(..scores.len()) else { return };
    for (&skill, &count) in skills.iter().zip(counts) {
        if let Some((score, &norm)) = scores.get_mut(skill as usize).zip(norms.get(skill as usize)) {
            *score += gain(count, norm);
        }
    }
}

/// For the rare large count. A call of `ln` inside the loop would cost it its registers.
#[cold]
#[inline(never)]
fn damped_apart(count: u32) -> f32 {
    damped(count)
}

impl Lexicon {
    pub(crate) fn new(corpus: &Corpus) -> Result<Self> {
        let cjk_skills = corpus.total(&corpus.cjk_flags()?) as usize;
        let mut lexicon = Self { norms: BTreeMap::new(), mean_words: 0.0, cjk_skills };
        for field in Field::ALL {
            let norms = match field.weighting() {
                Weighting::Bm25 { k1, b } => {
                    let lengths = corpus.lengths(field)?;
                    let mean = (corpus.total(&lengths) as f32 / corpus.offered.max(1) as f32).max(f32::MIN_POSITIVE);
                    if field == Field::Text {
                        lexicon.mean_words = mean;
                    }
                    lengths.into_iter().map(|length| k1 * (1.0 - b + b * length as f32 / mean)).collect()
                }
                Weighting::Cosine => {
                    corpus.masses(field)?.into_iter().map(|mass| mass.max(1.0).sqrt().recip() as f32).collect()
                }
            };
            lexicon.norms.insert(field, norms);
        }
        Ok(lexicon)
    }

    /// How little text the skills have, from 0 to 1.
    pub(crate) fn brevity(&self) -> f32 {
        100.0 / (100.0 + self.mean_words)
    }

    /// How many skills could have `term`, the phantoms among them.
    pub(crate) fn could_have(&self, corpus: &Corpus, term: &str) -> f32 {
        (if term.starts_with(is_cjk) { self.cjk_skills } else { corpus.offered }) as f32 + PHANTOM_SKILLS
    }

    /// The terms of `request`. Those that no skill has count towards its length, so that a request
    /// that is mostly about something else scores low.
    pub(crate) fn terms(&self, corpus: &Corpus, request: &Text) -> Result<Vec<QueryTerm>> {
        let mut all = Vec::new();
        let is_chinese = request.is_mostly_cjk();
        for field in Field::ALL {
            let mut counts = BTreeMap::new();
            request.each_term(field.cut(), |term, words| {
                counts.entry(term).or_insert_with(|| (0.0, words.join(" "))).0 += 1.0_f32
            });
            let mut terms = Vec::with_capacity(counts.len());
            for (term, (count, words)) in counts {
                let postings = corpus.postings(field, &term)?;
                let odds = (self.could_have(corpus, &term) + 1.0) / (postings.skills as f32 + 0.5);
                let stress = count.sqrt() * FUNCTION_WEIGHT.powi(function_characters(&term) as i32);
                let weight = stress * odds.ln();
                let (gain, curve) = match field.weighting() {
                    Weighting::Bm25 { k1, .. } if is_chinese && field == Field::Text => {
                        (stress, Curve::Likelihood(SMOOTHING * k1 * odds))
                    }
                    Weighting::Bm25 { .. } => (weight, Curve::Saturating),
                    Weighting::Cosine => (weight, Curve::Damped),
                };
                terms.push(QueryTerm { field, words, weight, postings, gain, curve });
            }
            let length = |of: fn(&QueryTerm) -> f32| terms.iter().map(|term| of(term).powi(2)).sum::<f32>().sqrt();
            let weights = length(|term| term.weight);
            let gains = length(|term| term.gain);
            let scaled = |term: QueryTerm| QueryTerm { weight: term.weight / weights, gain: term.gain / gains, ..term };
            all.extend(terms.into_iter().map(scaled));
        }
        Ok(all)
    }

    /// Every skill's score by words.
    pub(crate) fn scores(&self, corpus: &Corpus, terms: &[QueryTerm], weights: ScoreWeights) -> Result<Vec<f32>> {
        let mut scores = vec![0.0; corpus.passages.len()];
        let small: &[f32; 32] = &std::array::from_fn(|count| damped(count as u32));
        let damped = move |count| small.get(count as usize).copied().unwrap_or_else(|| damped_apart(count));
        for QueryTerm { field, postings, gain, curve, .. } in terms {
            let gain = gain * weights.of(*field);
            let norms = self.norms(*field);
            let scores = &mut scores;
            // One loop for each curve, with no branch in it.
            match *curve {
                Curve::Saturating => {
                    tally(postings, norms, scores, move |count, norm| gain * Curve::Saturating.at(count, norm))
                }
                Curve::Damped => tally(postings, norms, scores, move |count, norm| gain * (damped(count) * norm)),
                Curve::Likelihood(surprise) => tally(postings, norms, scores, move |count, norm| {
                    gain * Curve::Likelihood(surprise).at(count, norm)
                }),
            }?;
        }
        Ok(scores)
    }

    /// What `term` gives a skill that has it `count` times, before its field's weight.
    pub(crate) fn score(&self, term: &QueryTerm, skill: usize, count: u32) -> f32 {
        self.norms(term.field).get(skill).map_or(0.0, |norm| term.gain * term.curve.at(count, *norm))
    }

    fn norms(&self, field: Field) -> &[f32] {
        self.norms.get(&field).map_or(&[], Vec::as_slice)
    }
}
