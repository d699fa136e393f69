//! Undo and redo. Each appends an operation that restores an older state, so no command needs an
//! inverse, and an undo can itself be taken back.

use std::collections::BTreeMap;

use skillhold_model::{Code, Error, Result, SkillName};
use skillhold_store::{Operation, Rewind, Store, Transfer};

use super::reversal::Reversal;
use super::{Action, Edits, Policy, Problem, Proposal, Reversed, Step, Work};
use crate::{Lock, Scope};

#[derive(Debug)]
pub struct History {
    pub operations: BTreeMap<i64, Operation>,
    /// The operations in effect, which `undo` takes from the end.
    done: Vec<i64>,
    /// The undos since the last other change, which `redo` takes from the end.
    undone: Vec<i64>,
}

impl History {
    pub fn new(operations: Vec<(i64, Operation)>) -> Self {
        let (mut done, mut undone) = (Vec::new(), Vec::new());
        for (id, operation) in &operations {
            match operation.rewind {
                Some(Rewind::Undo(target)) => {
                    done.retain(|own| *own != target);
                    undone.push(*id);
                }
                Some(Rewind::Redo(target)) => {
                    undone.retain(|own| *own != target);
                    done.push(*id);
                }
                // Adopting changes no file, so there is nothing in it to take back.
                None if operation.changes.is_empty()
                    && operation.transfers.iter().map(Transfer::parked).all(|[a, b]| a == b) => {}
                None => {
                    undone.clear();
                    done.push(*id);
                }
            }
        }
        Self { operations: operations.into_iter().collect(), done, undone }
    }

    pub fn next_undo(&self) -> Option<Rewind> {
        self.done.last().copied().map(Rewind::Undo)
    }

    pub fn next_redo(&self) -> Option<Rewind> {
        self.undone.last().copied().map(Rewind::Redo)
    }

    /// Plans the reversal that `rewind` names. It is all or nothing: any problem empties the plan.
    pub fn plan(&self, rewind: Rewind, scope: &Scope, lock: &Lock, store: &Store, policy: Policy) -> Result<Proposal> {
        let (command, id) = match rewind {
            Rewind::Undo(id) => ("undo", id),
            Rewind::Redo(id) => ("redo", id),
        };
        let unknown = || Error::new(Code::NotFound, format!("there is no operation {id}"));
        let operation = self.operations.get(&id).ok_or_else(unknown)?;
        let transfers: BTreeMap<&SkillName, &Transfer> = operation.transfers.iter().map(|t| (&t.skill, t)).collect();
        let step = |name: &SkillName| Step::new(Action::Revert, name.as_str());
        let mut steps: BTreeMap<&SkillName, Step> = transfers.keys().map(|name| (*name, step(name))).collect();
        let (mut moves, mut problems, mut warnings) = (Vec::new(), Vec::new(), Vec::new());

        for change in &operation.changes {
            let transfer = change.skill.as_ref().and_then(|name| transfers.get(name));
            let sources = transfer.and_then(|transfer| transfer.before.as_ref().zip(transfer.after.as_ref()));
            let same_source = sources.is_some_and(|(before, after)| before.source == after.source);
            let is_locked = change.skill.as_ref().is_some_and(|name| lock.contains_key(name));
            let reversal = Reversal { change, scope, policy, same_source, is_locked };
            let (reversed, edits) = match reversal.plan(store) {
                Ok(Some(outcome)) => outcome,
                Ok(None) => continue,
                Err(error) => {
                    problems.push(Problem { name: change.skill.clone(), paths: Vec::new(), error });
                    continue;
                }
            };
            if edits == Some(Edits::Displaced) {
                let path = scope.show(&reversed.path);
                warnings.push(format!("{path} was edited since; the edits go too, and are kept in the store").into());
            }
            if let Some(name) = &change.skill {
                let step = steps.entry(name).or_insert_with(|| step(name));
                step.mutations.push(reversed.describe(scope));
                step.edits = step.edits.or(edits);
            }
            moves.push(reversed);
        }

        let back = |t: &Transfer| Transfer { skill: t.skill.clone(), before: t.after.clone(), after: t.before.clone() };
        let transfers = operation.transfers.iter().map(back).collect();
        let work =
            Work { moves, transfers, rewind: Some(rewind), vacated: operation.created.clone(), keep: Vec::new() };
        let mut proposal = if problems.is_empty() {
            Proposal::seal(scope, command, steps.into_values().collect(), work)
        } else {
            Proposal::of_steps(scope, command, Vec::new())
        };
        (proposal.plan.problems, proposal.plan.warnings) = (problems, warnings);
        proposal.plan.reverses = Some(Reversed { id, command: operation.command.clone() });
        Ok(proposal)
    }
}
