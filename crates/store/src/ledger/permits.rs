//! The ledger's grants and its decision log.
//! Their records belong to `permit` and `app`, and are JSON here.

use rusqlite::{Connection, OptionalExtension, Params, params};
use serde::{Serialize, de::DeserializeOwned};
use skillhold_model::{Digest, Identity, OrLog, Result};

use super::Ledger;
use crate::Operation;
use crate::database::{SqlResult, execute_each, json};

const DELETE_GRANT: &str = "DELETE FROM grants WHERE id = ?";

/// One change to the grants, and its entries for the decision log.
#[derive(Debug)]
pub struct GrantChange<'a, G, E> {
    /// The ids of grants to delete.
    pub dropped: &'a [i64],
    /// Each new grant, with the digest that it is bound to.
    pub added: &'a [(Digest, G)],
    pub entries: &'a [E],
    /// The hash of an entry, from that of the one before and its own text.
    pub link: fn(&str, &str) -> String,
}

/// Ends the grants of each skill that the operation `id` removes, and brings back those that were ended by the
/// operation that it reverses.
pub(super) fn follow_operation(db: &Connection, identity: &Identity, id: i64, operation: &Operation) -> SqlResult<()> {
    // A user's skill can be granted in any project that has no skill of that name.
    let sql = "UPDATE grants SET ended_by = ?1 WHERE ended_by IS NULL AND record ->> 'skill' = ?2 AND CASE
                   WHEN ?4 THEN NOT EXISTS (
                       SELECT 1 FROM checkouts JOIN holdings ON holdings.scope = checkouts.id
                       WHERE checkouts.project = grants.record ->> 'project' AND holdings.skill = ?2)
                   ELSE record ->> 'project' = ?3 END";
    let is_user = *identity == Identity::user();
    for transfer in operation.transfers.iter().filter(|transfer| transfer.removes()) {
        db.prepare_cached(sql)?.execute(params![id, transfer.skill.as_str(), identity.project.as_str(), is_user])?;
    }
    if let Some(rewind) = operation.rewind {
        db.execute("UPDATE grants SET ended_by = NULL WHERE ended_by = ?", [rewind.target()])?;
    }
    Ok(())
}

impl Ledger {
    /// The grants that are bound to `digest`, or all, with their ids. One that cannot be read grants nothing.
    pub fn grants<G: DeserializeOwned>(&self, digest: Option<Digest>) -> Result<Vec<(i64, G)>> {
        self.grants_where("ended_by IS NULL AND digest = coalesce(?, digest)", [digest.map(|one| one.to_string())])
    }

    /// Those that ended when their skill was removed, and that an undo may bring back: all, or those of one operation.
    pub fn ended_grants<G: DeserializeOwned>(&self, operation: Option<i64>) -> Result<Vec<(i64, G)>> {
        self.grants_where("ended_by = coalesce(?, ended_by)", [operation])
    }

    fn grants_where<G: DeserializeOwned>(&self, condition: &str, values: impl Params) -> Result<Vec<(i64, G)>> {
        let sql = format!("SELECT id, record FROM grants WHERE {condition} ORDER BY id");
        let rows = self.0.records::<i64, serde_json::Value>(&sql, values)?;
        Ok(rows.into_iter().filter_map(|(id, record)| Some((id, serde_json::from_value(record).or_log()?))).collect())
    }

    /// Makes the whole change, or nothing if a grant to drop has gone already. Returns the new grants' ids.
    pub fn amend<G: Serialize, E: Serialize>(&self, change: &GrantChange<'_, G, E>) -> Result<Option<Vec<i64>>> {
        // A revoked grant must not come back after a power cut.
        self.0.write(!change.dropped.is_empty(), |db| {
            for id in change.dropped {
                if !db.query_row("SELECT count(*) FROM grants WHERE id = ?", [id], |row| row.get::<_, bool>(0))? {
                    return Ok(None);
                }
            }
            execute_each(db, DELETE_GRANT, change.dropped.iter().map(|id| [id]))?;
            let mut ids = Vec::new();
            for (digest, grant) in change.added {
                db.execute("INSERT INTO grants (digest, record) VALUES (?, ?)", [digest.to_string(), json(grant)?])?;
                ids.push(db.last_insert_rowid());
            }
            let last = db.query_row("SELECT hash FROM decisions ORDER BY id DESC LIMIT 1", [], |row| row.get(0));
            let mut hash: String = last.optional()?.unwrap_or_default();
            for entry in change.entries {
                let record = json(entry)?;
                hash = (change.link)(&hash, &record);
                db.execute("INSERT INTO decisions (hash, record) VALUES (?, ?)", [&hash, &record])?;
            }
            Ok(Some(ids))
        })
    }

    /// Deletes grants that have run out. That changes no decision, so the log is told nothing.
    pub fn forget_grants(&self, ids: &[i64]) -> Result<()> {
        self.0.execute(false, DELETE_GRANT, ids.iter().map(|id| [id]))
    }

    /// Calls `visit` with each entry of the decision log, oldest first: its number, its hash and its text.
    /// Returns the highest number that was ever given out.
    pub fn decisions(&self, mut visit: impl FnMut(u64, &str, &str)) -> Result<u64> {
        self.0.with(|db| {
            let snapshot = db.unchecked_transaction()?;
            let mut statement = snapshot.prepare("SELECT id, hash, record FROM decisions ORDER BY id")?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                let text = |column| {
                    row.get_ref(column).map(|value| String::from_utf8_lossy(value.as_bytes().unwrap_or_default()))
                };
                visit(row.get::<_, i64>(0)?.cast_unsigned(), &text(1)?, &text(2)?);
            }
            let sql = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'decisions'";
            Ok(snapshot.query_row(sql, [], |row| row.get::<_, i64>(0))?.cast_unsigned())
        })
    }
}
