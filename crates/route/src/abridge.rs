//! Finds the ask in a long prompt, most of which is a pasted log, file or document.

use std::borrow::Cow;

use crate::terms::start;

/// A shorter prompt is read whole.
const LONG_BYTES: usize = 1200;
const STORY_BYTES: usize = 200;
/// About what a model reads.
const KEPT_BYTES: usize = 500;
const MOST_SENTENCE_CHARS: usize = 250;
/// The words of someone who asks for something.
const ASKING: [&str; 13] =
    ["i", "im", "me", "my", "please", "pls", "plz", "why", "how", "what", "help", "need", "want"];
const FAILING: [&str; 7] = ["error", "exception", "failed", "fatal", "panic", "panicked", "denied"];

/// All of a short `prompt`. Of a long one, the sentences that are likeliest to be its writer's own, in their order.
pub(crate) fn abridged(prompt: &str) -> Cow<'_, str> {
    if prompt.len() <= LONG_BYTES {
        return prompt.into();
    }
    let sentences = Vec::from_iter(sentences(prompt));
    let from_an_end = |at: usize| at.min(sentences.len() - 1 - at);
    let mut errors = 0;
    let mut chosen = Vec::new();
    for (at, sentence) in sentences.iter().enumerate() {
        let is_prose = is_prose(sentence);
        let is_first_error = errors == 0 && has_any(sentence, &FAILING);
        errors += usize::from(is_first_error);
        // People write before or after what they paste.
        if is_first_error || is_prose && (from_an_end(at) == 0 || has_any(sentence, &ASKING)) {
            chosen.push(at);
        }
    }
    if chosen.is_empty() {
        chosen.extend(0..sentences.len());
    }
    chosen.sort_by_key(|at| from_an_end(*at));
    let mut bytes = 0;
    chosen.retain(|at| {
        let has_room = bytes < KEPT_BYTES;
        bytes += sentences.get(*at).map_or(0, |sentence| sentence.len());
        has_room
    });
    chosen.sort_unstable();
    Vec::from_iter(chosen.into_iter().filter_map(|at| sentences.get(at).copied())).join("\n").into()
}

/// The last sentence of a request that tells a story first, since that is where people say what they want.
pub(crate) fn closing_sentence(request: &str) -> Option<&str> {
    sentences(request).skip(1).last().filter(|last| request.len() > STORY_BYTES && is_prose(last))
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.lines().flat_map(|line| line.split_inclusive(". ")).flat_map(|part| part.split_inclusive('。'));
    parts.map(|part| start(part.trim(), MOST_SENTENCE_CHARS)).filter(|part| part.chars().any(char::is_alphabetic))
}

/// Whether it is mostly letters, as code and logs are not.
fn is_prose(sentence: &str) -> bool {
    sentence.chars().filter(|c| c.is_alphabetic() || *c == ' ').count() * 5 >= sentence.chars().count() * 4
}

fn has_any(sentence: &str, words: &[&str]) -> bool {
    sentence
        .split(|c: char| !c.is_alphanumeric())
        .any(|word| words.iter().any(|known| word.eq_ignore_ascii_case(known)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ask_and_the_first_error_are_kept_wherever_the_paste_is() {
        let log = "12:00:01.337 [worker-7] GET /v1/items?page=12 -> 200 (18 ms)\n".repeat(40);
        let error = "12:00:02 [db] error 1213: deadlock";
        assert_eq!(abridged(&format!("fix the query\n{log}{error}\n{log}{error}")), format!("fix the query\n{error}"));
        assert_eq!(abridged(&format!("{log}\nchart this by hour\n")), "chart this by hour");
        assert_eq!(abridged(&format!("{log}why is the second slower\n{log}")), "why is the second slower");
        assert!(abridged(&log).len() < 2 * KEPT_BYTES && abridged(&log).starts_with("12:00:01"));
        assert_eq!(abridged(&"1 ".repeat(LONG_BYTES)), "");
        assert_eq!(abridged("short\n12:00"), "short\n12:00");
    }
}
