//! Ranks the skills for a request, by words and, where it can, by meaning.

use serde::Serialize;
use skillhold_model::{Result, SkillName};

use crate::evidence::Overlap;
use crate::gate::{FitVerdict, Gate, THRESHOLDS};
use crate::lexical::QueryTerm;
use crate::model::ModelProfile;
use crate::overlay::Applied;
use crate::panics::catching;
use crate::signals::Signals;
use crate::spelling::{respelled, respellings};
use crate::terms::Text;
use crate::weights::{Blend, ScoreWeights};
use crate::{Embedder, Explanation, IndexedSkill, RankOptions, Ranker, SearchRequest};

/// How far ahead a skill is put when the request asks for it by name.
const NAME_LEAD: f32 = 1.0;
/// What each step of importance adds to a score, as a share of it: just enough to decide a tie.
const TIE_BREAK: f32 = 4.0 * f32::EPSILON;
/// So many skills with one description count as one for the confidence.
const MOST_COPIES: usize = 3;
/// A runner-up is close if it has this share of the top score.
const CLOSE: f32 = 0.8;
pub const MOST_CLOSE: usize = 3;
/// How many scores are compared at once with the lowest that is still of use.
const SKIMMED: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RankingMode {
    Lexical,
    Hybrid,
}

#[derive(Debug)]
pub struct Ranking {
    pub mode: RankingMode,
    pub blend: Blend,
    /// Best first.
    pub hits: Vec<Hit>,
    pub fits: bool,
    /// The chance that the first hit is the right one.
    pub confidence: f32,
    /// What the first hit was judged by.
    pub signals: Option<Signals>,
}

impl Ranking {
    pub fn verdict(&self) -> FitVerdict {
        FitVerdict { fits: self.fits, confidence: self.confidence }
    }

    /// The first hit, and the few that are nearly as good.
    pub fn close_hits(&self) -> impl Iterator<Item = &Hit> {
        let least = self.hits.first().map_or(0.0, |top| CLOSE * top.score);
        self.hits.iter().take(MOST_CLOSE).filter(move |hit| hit.score >= least)
    }
}

#[derive(Debug)]
pub struct Hit {
    /// What to ask for it by.
    pub name: SkillName,
    pub card: IndexedSkill,
    /// Which of the ranker's indexes has it.
    pub layer: usize,
    pub score: f32,
    pub explanation: Option<Explanation>,
}

/// One request's scores, and what they were made of.
struct Scoring<'a> {
    options: RankOptions<'a>,
    /// The request in the words of the catalog, where those are others.
    meant_text: Option<Text>,
    blend: Blend,
    weights: ScoreWeights,
    terms: Vec<QueryTerm>,
    cosines: Vec<f32>,
    /// The skill that the request names, and what that gave it.
    named: Option<(usize, f32)>,
    scores: Vec<f32>,
    /// The scores before any overlay.
    unlearned: Option<Vec<f32>>,
    applied: Applied,
}

impl Ranker {
    /// The best `most` skills for `request`.
    pub fn rank(
        &self,
        request: &SearchRequest<'_>,
        embedder: Option<&Embedder>,
        options: RankOptions<'_>,
        most: usize,
        explain: bool,
    ) -> Result<Ranking> {
        catching(|| {
            let scoring = self.score(request, embedder, options)?;
            // The verdict needs the runner-up.
            let ranked = self.hits(&scoring, most.max(MOST_COPIES + 1), explain)?;
            let (FitVerdict { fits, confidence }, signals) = self.judge(request, &scoring, &ranked)?;
            let mode = if scoring.cosines.is_empty() { RankingMode::Lexical } else { RankingMode::Hybrid };
            Ok(Ranking {
                mode,
                blend: scoring.blend,
                hits: ranked.into_iter().take(most).map(|(_, hit)| hit).collect(),
                fits,
                confidence,
                signals,
            })
        })
    }

    fn score<'a>(
        &self,
        request: &SearchRequest<'_>,
        embedder: Option<&Embedder>,
        options: RankOptions<'a>,
    ) -> Result<Scoring<'a>> {
        let is_taught = |stem: &str| options.overlay.is_some_and(|overlay| overlay.has_word(stem));
        let respellings = respellings(&self.corpus, &request.text, is_taught)?;
        let meant = (!respellings.is_empty()).then(|| respelled(&request.ask, &respellings));
        let meant_text = meant.as_deref().map(Text::of);
        let text = meant_text.as_ref().unwrap_or(&request.text);
        let terms = self.lexicon.terms(&self.corpus, text)?;
        let profile = options.meaning.map(|known| known.profile).or(embedder.map(|embedder| embedder.model.profile));
        let meaning = match profile.filter(|profile| request.readers().contains(profile)) {
            Some(profile) if self.has_a_say(profile, &terms, options)? => {
                // A foreign word that is like an English one helps the words, and the model reads it better as it is.
                match (embedder, meant.as_deref().filter(|_| !request.is_foreign()), options.meaning) {
                    (Some(embedder), Some(meant), _) => Some(embedder.meaning(meant)?),
                    (Some(embedder), None, None) => Some(embedder.meaning(&request.ask)?),
                    (.., known) => known.copied(),
                }
            }
            _ => None,
        };
        let blend = Blend::of(text.is_mostly_cjk(), meaning.map(|meaning| meaning.profile));
        let weights = blend.weights(options.weights);
        let mut scores = self.lexicon.scores(&self.corpus, &terms, weights)?;
        let weight = weights.of_meaning(self.lexicon.brevity());
        let cosines = meaning.and_then(|meaning| Some(self.dense(meaning.profile)?.cosines(&meaning.embedding)));
        let cosines = cosines.unwrap_or_default();
        scores.iter_mut().zip(&cosines).for_each(|(score, cosine)| *score += weight * cosine);

        let mut unlearned = None;
        let mut applied = Applied::default();
        if let Some(overlay) = options.overlay {
            let untaught = options.untaught.map(|name| self.asked_for(name)).transpose()?.flatten();
            let meaning = meaning.as_ref().map(|meaning| (meaning, cosines.as_slice()));
            unlearned = Some(scores.clone());
            applied = overlay.apply(text, meaning, untaught, &mut scores);
        }
        for (skill, importance) in &self.corpus.importances {
            scores.get_mut(*skill).into_iter().for_each(|score| *score *= 1.0 + *importance as f32 * TIE_BREAK);
        }
        let named = match self.named_by(request, options)? {
            Some(skill) => self.put_ahead(skill, &mut scores, options)?.map(|lead| (skill, lead)),
            None => None,
        };
        Ok(Scoring { options, meant_text, blend, weights, terms, cosines, named, scores, unlearned, applied })
    }

    /// Whether enough skills have a vector by a model for it to be used.
    fn has_a_say(&self, profile: ModelProfile, terms: &[QueryTerm], options: RankOptions<'_>) -> Result<bool> {
        let Some(dense) = self.dense(profile).filter(|_| self.has_most_vectors(profile)) else { return Ok(false) };
        if self.pending(profile) == 0 {
            return Ok(true);
        }
        // A skill with no vector would lose to any that has one. Where words put it first, words decide.
        let by_words = self.lexicon.scores(&self.corpus, terms, Blend::Words.weights(None))?;
        Ok(self.best_admitted(&by_words, 1, options)?.iter().all(|(skill, _)| dense.has(*skill)))
    }

    /// The skill that `request` asks for by its name or an alias.
    fn named_by(&self, request: &SearchRequest<'_>, options: RankOptions<'_>) -> Result<Option<usize>> {
        let leads_to = |name: &SkillName| match options.overlay.and_then(|overlay| overlay.aliases.get(name)) {
            Some(skill) => Some(Ok(*skill)),
            None => self.asked_for(name).transpose(),
        };
        request.names().iter().find_map(leads_to).transpose()
    }

    /// Gives `skill` a clear lead. Returns what that took.
    fn put_ahead(&self, skill: usize, scores: &mut [f32], options: RankOptions<'_>) -> Result<Option<f32>> {
        let rival = self.best_admitted(scores, 2, options)?.into_iter().find(|(other, _)| *other != skill);
        let Some(own) = scores.get_mut(skill) else { return Ok(None) };
        let lead = (rival.map_or(0.0, |(_, score)| score) + NAME_LEAD - *own).max(0.0);
        *own += lead;
        Ok(Some(lead))
    }

    /// Best first, each with its skill's number.
    fn hits(&self, scoring: &Scoring<'_>, most: usize, explain: bool) -> Result<Vec<(usize, Hit)>> {
        let options = scoring.options;
        let mut ranked = Vec::new();
        for (skill, score) in self.best_admitted(&scoring.scores, most, options)? {
            let (layer, mut card) = self.corpus.card(skill)?;
            if let Some(new) = options.overlay.and_then(|overlay| overlay.descriptions.get(&skill)) {
                card.description.clone_from(new);
            }
            let overlap = explain.then(|| self.overlap(scoring, skill)).transpose()?;
            let before = scoring.unlearned.as_ref().and_then(|scores| scores.get(skill));
            let lessons = || scoring.applied.parts.iter().find(|(own, _)| *own == skill).map(|(_, parts)| *parts);
            let explanation =
                overlap.map(|overlap| Explanation::of(&overlap, before.map(|before| score - before), lessons()));
            ranked.push((skill, Hit { name: self.handle(&card)?, card, layer, score, explanation }));
        }
        ranked.sort_by(|(_, a), (_, b)| b.score.total_cmp(&a.score).then_with(|| a.name.cmp(&b.name)));
        Ok(ranked)
    }

    fn judge(
        &self,
        request: &SearchRequest<'_>,
        scoring: &Scoring<'_>,
        ranked: &[(usize, Hit)],
    ) -> Result<(FitVerdict, Option<Signals>)> {
        let options = scoring.options;
        let mut verdict = FitVerdict::default();
        let Some((skill, top)) = ranked.first() else { return Ok((verdict, None)) };
        // Two sources may ship one skill. Either is then right, so a copy is no rival.
        let copies =
            ranked.iter().take(MOST_COPIES).take_while(|(_, hit)| hit.card.description == top.card.description);
        let margin = top.score - ranked.get(copies.count()).map_or(0.0, |(_, rival)| rival.score);
        // Whether some skill fits does not become less sure because another has learned to come first.
        let former = scoring.unlearned.as_ref().map(|scores| self.best_admitted(scores, 1, options)).transpose()?;
        let former = former.into_iter().flatten().map(|(former, _)| former);
        let text = scoring.meant_text.as_ref().unwrap_or(&request.text);
        let mut first = None;
        for judged in [*skill].into_iter().chain(former.filter(|former| former != skill)) {
            let mut signals = self.overlap(scoring, judged)?.signals(text, request.is_foreign(), margin)?;
            let is_taught = scoring.applied.sure.contains(skill);
            signals.is_keyword |= is_taught;
            signals.is_everyday &= !is_taught;
            verdict = verdict.or(Gate::of(signals.kind).judge(&signals, THRESHOLDS));
            first.get_or_insert(signals);
        }
        Ok((verdict, first))
    }

    /// [`Ranker::best`] among the skills that `options` admits.
    fn best_admitted(&self, scores: &[f32], most: usize, options: RankOptions<'_>) -> Result<Vec<(usize, f32)>> {
        let Some(admission) = options.admission else { return Ok(self.best(scores, most)) };
        let mut admitted = Vec::new();
        let mut judged = 0;
        loop {
            let depth = most.max(judged * 4);
            let candidates = self.best(scores, depth);
            for (skill, score) in candidates.iter().skip(judged) {
                let (layer, card) = self.corpus.card(*skill)?;
                if admission.admits(layer, &card.entry)? {
                    admitted.push((*skill, *score));
                }
                if admitted.len() == most {
                    return Ok(admitted);
                }
            }
            if candidates.len() < depth || depth == 0 {
                return Ok(admitted);
            }
            judged = depth;
        }
    }

    /// The `most` highest scores above 0 among the skills that can be offered, best first.
    fn best(&self, scores: &[f32], most: usize) -> Vec<(usize, f32)> {
        let mut best = Vec::new();
        let mut floor = 0.0;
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
            let numbered = (start..).zip(chunk.iter().copied());
            best.extend(numbered.filter(|(skill, score)| *score > floor && self.corpus.is_offered(*skill)));
            if best.len() / 2 >= most {
                floor = trim(&mut best);
            }
        }
        trim(&mut best);
        best
    }

    fn overlap<'t>(&'t self, scoring: &'t Scoring<'_>, skill: usize) -> Result<Overlap<'t>> {
        let cosine = scoring.cosines.get(skill).copied().unwrap_or(0.0);
        let name_lead = scoring.named.filter(|(named, _)| *named == skill).map(|(_, lead)| lead);
        let counted = scoring.terms.iter().map(|term| Ok((term, term.postings.frequency(skill)?)));
        let shared = counted.filter(|counted| !matches!(counted, Ok((_, 0)))).collect::<Result<_>>()?;
        let Self { corpus, lexicon, .. } = self;
        let Scoring { blend, weights, .. } = *scoring;
        Ok(Overlap { corpus, lexicon, skill, blend, weights, asked: &scoring.terms, shared, cosine, name_lead })
    }
}
