//! Words in any script, for comparing texts. Chinese and Japanese have no spaces, so each character is one.

use unicode_normalization::UnicodeNormalization;

pub(crate) fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{2ffff}')
}

/// The words of `text` in lower case, with a space before and after each. Punctuation, white space and
/// typography are gone, so that `contains` finds whole words however they were set.
pub(crate) fn folded(text: &str) -> String {
    let mut words = String::with_capacity(text.len() + 2);
    words.push(' ');
    let mut take = |c: char| match c {
        '\'' | '’' | '\u{ad}' | '\u{200b}' => {}
        c if is_ideograph(c) => words.extend((!words.ends_with(' ')).then_some(' ').into_iter().chain([c, ' '])),
        c if c.is_alphanumeric() => words.extend(c.to_lowercase()),
        _ => words.extend((!words.ends_with(' ')).then_some(' ')),
    };
    if text.is_ascii() {
        text.chars().for_each(&mut take)
    } else {
        text.nfkc().for_each(&mut take)
    }
    take(' ');
    words
}

/// How many words `text` has as people count them, and how many Chinese characters.
pub(crate) fn counted(text: &str) -> (usize, usize) {
    let words = text.split(|c: char| c.is_whitespace() || is_ideograph(c) || "—，。、；：".contains(c));
    (
        words.filter(|word| word.contains(char::is_alphanumeric)).count(),
        text.chars().filter(|c| is_ideograph(*c)).count(),
    )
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
    let (mut spans, mut rest) = (Vec::new(), text);
    while let Some((at, mark)) = rest.char_indices().find(|(_, c)| "\"“「«".contains(*c)) {
        let closes = |c| matches!((mark, c), ('"', '"') | ('“', '”') | ('「', '」') | ('«', '»'));
        let Some((inside, after)) = rest.split_at(at + mark.len_utf8()).1.split_once(closes) else { break };
        spans.push(inside);
        rest = after;
    }
    spans
}
