//! Written by `scripts/fit-routing`. Do not edit.

#![allow(clippy::approx_constant, reason = "a weight can be 3.14")]

use std::borrow::Cow;

use crate::gate::{Gate, Thresholds};
use crate::signals::Signal;
use crate::weights::{Blend, LessonParts, ScoreParts};

pub const THRESHOLDS: Thresholds = Thresholds { speaks_from: 0.61, doubt_among_few: 0.3 };

pub(crate) const SCORES: [(Blend, ScoreParts); 5] = [
    (Blend::Words, [1.0, 1.31, 1.65, 0.72, 0.0, 0.0]),
    (Blend::English, [1.0, 0.63, 0.63, 0.94, 2.06, 1.01]),
    (Blend::Multilingual, [1.0, 0.58, 0.82, 0.89, 2.7, 0.22]),
    (Blend::Characters, [0.25, 0.44, 0.49, 0.8, 0.0, 0.0]),
    (Blend::CharactersAndMeaning, [0.25, 0.0, 0.0, 0.51, 2.32, 0.63]),
];

pub(crate) const LESSONS: [(Blend, LessonParts); 3] = [
    (Blend::Words, [1.0, 0.35, 0.13, 1.26, 5.22, 0.0, 0.0, 0.66, 0.0, 0.0, 0.0]),
    (Blend::English, [1.0, 0.29, 0.0, 0.0, 1.31, 2.18, 2.0, 0.63, 1.22, 1.72, 0.06]),
    (Blend::Multilingual, [1.0, 0.17, 0.0, 0.0, 1.74, 2.18, 3.23, 0.7, 1.03, 1.55, 0.42]),
];

pub(crate) const WORDS: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -4.5),
        (Signal::Words, 0.92),
        (Signal::Prefixes, -7.53),
        (Signal::Phrases, 2.15),
        (Signal::Rarest, -0.27),
        (Signal::Strongest, 1.19),
        (Signal::Content, 4.4),
        (Signal::CoveredByHeading, 3.99),
        (Signal::UsedPrefixes, 9.85),
        (Signal::Length, 0.84),
        (Signal::HeadingLength, -0.93),
        (Signal::RequestLength, 1.89),
        (Signal::LongRequest, -3.92),
        (Signal::Many, -1.89),
        (Signal::Few, 0.26),
        (Signal::ManyAndLong, -0.01),
        (Signal::FewAndLong, -0.34),
        (Signal::TextAndLong, -1.05),
        (Signal::HeadingAndLong, 1.56),
        (Signal::BothLong, -0.44),
        (Signal::Foreign, 1.09),
        (Signal::Everyday, -1.83),
        (Signal::Keyword, 3.74),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.07), (Signal::Margin, 5.8)]),
    answers_from: -0.44,
};

pub(crate) const ENGLISH: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -5.87),
        (Signal::Cosine, 12.4),
        (Signal::Prefixes, -9.7),
        (Signal::Phrases, 2.87),
        (Signal::Rarest, 1.99),
        (Signal::Content, 1.93),
        (Signal::ContentInHeading, 5.53),
        (Signal::SharedInHeading, -4.56),
        (Signal::CoveredByHeading, 4.54),
        (Signal::UsedPrefixes, 7.34),
        (Signal::Unknown, -0.04),
        (Signal::Length, 0.14),
        (Signal::HeadingLength, -0.74),
        (Signal::RequestLength, 2.03),
        (Signal::LongRequest, -3.89),
        (Signal::Many, -2.33),
        (Signal::Few, 0.26),
        (Signal::ManyAndLong, 0.08),
        (Signal::FewAndLong, -0.21),
        (Signal::CosineAndLong, -1.37),
        (Signal::Foreign, 0.8),
        (Signal::CosineIfForeign, 5.91),
        (Signal::Everyday, -1.0),
        (Signal::Keyword, 3.46),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -1.92), (Signal::Margin, 5.3)]),
    answers_from: -0.69,
};

pub(crate) const MULTILINGUAL: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -5.07),
        (Signal::Cosine, 11.37),
        (Signal::Prefixes, -6.67),
        (Signal::Phrases, 2.59),
        (Signal::Rarest, 2.02),
        (Signal::Content, 1.68),
        (Signal::ContentInHeading, 3.61),
        (Signal::SharedInHeading, -2.97),
        (Signal::CoveredByHeading, 4.4),
        (Signal::UsedPrefixes, 7.82),
        (Signal::Unknown, -0.56),
        (Signal::Length, 0.56),
        (Signal::HeadingLength, -0.92),
        (Signal::RequestLength, 1.11),
        (Signal::LongRequest, -2.64),
        (Signal::Many, -2.31),
        (Signal::Few, 0.16),
        (Signal::ManyAndLong, 0.21),
        (Signal::FewAndLong, -0.21),
        (Signal::CosineAndLong, -1.93),
        (Signal::Foreign, -7.17),
        (Signal::CosineIfForeign, 24.66),
        (Signal::Everyday, -0.95),
        (Signal::Keyword, 3.25),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -1.83), (Signal::Margin, 5.47)]),
    answers_from: -0.46,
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
