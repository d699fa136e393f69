//! Finds the ledger's record of a folder, and what has to be written for that record to stay true. It writes nothing.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use skillhold_evolve::SqliteUsage;
use skillhold_install::{LOCK, LockSummary, Scope};
use skillhold_model::{CheckoutId, Identity, ProjectId, Result};
use skillhold_store::{Checkout, Ledger, disk};

use super::marker::Marker;
use crate::context::Context;

#[derive(Debug)]
pub(super) struct CheckoutLookup {
    pub folder: PathBuf,
    pub stamp: Option<String>,
    /// `None` for a folder that has not been registered.
    pub found: Option<Checkout>,
    /// Where its token belongs, and the token there, unless that is another folder's.
    pub marker: Marker,
    pub token: Option<String>,
    /// The records of all that has moved here with a marker.
    pub moved: Vec<Checkout>,
    /// The markers that were copied with the folder.
    pub copied: Vec<Marker>,
    /// The record of another project that was at this place in the repository.
    pub displaced: Option<Checkout>,
}

impl CheckoutLookup {
    /// The record that the folder has once it is marked with `token`, or cannot be marked.
    pub(super) fn record(&self, identity: Identity, token: Option<String>) -> Checkout {
        let (top, inner) = match token {
            Some(_) => (&self.marker.top, self.marker.inner.clone()),
            None => (&self.folder, String::new()),
        };
        // A marker of its own follows the folder better than a stamp does.
        let stamp = self.stamp.clone().filter(|_| token.is_none() || !inner.is_empty());
        Checkout { identity, token, top: top.to_string_lossy().into_owned(), inner, stamp }
    }

    /// Whether there is nothing to write, short of registering it.
    pub(super) fn is_up_to_date(&self) -> bool {
        let is_current = |found: &Checkout| *found == self.record(found.identity.clone(), self.token.clone());
        self.moved.is_empty() && self.copied.is_empty() && self.found.as_ref().is_none_or(is_current)
    }

    /// Takes up what `marker` says of the folder.
    fn read(&mut self, marker: Marker, ledger: &Ledger) -> Result<()> {
        let mut token = marker.read();
        let mut records = token.as_ref().map(|token| ledger.marked_checkouts(token)).transpose()?.unwrap_or_default();
        let last_seen = records.first().map(|record| PathBuf::from(&record.top));
        if let Some(last_seen) = last_seen.filter(|top| *top != marker.top && !disk::is_same_file(top, &marker.top)) {
            match Marker::all_of(&last_seen).into_iter().find(|old| old.top == last_seen && old.read() == token) {
                // A copy of a linked worktree points to the original's git folder, and so has to be marked by itself.
                Some(other) if disk::is_same_file(&other.file, &marker.file) => return Ok(()),
                // A copy that was used while its original was away gives back what it took.
                Some(other) if other.is_original() || !marker.is_original() => {
                    self.copied.push(marker.clone());
                    records.clear();
                    token = None;
                }
                _ => {
                    records.iter_mut().for_each(|record| record.top = marker.top.to_string_lossy().into_owned());
                    self.moved.extend(records.iter().cloned());
                }
            }
        }
        if self.found.is_none() {
            self.found = records.into_iter().find(|record| record.inner == marker.inner);
        }
        self.marker = marker;
        self.token = token;
        Ok(())
    }
}

pub(super) fn look_up(cx: &Context<'_>, folder: &Path, ledger: &Ledger) -> Result<CheckoutLookup> {
    let mut lookup = CheckoutLookup {
        folder: folder.to_owned(),
        stamp: disk::folder_stamp(folder),
        found: None,
        marker: Marker::in_folder(folder),
        token: None,
        moved: Vec::new(),
        copied: Vec::new(),
        displaced: None,
    };
    for marker in Marker::all_of(folder) {
        lookup.read(marker, ledger)?;
    }
    // Below the top of a repository a folder has no marker of its own, and git too deletes and makes such folders.
    if let Some(record) = lookup.found.as_ref().filter(|one| one.stamp.is_some() && one.stamp != lookup.stamp) {
        let is_anothers = ledger.checkouts()?.iter().any(|one| one.stamp.is_some() && one.stamp == lookup.stamp);
        if is_anothers || !locks_what_was_installed(&cx.scope, folder, &record.identity.checkout, ledger)? {
            lookup.displaced = lookup.found.take();
        }
    }
    if lookup.found.is_none() {
        lookup.found = find_unmarked(cx, &lookup, ledger)?;
    }
    Ok(lookup)
}

/// The record of a folder that no marker accounts for: one that has moved inside or out of its repository, that
/// cannot be written, or that release 0.1.0 knew by its path.
fn find_unmarked(
    cx: &Context<'_>,
    CheckoutLookup { folder, stamp, .. }: &CheckoutLookup,
    ledger: &Ledger,
) -> Result<Option<Checkout>> {
    let all = ledger.checkouts()?;
    if let Some(same) = all.iter().find(|record| stamp.is_some() && record.stamp == *stamp) {
        return Ok(Some(same.clone()));
    }
    let path = folder.to_string_lossy().into_owned();
    if let Some(old) = all.iter().find(|one| one.token.is_none() && one.stamp.is_none() && one.top == path) {
        return Ok(is_same_project(&cx.scope, folder, &old.identity.checkout, ledger)?.then(|| old.clone()));
    }
    // Release 0.1.0 could keep a project's tokens and learning with nothing of it in the ledger.
    let identity = Identity { project: ProjectId(path.clone()), checkout: CheckoutId(path.clone()) };
    let is_free = all.iter().all(|record| record.identity.project != identity.project);
    let has_usage = || {
        SqliteUsage::existing(&cx.settings.folders.data)
            .ok()
            .flatten()
            .is_some_and(|usage_store| usage_store.knows(&path) == Ok(true))
    };
    let is_known = is_free && folder.join(LOCK).exists() && has_usage();
    Ok(is_known.then_some(Checkout { identity, token: None, top: path, inner: String::new(), stamp: None }))
}

/// Whether `folder` is the project that was recorded at its path, and not a new one in its place. A folder that
/// is younger than the record may have been restored from a backup, and then locks what was installed.
fn is_same_project(scope: &Scope, folder: &Path, old: &CheckoutId, ledger: &Ledger) -> Result<bool> {
    let made = fs_err::metadata(folder).and_then(|metadata| metadata.created()).ok();
    let made = made.and_then(|time| Timestamp::try_from(time).ok());
    let last_change = ledger.operations(old)?.pop().map(|(_, operation)| operation.at);
    if made.zip(last_change).is_none_or(|(made, last_change)| made <= last_change) {
        return Ok(true);
    }
    locks_what_was_installed(scope, folder, old, ledger)
}

fn locks_what_was_installed(scope: &Scope, folder: &Path, old: &CheckoutId, ledger: &Ledger) -> Result<bool> {
    let installed = ledger.records(old)?;
    let scope = Scope::new(folder, None, scope.machine.clone());
    let locks_one =
        || LockSummary::all_in(&scope).map_or(true, |lock| installed.keys().any(|name| lock.contains_key(name)));
    Ok(folder.join(LOCK).exists() && (installed.is_empty() || locks_one()))
}
