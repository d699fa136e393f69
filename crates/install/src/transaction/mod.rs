//! The one transaction that writes users' files.
//!
//! 1. Write the journal: each path, what it holds, what it will hold, and a slot for it.
//! 2. Save both sides in the store, build each new item in its slot, and read it back.
//! 3. One barrier makes all of that durable.
//! 4. Swap each slot with its path, in one rename each. The slots now hold the old items.
//! 5. Commit the operation to the ledger. Until here, any recovery rolls back.
//! 6. Delete the slots and the journal.

mod recovery;
mod uploads;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rayon::prelude::*;
use skillhold_model::receipt::Receipt;
use skillhold_model::{Code, Error, Identity, OrLog, Result, err};
use skillhold_store::{File, Item, Journal, Ledger, Operation, PathChange, Store, disk};

pub use self::uploads::SentUploads;
use crate::plan::{Move, Work};
use crate::{Proposal, Scope};

/// A scope and what a transaction on it needs. The caller holds the scope's lock.
#[derive(Debug, Clone, Copy)]
pub struct Transaction<'a> {
    pub scope: &'a Scope,
    pub identity: &'a Identity,
    pub store: &'a Store,
    pub ledger: &'a Ledger,
}

/// A transaction that did not commit.
#[derive(Debug)]
pub struct TransactionError {
    pub cause: Error,
    /// Whether the old state is back. If not, the next command brings it back.
    pub restored: bool,
}

impl From<Error> for TransactionError {
    /// A failure before anything was swapped.
    fn from(cause: Error) -> Self {
        Self { cause, restored: true }
    }
}

impl TransactionError {
    /// Its cause, with what has become of `proposal`.
    pub fn explained(self, proposal: &Proposal, scope: &Scope) -> Error {
        let outcome = match (self.restored, proposal.uploads()) {
            (true, _) => "nothing was changed".to_owned(),
            (false, false) => "the next command rolls the change back".to_owned(),
            (false, true) => format!("{} shows what could not be taken back", scope.command("status")),
        };
        Error { message: format!("{}; {outcome}", self.cause.message), ..self.cause }
    }
}

impl Transaction<'_> {
    /// Applies `proposal`, and commits `receipts` with it. Returns the operation's id, and how
    /// the cleaning up after it went.
    pub fn apply(
        &self,
        proposal: &Proposal,
        at: Timestamp,
        receipts: &[Receipt],
    ) -> Result<(i64, Result<()>), TransactionError> {
        let work = &proposal.work;
        let _saving = self.store.begin_saving()?;
        let journal = self.journal(proposal, at)?;
        self.ledger.open_journal(&self.identity.checkout, &journal)?;

        tracing::debug!(command = %proposal.plan.command, paths = work.moves.len(), "staging");
        let committed = self
            .stage(work, &journal)
            .and_then(|()| self.swap_all(&journal))
            .and_then(|()| self.ledger.commit(self.identity, &journal.operation, receipts));
        match committed {
            Ok(id) => Ok((id, self.clean_up(&journal, &journal.operation.vacated))),
            Err(cause) => Err(TransactionError { cause, restored: self.recover().or_log().is_some() }),
        }
    }

    fn path(&self, recorded: &Path) -> PathBuf {
        self.scope.root().join(recorded)
    }

    fn journal(&self, Proposal { plan, work, .. }: &Proposal, at: Timestamp) -> Result<Journal> {
        let staging_name = format!(".skillhold-{}-{}", std::process::id(), at.as_microsecond());
        let mut created = BTreeSet::new();
        let mut stagings = BTreeMap::new();
        let mut slots = Vec::with_capacity(work.moves.len());
        for (index, one) in work.moves.iter().enumerate() {
            let parent = one.path.parent().unwrap_or(&one.path);
            if !stagings.contains_key(parent) {
                let missing = parent.ancestors().take_while(|folder| !folder.exists());
                created.extend(missing.map(|folder| self.scope.shorten(folder)));
                stagings.insert(parent, self.scope.shorten(&staging_place(one, parent)?.join(&staging_name)));
            }
            slots.extend(stagings.get(parent).map(|staging| staging.join(index.to_string())));
        }
        let change = |Move { skill, path, before, after }: &Move| PathChange {
            skill: skill.clone(),
            path: self.scope.shorten(path),
            before: before.content(),
            after: after.content(),
        };
        let operation = Operation {
            at,
            command: plan.command.clone(),
            plan: plan.digest_sha256,
            rewind: work.rewind,
            changes: work.moves.par_iter().map(change).collect(),
            transfers: work.transfers.clone(),
            created: created.into_iter().collect(),
            vacated: work.vacated.clone(),
            is_authoring: work.is_authoring,
        };
        Ok(Journal { operation, slots })
    }

    /// The folders that hold the slots.
    fn stagings(&self, journal: &Journal) -> BTreeSet<PathBuf> {
        parents(&journal.slots).map(|staging| self.path(staging)).collect()
    }

    fn stage(&self, work: &Work, journal: &Journal) -> Result<()> {
        let stagings = self.stagings(journal);
        journal.operation.created.iter().try_for_each(|folder| disk::create_dirs(&self.path(folder)))?;
        for staging in &stagings {
            disk::create_private_dirs(staging)?;
            // What a kill leaves here must not be committed before the next command clears it.
            Item::File(File::plain("*\n")).write(&staging.join(".gitignore"))?;
        }

        let sides = work.moves.iter().flat_map(|one| [&one.before, &one.after]);
        let folders = sides.filter_map(Item::to_store).chain(work.keep.iter().cloned());
        let folders: BTreeMap<_, _> = folders.map(|folder| (folder.address(), folder)).collect();
        let store = self.store;
        let slots: Vec<PathBuf> = journal.slots.iter().map(|slot| self.path(slot)).collect();
        let (saved, built) = rayon::join(
            || folders.par_iter().try_for_each(|(_, folder)| store.put(folder)),
            // One skill may be as large as all the others, so any thread may take any.
            || work.moves.par_iter().zip(&slots).with_max_len(1).try_for_each(|(one, slot)| build(one, slot)),
        );
        saved.and(built)?;
        // A routed skill has no slot, so it is the store's copy that is read back.
        let routed = work.transfers.par_iter().filter_map(|transfer| transfer.after.as_ref()?.behind_router());
        routed.try_for_each(|address| store.require(address).map(drop))?;
        self.ledger.begin_swapping(&self.identity.checkout)?;
        Ok(disk::barrier(stagings.iter().map(PathBuf::as_path).chain([store.root()]))?)
    }

    fn swap_all(&self, journal: &Journal) -> Result<()> {
        tracing::debug!("swapping");
        for (change, slot) in journal.operation.changes.iter().zip(&journal.slots) {
            let path = self.path(&change.path);
            // The user may have taken minutes over the plan, with an agent at work meanwhile.
            if !self.store.is_at(&path, &change.before)? {
                let message = format!("{} has changed since the plan was made", self.scope.show(&path));
                return Err(Error::new(Code::StalePlan, message).hint("run the command again"));
            }
            swap(&self.path(slot), &path, !change.after.is_absent(), !change.before.is_absent())?;
        }
        self.flush(journal)
    }

    /// Makes the swaps durable.
    fn flush(&self, journal: &Journal) -> Result<()> {
        let paths = journal.operation.changes.iter().map(|change| &change.path);
        for folder in parents(paths) {
            disk::if_present(disk::flush_names(&self.path(folder)))?;
        }
        Ok(())
    }

    fn clean_up(&self, journal: &Journal, if_empty: &[PathBuf]) -> Result<()> {
        tracing::debug!("cleaning up");
        self.stagings(journal).iter().try_for_each(|staging| disk::remove(staging))?;
        if_empty.iter().rev().try_for_each(|folder| disk::remove_if_empty(&self.path(folder)))?;
        self.ledger.close_journal(&self.identity.checkout, journal)
    }
}

fn parents<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> impl Iterator<Item = &'a Path> {
    paths.into_iter().filter_map(|path| path.parent()).collect::<BTreeSet<_>>().into_iter()
}

/// Where to stage for a path in `parent`. A skill is staged beside its skills folder, where no
/// host sees it half built, unless a rename could not bring it in from there.
fn staging_place<'a>(one: &Move, parent: &'a Path) -> Result<&'a Path> {
    Ok(match parent.parent().filter(|_| one.skill.is_some()) {
        Some(beside) if !parent.exists() || disk::can_stage(beside, parent)? => beside,
        _ => parent,
    })
}

fn build(one: &Move, slot: &Path) -> Result<()> {
    one.after.write(slot)?;
    if Item::read(slot)?.with_bits_of(slot, &one.after).content() == one.after.content() {
        return Ok(());
    }
    Err(err!(StalePlan, "what was written for {} does not read back as planned", one.path.display())
        .hint("if the source was changing, run the command again; else this file system may not keep executable bits"))
}

/// Where an item waits while a swap takes three renames.
fn aside(slot: &Path) -> PathBuf {
    slot.with_extension("aside")
}

/// Gives `path` what `slot` has, and `slot` what `path` had.
fn swap(slot: &Path, path: &Path, slot_is_full: bool, path_is_full: bool) -> Result<()> {
    match (slot_is_full, path_is_full) {
        (true, false) => disk::move_new(slot, path)?,
        (false, true) => disk::move_new(path, slot)?,
        (true, true) if !disk::exchange(slot, path)? => {
            disk::move_new(path, &aside(slot))?;
            disk::move_new(slot, path)?;
            disk::move_new(&aside(slot), slot)?;
        }
        _ => {}
    }
    Ok(())
}
