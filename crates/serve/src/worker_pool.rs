//! Routers on threads of their own, a job at a time each, so that the protocol is never kept waiting.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Mutex, PoisonError};

use skillhold_app::context::{Context, Settings, Ui, Unattended};
use skillhold_app::router::Router;
use skillhold_model::{OrLog, Result, err};
use tokio::sync::oneshot;

type RouterJob = Box<dyn FnOnce(&mut Router<'_>) + Send>;

#[derive(Debug, Clone)]
pub(crate) struct WorkerPool(Sender<RouterJob>);

/// Any number of threads can work through them.
pub(crate) struct Jobs(Mutex<Receiver<RouterJob>>);

pub(crate) fn open() -> (WorkerPool, Jobs) {
    let (sender, receiver) = mpsc::channel();
    (WorkerPool(sender), Jobs(receiver.into()))
}

impl WorkerPool {
    pub(crate) async fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Router<'_>) -> T + Send + 'static,
    ) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        // A job that is dropped unanswered, for whatever cause, ends the wait below.
        self.0.send(Box::new(|router| _ = answer.send(job(router)))).ok();
        answered.await.map_err(|_| err!(Io, "the router has stopped"))
    }
}

impl Jobs {
    /// Works until the pool is dropped. A router that searches needs an `embedder`, and the others have no use for one.
    pub(crate) fn work_through<'a>(
        &self,
        new_router: impl Fn() -> Result<Router<'a>>,
        embedder: Option<&BackgroundEmbedder>,
        ui: &dyn Ui,
    ) -> Result<()> {
        let mut router = new_router()?;
        if embedder.is_some() {
            // A host's first request is seconds away, and need not wait for the index.
            router.refresh().unwrap_or_else(|error| ui.notice(&error.to_string()));
        }
        loop {
            if let Some(BackgroundEmbedder(nudge)) = embedder.filter(|_| router.has_pending_vectors()) {
                nudge.try_send(()).ok();
            }
            let Ok(job) = self.0.lock().unwrap_or_else(PoisonError::into_inner).recv() else { return Ok(()) };
            // One request must not end a team's server. What it left half done goes with its router.
            if catch_unwind(AssertUnwindSafe(|| job(&mut router))).is_err() {
                router = new_router()?;
            }
            router.flush();
        }
    }
}

/// A thread that makes the pending vectors whenever it is nudged. The process may end under it, since
/// vectors are kept a few at a time. Its failures show as `embeddings_pending`, and `index` names them.
pub(crate) struct BackgroundEmbedder(SyncSender<()>);

impl BackgroundEmbedder {
    pub(crate) fn start(settings: Settings) -> Self {
        let (nudge, nudges) = mpsc::sync_channel(1);
        std::thread::spawn(move || {
            let cx = &Context::new(settings, &Unattended);
            for () in nudges {
                Router::new(cx).and_then(|mut router| router.embed_in_background()).or_log();
            }
        });
        Self(nudge)
    }
}
