//! The end of every command that changes files: show the plan, get approval, apply, report.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use skillhold_install::{Extras, Goal, Linker, Plan, PlanOptions, Planner, Problem, Proposal, TransactionError};
use skillhold_model::receipt::{InstallOutcome, IntentBasis, PlanApproval, Receipt};
use skillhold_model::{Code, Digest, Error, ErrorClass, Result, SkillName, err};
use skillhold_store::{Ledger, ReceiptEvent};

use super::permissions::{denied_by_policy, note_grants, note_permissions};
use super::receipts::Receipts;
use crate::auditor::review_plan;
use crate::context::{Approval, Context, Workspace, require_utf8_paths};
use crate::inventory::save_receipts;
use crate::router::index_words;
use crate::sources::resolver;
use crate::verifier::Verification;
use skillhold_model::text::some_of;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanOutcome {
    Applied,
    NothingToDo,
    DryRun,
    NotApplied,
    /// Applied, and taken back because a host did not load a skill.
    RolledBack,
}

/// How a command treats what is in its way, and how its plan is approved.
#[derive(Debug, Clone, Copy)]
pub struct ChangeOptions {
    pub plan: PlanOptions,
    pub approval: Approval,
}

impl From<Approval> for ChangeOptions {
    fn from(approval: Approval) -> Self {
        Self { plan: PlanOptions::default(), approval }
    }
}

/// The user's answer to a plan.
#[derive(Debug)]
pub(crate) enum Consent {
    Granted(PlanApproval),
    /// The plan has no step.
    Needless,
    DryRun,
    Awaited(Error),
    Stale(Error),
    Declined,
}

#[derive(Debug, Serialize)]
pub struct PlanReport {
    pub plan: Plan,
    pub receipts: Vec<Receipt>,
    pub outcome: PlanOutcome,
    /// The id that `log` shows.
    pub operation: Option<i64>,
    /// What `add --verify` saw. Its receipts are among the plan's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
    /// What is left for the user to do, for the terminal. The receipts have it too.
    #[serde(skip)]
    pub next_steps: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

impl Consent {
    /// What becomes of a plan that does not go ahead, and the error.
    pub(crate) fn unapplied(self, has_no_problem: bool) -> (PlanOutcome, Option<Error>) {
        match self {
            Self::DryRun => (PlanOutcome::DryRun, None),
            Self::Needless if has_no_problem => (PlanOutcome::NothingToDo, None),
            Self::Needless | Self::Granted(_) => (PlanOutcome::NotApplied, None),
            Self::Awaited(error) | Self::Stale(error) => (PlanOutcome::NotApplied, Some(error)),
            Self::Declined => (PlanOutcome::NotApplied, Some(err!(Declined, "nothing was changed: you said no"))),
        }
    }
}

impl PlanReport {
    pub(crate) fn new(plan: Plan, outcome: PlanOutcome, error: Option<Error>) -> Self {
        let receipts = Vec::new();
        let next_steps = Vec::new();
        let mut report = Self { plan, receipts, outcome, operation: None, verification: None, next_steps, error };
        // With no plan to speak for it, the command's error is its gravest problem.
        if report.error.is_none() && report.trouble() > Some(ErrorClass::Finding) {
            let errors = report.plan.problems.iter().map(|problem| &problem.error);
            report.error = errors.rev().max_by_key(|error| error.class()).cloned();
        }
        report
    }

    fn attempted(plan: Plan, Attempt { receipts, operation, error }: Attempt) -> Self {
        let outcome = if operation.is_some() { PlanOutcome::Applied } else { PlanOutcome::NotApplied };
        Self { receipts, operation, ..Self::new(plan, outcome, error) }
    }

    /// The report of a plan that `consent` did not let go ahead.
    pub(crate) fn unapplied(plan: Plan, consent: Consent) -> Self {
        let (outcome, error) = consent.unapplied(plan.problems.is_empty());
        Self::new(plan, outcome, error)
    }

    /// What went wrong, if anything. Bad skills among good ones are only a finding.
    pub fn trouble(&self) -> Option<ErrorClass> {
        let some_good = !self.plan.steps.is_empty() || !self.plan.unchanged.is_empty();
        let of_problem = |problem: &Problem| match problem.error.class() {
            ErrorClass::BadInput if some_good => ErrorClass::Finding,
            class => class,
        };
        let worst = self.plan.problems.iter().map(of_problem).max();
        self.error.as_ref().map(Error::class).or(worst)
    }
}

/// How the attempt to apply a plan ended.
pub(crate) struct Attempt {
    pub receipts: Vec<Receipt>,
    /// `None` if it did not commit.
    pub operation: Option<i64>,
    /// Why not, or else what went wrong in cleaning up.
    pub error: Option<Error>,
}

/// What a command wants, and what it could not even start on.
#[derive(Debug, Default)]
pub(crate) struct Goals {
    pub goals: BTreeMap<SkillName, Goal>,
    pub problems: Vec<Problem>,
    /// Whether a dependency moves on to the highest version that fits.
    pub updates: bool,
    pub extras: Extras,
    /// The skills that may not be installed, and why.
    pub barred: BTreeMap<SkillName, Error>,
}

impl Goals {
    pub(crate) fn insert(&mut self, name: &SkillName, goal: Result<Goal>) {
        match goal {
            Ok(goal) => drop(self.goals.insert(name.clone(), goal)),
            Err(error) => self.problems.push(Problem::with(name, error)),
        }
    }
}

pub(super) fn make_plan(
    cx: &Context<'_>,
    workspace: &Workspace,
    command: &str,
    goals: &Goals,
    change: ChangeOptions,
) -> Result<Proposal> {
    let resolver = resolver(cx, workspace);
    let unfetched = goals.problems.iter().filter_map(|one| Some((one.name.clone()?, one.error.clone())));
    let unfetched =
        unfetched.filter(|(name, _)| workspace.state.lock.contains_key(name) || workspace.state.wanted(name).is_some());
    let linker = &Linker::new(&workspace.state, &resolver, unfetched.collect(), goals.updates);
    let plan = |barred: &_| {
        Planner {
            state: &workspace.state,
            resolver: &resolver,
            policy: change.plan,
            barred,
            linker,
            extras: &goals.extras,
        }
        .plan(command, &goals.goals)
    };
    // Only a plan shows which skills would arrive, and so which the policy must judge.
    let mut proposal = plan(&goals.barred)?;
    if proposal.arrivals().next().is_some() {
        require_utf8_paths(cx, &cx.scope)?;
    }
    let mut reviews = review_plan(cx, &proposal);
    let mut barred = denied_by_policy(cx, &proposal, &reviews, change.approval)?;
    if !barred.is_empty() {
        let judged = BTreeMap::from_iter(proposal.arrivals().map(|(name, _, held)| (name.clone(), held.digest)));
        barred.extend(goals.barred.clone());
        proposal = plan(&barred)?;
        // Without what is barred, a dependency may come in another version.
        if let Some((name, ..)) = proposal.arrivals().find(|(name, _, held)| judged.get(*name) != Some(&held.digest)) {
            let hint = format!("leave out what it blocks: {}", some_of(barred.keys(), 5));
            return Err(
                err!(Denied, "the policy blocks a part of this plan, which changes what `{name}` must be").hint(hint)
            );
        }
    }
    note_permissions(cx, &workspace.ledger, &mut proposal.plan.steps)?;
    note_grants(cx, &workspace.ledger, &mut proposal)?;
    reviews.note(&mut proposal.plan);
    proposal.plan.problems.splice(..0, goals.problems.iter().cloned());
    Ok(proposal)
}

/// Plans `goals` and concludes.
pub(crate) fn plan_and_apply(
    cx: &Context<'_>,
    workspace: &Workspace,
    command: &str,
    goals: Goals,
    change: ChangeOptions,
) -> Result<PlanReport> {
    approve_and_apply(cx, make_plan(cx, workspace, command, &goals, change)?, change.approval, IntentBasis::Explicit)
}

/// Shows the plan, and asks for approval.
pub(crate) fn approve(cx: &Context<'_>, proposal: &Proposal, approval: Approval) -> Result<Consent> {
    cx.ui.present(&proposal.plan);
    match approval {
        Approval::Ask if !proposal.is_empty() && proposal.only_adopts() => {
            Ok(granted("The user ran the command, and the plan changes no file"))
        }
        _ => consent_to(cx, proposal.plan.digest_sha256, proposal.is_empty(), approval),
    }
}

fn granted(how: &'static str) -> Consent {
    Consent::Granted(PlanApproval { at: Timestamp::now(), how })
}

/// The answer to the plan with `digest`, which the user has been shown.
pub(crate) fn consent_to(cx: &Context<'_>, digest: Digest, is_empty: bool, approval: Approval) -> Result<Consent> {
    Ok(match approval {
        Approval::DryRun => Consent::DryRun,
        Approval::Digest(approved) if approved != digest => {
            let message =
                format!("the plan has changed: {} was approved, and it is now {}", approved.short(), digest.short());
            Consent::Stale(
                Error::new(Code::StalePlan, message).hint(format!("read it again, then use `--approve {digest}`")),
            )
        }
        _ if is_empty => Consent::Needless,
        Approval::Digest(_) => granted("The user approved this plan's digest with --approve"),
        Approval::Yes => granted("The user approved in advance with --yes"),
        Approval::Ask if !cx.ui.can_confirm() => {
            let error = err!(NotApproved, "nothing was changed: the plan needs your approval");
            Consent::Awaited(error.hint(format!("run the command again with `--yes`, or `--approve {digest}`")))
        }
        Approval::Ask if cx.ui.confirm("Apply this plan?")? => granted(match cx.ui.has_terminal() {
            true => "The user said yes at the terminal",
            false => "The user approved this plan's digest in the dashboard",
        }),
        Approval::Ask => Consent::Declined,
    })
}

pub(super) fn approve_and_apply(
    cx: &Context<'_>,
    proposal: Proposal,
    approval: Approval,
    intent: IntentBasis,
) -> Result<PlanReport> {
    let receipts = Receipts::new(&cx.scope, &proposal, intent);
    let consent = approve(cx, &proposal, approval)?;
    // A plan that was only shown writes nothing, not even to the ledger.
    let (outcome, is_final) = match &consent {
        Consent::Granted(grant) => {
            let attempt = apply(cx, &proposal, &receipts, grant);
            let next_steps = attempt.operation.map(|_| receipts.next_steps(&attempt.receipts)).unwrap_or_default();
            if attempt.operation.is_some() && proposal.plan.steps.iter().any(|step| step.routed) {
                index_words(cx);
            }
            return Ok(PlanReport { next_steps, ..PlanReport::attempted(proposal.plan, attempt) });
        }
        Consent::Declined => (InstallOutcome::Declined, true),
        Consent::Stale(error) => (InstallOutcome::Refused(error), true),
        Consent::Needless => (InstallOutcome::Awaiting, approval != Approval::Ask),
        Consent::DryRun | Consent::Awaited(_) => (InstallOutcome::Awaiting, false),
    };
    let receipts = receipts.all(outcome);
    if is_final {
        save_receipts(cx, ReceiptEvent::Plan(None), &receipts);
    }
    Ok(PlanReport { receipts, ..PlanReport::unapplied(proposal.plan, consent) })
}

pub(super) fn apply(cx: &Context<'_>, proposal: &Proposal, receipts: &Receipts<'_>, grant: &PlanApproval) -> Attempt {
    cx.ui.working("Applying the plan");
    cx.audits.save();
    let failure = match carry_out(cx, proposal, receipts, grant) {
        Ok(attempt) => return attempt,
        Err(failure) => failure,
    };
    let cause = &failure.cause;
    let restored = failure.restored;
    let is_refusal = restored && cause.class() != ErrorClass::Failed;
    let outcome =
        if is_refusal { InstallOutcome::Refused(cause) } else { InstallOutcome::Failed { grant, cause, restored } };
    let failed = receipts.all(outcome);
    save_receipts(cx, ReceiptEvent::Plan(None), &failed);
    Attempt { receipts: failed, operation: None, error: Some(failure.explained(proposal, &cx.scope)) }
}

/// Uploads, and then writes.
fn carry_out(
    cx: &Context<'_>,
    proposal: &Proposal,
    receipts: &Receipts<'_>,
    grant: &PlanApproval,
) -> Result<Attempt, TransactionError> {
    let ledger = Ledger::create(&cx.settings.folders.data)?;
    let identity = cx.register(&ledger)?;
    let transaction = cx.transaction(&ledger, &identity);
    let sent = transaction.send(proposal, cx.ui)?;
    let written = ledger.uploads(&identity.checkout).map_err(TransactionError::from).and_then(|uploads| {
        // These leave this function only once the transaction has seen what they claim.
        let receipts = receipts.done(grant, &uploads);
        let (id, cleaned) = transaction.apply(proposal, grant.at, &receipts)?;
        let hint = "the change itself is complete, and the next command cleans up after it";
        Ok(Attempt { receipts, operation: Some(id), error: cleaned.err().map(|error| error.hint(hint)) })
    });
    written.map_err(|failure| TransactionError { restored: sent.take_back() && failure.restored, ..failure })
}
