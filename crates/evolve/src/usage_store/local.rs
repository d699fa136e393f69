//! What only `usage.db` has, and a team's database never gets: the latest prompt, and what transcripts have shown.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};
use skillhold_model::{Result, SkillName};
use skillhold_store::database::json;

use super::SqliteUsage;

/// It becomes an event only if a load follows it.
#[derive(Debug, Serialize, Deserialize)]
pub struct LatestPrompt {
    pub at: Timestamp,
    /// The host's id for the conversation, if it gives one.
    pub session: Option<String>,
    /// `None` for a prompt from which nothing can be learned.
    pub text: Option<String>,
}

/// What a host's transcript has shown. The same thing has the same value, in whichever file it is read.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ImportedUse {
    /// The time of the prompt.
    pub at: Timestamp,
    pub host: String,
    pub kind: ImportedKind,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImportedKind {
    /// The prompt was the first of a session.
    Session,
    Load(SkillName),
    /// The host told its model of the skill, for the first time that the transcripts show.
    Listed(SkillName),
}

impl SqliteUsage {
    /// Takes the place of the prompt before it.
    pub fn set_prompt(&self, scope: &str, prompt: &LatestPrompt) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO prompts VALUES (?, ?, (SELECT coalesce(max(number), 0) FROM events), ?)";
        let write =
            |db: &rusqlite::Connection| Ok(db.execute(sql, params![scope, prompt.at.as_second(), json(prompt)?])?);
        self.database().write(false, write).map(drop)
    }

    /// The latest prompt, unless a search or a load has been recorded since.
    pub fn unanswered_prompt(&self, scope: &str) -> Result<Option<LatestPrompt>> {
        let sql = "SELECT 0, record FROM prompts WHERE scope = ?1 AND NOT EXISTS (
                       SELECT 1 FROM events WHERE number > prompts.last_event AND scope = ?1
                       AND coalesce(record -> '$.deed.find', record -> '$.deed.load') IS NOT NULL)";
        self.one(sql, [scope])
    }

    /// Adds those that it does not have yet.
    pub fn add_imported<'u>(&self, scope: &str, uses: impl IntoIterator<Item = &'u ImportedUse>) -> Result<()> {
        self.database().write(true, |db| {
            let mut insert = db.prepare("INSERT OR IGNORE INTO imported VALUES (?, ?, ?)")?;
            for one in uses {
                insert.execute(params![scope, one.at.as_second(), json(one)?])?;
            }
            Ok(())
        })
    }

    pub fn imported(&self, scope: &str, since: Timestamp) -> Result<BTreeSet<ImportedUse>> {
        let sql = "SELECT 0, record FROM imported WHERE scope = ? AND at >= ?";
        let rows = self.database().records::<i64, ImportedUse>(sql, params![scope, since.as_second()])?;
        Ok(rows.into_iter().map(|(_, one)| one).collect())
    }

    /// Deletes what was imported for one scope, or for all. Returns how many rows. Their bytes stay in the log until
    /// [`super::UsageStore::forget`] has emptied it.
    pub fn forget_imported(&self, scope: Option<&str>) -> Result<usize> {
        let sql = "DELETE FROM imported WHERE scope = coalesce(?, scope)";
        self.database().write(true, |db| Ok(db.execute(sql, [scope])?))
    }

    /// The times, to the second and in order, at which each skill was loaded or run in one scope or in any.
    pub fn times_of_use(&self, scope: Option<&str>, since: Timestamp) -> Result<BTreeMap<SkillName, Vec<Timestamp>>> {
        let sql =
            "SELECT at, coalesce(record -> '$.deed.load.skill', record -> '$.deed.run.skill') AS skill FROM events
                   WHERE scope = coalesce(?, scope) AND at >= ? AND skill IS NOT NULL ORDER BY at";
        let mut times = BTreeMap::<_, Vec<_>>::new();
        for (at, skill) in self.database().records::<i64, SkillName>(sql, params![scope, since.as_second()])? {
            times.entry(skill).or_default().extend(Timestamp::from_second(at));
        }
        Ok(times)
    }
}
