//! The router as an MCP server, over a pair of streams.
//!
//! This is the only async crate. It decides nothing: each request becomes a call on `app`.
//! It is internal: the stable surface is the MCP tools and resources.

mod consent;
mod desk;
mod handler;
mod outcomes;
mod resources;
mod risks;
mod scripts;
mod tools;
mod transport;

use std::io::{Read, Write};

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use skillhold_app::{App, Settings, Ui};
use skillhold_model::{Code, Error, Result};

use crate::handler::Handler;
use crate::scripts::Scripts;
use crate::transport::Lines;

/// Serves until `input` ends and every request on it has been answered. `ui` must not write to `output`.
pub fn serve(
    settings: Settings,
    ui: &dyn Ui,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
) -> Result<()> {
    let app = App::new(settings.clone(), ui);
    let (desk, jobs) = desk::open();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let scripts = Scripts { settings: settings.clone(), waiting: Default::default() };
    let speak = async move {
        match (Handler { desk, scripts }).serve(Lines::new(input, output)).await {
            Ok(session) => session.waiting().await.map(drop).map_err(failure),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(cause) => Err(failure(cause)),
        }
    };
    std::thread::scope(|threads| {
        let speaking = threads.spawn(move || runtime.block_on(speak));
        jobs.work_through(&app, settings, ui)?;
        speaking.join().unwrap_or_else(|_| Err(failure("its thread has panicked")))
    })
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::Io, format!("the MCP session has failed: {cause}"))
}
