//! Whether the top skill fits at all, and how likely it is to be the right one.
//!
//! Each is a logistic model of what the request and that skill have in common, the same for every
//! catalog. `docs/ranking.md` says how the coefficients were fitted.

use crate::Mode;

/// The catalogs that were fitted on are no larger, so nothing is assumed of growth beyond this.
const LARGEST_FITTED: usize = 300;
/// A request that only names what the top skill's heading names is at least this likely to fit.
const KEYWORD_LOGIT: f32 = 2.0;

/// What is known of the top skill.
#[derive(Debug, Default)]
pub(crate) struct Evidence {
    pub skills: usize,
    pub score: f32,
    /// Its lead over the runner-up.
    pub margin: f32,
    pub cosine: f32,
    /// Its score in phrases alone.
    pub phrases: f32,
    /// How rare the words that it shares with the request are, each from 0 to 1, added up.
    pub rarity: f32,
    /// How many words it has. A long skill shares some by chance.
    pub length: f32,
    /// The share of the request's weight that its text has.
    pub covered: f32,
    /// The shares of its own text, heading and prefixes that the request has.
    pub used_text: f32,
    pub used_heading: f32,
    pub used_prefixes: f32,
    /// The share of a CJK request's weight that no skill has.
    pub unknown: f32,
    /// The request is its name, or nothing but words of its heading.
    pub is_keyword: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Verdict {
    pub fits: bool,
    /// The chance that the top skill is the right one.
    pub confidence: f32,
}

pub(crate) fn judge(mode: Mode, is_cjk: bool, top: &Evidence) -> Verdict {
    let size = (top.skills.clamp(1, LARGEST_FITTED) as f32).ln();
    let (rarity, length) = (top.rarity.ln_1p(), (20.0 + top.length).ln());
    let (logit, [c0, c1, c2, c3, c4]) = match mode {
        Mode::Hybrid => (
            -0.66 + 1.02 * top.score + 2.79 * top.phrases + 2.69 * rarity - 1.04 * length - 0.20 * size
                + 10.66 * top.cosine,
            [-0.37, 0.14, -2.29, 4.02, 0.17],
        ),
        Mode::Lexical if is_cjk => (
            -5.97 + 9.58 * top.covered + 29.65 * top.used_text + 23.94 * top.used_heading - 8.74 * top.unknown,
            [-1.76, 0.42, -2.63, 5.31, 0.07],
        ),
        Mode::Lexical => (
            -0.42 + 0.94 * top.score + 3.22 * top.phrases + 2.50 * rarity - 0.71 * length - 0.14 * size
                + 9.06 * top.used_prefixes,
            [-0.54, 0.24, -2.34, 4.58, 0.10],
        ),
    };
    let logit = if top.is_keyword { logit.max(KEYWORD_LOGIT) } else { logit };
    let some_skill_fits = logistic(logit + c0 + c1 * size);
    let it_is_this_one = logistic(c2 + c3 * top.margin.max(0.0).sqrt() + c4 * size);
    Verdict { fits: logit > 0.0, confidence: some_skill_fits * it_is_this_one }
}

fn logistic(logit: f32) -> f32 {
    (1.0 + (-logit).exp()).recip()
}
