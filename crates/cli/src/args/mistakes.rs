//! Advice for the mistakes that are natural in a command's words, where clap's own would not help.

use clap::error::{ContextKind, ErrorKind};

pub(crate) fn advice_on_mistake(error: &clap::Error, command: &str) -> Option<&'static str> {
    let is_flag = error.get(ContextKind::InvalidArg).is_some_and(|word| word.to_string().starts_with('-'));
    Some(match (command, error.kind()) {
        ("add", ErrorKind::MissingRequiredArgument) => "put the source first, as in `skillhold add SOURCE -a claude`",
        ("add", ErrorKind::UnknownArgument) if !is_flag => "name skills with `-s`, as in `skillhold add SOURCE -s pdf`",
        ("feedback", ErrorKind::UnknownArgument) if !is_flag => "name the skill with `-s NAME`",
        ("run", ErrorKind::UnknownArgument) => "the script's arguments go after `--`",
        _ => return None,
    })
}
