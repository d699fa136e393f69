//! Commands and methods that are a finding by their words alone.

mod table;

use std::collections::HashMap;
use std::sync::LazyLock;

use skillhold_model::risk::Severity;

use self::table::{HAZARDS, METHODS};
use crate::AuditRule;
use crate::scan::ScanState;
use crate::value::Value;

/// One spelling of a hazard: its programs, and the words that their arguments must have, in any order.
///
/// `a|b` is either word, and `!a|b` is neither. A `*` stands for any text, `-f` is also found in `-uf`, and
/// `--pid=host` also as two words. Case counts only in an option of one letter.
type Spelling = (Severity, &'static str, &'static str);

struct Hazard {
    rule: AuditRule,
    /// What the command does.
    effect: &'static str,
    spellings: &'static [Spelling],
}

/// With one of these, a command only says what it would do.
const REHEARSALS: &str = "--dry-run*|--dryrun|-whatif|--help|-confirm";

static BY_PROGRAM: LazyLock<HashMap<&str, Vec<(&Hazard, &Spelling)>>> = LazyLock::new(|| {
    let mut index = HashMap::<_, Vec<_>>::new();
    for hazard in HAZARDS {
        for spelling in hazard.spellings {
            spelling.1.split('|').for_each(|program| index.entry(program).or_default().push((hazard, spelling)));
        }
    }
    index
});

pub(super) fn programs() -> impl Iterator<Item = &'static str> {
    BY_PROGRAM.keys().copied()
}

pub(super) fn methods() -> impl Iterator<Item = &'static str> {
    METHODS.iter().flat_map(|(.., names)| names.iter().copied())
}

fn is_like(word: &str, wanted: &str) -> bool {
    if let [b'-', letter] = wanted.as_bytes() {
        let is_cluster = |letters: &str| letters.len() <= 4 && letters.bytes().all(|byte| byte.is_ascii_alphabetic());
        return word
            .strip_prefix('-')
            .is_some_and(|letters| letters.as_bytes().contains(letter) && is_cluster(letters));
    }
    let same = |part: Option<&str>, wanted: &str| part.is_some_and(|part| part.eq_ignore_ascii_case(wanted));
    match wanted.split_once('*') {
        None => word.eq_ignore_ascii_case(wanted),
        Some(("", middle)) if let Some(middle) = middle.strip_suffix('*') => word.to_lowercase().contains(middle),
        Some((start, end)) => {
            word.len() >= start.len() + end.len()
                && same(word.get(..start.len()), start)
                && same(word.get(word.len() - end.len()..), end)
        }
    }
}

fn has_any(words: &[&str], choices: &str) -> bool {
    choices.split('|').any(|wanted| {
        words.iter().any(|word| is_like(word, wanted))
            || wanted.split_once('=').is_some_and(|(option, value)| {
                words.array_windows().any(|[first, second]| is_like(first, option) && is_like(second, value))
            })
    })
}

fn matching<'a>(program: &str, words: &'a [&str]) -> impl Iterator<Item = (&'static Hazard, Severity)> + 'a {
    let is_met = |term: &str| term.strip_prefix('!').map_or_else(|| has_any(words, term), |not| !has_any(words, not));
    let known = BY_PROGRAM.get(program).into_iter().flatten();
    let found =
        known.filter(move |(_, (.., terms))| terms.split_whitespace().all(is_met) && !has_any(words, REHEARSALS));
    found.map(|(hazard, (severity, ..))| (*hazard, *severity))
}

/// Whether a line that has not been parsed could be one. It saves parsing each mention of `git`.
pub(super) fn may_be_in(line: &str) -> bool {
    let words = Vec::from_iter(line.split_whitespace().map(|word| word.trim_matches(['"', '\'', '`', ',', ';', ')'])));
    let last = words.last().map(|word| word.trim_end_matches('.'));
    let words = Vec::from_iter(words.iter().copied().chain(last));
    words.split_first().is_some_and(|(program, rest)| matching(&program.to_lowercase(), rest).next().is_some())
}

pub(super) fn check_command(scan: &mut ScanState, program: &str, arguments: &[Value]) {
    let program = program.trim_end_matches(".exe").to_lowercase();
    if BY_PROGRAM.contains_key(program.as_str()) {
        let words = Vec::from_iter(arguments.iter().map(|word| word.text.trim_end_matches(',')));
        for (hazard, severity) in matching(&program, &words) {
            scan.flag_as(hazard.rule, severity, format!("`{program}` {}", hazard.effect), "");
        }
    }
}

/// A method of some library's client is called.
pub(super) fn check_method(scan: &mut ScanState, method: &str, arguments: &[Value]) {
    let is_unfiltered = || arguments.iter().all(|filter| filter.items.is_empty() && !filter.is_open());
    let known = METHODS.iter().find(|(.., names)| names.contains(&method));
    if let Some((rule, effect, _)) = known.filter(|_| !method.ends_with("any") || is_unfiltered()) {
        scan.flag_as(*rule, Severity::Medium, format!("`{method}` {effect}"), "");
    }
}
