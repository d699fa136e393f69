//! The log, and what a crash prints.

use std::io::{self, Write};

use skillhold_model::{OrLog, Result, err};
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

/// Logs to standard error if `SKILLHOLD_LOG` is set.
pub(crate) fn start_log(as_json: bool) -> Result<()> {
    let Some(filter) = crate::environment::text("SKILLHOLD_LOG") else { return Ok(()) };
    let wanted: Targets = filter.parse().map_err(|cause| {
        err!(Usage, "SKILLHOLD_LOG is ignored: {cause}")
            .hint("set it to a level, as in `debug`, or to a crate's, as in `skillhold_install=debug`")
    })?;
    // Libraries log whole requests, with their tokens and text.
    let ours = filter_fn(|event| event.target().starts_with("skillhold"));
    let log = tracing_subscriber::registry().with(wanted).with(ours);
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    let started =
        if as_json { log.with(lines.json().flatten_event(true)).try_init() } else { log.with(lines).try_init() };
    started.or_log();
    Ok(())
}

pub(crate) fn explain_panics() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        usual(panic);
        let advice = "Please report it in the project's issue tracker, with the lines above and the command that you ran. \
            `SKILLHOLD_LOG=debug` shows what led to it. The next command finishes or rolls back an interrupted change.";
        _ = writeln!(io::stderr(), "\nThis is a bug in Skillhold {}. {advice}", env!("CARGO_PKG_VERSION"));
    }));
}
