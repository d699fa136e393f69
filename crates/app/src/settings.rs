//! All that a use case is told of the flags and the environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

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
