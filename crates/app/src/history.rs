//! `undo`, `redo` and `log`.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;
use skillhold_install::{OperationHistory, PlanOptions, Problem, Proposal};
use skillhold_model::receipt::IntentBasis;
use skillhold_model::{Code, Digest, Error, Result, SkillName};
use skillhold_store::{Content, Operation, Rewind, disk};

use crate::{App, Approval, ChangeKind, PlanReport};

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

impl App<'_> {
    pub fn undo(&self, policy: PlanOptions, approval: Approval) -> Result<PlanReport> {
        self.rewind("undo", OperationHistory::next_undo, policy, approval)
    }

    pub fn redo(&self, policy: PlanOptions, approval: Approval) -> Result<PlanReport> {
        self.rewind("redo", OperationHistory::next_redo, policy, approval)
    }

    fn rewind(
        &self,
        command: &str,
        next: fn(&OperationHistory) -> Option<Rewind>,
        policy: PlanOptions,
        approval: Approval,
    ) -> Result<PlanReport> {
        let workspace = self.open_to_change()?;
        let history = OperationHistory::new(workspace.ledger.operations(&workspace.identity.checkout)?);
        let mut proposal = match next(&history) {
            Some(rewind) => history.plan(rewind, &self.scope, &workspace.state, &self.store, policy)?,
            None => Proposal::of_steps(&self.scope, command, Vec::new()),
        };
        let barred = self.barred(&proposal, &self.review(&proposal), approval)?;
        if !barred.is_empty() {
            proposal = Proposal::of_steps(&self.scope, command, Vec::new());
            proposal.plan.problems = barred.into_iter().map(|(name, error)| Problem::with(&name, error)).collect();
        }
        self.note_grants(&workspace.ledger, &mut proposal)?;
        self.conclude(proposal, approval, IntentBasis::Explicit)
    }

    /// The operations of this scope, newest first, or only the one with the id `only`.
    pub fn log(&self, only: Option<i64>) -> Result<Vec<LogEntry>> {
        let history = self.history()?;
        let entry = |id: i64, operation: &Operation| {
            let changes = operation.changes.iter().map(|change| LoggedChange {
                change: ChangeKind::between(!change.before.is_absent(), !change.after.is_absent()),
                path: self.scope.show(&self.scope.root().join(&change.path)),
            });
            let moved = operation.changes.iter().filter_map(|change| change.skill.clone());
            LogEntry {
                id,
                at: operation.at,
                command: operation.command.clone(),
                reverses: operation.rewind.map(Rewind::target),
                plan_digest: operation.plan,
                skills: moved.chain(operation.transfers.iter().map(|t| t.skill.clone())).collect(),
                changes: changes.collect(),
                next_to_undo: history.next_undo() == Some(Rewind::Undo(id)),
            }
        };
        Ok(match only {
            Some(id) => vec![entry(id, self.operation(&history, id)?)],
            None => history.operations.iter().rev().map(|(id, operation)| entry(*id, operation)).collect(),
        })
    }

    /// Writes all that operation `id` displaced into the new folder `into`, and lists it.
    pub fn save_displaced(&self, id: i64, into: &Path) -> Result<Vec<PathBuf>> {
        let history = self.history()?;
        let operation = self.operation(&history, id)?;
        let into = self.new_folder(into)?;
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
            self.store.load(&content)?.write(&path)?;
            Ok(path)
        };
        on_disk.chain(parked).map(save).collect()
    }

    /// The path that was typed as `folder`, where nothing may be yet.
    pub(crate) fn new_folder(&self, folder: &Path) -> Result<PathBuf> {
        let path = self.settings.cwd.join(folder);
        if disk::exists(&path)? {
            return Err(Error::new(Code::Usage, format!("{} exists", path.display())).hint("name a new folder"));
        }
        Ok(path)
    }

    fn history(&self) -> Result<OperationHistory> {
        let ledger = self.settled_ledger()?;
        Ok(OperationHistory::new(ledger.operations(&self.identity(&ledger)?.checkout)?))
    }

    fn operation<'h>(&self, history: &'h OperationHistory, id: i64) -> Result<&'h Operation> {
        history.operations.get(&id).ok_or_else(|| {
            Error::new(Code::NotFound, format!("there is no operation {id} here"))
                .hint(format!("{} lists them", self.scope.command("log")))
        })
    }
}
