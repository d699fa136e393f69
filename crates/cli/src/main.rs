//! The `skillhold` command: arguments in, text or JSON out.
//!
//! This is the only crate that sees the terminal and the environment. It decides nothing.

mod args;
mod commands;
mod environment;
mod print;
mod routing;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use skillhold_app::probe;
use skillhold_model::{Class, Code, Error};

use crate::args::{Cli, Command};
use crate::terminal::{Form, Terminal};

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|word| word == probe::KEEPER) {
        return if probe::keep().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    let parsed = Cli::command().try_get_matches().and_then(|typed| Ok((Cli::from_arg_matches(&typed)?, typed)));
    let (command, trouble) = match &parsed {
        Ok((cli, typed)) => {
            let command = typed.subcommand_name().unwrap_or_default();
            (command.to_owned(), run(cli, command))
        }
        Err(error) => {
            let command = command_in_wrong_arguments();
            (command.clone(), usage(error, &command))
        }
    };
    // Hosts take any other code from a hook as an order to block the user's prompt.
    let trouble = trouble.filter(|_| command != "hook");
    ExitCode::from(match trouble {
        None => 0,
        Some(Class::Finding) => 1,
        Some(Class::BadInput) => 2,
        Some(Class::NotAuthorized) => 3,
        Some(Class::Failed) => 5,
    })
}

fn run(cli: &Cli, command: &str) -> Option<Class> {
    // The main thread is one of the pool's, so a quick command waits for no thread to wake.
    // If no thread can be started, rayon falls back to this one. A server's main thread mostly waits.
    if !matches!(cli.command, Command::Serve) {
        rayon::ThreadPoolBuilder::new().use_current_thread().build_global().ok();
    }
    let terminal = Terminal::new(&cli.global);
    let form = Form::of(command, cli.global.json, matches!(&cli.command, Command::Find(find) if find.batch.is_some()));
    commands::run(cli, &terminal).unwrap_or_else(|error| terminal.fail(&error, form)).max(terminal.finish())
}

/// The first word that is a command's name.
fn command_in_wrong_arguments() -> String {
    let program = Cli::command();
    std::env::args_os()
        .skip(1)
        .find_map(|word| Some(program.find_subcommand(word)?.get_name().to_owned()))
        .unwrap_or_default()
}

/// Prints the help or the version that was asked for, or what is wrong with the arguments.
fn usage(error: &clap::Error, command: &str) -> Option<Class> {
    error.print().ok();
    let has = |flag: &str| std::env::args_os().any(|word| word == flag);
    if let Some(form) = Form::of(command, has("--json"), has("--batch")).filter(|_| error.use_stderr()) {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        form.write(&Error::new(Code::Usage, cause).hint("`skillhold --help` lists the commands and flags")).ok();
    }
    error.use_stderr().then_some(Class::BadInput)
}
