//! The Landlock rules. The mounts decide what exists; these hold where mounts cannot: a file reached
//! through a descriptor, Unix sockets, and new names in a folder that the broker manages.

use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{FileType, OFlags};

use super::mounts::{DEVICES, TERMINALS};
use crate::view::{COMMON, SCRATCH, SOCKETS_BY_PATH, View, ViewLayer};

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// The folders in which only the broker makes names.
pub(super) fn brokered(view: &View) -> Vec<PathBuf> {
    let written =
        Vec::from_iter(view.layers.iter().filter(|(_, layer)| **layer == ViewLayer::Write).map(|(path, _)| path));
    // A right on `/tmp` would hold for a project that is mounted under it too.
    let around = COMMON.into_iter().filter(|common| written.iter().any(|path| path.starts_with(common)));
    around.map(PathBuf::from).chain(written.iter().copied().cloned()).collect()
}

/// To be made inside the new root.
pub(super) fn ruleset(view: &View, streams: &[OwnedFd], landlock: u32) -> Fallible<RulesetCreated> {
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
    let changing = writing | AccessFs::RemoveFile | AccessFs::RemoveDir;
    let brokered = brokered(view);
    let is_scratch = |path: &&Path| view.over(path).is_none() && !brokered.iter().any(|folder| folder == path);
    let scratch = [SCRATCH].into_iter().chain(COMMON).map(Path::new).filter(is_scratch);
    let sockets = view.layers.iter().filter(|(_, layer)| **layer == ViewLayer::Socket);
    let rules = [(Path::new("/"), AccessFs::from_read(abi))]
        .into_iter()
        .chain(DEVICES.into_iter().chain([TERMINALS]).map(|device| (Path::new(device), writing | AccessFs::IoctlDev)))
        .chain(scratch.map(|folder| (folder, all & !AccessFs::ResolveUnix)))
        .chain(brokered.iter().map(|folder| (folder.as_path(), changing)))
        .chain(sockets.map(|(path, _)| (path.as_path(), AccessFs::ResolveUnix.into())));
    for (path, rights) in rules {
        allow(&PathFd::new(path)?, rights)?;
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
