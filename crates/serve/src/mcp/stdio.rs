//! The server that a host starts for itself.

use std::io::{Read, Write};
use std::sync::Arc;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use skillhold_app::context::{Context, Settings, Ui};
use skillhold_app::router::Router;
use skillhold_model::{Error, Result, err};

use super::Handler;
use super::scripts::Scripts;
use super::transport::LineTransport;
use crate::services::Services;
use crate::worker_pool::{self, BackgroundEmbedder};

/// Serves until `input` ends and every request on it has been answered. `ui` must not write to `output`.
pub fn serve(
    settings: Settings,
    ui: &dyn Ui,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
) -> Result<()> {
    let cx = &Context::new(settings.clone(), ui);
    // One router answers all, in the order of asking.
    let (worker_pool, jobs) = worker_pool::open();
    let services = Arc::new(Services {
        finders: worker_pool.clone(),
        loaders: worker_pool.clone(),
        reporters: worker_pool,
        recorder: None,
        metrics: Default::default(),
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let scripts = Some(Scripts { settings: settings.clone(), waiting: Default::default() });
    let speak = async move {
        match (Handler { services, scripts }).serve(LineTransport::new(input, output)).await {
            Ok(session) => session.waiting().await.map(drop).map_err(failure),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(cause) => Err(failure(cause)),
        }
    };
    std::thread::scope(|threads| {
        let speaking = threads.spawn(move || runtime.block_on(speak));
        jobs.work_through(|| Router::new(cx), Some(&BackgroundEmbedder::start(settings)), ui)?;
        speaking.join().unwrap_or_else(|_| Err(failure("its thread has panicked")))
    })
}

fn failure(cause: impl std::fmt::Display) -> Error {
    err!(Io, "the MCP session has failed: {cause}")
}
