//! Finds programs on the `PATH` of an environment.

use std::ffi::OsStr;
use std::path::PathBuf;

use crate::environment::Variables;

/// The paths that the variable `name` lists. A relative one is left out: it would let a cloned project supply the file.
pub fn listed_in(environment: &Variables, name: &str) -> impl Iterator<Item = PathBuf> {
    environment.get(OsStr::new(name)).into_iter().flat_map(std::env::split_paths).filter(|path| path.is_absolute())
}

pub fn search_path(environment: &Variables) -> impl Iterator<Item = PathBuf> {
    listed_in(environment, "PATH")
}

pub fn find_program(environment: &Variables, name: &str) -> Option<PathBuf> {
    find_in(search_path(environment), name)
}

/// A folder at a time, since one that has a `:` in its name cannot be joined into a list. On Windows this finds
/// `name.exe` or npm's `name.cmd`, and not the shell script `name` that npm puts beside it.
pub fn find_in(folders: impl IntoIterator<Item = PathBuf>, name: &str) -> Option<PathBuf> {
    folders.into_iter().find_map(|folder| which::which_global(folder.join(name)).ok())
}

/// The program that opens a URL in the browser. With no display, `xdg-open` would take the terminal for one.
pub fn browser(environment: &Variables) -> Option<&'static str> {
    let is_set = |name: &&str| environment.get(OsStr::new(name)).is_some_and(|value| !value.is_empty());
    match std::env::consts::OS {
        "macos" => Some("open"),
        "windows" => Some("explorer"),
        _ => ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(is_set).then_some("xdg-open"),
    }
}
