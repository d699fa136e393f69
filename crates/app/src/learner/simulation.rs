//! `evolve simulate`: a scripted agent plays labelled requests through the router and the loop, in records of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Serialize;
use skillhold_evolve::{Outcome, Revision, Rng, StepReport};
use skillhold_model::{Code, Error, Result, SkillName};
use skillhold_route::RankingMode;
use skillhold_route::scoreboard::{DEPTH, Label, Scoreboard};

use super::feedback::{Feedback, report};
use super::proposing::step_with;
use crate::context::Context;
use crate::router::{FindOptions, RECORDED_MATCHES, Router, hold_out, labelled_pairs, rank_labelled, read_labelled};
use crate::usage::{UsageLog, local, loop_scope};

/// With no file of tests, every fifth request is one.
const HELD_OUT: usize = 5;

#[derive(Debug)]
pub struct SimulateOptions {
    pub traffic: PathBuf,
    pub test: Option<PathBuf>,
    /// The share of outcomes that name a skill at random, and the share of skills that get any traffic.
    pub noise: f64,
    pub share: f64,
    pub seed: u64,
    pub steps: usize,
    pub live: bool,
    pub lexical: bool,
}

#[derive(Debug, Serialize)]
pub struct SimulationReport {
    /// Always true: none of this is real use.
    pub simulation: bool,
    pub mode: RankingMode,
    pub requests: usize,
    pub noisy: usize,
    pub steps: Vec<StepReport>,
    pub before: Scores,
    pub after: Scores,
}

/// On the test requests: all, and those of the skills that got no traffic.
#[derive(Debug, Serialize)]
pub struct Scores {
    pub all: Scoreboard,
    pub without_traffic: Scoreboard,
}

pub fn simulate(cx: &Context<'_>, simulate: &SimulateOptions) -> Result<SimulationReport> {
    let real = UsageLog::new(cx);
    let start = match real.has_usage_store() {
        true => real.cycle(cx.gate())?.current,
        false => real.committed_revision(&loop_scope(cx))?.unwrap_or_else(Revision::base),
    };
    let simulated = cx.in_scope(cx.scope.clone()).with_policy(cx.gate().for_simulation(simulate.live));
    let router = &mut Router::recording_to(UsageLog::in_memory(&simulated, start)?)?;
    router.actor = local(Some("simulation"));
    router.refresh()?;
    let mut traffic = read_labelled(router, &simulate.traffic)?;
    let mut rng = Rng(simulate.seed);
    let mut place = 0..;
    let test = match &simulate.test {
        Some(path) => read_labelled(router, path)?,
        None => Vec::from_iter(traffic.extract_if(.., |_| place.next().is_some_and(|at| at % HELD_OUT == 0))),
    };
    hold_out(router, labelled_pairs(&test), &BTreeMap::new())?;
    let labels = traffic.iter().flat_map(|(_, label)| label.names());
    let labels = BTreeSet::from_iter(labels.filter(|name| router.card_of(name).is_some()).cloned());
    if labels.is_empty() {
        let message = "no request of the traffic is labelled with a skill that is installed";
        return Err(Error::new(Code::NotFound, message));
    }
    let busy = Vec::from_iter(labels.into_iter().filter(|_| rng.roll() < simulate.share));
    traffic.retain(|(_, label)| match label {
        Label::Any(names) => names.first().is_some_and(|name| busy.contains(name)),
        other => matches!(other, Label::Nothing),
    });
    let (before, mode) = score_tests(router, &test, &busy, simulate.lexical)?;
    let mut steps = Vec::new();
    let mut noisy = 0;
    for (done, batch) in traffic.chunks(traffic.len().div_ceil(simulate.steps).max(1)).enumerate() {
        cx.ui.working(&format!("Simulating traffic: step {} of {}", done + 1, simulate.steps));
        for (request, label) in batch {
            let is_noise = rng.roll() < simulate.noise;
            let wanted =
                if is_noise { busy.get((rng.roll() * busy.len() as f64) as usize) } else { label.names().first() };
            noisy += usize::from(is_noise);
            play(router, request, wanted, simulate.lexical)?;
        }
        steps.push(step_with(router, true, simulate.lexical)?);
    }
    let (after, _) = score_tests(router, &test, &busy, simulate.lexical)?;
    Ok(SimulationReport { simulation: true, mode, requests: traffic.len(), noisy, steps, before, after })
}

/// `busy` are the skills that get traffic.
fn score_tests(
    router: &mut Router<'_>,
    test: &[(String, Label)],
    busy: &[SkillName],
    lexical: bool,
) -> Result<(Scores, RankingMode)> {
    router.refresh()?;
    let (mut outcomes, mode, _) = rank_labelled(router, test, &FindOptions::plain(DEPTH, lexical))?;
    let all = Scoreboard::of(&outcomes);
    outcomes.retain(|one| !one.expected.is_empty() && !one.expected.iter().any(|name| busy.contains(name)));
    Ok((Scores { all, without_traffic: Scoreboard::of(&outcomes) }, mode))
}

/// The agent tries the first match, and then the skill that it wants.
fn play(router: &mut Router<'_>, request: &str, wanted: Option<&SkillName>, lexical: bool) -> Result<()> {
    let found = router.find(request, &FindOptions::plain(RECORDED_MATCHES, lexical));
    let top =
        found.data().map_err(Error::clone)?.matches.first().map(|top| &top.name).filter(|top| Some(*top) != wanted);
    let last = wanted.map_or((None, Outcome::NoSkill), |skill| (Some(skill), Outcome::Success));
    for (skill, outcome) in top.map(|top| (Some(top), Outcome::WrongSkill)).into_iter().chain([last]) {
        let skill = skill.map(SkillName::to_string);
        let correlation_id = Some(found.correlation_id);
        skill.iter().for_each(|name| drop(router.show(name, None, correlation_id)));
        report(router, &Feedback { outcome, correlation_id, request: None, skill, note: None }).into_data()?;
    }
    Ok(())
}
