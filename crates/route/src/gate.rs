//! Whether the top skill fits at all, and how likely it is to be the right one.
//!
//! Both are logistic models of the signals, the same for every catalog. `scripts/fit-routing` fits them, and must be run
//! after any change to the fields, the signals or the model.

use std::borrow::Cow;

use crate::fitted;
pub use crate::fitted::THRESHOLDS;
use crate::signals::{GateKind, Signal, Signals};

/// Few labelled requests name a skill outright, so the least log-odds of one are set and not fitted.
const KEYWORD_LOGIT: f32 = 2.0;
/// The most that the confidence in a request of everyday words rests on, which keeps the hook quiet.
const EVERYDAY_LOGIT: f32 = -0.5;
/// Each prompt waits for the hook, so below this confidence by words the model is not loaded.
const WORTH_THE_MODEL: f32 = 0.05;

/// A weight for each of some signals.
pub type Weights = Cow<'static, [(Signal, f32)]>;

#[derive(Debug, Clone)]
pub struct Gate {
    /// These give the log-odds that some skill fits.
    pub fit: Weights,
    /// These give the log-odds that it is then the top one.
    pub first: Weights,
    /// The log-odds of a fit from which `find` answers in a large catalog. In a small one it answers from even odds.
    /// Whoever asks can reject what it offers.
    pub answers_from: f32,
}

/// When the prompt hook speaks. Nobody has asked it, so it must be surer than `find`.
#[derive(Debug, Clone, Copy)]
pub struct Thresholds {
    /// The least confidence.
    pub speaks_from: f32,
    /// What the confidence's log-odds lose for each unit of [`Signal::Few`]. The weights take half of the requests to
    /// have a skill, and in a small catalog far fewer have.
    pub doubt_among_few: f32,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct FitVerdict {
    pub fits: bool,
    /// The chance that the top skill is the right one.
    pub confidence: f32,
}

impl FitVerdict {
    /// The surer of the two in each respect.
    pub(crate) fn or(self, other: Self) -> Self {
        Self { fits: self.fits || other.fits, confidence: other.confidence.max(self.confidence) }
    }

    /// Whether the hook names the top skill.
    pub fn is_sure(self, thresholds: Thresholds) -> bool {
        self.fits && self.confidence >= thresholds.speaks_from
    }

    /// Whether the hook, with this verdict by words, goes on to ask a model. Words say little of a request in another
    /// language than the skills'.
    pub fn is_doubtful(self, is_foreign: bool, thresholds: Thresholds) -> bool {
        (is_foreign || self.confidence >= WORTH_THE_MODEL) && !self.is_sure(thresholds)
    }
}

impl Gate {
    pub(crate) fn of(kind: GateKind) -> Self {
        match kind {
            GateKind::Words => fitted::WORDS,
            GateKind::English => fitted::ENGLISH,
            GateKind::Multilingual => fitted::MULTILINGUAL,
            GateKind::LongChinese => fitted::LONG_CHINESE,
            GateKind::ShortChinese => fitted::SHORT_CHINESE,
        }
    }

    /// The log-odds that some skill fits.
    fn logit(&self, top: &Signals) -> f32 {
        match weighted(&self.fit, top) {
            logit if top.is_keyword => logit.max(KEYWORD_LOGIT),
            _ if top.is_chance => f32::NEG_INFINITY,
            logit => logit,
        }
    }

    pub fn judge(&self, top: &Signals, thresholds: Thresholds) -> FitVerdict {
        let logit = self.logit(top);
        let doubt = if top.is_keyword { 0.0 } else { thresholds.doubt_among_few * top[Signal::Few] };
        // Whoever searches for `status` wants what has that word. In a prompt it seldom means a skill.
        let sure = if top.is_everyday { (logit - doubt).min(EVERYDAY_LOGIT) } else { logit - doubt };
        let confidence = logistic(sure) * logistic(weighted(&self.first, top));
        FitVerdict { fits: logit > self.answers_from * top[Signal::Many], confidence }
    }
}

fn weighted(weights: &Weights, top: &Signals) -> f32 {
    weights.iter().map(|(signal, weight)| weight * top[*signal]).sum()
}

pub fn logistic(logit: f32) -> f32 {
    (1.0 + (-logit).exp()).recip()
}
