//! The end of every command that changes files: show the plan, get approval, apply, report.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use skillhold_install::{Goal, Plan, Planner, Policy, Problem, Proposal};
use skillhold_model::receipt::{Grant, IntentBasis, Outcome, Receipt};
use skillhold_model::{Class, Code, Digest, Error, Result, SkillName};
use skillhold_store::Ledger;

use crate::App;
use crate::receipts::Receipts;
use crate::workspace::Workspace;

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
pub enum Verdict {
    Applied,
    NothingToDo,
    DryRun,
    NotApplied,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub plan: Plan,
    pub receipts: Vec<Receipt>,
    pub outcome: Verdict,
    /// The id that `log` shows.
    pub operation: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

impl Report {
    pub(crate) fn new(plan: Plan, outcome: Verdict, error: Option<Error>) -> Self {
        let mut report = Self { plan, receipts: Vec::new(), outcome, operation: None, error };
        // With no plan to speak for it, the command's error is its gravest problem.
        if report.error.is_none() && report.trouble() > Some(Class::Finding) {
            let errors = report.plan.problems.iter().map(|problem| &problem.error);
            report.error = errors.rev().max_by_key(|error| error.class()).cloned();
        }
        report
    }

    /// What went wrong, if anything. Bad skills among good ones are only a finding.
    pub fn trouble(&self) -> Option<Class> {
        let some_good = !self.plan.steps.is_empty() || !self.plan.unchanged.is_empty();
        let of_problem = |problem: &Problem| match problem.error.class() {
            Class::BadInput if some_good => Class::Finding,
            class => class,
        };
        let worst = self.plan.problems.iter().map(of_problem).max();
        let worst = worst.filter(|class| self.outcome != Verdict::DryRun || *class > Class::Finding);
        self.error.as_ref().map(Error::class).or(worst)
    }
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
        policy: Policy,
    ) -> Result<Proposal> {
        let resolver = self.resolver(workspace);
        let mut proposal =
            Planner { state: &workspace.state, resolver: &resolver, policy }.plan(command, &goals.goals)?;
        proposal.plan.problems.splice(..0, goals.problems);
        Ok(proposal)
    }

    /// Plans `goals` and concludes.
    pub(crate) fn pursue(
        &self,
        workspace: &Workspace,
        command: &str,
        goals: Goals,
        policy: Policy,
        approval: Approval,
    ) -> Result<Report> {
        self.conclude(self.propose(workspace, command, goals, policy)?, approval, IntentBasis::Explicit)
    }

    /// Shows the plan. Returns the approval, or the verdict and the reason if there is none.
    pub(crate) fn approve(
        &self,
        proposal: &Proposal,
        approval: Approval,
    ) -> Result<Result<Grant, (Verdict, Option<Error>)>> {
        self.ui.present(&proposal.plan);
        let digest = proposal.plan.digest_sha256;
        let withheld = |error| Ok(Err((Verdict::NotApplied, Some(error))));
        let how = match approval {
            Approval::DryRun => return Ok(Err((Verdict::DryRun, None))),
            Approval::Digest(approved) if approved != digest => {
                let message = format!(
                    "the plan has changed: {} was approved, and it is now {}",
                    approved.short(),
                    digest.short()
                );
                return withheld(
                    Error::new(Code::StalePlan, message).hint(format!("read it again, then use `--approve {digest}`")),
                );
            }
            _ if proposal.is_empty() => return Ok(Err((Verdict::NothingToDo, None))),
            Approval::Digest(_) => "The user approved this plan's digest with --approve",
            Approval::Yes => "The user approved in advance with --yes",
            Approval::Ask if proposal.only_adopts() => "The user ran the command, and the plan changes no file",
            Approval::Ask if !self.ui.is_interactive() => {
                let error = Error::new(Code::NotApproved, "nothing was changed: the plan needs your approval");
                return withheld(error.hint(format!("run the command again with `--yes`, or `--approve {digest}`")));
            }
            Approval::Ask if self.ui.confirm()? => "The user said yes at the terminal",
            Approval::Ask => {
                return withheld(Error::new(Code::Declined, "nothing was changed: you said no"));
            }
        };
        Ok(Ok(Grant { at: Timestamp::now(), how }))
    }

    pub(crate) fn conclude(&self, proposal: Proposal, approval: Approval, intent: IntentBasis) -> Result<Report> {
        let receipts = Receipts::new(&self.scope, &proposal, intent);
        let (verdict, error) = match self.approve(&proposal, approval)? {
            Ok(grant) => {
                let (receipts, operation, error) = self.apply(&proposal, &receipts, &grant);
                let verdict = if operation.is_some() { Verdict::Applied } else { Verdict::NotApplied };
                return Ok(Report { receipts, operation, ..Report::new(proposal.plan, verdict, error) });
            }
            Err(withheld) => withheld,
        };
        let (outcome, is_final) = match &error {
            Some(error) if error.code == Code::Declined => (Outcome::Declined, true),
            Some(error) if error.code == Code::StalePlan => (Outcome::Refused(error), true),
            _ => (Outcome::Awaiting, verdict == Verdict::NothingToDo && approval != Approval::Ask),
        };
        let receipts = receipts.all(|_| outcome);
        // A plan that was only shown writes nothing, not even to the ledger.
        if is_final {
            self.keep(&receipts);
        }
        Ok(Report { receipts, ..Report::new(proposal.plan, verdict, error) })
    }

    fn apply(
        &self,
        proposal: &Proposal,
        receipts: &Receipts<'_>,
        grant: &Grant,
    ) -> (Vec<Receipt>, Option<i64>, Option<Error>) {
        self.ui.working("Applying the plan");
        // These leave this function only once the transaction has seen what they claim.
        let written = receipts.all(|rehashed| Outcome::Written { grant, rehashed });
        let ledger = Ledger::create(&self.settings.folders.data).map_err(Into::into);
        let failure = match ledger.and_then(|ledger| self.site(&ledger).apply(proposal, grant.at, &written)) {
            Ok((id, cleaned)) => {
                let hint = "the change itself is complete, and the next command cleans up after it";
                return (written, Some(id), cleaned.err().map(|error| error.hint(hint)));
            }
            Err(failure) => failure,
        };
        let (cause, restored) = (&failure.cause, failure.restored);
        let failed = receipts.all(|_| match cause.code {
            Code::StalePlan if restored => Outcome::Refused(cause),
            _ => Outcome::Failed { grant, cause, restored },
        });
        self.keep(&failed);
        let aftermath = if restored { "nothing was changed" } else { "the next command rolls the change back" };
        (failed, None, Some(Error { message: format!("{}; {aftermath}", cause.message), ..failure.cause }))
    }

    /// Puts receipts of a plan that was not applied in the ledger, if the disk lets us.
    fn keep(&self, receipts: &[Receipt]) {
        let add = |ledger: Ledger| ledger.add_receipts(&self.scope.key(), Timestamp::now(), receipts);
        if !receipts.is_empty()
            && let Err(error) = Ledger::create(&self.settings.folders.data).and_then(add)
        {
            self.ui.notice(&format!("the receipts could not be kept: {error}"));
        }
    }
}
