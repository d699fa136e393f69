//! `gc`: delete what no installed skill and no undo needs, and the grants that have run out, in every scope.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use skillhold_evolve::{SqliteUsage, UsageStore};
use skillhold_install::{
    LOCK, Mutation, PlanAction, PlanStep, Proposal, Scope, Source, Verb, locate, mirror_folder, mirrors_in,
    mirrors_lock, package_folder, packages_in, real_path,
};
use skillhold_model::Result;
use skillhold_os::files::bytes_under;
use skillhold_permit::Grant;
use skillhold_store::disk::{self, FileLock};
use skillhold_store::{Checkout, Ledger, Operation};

use super::roots::{Records, StoredFile, Unneeded, store_roots, unneeded_files};
use crate::context::{Approval, Context, is_in_place};
use crate::installer::{Consent, PlanOutcome, PlanReport, approve};
use crate::inventory::{copies_in, copy_folder, discard_copies};
use crate::router::{index_folder, indexes_in};
use crate::token_store::TokenStore;

/// Folders, each with its size.
type SizedFolders = BTreeSet<(PathBuf, u64)>;

#[derive(Debug, Default)]
struct Garbage {
    operations: Vec<(i64, Operation)>,
    /// Those whose folder is gone.
    checkouts: Vec<Checkout>,
    /// Those that have run out.
    grants: Vec<i64>,
    stored: Unneeded,
    mirrors: SizedFolders,
    indexes: SizedFolders,
    /// The copies that routed skills were read from.
    copies: SizedFolders,
}

/// With `older_than_days`, first forgets the operations of that age, the projects that are gone and have had none
/// since, and the stored files of that age that no record accounts for.
pub fn gc(cx: &Context<'_>, older_than_days: Option<u16>, approval: Approval) -> Result<PlanReport> {
    let cutoff = older_than_days.map(|days| Timestamp::now() - SignedDuration::from_hours(24 * i64::from(days)));
    let ledger = cx.settled_ledger()?;
    // If this project has moved, that is noted before it can be taken for gone.
    cx.project_identity(&ledger)?;
    let planned = find_garbage(cx, &ledger, cutoff)?;
    let proposal = Proposal::of_steps(&cx.scope, "gc", gc_steps(&cx.scope, &planned));
    let consent = approve(cx, &proposal, approval)?;
    if !matches!(consent, Consent::Granted(_)) {
        return Ok(PlanReport::unapplied(proposal.plan, consent));
    }
    delete_garbage(cx, &planned, cutoff)?;
    Ok(PlanReport::new(proposal.plan, PlanOutcome::Applied, None))
}

fn delete_garbage(cx: &Context<'_>, planned: &Garbage, cutoff: Option<Timestamp>) -> Result<()> {
    let ledger = Ledger::create(&cx.settings.folders.data)?;
    // In the order in which other commands take these two.
    let waiting = || cx.ui.waiting_for("other skillhold commands");
    let _mirrors = FileLock::exclusive(&mirrors_lock(&cx.settings.folders.cache)?, waiting)?;
    let _store = cx.store.begin_collecting(waiting)?;
    // Another command may have put some of it to use while the plan was being read.
    let still = find_garbage(cx, &ledger, cutoff)?;
    ledger.forget_operations(&planned.operations)?;
    ledger.forget_grants(&planned.grants)?;
    for Checkout { identity, .. } in planned.checkouts.iter().filter(|one| still.checkouts.contains(one)) {
        if ledger.forget_checkout(identity)?
            && let Some(usage_store) = SqliteUsage::existing(&cx.settings.folders.data)?
        {
            usage_store.forget(Some(identity.project.as_str()), true)?;
        }
    }

    let unneeded = unneeded_files(cx, &store_roots(cx, &Records::all(&ledger)?)?, &ledger.released()?)?;
    let garbage = planned.stored.garbage.intersection(&unneeded.garbage);
    let deleted = Vec::from_iter(garbage.chain(planned.stored.unaccounted.intersection(&unneeded.unaccounted)));
    deleted.iter().try_for_each(|file| disk::remove(&file.path))?;
    ledger.forget_released(deleted.iter().filter_map(|file| file.address))?;

    let mirrors = planned.mirrors.intersection(&still.mirrors);
    for (path, _) in mirrors.chain(planned.indexes.intersection(&still.indexes)) {
        disk::remove(&path.with_extension("lock"))?;
        disk::remove(path)?;
    }
    planned.copies.intersection(&still.copies).try_for_each(|(path, _)| discard_copies(cx, path))
}

fn find_garbage(cx: &Context<'_>, ledger: &Ledger, cutoff: Option<Timestamp>) -> Result<Garbage> {
    let mut garbage = Garbage::default();
    let mut released = ledger.released()?;
    let mut kept = Vec::new();
    for mut records in Records::all(ledger)? {
        released.extend(records.addresses());
        garbage.operations.extend(records.operations.extract_if(.., |(_, operation)| Some(operation.at) < cutoff));
        match &records.checkout {
            Some(checkout) if cutoff.is_some() && is_abandoned(cx, checkout, &records, ledger)? => {
                garbage.checkouts.push(checkout.clone());
            }
            _ => kept.push(records),
        }
    }
    let now = Timestamp::now();
    let expired = ledger.grants::<Grant>(None)?.into_iter().filter(|(_, grant)| grant.has_expired(now));
    garbage.grants = expired.map(|(id, _)| id).collect();

    garbage.stored = unneeded_files(cx, &store_roots(cx, &kept)?, &released)?;
    garbage.stored.unaccounted.retain(|file| written_at(&file.path).is_some_and(|at| Some(at) < cutoff));
    let cache = &cx.settings.folders.cache;
    let in_use = BTreeSet::from_iter(kept.iter().flat_map(|records| cached_for(cx, records)));
    garbage.mirrors = &unused(&mirrors_in(cache), &in_use)? | &unused(&packages_in(cache), &in_use)?;
    garbage.indexes = unused(&indexes_in(cache), &in_use)?;
    garbage.copies = unused(&copies_in(cache), &in_use)?;
    Ok(garbage)
}

/// A folder that is gone may only have moved, so it is kept while it has anything that is nowhere else.
fn is_abandoned(cx: &Context<'_>, checkout: &Checkout, records: &Records, ledger: &Ledger) -> Result<bool> {
    let has_work = !records.operations.is_empty()
        || records.unfinished.is_some()
        || records.records.values().any(|record| record.parked.is_some());
    if has_work || is_in_place(checkout) || !ledger.uploads(&checkout.identity.checkout)?.is_empty() {
        return Ok(false);
    }
    Ok(TokenStore::in_ledger(cx, checkout.identity.project.as_str())?.read()?.1.is_empty())
}

/// The folders of the cache that a scope uses.
fn cached_for(cx: &Context<'_>, Records { checkout, records, .. }: &Records) -> Vec<PathBuf> {
    let folders = &cx.settings.folders;
    let base = checkout.as_ref().map_or_else(|| real_path(&folders.config), Checkout::folder);
    let mirror = |(source, _)| {
        package_folder(&source, &folders.cache).unwrap_or_else(|| {
            mirror_folder(&source, &folders.cache, |path| locate(&base, &cx.scope.machine.home, path))
        })
    };
    let sources: BTreeSet<&str> = records.values().map(|record| record.source.as_str()).collect();
    let mut used = Vec::from_iter(sources.into_iter().flat_map(Source::parse).map(mirror));
    used.extend(records.values().map(|record| copy_folder(&folders.cache, record.stored_copy())));
    used.extend(base.exists().then(|| index_folder(&folders.cache, &base.join(LOCK))));
    used
}

fn gc_steps(scope: &Scope, garbage: &Garbage) -> Vec<PlanStep> {
    let step = |name, mutations| PlanStep { mutations, ..PlanStep::new(PlanAction::Collect, name) };
    let warn = |step, warning: &str| PlanStep { warnings: vec![warning.to_owned().into()], ..step };
    let forget = |kind: &str, id: &dyn Display| Mutation::new(Verb::Forget, format!("{kind}:{id}"));
    let remove = |name, all: &SizedFolders| {
        let mutations = all.iter().map(|(path, _)| Mutation::new(Verb::Remove, scope.show_at_home(path)));
        PlanStep { bytes: all.iter().map(|(_, size)| size).sum(), ..step(name, mutations.collect()) }
    };
    let sized = |files: &BTreeSet<StoredFile>| files.iter().map(|file| (file.path.clone(), file.size)).collect();
    let operations = garbage.operations.iter().map(|(id, _)| forget("operation", id));
    let projects = garbage.checkouts.iter().map(|checkout| forget("project", &checkout.folder().display()));
    let steps = [
        warn(
            step("history", operations.chain(projects).collect()),
            "what these operations displaced can then no longer be brought back",
        ),
        step("grants", garbage.grants.iter().map(|id| forget("grant", id)).collect()),
        remove("store", &sized(&garbage.stored.garbage)),
        warn(
            remove("unaccounted", &sized(&garbage.stored.unaccounted)),
            "the ledger has no record of these files; `skillhold recover --save DIR` writes them out",
        ),
        remove("mirrors", &garbage.mirrors),
        remove("router", &(&garbage.indexes | &garbage.copies)),
    ];
    steps.into_iter().filter(|step| !step.mutations.is_empty()).collect()
}

fn written_at(path: &Path) -> Option<Timestamp> {
    fs_err::metadata(path).and_then(|metadata| metadata.modified()).ok()?.try_into().ok()
}

/// The folders in `parent` that are not `in_use`.
fn unused(parent: &Path, in_use: &BTreeSet<PathBuf>) -> Result<SizedFolders> {
    let mut folders = SizedFolders::new();
    for entry in disk::if_present(fs_err::read_dir(parent))?.into_iter().flatten() {
        let path = entry?.path();
        if path.is_dir() && !in_use.contains(&path) {
            folders.insert((path.clone(), bytes_under(&path)));
        }
    }
    Ok(folders)
}
