//! How a transcript refers to a skill.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use skillhold_audit::shell_commands;
use skillhold_model::SKILL_MD;
use skillhold_model::shell::program;

use super::session::parsed;
use crate::hook::{Call, HARMLESS};

/// Each host puts the server's name before this in a way of its own.
const ROUTER_TOOL: &str = "load_skill";

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Mention {
    /// `NAME`, or `PLUGIN:NAME`.
    Name(String),
    /// A file that was read or run, which may be a skill's. It may be gone by now.
    Path(PathBuf),
}

/// What a call of `tool` in `folder` may have loaded.
pub(super) fn in_call(tool: &str, input: &Value, folder: &Path) -> Vec<Mention> {
    if tool.ends_with(ROUTER_TOOL) {
        #[derive(Deserialize)]
        struct Load {
            name: String,
        }
        let load = input.as_str().map_or_else(|| Load::deserialize(input).ok(), parsed);
        return Vec::from_iter(load.map(|load| Mention::Name(load.name)));
    }
    match Call::of(tool, input) {
        Ok(Some(Call::Skill(name))) => vec![Mention::Name(name)],
        Ok(Some(Call::Read(path))) => vec![Mention::Path(folder.join(path))],
        Ok(Some(Call::Shell { line, folder: inner })) => in_line(&line, &folder.join(inner.unwrap_or_default())),
        Ok(Some(Call::Write(_)) | None) | Err(_) => Vec::new(),
    }
}

fn in_line(line: &str, folder: &Path) -> Vec<Mention> {
    let commands = shell_commands(line).into_iter();
    let reading = commands.filter(|words| words.first().is_some_and(|first| !HARMLESS.contains(&program(first))));
    // The line for another shell is one word, whose own commands are listed too.
    let is_wrapper = |words: &Vec<String>| words.get(1).is_some_and(|option| option == "-c" || option == "-lc");
    let words = reading.filter(|words| !is_wrapper(words)).flatten();
    words
        .filter(|word| word == SKILL_MD || word.contains(['/', '\\']))
        .map(|path| Mention::Path(folder.join(path)))
        .collect()
}
