//! Takes a loop over from SQLite, row by row. Events keep their numbers, since decisions cite them as evidence.

use serde::Serialize;
use skillhold_model::envelope::Uuid;
use skillhold_model::{Result, err};
use skillhold_postgres::{LONG, PgResult, PgSession};
use skillhold_store::database::Database;

use super::{PAGE, PostgresUsage};
use crate::SqliteUsage;

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct MovedUsage {
    pub events: usize,
    pub revisions: usize,
    pub decisions: usize,
    pub tokens: usize,
}

/// One scope of the file.
struct LocalUsage<'a>(&'a Database, &'a str);

impl LocalUsage<'_> {
    /// `sql` takes the scope.
    fn rows<R>(&self, sql: &str) -> Result<Vec<R>>
    where
        R: for<'r> TryFrom<&'r rusqlite::Row<'r>, Error = rusqlite::Error>,
    {
        self.0.with(|db| Ok(db.prepare(sql)?.query_map([self.1], |row| R::try_from(row))?.collect::<Result<_, _>>()?))
    }
}

impl PostgresUsage {
    /// Copies all of `old_scope` into `scope`, or nothing. Two histories cannot be merged, so `scope` must have none.
    pub fn take_over(&self, scope: &str, old: &SqliteUsage, old_scope: &str) -> Result<MovedUsage> {
        let file = old.database();
        // All the reads see one state.
        file.with(|db| Ok(db.execute_batch("BEGIN")?))?;
        let source = LocalUsage(&file, old_scope);
        let moved = self.0.call(LONG, async |db| db.atomically(async |db| copy(&source, db, scope).await).await);
        file.with(|db| Ok(db.execute_batch("COMMIT")?)).and(moved)
    }
}

async fn copy(source: &LocalUsage<'_>, db: &mut PgSession, scope: &str) -> PgResult<MovedUsage> {
    // While this holds the counter's row, no server adds an event.
    let count = "INSERT INTO skillhold_counters AS old VALUES ($1, $2)
                 ON CONFLICT (scope) DO UPDATE SET last = greatest(old.last, $2)";
    let last = source.rows::<(i64,)>("SELECT coalesce(max(number), 0) FROM events WHERE ? IS NOT NULL")?;
    db.rows(count, &[&scope, &last.first().map_or(0, |(last,)| *last)]).await?;
    let is_used = "SELECT 1::bigint WHERE EXISTS (SELECT FROM skillhold_events WHERE scope = $1)
                   OR EXISTS (SELECT FROM skillhold_loops WHERE scope = $1)";
    if db.number(is_used, &[&scope]).await?.is_some() {
        let error = err!(Conflict, "nothing was moved: the database has a history of its own");
        return Err(error.hint("use an empty one, or delete that with `usage --forget --all --database URL`").into());
    }

    let mut moved = MovedUsage { events: copy_events(source, db, scope).await?, ..MovedUsage::default() };
    for (id, at, record) in
        source.rows::<(String, Option<i64>, String)>("SELECT id, at, record FROM revisions WHERE scope = ?")?
    {
        db.rows("INSERT INTO skillhold_revisions VALUES ($1, $2, $3, $4)", &[&scope, &id, &at, &record]).await?;
        moved.revisions += 1;
    }
    let loops =
        "SELECT version, serving, history, json_array_length(history, '$.decisions') FROM loops WHERE scope = ?";
    for (version, serving, history, decisions) in source.rows::<(i64, String, String, u32)>(loops)? {
        db.rows("INSERT INTO skillhold_loops VALUES ($1, $2, $3, $4)", &[&scope, &version, &serving, &history]).await?;
        moved.decisions = decisions as usize;
    }
    Ok(moved)
}

async fn copy_events(source: &LocalUsage<'_>, db: &mut PgSession, scope: &str) -> PgResult<usize> {
    let insert = "INSERT INTO skillhold_events
                  SELECT $1, * FROM unnest($2::bigint[], $3::bigint[], $4::uuid[], $5::text[], $6::text[])";
    let mut after = 0;
    let mut count = 0;
    loop {
        let page = source.rows::<(i64, i64, [u8; 16], Option<String>, String)>(&format!(
            "SELECT number, at, correlation, once, record FROM events
             WHERE scope = ? AND number > {after} ORDER BY number LIMIT {PAGE}"
        ))?;
        let Some((last, ..)) = page.last() else { return Ok(count) };
        after = *last;
        count += page.len();
        let rows =
            page.into_iter().map(|(number, at, id, once, record)| (number, at, Uuid::from_bytes(id), once, record));
        let (numbers, times, ids, onces, records): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = rows.collect();
        db.rows(insert, &[&scope, &numbers, &times, &ids, &onces, &records]).await?;
    }
}
