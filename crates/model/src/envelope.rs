//! The envelope that the router's answers come in, by the KGCS response contract.
//!
//! Its three constructors keep the contract's rules: an answer names a source, and an empty answer
//! or an error claims no confidence.

use std::iter::once;

use serde::Serialize;
pub use uuid::Uuid;

use crate::{Class, Error};

#[derive(Debug, Clone, Serialize)]
pub struct Envelope<T> {
    version: &'static str,
    pub correlation_id: Uuid,
    status: Status,
    data: Data<T>,
    provenance: Vec<Provenance>,
    confidence: Confidence,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    errors: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    Empty,
    Error,
}

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
enum Data<T> {
    Answer(T),
    Failure { error: Error },
}

/// One source, and what was taken from it.
#[derive(Debug, Clone, Serialize)]
pub struct Provenance {
    source: String,
    ids: Vec<String>,
}

impl Provenance {
    pub fn new(source: &str, id: String, more_ids: impl IntoIterator<Item = String>) -> Self {
        Self { source: source.to_owned(), ids: once(id).chain(more_ids).collect() }
    }
}

#[derive(Debug, Clone, Serialize)]
struct Confidence {
    value: f64,
    basis: Basis,
    signals: Signals,
    degradation: Vec<Degradation>,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Basis {
    SingleHop,
    CompleteChain,
    PartialChain,
    NoMatch,
}

#[derive(Debug, Clone, Serialize)]
struct Signals {
    rows: usize,
    hops: usize,
}

/// Something that an answer had to do without.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Degradation {
    NoResults,
    NoSkills,
    /// The request has no word to search for.
    NoWords,
    ModelMissing,
    ModelDamaged,
    /// The model reads English, and the request is in another script.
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
}

impl<T> Envelope<T> {
    /// The answer of a direct look-up, with the source of its first row and of each other.
    pub fn found(id: Uuid, data: T, first: Provenance, others: Vec<Provenance>, confidence: f64) -> Self {
        let provenance: Vec<_> = once(first).chain(others).collect();
        let signals = Signals { rows: provenance.len(), hops: 1 };
        let value = if confidence.is_nan() { 0.0 } else { confidence.clamp(0.0, 1.0) };
        let confidence = Confidence { value, basis: Basis::SingleHop, signals, degradation: Vec::new() };
        Self { provenance, confidence, ..Self::bare(id, Status::Ok, Data::Answer(data)) }
    }

    pub fn empty(id: Uuid, data: T) -> Self {
        Self::bare(id, Status::Empty, Data::Answer(data)).degraded([Degradation::NoResults])
    }

    pub fn failed(id: Uuid, error: Error) -> Self {
        Self { errors: vec![error.to_string()], ..Self::bare(id, Status::Error, Data::Failure { error }) }
    }

    fn bare(correlation_id: Uuid, status: Status, data: Data<T>) -> Self {
        let signals = Signals { rows: 0, hops: 0 };
        let confidence = Confidence { value: 0.0, basis: Basis::NoMatch, signals, degradation: Vec::new() };
        Self { version: "1.0", correlation_id, status, data, provenance: Vec::new(), confidence, errors: Vec::new() }
    }

    /// Names more sources of the same rows.
    pub fn resting_on(mut self, sources: impl IntoIterator<Item = Provenance>) -> Self {
        self.provenance.extend(sources);
        self
    }

    /// Marks an answer that took `hops` steps from the name that was asked for, and lost some on the way unless `is_whole`.
    pub fn followed(mut self, hops: usize, is_whole: bool) -> Self {
        if self.status == Status::Ok {
            self.confidence.signals.hops = hops;
            self.confidence.basis = if is_whole { Basis::CompleteChain } else { Basis::PartialChain };
        }
        self
    }

    pub fn degraded(mut self, by: impl IntoIterator<Item = Degradation>) -> Self {
        self.confidence.degradation.extend(by);
        self
    }

    pub fn data(&self) -> Result<&T, &Error> {
        match &self.data {
            Data::Answer(data) => Ok(data),
            Data::Failure { error } => Err(error),
        }
    }

    pub fn confidence(&self) -> f64 {
        self.confidence.value
    }

    pub fn degradation(&self) -> &[Degradation] {
        &self.confidence.degradation
    }

    pub fn trouble(&self) -> Option<Class> {
        self.data().err().map(Error::class).or((self.status == Status::Empty).then_some(Class::Finding))
    }
}
