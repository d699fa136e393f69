//! What is stored of a turn. A revision may hold requests, so one that nobody has approved lasts no longer than they
//! do.

use skillhold_model::{Digest, Result, err};

use super::Cycle;
use super::uncommitted::{entries_of, note_uncommitted, taught};
use crate::forgetting::stored_requests;
use crate::usage_store::KeptRevisions;
use crate::{Hypothesis, HypothesisStatus, LearningHistory, Revision, Ruling};

pub(super) fn digest(history: &LearningHistory) -> Digest {
    Digest::of(serde_json::to_vec(history).unwrap_or_default())
}

impl Cycle {
    pub(super) fn mark_expired(&mut self) -> Result<()> {
        let mut kept = self.usage_store.revisions(&self.scope)?;
        kept.insert(Revision::base_id());
        for hypothesis in self.history.hypotheses.iter_mut().filter(|one| one.status.is_open()) {
            if !kept.contains(&hypothesis.revision) {
                hypothesis.status = HypothesisStatus::Expired;
            }
        }
        Ok(())
    }

    fn is_lasting(&self, hypothesis: &Hypothesis) -> bool {
        match hypothesis.status {
            HypothesisStatus::Promoted | HypothesisStatus::Live => true,
            // To undo a promotion that was built on this one, this one's change must be known.
            HypothesisStatus::Undone => {
                let is_own = |ruling| {
                    move |one: &&crate::HypothesisDecision| (&one.hypothesis, one.ruling) == (&hypothesis.id, ruling)
                };
                let since = self.history.decisions.iter().skip_while(|one| !is_own(Ruling::Promote)(one));
                let mut meanwhile = since.take_while(|one| !is_own(Ruling::Undo)(one));
                meanwhile.any(|one| {
                    self.history.hypothesis(&one.hypothesis).is_ok_and(|one| one.status == HypothesisStatus::Promoted)
                })
            }
            status => status.is_open() && !hypothesis.is_learning(),
        }
    }

    fn kept(&self) -> KeptRevisions {
        let serving = &self.history.serving;
        let mut kept = KeptRevisions::new();
        for id in serving.revisions().chain(&self.history.taught_before).chain([&self.current.id]) {
            kept.insert(id.clone(), None);
        }
        for hypothesis in &self.history.hypotheses {
            let time = (!self.is_lasting(hypothesis)).then_some(hypothesis.at);
            let sides = self.history.experiments_of(&hypothesis.id).flat_map(|one| &one.cohorts);
            for id in sides.map(|arm| &arm.revision).chain([&hypothesis.revision]) {
                let known = kept.entry(id.clone()).or_insert(time);
                *known = known.zip(time).map(|(known, time)| known.max(time));
            }
        }
        kept
    }

    /// Keeps all that has been done, unless someone else has changed the history meanwhile.
    pub fn save(&mut self) -> Result<()> {
        if self.history.has_teachings() {
            note_uncommitted(self)?;
        }
        let digest = digest(&self.history);
        let kept = self.kept();
        if digest == self.stored {
            return Ok(());
        }
        let new = Vec::from_iter(self.drafts.values().filter(|revision| kept.contains_key(&revision.id)));
        if !self.usage_store.commit(&self.scope, self.version, &self.history, &new, &kept)? {
            let error = err!(StalePlan, "nothing was decided: someone else has just changed the history");
            return Err(error.hint("look at it again"));
        }
        self.version += 1;
        self.stored = digest;
        Ok(())
    }

    /// How many requests the committed revision holds, and the stored ones apart from those that were taught.
    pub fn kept_intents(&self) -> Result<usize> {
        let mut texts = stored_requests(&*self.usage_store, &self.scope, &taught(self)?.added)?;
        texts.extend(entries_of(self, self.committed.as_ref())?.examples().map(|example| example.request));
        Ok(texts.len())
    }
}
