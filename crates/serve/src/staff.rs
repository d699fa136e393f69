//! Finding, loading and reporting, as MCP and the JSON API both offer them.

use std::sync::Arc;
use std::time::Duration;

use skillhold_app::evolution::{Actor, Pulse, Relay};
use skillhold_app::{Feedback, Find, Found, Loaded, Reported, Router};
use skillhold_model::Result;
use skillhold_model::envelope::{Degradation, Envelope, Uuid};
use tokio::sync::watch;

use crate::desk::Desk;
use crate::tally::Tally;

pub(crate) const USUAL_MATCHES: usize = 5;
const MOST_MATCHES: usize = 50;
/// How long an answer waits for a database that is slow or silent.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Staff {
    pub finders: Desk,
    pub clerks: Desk,
    /// They wait for the database, and nothing else queues behind that.
    pub reporters: Desk,
    /// Only a team's server has one.
    pub recorder: Option<Recorder>,
    pub tally: Tally,
}

/// The relay, and a way to wait for it.
#[derive(Debug)]
pub(crate) struct Recorder {
    pub relay: Arc<Relay>,
    pub pulse: watch::Receiver<Pulse>,
}

impl Recorder {
    /// Whether `is_done` came to hold, with the database in order.
    async fn until(&self, is_done: impl Fn(&Pulse) -> bool) -> bool {
        let mut pulse = self.pulse.clone();
        let waited = tokio::time::timeout(PATIENCE, pulse.wait_for(|pulse| pulse.fault.is_some() || is_done(pulse)));
        matches!(waited.await, Ok(Ok(pulse)) if pulse.fault.is_none())
    }

    /// Waits until this server serves what has just been decided.
    pub(crate) async fn catch_up(&self) {
        let polls = self.relay.hurry();
        self.until(|pulse| pulse.polls >= polls).await;
    }
}

pub(crate) fn or_failed<T>(answer: Result<Envelope<T>>) -> Envelope<T> {
    answer.unwrap_or_else(|error| Envelope::failed(Uuid::new_v4(), error))
}

impl Staff {
    /// Fails while the database is known to be down.
    pub(crate) fn require_database(&self) -> Result<()> {
        self.recorder.as_ref().and_then(|recorder| recorder.relay.pulse().fault).map_or(Ok(()), Err)
    }

    pub(crate) async fn find(&self, actor: Actor, request: String, find: Find) -> Envelope<Found> {
        let find = Find { limit: find.limit.min(MOST_MATCHES), ..find };
        let found = or_failed(self.recorded(&self.finders, actor, move |router| router.find(&request, &find)).await);
        self.tally.search(&found);
        found
    }

    pub(crate) async fn load(
        &self,
        actor: Actor,
        name: String,
        file: Option<String>,
        id: Option<Uuid>,
    ) -> Envelope<Loaded> {
        or_failed(self.recorded(&self.clerks, actor, move |router| router.show(&name, file.as_deref(), id)).await)
    }

    /// It goes to the annals itself, and so is never acknowledged from a queue.
    pub(crate) async fn report(&self, actor: Actor, feedback: Feedback) -> Envelope<Reported> {
        let outcome = feedback.outcome;
        let report = self.reporters.ask(move |router| {
            router.actor = actor;
            router.report(&feedback)
        });
        let reported = or_failed(report.await);
        self.tally.report(outcome, reported.data().is_ok());
        reported
    }

    /// On a team's server the answer waits for its events to be kept, since the next call may go to another replica.
    async fn recorded<T: Send + 'static>(
        &self,
        desk: &Desk,
        actor: Actor,
        job: impl FnOnce(&mut Router<'_>) -> Envelope<T> + Send + 'static,
    ) -> Result<Envelope<T>> {
        let relay = self.recorder.as_ref().map(|recorder| Arc::clone(&recorder.relay));
        let answer = desk.ask(move |router| {
            router.actor = actor;
            let envelope = job(router);
            let queued = relay.map_or(0, |relay| {
                router.flush();
                relay.pulse().queued
            });
            (envelope, queued)
        });
        let (envelope, queued) = answer.await?;
        Ok(match &self.recorder {
            Some(recorder) if !recorder.until(|pulse| pulse.written >= queued).await => {
                envelope.degraded([Degradation::DatabaseDown])
            }
            _ => envelope,
        })
    }
}
