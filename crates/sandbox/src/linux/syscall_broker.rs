//! Makes new names for the program in a folder that it may write.
//!
//! Neither a mount nor Landlock can forbid one name that does not exist yet, such as a project's
//! first `.mcp.json`. So Landlock forbids the program all new names there, seccomp hands its calls
//! to the broker, and the broker makes those that touch no locked path. It works on its own copy of the
//! arguments. A call that it passes back, or never sees, meets Landlock, so no race gains anything.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use libc::{AT_FDCWD, c_long};
use rustix::fs::{AtFlags, Mode, OFlags, RenameFlags, ResolveFlags};
use rustix::io::Errno;

use super::{resource_monitor, sys};
use crate::view::{View, ViewLayer};

const MOST_REMEMBERED: usize = 16;

/// Each call that makes a name, with the argument that must have `O_CREAT`, if any.
pub(super) const CALLS: &[(c_long, Option<u32>)] = &[
    (libc::SYS_openat, Some(2)),
    (libc::SYS_mkdirat, None),
    (libc::SYS_symlinkat, None),
    (libc::SYS_linkat, None),
    (libc::SYS_renameat, None),
    (libc::SYS_renameat2, None),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Some(1)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, None),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, None),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, None),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, None),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, None),
];

/// An older call as the newest of its kind.
fn modern(call: c_long, arguments: [u64; 6]) -> (c_long, [u64; 5]) {
    let [a, b, c, d, e, _] = arguments;
    let _here = AT_FDCWD as u64;
    match call {
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open => (libc::SYS_openat, [_here, a, b, c, 0]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_creat => {
            (libc::SYS_openat, [_here, a, (libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC) as u64, b, 0])
        }
        #[cfg(target_arch = "x86_64")]
        libc::SYS_mkdir => (libc::SYS_mkdirat, [_here, a, b, 0, 0]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_symlink => (libc::SYS_symlinkat, [a, _here, b, 0, 0]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_link => (libc::SYS_linkat, [_here, a, _here, b, 0]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename => (libc::SYS_renameat2, [_here, a, _here, b, 0]),
        libc::SYS_renameat => (libc::SYS_renameat2, [a, b, c, d, 0]),
        _ => (call, [a, b, c, d, e]),
    }
}

#[derive(Debug)]
pub(super) struct SyscallBroker {
    pub listener: OwnedFd,
    brokered: Vec<PathBuf>,
    /// In lower case, since some file systems ignore case.
    locked: Vec<PathBuf>,
    pub refused: BTreeSet<String>,
}

/// A name in a brokered folder.
struct FolderEntry {
    folder: OwnedFd,
    name: OsString,
    path: PathBuf,
}

enum SyscallReply {
    Done(rustix::io::Result<()>),
    File(OwnedFd, OFlags),
}

fn folded(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

impl SyscallBroker {
    pub(super) fn new(listener: OwnedFd, view: &View, brokered: Vec<PathBuf>) -> Self {
        let is_inside_written = |path: &&PathBuf| path.parent().and_then(|up| view.over(up)) == Some(&ViewLayer::Write);
        let locked = view.layers.keys().filter(is_inside_written).map(|path| folded(path)).collect();
        Self { listener, brokered, locked, refused: BTreeSet::new() }
    }

    /// Answers the call that is waiting. `processes` is the sandbox's `/proc`.
    pub(super) fn serve(&mut self, processes: &OwnedFd) -> io::Result<()> {
        let call = sys::next_call(self.listener.as_fd())?;
        let caller = Caller::new(processes, call.pid);
        let answer = caller.and_then(|caller| self.carry_out(&caller, modern(call.data.nr.into(), call.data.args)));
        let listener = self.listener.as_fd();
        match answer {
            None => sys::answer(listener, call.id, None),
            Some(SyscallReply::Done(outcome)) => {
                sys::answer(listener, call.id, Some(outcome.err().map_or(0, Errno::raw_os_error)))
            }
            Some(SyscallReply::File(file, flags)) => {
                sys::answer_with(listener, call.id, file.as_fd(), flags.contains(OFlags::CLOEXEC))
                    .or_else(|cause| sys::answer(listener, call.id, cause.raw_os_error()))
            }
        }
    }

    /// `None` leaves the call to the kernel.
    fn carry_out(&mut self, caller: &Caller<'_>, (call, [a, b, c, d, e]): (c_long, [u64; 5])) -> Option<SyscallReply> {
        let place = |folder, path| caller.place(folder, path).filter(|place| self.is_brokered(&place.path));
        let (new, old) = match call {
            libc::SYS_openat | libc::SYS_mkdirat => (place(a, b)?, None),
            libc::SYS_symlinkat => (place(b, c)?, None),
            _ => (place(c, d)?, Some(place(a, b)?)),
        };
        let is_plain = matches!(call, libc::SYS_openat | libc::SYS_mkdirat);
        // What exists needs no new name, and a mount guards it if it is locked.
        if is_plain && rustix::fs::statat(&new.folder, &new.name, AtFlags::SYMLINK_NOFOLLOW).is_ok() {
            return None;
        }
        // A link or a moved folder brings a whole tree along, so it may not be on the way to a locked path.
        let touches = |place: &&FolderEntry| {
            let path = folded(&place.path);
            self.locked.iter().any(|locked| path.starts_with(locked) || (!is_plain && locked.starts_with(&path)))
        };
        if let Some(place) = [&new].into_iter().chain(&old).find(touches) {
            self.refused.extend((self.refused.len() < MOST_REMEMBERED).then(|| place.path.display().to_string()));
            return Some(SyscallReply::Done(Err(Errno::ROFS)));
        }
        rustix::process::umask(caller.umask()?);
        let mode = |raw: u64| Mode::from(raw as u32 & 0o1777);
        let FolderEntry { folder, name, .. } = new;
        Some(SyscallReply::Done(match (call, old) {
            (libc::SYS_openat, _) => {
                let flags = Some(OFlags::from_bits_retain(c as u32)).filter(|flags| !flags.contains(OFlags::PATH))?;
                match rustix::fs::openat(folder, name, flags | OFlags::EXCL | OFlags::CLOEXEC, mode(d)) {
                    Ok(file) => return Some(SyscallReply::File(file, flags)),
                    Err(Errno::EXIST) => return None,
                    Err(errno) => Err(errno),
                }
            }
            (libc::SYS_mkdirat, _) => rustix::fs::mkdirat(folder, name, mode(c)),
            (libc::SYS_linkat, Some(old)) => rustix::fs::linkat(old.folder, old.name, folder, name, AtFlags::empty()),
            (_, Some(old)) => {
                let flags = RenameFlags::from_bits_retain(e as u32) & (RenameFlags::NOREPLACE | RenameFlags::EXCHANGE);
                rustix::fs::renameat_with(old.folder, old.name, folder, name, flags)
            }
            (_, None) => rustix::fs::symlinkat(caller.text(a)?, folder, name),
        }))
    }

    fn is_brokered(&self, path: &Path) -> bool {
        self.brokered.iter().any(|folder| path.starts_with(folder))
    }
}

/// The thread that made a call.
struct Caller<'a> {
    processes: &'a OwnedFd,
    id: u32,
    memory: OwnedFd,
}

impl<'a> Caller<'a> {
    fn new(processes: &'a OwnedFd, id: u32) -> Option<Self> {
        let memory = rustix::fs::openat(processes, format!("{id}/mem"), OFlags::CLOEXEC, Mode::empty()).ok()?;
        Some(Self { processes, id, memory })
    }

    fn text(&self, address: u64) -> Option<OsString> {
        let mut bytes = vec![0; libc::PATH_MAX as usize];
        let read = rustix::io::pread(&self.memory, &mut bytes, address).ok()?;
        bytes.truncate(bytes.iter().take(read).position(|byte| *byte == 0)?);
        Some(OsString::from_vec(bytes))
    }

    fn umask(&self) -> Option<Mode> {
        let status = resource_monitor::read(self.processes, &format!("{}/status", self.id))?;
        Some(Mode::from(u32::from_str_radix(resource_monitor::field(&status, "Umask")?, 8).ok()?))
    }

    /// Where the path at `address` leads from the descriptor `start`, but for its last part.
    fn place(&self, start: u64, address: u64) -> Option<FolderEntry> {
        let text = self.text(address)?;
        let path = Path::new(&text);
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let name = path.file_name().filter(|_| !text.as_bytes().ends_with(b"/."))?;
        let start = match start as i32 {
            descriptor if descriptor != AT_FDCWD && path.is_relative() => format!("{}/fd/{descriptor}", self.id),
            _ => format!("{}/cwd", self.id),
        };
        let start = rustix::fs::openat(self.processes, start, flags, Mode::empty()).ok()?;
        // `/proc/self` would be the broker.
        let parent = Path::new(".").join(path.parent()?);
        let folder = rustix::fs::openat2(start, parent, flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS).ok()?;
        let real = rustix::fs::readlinkat(self.processes, format!("self/fd/{}", folder.as_raw_fd()), []).ok()?;
        let path = Path::new(OsStr::from_bytes(real.as_bytes())).join(name);
        Some(FolderEntry { folder, name: name.to_owned(), path })
    }
}
