//! Finds programs on the `PATH` of an environment.

use std::ffi::OsStr;
use std::path::PathBuf;

use crate::Variables;

/// The paths that the variable `name` lists. A relative one is left out: it would let a cloned project supply the file.
pub(crate) fn listed_in(environment: &Variables, name: &str) -> impl Iterator<Item = PathBuf> {
    environment.get(OsStr::new(name)).into_iter().flat_map(std::env::split_paths).filter(|path| path.is_absolute())
}

pub fn search_path(environment: &Variables) -> impl Iterator<Item = PathBuf> {
    listed_in(environment, "PATH")
}

pub fn find_program(environment: &Variables, name: &str) -> Option<PathBuf> {
    find_in(search_path(environment), name)
}

/// A folder at a time, since one that has a `:` in its name cannot be joined into a list.
pub(crate) fn find_in(folders: impl IntoIterator<Item = PathBuf>, name: &str) -> Option<PathBuf> {
    folders.into_iter().find_map(|folder| which::which_global(folder.join(name)).ok())
}
