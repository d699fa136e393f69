//! Git's configuration: the part of it that a script may see, and the files that it makes git read or run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gix_config::File;
use skillhold_install::{as_written, real_path};
use skillhold_model::{OrLog, limits};

use crate::context::read_within;

/// The files of a repository's folder that hold configuration.
pub(super) const FILES: [&str; 2] = ["config", "config.worktree"];
/// What git needs to read a repository.
const NEEDED: [(&str, &[&str]); 2] = [
    ("core", &["repositoryformatversion", "filemode", "bare", "worktree", "ignorecase"]),
    ("extensions", &["objectformat", "refstorage"]),
];

fn read(path: &Path) -> Option<File> {
    let bytes = path.is_file().then(|| read_within(path, limits::POLICY_BYTES, "it"))?.ok()?;
    File::from_bytes_no_includes(&bytes, gix_config::file::Metadata::api(), Default::default()).ok()
}

/// The file at `path` with only what git needs, and so with no remote and no token.
pub(super) fn without_secrets(path: &Path) -> String {
    let (Some(whole), mut kept) = (read(path), File::default()) else { return String::new() };
    for (section, key) in NEEDED.iter().flat_map(|(section, keys)| keys.iter().map(move |key| (*section, *key))) {
        if let Some(value) = whole.string_by(section, None, key) {
            kept.set_raw_value_by(section, None, key, &*value).or_log();
        }
    }
    kept.to_string()
}

/// The files that `files` include, on any condition, and the hooks that they name for the worktree at `top`.
pub(super) fn named_paths(files: Vec<PathBuf>, top: &Path, home: &Path) -> BTreeSet<PathBuf> {
    let mut named = BTreeSet::new();
    let mut pending = files;
    let mut seen = BTreeSet::new();
    while let Some(path) = pending.pop() {
        let Some(config) = seen.insert(real_path(&path)).then(|| read(&path)).flatten() else { continue };
        let values = |name: &str, key: &str| {
            let sections = config.sections_by_name(name).into_iter().flatten();
            Vec::from_iter(sections.flat_map(|section| section.values(key)).map(|value| value.to_string()))
        };
        for included in [values("include", "path"), values("includeIf", "path")].concat() {
            let included = as_written(path.parent().unwrap_or(top), home, &included);
            named.insert(included.clone());
            pending.push(included);
        }
        // Husky's hooks in `_` run the files of the folder above.
        let hooks = values("core", "hooksPath").into_iter().filter(|hooks| !hooks.is_empty());
        named.extend(hooks.map(|hooks| as_written(top, home, hooks.trim_end_matches('/').trim_end_matches("/_"))));
        let monitors = values("core", "fsmonitor").into_iter().filter(|program| program.contains('/'));
        named.extend(monitors.map(|program| as_written(top, home, &program)));
    }
    named
}
