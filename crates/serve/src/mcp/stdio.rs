//! The server that a host starts for itself.

use std::io::{Read, Write};
use std::sync::Arc;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use skillhold_app::{App, Settings, Ui};
use skillhold_model::{Code, Error, Result};

use super::Handler;
use super::scripts::Scripts;
use super::transport::Lines;
use crate::desk::{self, Embedding};
use crate::staff::Staff;

/// Serves until `input` ends and every request on it has been answered. `ui` must not write to `output`.
pub fn serve(
    settings: Settings,
    ui: &dyn Ui,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
) -> Result<()> {
    let app = App::new(settings.clone(), ui);
    // One router answers all, in the order of asking.
    let (desk, jobs) = desk::open();
    let staff = Arc::new(Staff {
        finders: desk.clone(),
        clerks: desk.clone(),
        reporters: desk,
        recorder: None,
        tally: Default::default(),
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let scripts = Some(Scripts { settings: settings.clone(), waiting: Default::default() });
    let speak = async move {
        match (Handler { staff, scripts }).serve(Lines::new(input, output)).await {
            Ok(session) => session.waiting().await.map(drop).map_err(failure),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(cause) => Err(failure(cause)),
        }
    };
    std::thread::scope(|threads| {
        let speaking = threads.spawn(move || runtime.block_on(speak));
        jobs.work_through(&app, Some(&Embedding::start(settings)), ui)?;
        speaking.join().unwrap_or_else(|_| Err(failure("its thread has panicked")))
    })
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::Io, format!("the MCP session has failed: {cause}"))
}
