//! Undo and redo. Each appends an operation that restores an older state, so no command needs an
//! inverse, and an undo can itself be taken back.

use std::collections::BTreeMap;
use std::sync::Arc;

use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, Result, SkillName};
use skillhold_store::{Change, Item, Operation, Rewind, Store, Transfer};

use super::edits::{CHOOSE_A_SIDE, conflict};
use super::{Action, Edits, Move, Policy, Problem, Proposal, Step, Work};
use crate::{Scope, Side, merge};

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
                None if operation.changes.is_empty() && !changes_parked_edits(operation) => {}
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
    pub fn plan(&self, rewind: Rewind, scope: &Scope, store: &Store, policy: Policy) -> Result<Proposal> {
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
            let was_ours = transfer.is_none_or(|transfer| transfer.before.is_some());
            let reversal = Reversal { change, scope, policy, was_ours };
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
                warnings.push(format!("{path} was edited since; the edits go too, and are kept in the store"));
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
        Ok(proposal)
    }
}

fn changes_parked_edits(operation: &Operation) -> bool {
    let parked = |holding: &Option<skillhold_store::Holding>| holding.as_ref().and_then(|own| own.parked);
    operation.transfers.iter().any(|transfer| parked(&transfer.before) != parked(&transfer.after))
}

/// The reversal of one change, on a path that may have been edited since.
struct Reversal<'a> {
    change: &'a Change,
    scope: &'a Scope,
    policy: Policy,
    /// Whether what comes back is an older version of what is there, so that edits can carry over.
    was_ours: bool,
}

impl Reversal<'_> {
    fn plan(&self, store: &Store) -> Result<Option<(Move, Option<Edits>)>> {
        let Change { skill, before, after, .. } = self.change;
        let path = self.scope.root().join(&self.change.path);
        let (now, shown) = (Item::read(&path)?, self.scope.show(&path));
        let older = store.load(before)?;
        let (result, edits) = if now.content() == *after || now.is_absent() {
            (older, None)
        } else if now.content() == *before {
            return Ok(None);
        } else {
            self.with_edits(&store.load(after)?, &now, older, &shown)?
        };
        let changes = result.content() != now.content();
        Ok(changes.then(|| (Move { skill: skill.clone(), path, before: now, after: result }, edits)))
    }

    /// Reverses `left` to `older`, where `left` has since become `now`.
    fn with_edits(&self, left: &Item, now: &Item, older: Item, shown: &str) -> Result<(Item, Option<Edits>)> {
        let winner = self.policy.winner.unwrap_or(Side::Mine);
        let (merged, conflicts) = match (left, now, &older) {
            (Item::Folder(left), Item::Folder(now), Item::Folder(older)) if self.was_ours => {
                let merged = merge::folders(left, now, older, winner)?;
                (Item::Folder(Arc::new(merged.folder)), some_of(merged.conflicts, 5))
            }
            (Item::File(left), Item::File(now), Item::File(older)) => {
                let (merged, conflict) = merge::file(Some(left), Some(now), Some(older), winner)?;
                (merged.map_or(Item::Absent, Item::File), if conflict { shown.into() } else { String::new() })
            }
            (Item::Folder(left), Item::Folder(now), _) => {
                return Ok((older, (!left.differences(now).is_empty()).then_some(Edits::Displaced)));
            }
            (Item::File(_), Item::File(_), _) => return Ok((older, Some(Edits::Displaced))),
            _ if self.policy.replace => return Ok((older, Some(Edits::Displaced))),
            (_, _, Item::Absent) => return Ok((now.clone(), None)),
            _ => {
                let message = format!("{shown} is in the way, and Skillhold did not put it there");
                return Err(Error::new(Code::Unmanaged, message).hint("`--replace` replaces it, undoably"));
            }
        };
        if !conflicts.is_empty() && self.policy.winner.is_none() {
            return Err(conflict(&conflicts).hint(CHOOSE_A_SIDE));
        }
        Ok((merged, Some(Edits::Merged)))
    }
}
