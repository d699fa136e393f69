//! Text as terms. A request is only ever text: no character in it is an operator.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{IsNormalized, UnicodeNormalization, char::is_combining_mark, is_nfkc_quick};

/// Words that say nothing of the task: English grammar, and the manners of asking.
const STOP_WORDS: &str = "
    a about above after again all also am an and any are aren as at be because been before being below between both but
    by can could d did didn do does doesn doing don down during each few for from further had has have having he her
    here hers him his how i if in into is isn it its itself just ll m me more most my myself no nor not of off on once
    only or other our ours out over own re s same she should so some such t than that the their theirs them then there
    these they this those through to too under until up us ve very was we were what when where which while who whom why
    will with would you your yours
    able assist find get give hello help hey hi know let like looking make need please provide show tell thank thanks
    use using want way";
/// The characters of Chinese grammar. They also stand in real words, so they weigh less and are not dropped.
const FUNCTION_CHARACTERS: &str =
    "我你您他她它们的了吗呢吧啊呀是在有和与就都也很太还这那个么怎什请帮想要不但该把被给一下";
const PREFIX_CHARS: usize = 4;
/// A longer run is a hash or an encoded file.
const MOST_WORD_BYTES: usize = 64;

/// Chinese, Japanese and Korean, whose words are not set apart by spaces.
pub(crate) fn is_cjk(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

pub(crate) fn function_characters(term: &str) -> usize {
    term.chars().filter(|c| !c.is_ascii() && FUNCTION_CHARACTERS.contains(*c)).count()
}

/// The three ways in which text is cut into terms.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Cut {
    /// Each word's stem. In CJK text, each character and each two.
    Words,
    /// Each word's first letters, which join forms that a stemmer leaves apart. In CJK text, each character.
    Prefixes,
    /// The stems of each two words in a row.
    Pairs,
}

#[derive(Debug)]
enum Piece {
    Word { text: String, stem: String },
    Cjk(String),
}

pub(crate) fn stem(word: &str) -> Cow<'_, str> {
    Stemmer::create(Algorithm::English).stem(word)
}

pub(crate) fn is_stop_word(word: &str) -> bool {
    static STOP: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split_whitespace().collect());
    STOP.contains(word)
}

/// A text without its case, its punctuation and its stop words.
#[derive(Debug, Default)]
pub(crate) struct Text {
    pieces: Vec<Piece>,
    pub stop_words: usize,
}

impl Text {
    pub(crate) fn of(text: &str) -> Self {
        let is_plain = text.is_ascii() || is_nfkc_quick(text.chars()) == IsNormalized::Yes;
        let folded = if is_plain { text.to_lowercase() } else { text.nfkc().collect::<String>().to_lowercase() };
        let mut cut = Self::default();
        for run in runs(&folded) {
            if run.starts_with(is_cjk) {
                cut.pieces.push(Piece::Cjk(run.to_owned()));
            } else if is_stop_word(run) {
                cut.stop_words += 1;
            } else if run.len() <= MOST_WORD_BYTES {
                let text = singular_acronym(run);
                cut.pieces.push(Piece::Word { text: text.to_owned(), stem: stem(text).into_owned() });
            }
        }
        cut
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub(crate) fn only_cjk(mut self) -> Self {
        self.pieces.retain(|piece| matches!(piece, Piece::Cjk(_)));
        self
    }

    pub(crate) fn has_cjk(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Cjk(_)))
    }

    /// Whether it has more CJK characters than words.
    pub(crate) fn is_mostly_cjk(&self) -> bool {
        let characters =
            self.pieces.iter().map(|piece| if let Piece::Cjk(run) = piece { run.chars().count() } else { 0 });
        characters.sum::<usize>() > self.words().count() + self.stop_words
    }

    /// Whether most of its words are in other letters than Latin ones.
    pub(crate) fn is_mostly_other_script(&self) -> bool {
        let is_latin = |word: &str| word.chars().all(|c| c < '\u{250}');
        self.words().filter(|(text, _)| !is_latin(text)).count() * 2 > self.words().count() + self.stop_words
    }

    pub(crate) fn words(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pieces
            .iter()
            .filter_map(|piece| if let Piece::Word { text, stem } = piece { Some((&**text, &**stem)) } else { None })
    }

    /// Gives `take` each term, which has no white space, and the words that it stands for.
    pub(crate) fn each_term<'a>(&'a self, cut: Cut, mut take: impl FnMut(Cow<'a, str>, &[&'a str])) {
        if let Cut::Pairs = cut {
            let pairs = self.words().zip(self.words().skip(1));
            return pairs
                .for_each(|((one, first), (other, second))| take([first, second].join("_").into(), &[one, other]));
        }
        for piece in &self.pieces {
            match (piece, cut) {
                (Piece::Word { text, stem }, Cut::Words) => take(stem.into(), &[text]),
                (Piece::Word { text, .. }, _) => take(start(text, PREFIX_CHARS).into(), &[text]),
                (Piece::Cjk(run), _) => {
                    for rest in run.char_indices().filter_map(|(at, _)| run.get(at..)) {
                        let one = start(rest, 1);
                        let two = start(rest, 2);
                        take(one.into(), &[one]);
                        if matches!(cut, Cut::Words) && two != one {
                            take(two.into(), &[two]);
                        }
                    }
                }
            }
        }
    }
}

/// The first `chars` characters of `text`.
pub(crate) fn start(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).and_then(|(end, _)| text.get(..end)).unwrap_or(text)
}

/// The runs of letters and digits, with CJK apart from the rest.
pub(crate) fn runs(mut text: &str) -> impl Iterator<Item = &str> {
    let is_letter = |c: char| c.is_alphanumeric() || (!c.is_ascii() && is_combining_mark(c));
    std::iter::from_fn(move || {
        text = text.trim_start_matches(|c: char| !c.is_alphanumeric());
        let script = is_cjk(text.chars().next()?);
        let (run, rest) = text.split_at(text.find(|c| !is_letter(c) || is_cjk(c) != script).unwrap_or(text.len()));
        text = rest;
        Some(run)
    })
}

/// The stemmer leaves the `s` on `pdfs` and `gpus`.
fn singular_acronym(word: &str) -> &str {
    let is_acronym = |rest: &&str| {
        rest.len() >= 3 && !rest.ends_with('s') && rest.chars().all(|c| c.is_ascii_lowercase() && !"aeioy".contains(c))
    };
    word.strip_suffix('s').filter(is_acronym).unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(text: &str, cut: Cut) -> String {
        let text = Text::of(text);
        let mut terms = Vec::new();
        text.each_term(cut, |term, _| terms.push(term.into_owned()));
        terms.join(" ")
    }

    #[test]
    fn english_is_stemmed_and_chinese_is_cut_in_ones_and_twos() {
        let text = "Please, merging the ＰＤＦs: 合并文件!";
        assert_eq!(terms(text, Cut::Words), "merg pdf 合 合并 并 并文 文 文件 件");
        assert_eq!(terms(text, Cut::Prefixes), "merg pdf 合 并 文 件");
        assert_eq!(terms(text, Cut::Pairs), "merg_pdf");
    }

    #[test]
    fn no_character_is_an_operator() {
        assert_eq!(terms(r#"name:"pdf"* AND -(docx^2) \u{0}"#, Cut::Words), "name pdf docx 2 u 0");
        assert!(Text::of("?!… — 🙂\u{fe0f}").is_empty());
    }
}
