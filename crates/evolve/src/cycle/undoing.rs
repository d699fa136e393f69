//! Taking back one promotion, and leaving the others as they stand.

use skillhold_model::{Code, Result, err};

use super::Cycle;
use crate::{Hypothesis, HypothesisId, HypothesisStatus, Revision, RevisionDiff, RevisionEntry};

impl Cycle {
    /// Each promotion whose change is still known, oldest first.
    fn promoted_changes(&self) -> Result<Vec<(&Hypothesis, RevisionDiff)>> {
        let known = self.history.promotions().filter_map(|hypothesis| match self.change(&hypothesis.id) {
            Err(error) if error.code == Code::NotFound => None,
            change => Some(change.map(|diff| (hypothesis, diff))),
        });
        known.collect()
    }

    /// What an undo of `id` changes in the revision in force. That is not always its change in reverse: a later
    /// promotion may have replaced an entry, and the entry that it replaced may have been undone since.
    pub fn undoing(&self, id: &HypothesisId) -> Result<RevisionDiff> {
        let changes = self.promoted_changes()?;
        let mut rebuilt = self.current.entries.clone();
        for (_, diff) in changes.iter().rev() {
            rebuilt = rebuilt.with(&diff.clone().reversed());
        }
        for (_, diff) in changes.iter().filter(|(one, _)| one.status == HypothesisStatus::Promoted && one.id != *id) {
            rebuilt = rebuilt.with(diff);
        }
        Ok(self.current.entries.toward(&rebuilt, &self.change(id)?))
    }

    /// What is installed goes back one plan at a time, so the later of two such changes must go first.
    pub(super) fn admit_undo(&self, id: &HypothesisId) -> Result<()> {
        let mut own = self.change(id)?.added;
        own.retain(RevisionEntry::takes_a_plan);
        let later = self.promoted_changes()?.into_iter().skip_while(|(one, _)| one.id != *id);
        let mut standing = later.filter(|(one, _)| one.status == HypothesisStatus::Promoted);
        match standing.find(|(_, diff)| diff.removed.iter().any(|entry| own.contains(entry))) {
            Some((Hypothesis { id: later, .. }, _)) => {
                let error = err!(Usage, "{later} has changed again what {id} changed");
                Err(error.hint(format!("undo {later} first")))
            }
            None => Ok(()),
        }
    }

    /// Returns the revision to serve, unless it stays as it is.
    pub(super) fn without(&mut self, id: &HypothesisId) -> Result<Option<Revision>> {
        let diff = self.undoing(id)?;
        let entries = self.current.entries.with(&diff);
        let parent = self.current.parent.as_ref().and_then(|id| self.revision(id).ok());
        Ok((!diff.is_empty()).then(|| match parent.filter(|parent| parent.entries == entries) {
            _ if entries.0.is_empty() => Revision::base(),
            Some(parent) => parent,
            None => self.draft(&diff),
        }))
    }
}
