//! `undo` and `redo`, where the latest step may be a teaching and not an operation on files.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use skillhold_evolve::{
    Cycle, Hypothesis, HypothesisId, HypothesisStatus, LearningHistory, RevisionDiff, RevisionEntry, Ruling,
};
use skillhold_install::{Mutation, OperationHistory, PlanAction, PlanStep, Proposal, Verb};
use skillhold_model::{OrLog, Result, SkillName};
use skillhold_store::Rewind;

use crate::context::{Approval, Context};
use crate::installer::{self, ChangeOptions, Consent, LogEntry, PlanOutcome, PlanReport, approve, read_history};
use crate::learner::catalog::RouterCatalog;
use crate::learner::deciding::{DecideOptions, decide};
use crate::learner::proposing::{deciding_actor, open_cycle, save_cycle};
use crate::router::Router;
use crate::usage::UsageLog;

/// How the path of a mutation starts that is about a teaching.
pub const TEACHING: &str = "teaching:";

/// The teaching that stands, if it is newer than the operation that an undo would take back.
fn next_undo(cx: &Context<'_>) -> Result<Option<HypothesisId>> {
    let history = learning_history(cx);
    let [Some(taught), _] = history.next_teachings() else { return Ok(None) };
    let operations = read_history(cx)?;
    Ok((Some(taught.at) > time_of(&operations, operations.next_undo())).then(|| taught.hypothesis.clone()))
}

/// What `undo` takes back in turn. Each list is newest first.
#[derive(Debug, Serialize)]
pub struct Log {
    pub operations: Vec<LogEntry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub teachings: Vec<LoggedTeaching>,
}

#[derive(Debug, Serialize)]
pub struct LoggedTeaching {
    pub id: HypothesisId,
    pub at: Timestamp,
    pub statement: String,
    pub undone: bool,
    pub next_to_undo: bool,
}

/// The operations and the teachings, or `only` one operation.
pub fn log(cx: &Context<'_>, only: Option<i64>) -> Result<Log> {
    let mut operations = installer::log(cx, only)?;
    let next = next_undo(cx)?;
    operations.iter_mut().for_each(|entry| entry.next_to_undo &= next.is_none());
    let logged = |one: Hypothesis| LoggedTeaching {
        undone: one.status == HypothesisStatus::Undone,
        next_to_undo: next.as_ref() == Some(&one.id),
        id: one.id,
        at: one.at,
        statement: one.statement,
    };
    let taught = learning_history(cx).hypotheses.into_iter().rev().filter(|one| one.taught && only.is_none());
    Ok(Log { operations, teachings: taught.map(logged).collect() })
}

/// Takes back the latest operation or teaching.
pub fn undo(cx: &Context<'_>, change: ChangeOptions) -> Result<PlanReport> {
    let Some(id) = &next_undo(cx)? else { return installer::undo(cx, change).inspect(|report| note_files(cx, report)) };
    let diff = UsageLog::new(cx).cycle(cx.gate())?.change(id)?;
    let options =
        DecideOptions { hypothesis: Some(id.clone()), ruling: Ruling::Undo, reason: None, force: false, agent: None };
    rewind(cx, "undo", id, &diff, change.approval, || decide(cx, &options).map(drop))
}

/// The same in the project or for the user, whichever has the later one to take back.
pub fn undo_in_any_scope(cx: &Context<'_>, change: ChangeOptions) -> Result<PlanReport> {
    let mut latest = None;
    for cx in cx.scopes().map(|scope| cx.in_scope(scope)) {
        let operations = read_history(&cx)?;
        let taught = learning_history(&cx).next_teachings()[0].map(|taught| taught.at);
        let at = time_of(&operations, operations.next_undo()).max(taught);
        if latest.as_ref().is_none_or(|(other, _)| at > *other) {
            latest = Some((at, cx));
        }
    }
    undo(latest.as_ref().map_or(cx, |(_, cx)| cx), change)
}

/// Brings back the operation or the teaching that was undone last.
pub fn redo(cx: &Context<'_>, change: ChangeOptions) -> Result<PlanReport> {
    let of_files = || installer::redo(cx, change).inspect(|report| note_files(cx, report));
    let history = learning_history(cx);
    let [_, Some(undone)] = history.next_teachings() else { return of_files() };
    let operations = read_history(cx)?;
    // As among operations, new work ends the chance to redo.
    let new_work = operations.operations.values().filter(|one| one.rewind.is_none()).map(|one| one.at).max();
    if Some(undone.at) < time_of(&operations, operations.next_redo()).max(new_work) {
        return of_files();
    }
    let router = &mut Router::new(cx)?;
    let mut cycle = open_cycle(router)?;
    let id = &undone.hypothesis;
    let mut plan = cycle.plan_teaching(cycle.change(id)?, &mut RouterCatalog::of(router))?;
    plan.redoes = Some(id.clone());
    let actor = deciding_actor(cx, None);
    Cycle::admit_teaching(&plan, &actor, false).map_err(|error| {
        error.hint(format!("`skillhold evolve show {id} -v` lists its examples, for `skillhold teach`"))
    })?;
    rewind(cx, "redo", &cycle.history.upcoming_hypothesis(), &plan.diff, change.approval, || {
        cycle.teach(&plan, actor, false, &RouterCatalog::of(router))?;
        save_cycle(router, &mut cycle)
    })
}

/// The operation may have been an `evolve commit`.
fn note_files(cx: &Context<'_>, report: &PlanReport) {
    if report.outcome == PlanOutcome::Applied {
        UsageLog::new(cx).note_committed().or_log();
    }
}

/// A usage store that cannot be read must not stand in the way of an undo of files.
fn learning_history(cx: &Context<'_>) -> LearningHistory {
    let usage = UsageLog::new(cx);
    let read = || usage.usage_store()?.history(&usage.loop_key()?);
    usage.has_usage_store().then(read).and_then(OrLog::or_log).map(|(_, history)| history).unwrap_or_default()
}

fn time_of(history: &OperationHistory, rewind: Option<Rewind>) -> Option<Timestamp> {
    history.operations.get(&rewind?.target()).map(|operation| operation.at)
}

/// Shows the teaching `id` as a plan, with a step for each of its skills, and calls `apply` once that is approved.
fn rewind(
    cx: &Context<'_>,
    command: &str,
    id: &HypothesisId,
    diff: &RevisionDiff,
    approval: Approval,
    apply: impl FnOnce() -> Result<()>,
) -> Result<PlanReport> {
    let verb = if command == "undo" { Verb::Forget } else { Verb::Create };
    let step = |skill: &SkillName| PlanStep {
        mutations: vec![Mutation::new(verb, format!("{TEACHING}{id}"))],
        ..PlanStep::new(PlanAction::Revert, skill.as_str())
    };
    let skills = BTreeSet::from_iter(diff.entries().flat_map(RevisionEntry::skills));
    let proposal = Proposal::of_steps(&cx.scope, command, skills.into_iter().map(step).collect());
    cx.ui.present_rewound(&if command == "undo" { diff.clone().reversed() } else { diff.clone() });
    match approve(cx, &proposal, approval)? {
        Consent::Granted(_) => apply().map(|()| PlanReport::new(proposal.plan, PlanOutcome::Applied, None)),
        other => Ok(PlanReport::unapplied(proposal.plan, other)),
    }
}
