//! One connection, to the server itself or to a pooler such as PgBouncer.
//!
//! A pooler may give each transaction another of the server's sessions, which other clients use too. So through one,
//! nothing is prepared or set for longer than a transaction.

use std::collections::HashMap;

use skillhold_model::envelope::Uuid;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row, Statement};

use crate::address::DatabaseAddress;
use crate::{PgResult, SqlValues};

const APPLICATION: &str = "skillhold";
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

/// An outcome is acknowledged once it is committed, so a commit must reach the disk. And a replica that stalls in a
/// transaction must not hold up the others. With `is_local`, they end with the transaction.
fn settings(is_local: bool) -> String {
    format!(
        "SELECT set_config('idle_in_transaction_session_timeout', '60s', {is_local}),
         CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', {is_local}) END"
    )
}

#[derive(Debug)]
pub struct PgSession {
    client: Client,
    route: Route,
}

#[derive(Debug)]
enum Route {
    Direct { prepared: HashMap<&'static str, Statement> },
    Pooled { is_in_transaction: bool },
}

impl PgSession {
    pub(crate) async fn open(address: &DatabaseAddress) -> PgResult<Self> {
        // A session's defaults are what it was started with. A pooler starts its own, and only sets a client's name in
        // them afterwards. So the default is this unique name only if the session is ours alone.
        let unique = format!("{APPLICATION}-{}", Uuid::new_v4().simple());
        let (client, connection) = address.config.clone().application_name(&unique).connect(address.tls()?).await?;
        tokio::spawn(connection);
        let name = address.config.get_application_name().unwrap_or(APPLICATION);
        let sql = "SELECT set_config('application_name', NULL, false), set_config('application_name', $1, false)";
        let names = client.query_typed_one(sql, &[(&name, Type::TEXT)]).await?;
        if names.try_get::<_, &str>(0)? != unique {
            tracing::debug!("the database is behind a pooler");
            return Ok(Self { client, route: Route::Pooled { is_in_transaction: false } });
        }
        client
            .batch_execute(&format!("{}; SET default_transaction_isolation = 'read committed'", settings(false)))
            .await?;
        Ok(Self { client, route: Route::Direct { prepared: HashMap::new() } })
    }

    pub async fn rows(&mut self, sql: &'static str, values: SqlValues<'_>) -> PgResult<Vec<Row>> {
        let Route::Direct { prepared } = &mut self.route else { return self.once(sql, values).await };
        let statement = match prepared.get(sql) {
            Some(statement) => statement.clone(),
            None => self.client.prepare_typed(sql, &Vec::from_iter(values.iter().map(|one| one.sql_type()))).await?,
        };
        prepared.entry(sql).or_insert_with(|| statement.clone());
        let values = Vec::from_iter(values.iter().map(|one| *one as &(dyn ToSql + Sync)));
        Ok(self.client.query(&statement, &values).await?)
    }

    /// The same in one round trip, with nothing prepared.
    pub(crate) async fn once(&self, sql: &str, values: SqlValues<'_>) -> PgResult<Vec<Row>> {
        let values = Vec::from_iter(values.iter().map(|one| (*one as &(dyn ToSql + Sync), one.sql_type())));
        let query = self.client.query_typed(sql, &values);
        if !matches!(self.route, Route::Pooled { is_in_transaction: false }) {
            return Ok(query.await?);
        }
        // All three are sent before an answer is read. After an error, COMMIT rolls back.
        let begin = self.begin();
        let (begun, rows, ended) = tokio::join!(biased; self.script(&begin), query, self.script("COMMIT"));
        let rows = begun.and(rows.map_err(Into::into))?;
        ended.map(|()| rows)
    }

    /// The first column of the first row.
    pub async fn number(&mut self, sql: &'static str, values: SqlValues<'_>) -> PgResult<Option<u64>> {
        first_number(&self.rows(sql, values).await?)
    }

    /// Runs statements that have no values.
    pub(crate) async fn script(&self, sql: &str) -> PgResult<()> {
        Ok(self.client.batch_execute(sql).await?)
    }

    /// Runs `work` as one transaction. Where it fails, [`crate::PgConnection::call`] drops the connection, which rolls
    /// it back.
    pub async fn atomically<T>(&mut self, work: impl AsyncFnOnce(&mut Self) -> PgResult<T>) -> PgResult<T> {
        self.script(&self.begin()).await?;
        self.note_transaction(true);
        let value = work(self).await?;
        self.script("COMMIT").await?;
        self.note_transaction(false);
        Ok(value)
    }

    fn begin(&self) -> String {
        match self.route {
            Route::Direct { .. } => BEGIN.to_owned(),
            Route::Pooled { .. } => format!("{BEGIN}; {}", settings(true)),
        }
    }

    fn note_transaction(&mut self, is_open: bool) {
        if let Route::Pooled { is_in_transaction } = &mut self.route {
            *is_in_transaction = is_open;
        }
    }
}

pub(crate) fn first_number(rows: &[Row]) -> PgResult<Option<u64>> {
    let number = rows.first().map(|row| row.try_get::<_, i64>(0)).transpose()?;
    Ok(number.map(i64::cast_unsigned))
}
