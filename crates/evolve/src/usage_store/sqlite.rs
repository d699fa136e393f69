//! The usage store in `usage.db`. That is apart from the ledger, so that a search never waits for an install.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, params};
use skillhold_model::envelope::Uuid;
use skillhold_model::token::TokenRecord;
use skillhold_model::{Result, err};
use skillhold_store::database::{Database, Salvage, Schema, SqlResult, json, parses};

use super::retention::Clock;
use super::{ImportedUse, KeptRevisions, LatestPrompt, Retention, UsageStore};
use crate::{Event, LearningHistory, Revision, RevisionId, Serving};

const SCHEMA: Schema = Schema {
    file: "usage.db",
    noun: "record of use",
    migrations: &[
        "
        CREATE TABLE events (
            number INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT NOT NULL, at INTEGER NOT NULL,
            correlation BLOB NOT NULL, once TEXT, record TEXT NOT NULL);
        CREATE INDEX events_by_correlation ON events (correlation);
        CREATE UNIQUE INDEX events_once ON events (once) WHERE once IS NOT NULL;
        CREATE TABLE loops (
            scope TEXT PRIMARY KEY, version INTEGER NOT NULL, serving TEXT NOT NULL, history TEXT NOT NULL);
        CREATE TABLE revisions (
            scope TEXT NOT NULL, id TEXT NOT NULL, at INTEGER, record TEXT NOT NULL, PRIMARY KEY (scope, id));
        CREATE INDEX revisions_by_time ON revisions (at) WHERE at IS NOT NULL;
    ",
        // It is only ever emptied, into the ledger.
        "CREATE TABLE members (scope TEXT PRIMARY KEY, version INTEGER NOT NULL, record TEXT NOT NULL)",
        "CREATE TABLE clock (id INTEGER PRIMARY KEY CHECK (id = 0), record TEXT NOT NULL)",
        "
        CREATE TABLE prompts (
            scope TEXT PRIMARY KEY, at INTEGER NOT NULL, last_event INTEGER NOT NULL, record TEXT NOT NULL);
        CREATE TABLE imported (scope TEXT NOT NULL, at INTEGER NOT NULL, record TEXT NOT NULL, UNIQUE (scope, record));
        CREATE INDEX imported_by_time ON imported (at);
        CREATE INDEX batches_by_time ON events (at) WHERE once IS NOT NULL;
    ",
    ],
    records: &[
        ("events", "record", parses::<Event>),
        ("loops", "serving", parses::<Serving>),
        ("loops", "history", parses::<LearningHistory>),
        ("revisions", "record", parses::<Revision>),
        ("members", "record", parses::<Vec<TokenRecord>>),
        ("clock", "record", parses::<Clock>),
        ("prompts", "record", parses::<LatestPrompt>),
        ("imported", "record", parses::<ImportedUse>),
    ],
};
/// Closing folds the log into the file, which flushes the disk. A quick command leaves a log this short to the next.
const SHORT_LOG_BYTES: u64 = 256 * 1024;

#[derive(Debug)]
pub struct SqliteUsage(Mutex<Database>);

impl SqliteUsage {
    /// The files of which a write in the data folder `data` changes at least one.
    pub fn files(data: &Path) -> [std::path::PathBuf; 2] {
        SCHEMA.files(data)
    }

    pub fn path(data: &Path) -> PathBuf {
        data.join(SCHEMA.file)
    }

    /// Those of the data folder `data`, which are made if need be.
    pub fn create(data: &Path) -> Result<Self> {
        Self::new(Database::create(data, &SCHEMA)?, data)
    }

    /// The same for a reader. With none there, they are empty.
    pub fn open(data: &Path) -> Result<Self> {
        Self::new(Database::open(data, &SCHEMA)?, data)
    }

    /// That of the data folder, if it has one. Where nothing can be written, it can still be read.
    pub fn existing(data: &Path) -> Result<Option<Self>> {
        Self::path(data).exists().then(|| Self::create(data).or_else(|_| Self::open(data))).transpose()
    }

    /// Replaces a damaged file with all that can be read of it. `None` if it is sound.
    pub fn salvage(data: &Path) -> Result<Option<Salvage>> {
        SCHEMA.salvage(data)
    }

    /// Whether anything is kept under `scope`.
    pub fn knows(&self, scope: &str) -> Result<bool> {
        let sql =
            "SELECT EXISTS (SELECT 1 FROM members WHERE scope = ?1) OR EXISTS (SELECT 1 FROM loops WHERE scope = ?1)
                   OR EXISTS (SELECT 1 FROM events WHERE scope = ?1)";
        self.database().with(|db| Ok(db.query_row(sql, [scope], |row| row.get(0))?))
    }

    /// Gives `keep` the tokens that release 0.1.0 stored here for `scope`, and then deletes them.
    pub fn hand_over_tokens(&self, scope: &str, keep: impl FnOnce(&[TokenRecord]) -> Result<()>) -> Result<()> {
        let Some(tokens) = self.one::<Vec<_>>("SELECT 0, record FROM members WHERE scope = ?", [scope])? else {
            return Ok(());
        };
        keep(&tokens)?;
        self.database().write(true, |db| Ok(db.execute("DELETE FROM members WHERE scope = ?", [scope]).map(drop)?))
    }

    /// The revisions of every scope.
    pub fn all_revisions(&self) -> Result<Vec<Revision>> {
        let rows = self.database().records::<i64, Revision>("SELECT 0, record FROM revisions", [])?;
        Ok(rows.into_iter().map(|(_, revision)| revision).collect())
    }

    pub fn in_memory() -> Result<Self> {
        Ok(Self(Database::in_memory(&SCHEMA)?.into()))
    }

    fn new(database: Database, data: &Path) -> Result<Self> {
        let [_, log] = SCHEMA.files(data);
        let is_short = log.metadata().map_or(0, |log| log.len()) < SHORT_LOG_BYTES;
        database.with(|db| {
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, is_short)?;
            Ok(db.pragma_update(None, "secure_delete", true)?)
        })?;
        Ok(Self(database.into()))
    }

    pub(super) fn database(&self) -> MutexGuard<'_, Database> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn one<R: serde::de::DeserializeOwned>(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
    ) -> Result<Option<R>> {
        Ok(self.database().records::<i64, R>(sql, values)?.pop().map(|(_, record)| record))
    }
}

/// Returns false if an earlier event has `once`.
fn insert(db: &Connection, scope: &str, event: &Event, once: Option<&str>) -> SqlResult<bool> {
    let sql = "INSERT OR IGNORE INTO events (scope, at, correlation, once, record) VALUES (?, ?, ?, ?, ?)";
    let values = params![scope, event.at.as_second(), event.correlation_id.as_bytes(), once, json(event)?];
    Ok(db.prepare_cached(sql)?.execute(values)? > 0)
}

impl UsageStore for SqliteUsage {
    fn record(&self, scope: &str, events: &[Event], mut once: Option<&str>) -> Result<()> {
        self.database().write(false, |db| {
            for event in events {
                if !insert(db, scope, event, once.take())? {
                    break;
                }
            }
            Ok(())
        })
    }

    fn report(&self, scope: &str, event: &Event, once: &str) -> Result<u64> {
        self.database().write(true, |db| {
            insert(db, scope, event, Some(once))?;
            let sql = "SELECT number FROM events WHERE once = ?";
            Ok(db.query_row(sql, [once], |row| row.get::<_, i64>(0))?.cast_unsigned())
        })
    }

    fn episode(&self, scope: &str, id: Uuid) -> Result<Vec<(u64, Event)>> {
        let sql =
            "SELECT number, record FROM events WHERE correlation = ? AND scope = ? ORDER BY number DESC LIMIT 200";
        let rows = self.database().records::<i64, Event>(sql, params![id.as_bytes(), scope])?;
        Ok(rows.into_iter().rev().map(|(number, event)| (number.cast_unsigned(), event)).collect())
    }

    fn event(&self, scope: &str, number: u64) -> Result<Option<Event>> {
        self.one("SELECT 0, record FROM events WHERE number = ? AND scope = ?", params![number.cast_signed(), scope])
    }

    fn last(&self, _: &str) -> Result<u64> {
        let sql = "SELECT coalesce(max(number), 0) FROM events";
        self.database().with(|db| Ok(db.query_row(sql, [], |row| row.get::<_, i64>(0))?.cast_unsigned()))
    }

    fn scan(&self, scope: &str, after: u64, since: Timestamp, visit: &mut dyn FnMut(u64, Event)) -> Result<()> {
        self.database().with(|db| {
            let sql = "SELECT number, record FROM events WHERE number > ? AND scope = ? AND at >= ? ORDER BY number";
            let mut statement = db.prepare_cached(sql)?;
            let mut rows = statement.query(params![after.cast_signed(), scope, since.as_second()])?;
            while let Some(row) = rows.next()? {
                visit(row.get::<_, i64>(0)?.cast_unsigned(), serde_json::from_str(row.get_ref(1)?.as_str()?)?);
            }
            Ok(())
        })
    }

    fn expire(&self, retention: Retention) -> Result<bool> {
        let known: Option<Clock> = self.one("SELECT id, record FROM clock", [])?;
        let clock = Clock::reading(known, retention.now);
        let database = self.database();
        if known != Some(clock) {
            let sql = "INSERT OR REPLACE INTO clock VALUES (0, ?)";
            database.write(false, |db| Ok(db.execute(sql, [json(&clock)?])?))?;
        }
        let before = retention.deletes_before(clock).as_second();
        // Events come in order of time, but for any that a wrong clock dated, so the first tells whether any is due.
        // Imported ones come late, and the first of each batch of those has `once`.
        let sql = "SELECT coalesce((SELECT at FROM events WHERE at <= max(?1, ?2) ORDER BY number LIMIT 1) < ?1, 0)
                   OR EXISTS (SELECT 1 FROM events WHERE once IS NOT NULL AND at < ?1)
                   OR EXISTS (SELECT 1 FROM revisions WHERE at < ?1)
                   OR EXISTS (SELECT 1 FROM prompts WHERE at < ?1)
                   OR EXISTS (SELECT 1 FROM imported WHERE at < ?1)";
        let times = [before, retention.now.as_second()];
        if !database.with(|db| Ok(db.prepare_cached(sql)?.query_row(times, |row| row.get::<_, bool>(0))?))? {
            return Ok(true);
        }
        database.write(false, |db| {
            for table in ["events", "revisions", "prompts", "imported"] {
                db.execute(&format!("DELETE FROM {table} WHERE at < ?"), [before])?;
            }
            Ok(())
        })?;
        database.empty_log(false).map(|_| true)
    }

    fn forget(&self, scope: Option<&str>, wholly: bool) -> Result<usize> {
        let database = self.database();
        let events = database.write(true, |db| {
            // A new version stops a step that has read the requests from storing them again.
            let of_loops = if wholly { "DELETE FROM loops" } else { "UPDATE loops SET version = version + 1" };
            db.execute(&format!("{of_loops} WHERE scope = coalesce(?, scope)"), [scope])?;
            let sql = "DELETE FROM revisions WHERE scope = coalesce(?, scope) AND (? OR at IS NOT NULL)";
            db.execute(sql, params![scope, wholly])?;
            db.execute("DELETE FROM prompts WHERE scope = coalesce(?, scope)", [scope])?;
            Ok(db.execute("DELETE FROM events WHERE scope = coalesce(?, scope)", [scope])?)
        })?;
        if !database.empty_log(true)? {
            let error = err!(Ledger, "the events are deleted, but a reader keeps their bytes in the log");
            return Err(error.hint("run this again when `usage --export` or `evolve step` has ended"));
        }
        Ok(events)
    }

    fn scopes(&self) -> Result<Vec<String>> {
        let rows = self.database().records::<i64, String>("SELECT 0, json_quote(scope) FROM loops", [])?;
        Ok(rows.into_iter().map(|(_, scope)| scope).collect())
    }

    fn serving(&self, scope: &str) -> Result<Serving> {
        Ok(self.one("SELECT 0, serving FROM loops WHERE scope = ?", [scope])?.unwrap_or_default())
    }

    fn history(&self, scope: &str) -> Result<(u64, LearningHistory)> {
        let sql = "SELECT version, history FROM loops WHERE scope = ?";
        let row = self.database().records::<i64, LearningHistory>(sql, [scope])?.pop();
        Ok(row.map(|(version, history)| (version.cast_unsigned(), history)).unwrap_or_default())
    }

    fn revision(&self, scope: &str, id: &RevisionId) -> Result<Option<Revision>> {
        self.one("SELECT 0, record FROM revisions WHERE scope = ? AND id = ?", [scope, &id.to_string()])
    }

    fn revisions(&self, scope: &str) -> Result<BTreeSet<RevisionId>> {
        let sql = "SELECT 0, json_quote(id) FROM revisions WHERE scope = ?";
        Ok(self.database().records::<i64, RevisionId>(sql, [scope])?.into_iter().map(|(_, id)| id).collect())
    }

    fn commit(
        &self,
        scope: &str,
        version: u64,
        history: &LearningHistory,
        new: &[&Revision],
        kept: &KeptRevisions,
    ) -> Result<bool> {
        self.database().write(true, |db| {
            let sql = "INSERT INTO loops VALUES (?1, ?2 + 1, ?3, ?4) ON CONFLICT (scope)
                       DO UPDATE SET version = ?2 + 1, serving = ?3, history = ?4 WHERE version = ?2";
            if db.execute(sql, params![scope, version.cast_signed(), json(&history.serving)?, json(history)?])? == 0 {
                return Ok(false);
            }
            for revision in new {
                let sql = "INSERT OR IGNORE INTO revisions (scope, id, record) VALUES (?, ?, ?)";
                db.execute(sql, [scope, &revision.id.to_string(), &json(revision)?])?;
            }
            for (id, at) in kept {
                let sql = "UPDATE revisions SET at = ?3 WHERE scope = ?1 AND id = ?2 AND at IS NOT ?3";
                db.prepare_cached(sql)?.execute(params![scope, id.to_string(), at.map(Timestamp::as_second)])?;
            }
            let sql = "DELETE FROM revisions WHERE scope = ? AND id NOT IN (SELECT key FROM json_each(?))";
            Ok(db.execute(sql, [scope, &json(kept)?]).map(|_| true)?)
        })
    }
}
