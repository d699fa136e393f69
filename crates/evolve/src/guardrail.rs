//! The guardrails and the expected outcome that metrics are held against. Nothing here is left to chance.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use skillhold_model::json::word;
use skillhold_model::text::some_of;
use skillhold_model::{Error, Result, err};

use crate::metric::MetricValues;
use crate::{Cohort, EffectEstimate, Metric, MetricValue};

/// Every hypothesis has these.
const STANDING: [&str; 4] =
    ["untaught_change >= -0.03", "success_change >= -0.02", "answer_change >= -0.05", "widens_permission == false"];
/// How far a metric may move and still be unchanged.
const UNCHANGED: f64 = 0.02;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    #[serde(rename = "<=")]
    AtMost,
    #[serde(rename = ">=")]
    AtLeast,
    #[serde(rename = "==")]
    Equal,
    #[serde(rename = "!=")]
    Unequal,
    #[serde(rename = "<")]
    Below,
    #[serde(rename = ">")]
    Above,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[display("{metric} {} {threshold}", word(operator))]
pub struct Guardrail {
    pub metric: Metric,
    pub operator: Operator,
    pub threshold: MetricValue,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GuardrailVerdict {
    Passed,
    Breached,
    /// The estimate breaks it, and its bounds leave room for doubt.
    Undecided,
    Missing,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GuardrailCheck {
    pub guardrail: Guardrail,
    pub value: Option<MetricValue>,
    pub verdict: GuardrailVerdict,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Lower,
    Higher,
    Unchanged,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Expected {
    pub metric: Metric,
    pub cohort: Cohort,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<f64>,
    pub target: f64,
    pub direction: Direction,
}

impl Operator {
    /// Those of two characters first, since the others are part of them.
    const ALL: [Self; 6] = [Self::AtMost, Self::AtLeast, Self::Equal, Self::Unequal, Self::Below, Self::Above];

    fn admits(self, order: Ordering) -> bool {
        match self {
            Self::AtMost => order.is_le(),
            Self::AtLeast => order.is_ge(),
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Below => order.is_lt(),
            Self::Above => order.is_gt(),
        }
    }
}

impl Guardrail {
    pub(crate) fn standing() -> impl Iterator<Item = Self> {
        STANDING.into_iter().filter_map(|text| text.parse().ok())
    }

    pub(crate) fn check(&self, metrics: &MetricValues) -> GuardrailCheck {
        let value = metrics.get(&self.metric);
        let judged =
            |order| if self.operator.admits(order) { GuardrailVerdict::Passed } else { GuardrailVerdict::Breached };
        let verdict = match (value, &self.threshold) {
            (Some(MetricValue::Flag(own)), MetricValue::Flag(other)) => judged(own.cmp(other)),
            (Some(MetricValue::Word(own)), MetricValue::Word(other)) => judged(own.cmp(other)),
            (Some(MetricValue::Number(own)), MetricValue::Number(other)) => {
                own.partial_cmp(other).map_or(GuardrailVerdict::Missing, judged)
            }
            (Some(MetricValue::Bounded(EffectEstimate { estimate, lower, upper })), MetricValue::Number(other)) => {
                let holds = |value: &f64| value.partial_cmp(other).is_some_and(|order| self.operator.admits(order));
                match [lower, upper, &other.max(*lower).min(*upper)].into_iter().any(holds) {
                    _ if holds(estimate) => GuardrailVerdict::Passed,
                    true => GuardrailVerdict::Undecided,
                    false => GuardrailVerdict::Breached,
                }
            }
            _ => GuardrailVerdict::Missing,
        };
        GuardrailCheck { guardrail: self.clone(), value: value.cloned(), verdict }
    }
}

/// A number from `least` to 1, which may be written as a percentage.
fn share(text: &str, least: f64) -> Option<MetricValue> {
    let (digits, whole) = text.strip_suffix('%').map_or((text, 1.0), |digits| (digits.trim_end(), 100.0));
    let number = digits.parse::<f64>().ok()? / whole;
    (least..=1.0).contains(&number).then_some(MetricValue::Number(number))
}

/// The error says what `metric` needs.
fn threshold_of(metric: Metric, operator: Operator, text: &str) -> Result<MetricValue, &'static str> {
    let is_equality = matches!(operator, Operator::Equal | Operator::Unequal);
    match metric {
        Metric::WidensPermission => {
            text.parse().ok().filter(|_| is_equality).map(MetricValue::Flag).ok_or("== or !=, and true or false")
        }
        Metric::Mode if is_equality && ["lexical", "hybrid"].contains(&text) => Ok(MetricValue::Word(text.into())),
        Metric::Mode => Err("== or !=, and lexical or hybrid"),
        Metric::SuccessRate | Metric::AnswerRate => share(text, 0.0).ok_or("a number from 0 to 1, such as 0.8 or 80%"),
        Metric::SuccessChange | Metric::AnswerChange | Metric::UntaughtChange => {
            share(text, -1.0).ok_or("a number from -1 to 1, such as -0.02 or -2%")
        }
        Metric::LatencyMs | Metric::ContextBytesChange => {
            text.parse().ok().filter(|number: &f64| number.is_finite()).map(MetricValue::Number).ok_or("a number")
        }
    }
}

impl FromStr for Guardrail {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let refusal = |why: String| err!(Usage, "`{typed}` is no guardrail: {why}");
        let split = Operator::ALL.into_iter().find_map(|operator| Some((operator, typed.split_once(&word(operator))?)));
        let (operator, (metric, threshold)) =
            split.ok_or_else(|| refusal("write it as in `success_change >= 0`, with one of < <= == != >= >".into()))?;
        let metric = Metric::ALL.into_iter().find(|known| known.to_string() == metric.trim());
        let metric = metric.ok_or_else(|| refusal(format!("the metrics are {}", some_of(Metric::ALL, usize::MAX))))?;
        let threshold = threshold_of(metric, operator, threshold.trim().trim_matches(['"', '\'']));
        Ok(Self { metric, operator, threshold: threshold.map_err(|needs| refusal(format!("it needs {needs}")))? })
    }
}

impl Expected {
    pub(crate) fn of_success(direction: Direction) -> Self {
        Self { metric: Metric::SuccessChange, cohort: Cohort::Treatment, baseline: Some(0.0), target: 0.0, direction }
    }

    pub(crate) fn is_met(&self, metrics: &MetricValues) -> bool {
        let Some(MetricValue::Number(value)) = metrics.get(&self.metric) else { return false };
        match self.direction {
            Direction::Higher => *value >= self.target,
            Direction::Lower => *value <= self.target,
            Direction::Unchanged => (value - self.target).abs() <= UNCHANGED,
        }
    }
}

/// Written as a guardrail is.
impl FromStr for Expected {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let Guardrail { metric, operator, threshold } = typed.parse()?;
        let direction = match operator {
            Operator::AtLeast | Operator::Above => Some(Direction::Higher),
            Operator::AtMost | Operator::Below => Some(Direction::Lower),
            Operator::Equal => Some(Direction::Unchanged),
            Operator::Unequal => None,
        };
        let (Some(direction), MetricValue::Number(target)) = (direction, threshold) else {
            return Err(err!(Usage, "an expected outcome is a metric, one of >= <= ==, and a number"));
        };
        Ok(Self { baseline: metric.is_change().then_some(0.0), metric, target, ..Self::of_success(direction) })
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = match self.direction {
            Direction::Higher => "at least",
            Direction::Lower => "at most",
            Direction::Unchanged => "about",
        };
        write!(f, "{} of {how} {}", self.metric, self.target)
    }
}

impl GuardrailCheck {
    /// Why it has not passed.
    pub(crate) fn words(&self) -> String {
        match &self.value {
            Some(value) => format!("the guardrail `{}` does not hold: it is {value}", self.guardrail),
            None => format!("the guardrail `{}` cannot pass, since that was not measured", self.guardrail),
        }
    }
}
