//! What overlayfs asks of those who use it as a private layer.

use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, RenameFlags};
use rustix::io::{Errno, Result};

use super::sys;

/// Of the file system that holds a layer, the folder with the changes.
pub(super) const UPPER: &str = "upper";
pub(super) const OPAQUE: &str = "user.overlay.opaque";

/// Whether a folder of the layer was made anew, and so shows nothing of the one below.
pub(crate) fn is_opaque(folder: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(folder, OPAQUE, &mut value[..]).is_ok() && value == *b"y"
}

/// Whether another program has `file` open for writing, and would go on with the old one if it were replaced.
pub(crate) fn is_being_written(file: &Path) -> bool {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let leased = rustix::fs::open(file, flags, Mode::empty()).map(|file| sys::take_read_lease(file.as_fd()));
    matches!(leased, Ok(Err(cause)) if cause.kind() == std::io::ErrorKind::WouldBlock)
}

/// Whether `path` has an owner or a group that the sandbox has no name for. Such a file cannot be copied to the layer.
pub(super) fn is_foreign(path: &Path) -> bool {
    let own = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    rustix::fs::statat(CWD, path, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|found| (found.st_uid, found.st_gid) != own)
}

/// An unprivileged layer cannot rename a folder from below, so this moves it piece by piece.
pub(super) fn rename_folder(from: &Path, to: &Path, flags: RenameFlags) -> Result<()> {
    match rustix::fs::renameat_with(CWD, from, CWD, to, flags) {
        Err(Errno::XDEV) if !flags.contains(RenameFlags::EXCHANGE) => {}
        outcome => return outcome,
    }
    let mode = Mode::from(rustix::fs::stat(from)?.st_mode);
    // A rename replaces an empty folder.
    rustix::fs::rmdir(to).or_else(|errno| if errno == Errno::NOENT { Ok(()) } else { Err(errno) })?;
    rustix::fs::mkdir(to, Mode::RWXU)?;
    let entries = fs_err::read_dir(from).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    for entry in entries.map_err(|_| Errno::IO)? {
        rename_folder(&entry.path(), &to.join(entry.file_name()), RenameFlags::empty())?;
    }
    rustix::fs::chmod(to, mode)?;
    rustix::fs::rmdir(from)
}
