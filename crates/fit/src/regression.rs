//! Weighted logistic regression, by Newton's method.

use nalgebra::{DMatrix, DVector};
use skillhold_route::gate::{Weights, logistic};
use skillhold_route::signals::{Signal, Signals};

use crate::FitResult;

/// The penalty on large weights, where the samples of one group weigh 1 together.
const RIDGE: f64 = 1e-4;
const STEPS: usize = 12;

#[derive(Debug)]
pub(crate) struct Observation<'a> {
    pub signals: &'a Signals,
    pub is_true: bool,
    pub weight: f64,
}

/// A weight for each of `used`, to two decimals.
pub(crate) fn fit(used: &[Signal], observations: &[Observation<'_>]) -> FitResult<Weights> {
    let values = observations.iter().flat_map(|one| used.iter().map(|signal| f64::from(one.signals[*signal])));
    let outcomes = Vec::from_iter(observations.iter().map(|one| (one.is_true, one.weight)));
    let weights = solve(&DMatrix::from_iterator(used.len(), observations.len(), values), &outcomes)?;
    Ok(used.iter().zip(&weights).map(|(signal, weight)| (*signal, (weight * 100.0).round() as f32 / 100.0)).collect())
}

/// `inputs` has a column for each of `outcomes`, which come with their weights.
fn solve(inputs: &DMatrix<f64>, outcomes: &[(bool, f64)]) -> FitResult<DVector<f64>> {
    let size = inputs.nrows();
    let transposed = inputs.transpose();
    let mut weights = DVector::zeros(size);
    for _ in 0..STEPS {
        let logits = &transposed * &weights;
        let mut errors = Vec::new();
        let mut scaled = inputs.clone();
        for ((logit, (is_true, weight)), mut column) in logits.iter().zip(outcomes).zip(scaled.column_iter_mut()) {
            let chance = f64::from(logistic(*logit as f32));
            errors.push(weight * (chance - f64::from(*is_true)));
            column *= weight * chance * (1.0 - chance);
        }
        let gradient = inputs * DVector::from_vec(errors) + RIDGE * &weights;
        let hessian = scaled * &transposed + RIDGE * DMatrix::identity(size, size);
        weights -= hessian.cholesky().ok_or("a signal is not a number")?.solve(&gradient);
    }
    Ok(weights)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weights_are_the_log_odds_of_the_weighted_outcomes() {
        let inputs = DMatrix::from_row_slice(2, 4, &[1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 1.0, 1.0]);
        let weights = solve(&inputs, &[(true, 1.0), (false, 4.0), (true, 3.0), (false, 1.0)]).unwrap();
        let expected = DVector::from_vec(vec![0.25_f64.ln(), 12_f64.ln()]);
        assert!((&weights - expected).amax() < 0.01, "{weights}");
    }
}
