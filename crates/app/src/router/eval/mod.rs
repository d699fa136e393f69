//! `eval`: how well labelled requests are routed.

mod cases;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhold_install::Problem;
use skillhold_model::envelope::Degradation;
use skillhold_model::text::{count, one_line, some_of};
use skillhold_model::{ErrorClass, Result, SkillName, err};
use skillhold_route::scoreboard::{DEPTH, EvalOutcome, Label, Scoreboard};
use skillhold_route::{RankingMode, SearchRequest};

use self::cases::Cases;
use super::Router;
use super::drafts::rank_drafts_too;
use super::find::FindOptions;
use super::held_out::hold_out;
use crate::context::Context;

#[derive(Debug)]
pub struct EvalOptions {
    /// Files of requests, and folders of skills. With none, the installed skills' own tests.
    pub paths: Vec<PathBuf>,
    pub skill: Option<String>,
    pub lexical: bool,
    /// Leave the installed skills out of the ranking.
    pub alone: bool,
    pub floors: EvalThresholds,
}

/// The shares below which an evaluation fails.
#[derive(Debug, Clone, Copy)]
pub struct EvalThresholds {
    pub right_first: Option<f64>,
    pub hit_at_1: Option<f64>,
    pub hit_at_5: Option<f64>,
    pub mrr: Option<f64>,
    pub kept: Option<f64>,
    pub refused: Option<f64>,
    /// Every request must get its answer.
    pub strict: bool,
}

#[derive(Debug, Serialize)]
pub struct Evaluation {
    /// Hybrid if the model had a say in any request.
    pub mode: RankingMode,
    pub skills: usize,
    #[serde(flatten)]
    pub scores: Scoreboard,
    /// The requests that did not get the answer that they are labelled with.
    pub misses: Vec<EvalOutcome>,
    /// Why it fails.
    pub failures: Vec<String>,
    pub problems: Vec<Problem>,
    /// What the rankings had to do without.
    pub degradation: BTreeSet<Degradation>,
}

impl Evaluation {
    pub fn trouble(&self) -> Option<ErrorClass> {
        (!self.failures.is_empty() || !self.problems.is_empty()).then_some(ErrorClass::Finding)
    }
}

pub fn evaluate(cx: &Context<'_>, eval: &EvalOptions) -> Result<Evaluation> {
    let router = &mut Router::new(cx)?;
    if eval.alone {
        router.scope_indexes.clear();
    }
    router.refresh()?;
    let skill = eval.skill.as_deref().map(SkillName::from_words).transpose()?;
    let mut cases = Cases::default();
    if eval.paths.is_empty() {
        cases.read_installed(router, skill.as_ref())?;
    }
    eval.paths.iter().try_for_each(|path| cases.read(router.cx, path, skill.as_ref()))?;
    cases.requests.retain(|(_, label)| skill.as_ref().is_none_or(|skill| label.names().contains(skill)));
    if cases.requests.is_empty() {
        let hint = "give a file of `{\"query\", \"relevant\"}` lines, \
                    or a skill that has trigger tests such as eval_queries.json";
        let none = || err!(NotFound, "there is no labelled request to run").hint(hint);
        return Err(cases.problems.into_iter().next().map_or_else(none, |problem| problem.error));
    }
    hold_out(router, labelled_pairs(&cases.requests), &cases.drafts)?;
    rank_drafts_too(router, &cases.drafts, eval.lexical)?;
    if router.ranker.skills() == 0 {
        let hint = "install some, run `skillhold sync` in a fresh clone, or also give a folder of skills";
        return Err(err!(NotFound, "there is no skill to rank").hint(hint));
    }
    let unknown = warn_of_unknown_skills(router, &cases)?;
    warn_of_taught_requests(router, &cases);

    let find = FindOptions::plain(DEPTH, eval.lexical);
    let (mut outcomes, mode, degradation) = rank_labelled(router, &cases.requests, &find)?;
    let mut scores = Scoreboard::of(&outcomes);
    // Nothing can be taken from a skill that is not there.
    scores.steals.retain(|steal| !unknown.contains(&steal.victim));
    let mut failures = eval.floors.unmet_by(&scores);
    failures.extend(cases.pass_rates.iter().filter_map(|(name, rate)| own_rule_unmet(name, *rate, &outcomes)));
    outcomes.retain(|outcome| !outcome.is_right());
    if eval.floors.strict && !outcomes.is_empty() {
        failures.push(format!("{} did not get the labelled answer", count(outcomes.len(), "request")));
    }
    Ok(Evaluation {
        mode,
        skills: router.ranker.skills(),
        scores,
        misses: outcomes,
        failures,
        problems: cases.problems,
        degradation,
    })
}

/// What comes of each of `requests`; whether the model had a say in any; and what the rankings had to do without.
pub(crate) fn rank_labelled(
    router: &mut Router<'_>,
    requests: &[(String, Label)],
    find: &FindOptions,
) -> Result<(Vec<EvalOutcome>, RankingMode, BTreeSet<Degradation>)> {
    let mut outcomes = Vec::new();
    let mut mode = RankingMode::Lexical;
    let mut degradation = BTreeSet::new();
    for (done, (query, label)) in requests.iter().enumerate() {
        router.cx.ui.working(&format!("Ranking requests: {done} of {}", requests.len()));
        let (ranking, lacks) = router.rank(&SearchRequest::new(query), find, None)?;
        mode = if ranking.mode == RankingMode::Hybrid { RankingMode::Hybrid } else { mode };
        degradation.extend(lacks.into_iter().filter(|lack| *lack != Degradation::NoWords));
        outcomes.push(EvalOutcome::new(query.clone(), label.clone(), &ranking));
    }
    Ok((outcomes, mode, degradation))
}

/// The labelled requests of one file.
pub(crate) fn read_labelled(router: &Router<'_>, path: &Path) -> Result<Vec<(String, Label)>> {
    let mut cases = Cases::default();
    cases.read(router.cx, path, None)?;
    warn_of_unknown_skills(router, &cases).map(|_| cases.requests)
}

/// The same, where `skill` is whose trigger tests the file holds if it does not say.
pub(crate) fn read_labelled_for(
    cx: &Context<'_>,
    path: &Path,
    skill: Option<&SkillName>,
) -> Result<Vec<(String, Label)>> {
    let mut cases = Cases::default();
    cases.read(cx, path, skill)?;
    cases.problems.into_iter().next().map_or(Ok(cases.requests), |problem| Err(problem.error))
}

/// Each request with each skill that it should find.
pub(crate) fn labelled_pairs(requests: &[(String, Label)]) -> impl Iterator<Item = (&str, &SkillName)> {
    let wanted = requests.iter().filter(|(_, label)| matches!(label, Label::Any(_)));
    wanted.flat_map(|(request, label)| label.names().iter().map(move |name| (request.as_str(), name)))
}

fn warn_of_taught_requests(router: &Router<'_>, cases: &Cases) {
    let taught = BTreeSet::from_iter(router.revisions.lessons().iter().map(|lesson| one_line(lesson)));
    let asked = cases.requests.iter().map(|(request, _)| one_line(request));
    let seen = asked.filter(|request| taught.contains(request) && !router.held_out.contains(request)).count();
    if seen > 0 {
        let seen = count(seen, "request");
        router.cx.ui.notice(&format!("the router was taught {seen} of these, so expect less from new ones"));
    }
}

/// Returns them.
fn warn_of_unknown_skills(router: &Router<'_>, cases: &Cases) -> Result<Vec<SkillName>> {
    let mut unknown = Vec::new();
    for name in cases.requests.iter().flat_map(|(_, label)| label.names()).collect::<BTreeSet<_>>() {
        if router.ranker.card(name)?.is_none() && router.ranker.capabilities(name)?.is_empty() {
            unknown.push(name.clone());
        }
    }
    if !unknown.is_empty() {
        let names = some_of(&unknown, 5);
        router.cx.ui.notice(&format!("requests are labelled with skills that are not installed: {names}"));
    }
    Ok(unknown)
}

impl EvalThresholds {
    fn unmet_by(&self, scores: &Scoreboard) -> Vec<String> {
        let floors = [
            ("the share answered and right first", self.right_first, scores.right_first),
            ("Hit@1", self.hit_at_1, scores.hit_at_1),
            ("Hit@5", self.hit_at_5, scores.hit_at_5),
            ("MRR", self.mrr, scores.mrr),
            ("the share of real requests kept", self.kept, scores.kept),
            ("the share of off-topic requests refused", self.refused, scores.refused),
        ];
        let unmet = |(what, floor, share): (&str, Option<f64>, Option<f64>)| match (floor?, share) {
            (floor, Some(share)) => (share < floor).then(|| format!("{what} is {share:.3}, below {floor}")),
            (_, None) => Some(format!("{what} is not known, since no request is of that kind")),
        };
        floors.into_iter().filter_map(unmet).collect()
    }
}

/// Tests that state a `minimum_pass_rate` ask for that share of their requests, and for every near miss.
fn own_rule_unmet(name: &SkillName, rate: f64, outcomes: &[EvalOutcome]) -> Option<String> {
    let own = outcomes.iter().filter(|outcome| outcome.label.names().contains(name));
    let (near_misses, fitting): (Vec<_>, Vec<_>) = own.partition(|outcome| matches!(outcome.label, Label::Not(_)));
    let found = fitting.iter().filter(|outcome| outcome.is_right()).count();
    match near_misses.iter().filter(|outcome| !outcome.is_right()).count() {
        0 if fitting.is_empty() || found as f64 / fitting.len() as f64 >= rate => None,
        0 => Some(format!(
            "{name} was found for {found} of its {}, and its tests ask for {rate}",
            count(fitting.len(), "request")
        )),
        taken => Some(format!("{name} was found for {} that its tests say it must not take", count(taken, "request"))),
    }
}
