//! The audits of folders that have been read before, by digest, for every project on the machine.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rayon::prelude::*;
use rusqlite::{Connection, ErrorCode, OptionalExtension};
use serde::{Deserialize, Serialize};
use skillhold_model::risk::{Finding, Severity};
use skillhold_model::{Digest, OrLog, RelPath};
use skillhold_store::{Folder, disk};

use crate::{AuditRule, Dependency, Need, SkillAudit, inspect};

/// To wait longer for another command would cost more than to audit again.
const TIMEOUT: Duration = Duration::from_millis(50);

/// It only saves time: a row that is missing, damaged or from another build is worked out again.
#[derive(Debug)]
pub struct AuditCache {
    file: PathBuf,
    build: String,
    /// The digest, the checksum and the JSON of each new audit.
    unsaved: Mutex<Vec<[String; 3]>>,
}

impl AuditCache {
    /// `build` must change whenever the rules may have.
    pub fn new(cache_folder: &Path, build: String) -> Self {
        Self { file: cache_folder.join("audits.db"), build, unsaved: Mutex::default() }
    }

    /// Answers as [`inspect`] does. It writes nothing, since a plan may not until it is approved.
    pub fn inspect(&self, skills: &[(&str, &Folder)]) -> Vec<SkillAudit> {
        let keys: Vec<_> = skills.par_iter().map(|(_, folder)| folder.digest_without_litter().to_string()).collect();
        let rows = self.file.exists().then(|| self.with_database(|database| select(database, &keys))).flatten();
        let restore = |(index, ((name, _), key)): (usize, (&(&str, &Folder), &String))| {
            let (checksum, json) = rows.as_ref()?.get(index)?.as_ref()?;
            let is_sound = *checksum == self.checksum(key, json);
            serde_json::from_str::<StoredAudit>(is_sound.then_some(json)?).ok()?.restored(name)
        };
        let mut audits: Vec<_> = skills.par_iter().zip(&keys).enumerate().map(restore).collect();

        let missing = skills.iter().zip(&keys).zip(&mut audits).filter(|(_, audit)| audit.is_none());
        let (unread, slots): (Vec<_>, Vec<_>) = missing.map(|((skill, key), slot)| (*skill, (key, slot))).unzip();
        let mut new_rows = Vec::new();
        for ((key, slot), audit) in slots.into_iter().zip(inspect(&unread)) {
            let json = (!audit.has_read_error).then(|| serde_json::to_string(&StoredAudit::of(&audit)).or_log());
            new_rows.extend(json.flatten().map(|json| [key.clone(), self.checksum(key, &json), json]));
            *slot = Some(audit);
        }
        self.unsaved.lock().unwrap_or_else(PoisonError::into_inner).extend(new_rows);
        audits.into_iter().flatten().collect()
    }

    pub fn save(&self) {
        let rows = std::mem::take(&mut *self.unsaved.lock().unwrap_or_else(PoisonError::into_inner));
        if !rows.is_empty() && self.file.parent().map(disk::create_cache_dirs).transpose().or_log().is_some() {
            self.with_database(|database| insert(database, &rows));
        }
    }

    fn checksum(&self, key: &str, json: &str) -> String {
        Digest::of([self.build.as_str(), key, json].join("\0")).to_string()
    }

    /// A file that is damaged is deleted, so that the next write begins it anew.
    fn with_database<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Option<T> {
        let outcome = Connection::open(&self.file).and_then(|database| {
            database.busy_timeout(TIMEOUT)?;
            work(&database)
        });
        let code = outcome.as_ref().err().and_then(rusqlite::Error::sqlite_error_code);
        if matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)) {
            fs_err::remove_file(&self.file).or_log();
        }
        outcome.or_log()
    }
}

/// The checksum and the JSON for each of `keys` that has a row.
fn select(database: &Connection, keys: &[String]) -> rusqlite::Result<Vec<Option<(String, String)>>> {
    let snapshot = database.unchecked_transaction()?;
    let mut select = snapshot.prepare("SELECT checksum, json FROM audits WHERE digest = ?")?;
    keys.iter().map(|key| select.query_row([key], |row| row.try_into()).optional()).collect()
}

fn insert(database: &Connection, rows: &[[String; 3]]) -> rusqlite::Result<()> {
    database.execute_batch(
        "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE;
        CREATE TABLE IF NOT EXISTS audits (digest TEXT PRIMARY KEY, checksum TEXT NOT NULL, json TEXT NOT NULL)",
    )?;
    let mut insert = database.prepare("INSERT OR REPLACE INTO audits VALUES (?, ?, ?)")?;
    rows.iter().try_for_each(|row| insert.execute(rusqlite::params_from_iter(row)).map(drop))?;
    database.execute_batch("COMMIT")
}

/// A [`SkillAudit`] without the skill's name, and without what its findings take from their rules.
#[derive(Serialize, Deserialize)]
struct StoredAudit {
    files: usize,
    findings: Vec<StoredFinding>,
    dependencies: Vec<Dependency>,
    needs: Vec<(Need, (RelPath, usize))>,
}

#[derive(Serialize, Deserialize)]
struct StoredFinding {
    rule: String,
    severity: Severity,
    file: RelPath,
    line: usize,
    message: String,
    excerpt: String,
    fingerprint: String,
}

impl StoredAudit {
    fn of(audit: &SkillAudit) -> Self {
        let stored = |Finding { rule, severity, file, line, message, excerpt, fingerprint, .. }| StoredFinding {
            rule: rule.to_owned(),
            severity,
            file,
            line,
            message,
            excerpt,
            fingerprint,
        };
        Self {
            files: audit.files,
            findings: audit.findings.iter().cloned().map(stored).collect(),
            dependencies: audit.dependencies.clone(),
            needs: audit.needs.clone().into_iter().collect(),
        }
    }

    fn restored(self, skill: &str) -> Option<SkillAudit> {
        let finding = |StoredFinding { rule, severity, file, line, message, excerpt, fingerprint }| {
            let bare = AuditRule::named(&rule)?.finding(severity, skill, (&file, line), message, "");
            Some(Finding { excerpt, fingerprint, ..bare })
        };
        Some(SkillAudit {
            files: self.files,
            findings: self.findings.into_iter().map(finding).collect::<Option<_>>()?,
            dependencies: self.dependencies,
            needs: self.needs.into_iter().collect(),
            has_read_error: false,
        })
    }
}
