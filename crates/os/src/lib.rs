//! What differs between Linux, macOS and Windows. No other crate but the sandbox asks which system it is on.
//!
//! This crate knows nothing of skills. It is internal: the stable surface is the command line and the stored formats.

pub mod environment;
pub mod files;
pub mod links;
mod lock;
pub mod modes;
pub mod process;
pub mod programs;
pub mod shell;

use std::io;
use std::path::Path;

pub use self::lock::FileLock;

/// Whether to do without all that only Unix has: atomic exchange, links, the executable bit, locks on folders, and
/// passing descriptors. Tests set `SKILLHOLD_PORTABLE` to take these paths on Linux.
pub fn is_portable() -> bool {
    cfg!(windows) || (cfg!(feature = "faults") && std::env::var_os("SKILLHOLD_PORTABLE").is_some())
}

/// Whether this system cannot name a file `con`, `a:b` or `notes.`.
pub fn restricts_names() -> bool {
    is_portable()
}

/// Whether this system usually takes names that differ only in case for one.
pub fn folds_case() -> bool {
    cfg!(target_os = "macos") || is_portable()
}

/// Whether this system takes two Unicode spellings of a name for one.
pub fn folds_unicode() -> bool {
    cfg!(target_os = "macos")
}

/// `error`, with what was being done to which path.
pub fn failed(action: &str, path: &Path, error: impl Into<io::Error>) -> io::Error {
    let error = error.into();
    io::Error::new(error.kind(), format!("failed to {action} `{}`: {error}", path.display()))
}
