//! Shell commands in text that is not parsed whole: sentences, inline code, a Dockerfile, a block with no language.

use std::sync::LazyLock;

use regex_automata::meta::Regex;

use super::{Language, as_typed, read};
use crate::scan::{ScanState, Setting};
use crate::source::{SourceText, pattern};

const MOST_BYTES: usize = 4096;
/// A quoted command that comes right after one of these is not to be run.
const BANS: [&str; 7] = ["never run", "never use", "not run", "not use", "don't run", "don't use", "avoid"];

/// The programs that some rule or dependency starts from.
static LEADS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(?:curl|wget|iwr|irm|echo|printf|cat|base64|bash|sh|eval|nc|ncat|scp|tee|crontab",
        r"|pip3?|pipx|uvx?|npm|npx|pnpm|yarn|bunx?|python3?|node) ",
    ))
});

/// `text` starts on the file's line `first`.
pub(crate) fn scan(text: &str, first: usize, scan: &mut ScanState) {
    let source = SourceText::new(text);
    let mut done = 0;
    for lead in LEADS.find_iter(text) {
        if lead.start() < done {
            continue;
        }
        let before = source.before(lead.start());
        let rest = source.slice(lead.start()..text.floor_char_boundary(lead.start() + MOST_BYTES));
        let quote = ['`', '"'].into_iter().find(|mark| before.matches(*mark).count() % 2 == 1);
        let opening =
            quote.and_then(|mark| before.rsplit(mark).next()).filter(|inside| quote == Some('`') || inside.is_empty());
        let is_end = |(at, c): &(usize, char)| {
            (*c == '\n' || Some(*c) == quote) && !rest.get(..*at).is_some_and(|so_far| so_far.ends_with('\\'))
        };
        done = lead.start() + rest.char_indices().find(is_end).map_or(rest.len(), |(at, _)| at);
        let command = source.slice(lead.start() - opening.map_or(0, str::len)..done);
        let starts_line = ["", "$", "%", ">", "RUN", "run:", "sudo"].contains(&before.trim().trim_start_matches("- "));
        let lead_in = before.to_lowercase().replace('’', "'").replace(['*', '`'], "");
        if opening.is_some() && BANS.iter().any(|ban| lead_in.trim_end().ends_with(ban)) {
            continue;
        }
        // Most mentions of a program join it to nothing, and install nothing.
        if command.contains(['|', '>', '<', '(', '@', '=', '&', ';'])
            || [" install ", " add ", " i ", "x ", " -"].iter().any(|word| command.contains(word))
        {
            let setting = if opening.is_some() || starts_line { Setting::Mention } else { Setting::Prose };
            scan.turn_to(setting, first + source.line(lead.start()) - 1);
            // A table's cell escapes its pipes, and a sentence ends with a stop.
            read(Language::Shell, &as_typed(command.replace("\\|", "|").trim_end_matches(['.', ','])), scan);
        }
    }
}
