//! Stands between a server's routers and the usage store, so that no search waits its turn at the database or fails with it.
//!
//! One thread writes the events in batches, and keeps a copy of what is being served.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use skillhold_model::envelope::{Uuid, ordered_id};
use skillhold_model::{Error, Result};

use super::{KeptRevisions, Retention, UsageStore};
use crate::{Event, LearningHistory, Revision, RevisionId, Serving};

/// How soon a decision elsewhere is seen here, and how often a database that is down is tried.
const POLL: Duration = Duration::from_millis(250);
/// How many events wait for a database that is down. Later ones are dropped. None is an outcome.
const MOST_QUEUED: usize = 20_000;
const MOST_AT_ONCE: usize = 2000;
/// A commit costs as much as dozens of events. So once they come several at a time, the next batch has this long to
/// fill.
const GATHERING: Duration = Duration::from_millis(1);

/// How the batch writer is doing.
#[derive(Debug, Clone, Default)]
pub struct WriterStatus {
    /// How many events have been taken, how many of those are written, and how many were not taken.
    pub queued: u64,
    pub written: u64,
    pub dropped: u64,
    /// How many polls of the store have finished.
    pub polls: u64,
    /// Why the usage store cannot be used now.
    pub fault: Option<Error>,
}

#[derive(Debug, Default)]
struct WriterState {
    writer_status: WriterStatus,
    events: Vec<Event>,
    is_idle: bool,
    /// A poll is due at once while fewer than this have ended.
    polls_wanted: u64,
    is_closing: bool,
    retention: Option<Retention>,
    serving: Serving,
    revisions: BTreeMap<RevisionId, Revision>,
}

/// It is for one scope.
#[derive(Debug)]
pub struct BatchWriter {
    scope: String,
    state: Mutex<WriterState>,
    wake: Condvar,
}

impl BatchWriter {
    /// Fails unless `usage_store` can be read now.
    pub fn new(usage_store: &dyn UsageStore, scope: String) -> Result<Arc<Self>> {
        let writer = Self { scope, state: Mutex::default(), wake: Condvar::new() };
        writer.poll(usage_store).map(|()| Arc::new(writer))
    }

    /// The usage store for one router. What the batch writer does not hold is asked of `own`.
    pub fn before(self: &Arc<Self>, own: Arc<dyn UsageStore>) -> Arc<dyn UsageStore> {
        Arc::new(BufferedStore { writer: Arc::clone(self), own })
    }

    fn state(&self) -> MutexGuard<'_, WriterState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn writer_status(&self) -> WriterStatus {
        self.state().writer_status.clone()
    }

    /// Asks for a poll at once. Returns the count of polls from which all that has been committed is seen.
    pub fn hurry(&self) -> u64 {
        let mut state = self.state();
        // The poll that is under way may have started too early.
        state.polls_wanted = state.writer_status.polls + 2;
        self.wake.notify_one();
        state.polls_wanted
    }

    /// Ends [`BatchWriter::run`], once that has written what it can.
    pub fn close(&self) {
        self.state().is_closing = true;
        self.wake.notify_one();
    }

    /// Does the batch writer's work until it is closed, and calls `tell` after each turn. A turn is a write or a poll.
    pub fn run(&self, usage_store: &dyn UsageStore, mut tell: impl FnMut(WriterStatus)) {
        let mut batch = Vec::new();
        let mut once = String::new();
        let mut next_poll = Instant::now() + POLL;
        // After a failure, only a poll that succeeds lets it write again. Polls go on, so that decisions are still
        // seen while the store can only be read.
        let mut is_stalled = false;
        let mut write_fault = None;
        loop {
            let mut state = self.await_work(next_poll, is_stalled);
            let WriterStatus { queued, written, polls, .. } = state.writer_status;
            if state.is_closing && (is_stalled || queued == written) {
                return;
            }
            let is_poll = !state.is_closing && (next_poll <= Instant::now() || polls < state.polls_wanted);
            // A batch that failed may have been committed all the same, so it goes again just as it was.
            if !is_poll && batch.is_empty() {
                let count = state.events.len().min(MOST_AT_ONCE);
                batch.extend(state.events.drain(..count));
                once = ordered_id().to_string();
            }
            drop(state);

            let fault =
                if is_poll { self.poll(usage_store) } else { usage_store.record(&self.scope, &batch, Some(&once)) }
                    .err();
            is_stalled = fault.is_some();
            let written = if is_poll || is_stalled { 0 } else { batch.drain(..).count() };
            match is_poll {
                true => next_poll = Instant::now() + POLL,
                false => write_fault.clone_from(&fault),
            }

            let mut state = self.state();
            state.writer_status.written += written as u64;
            state.writer_status.polls += u64::from(is_poll);
            state.writer_status.fault = fault.or_else(|| write_fault.clone());
            let writer_status = state.writer_status.clone();
            drop(state);
            tell(writer_status);
            if written > 1 {
                std::thread::sleep(GATHERING);
            }
        }
    }

    fn await_work(&self, next_poll: Instant, is_stalled: bool) -> MutexGuard<'_, WriterState> {
        let has_nothing = |state: &mut WriterState| {
            let can_write = state.writer_status.queued > state.writer_status.written && !is_stalled;
            state.is_idle = !(can_write || state.is_closing || state.writer_status.polls < state.polls_wanted);
            state.is_idle
        };
        let timeout = next_poll.saturating_duration_since(Instant::now());
        let waited = self.wake.wait_timeout_while(self.state(), timeout, has_nothing);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.is_idle = false;
        state
    }

    fn poll(&self, usage_store: &dyn UsageStore) -> Result<()> {
        let serving = usage_store.serving(&self.scope)?;
        if serving != self.state().serving {
            let tried = serving.trial.as_ref().map(|trial| &trial.treatment);
            let mut revisions = BTreeMap::new();
            for id in serving.revisions().chain(tried) {
                revisions.extend(usage_store.revision(&self.scope, id)?.map(|revision| (id.clone(), revision)));
            }
            let mut state = self.state();
            state.serving = serving;
            state.revisions = revisions;
        }
        let retention = self.state().retention.take();
        // A part at each poll, so that a backlog holds up no search.
        if let Some(retention) = retention
            && !usage_store.expire(retention)?
        {
            self.state().retention.get_or_insert(retention);
        }
        Ok(())
    }
}

#[derive(Debug)]
struct BufferedStore {
    writer: Arc<BatchWriter>,
    own: Arc<dyn UsageStore>,
}

impl BufferedStore {
    /// Fails at once while the store is known to be down.
    fn direct(&self) -> Result<&dyn UsageStore> {
        self.writer.state().writer_status.fault.clone().map_or(Ok(&*self.own), Err)
    }
}

impl UsageStore for BufferedStore {
    /// Only queues them. [`WriterStatus::written`] tells when they are kept.
    fn record(&self, _: &str, events: &[Event], _: Option<&str>) -> Result<()> {
        let mut state = self.writer.state();
        if state.events.len() >= MOST_QUEUED {
            state.writer_status.dropped += events.len() as u64;
            return Ok(());
        }
        state.events.extend_from_slice(events);
        state.writer_status.queued += events.len() as u64;
        if std::mem::take(&mut state.is_idle) {
            drop(state);
            self.writer.wake.notify_one();
        }
        Ok(())
    }

    fn expire(&self, retention: Retention) -> Result<bool> {
        self.writer.state().retention = Some(retention);
        Ok(true)
    }

    fn serving(&self, _: &str) -> Result<Serving> {
        Ok(self.writer.state().serving.clone())
    }

    fn revision(&self, scope: &str, id: &RevisionId) -> Result<Option<Revision>> {
        if *id == Revision::base_id() {
            return Ok(Some(Revision::base()));
        }
        let served = self.writer.state().revisions.get(id).cloned();
        served.map_or_else(|| self.direct()?.revision(scope, id), |served| Ok(Some(served)))
    }

    fn commit(
        &self,
        scope: &str,
        version: u64,
        history: &LearningHistory,
        new: &[&Revision],
        kept: &KeptRevisions,
    ) -> Result<bool> {
        self.direct()?.commit(scope, version, history, new, kept).inspect(|_| _ = self.writer.hurry())
    }

    fn report(&self, scope: &str, event: &Event, once: &str) -> Result<u64> {
        self.direct()?.report(scope, event, once)
    }

    fn episode(&self, scope: &str, id: Uuid) -> Result<Vec<(u64, Event)>> {
        self.direct()?.episode(scope, id)
    }

    fn event(&self, scope: &str, number: u64) -> Result<Option<Event>> {
        self.direct()?.event(scope, number)
    }

    fn last(&self, scope: &str) -> Result<u64> {
        self.direct()?.last(scope)
    }

    fn scan(&self, scope: &str, after: u64, since: Timestamp, visit: &mut dyn FnMut(u64, Event)) -> Result<()> {
        self.direct()?.scan(scope, after, since, visit)
    }

    fn forget(&self, scope: Option<&str>, wholly: bool) -> Result<usize> {
        self.direct()?.forget(scope, wholly)
    }

    fn scopes(&self) -> Result<Vec<String>> {
        self.direct()?.scopes()
    }

    fn history(&self, scope: &str) -> Result<(u64, LearningHistory)> {
        self.direct()?.history(scope)
    }

    fn revisions(&self, scope: &str) -> Result<BTreeSet<RevisionId>> {
        self.direct()?.revisions(scope)
    }
}
