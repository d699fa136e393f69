//! A request, as the ranker reads it.

use skillhold_model::SkillName;

use crate::terms::Text;

/// The words that, before `NAME skill`, make it an order.
const ORDERS: [&str; 6] = ["use", "using", "with", "load", "run", "apply"];

#[derive(Debug)]
pub struct Request<'a> {
    pub(crate) typed: &'a str,
    pub(crate) text: Text,
}

impl<'a> Request<'a> {
    pub fn new(typed: &'a str) -> Self {
        Self { typed, text: Text::of(typed) }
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
        [self.typed]
            .into_iter()
            .chain(called)
            .chain(ordered)
            .filter_map(|name| SkillName::from_words(name).ok())
            .collect()
    }
}
