//! The envelope that answers come in, by the KGCS response contract.
//!
//! Its constructors keep the contract's rules: an answer names a source, and an empty answer
//! or an error claims no confidence.

mod confidence;

use std::iter::once;

use jiff::Timestamp;
use serde::Serialize;
pub use uuid::Uuid;

use self::confidence::ConfidenceBasis;
pub use self::confidence::{ChainHop, Combine, Confidence, Degradation, RegistryLack};
use crate::{Error, ErrorClass};

/// A correlation id that starts with the time, so that an index of many grows at one end. 74 of its bits are random.
pub fn ordered_id() -> Uuid {
    Uuid::new_v7(uuid::Timestamp::now(uuid::NoContext))
}

#[derive(Debug, Clone, Serialize)]
pub struct Envelope<T> {
    version: &'static str,
    pub correlation_id: Uuid,
    status: EnvelopeStatus,
    data: EnvelopeData<T>,
    provenance: Vec<Provenance>,
    confidence: Confidence,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    errors: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum EnvelopeStatus {
    Ok,
    Empty,
    Error,
}

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
enum EnvelopeData<T> {
    Answer(T),
    Failure {
        error: Error,
    },
    /// KGCS's shapes have no key for an error.
    Blank {
        #[serde(skip)]
        error: Error,
    },
}

/// One source, and what was taken from it.
#[derive(Debug, Clone, Serialize)]
pub struct Provenance {
    source: String,
    ids: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<Timestamp>,
}

impl Provenance {
    pub fn new(source: &str, id: String, more_ids: impl IntoIterator<Item = String>) -> Self {
        Self { source: source.to_owned(), ids: once(id).chain(more_ids).collect(), timestamp: None }
    }

    /// With the date of the source's newest record.
    pub fn at(self, timestamp: Option<Timestamp>) -> Self {
        Self { timestamp, ..self }
    }

    pub fn source(&self) -> &str {
        &self.source
    }
}

impl<T> Envelope<T> {
    /// The answer of a direct look-up, with the source of its first row and of each other.
    pub fn found(id: Uuid, data: T, first: Provenance, others: Vec<Provenance>, confidence: f64) -> Self {
        let provenance: Vec<_> = once(first).chain(others).collect();
        let confidence = Confidence::of_look_up(provenance.len(), confidence);
        Self::traced(id, data, provenance, confidence)
    }

    /// An answer whose confidence was worked out from what it found. With no row or no source, it is empty.
    pub fn traced(id: Uuid, data: T, provenance: Vec<Provenance>, confidence: Confidence) -> Self {
        if confidence.basis == ConfidenceBasis::NoMatch || provenance.is_empty() {
            return Self::empty(id, data).degraded(confidence.degradation);
        }
        Self { provenance, confidence, ..Self::bare(id, EnvelopeStatus::Ok, EnvelopeData::Answer(data)) }
    }

    pub fn empty(id: Uuid, data: T) -> Self {
        Self::bare(id, EnvelopeStatus::Empty, EnvelopeData::Answer(data)).degraded([Degradation::NoResults])
    }

    pub fn failed(id: Uuid, error: Error) -> Self {
        Self::of_errors(id, vec![error.to_string()], EnvelopeData::Failure { error })
    }

    /// An error as KGCS answers one.
    pub fn query_failed(id: Uuid, error: Error) -> Self {
        let errors = [error.to_string()].into_iter().chain(error.hint.clone()).collect();
        Self::of_errors(id, errors, EnvelopeData::Blank { error })
    }

    fn of_errors(id: Uuid, errors: Vec<String>, data: EnvelopeData<T>) -> Self {
        Self { errors, ..Self::bare(id, EnvelopeStatus::Error, data) }.degraded([Degradation::QueryFailed])
    }

    fn bare(correlation_id: Uuid, status: EnvelopeStatus, data: EnvelopeData<T>) -> Self {
        let confidence = Confidence::none();
        Self { version: "1.0", correlation_id, status, data, provenance: Vec::new(), confidence, errors: Vec::new() }
    }

    /// Names more sources of the same rows.
    pub fn resting_on(mut self, sources: impl IntoIterator<Item = Provenance>) -> Self {
        self.provenance.extend(sources);
        self
    }

    /// Marks an answer that took `hops` steps from the name that was asked for. Unless `is_whole`, some
    /// successors were lost on the way.
    pub fn followed(mut self, hops: usize, is_whole: bool) -> Self {
        if self.status == EnvelopeStatus::Ok {
            self.confidence.signals.hops = hops;
            self.confidence.basis =
                if is_whole { ConfidenceBasis::CompleteChain } else { ConfidenceBasis::PartialChain };
        }
        self
    }

    pub fn degraded(mut self, by: impl IntoIterator<Item = Degradation>) -> Self {
        self.confidence.degradation.extend(by);
        self
    }

    pub fn data(&self) -> Result<&T, &Error> {
        match &self.data {
            EnvelopeData::Answer(data) => Ok(data),
            EnvelopeData::Failure { error } | EnvelopeData::Blank { error } => Err(error),
        }
    }

    pub fn into_data(self) -> Result<T, Error> {
        match self.data {
            EnvelopeData::Answer(data) => Ok(data),
            EnvelopeData::Failure { error } | EnvelopeData::Blank { error } => Err(error),
        }
    }

    pub fn confidence(&self) -> f64 {
        self.confidence.value
    }

    pub fn degradation(&self) -> &[Degradation] {
        &self.confidence.degradation
    }

    pub fn trouble(&self) -> Option<ErrorClass> {
        self.data().err().map(Error::class).or((self.status == EnvelopeStatus::Empty).then_some(ErrorClass::Finding))
    }
}
