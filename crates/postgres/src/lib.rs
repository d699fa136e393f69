//! A team's PostgreSQL database: its tables, and one connection that is made when it is needed and again when it is
//! lost. Each call blocks, and has a deadline. It must not know what the records mean.

mod address;
mod session;
mod value;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use skillhold_model::{Error, Result, err};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;

use self::address::{DatabaseAddress, causes};
pub use self::session::PgSession;
use self::session::first_number;
pub use self::value::{SqlValue, SqlValues};

/// For connecting, and for a call that reads or writes a bounded number of rows.
pub const SHORT: Duration = Duration::from_secs(10);
/// For a call that goes through all the events.
pub const LONG: Duration = Duration::from_secs(3600);

/// Step N brings the format from N to N + 1. A released step is never edited.
/// Records are `text` and not `jsonb`, which refuses a request that has a NUL in it.
const MIGRATIONS: [&str; 2] = [
    "
    CREATE TABLE skillhold_counters (scope text PRIMARY KEY, last bigint NOT NULL);
    CREATE TABLE skillhold_events (
        scope text, number bigint, at bigint NOT NULL, correlation uuid NOT NULL, once text, record text NOT NULL,
        PRIMARY KEY (scope, number));
    CREATE INDEX ON skillhold_events (correlation);
    CREATE INDEX ON skillhold_events (at);
    CREATE UNIQUE INDEX skillhold_events_once ON skillhold_events (once) WHERE once IS NOT NULL;
    CREATE TABLE skillhold_loops (
        scope text PRIMARY KEY, version bigint NOT NULL, serving text NOT NULL, history text NOT NULL);
    CREATE TABLE skillhold_revisions (scope text, id text, at bigint, record text NOT NULL, PRIMARY KEY (scope, id));
    CREATE TABLE skillhold_members (scope text PRIMARY KEY, version bigint NOT NULL, record text NOT NULL);
",
    "CREATE TABLE skillhold_clock (id integer PRIMARY KEY CHECK (id = 0), record text NOT NULL);",
];

/// Why a call failed.
#[derive(Debug, derive_more::From)]
pub enum PgError {
    Driver(tokio_postgres::Error),
    Own(Error),
}

pub type PgResult<T> = std::result::Result<T, PgError>;

impl From<serde_json::Error> for PgError {
    fn from(cause: serde_json::Error) -> Self {
        Self::Own(err!(Damaged, "a record in the database cannot be read: {cause}"))
    }
}

impl PgSession {
    async fn format(&mut self) -> PgResult<usize> {
        let sql = "SELECT 1::bigint FROM pg_tables WHERE tablename = 'skillhold_format'
                   AND schemaname = ANY (current_schemas(false))";
        if first_number(&self.once(sql, &[]).await?)?.is_none() {
            return Ok(0);
        }
        let format = first_number(&self.once("SELECT version FROM skillhold_format", &[]).await?)?;
        let format = format.unwrap_or_default() as usize;
        if format > MIGRATIONS.len() {
            return Err(Error::newer_format("database", format).into());
        }
        Ok(format)
    }

    async fn migrate(&mut self) -> PgResult<()> {
        // Replicas start together.
        self.script("SELECT pg_advisory_xact_lock(hashtext('skillhold_format'))").await?;
        let steps = String::from_iter(MIGRATIONS.into_iter().skip(self.format().await?));
        let sql = format!(
            "{steps} CREATE TABLE IF NOT EXISTS skillhold_format (version bigint NOT NULL);
             DELETE FROM skillhold_format; INSERT INTO skillhold_format VALUES ({})",
            MIGRATIONS.len()
        );
        self.script(&sql).await
    }
}

#[derive(Debug)]
pub struct PgConnection {
    address: DatabaseAddress,
    /// The connection works only while its runtime is blocked on, and closes with it.
    open: Mutex<Option<(PgSession, Runtime)>>,
}

impl PgConnection {
    /// It connects when it is first used, and then makes its tables if need be. `password` is for a URL that has none.
    pub fn new(url: &str, password: Option<&str>) -> Result<Self> {
        Ok(Self { address: DatabaseAddress::parse(url, password)?, open: Mutex::default() })
    }

    /// Its host, port and name.
    pub fn shown(&self) -> String {
        self.address.shown()
    }

    /// Reads rows of a number and a JSON record.
    pub fn records<R: DeserializeOwned>(&self, sql: &'static str, values: SqlValues<'_>) -> Result<Vec<(u64, R)>> {
        self.call(SHORT, async |db| {
            let rows = db.rows(sql, values).await?;
            let read =
                |row: &Row| Ok((row.try_get::<_, i64>(0)?.cast_unsigned(), serde_json::from_str(row.try_get(1)?)?));
            rows.iter().map(read).collect()
        })
    }

    pub fn one<R: DeserializeOwned>(&self, sql: &'static str, values: SqlValues<'_>) -> Result<Option<R>> {
        Ok(self.records(sql, values)?.pop().map(|(_, record)| record))
    }

    /// The first column of the first row.
    pub fn number(&self, sql: &'static str, values: SqlValues<'_>) -> Result<Option<u64>> {
        self.call(SHORT, async |db| db.number(sql, values).await)
    }

    /// `work` must be safe to do twice: a connection may have been lost while it lay idle, or before an answer came.
    pub fn call<T>(&self, timeout: Duration, work: impl AsyncFn(&mut PgSession) -> PgResult<T>) -> Result<T> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let is_new = open.is_none();
            let (mut session, runtime) = open.take().map_or_else(|| self.connect(), Ok)?;
            match self.within(&runtime, timeout, work(&mut session)) {
                Ok(value) => {
                    *open = Some((session, runtime));
                    return Ok(value);
                }
                Err(PgError::Driver(error)) if !is_new && is_lost(&error) => {}
                Err(fault) => return Err(self.explained(fault)),
            }
        }
    }

    fn connect(&self) -> Result<(PgSession, Runtime)> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let session = self.within(&runtime, SHORT, async {
            let mut session = PgSession::open(&self.address).await?;
            if session.format().await? < MIGRATIONS.len() {
                session.atomically(PgSession::migrate).await?;
            }
            Ok(session)
        });
        Ok((session.map_err(|fault| self.explained(fault))?, runtime))
    }

    fn within<T>(&self, runtime: &Runtime, timeout: Duration, work: impl Future<Output = PgResult<T>>) -> PgResult<T> {
        let silence = |_| self.failure(&format!("it has not answered in {} seconds", timeout.as_secs()));
        runtime.block_on(async { tokio::time::timeout(timeout, work).await }).map_err(silence)?
    }

    fn failure(&self, cause: &str) -> Error {
        err!(Database, "the database at {} cannot be used: {cause}", self.address.shown())
    }

    fn explained(&self, fault: PgError) -> Error {
        let error = match fault {
            PgError::Own(error) => return error,
            PgError::Driver(error) => error,
        };
        let cause = error.as_db_error().map_or_else(|| causes(&error), |error| error.message().to_owned());
        let hint = match error.code() {
            Some(&SqlState::INVALID_PASSWORD) => "give the password in the URL, or in PGPASSWORD",
            Some(&SqlState::INVALID_CATALOG_NAME) => "create it with `createdb`; Skillhold makes the tables",
            Some(&SqlState::INSUFFICIENT_PRIVILEGE) => "its user must own the database, or may create tables in it",
            // PgBouncer has one code for all its errors.
            _ if cause.contains("password missing") || cause.contains("authentication failed") => {
                "give the password in the URL, or in PGPASSWORD"
            }
            _ if cause.contains("no such database") => "list it under `[databases]` in PgBouncer's settings",
            _ if cause.contains("unsupported startup parameter") => {
                "PgBouncer does not pass `options` on; take it out of the URL, and set it with ALTER ROLE"
            }
            _ if cause.contains("certificate") => "`?sslrootcert=FILE` names the authority that signed its certificate",
            _ if cause.contains("does not support TLS") => "on a network that you trust, add `?sslmode=disable`",
            _ => "try again when it is up",
        };
        self.failure(&cause).hint(hint)
    }
}

/// Whether the connection has ended. Class 57P is a server that is shutting down, or has ended the session, and
/// class 08 a pooler that has lost its server.
fn is_lost(error: &tokio_postgres::Error) -> bool {
    error.code().is_none_or(|state| ["57P", "08"].iter().any(|class| state.code().starts_with(class)))
}
