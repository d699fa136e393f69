//! The end of every command that changes files: show the plan, get approval, apply, report.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use skillhold_install::{Goal, Plan, PlanOptions, Planner, Problem, Proposal, TransactionError};
use skillhold_model::receipt::{InstallOutcome, IntentBasis, PlanApproval, Receipt};
use skillhold_model::{Code, Digest, Error, ErrorClass, Result, SkillName};
use skillhold_store::{Ledger, ReceiptEvent};

use crate::receipts::Receipts;
use crate::workspace::Workspace;
use crate::{App, Verification};

/// What the user said in advance about the plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Approval {
    /// Nothing: ask, if there is a person to ask.
    Ask,
    Yes,
    /// Only the plan with this digest.
    Digest(Digest),
    DryRun,
}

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

/// The user's word on a plan that they have been shown.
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
        let (outcome, error) = match consent {
            Consent::DryRun => (PlanOutcome::DryRun, None),
            Consent::Needless if plan.problems.is_empty() => (PlanOutcome::NothingToDo, None),
            Consent::Needless | Consent::Granted(_) => (PlanOutcome::NotApplied, None),
            Consent::Awaited(error) | Consent::Stale(error) => (PlanOutcome::NotApplied, Some(error)),
            Consent::Declined => {
                (PlanOutcome::NotApplied, Some(Error::new(Code::Declined, "nothing was changed: you said no")))
            }
        };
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
}

impl Goals {
    pub(crate) fn insert(&mut self, name: &SkillName, goal: Result<Goal>) {
        match goal {
            Ok(goal) => drop(self.goals.insert(name.clone(), goal)),
            Err(error) => self.problems.push(Problem::with(name, error)),
        }
    }
}

impl App<'_> {
    pub(crate) fn propose(
        &self,
        workspace: &Workspace,
        command: &str,
        goals: Goals,
        policy: PlanOptions,
        approval: Approval,
    ) -> Result<Proposal> {
        let resolver = self.resolver(workspace);
        let plan = |barred: &_| {
            Planner { state: &workspace.state, resolver: &resolver, policy, barred }.plan(command, &goals.goals)
        };
        // Only a plan shows which skills would arrive, and so which the policy must judge.
        let mut proposal = plan(&BTreeMap::new())?;
        if proposal.arrivals().next().is_some() {
            self.require_utf8_paths(&self.scope)?;
        }
        let mut reviews = self.review(&proposal);
        let barred = self.barred(&proposal, &reviews, approval)?;
        if !barred.is_empty() {
            proposal = plan(&barred)?;
        }
        self.note_permissions(&workspace.ledger, &mut proposal.plan.steps)?;
        self.note_grants(&workspace.ledger, &mut proposal)?;
        reviews.note(&mut proposal.plan);
        proposal.plan.problems.splice(..0, goals.problems);
        Ok(proposal)
    }

    /// Plans `goals` and concludes.
    pub(crate) fn pursue(
        &self,
        workspace: &Workspace,
        command: &str,
        goals: Goals,
        policy: PlanOptions,
        approval: Approval,
    ) -> Result<PlanReport> {
        self.conclude(self.propose(workspace, command, goals, policy, approval)?, approval, IntentBasis::Explicit)
    }

    /// Shows the plan, and gets the user's word on it.
    pub(crate) fn approve(&self, proposal: &Proposal, approval: Approval) -> Result<Consent> {
        self.ui.present(&proposal.plan);
        let digest = proposal.plan.digest_sha256;
        let granted = |how| Consent::Granted(PlanApproval { at: Timestamp::now(), how });
        Ok(match approval {
            Approval::DryRun => Consent::DryRun,
            Approval::Digest(approved) if approved != digest => {
                let message = format!(
                    "the plan has changed: {} was approved, and it is now {}",
                    approved.short(),
                    digest.short()
                );
                Consent::Stale(
                    Error::new(Code::StalePlan, message).hint(format!("read it again, then use `--approve {digest}`")),
                )
            }
            _ if proposal.is_empty() => Consent::Needless,
            Approval::Digest(_) => granted("The user approved this plan's digest with --approve"),
            Approval::Yes => granted("The user approved in advance with --yes"),
            Approval::Ask if proposal.only_adopts() => {
                granted("The user ran the command, and the plan changes no file")
            }
            Approval::Ask if !self.ui.is_interactive() => {
                let error = Error::new(Code::NotApproved, "nothing was changed: the plan needs your approval");
                Consent::Awaited(error.hint(format!("run the command again with `--yes`, or `--approve {digest}`")))
            }
            Approval::Ask if self.ui.confirm("Apply this plan?")? => granted("The user said yes at the terminal"),
            Approval::Ask => Consent::Declined,
        })
    }

    pub(crate) fn conclude(&self, proposal: Proposal, approval: Approval, intent: IntentBasis) -> Result<PlanReport> {
        let receipts = Receipts::new(&self.scope, &proposal, intent);
        let consent = self.approve(&proposal, approval)?;
        // A plan that was only shown writes nothing, not even to the ledger.
        let (outcome, is_final) = match &consent {
            Consent::Granted(grant) => {
                let attempt = self.apply(&proposal, &receipts, grant);
                let next_steps = attempt.operation.map(|_| receipts.next_steps(&attempt.receipts)).unwrap_or_default();
                if attempt.operation.is_some() && proposal.plan.steps.iter().any(|step| step.routed) {
                    self.index_words();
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
            self.keep(ReceiptEvent::Plan(None), &receipts);
        }
        Ok(PlanReport { receipts, ..PlanReport::unapplied(proposal.plan, consent) })
    }

    pub(crate) fn apply(&self, proposal: &Proposal, receipts: &Receipts<'_>, grant: &PlanApproval) -> Attempt {
        self.ui.working("Applying the plan");
        let failure = match self.carry_out(proposal, receipts, grant) {
            Ok(attempt) => return attempt,
            Err(failure) => failure,
        };
        let cause = &failure.cause;
        let restored = failure.restored;
        let is_refusal = restored && cause.class() != ErrorClass::Failed;
        let outcome =
            if is_refusal { InstallOutcome::Refused(cause) } else { InstallOutcome::Failed { grant, cause, restored } };
        let failed = receipts.all(outcome);
        self.keep(ReceiptEvent::Plan(None), &failed);
        Attempt { receipts: failed, operation: None, error: Some(failure.explained(proposal, &self.scope)) }
    }

    /// Uploads, and then writes.
    fn carry_out(
        &self,
        proposal: &Proposal,
        receipts: &Receipts<'_>,
        grant: &PlanApproval,
    ) -> Result<Attempt, TransactionError> {
        let ledger = Ledger::create(&self.settings.folders.data)?;
        let identity = self.register(&ledger)?;
        let transaction = self.transaction(&ledger, &identity);
        let sent = transaction.send(proposal, self.ui)?;
        let written = ledger.uploads(&identity.checkout).map_err(TransactionError::from).and_then(|uploads| {
            // These leave this function only once the transaction has seen what they claim.
            let receipts = receipts.done(grant, &uploads);
            let (id, cleaned) = transaction.apply(proposal, grant.at, &receipts)?;
            let hint = "the change itself is complete, and the next command cleans up after it";
            Ok(Attempt { receipts, operation: Some(id), error: cleaned.err().map(|error| error.hint(hint)) })
        });
        written.map_err(|failure| TransactionError { restored: sent.take_back() && failure.restored, ..failure })
    }

    /// Puts receipts that no operation came with in the ledger, if the disk lets us.
    pub(crate) fn keep(&self, occasion: ReceiptEvent, receipts: &[Receipt]) {
        let add = |ledger: Ledger| {
            ledger.add_receipts(&self.register(&ledger)?.checkout, Timestamp::now(), occasion, receipts)
        };
        if !receipts.is_empty()
            && let Err(error) = Ledger::create(&self.settings.folders.data).and_then(add)
        {
            self.ui.notice(&format!("the receipts could not be kept: {error}"));
        }
    }
}
