//! The SQLite ledger: operations, holdings, uploads, receipts and the journal, each by scope.

mod permits;
mod receipts;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use skillhold_model::receipt::Receipt;
use skillhold_model::{Result, SkillName};

pub use self::permits::Amendment;
pub use self::receipts::Occasion;
use crate::database::{Database, Schema, json};
use crate::{Holding, Journal, Operation, Phase, Rewind, Upload, Uploads};

const MIGRATIONS: [&str; 3] = [
    "
    CREATE TABLE operations (
        id INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT NOT NULL, record TEXT NOT NULL);
    CREATE INDEX operations_by_scope ON operations (scope);
    CREATE TABLE holdings (
        scope TEXT NOT NULL, skill TEXT NOT NULL, record TEXT NOT NULL,
        PRIMARY KEY (scope, skill)) WITHOUT ROWID;
    CREATE TABLE journals (
        scope TEXT PRIMARY KEY, phase INTEGER NOT NULL DEFAULT 0, record TEXT NOT NULL);
    CREATE TABLE receipts (
        id INTEGER PRIMARY KEY, scope TEXT NOT NULL, at TEXT NOT NULL,
        skill TEXT NOT NULL, host TEXT NOT NULL, record TEXT NOT NULL);
    CREATE INDEX receipts_by_skill ON receipts (scope, skill, host);
",
    "
    CREATE TABLE uploads (
        scope TEXT NOT NULL, skill TEXT NOT NULL, host TEXT NOT NULL, record TEXT NOT NULL,
        PRIMARY KEY (scope, skill, host)) WITHOUT ROWID;
    ALTER TABLE receipts ADD COLUMN occasion TEXT NOT NULL DEFAULT 'plan';
    ALTER TABLE receipts ADD COLUMN operation INTEGER;
",
    "
    CREATE TABLE grants (id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL, record TEXT NOT NULL);
    CREATE TABLE decisions (id INTEGER PRIMARY KEY AUTOINCREMENT, hash TEXT NOT NULL, record TEXT NOT NULL);
    CREATE TRIGGER decisions_stay BEFORE DELETE ON decisions
        BEGIN SELECT raise(ABORT, 'the decision log is append-only'); END;
    CREATE TRIGGER decisions_stand BEFORE UPDATE ON decisions
        BEGIN SELECT raise(ABORT, 'the decision log is append-only'); END;
",
];

const SCHEMA: Schema = Schema { file: "ledger.db", noun: "ledger", migrations: &MIGRATIONS };

#[derive(Debug)]
pub struct Ledger(Database);

impl Ledger {
    /// The files of which a write to the ledger of `data` changes at least one.
    pub fn files(data: &Path) -> [PathBuf; 2] {
        SCHEMA.files(data)
    }

    /// Opens the ledger of the data folder `data`, creating both if need be.
    pub fn create(data: &Path) -> Result<Self> {
        Database::create(data, &SCHEMA).map(Self)
    }

    /// Opens the ledger for a command that may write nothing. With none there, it is empty.
    pub fn open(data: &Path) -> Result<Self> {
        Database::open(data, &SCHEMA).map(Self)
    }

    /// Every scope that the ledger knows anything of.
    pub fn scopes(&self) -> Result<Vec<String>> {
        let sql = "SELECT scope FROM operations UNION SELECT scope FROM holdings UNION SELECT scope FROM uploads
                   UNION SELECT scope FROM journals UNION SELECT scope FROM receipts";
        self.0.with(|db| Ok(db.prepare(sql)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?))
    }

    pub fn holdings(&self, scope: &str) -> Result<BTreeMap<SkillName, Holding>> {
        let rows: Vec<(String, Holding)> =
            self.0.records("SELECT skill, record FROM holdings WHERE scope = ?", [scope])?;
        rows.into_iter().map(|(name, holding)| Ok((name.parse()?, holding))).collect()
    }

    pub fn holding(&self, scope: &str, skill: &SkillName) -> Result<Option<Holding>> {
        let sql = "SELECT 0, record FROM holdings WHERE scope = ? AND skill = ?";
        Ok(self.0.records::<i64, _>(sql, [scope, skill.as_str()])?.pop().map(|(_, holding)| holding))
    }

    pub fn uploads(&self, scope: &str) -> Result<Uploads> {
        let sql = "SELECT skill, json_array(host, json(record)) FROM uploads WHERE scope = ?";
        let mut uploads = Uploads::new();
        for (skill, (host, upload)) in self.0.records::<String, (String, Upload)>(sql, [scope])? {
            uploads.entry(skill.parse()?).or_default().insert(host, upload);
        }
        Ok(uploads)
    }

    pub fn set_upload(&self, scope: &str, skill: &SkillName, host: &str, upload: Option<&Upload>) -> Result<()> {
        let skill = skill.as_str();
        self.0.write(true, |db| {
            db.execute("DELETE FROM uploads WHERE scope = ? AND skill = ? AND host = ?", [scope, skill, host])?;
            if let Some(upload) = upload {
                db.execute("INSERT INTO uploads VALUES (?, ?, ?, ?)", [scope, skill, host, &json(upload)?])?;
            }
            Ok(())
        })
    }

    /// The operations of `scope` with their ids, oldest first.
    pub fn operations(&self, scope: &str) -> Result<Vec<(i64, Operation)>> {
        self.0.records("SELECT id, record FROM operations WHERE scope = ? ORDER BY id", [scope])
    }

    /// The id of the newest operation of `scope`, or `None` while one is under way.
    pub fn generation(&self, scope: &str) -> Result<Option<i64>> {
        let sql = "SELECT CASE WHEN NOT EXISTS (SELECT 1 FROM journals WHERE scope = ?1)
                   THEN coalesce(max(id), 0) END FROM operations WHERE scope = ?1";
        self.0.with(|db| Ok(db.query_row(sql, [scope], |row| row.get(0))?))
    }

    /// The journal of `scope`, and how far its operation got.
    pub fn journal(&self, scope: &str) -> Result<Option<(Phase, Journal)>> {
        let row = self.0.records("SELECT phase, record FROM journals WHERE scope = ?", [scope])?.pop();
        Ok(row.map(|(phase, journal)| match phase {
            0_i64 => (Phase::Staging, journal),
            1 => (Phase::Swapping, journal),
            _ => (Phase::Committed, journal),
        }))
    }

    /// Notes that every slot is built. The caller's barrier makes this durable.
    pub fn begin_swapping(&self, scope: &str) -> Result<()> {
        let sql = "UPDATE journals SET phase = 1 WHERE scope = ?";
        self.0.write(false, |db| Ok(db.execute(sql, [scope]).map(drop)?))
    }

    pub fn open_journal(&self, scope: &str, journal: &Journal) -> Result<()> {
        let sql = "INSERT INTO journals (scope, record) VALUES (?, ?)";
        self.0.write(false, |db| Ok(db.execute(sql, [scope, &json(journal)?]).map(drop)?))
    }

    pub fn close_journal(&self, scope: &str) -> Result<()> {
        let sql = "DELETE FROM journals WHERE scope = ?";
        self.0.write(false, |db| Ok(db.execute(sql, [scope]).map(drop)?))
    }

    /// The commit point of an operation: before it recovery rolls back, after it recovery only
    /// cleans up. Returns the operation's id.
    pub fn commit(&self, scope: &str, operation: &Operation, receipts: &[Receipt]) -> Result<i64> {
        self.0.write(true, |db| {
            db.execute("UPDATE journals SET phase = 2 WHERE scope = ?", [scope])?;
            let sql = "INSERT INTO operations (scope, record) VALUES (?, ?)";
            db.execute(sql, [scope, &json(operation)?])?;
            let id = db.last_insert_rowid();
            let mut hold = db.prepare("INSERT OR REPLACE INTO holdings VALUES (?, ?, ?)")?;
            let mut release = db.prepare("DELETE FROM holdings WHERE scope = ? AND skill = ?")?;
            for transfer in &operation.transfers {
                match &transfer.after {
                    Some(holding) => hold.execute([scope, transfer.skill.as_str(), &json(holding)?])?,
                    None => release.execute([scope, transfer.skill.as_str()])?,
                };
            }
            receipts::insert(db, scope, operation.at, Occasion::Plan(Some(id)), receipts)?;
            Ok(id)
        })
    }

    /// The operations of `scope` that an undo or a redo has taken back, and that have stayed so.
    pub fn undone(&self, scope: &str) -> Result<BTreeSet<i64>> {
        let sql = "SELECT id, record -> 'rewind' FROM operations WHERE scope = ? ORDER BY id DESC";
        let mut undone = BTreeSet::new();
        for (id, rewind) in self.0.records::<i64, Option<Rewind>>(sql, [scope])? {
            undone.extend(rewind.filter(|_| !undone.contains(&id)).map(Rewind::target));
        }
        Ok(undone)
    }

    /// Forgets operations, which can then no longer be undone.
    pub fn forget_operations(&self, ids: &[i64]) -> Result<()> {
        self.0.write(true, |db| {
            let mut forget = db.prepare("DELETE FROM operations WHERE id = ?")?;
            ids.iter().try_for_each(|id| Ok(forget.execute([id]).map(drop)?))
        })
    }

    /// Forgets all about a project that is gone.
    pub fn forget_scope(&self, scope: &str) -> Result<()> {
        self.0.write(true, |db| {
            for table in ["operations", "holdings", "uploads", "journals", "receipts"] {
                db.execute(&format!("DELETE FROM {table} WHERE scope = ?"), [scope])?;
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::Connection;

    use super::*;

    #[test]
    fn a_ledger_of_the_first_format_is_migrated_with_its_rows() {
        let data = tempfile::tempdir().unwrap();
        let receipt = r#"INSERT INTO receipts
                         VALUES (1, 's', '2026-01-01T00:00:00Z', 'a', 'h', '{"final_status": "failed"}')"#;
        let old = Connection::open(data.path().join("ledger.db")).unwrap();
        old.execute_batch(&format!("{}; {receipt}; PRAGMA user_version = 1", MIGRATIONS[0])).unwrap();
        drop(old);

        let ledger = Ledger::open(data.path()).unwrap();
        assert_eq!(ledger.receipts("s", None, false).unwrap()[0].status, "failed");
        assert!(ledger.uploads("s").unwrap().is_empty());
    }
}
