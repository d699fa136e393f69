//! What an experiment measures.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::EffectEstimate;

/// They stand in the order of their names, which is their order in a stored record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    AnswerChange,
    AnswerRate,
    ContextBytesChange,
    LatencyMs,
    Mode,
    SuccessChange,
    SuccessRate,
    UntaughtChange,
    WidensPermission,
}

impl Metric {
    /// The most telling first.
    pub(crate) const ALL: [Self; 9] = [
        Self::SuccessRate,
        Self::SuccessChange,
        Self::AnswerRate,
        Self::AnswerChange,
        Self::UntaughtChange,
        Self::LatencyMs,
        Self::ContextBytesChange,
        Self::WidensPermission,
        Self::Mode,
    ];

    /// Whether it is the treatment's figure less the control's.
    pub(crate) fn is_change(self) -> bool {
        matches!(self, Self::SuccessChange | Self::AnswerChange | Self::UntaughtChange | Self::ContextBytesChange)
    }
}

skillhold_model::shown_as_in_json!(Metric);

pub(crate) type MetricValues = BTreeMap<Metric, MetricValue>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum MetricValue {
    Flag(bool),
    Number(f64),
    Word(String),
    /// Of a live experiment. No threshold is one.
    Bounded(EffectEstimate),
}

impl fmt::Display for MetricValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Word(word) => word.fmt(f),
            Self::Bounded(EffectEstimate { estimate, lower, upper }) => {
                write!(f, "{estimate:+.3} ({lower:+.3} to {upper:+.3})")
            }
        }
    }
}
