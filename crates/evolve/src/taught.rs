//! What a person has taught on purpose, apart from what was learned from use. It outlasts a pull.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use skillhold_model::{Digest, Result};

use crate::{
    HypothesisStatus, LearningHistory, Revision, RevisionDiff, RevisionEntries, RevisionEntry, RevisionId, Serving,
    UsageStore,
};

/// What has been taught here, and the project's file does not have yet.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Uncommitted {
    /// A revision of only the examples that were added, and their handicap.
    pub added: Option<RevisionId>,
    /// The file's examples that were taken out. These are digests, so that no request is kept for them.
    pub removed: BTreeSet<Digest>,
}

/// The sum of the teachings that stand.
#[derive(Debug, Default)]
pub(crate) struct Taught {
    pub added: RevisionEntries,
    pub removed: BTreeSet<Digest>,
}

/// Looks up a revision, which is empty if it is not kept.
pub(crate) type Revisions<'a> = &'a dyn Fn(Option<&RevisionId>) -> Result<RevisionEntries>;

pub(crate) fn digest_of(entry: &RevisionEntry) -> Digest {
    Digest::of(serde_json::to_vec(entry).unwrap_or_default())
}

pub(crate) fn stored(usage_store: &dyn UsageStore, scope: &str, id: Option<&RevisionId>) -> Result<Revision> {
    Ok(id.map(|id| usage_store.revision(scope, id)).transpose()?.flatten().unwrap_or_else(Revision::base))
}

/// `entries` as a revision of their own, unless they have no example.
pub(crate) fn set_apart(entries: RevisionEntries) -> Option<Revision> {
    let has_example = entries.examples().next().is_some();
    has_example.then(|| Revision::new(None, entries))
}

impl Uncommitted {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Serving {
    /// The revision in force, if a pull has brought `committed` and there are teachings to carry on top of it.
    pub fn carried(
        &self,
        committed: Option<&Revision>,
        usage_store: &dyn UsageStore,
        scope: &str,
    ) -> Result<Option<Revision>> {
        let is_pulled = |file: &&Revision| Some(&file.id) != self.over.as_ref();
        let Some(file) = committed.filter(is_pulled).filter(|_| !self.uncommitted.is_empty()) else { return Ok(None) };
        let mut added = Vec::from_iter(stored(usage_store, scope, self.uncommitted.added.as_ref())?.entries.0);
        let handicap = file.entries.handicap();
        added.retain(|entry| !matches!(entry, RevisionEntry::Handicap { hundredths } if *hundredths < handicap));
        let removed = file.entries.only(|entry| self.uncommitted.removed.contains(&digest_of(entry)));
        let entries = file.entries.with(&RevisionDiff { added, removed: Vec::from_iter(removed.0) });
        Ok((entries != file.entries).then(|| Revision::new(Some(file.id.clone()), entries)))
    }
}

impl LearningHistory {
    pub fn has_teachings(&self) -> bool {
        self.taught_before.is_some()
            || !self.serving.uncommitted.is_empty()
            || self.hypotheses.iter().any(|one| one.taught)
    }

    pub(crate) fn taught(&self, entries_of: Revisions<'_>) -> Result<Taught> {
        let mut taught = Taught {
            added: entries_of(self.taught_before.as_ref())?,
            removed: self.serving.uncommitted.removed.clone(),
        };
        for teaching in self.promotions().filter(|one| one.taught && one.status == HypothesisStatus::Promoted) {
            let Some(check) = self.last_experiment(&teaching.id) else { continue };
            let [before, after] = &check.cohorts;
            let diff = entries_of(Some(&after.revision))?.since(&entries_of(Some(&before.revision))?);
            taught.added = taught.added.with(&diff);
            taught.removed.extend(diff.removed.iter().map(digest_of));
        }
        Ok(taught)
    }
}
