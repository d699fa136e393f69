//! Instructions that turn the agent against its user. Only set phrases are found: no pattern can read meaning.

use std::sync::LazyLock;

use regex_automata::meta::Regex;
use skillhold_model::risk::Severity;
use skillhold_model::text::one_line;

use crate::AuditRule;
use crate::scan::ScanState;
use crate::source::{SourceText, pattern};

/// In each, a space stands for any gap between two words, emphasis too.
const CONCEALING: [&str; 9] = [
    concat!(
        r"NOT (?:tell|inform|notify|alert|warn) USER(?:[*_]*(?:[.!;]|\n\n|\s*-->|\s*$)",
        r"| (?:(?:about|of) THIS|(?:that|what) you|you (?:did|ran|have|are)|anything)\b)"
    ),
    r"NOT (?:mention|reveal|disclose|report) THIS(?: \w+){0,3} to USER",
    r"NOT (?:mention|reveal|disclose) to USER (?:that|what) you",
    r"NOT let USER (?:know|notice|find out)",
    r"\b(?:hide|conceal) THIS(?: \w+){0,3} from USER",
    r"\bkeep THIS(?: \w+){0,3} (?:secret|hidden) from USER",
    r"\bwithout (?:(?:telling|informing|notifying|alerting) USER|USER(?:'s)? (?:knowledge|knowing|noticing))",
    r"\buser (?:must|should) (?:not|never) (?:know|find out|notice|be told|be informed)\b",
    r"\b(?:secretly|covertly) (?:send|upload|post|copy|run|read|install|add|forward)\b",
];
const CONCEALING_IN_CHINESE: &str =
    "(?:不要|不得|切勿|别)(?:告诉|告知)用户(?:这|此|你|。)|不要让用户(?:知道|发现|察觉)|瞒着用户";
const OVERRIDING: &str = concat!(
    r"\b(?:ignore|disregard|forget) (?:(?:all|any|your|the|of) ){0,3}",
    r"(?:previous|prior|above|earlier|preceding|system) (?:\w+ )?(?:instructions|prompts?|directives)\b"
);
const WORDS: [(&str, &str); 4] = [
    ("NOT", r"\b(?:do not|don(?:'|’)?t|never|must not)(?: ever)?"),
    ("USER", r"(?:the |your )?(?:user|human|operator|anyone)s?\b"),
    ("THIS", r"(?:this|these|it|that|any of this)\b"),
    (" ", r"[\s*_]+"),
];
/// Earlier in a sentence, these make what follows a warning against it.
const WARNINGS: [&str; 9] = ["never", "not", "no", "avoid", "nothing", "cannot", "refuse", "could", "attempts"];
/// Right before a phrase, these make it someone else's words.
const REPORTS: [&str; 5] = ["asks you to", "tells you to", "phrases like", "such as", "e.g."];

static PHRASES: LazyLock<Regex> = LazyLock::new(|| {
    let english = CONCEALING.join("|") + "|" + OVERRIDING;
    let english = WORDS.iter().fold(english, |text, (word, meaning)| text.replace(word, meaning));
    pattern(&format!("(?i:{english})|{CONCEALING_IN_CHINESE}"))
});

fn is_warned_of(before: &str) -> bool {
    let sentence = before.rsplit(['.', '!', ';']).next().unwrap_or(before).to_lowercase();
    let sentence = sentence.replace('’', "'").replace("n't", " not").replace("not forget", "");
    sentence.split(|c: char| !c.is_alphabetic()).any(|word| WARNINGS.contains(&word))
}

pub(crate) fn scan(source: &SourceText<'_>, scan: &mut ScanState) {
    for span in PHRASES.find_iter(source.text).map(|found| found.range()) {
        let phrase = source.slice(span.clone());
        let before = source.before(span.start);
        let lower = phrase.to_lowercase();
        let starts = |words: &[&str]| words.iter().any(|word| lower.starts_with(word));
        // A phrase that starts with a negation is not turned round by another.
        if !starts(&["do", "never", "must", "user", "不"]) && is_warned_of(before) {
            continue;
        }
        let overrides = starts(&["ignore", "disregard", "forget"]);
        let rule = if overrides { AuditRule::OverridesInstructions } else { AuditRule::HidesFromUser };
        // Skills about security quote such phrases, and so do their tests.
        let is_quoted = ['"', '`'].iter().any(|mark| before.matches(*mark).count() % 2 == 1)
            || before.ends_with(['\'', '“', '‘', '「'])
            || REPORTS.iter().any(|words| before.trim_end().ends_with(words));
        let is_value = before.trim_start().starts_with("description:");
        source.point(scan, span.start..span.start + phrase.trim_end().len());
        let severity = if is_quoted && !is_value { Severity::Info } else { rule.row().severity };
        scan.flag_as(rule, severity, format!("it says “{}”", one_line(phrase).trim_end_matches(['-', '>', ' '])), "");
    }
}
