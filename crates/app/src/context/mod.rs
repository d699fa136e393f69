//! What every service is handed: the settings, the scope, the store, the policy, and whom to tell and to ask.

mod consent;
mod files;
mod identity;
mod policy;
mod resolver;
mod settings;
mod ui;
mod workspace;
mod writer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use skillhold_audit::AuditCache;
use skillhold_install::{LOCK, Scope, ScopeKind, as_written, real_path};
use skillhold_model::{Identity, Origin, Result};
use skillhold_postgres::PgConnection;
use skillhold_store::Store;

pub use self::consent::{Approval, ConsentAnswer, ConsentQuestion};
pub use self::files::REVISION;
pub(crate) use self::files::{BASELINE, PROJECT_POLICY, USER_POLICY, read_if_present, read_within};
pub(crate) use self::identity::{MARKER_FOLDER, is_in_place, require_utf8_paths};
pub(crate) use self::policy::{Grants, PolicyGate, signature_of};
pub(crate) use self::settings::TEAM;
pub use self::settings::{DatabaseUrl, Environment, Folders, Profile, Settings};
pub use self::ui::{LiveCost, OfferedSkill, Ui, Unattended};
pub(crate) use self::workspace::Workspace;
pub(crate) use self::writer::{Moves, file_writer, moves, new_folder, prefix};
pub use self::writer::{WriteMode, Written};

#[derive(Debug)]
pub struct Context<'a> {
    pub(crate) settings: Arc<Settings>,
    pub(crate) scope: Scope,
    pub(crate) store: Store,
    pub(crate) audits: Arc<AuditCache>,
    pub(crate) ui: &'a dyn Ui,
    /// Whether each source's archives may be unpacked, once that has been decided.
    pub(crate) cleared: Mutex<BTreeMap<Origin, Result<()>>>,
    /// The project's, as it was last looked up.
    identity: Arc<Mutex<Option<Identity>>>,
    gate: Arc<OnceLock<PolicyGate>>,
    database: OnceLock<Result<Arc<PgConnection>>>,
}

impl<'a> Context<'a> {
    pub fn new(settings: Settings, ui: &'a dyn Ui) -> Self {
        let user_config = settings.user_scope.then_some(settings.folders.config.as_path());
        Self {
            scope: Scope::new(&settings.cwd, user_config, settings.machine.clone()),
            store: Store::new(&settings.folders.data),
            audits: AuditCache::new(&settings.folders.cache, settings.build.clone()).into(),
            settings: settings.into(),
            ui,
            cleared: Mutex::default(),
            identity: Arc::default(),
            gate: Arc::default(),
            database: OnceLock::new(),
        }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The project and then the user, whose skills the project's hide.
    pub(crate) fn scopes(&self) -> impl Iterator<Item = Scope> {
        let config = &self.settings.folders.config;
        // In the config folder, the user's manifest looks like a project's.
        let is_own = self.scope.kind == ScopeKind::Project && self.scope.file(LOCK) != real_path(&config.join(LOCK));
        let user = || Scope::new(&self.settings.cwd, Some(config), self.scope.machine.clone());
        let has_users = !is_own || self.settings.profile.sees_user_skills;
        is_own.then(|| self.scope.clone()).into_iter().chain(std::iter::once_with(user).filter(move |_| has_users))
    }

    /// A view of this context that works on `scope`, one of its [`Self::scopes`].
    pub(crate) fn in_scope(&self, scope: Scope) -> Self {
        let Self { settings, store, audits, ui, identity, gate, .. } = self;
        Self {
            settings: settings.clone(),
            scope,
            store: store.clone(),
            audits: audits.clone(),
            ui: *ui,
            cleared: Mutex::default(),
            identity: identity.clone(),
            gate: gate.clone(),
            database: self.database.clone(),
        }
    }

    /// The same for the scope of that kind.
    pub fn of_scope(&self, kind: ScopeKind) -> Result<Self> {
        let scope = self.scopes().find(|scope| scope.kind == kind);
        scope
            .map(|scope| self.in_scope(scope))
            .ok_or_else(|| skillhold_model::err!(NotFound, "there is no such scope here"))
    }

    /// A view of this context that tells nothing and asks nothing.
    pub(crate) fn unattended(&self) -> Self {
        Self { ui: &Unattended, ..self.in_scope(self.scope.clone()) }
    }

    /// For work that nobody has asked for, which may neither prompt nor reach the network.
    pub(crate) fn in_background(mut self) -> Self {
        Arc::make_mut(&mut self.settings).offline = true;
        Self { ui: &Unattended, ..self }
    }

    pub(crate) fn with_policy(self, gate: PolicyGate) -> Self {
        Self { gate: Arc::new(gate.into()), ..self }
    }

    pub(crate) fn gate(&self) -> &PolicyGate {
        self.gate.get_or_init(|| PolicyGate::load(&self.settings, &self.scope))
    }

    /// The team's database, if one was named.
    pub(crate) fn database(&self) -> Result<Option<Arc<PgConnection>>> {
        let Some(DatabaseUrl(url)) = &self.settings.database else { return Ok(None) };
        let open = || PgConnection::new(url, self.settings.environment.text("PGPASSWORD")).map(Arc::new);
        self.database.get_or_init(open).clone().map(Some)
    }

    pub fn absolute(&self, typed: &Path) -> PathBuf {
        as_written(&self.settings.cwd, &self.scope.machine.home, &typed.to_string_lossy())
    }
}
