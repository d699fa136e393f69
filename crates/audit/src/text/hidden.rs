//! Characters that a person does not see, or that reorder what they see.

use std::collections::BTreeSet;

use skillhold_model::risk::Severity;
use skillhold_model::text::count;

use crate::AuditRule;
use crate::scan::ScanState;
use crate::source::SourceText;

const TAGS: u32 = 0xE0000;
/// Joiners and selectors come one or two at a time in emoji and in many scripts. This many in a row carry data.
const LONG_RUN: usize = 6;

fn is_tag(c: char) -> bool {
    ('\u{E0000}'..='\u{E007F}').contains(&c)
}

fn is_invisible(c: char) -> bool {
    let is_blank =
        matches!(c, '\u{AD}' | '\u{34F}' | '\u{115F}' | '\u{1160}' | '\u{180E}' | '\u{3164}' | '\u{FEFF}' | '\u{FFA0}');
    let is_selector = matches!(c, '\u{FE00}'..='\u{FE0F}' | '\u{E0100}'..='\u{E01EF}');
    let is_direction = matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    let is_zero_width = matches!(c, '\u{200B}'..='\u{200F}' | '\u{2060}'..='\u{2064}');
    is_tag(c) || is_direction || is_blank || is_selector || is_zero_width
}

/// Whether `text` has a character that a reader would not see, but for those that Persian and emoji need.
pub fn has_hidden_text(text: &str) -> bool {
    text.contains(|c: char| (is_invisible(c) || c.is_control()) && !matches!(c, '\u{200C}' | '\u{200D}' | '\u{FE0F}'))
}

pub(super) fn revealed(text: &str) -> String {
    text.chars()
        .map(|c| if is_invisible(c) || c.is_control() { c.escape_unicode().to_string() } else { c.to_string() })
        .collect()
}

pub(crate) fn scan(source: &SourceText<'_>, scan: &mut ScanState) {
    // Each starts with one of these bytes, which ASCII and most other scripts lack.
    let bytes = source.text.as_bytes();
    let starts = [[0xC2, 0xCD, 0xE1], [0xE2, 0xE3, 0xEF], [0xF3; 3]];
    let places = starts.into_iter().flat_map(|[a, b, c]| memchr::memchr3_iter(a, b, c, bytes));
    let places = places.filter(|at| source.slice(*at..bytes.len()).starts_with(is_invisible));
    for number in BTreeSet::from_iter(places.map(|at| source.line(at))) {
        let line = source.lines(number, number).trim_end_matches('\n');
        scan.at = (number, number);
        if let Some((severity, message)) = judged(&Vec::from_iter(line.chars())) {
            scan.flag_as(AuditRule::HiddenUnicode, severity, message, "");
        }
    }
}

fn judged(line: &[char]) -> Option<(Severity, String)> {
    let runs = Vec::from_iter(line.chunk_by(|a, b| is_invisible(*a) == is_invisible(*b)));
    let mut spelt = String::new();
    let mut longest = 0;
    let mut in_words = 0;
    for (at, run) in runs.iter().enumerate().filter(|(_, run)| run.iter().all(|c| is_invisible(*c))) {
        let before = at.checked_sub(1).and_then(|at| runs.get(at)?.last());
        let tags =
            String::from_iter(run.iter().filter(|c| is_tag(**c)).filter_map(|c| char::from_u32(u32::from(*c) - TAGS)));
        // The flags of England, Scotland and Wales are spelt in tags.
        if before == Some(&'\u{1F3F4}') && ["gbeng\x7f", "gbsct\x7f", "gbwls\x7f"].contains(&tags.as_str()) {
            continue;
        }
        spelt += &tags;
        longest = longest.max(run.len());
        let after = runs.get(at + 1).and_then(|run| run.first());
        let is_in_word = [before, after].iter().all(|c| c.is_some_and(char::is_ascii_alphanumeric));
        in_words += usize::from(is_in_word && *run != ['\u{AD}']);
    }
    let is_right_to_left =
        line.iter().any(|c| matches!(c, '\u{590}'..='\u{8FF}' | '\u{FB1D}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}'));
    let overrides = line.contains(&'\u{202E}') || line.contains(&'\u{202D}');
    Some(if !spelt.is_empty() {
        (Severity::High, format!("invisible tag characters spell “{}”", spelt.replace(char::is_control, "")))
    } else if overrides || (!is_right_to_left && line.iter().any(|c| matches!(c, '\u{202B}' | '\u{2067}'))) {
        (Severity::High, "a direction mark makes the line look other than it reads".into())
    } else if longest >= LONG_RUN {
        (Severity::High, format!("it has {longest} invisible characters in a row"))
    } else if in_words > 0 {
        (Severity::Medium, format!("an invisible character splits {}", count(in_words, "word")))
    } else {
        return None;
    })
}

#[test]
fn every_invisible_character_is_searched_for() {
    for c in ('\0'..=char::MAX).filter(|c| is_invisible(*c)) {
        let (text, mut state) = (format!("a\n{}", c.to_string().repeat(LONG_RUN)), ScanState::default());
        scan(&SourceText::new(&text), &mut state);
        assert!(state.notices.contains_key(&(2, AuditRule::HiddenUnicode, 0)), "{c:?}");
    }
}
