//! Buffered events. The router adds to them as it answers, and flushes them afterwards.

use std::time::Instant;

use jiff::Timestamp;
use skillhold_evolve::{Cohort, Event, EventKind, RequestKey, SearchEvent};
use skillhold_model::envelope::Uuid;
use skillhold_model::{OrLog, Result};
use skillhold_route::{Ranking, SearchRequest};

use super::Router;

/// How many matches an event names.
pub(crate) const RECORDED_MATCHES: usize = 5;

impl Router<'_> {
    pub(super) fn note(&mut self, correlation_id: Uuid, cohort: Option<Cohort>, kind: EventKind) {
        let revision = self.revisions.arm(cohort).revision.id.clone();
        self.unwritten.push(Event { at: Timestamp::now(), actor: self.actor.clone(), revision, correlation_id, kind });
    }

    pub(super) fn note_search(&mut self, id: Uuid, request: &SearchRequest<'_>, ranking: &Ranking, start: Instant) {
        let request_key = RequestKey::of(&request.gist());
        let cohort = self.cohort_of(request_key);
        let search = SearchEvent {
            request_key,
            request: Some(request.typed().to_owned()),
            offered: ranking.hits.iter().take(RECORDED_MATCHES).map(|hit| hit.name.clone()).collect(),
            companions: ranking.hits.first().map(|top| self.companions(&top.name, cohort)).unwrap_or_default(),
            fits: ranking.fits,
            micros: start.elapsed().as_micros() as u32,
            experiment: cohort.and(self.revisions.trial()).map(|trial| trial.experiment.clone()),
            cohort,
        };
        self.note(id, cohort, EventKind::Find(search));
    }

    /// Flushes the buffered events, and lets the guardrails see them. A server calls this once it has answered.
    pub fn flush(&mut self) {
        for mut event in std::mem::take(&mut self.unwritten).into_iter().filter(|_| self.usage.records(self.policy())) {
            if let EventKind::Find(search) = &mut event.kind {
                search.request = search.request.take().and_then(|text| self.usage.keepable(self.policy(), &text));
                // Requests that differ only in what was cut out teach one lesson, so they count as one.
                if let Some(kept) = &search.request {
                    search.request_key = RequestKey::of(&SearchRequest::new(kept).gist());
                }
            }
            self.usage.write_down(self.policy(), &self.revisions.scope, event);
        }
        if std::mem::take(&mut self.is_due_a_look) {
            self.watch().or_log();
        }
    }
}

impl Drop for Router<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}

impl Router<'_> {
    /// Lets the guardrails see a new outcome. One that fails here is seen again by the next report or step.
    pub(crate) fn watch(&mut self) -> Result<()> {
        if self.revisions.trial().is_none() {
            return Ok(());
        }
        // Each look reads all of the trial, so a long one is looked at a little less often.
        if let Some((_, seen)) = &self.watched
            && self.usage.usage_store()?.last(&self.usage.loop_key()?)?.saturating_sub(seen.last)
                <= seen.events as u64 / 200
        {
            return Ok(());
        }
        let mut cycle = self.usage.cycle(self.policy())?;
        if cycle.watch(&mut self.watched)? { cycle.save() } else { Ok(()) }
    }
}
