//! Opens a scope: takes its lock, finishes what was interrupted, and reads its state.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use skillhold_evolve::{Annals, Entry};
use skillhold_install::{Fetcher, Machine, Plan, Progress, Resolver, Scope, ScopeKind, Site, State};
use skillhold_model::{Digest, Origin, Result};
use skillhold_permit::Term;
use skillhold_store::disk::{self, Guard};
use skillhold_store::{Ledger, Store};

use crate::evolve::Rehearsal;
use crate::permits::Gate;
use crate::{Answer, Cost, Dossier, Offered, Question};

/// Where Skillhold keeps its own files.
#[derive(Debug, Clone)]
pub struct Folders {
    pub data: PathBuf,
    pub config: PathBuf,
    pub cache: PathBuf,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub cwd: PathBuf,
    pub user_scope: bool,
    pub offline: bool,
    /// Whether `--yes` was given. It answers a prompt, and is never a person's consent.
    pub yes: bool,
    pub folders: Folders,
    pub machine: Machine,
    /// `XDG_STATE_HOME`, under which npm `skills` keeps its home lock when that is set.
    pub state_home: Option<PathBuf>,
    /// This program, which runs itself again to keep a probe or a sandbox.
    pub binary: PathBuf,
    pub environment: Environment,
    /// Where the record of use is, if not in the data folder.
    pub database: Option<DatabaseUrl>,
    /// Whether it answers other machines. It then serves this scope alone, and changes nothing that is installed.
    pub is_server: bool,
}

#[derive(Clone)]
pub struct DatabaseUrl(pub String);

/// It may hold a password.
impl std::fmt::Debug for DatabaseUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DatabaseUrl").finish_non_exhaustive()
    }
}

/// Every variable, for the hosts that `verify` starts and the scripts that are granted one.
#[derive(Clone)]
pub struct Environment(pub BTreeMap<OsString, OsString>);

impl Environment {
    /// The variable `name`, if it is text and not empty.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(std::ffi::OsStr::new(name))?.to_str().filter(|text| !text.is_empty())
    }
}

/// It holds keys.
impl std::fmt::Debug for Environment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Environment").finish_non_exhaustive()
    }
}

/// The person or program that a use case works for.
pub trait Ui: Progress {
    /// Whether there is a person to ask.
    fn is_interactive(&self) -> bool;
    /// That person's name, if they are not this machine's user.
    fn person(&self) -> Option<&str> {
        None
    }
    /// Something that the user should know, whatever the command goes on to do.
    fn notice(&self, message: &str);
    /// Called with every plan, before any question and any write.
    fn present(&self, plan: &Plan);
    /// Called before any request is made to the user's model.
    fn present_cost(&self, cost: &Cost);
    fn confirm(&self, question: &str) -> Result<bool>;
    /// Asks whether a script that is about to start may have what it asks for.
    fn consent(&self, question: &Question) -> Result<Answer>;
    /// Asks whether to give a grant, in this project or for the user in all.
    fn confirm_grant(&self, question: &Question, term: Term, reach: ScopeKind) -> Result<bool>;
    /// Called before a person is asked to decide on a hypothesis.
    fn present_hypothesis(&self, _: &Dossier) {}
    /// Called with all of a revision, before it is shared.
    fn present_entries(&self, _: &[Entry]) {}
    /// The indexes of the skills that the person chooses.
    fn pick(&self, skills: &[Offered]) -> Result<Vec<usize>>;
}

/// Nobody: for work that runs behind a host, where there is no one to tell or to ask.
#[derive(Debug)]
pub struct Unattended;

impl Progress for Unattended {
    fn working(&self, _: &str) {}
    fn waiting_for(&self, _: &str) {}
}

impl Ui for Unattended {
    fn is_interactive(&self) -> bool {
        false
    }
    fn notice(&self, _: &str) {}
    fn present(&self, _: &Plan) {}
    fn present_cost(&self, _: &Cost) {}
    fn confirm(&self, _: &str) -> Result<bool> {
        Ok(false)
    }
    fn consent(&self, _: &Question) -> Result<Answer> {
        Ok(Answer::No)
    }
    fn confirm_grant(&self, _: &Question, _: Term, _: ScopeKind) -> Result<bool> {
        Ok(false)
    }
    fn pick(&self, _: &[Offered]) -> Result<Vec<usize>> {
        Ok(Vec::new())
    }
}

#[derive(Debug)]
pub struct App<'a> {
    pub(crate) settings: Settings,
    pub(crate) scope: Scope,
    pub(crate) store: Store,
    pub(crate) ui: &'a dyn Ui,
    pub(crate) gate: OnceLock<Gate>,
    /// What was decided about each source's archives.
    pub(crate) cleared: Mutex<BTreeMap<Origin, Result<()>>>,
    pub(crate) annals: OnceLock<Arc<dyn Annals>>,
    pub(crate) rehearsal: Option<Rehearsal>,
}

/// A scope as a command found it.
#[derive(Debug)]
pub(crate) struct Workspace {
    pub ledger: Ledger,
    pub state: State,
    installed: BTreeSet<PathBuf>,
    mirrors_in_use: OnceLock<Option<Guard>>,
    _lock: Option<Guard>,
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
            gate: OnceLock::new(),
            cleared: Mutex::default(),
            annals: OnceLock::new(),
            rehearsal: None,
        }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// Opens the scope for a change. No other command changes it until the workspace drops.
    pub(crate) fn open_to_change(&self) -> Result<Workspace> {
        let lock = self.lock()?;
        self.workspace(self.recovered_ledger()?, Some(lock))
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
        let (key, ledger) = (self.scope.key(), self.settled_ledger()?);
        let before = ledger.generation(&key)?;
        let seen = State::read(&self.scope, &ledger).and_then(&look);
        if before.is_some() && Ledger::open(&self.settings.folders.data)?.generation(&key)? == before {
            return seen;
        }
        let Workspace { state, _lock, .. } = self.open_to_change()?;
        look(state)
    }

    /// The ledger, once no operation of this scope is under way or left unfinished.
    pub(crate) fn settled_ledger(&self) -> Result<Ledger> {
        let ledger = Ledger::open(&self.settings.folders.data)?;
        if ledger.journal(&self.scope.key())?.is_none() {
            return Ok(ledger);
        }
        let _lock = self.lock()?;
        self.recovered_ledger()
    }

    fn workspace(&self, ledger: Ledger, lock: Option<Guard>) -> Result<Workspace> {
        let state = State::read(&self.scope, &ledger)?;
        let installed = state.installed_paths(&self.scope);
        Ok(Workspace { ledger, state, installed, mirrors_in_use: OnceLock::new(), _lock: lock })
    }

    /// Locks the root folder itself, which leaves no file behind and also holds between users.
    pub(crate) fn lock(&self) -> Result<Guard> {
        let waiting = || self.ui.waiting_for("another skillhold command in this folder");
        fs_err::create_dir_all(self.scope.root())?;
        Ok(Guard::exclusive(self.scope.root(), waiting).or_else(|_| {
            // NFS locks only what is open for writing, which a folder cannot be.
            let data = &self.settings.folders.data;
            disk::create_private_dirs(data)?;
            Guard::exclusive(&data.join(format!("{:.16}.lock", Digest::of(self.scope.key()))), waiting)
        })?)
    }

    pub(crate) fn recovered_ledger(&self) -> Result<Ledger> {
        let ledger = Ledger::open(&self.settings.folders.data)?;
        if let Some(report) = self.site(&ledger).recover()? {
            self.ui.notice(&report);
        }
        Ok(ledger)
    }

    pub(crate) fn site<'s>(&'s self, ledger: &'s Ledger) -> Site<'s> {
        Site { scope: &self.scope, store: &self.store, ledger }
    }

    pub(crate) fn resolver<'s>(&'s self, workspace: &'s Workspace) -> Resolver<'s> {
        let fetcher = Fetcher {
            scope: &self.scope,
            cache: &self.settings.folders.cache,
            offline: self.settings.offline,
            interactive: self.ui.is_interactive(),
            progress: self.ui,
            customs: self,
            compiler: crate::authoring::compile,
            installed: &workspace.installed,
            mirrors_in_use: &workspace.mirrors_in_use,
        };
        Resolver { fetcher, store: &self.store }
    }
}
