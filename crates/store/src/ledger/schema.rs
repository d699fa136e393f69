//! The ledger's tables, version by version. In each, the column `scope` holds the id of a checkout.

use skillhold_model::receipt::Receipt;
use skillhold_model::token::TokenRecord;

use crate::database::{Schema, parses};
use crate::{InstallRecord, Journal, Operation, Upload};

const MIGRATIONS: [&str; 4] = [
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
    // Until here a project's path was its key. That becomes its id, and the grants of removed skills end.
    "
    CREATE TABLE checkouts (
        id TEXT PRIMARY KEY, project TEXT NOT NULL, token TEXT, top TEXT NOT NULL, inner TEXT NOT NULL, stamp TEXT,
        UNIQUE (token, inner));
    INSERT INTO checkouts SELECT scope, scope, NULL, scope, '', NULL FROM (
        SELECT scope FROM operations UNION SELECT scope FROM holdings UNION SELECT scope FROM uploads
        UNION SELECT scope FROM journals UNION SELECT scope FROM receipts UNION SELECT record ->> 'project' FROM grants
    ) WHERE scope != 'user';
    CREATE TABLE tokens (project TEXT PRIMARY KEY, version INTEGER NOT NULL, record TEXT NOT NULL);
    CREATE TABLE released (address TEXT PRIMARY KEY) WITHOUT ROWID;
    ALTER TABLE grants ADD COLUMN ended_by INTEGER;
    UPDATE grants SET ended_by = (
        SELECT coalesce(max(operations.id), 0) FROM operations, json_each(operations.record, '$.transfers') AS transfer
        WHERE scope IN (grants.record ->> 'project', 'user')
            AND transfer.value ->> 'skill' = grants.record ->> 'skill' AND transfer.value ->> 'after' IS NULL
    ) WHERE NOT EXISTS (
        SELECT 1 FROM holdings WHERE skill = grants.record ->> 'skill'
            AND scope IN (coalesce(grants.record ->> 'project', scope), 'user'));
",
];

pub(super) const SCHEMA: Schema = Schema {
    file: "ledger.db",
    noun: "ledger",
    migrations: &MIGRATIONS,
    records: &[
        ("operations", "record", parses::<Operation>),
        ("holdings", "record", parses::<InstallRecord>),
        ("journals", "record", parses::<Journal>),
        ("receipts", "record", parses::<Receipt>),
        ("uploads", "record", parses::<Upload>),
        ("tokens", "record", parses::<Vec<TokenRecord>>),
        ("grants", "record", parses::<serde_json::Value>),
    ],
};

#[cfg(test)]
mod tests {
    use rusqlite::Connection;

    use skillhold_model::CheckoutId;
    use skillhold_model::receipt::FinalStatus;

    use super::*;
    use crate::Ledger;

    #[test]
    fn a_ledger_of_the_first_format_is_migrated_with_its_rows() {
        let data = tempfile::tempdir().unwrap();
        let receipt = r#"INSERT INTO receipts
                         VALUES (1, 's', '2026-01-01T00:00:00Z', 'a', 'h', '{"final_status": "failed"}')"#;
        let old = Connection::open(data.path().join("ledger.db")).unwrap();
        old.execute_batch(&format!("{}; {receipt}; PRAGMA user_version = 1", MIGRATIONS[0])).unwrap();
        drop(old);

        let ledger = Ledger::open(data.path()).unwrap();
        let checkout = CheckoutId("s".into());
        assert_eq!(ledger.receipts(&checkout, None, false).unwrap()[0].status, FinalStatus::Failed);
        assert!(ledger.uploads(&checkout).unwrap().is_empty());
    }
}
