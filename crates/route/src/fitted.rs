//! Written by `scripts/fit-routing`. Do not edit.

#![allow(clippy::approx_constant, reason = "a weight can be 3.14")]

use std::borrow::Cow;

use crate::gate::{Gate, Thresholds};
use crate::signals::Signal;
use crate::weights::{Blend, LessonParts, ScoreParts};

pub const THRESHOLDS: Thresholds = Thresholds { speaks_from: 0.6, doubt_among_few: 0.33 };

pub(crate) const SCORES: [(Blend, ScoreParts); 5] = [
    (Blend::Words, [1.0, 1.31, 1.65, 0.72, 0.0, 0.0]),
    (Blend::English, [1.0, 0.63, 0.63, 0.94, 2.06, 1.0]),
    (Blend::Multilingual, [1.0, 0.59, 0.81, 0.89, 2.7, 0.22]),
    (Blend::Characters, [0.25, 0.44, 0.49, 0.8, 0.0, 0.0]),
    (Blend::CharactersAndMeaning, [0.25, 0.0, 0.0, 0.51, 2.32, 0.63]),
];

pub(crate) const LESSONS: [(Blend, LessonParts); 3] = [
    (Blend::Words, [1.0, 1.31, 1.16, 0.17, 4.89, 0.0, 0.0, 0.86, 0.0, 0.0, 0.0]),
    (Blend::English, [1.0, 0.86, 0.35, 0.18, 0.85, 2.76, 2.36, 0.83, 1.55, 1.74, 0.12]),
    (Blend::Multilingual, [1.0, 0.65, 0.33, 0.0, 1.62, 2.86, 3.6, 0.93, 1.26, 1.63, 0.45]),
];

pub(crate) const WORDS: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -4.55),
        (Signal::Words, 1.22),
        (Signal::Prefixes, -8.36),
        (Signal::Phrases, 1.83),
        (Signal::Rarest, -0.31),
        (Signal::Strongest, 1.18),
        (Signal::Content, 4.2),
        (Signal::CoveredByHeading, 3.81),
        (Signal::UsedPrefixes, 10.22),
        (Signal::Length, 0.82),
        (Signal::HeadingLength, -0.86),
        (Signal::RequestLength, 1.95),
        (Signal::LongRequest, -4.0),
        (Signal::Many, -1.82),
        (Signal::Few, 0.25),
        (Signal::ManyAndLong, -0.03),
        (Signal::FewAndLong, -0.34),
        (Signal::TextAndLong, -1.05),
        (Signal::HeadingAndLong, 1.41),
        (Signal::BothLong, -0.45),
        (Signal::Foreign, 0.87),
        (Signal::Everyday, -3.43),
        (Signal::Keyword, 3.53),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.07), (Signal::Margin, 5.79)]),
    answers_from: -0.44,
};

pub(crate) const ENGLISH: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -5.53),
        (Signal::Cosine, 12.13),
        (Signal::Prefixes, -9.79),
        (Signal::Phrases, 2.83),
        (Signal::Rarest, 1.83),
        (Signal::Content, 1.95),
        (Signal::ContentInHeading, 5.73),
        (Signal::SharedInHeading, -4.72),
        (Signal::CoveredByHeading, 4.42),
        (Signal::UsedPrefixes, 7.67),
        (Signal::Unknown, -0.38),
        (Signal::Length, 0.09),
        (Signal::HeadingLength, -0.69),
        (Signal::RequestLength, 2.0),
        (Signal::LongRequest, -3.9),
        (Signal::Many, -2.31),
        (Signal::Few, 0.22),
        (Signal::ManyAndLong, 0.09),
        (Signal::FewAndLong, -0.2),
        (Signal::CosineAndLong, -1.34),
        (Signal::Foreign, 0.61),
        (Signal::CosineIfForeign, 6.31),
        (Signal::Everyday, -2.1),
        (Signal::Keyword, 3.29),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -1.93), (Signal::Margin, 5.3)]),
    answers_from: -0.62,
};

pub(crate) const MULTILINGUAL: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -4.68),
        (Signal::Cosine, 10.84),
        (Signal::Prefixes, -6.69),
        (Signal::Phrases, 2.57),
        (Signal::Rarest, 1.85),
        (Signal::Content, 1.68),
        (Signal::ContentInHeading, 3.72),
        (Signal::SharedInHeading, -3.06),
        (Signal::CoveredByHeading, 4.33),
        (Signal::UsedPrefixes, 8.19),
        (Signal::Unknown, -0.91),
        (Signal::Length, 0.49),
        (Signal::HeadingLength, -0.88),
        (Signal::RequestLength, 1.15),
        (Signal::LongRequest, -2.71),
        (Signal::Many, -2.26),
        (Signal::Few, 0.11),
        (Signal::ManyAndLong, 0.21),
        (Signal::FewAndLong, -0.2),
        (Signal::CosineAndLong, -1.85),
        (Signal::Foreign, -7.54),
        (Signal::CosineIfForeign, 25.24),
        (Signal::Everyday, -2.28),
        (Signal::Keyword, 3.06),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -1.84), (Signal::Margin, 5.48)]),
    answers_from: -0.45,
};

pub(crate) const LONG_CHINESE: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -6.02),
        (Signal::Words, 2.71),
        (Signal::UsedHeading, 23.03),
        (Signal::UnknownCharacters, -6.01),
        (Signal::FewAndLong, -0.26),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.53), (Signal::Margin, 5.42)]),
    answers_from: -0.17,
};

pub(crate) const SHORT_CHINESE: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, 4.39),
        (Signal::Words, 5.26),
        (Signal::Content, 1.87),
        (Signal::HeadingLength, -1.66),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.28), (Signal::Margin, 6.51)]),
    answers_from: 0.0,
};
