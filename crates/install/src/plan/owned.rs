//! Decides what becomes of the files, the links and the entries of settings that a plugin has outside its folder.
//!
//! They are generated, so edits to them are not merged: they stay until there is a new version to give, and are then
//! a conflict.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;

use serde_json::Value;
use skillhold_model::{Code, Digest, Result};

use skillhold_store::{Item, OwnedEntry};

use super::case::{CHOOSE_A_SIDE, Case, conflict, left_alone, unmanaged};
use super::{EditsFate, Goal, Move, Mutation, PlanStep, Verb};
use crate::connection::PluginSlot;
use crate::plugin::{Generated, Lowered};
use crate::text_file::TextFile;
use crate::{MergeSide, OwnedPath, PathState, Scope};

/// An entry to put in a file of settings, or with `None` to take out.
pub(super) type SettingsEdit = (PathBuf, PluginSlot, Option<Value>);

#[derive(Default)]
pub(super) struct Owned {
    pub moves: Vec<Move>,
    pub edits: Vec<SettingsEdit>,
    /// The paths that may go, and leave their folders empty.
    pub emptied: Vec<PathBuf>,
    /// For the lock and the ledger.
    pub entries: Vec<OwnedEntry>,
}

impl Case<'_> {
    /// Adds to `step` all that it does outside the plugin's folder.
    pub(super) fn own(&self, step: &mut PlanStep) -> Result<Owned> {
        let want = self.goal.want().filter(|want| want.request.enabled);
        let lowered = want.and_then(|want| Some(want.package.plugin.as_ref()?.lower(self.scope, want)));
        let Lowered { mut entries, mut parts, warnings } = lowered.transpose()?.unwrap_or_default();
        step.warnings.extend(warnings);
        if let Some((want, before)) = want.zip(self.record.as_ref().filter(|_| !parts.is_empty())) {
            let tree = (before.digest != want.package.pin.digest).then(|| self.store.get(before.digest)).transpose()?;
            let older = tree.map(|tree| tree.and_then(|tree| crate::Plugin::read(self.name, &tree).ok()));
            let known = older.map(|older| older.map(|(older, _)| older.parts()).unwrap_or_default());
            for part in &mut parts {
                part.is_new = known.as_ref().is_some_and(|known| !known.iter().any(|old| old.is_same_as(part)));
            }
        }
        step.parts = parts;
        let mut owned = Owned::default();
        for found in OwnedPath::scan(self.scope, self.state, self.name, entries.keys())? {
            let new = entries.remove(&found.place);
            let digest = new.as_ref().map(Generated::digest);
            let (path, keys) = found.place.clone();
            owned.entries.extend(digest.map(|digest| OwnedEntry { path, keys, digest }));
            let shown = found.show(self.scope);
            if found.path_state == PathState::Edited && digest.is_none() && self.goal.want().is_some() {
                step.warnings.push(format!("your edit to {shown} goes with that; an undo brings it back").into());
            } else if found.now == digest || self.stays(found.path_state, &found.claims, digest, &shown, step)? {
                continue;
            }
            owned.emptied.extend(digest.is_none().then(|| found.path.clone()));
            match (&found.slot, new) {
                (Some(slot), new) => {
                    let verb = if new.is_some() { Verb::Edit } else { Verb::Remove };
                    step.mutations.push(Mutation::new(verb, shown));
                    owned.edits.push((found.path, slot.clone(), new.and_then(Generated::into_value)));
                }
                (None, Some(_)) if found.is_left_out() => {
                    step.warnings.push(format!("{shown} is left out, since no link can be made there").into());
                }
                (None, new) => {
                    let after = new.map_or(Item::Absent, Generated::into_item);
                    let one = Move { skill: Some(self.name.clone()), path: found.path, before: found.item, after };
                    step.mutations.push(owned.moves.push_mut(one).describe(self.scope));
                }
            }
        }
        Ok(owned)
    }

    /// Whether what is at a place for generated content stays, where that should have `digest`. `claims` are the
    /// digests of what was put there.
    pub(super) fn stays(
        &self,
        path_state: PathState,
        claims: &[Digest],
        digest: Option<Digest>,
        shown: &str,
        step: &mut PlanStep,
    ) -> Result<bool> {
        let afresh = self.goal.want().is_some_and(|want| want.afresh);
        let stays = match (path_state, digest) {
            (PathState::Foreign, _) if self.options.replace => {
                step.displaces.push(shown.to_owned());
                return Ok(false);
            }
            (PathState::Foreign, Some(_)) => return Err(unmanaged(shown)),
            (PathState::Foreign, None) => {
                step.warnings.push(left_alone(shown));
                return Ok(true);
            }
            (PathState::Edited, None) => matches!(self.goal, Goal::Release),
            (PathState::Edited, Some(_)) if afresh => false,
            (PathState::Edited, Some(digest)) if claims.contains(&digest) => true,
            (PathState::Edited, Some(_)) => {
                self.options.winner.ok_or_else(|| conflict(shown).hint(CHOOSE_A_SIDE))? == MergeSide::Mine
            }
            _ => return Ok(false),
        };
        step.edits = if stays { step.edits.or(Some(EditsFate::Kept)) } else { Some(EditsFate::Displaced) };
        Ok(stays)
    }
}

/// One move for each file that `edits` change.
pub(super) fn edit_settings(scope: &Scope, edits: Vec<SettingsEdit>) -> Result<Vec<Move>> {
    let mut drafts = BTreeMap::new();
    for (path, slot, entry) in edits {
        let (_, draft) = match drafts.entry(path) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unread) => {
                let file = TextFile::read(unread.key(), scope.show(unread.key()), Code::BadSettings)?;
                unread.insert((file.item.clone(), file))
            }
        };
        *draft = slot.set(draft, entry.as_ref())?;
    }
    let moves = drafts.into_iter().map(|(path, (before, draft))| Move::of_settings(scope, path, before, draft.item));
    Ok(moves.filter(Move::changes).collect())
}
