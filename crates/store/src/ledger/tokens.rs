//! The tokens of each project's server. A list is replaced whole, and its version counts the replacements.

use rusqlite::params;
use skillhold_model::Result;
use skillhold_model::token::TokenRecord;

use super::Ledger;
use crate::database::json;

impl Ledger {
    /// The list and its version, unless that is still `known`.
    pub fn tokens(&self, project: &str, known: i64) -> Result<Option<(i64, Vec<TokenRecord>)>> {
        let sql = "SELECT version, record FROM tokens WHERE project = ? AND version != ?";
        Ok(self.0.records(sql, params![project, known])?.pop())
    }

    /// Does nothing, and returns false, if the list is no longer at `version`.
    pub fn replace_tokens(&self, project: &str, version: i64, tokens: &[TokenRecord]) -> Result<bool> {
        let sql = "INSERT INTO tokens VALUES (?1, ?2 + 1, ?3)
                   ON CONFLICT (project) DO UPDATE SET version = ?2 + 1, record = ?3 WHERE version = ?2";
        self.0.write(true, |db| Ok(db.execute(sql, params![project, version, json(&tokens)?])? > 0))
    }
}
