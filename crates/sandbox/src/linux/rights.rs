//! The Landlock rules.
//!
//! With namespaces the mounts decide what exists, and these hold where mounts cannot: a file reached through a
//! descriptor, and Unix sockets. Without them these are the wall, and the broker is the only gate in it.

use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope,
};
use rustix::fs::{CWD, FileType, OFlags};

use super::Isolation;
use super::mounts::{DEVICES, TERMINALS, locate};
use crate::Job;
use crate::temp_output::is_own_folder;
use crate::view::{COMMON, SCRATCH, SOCKETS_BY_PATH, View, ViewLayer};

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;
type Rules = Vec<(PathBuf, BitFlags<AccessFs>)>;

/// With namespaces, to be made inside the new root.
pub(super) fn ruleset(job: &Job, isolation: Isolation, streams: &[OwnedFd], landlock: u32) -> Fallible<RulesetCreated> {
    let abi = ABI::from(landlock.min(SOCKETS_BY_PATH) as i32);
    let all = AccessFs::from_all(abi);
    let mut ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(all)?;
    if !Scope::from_all(abi).is_empty() {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let mut ruleset = ruleset.create()?;
    let mut allow = |file: &dyn AsFd, rights: BitFlags<AccessFs>| -> Fallible<()> {
        Ok((&mut ruleset).add_rule(PathBeneath::new(file.as_fd(), rights & all)).map(drop)?)
    };

    let writing = AccessFs::WriteFile | AccessFs::Truncate;
    let device = writing | AccessFs::ReadFile | AccessFs::IoctlDev;
    let mut rules = Rules::from_iter(DEVICES.map(|path| (path.into(), device)));
    match isolation {
        Isolation::Namespaces => {
            rules.extend([("/".into(), AccessFs::from_read(abi)), (TERMINALS.into(), device)]);
            rules.extend(in_the_new_root(&job.view, all));
        }
        Isolation::Broker => {
            rules.extend(["/dev/ptmx", "/dev/pts/ptmx"].map(|path| (path.into(), device)));
            rules.extend(job.sees_processes.then(|| ("/proc".into(), AccessFs::ReadFile | AccessFs::ReadDir)));
            rules.extend(wholly_shown(&job.view).into_iter().map(|path| (path, AccessFs::from_read(abi))));
            // A shell opens a here-document anew, through `/dev/fd`.
            rules.extend(own_folders(job).map(|folder| (folder, writing)));
        }
    }
    for (path, rights) in rules {
        // What has gone since, or has become a link, gets no rights.
        let Ok(file) = locate(CWD, &path) else { continue };
        match FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) {
            FileType::Directory => allow(&file, rights)?,
            FileType::Symlink => {}
            _ => allow(&file, rights & AccessFs::from_file(abi))?,
        }
    }

    // `/dev/stdout` opens its file anew, which gives no more than the descriptor did.
    for stream in streams {
        let mode = rustix::fs::fcntl_getfl(stream)? & OFlags::RWMODE;
        let rights = match mode {
            OFlags::WRONLY => writing,
            OFlags::RDWR => writing | AccessFs::ReadFile,
            _ => AccessFs::ReadFile.into(),
        };
        match FileType::from_raw_mode(rustix::fs::fstat(stream)?.st_mode) {
            FileType::Directory => return Err("a standard stream is a folder, which would lead out of it".into()),
            // Landlock has no rule for a pipe, a socket or a file in memory, and does not restrict them.
            _ => _ = allow(stream, rights),
        }
    }
    Ok(ruleset)
}

fn own_folders(job: &Job) -> impl Iterator<Item = PathBuf> {
    job.view.layers.keys().filter(|path| is_own_folder(path)).cloned()
}

fn in_the_new_root(view: &View, all: BitFlags<AccessFs>) -> Rules {
    // The program's own sockets need no right.
    let writable = all & !AccessFs::ResolveUnix;
    let scratch = [SCRATCH].into_iter().chain(COMMON).map(PathBuf::from).filter(|path| view.over(path).is_none());
    let of_layer = |(path, layer): (&PathBuf, &ViewLayer)| match layer {
        ViewLayer::Socket => Some((path.clone(), all & AccessFs::ResolveUnix)).filter(|(_, right)| !right.is_empty()),
        _ => (layer.is_writable() || *layer == ViewLayer::Private).then(|| (path.clone(), writable)),
    };
    scratch.map(|path| (path, writable)).chain(view.layers.iter().filter_map(of_layer)).collect()
}

/// The highest paths that are shown with all that is under them. Landlock cannot take a right away further down.
pub(super) fn wholly_shown(view: &View) -> Vec<PathBuf> {
    let covered = Vec::from_iter(view.layers.iter().filter(|(_, layer)| layer.covers()).map(|(path, _)| path));
    let tops = view.layers.iter().filter(|(_, layer)| layer.shows() && **layer != ViewLayer::Socket);
    let is_under_shown =
        |path: &Path| path.parent().and_then(|up| view.own_layer_over(up)).is_some_and(ViewLayer::shows);
    let mut open = Vec::from_iter(tops.map(|(path, _)| path.clone()).filter(|path| !is_under_shown(path)));
    let mut whole = Vec::new();
    while let Some(path) = open.pop() {
        if !covered.iter().any(|hidden| hidden.starts_with(&path)) {
            whole.push(path);
        } else if !covered.contains(&&path) {
            open.extend(fs_err::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
    whole
}
