//! Seeded live experiments, each judged after every outcome.

use crate::live::LiveExperiment;
use crate::metric::MetricValues;
use crate::sequential::{Contrast, is_beyond_chance};
use crate::{Cohort, ExperimentId, ExperimentStatus, Guardrail, Metric, MetricValue, RequestKey, Revision, Rng};

const REQUESTS: u64 = 1500;

/// How an experiment ends. `outcome` is given a request's place and its cohort, and may report nothing.
fn trial(seed: u64, mut outcome: impl FnMut(u64, Cohort, f64) -> Option<bool>) -> ExperimentStatus {
    let replayed = MetricValues::from([
        (Metric::AnswerChange, MetricValue::Number(0.0)),
        (Metric::UntaughtChange, MetricValue::Number(0.0)),
        (Metric::WidensPermission, MetricValue::Flag(false)),
    ]);
    let mut live = LiveExperiment::default();
    let mut rng = Rng(seed);
    let guardrails = Vec::from_iter(Guardrail::standing());
    let experiment = ExperimentId::new(seed);
    let treatment = Revision::base_id();
    for request in 0..REQUESTS {
        let cohort = RequestKey(request).cohort(&experiment, &treatment);
        let report = outcome(request, cohort, rng.roll());
        live.add_request(cohort, report == Some(true));
        report.into_iter().for_each(|is_success| live.add(cohort, is_success));
        match live.judge(&live.metrics(&replayed), &guardrails, 1).0 {
            ExperimentStatus::Running => {}
            verdict => return verdict,
        }
    }
    ExperimentStatus::Running
}

/// The share of `trials` that end as `wanted`, where the treatment succeeds more often by `gain`.
fn share(wanted: ExperimentStatus, trials: u64, control: fn(u64) -> f64, gain: f64) -> f64 {
    let outcome = |request, cohort, roll| Some(roll < control(request) + gain * f64::from(cohort as u8));
    let share = (0..trials).filter(|seed| trial(*seed, outcome) == wanted).count() as f64 / trials as f64;
    println!("{wanted:?} in {share} of {trials}, with a gain of {gain} over {}", control(0));
    share
}

#[test]
fn equal_arms_are_seldom_promoted() {
    assert!(share(ExperimentStatus::Won, 1000, |_| 0.5, 0.0) <= 0.05);
}

#[test]
fn nor_are_they_while_success_drifts() {
    assert!(share(ExperimentStatus::Won, 200, |request| 0.3 + request as f64 / 2500.0, 0.0) <= 0.05);
}

#[test]
fn a_gain_of_ten_points_is_found() {
    // Outcomes vary most around a half, so the first is the hardest case.
    assert!(share(ExperimentStatus::Won, 1000, |_| 0.45, 0.1) >= 0.8);
    assert!(share(ExperimentStatus::Won, 200, |_| 0.7, 0.1) >= 0.8);
}

#[test]
fn harm_breaks_the_guardrail_and_no_harm_does_not() {
    assert!(share(ExperimentStatus::Breached, 200, |_| 0.7, -0.2) >= 0.99);
    assert!(share(ExperimentStatus::Breached, 100, |_| 0.7, 0.0) <= 0.05);
}

#[test]
fn a_treatment_whose_failures_go_unreported_breaks_the_split_before_it_wins() {
    let hides = |_, cohort, roll: f64| Some(roll < 0.5).filter(|is_success| *is_success || cohort == Cohort::Control);
    // The arms are equal, so the bound on false wins holds here too.
    let others =
        Vec::from_iter((0..100).map(|seed| trial(seed, hides)).filter(|end| *end != ExperimentStatus::BrokenSplit));
    assert!(others.len() <= 5, "{others:?}");
}

#[test]
fn the_bounds_hold_the_true_effect_all_the_way() {
    let strays = |seed: &u64| {
        let mut contrast = Contrast::default();
        let mut rng = Rng(*seed);
        let has_strayed = (0..600).any(|_| {
            let (cohort, rate) = if rng.roll() < 0.5 { (Cohort::Control, 0.6) } else { (Cohort::Treatment, 0.75) };
            contrast.add(cohort, rng.roll() < rate);
            contrast.effect().is_some_and(|effect| !(effect.lower..=effect.upper).contains(&0.15))
        });
        assert!(contrast.effect().is_some());
        has_strayed
    };
    assert!((0..100).filter(strays).count() <= 10);
}

#[test]
fn the_sign_test_has_the_binomial_tails() {
    // 1/16, 1/32, 9/256, 46/512, and either side of 5% among a thousand.
    for (wins, losses, is_sure) in
        [(0, 0, false), (4, 0, false), (5, 0, true), (7, 1, true), (7, 2, false), (526, 474, false), (527, 473, true)]
    {
        assert_eq!(is_beyond_chance(wins, losses), is_sure, "{wins} to {losses}");
    }
    assert!(is_beyond_chance(2100, 1900) && !is_beyond_chance(2000, 2000));
}
