//! The guards that code has before a risky line. They are told by their text, which is alike in every language.

use std::sync::LazyLock;

use regex_automata::meta::Regex;

use crate::source::{SourceText, pattern};

/// A question for the user, or an option that they must give.
static QUESTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\[y/n\]|\(y(?:es)?/no?\)|are you sure|type .{1,40} to (?:confirm|continue|proceed)",
        r"|shouldprocess|shouldcontinue",
        r"|(?:\bread -\w*p|\bread -r -p|\binput\(|read-host|\.question\().*(?:\?|confirm|continue|proceed)",
        r"|\bconfirm\w*\(|^\s*(?:if !? ?)?confirm\b|(?:\bif\b|\[).*(?:\$\{?|\.|\(|\x22--|'--)(?:confirm(?:ed)?|yes)\b",
    ))
});
const CHECKS: [&str; 16] = [
    ":?",
    "-z ",
    "-n ",
    "-d ",
    "-e ",
    "if not ",
    "if (!",
    "if (-not",
    "if(!",
    "assert",
    "isnullor",
    "test-path",
    "=~",
    "== \"\"",
    "= \"\" ]",
    "ifndef",
];

pub(super) fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    ["//", "# ", "##", "* ", "/*", "-- "].iter().any(|mark| line.starts_with(mark))
}

pub(super) fn asks_in(code: &str) -> bool {
    code.lines().any(|line| !is_comment(line) && QUESTION.is_match(line))
}

/// A function is often defined above the question that guards its call, so some lines below count too.
pub(super) fn asks_before(source: &SourceText<'_>, line: usize) -> bool {
    let is_in_function = source.lines(line, line).starts_with([' ', '\t']);
    asks_in(source.lines(line.saturating_sub(60).max(1), if is_in_function { line + 40 } else { line }))
}

/// Whether one of `variables` is tested for being empty before `line`. On a page, one that an earlier block sets counts
/// as set.
pub(super) fn checks(source: &SourceText<'_>, line: usize, variables: &str, is_page: bool) -> bool {
    let is_in = |text: &str, name: &str| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word.eq_ignore_ascii_case(name))
    };
    let guards = |text: &str, name: &str| {
        let name = name.trim_start_matches('$');
        let lower = text.to_lowercase();
        let counts_arguments = name.parse::<u8>().is_ok() && text.contains("$#");
        let is_set =
            is_page && text.split_once('=').is_some_and(|(own, value)| own.trim() == name && !value.contains("$1"));
        let stops = text.contains("|| exit") && text.contains(&format!("{name}="));
        // The line that deletes has options of its own.
        let tests = lower
            .split("rm -")
            .next()
            .is_some_and(|start| is_in(start, name) && CHECKS.iter().any(|check| start.contains(check)));
        counts_arguments || is_set || stops || tests
    };
    let mut before = source.lines(1, line).lines().filter(|text| !is_comment(text));
    before.any(|text| variables.split(' ').any(|name| guards(text, name)))
}
