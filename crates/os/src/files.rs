//! Renaming, flushing and identifying files.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf, Prefix};
use std::time::{Duration, Instant};

use crate::{failed, is_portable};

/// How long to wait for a virus scanner or an indexer to close a file.
const BUSY_WAIT: Duration = Duration::from_secs(3);

/// What a file system of Windows lacks when Unix mounts it, as with a memory stick or WSL's `/mnt/c`.
#[derive(Debug, Default)]
pub(crate) struct Volume {
    pub lacks_modes: bool,
    pub lacks_links: bool,
}

impl Volume {
    #[cfg(unix)]
    pub(crate) fn of(path: &Path) -> Self {
        let Some(facts) = path.ancestors().find_map(|path| rustix::fs::statfs(path).ok()) else {
            return Self::default();
        };
        // The numbers of statfs(2): FAT and exFAT; then NTFS, its newer driver, 9P, CIFS and SMB2.
        #[cfg(target_os = "linux")]
        let [is_fat, is_other] =
            [&[0x4d44, 0x2011_bab0][..], &[0x5346_544e, 0x7366_746e, 0x0102_1997, 0xff53_4d42, 0xfe53_4d42]]
                .map(|kinds| kinds.contains(&(facts.f_type as u32)));
        #[cfg(not(target_os = "linux"))]
        let [is_fat, is_other] = [["msdos", "exfat"], ["ntfs", "smbfs"]].map(|kinds| {
            let name = facts.f_fstypename.iter().map(|letter| *letter as u8).take_while(|letter| *letter != 0);
            kinds.iter().any(|kind| name.clone().eq(kind.bytes()))
        });
        Self { lacks_modes: is_fat || is_other, lacks_links: is_fat }
    }

    #[cfg(windows)]
    pub(crate) fn of(_: &Path) -> Self {
        Self { lacks_modes: true, lacks_links: true }
    }
}

/// The file system of what `path` leads to, and its number there.
pub fn id(path: &Path) -> io::Result<(u64, u64)> {
    #[cfg(unix)]
    return fs_err::metadata(path).map(|metadata| (metadata.dev(), metadata.ino()));
    #[cfg(windows)]
    match file_id::get_low_res_file_id(path).map_err(|error| failed("identify", path, error))? {
        file_id::FileId::LowRes { volume_serial_number, file_index } => Ok((volume_serial_number.into(), file_index)),
        _ => Err(failed("identify", path, ErrorKind::Unsupported)),
    }
}

/// Numbers that change whenever the file at `path` is written or replaced.
pub fn stamp(path: &Path) -> Option<[u64; 4]> {
    let file = path.symlink_metadata().ok()?;
    #[cfg(unix)]
    return Some([file.ino(), file.len(), file.ctime().cast_unsigned(), file.ctime_nsec().cast_unsigned()]);
    #[cfg(windows)]
    {
        use std::os::windows::fs::MetadataExt;
        Some([id(path).map_or(0, |(_, number)| number), file.len(), file.last_write_time(), file.creation_time()])
    }
}

/// The bytes at or under `path`. It counts what it can see, since another program may be at work there.
pub fn bytes_under(path: &Path) -> u64 {
    match fs_err::symlink_metadata(path) {
        Ok(metadata) if !metadata.is_dir() => metadata.len(),
        _ => fs_err::read_dir(path).into_iter().flatten().flatten().map(|entry| bytes_under(&entry.path())).sum(),
    }
}

/// The real path of something that exists, as people write it: on Windows with no `\\?\`, which the standard library
/// adds by itself to a long path.
pub fn canonicalize(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    fs_err::canonicalize(path.as_ref()).map(plain)
}

/// `path` with no `\\?\`.
pub fn plain(path: PathBuf) -> PathBuf {
    let mut parts = path.components();
    let Some(Component::Prefix(prefix)) = parts.next() else { return path };
    let start = match prefix.kind() {
        Prefix::VerbatimDisk(drive) => format!("{}:", char::from(drive)),
        Prefix::VerbatimUNC(server, share) => format!(r"\\{}\{}", server.display(), share.display()),
        _ => return path,
    };
    Path::new(&start).join(parts.as_path())
}

/// Does `action`, and again for a while if Windows refuses it because another program has a file open.
pub fn when_free<T>(mut action: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    // The codes of a sharing violation and of a lock, which have no kind.
    let is_busy = |error: &io::Error| {
        error.kind() == ErrorKind::PermissionDenied || matches!(error.raw_os_error(), Some(32 | 33))
    };
    let start = Instant::now();
    loop {
        match action() {
            Err(error) if cfg!(windows) && is_busy(&error) => {
                if start.elapsed() > BUSY_WAIT {
                    return Err(io::Error::other(format!("{error}; another program may have it open")));
                }
                std::thread::sleep(Duration::from_millis(20) + start.elapsed() / 4);
            }
            outcome => return outcome,
        }
    }
}

/// Moves `from` to `to`, which must not exist.
#[expect(clippy::disallowed_methods, reason = "fs-err hides the system's code, and the error names both paths")]
pub fn move_new(from: &Path, to: &Path) -> io::Result<()> {
    let moved = rename_with(from, to, false).and_then(|is_done| match is_done {
        true => Ok(()),
        false if to.symlink_metadata().is_ok() => Err(ErrorKind::AlreadyExists.into()),
        false => when_free(|| std::fs::rename(from, to)),
    });
    moved.map_err(|error| failed(&format!("move `{}` to", from.display()), to, error))
}

/// Swaps two paths in one step. Returns false where that cannot be done, as on Windows and NFS.
pub fn exchange(a: &Path, b: &Path) -> io::Result<bool> {
    rename_with(a, b, true).map_err(|error| failed("replace", b, error))
}

/// Whether the system could rename so, by renameat2(2) or on macOS renameatx_np(2).
#[cfg(unix)]
fn rename_with(from: &Path, to: &Path, exchange: bool) -> io::Result<bool> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    use rustix::io::Errno;

    if is_portable() {
        return Ok(false);
    }
    match renameat_with(CWD, from, CWD, to, if exchange { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE }) {
        Err(errno) if [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&errno) => Ok(false),
        outcome => Ok(outcome.map(|()| true)?),
    }
}

#[cfg(windows)]
fn rename_with(_: &Path, _: &Path, _: bool) -> io::Result<bool> {
    Ok(false)
}

/// Removes a file, or else the folder or the link at `path`. It follows no link.
#[expect(clippy::disallowed_methods, reason = "fs-err hides the system's code, and the error names the path")]
pub fn remove(path: &Path, is_file: bool) -> io::Result<()> {
    let removed = when_free(|| if is_file { std::fs::remove_file(path) } else { std::fs::remove_dir_all(path) });
    removed.map_err(|error| failed("remove", path, error))
}

/// Whether things can be made in the folder `a` and then renamed into the folder `b`.
pub fn can_stage(a: &Path, b: &Path) -> io::Result<bool> {
    #[cfg(unix)]
    if rustix::fs::access(a, rustix::fs::Access::WRITE_OK).is_err() {
        return Ok(false);
    }
    // Two bind mounts of one device share a device number, and a rename cannot cross them.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
        let mount = |path| statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok();
        if mount(a).zip(mount(b)).is_some_and(|(a, b)| a.stx_mnt_id != b.stx_mnt_id) {
            return Ok(false);
        }
    }
    Ok(id(a)?.0 == id(b)?.0)
}

/// Only Linux can flush one file system as a whole, which costs far less than flushing each file.
fn flushes_each_file() -> bool {
    !cfg!(target_os = "linux") || is_portable()
}

/// Must follow the last write to a file that the next [`barrier`] is to make durable.
pub fn finish_writing(file: &std::fs::File) -> io::Result<()> {
    match flushes_each_file() {
        false => Ok(()),
        // On macOS `sync_all` also empties the drive's cache, which the barrier does once for all.
        #[cfg(unix)]
        true => Ok(rustix::fs::fsync(file)?),
        #[cfg(windows)]
        true => file.sync_all(),
    }
}

/// Makes all that was written under `folders` durable. `step` is called before each file system is flushed.
pub fn barrier<'a>(folders: impl IntoIterator<Item = &'a Path>, step: fn() -> io::Result<()>) -> io::Result<()> {
    let mut devices = BTreeSet::new();
    for path in folders {
        if devices.insert(id(path)?.0) {
            step()?;
            #[cfg(target_os = "linux")]
            if !flushes_each_file() {
                rustix::fs::syncfs(fs_err::File::open(path)?).map_err(|errno| failed("flush", path, errno))?;
                continue;
            }
            flush_names(path)?;
        }
    }
    Ok(())
}

/// Makes the renames into and out of `folder` durable. NTFS journals them in order, and cannot be asked to.
pub fn flush_names(folder: &Path) -> io::Result<()> {
    if cfg!(windows) { Ok(()) } else { fs_err::File::open(folder)?.sync_all() }
}

/// Fills `buffer` from `offset`, whatever other threads read of `file`.
pub fn read_at(file: &std::fs::File, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
    while !buffer.is_empty() {
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(file, buffer, offset);
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(file, buffer, offset);
        match read {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(read) => {
                buffer = buffer.split_at_mut(read).1;
                offset += read as u64;
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

pub fn write_at(file: &std::fs::File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::write_at(file, bytes, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_write(file, bytes, offset);
}
