//! Which usage store a command uses: the data folder's, or a team's database.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use skillhold_evolve::{BatchWriter, EventKind, MovedUsage, PostgresUsage, SqliteUsage, UsageStore};
use skillhold_install::{LOCK, ScopeKind};
use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, Identity, Result};
use skillhold_store::Ledger;

use crate::{App, DatabaseUrl, Router};

/// A database holds one loop, wherever each replica has its checkout.
const TEAM: &str = "team";
const LATEST_EVENTS: u64 = 500;

impl App<'_> {
    /// What this loop is called in its usage store, for reading. It is empty for a project that has no id yet.
    pub(crate) fn loop_key(&self) -> Result<String> {
        if self.settings.database.is_some() { Ok(TEAM.to_owned()) } else { self.local_loop_key() }
    }

    fn local_loop_key(&self) -> Result<String> {
        let is_users = self.loop_scope().kind == ScopeKind::User;
        Ok(if is_users { Identity::user() } else { self.known_identity()? }.project.0)
    }

    /// The same for writing, which gives the project an id if need be.
    pub(crate) fn registered_loop_key(&self) -> Result<String> {
        let key = self.loop_key()?;
        if !key.is_empty() || self.simulated.is_some() {
            return Ok(key);
        }
        Ok(self.register_project(&Ledger::create(&self.settings.folders.data)?)?.project.0)
    }

    fn database(&self) -> Result<Option<PostgresUsage>> {
        let open =
            |DatabaseUrl(url): &DatabaseUrl| PostgresUsage::new(url, self.settings.environment.text("PGPASSWORD"));
        self.settings.database.as_ref().map(open).transpose()
    }

    /// The data folder's, if it has any. Where nothing can be written, they can still be read.
    pub(crate) fn local_usage_store(&self) -> Result<Option<SqliteUsage>> {
        let data = &self.settings.folders.data;
        SqliteUsage::path(data)
            .exists()
            .then(|| SqliteUsage::create(data).or_else(|_| SqliteUsage::open(data)))
            .transpose()
    }

    /// A connection of the caller's own. They are made if need be.
    pub fn open_usage_store(&self) -> Result<Arc<dyn UsageStore>> {
        Ok(match self.database()? {
            Some(database) => Arc::new(database),
            None => Arc::new(
                self.local_usage_store()?.map_or_else(|| SqliteUsage::create(&self.settings.folders.data), Ok)?,
            ),
        })
    }

    pub(crate) fn usage_store(&self) -> Result<&dyn UsageStore> {
        if let Some(usage_store) = self.usage_store.get() {
            return Ok(&**usage_store);
        }
        let opened = self.open_usage_store()?;
        Ok(&**self.usage_store.get_or_init(|| opened))
    }

    pub(crate) fn has_usage_store(&self) -> bool {
        let settings = &self.settings;
        self.usage_store.get().is_some()
            || settings.database.is_some()
            || SqliteUsage::path(&settings.folders.data).exists()
    }

    /// A team's loop is never the user's own, as that of a folder with no lock would be.
    pub(crate) fn require_catalog(&self) -> Result<()> {
        let error = Error::new(Code::NotFound, format!("there is no {LOCK} here, and so no catalog to serve"));
        let error = error.hint("run this in the catalog's folder, or install skills with `add SOURCE --routed`");
        if self.scope.file(LOCK).exists() { Ok(()) } else { Err(error) }
    }

    /// A team's record is not one user's to lose by a slip.
    pub(super) fn agree_to_forget(&self, wholly: bool) -> Result<()> {
        let Some(database) = self.database()?.filter(|_| !self.settings.yes) else { return Ok(()) };
        let all = if wholly { ", and all that was learned and decided," } else { "" };
        let what = format!("the team's events{all} in the database at {}", database.shown());
        if !self.ui.is_interactive() {
            let error = Error::new(Code::NotApproved, format!("nothing was changed: this deletes {what}"));
            return Err(error.hint("run the command again with `--yes`"));
        }
        let declined = || Error::new(Code::Declined, "nothing was changed: you said no");
        self.ui.confirm(&format!("Delete {what}?"))?.then_some(()).ok_or_else(declined)
    }

    /// The batch writer of a server, which starts only on a catalog that is just as it is locked.
    pub fn batch_writer(&self, usage_store: &dyn UsageStore) -> Result<Arc<BatchWriter>> {
        self.require_catalog()?;
        let drifted = Vec::from_iter(self.status(&[])?.into_iter().filter(|skill| skill.state.is_drift()));
        if !drifted.is_empty() {
            let names = some_of(drifted.iter().map(|skill| &skill.name), 5);
            let hint = format!("{} installs it, and `status` says more", self.scope.command("sync --locked"));
            return Err(Error::new(Code::Drift, format!("the catalog is not as it is locked: {names}")).hint(hint));
        }
        self.gate().policy.require_sound()?;
        self.require_served()?;
        BatchWriter::new(usage_store, self.registered_loop_key()?)
    }

    /// Committed folders are no drift, but only what a plan on this machine has put in place is served.
    fn require_served(&self) -> Result<()> {
        let state = self.open_to_read()?.state;
        let enabled = Vec::from_iter(state.lock.iter().filter(|(_, locked)| locked.request.enabled));
        let unsynced = enabled.iter().map(|(name, _)| name).filter(|name| state.record_as_locked(name).is_none());
        let unsynced = some_of(unsynced, 5);
        if !unsynced.is_empty() {
            let error = Error::new(Code::Drift, format!("the catalog has not been installed here: {unsynced}"));
            return Err(error.hint(format!("{} installs it", self.scope.command("sync --locked"))));
        }
        if enabled.is_empty() {
            let error = Error::new(Code::NotFound, "the catalog has no skill to serve");
            return Err(error.hint("install some with `add SOURCE --routed`"));
        }
        Ok(())
    }

    /// This, with its events and what it serves going through `writer`.
    pub fn behind(self, writer: &Arc<BatchWriter>) -> Result<Self> {
        Ok(Self { usage_store: writer.before(self.open_usage_store()?).into(), ..self })
    }

    /// Copies this loop from the data folder into the database. The folder keeps what it had.
    pub fn move_usage(&self) -> Result<MovedUsage> {
        let database = self.database()?.ok_or_else(|| {
            Error::new(Code::Usage, "there is no database to move to").hint("name one with `--database postgres://…`")
        })?;
        self.require_catalog()?;
        let nothing = || {
            Error::new(Code::NotFound, "nothing has been recorded here that could be moved")
                .hint("run this in the catalog's folder, as the user that ran the server")
        };
        let moved =
            database.take_over(TEAM, &self.local_usage_store()?.ok_or_else(nothing)?, &self.local_loop_key()?)?;
        if moved == MovedUsage::default() { Err(nothing()) } else { Ok(moved) }
    }
}

impl Router<'_> {
    /// Refuses a database whose latest searches have offered no skill that is here. A step would judge its loop by the
    /// wrong catalog.
    pub(super) fn check_catalog(&self) -> Result<()> {
        let Some(database) = self.app.database()?.filter(|_| !self.app.settings.is_server) else { return Ok(()) };
        let usage_store = self.app.usage_store()?;
        let mut offered = BTreeSet::new();
        usage_store.scan(
            TEAM,
            usage_store.last(TEAM)?.saturating_sub(LATEST_EVENTS),
            Timestamp::MIN,
            &mut |_, event| {
                if let EventKind::Find(search) = event.kind {
                    offered.extend(search.offered);
                }
            },
        )?;
        if offered.is_empty() || offered.iter().any(|name| self.card_of(name).is_some()) {
            return Ok(());
        }
        let message =
            format!("the database at {} is another catalog's, with {}", database.shown(), some_of(&offered, 3));
        Err(Error::new(Code::Usage, message).hint("run this in that catalog's folder, or unset SKILLHOLD_DATABASE"))
    }
}
