//! Keeps track of the teachings that a pull must not take away.

use skillhold_model::Result;

use super::Cycle;
use crate::taught::{Taught, digest_of, set_apart, stored};
use crate::{RevisionDiff, RevisionEntries, RevisionId, Uncommitted};

pub(super) fn entries_of(cycle: &Cycle, id: Option<&RevisionId>) -> Result<RevisionEntries> {
    match id.and_then(|id| cycle.drafts.get(id)) {
        Some(draft) => Ok(draft.entries.clone()),
        None => Ok(stored(&*cycle.usage_store, &cycle.scope, id)?.entries),
    }
}

pub(super) fn taught(cycle: &Cycle) -> Result<Taught> {
    cycle.history.taught(&|id| entries_of(cycle, id))
}

/// Notes which teachings the project's file lacks. Those that it has are the team's, and a teammate may remove them.
pub(super) fn note_uncommitted(cycle: &mut Cycle) -> Result<()> {
    let taught = taught(cycle)?;
    let RevisionDiff { added, removed } = cycle.current.entries.since(&entries_of(cycle, cycle.committed.as_ref())?);
    let added = set_apart(RevisionEntries(added.into_iter().filter(|one| taught.added.0.contains(one)).collect()));
    let removed = removed.iter().filter(|entry| entry.lesson().is_some()).map(digest_of);
    cycle.history.serving.uncommitted = Uncommitted {
        added: added.as_ref().map(|revision| revision.id.clone()),
        removed: removed.filter(|digest| taught.removed.contains(digest)).collect(),
    };
    cycle.drafts.extend(added.map(|revision| (revision.id.clone(), revision)));
    Ok(())
}
