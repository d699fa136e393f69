//! Tests that stay valid however often they are looked at.
//!
//! A fair coin gives each request its cohort. So `±2 (outcome − running mean)`, with the sign of the cohort, has the
//! difference of the two success rates as its mean, even while those drift. Betting on it gives a wealth that, with no
//! true gain, reaches `1 / α` at any time at all with a chance of at most α (Ville's inequality).

use serde::{Deserialize, Serialize};

use crate::Cohort;
use crate::vocabulary::rounded;

const ALPHA: f64 = 0.05;
/// Each stake and its share of the wealth. The best stake is about the size of the true gain.
const BETS: [(f64, f64); 4] = [(0.03, 0.1), (0.07, 0.25), (0.13, 0.45), (0.3, 0.2)];
/// The odds against a fair split at which it is called broken.
const BROKEN_SPLIT: f64 = 1000.0;

/// A difference of two rates, with bounds that each hold with 95%.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct EffectEstimate {
    pub estimate: f64,
    pub lower: f64,
    pub upper: f64,
}

/// The treatment's rate of something, against the control's.
#[derive(Debug, Clone, Default)]
pub(crate) struct Contrast {
    /// For each cohort, its trials and its successes.
    pub counts: [(u32, u32); 2],
    sum: f64,
    squares: f64,
    /// What each bet has multiplied its share by, as a logarithm.
    growth: [f64; BETS.len()],
    pub is_won: bool,
}

impl Contrast {
    pub(crate) fn trials(&self) -> u32 {
        self.counts[0].0 + self.counts[1].0
    }

    pub(crate) fn add(&mut self, cohort: Cohort, is_success: bool) {
        let mean = f64::from(self.counts[0].1 + self.counts[1].1 + 1) / f64::from(self.trials() + 2);
        let [control, treatment] = &mut self.counts;
        let (sign, (trials, successes)) = if cohort == Cohort::Control { (-2.0, control) } else { (2.0, treatment) };
        *trials += 1;
        *successes += u32::from(is_success);
        let step = sign * (f64::from(is_success) - mean);
        self.sum += step;
        self.squares += step * step;
        self.growth.iter_mut().zip(BETS).for_each(|(growth, (stake, _))| *growth += (stake * step).ln_1p());
        self.is_won |=
            self.growth.iter().zip(BETS).map(|(growth, (_, share))| share * growth.exp()).sum::<f64>() >= 1.0 / ALPHA;
    }

    pub(crate) fn rate(&self, cohort: Cohort) -> Option<f64> {
        let (trials, successes) = self.counts.get(cohort as usize).filter(|(trials, _)| *trials > 0)?;
        Some(f64::from(*successes) / f64::from(*trials))
    }

    /// Whether the treatment has the higher rate in what is not `part` of this.
    pub(crate) fn leads_without(&self, part: &Self) -> bool {
        let rest = |all: (u32, u32), own: (u32, u32)| (u64::from(all.0 - own.0), u64::from(all.1 - own.1));
        let control = rest(self.counts[0], part.counts[0]);
        let treatment = rest(self.counts[1], part.counts[1]);
        treatment.1 * control.0 > control.1 * treatment.0
    }

    /// Whether a mean of at most `most` can be ruled out for the steps times `sign`. This is the same wealth, bounded
    /// from below by `ln(1 + λx) ≥ λx − ψx²` for `x ≥ −c`, so that two sums are enough for any `most`.
    fn exceeds(&self, sign: f64, most: f64) -> bool {
        let count = f64::from(self.trials());
        let sum = sign * self.sum;
        let reach = 2.0 + most;
        let squares = self.squares - 2.0 * most * sum + count * most * most;
        let wealth = BETS.iter().map(|(stake, share)| {
            let psi = (-(-reach * stake).ln_1p() - reach * stake) / (reach * reach);
            share * (stake * (sum - count * most) - psi * squares).exp()
        });
        wealth.sum::<f64>() >= 1.0 / ALPHA
    }

    pub(crate) fn effect(&self) -> Option<EffectEstimate> {
        let estimate = self.rate(Cohort::Treatment)? - self.rate(Cohort::Control)?;
        let bound = |sign: f64| {
            let halve = |(low, high): (f64, f64), _| {
                let middle = low.midpoint(high);
                if self.exceeds(sign, middle) { (middle, high) } else { (low, middle) }
            };
            sign * (0..11).fold((-1.0, 1.0), halve).0
        };
        let lower = if self.is_won { bound(1.0).max(0.0) } else { bound(1.0) };
        let [estimate, lower, upper] = [estimate, lower.min(estimate), bound(-1.0).max(estimate)].map(rounded);
        Some(EffectEstimate { estimate, lower, upper })
    }
}

/// The check that the cohorts are of one size. It bets on whichever has been ahead.
#[derive(Debug, Clone, Default)]
pub(crate) struct Split {
    pub counts: [u32; 2],
    growth: f64,
    pub is_broken: bool,
}

impl Split {
    pub(crate) fn add(&mut self, cohort: Cohort) {
        let all = self.counts[0] + self.counts[1];
        if let Some(own) = self.counts.get_mut(cohort as usize) {
            self.growth += (2.0 * f64::from(*own + 10) / f64::from(all + 20)).ln();
            *own += 1;
        }
        self.is_broken |= self.growth >= BROKEN_SPLIT.ln();
    }
}

/// The sign test: whether so many `wins` against so few `losses` would come by chance less than once in 20.
pub(crate) fn is_beyond_chance(wins: usize, losses: usize) -> bool {
    let all = (wins + losses) as f64;
    let mut term = -all * 2.0_f64.ln();
    let mut tail = term.exp();
    for fewer in (1..=losses).map(|count| count as f64) {
        term += ((all - fewer + 1.0) / fewer).ln();
        tail += term.exp();
    }
    tail < ALPHA
}

/// Random numbers from a seed (SplitMix64), for simulations. They are the same in every release.
#[derive(Debug, Clone)]
pub struct Rng(pub u64);

impl Rng {
    /// From 0 to below 1.
    pub fn roll(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = [(30, 0xBF58_476D_1CE4_E5B9), (27, 0x94D0_49BB_1331_11EB)]
            .into_iter()
            .fold(self.0, |bits, (shift, factor)| (bits ^ (bits >> shift)).wrapping_mul(factor));
        ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1_u64 << 53) as f64
    }
}
