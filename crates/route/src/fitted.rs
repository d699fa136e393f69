//! Written by `scripts/fit-routing`. Do not edit.

#![allow(clippy::approx_constant, reason = "a weight can be 3.14")]

use std::borrow::Cow;

use crate::gate::{Gate, Thresholds};
use crate::signals::Signal;
use crate::weights::{Blend, LessonParts, ScoreParts};

pub const THRESHOLDS: Thresholds = Thresholds { speaks_from: 0.53, doubt_among_few: 0.61 };

pub(crate) const SCORES: [(Blend, ScoreParts); 5] = [
    (Blend::Words, [1.0, 1.31, 1.49, 0.69, 0.0, 0.0]),
    (Blend::English, [1.0, 0.57, 0.38, 0.84, 2.28, 0.4]),
    (Blend::Multilingual, [1.0, 0.53, 0.55, 0.73, 2.81, 0.0]),
    (Blend::Characters, [0.25, 0.28, 0.57, 0.7, 0.0, 0.0]),
    (Blend::CharactersAndMeaning, [0.25, 0.0, 0.0, 0.55, 1.96, 1.25]),
];

pub(crate) const LESSONS: [(Blend, LessonParts); 3] = [
    (Blend::Words, [1.0, 0.57, 0.95, 0.07, 5.73, 0.0, 0.0, 0.85, 0.0, 0.0, 0.0]),
    (Blend::English, [1.0, 0.61, 0.18, 0.11, 0.88, 2.62, 2.02, 0.84, 1.34, 1.77, 0.05]),
    (Blend::Multilingual, [1.0, 0.4, 0.22, 0.0, 1.71, 2.27, 4.02, 0.87, 1.35, 1.77, 0.43]),
];

pub(crate) const WORDS: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -4.67),
        (Signal::Words, 0.93),
        (Signal::Prefixes, -6.96),
        (Signal::Phrases, 2.1),
        (Signal::Rarest, 0.11),
        (Signal::Strongest, 1.15),
        (Signal::Content, 4.35),
        (Signal::CoveredByHeading, 3.9),
        (Signal::UsedPrefixes, 10.21),
        (Signal::Length, 0.9),
        (Signal::HeadingLength, -0.9),
        (Signal::RequestLength, 1.66),
        (Signal::LongRequest, -3.68),
        (Signal::Many, -1.96),
        (Signal::Few, 0.28),
        (Signal::ManyAndLong, -0.03),
        (Signal::FewAndLong, -0.35),
        (Signal::TextAndLong, -1.04),
        (Signal::HeadingAndLong, 1.82),
        (Signal::BothLong, -0.48),
        (Signal::Foreign, 1.4),
        (Signal::Keyword, 5.52),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.1), (Signal::Margin, 5.92)]),
    answers_from: -0.5,
};

pub(crate) const ENGLISH: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -5.74),
        (Signal::Cosine, 12.07),
        (Signal::Prefixes, -8.74),
        (Signal::Phrases, 2.89),
        (Signal::Rarest, 1.93),
        (Signal::Content, 1.91),
        (Signal::ContentInHeading, 5.98),
        (Signal::SharedInHeading, -5.14),
        (Signal::CoveredByHeading, 5.13),
        (Signal::UsedPrefixes, 7.84),
        (Signal::Unknown, 0.15),
        (Signal::Length, 0.15),
        (Signal::HeadingLength, -0.73),
        (Signal::RequestLength, 1.98),
        (Signal::LongRequest, -3.83),
        (Signal::Many, -2.53),
        (Signal::Few, 0.24),
        (Signal::ManyAndLong, 0.18),
        (Signal::FewAndLong, -0.21),
        (Signal::CosineAndLong, -1.52),
        (Signal::Foreign, 0.62),
        (Signal::CosineIfForeign, 6.58),
        (Signal::Keyword, 6.62),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -1.98), (Signal::Margin, 5.53)]),
    answers_from: -0.6,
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
        (Signal::UsedHeading, 23.5),
        (Signal::UnknownCharacters, -6.14),
        (Signal::FewAndLong, -0.26),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.54), (Signal::Margin, 5.47)]),
    answers_from: -0.16,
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
