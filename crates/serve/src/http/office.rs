//! Slow use cases, such as a survey or a replay. Each has a fresh `App`, as a command has, and holds up no search.

use std::sync::Arc;

use skillhold_app::{App, Settings, Ui, Unattended};
use skillhold_model::{Code, Error, Result};
use tokio::sync::{Mutex, Semaphore};

/// How many run at once.
const DESKS: usize = 2;

#[derive(Debug)]
pub(super) struct Office {
    settings: Settings,
    desks: Arc<Semaphore>,
    /// The latest survey, which a reader pages through.
    pub board: Mutex<Option<Arc<skillhold_app::Board>>>,
}

impl Office {
    pub(super) fn new(settings: Settings) -> Self {
        Self { settings, desks: Arc::new(Semaphore::new(DESKS)), board: Mutex::default() }
    }

    pub(super) async fn look<T: Send + 'static>(
        &self,
        work: impl FnOnce(&App<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.work_for(Arc::new(Unattended), work).await
    }

    /// Once it has started, `work` runs to its end, whether or not anyone still waits.
    pub(super) async fn work_for<T: Send + 'static>(
        &self,
        ui: Arc<impl Ui + Send + 'static>,
        work: impl FnOnce(&App<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (desk, settings) = (Arc::clone(&self.desks).acquire_owned().await, self.settings.clone());
        let done = tokio::task::spawn_blocking(move || {
            let _desk = desk;
            work(&App::new(settings, &*ui))
        });
        done.await.map_err(|cause| Error::new(Code::Io, format!("the request has failed: {cause}")))?
    }
}
