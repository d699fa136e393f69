//! Undo and redo. Each appends an operation that restores an older state, so no command needs an
//! inverse, and an undo can itself be taken back.

use std::collections::{BTreeMap, BTreeSet};

use skillhold_model::{Code, Error, Result, SkillName};
use skillhold_store::{Holding, Operation, Rewind, Store, Transfer};

use super::reversal::Reversal;
use super::{Action, Edits, Mutation, Policy, Problem, Proposal, Reversed, Step, Warning, Work};
use crate::targets::Call;
use crate::{Host, Scope, State, Target};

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
                    && !operation.transfers.iter().any(Transfer::reaches_beyond_files) => {}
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
    pub fn plan(
        &self,
        rewind: Rewind,
        scope: &Scope,
        state: &State,
        store: &Store,
        policy: Policy,
    ) -> Result<Proposal> {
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
            let is_locked = change.skill.as_ref().is_some_and(|name| state.lock.contains_key(name));
            let reversal =
                Reversal { change, scope, policy, same_source, is_locked, is_authored: operation.is_authoring };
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

        let mut calls = Vec::new();
        for transfer in &operation.transfers {
            match calls_back(transfer, scope, state, store, policy) {
                Ok(own) => {
                    if let Some(step) = steps.get_mut(&transfer.skill) {
                        step.mutations.extend(own.iter().map(Call::describe));
                        let [older, newer] = transfer.routed();
                        step.mutations.extend(Mutation::behind_router(&transfer.skill, [newer, older]));
                        step.routed = older.is_some();
                        step.warnings.extend(handed_over(transfer));
                    }
                    calls.extend(own);
                }
                Err(error) => problems.push(Problem::with(&transfer.skill, error)),
            }
        }

        let back = |t: &Transfer| Transfer { skill: t.skill.clone(), before: t.after.clone(), after: t.before.clone() };
        let transfers = operation.transfers.iter().map(back).collect();
        let work = Work {
            moves,
            calls,
            transfers,
            rewind: Some(rewind),
            vacated: operation.created.clone(),
            keep: Vec::new(),
            is_authoring: operation.is_authoring,
        };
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

/// The calls that bring each API back to what it had before `transfer`.
fn calls_back(transfer: &Transfer, scope: &Scope, state: &State, store: &Store, policy: Policy) -> Result<Vec<Call>> {
    let [before, after] = [&transfer.before, &transfer.after]
        .map(|holding| holding.iter().flat_map(Holding::uploaded).collect::<BTreeMap<_, _>>());
    let mut calls = Vec::new();
    for id in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let (host, older): (Host, _) = (id.parse()?, before.get(id).map(|digest| store.require(*digest)).transpose()?);
        calls.extend(Call::plan(scope, state, &transfer.skill, host, older, policy.replace)?);
    }
    Ok(calls)
}

/// A warning if `transfer` made a ZIP, which a person may have uploaded since.
fn handed_over(transfer: &Transfer) -> Option<Warning> {
    let host = Host::all().find(|host| host.target() == Some(Target::ClaudeAi))?;
    let [before, after] = [&transfer.before, &transfer.after].map(|held| held.as_ref()?.exports.get(host.id()));
    let message = format!("{host} keeps what you uploaded until you replace or delete it there");
    (after.is_some() && before != after).then_some(Warning { host: Some(host), message })
}
