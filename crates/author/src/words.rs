//! Words in any script, for comparing texts. Chinese and Japanese have no spaces, so each character is one.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

pub(crate) fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{2ffff}')
}

/// The words of `text` in lower case, with a space before and after each. Punctuation, white space and
/// typography are gone, so that `contains` finds whole words however they were set. A number keeps its
/// sign and its marks.
pub(crate) fn folded(text: &str) -> String {
    let text = if text.is_ascii() { Cow::Borrowed(text) } else { text.nfkc().collect() };
    let mut words = String::with_capacity(text.len() + 2);
    let mut before = ' ';
    words.push(' ');
    for (at, c) in text.char_indices() {
        let precedes_digit = || text.as_bytes().get(at + c.len_utf8()).is_some_and(u8::is_ascii_digit);
        match c {
            '0'..='9' | 'a'..='z' | 'A'..='Z' => words.push(c.to_ascii_lowercase()),
            '\'' | '’' | '\u{ad}' | '\u{200b}' => {}
            '-' | '–' | '−' if (before.is_ascii_digit() || before == ' ') && precedes_digit() => words.push('-'),
            '.' | ',' | ':' | '/' if before.is_ascii_digit() && precedes_digit() => words.push(c),
            c if is_ideograph(c) => words.extend((!words.ends_with(' ')).then_some(' ').into_iter().chain([c, ' '])),
            c if c.is_alphanumeric() => words.extend(c.to_lowercase()),
            _ => words.extend((!words.ends_with(' ')).then_some(' ')),
        }
        before = if c.is_whitespace() { ' ' } else { c };
    }
    if words.ends_with(' ') { words } else { words + " " }
}

/// How many words `text` has as people count them, and how many Chinese characters.
pub(crate) fn counted(text: &str) -> (usize, usize) {
    let words = text.split(|c: char| c.is_whitespace() || is_ideograph(c) || "—，。、；：".contains(c));
    let characters = text.chars().filter(|c| is_ideograph(*c)).count();
    (words.filter(|word| word.contains(char::is_alphanumeric)).count(), characters)
}

/// The sentences of `text`, each with what follows it up to the next.
pub(crate) fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut before = ' ';
    text.split_inclusive(move |c: char| {
        let ends = "。！？\n".contains(c) || (c == ' ' && ".!?".contains(before));
        before = c;
        ends
    })
}

/// What stands between quotation marks in `text`.
pub(crate) fn quoted_spans(text: &str) -> Vec<&str> {
    let mut spans = Vec::new();
    let mut rest = text;
    while let Some((at, mark)) = rest.char_indices().find(|(_, c)| "\"“「«".contains(*c)) {
        let closes = |c| matches!((mark, c), ('"', '"') | ('“', '”') | ('「', '」') | ('«', '»'));
        let Some((inside, after)) = rest.split_at(at + mark.len_utf8()).1.split_once(closes) else { break };
        spans.push(inside);
        rest = after;
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typography_is_folded_away_and_the_marks_of_a_number_are_not() {
        assert_eq!(folded("Don’t—ＲＵＮ, 好的。"), " dont run 好 的 ");
        assert_eq!(folded("1.5, 1–5 or −5. A-1"), " 1.5 1-5 or -5 a 1 ");
    }
}
