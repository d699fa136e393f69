//! The `skillhold` command: arguments in, text or JSON out.
//!
//! This is the only crate that sees the terminal and the environment. It decides nothing.

mod args;
mod authoring;
mod commands;
mod diagnostics;
mod discovery;
mod environment;
mod evolve;
mod man;
mod permits;
mod print;
mod risk;
mod routing;
mod serving;
mod teach;
mod terminal;
mod usage;

use std::io::Write;

use clap::CommandFactory;
use skillhold_model::{Code, Error, ErrorClass, OrLog};
use skillhold_os::process;

use crate::args::{Cli, Command};
use crate::terminal::{Form, Terminal};

/// A server frees on one thread what another has allocated, at which glibc's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    process::exit_at_once(process::with_main_stack(parse_and_run))
}

fn parse_and_run() -> u8 {
    if let Some(outcome) = std::env::args_os().nth(1).and_then(|word| skillhold_sandbox::run_helper(&word)) {
        return outcome.is_err().into();
    }
    diagnostics::explain_panics();
    skillhold_install::read_proxies_with(environment::text);
    let typed = Cli::command().try_get_matches().or_else(|_| args::help::program().try_get_matches());
    let parsed = typed.and_then(|typed| Ok((Cli::resolve(&typed)?, typed)));
    let (command, code) = match &parsed {
        Ok((cli, typed)) => {
            let command = typed.subcommand_name().unwrap_or_default();
            (command.to_owned(), run(cli, command))
        }
        Err(error) => {
            let command = command_in_wrong_arguments();
            (command.clone(), exit_code(usage(error, &command)))
        }
    };
    // Hosts take any other code from a hook as an order to block the user's prompt.
    if command == "hook" { 0 } else { code }
}

fn exit_code(trouble: Option<ErrorClass>) -> u8 {
    match trouble {
        None => 0,
        Some(ErrorClass::Finding) => 1,
        Some(ErrorClass::BadInput) => 2,
        Some(ErrorClass::NotAuthorized) => 3,
        Some(ErrorClass::Blocked) => 4,
        Some(ErrorClass::Failed) => 5,
    }
}

fn run(cli: &Cli, command: &str) -> u8 {
    // The main thread is one of the pool's, so a quick command waits for no thread to wake.
    // If no thread can be started, rayon falls back to this one. A server's main thread mostly waits,
    // and a sandbox starts soonest from a process with no other thread.
    if !matches!(cli.command, Command::Serve(_) | Command::Ui(_) | Command::Run(_)) {
        rayon::ThreadPoolBuilder::new().use_current_thread().build_global().or_log();
    }
    let terminal = Terminal::new(&cli.global);
    if let Err(error) =
        diagnostics::start_log(matches!(&cli.command, Command::Serve(serve) if serve.listen().is_some()))
    {
        terminal.complain(|page| print::error(page, "warning", &error));
    }
    tracing::debug!(command, version = env!("CARGO_PKG_VERSION"), "started");
    let form = match &cli.command {
        // Its standard output is the protocol's.
        Command::Serve(serve) if serve.listen().is_none() => None,
        other => Form::of(command, cli.global.json, matches!(other, Command::Find(find) if find.batch.is_some())),
    };
    if let Command::Run(args) = &cli.command
        && args.starts_a_script()
    {
        let code = permits::run(cli, args, &terminal);
        return terminal.finish().map_or(code, |lost| exit_code(Some(lost)));
    }
    exit_code(commands::run(cli, &terminal).unwrap_or_else(|error| terminal.fail(&error, form)).max(terminal.finish()))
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
fn usage(error: &clap::Error, command: &str) -> Option<ErrorClass> {
    error.print().ok();
    let advice = args::advice_on_mistake(error, command);
    advice.iter().for_each(|advice| _ = writeln!(std::io::stderr(), "\n  hint: {advice}"));
    let has = |flag: &str| std::env::args_os().take_while(|word| word != "--").any(|word| word == flag);
    if let Some(form) =
        Form::of(command, has("--json") || has("--format=json") || (has("--format") && has("json")), has("--batch"))
            .filter(|_| error.use_stderr())
    {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        form.write(
            &Error::new(Code::Usage, cause).hint(advice.unwrap_or("`skillhold --help` lists the commands and flags")),
        )
        .ok();
    }
    error.use_stderr().then_some(ErrorClass::BadInput)
}
