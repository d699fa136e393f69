//! Whether the top skill fits at all, and how likely it is to be the right one.
//!
//! Both are logistic models of the evidence, the same for every catalog. They were fitted on each labelled set, on the
//! union of the sets, and on random draws of 1 to 100 skills. So that length earns nothing, skills were also cut and
//! padded, and requests shortened and joined in threes. Outside the whole sets, refusing a real English request cost
//! three times as much as another error. Each intercept maximises the worst rate of keeping or of refusing.
//! Changing the fields or the model needs a refit.

use crate::evidence::FitSignals;
use crate::fields::Blend;

/// Few of the catalogs that were fitted on are larger, so nothing is assumed of growth beyond this.
const LARGEST_FITTED: usize = 300;
/// In a shorter skill, a few characters of grammar are a large share of the text.
const LONG_CHINESE_SKILL: f32 = 1000.0;
/// Below the first size and up to the second, the length of a skill counts differently.
const SMALL_AND_LARGE: (f32, f32) = (30.0, 200.0);
/// A word with less of a request's weight is not what the request is about.
const SLIGHT_SHARE: f32 = 0.15;
/// No labelled request is a bare keyword, so the least log-odds of one are set and not fitted.
const KEYWORD_LOGIT: f32 = 2.0;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct FitVerdict {
    pub fits: bool,
    /// The chance that the top skill is the right one.
    pub confidence: f32,
}

impl FitVerdict {
    /// The surer of the two in each respect.
    pub(crate) fn or(self, other: Self) -> Self {
        Self { fits: self.fits || other.fits, confidence: other.confidence.max(self.confidence) }
    }
}

/// The log-odds that some skill fits, and the five coefficients that turn them into a confidence.
#[rustfmt::skip]
fn fitted(blend: Blend, top: &FitSignals, size: f32) -> (f32, [f32; 5]) {
    let FitSignals { cosine, words, prefixes, phrases, rarest, covered, unknown, .. } = *top;
    let FitSignals { used_text, used_heading, used_prefixes, .. } = *top;
    let content = top.content.ln_1p();
    let length = (20.0 + top.length).ln();
    let heading = (5.0 + top.heading_length).ln();
    let skills = top.skills.max(1) as f32;
    let (small, large) = SMALL_AND_LARGE;
    let many = (skills.clamp(small, large) / small).ln();
    let few = (small / skills.min(small)).ln();
    let long = length - 5.0;
    match blend {
        Blend::WordsAndMeaning => (
            -1.25 + 1.24 * words + 3.53 * phrases + 2.42 * rarest + 11.76 * cosine
                - 0.35 * size - 0.50 * many - 0.21 * many * long - 0.74 * heading,
            [-0.66, 0.19, -2.62, 4.08, 0.21],
        ),
        Blend::Words => (
            -2.54 + 1.32 * words + 2.86 * phrases + 3.69 * rarest + 9.38 * used_prefixes
                - 0.43 * size - 0.33 * many - 0.15 * (many + few) * long,
            [-1.03, 0.27, -2.15, 4.90, 0.04],
        ),
        Blend::Characters if top.length >= LONG_CHINESE_SKILL => (
            -6.00 + 9.17 * covered + 30.20 * used_text + 22.98 * used_heading - 9.11 * unknown,
            [-1.60, 0.44, -2.87, 5.46, 0.07],
        ),
        Blend::Characters => (
            0.53 + 19.68 * prefixes + 2.10 * content - 0.56 * length - 0.43 * size,
            [-0.04, -0.27, 0.47, 4.22, -0.47],
        ),
    }
}

pub(crate) fn judge(blend: Blend, top: &FitSignals) -> FitVerdict {
    let is_chance = match blend {
        Blend::Characters => !top.shares_more_than_grammar,
        // Among few skills every word looks rare.
        Blend::Words => {
            top.skills as f32 <= SMALL_AND_LARGE.0 && top.shares_a_passing_word && top.covered < SLIGHT_SHARE
        }
        Blend::WordsAndMeaning => false,
    };
    if is_chance && !top.is_keyword {
        return FitVerdict::default();
    }
    let size = (top.skills.clamp(1, LARGEST_FITTED) as f32).ln();
    let (logit, [c0, c1, c2, c3, c4]) = fitted(blend, top, size);
    let logit = if top.is_keyword { logit.max(KEYWORD_LOGIT) } else { logit };
    let some_skill_fits = logistic(logit + c0 + c1 * size);
    let it_is_this_one = logistic(c2 + c3 * top.margin.max(0.0).sqrt() + c4 * size);
    FitVerdict { fits: logit > 0.0, confidence: some_skill_fits * it_is_this_one }
}

fn logistic(logit: f32) -> f32 {
    (1.0 + (-logit).exp()).recip()
}
