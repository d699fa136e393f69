//! Builds the next graph beside the one in use, and swaps it in whole.

mod feeds;
mod finish;
mod read;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, params};
use serde::{Deserialize, Serialize};
use skillhold_model::{Code, OrLog, Result};
use skillhold_store::disk::{self, FileLock};

use self::read::stix;
use crate::catalogue_data::CatalogueData;
use crate::database::{Graph, Json, SCHEMA, failure};
use crate::records::{Epss, Exploited};
use crate::report::{DropReason, Dropped};
use crate::{Catalogue, CatalogueInfo, GraphId, GraphReport};

/// What a server said of a download, to ask it next time whether that has changed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Validators {
    pub etag: Option<String>,
    pub last_modified: Option<String>,
    pub fetched: Option<Timestamp>,
}

/// Which release of a catalogue a file is, as far as it says.
#[derive(Debug, Clone, Default)]
pub(crate) struct CatalogueRelease {
    pub version: Option<String>,
    pub updated: Option<Timestamp>,
}

#[derive(Debug)]
pub struct GraphImport {
    database: Connection,
    staged: Staged,
    report: GraphReport,
    dropped: Dropped,
    /// A relationship may be in another file than its ends, so these wait for the last one.
    stix: stix::Objects,
    mappings: CatalogueData,
    /// The date of each snapshot that this import has taken.
    taken: BTreeMap<(Catalogue, String), Option<Timestamp>>,
}

/// The file that is being built. Its name is fixed, so what a kill leaves is overwritten by the next import.
#[derive(Debug)]
struct Staged {
    path: PathBuf,
    destination: PathBuf,
    _lock: FileLock,
}

impl Staged {
    /// SQLite would roll a killed import's journal back into the next one's file.
    fn remove(&self) -> Result<()> {
        for path in [self.path.with_extension("new-journal"), self.path.clone()] {
            disk::if_present(fs_err::remove_file(path))?;
        }
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        self.remove().or_log();
    }
}

impl GraphImport {
    /// Starts from the graph in `cache`, or with `fresh` from nothing.
    pub fn begin(cache: &Path, fresh: bool, on_wait: impl FnOnce()) -> Result<Self> {
        let destination = Graph::path(cache);
        disk::create_cache_dirs(destination.parent().unwrap_or(cache))?;
        let _lock = FileLock::exclusive(&destination.with_extension("lock"), on_wait)?;
        let staged = Staged { path: destination.with_extension("new"), destination, _lock };
        staged.remove()?;
        let old = if fresh { None } else { Graph::open(cache)? };
        if old.is_some() {
            fs_err::copy(&staged.destination, &staged.path)?;
        }
        let database = Connection::open(&staged.path).map_err(failure)?;
        // Until the swap nothing needs to survive a crash. The journal is there for `attempt`.
        let settings = "PRAGMA journal_mode = DELETE; PRAGMA synchronous = OFF; PRAGMA cache_size = -65536; BEGIN;";
        database.execute_batch(&format!("{settings} {SCHEMA}")).map_err(failure)?;
        database.set_prepared_statement_cache_capacity(32);
        let catalogues = old.map(|old| old.report.catalogues).unwrap_or_default();
        let report = GraphReport { catalogues, ..GraphReport::default() };
        let (dropped, stix, mappings, taken) = Default::default();
        Ok(Self { database, staged, report, dropped, stix, mappings, taken })
    }

    /// Runs `step`, and if it fails takes back all that it has read. The outer error is the graph's own.
    pub fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<Result<()>> {
        self.database.execute_batch("COMMIT; BEGIN").map_err(failure)?;
        let before =
            (self.report.clone(), self.dropped.clone(), self.stix.clone(), self.mappings.clone(), self.taken.clone());
        match step(self) {
            Err(error) if matches!(error.code, Code::Io | Code::Damaged) => Err(error),
            Err(error) => {
                self.database.execute_batch("ROLLBACK; BEGIN").map_err(failure)?;
                (self.report, self.dropped, self.stix, self.mappings, self.taken) = before;
                Ok(Err(error))
            }
            Ok(()) => Ok(Ok(())),
        }
    }

    fn run(&self, sql: &str, values: impl Params) -> Result<()> {
        self.database.prepare_cached(sql).and_then(|mut statement| statement.execute(values)).map(drop).map_err(failure)
    }

    fn one<T: rusqlite::types::FromSql>(&self, sql: &str, values: impl Params) -> Result<Option<T>> {
        let found =
            self.database.prepare_cached(sql).and_then(|mut statement| statement.query_row(values, |row| row.get(0)));
        found.optional().map_err(failure)
    }

    pub fn validators(&self, url: &str) -> Result<Validators> {
        Ok(self.one("SELECT said FROM download WHERE url = ?", [url])?.map(|Json(said)| said).unwrap_or_default())
    }

    pub fn remember(&self, url: &str, said: &Validators) -> Result<()> {
        self.run("REPLACE INTO download VALUES (?, ?)", params![url, Json(said)])
    }

    /// Whether it has read anything.
    pub fn has_news(&self) -> bool {
        self.report.documents > 0
    }

    fn info(&mut self, name: Catalogue, CatalogueRelease { version, updated }: CatalogueRelease, is_snapshot: bool) {
        let old = self.report.catalogues.iter().position(|info| info.name == name);
        let old = old.map(|at| self.report.catalogues.swap_remove(at));
        let (old_version, old_date) = old.map(|old| (old.version, old.updated)).unwrap_or_default();
        let updated = if is_snapshot { updated.or(old_date) } else { updated.max(old_date) };
        let version = version.or(old_version);
        self.report.catalogues.push(CatalogueInfo { name, version, updated, notice: String::new() });
    }

    /// A snapshot replaces the `part` that the graph had. An older one does not.
    fn takes(&mut self, catalogue: Catalogue, part: &str, release: CatalogueRelease) -> bool {
        let key = (catalogue, part.to_owned());
        // The others come in parts, each with a date of its own.
        let is_whole = ![Catalogue::Attack, Catalogue::D3fend].contains(&catalogue) && release.updated.is_some();
        let known = self.report.info(catalogue).filter(|_| is_whole).map(|info| &info.updated);
        if self.taken.get(&key).max(known).is_some_and(|newest| *newest > release.updated) {
            self.dropped.count(catalogue, DropReason::Superseded);
            return false;
        }
        let is_first = !self.taken.keys().any(|(other, _)| *other == catalogue);
        self.taken.insert(key, release.updated);
        self.info(catalogue, release, is_first);
        true
    }

    fn put(&mut self, catalogue: Catalogue, part: &str, release: CatalogueRelease, data: &CatalogueData) -> Result<()> {
        if !self.takes(catalogue, part, release) {
            return Ok(());
        }
        self.run("REPLACE INTO sheet VALUES (?, ?)", params![part, Json(data)])
    }

    fn kev(&mut self, release: CatalogueRelease, entries: &[(GraphId, Exploited)]) -> Result<()> {
        if !self.takes(Catalogue::Kev, "kev", release) {
            return Ok(());
        }
        self.run("DELETE FROM kev", [])?;
        entries.iter().try_for_each(|(id, entry)| self.run("REPLACE INTO kev VALUES (?, ?)", params![id, Json(entry)]))
    }

    /// Whether to go on with its scores. Those of two models cannot be compared, so all of the old ones go.
    fn begin_epss(&mut self, release: CatalogueRelease) -> Result<bool> {
        Ok(self.takes(Catalogue::Epss, "epss", release) && self.run("DELETE FROM epss", []).map(|()| true)?)
    }

    fn epss(&mut self, id: &GraphId, epss: Epss) -> Result<()> {
        self.run("REPLACE INTO epss VALUES (?, ?, ?)", params![id, epss.probability, epss.percentile])
    }
}
