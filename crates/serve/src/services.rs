//! Finding, loading and reporting, as MCP and the JSON API both offer them.

use std::sync::Arc;
use std::time::Duration;

use skillhold_app::learner::{self, Feedback, FeedbackReport};
use skillhold_app::router::{FindOptions, FindResult, LoadedSkill, Router};
use skillhold_evolve::{Actor, BatchWriter, WriterStatus};
use skillhold_model::Result;
use skillhold_model::envelope::{Degradation, Envelope, Uuid};
use tokio::sync::watch;

use crate::metrics::Metrics;
use crate::worker_pool::WorkerPool;

pub(crate) const USUAL_MATCHES: usize = 5;
const MOST_MATCHES: usize = 50;
/// How long an answer waits for a database that is slow or silent.
const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Services {
    pub finders: WorkerPool,
    pub loaders: WorkerPool,
    /// They wait for the database, and nothing else queues behind that.
    pub reporters: WorkerPool,
    /// Only a team's server has one.
    pub recorder: Option<EventWriter>,
    pub metrics: Metrics,
}

/// The batch writer, and a way to wait for it.
#[derive(Debug)]
pub(crate) struct EventWriter {
    pub writer: Arc<BatchWriter>,
    pub writer_status: watch::Receiver<WriterStatus>,
}

impl EventWriter {
    /// Whether `is_done` came to hold, with the database in order.
    async fn until(&self, is_done: impl Fn(&WriterStatus) -> bool) -> bool {
        let mut writer_status = self.writer_status.clone();
        let waited = tokio::time::timeout(
            TIMEOUT,
            writer_status.wait_for(|writer_status| writer_status.fault.is_some() || is_done(writer_status)),
        );
        matches!(waited.await, Ok(Ok(writer_status)) if writer_status.fault.is_none())
    }

    /// Waits until this server serves what has just been decided.
    pub(crate) async fn catch_up(&self) {
        let polls = self.writer.hurry();
        self.until(|writer_status| writer_status.polls >= polls).await;
    }
}

pub(crate) fn or_failed<T>(answer: Result<Envelope<T>>) -> Envelope<T> {
    answer.unwrap_or_else(|error| Envelope::failed(Uuid::new_v4(), error))
}

impl Services {
    /// Fails while the database is known to be down.
    pub(crate) fn require_database(&self) -> Result<()> {
        self.recorder.as_ref().and_then(|recorder| recorder.writer.writer_status().fault).map_or(Ok(()), Err)
    }

    pub(crate) async fn find(&self, actor: Actor, request: String, find: FindOptions) -> Envelope<FindResult> {
        let find = FindOptions { limit: find.limit.min(MOST_MATCHES), ..find };
        let found = or_failed(self.recorded(&self.finders, actor, move |router| router.find(&request, &find)).await);
        self.metrics.search(&found);
        found
    }

    pub(crate) async fn load(
        &self,
        actor: Actor,
        name: String,
        file: Option<String>,
        id: Option<Uuid>,
    ) -> Envelope<LoadedSkill> {
        or_failed(self.recorded(&self.loaders, actor, move |router| router.show(&name, file.as_deref(), id)).await)
    }

    /// It goes to the usage store itself, and so is never acknowledged from a queue.
    pub(crate) async fn report(&self, actor: Actor, feedback: Feedback) -> Envelope<FeedbackReport> {
        let outcome = feedback.outcome;
        let report = self.reporters.ask(move |router| {
            router.actor = actor;
            learner::report(router, &feedback)
        });
        let reported = or_failed(report.await);
        self.metrics.report(outcome, reported.data().is_ok());
        reported
    }

    /// On a team's server the answer waits for its events to be kept, since the next call may go to another replica.
    async fn recorded<T: Send + 'static>(
        &self,
        worker_pool: &WorkerPool,
        actor: Actor,
        job: impl FnOnce(&mut Router<'_>) -> Envelope<T> + Send + 'static,
    ) -> Result<Envelope<T>> {
        let writer = self.recorder.as_ref().map(|recorder| Arc::clone(&recorder.writer));
        let answer = worker_pool.ask(move |router| {
            router.actor = actor;
            let envelope = job(router);
            let queued = writer.map_or(0, |writer| {
                router.flush();
                writer.writer_status().queued
            });
            (envelope, queued)
        });
        let (envelope, queued) = answer.await?;
        Ok(match &self.recorder {
            Some(recorder) if !recorder.until(|writer_status| writer_status.written >= queued).await => {
                envelope.degraded([Degradation::DatabaseDown])
            }
            _ => envelope,
        })
    }
}
