//! Opens a scope: takes its lock, finishes what was interrupted, and reads its state.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::OnceLock;

use skillhold_install::{LockEntry, State, Transaction};
use skillhold_model::{Digest, Identity, Result};
use skillhold_store::Ledger;
use skillhold_store::disk::{self, FileLock};

use super::Context;

/// A scope as a command found it.
#[derive(Debug)]
pub(crate) struct Workspace {
    pub ledger: Ledger,
    pub identity: Identity,
    pub state: State,
    pub installed: BTreeSet<PathBuf>,
    pub mirrors_in_use: OnceLock<Option<FileLock>>,
    _lock: Option<FileLock>,
}

impl Context<'_> {
    /// Opens the scope for a change. No other command changes it until the workspace drops.
    pub(crate) fn open_to_change(&self) -> Result<Workspace> {
        let lock = self.lock()?;
        let [ledger, _] = Ledger::files(&self.settings.folders.data);
        if !ledger.exists() && !self.store.files()?.is_empty() {
            self.ui.notice("the ledger is gone; `skillhold recover --save DIR` writes out the edits that it knew of");
        }
        self.workspace(self.recovered_ledger()?, Some(lock))
    }

    /// Holds the scope for a change that needs neither the manifest nor the lock, and so works with broken ones.
    pub(crate) fn hold(&self) -> Result<FileLock> {
        let lock = self.lock()?;
        self.recovered_ledger().map(|_| lock)
    }

    /// Opens the scope for a look, which waits for nobody's prompt or download.
    pub(crate) fn open_to_read(&self) -> Result<Workspace> {
        self.workspace(self.settled_ledger()?, None)
    }

    /// The scope as it is now, for a caller that still holds it as `_held`.
    pub(crate) fn reopen(&self, _held: &Workspace) -> Result<Workspace> {
        self.workspace(self.recovered_ledger()?, None)
    }

    /// Runs `look` on one state of the scope. If a change came in between, it looks again under the lock.
    pub(crate) fn look<T>(&self, look: impl Fn(State) -> Result<T>) -> Result<T> {
        let ledger = self.settled_ledger()?;
        let identity = self.identity(&ledger)?;
        let before = ledger.generation(&identity.checkout)?;
        let seen = self.read_state(&ledger, &identity).and_then(&look);
        let ledger = Ledger::open(&self.settings.folders.data)?;
        if before.is_some() && self.identity(&ledger)? == identity && ledger.generation(&identity.checkout)? == before {
            return seen;
        }
        let Workspace { state, _lock, .. } = self.open_to_change()?;
        look(state)
    }

    /// The ledger, once no operation of this scope is under way or left unfinished.
    pub(crate) fn settled_ledger(&self) -> Result<Ledger> {
        let ledger = Ledger::open(&self.settings.folders.data)?;
        if ledger.journal(&self.identity(&ledger)?.checkout)?.is_none() {
            return Ok(ledger);
        }
        let _lock = self.lock()?;
        self.recovered_ledger()
    }

    fn workspace(&self, ledger: Ledger, lock: Option<FileLock>) -> Result<Workspace> {
        let identity = self.identity(&ledger)?;
        let state = self.read_state(&ledger, &identity)?;
        let installed = state.installed_paths(&self.scope);
        Ok(Workspace { ledger, identity, state, installed, mirrors_in_use: OnceLock::new(), _lock: lock })
    }

    fn read_state(&self, ledger: &Ledger, identity: &Identity) -> Result<State> {
        let mut state = State::read(&self.scope, ledger, &identity.checkout)?;
        if state.lock.values().any(LockEntry::is_live) {
            let installed = state.installed_paths(&self.scope);
            state.read_live_skills(&self.resolver(&installed, &OnceLock::new()));
        }
        Ok(state)
    }

    /// Locks the root folder itself, which leaves no file behind and also holds between users.
    fn lock(&self) -> Result<FileLock> {
        let waiting = || self.ui.waiting_for("another skillhold command in this folder");
        fs_err::create_dir_all(self.scope.root())?;
        Ok(FileLock::exclusive(self.scope.root(), waiting).or_else(|_| {
            // Windows and NFS lock only what is open for writing, which a folder cannot be.
            let data = &self.settings.folders.data;
            disk::create_private_dirs(data)?;
            let name = Digest::of(self.scope.root().as_os_str().as_encoded_bytes());
            FileLock::exclusive(&data.join(format!("{name:.16}.lock")), waiting)
        })?)
    }

    fn recovered_ledger(&self) -> Result<Ledger> {
        let ledger = Ledger::open(&self.settings.folders.data)?;
        if let Some(report) = self.transaction(&ledger, &self.identity(&ledger)?).recover()? {
            self.ui.notice(&report);
        }
        Ok(ledger)
    }

    pub(crate) fn transaction<'s>(&'s self, ledger: &'s Ledger, identity: &'s Identity) -> Transaction<'s> {
        Transaction { scope: &self.scope, identity, store: &self.store, ledger }
    }
}
