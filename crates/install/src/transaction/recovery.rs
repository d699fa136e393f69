//! Finishes what a kill or a failure interrupted.
//!
//! Recovery goes by content alone. A path that holds the journal's `after` is ours to swap back,
//! and one that holds neither side has been edited since and is never touched. Swapping back
//! needs no free space, and recovery can itself be interrupted and run again.

use std::path::Path;

use skillhold_model::Result;
use skillhold_store::{Change, Item, Journal, Operation, disk};

use super::{Site, aside, swap};

impl Site<'_> {
    /// Brings the scope to the old or the new state of any operation that was left unfinished.
    /// Returns what the user should be told.
    pub fn recover(&self) -> Result<Option<String>> {
        let Some((committed, journal)) = self.ledger.journal(&self.scope.key())? else {
            return Ok(None);
        };
        if committed {
            self.clean_up(&journal, &journal.operation.vacated)?;
            return Ok(None);
        }
        let mut edited = Vec::new();
        for (change, slot) in journal.operation.changes.iter().zip(&journal.slots).rev() {
            if self.swap_back(change, &self.path(slot))? {
                edited.push(change.clone());
            }
        }
        self.flush(&journal)?;
        let mut report = format!("an interrupted `{}` was rolled back", journal.operation.command);
        if !edited.is_empty() {
            let paths = edited.iter().map(|change| change.path.display());
            report += &format!(", but for what was edited since: {}", skillhold_model::text::some_of(paths, 5));
            self.record_remainder(&journal, edited)?;
        }
        self.clean_up(&journal, &journal.operation.created)?;
        Ok(Some(report))
    }

    /// Returns true if the path was swapped and then edited, so that it has to stay.
    fn swap_back(&self, change: &Change, slot: &Path) -> Result<bool> {
        let path = self.path(&change.path);
        if disk::exists(&aside(slot))? {
            disk::move_new(&aside(slot), if disk::exists(&path)? { slot } else { &path })?;
        }
        let now = Item::read(&path)?.content();
        if now == change.before {
            return Ok(false);
        }
        let slot_has_old = Item::read(slot)?.content() == change.before;
        if now != change.after {
            return Ok(slot_has_old && !change.before.is_absent());
        }
        if !slot_has_old {
            // The slots were cleaned away, or the swap was not ours and the old item never saved.
            let Ok(old) = self.store.load(&change.before) else { return Ok(false) };
            disk::remove(slot)?;
            path.parent().map_or(Ok(()), disk::create_dirs)?;
            slot.parent().map_or(Ok(()), disk::create_private_dirs)?;
            old.write(slot)?;
            disk::barrier(slot.parent())?;
        }
        slot.parent().map_or(Ok(()), disk::create_private_dirs)?;
        swap(slot, &path, !change.before.is_absent(), !change.after.is_absent())?;
        Ok(false)
    }

    /// Logs the changes that stayed, so that what they displaced can still be had.
    fn record_remainder(&self, journal: &Journal, changes: Vec<Change>) -> Result<()> {
        let command = format!("{} (interrupted)", journal.operation.command);
        let remainder =
            Operation { command, changes, rewind: None, transfers: Vec::new(), ..journal.operation.clone() };
        self.ledger.commit(&self.scope.key(), &remainder, &[]).map(drop)
    }
}
