//! Runs the router on one thread, a job at a time, while the protocol stays free to answer pings.

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};

use rmcp::ErrorData;
use skillhold_app::{App, Router, Settings, Ui, Unattended};
use skillhold_model::Result;
use tokio::sync::oneshot;

type Job = Box<dyn FnOnce(&mut Router<'_>) + Send>;

#[derive(Debug)]
pub(crate) struct Desk(Sender<Job>);

pub(crate) struct Jobs(Receiver<Job>);

pub(crate) fn open() -> (Desk, Jobs) {
    let (sender, receiver) = mpsc::channel();
    (Desk(sender), Jobs(receiver))
}

impl Desk {
    pub(crate) async fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Router<'_>) -> T + Send + 'static,
    ) -> Result<T, ErrorData> {
        let (answer, answered) = oneshot::channel();
        // A job that is dropped unanswered, for whatever cause, ends the wait below.
        self.0.send(Box::new(|router| _ = answer.send(job(router)))).ok();
        answered.await.map_err(|_| ErrorData::internal_error("the router has stopped", None))
    }
}

impl Jobs {
    /// Works until the desk is dropped.
    pub(crate) fn work_through(self, app: &App<'_>, settings: Settings, ui: &dyn Ui) -> Result<()> {
        let (mut router, embedder) = (app.router()?, embed_in_background(settings));
        // A host's first request is seconds away, and need not wait for the index.
        router.refresh().unwrap_or_else(|error| ui.notice(&error.to_string()));
        loop {
            if router.has_pending_vectors() {
                embedder.try_send(()).ok();
            }
            let Ok(job) = self.0.recv() else { return Ok(()) };
            job(&mut router);
            router.flush();
        }
    }
}

/// A thread that makes the pending vectors whenever it is nudged. The process may end under it, since
/// vectors are kept a few at a time. Its failures show as `embeddings_pending`, and `index` names them.
fn embed_in_background(settings: Settings) -> SyncSender<()> {
    let (nudge, nudges) = mpsc::sync_channel(1);
    std::thread::spawn(move || {
        let app = App::new(settings, &Unattended);
        for () in nudges {
            app.router().and_then(|mut router| router.embed_in_background()).ok();
        }
    });
    nudge
}
