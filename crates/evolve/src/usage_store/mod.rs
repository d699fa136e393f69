//! Where a loop's events, revisions and history are kept. Each catalog has a scope of its own there.

mod local;
mod postgres;
mod retention;
mod sqlite;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use jiff::Timestamp;
use skillhold_model::Result;
use skillhold_model::envelope::Uuid;

use crate::{Event, LearningHistory, Revision, RevisionId, Serving};

pub use self::local::{ImportedKind, ImportedUse, LatestPrompt};
pub use self::postgres::{MovedUsage, PostgresUsage};
pub use self::retention::Retention;
pub use self::sqlite::SqliteUsage;
pub use self::writer::{BatchWriter, WriterStatus};

/// The revisions to keep. One with a time holds requests that nobody has approved, and goes with the events of that
/// time.
pub type KeptRevisions = BTreeMap<RevisionId, Option<Timestamp>>;

pub trait UsageStore: Debug + Send + Sync {
    /// The events survive a kill, all or none. Of the batches with one `once`, only the first is kept.
    fn record(&self, scope: &str, events: &[Event], once: Option<&str>) -> Result<()>;
    /// The event also survives a power cut. Of those with one `once`, only the first is kept. Returns its number.
    fn report(&self, scope: &str, event: &Event, once: &str) -> Result<u64>;
    /// The events with this correlation id, oldest first, each with its number.
    fn episode(&self, scope: &str, id: Uuid) -> Result<Vec<(u64, Event)>>;
    fn event(&self, scope: &str, number: u64) -> Result<Option<Event>>;
    /// No event has a higher number, and every later one will.
    fn last(&self, scope: &str) -> Result<u64>;
    /// Shows `visit` the events after the number `after` and from the time `since`, oldest first.
    fn scan(&self, scope: &str, after: u64, since: Timestamp, visit: &mut dyn FnMut(u64, Event)) -> Result<()>;
    /// Deletes the events and the timed revisions of every scope that are past `retention`. Returns false if there may
    /// be more, for another call.
    fn expire(&self, retention: Retention) -> Result<bool>;
    /// The same for all those of one scope or of every scope, and with `wholly` the other revisions and the history.
    /// Returns how many events.
    fn forget(&self, scope: Option<&str>, wholly: bool) -> Result<usize>;

    /// Those that have a history.
    fn scopes(&self) -> Result<Vec<String>>;
    fn serving(&self, scope: &str) -> Result<Serving>;
    /// With its version.
    fn history(&self, scope: &str) -> Result<(u64, LearningHistory)>;
    fn revision(&self, scope: &str, id: &RevisionId) -> Result<Option<Revision>>;
    fn revisions(&self, scope: &str) -> Result<BTreeSet<RevisionId>>;
    /// Replaces the history, adds the `new` revisions, and drops all but the `kept`. Does nothing, and returns false,
    /// if the history is no longer at `version`.
    fn commit(
        &self,
        scope: &str,
        version: u64,
        history: &LearningHistory,
        new: &[&Revision],
        kept: &KeptRevisions,
    ) -> Result<bool>;
}
