//! Locks between processes.

use std::fs::TryLockError;
use std::io;
use std::path::Path;

use crate::failed;

/// An advisory lock, which the system releases when the guard drops or the process dies.
#[derive(Debug)]
pub struct FileLock {
    _file: fs_err::File,
}

impl FileLock {
    /// Locks a file that is created if need be, or on Unix a folder that exists.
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
        if !writable && crate::is_portable() {
            return Err(failed("lock", path, io::ErrorKind::Unsupported));
        }
        fs_err::OpenOptions::new().read(true).write(writable).create(writable).open(path)
    }
}
