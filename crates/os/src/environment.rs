//! The variables and the folders that each system has for a user.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

pub type Variables = BTreeMap<OsString, OsString>;

/// What a program cannot start without, even in an otherwise empty environment.
pub const ESSENTIAL: &[&str] =
    if cfg!(windows) { &["COMSPEC", "PATHEXT", "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "WINDIR"] } else { &[] };
/// The variables that name the folder for temporary files.
pub const TEMP: &[&str] = if cfg!(windows) { &["TEMP", "TMP", "TMPDIR"] } else { &["TMPDIR"] };
/// The variable that has the user's name.
pub const USER: &str = if cfg!(windows) { "USERNAME" } else { "USER" };

/// Windows ignores the case of a name, as in `Path`, so there each is put in upper case.
pub fn variables(all: impl Iterator<Item = (OsString, OsString)>) -> Variables {
    all.map(|(name, value)| (if cfg!(windows) { name.to_ascii_uppercase() } else { name }, value)).collect()
}

/// The variables that make `home` a program's home folder.
pub fn home_variables(home: &Path) -> Vec<(&'static str, PathBuf)> {
    let mut variables = vec![("HOME", home.to_owned())];
    if cfg!(windows) {
        variables.push(("USERPROFILE", home.to_owned()));
        variables.push(("APPDATA", home.join(r"AppData\Roaming")));
        variables.push(("LOCALAPPDATA", home.join(r"AppData\Local")));
    }
    variables
}

#[derive(Debug)]
pub struct UserFolders {
    pub home: PathBuf,
    pub data: PathBuf,
    pub config: PathBuf,
    pub cache: PathBuf,
}

impl UserFolders {
    /// The folders of the program `name`. Only `cli` calls this, since it reads the environment.
    pub fn of(name: &str) -> Option<Self> {
        let system = etcetera::base_strategy::choose_native_strategy().ok()?;
        let [data, config, cache] =
            [system.data_dir(), system.config_dir(), system.cache_dir()].map(|all| all.join(name));
        let home = system.home_dir().to_owned();
        Some(match std::env::consts::OS {
            // Apple's folder of preferences is for property lists alone.
            "macos" => Self { home, config: data.clone(), data, cache },
            // The data describes this machine's disk, and must not roam.
            "windows" => Self { home, data: cache.join("data"), config, cache: cache.join("cache") },
            _ => Self { home, data, config, cache },
        })
    }
}
