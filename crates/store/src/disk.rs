//! Every write that Skillhold makes outside its cache.
//!
//! Each function here is one *write step*, at which tests can kill the process or fail the disk.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

pub use skillhold_os::FileLock;
pub use skillhold_os::files::can_stage;
/// The same as [`create_private_dirs`] for the cache, where a write is no step.
pub use skillhold_os::modes::create_private_dirs as create_cache_dirs;
use skillhold_os::{failed, files, links, modes};

pub(crate) fn step() -> io::Result<()> {
    #[cfg(feature = "faults")]
    crate::faults::step()?;
    Ok(())
}

/// `None` where there is nothing at the path.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// Whether anything is at `path`, a dangling link included.
pub fn exists(path: &Path) -> io::Result<bool> {
    Ok(if_present(fs_err::symlink_metadata(path))?.is_some())
}

/// Whether the file at `path` is executable. Where the file system has no such bit, a `#!` line stands in for it.
pub fn is_executable(path: &Path, metadata: &std::fs::Metadata, has_modes: bool) -> bool {
    if has_modes {
        return modes::of(metadata) & 0o100 != 0;
    }
    let mut start = [0; 2];
    fs_err::File::open(path).and_then(|mut file| io::Read::read_exact(&mut file, &mut start)).is_ok() && start == *b"#!"
}

/// The permission bits, when they are not what a common umask gives a new file or folder.
pub(crate) fn unusual_mode(metadata: &std::fs::Metadata, has_modes: bool) -> Option<u32> {
    Some(modes::of(metadata)).filter(|mode| has_modes && ![0o644, 0o664, 0o755, 0o775].contains(mode))
}

/// What tells a folder from any other that is or was on its file system, where that keeps the time of its making.
/// A rename leaves it as it is.
pub fn folder_stamp(folder: &Path) -> Option<String> {
    let metadata = fs_err::metadata(folder).ok()?;
    let made = metadata.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
    Some(format!("{}-{}", files::id(folder).ok()?.1, made.as_nanos()))
}

/// Whether both paths lead to one file or folder, as through two mounts.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    files::id(a).is_ok_and(|a| files::id(b).is_ok_and(|b| a == b))
}

/// Puts a small file at `path`, whole and durably, in the place of any that is there.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    step()?;
    let write = || {
        let create = |path: &Path| modes::create_file(path, 0o666).map(fs_err::File::into_file);
        let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), create)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    write().map_err(|error| failed("write", path, error))
}

pub fn create_dirs(path: &Path) -> io::Result<()> {
    step()?;
    fs_err::create_dir_all(path)
}

/// Creates a folder that only its owner can enter.
pub fn create_private_dirs(path: &Path) -> io::Result<()> {
    step()?;
    create_cache_dirs(path)
}

/// Puts at `path` in the cache, whole or not at all, the file that `write` creates at the path that it is given.
pub fn replace_cached<E: From<io::Error>>(path: &Path, write: impl FnOnce(&Path) -> Result<(), E>) -> Result<(), E> {
    let folder = path.parent().unwrap_or(path);
    create_cache_dirs(folder)?;
    let staging = tempfile::tempdir_in(folder)?;
    let slot = staging.path().join("new");
    write(&slot)?;
    Ok(files::when_free(|| fs_err::rename(&slot, path))?)
}

/// Creates a file that must not exist yet. The umask decides who else may read it.
pub(crate) fn create_file(path: &Path, executable: bool) -> io::Result<fs_err::File> {
    step()?;
    modes::create_file(path, if executable { 0o777 } else { 0o666 })
}

/// Creates an empty file that only its owner can read, unless it exists.
pub(crate) fn touch_private(path: &Path) -> io::Result<()> {
    step()?;
    // Closing any descriptor of a file drops SQLite's locks on it, so one that exists stays shut.
    match modes::create_file(path, 0o600) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    step()?;
    modes::set(path, mode)
}

pub(crate) fn link(target: &str, path: &Path) -> io::Result<()> {
    step()?;
    links::create(Path::new(target), path)
}

/// Moves `from` to `to`, which must not exist.
pub fn move_new(from: &Path, to: &Path) -> io::Result<()> {
    step()?;
    files::move_new(from, to)
}

/// Swaps two paths in one step. Returns false on a file system that cannot, such as NFS.
pub fn exchange(a: &Path, b: &Path) -> io::Result<bool> {
    step()?;
    #[cfg(feature = "faults")]
    if crate::faults::without_exchange() {
        return Ok(false);
    }
    files::exchange(a, b)
}

/// Removes whatever is at `path`, without following links.
pub fn remove(path: &Path) -> io::Result<()> {
    step()?;
    match if_present(fs_err::symlink_metadata(path))? {
        None => Ok(()),
        Some(metadata) if !metadata.is_dir() => files::remove(path, !metadata.is_symlink()),
        Some(_) => files::remove(path, false).or_else(|_| {
            make_writable(path)?;
            files::remove(path, false)
        }),
    }
}

fn make_writable(folder: &Path) -> io::Result<()> {
    set_mode(folder, 0o700)?;
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            make_writable(&entry.path())?;
        }
    }
    Ok(())
}

/// Removes a folder that has nothing in it, and leaves any other.
pub fn remove_if_empty(folder: &Path) -> io::Result<()> {
    step()?;
    match if_present(fs_err::remove_dir(folder)) {
        Err(error) if error.kind() != ErrorKind::DirectoryNotEmpty => Err(error),
        _ => Ok(()),
    }
}

/// Makes all that was written under `folders` durable.
pub fn barrier<'a>(folders: impl IntoIterator<Item = &'a Path>) -> io::Result<()> {
    files::barrier(folders, step)
}

/// Makes the renames into and out of `folder` durable.
pub fn flush_names(folder: &Path) -> io::Result<()> {
    step()?;
    files::flush_names(folder)
}
