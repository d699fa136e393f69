//! Written by `scripts/fit-routing`. Do not edit.

#![allow(clippy::approx_constant, reason = "a weight can be 3.14")]

use std::borrow::Cow;

use crate::gate::{Gate, Thresholds};
use crate::signals::Signal;
use crate::weights::{Blend, LessonParts, ScoreParts};

pub const THRESHOLDS: Thresholds = Thresholds { speaks_from: 0.6, doubt_among_few: 0.32 };

pub(crate) const SCORES: [(Blend, ScoreParts); 5] = [
    (Blend::Words, [1.0, 1.31, 1.65, 0.72, 0.0, 0.0]),
    (Blend::English, [1.0, 0.63, 0.63, 0.94, 2.06, 1.01]),
    (Blend::Multilingual, [1.0, 0.58, 0.82, 0.89, 2.7, 0.22]),
    (Blend::Characters, [0.25, 0.44, 0.49, 0.8, 0.0, 0.0]),
    (Blend::CharactersAndMeaning, [0.25, 0.0, 0.0, 0.51, 2.32, 0.63]),
];

pub(crate) const LESSONS: [(Blend, LessonParts); 3] = [
    (Blend::Words, [1.0, 0.37, 0.09, 1.21, 5.22, 0.0, 0.0, 0.65, 0.0, 0.0, 0.0]),
    (Blend::English, [1.0, 0.31, 0.0, 0.0, 1.2, 2.08, 1.87, 0.66, 1.16, 1.59, 0.0]),
    (Blend::Multilingual, [1.0, 0.19, 0.0, 0.0, 1.66, 2.15, 3.06, 0.72, 0.98, 1.45, 0.37]),
];

pub(crate) const WORDS: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -4.47),
        (Signal::Words, 0.91),
        (Signal::Prefixes, -7.29),
        (Signal::Phrases, 2.16),
        (Signal::Rarest, -0.33),
        (Signal::Strongest, 1.2),
        (Signal::Content, 4.42),
        (Signal::CoveredByHeading, 3.9),
        (Signal::UsedPrefixes, 9.8),
        (Signal::Length, 0.85),
        (Signal::HeadingLength, -0.92),
        (Signal::RequestLength, 1.87),
        (Signal::LongRequest, -3.9),
        (Signal::Many, -1.9),
        (Signal::Few, 0.25),
        (Signal::ManyAndLong, -0.01),
        (Signal::FewAndLong, -0.34),
        (Signal::TextAndLong, -1.05),
        (Signal::HeadingAndLong, 1.56),
        (Signal::BothLong, -0.45),
        (Signal::Foreign, 1.09),
        (Signal::Everyday, -1.83),
        (Signal::Keyword, 3.0),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.07), (Signal::Margin, 5.8)]),
    answers_from: -0.43,
};

pub(crate) const ENGLISH: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -5.88),
        (Signal::Cosine, 12.42),
        (Signal::Prefixes, -9.46),
        (Signal::Phrases, 2.87),
        (Signal::Rarest, 1.98),
        (Signal::Content, 1.93),
        (Signal::ContentInHeading, 5.49),
        (Signal::SharedInHeading, -4.54),
        (Signal::CoveredByHeading, 4.55),
        (Signal::UsedPrefixes, 7.27),
        (Signal::Unknown, -0.03),
        (Signal::Length, 0.15),
        (Signal::HeadingLength, -0.73),
        (Signal::RequestLength, 2.03),
        (Signal::LongRequest, -3.87),
        (Signal::Many, -2.34),
        (Signal::Few, 0.26),
        (Signal::ManyAndLong, 0.08),
        (Signal::FewAndLong, -0.21),
        (Signal::CosineAndLong, -1.39),
        (Signal::Foreign, 0.79),
        (Signal::CosineIfForeign, 5.9),
        (Signal::Everyday, -1.0),
        (Signal::Keyword, 2.41),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -1.92), (Signal::Margin, 5.3)]),
    answers_from: -0.66,
};

pub(crate) const MULTILINGUAL: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -5.07),
        (Signal::Cosine, 11.41),
        (Signal::Prefixes, -6.66),
        (Signal::Phrases, 2.58),
        (Signal::Rarest, 2.0),
        (Signal::Content, 1.68),
        (Signal::ContentInHeading, 3.59),
        (Signal::SharedInHeading, -2.96),
        (Signal::CoveredByHeading, 4.43),
        (Signal::UsedPrefixes, 7.84),
        (Signal::Unknown, -0.55),
        (Signal::Length, 0.57),
        (Signal::HeadingLength, -0.92),
        (Signal::RequestLength, 1.1),
        (Signal::LongRequest, -2.63),
        (Signal::Many, -2.32),
        (Signal::Few, 0.16),
        (Signal::ManyAndLong, 0.22),
        (Signal::FewAndLong, -0.21),
        (Signal::CosineAndLong, -1.97),
        (Signal::Foreign, -7.17),
        (Signal::CosineIfForeign, 24.63),
        (Signal::Everyday, -0.96),
        (Signal::Keyword, 2.42),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -1.83), (Signal::Margin, 5.47)]),
    answers_from: -0.49,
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
