//! Undo and redo. Each appends an operation that restores an older state, so no command needs an
//! inverse, and an undo can itself be taken back.

use std::collections::{BTreeMap, BTreeSet};

use skillhold_model::{Result, SkillName, err};
use skillhold_store::{CommandName, InstallRecord, Operation, RecordChange, Rewind, Store};

use super::reversal::Reversal;
use super::{EditsFate, Move, Mutation, PlanAction, PlanOptions, PlanStep, Problem, Proposal, Reversed, Warning, Work};
use crate::connection::PluginSlot;
use crate::targets::Call;
use crate::{Host, Scope, State, Target};

#[derive(Debug)]
pub struct OperationHistory {
    pub operations: BTreeMap<i64, Operation>,
    /// The operations in effect, which `undo` takes from the end.
    done: Vec<i64>,
    /// The undos since the last other change, which `redo` takes from the end.
    undone: Vec<i64>,
}

impl OperationHistory {
    pub fn new(operations: Vec<(i64, Operation)>) -> Self {
        let mut done = Vec::new();
        let mut undone = Vec::new();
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
                    && !operation.transfers.iter().any(RecordChange::reaches_beyond_files) => {}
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
        policy: PlanOptions,
    ) -> Result<Proposal> {
        let (command, id) = match rewind {
            Rewind::Undo(id) => (CommandName::Undo, id),
            Rewind::Redo(id) => (CommandName::Redo, id),
        };
        let unknown = || err!(NotFound, "there is no operation {id}");
        let operation = self.operations.get(&id).ok_or_else(unknown)?;
        let step = |one: &RecordChange| (one.skill.clone(), PlanStep::new(PlanAction::Revert, one.skill.as_str()));
        let steps = operation.transfers.iter().map(step).collect();
        let (work, problems, warnings) = Default::default();
        let mut undoing = Undoing { scope, state, store, policy, steps, work, problems, warnings };
        undoing.reverse_paths(operation);
        operation.transfers.iter().for_each(|transfer| undoing.reverse_record(transfer));

        let Undoing { steps, work, problems, warnings, .. } = undoing;
        let mut proposal = if problems.is_empty() {
            let is_authoring = operation.is_authoring;
            let work = Work { rewind: Some(rewind), vacated: operation.created.clone(), is_authoring, ..work };
            Proposal::seal(scope, command, steps.into_values().collect(), work)
        } else {
            Proposal::seal(scope, command, Vec::new(), Work::default())
        };
        proposal.plan.problems = problems;
        proposal.plan.warnings = warnings;
        proposal.plan.reverses = Some(Reversed { id, command: operation.command.clone() });
        Ok(proposal)
    }
}

/// The plan that takes one operation back, while it is being made.
struct Undoing<'a> {
    scope: &'a Scope,
    state: &'a State,
    store: &'a Store,
    policy: PlanOptions,
    steps: BTreeMap<SkillName, PlanStep>,
    work: Work,
    problems: Vec<Problem>,
    warnings: Vec<Warning>,
}

impl Undoing<'_> {
    fn reverse_paths(&mut self, operation: &Operation) {
        let keeps_source = |one: &&RecordChange| {
            one.before.as_ref().zip(one.after.as_ref()).is_some_and(|(before, after)| before.source == after.source)
        };
        let of_one_source = BTreeSet::from_iter(operation.transfers.iter().filter(keeps_source).map(|one| &one.skill));
        let slots = operation.transfers.iter().flat_map(|RecordChange { skill, before, after }| {
            let owned = BTreeSet::from_iter(
                before.iter().chain(after).flat_map(|held| &held.owns).map(|one| (&one.path, &one.keys)),
            );
            owned.into_iter().filter_map(|(path, keys)| PluginSlot::new(skill, path, keys))
        });
        let plugin_slots = &Vec::from_iter(slots);
        for change in &operation.changes {
            let reversal = Reversal {
                change,
                path: self.scope.recorded(&change.path),
                scope: self.scope,
                policy: self.policy,
                same_source: change.skill.as_ref().is_some_and(|name| of_one_source.contains(name)),
                is_locked: change.skill.as_ref().is_some_and(|name| self.state.lock.contains_key(name)),
                is_authored: operation.is_authoring,
                plugin_slots,
            };
            match reversal.plan(self.store) {
                Ok(Some((reversed, edits))) => self.take(reversed, edits),
                Ok(None) => {}
                Err(error) => self.problems.push(Problem { name: change.skill.clone(), ..Problem::of(error) }),
            }
        }
    }

    fn take(&mut self, reversed: Move, edits: Option<EditsFate>) {
        if edits == Some(EditsFate::Displaced) {
            let path = self.scope.show(&reversed.path);
            self.warnings.push(format!("{path} was edited since; the edits go too, and are kept in the store").into());
        }
        if let Some(name) = &reversed.skill {
            let step =
                self.steps.entry(name.clone()).or_insert_with(|| PlanStep::new(PlanAction::Revert, name.as_str()));
            step.mutations.push(reversed.describe(self.scope));
            step.edits = step.edits.or(edits);
        }
        self.work.moves.push(reversed);
    }

    /// Reverses what no path shows: uploads, and what the router serves.
    fn reverse_record(&mut self, transfer @ RecordChange { skill, before, after }: &RecordChange) {
        let calls = match self.calls_back(transfer) {
            Ok(calls) => calls,
            Err(error) => return self.problems.push(Problem::with(skill, error)),
        };
        if let Some(step) = self.steps.get_mut(skill) {
            let [older, newer] = transfer.routed();
            step.mutations.extend(calls.iter().map(Call::describe));
            step.mutations.extend(Mutation::behind_router(skill, [newer, older]));
            step.routed = older.is_some();
            step.warnings.extend(handed_over(transfer));
        }
        self.work.calls.extend(calls);
        self.work.transfers.push(RecordChange { skill: skill.clone(), before: after.clone(), after: before.clone() });
    }

    /// The calls that bring each API back to what it had before `transfer`.
    fn calls_back(&self, transfer: &RecordChange) -> Result<Vec<Call>> {
        let [before, after] = [&transfer.before, &transfer.after]
            .map(|record| record.iter().flat_map(InstallRecord::uploaded).collect::<BTreeMap<_, _>>());
        let mut calls = Vec::new();
        for id in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let older = before.get(id).map(|digest| self.store.require(*digest)).transpose()?;
            calls.extend(Call::plan(self.scope, self.state, &transfer.skill, id.parse()?, older, self.policy.replace)?);
        }
        Ok(calls)
    }
}

/// A warning if `transfer` made a ZIP, which a person may have uploaded since.
fn handed_over(transfer: &RecordChange) -> Option<Warning> {
    let host = Host::all().find(|host| host.target() == Some(Target::ClaudeAi))?;
    let [before, after] = [&transfer.before, &transfer.after].map(|held| held.as_ref()?.exports.get(host.id()));
    let message = format!("{host} keeps what you uploaded until you replace or delete it there");
    (after.is_some() && before != after).then_some(Warning { host: Some(host), message })
}
