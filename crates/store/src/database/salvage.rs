//! Replaces a damaged database with a new one that has every row that can still be read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};
use serde::Serialize;
use skillhold_model::{Error, Result};

use super::{Schema, SqlResult, is_damage};
use crate::disk::{self, FileLock};

/// What became of a damaged database.
#[derive(Debug, Default, Serialize)]
pub struct Salvage {
    pub file: PathBuf,
    /// Where the damaged file is now.
    pub damaged_copy: PathBuf,
    pub rows_kept: usize,
    /// The tables that may have lost rows.
    pub incomplete: BTreeSet<String>,
}

type Row = Vec<Value>;

impl Schema {
    /// Salvages the file in the folder `data`. `None` if that is intact, or is not there.
    pub fn salvage(&self, data: &Path) -> Result<Option<Salvage>> {
        let [file, _] = self.files(data);
        if !disk::exists(&file)? {
            return Ok(None);
        }
        let _lock = FileLock::exclusive(&file.with_extension("lock"), || ())?;
        let failure = |cause: Box<dyn std::error::Error>| Error { hint: None, ..self.failure(&file, &*cause) };
        let old = Connection::open(&file).map_err(|cause| failure(cause.into()))?;
        let version = old.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).ok();
        if let Some(newer) = version.filter(|version| *version as usize > self.migrations.len()) {
            return Err(Error::newer_format(self.noun, newer).in_file(file.display()));
        }
        // The new file has the old one's format, and is migrated when it is next opened.
        let version = version.map_or(self.migrations.len(), |version| version as usize);
        let fresh = file.with_extension("db.new");
        disk::remove(&fresh)?;
        disk::touch_private(&fresh)?;
        let copied = self.copy(&old, &fresh, version).map_err(failure)?;
        let verdict = old.pragma_query_value(None, "integrity_check", |row| row.get::<_, String>(0));
        if copied.incomplete.is_empty() && verdict.is_ok_and(|verdict| verdict == "ok") {
            disk::remove(&fresh)?;
            return Ok(None);
        }
        drop(old);

        let aside = format!("{}.damaged-{}", self.file, Timestamp::now().as_millisecond());
        // The log goes first, or SQLite would take it for the new file's.
        for suffix in ["-wal", "-shm", ""] {
            let from = data.join(format!("{}{suffix}", self.file));
            disk::if_present(disk::move_new(&from, &data.join(format!("{aside}{suffix}"))))?;
        }
        disk::move_new(&fresh, &file)?;
        disk::flush_names(data)?;
        Ok(Some(Salvage { file, damaged_copy: data.join(aside), ..copied }))
    }

    fn copy(&self, old: &Connection, fresh: &Path, version: usize) -> SqlResult<Salvage> {
        let mut new = Connection::open(fresh)?;
        let transaction = new.transaction()?;
        self.migrations.iter().take(version).try_for_each(|step| transaction.execute_batch(step))?;
        transaction.pragma_update(None, "user_version", version as u32)?;
        let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
        let tables = transaction.prepare(sql)?.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?;
        let mut copied = Salvage::default();
        for table in tables {
            self.copy_table(old, &transaction, &table, &mut copied)?;
        }
        transaction.commit()?;
        new.pragma_update(None, "journal_mode", "WAL")?;
        Ok(copied)
    }

    fn copy_table(&self, old: &Connection, new: &Connection, table: &str, copied: &mut Salvage) -> SqlResult<()> {
        let mut columns = new.prepare("SELECT name FROM pragma_table_info(?)")?;
        let columns = columns.query_map([table], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?;
        let places = vec!["?"; columns.len()].join(", ");
        let mut insert = new.prepare(&format!("INSERT OR IGNORE INTO {table} VALUES ({places})"))?;
        let mut is_whole = true;
        // A scan stops at the first bad page, and one from the other end gets what lies beyond it.
        for order in ["", "ORDER BY 1 DESC"] {
            let scanned = scan(old, &format!("SELECT * FROM {table} {order}"), columns.len(), |row| {
                if self.is_readable(table, &columns, &row) {
                    copied.rows_kept += insert.execute(params_from_iter(row))?;
                } else {
                    is_whole = false;
                }
                Ok(())
            });
            match scanned {
                Ok(()) => break,
                Err(cause) if is_damage(&*cause) => is_whole = false,
                Err(cause) => return Err(cause),
            }
        }
        copied.incomplete.extend((!is_whole).then(|| table.to_owned()));
        Ok(())
    }

    fn is_readable(&self, table: &str, columns: &[String], row: &Row) -> bool {
        columns.iter().zip(row).all(|(column, value)| {
            let mut tests = self.records.iter().filter(|(own_table, own, _)| (*own_table, *own) == (table, column));
            tests.all(|(.., parses)| matches!(value, Value::Text(text) if parses(text)))
        })
    }
}

/// Calls `visit` with each row that `sql` gives. A value that cannot be read is given as null.
fn scan(db: &Connection, sql: &str, width: usize, mut visit: impl FnMut(Row) -> SqlResult<()>) -> SqlResult<()> {
    let mut statement = db.prepare(sql)?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        visit((0..width).map(|column| row.get(column).unwrap_or(Value::Null)).collect())?;
    }
    Ok(())
}
