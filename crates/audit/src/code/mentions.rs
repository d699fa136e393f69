//! Shell commands in text that is not parsed whole: sentences, inline code, a Dockerfile, a block with no language.

use std::sync::LazyLock;

use regex_automata::meta::Regex;

use super::{Language, as_typed, hazards, read};
use crate::scan::{ScanState, Setting};
use crate::source::{SourceText, pattern};

const MOST_BYTES: usize = 4096;
const SHORT_LINE_BYTES: usize = 400;
/// A quoted command that comes right after one of these is not to be run.
const BANS: [&str; 7] = ["never run", "never use", "not run", "not use", "don't run", "don't use", "avoid"];

/// The programs that some rule or dependency starts from.
static LEADS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(?:curl|wget|iwr|irm|echo|printf|cat|base64|bash|sh|eval|nc|ncat|scp|tee|crontab",
        r"|pip3?|pipx|uvx?|npm|npx|pnpm|yarn|bunx?|python3?|node) ",
    ))
});

/// Beside the programs of the table of hazards: those that are careless by what they are given, each with the texts
/// of which its line must then have one.
const OTHERS: [(&str, &[&str]); 12] = [
    ("rm|find", &["$", "~", " /", ".git"]),
    ("chmod", &["7", "6", "+"]),
    ("echo|printenv", &["$", "_"]),
    ("cat", &[".env", "~/", "$HOME"]),
    ("env|printenv|history|tar|zip|yes", &["|", "&&"]),
    ("cd", &["&&", "~", "$HOME"]),
    ("python|python3", &["http.server"]),
    ("psql|mysql|sqlite3|mongosh|sqlcmd", &["\"", "'"]),
    ("http-server|serve", &["~", "$HOME"]),
    ("gh|aws|gsutil|rclone", &["gist", " cp ", " sync ", " copy "]),
    ("export", &["NODE_TLS", "GIT_SSL"]),
    ("Remove-Item|Get-ChildItem|iex|Invoke-Expression|Invoke-WebRequest|Invoke-RestMethod", &["$", "env:", "http"]),
];

static CARELESS_LEADS: LazyLock<Regex> = LazyLock::new(|| {
    let mut programs = Vec::from_iter(hazards::programs().chain(OTHERS.map(|(programs, _)| programs)));
    programs.sort_unstable();
    // PowerShell's names are the ones with capitals.
    let spelt =
        programs.into_iter().map(|name| if name.contains('-') { format!("(?i:{name})") } else { name.to_owned() });
    pattern(&format!(r"\b(?:{}) ", Vec::from_iter(spelt).join("|")))
});

/// `text` starts on the file's line `first`.
pub(crate) fn scan(text: &str, first: usize, scan: &mut ScanState) {
    let source = SourceText::new(text);
    scan.folder = None;
    // Most mentions of a program join it to nothing, and install nothing.
    let is_joined = |command: &str, _: &str| {
        command.contains(['|', '>', '<', '(', '@', '=', '&', ';'])
            || [" install ", " add ", " i ", "x ", " -"].iter().any(|word| command.contains(word))
    };
    commands(&source, first, (&LEADS, is_joined), scan);
    let may_be_careless = |_: &str, own: &str| {
        let program = own.split(' ').next().unwrap_or(own);
        let mut others = OTHERS.iter().filter(|(programs, _)| programs.split('|').any(|other| other == program));
        others.any(|(_, marks)| marks.iter().any(|mark| own.contains(mark))) || hazards::may_be_in(own)
    };
    // A line may be read both times.
    let dependencies = scan.dependencies.len();
    commands(&source, first, (&CARELESS_LEADS, may_be_careless), scan);
    scan.dependencies.truncate(dependencies);
}

/// `is_telling` is given each command, whole and from its lead on, and says whether to parse it.
fn commands(
    source: &SourceText<'_>,
    first: usize,
    (leads, is_telling): (&Regex, fn(&str, &str) -> bool),
    scan: &mut ScanState,
) {
    let text = source.text;
    let mut done = 0;
    for lead in leads.find_iter(text) {
        if lead.start() < done {
            continue;
        }
        let before = source.before(lead.start());
        let rest = source.slice(lead.start()..text.floor_char_boundary(lead.start() + MOST_BYTES));
        let quote = ['`', '"'].into_iter().find(|mark| before.matches(*mark).count() % 2 == 1);
        let opening =
            quote.and_then(|mark| before.rsplit(mark).next()).filter(|inside| quote == Some('`') || inside.is_empty());
        let mut ends = memchr::memchr2_iter(b'\n', quote.map_or(b'\n', |mark| mark as u8), rest.as_bytes());
        let end = ends.find(|at| !rest.get(..*at).is_some_and(|so_far| so_far.ends_with('\\'))).unwrap_or(rest.len());
        let own = source.slice(lead.start()..lead.start() + end);
        let command = source.slice(lead.start() - opening.map_or(0, str::len)..lead.start() + end);
        if !is_telling(command, own) {
            // The rest of a short line may have another command, and that of a long one is not searched anew for each.
            done = if end > SHORT_LINE_BYTES { lead.start() + end } else { done };
            continue;
        }
        done = lead.start() + end;
        let starts_line = ["", "$", "%", ">", "RUN", "run:", "sudo"].contains(&before.trim().trim_start_matches("- "));
        let lead_in = before.to_lowercase().replace('’', "'").replace(['*', '`'], "");
        if opening.is_some() && BANS.iter().any(|ban| lead_in.trim_end().ends_with(ban)) {
            continue;
        }
        let setting = if opening.is_some() || starts_line { Setting::Mention } else { Setting::Prose };
        scan.turn_to(setting, first + source.line(lead.start()) - 1);
        scan.quoted = command.lines().next().unwrap_or_default().to_owned();
        let is_cmdlet = own.starts_with(char::is_uppercase) || own.starts_with("iex");
        // A table's cell escapes its pipes, and a sentence ends with a stop.
        let typed = command.replace("\\|", "|");
        let typed =
            if opening.is_some() && typed.ends_with(" .") { &typed } else { typed.trim_end_matches(['.', ',']) };
        read(if is_cmdlet { Language::PowerShell } else { Language::Shell }, &as_typed(typed), scan);
    }
}
