//! The thread that made a call: its memory, its descriptors, and the paths that it means.

use std::cell::RefCell;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags};
use skillhold_store::trace;

use super::file_call::PathArgument;
use crate::linux::processes::Processes;

/// Paths whose meaning depends on who follows them, each with its place under the caller's folder in `/proc`.
const OWN_NAMES: [(&str, &str); 6] = [
    ("/proc/self", ""),
    ("/proc/thread-self", ""),
    ("/dev/fd", "fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
];

pub(super) struct Caller<'a> {
    pub processes: &'a Processes,
    pub thread: u32,
    memory: RefCell<Option<OwnedFd>>,
}

/// A path with no link in it, but perhaps its last part.
#[derive(Clone)]
pub(super) struct Target {
    pub path: PathBuf,
    /// What is there now.
    pub kind: Option<FileType>,
    /// Whether it was written with a slash at its end.
    pub must_be_folder: bool,
    /// Whether it was named as one of the caller's descriptors, like `/dev/stdout`.
    pub is_descriptor: bool,
}

impl Target {
    /// The folder that has it, opened so that no link can have been swapped in, and its name there.
    pub(super) fn entry(&self) -> rustix::io::Result<(OwnedFd, &Path)> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let parent = self.path.parent().unwrap_or(&self.path);
        let folder = rustix::fs::openat2(CWD, parent, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
        Ok((folder, self.path.file_name().map_or(Path::new("."), Path::new)))
    }
}

pub(super) fn kind_at(path: &Path) -> Option<FileType> {
    let found = rustix::fs::statat(CWD, path, AtFlags::SYMLINK_NOFOLLOW).ok()?;
    Some(FileType::from_raw_mode(found.st_mode))
}

impl<'a> Caller<'a> {
    pub(super) fn new(processes: &'a Processes, thread: u32, memory: Option<OwnedFd>) -> Self {
        Self { processes, thread, memory: RefCell::new(memory) }
    }

    pub(super) fn into_memory(self) -> Option<OwnedFd> {
        self.memory.into_inner()
    }

    /// Up to `length` bytes at `address`.
    pub(super) fn bytes(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let mut memory = self.memory.borrow_mut();
        let mut read_from =
            |memory: &OwnedFd| rustix::io::pread(memory, &mut bytes, address).ok().filter(|read| *read > 0);
        // What was opened before an `exec` reads as empty.
        let read = memory
            .as_ref()
            .and_then(&mut read_from)
            .or_else(|| read_from(memory.insert(self.processes.open(&format!("{}/mem", self.thread))?)))?;
        bytes.truncate(read);
        Some(bytes)
    }

    pub(super) fn text(&self, address: u64) -> Option<OsString> {
        let up_to = |length| {
            let mut bytes = self.bytes(address, length)?;
            bytes.truncate(bytes.iter().position(|byte| *byte == 0)?);
            Some(OsString::from_vec(bytes))
        };
        up_to(256).or_else(|| up_to(libc::PATH_MAX as usize))
    }

    pub(super) fn process(&self) -> Option<u32> {
        self.processes.status(self.thread, "Tgid")?.parse().ok()
    }

    /// Git tries to refresh its index even in commands that change nothing, and does without.
    pub(super) fn only_refreshes_index(&self, path: &Path) -> bool {
        let is_a_look = |words: String| words.split('\0').any(|word| ["describe", "diff", "status"].contains(&word));
        path.ends_with("index.lock") && self.processes.read(&format!("{}/cmdline", self.thread)).is_some_and(is_a_look)
    }

    /// Makes the broker's own umask the caller's.
    pub(super) fn lend_umask(&self) -> Option<()> {
        let mask = u32::from_str_radix(&self.processes.status(self.thread, "Umask")?, 8).ok()?;
        rustix::process::umask(Mode::from(mask));
        Some(())
    }

    /// What `/proc` says that `descriptor` is open on.
    pub(super) fn opened(&self, descriptor: i32) -> Option<PathBuf> {
        let link = if descriptor == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{descriptor}") };
        self.processes.link(&format!("{}/{link}", self.thread))
    }

    pub(super) fn written(&self, argument: PathArgument) -> Option<PathBuf> {
        if argument.address == 0 { Some(PathBuf::new()) } else { self.text(argument.address).map(PathBuf::from) }
    }

    /// The absolute path that `argument` spells as `written`, with its links still in it.
    pub(super) fn spelled(&self, argument: PathArgument, written: PathBuf) -> Option<PathBuf> {
        match written.as_os_str().is_empty() {
            true => self.opened(argument.folder).filter(|path| argument.may_be_empty && path.is_absolute()),
            false => self.absolute(argument.folder, written),
        }
    }

    pub(super) fn absolute(&self, folder: i32, path: PathBuf) -> Option<PathBuf> {
        if path.is_absolute() {
            return Some(path);
        }
        self.opened(folder).filter(|folder| folder.is_absolute()).map(|folder| folder.join(path))
    }

    /// Where `spelled` leads, through its last part too if the call `follows` links.
    pub(super) fn target(&self, spelled: &Path, follows: bool) -> Option<Target> {
        let must_be_folder = spelled.as_os_str().as_bytes().ends_with(b"/");
        let own = OWN_NAMES.iter().find_map(|(name, inner)| Some((inner, spelled.strip_prefix(name).ok()?)));
        let spelled = match own {
            Some((inner, rest)) => &PathBuf::from(format!("/proc/{}/{inner}", self.process()?)).join(rest),
            None => spelled,
        };
        let (path, links) = if follows {
            trace(spelled)
        } else {
            let (folder, links) = trace(spelled.parent()?);
            (folder.join(spelled.file_name()?), links)
        };
        // By any other way, these would lead to the broker's own process.
        if links.iter().any(|(link, _)| link.starts_with("/proc/self") || link.starts_with("/proc/thread-self")) {
            return None;
        }
        let is_descriptor = spelled.starts_with("/proc") && spelled.parent().is_some_and(|up| up.ends_with("fd"));
        Some(Target { kind: kind_at(&path), path, must_be_folder, is_descriptor })
    }
}
