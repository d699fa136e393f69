//! Written by `scripts/fit-routing`. Do not edit.

#![allow(clippy::approx_constant, reason = "a weight can be 3.14")]

use std::borrow::Cow;

use crate::gate::{Gate, Thresholds};
use crate::signals::Signal;
use crate::weights::{Blend, ScoreParts};

pub const THRESHOLDS: Thresholds = Thresholds { speaks_from: 0.52, doubt_among_few: 0.66 };

pub(crate) const SCORES: [(Blend, ScoreParts); 5] = [
    (Blend::Words, [1.0, 1.31, 1.49, 0.69, 0.0, 0.0]),
    (Blend::English, [1.0, 0.56, 0.38, 0.84, 2.28, 0.41]),
    (Blend::Multilingual, [1.0, 0.54, 0.55, 0.73, 2.81, 0.0]),
    (Blend::Characters, [0.25, 0.27, 0.57, 0.7, 0.0, 0.0]),
    (Blend::CharactersAndMeaning, [0.25, 0.0, 0.0, 0.55, 1.96, 1.25]),
];

pub(crate) const WORDS: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -4.73),
        (Signal::Words, 1.49),
        (Signal::Prefixes, -9.75),
        (Signal::Phrases, 1.99),
        (Signal::Rarest, 0.92),
        (Signal::Strongest, 1.11),
        (Signal::Content, 3.41),
        (Signal::CoveredByHeading, 3.52),
        (Signal::UsedPrefixes, 10.42),
        (Signal::Length, -0.19),
        (Signal::HeadingLength, -0.83),
        (Signal::RequestLength, 1.71),
        (Signal::LongRequest, -4.0),
        (Signal::Many, -2.21),
        (Signal::Few, 0.28),
        (Signal::ManyAndLong, 0.08),
        (Signal::FewAndLong, -0.33),
        (Signal::TextAndLong, -1.25),
        (Signal::HeadingAndLong, 3.13),
        (Signal::Foreign, 1.3),
        (Signal::Keyword, 6.14),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.1), (Signal::Margin, 5.92)]),
    answers_from: -0.55,
};

pub(crate) const ENGLISH: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -5.73),
        (Signal::Cosine, 12.06),
        (Signal::Prefixes, -8.76),
        (Signal::Phrases, 2.89),
        (Signal::Rarest, 1.92),
        (Signal::Content, 1.92),
        (Signal::ContentInHeading, 5.99),
        (Signal::SharedInHeading, -5.14),
        (Signal::CoveredByHeading, 5.13),
        (Signal::UsedPrefixes, 7.85),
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
        (Signal::CosineIfForeign, 6.7),
        (Signal::Keyword, 6.62),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -1.98), (Signal::Margin, 5.54)]),
    answers_from: -0.58,
};

pub(crate) const MULTILINGUAL: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -5.25),
        (Signal::Cosine, 11.52),
        (Signal::Prefixes, -7.16),
        (Signal::Phrases, 2.66),
        (Signal::Rarest, 2.04),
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
    answers_from: -0.53,
};

pub(crate) const LONG_CHINESE: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -6.0),
        (Signal::Words, 2.69),
        (Signal::UsedHeading, 23.46),
        (Signal::UnknownCharacters, -6.13),
        (Signal::FewAndLong, -0.26),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.54), (Signal::Margin, 5.47)]),
    answers_from: -0.16,
};

pub(crate) const SHORT_CHINESE: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, 4.4),
        (Signal::Words, 5.3),
        (Signal::Content, 1.87),
        (Signal::HeadingLength, -1.66),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.25), (Signal::Margin, 6.48)]),
    answers_from: 0.0,
};
