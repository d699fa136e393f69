//! One turn of the loop: the history as it was read, what is changed in it, and the one write that keeps that.

mod deciding;
mod keeping;
mod proposing;
mod replaying;
mod report;
mod stepping;
mod teaching;
mod trial;
mod uncommitted;
mod undoing;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use skillhold_model::{Code, Digest, Result, err};

use crate::{
    Episodes, HypothesisId, LearningHistory, LearningRules, Observed, Revision, RevisionDiff, RevisionId, SkillCatalog,
    UsageStore, Window, pressure, replay,
};

pub use self::report::HypothesisReport;
pub use self::stepping::StepReport;
pub use self::teaching::TeachingPlan;

#[derive(Debug)]
pub struct Cycle {
    usage_store: Arc<dyn UsageStore>,
    scope: String,
    rules: LearningRules,
    now: Timestamp,
    version: u64,
    /// Of the history as it is stored.
    stored: Digest,
    pub history: LearningHistory,
    /// The revision in force, and the one that the project has committed.
    pub current: Revision,
    pub committed: Option<RevisionId>,
    drafts: BTreeMap<RevisionId, Revision>,
}

impl Cycle {
    pub fn open(
        usage_store: Arc<dyn UsageStore>,
        scope: String,
        committed: Option<Revision>,
        rules: LearningRules,
    ) -> Result<Self> {
        let (version, history) = usage_store.history(&scope)?;
        let now = Timestamp::now();
        let carried = history.serving.carried(committed.as_ref(), &*usage_store, &scope)?;
        let drafts = BTreeMap::from_iter(committed.map(|revision| (revision.id.clone(), revision)));
        let committed = drafts.keys().next().cloned();
        let stored = keeping::digest(&history);
        let current = Revision::base();
        let mut cycle = Self { usage_store, scope, rules, now, version, stored, history, current, committed, drafts };
        cycle.mark_expired()?;
        if let Some(carried) = carried {
            cycle.drafts.insert(carried.id.clone(), carried.clone());
            cycle.current = carried;
        } else if let Some(id) = cycle.history.serving.in_force(cycle.committed.as_ref()) {
            cycle.current = cycle.revision(id)?;
        }
        Ok(cycle)
    }

    pub fn revision(&self, id: &RevisionId) -> Result<Revision> {
        let found = match self.drafts.get(id) {
            _ if *id == Revision::base_id() => Some(Revision::base()),
            Some(draft) => Some(draft.clone()),
            None => self.usage_store.revision(&self.scope, id)?,
        };
        found.ok_or_else(|| err!(NotFound, "there is no revision {id}, or it is no longer kept"))
    }

    /// What `revision` changes in its parent. One that came with the project may have no parent here.
    pub fn diff(&self, revision: &Revision) -> Result<RevisionDiff> {
        let parent = match revision.parent.as_ref().map(|id| self.revision(id)).transpose() {
            Err(error) if error.code == Code::NotFound => None,
            other => other?,
        };
        Ok(revision.entries.since(&parent.unwrap_or_else(Revision::base).entries))
    }

    pub fn change(&self, id: &HypothesisId) -> Result<RevisionDiff> {
        self.diff(&self.revision(&self.history.hypothesis(id)?.revision)?)
    }

    /// The revision in force with `diff` made to it.
    fn draft(&mut self, diff: &RevisionDiff) -> Revision {
        let revision = Revision::new(Some(self.current.id.clone()), self.current.entries.with(diff));
        self.drafts.insert(revision.id.clone(), revision.clone());
        revision
    }

    fn since(&self, age: SignedDuration) -> Timestamp {
        self.now.saturating_sub(age).unwrap_or(Timestamp::MIN)
    }

    /// The requests of the episodes that `evidence` cites, where they are kept.
    pub fn requests_behind(&self, evidence: &[String]) -> Result<Vec<String>> {
        let mut requests = Vec::new();
        for number in evidence.iter().filter_map(|reference| reference.rsplit('-').next()?.parse().ok()) {
            let Some(event) = self.usage_store.event(&self.scope, number)? else { continue };
            let episode = self.usage_store.episode(&self.scope, event.correlation_id)?;
            requests.extend(episode.iter().find_map(|(_, event)| event.request().map(str::to_owned)));
        }
        Ok(requests)
    }

    fn request(&self, event: u64) -> Result<Option<String>> {
        Ok(self.usage_store.event(&self.scope, event)?.and_then(|event| event.request().map(str::to_owned)))
    }

    pub fn observe(&self, catalog: &mut dyn SkillCatalog) -> Result<Observed> {
        let window = Window { start: self.since(self.rules.window.min(self.rules.retention)), end: None };
        let mut episodes = Episodes::default();
        self.usage_store.scan(&self.scope, 0, window.start, &mut |number, event| episodes.add(number, event))?;
        let texts = |number| self.request(number);
        let pressures = pressure::gather(&episodes, &texts, catalog, &self.rules, window)?;
        Ok(Observed { cases: replay::cases(&episodes, &texts)?, window, episodes, pressures })
    }
}
