//! The man pages, which are made of the help.

use std::collections::BTreeMap;

use clap::Command;
use clap_mangen::Man;
use serde::Serialize;
use skillhold_model::{Result, did_you_mean, err};

use crate::args::help;

/// The page of one command, and those of the commands under it.
#[derive(Debug, Serialize)]
pub(crate) struct Pages {
    #[serde(skip)]
    pub first: String,
    /// All of them in roff, by the names of their files.
    pages: BTreeMap<String, String>,
}

/// The pages of the command that `words` name.
pub(crate) fn pages(words: &[String]) -> Result<Pages> {
    let mut program = help::program().disable_help_subcommand(true);
    program.build();
    let command = words.iter().try_fold(&program, |outer, word| {
        outer.find_subcommand(word).ok_or_else(|| {
            let guess = did_you_mean(word, outer.get_subcommands().map(Command::get_name));
            err!(Usage, "`{}` has no command `{word}`", outer.get_name())
                .hint(guess.unwrap_or_else(|| "`skillhold --help` lists the commands".into()))
        })
    })?;
    let mut pages = BTreeMap::new();
    let mut pending = vec![command];
    while let Some(command) = pending.pop() {
        pending.extend(command.get_subcommands());
        pages.extend([page(command)?]);
    }
    Ok(Pages { first: page(command)?.1, pages })
}

fn page(command: &Command) -> Result<(String, String)> {
    let man = Man::new(command.clone()).source(concat!("skillhold ", env!("CARGO_PKG_VERSION")));
    let mut roff = vec![];
    man.render(&mut roff)?;
    Ok((man.get_filename(), String::from_utf8_lossy(&roff).into_owned()))
}
