//! A request, as the ranker reads it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use skillhold_model::SkillName;

use crate::abridge::abridged;
use crate::language::is_foreign;
use crate::model::ModelProfile;
use crate::terms::{Cut, Text};

/// The words that, before `NAME skill`, make it an order.
const ORDERS: [&str; 6] = ["use", "using", "with", "load", "run", "apply"];

#[derive(Debug)]
pub struct SearchRequest<'a> {
    pub(crate) typed: &'a str,
    /// The part of it that is read.
    pub(crate) ask: Cow<'a, str>,
    pub(crate) text: Text,
    is_foreign: bool,
}

impl<'a> SearchRequest<'a> {
    pub fn new(typed: &'a str) -> Self {
        let ask = abridged(typed);
        let text = Text::of(&ask);
        Self { typed, is_foreign: text.is_mostly_cjk() || is_foreign(&ask), text, ask }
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

    /// Whether it is in another language than English.
    pub fn is_foreign(&self) -> bool {
        self.is_foreign
    }

    pub fn has_words(&self) -> bool {
        !self.text.is_empty()
    }

    /// The models that can read it, the best first.
    pub fn readers(&self) -> &'static [ModelProfile] {
        match self.is_foreign {
            _ if !self.has_words() => &[],
            // On Chinese the English model is right 4 times in 100.
            _ if self.text.is_mostly_cjk() || self.text.is_mostly_other_script() => &[ModelProfile::Multilingual],
            true => &[ModelProfile::Multilingual, ModelProfile::English],
            false => &[ModelProfile::English, ModelProfile::Multilingual],
        }
    }

    /// The names that it may ask for outright: all of it, `$NAME` at its start, or `use the NAME skill`.
    pub(crate) fn names(&self) -> Vec<SkillName> {
        let is = |word: &str, known: &[&str]| {
            known.iter().any(|known| word.trim_matches(|c: char| !c.is_alphanumeric()).eq_ignore_ascii_case(known))
        };
        let words: Vec<&str> =
            self.ask.split_whitespace().filter(|word| !is(word, &["the", "my", "our", "your"])).collect();
        let ordered = words.windows(3).filter_map(|three| match *three {
            [order, name, noun] | [order, noun, name] if is(order, &ORDERS) && is(noun, &["skill"]) => Some(name),
            _ => None,
        });
        let called = words.first().and_then(|word| word.strip_prefix('$'));
        let candidates = [&*self.ask].into_iter().chain(called).chain(ordered);
        candidates.filter_map(|name| SkillName::from_words(name).ok()).collect()
    }
}
