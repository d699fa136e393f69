//! Tells that something has changed without reading it, by the sizes and times of the files that the pages rest on.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;
use skillhold_evolve::SqliteUsage;
use skillhold_graph::Graph;
use skillhold_install::{Choices, HostPlugin, LOCK, MANIFEST, OwnedPath, PATCHES, Scope, State, connection, real_path};
use skillhold_model::Digest;
use skillhold_os::files::stamp;
use skillhold_store::Ledger;

use crate::context::{BASELINE, Context, REVISION};

/// No edit in these is one to a skill, and some are very large.
const NEVER_INSTALLED: [&str; 4] = [".git", "node_modules", "__pycache__", ".venv"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Stamps {
    /// Of the manifests and the locks.
    pub wanted: Digest,
    /// Of those, the policy, the ledger, and all that hosts read.
    pub state: Digest,
    /// Of this machine's record of use.
    pub usage: Digest,
}

/// The files and folders of a scope's skills that are in no host's folder of skills.
pub(super) fn watched_elsewhere(scope: &Scope, state: &State) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for (name, locked) in &state.lock {
        paths.extend(scope.live_folder(&locked.request, &locked.pin));
        let owned = (!locked.owns.is_empty()).then(|| OwnedPath::of(scope, state, name).ok()).flatten();
        paths.extend(owned.into_iter().flatten().map(|owned| owned.path));
    }
    let exports =
        state.records.values().flat_map(|held| held.exports.values().filter_map(|export| export.path.as_ref()));
    paths.extend(exports.map(|path| scope.recorded(path)));
    paths
}

/// `elsewhere` is what the last matrix has rested on besides.
pub fn stamps(cx: &Context<'_>, elsewhere: &[PathBuf]) -> Stamps {
    let scopes = Vec::from_iter(cx.scopes());
    let data = &cx.settings.folders.data;
    let wanted = Vec::from_iter(scopes.iter().flat_map(|scope| [MANIFEST, LOCK].map(|name| scope.file(name))));
    let of_scope = |scope: &Scope| {
        let own = [BASELINE, REVISION, PATCHES].map(|name| scope.file(name)).into_iter().chain([Choices::path(scope)]);
        own.chain(scope.named_read_folders())
            .chain(connection::server_settings(scope))
            .chain(HostPlugin::settings_in(scope))
    };
    let state = wanted.iter().chain(&cx.gate().files).chain(elsewhere).cloned().chain(scopes.iter().flat_map(of_scope));
    let state = state.chain(written(Ledger::files(data))).chain([Graph::path(&cx.settings.folders.cache)]);
    Stamps {
        state: looks(&Vec::from_iter(state)),
        usage: looks(&Vec::from_iter(written(SqliteUsage::files(data)))),
        wanted: looks(&wanted),
    }
}

/// Whoever reads a database makes an empty log beside it, and removes that.
fn written(files: [PathBuf; 2]) -> impl Iterator<Item = PathBuf> {
    files.into_iter().filter(|file| file.metadata().is_ok_and(|found| found.len() > 0))
}

/// Changes when any of `paths` does, or anything under one.
fn looks(paths: &[PathBuf]) -> Digest {
    let each: Vec<u64> = paths.par_iter().map(|path| looks_under(&real_path(path))).collect();
    Digest::of(Vec::from_iter(each.into_iter().flat_map(u64::to_le_bytes)))
}

/// It follows no link: one in a host's folder leads to another that is looked at, or to one that the matrix names.
fn looks_under(path: &Path) -> u64 {
    let entries = fs_err::read_dir(path).into_iter().flatten().flatten();
    let entries =
        Vec::from_iter(entries.filter(|entry| !NEVER_INSTALLED.iter().any(|name| entry.file_name() == *name)));
    let inner = |entry: &fs_err::DirEntry| match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
        true => looks_under(&entry.path()),
        false => hashed(stamp(&entry.path())),
    };
    hashed((stamp(path), entries.par_iter().with_min_len(32).map(inner).collect::<Vec<_>>()))
}

fn hashed(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
