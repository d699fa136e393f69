//! A SQLite file in the data folder: private to the user, versioned, and safe to share between processes.

mod foreign;
mod salvage;

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::types::FromSql;
use rusqlite::{Connection, ErrorCode, Params, Transaction, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;
use skillhold_model::{Error, Result, err};

use crate::disk::{self, FileLock};

pub use self::foreign::each_foreign_row;
pub use self::salvage::Salvage;

/// Another process holds the write lock only while it inserts rows.
const TIMEOUT: Duration = Duration::from_secs(120);

pub type SqlResult<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Debug)]
pub struct Schema {
    pub file: &'static str,
    /// What an error calls it.
    pub noun: &'static str,
    /// Step N brings `user_version` from N to N + 1. A released step is never edited.
    pub migrations: &'static [&'static str],
    pub records: &'static [RecordColumn],
}

/// A table, a column of it that holds JSON, and the test of whether a value there can be read.
pub type RecordColumn = (&'static str, &'static str, fn(&str) -> bool);

pub fn parses<R: DeserializeOwned>(text: &str) -> bool {
    serde_json::from_str::<R>(text).is_ok()
}

/// Whether `cause` is about the bytes of the file, and not about access to it.
fn is_damage(cause: &(dyn std::error::Error + 'static)) -> bool {
    match cause.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code) {
        // SQLite's general error is what a missing table or malformed JSON gives.
        Some(code) => [ErrorCode::DatabaseCorrupt, ErrorCode::NotADatabase, ErrorCode::Unknown].contains(&code),
        None => true,
    }
}

/// The address at which SQLite reads the file with no lock and no log.
fn immutable(path: &Path) -> PathBuf {
    let escaped = skillhold_model::slashed(path).replace('%', "%25").replace('?', "%3F").replace('#', "%23");
    format!("file:{escaped}?immutable=1").into()
}

impl Schema {
    /// The files of which a write changes at least one.
    pub fn files(&self, data: &Path) -> [PathBuf; 2] {
        ["", "-wal"].map(|end| data.join(format!("{}{end}", self.file)))
    }

    fn failure(&self, path: &Path, cause: &(dyn std::error::Error + 'static)) -> Error {
        let error = err!(Ledger, "the {} cannot be used: {cause}", self.noun);
        let hint = "restore it from a backup, or run `skillhold recover`, which keeps all that can still be read";
        Error { hint: is_damage(cause).then(|| hint.to_owned()), ..error.in_file(path.display()) }
    }
}

#[derive(Debug)]
pub struct Database {
    connection: Connection,
    path: PathBuf,
    schema: &'static Schema,
}

impl Database {
    /// Opens the file in the folder `data`, creating both if need be.
    pub fn create(data: &Path, schema: &'static Schema) -> Result<Self> {
        disk::create_private_dirs(data)?;
        let [path, _] = schema.files(data);
        disk::touch_private(&path)?;
        Self::connect(&path, path.clone(), schema)
    }

    /// Opens it for a command that may write nothing. With none there, it is empty.
    pub fn open(data: &Path, schema: &'static Schema) -> Result<Self> {
        let [path, log] = schema.files(data);
        if !disk::exists(&path)? {
            return Self::connect(Path::new(":memory:"), path, schema);
        }
        Self::connect(&path, path.clone(), schema).or_else(|error| {
            // Even a reader of WAL must write, which a sandbox forbids. With no log, the file is all there is.
            if disk::exists(&log)? {
                return Err(error);
            }
            Self::connect(&immutable(&path), path, schema).map_err(|_| error)
        })
    }

    pub fn in_memory(schema: &'static Schema) -> Result<Self> {
        Self::connect(Path::new(":memory:"), schema.file.into(), schema)
    }

    fn connect(address: &Path, path: PathBuf, schema: &'static Schema) -> Result<Self> {
        let connection = Connection::open(address).map_err(|error| schema.failure(&path, &error))?;
        let database = Self { connection, path, schema };
        database.with(|db| Ok(db.busy_timeout(TIMEOUT)?))?;
        if database.version()? < schema.migrations.len() {
            database.migrate()?;
        }
        database.with(|db| Ok(db.pragma_update(None, "synchronous", "NORMAL")?))?;
        Ok(database)
    }

    fn version(&self) -> Result<usize> {
        let version: u32 = self.with(|db| Ok(db.pragma_query_value(None, "user_version", |row| row.get(0))?))?;
        if version as usize > self.schema.migrations.len() {
            return Err(Error::newer_format(self.schema.noun, version).in_file(self.path.display()));
        }
        Ok(version as usize)
    }

    fn migrate(&self) -> Result<()> {
        // SQLite does not wait its turn when two processes switch a file to WAL at once.
        let lock =
            self.connection.path().is_some_and(|file| !file.is_empty()).then(|| self.path.with_extension("lock"));
        let _lock = lock.map(|lock| FileLock::exclusive(&lock, || ())).transpose()?;
        let version = self.version()?;
        let steps = self.schema.migrations;
        tracing::debug!(file = self.schema.file, from = version, to = steps.len(), "migrating");
        self.with(|db| {
            db.pragma_update(None, "journal_mode", "WAL")?;
            let tx = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
            steps.iter().skip(version).try_for_each(|step| tx.execute_batch(step))?;
            tx.pragma_update(None, "user_version", steps.len() as u32)?;
            Ok(tx.commit()?)
        })
    }

    pub fn with<T>(&self, work: impl FnOnce(&Connection) -> SqlResult<T>) -> Result<T> {
        work(&self.connection).map_err(|error| self.schema.failure(&self.path, &*error))
    }

    /// Runs `work` as one SQL transaction. It survives a kill; it survives a power cut after the
    /// next barrier, or at once if `durable`.
    pub fn write<T>(&self, durable: bool, work: impl FnOnce(&Connection) -> SqlResult<T>) -> Result<T> {
        disk::step()?;
        self.with(|db| {
            db.pragma_update(None, "synchronous", if durable { "FULL" } else { "NORMAL" })?;
            let tx = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
            let value = work(&tx)?;
            tx.commit()?;
            Ok(value)
        })
    }

    /// Runs one statement as [`Database::write`] does, once for each of `rows`.
    pub fn execute<P: Params>(&self, durable: bool, sql: &str, rows: impl IntoIterator<Item = P>) -> Result<()> {
        self.write(durable, |db| execute_each(db, sql, rows))
    }

    /// Empties the write-ahead log, which still has what was deleted. Returns false if a reader is in the way.
    pub fn empty_log(&self, waits: bool) -> Result<bool> {
        self.with(|db| {
            db.busy_timeout(if waits { TIMEOUT } else { Duration::ZERO })?;
            let is_busy = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
            db.busy_timeout(TIMEOUT)?;
            Ok(!is_busy?)
        })
    }

    /// Reads rows of a key and a JSON record.
    pub fn records<K: FromSql, R: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<(K, R)>> {
        self.with(|db| {
            let mut statement = db.prepare_cached(sql)?;
            let rows = statement
                .query_and_then(params, |row| Ok((row.get(0)?, serde_json::from_str(row.get_ref(1)?.as_str()?)?)))?;
            rows.collect()
        })
    }
}

pub(crate) fn execute_each<P: Params>(db: &Connection, sql: &str, rows: impl IntoIterator<Item = P>) -> SqlResult<()> {
    let mut statement = db.prepare_cached(sql)?;
    Ok(rows.into_iter().try_for_each(|row| statement.execute(row).map(drop))?)
}

pub fn json(record: &impl Serialize) -> SqlResult<String> {
    Ok(serde_json::to_string(record)?)
}
