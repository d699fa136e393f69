//! Opens a scope: takes its lock, finishes what was interrupted, and reads its state.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use skillhold_evolve::UsageStore;
use skillhold_install::{Fetcher, Network, Resolver, Scope, State, Transaction};
use skillhold_model::{Digest, Identity, Origin, Result};
use skillhold_store::disk::{self, FileLock};
use skillhold_store::{Ledger, Store};

use crate::evolve::SimulatedUse;
use crate::permits::PolicyGate;
use crate::{Settings, Ui};

#[derive(Debug)]
pub struct App<'a> {
    pub(crate) settings: Settings,
    pub(crate) scope: Scope,
    pub(crate) store: Store,
    pub(crate) ui: &'a dyn Ui,
    /// The project's, as it was last looked up.
    pub(crate) identity: Mutex<Option<Identity>>,
    pub(crate) gate: OnceLock<PolicyGate>,
    /// What was decided about each source's archives.
    pub(crate) cleared: Mutex<BTreeMap<Origin, Result<()>>>,
    pub(crate) usage_store: OnceLock<Arc<dyn UsageStore>>,
    pub(crate) simulated: Option<SimulatedUse>,
}

/// A scope as a command found it.
#[derive(Debug)]
pub(crate) struct Workspace {
    pub ledger: Ledger,
    pub identity: Identity,
    pub state: State,
    installed: BTreeSet<PathBuf>,
    mirrors_in_use: OnceLock<Option<FileLock>>,
    _lock: Option<FileLock>,
}

impl<'a> App<'a> {
    pub fn new(settings: Settings, ui: &'a dyn Ui) -> Self {
        let user_config = settings.user_scope.then_some(settings.folders.config.as_path());
        let scope = Scope::new(&settings.cwd, user_config, settings.machine.clone());
        Self {
            store: Store::new(&settings.folders.data),
            settings,
            scope,
            ui,
            identity: Mutex::default(),
            gate: OnceLock::new(),
            cleared: Mutex::default(),
            usage_store: OnceLock::new(),
            simulated: None,
        }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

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
        let seen = State::read(&self.scope, &ledger, &identity.checkout).and_then(&look);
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
        let state = State::read(&self.scope, &ledger, &identity.checkout)?;
        let installed = state.installed_paths(&self.scope);
        Ok(Workspace { ledger, identity, state, installed, mirrors_in_use: OnceLock::new(), _lock: lock })
    }

    /// Locks the root folder itself, which leaves no file behind and also holds between users.
    fn lock(&self) -> Result<FileLock> {
        let waiting = || self.ui.waiting_for("another skillhold command in this folder");
        fs_err::create_dir_all(self.scope.root())?;
        Ok(FileLock::exclusive(self.scope.root(), waiting).or_else(|_| {
            // NFS locks only what is open for writing, which a folder cannot be.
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

    pub(crate) fn resolver<'s>(&'s self, workspace: &'s Workspace) -> Resolver<'s> {
        let fetcher = Fetcher {
            scope: &self.scope,
            cache: &self.settings.folders.cache,
            offline: self.settings.offline,
            network: Network::new(|name| self.settings.environment.text(name)),
            interactive: self.ui.is_interactive(),
            progress: self.ui,
            archive_policy: self,
            compiler: crate::authoring::compile,
            installed: &workspace.installed,
            mirrors_in_use: &workspace.mirrors_in_use,
        };
        Resolver { fetcher, store: &self.store }
    }
}
