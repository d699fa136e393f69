//! Finds programs on the `PATH` of an environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

/// The folders of `PATH`. A relative one would let a cloned project supply the program.
pub(crate) fn search_path(environment: &BTreeMap<OsString, OsString>) -> impl Iterator<Item = PathBuf> {
    let path = environment.get(OsStr::new("PATH"));
    path.into_iter().flat_map(std::env::split_paths).filter(|folder| folder.is_absolute())
}

/// The first file called `name` in those folders that can be run.
pub fn find_program(environment: &BTreeMap<OsString, OsString>, name: &str) -> Option<PathBuf> {
    let runs = |file: &PathBuf| file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    search_path(environment).map(|folder| folder.join(name)).find(runs)
}
