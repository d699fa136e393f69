//! FLUID's common definitions, as types.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Serialize};
use skillhold_model::text::{clipped, some_of};
use skillhold_model::{Code, Error, Result, err};

macro_rules! ids {
    ($($name:ident $prefix:literal,)*) => {$(
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub(crate) fn new(rest: impl fmt::Display) -> Self {
                Self(format!("{}{rest}", $prefix))
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(typed: &str) -> Result<Self> {
                rest_of($prefix, typed).map(Self::new)
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}

ids! {
    PressureId "P-",
    HypothesisId "H-",
    RevisionId "R-",
    ExperimentId "E-",
    DecisionId "D-",
    RequirementId "BR-",
}

fn rest_of(prefix: &str, typed: &str) -> Result<String> {
    let (start, rest) = typed.trim().split_at_checked(prefix.len()).unwrap_or_default();
    if !start.eq_ignore_ascii_case(prefix) || rest.is_empty() || !rest.bytes().all(|byte| byte.is_ascii_alphanumeric())
    {
        return Err(err!(Usage, "`{}` is no id that starts with {prefix}", clipped(typed, 40)));
    }
    Ok(rest.to_lowercase())
}

/// What every record starts with.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordHeader {
    schema_version: String,
    interface_id: String,
}

impl RecordHeader {
    /// For the catalog of the project `name`.
    pub fn of(name: &str) -> Self {
        let name = name.to_lowercase();
        let parts = Vec::from_iter(name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()));
        Self { schema_version: "0.1".into(), interface_id: [&parts[..], &["skills"]].concat().join("-") }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActorRole {
    Human,
    Daimon,
    Policy,
    System,
    Consumer,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    #[serde(rename = "type")]
    pub role: ActorRole,
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_or_agent: Option<String>,
}

impl Actor {
    pub fn new(role: ActorRole, id: &str) -> Self {
        Self { role, id: id.to_owned(), model_or_agent: None }
    }

    pub fn through(self, agent: Option<&str>) -> Self {
        Self { model_or_agent: agent.filter(|name| !name.is_empty()).map(|name| clipped(name, 80)), ..self }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Window {
    pub start: Timestamp,
    /// `None` while it is open.
    pub end: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PressureClass {
    NaturalUsage,
    SuccessfulButInefficientUsage,
    RecoverableMisunderstanding,
    RepeatedExpectationMismatch,
    PoorDiscoverability,
    MissingInterfaceCapability,
    MissingBackendCapability,
    OutOfScopeDemand,
    ProhibitedDemand,
    ImplementationFailure,
}

/// A change has the last class that any part of it has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AdaptationClass {
    Presentation,
    Composition,
    Contract,
    RequirementEscalation,
    Implementation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cohort {
    Control,
    Treatment,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ComplexityDimension {
    SurfaceArea,
    ConceptCount,
    OperationCount,
    ParameterDimensionality,
    SemanticOverlap,
    AlternativePathCount,
    DependencyCount,
    BackendCompositionCount,
    ExceptionCount,
    ActiveRevisionCount,
    CognitiveLoad,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FitnessDimension {
    ClientUtility,
    Correctness,
    Reliability,
    Availability,
    Performance,
    Discoverability,
    Simplicity,
    Compatibility,
    Security,
    Maintainability,
    OperationalCost,
    ImplementationCost,
    ResourceConsumption,
}

/// In both, a dimension that was not measured has no entry.
pub type Complexity = BTreeMap<ComplexityDimension, f64>;
pub type Fitness = BTreeMap<FitnessDimension, f64>;

/// `NAME=NUMBER`, as a proposer states a dimension.
pub fn dimension<D: DeserializeOwned>(typed: &str) -> Result<(D, f64)> {
    let refusal = |why: String| Error::new(Code::Usage, why);
    let (name, value) = typed.split_once('=').ok_or_else(|| refusal("write it as NAME=NUMBER".into()))?;
    let name = D::deserialize(StrDeserializer::new(name.trim())).map_err(|UnknownName(why)| refusal(why))?;
    let number = value.trim().parse().ok().filter(|number: &f64| number.is_finite());
    Ok((name, number.ok_or_else(|| refusal(format!("`{value}` is no number")))?))
}

/// Takes from serde the names that an enum has, and leaves its wording.
#[derive(Debug, derive_more::Display)]
struct UnknownName(String);

impl de::Error for UnknownName {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(message.to_string())
    }

    fn unknown_variant(_: &str, names: &'static [&'static str]) -> Self {
        Self(format!("the dimensions are {}", some_of(names, usize::MAX)))
    }
}

impl std::error::Error for UnknownName {}

/// To four places, so that a record reads the same wherever it was worked out.
pub(crate) fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4 + 0.0
}
