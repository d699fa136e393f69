//! All that a use case is told of the flags and the environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use skillhold_install::Machine;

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
    /// Tells this program from every other build, as it was at the start: a server may outlive an upgrade.
    pub build: String,
    pub environment: Environment,
    /// Where the record of use is, if not in the data folder.
    pub database: Option<DatabaseUrl>,
    pub profile: Profile,
}

/// All that differs between a user's own commands and a server that answers other machines.
#[derive(Debug, Clone, Copy)]
pub struct Profile {
    pub(crate) sees_user_skills: bool,
    /// Whether answers may have paths of this machine, and the secrets that someone has put in a skill's folder.
    pub(crate) reveals_local_files: bool,
    /// How long a router goes without checking its files for changes. A check takes about as long as a search.
    pub(crate) recheck_after: Duration,
    pub(crate) may_install: bool,
    /// Whether its catalog and its policy are those that a team's database goes by.
    pub(crate) owns_team_database: bool,
}

impl Profile {
    pub const LOCAL: Self = Self {
        sees_user_skills: true,
        reveals_local_files: true,
        recheck_after: Duration::ZERO,
        may_install: true,
        owns_team_database: false,
    };
    pub const TEAM_SERVER: Self = Self {
        sees_user_skills: false,
        reveals_local_files: false,
        recheck_after: Duration::from_millis(100),
        may_install: false,
        owns_team_database: true,
    };
}

#[derive(Clone, derive_more::Debug)]
#[debug("DatabaseUrl(secret)")]
pub struct DatabaseUrl(pub String);

/// Every variable, for the hosts that `verify` starts and the scripts that are granted one.
#[derive(Clone, derive_more::Debug)]
#[debug("Environment(secret)")]
pub struct Environment(pub BTreeMap<OsString, OsString>);

impl Environment {
    /// The variable `name`, if it is text and not empty.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(std::ffi::OsStr::new(name))?.to_str().filter(|text| !text.is_empty())
    }
}

/// The key of the one catalog that a team's database holds, wherever each replica has its checkout.
pub(crate) const TEAM: &str = "team";
