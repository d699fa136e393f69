//! One connection, made when it is first needed and again when it is lost. Each call blocks, and has a deadline.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use skillhold_model::{Code, Error, Result};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row, Statement};

use super::address::{DatabaseAddress, causes};

/// For connecting, and for a call that reads or writes a bounded number of rows.
pub(super) const SHORT: Duration = Duration::from_secs(10);
/// For a call that goes through all the events.
pub(super) const LONG: Duration = Duration::from_secs(3600);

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
/// An outcome is acknowledged once it is committed, so a commit must reach the disk. And a replica that stalls in a
/// transaction must not hold up the others.
const SESSION: &str = "
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET idle_in_transaction_session_timeout = '60s';
    SET default_transaction_isolation = 'read committed'";

/// Why a call failed.
#[derive(Debug)]
pub(super) enum Fault {
    Driver(tokio_postgres::Error),
    Own(Error),
}

pub(super) type Attempt<T> = std::result::Result<T, Fault>;

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Driver(error)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Own(error)
    }
}

impl From<serde_json::Error> for Fault {
    fn from(cause: serde_json::Error) -> Self {
        Self::Own(Error::new(Code::Damaged, format!("a record in the database cannot be read: {cause}")))
    }
}

#[derive(Debug)]
pub(super) struct Session {
    client: Client,
    prepared: HashMap<&'static str, Statement>,
}

impl Session {
    pub(super) async fn rows(&mut self, sql: &'static str, values: &[&(dyn ToSql + Sync)]) -> Attempt<Vec<Row>> {
        let statement = match self.prepared.get(sql) {
            Some(statement) => statement.clone(),
            None => self.client.prepare(sql).await?,
        };
        self.prepared.entry(sql).or_insert_with(|| statement.clone());
        Ok(self.client.query(&statement, values).await?)
    }

    /// The first column of the first row.
    pub(super) async fn number(&mut self, sql: &'static str, values: &[&(dyn ToSql + Sync)]) -> Attempt<Option<u64>> {
        let number = self.rows(sql, values).await?.first().map(|row| row.try_get::<_, i64>(0)).transpose()?;
        Ok(number.map(i64::cast_unsigned))
    }

    /// Runs `work` as one transaction. Where it fails, [`PgConnection::call`] drops the connection, which rolls it back.
    pub(super) async fn atomically<T>(&mut self, work: impl AsyncFnOnce(&mut Self) -> Attempt<T>) -> Attempt<T> {
        self.client.batch_execute("BEGIN").await?;
        let value = work(self).await?;
        self.client.batch_execute("COMMIT").await?;
        Ok(value)
    }

    async fn format(&mut self) -> Attempt<usize> {
        let sql = "SELECT 1::bigint FROM pg_tables WHERE tablename = 'skillhold_format'
                   AND schemaname = ANY (current_schemas(false))";
        if self.number(sql, &[]).await?.is_none() {
            return Ok(0);
        }
        let format = self.number("SELECT version FROM skillhold_format", &[]).await?.unwrap_or_default() as usize;
        if format > MIGRATIONS.len() {
            return Err(Error::newer_format("database", format).into());
        }
        Ok(format)
    }

    async fn migrate(&mut self) -> Attempt<()> {
        // Replicas start together.
        self.client.batch_execute("SELECT pg_advisory_xact_lock(hashtext('skillhold_format'))").await?;
        let steps = String::from_iter(MIGRATIONS.into_iter().skip(self.format().await?));
        let sql = format!(
            "{steps} CREATE TABLE IF NOT EXISTS skillhold_format (version bigint NOT NULL);
             DELETE FROM skillhold_format; INSERT INTO skillhold_format VALUES ({})",
            MIGRATIONS.len()
        );
        Ok(self.client.batch_execute(&sql).await?)
    }
}

#[derive(Debug)]
pub(super) struct PgConnection {
    pub address: DatabaseAddress,
    /// The connection works only while its runtime is blocked on, and closes with it.
    open: Mutex<Option<(Session, Runtime)>>,
}

impl PgConnection {
    pub(super) fn new(address: DatabaseAddress) -> Self {
        Self { address, open: Mutex::default() }
    }

    /// `work` must be safe to do twice: a connection may have been lost while it lay idle, or before an answer came.
    pub(super) fn call<T>(&self, timeout: Duration, work: impl AsyncFn(&mut Session) -> Attempt<T>) -> Result<T> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let is_new = open.is_none();
            let (mut session, runtime) = open.take().map_or_else(|| self.connect(), Ok)?;
            match self.within(&runtime, timeout, work(&mut session)) {
                Ok(value) => {
                    *open = Some((session, runtime));
                    return Ok(value);
                }
                Err(Fault::Driver(error)) if !is_new && is_lost(&error) => {}
                Err(fault) => return Err(self.explained(fault)),
            }
        }
    }

    fn connect(&self) -> Result<(Session, Runtime)> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let tls = self.address.tls()?;
        let session = self.within(&runtime, SHORT, async {
            let (client, connection) = self.address.config.connect(tls).await?;
            tokio::spawn(connection);
            client.batch_execute(SESSION).await?;
            let mut session = Session { client, prepared: HashMap::new() };
            if session.format().await? < MIGRATIONS.len() {
                session.atomically(Session::migrate).await?;
            }
            Ok(session)
        });
        Ok((session.map_err(|fault| self.explained(fault))?, runtime))
    }

    fn within<T>(&self, runtime: &Runtime, timeout: Duration, work: impl Future<Output = Attempt<T>>) -> Attempt<T> {
        let silence = |_| self.failure(&format!("it has not answered in {} seconds", timeout.as_secs()));
        runtime.block_on(async { tokio::time::timeout(timeout, work).await }).map_err(silence)?
    }

    fn failure(&self, cause: &str) -> Error {
        Error::new(Code::Database, format!("the database at {} cannot be used: {cause}", self.address.shown()))
    }

    fn explained(&self, fault: Fault) -> Error {
        let error = match fault {
            Fault::Own(error) => return error,
            Fault::Driver(error) => error,
        };
        let cause = error.as_db_error().map_or_else(|| causes(&error), |error| error.message().to_owned());
        let hint = match error.code() {
            Some(&SqlState::INVALID_PASSWORD) => "give the password in the URL, or in PGPASSWORD",
            Some(&SqlState::INVALID_CATALOG_NAME) => "create it with `createdb`; Skillhold makes the tables",
            Some(&SqlState::INSUFFICIENT_PRIVILEGE) => "its user must own the database, or may create tables in it",
            _ if cause.contains("password missing") => "give the password in the URL, or in PGPASSWORD",
            _ if cause.contains("certificate") => "`?sslrootcert=FILE` names the authority that signed its certificate",
            _ if cause.contains("does not support TLS") => "on a network that you trust, add `?sslmode=disable`",
            _ => "try again when it is up",
        };
        self.failure(&cause).hint(hint)
    }
}

/// Whether the connection has ended. Class 57P is a server that is shutting down, or has ended the session.
fn is_lost(error: &tokio_postgres::Error) -> bool {
    error.code().is_none_or(|state| state.code().starts_with("57P"))
}
