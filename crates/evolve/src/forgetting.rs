//! Deletes all that a loop has learned and decided. What a person taught on purpose is not usage, and stays.

use std::collections::BTreeSet;

use skillhold_model::{OrLog, Result, err};

use crate::taught::{set_apart, stored};
use crate::{KeptRevisions, LearningHistory, RevisionEntries, UsageStore};

/// What [`forget_learning`] has deleted and kept.
#[derive(Debug, Default)]
pub struct ForgottenLearning {
    pub events: usize,
    pub hypotheses: usize,
    /// The requests that the deleted revisions held.
    pub requests: usize,
    /// The taught examples that stay.
    pub taught: usize,
}

/// The requests in the revisions of `scope`, but for `taught`.
pub(crate) fn stored_requests(
    usage_store: &dyn UsageStore,
    scope: &str,
    taught: &RevisionEntries,
) -> Result<BTreeSet<String>> {
    let mut requests = BTreeSet::new();
    for id in usage_store.revisions(scope)? {
        let others = stored(usage_store, scope, Some(&id))?.entries.only(|entry| !taught.0.contains(entry));
        requests.extend(others.examples().map(|example| example.request));
    }
    Ok(requests)
}

/// Forgets in one scope, or in every scope.
pub fn forget_learning(usage_store: &dyn UsageStore, scope: Option<&str>) -> Result<ForgottenLearning> {
    let mut forgotten = ForgottenLearning::default();
    for scope in scope.map_or_else(|| usage_store.scopes(), |scope| Ok(vec![scope.to_owned()]))? {
        if !keep_only_taught(usage_store, &scope, &mut forgotten)? {
            forgotten.events += usage_store.forget(Some(&scope), true)?;
        }
    }
    forgotten.events += usage_store.forget(scope, false)?;
    Ok(forgotten)
}

/// Replaces the history in one write, so that a kill loses no example. Returns false if nothing is to be kept.
fn keep_only_taught(usage_store: &dyn UsageStore, scope: &str, forgotten: &mut ForgottenLearning) -> Result<bool> {
    let (version, history) = usage_store.history(scope)?;
    let taught = history.taught(&|id| Ok(stored(usage_store, scope, id)?.entries))?.added;
    forgotten.hypotheses += history.hypotheses.len();
    // A revision that cannot be read is deleted all the same.
    forgotten.requests += stored_requests(usage_store, scope, &taught).or_log().map_or(0, |requests| requests.len());
    if !history.has_teachings() {
        return Ok(false);
    }
    let promoted = stored(usage_store, scope, history.serving.promoted.as_ref())?.entries;
    let own = set_apart(taught.only(|entry| promoted.0.contains(entry)));
    if own.is_none() && history.serving.uncommitted.is_empty() {
        return Ok(false);
    }
    forgotten.taught += own.as_ref().map_or(0, |own| own.entries.examples().count());

    // It is promoted over no file, so any file takes its place, with the uncommitted examples on top.
    let mut rest = LearningHistory::default();
    rest.taught_before = own.as_ref().map(|own| own.id.clone());
    rest.serving.promoted.clone_from(&rest.taught_before);
    rest.serving.uncommitted = history.serving.uncommitted;
    let kept = KeptRevisions::from_iter(rest.serving.revisions().map(|id| (id.clone(), None)));
    if !usage_store.commit(scope, version, &rest, &Vec::from_iter(&own), &kept)? {
        let error = err!(StalePlan, "not all was forgotten: someone else has just changed the history");
        return Err(error.hint("run the command again"));
    }
    Ok(true)
}
