//! A version of a source as one run of words, in which a quotation is found without reading it all.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;
use skillhold_model::text::some_of;

use crate::markdown::slice;
use crate::source::SourceVersion;
use crate::words::folded;

/// In bytes. A shorter passage is simply read.
const LONG_PASSAGE: usize = 1 << 16;
/// By how many bytes the starts of words are sorted.
const KEY: usize = 48;

pub(super) struct Text {
    pub id: String,
    words: String,
    /// Each chunk's id and its bytes in `words`, in order.
    chunks: Vec<(String, Range<usize>)>,
    places: HashMap<String, usize>,
    /// The space before each word, in the order of what follows.
    starts: OnceLock<Vec<usize>>,
}

/// Some of a [`Text`].
pub(super) struct Passage<'a>(&'a Text, Range<usize>);

impl Text {
    pub(super) fn of(SourceVersion { id, chunks, .. }: SourceVersion) -> Self {
        let folded: Vec<String> = chunks.par_iter().map(|chunk| folded(&chunk.text)).collect();
        let mut text =
            Self { id, words: " ".into(), chunks: Vec::new(), places: HashMap::new(), starts: OnceLock::new() };
        for (chunk, words) in chunks.into_iter().zip(folded) {
            // Neighbours share the space between them.
            let start = text.words.len() - 1;
            text.words += words.trim_start();
            text.places.insert(chunk.id.clone(), text.chunks.len());
            text.chunks.push((chunk.id, start..text.words.len()));
        }
        text
    }

    pub(super) fn has_chunk(&self, id: &str) -> bool {
        self.places.contains_key(id)
    }

    pub(super) fn whole(&self) -> Passage<'_> {
        Passage(self, 0..self.words.len())
    }

    /// The words of `ids`. Chunks that follow each other make one passage, since a quotation may run across them.
    pub(super) fn passages(&self, ids: &[String]) -> Vec<Passage<'_>> {
        let places = Vec::from_iter(BTreeSet::from_iter(ids.iter().filter_map(|id| self.places.get(id).copied())));
        let run = |run: &[usize]| Some(self.chunks.get(*run.first()?)?.1.start..self.chunks.get(*run.last()?)?.1.end);
        places.chunk_by(|a, b| a + 1 == *b).filter_map(run).map(|span| Passage(self, span)).collect()
    }

    /// The chunks in which a quotation stands.
    pub(super) fn locate(&self, pieces: &[String]) -> Option<String> {
        let found = self.whole().find(pieces)?;
        let from = self.chunks.partition_point(|(_, span)| span.end <= found.start + 1);
        let inside = self.chunks.iter().skip(from).take_while(|(_, span)| span.start + 1 < found.end);
        Some(some_of(inside.map(|(id, _)| id), 4))
    }

    /// Where `piece`, which is folded, first stands within `span`.
    fn first(&self, piece: &str, span: Range<usize>) -> Option<usize> {
        if span.len() < LONG_PASSAGE {
            return Some(span.start + slice(&self.words, &span).find(piece)?);
        }
        let bytes = self.words.as_bytes();
        let after = |at: usize, most: usize| bytes.get(at..bytes.len().min(at + most)).unwrap_or_default();
        let starts = self.starts.get_or_init(|| {
            let mut starts = Vec::from_iter(self.words.match_indices(' ').map(|(at, _)| at));
            starts.sort_unstable_by_key(|at| after(*at, KEY));
            starts
        });
        let key = piece.as_bytes().get(..KEY).unwrap_or(piece.as_bytes());
        let from = starts.partition_point(|at| after(*at, key.len()) < key);
        let alike = starts.iter().skip(from).take_while(|at| after(**at, key.len()) == key).copied();
        let inside = alike.filter(|at| *at >= span.start && at + piece.len() <= span.end);
        inside.filter(|at| after(*at, piece.len()) == piece.as_bytes()).min()
    }
}

impl Passage<'_> {
    /// From the start of the first of `pieces` to the end of the last, if all stand here in order.
    fn find(&self, pieces: &[String]) -> Option<Range<usize>> {
        let mut found: Option<Range<usize>> = None;
        for piece in pieces {
            let start = self.0.first(piece, found.as_ref().map_or(self.1.start, |found| found.end - 1)..self.1.end)?;
            found = Some(found.map_or(start, |found| found.start)..start + piece.len());
        }
        found
    }

    pub(super) fn has(&self, pieces: &[String]) -> bool {
        self.find(pieces).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{FileTree, source};

    #[test]
    fn a_long_text_gives_the_places_that_reading_it_gives() {
        let book = String::from_iter((0..40_000_usize).map(|at| format!("w{} ", at * at % 1009 + at / 9000)));
        let id = "book".parse().unwrap();
        let tree =
            FileTree::default().with(&source::ingest(&FileTree::default(), &id, "a.txt", book.as_bytes()).unwrap().1);
        let text = Text::of(source::versions(&tree, "book").unwrap().remove(0));
        let words = Vec::from_iter(book.split(' '));
        for (at, length) in [(0, 1), (17, 3), (9001, 2), (20_000, 30), (39_990, 10)] {
            for piece in
                [folded(&words[at..at + length].join(" ")), folded(&(words[at..at + length].join(" ") + " no"))]
            {
                for from in [0, 50_001] {
                    let read = text.words[from..].find(&piece).map(|found| found + from);
                    assert_eq!(text.first(&piece, from..text.words.len()), read, "{piece}");
                }
            }
        }
        assert!(text.starts.get().is_some());
    }
}
