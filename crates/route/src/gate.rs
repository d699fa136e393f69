//! Whether the top skill fits at all, and how likely it is to be the right one.
//!
//! Both are logistic models of the evidence, the same for every catalog. `docs/ranking.md` says how
//! the coefficients were fitted.

use crate::evidence::Evidence;
use crate::fields::Blend;

/// Few of the catalogs that were fitted on are larger, so nothing is assumed of growth beyond this.
const LARGEST_FITTED: usize = 300;
/// In a shorter skill, a few characters of grammar are a large share of the text.
const LONG_CHINESE_SKILL: f32 = 1000.0;
/// The labelled requests are all sentences, so these two floors are set and not fitted: for a bare
/// keyword, and for a short request in a small catalog, which words alone say little about.
const KEYWORD_LOGIT: f32 = 2.0;
const HALF_IN_HEADING_LOGIT: f32 = 0.5;
const SMALL_CATALOG: usize = 30;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Verdict {
    pub fits: bool,
    /// The chance that the top skill is the right one.
    pub confidence: f32,
}

/// The log-odds that some skill fits, and the five coefficients that turn them into a confidence.
#[rustfmt::skip]
fn fitted(blend: Blend, top: &Evidence, size: f32) -> (f32, [f32; 5]) {
    let Evidence { cosine, words, prefixes, phrases, covered, used_text, used_heading, used_prefixes, unknown, .. } = *top;
    let (rarity, content, length) = (top.rarity.ln_1p(), top.content.ln_1p(), (20.0 + top.length).ln());
    match blend {
        Blend::WordsAndMeaning => (
            -0.77 + 1.14 * words + 2.57 * phrases + 2.06 * rarity - 0.88 * length - 0.23 * size + 11.98 * cosine,
            [-0.17, 0.04, -2.69, 3.99, 0.24],
        ),
        Blend::Words => (
            0.09 + 1.22 * words + 2.80 * phrases + 2.22 * rarity - 0.69 * length - 0.20 * size + 7.21 * used_prefixes,
            [-0.51, 0.15, -2.02, 4.78, 0.03],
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

pub(crate) fn judge(blend: Blend, top: &Evidence) -> Verdict {
    if blend == Blend::Characters && !top.shares_more_than_grammar {
        return Verdict::default();
    }
    let size = (top.skills.clamp(1, LARGEST_FITTED) as f32).ln();
    let (mut logit, [c0, c1, c2, c3, c4]) = fitted(blend, top, size);
    if top.is_keyword {
        logit = logit.max(KEYWORD_LOGIT);
    } else if blend == Blend::Words && top.skills <= SMALL_CATALOG && top.in_heading >= 0.5 {
        logit = logit.max(HALF_IN_HEADING_LOGIT);
    }
    let some_skill_fits = logistic(logit + c0 + c1 * size);
    let it_is_this_one = logistic(c2 + c3 * top.margin.max(0.0).sqrt() + c4 * size);
    Verdict { fits: logit > 0.0, confidence: some_skill_fits * it_is_this_one }
}

fn logistic(logit: f32) -> f32 {
    (1.0 + (-logit).exp()).recip()
}
