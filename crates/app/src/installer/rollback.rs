//! `add --verify`: try what a plan has installed, and take the plan back if a host fails it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use skillhold_install::{Host, Hosts, OperationHistory, PlanOptions, Scope};
use skillhold_model::receipt::{IntentBasis, PlanApproval, Receipt};
use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, Result, err};
use skillhold_store::{ReceiptEvent, Rewind};

use super::approval::{Attempt, PlanOutcome, PlanReport, apply};
use super::receipts::Receipts;
use crate::context::{Approval, Context, Workspace};
use crate::inventory::save_receipts;
use crate::verifier::{VerifyOptions, VerifyOutcome, run_checks};

/// `held` is still locked, so no other change comes between the plan and its rollback.
pub(super) fn verify_or_roll_back(
    cx: &Context<'_>,
    held: &Workspace,
    mut report: PlanReport,
    hosts: &Hosts,
    timeout: Duration,
) -> Result<PlanReport> {
    let changed: BTreeSet<String> = report.plan.steps.iter().map(|step| step.name.clone()).collect();
    let names: Vec<String> =
        changed.iter().cloned().chain(report.plan.unchanged.iter().map(ToString::to_string)).collect();
    let went_ahead =
        report.outcome == PlanOutcome::Applied || (changed.is_empty() && report.outcome != PlanOutcome::DryRun);
    if !went_ahead || names.is_empty() {
        return Ok(report);
    }
    let workspace = cx.reopen(held)?;
    let verify = VerifyOptions { names, hosts: hosts.clone(), live: None, timeout };
    let mut verification = run_checks(cx, &workspace, &verify, Approval::Ask)?;

    // Each new receipt takes the place of the plan's own for that skill and host.
    let key = |receipt: &Receipt| (receipt.skill().to_owned(), receipt.host().to_owned());
    let all = std::mem::take(&mut report.receipts).into_iter().chain(std::mem::take(&mut verification.receipts));
    report.receipts = all.map(|receipt| (key(&receipt), receipt)).collect::<BTreeMap<_, _>>().into_values().collect();

    let failed = Vec::from_iter(verification.results.iter().filter(|result| result.outcome == VerifyOutcome::Failed));
    if !failed.is_empty() {
        let pairs = failed.iter().map(|result| format!("`{}` in {}", result.name, result.host.name()));
        let cause = format!("verification failed for {}", some_of(pairs, 4));
        let is_ours = failed.iter().any(|result| changed.contains(result.name.as_str()));
        match report.operation.filter(|_| is_ours).and_then(|id| roll_back(cx, &workspace, id)) {
            None => report.error = Some(Error::new(Code::NotLoaded, cause)),
            Some(attempt) => {
                // A host that had the skill before, and was not named now, has it still.
                let named = hosts.iter().copied().chain(verification.results.iter().map(|result| result.host));
                let named: BTreeSet<&str> = named.map(Host::id).collect();
                let is_named = |receipt: &Receipt| hosts.is_empty() || named.contains(receipt.host());
                report.receipts.retain(|receipt| is_named(receipt) || !receipt.is_of_an_install());
                tell_of_rollback(&cx.scope, &mut report, &changed, &cause, attempt);
            }
        }
    }
    save_receipts(cx, ReceiptEvent::Verification, &report.receipts);
    Ok(PlanReport { verification: Some(verification), ..report })
}

/// Makes `report`, and its receipts of the skills that it has `changed`, say how the `attempt` went.
fn tell_of_rollback(
    scope: &Scope,
    report: &mut PlanReport,
    changed: &BTreeSet<String>,
    cause: &str,
    attempt: Result<()>,
) {
    let mark = |receipt: Receipt| {
        let is_touched = receipt.is_of_an_install() && changed.contains(receipt.skill());
        if is_touched { receipt.rolled_back(cause, attempt.as_ref().copied()) } else { receipt }
    };
    report.receipts = std::mem::take(&mut report.receipts).into_iter().map(mark).collect();
    report.error = Some(match attempt {
        Ok(()) => {
            report.outcome = PlanOutcome::RolledBack;
            report.next_steps.clear();
            err!(NotLoaded, "{cause}, so the plan was rolled back")
                .hint("fix the cause or leave that skill out; without `--verify` it stays installed")
        }
        Err(error) => {
            let message = format!("{cause}, and the plan could not be rolled back: {}", error.message);
            Error { message, ..error }.hint(format!("{} tries again", scope.command("undo")))
        }
    });
}

/// Undoes the operation `id`, unless it changed nothing that could be undone.
fn roll_back(cx: &Context<'_>, workspace: &Workspace, id: i64) -> Option<Result<()>> {
    let history = match workspace.ledger.operations(&workspace.identity.checkout) {
        Ok(operations) => OperationHistory::new(operations),
        Err(error) => return Some(Err(error)),
    };
    let rewind = history.next_undo().filter(|next| *next == Rewind::Undo(id))?;
    Some(history.plan(rewind, &cx.scope, &workspace.state, &cx.store, PlanOptions::default()).and_then(|proposal| {
        if let Some(problem) = proposal.plan.problems.first() {
            return Err(problem.error.clone());
        }
        let grant = PlanApproval { at: Timestamp::now(), how: "The plan that the user approved included its rollback" };
        match apply(cx, &proposal, &Receipts::new(&cx.scope, &proposal, IntentBasis::Explicit), &grant) {
            Attempt { operation: None, error: Some(error), .. } => Err(error),
            _ => Ok(()),
        }
    }))
}
