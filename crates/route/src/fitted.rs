//! Written by `scripts/fit-routing`. Do not edit.

#![allow(clippy::approx_constant, reason = "a weight can be 3.14")]

use std::borrow::Cow;

use crate::gate::{Gate, Thresholds};
use crate::signals::Signal;
use crate::weights::{Blend, ScoreParts};

pub const THRESHOLDS: Thresholds = Thresholds { speaks_from: 0.53, doubt_among_few: 0.61 };

pub(crate) const SCORES: [(Blend, ScoreParts); 5] = [
    (Blend::Words, [1.0, 1.3, 1.5, 0.69, 0.0, 0.0]),
    (Blend::English, [1.0, 0.57, 0.38, 0.84, 2.28, 0.42]),
    (Blend::Multilingual, [1.0, 0.53, 0.55, 0.73, 2.81, 0.0]),
    (Blend::Characters, [0.25, 0.28, 0.57, 0.7, 0.0, 0.0]),
    (Blend::CharactersAndMeaning, [0.25, 0.0, 0.0, 0.55, 1.96, 1.25]),
];

pub(crate) const WORDS: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -4.66),
        (Signal::Words, 0.93),
        (Signal::Prefixes, -6.94),
        (Signal::Phrases, 2.09),
        (Signal::Rarest, 0.1),
        (Signal::Strongest, 1.15),
        (Signal::Content, 4.33),
        (Signal::CoveredByHeading, 3.9),
        (Signal::UsedPrefixes, 10.23),
        (Signal::Length, 0.9),
        (Signal::HeadingLength, -0.9),
        (Signal::RequestLength, 1.67),
        (Signal::LongRequest, -3.67),
        (Signal::Many, -1.96),
        (Signal::Few, 0.27),
        (Signal::ManyAndLong, -0.02),
        (Signal::FewAndLong, -0.35),
        (Signal::TextAndLong, -1.03),
        (Signal::HeadingAndLong, 1.79),
        (Signal::BothLong, -0.48),
        (Signal::Foreign, 1.4),
        (Signal::Keyword, 5.52),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.1), (Signal::Margin, 5.92)]),
    answers_from: -0.48,
};

pub(crate) const ENGLISH: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -5.73),
        (Signal::Cosine, 12.07),
        (Signal::Prefixes, -8.74),
        (Signal::Phrases, 2.89),
        (Signal::Rarest, 1.91),
        (Signal::Content, 1.92),
        (Signal::ContentInHeading, 5.99),
        (Signal::SharedInHeading, -5.14),
        (Signal::CoveredByHeading, 5.13),
        (Signal::UsedPrefixes, 7.83),
        (Signal::Unknown, 0.14),
        (Signal::Length, 0.15),
        (Signal::HeadingLength, -0.73),
        (Signal::RequestLength, 1.98),
        (Signal::LongRequest, -3.83),
        (Signal::Many, -2.53),
        (Signal::Few, 0.24),
        (Signal::ManyAndLong, 0.18),
        (Signal::FewAndLong, -0.21),
        (Signal::CosineAndLong, -1.51),
        (Signal::Foreign, 0.6),
        (Signal::CosineIfForeign, 6.69),
        (Signal::Keyword, 6.62),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -1.98), (Signal::Margin, 5.52)]),
    answers_from: -0.58,
};

pub(crate) const MULTILINGUAL: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -5.25),
        (Signal::Cosine, 11.52),
        (Signal::Prefixes, -7.16),
        (Signal::Phrases, 2.66),
        (Signal::Rarest, 2.03),
        (Signal::Content, 1.73),
        (Signal::ContentInHeading, 3.7),
        (Signal::SharedInHeading, -3.27),
        (Signal::CoveredByHeading, 4.9),
        (Signal::UsedPrefixes, 9.27),
        (Signal::Unknown, -0.41),
        (Signal::Length, 0.64),
        (Signal::HeadingLength, -0.82),
        (Signal::RequestLength, 0.93),
        (Signal::LongRequest, -2.48),
        (Signal::Many, -2.37),
        (Signal::Few, 0.17),
        (Signal::ManyAndLong, 0.26),
        (Signal::FewAndLong, -0.22),
        (Signal::CosineAndLong, -2.22),
        (Signal::Foreign, -7.2),
        (Signal::CosineIfForeign, 24.99),
        (Signal::Keyword, 5.31),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -1.89), (Signal::Margin, 5.73)]),
    answers_from: -0.51,
};

pub(crate) const LONG_CHINESE: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -6.0),
        (Signal::Words, 2.69),
        (Signal::UsedHeading, 23.52),
        (Signal::UnknownCharacters, -6.14),
        (Signal::FewAndLong, -0.26),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.54), (Signal::Margin, 5.47)]),
    answers_from: -0.17,
};

pub(crate) const SHORT_CHINESE: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, 4.41),
        (Signal::Words, 5.31),
        (Signal::Content, 1.87),
        (Signal::HeadingLength, -1.66),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.25), (Signal::Margin, 6.48)]),
    answers_from: 0.0,
};
