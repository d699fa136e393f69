//! Counts how well rankings agree with labelled requests.

use std::collections::BTreeMap;

use serde::Serialize;
use skillhold_model::SkillName;

use crate::{Hit, Ranking};

/// A skill that ranks lower counts as not found.
pub const DEPTH: usize = 100;
const CALIBRATION_BINS: usize = 10;

/// What should come of a request.
#[derive(Debug, Clone)]
pub enum Label {
    /// One of these skills.
    Any(Vec<SkillName>),
    /// A refusal.
    Nothing,
    /// Anything but this skill: a near miss among its trigger tests.
    Not(SkillName),
}

impl Label {
    /// The skills that it speaks of.
    pub fn names(&self) -> &[SkillName] {
        match self {
            Self::Any(names) => names,
            Self::Nothing => &[],
            Self::Not(name) => std::slice::from_ref(name),
        }
    }
}

/// What came of one request.
#[derive(Debug, Clone, Serialize)]
pub struct EvalOutcome {
    pub query: String,
    #[serde(skip)]
    pub label: Label,
    /// The skills that it is labelled with, and the one that it should not find.
    pub expected: Vec<SkillName>,
    pub unwanted: Option<SkillName>,
    pub top: Option<SkillName>,
    /// The place of the first expected skill, from 1.
    pub rank: Option<usize>,
    pub refused: bool,
    pub confidence: f32,
}

impl EvalOutcome {
    pub fn new(query: String, label: Label, ranking: &Ranking) -> Self {
        let (expected, unwanted) = match &label {
            Label::Any(names) => (names.clone(), None),
            Label::Nothing => (Vec::new(), None),
            Label::Not(name) => (Vec::new(), Some(name.clone())),
        };
        // A card counts for its skill too, and goes by the name that the label has for it.
        let labelled = |hit: &Hit| label.names().iter().find(|name| hit.card.answers_to(name));
        let rank = ranking.hits.iter().position(|hit| unwanted.is_none() && labelled(hit).is_some()).map(|at| at + 1);
        let top = ranking.hits.first().map(|hit| labelled(hit).unwrap_or(&hit.name).clone());
        Self { query, label, expected, unwanted, top, rank, refused: !ranking.fits, confidence: ranking.confidence }
    }

    /// Whether a user would have got the answer that the label asks for.
    pub fn is_right(&self) -> bool {
        match &self.label {
            Label::Any(_) => !self.refused && self.rank == Some(1),
            Label::Nothing => self.refused,
            Label::Not(name) => self.refused || self.top.as_ref() != Some(name),
        }
    }
}

/// Shares are from 0 to 1, and `None` where no request could show them.
#[derive(Debug, Serialize)]
pub struct Scoreboard {
    /// How many requests have a skill. The next six figures are over these.
    pub real: usize,
    /// What a user gets: an answer, with the skill first, or among the first five.
    pub right_first: Option<f64>,
    pub right_in_five: Option<f64>,
    /// The ranking is judged also where the answer was a refusal.
    pub hit_at_1: Option<f64>,
    pub hit_at_5: Option<f64>,
    pub mrr: Option<f64>,
    pub kept: Option<f64>,
    pub off_topic: usize,
    pub refused: Option<f64>,
    pub near_misses: usize,
    pub avoided: Option<f64>,
    /// How far confidence is from the share of right answers, over ten bins of the answered requests.
    pub calibration_error: Option<f64>,
    /// The commonest first.
    pub steals: Vec<Misrouting>,
}

/// `thief` came first for `count` requests that were meant for `victim`.
#[derive(Debug, Serialize)]
pub struct Misrouting {
    pub thief: SkillName,
    pub victim: SkillName,
    pub count: usize,
    pub example: String,
}

fn mean(outcomes: &[&EvalOutcome], value: impl Fn(&EvalOutcome) -> f64) -> Option<f64> {
    (!outcomes.is_empty()).then(|| outcomes.iter().map(|outcome| value(outcome)).sum::<f64>() / outcomes.len() as f64)
}

impl Scoreboard {
    pub fn of(outcomes: &[EvalOutcome]) -> Self {
        let those = |test: fn(&EvalOutcome) -> bool| Vec::from_iter(outcomes.iter().filter(|outcome| test(outcome)));
        let real = those(|one| matches!(one.label, Label::Any(_)));
        let off_topic = those(|one| matches!(one.label, Label::Nothing));
        let near_misses = those(|one| matches!(one.label, Label::Not(_)));
        let within = |depth| mean(&real, |one| one.rank.is_some_and(|rank| rank <= depth).into());
        let answered = |depth| mean(&real, |one| (!one.refused && one.rank.is_some_and(|rank| rank <= depth)).into());
        Self {
            real: real.len(),
            right_first: answered(1),
            right_in_five: answered(5),
            hit_at_1: within(1),
            hit_at_5: within(5),
            mrr: mean(&real, |one| one.rank.map_or(0.0, |rank| (rank as f64).recip())),
            kept: mean(&real, |one| (!one.refused).into()),
            off_topic: off_topic.len(),
            refused: mean(&off_topic, |one| one.is_right().into()),
            near_misses: near_misses.len(),
            avoided: mean(&near_misses, |one| one.is_right().into()),
            // A near miss does not say which answer is right.
            calibration_error: calibration_error(&those(|one| !one.refused && !matches!(one.label, Label::Not(_)))),
            steals: steals(&real),
        }
    }
}

fn calibration_error(answered: &[&EvalOutcome]) -> Option<f64> {
    let mut excess: BTreeMap<usize, f64> = BTreeMap::new();
    for outcome in answered {
        let bin = ((outcome.confidence * CALIBRATION_BINS as f32) as usize).min(CALIBRATION_BINS - 1);
        *excess.entry(bin).or_default() += f64::from(outcome.confidence) - f64::from(outcome.is_right());
    }
    (!answered.is_empty()).then(|| excess.values().map(|sum| sum.abs()).sum::<f64>() / answered.len() as f64)
}

fn steals(real: &[&EvalOutcome]) -> Vec<Misrouting> {
    let mut steals = BTreeMap::new();
    for outcome in real.iter().filter(|outcome| outcome.rank != Some(1)) {
        let Some((thief, victim)) = outcome.top.clone().zip(outcome.expected.first().cloned()) else { continue };
        let first =
            || Misrouting { thief: thief.clone(), victim: victim.clone(), count: 0, example: outcome.query.clone() };
        steals.entry((thief.clone(), victim.clone())).or_insert_with(first).count += 1;
    }
    let mut steals = Vec::from_iter(steals.into_values());
    steals.sort_by_key(|steal| std::cmp::Reverse(steal.count));
    steals
}
