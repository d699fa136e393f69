//! Where a catalog's tokens are kept: in the ledger, or in the team's database.

use std::path::PathBuf;
use std::sync::Arc;

use skillhold_evolve::SqliteUsage;
use skillhold_model::Result;
use skillhold_model::token::TokenRecord;
use skillhold_postgres::PgConnection;
use skillhold_store::Ledger;

use crate::context::{Context, TEAM};

/// A list, and the number of times that it has been replaced.
pub(crate) type VersionedTokens = (i64, Vec<TokenRecord>);

#[derive(Debug)]
pub(crate) enum TokenStore {
    Ledger { data: PathBuf, project: String },
    Team(Arc<PgConnection>),
}

impl TokenStore {
    pub(crate) fn open(cx: &Context<'_>, project: &str) -> Result<Self> {
        cx.database()?.map_or_else(|| Self::in_ledger(cx, project), |database| Ok(Self::Team(database)))
    }

    pub(crate) fn in_ledger(cx: &Context<'_>, project: &str) -> Result<Self> {
        let data = &cx.settings.folders.data;
        let store = Self::Ledger { data: data.clone(), project: project.to_owned() };
        if store.newer_than(0)?.is_none()
            && let Some(old) = SqliteUsage::existing(data)?
        {
            old.hand_over_tokens(project, |tokens| store.replace(0, tokens).map(drop))?;
        }
        Ok(store)
    }

    pub(crate) fn read(&self) -> Result<VersionedTokens> {
        Ok(self.newer_than(0)?.unwrap_or_default())
    }

    /// `None` if the list is still at the version `known`.
    pub(crate) fn newer_than(&self, known: i64) -> Result<Option<VersionedTokens>> {
        let sql = "SELECT version, record FROM skillhold_members WHERE scope = $1 AND version <> $2";
        match self {
            Self::Ledger { data, project } => Ledger::open(data)?.tokens(project, known),
            Self::Team(database) => {
                Ok(database.records(sql, &[&TEAM, &known])?.pop().map(|(version, all)| (version.cast_signed(), all)))
            }
        }
    }

    /// Makes `change` to the list, and again if someone else was quicker.
    pub(crate) fn change<T>(&self, change: impl Fn(&mut Vec<TokenRecord>) -> Result<T>) -> Result<T> {
        loop {
            let (version, mut tokens) = self.read()?;
            let outcome = change(&mut tokens)?;
            tokens.sort_by(|a, b| a.name.cmp(&b.name));
            if self.replace(version, &tokens)? {
                return Ok(outcome);
            }
        }
    }

    fn replace(&self, version: i64, tokens: &[TokenRecord]) -> Result<bool> {
        let sql = "INSERT INTO skillhold_members AS old VALUES ($1, $2::bigint + 1, $3) ON CONFLICT (scope)
                   DO UPDATE SET version = $2 + 1, record = $3 WHERE old.version = $2 RETURNING version";
        match self {
            Self::Ledger { data, project } => Ledger::create(data)?.replace_tokens(project, version, tokens),
            Self::Team(database) => {
                let record = serde_json::to_string(tokens).map_err(std::io::Error::from)?;
                Ok(database.number(sql, &[&TEAM, &version, &record])?.is_some())
            }
        }
    }
}
