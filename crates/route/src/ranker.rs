//! Ranks the skills of some indexes for a request, by words and, where it can, by meaning.

use std::collections::{BTreeMap, HashMap};
use std::time::SystemTime;

use serde::Serialize;
use skillhold_model::capability::Capability;
use skillhold_model::{Result, SkillName};

use crate::corpus::Corpus;
use crate::dense::Dense;
use crate::evidence::Overlap;
use crate::fields::Blend;
use crate::gate;
use crate::index::{CALLED, SUPERSEDES, distrusting};
use crate::lexical::{Lexicon, Term};
use crate::model::Model;
use crate::passages::Passages;
use crate::vectors::{SKILLS, Vectors};
use crate::{Card, Embedder, Embedding, Entry, Explanation, Index, Lens, Page, Request, Topic};

/// How far ahead a skill is put when the request asks for it by name.
const NAME_LEAD: f32 = 1.0;
/// What each step of importance adds to a score, as a share of it: just enough to decide a tie.
const TIE_BREAK: f32 = 4.0 * f32::EPSILON;
/// How many scores are compared at once with the lowest that is still of use.
const SKIMMED: usize = 64;
/// How many vectors a kill can cost.
const EMBEDDED_AT_ONCE: usize = 64;

#[derive(Debug)]
pub struct Ranker {
    pub(crate) corpus: Corpus,
    lexicon: Lexicon,
    pub(crate) dense: Dense,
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
    /// What to ask for it by.
    pub name: SkillName,
    pub card: Card,
    /// Which of the ranker's indexes has it.
    pub layer: usize,
    pub score: f32,
    pub explanation: Option<Explanation>,
}

/// One request's scores, and what they were made of.
struct Scoring {
    blend: Blend,
    terms: Vec<Term>,
    cosines: Vec<f32>,
    /// The skill that the request names, and what that gave it.
    named: Option<(usize, f32)>,
    scores: Vec<f32>,
    /// The scores before any overlay, and the skills whose lessons the request is surely like.
    unlearned: Option<Vec<f32>>,
    sure: Vec<usize>,
}

impl Ranker {
    /// Of two skills with one name, that of the earlier layer hides the other.
    pub fn new(layers: &[Option<&Index>]) -> Result<Self> {
        let (lexicon, corpus) =
            distrusting(|| Corpus::new(layers).and_then(|corpus| Ok((Lexicon::new(&corpus)?, corpus))))?;
        let pending = corpus.passages.iter().enumerate().filter_map(|(skill, key)| Some((skill, (*key)?))).collect();
        Ok(Self { lexicon, corpus, dense: Dense::default(), pending, looked_in: None })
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
        distrusting(|| self.corpus.named(name)?.map(|skill| self.corpus.card(skill)).transpose())
    }

    /// The capabilities that have `name` as their id, slug or alias, each with its layer. One that is active
    /// and has it as its slug comes before any that once had it.
    pub fn capabilities(&self, name: &SkillName) -> Result<Vec<(usize, Card)>> {
        let mut found = self.cards(CALLED, name)?;
        let is_current = |(_, card): &(usize, Card)| {
            card.topic.iter().any(|topic| topic.capability.is_active() && topic.capability.slug == *name)
        };
        if found.iter().any(is_current) {
            found.retain(is_current);
        }
        Ok(found)
    }

    /// The capabilities that supersede the id `name`.
    pub fn heirs(&self, name: &SkillName) -> Result<Vec<(usize, Card)>> {
        self.cards(SUPERSEDES, name)
    }

    fn cards(&self, field: tantivy::schema::Field, name: &SkillName) -> Result<Vec<(usize, Card)>> {
        distrusting(|| {
            self.corpus.capabilities(field, name.as_str())?.into_iter().map(|skill| self.corpus.card(skill)).collect()
        })
    }

    /// What leads to `card` alone: a skill's name; a capability's slug; or where another has that too, its id.
    pub fn handle(&self, card: &Card) -> Result<SkillName> {
        let Some(Topic { capability: Capability { id, slug, .. }, .. }) = card.part() else {
            return Ok(card.entry.name.clone());
        };
        let is_alone =
            self.corpus.capabilities(CALLED, slug.as_str())?.len() == 1 && self.corpus.named(slug)?.is_none();
        if is_alone { Ok(slug.clone()) } else { SkillName::from_words(id.as_str()) }
    }

    /// The first `most` names after `after`, in byte order.
    pub fn names(&self, after: &str, most: usize) -> Result<Vec<SkillName>> {
        distrusting(|| self.corpus.names(after, most))
    }

    /// Takes up the vectors that have been made since the last call. Any that cannot be read stay pending.
    pub fn load_vectors(&mut self, model: &Model) {
        let version = Vectors::version(model, SKILLS);
        if version != self.looked_in
            && !self.pending.is_empty()
            && let Some(vectors) = Vectors::open(model, SKILLS)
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
        embed: impl Fn(&str) -> Result<Embedding>,
        read: impl Fn(&Entry) -> Option<Vec<Page>>,
        progress: impl Fn(usize, usize),
    ) -> Result<usize> {
        let (vectors, mut made) = (Vectors::create(model, SKILLS)?, 0);
        self.take_from(&vectors)?;
        // The cards of one skill follow each other, and are read together.
        let (mut last, mut passages) = (None, HashMap::new());
        for (at, batch) in self.pending.chunks(EMBEDDED_AT_ONCE).enumerate() {
            progress(at * EMBEDDED_AT_ONCE, self.pending.len());
            // Another process may be at the same work.
            let mut missing: BTreeMap<u64, usize> = batch.iter().map(|(skill, key)| (*key, *skill)).collect();
            vectors.each(batch.iter().map(|(_, key)| (key, *key)), |key, _| _ = missing.remove(key))?;
            let mut rows = Vec::new();
            for (skill, key) in batch.iter().filter(|(skill, key)| missing.get(key) == Some(skill)) {
                let (_, Card { entry, .. }) = self.corpus.card(*skill)?;
                if last.replace(entry.key()) != last {
                    passages = read(&entry).iter().flatten().map(Passages::of).map(|one| (one.key(), one)).collect();
                }
                rows.extend(
                    passages.get(key).map(|passages| passages.vector(&embed)).transpose()?.map(|vector| (*key, vector)),
                );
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
        lens: Lens<'_>,
        most: usize,
        explain: bool,
    ) -> Result<Ranking> {
        distrusting(|| self.ranking(request, &self.score(request, embedder, lens)?, lens, most, explain))
    }

    fn ranking(
        &self,
        request: &Request<'_>,
        scoring: &Scoring,
        lens: Lens<'_>,
        most: usize,
        explain: bool,
    ) -> Result<Ranking> {
        let mut ranked = Vec::new();
        for (skill, score) in self.best(&scoring.scores, most.max(2)) {
            let (layer, mut card) = self.corpus.card(skill)?;
            if let Some(new) = lens.overlay.and_then(|overlay| overlay.descriptions.get(&skill)) {
                card.description.clone_from(new);
            }
            let overlap = explain.then(|| self.overlap(scoring, skill)).transpose()?;
            let before = scoring.unlearned.as_ref().and_then(|scores| scores.get(skill));
            let explanation = overlap.map(|overlap| Explanation::of(&overlap, before.map(|before| score - before)));
            ranked.push((skill, Hit { name: self.handle(&card)?, card, layer, score, explanation }));
        }
        ranked.sort_by(|(_, a), (_, b)| b.score.total_cmp(&a.score).then_with(|| a.name.cmp(&b.name)));
        let mut verdict = gate::Verdict::default();
        if let Some((skill, top)) = ranked.first() {
            let margin = top.score - ranked.get(1).map_or(0.0, |(_, second)| second.score);
            // Whether some skill fits does not become less sure because another has learned to come first.
            let former = scoring.unlearned.iter().flat_map(|scores| self.best(scores, 1)).map(|(former, _)| former);
            for judged in [*skill].into_iter().chain(former.filter(|former| former != skill)) {
                let mut evidence = self.overlap(scoring, judged)?.evidence(&request.text, margin)?;
                evidence.is_keyword |= scoring.sure.contains(skill);
                let own = gate::judge(scoring.blend, &evidence);
                verdict = gate::Verdict {
                    fits: own.fits || verdict.fits,
                    confidence: own.confidence.max(verdict.confidence),
                };
            }
        }
        let hits = ranked.into_iter().take(most).map(|(_, hit)| hit).collect();
        let mode = if scoring.blend == Blend::WordsAndMeaning { Mode::Hybrid } else { Mode::Lexical };
        Ok(Ranking { mode, hits, fits: verdict.fits, confidence: verdict.confidence })
    }

    fn score(&self, request: &Request<'_>, embedder: Option<&Embedder>, lens: Lens<'_>) -> Result<Scoring> {
        let terms = self.lexicon.terms(&self.corpus, &request.text)?;
        let by_words = |blend| self.lexicon.scores(&self.corpus, &terms, blend);
        let mut has_meaning =
            (embedder.is_some() || lens.embedding.is_some()) && request.suits_model() && self.has_most_vectors();
        // A skill with no vector would lose to any that has one. Where words put it first, words decide.
        if has_meaning && self.pending() > 0 {
            has_meaning = self.best(&by_words(Blend::Words)?, 1).iter().all(|(skill, _)| self.dense.has(*skill));
        }
        let without_meaning = if request.text.is_mostly_cjk() { Blend::Characters } else { Blend::Words };
        let blend = if has_meaning { Blend::WordsAndMeaning } else { without_meaning };
        let (mut scores, meaning) = (by_words(blend)?, self.lexicon.meaning_weight());
        let embed =
            || lens.embedding.copied().map(Ok).or_else(|| embedder.map(|embedder| embedder.embed(request.typed)));
        let embedding = has_meaning.then(embed).flatten().transpose()?;
        let cosines = embedding.map(|embedding| self.dense.cosines(&embedding)).unwrap_or_default();
        scores.iter_mut().zip(&cosines).for_each(|(score, cosine)| *score += meaning * cosine);

        let (unlearned, untaught) =
            (lens.overlay.map(|_| scores.clone()), lens.untaught.map(|name| self.asked_for(name)).transpose()?);
        let meaning = embedding.as_ref().map(|embedding| (embedding, cosines.as_slice()));
        let sure = lens
            .overlay
            .map(|overlay| overlay.apply(&request.text, meaning, untaught.flatten(), &mut scores))
            .unwrap_or_default();

        for (skill, importance) in &self.corpus.importances {
            scores.get_mut(*skill).into_iter().for_each(|score| *score *= 1.0 + *importance as f32 * TIE_BREAK);
        }

        let named = request.names().iter().find_map(|name| {
            lens.overlay
                .and_then(|overlay| overlay.aliases.get(name))
                .map(|skill| Ok(*skill))
                .or_else(|| self.asked_for(name).transpose())
        });
        let named = named.transpose()?.and_then(|skill| {
            let rival =
                self.best(&scores, 2).into_iter().find(|(other, _)| *other != skill).map_or(0.0, |(_, score)| score);
            let own = scores.get_mut(skill)?;
            let lead = (rival + NAME_LEAD - *own).max(0.0);
            *own += lead;
            Some((skill, lead))
        });
        Ok(Scoring { blend, terms, cosines, named, scores, unlearned, sure })
    }

    /// The skill called `name`, or else a capability that is, and can be offered.
    pub(crate) fn asked_for(&self, name: &SkillName) -> Result<Option<usize>> {
        let cards = self.corpus.capabilities(CALLED, name.as_str())?;
        Ok(self.corpus.named(name)?.or(cards.into_iter().find(|card| self.corpus.is_offered(*card))))
    }

    /// The `most` highest scores above 0 among the skills that can be offered, best first.
    fn best(&self, scores: &[f32], most: usize) -> Vec<(usize, f32)> {
        let (mut best, mut floor) = (Vec::new(), 0.0);
        let trim = |best: &mut Vec<(usize, f32)>| {
            best.sort_by(|a, b| b.1.total_cmp(&a.1));
            best.truncate(most);
            best.last().map_or(0.0, |(_, score)| *score)
        };
        for (start, chunk) in (0..).step_by(SKIMMED).zip(scores.chunks(SKIMMED)) {
            // With no early exit, this compiles to vector instructions, and most chunks end here.
            if !chunk.iter().fold(false, |any, score| any | (*score > floor)) {
                continue;
            }
            let rising = (start..)
                .zip(chunk.iter().copied())
                .filter(|(skill, score)| *score > floor && self.corpus.is_offered(*skill));
            best.extend(rising);
            if best.len() / 2 >= most {
                floor = trim(&mut best);
            }
        }
        trim(&mut best);
        best
    }

    fn overlap<'t>(&'t self, scoring: &'t Scoring, skill: usize) -> Result<Overlap<'t>> {
        let cosine = scoring.cosines.get(skill).copied().unwrap_or(0.0);
        let name_lead = scoring.named.filter(|(named, _)| *named == skill).map(|(_, lead)| lead);
        let counted = scoring.terms.iter().map(|term| Ok((term, term.postings.frequency(skill)?)));
        let shared = counted.filter(|counted| !matches!(counted, Ok((_, 0)))).collect::<Result<_>>()?;
        let (corpus, lexicon) = (&self.corpus, &self.lexicon);
        Ok(Overlap { corpus, lexicon, skill, blend: scoring.blend, asked: &scoring.terms, shared, cosine, name_lead })
    }
}
