//! How far an answer can be trusted, by KGCS's published model.

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use self::ConfidenceBasis::{CompleteChain, PartialChain};
use self::Degradation::MissingHop;
use super::Provenance;

const MISSING_HOP: f64 = 0.2;
/// What a missing framework costs, and so do stale data and inherited links.
const FLAW: f64 = 0.1;
const STALE_DAYS: u32 = 365;

#[derive(Debug, Clone, Serialize)]
pub struct Confidence {
    pub(super) value: f64,
    pub(super) basis: ConfidenceBasis,
    pub(super) signals: Signals,
    pub(super) degradation: Vec<Degradation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum ConfidenceBasis {
    SingleHop,
    CompleteChain,
    PartialChain,
    NoMatch,
    ValidatedByShacl,
    CoverageMap,
    MultiAgentAverage,
    MultiAgentMinimum,
    MultiAgentWeighted,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(super) struct Signals {
    rows: usize,
    pub hops: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    shape_validated: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    freshness_days: Option<u32>,
}

/// The layers of the risk graph, in the order in which a chain crosses them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChainHop {
    Platform,
    Cve,
    Cwe,
    Capec,
    Attack,
    Defence,
}

/// How the confidences of several specialists become one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Combine {
    #[default]
    Average,
    Minimum,
    /// By each one's rows.
    Weighted,
}

/// Something that an answer had to do without.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Degradation {
    NoResults,
    NoSkills,
    /// The request has no word to search for.
    NoWords,
    ModelMissing,
    ModelDamaged,
    /// Only the English model has been fetched, and the request is in another script.
    ModelCannotRead,
    EmbeddingsPending,
    /// A lock has skills, or versions of them, that this machine has not installed.
    NotSynced,
    SkillsUnreadable,
    /// The files are not quite those that the provenance names.
    Edited,
    /// The capability is given because it was asked for by name. Its authors no longer stand by it.
    Deprecated,
    /// Something that a retired capability leads to is not installed.
    MissingSuccessor,
    /// The catalog is served as it is installed, without what it has learned.
    RevisionUnreadable,
    /// A server cannot reach its database, so no outcome can be reported for now.
    DatabaseDown,
    QueryFailed,
    PartialChain,
    StaleData,
    InheritedLinks,
    /// There were more rows than the limit.
    Truncated,
    GraphMissing,
    GraphDamaged,
    #[serde(untagged, serialize_with = "missing_hop")]
    MissingHop(ChainHop),
    #[serde(untagged, serialize_with = "missing_catalogue")]
    MissingCatalogue(&'static str),
    /// How many of how many frameworks have no defence.
    #[serde(untagged, serialize_with = "missing_frameworks")]
    MissingFrameworks(usize, usize),
    /// A registry, by its name, that has less than a fresh answer.
    #[serde(untagged, serialize_with = "registry")]
    Registry(RegistryLack, String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RegistryLack {
    Failed,
    /// The policy does not let it be asked.
    Denied,
    /// It has failed, and its last list is used.
    Stale,
}

fn registry<S: Serializer>(lack: &RegistryLack, name: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&format!("registry_{}:{name}", format!("{lack:?}").to_lowercase()))
}

fn missing_hop<S: Serializer>(hop: &ChainHop, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&format!("missing_hop:{hop:?}").to_lowercase())
}

fn missing_catalogue<S: Serializer>(name: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&format!("missing_catalogue:{name}"))
}

fn missing_frameworks<S: Serializer>(missing: &usize, of: &usize, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&format!("missing_frameworks ({missing}/{of})"))
}

fn rounded(value: f64) -> f64 {
    (value.clamp(0.0, 1.0) * 100.0).round() / 100.0
}

impl Confidence {
    pub(super) fn none() -> Self {
        Self { value: 0.0, basis: ConfidenceBasis::NoMatch, signals: Signals::default(), degradation: Vec::new() }
    }

    pub(super) fn of_look_up(rows: usize, value: f64) -> Self {
        let value = if value.is_nan() { 0.0 } else { value.clamp(0.0, 1.0) };
        let signals = Signals { rows, hops: 1, ..Signals::default() };
        Self { value, basis: ConfidenceBasis::SingleHop, signals, degradation: Vec::new() }
    }

    /// A graph holds only what has passed its shape rules.
    fn of_graph(
        basis: ConfidenceBasis,
        rows: usize,
        hops: usize,
        value: f64,
        lacks: impl IntoIterator<Item = Degradation>,
    ) -> Self {
        if rows == 0 {
            return Self::none();
        }
        let signals = Signals { rows, hops, shape_validated: Some(true), freshness_days: None };
        Self { value: rounded(value), basis, signals, degradation: Vec::from_iter(lacks) }
    }

    /// `hops` has each hop that is expected, with whether it was made.
    pub fn of_chain(rows: usize, hops: &[(ChainHop, bool)]) -> Self {
        let missing = Vec::from_iter(hops.iter().filter(|(_, is_made)| !is_made).map(|(hop, _)| MissingHop(*hop)));
        let partial = (!missing.is_empty()).then_some(Degradation::PartialChain);
        let basis = if missing.is_empty() { CompleteChain } else { PartialChain };
        let value = 1.0 - MISSING_HOP * missing.len() as f64;
        Self::of_graph(basis, rows, hops.len() - missing.len(), value, partial.into_iter().chain(missing))
    }

    pub fn of_coverage(rows: usize, missing: usize, frameworks: usize) -> Self {
        let lack = (missing > 0).then_some(Degradation::MissingFrameworks(missing, frameworks));
        Self::of_graph(ConfidenceBasis::CoverageMap, rows, 1, 1.0 - FLAW * missing as f64, lack)
    }

    pub fn of_shapes(rows: usize) -> Self {
        Self::of_graph(ConfidenceBasis::ValidatedByShacl, rows, 0, 1.0, None)
    }

    /// A single specialist's passes through, and one that found nothing counts as 0.
    pub fn combined(parts: Vec<Self>, how: Combine) -> Self {
        let [_, _, ..] = parts.as_slice() else { return parts.into_iter().next().unwrap_or_else(Self::none) };
        let values = parts.iter().map(|part| part.value);
        let rows = parts.iter().map(|part| part.signals.rows);
        let total = rows.clone().sum();
        let (basis, value) = match how {
            Combine::Average => (ConfidenceBasis::MultiAgentAverage, values.sum::<f64>() / parts.len() as f64),
            Combine::Minimum => (ConfidenceBasis::MultiAgentMinimum, values.fold(1.0, f64::min)),
            Combine::Weighted => (
                ConfidenceBasis::MultiAgentWeighted,
                values.zip(rows).map(|(value, rows)| value * rows as f64).sum::<f64>() / total as f64,
            ),
        };
        let mut all = Self::of_graph(basis, total, parts.iter().map(|part| part.signals.hops).sum(), value, None);
        all.signals.freshness_days = parts.iter().filter_map(|part| part.signals.freshness_days).min();
        let silent = parts.iter().any(|part| part.signals.rows == 0).then_some(Degradation::NoResults);
        all.noting(parts.into_iter().flat_map(|part| part.degradation).chain(silent))
    }

    /// Takes the age of the newest of `sources` into account.
    pub fn aged(self, sources: &[Provenance], now: Timestamp) -> Self {
        self.as_of(sources.iter().filter_map(|source| source.timestamp).max(), now)
    }

    /// Takes into account that it knows nothing after `date`. That is worth saying of an empty answer too.
    pub fn as_of(mut self, date: Option<Timestamp>, now: Timestamp) -> Self {
        let days = date.map(|date| u32::try_from(now.duration_since(date).as_hours() / 24).unwrap_or(0));
        self.signals.freshness_days = days;
        let stale = (days > Some(STALE_DAYS)).then_some(Degradation::StaleData);
        if self.signals.rows > 0 { self.lowered(stale) } else { self.noting(stale) }
    }

    pub fn lowered(self, by: Option<Degradation>) -> Self {
        match by.filter(|_| self.signals.rows > 0) {
            Some(lack) => Self { value: rounded(self.value - FLAW), ..self.noting([lack]) },
            None => self,
        }
    }

    /// Names what is lacking, at no cost beyond that of the hops which it has lost.
    pub fn noting(mut self, lacks: impl IntoIterator<Item = Degradation>) -> Self {
        for lack in lacks {
            if matches!(lack, Degradation::GraphMissing | Degradation::GraphDamaged) {
                self.signals.shape_validated = self.signals.shape_validated.and(Some(false));
            }
            if !self.degradation.contains(&lack) {
                self.degradation.push(lack);
            }
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{json, to_value};

    use super::*;

    #[test]
    fn each_flaw_costs_what_the_model_says() {
        let now: Timestamp = "2026-01-02T00:00:00Z".parse().unwrap();
        let dated = |dates: [&str; 2]| dates.map(|date| Provenance::new("", String::new(), []).at(date.parse().ok()));
        let chain =
            || Confidence::of_chain(3, &[(ChainHop::Cwe, true), (ChainHop::Capec, false), (ChainHop::Attack, false)]);
        assert_eq!(chain().aged(&dated(["2025-01-02T00:00:00Z", "2020-01-01T00:00:00Z"]), now).value, 0.6);
        let expected = json!({
            "value": 0.5,
            "basis": "PARTIAL_CHAIN",
            "signals": { "rows": 3, "hops": 1, "shape_validated": true, "freshness_days": 366 },
            "degradation": ["partial_chain", "missing_hop:capec", "missing_hop:attack", "stale_data"],
        });
        assert_eq!(to_value(chain().aged(&dated(["2025-01-01T00:00:00Z", ""]), now)).unwrap(), expected);
        let coverage = to_value(Confidence::of_coverage(1, 2, 3)).unwrap();
        assert_eq!((&coverage["value"], &coverage["degradation"]), (&json!(0.8), &json!(["missing_frameworks (2/3)"])));
    }

    #[test]
    fn specialists_combine_in_three_ways() {
        let parts =
            vec![Confidence::of_coverage(1, 0, 3), Confidence::of_coverage(3, 2, 3), Confidence::of_coverage(0, 3, 3)];
        let ways = [Combine::Average, Combine::Minimum, Combine::Weighted];
        assert_eq!(ways.map(|how| Confidence::combined(parts.clone(), how).value), [0.6, 0.0, 0.85]);
        assert_eq!(Confidence::combined(parts[..1].to_vec(), Combine::Minimum).basis, ConfidenceBasis::CoverageMap);
    }
}
