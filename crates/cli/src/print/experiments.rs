//! A hypothesis for people: its diff, its experiments and its decisions.

use std::collections::BTreeSet;

use serde::Serialize;
use skillhold_app::learner::ShownRecord;
use skillhold_evolve::{
    Experiment, FitnessDimension, GuardrailCheck, GuardrailVerdict, Hypothesis, HypothesisDecision, HypothesisReport,
    HypothesisStatus, RevisionDiff, RevisionEntry, Ruling,
};
use skillhold_model::json::word;
use skillhold_model::text::{clipped, count, some_of};

use super::plan::more;
use super::{ADVICE, BAD, BOLD, DIM, GOOD, NOTABLE, Page, Span, hint, most};

/// Only intents are ever left out of a diff.
const MOST_INTENTS: usize = 12;

pub(super) fn spaced(variant: &impl Serialize) -> String {
    word(variant).replace('_', " ")
}

pub(super) fn headline(page: &mut Page, hypothesis: &Hypothesis, last: Option<&Experiment>) {
    let style = match hypothesis.status {
        HypothesisStatus::Passed | HypothesisStatus::Won | HypothesisStatus::Promoted => GOOD,
        HypothesisStatus::Proposed | HypothesisStatus::Live => ADVICE,
        HypothesisStatus::Failed | HypothesisStatus::RolledBack => BAD,
        HypothesisStatus::Rejected | HypothesisStatus::Undone | HypothesisStatus::Expired => DIM,
    };
    let class = format!(" ({}): {}", spaced(&hypothesis.adaptation_class), clipped(&hypothesis.statement, 200));
    page.line([
        Span::new(BOLD, format!("{} ", hypothesis.id)),
        Span::new(style.bold(), spaced(&hypothesis.status)),
        class.into(),
    ]);
    if let Some(last) = last {
        page.line([Span::new(DIM, format!("  {} {}: {}", last.id, spaced(&last.stage), last.reason))]);
    }
}

pub(crate) fn decision(page: &mut Page, decision: &HypothesisDecision) {
    let HypothesisDecision { id, hypothesis, actor, reason, revision, .. } = decision;
    let done = match decision.ruling {
        Ruling::Start => "started a live experiment of",
        Ruling::Promote => "promoted",
        Ruling::Reject => "rejected",
        Ruling::RollBack => "rolled back",
        Ruling::Undo => "undid",
    };
    let who = format!("{} ({})", spaced(&actor.role), actor.model_or_agent.as_ref().unwrap_or(&actor.id));
    page.line([
        Span::new(BOLD, format!("{id} ")),
        format!("{who} {done} {hypothesis}: {reason}. {revision} is in force.").into(),
    ]);
}

pub(crate) fn entries(page: &mut Page, entries: &[RevisionEntry]) {
    entries.iter().for_each(|entry| page.line([format!("  {entry}")]));
}

pub(crate) fn diff(page: &mut Page, diff: &RevisionDiff, verbose: bool) {
    for (mark, style, entries) in [("+", GOOD, &diff.added), ("-", BAD, &diff.removed)] {
        let (intents, others): (Vec<_>, Vec<_>) =
            entries.iter().partition(|entry| matches!(entry, RevisionEntry::Intent { .. }));
        let shown = most(verbose, MOST_INTENTS);
        others
            .iter()
            .chain(intents.iter().take(shown))
            .for_each(|entry| page.line([Span::new(style, format!("  {mark} ")), entry.to_string().into()]));
        more(page, intents.len().saturating_sub(shown));
    }
}

pub(super) fn guardrail(page: &mut Page, checked: &GuardrailCheck) {
    let style = match checked.verdict {
        GuardrailVerdict::Passed => GOOD,
        GuardrailVerdict::Breached => BAD,
        GuardrailVerdict::Undecided | GuardrailVerdict::Missing => NOTABLE,
    };
    let value = checked.value.as_ref().map(|value| format!(": it is {value}")).unwrap_or_default();
    page.line([
        Span::new(style, format!("  {} ", spaced(&checked.verdict))),
        format!("{}{value}", checked.guardrail).into(),
    ]);
}

fn experiment(page: &mut Page, experiment: &Experiment) {
    let Experiment { id, stage, status, reason, cohorts: [control, treatment], .. } = experiment;
    page.line([Span::new(BOLD, format!("{id} {}, {}: ", spaced(stage), spaced(status))), reason.into()]);
    experiment.guardrails.iter().for_each(|checked| guardrail(page, checked));
    let head = ["Score".to_owned(), control.revision.to_string(), treatment.revision.to_string()]
        .map(|text| Span::new(DIM, text));
    let row = |dimension: &FitnessDimension| {
        let [before, after] =
            [control, treatment].map(|arm| arm.fitness.get(dimension).map_or("-".into(), f64::to_string));
        let unit = match dimension {
            FitnessDimension::Performance => " (ms)",
            FitnessDimension::ResourceConsumption => " (bytes)",
            _ => "",
        };
        [spaced(dimension) + unit, before, after].map(Span::from)
    };
    let dimensions = BTreeSet::from_iter(control.fitness.keys().chain(treatment.fitness.keys()));
    page.table("  ", &Vec::from_iter([head].into_iter().chain(dimensions.into_iter().map(row))), false);
}

/// What a person needs in order to decide.
pub(crate) fn case(page: &mut Page, report: &HypothesisReport, verbose: bool) {
    let hypothesis = &report.hypothesis;
    headline(page, hypothesis, None);
    let proposer = hypothesis.proposer.model_or_agent.as_ref().unwrap_or(&hypothesis.proposer.id);
    let cited =
        if hypothesis.pressures.is_empty() { "no usage pattern".into() } else { some_of(&hypothesis.pressures, 4) };
    page.line([Span::new(DIM, format!("  By {proposer}, for {cited}. It expects a {}.", hypothesis.expected_outcome))]);
    report.diff.iter().for_each(|own| diff(page, own, verbose));
    let costs = hypothesis.complexity_delta.iter().filter(|(_, amount)| **amount != 0.0);
    let costs = some_of(costs.map(|(cost, amount)| format!("{} {amount:+}", spaced(cost))), usize::MAX);
    page.hanging("  Complexity: ", if costs.is_empty() { "unchanged".into() } else { costs.into() });
    report.experiments.iter().for_each(|one| experiment(page, one));
    report.decisions.iter().for_each(|one| decision(page, one));
}

pub(crate) fn report(page: &mut Page, report: &HypothesisReport, verbose: bool) {
    case(page, report, verbose);
    report
        .requirements
        .iter()
        .for_each(|one| hint(page, &format!("`skillhold evolve export {}` prints it as an issue", one.id)));
    if let Hypothesis { id, status: HypothesisStatus::Passed | HypothesisStatus::Won, .. } = &report.hypothesis {
        hint(page, &format!("`skillhold evolve decide {id} promote` puts it in force"));
    }
}

pub(crate) fn shown(page: &mut Page, shown: &ShownRecord, verbose: bool) {
    match shown {
        ShownRecord::Hypothesis(own) => report(page, own, verbose),
        ShownRecord::Pressure { pressure } => super::evolution::pressure(page, pressure, true),
        ShownRecord::Revision { id, digest, parent, entries, diff: own } => {
            let parent = parent.as_ref().map(|parent| format!(", after {parent}")).unwrap_or_default();
            page.line([Span::new(BOLD, id), format!("{parent}, with {} in all", count(*entries, "change")).into()]);
            page.line([Span::new(DIM, format!("  {digest}"))]);
            diff(page, own, verbose);
        }
    }
}
