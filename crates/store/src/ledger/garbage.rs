//! Which files of the store the ledger no longer needs.
//!
//! A file that nothing refers to is not always garbage: the ledger that referred to it may have been lost, or restored
//! from an older backup. So only a file that this ledger has released may be collected.

use std::collections::HashSet;

use rusqlite::Connection;
use skillhold_model::{Digest, Result};

use super::Ledger;
use crate::Operation;
use crate::database::{SqlResult, execute_each};

pub(super) fn release(db: &Connection, addresses: impl IntoIterator<Item = Digest>) -> SqlResult<()> {
    execute_each(db, "INSERT OR IGNORE INTO released VALUES (?)", addresses.into_iter().map(|one| [one.to_string()]))
}

impl Ledger {
    /// Lets `gc` delete these files once nothing needs them.
    pub fn release(&self, addresses: impl IntoIterator<Item = Digest>) -> Result<()> {
        self.0.write(false, |db| release(db, addresses))
    }

    pub fn released(&self) -> Result<HashSet<Digest>> {
        let rows = self.0.records::<i64, Digest>("SELECT 0, json_quote(address) FROM released", [])?;
        Ok(rows.into_iter().map(|(_, address)| address).collect())
    }

    /// Notes that these files have been deleted.
    pub fn forget_released(&self, addresses: impl IntoIterator<Item = Digest>) -> Result<()> {
        let rows = addresses.into_iter().map(|address| [address.to_string()]);
        self.0.execute(false, "DELETE FROM released WHERE address = ?", rows)
    }

    /// Forgets operations, which can then no longer be undone, and the grants that they ended.
    pub fn forget_operations(&self, operations: &[(i64, Operation)]) -> Result<()> {
        self.0.write(true, |db| {
            let ids = || operations.iter().map(|(id, _)| [id]);
            release(db, operations.iter().flat_map(|(_, operation)| operation.addresses()))?;
            execute_each(db, "DELETE FROM operations WHERE id = ?", ids())?;
            execute_each(db, "DELETE FROM grants WHERE ended_by = ?", ids())
        })
    }
}
