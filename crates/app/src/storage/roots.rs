//! All that uses the store, in one place. `gc` keeps what is declared here, and `recover` writes out what is not.
//!
//! Code that saves to the store adds its records to [`store_roots`], and calls `Ledger::release` when it drops them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use skillhold_evolve::{PostgresUsage, RevisionEntry, SqliteUsage};
use skillhold_model::{CheckoutId, Digest, Identity, Result, SkillName};
use skillhold_store::{Checkout, InstallRecord, Ledger, Operation};

use crate::context::Context;

/// What the ledger has of one checkout, or of the user scope.
#[derive(Debug)]
pub(crate) struct Records {
    /// `None` for the user scope.
    pub checkout: Option<Checkout>,
    pub operations: Vec<(i64, Operation)>,
    pub records: BTreeMap<SkillName, InstallRecord>,
    /// An operation that is under way, or was interrupted.
    pub unfinished: Option<Operation>,
}

impl Records {
    pub(crate) fn all(ledger: &Ledger) -> Result<Vec<Self>> {
        let read = |id: CheckoutId, checkout| {
            Ok(Self {
                checkout,
                operations: ledger.operations(&id)?,
                records: ledger.records(&id)?,
                unfinished: ledger.journal(&id)?.map(|(_, journal)| journal.operation),
            })
        };
        let projects = ledger.checkouts()?.into_iter().map(|one| read(one.identity.checkout.clone(), Some(one)));
        projects.chain([read(Identity::user().checkout, None)]).collect()
    }

    pub(crate) fn addresses(&self) -> impl Iterator<Item = Digest> {
        let operations = self.operations.iter().map(|(_, operation)| operation).chain(&self.unfinished);
        operations.flat_map(Operation::addresses).chain(self.records.values().flat_map(InstallRecord::addresses))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StoredFile {
    pub path: PathBuf,
    /// `None` for one that a kill left half written.
    pub address: Option<Digest>,
    pub size: u64,
}

/// The files of the store that nothing needs.
#[derive(Debug, Default)]
pub(crate) struct Unneeded {
    /// Those that the ledger has let go of.
    pub garbage: BTreeSet<StoredFile>,
    /// Those that it never knew. They may be all that is left of what a lost ledger recorded.
    pub unaccounted: BTreeSet<StoredFile>,
}

/// The addresses that the store must keep, for `records` and for all that is not in the ledger.
pub(super) fn store_roots(cx: &Context<'_>, records: &[Records]) -> Result<HashSet<Digest>> {
    let mut roots: HashSet<Digest> = records.iter().flat_map(Records::addresses).collect();
    let own = SqliteUsage::existing(&cx.settings.folders.data)?.map(|usage| usage.all_revisions()).transpose()?;
    let teams = cx.database()?.map(|database| PostgresUsage(database).all_revisions()).transpose()?;
    for entry in own.into_iter().chain(teams).flatten().flat_map(|revision| revision.entries.0) {
        if let RevisionEntry::Version { from, to, copy, .. } = entry {
            roots.extend([from.digest, to.digest]);
            roots.extend(copy);
        }
    }
    Ok(roots)
}

pub(super) fn unneeded_files(
    cx: &Context<'_>,
    roots: &HashSet<Digest>,
    released: &HashSet<Digest>,
) -> Result<Unneeded> {
    let mut unneeded = Unneeded::default();
    for (path, address, size) in cx.store.files()? {
        let kind = match address {
            Some(address) if roots.contains(&address) => continue,
            Some(address) if !released.contains(&address) => &mut unneeded.unaccounted,
            _ => &mut unneeded.garbage,
        };
        kind.insert(StoredFile { path, address, size });
    }
    Ok(unneeded)
}
