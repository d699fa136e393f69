//! A new worktree is served what a plan has put in place in another, since the user has approved that for this project.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use skillhold_install::{LockSummary, Scope, read_lock};
use skillhold_model::{Identity, OrLog, Result, SKILL_MD, SkillName};
use skillhold_store::{InstallRecord, Ledger, Store};

/// A record for each of the locked skills `lacking` that can be served so. It has no edits and no folders.
pub(crate) fn borrowed_records(
    store: &Store,
    ledger: &Ledger,
    scope: &Scope,
    identity: &Identity,
    lacking: &BTreeMap<&SkillName, &LockSummary>,
) -> Result<BTreeMap<SkillName, InstallRecord>> {
    let mut borrowed = BTreeMap::new();
    if lacking.is_empty() || ledger.generation_elsewhere(identity)? == 0 {
        return Ok(borrowed);
    }
    let only = lacking.keys().next().filter(|_| lacking.len() == 1).copied();
    let lock = LazyCell::new(|| read_lock(scope).or_log().unwrap_or_default());
    for past in [false, true] {
        if borrowed.len() == lacking.len() {
            break;
        }
        for (name, held) in ledger.records_elsewhere(identity, only, past)? {
            let Some(locked) = lacking.get(&name).filter(|_| !borrowed.contains_key(&name)) else { continue };
            let is_locked_copy =
                locked.digest == Some(held.digest) && locked.patch == held.patch && store.has(held.base);
            let own_folder = || {
                let entry = lock.get(&name).filter(|entry| entry.request.source.to_string() == held.source)?;
                let folder =
                    scope.live_folder(&entry.request, &entry.pin).filter(|one| one.join(SKILL_MD).is_file())?;
                Some(scope.shorten(&folder))
                    .filter(|short| scope.owns(&folder) || held.in_place.as_ref() == Some(short))
            };
            let in_place = locked.digest.is_none().then(own_folder).flatten();
            if is_locked_copy || in_place.is_some() {
                let InstallRecord { source, commit, digest, origin, base, patch, reaches, .. } = held;
                let record =
                    InstallRecord { source, commit, origin, base, patch, reaches, ..InstallRecord::of(digest) };
                borrowed.insert(name, InstallRecord { in_place, routed: true, ..record });
            }
        }
    }
    Ok(borrowed)
}

/// What this checkout holds of the skill `name`, or else can borrow.
pub(crate) fn record_in_use(
    store: &Store,
    ledger: &Ledger,
    scope: &Scope,
    identity: &Identity,
    name: &SkillName,
) -> Result<Option<InstallRecord>> {
    let own = ledger.record(&identity.checkout, name)?;
    let locked = if own.is_none() { LockSummary::of(scope, name)? } else { None };
    let Some(locked) = locked.filter(LockSummary::is_enabled) else { return Ok(own) };
    Ok(borrowed_records(store, ledger, scope, identity, &[(name, &locked)].into())?.remove(name))
}
