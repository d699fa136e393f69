//! The `skillhold` command: arguments in, text or JSON out.
//!
//! This is the only crate that sees the terminal and the environment. It decides nothing.

mod args;
mod commands;
mod environment;
mod print;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use skillhold_app::probe;
use skillhold_model::{Class, Code, Error};

use crate::args::Cli;
use crate::terminal::Terminal;

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|word| word == probe::KEEPER) {
        return if probe::keep().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    // The main thread is one of the pool's, so a quick command waits for no thread to wake.
    // If no thread can be started, rayon falls back to this one.
    rayon::ThreadPoolBuilder::new().use_current_thread().build_global().ok();

    let trouble = match Cli::try_parse() {
        Ok(cli) => {
            let terminal = Terminal::new(&cli.global);
            let outcome = commands::run(&cli, &terminal).unwrap_or_else(|error| terminal.fail(&error));
            outcome.max(terminal.finish())
        }
        Err(error) => usage(&error),
    };
    ExitCode::from(match trouble {
        None => 0,
        Some(Class::Finding) => 1,
        Some(Class::BadInput) => 2,
        Some(Class::NotAuthorized) => 3,
        Some(Class::Failed) => 5,
    })
}

/// Prints the help or the version that was asked for, or what is wrong with the arguments.
fn usage(error: &clap::Error) -> Option<Class> {
    error.print().ok();
    if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        let error = Error::new(Code::Usage, cause).hint("`skillhold --help` lists the commands and flags");
        terminal::write_json(&serde_json::json!({ "error": error })).ok();
    }
    error.use_stderr().then_some(Class::BadInput)
}
