//! Fits the weights of a score, so that among a request's candidates its skill is the likeliest by softmax.

use std::collections::BTreeMap;

use nalgebra::{SMatrix, SVector};
use skillhold_route::weights::Blend;

use crate::FitResult;

const RIDGE: f64 = 1e-4;
/// About this share of the labels is wrong, or misses a skill that fits. A request that no weights get right then has
/// little say.
const MISLABELLED: f64 = 0.02;
const STEPS: usize = 40;

/// The parts of a skill's score, and whether it is right.
type Candidate<const PARTS: usize> = ([f32; PARTS], bool);

/// The skills that score best for one request.
#[derive(Debug)]
pub(crate) struct Contest<const PARTS: usize> {
    /// Those of one group weigh the same together as those of another.
    pub group: &'static str,
    pub fold: usize,
    pub blend: Blend,
    pub candidates: Vec<Candidate<PARTS>>,
}

/// A fit gives only the ratios of the weights. The first is held at this, since other figures are on its scale.
fn first_weight(blend: Blend) -> f64 {
    if matches!(blend, Blend::Characters | Blend::CharactersAndMeaning) { 0.25 } else { 1.0 }
}

/// A group that has too few requests of a blend to tell weighs less.
pub(crate) fn fit<const PARTS: usize>(contests: &[&Contest<PARTS>]) -> FitResult<BTreeMap<Blend, [f32; PARTS]>> {
    const ENOUGH: f64 = 200.0;
    let mut sizes = BTreeMap::<_, f64>::new();
    contests.iter().for_each(|contest| *sizes.entry((contest.blend, contest.group)).or_default() += 1.0);
    let mut blends = BTreeMap::<_, Vec<_>>::new();
    for contest in contests {
        let size = sizes.get(&(contest.blend, contest.group)).unwrap_or(&1.0).max(ENOUGH);
        blends.entry(contest.blend).or_default().push((contest.candidates.as_slice(), size.recip()));
    }
    let scaled = |(blend, contests): (Blend, Vec<_>)| {
        let weights = solve::<PARTS>(&contests)?;
        let weights = weights.scale(first_weight(blend) / weights.as_slice().first().ok_or("it has no parts")?);
        Ok((blend, weights.map(|weight| (weight * 100.0).round() as f32 / 100.0 + 0.0).into()))
    };
    blends.into_iter().map(scaled).collect()
}

/// Newton's method, with no weight below 0: sharing more with a request must never lower a skill.
fn solve<const PARTS: usize>(contests: &[(&[Candidate<PARTS>], f64)]) -> FitResult<SVector<f64, PARTS>> {
    let mut weights = SVector::<f64, PARTS>::zeros();
    for _ in 0..STEPS {
        let mut gradient = RIDGE * weights;
        let mut hessian = RIDGE * SMatrix::<f64, PARTS, PARTS>::identity();
        for (candidates, importance) in contests {
            let all = Vec::from_iter(candidates.iter().map(|(parts, is_right)| {
                let parts = SVector::from(*parts).cast::<f64>();
                (parts, parts.dot(&weights).exp(), *is_right)
            }));
            let mean = |only_right: bool| {
                let among = || all.iter().filter(|(.., is_right)| *is_right || !only_right);
                let total: f64 = among().map(|(_, odds, _)| odds).sum();
                (among().map(|(parts, odds, _)| parts * *odds).sum::<SVector<f64, PARTS>>() / total, total)
            };
            let (expected, total) = mean(false);
            let (of_right, odds_of_right) = mean(true);
            let importance = importance * odds_of_right / (odds_of_right + MISLABELLED * total);
            gradient += importance * (expected - of_right);
            for (parts, odds, _) in &all {
                hessian += importance * odds / total * (parts - expected) * (parts - expected).transpose();
            }
        }
        // A weight that rests on 0 and would fall takes no part in the step.
        for (at, (weight, slope)) in weights.iter().zip(gradient.iter_mut()).enumerate() {
            if *weight == 0.0 && *slope > 0.0 {
                *slope = 0.0;
                hessian.fill_row(at, 0.0);
                hessian.set_column(at, &SMatrix::<f64, PARTS, PARTS>::identity().column(at));
            }
        }
        let step = hessian.cholesky().ok_or("a score is not a number")?.solve(&gradient);
        weights = (weights - 0.5 * step).map(|weight| weight.max(0.0));
    }
    Ok(weights)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weight_is_the_log_odds_that_its_part_marks_the_right_skill_and_never_below_0() {
        let duel =
            |part: usize, wins: bool| [(std::array::from_fn(|at| f32::from(at == part)), wins), ([0.0; 3], !wins)];
        let duels = [(duel(0, true), 3.0), (duel(0, false), 1.0), (duel(1, true), 1.0), (duel(1, false), 2.0)];
        let weights = solve(&Vec::from_iter(duels.iter().map(|(duel, weight)| (duel.as_slice(), *weight)))).unwrap();
        // The chance p at which 3 ln(p + m) + ln(1 - p + m) is greatest.
        let chance = (3.0 + 2.0 * MISLABELLED) / 4.0;
        let expected = (chance / (1.0 - chance)).ln();
        assert!((weights - SVector::from([expected, 0.0, 0.0])).amax() < 0.01, "{weights}");
    }
}
