//! Finishes what a kill or a failure interrupted.
//!
//! A slot that holds the old item shows that its path was swapped. Such a path is swapped back,
//! unless it has been edited since. That needs no free space, and recovery can itself be
//! interrupted and run again.

use std::path::Path;

use skillhold_model::Result;
use skillhold_model::text::some_of;
use skillhold_store::{CommandName, Item, Journal, JournalPhase, Operation, PathChange, disk};

use super::{Transaction, aside, swap};

impl Transaction<'_> {
    /// Brings the scope to the old or the new state of any operation that was left unfinished.
    /// Returns what the user should be told.
    pub fn recover(&self) -> Result<Option<String>> {
        let Some((phase, journal)) = self.ledger.journal(&self.identity.checkout)? else { return Ok(None) };
        tracing::debug!(?phase, command = %journal.operation.command, "recovering");
        if phase == JournalPhase::Committed {
            self.clean_up(&journal, &journal.operation.vacated)?;
            return Ok(None);
        }
        let stayed = if phase == JournalPhase::Swapping { self.roll_back(&journal)? } else { Vec::new() };
        let mut report = format!("an interrupted `{}` was rolled back", journal.operation.command);
        if !stayed.is_empty() {
            let paths = stayed.iter().map(|change| change.path.display());
            report += &format!(", but for what was edited since: {}", some_of(paths, 5));
            self.record_remainder(&journal, stayed)?;
        }
        self.clean_up(&journal, &journal.operation.created)?;
        Ok(Some(report))
    }

    /// Returns the changes that displaced something and have to stay.
    fn roll_back(&self, journal: &Journal) -> Result<Vec<PathChange>> {
        let changes = || journal.operation.changes.iter().zip(&journal.slots);
        let mut is_midway = false;
        for (change, slot) in changes() {
            let path = self.path(&change.path);
            let slot = self.path(slot);
            if disk::exists(&aside(&slot))? {
                disk::move_new(&aside(&slot), if disk::exists(&path)? { &slot } else { &path })?;
            }
            is_midway = is_midway || self.store.is_at(&path, &change.before)?;
        }
        let mut stayed = Vec::new();
        let lost: Vec<_> = self.stagings(journal).into_iter().filter(|staging| !staging.exists()).collect();
        for (change, slot) in changes().rev() {
            let path = self.path(&change.path);
            let slot = self.path(slot);
            let now = self.store.read_like(&path, &change.after)?;
            let slot_is_lost = lost.iter().any(|staging| slot.starts_with(staging));
            if self.store.is_at(&path, &change.before)? || !(slot_is_lost || self.store.is_at(&slot, &change.before)?) {
                continue;
            }
            // With the slots gone, a project in which all has changed may just be a newer clone.
            if !self.is_as_left(&now, change)? || (slot_is_lost && !is_midway) {
                stayed.extend((!change.before.is_absent()).then(|| change.clone()));
                continue;
            }
            if slot_is_lost {
                self.rebuild(&slot, change)?;
            }
            swap(&slot, &path, !change.before.is_absent(), !change.after.is_absent())?;
        }
        self.flush(journal)?;
        Ok(stayed)
    }

    /// Whether `now` is what the change put there, but for what tools have dropped in it since.
    fn is_as_left(&self, now: &Item, change: &PathChange) -> Result<bool> {
        if now.content() == change.after {
            return Ok(true);
        }
        let left = change.after.stored().map(|stored| self.store.get(stored)).transpose()?.flatten();
        let (Some(left), Some(now)) = (left, now.as_folder()) else { return Ok(false) };
        Ok(left.differences(now).is_empty() && !now.holds_repository())
    }

    /// Builds the old item in a slot that was deleted, as by `git clean`.
    fn rebuild(&self, slot: &Path, change: &PathChange) -> Result<()> {
        self.path(&change.path).parent().map_or(Ok(()), disk::create_dirs)?;
        slot.parent().map_or(Ok(()), disk::create_private_dirs)?;
        self.store.load(&change.before)?.write(slot)?;
        Ok(disk::barrier(slot.parent())?)
    }

    /// Logs the changes that stayed, so that what they displaced can still be had.
    fn record_remainder(&self, journal: &Journal, changes: Vec<PathChange>) -> Result<()> {
        let command = CommandName::Other(format!("{} (interrupted)", journal.operation.command));
        let remainder =
            Operation { command, changes, rewind: None, transfers: Vec::new(), ..journal.operation.clone() };
        self.ledger.commit(self.identity, &remainder, &[]).map(drop)
    }
}
