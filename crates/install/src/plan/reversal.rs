//! Reverses one change, on a path that may have been edited since.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, Result, SkillName};
use skillhold_store::{Item, PathChange, Store};

use super::edits::{CHOOSE_A_SIDE, conflict};
use super::{EditsFate, Move, PlanOptions};
use crate::connection::{self, Slot, SlotOwner};
use crate::manifest::Editor;
use crate::resemblance::resembles;
use crate::targets::Instructions;
use crate::text_file::TextFile;
use crate::{LOCK, MANIFEST, Manifest, MergeSide, Scope, lockfile, merge};

pub(super) struct Reversal<'a> {
    pub change: &'a PathChange,
    pub scope: &'a Scope,
    pub policy: PlanOptions,
    /// Whether the skill had one source before and after the change.
    pub same_source: bool,
    /// Whether the lock has the skill now. The ledger alone may speak of an earlier project at this path.
    pub is_locked: bool,
    pub is_authored: bool,
}

impl Reversal<'_> {
    pub(super) fn plan(&self, store: &Store) -> Result<Option<(Move, Option<EditsFate>)>> {
        let PathChange { skill, before, after, .. } = self.change;
        let path = self.scope.recorded(&self.change.path);
        let now = Item::read(&path)?;
        let shown = self.scope.show(&path);
        let older = store.load(before)?;
        let is_shared = skill.is_none() && ![LOCK, MANIFEST].iter().any(|name| path == self.scope.file(name));
        let (result, edits) = if now.content() == *after || (now.is_absent() && !is_shared) {
            (older, None)
        } else if now.content() == *before {
            return Ok(None);
        } else if self.is_authored && self.policy.replace {
            (older, Some(EditsFate::Displaced))
        } else if self.is_authored {
            let error = Error::new(Code::Conflict, format!("{shown} has been edited since"));
            return Err(error.hint("`--replace` takes it back all the same, and `redo` then brings the edits back"));
        } else if is_shared {
            let sides = [store.load(after)?, now.clone(), older];
            (self.settings(&sides, &shown)?.map_or_else(|| self.blocks(sides, &shown), Ok)?, None)
        } else if skill.is_some() {
            self.skill(&store.load(after)?, &now, older, &shown)?
        } else {
            (self.records([store.load(after)?, now.clone(), older], path == self.scope.file(LOCK), &shown)?, None)
        };
        let changes = result.content() != now.content();
        Ok(changes.then(|| (Move { skill: skill.clone(), path, before: now, after: result }, edits)))
    }

    /// Reverses `left` to `older`, where `left` has since become `now`.
    fn skill(&self, left: &Item, now: &Item, older: Item, shown: &str) -> Result<(Item, Option<EditsFate>)> {
        match (left, now, &older) {
            (Item::Folder(left), Item::Folder(now), Item::Folder(older))
                if self.same_source || resembles(left, older)? =>
            {
                let merged = merge::folders(left, now, older, self.policy.winner.unwrap_or(MergeSide::Mine))?;
                self.settle(&some_of(merged.conflicts, 5))?;
                Ok((
                    Item::Folder(Arc::new(merged.folder)),
                    (!left.differences(now).is_empty()).then_some(EditsFate::Merged),
                ))
            }
            (Item::Folder(left), Item::Folder(now), _) if self.is_locked || resembles(left, now)? => {
                let edited = !left.differences(now).is_empty() || now.holds_repository();
                Ok((older, edited.then_some(EditsFate::Displaced)))
            }
            (Item::File(_), Item::File(_), _) if self.is_locked => Ok((older, Some(EditsFate::Displaced))),
            _ if self.policy.replace => Ok((older, Some(EditsFate::Displaced))),
            (Item::Link(_), _, Item::Absent) => Ok((now.clone(), None)),
            _ => {
                let message = format!("{shown} is in the way, and Skillhold did not put it there");
                Err(Error::new(Code::Unmanaged, message).hint("`--replace` displaces it, undoably"))
            }
        }
    }

    /// Reverses the manifest or the lock entry by entry, so that what a pull or a person has added
    /// since stays. `sides` are the file as the change left it, as it is now, and as it was before.
    fn records(&self, sides: [Item; 3], is_lock: bool, shown: &str) -> Result<Item> {
        let code = if is_lock { Code::BadLock } else { Code::BadManifest };
        let [left, now, older] = sides.map(|item| TextFile::of(item, shown.to_owned(), code));
        let left = left?;
        let now = now?;
        let older = older?;
        let text = if is_lock {
            let [left, now, older] = [&left, &now, &older].map(lockfile::parse);
            Some(lockfile::render(&self.entries(&left?, &now?, &older?, shown)?))
        } else {
            let left = Manifest::parse(&left)?;
            let current = Manifest::parse(&now)?;
            let older = Manifest::parse(&older)?;
            let skills = self.entries(&left.skills, &current.skills, &older.skills, shown)?;
            let mut editor = Editor::new(&current);
            current.skills.keys().chain(skills.keys()).for_each(|name| editor.set(name, skills.get(name)));
            editor.finish(&now)?
        };
        Ok(text.map_or_else(|| now.item.clone(), |text| now.with_text(&text)))
    }

    /// Reverses our entries in a host's settings, which the host itself may have rewritten since.
    /// A change that touched no such entry was to another kind of file.
    fn settings(&self, sides: &[Item; 3], shown: &str) -> Result<Option<Item>> {
        let [left, now, older] = sides.clone().map(|item| TextFile::of(item, shown.to_owned(), Code::BadSettings));
        let (Ok(left), Ok(older)) = (left, older) else { return Ok(None) };
        let touched = |slot: Slot| {
            let was = slot.get(&older).ok()?;
            let is = slot.get(&left).ok()?;
            (was != is && was.iter().chain(&is).any(|entry| slot.author(entry) != SlotOwner::Stranger))
                .then_some((slot, was, is))
        };
        let touched: Vec<_> = connection::slots().filter_map(touched).collect();
        if touched.is_empty() {
            return Ok(None);
        }
        let mut file = now?;
        for (slot, older, left) in touched {
            let now = slot.get(&file)?;
            let entry =
                self.entry([left.as_ref(), now.as_ref(), older.as_ref()], &format!("Skillhold's entry in {shown}"))?;
            file = slot.set(&file, entry)?;
        }
        Ok(Some(file.item))
    }

    /// Reverses an instruction file block by block, and leaves the text around them as it is now.
    fn blocks(&self, sides: [Item; 3], shown: &str) -> Result<Item> {
        let [left, now, older] = sides.map(|item| Instructions::of(item, shown));
        let now = now?;
        let current = now.blocks();
        let blocks = self.entries(&left?.blocks(), &current, &older?.blocks(), shown)?;
        let changed = current.keys().chain(blocks.keys()).filter(|name| blocks.get(name) != current.get(name));
        Ok(now.with(&changed.map(|name| (name, blocks.get(name).map(String::as_str))).collect()))
    }

    fn entries<T: Clone + PartialEq>(
        &self,
        left: &BTreeMap<SkillName, T>,
        now: &BTreeMap<SkillName, T>,
        older: &BTreeMap<SkillName, T>,
        shown: &str,
    ) -> Result<BTreeMap<SkillName, T>> {
        let mut entries = BTreeMap::new();
        for name in now.keys().chain(older.keys()).collect::<BTreeSet<_>>() {
            let entry =
                self.entry([left, now, older].map(|side| side.get(name)), &format!("the entry `{name}` of {shown}"))?;
            entries.extend(entry.map(|entry| (name.clone(), entry.clone())));
        }
        Ok(entries)
    }

    fn entry<'e, T: PartialEq>(&self, [left, now, older]: [Option<&'e T>; 3], shown: &str) -> Result<Option<&'e T>> {
        let chosen = if self.policy.winner == Some(MergeSide::Theirs) { older } else { now };
        merge::changed(left, now, older).map_or_else(|| self.settle(shown).map(|()| chosen), Ok)
    }

    /// Fails if there are `conflicts` and nobody has said who wins.
    fn settle(&self, conflicts: &str) -> Result<()> {
        if conflicts.is_empty() || self.policy.winner.is_some() {
            return Ok(());
        }
        Err(conflict(conflicts).hint(CHOOSE_A_SIDE))
    }
}
