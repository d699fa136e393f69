//! `teach` for people: its plan, how that ended, and the examples in force.

use std::collections::BTreeSet;

use skillhold_app::installer::PlanOutcome;
use skillhold_app::learner::TeachReport;
use skillhold_evolve::{Example, GuardrailVerdict, HypothesisDecision, Misrouted, RevisionEntry, TeachingPlan};
use skillhold_install::Scope;
use skillhold_model::text::{clipped, count, one_line};

use super::experiments::{diff, guardrail};
use super::plan::more;
use super::{BOLD, DIM, GOOD, Page, Span, most, warning};

const MOST_MISROUTED: usize = 5;
const MOST_QUOTED_CHARS: usize = 80;

pub(crate) fn plan(page: &mut Page, plan: &TeachingPlan, verbose: bool) {
    for (verb, joint, entries) in [("Teach", "to", &plan.diff.added), ("Take", "from", &plan.diff.removed)] {
        let examples = entries.iter().filter_map(Example::of).count();
        let skills = count(BTreeSet::from_iter(entries.iter().flat_map(RevisionEntry::skills)).len(), "skill");
        if examples > 0 {
            page.line([Span::new(BOLD, format!("{verb} {} {joint} {skills}", count(examples, "example")))]);
        }
    }
    diff(page, &plan.diff, verbose);
    page.line([Span::new(DIM, format!("Checked against {}.", count(plan.checked as usize, "other request")))]);
    let is_shown = |verdict| verbose || (verdict != GuardrailVerdict::Passed && plan.breach().is_some());
    plan.guardrails.iter().filter(|one| is_shown(one.verdict)).for_each(|one| guardrail(page, one));
    misrouted(page, "would lose the right answer", &plan.lost, verbose);
    let fate = "would go astray if their own skill were not taught, as may those of the skills with no examples";
    misrouted(page, fate, &plan.lost_if_untaught, verbose);
    misrouted(page, "would not get the right answer", &plan.missed, verbose);
    misrouted(page, "would not get the taught answer", &plan.unmet, verbose);
}

fn misrouted(page: &mut Page, fate: &str, requests: &[Misrouted], verbose: bool) {
    if !requests.is_empty() {
        warning(page, &format!("{} {fate}", count(requests.len(), "request")));
    }
    let shown = most(verbose, MOST_MISROUTED);
    for Misrouted { request, expected, first } in requests.iter().take(shown) {
        let [expected, first] =
            [expected, first].map(|skill| skill.as_ref().map_or("no skill", |skill| skill.as_str()));
        page.line([format!(
            "  “{}” finds {first}, and is for {expected}",
            clipped(&one_line(request), MOST_QUOTED_CHARS)
        )]);
    }
    more(page, requests.len().saturating_sub(shown));
}

/// With `quiet`, only the digest of a dry run.
pub(crate) fn verdict(page: &mut Page, report: &TeachReport, scope: &Scope, quiet: bool) {
    match (report.outcome, &report.plan) {
        (PlanOutcome::DryRun, Some(plan)) if quiet => page.line([plan.digest_sha256.to_string()]),
        _ if quiet => {}
        _ if let Some(HypothesisDecision { hypothesis: id, .. }) = &report.decision => {
            let [undo, commit] = ["undo", "evolve commit"].map(|command| scope.command(command));
            let advice = match report.is_shared {
                true => format!(" `skillhold evolve undo {id}` takes it back."),
                false => format!(" {undo} takes it back, and {commit} shares it."),
            };
            page.line([Span::new(GOOD.bold(), format!("Done, as {id}.")), advice.into()]);
        }
        (PlanOutcome::DryRun, _)
            if report.generation.as_ref().is_some_and(|generation| generation.cost.prompts > 0) =>
        {
            page.line(["Nothing was changed, and no model was asked."])
        }
        (PlanOutcome::DryRun, Some(plan)) => {
            page.line([format!("Nothing was changed. `--approve {}` applies exactly this plan.", plan.digest_sha256)])
        }
        (PlanOutcome::NothingToDo, _) => page.line(["Nothing to do."]),
        _ => {}
    }
}

pub(crate) fn examples(page: &mut Page, examples: &[Example]) {
    if examples.is_empty() {
        page.line(["There are no examples. `skillhold teach NAME \"REQUEST\"` adds one."]);
    }
    for own in examples.chunk_by(|a, b| a.skill == b.skill) {
        own.iter().take(1).for_each(|first| page.line([Span::new(BOLD, &first.skill)]));
        own.iter().for_each(|example| page.line([format!("  {}", one_line(&example.request))]));
    }
}
