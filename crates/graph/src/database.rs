//! The graph's file, and the look-ups on it. The file never changes once it is in place.

use std::path::{Path, PathBuf};

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row, ToSql, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use skillhold_model::risk::Ecosystem;
use skillhold_model::{Error, Result, err};
use skillhold_store::disk;

use crate::catalogue_data::{EntityDetail, Relation};
use crate::records::{Advisory, Affected, Criteria, Cve, Epss, Exploited};
use crate::{Catalogue, GraphId, GraphReport};

/// A change to the schema or to a record, other than an optional field, takes a new name. Each version of Skillhold
/// then keeps its own graph.
const FILE: &str = "graph/v1.db";

pub(crate) const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS report (row INTEGER PRIMARY KEY, report);
    CREATE TABLE IF NOT EXISTS node (id TEXT PRIMARY KEY, name) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS detail (id TEXT PRIMARY KEY, detail);
    CREATE TABLE IF NOT EXISTS edge (source, relation, target, PRIMARY KEY (source, relation, target)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS cve (
        row INTEGER PRIMARY KEY, id, feed, modified, is_live, has_configurations, record, UNIQUE (id, feed));
    CREATE TABLE IF NOT EXISTS caused_by (cve, cwe TEXT, PRIMARY KEY (cve, cwe)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS criteria (row INTEGER PRIMARY KEY, id UNIQUE, product, record);
    CREATE INDEX IF NOT EXISTS criteria_by_product ON criteria (product);
    CREATE TABLE IF NOT EXISTS affects (cve INTEGER, criteria INTEGER, PRIMARY KEY (cve, criteria)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS affects_by_criteria ON affects (criteria);
    CREATE TABLE IF NOT EXISTS advisory (id TEXT PRIMARY KEY, record);
    CREATE TABLE IF NOT EXISTS affected (advisory TEXT, ecosystem, name, modified, record);
    CREATE INDEX IF NOT EXISTS affected_by_package ON affected (ecosystem, name);
    CREATE INDEX IF NOT EXISTS affected_by_advisory ON affected (advisory);
    CREATE TABLE IF NOT EXISTS alias (alias TEXT, advisory TEXT, PRIMARY KEY (alias, advisory)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS alias_by_advisory ON alias (advisory);
    CREATE TABLE IF NOT EXISTS kev (cve TEXT PRIMARY KEY, record);
    CREATE TABLE IF NOT EXISTS epss (cve TEXT PRIMARY KEY, probability, percentile) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS sheet (part TEXT PRIMARY KEY, sheet);
    CREATE TABLE IF NOT EXISTS download (url TEXT PRIMARY KEY, said);
";

/// A value in a column, as JSON.
pub(crate) struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, slot: Assign<'_>) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))?.to_sql(slot)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

impl ToSql for GraphId {
    fn to_sql(&self, slot: Assign<'_>) -> rusqlite::Result<()> {
        self.as_str().to_sql(slot)
    }
}

impl FromSql for GraphId {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::new(value.as_str()?).ok_or(FromSqlError::InvalidType)
    }
}

pub(crate) fn failure(cause: rusqlite::Error) -> Error {
    match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure | ErrorCode::CannotOpen) => {
            err!(Io, "the risk graph's file cannot be used: {cause}")
                .hint("check the cache folder's free space and permissions")
        }
        _ => err!(Damaged, "the risk graph is damaged: {cause}")
            .hint("`skillhold graph update --fresh` makes a new one, as does `graph import --fresh`"),
    }
}

#[derive(Debug)]
pub struct Graph {
    database: Connection,
    pub report: GraphReport,
}

impl Graph {
    pub fn path(cache: &Path) -> PathBuf {
        cache.join(FILE)
    }

    /// `None` if nothing has been imported.
    pub fn open(cache: &Path) -> Result<Option<Self>> {
        let path = Self::path(cache);
        if !disk::exists(&path)? {
            return Ok(None);
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let database = Connection::open_with_flags(&path, flags).map_err(failure)?;
        // One transaction spares each look-up the locking of the file.
        database.execute_batch("BEGIN").map_err(failure)?;
        let Json(report) = database.query_row("SELECT report FROM report", [], |row| row.get(0)).map_err(failure)?;
        Ok(Some(Self { database, report: GraphReport { path, ..report } }))
    }

    pub fn has(&self, catalogue: Catalogue) -> bool {
        self.report.info(catalogue).is_some()
    }

    fn rows<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.database.prepare_cached(sql).map_err(failure)?;
        statement.query_map(values, read).and_then(Iterator::collect).map_err(failure)
    }

    fn records<T: DeserializeOwned>(&self, sql: &str, values: impl Params) -> Result<Vec<T>> {
        self.rows(sql, values, |row| row.get(0).map(|Json(record)| record))
    }

    /// `None` unless it is a live node.
    pub(crate) fn name(&self, id: &GraphId) -> Result<Option<String>> {
        Ok(self.rows("SELECT name FROM node WHERE id = ?", [id], |row| row.get(0))?.pop())
    }

    pub(crate) fn detail(&self, id: &GraphId) -> Result<EntityDetail> {
        Ok(self.records("SELECT detail FROM detail JOIN node USING (id) WHERE id = ?", [id])?.pop().unwrap_or_default())
    }

    pub(crate) fn targets(&self, from: &GraphId, how: Relation) -> Result<Vec<GraphId>> {
        let sql = "SELECT target FROM edge WHERE source = ? AND relation = ?";
        let mut targets: Vec<GraphId> = self.rows(sql, params![from, how as u8], |row| row.get(0))?;
        targets.sort();
        Ok(targets)
    }

    /// NVD's record, which takes in what the CNA has said, or else the CVE List's. The newer of them can reject it.
    pub(crate) fn cve(&self, id: &GraphId) -> Result<Option<(Catalogue, Cve<i64>)>> {
        let sql = "SELECT feed = 'nvd', record FROM cve WHERE id = ? ORDER BY modified";
        let feed = |is_nvd| if is_nvd { Catalogue::Nvd } else { Catalogue::Cve5 };
        let mut records = self.rows(sql, [id], |row| Ok((feed(row.get(0)?), row.get::<_, Json<Cve<i64>>>(1)?.0)))?;
        if records.last().is_some_and(|(_, newest)| !newest.is_rejected) {
            records.sort_by_key(|(feed, cve)| (!cve.is_rejected, *feed == Catalogue::Nvd));
        }
        Ok(records.pop())
    }

    pub(crate) fn criteria(&self, row: i64) -> Result<Option<Criteria>> {
        Ok(self.records("SELECT record FROM criteria WHERE row = ?", [row])?.pop())
    }

    pub(crate) fn criteria_named(&self, id: &str) -> Result<Vec<(i64, Criteria)>> {
        self.rows("SELECT row, record FROM criteria WHERE id = ?", [id.to_uppercase()], keyed)
    }

    pub(crate) fn criteria_of(&self, product: &str) -> Result<Vec<(i64, Criteria)>> {
        self.rows("SELECT row, record FROM criteria WHERE product = ?", [product], keyed)
    }

    pub(crate) fn affecting(&self, criteria: i64) -> Result<Vec<GraphId>> {
        self.rows("SELECT id FROM affects JOIN cve ON row = cve WHERE criteria = ?", [criteria], |row| row.get(0))
    }

    pub(crate) fn advisory(&self, id: &GraphId) -> Result<Option<Advisory>> {
        Ok(self.records("SELECT record FROM advisory WHERE id = ?", [id])?.pop())
    }

    /// The live advisories that have `id` among their aliases.
    pub(crate) fn aliasing(&self, id: &GraphId) -> Result<Vec<Advisory>> {
        self.records("SELECT record FROM alias JOIN advisory ON id = advisory WHERE alias = ? ORDER BY id", [id])
    }

    pub(crate) fn affected(&self, ecosystem: Ecosystem, name: &str) -> Result<Vec<(GraphId, Affected)>> {
        let sql = "SELECT advisory, record FROM affected WHERE ecosystem = ? AND name = ?";
        self.rows(sql, [ecosystem.word(), name], keyed)
    }

    /// The package's advisories that are about malware. The query spares parsing the hundreds that some others have.
    pub(crate) fn malware_records(&self, ecosystem: Ecosystem, name: &str) -> Result<Vec<Advisory>> {
        let sql = "SELECT record FROM advisory
            WHERE id IN (SELECT advisory FROM affected WHERE ecosystem = ? AND name = ?)
            AND (id LIKE 'MAL-%' OR instr(record, 'CWE-506'))";
        let records: Vec<Advisory> = self.records(sql, [ecosystem.word(), name])?;
        Ok(records.into_iter().filter(Advisory::is_malware).collect())
    }

    pub(crate) fn affected_by(&self, advisory: &GraphId) -> Result<Vec<Affected>> {
        self.records("SELECT record FROM affected WHERE advisory = ?", [advisory])
    }

    pub(crate) fn exploited(&self, cve: &GraphId) -> Result<Option<Exploited>> {
        Ok(self.records("SELECT record FROM kev WHERE cve = ?", [cve])?.pop())
    }

    pub(crate) fn epss(&self, cve: &GraphId) -> Result<Option<Epss>> {
        let read = |row: &Row<'_>| Ok(Epss { probability: row.get(0)?, percentile: row.get(1)? });
        Ok(self.rows("SELECT probability, percentile FROM epss WHERE cve = ?", [cve], read)?.pop())
    }
}

fn keyed<K: FromSql, T: DeserializeOwned>(row: &Row<'_>) -> rusqlite::Result<(K, T)> {
    Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0))
}
