//! Groups passages into chunks. Where one ends depends on the words there and not on how much came
//! before, so an edit changes the chunks around it and no others.

use std::collections::HashMap;

use skillhold_model::Digest;

use super::{Chunk, Passage, Unit};
use crate::words::{folded, sentences};

/// In bytes. Past the least, a chunk ends on average after this much more.
const LEAST: usize = 500;
const USUAL_MORE: usize = 1000;
const MOST: usize = 4000;

pub(super) fn of(passages: Vec<Passage>, unit: Unit) -> Vec<Chunk> {
    let mut chunks = Vec::new();
    let mut open = None::<Passage>;
    let mut seen = HashMap::new();
    let mut close = |Passage { section, span, text }: Passage| {
        let digest = format!("{:.10}", Digest::of(folded(&text)));
        let times = *seen.entry(digest.clone()).and_modify(|times| *times += 1).or_insert(1);
        let id = if times == 1 { format!("c-{digest}") } else { format!("c-{digest}-{times}") };
        let place = location(span, unit);
        let location = if section.is_empty() { place } else { format!("{section}, {place}") };
        chunks.push(Chunk { id, location, text: text.trim().to_owned() });
    };
    for passage in passages.iter().filter(|passage| passage.text.contains(char::is_alphanumeric)) {
        let pieces = if passage.text.len() > MOST / 2 { pieces(&passage.text) } else { vec![passage.text.as_str()] };
        for (at, piece) in pieces.into_iter().enumerate() {
            open.take_if(|open| open.section != passage.section || open.text.len() + piece.len() > MOST)
                .map(&mut close);
            let start = || Passage { section: passage.section.clone(), span: passage.span, text: String::new() };
            let chunk = open.get_or_insert_with(start);
            let gap = if matches!(unit, Unit::Second) { " " } else { "\n\n" };
            chunk.text.extend([if at == 0 { gap } else { "" }, piece]);
            chunk.span.1 = passage.span.1;
            open.take_if(|open| open.text.len() >= LEAST && is_boundary(piece)).map(&mut close);
        }
    }
    open.map(&mut close);
    chunks
}

/// The sentences of a long passage, or where it has none, its words or characters.
fn pieces(text: &str) -> Vec<&str> {
    let finer = |piece| -> Vec<&str> {
        let piece: &str = piece;
        if piece.len() > MOST / 2 {
            piece.split_inclusive(|c: char| !c.is_ascii_alphanumeric()).collect()
        } else {
            vec![piece]
        }
    };
    sentences(text).flat_map(finer).collect()
}

/// True with a probability proportional to the length of `piece`, and always the same for the same words.
fn is_boundary(piece: &str) -> bool {
    let words = folded(piece);
    usize::from_str_radix(&format!("{:.7}", Digest::of(&words)), 16).is_ok_and(|hash| hash % USUAL_MORE < words.len())
}

fn location((start, end): (u64, u64), unit: Unit) -> String {
    let time = |seconds: u64| format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    match unit {
        Unit::Second => format!("{}-{}", time(start), time(end)),
        Unit::Line if start == end => format!("line {start}"),
        Unit::Line => format!("lines {start}-{end}"),
        Unit::Paragraph if start == end => format!("paragraph {start}"),
        Unit::Paragraph => format!("paragraphs {start}-{end}"),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::source::prose;

    #[test]
    fn an_edit_changes_the_chunks_around_it_and_no_others() {
        let paragraph = |n: usize| format!("Paragraph {n} says{}.", " a little more".repeat(n * 7 % 23));
        for gap in ["\n\n", "\n", " "] {
            let ids = |numbers: &[usize]| {
                let text = Vec::from_iter(numbers.iter().copied().map(paragraph)).join(gap);
                let chunks = of(prose::text(&text), Unit::Line);
                assert_eq!(folded(&Vec::from_iter(chunks.iter().map(|chunk| &*chunk.text)).join(" ")), folded(&text));
                assert!(chunks.iter().all(|chunk| chunk.text.len() <= MOST));
                HashSet::<String>::from_iter(chunks.into_iter().map(|chunk| chunk.id))
            };
            let all = Vec::from_iter(0..400);
            let before = ids(&all);
            for at in [0, 77, 200, 399] {
                let after = ids(&[&all[..at], &[1000], &all[at..]].concat());
                assert!(before.len() > 30 && before.difference(&after).count() <= 3, "{gap:?} {at}");
            }
        }
    }
}
