//! What is stored of a turn. A revision may hold requests, so one that nobody has approved lasts no longer than they
//! do.

use std::collections::BTreeSet;

use skillhold_model::{Code, Digest, Error, Result};

use super::Cycle;
use crate::annals::Kept;
use crate::{Entry, History, Hypothesis, Revision, Ruling, Status};

pub(super) fn digest(history: &History) -> Digest {
    Digest::of(serde_json::to_vec(history).unwrap_or_default())
}

impl Cycle<'_> {
    pub(super) fn mark_expired(&mut self) -> Result<()> {
        let mut kept = self.annals.revisions(&self.scope)?;
        kept.insert(Revision::base_id());
        for hypothesis in self.history.hypotheses.iter_mut().filter(|one| one.status.is_open()) {
            if !kept.contains(&hypothesis.revision) {
                hypothesis.status = Status::Expired;
            }
        }
        Ok(())
    }

    fn is_lasting(&self, hypothesis: &Hypothesis) -> bool {
        match hypothesis.status {
            Status::Promoted | Status::Live => true,
            // To undo a promotion that was built on this one, this one's change must be known.
            Status::Undone => {
                let is_own =
                    |ruling| move |one: &&crate::Decision| (&one.hypothesis, one.ruling) == (&hypothesis.id, ruling);
                let since = self.history.decisions.iter().skip_while(|one| !is_own(Ruling::Promote)(one));
                let mut meanwhile = since.take_while(|one| !is_own(Ruling::Undo)(one));
                meanwhile
                    .any(|one| self.history.hypothesis(&one.hypothesis).is_ok_and(|one| one.status == Status::Promoted))
            }
            status => status.is_open() && !hypothesis.is_learning(),
        }
    }

    fn kept(&self) -> Kept {
        let (serving, mut kept) = (&self.history.serving, Kept::new());
        for id in [&self.current.id].into_iter().chain(&serving.promoted).chain(&serving.inherited) {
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
        let (digest, kept) = (digest(&self.history), self.kept());
        if digest == self.stored {
            return Ok(());
        }
        let new = Vec::from_iter(self.drafts.values().filter(|revision| kept.contains_key(&revision.id)));
        if !self.annals.commit(&self.scope, self.version, &self.history, &new, &kept)? {
            let error = Error::new(Code::StalePlan, "nothing was decided: someone else has just moved the loop on");
            return Err(error.hint("look at it again"));
        }
        (self.version, self.stored) = (self.version + 1, digest);
        Ok(())
    }

    /// How many requests the stored revisions and the committed one hold.
    pub fn kept_intents(&self) -> Result<usize> {
        let mut texts = BTreeSet::new();
        for id in self.annals.revisions(&self.scope)?.iter().chain(&self.committed) {
            let entries = self.revision(id)?.entries.0.into_iter();
            texts.extend(
                entries.filter_map(|entry| if let Entry::Intent { text, .. } = entry { Some(text) } else { None }),
            );
        }
        Ok(texts.len())
    }
}
