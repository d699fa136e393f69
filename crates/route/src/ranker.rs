//! Ranks the skills of some indexes for a request, by words and, where it can, by meaning.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::Serialize;
use skillhold_model::{Result, SkillFile, SkillName};

use crate::corpus::Corpus;
use crate::dense::Dense;
use crate::fields::{Field, Passage, damped};
use crate::gate::{self, Evidence};
use crate::lexical::{Lexicon, PHANTOM_SKILLS, Term};
use crate::model::Model;
use crate::terms::Text;
use crate::vectors::{Vectors, quantised};
use crate::{Card, Embedder, Entry, Index};

/// What a cosine of 1 adds to a score.
const MEANING_WEIGHT: f32 = 2.0;
/// How far ahead a skill is put when the request is its name.
const NAME_LEAD: f32 = 1.0;
/// How many vectors a kill can cost.
const EMBEDDED_AT_ONCE: usize = 64;
const MOST_WORDS_EXPLAINED: usize = 8;

#[derive(Debug)]
pub struct Ranker {
    corpus: Corpus,
    lexicon: Lexicon,
    dense: Dense,
    /// The skills that have no vector yet, each with the key that it will be under.
    pending: Vec<(usize, u64)>,
    /// The version of the vectors in which those were last looked for.
    looked_in: Option<(u64, SystemTime)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Lexical,
    Hybrid,
}

#[derive(Debug)]
pub struct Request<'a> {
    typed: &'a str,
    text: Text,
}

#[derive(Debug)]
pub struct Ranking {
    pub mode: Mode,
    /// Best first.
    pub hits: Vec<Hit>,
    pub fits: bool,
    /// The chance that the first hit is the right one.
    pub confidence: f32,
}

#[derive(Debug)]
pub struct Hit {
    pub card: Card,
    /// Which of the ranker's indexes has it.
    pub layer: usize,
    pub score: f32,
    pub explanation: Option<Explanation>,
}

/// A score taken apart. The fields, the meaning and the name add up to it.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub fields: BTreeMap<Field, f32>,
    pub meaning: f32,
    pub name: f32,
    /// The request's words and phrases that gave the most.
    pub words: Vec<Contribution>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Contribution {
    pub word: String,
    pub score: f32,
}

impl<'a> Request<'a> {
    pub fn new(typed: &'a str) -> Self {
        Self { typed, text: Text::of(typed) }
    }

    pub fn has_words(&self) -> bool {
        !self.text.is_empty()
    }

    /// The model reads English. On Chinese it is right 4 times in 100, so there it has no say.
    pub fn suits_model(&self) -> bool {
        self.has_words() && !self.text.is_mostly_cjk() && !self.text.is_mostly_foreign()
    }
}

/// One request's scores, and what they were made of.
struct Scoring {
    mode: Mode,
    terms: Vec<Term>,
    cosines: Vec<f32>,
    /// The skill that the request names, and what that gave it.
    named: Option<(usize, f32)>,
    scores: Vec<f32>,
}

impl Ranker {
    /// Of two skills with one name, that of the earlier layer hides the other.
    pub fn new(layers: &[&Index]) -> Result<Self> {
        let corpus = Corpus::new(layers)?;
        let pending = corpus.passages.iter().enumerate().filter_map(|(skill, key)| Some((skill, (*key)?))).collect();
        Ok(Self { lexicon: Lexicon::new(&corpus)?, corpus, dense: Dense::default(), pending, looked_in: None })
    }

    /// How many skills can be offered.
    pub fn skills(&self) -> usize {
        self.corpus.offered
    }

    /// How many of them have no vector, as far as [`Ranker::load_vectors`] has seen.
    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    /// Whether enough skills have a vector for meaning to have a say.
    pub fn has_most_vectors(&self) -> bool {
        self.pending() * 2 <= self.skills()
    }

    /// The card of `name` and its layer, also for a skill that is never offered.
    pub fn card(&self, name: &SkillName) -> Result<Option<(usize, Card)>> {
        self.corpus.named(name)?.map(|skill| self.corpus.card(skill)).transpose()
    }

    /// The first `most` names after `after`, in byte order.
    pub fn names(&self, after: &str, most: usize) -> Result<Vec<SkillName>> {
        self.corpus.names(after, most)
    }

    /// Takes up the vectors that have been made since the last call. Any that cannot be read stay pending.
    pub fn load_vectors(&mut self, model: &Model) {
        let version = Vectors::version(model);
        if version != self.looked_in
            && !self.pending.is_empty()
            && let Some(vectors) = Vectors::open(model)
        {
            self.looked_in = self.take_from(&vectors).ok().and(version);
        }
    }

    fn take_from(&mut self, vectors: &Vectors) -> Result<()> {
        let skills = self.corpus.passages.len();
        let outcome = vectors.each(self.pending.iter().copied(), |skill, vector| self.dense.set(skill, vector, skills));
        self.pending.retain(|(skill, _)| !self.dense.has(*skill));
        outcome
    }

    /// Makes and keeps the pending vectors of the skills that `read` can read. Returns how many it made.
    pub fn embed(
        &mut self,
        model: &Model,
        embedder: &Embedder,
        read: impl Fn(&Entry) -> Option<SkillFile>,
        progress: impl Fn(usize, usize),
    ) -> Result<usize> {
        let (vectors, mut made) = (Vectors::create(model)?, 0);
        self.take_from(&vectors)?;
        for (at, batch) in self.pending.chunks(EMBEDDED_AT_ONCE).enumerate() {
            progress(at * EMBEDDED_AT_ONCE, self.pending.len());
            // Another process may be at the same work.
            let mut missing: BTreeMap<u64, usize> = batch.iter().map(|(skill, key)| (*key, *skill)).collect();
            vectors.each(batch.iter().map(|(_, key)| (key, *key)), |key, _| _ = missing.remove(key))?;
            let mut rows = Vec::new();
            for skill in missing.into_values() {
                let (_, Card { entry, .. }) = self.corpus.card(skill)?;
                let Some(file) = read(&entry) else { continue };
                let passage = Passage::of(&entry.name, &file);
                rows.push((passage.key(), quantised(&embedder.embed(&passage.0)?)));
            }
            vectors.insert(&rows)?;
            made += rows.len();
        }
        self.take_from(&vectors).map(|()| made)
    }

    /// The best `most` skills for `request`.
    pub fn rank(
        &self,
        request: &Request<'_>,
        embedder: Option<&Embedder>,
        most: usize,
        explain: bool,
    ) -> Result<Ranking> {
        let scoring = self.score(request, embedder)?;
        let mut ranked = Vec::new();
        for (skill, score) in self.best(&scoring.scores, most.max(2)) {
            let (layer, card) = self.corpus.card(skill)?;
            let explanation = explain.then(|| self.explain(&scoring, skill)).transpose()?;
            ranked.push((skill, Hit { card, layer, score, explanation }));
        }
        ranked.sort_by(|(_, a), (_, b)| {
            b.score.total_cmp(&a.score).then_with(|| a.card.entry.name.cmp(&b.card.entry.name))
        });
        let mut verdict = gate::Verdict::default();
        if let Some((skill, top)) = ranked.first() {
            let margin = top.score - ranked.get(1).map_or(0.0, |(_, second)| second.score);
            let evidence = Evidence { score: top.score, margin, ..self.evidence(request, &scoring, *skill)? };
            verdict = gate::judge(scoring.mode, request.text.is_mostly_cjk(), &evidence);
        }
        let hits = ranked.into_iter().take(most).map(|(_, hit)| hit).collect();
        Ok(Ranking { mode: scoring.mode, hits, fits: verdict.fits, confidence: verdict.confidence })
    }

    fn score(&self, request: &Request<'_>, embedder: Option<&Embedder>) -> Result<Scoring> {
        let terms = self.lexicon.terms(&self.corpus, &request.text)?;
        let by_words = |with_meaning| self.lexicon.scores(&self.corpus, &terms, with_meaning);
        let mut embedder = embedder.filter(|_| request.suits_model() && self.has_most_vectors());
        // A skill with no vector would lose to any that has one. Where words put it first, words decide.
        if embedder.is_some() && self.pending() > 0 {
            let is_pending = self.best(&by_words(false)?, 1).iter().any(|(skill, _)| !self.dense.has(*skill));
            embedder = embedder.filter(|_| !is_pending);
        }
        let mut scores = by_words(embedder.is_some())?;
        let embedding = embedder.map(|embedder| embedder.embed(request.typed)).transpose()?;
        let cosines = embedding.map(|embedding| self.dense.cosines(&embedding)).unwrap_or_default();
        scores.iter_mut().zip(&cosines).for_each(|(score, cosine)| *score += MEANING_WEIGHT * cosine);

        let name = SkillName::from_words(request.typed).ok();
        let named = name.map(|name| self.corpus.named(&name)).transpose()?.flatten().and_then(|skill| {
            let rival =
                self.best(&scores, 2).into_iter().find(|(other, _)| *other != skill).map_or(0.0, |(_, score)| score);
            let own = scores.get_mut(skill)?;
            let lead = (rival + NAME_LEAD - *own).max(0.0);
            *own += lead;
            Some((skill, lead))
        });
        Ok(Scoring {
            mode: if embedder.is_some() { Mode::Hybrid } else { Mode::Lexical },
            terms,
            cosines,
            named,
            scores,
        })
    }

    /// The `most` highest scores above 0 among the skills that can be offered, best first.
    fn best(&self, scores: &[f32], most: usize) -> Vec<(usize, f32)> {
        let (mut best, mut floor) = (Vec::new(), 0.0);
        let trim = |best: &mut Vec<(usize, f32)>| {
            best.sort_by(|a, b| b.1.total_cmp(&a.1));
            best.truncate(most);
            best.last().map_or(0.0, |(_, score)| *score)
        };
        for (skill, &score) in scores.iter().enumerate() {
            if score > floor && self.corpus.is_offered(skill) {
                best.push((skill, score));
                if best.len() / 2 >= most {
                    floor = trim(&mut best);
                }
            }
        }
        trim(&mut best);
        best
    }

    /// Each term that `skill` has, with how often it has it.
    fn shared<'t>(&self, terms: &'t [Term], skill: usize) -> Result<Vec<(&'t Term, u32)>> {
        let counted = terms.iter().map(|term| Ok((term, self.corpus.frequency(&term.postings, skill)?)));
        counted.filter(|counted| !matches!(counted, Ok((_, 0)))).collect()
    }

    fn evidence(&self, request: &Request<'_>, scoring: &Scoring, skill: usize) -> Result<Evidence> {
        let shared = self.shared(&scoring.terms, skill)?;
        let asked = |field| scoring.terms.iter().filter(move |term| term.field == field);
        let has = |field| shared.iter().filter(move |(term, _)| term.field == field);
        let share = |part: f32, field| part / asked(field).map(|term| term.weight).sum::<f32>().max(f32::MIN_POSITIVE);
        let used = |field| -> Result<f32> {
            let mass = has(field).map(|(_, count)| damped(*count).powi(2)).sum::<f32>();
            Ok(mass / self.corpus.mass(field, skill)?.max(1.0) as f32)
        };
        // From 1 for a word in one skill of many, to 0 for a word in all.
        let rarity = |term: &Term| {
            const FLOOR: f32 = 0.005;
            (term.postings.skills as f32 / (self.skills() as f32 + PHANTOM_SKILLS) + FLOOR).ln() / FLOOR.ln()
        };
        let unknown = asked(Field::Prefixes).filter(|term| term.postings.skills == 0).map(|term| term.weight).sum();
        // Among few skills, most words are unknown.
        let trust_in_unknown = self.lexicon.cjk_skills as f32 / (self.lexicon.cjk_skills as f32 + 30.0);
        let is_all_in_heading =
            request.text.stop_words == 0 && has(Field::Heading).count() == asked(Field::Heading).count();
        Ok(Evidence {
            skills: self.skills(),
            cosine: scoring.cosines.get(skill).copied().unwrap_or(0.0),
            phrases: has(Field::Phrases).map(|(term, count)| self.lexicon.score(term, skill, *count)).sum(),
            rarity: has(Field::Text).map(|(term, _)| rarity(term)).sum(),
            length: self.corpus.length(Field::Text, skill)? as f32,
            covered: share(has(Field::Text).map(|(term, _)| term.weight).sum(), Field::Text),
            used_text: used(Field::Text)?,
            used_heading: used(Field::Heading)?,
            used_prefixes: used(Field::Prefixes)?,
            unknown: share(unknown, Field::Prefixes) * trust_in_unknown,
            is_keyword: is_all_in_heading || scoring.named.is_some_and(|(named, _)| named == skill),
            ..Evidence::default()
        })
    }

    fn explain(&self, scoring: &Scoring, skill: usize) -> Result<Explanation> {
        let (mut fields, mut words) = (BTreeMap::from(Field::ALL.map(|field| (field, 0.0))), BTreeMap::new());
        for (term, count) in self.shared(&scoring.terms, skill)? {
            let score = self.lexicon.score(term, skill, count) * term.field.weight(scoring.mode == Mode::Hybrid);
            *fields.entry(term.field).or_default() += score;
            *words.entry(&term.words).or_insert(0.0) += score;
        }
        let mut words: Vec<_> =
            words.into_iter().map(|(word, score)| Contribution { word: word.clone(), score }).collect();
        words.sort_by(|a, b| b.score.total_cmp(&a.score));
        words.truncate(MOST_WORDS_EXPLAINED);
        let meaning = scoring.cosines.get(skill).map_or(0.0, |cosine| MEANING_WEIGHT * cosine);
        let name = scoring.named.filter(|(named, _)| *named == skill).map_or(0.0, |(_, lead)| lead);
        Ok(Explanation { fields, meaning, name, words })
    }
}
