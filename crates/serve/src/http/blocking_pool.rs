//! Slow use cases, such as the skill matrix or a replay. Each has a fresh `Context`, as a command has, and holds up no search.

use std::sync::Arc;

use skillhold_app::context::{Context, Settings, Ui, Unattended};
use skillhold_model::{Result, err};
use tokio::sync::Semaphore;

/// How many run at once.
const MOST_AT_ONCE: usize = 2;

#[derive(Debug)]
pub(super) struct BlockingPool {
    settings: Settings,
    workers: Arc<Semaphore>,
}

impl BlockingPool {
    pub(super) fn new(settings: Settings) -> Self {
        Self { settings, workers: Arc::new(Semaphore::new(MOST_AT_ONCE)) }
    }

    pub(super) fn has_database(&self) -> bool {
        self.settings.database.is_some()
    }

    pub(super) async fn look<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Context<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.work_for(Arc::new(Unattended), work).await
    }

    /// Once it has started, `work` runs to its end, whether or not anyone still waits.
    pub(super) async fn work_for<T: Send + 'static>(
        &self,
        ui: Arc<impl Ui + Send + 'static>,
        work: impl FnOnce(&Context<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let worker_pool = Arc::clone(&self.workers).acquire_owned().await;
        let settings = self.settings.clone();
        let done = tokio::task::spawn_blocking(move || {
            let _permit = worker_pool;
            work(&Context::new(settings, &*ui))
        });
        done.await.map_err(|cause| err!(Io, "the request has failed: {cause}"))?
    }
}
