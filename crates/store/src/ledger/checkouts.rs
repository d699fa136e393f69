//! The ledger's checkouts: which folder each id stands for.

use std::path::{Path, PathBuf};

use rusqlite::{Params, params};
use skillhold_model::{CheckoutId, Identity, ProjectId, Result, SkillName};

use super::{Ledger, garbage};
use crate::InstallRecord;

/// A project's folder, as it was last seen.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkout {
    pub identity: Identity,
    /// What the marker at `top` holds. One with none is known by its path: it is from 0.1.0, or is read-only.
    pub token: Option<String>,
    /// The top of its git worktree, or else the folder itself.
    pub top: String,
    /// The way from `top` to the folder.
    pub inner: String,
    /// See [`crate::disk::folder_stamp`].
    pub stamp: Option<String>,
}

impl Checkout {
    pub fn folder(&self) -> PathBuf {
        Path::new(&self.top).join(&self.inner).components().collect()
    }
}

impl Ledger {
    /// Every checkout. The user scope is none.
    pub fn checkouts(&self) -> Result<Vec<Checkout>> {
        self.checkouts_where("true", [])
    }

    /// Those that have the marker `token`.
    pub fn marked_checkouts(&self, token: &str) -> Result<Vec<Checkout>> {
        self.checkouts_where("token = ?", [token])
    }

    pub fn has_checkout(&self, id: &CheckoutId) -> Result<bool> {
        Ok(!self.checkouts_where("id = ?", [id.as_str()])?.is_empty())
    }

    fn checkouts_where(&self, condition: &str, values: impl Params) -> Result<Vec<Checkout>> {
        let sql = format!("SELECT project, id, token, top, inner, stamp FROM checkouts WHERE {condition} ORDER BY id");
        self.0.with(|db| {
            let mut statement = db.prepare_cached(&sql)?;
            let rows = statement.query_map(values, |row| {
                let identity = Identity { project: ProjectId(row.get(0)?), checkout: CheckoutId(row.get(1)?) };
                Ok(Checkout { identity, token: row.get(2)?, top: row.get(3)?, inner: row.get(4)?, stamp: row.get(5)? })
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    /// The id of the newest operation in the project's other checkouts, or 0.
    pub fn generation_elsewhere(&self, Identity { project, checkout }: &Identity) -> Result<i64> {
        let sql = "SELECT coalesce(max(id), 0) FROM operations
                   WHERE scope IN (SELECT id FROM checkouts WHERE project = ?1 AND id != ?2)";
        self.0.with(|db| Ok(db.query_row(sql, [project.as_str(), checkout.as_str()], |row| row.get(0))?))
    }

    /// What the project's other checkouts hold of `skill`, or of all. With `past`, what plans have ever put in place in them.
    pub fn records_elsewhere(
        &self,
        Identity { project, checkout }: &Identity,
        skill: Option<&SkillName>,
        past: bool,
    ) -> Result<Vec<(SkillName, InstallRecord)>> {
        let table = match past {
            false => "holdings",
            true => {
                "(SELECT scope, value ->> 'skill' AS skill, value ->> 'after' AS record
                      FROM operations, json_each(operations.record, '$.transfers') WHERE value ->> 'after' IS NOT NULL)"
            }
        };
        let sql = format!(
            "SELECT skill, record FROM {table} WHERE (?3 IS NULL OR skill = ?3)
             AND scope IN (SELECT id FROM checkouts WHERE project = ?1 AND id != ?2)"
        );
        let values = params![project.as_str(), checkout.as_str(), skill.map(SkillName::as_str)];
        let rows: Vec<(String, InstallRecord)> = self.0.records(&sql, values)?;
        rows.into_iter().map(|(name, record)| Ok((name.parse()?, record))).collect()
    }

    /// Adds each of `checkouts`, or notes where it is now.
    pub fn save_checkouts(&self, checkouts: &[Checkout]) -> Result<()> {
        let sql = "INSERT INTO checkouts VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                   ON CONFLICT (id) DO UPDATE SET token = ?3, top = ?4, inner = ?5, stamp = ?6";
        self.0.write(false, |db| {
            for Checkout { identity, token, top, inner, stamp } in checkouts {
                let Identity { project, checkout } = identity;
                db.execute(sql, params![checkout.as_str(), project.as_str(), token, top, inner, stamp])?;
            }
            Ok(())
        })
    }

    /// Forgets all about a checkout that is gone. With the last of a project go its grants, and it returns true.
    pub fn forget_checkout(&self, Identity { project, checkout }: &Identity) -> Result<bool> {
        let operations = self.operations(checkout)?;
        let records = self.records(checkout)?;
        self.0.write(true, |db| {
            garbage::release(db, operations.iter().flat_map(|(_, operation)| operation.addresses()))?;
            garbage::release(db, records.values().flat_map(|record| record.addresses()))?;
            for table in ["operations", "holdings", "uploads", "journals", "receipts"] {
                db.execute(&format!("DELETE FROM {table} WHERE scope = ?"), [checkout.as_str()])?;
            }
            db.execute("DELETE FROM checkouts WHERE id = ?", [checkout.as_str()])?;
            let sql = "SELECT NOT EXISTS (SELECT 1 FROM checkouts WHERE project = ?)";
            let was_last = db.query_row(sql, [project.as_str()], |row| row.get(0))?;
            if was_last {
                db.execute("DELETE FROM grants WHERE record ->> 'project' = ?", [project.as_str()])?;
            }
            Ok(was_last)
        })
    }
}
