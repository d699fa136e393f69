//! A request, as the ranker reads it.

use std::collections::BTreeSet;

use skillhold_model::SkillName;

use crate::terms::{Cut, Text};

/// The words that, before `NAME skill`, make it an order.
const ORDERS: [&str; 6] = ["use", "using", "with", "load", "run", "apply"];

#[derive(Debug)]
pub struct SearchRequest<'a> {
    pub(crate) typed: &'a str,
    pub(crate) text: Text,
}

impl<'a> SearchRequest<'a> {
    pub fn new(typed: &'a str) -> Self {
        Self { typed, text: Text::of(typed) }
    }

    pub fn typed(&self) -> &'a str {
        self.typed
    }

    /// The stems of its words, but for numbers and ids. Two requests with one gist ask the same.
    pub fn gist(&self) -> BTreeSet<String> {
        let mut gist = BTreeSet::new();
        self.text.each_term(Cut::Words, |term, _| {
            let digits = term.chars().filter(char::is_ascii_digit).count();
            // A Chinese word is seldom one character, and a name such as `s3` has one digit.
            let is_word = digits <= 1 && term.chars().count() > 1 && !term.starts_with(|c: char| c.is_ascii_digit());
            gist.extend(is_word.then(|| term.into_owned()));
        });
        gist
    }

    pub fn has_words(&self) -> bool {
        !self.text.is_empty()
    }

    /// The model reads English. On Chinese it is right 4 times in 100, so there it has no say.
    pub fn suits_model(&self) -> bool {
        self.has_words() && !self.text.is_mostly_cjk() && !self.text.is_mostly_foreign()
    }

    /// The names that it may ask for outright: all of it, `$NAME` at its start, or `use the NAME skill`.
    pub(crate) fn names(&self) -> Vec<SkillName> {
        let is = |word: &str, known: &[&str]| {
            known.iter().any(|known| word.trim_matches(|c: char| !c.is_alphanumeric()).eq_ignore_ascii_case(known))
        };
        let words: Vec<&str> =
            self.typed.split_whitespace().filter(|word| !is(word, &["the", "my", "our", "your"])).collect();
        let ordered = words.windows(3).filter_map(|three| match *three {
            [order, name, noun] | [order, noun, name] if is(order, &ORDERS) && is(noun, &["skill"]) => Some(name),
            _ => None,
        });
        let called = words.first().and_then(|word| word.strip_prefix('$'));
        let candidates = [self.typed].into_iter().chain(called).chain(ordered);
        candidates.filter_map(|name| SkillName::from_words(name).ok()).collect()
    }
}
