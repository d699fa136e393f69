//! The SQLite ledger: operations, install records, uploads, receipts and the journal, each by checkout.

mod checkouts;
mod garbage;
mod permits;
mod receipts;
mod schema;
mod tokens;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use skillhold_model::receipt::Receipt;
use skillhold_model::{CheckoutId, Identity, Result, SkillName};

pub use self::checkouts::Checkout;
pub use self::permits::GrantChange;
pub use self::receipts::ReceiptEvent;
use self::schema::SCHEMA;
use crate::database::{Database, Salvage, json};
use crate::{InstallRecord, Journal, JournalPhase, Operation, Rewind, Upload, Uploads};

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

    /// Replaces a damaged ledger with all that can be read of it. `None` if it is intact.
    pub fn salvage(data: &Path) -> Result<Option<Salvage>> {
        SCHEMA.salvage(data)
    }

    pub fn records(&self, checkout: &CheckoutId) -> Result<BTreeMap<SkillName, InstallRecord>> {
        let rows: Vec<(String, InstallRecord)> =
            self.0.records("SELECT skill, record FROM holdings WHERE scope = ?", [checkout.as_str()])?;
        rows.into_iter().map(|(name, record)| Ok((name.parse()?, record))).collect()
    }

    pub fn record(&self, checkout: &CheckoutId, skill: &SkillName) -> Result<Option<InstallRecord>> {
        let sql = "SELECT 0, record FROM holdings WHERE scope = ? AND skill = ?";
        Ok(self.0.records::<i64, _>(sql, [checkout.as_str(), skill.as_str()])?.pop().map(|(_, record)| record))
    }

    pub fn uploads(&self, checkout: &CheckoutId) -> Result<Uploads> {
        let sql = "SELECT skill, json_array(host, json(record)) FROM uploads WHERE scope = ?";
        let mut uploads = Uploads::new();
        for (skill, (host, upload)) in self.0.records::<String, (String, Upload)>(sql, [checkout.as_str()])? {
            uploads.entry(skill.parse()?).or_default().insert(host, upload);
        }
        Ok(uploads)
    }

    pub fn set_upload(
        &self,
        checkout: &CheckoutId,
        skill: &SkillName,
        host: &str,
        upload: Option<&Upload>,
    ) -> Result<()> {
        let key @ [checkout, skill, host] = [checkout.as_str(), skill.as_str(), host];
        self.0.write(true, |db| {
            db.execute("DELETE FROM uploads WHERE scope = ? AND skill = ? AND host = ?", key)?;
            if let Some(upload) = upload {
                db.execute("INSERT INTO uploads VALUES (?, ?, ?, ?)", [checkout, skill, host, &json(upload)?])?;
            }
            Ok(())
        })
    }

    /// The operations of `checkout` with their ids, oldest first.
    pub fn operations(&self, checkout: &CheckoutId) -> Result<Vec<(i64, Operation)>> {
        self.0.records("SELECT id, record FROM operations WHERE scope = ? ORDER BY id", [checkout.as_str()])
    }

    /// The id of the newest operation of `checkout`, or `None` while one is under way.
    pub fn generation(&self, checkout: &CheckoutId) -> Result<Option<i64>> {
        let sql = "SELECT CASE WHEN NOT EXISTS (SELECT 1 FROM journals WHERE scope = ?1)
                   THEN coalesce(max(id), 0) END FROM operations WHERE scope = ?1";
        self.0.with(|db| Ok(db.query_row(sql, [checkout.as_str()], |row| row.get(0))?))
    }

    /// The journal of `checkout`, and how far its operation got.
    pub fn journal(&self, checkout: &CheckoutId) -> Result<Option<(JournalPhase, Journal)>> {
        let row = self.0.records("SELECT phase, record FROM journals WHERE scope = ?", [checkout.as_str()])?.pop();
        Ok(row.map(|(phase, journal)| match phase {
            0_i64 => (JournalPhase::Staging, journal),
            1 => (JournalPhase::Swapping, journal),
            _ => (JournalPhase::Committed, journal),
        }))
    }

    /// Notes that every slot is built. The caller's barrier makes this durable.
    pub fn begin_swapping(&self, checkout: &CheckoutId) -> Result<()> {
        self.0.execute(false, "UPDATE journals SET phase = 1 WHERE scope = ?", [[checkout.as_str()]])
    }

    pub fn open_journal(&self, checkout: &CheckoutId, journal: &Journal) -> Result<()> {
        let sql = "INSERT INTO journals (scope, record) VALUES (?, ?)";
        self.0.write(false, |db| Ok(db.execute(sql, [checkout.as_str(), &json(journal)?]).map(drop)?))
    }

    /// Forgets `journal`. If its operation did not commit, nothing refers to what it saved.
    pub fn close_journal(&self, checkout: &CheckoutId, journal: &Journal) -> Result<()> {
        self.0.write(false, |db| {
            if db.execute("DELETE FROM journals WHERE scope = ? AND phase < 2", [checkout.as_str()])? > 0 {
                return garbage::release(db, journal.operation.addresses());
            }
            Ok(db.execute("DELETE FROM journals WHERE scope = ?", [checkout.as_str()]).map(drop)?)
        })
    }

    /// The commit point of an operation: before it recovery rolls back, after it recovery only
    /// cleans up. Returns the operation's id.
    pub fn commit(&self, identity: &Identity, operation: &Operation, receipts: &[Receipt]) -> Result<i64> {
        let checkout = &identity.checkout;
        self.0.write(true, |db| {
            db.execute("UPDATE journals SET phase = 2 WHERE scope = ?", [checkout.as_str()])?;
            let sql = "INSERT INTO operations (scope, record) VALUES (?, ?)";
            db.execute(sql, [checkout.as_str(), &json(operation)?])?;
            let id = db.last_insert_rowid();
            let mut insert = db.prepare("INSERT OR REPLACE INTO holdings VALUES (?, ?, ?)")?;
            let mut delete = db.prepare("DELETE FROM holdings WHERE scope = ? AND skill = ?")?;
            for transfer in &operation.transfers {
                match &transfer.after {
                    Some(record) => insert.execute([checkout.as_str(), transfer.skill.as_str(), &json(record)?])?,
                    None => delete.execute([checkout.as_str(), transfer.skill.as_str()])?,
                };
            }
            permits::follow_operation(db, identity, id, operation)?;
            receipts::insert(db, checkout, operation.at, ReceiptEvent::Plan(Some(id)), receipts)?;
            Ok(id)
        })
    }

    /// The operations of `checkout` that an undo or a redo has taken back, and that have stayed so.
    pub fn undone(&self, checkout: &CheckoutId) -> Result<BTreeSet<i64>> {
        let sql = "SELECT id, record -> 'rewind' FROM operations WHERE scope = ? ORDER BY id DESC";
        let mut undone = BTreeSet::new();
        for (id, rewind) in self.0.records::<i64, Option<Rewind>>(sql, [checkout.as_str()])? {
            undone.extend(rewind.filter(|_| !undone.contains(&id)).map(Rewind::target));
        }
        Ok(undone)
    }
}
