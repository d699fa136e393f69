//! Written by `scripts/fit-routing`. Do not edit.

#![allow(clippy::approx_constant, reason = "a weight can be 3.14")]

use std::borrow::Cow;

use crate::gate::{Gate, Thresholds};
use crate::signals::Signal;

pub const THRESHOLDS: Thresholds = Thresholds { answers_from: -0.02, speaks_from: 0.54, doubt_among_few: 0.68 };

pub(crate) const WORDS: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -3.28),
        (Signal::Words, -0.42),
        (Signal::Phrases, 3.34),
        (Signal::Rarest, 1.04),
        (Signal::Strongest, 0.94),
        (Signal::Content, 2.42),
        (Signal::Covered, -1.21),
        (Signal::CoveredByHeading, 3.56),
        (Signal::UsedPrefixes, 10.32),
        (Signal::Length, -0.13),
        (Signal::HeadingLength, -0.74),
        (Signal::RequestLength, 1.51),
        (Signal::LongRequest, -3.91),
        (Signal::Many, -1.05),
        (Signal::Few, 0.17),
        (Signal::ManyAndLong, 0.05),
        (Signal::FewAndLong, -0.27),
        (Signal::Keyword, 6.34),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.07), (Signal::Margin, 5.94)]),
};

pub(crate) const WORDS_AND_MEANING: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -5.44),
        (Signal::Cosine, 9.96),
        (Signal::Phrases, 3.17),
        (Signal::Rarest, 1.84),
        (Signal::Content, 1.3),
        (Signal::ContentInHeading, 4.74),
        (Signal::SharedInHeading, -4.5),
        (Signal::CoveredByHeading, 3.12),
        (Signal::UsedPrefixes, 3.56),
        (Signal::Unknown, 1.7),
        (Signal::Length, -0.06),
        (Signal::HeadingLength, -0.71),
        (Signal::RequestLength, 2.13),
        (Signal::LongRequest, -3.62),
        (Signal::Many, -1.2),
        (Signal::Few, 0.25),
        (Signal::ManyAndLong, 0.05),
        (Signal::FewAndLong, -0.18),
        (Signal::Keyword, 5.26),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -1.85), (Signal::Margin, 5.3)]),
};

pub(crate) const LONG_CHINESE: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, -6.24),
        (Signal::Words, 2.77),
        (Signal::UsedHeading, 22.79),
        (Signal::UnknownCharacters, -5.92),
        (Signal::FewAndLong, -0.26),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.42), (Signal::Margin, 5.2)]),
};

pub(crate) const SHORT_CHINESE: Gate = Gate {
    fit: Cow::Borrowed(&[
        (Signal::Intercept, 4.67),
        (Signal::Words, 5.08),
        (Signal::Content, 1.84),
        (Signal::HeadingLength, -1.72),
    ]),
    first: Cow::Borrowed(&[(Signal::Intercept, -2.16), (Signal::Margin, 6.03)]),
};
