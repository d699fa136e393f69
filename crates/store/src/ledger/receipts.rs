//! The ledger's receipts, and which of them counts for an install.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde_json::value::RawValue;
use skillhold_model::receipt::Receipt;
use skillhold_model::{CheckoutId, Digest, Result, SkillName};

use super::Ledger;
use crate::StoredReceipt;
use crate::database::{SqlResult, json};

/// What gave a receipt.
#[derive(Debug, Clone, Copy)]
pub enum ReceiptEvent {
    /// A plan, and its operation if it was applied.
    Plan(Option<i64>),
    Confirmation,
    Verification,
}

impl Ledger {
    /// Keeps receipts that no operation came with.
    pub fn add_receipts(
        &self,
        checkout: &CheckoutId,
        at: Timestamp,
        event: ReceiptEvent,
        receipts: &[Receipt],
    ) -> Result<()> {
        self.0.write(true, |db| insert(db, checkout, at, event, receipts))
    }

    /// The newest receipt of `skill` and `host`, if a verification gave it.
    pub fn last_verification(&self, checkout: &CheckoutId, skill: &str, host: &str) -> Result<Option<Receipt>> {
        let sql = "SELECT occasion = 'verification', record FROM receipts
                   WHERE scope = ? AND skill = ? AND host = ? ORDER BY id DESC LIMIT 1";
        let newest = self.0.records::<bool, Receipt>(sql, [checkout.as_str(), skill, host])?.pop();
        Ok(newest.and_then(|(is_verification, receipt)| is_verification.then_some(receipt)))
    }

    /// For each host, the receipt of the newest plan that installed the source tree `digest` as `skill`
    /// and is not `undone`, or the user's confirmation of that plan if they have confirmed no other since.
    pub fn installs(
        &self,
        checkout: &CheckoutId,
        skill: &SkillName,
        digest: Digest,
        undone: &BTreeSet<i64>,
    ) -> Result<BTreeMap<String, Receipt>> {
        let sql = "SELECT occasion = 'confirmation', json_array(operation, json(record)) FROM receipts
                   WHERE scope = ? AND skill = ? AND occasion != 'verification' ORDER BY id";
        let rows = self.0.records::<bool, (Option<i64>, Receipt)>(sql, [checkout.as_str(), skill.as_str()])?;
        let mut plans = BTreeMap::new();
        let mut confirmations = BTreeMap::new();
        for (is_confirmation, (operation, receipt)) in rows {
            let host = receipt.host().to_owned();
            let is_this = receipt.digest() == digest;
            if is_confirmation {
                confirmations.insert(host, is_this.then_some(receipt));
            } else if is_this && receipt.is_of_an_install() && operation.is_none_or(|id| !undone.contains(&id)) {
                confirmations.remove(&host);
                plans.insert(host, receipt);
            }
        }
        for (host, receipt) in &mut plans {
            if let Some(confirmation) = confirmations.remove(host).flatten() {
                *receipt = confirmation;
            }
        }
        Ok(plans)
    }

    /// The receipts of `checkout`, or of one skill there, oldest first: all, or the latest of each skill and host.
    pub fn receipts(&self, checkout: &CheckoutId, skill: Option<&str>, all: bool) -> Result<Vec<StoredReceipt>> {
        let condition = "skill = coalesce(?3, skill) AND (?2 OR id IN (
                             SELECT max(id) FROM receipts WHERE scope = ?1 GROUP BY skill, host))";
        self.receipts_where(condition, params![checkout.as_str(), all, skill])
    }

    /// Every receipt, oldest first, of the skills that have been verified or confirmed, or planned for one of `hosts`.
    pub fn receipts_past_writing(&self, checkout: &CheckoutId, hosts: &[&str]) -> Result<Vec<StoredReceipt>> {
        let condition = "skill IN (SELECT skill FROM receipts WHERE scope = ?1
                             AND (occasion <> 'plan' OR host IN (SELECT value FROM json_each(?2))))";
        self.receipts_where(condition, params![checkout.as_str(), serde_json::json!(hosts).to_string()])
    }

    /// The first of `values` is the checkout.
    fn receipts_where(&self, condition: &str, values: &[&dyn rusqlite::ToSql]) -> Result<Vec<StoredReceipt>> {
        let sql = format!(
            "SELECT at, skill, host, record, json_extract(record,
                 '$.final_status', '$.plan.artifact.sha256', '$.verification.highest_stage') FROM receipts
             WHERE scope = ?1 AND {condition} ORDER BY id"
        );
        self.0.with(|db| {
            let mut statement = db.prepare(&sql)?;
            let rows = statement.query_and_then(values, |row| {
                let (status, digest, stage) = serde_json::from_str(row.get_ref(4)?.as_str()?)?;
                Ok(StoredReceipt {
                    at: row.get_ref(0)?.as_str()?.parse()?,
                    skill: row.get(1)?,
                    host: row.get(2)?,
                    status,
                    reached: Option::zip(digest, stage),
                    json: RawValue::from_string(row.get(3)?)?,
                })
            })?;
            rows.collect()
        })
    }
}

pub(super) fn insert(
    db: &Connection,
    checkout: &CheckoutId,
    at: Timestamp,
    event: ReceiptEvent,
    receipts: &[Receipt],
) -> SqlResult<()> {
    let sql = "INSERT INTO receipts (scope, at, occasion, operation, skill, host, record) VALUES (?, ?, ?, ?, ?, ?, ?)";
    let mut insert = db.prepare(sql)?;
    let at = at.to_string();
    let (occasion, operation) = match event {
        ReceiptEvent::Plan(operation) => ("plan", operation),
        ReceiptEvent::Confirmation => ("confirmation", None),
        ReceiptEvent::Verification => ("verification", None),
    };
    for one in receipts {
        insert.execute(params![checkout.as_str(), at, occasion, operation, one.skill(), one.host(), json(one)?])?;
    }
    Ok(())
}
