//! Permission bits, and file systems that have none.

use std::fs::Metadata;
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

/// Whether the file system of `path` keeps the executable bit.
pub fn are_kept(path: &Path) -> bool {
    !crate::is_portable() && !crate::files::Volume::of(path).lacks_modes
}

/// The permission bits. Where [`are_kept`] is false, they mean nothing.
pub fn of(metadata: &Metadata) -> u32 {
    #[cfg(unix)]
    return metadata.permissions().mode() & 0o777;
    #[cfg(windows)]
    return if metadata.permissions().readonly() { 0o444 } else { 0o644 };
}

pub fn set(path: &Path, mode: u32) -> io::Result<()> {
    let mut permissions = fs_err::metadata(path)?.permissions();
    #[cfg(unix)]
    permissions.set_mode(mode);
    #[cfg(windows)]
    permissions.set_readonly(mode & 0o200 == 0);
    fs_err::set_permissions(path, permissions)
}

/// Creates a file that must not exist yet, with `mode` less the umask. On Windows it has its folder's access rights.
pub fn create_file(path: &Path, mode: u32) -> io::Result<fs_err::File> {
    let mode = if crate::is_portable() { mode & 0o666 } else { mode };
    let mut options = fs_err::OpenOptions::new();
    #[cfg(unix)]
    fs_err::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    #[cfg(windows)]
    let _ = mode;
    options.write(true).create_new(true).open(path)
}

/// Creates folders that only their owner can enter. On Windows, all in a user's profile is so already.
pub fn create_private_dirs(path: &Path) -> io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path).map_err(|error| crate::failed("create folder", path, error))
}

/// A temporary folder that only its owner can enter.
pub fn private_temp_dir(prefix: &str) -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(PermissionsExt::from_mode(0o700));
    builder.prefix(prefix).tempdir()
}
