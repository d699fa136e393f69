//! The usage store in PostgreSQL, which any number of servers share.

mod moving;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::to_string as json;
use skillhold_model::Result;
use skillhold_model::envelope::Uuid;
use skillhold_postgres::{LONG, PgConnection, PgError, PgResult, PgSession, SHORT};
use tokio_postgres::error::SqlState;

use super::retention::Clock;
use super::{KeptRevisions, Retention, UsageStore};
use crate::{Event, LearningHistory, Revision, RevisionId, Serving};

pub use self::moving::MovedUsage;

/// How many events one call reads or deletes, so that it stays brief.
const PAGE: i64 = 5000;
/// The counter's row stays locked until the commit. So events become visible in the order of their numbers, which a
/// sequence would not ensure, and a reader that goes on from its last number misses none.
const APPEND: &str = "
    WITH counter AS (
        INSERT INTO skillhold_counters AS old VALUES ($1, $2)
        ON CONFLICT (scope) DO UPDATE SET last = old.last + $2 RETURNING last
    ), added AS (
        INSERT INTO skillhold_events
        SELECT $1, last - $2 + place, at, correlation, CASE WHEN place = 1 THEN $3::text END, record
        FROM counter, unnest($4::bigint[], $5::uuid[], $6::text[])
            WITH ORDINALITY AS new (at, correlation, record, place)
    ) SELECT last - $2 + 1 FROM counter";

#[derive(Debug)]
pub struct PostgresUsage(pub Arc<PgConnection>);

impl PostgresUsage {
    /// Returns the number of the first.
    fn append(&self, scope: &str, events: &[Event], once: &str) -> Result<u64> {
        let times = Vec::from_iter(events.iter().map(|event| event.at.as_second()));
        let ids = Vec::from_iter(events.iter().map(|event| event.correlation_id));
        self.0.call(SHORT, async |db| {
            let count = events.len() as i64;
            let records = events.iter().map(json).collect::<Result<Vec<_>, _>>()?;
            let number = match db.number(APPEND, &[&scope, &count, &once, &times, &ids, &records]).await {
                Err(PgError::Driver(error)) if is_repeated(&error) => {
                    db.number("SELECT number FROM skillhold_events WHERE once = $1", &[&once]).await
                }
                outcome => outcome,
            };
            Ok(number?.unwrap_or_default())
        })
    }
}

fn is_repeated(error: &tokio_postgres::Error) -> bool {
    let cause = error.as_db_error().map(|error| (error.code(), error.constraint()));
    cause == Some((&SqlState::UNIQUE_VIOLATION, Some("skillhold_events_once")))
}

impl PostgresUsage {
    /// The revisions of every scope.
    pub fn all_revisions(&self) -> Result<Vec<Revision>> {
        let rows = self.0.records("SELECT 0::bigint, record::text FROM skillhold_revisions", &[])?;
        Ok(rows.into_iter().map(|(_, revision)| revision).collect())
    }
}

impl UsageStore for PostgresUsage {
    fn record(&self, scope: &str, events: &[Event], once: Option<&str>) -> Result<()> {
        self.append(scope, events, &once.map_or_else(|| Uuid::new_v4().to_string(), str::to_owned)).map(drop)
    }

    fn report(&self, scope: &str, event: &Event, once: &str) -> Result<u64> {
        self.append(scope, std::slice::from_ref(event), once)
    }

    fn episode(&self, scope: &str, id: Uuid) -> Result<Vec<(u64, Event)>> {
        // Left to itself, the planner may walk the whole primary key for its order.
        let sql = "WITH own AS MATERIALIZED (SELECT * FROM skillhold_events WHERE correlation = $1)
                   SELECT number, record FROM own WHERE scope = $2 ORDER BY number DESC LIMIT 200";
        Ok(self.0.records(sql, &[&id, &scope])?.into_iter().rev().collect())
    }

    fn event(&self, scope: &str, number: u64) -> Result<Option<Event>> {
        let sql = "SELECT number, record FROM skillhold_events WHERE scope = $1 AND number = $2";
        self.0.one(sql, &[&scope, &number.cast_signed()])
    }

    fn last(&self, scope: &str) -> Result<u64> {
        let sql = "SELECT last FROM skillhold_counters WHERE scope = $1";
        Ok(self.0.number(sql, &[&scope])?.unwrap_or_default())
    }

    fn scan(&self, scope: &str, after: u64, since: Timestamp, visit: &mut dyn FnMut(u64, Event)) -> Result<()> {
        let sql = "SELECT number, record FROM skillhold_events
                   WHERE scope = $1 AND number > $2 AND number <= $3 AND at >= $4 ORDER BY number";
        let start = "SELECT coalesce(min(number), 1) - 1 FROM skillhold_events WHERE scope = $1";
        let before = self.0.number(start, &[&scope])?.unwrap_or_default();
        // It ends at the last event of now, however fast others come.
        let last = self.last(scope)?.cast_signed();
        for from in (after.max(before).cast_signed()..last).step_by(PAGE as usize) {
            let page = self.0.records(sql, &[&scope, &from, &last.min(from + PAGE), &since.as_second()])?;
            page.into_iter().for_each(|(number, event)| visit(number, event));
        }
        Ok(())
    }

    fn expire(&self, retention: Retention) -> Result<bool> {
        let known: Option<Clock> = self.0.one("SELECT 0::bigint, record FROM skillhold_clock", &[])?;
        let clock = Clock::reading(known, retention.now);
        if known != Some(clock) {
            let sql = "INSERT INTO skillhold_clock VALUES (0, $1) ON CONFLICT (id) DO UPDATE SET record = $1";
            self.0.call(SHORT, async |db| db.rows(sql, &[&json(&clock)?]).await)?;
        }
        let is_due = "SELECT 1::bigint WHERE (SELECT min(at) FROM skillhold_events) < $1
                      OR EXISTS (SELECT FROM skillhold_revisions WHERE at < $1)";
        let delete = "WITH revisions AS (DELETE FROM skillhold_revisions WHERE at < $1), events AS (
                          DELETE FROM skillhold_events WHERE ctid = ANY (ARRAY(
                              SELECT ctid FROM skillhold_events WHERE at < $1 ORDER BY at LIMIT $2)) RETURNING 1
                      ) SELECT count(*) FROM events";
        let before = retention.deletes_before(clock).as_second();
        self.0.call(SHORT, async |db| {
            Ok(db.number(is_due, &[&before]).await?.is_none()
                || db.number(delete, &[&before, &PAGE]).await? < Some(PAGE as u64))
        })
    }

    fn forget(&self, scope: Option<&str>, wholly: bool) -> Result<usize> {
        // A new version stops a step that has read the requests from storing them again.
        let of_loops = match wholly {
            true => "DELETE FROM skillhold_loops WHERE scope = coalesce($1, scope)",
            false => "UPDATE skillhold_loops SET version = version + 1 WHERE scope = coalesce($1, scope)",
        };
        let of_revisions =
            "DELETE FROM skillhold_revisions WHERE scope = coalesce($1, scope) AND ($2 OR at IS NOT NULL)";
        let of_events = "WITH gone AS (DELETE FROM skillhold_events WHERE scope = coalesce($1, scope) RETURNING 1)
                         SELECT count(*) FROM gone";
        self.0.call(LONG, async |db| {
            db.atomically(async |db| {
                db.rows(of_loops, &[&scope]).await?;
                db.rows(of_revisions, &[&scope, &wholly]).await?;
                Ok(db.number(of_events, &[&scope]).await?.unwrap_or_default() as usize)
            })
            .await
        })
    }

    fn scopes(&self) -> Result<Vec<String>> {
        let rows = self.0.records("SELECT 0::bigint, to_json(scope)::text FROM skillhold_loops", &[])?;
        Ok(rows.into_iter().map(|(_, scope)| scope).collect())
    }

    fn serving(&self, scope: &str) -> Result<Serving> {
        Ok(self.0.one("SELECT version, serving FROM skillhold_loops WHERE scope = $1", &[&scope])?.unwrap_or_default())
    }

    fn history(&self, scope: &str) -> Result<(u64, LearningHistory)> {
        let sql = "SELECT version, history FROM skillhold_loops WHERE scope = $1";
        Ok(self.0.records(sql, &[&scope])?.pop().unwrap_or_default())
    }

    fn revision(&self, scope: &str, id: &RevisionId) -> Result<Option<Revision>> {
        let sql = "SELECT 0::bigint, record FROM skillhold_revisions WHERE scope = $1 AND id = $2";
        self.0.one(sql, &[&scope, &id.to_string()])
    }

    fn revisions(&self, scope: &str) -> Result<BTreeSet<RevisionId>> {
        let sql = "SELECT 0::bigint, to_json(id)::text FROM skillhold_revisions WHERE scope = $1";
        Ok(self.0.records(sql, &[&scope])?.into_iter().map(|(_, id)| id).collect())
    }

    fn commit(
        &self,
        scope: &str,
        version: u64,
        history: &LearningHistory,
        new: &[&Revision],
        kept: &KeptRevisions,
    ) -> Result<bool> {
        let replace = "INSERT INTO skillhold_loops AS old VALUES ($1, $2::bigint + 1, $3, $4) ON CONFLICT (scope)
                       DO UPDATE SET version = $2 + 1, serving = $3, history = $4
                       WHERE old.version = $2 RETURNING version";
        let add = "INSERT INTO skillhold_revisions (scope, id, record) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        let keep = "WITH gone AS (DELETE FROM skillhold_revisions WHERE scope = $1 AND id <> ALL ($2))
                    UPDATE skillhold_revisions AS old SET at = kept.at
                    FROM unnest($2::text[], $3::bigint[]) AS kept (id, at)
                    WHERE scope = $1 AND old.id = kept.id AND old.at IS DISTINCT FROM kept.at";
        let (ids, times): (Vec<_>, Vec<_>) =
            kept.iter().map(|(id, at)| (id.to_string(), at.map(Timestamp::as_second))).unzip();
        let write = async |db: &mut PgSession| -> PgResult<bool> {
            let version = version.cast_signed();
            let serving = json(&history.serving)?;
            let history = json(history)?;
            if db.number(replace, &[&scope, &version, &serving, &history]).await?.is_none() {
                return Ok(false);
            }
            for revision in new {
                db.rows(add, &[&scope, &revision.id.to_string(), &json(revision)?]).await?;
            }
            db.rows(keep, &[&scope, &ids, &times]).await.map(|_| true)
        };
        self.0.call(SHORT, async |db| db.atomically(&write).await)
    }
}
