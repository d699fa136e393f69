//! `run` and `permit`.

use std::collections::VecDeque;

use serde_json::json;
use skillhold_app::context::Context;
use skillhold_app::{background, permits, runner};
use skillhold_model::{ErrorClass, Result};
use skillhold_permit::Verdict;
use skillhold_sandbox::Streams;

use crate::args::{Cli, LogArgs, PermitCommand, RunArgs};
use crate::terminal::{Form, Terminal};
use crate::{environment, print};

/// A shell's code for a command that could not be run.
const NOT_STARTED: u8 = 126;
const USUAL_ENTRIES: usize = 50;

/// Returns the script's exit code.
pub(crate) fn run(cli: &Cli, args: &RunArgs, terminal: &Terminal) -> u8 {
    let json = cli.global.json;
    let cx = match environment::settings(cli) {
        Ok(settings) => &Context::new(settings, terminal),
        Err(error) => return terminal.fail(&error, Form::of("run", json, false)).map_or(0, |_| NOT_STARTED),
    };
    let answer = runner::run(cx, &args.resolve(), &Streams::attended(json));
    terminal.envelope(&answer, |ran| terminal.aside(|page| print::runs::ran(page, ran)));
    answer.data().map_or(NOT_STARTED, |ran| ran.exit_code)
}

/// `run --list` and `run --stop`.
pub(crate) fn background(cx: &Context<'_>, args: &RunArgs, terminal: &Terminal) -> Result<Option<ErrorClass>> {
    let (key, runs) = match args.stop {
        true => ("stopped", background::stop(cx, args.name.as_deref())?),
        false => ("runs", background::list(cx)?),
    };
    terminal.answer(&json!({ key: runs }), |page| print::runs::background(page, &runs, cx.scope(), args.stop));
    Ok(None)
}

pub(crate) fn permit(
    cx: &Context<'_>,
    command: &PermitCommand,
    cli: &Cli,
    terminal: &Terminal,
) -> Result<Option<ErrorClass>> {
    let verbose = cli.global.verbose;
    match command {
        PermitCommand::List => {
            let permits = permits::list_permits(cx)?;
            terminal.answer(&permits, |page| print::permits::list(page, &permits, cx.scope(), verbose));
        }
        PermitCommand::Explain(args) => {
            let found = permits::explain(cx, &args.name, &args.permissions)?;
            terminal.answer(&found, |page| {
                print::permits::explained(page, &found, verbose || !args.permissions.is_empty())
            });
            let falls_short =
                !args.permissions.is_empty() && found.decisions.iter().any(|one| one.decision != Verdict::Allow);
            return Ok(falls_short.then_some(ErrorClass::Finding));
        }
        PermitCommand::Grant(args) => {
            let grants = permits::grant(cx, &args.name, &args.permissions, args.term())?;
            terminal.answer(&json!({ "grants": grants }), |page| print::permits::granted(page, &grants));
        }
        PermitCommand::Revoke(args) => {
            let grants = permits::revoke(cx, &args.name, &args.permissions)?;
            terminal.answer(&json!({ "revoked": grants }), |page| print::permits::changed(page, "Revoked", &grants));
        }
        PermitCommand::Log(args) => return log(cx, args, cli, terminal),
    }
    Ok(None)
}

fn log(cx: &Context<'_>, args: &LogArgs, cli: &Cli, terminal: &Terminal) -> Result<Option<ErrorClass>> {
    #[derive(serde::Serialize)]
    struct Answer<T> {
        decisions: T,
        intact: bool,
    }
    if let Some(export) = &args.check {
        let chain = permits::check_log(cx, export.as_deref())?;
        terminal.answer(&chain, |page| print::permits::checked(page, &chain));
        return Ok(None);
    }
    let most = args.limit.unwrap_or(if cli.global.json { usize::MAX } else { USUAL_ENTRIES });
    let mut last = VecDeque::new();
    let mut earlier = 0;
    let chain = permits::read_log(cx, &args.filter()?, |entry| {
        if args.export {
            terminal.stream(&entry);
        } else {
            last.push_back(entry);
            earlier += last.drain(..last.len().saturating_sub(most)).len();
        }
    })?;
    if !args.export {
        let answer = Answer { decisions: &last, intact: chain.is_ok() };
        terminal.answer(&answer, |page| print::permits::log(page, last.iter(), earlier, cli.global.verbose));
    }
    Ok(chain.err().and_then(|error| terminal.fail(&error, None)))
}
