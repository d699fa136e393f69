//! The packages that a line with pip, npm or a similar tool brings in.

use skillhold_model::risk::Ecosystem;

use super::Command;
use crate::requirement;
use crate::scan::ScanState;

/// The options of installers whose value is no package.
#[rustfmt::skip]
const INSTALL_VALUES: [&str; 22] = [
    "-r", "-c", "-e", "-i", "-f", "-t", "-w", "--requirement", "--constraint", "--editable", "--index", "--index-url",
    "--extra-index-url", "--find-links", "--target", "--prefix", "--python", "--group", "--registry", "--filter",
    "--trusted-host", "--workspace",
];

impl ScanState {
    pub(super) fn installs(&mut self, command: Command<'_>) {
        let (ecosystem, skipped, takes_all) = match (command.name, Vec::from_iter(command.words().take(2)).as_slice()) {
            ("pip" | "pipx", ["install", ..]) | ("uv" | "poetry" | "pipenv", ["add" | "install", ..]) => {
                (Ecosystem::Pypi, 1, true)
            }
            ("uv", ["tool", "install"]) => (Ecosystem::Pypi, 2, true),
            ("uv" | "pipx", ["run", ..]) => (Ecosystem::Pypi, 1, false),
            ("uvx", _) => (Ecosystem::Pypi, 0, false),
            ("npm" | "pnpm" | "yarn" | "bun", ["install" | "i" | "add", ..]) => (Ecosystem::Npm, 1, true),
            ("yarn", ["global", "add"]) => (Ecosystem::Npm, 2, true),
            ("pnpm" | "yarn", ["dlx", ..]) => (Ecosystem::Npm, 1, false),
            ("npx" | "bunx", _) => (Ecosystem::Npm, 0, false),
            _ => return,
        };
        let take = if ecosystem == Ecosystem::Pypi { requirement::pip } else { requirement::npm };
        // What follows `uv run`, or a package that an option has named, is a program and no package.
        let mut words = command.words().skip(skipped);
        let mut is_named = command.name == "uv";
        while let Some(word) = words.next() {
            let (option, attached) = word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
            if ["--with", "--from", "--package", "--spec"].contains(&option)
                || (option == "-p" && ecosystem == Ecosystem::Npm)
            {
                is_named |= option != "--with";
                let listed = attached.or_else(|| words.next()).unwrap_or_default();
                let mut start = 0;
                // A comma also parts the bounds of one requirement.
                let is_end =
                    |at: &usize| listed.get(at + 1..).is_some_and(|next| next.starts_with(char::is_alphabetic));
                for end in listed.match_indices(',').map(|(at, _)| at).filter(is_end).chain([listed.len()]) {
                    take(listed.get(std::mem::replace(&mut start, end + 1)..end).unwrap_or_default(), self);
                }
            } else if INSTALL_VALUES.contains(&word) {
                words.next();
            } else if !word.starts_with('-') {
                if takes_all || !is_named {
                    take(word, self);
                }
                if !takes_all {
                    return;
                }
            }
        }
    }
}
