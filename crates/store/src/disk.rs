//! Every write that Skillhold makes outside its cache, and all that is particular to a system.
//!
//! Each function here is one *write step*, at which tests can kill the process or fail the disk.

use std::collections::BTreeSet;
use std::fs::{Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

use fs_err::os::unix::fs::OpenOptionsExt;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

pub(crate) fn step() -> io::Result<()> {
    #[cfg(feature = "faults")]
    crate::faults::step()?;
    Ok(())
}

fn failed(action: &str, path: &Path, error: impl Into<io::Error>) -> io::Error {
    let error = error.into();
    io::Error::new(error.kind(), format!("failed to {action} `{}`: {error}", path.display()))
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

pub fn is_executable(metadata: &std::fs::Metadata) -> bool {
    metadata.mode() & 0o100 != 0
}

/// The permission bits, when they are not what a common umask gives a new file or folder.
pub(crate) fn unusual_mode(metadata: &std::fs::Metadata) -> Option<u32> {
    Some(metadata.mode() & 0o777).filter(|mode| ![0o644, 0o664, 0o755, 0o775].contains(mode))
}

/// What tells a folder from any other that is or was on its file system, where that keeps the time of its making.
/// A rename leaves it as it is.
pub fn folder_stamp(folder: &Path) -> Option<String> {
    let metadata = fs_err::metadata(folder).ok()?;
    let made = metadata.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
    Some(format!("{}-{}", metadata.ino(), made.as_nanos()))
}

/// Whether both paths lead to one file or folder, as through two mounts.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let id = |path| fs_err::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()));
    id(a).is_some_and(|a| id(b) == Some(a))
}

/// Puts a small file at `path`, whole and durably, in the place of any that is there.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    step()?;
    let write = || {
        let mut builder = tempfile::Builder::new();
        let mut file = builder.permissions(Permissions::from_mode(0o666)).tempfile_in(path.parent().unwrap_or(path))?;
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

/// The same for the cache, where a write is no step.
pub fn create_cache_dirs(path: &Path) -> io::Result<()> {
    let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.map_err(|error| failed("create folder", path, error))
}

/// Puts at `path` in the cache, whole or not at all, the file that `write` creates at the path that it is given.
pub fn replace_cached<E: From<io::Error>>(path: &Path, write: impl FnOnce(&Path) -> Result<(), E>) -> Result<(), E> {
    let folder = path.parent().unwrap_or(path);
    create_cache_dirs(folder)?;
    let staging = tempfile::tempdir_in(folder)?;
    let slot = staging.path().join("new");
    write(&slot)?;
    Ok(fs_err::rename(slot, path)?)
}

/// Creates a file that must not exist yet. The umask decides who else may read it.
pub(crate) fn create_file(path: &Path, executable: bool) -> io::Result<fs_err::File> {
    step()?;
    let mode = if executable { 0o777 } else { 0o666 };
    fs_err::OpenOptions::new().write(true).create_new(true).mode(mode).open(path)
}

/// Creates an empty file that only its owner can read, unless it exists.
pub(crate) fn touch_private(path: &Path) -> io::Result<()> {
    step()?;
    // Closing any descriptor of a file drops SQLite's locks on it, so one that exists stays shut.
    match fs_err::OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    step()?;
    fs_err::set_permissions(path, Permissions::from_mode(mode))
}

pub(crate) fn link(target: &str, path: &Path) -> io::Result<()> {
    step()?;
    fs_err::os::unix::fs::symlink(target, path)
}

/// Moves `from` to `to`, which must not exist.
pub fn move_new(from: &Path, to: &Path) -> io::Result<()> {
    step()?;
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        Err(errno) if is_unsupported(errno) && !exists(to)? => fs_err::rename(from, to),
        result => result.map_err(|errno| failed(&format!("move `{}` to", from.display()), to, errno)),
    }
}

/// Swaps two paths in one step. Returns false on a file system that cannot, such as NFS.
pub fn exchange(a: &Path, b: &Path) -> io::Result<bool> {
    step()?;
    #[cfg(feature = "faults")]
    if crate::faults::without_exchange() {
        return Ok(false);
    }
    match renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE) {
        Err(errno) if is_unsupported(errno) => Ok(false),
        result => result.map(|()| true).map_err(|errno| failed("replace", b, errno)),
    }
}

fn is_unsupported(errno: Errno) -> bool {
    [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&errno)
}

/// Removes whatever is at `path`, without following links.
pub fn remove(path: &Path) -> io::Result<()> {
    step()?;
    match if_present(fs_err::symlink_metadata(path))? {
        None => Ok(()),
        Some(metadata) if !metadata.is_dir() => fs_err::remove_file(path),
        Some(_) => fs_err::remove_dir_all(path).or_else(|_| {
            make_writable(path)?;
            fs_err::remove_dir_all(path)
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

/// Makes all that was written to the file systems of `folders` durable. One barrier costs far
/// less than an `fsync` for each file.
pub fn barrier<'a>(folders: impl IntoIterator<Item = &'a Path>) -> io::Result<()> {
    let mut devices = BTreeSet::new();
    for path in folders {
        let folder = fs_err::File::open(path)?;
        if devices.insert(folder.metadata()?.dev()) {
            step()?;
            #[cfg(target_os = "linux")]
            rustix::fs::syncfs(&folder).map_err(|errno| failed("flush", path, errno))?;
            #[cfg(not(target_os = "linux"))]
            {
                rustix::fs::sync();
                folder.sync_all()?;
            }
        }
    }
    Ok(())
}

/// Makes the renames into and out of `folder` durable.
pub fn flush_names(folder: &Path) -> io::Result<()> {
    step()?;
    fs_err::File::open(folder)?.sync_all()
}

/// Whether things can be made in the folder `a` and then renamed into the folder `b`.
pub fn can_stage(a: &Path, b: &Path) -> io::Result<bool> {
    if rustix::fs::access(a, rustix::fs::Access::WRITE_OK).is_err() {
        return Ok(false);
    }
    // Two bind mounts of one device share a device number, and a rename cannot cross them.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, StatxFlags, statx};
        let mount = |path| statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok();
        if mount(a).zip(mount(b)).is_some_and(|(a, b)| a.stx_mnt_id != b.stx_mnt_id) {
            return Ok(false);
        }
    }
    Ok(fs_err::metadata(a)?.dev() == fs_err::metadata(b)?.dev())
}

/// An advisory lock, which the system releases when the guard drops or the process dies.
#[derive(Debug)]
pub struct FileLock {
    _file: fs_err::File,
}

impl FileLock {
    /// Locks a folder that exists, or a file that is created if need be.
    /// `on_wait` is called first when another process holds the lock.
    pub fn exclusive(path: &Path, on_wait: impl FnOnce()) -> io::Result<Self> {
        if let Some(guard) = Self::if_free(path)? {
            return Ok(guard);
        }
        on_wait();
        Self::wait_for(path, std::fs::File::lock)
    }

    /// Like [`FileLock::exclusive`], but `None` when another process holds the lock.
    pub fn if_free(path: &Path) -> io::Result<Option<Self>> {
        let file = Self::open(path)?;
        match file.file().try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(failed("lock", path, error)),
        }
    }

    pub fn shared(path: &Path) -> io::Result<Self> {
        Self::wait_for(path, std::fs::File::lock_shared)
    }

    fn wait_for(path: &Path, lock: fn(&std::fs::File) -> io::Result<()>) -> io::Result<Self> {
        let file = Self::open(path)?;
        lock(file.file()).map_err(|error| failed("lock", path, error))?;
        Ok(Self { _file: file })
    }

    fn open(path: &Path) -> io::Result<fs_err::File> {
        let writable = !path.is_dir();
        fs_err::OpenOptions::new().read(true).write(writable).create(writable).open(path)
    }
}
