//! The record of use: which store holds it, what the policy lets be kept, and reading and forgetting it.

mod cycle;
mod export;
mod imported;
mod prompts;
mod recording;

use std::sync::{Arc, OnceLock};

use jiff::SignedDuration;
use skillhold_evolve::{BatchWriter, PostgresUsage, Revision, SqliteUsage, UsageStore};
use skillhold_install::{LOCK, Scope, ScopeKind};
use skillhold_model::{Identity, Result, err};
use skillhold_store::Ledger;

use crate::context::{Context, TEAM};

pub use self::export::{Forgotten, ForgottenHistory, KeptRequest};
pub(crate) use self::prompts::{task_in, unanswered_search};
pub(crate) use self::recording::LOCAL;
pub use self::recording::local;

/// One catalog's events and history.
#[derive(Debug)]
pub struct UsageLog<'a> {
    pub(crate) cx: &'a Context<'a>,
    store: OnceLock<Arc<dyn UsageStore>>,
    /// For a log in memory, the revision that it starts from in place of the project's.
    start: Option<Revision>,
    /// The conversation of the host whose hook is recording.
    session: Option<String>,
}

impl<'a> UsageLog<'a> {
    /// The data folder's, or a team's database. It is opened when it is first needed.
    pub fn new(cx: &'a Context<'a>) -> Self {
        Self { cx, store: OnceLock::new(), start: None, session: None }
    }

    /// The same, with its events and what it serves going through `writer`.
    pub fn buffered(cx: &'a Context<'a>, writer: &Arc<BatchWriter>) -> Result<Self> {
        Ok(Self { store: writer.before(Self::new(cx).open_usage_store()?).into(), ..Self::new(cx) })
    }

    pub(crate) fn in_memory(cx: &'a Context<'a>, start: Revision) -> Result<Self> {
        let store: Arc<dyn UsageStore> = Arc::new(SqliteUsage::in_memory()?);
        Ok(Self { store: store.into(), start: Some(start), ..Self::new(cx) })
    }

    pub(crate) fn is_durable(&self) -> bool {
        self.start.is_none()
    }

    /// What this loop is called in its usage store, for reading. It is empty for a project that has no id yet.
    pub(crate) fn loop_key(&self) -> Result<String> {
        if self.cx.settings.database.is_some() { Ok(TEAM.to_owned()) } else { self.local_loop_key() }
    }

    pub(crate) fn local_loop_key(&self) -> Result<String> {
        let is_users = loop_scope(self.cx).kind == ScopeKind::User;
        Ok(if is_users { Identity::user() } else { self.cx.known_identity()? }.project.0)
    }

    /// The same for writing, which gives the project an id if need be.
    pub(crate) fn registered_loop_key(&self) -> Result<String> {
        let key = self.loop_key()?;
        if !key.is_empty() || !self.is_durable() {
            return Ok(key);
        }
        Ok(self.cx.register_project(&Ledger::create(&self.cx.settings.folders.data)?)?.project.0)
    }

    /// The store itself, which is made if need be.
    pub fn open_usage_store(&self) -> Result<Arc<dyn UsageStore>> {
        let data = &self.cx.settings.folders.data;
        Ok(match self.cx.database()? {
            Some(database) => Arc::new(PostgresUsage(database)),
            None => Arc::new(SqliteUsage::existing(data)?.map_or_else(|| SqliteUsage::create(data), Ok)?),
        })
    }

    pub(crate) fn usage_store(&self) -> Result<&Arc<dyn UsageStore>> {
        if let Some(usage_store) = self.store.get() {
            return Ok(usage_store);
        }
        let opened = self.open_usage_store()?;
        Ok(self.store.get_or_init(|| opened))
    }

    pub(crate) fn has_usage_store(&self) -> bool {
        let settings = &self.cx.settings;
        self.store.get().is_some() || settings.database.is_some() || SqliteUsage::path(&settings.folders.data).exists()
    }

    /// One user must not delete a team's usage by mistake.
    pub(super) fn agree_to_forget(&self, wholly: bool) -> Result<()> {
        let Some(database) = self.cx.database()?.filter(|_| !self.cx.settings.yes) else { return Ok(()) };
        let all = if wholly { ", and all that was learned and decided," } else { "" };
        let what = format!("the team's events{all} in the database at {}", database.shown());
        if !self.cx.ui.is_interactive() {
            let error = err!(NotApproved, "nothing was changed: this deletes {what}");
            return Err(error.hint("run the command again with `--yes`"));
        }
        let declined = || err!(Declined, "nothing was changed: you said no");
        self.cx.ui.confirm(&format!("Delete {what}?"))?.then_some(()).ok_or_else(declined)
    }
}

pub(crate) fn days(count: u32) -> SignedDuration {
    SignedDuration::from_hours(24 * i64::from(count))
}

/// The scope whose loop this is. A project with no skills of its own has the user's.
pub(crate) fn loop_scope(cx: &Context<'_>) -> Scope {
    match cx.scope.file(LOCK).exists() {
        true => cx.scope.clone(),
        false => cx.scopes().last().unwrap_or_else(|| cx.scope.clone()),
    }
}
