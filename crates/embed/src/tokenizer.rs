//! Cuts text into a model's tokens. The vocabulary is a finite-state map, so it is searched without being loaded.

use std::collections::BTreeMap;

use ownedbytes::OwnedBytes;
use serde::Deserialize;
use skillhold_model::Result;
use tantivy_fst::{Map, MapBuilder, raw::Fst};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::{Family, failure};

/// The length that the models were trained on, or more than a request needs.
const MOST_TOKENS: usize = 128;
/// More than so many tokens ever stand for.
const MOST_CHARS: usize = 16 * MOST_TOKENS;
/// No piece of either vocabulary is longer.
const MOST_PIECE_CHARS: usize = 20;
/// BERT reads a longer word as unknown.
const MOST_WORD_CHARS: usize = 100;
/// Lower than that of any piece.
const UNKNOWN_SCORE: f32 = -30.0;

/// A token, and the logarithm of how likely it is.
#[derive(Debug, Clone, Copy)]
struct Piece {
    id: u32,
    score: f32,
}

/// The tokens that no text spells.
struct Markers {
    start: u32,
    end: u32,
    unknown: u32,
}

impl Family {
    fn markers(self) -> Markers {
        match self {
            Self::Bert => Markers { start: 101, end: 102, unknown: 100 },
            Self::XlmRoberta => Markers { start: 0, end: 2, unknown: 3 },
        }
    }
}

/// The map of the pieces in a `tokenizer.json`. It leaves the markers out, so that a text that has `</s>` stays text.
pub(crate) fn vocabulary(family: Family, json: &[u8]) -> Result<Vec<u8>> {
    #[derive(Deserialize)]
    struct File<V> {
        added_tokens: Vec<Added>,
        model: Model<V>,
    }
    #[derive(Deserialize)]
    struct Added {
        id: u32,
    }
    #[derive(Deserialize)]
    struct Model<V> {
        vocab: V,
    }
    let (markers, mut pieces): (_, Vec<_>) = match family {
        Family::Bert => {
            let file: File<BTreeMap<String, u32>> = serde_json::from_slice(json).map_err(failure)?;
            let pieces = file.model.vocab.into_iter().map(|(text, id)| (text, Piece { id, score: 0.0 }));
            (file.added_tokens, pieces.collect())
        }
        Family::XlmRoberta => {
            let file: File<Vec<(String, f32)>> = serde_json::from_slice(json).map_err(failure)?;
            let pieces = (0..).zip(file.model.vocab).map(|(id, (text, score))| (text, Piece { id, score }));
            (file.added_tokens, pieces.collect())
        }
    };
    pieces.retain(|(_, piece)| markers.iter().all(|marker| marker.id != piece.id));
    pieces.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    let packed = |piece: Piece| u64::from(piece.score.to_bits()) << 32 | u64::from(piece.id);
    let mut builder = MapBuilder::memory();
    builder.extend_iter(pieces.into_iter().map(|(text, piece)| (text, packed(piece)))).map_err(failure)?;
    builder.into_inner().map_err(failure)
}

pub(crate) struct Tokenizer {
    family: Family,
    pieces: Map<OwnedBytes>,
}

impl Tokenizer {
    pub(crate) fn new(family: Family, vocabulary: OwnedBytes) -> Result<Self> {
        Ok(Self { family, pieces: Fst::new(vocabulary).map_err(failure)?.into() })
    }

    /// The tokens of the start of `text`, between the two markers.
    pub(crate) fn tokens(&self, text: &str) -> Vec<u32> {
        let Markers { start, end, .. } = self.family.markers();
        let chars = text.chars().take(MOST_CHARS).filter(|c| c.is_whitespace() || !c.is_control());
        let is_bert = self.family == Family::Bert;
        let spaced = if is_bert { bert_words(chars) } else { chars.nfkc().collect() };
        let cut = |word| if is_bert { self.longest_pieces(word) } else { self.likeliest_pieces(word) };
        let pieces = spaced.split_whitespace().flat_map(cut);
        [start].into_iter().chain(pieces.take(MOST_TOKENS - 2)).chain([end]).collect()
    }

    fn piece(&self, text: &str) -> Option<Piece> {
        self.pieces.get(text).map(|packed| Piece { id: packed as u32, score: f32::from_bits((packed >> 32) as u32) })
    }

    /// WordPiece: from the left, the longest piece each time.
    fn longest_pieces(&self, word: &str) -> Vec<u32> {
        let mut tokens = Vec::new();
        let mut rest = word;
        while !rest.is_empty() {
            let mark = if tokens.is_empty() { "" } else { "##" };
            let known = |(head, tail)| Some((self.piece(&[mark, head].concat())?, tail));
            match splits(rest).into_iter().rev().find_map(known) {
                Some((piece, tail)) if word.chars().count() <= MOST_WORD_CHARS => {
                    tokens.push(piece.id);
                    rest = tail;
                }
                _ => return vec![self.family.markers().unknown],
            }
        }
        tokens
    }

    /// Unigram: the pieces whose scores have the highest sum.
    fn likeliest_pieces(&self, word: &str) -> Vec<u32> {
        let unknown = Piece { id: self.family.markers().unknown, score: UNKNOWN_SCORE };
        let word = format!("▁{word}");
        // For each length of what is left of the word: its best score, its first piece, and what that leaves.
        let mut best = BTreeMap::<usize, (f32, u32, usize)>::new();
        for rest in word.char_indices().rev().filter_map(|(at, _)| word.get(at..)) {
            let ways = splits(rest).into_iter().enumerate().filter_map(|(nth, (head, tail))| {
                let piece = self.piece(head).or((nth == 0).then_some(unknown))?;
                Some((piece.score + best.get(&tail.len()).map_or(0.0, |way| way.0), piece.id, tail.len()))
            });
            let way = ways.max_by(|a, b| a.0.total_cmp(&b.0));
            best.extend(way.map(|way| (rest.len(), way)));
        }
        let path = std::iter::successors(best.get(&word.len()), |(_, _, left)| best.get(left));
        let mut tokens = Vec::from_iter(path.map(|(_, id, _)| *id));
        tokens.dedup_by(|a, b| *a == unknown.id && *b == unknown.id);
        tokens
    }
}

/// Each way to take one piece from the start of `text`, shortest first.
fn splits(text: &str) -> Vec<(&str, &str)> {
    text.char_indices().take(MOST_PIECE_CHARS).map(|(at, c)| text.split_at(at + c.len_utf8())).collect()
}

/// In lower case and without accents, with each sign and each Chinese character as a word of its own.
fn bert_words(chars: impl Iterator<Item = char>) -> String {
    let mut text = String::new();
    for c in chars.nfd().filter(|c| !is_combining_mark(*c)).flat_map(char::to_lowercase) {
        match c.is_alphanumeric() && !('\u{3400}'..='\u{9fff}').contains(&c) {
            true => text.push(c),
            false => text.extend([' ', c, ' ']),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tokenizer(family: Family, vocab: serde_json::Value) -> Tokenizer {
        let file = json!({"added_tokens": [{"id": family.markers().end}], "model": {"vocab": vocab}}).to_string();
        Tokenizer::new(family, OwnedBytes::new(vocabulary(family, file.as_bytes()).unwrap())).unwrap()
    }

    #[test]
    fn word_pieces_are_the_longest_from_the_left() {
        let vocab = json!({"ca": 1, "cafe": 2, "##s": 3, "##fes": 4, "!": 5, "文": 6, "sep": 102});
        let bert = tokenizer(Family::Bert, vocab);
        assert_eq!(bert.tokens(" Cafés!文文\0 cafex sep"), [101, 2, 3, 5, 6, 6, 100, 100, 102]);
        assert_eq!(bert.tokens(&"ca ".repeat(500)), [&[101], &[1; MOST_TOKENS - 2][..], &[102]].concat());
    }

    #[test]
    fn unigram_pieces_are_the_likeliest_together() {
        let scores = [("▁", -1.0), ("▁ab", -2.0), ("</s>", 0.0), ("c", -9.0), ("▁a", -3.0), ("bc", -3.0), ("d", -1.0)];
        let mut vocab = scores.to_vec();
        vocab.insert(3, ("<unk>", 0.0));
        let unigram = tokenizer(Family::XlmRoberta, json!(vocab));
        assert_eq!(unigram.tokens("abc\n ａbd"), [0, 5, 6, 1, 7, 2]);
        assert_eq!(unigram.tokens("a</s>d"), [0, 5, 3, 7, 2]);
    }
}
