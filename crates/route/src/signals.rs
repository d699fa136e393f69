//! The figures that the gate judges the top skill by.

use std::ops::Index;

/// Declares [`Signal`] and the list of all its values.
macro_rules! signals {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Signal { $($(#[$doc])* $name,)* }

        impl Signal {
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

signals! {
    /// Always 1.
    Intercept,
    Cosine,
    /// Its score by words, and that of one field alone.
    Words,
    Prefixes,
    Phrases,
    /// The square root of its lead over the runner-up.
    Margin,
    /// How rare the rarest word is that it shares with the request, from 0 to 1.
    Rarest,
    /// The same, where a word counts for more the more often the skill has it.
    Strongest,
    /// The logarithm of the rarities of the shared words added up, without Chinese grammar and single characters.
    Content,
    ContentInHeading,
    /// The logarithm of the number of words that its heading shares.
    SharedInHeading,
    /// The share of the request's weight that its heading has.
    CoveredByHeading,
    /// The shares of its own heading and prefixes that the request has.
    UsedHeading,
    UsedPrefixes,
    /// The share of the request's weight that no skill has, in a catalog that is large enough to tell.
    Unknown,
    UnknownCharacters,
    /// The logarithms of its number of words against a usual skill's, and of its heading's.
    Length,
    HeadingLength,
    /// The logarithm of the request's number of words, and how far that is above a short request's. A long request
    /// shares some by chance.
    RequestLength,
    LongRequest,
    /// From 0 in a small catalog to 1 in a large one.
    Many,
    /// How far the logarithm of the number of skills is below a small catalog's.
    Few,
    /// Those times `Length`.
    ManyAndLong,
    FewAndLong,
    /// `Length` times the cosine, and times `RequestLength`.
    CosineAndLong,
    BothLong,
    /// Its scores in two fields, times `Length` where that is above 0. A long skill shares more by chance.
    TextAndLong,
    HeadingAndLong,
    /// 1 if the request is not in English, and that times the cosine. Its words then say less.
    Foreign,
    CosineIfForeign,
    /// The share of the shared words that are of any work with an agent, such as `stop`, `check` or `file`.
    Everyday,
    /// 1 if the request asks for it by name, or is nothing but words of its heading, not all of them everyday ones. Around a
    /// very rare word it may have grammar too.
    Keyword,
}

/// Which gate a ranking goes through.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum GateKind {
    Words,
    /// Words, and meaning by the model of this name.
    English,
    Multilingual,
    /// For a request and a skill in Chinese. In a short skill, a few characters of grammar are a large share of the text.
    LongChinese,
    ShortChinese,
}

/// What is known of the top skill.
#[derive(Debug, Clone)]
pub struct Signals {
    pub kind: GateKind,
    /// Whether all that it shares with the request is grammar, or among few skills one passing word.
    pub is_chance: bool,
    /// Whether `find` answers whatever the odds.
    pub is_keyword: bool,
    /// Whether it is nothing but everyday words, and so no task of any one skill.
    pub is_everyday: bool,
    pub(crate) values: Vec<f32>,
}

impl Index<Signal> for Signals {
    type Output = f32;

    fn index(&self, signal: Signal) -> &f32 {
        self.values.get(signal as usize).unwrap_or(&0.0)
    }
}
