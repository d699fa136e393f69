//! What `--help` adds to the arguments: groups of commands, examples, and which flags to show.

use clap::{Arg, Command, CommandFactory};

use super::Cli;

/// Every command by its job, everyday ones first.
const GROUPS: [(&str, &[&str]); 8] = [
    ("Everyday", &["discover", "add", "list", "status", "update", "remove", "sync", "undo", "verify"]),
    ("Manage skills", &["outdated", "diff", "patch", "restore", "enable", "disable", "adopt", "import", "confirm"]),
    ("Route among many skills", &["find", "show", "route", "unroute", "connect", "disconnect", "model", "index"]),
    ("Stay safe", &["audit", "graph", "run", "permit"]),
    ("Write skills", &["new", "check", "eval", "bundle", "pack", "sign"]),
    ("Learn from use", &["teach", "feedback", "usage", "evolve"]),
    ("Serve agents and teams", &["ui", "serve", "token", "hook"]),
    ("Inspect and maintain", &["log", "redo", "receipts", "hosts", "doctor", "gc", "recover", "completions", "man"]),
];

/// The arguments of each example, which starts with its command.
const EXAMPLES: &[&str] = &[
    "discover fill in a PDF form",
    "discover terraform --registry clawhub --json",
    "add anthropics/skills --list",
    "add anthropics/skills -s pdf -a claude codex",
    "add ./my-skill --routed",
    "update --dry-run",
    "update pdf --keep-mine",
    "patch pdf",
    "patch pdf --drop",
    "disable pdf --local",
    "remove pdf",
    "remove pdf -a codex",
    "sync --locked --yes",
    "verify pdf -a claude",
    "find fill in this PDF form",
    "connect -a claude",
    "connect --git",
    "adopt -g",
    "adopt pdf --from anthropics/skills",
    "teach --from requests.jsonl",
    "teach --generate -a claude",
    "teach --list pdf",
    "audit --fail-on medium",
    "run release-notes scripts/changes.sh -- v1.0",
    "new release-notes",
    "check ./release-notes --fix",
    "serve --http 127.0.0.1:8080",
];

/// Flags that every command accepts, and the only commands that list them.
#[rustfmt::skip]
const RARE_FLAGS: [(&str, &[&str]); 3] = [
    ("base_url", &["add", "sync", "update", "remove", "restore", "undo", "redo", "verify", "graph", "teach"]),
    ("database", &["serve", "token", "evolve", "usage", "teach"]),
    ("yes", &[
        "add", "sync", "update", "remove", "restore", "undo", "redo", "enable", "disable", "route", "unroute", "import",
        "adopt", "patch", "connect", "disconnect", "gc", "verify", "evolve", "run", "teach", "usage",
    ]),
];

/// The program as it describes itself. Parsing needs none of this, and starts sooner without it.
pub(crate) fn program() -> Command {
    let plain = Cli::command();
    let groups = String::from_iter(GROUPS.map(|(title, names)| group(&plain, title, names)));
    let flag = |id: &str| plain.get_arguments().find(|flag| flag.get_id() == id).cloned();
    let describe = |command: Command| {
        let name = command.get_name().to_owned();
        let rare = RARE_FLAGS.iter().filter(|(_, commands)| commands.contains(&name.as_str()));
        let shown = rare.filter_map(|(id, _)| flag(id)).map(|flag: Arg| flag.hide(false).help_heading(None));
        with_examples(command.args(shown))
    };
    let heading = plain.get_styles().get_header();
    Cli::command().mut_subcommands(describe).help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{heading}Global options:{heading:#}\n{{options}}\n\n\
         With no command, it shows the state of this project. `skillhold help COMMAND` describes a command."
    ))
}

fn group(program: &Command, title: &'static str, names: &[&str]) -> String {
    let members = names.iter().filter_map(|name| program.find_subcommand(name));
    let mut list = Command::new("skillhold")
        .subcommands(members.enumerate().map(|(order, command)| command.clone().display_order(order)))
        .subcommand_help_heading(title)
        .disable_help_flag(true)
        .disable_help_subcommand(true)
        .max_term_width(100)
        .help_template("{all-args}");
    format!("{}\n", list.render_help().ansi())
}

fn with_examples(command: Command) -> Command {
    let own = EXAMPLES.iter().filter(|example| example.split(' ').next() == Some(command.get_name()));
    let lines = String::from_iter(own.map(|example| format!("\n  skillhold {example}")));
    let heading = *command.get_styles().get_header();
    if lines.is_empty() { command } else { command.after_help(format!("{heading}Examples:{heading:#}{lines}")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let mut grouped = Vec::from_iter(GROUPS.iter().flat_map(|(_, names)| names.iter().copied()));
        let program = Cli::command();
        let mut all = Vec::from_iter(program.get_subcommands().map(Command::get_name));
        grouped.sort_unstable();
        all.sort_unstable();
        assert_eq!(grouped, all);
    }

    #[test]
    fn every_example_parses() {
        for example in EXAMPLES {
            let words = ["skillhold"].into_iter().chain(example.split(' '));
            assert!(Cli::command().try_get_matches_from(words).is_ok(), "{example}");
        }
    }
}
