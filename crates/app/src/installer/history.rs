//! `undo`, `redo` and `log`.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;
use skillhold_install::{OperationHistory, Problem, Proposal, Scope};
use skillhold_model::receipt::IntentBasis;
use skillhold_model::{Digest, Result, SkillName, err};
use skillhold_store::{Content, Operation, Rewind, disk};

use super::approval::{ChangeOptions, PlanReport, approve_and_apply};
use super::permissions::{denied_by_policy, note_grants};
use crate::auditor::review_plan;
use crate::context::{Context, new_folder};
use crate::inventory::ChangeKind;

#[derive(Debug, Serialize)]
pub struct LogEntry {
    pub id: i64,
    pub at: Timestamp,
    pub command: String,
    /// The id of the operation that an undo or a redo took back.
    pub reverses: Option<i64>,
    pub plan_digest: Digest,
    pub skills: BTreeSet<SkillName>,
    pub changes: Vec<LoggedChange>,
    /// Whether this is what `undo` would take back now.
    pub next_to_undo: bool,
}

#[derive(Debug, Serialize)]
pub struct LoggedChange {
    pub change: ChangeKind,
    pub path: String,
}

pub fn undo(cx: &Context<'_>, change: ChangeOptions) -> Result<PlanReport> {
    rewind(cx, "undo", OperationHistory::next_undo, change)
}

pub fn redo(cx: &Context<'_>, change: ChangeOptions) -> Result<PlanReport> {
    rewind(cx, "redo", OperationHistory::next_redo, change)
}

fn rewind(
    cx: &Context<'_>,
    command: &str,
    next: fn(&OperationHistory) -> Option<Rewind>,
    change: ChangeOptions,
) -> Result<PlanReport> {
    let workspace = cx.open_to_change()?;
    let history = OperationHistory::new(workspace.ledger.operations(&workspace.identity.checkout)?);
    let mut proposal = match next(&history) {
        Some(rewind) => history.plan(rewind, &cx.scope, &workspace.state, &cx.store, change.plan)?,
        None => Proposal::of_steps(&cx.scope, command, Vec::new()),
    };
    let barred = denied_by_policy(cx, &proposal, &review_plan(cx, &proposal), change.approval)?;
    if !barred.is_empty() {
        proposal = Proposal::of_steps(&cx.scope, command, Vec::new());
        proposal.plan.problems = barred.into_iter().map(|(name, error)| Problem::with(&name, error)).collect();
    }
    note_grants(cx, &workspace.ledger, &mut proposal)?;
    approve_and_apply(cx, proposal, change.approval, IntentBasis::Explicit)
}

/// The operations of this scope, newest first, or only the one with the id `only`.
pub fn log(cx: &Context<'_>, only: Option<i64>) -> Result<Vec<LogEntry>> {
    let history = read_history(cx)?;
    let entry = |id: i64, operation: &Operation| {
        let changes = operation.changes.iter().map(|change| LoggedChange {
            change: ChangeKind::between(!change.before.is_absent(), !change.after.is_absent()),
            path: cx.scope.show(&cx.scope.root().join(&change.path)),
        });
        let moved = operation.changes.iter().filter_map(|change| change.skill.clone());
        LogEntry {
            id,
            at: operation.at,
            command: operation.command.to_string(),
            reverses: operation.rewind.map(Rewind::target),
            plan_digest: operation.plan,
            skills: moved.chain(operation.transfers.iter().map(|t| t.skill.clone())).collect(),
            changes: changes.collect(),
            next_to_undo: history.next_undo() == Some(Rewind::Undo(id)),
        }
    };
    Ok(match only {
        Some(id) => vec![entry(id, find_operation(&cx.scope, &history, id)?)],
        None => history.operations.iter().rev().map(|(id, operation)| entry(*id, operation)).collect(),
    })
}

/// Writes all that operation `id` displaced into the new folder `into`, and lists it.
pub fn save_displaced(cx: &Context<'_>, id: i64, into: &Path) -> Result<Vec<PathBuf>> {
    let history = read_history(cx)?;
    let operation = find_operation(&cx.scope, &history, id)?;
    let into = new_folder(cx, into)?;
    let on_disk = operation.changes.iter().filter_map(|change| {
        change.before.stored().map(|_| {
            let inner = change.path.components().filter(|part| matches!(part, Component::Normal(_)));
            (inner.collect::<PathBuf>(), change.before.clone())
        })
    });
    let parked = operation.transfers.iter().filter_map(|transfer| {
        let stored = transfer.before.as_ref()?.parked?;
        Some((Path::new("disabled").join(transfer.skill.as_str()), Content::Folder { digest: stored, stored }))
    });
    let save = |(inner, content): (PathBuf, _)| {
        let path = into.join(inner);
        path.parent().map_or(Ok(()), disk::create_dirs)?;
        cx.store.load(&content)?.write(&path)?;
        Ok(path)
    };
    on_disk.chain(parked).map(save).collect()
}

pub(crate) fn read_history(cx: &Context<'_>) -> Result<OperationHistory> {
    let ledger = cx.settled_ledger()?;
    Ok(OperationHistory::new(ledger.operations(&cx.identity(&ledger)?.checkout)?))
}

fn find_operation<'h>(scope: &Scope, history: &'h OperationHistory, id: i64) -> Result<&'h Operation> {
    history.operations.get(&id).ok_or_else(|| {
        err!(NotFound, "there is no operation {id} here").hint(format!("{} lists them", scope.command("log")))
    })
}
