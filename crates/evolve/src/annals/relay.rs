//! Stands between a server's routers and the annals, so that no search waits its turn at the database or fails with it.
//!
//! One thread writes the events in batches, and keeps a copy of what is being served and of the members.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use skillhold_model::envelope::{Uuid, ordered_id};
use skillhold_model::{Digest, Error, Result};

use super::{Annals, Kept, Retention};
use crate::{Event, History, Member, Revision, RevisionId, Serving};

/// How soon a decision or a revocation elsewhere is seen here, and how often a database that is down is tried.
const POLL: Duration = Duration::from_millis(250);
/// How many events wait for a database that is down. Later ones are dropped. None is an outcome.
const MOST_QUEUED: usize = 20_000;
const MOST_AT_ONCE: usize = 2000;
/// A commit costs as much as dozens of events. So once they come several at a time, the next batch has this long to
/// fill.
const GATHERING: Duration = Duration::from_millis(1);

/// How the relay is doing.
#[derive(Debug, Clone, Default)]
pub struct Pulse {
    /// How many events have been taken, how many of those are written, and how many were not taken.
    pub queued: u64,
    pub written: u64,
    pub dropped: u64,
    /// How many looks at the annals have ended.
    pub polls: u64,
    /// Why the annals cannot be used now.
    pub fault: Option<Error>,
}

#[derive(Debug, Default)]
struct State {
    pulse: Pulse,
    events: Vec<Event>,
    is_idle: bool,
    /// A look is due at once while fewer than this have ended.
    polls_wanted: u64,
    is_closing: bool,
    retention: Option<Retention>,
    serving: Serving,
    revisions: BTreeMap<RevisionId, Revision>,
    members: (u64, HashMap<Digest, Arc<Member>>),
}

/// It is for one scope.
#[derive(Debug)]
pub struct Relay {
    scope: String,
    state: Mutex<State>,
    wake: Condvar,
}

impl Relay {
    /// Fails unless `annals` can be read now.
    pub fn new(annals: &dyn Annals, scope: String) -> Result<Arc<Self>> {
        let relay = Self { scope, state: Mutex::default(), wake: Condvar::new() };
        relay.poll(annals).map(|()| Arc::new(relay))
    }

    /// The annals for one router. What the relay does not hold is asked of `own`.
    pub fn before(self: &Arc<Self>, own: Arc<dyn Annals>) -> Arc<dyn Annals> {
        Arc::new(Relayed { relay: Arc::clone(self), own })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn pulse(&self) -> Pulse {
        self.state().pulse.clone()
    }

    /// The holder of the token with this digest.
    pub fn member(&self, sha256: Digest) -> Option<Arc<Member>> {
        self.state().members.1.get(&sha256).cloned()
    }

    /// Whether a token has ever been made, even if all are revoked.
    pub fn has_had_members(&self) -> bool {
        self.state().members.0 > 0
    }

    /// Asks for a look at once. Returns the count of polls from which all that has been committed is seen.
    pub fn hurry(&self) -> u64 {
        let mut state = self.state();
        // The look that is under way may have started too early.
        state.polls_wanted = state.pulse.polls + 2;
        self.wake.notify_one();
        state.polls_wanted
    }

    /// Ends [`Relay::run`], once that has written what it can.
    pub fn close(&self) {
        self.state().is_closing = true;
        self.wake.notify_one();
    }

    /// Does the relay's work until it is closed, and calls `tell` after each turn. A turn is a write or a look.
    pub fn run(&self, annals: &dyn Annals, mut tell: impl FnMut(Pulse)) {
        let (mut batch, mut once, mut next_poll) = (Vec::new(), String::new(), Instant::now() + POLL);
        // After a failure, only a look that succeeds lets it write again. Looks go on, so that tokens are still revoked
        // while the annals can only be read.
        let (mut is_stalled, mut write_fault) = (false, None);
        loop {
            let mut state = self.await_work(next_poll, is_stalled);
            let Pulse { queued, written, polls, .. } = state.pulse;
            if state.is_closing && (is_stalled || queued == written) {
                return;
            }
            let looks = !state.is_closing && (next_poll <= Instant::now() || polls < state.polls_wanted);
            // A batch that failed may have been committed all the same, so it goes again just as it was.
            if !looks && batch.is_empty() {
                let count = state.events.len().min(MOST_AT_ONCE);
                batch.extend(state.events.drain(..count));
                once = ordered_id().to_string();
            }
            drop(state);

            let fault = if looks { self.poll(annals) } else { annals.record(&self.scope, &batch, Some(&once)) }.err();
            is_stalled = fault.is_some();
            let written = if looks || is_stalled { 0 } else { batch.drain(..).count() };
            match looks {
                true => next_poll = Instant::now() + POLL,
                false => write_fault.clone_from(&fault),
            }

            let mut state = self.state();
            state.pulse.written += written as u64;
            state.pulse.polls += u64::from(looks);
            state.pulse.fault = fault.or_else(|| write_fault.clone());
            let pulse = state.pulse.clone();
            drop(state);
            tell(pulse);
            if written > 1 {
                std::thread::sleep(GATHERING);
            }
        }
    }

    fn await_work(&self, next_poll: Instant, is_stalled: bool) -> MutexGuard<'_, State> {
        let has_nothing = |state: &mut State| {
            let can_write = state.pulse.queued > state.pulse.written && !is_stalled;
            state.is_idle = !(can_write || state.is_closing || state.pulse.polls < state.polls_wanted);
            state.is_idle
        };
        let patience = next_poll.saturating_duration_since(Instant::now());
        let waited = self.wake.wait_timeout_while(self.state(), patience, has_nothing);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.is_idle = false;
        state
    }

    fn poll(&self, annals: &dyn Annals) -> Result<()> {
        let known = self.state().members.0;
        if let Some((version, members)) = annals.members(&self.scope, known)? {
            self.state().members = (version, members.into_iter().map(|one| (one.sha256, Arc::new(one))).collect());
        }
        let serving = annals.serving(&self.scope)?;
        if serving != self.state().serving {
            let (tried, mut revisions) = (serving.trial.as_ref().map(|trial| &trial.treatment), BTreeMap::new());
            for id in serving.promoted.iter().chain(&serving.inherited).chain(tried) {
                revisions.extend(annals.revision(&self.scope, id)?.map(|revision| (id.clone(), revision)));
            }
            let mut state = self.state();
            (state.serving, state.revisions) = (serving, revisions);
        }
        let retention = self.state().retention.take();
        // A part at each look, so that a backlog holds up no search.
        if let Some(retention) = retention
            && !annals.expire(retention)?
        {
            self.state().retention.get_or_insert(retention);
        }
        Ok(())
    }
}

#[derive(Debug)]
struct Relayed {
    relay: Arc<Relay>,
    own: Arc<dyn Annals>,
}

impl Relayed {
    /// Fails at once while the annals are known to be down.
    fn direct(&self) -> Result<&dyn Annals> {
        self.relay.state().pulse.fault.clone().map_or(Ok(&*self.own), Err)
    }
}

impl Annals for Relayed {
    /// Only queues them. [`Pulse::written`] tells when they are kept.
    fn record(&self, _: &str, events: &[Event], _: Option<&str>) -> Result<()> {
        let mut state = self.relay.state();
        if state.events.len() >= MOST_QUEUED {
            state.pulse.dropped += events.len() as u64;
            return Ok(());
        }
        state.events.extend_from_slice(events);
        state.pulse.queued += events.len() as u64;
        if std::mem::take(&mut state.is_idle) {
            drop(state);
            self.relay.wake.notify_one();
        }
        Ok(())
    }

    fn expire(&self, retention: Retention) -> Result<bool> {
        self.relay.state().retention = Some(retention);
        Ok(true)
    }

    fn serving(&self, _: &str) -> Result<Serving> {
        Ok(self.relay.state().serving.clone())
    }

    fn revision(&self, scope: &str, id: &RevisionId) -> Result<Option<Revision>> {
        if *id == Revision::base_id() {
            return Ok(Some(Revision::base()));
        }
        let served = self.relay.state().revisions.get(id).cloned();
        served.map_or_else(|| self.direct()?.revision(scope, id), |served| Ok(Some(served)))
    }

    fn commit(&self, scope: &str, version: u64, history: &History, new: &[&Revision], kept: &Kept) -> Result<bool> {
        self.direct()?.commit(scope, version, history, new, kept).inspect(|_| _ = self.relay.hurry())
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

    fn history(&self, scope: &str) -> Result<(u64, History)> {
        self.direct()?.history(scope)
    }

    fn revisions(&self, scope: &str) -> Result<BTreeSet<RevisionId>> {
        self.direct()?.revisions(scope)
    }

    fn members(&self, scope: &str, known: u64) -> Result<Option<(u64, Vec<Member>)>> {
        self.direct()?.members(scope, known)
    }

    fn count_members(&self, _: &str) -> Result<usize> {
        Ok(self.relay.state().members.1.len())
    }

    fn set_members(&self, scope: &str, version: u64, members: &[Member]) -> Result<bool> {
        self.direct()?.set_members(scope, version, members)
    }
}
