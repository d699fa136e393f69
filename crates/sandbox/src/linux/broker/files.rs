//! Decides a call on a file, and with no namespaces makes it.

use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Gid, MemfdFlags, Mode, OFlags, RenameFlags, Timespec, Timestamps, Uid};
use rustix::io::{Errno, Result};

use super::caller::{Caller, Target, kind_at};
use super::file_call::{FileAction, FileCall, PathArgument};
use super::{Broker, Reply};
use crate::Refusal;
use crate::linux::mounts::TERMINALS;
use crate::linux::{Isolation, overlay, sys};
use crate::temp_output::temporary_entry;
use crate::view::{COMMON, ViewLayer, is_ours};

impl Broker {
    /// `None` where its paths cannot be read.
    pub(super) fn file_call(&mut self, caller: &Caller<'_>, &FileCall { at, action }: &FileCall) -> Option<Reply> {
        let written = caller.written(at)?;
        if !action.writes() && self.access.needs_no_watching(&written) {
            return Some(Reply::Pass);
        }
        let spelled = caller.spelled(at, written)?;
        if !action.writes() && self.access.is_plainly_readable(&spelled) {
            return Some(Reply::Pass);
        }
        let is_reading = matches!(action, FileAction::Look | FileAction::Start | FileAction::Open { .. });
        let last = spelled.as_os_str().as_bytes().rsplit(|byte| *byte == b'/').next();
        let target = match last {
            Some(b"" | b"." | b"..") if is_reading => caller.target(&spelled, true)?,
            Some(b"." | b"..") if !at.follows => return None,
            _ => caller.target(&spelled, at.follows)?,
        };
        if is_reading && (target.is_descriptor || is_ours(&target.path) && !self.is_private(&target.path)) {
            return Some(self.open_kernel_file(caller, &target, action));
        }
        if action.writes() { self.write(caller, &target, action) } else { Some(self.read(target, action)) }
    }

    fn is_private(&self, path: &Path) -> bool {
        self.isolation == Isolation::Namespaces && self.access.is_scratch(path)
    }

    fn read(&mut self, target: Target, action: FileAction) -> Reply {
        let can_read = self.access.can_read(&target.path);
        let layer = self.access.view.over(&target.path).cloned();
        let is_text = matches!(layer, Some(ViewLayer::Text(_)));
        let is_shown = can_read || is_text || self.access.is_on_the_way(&target.path);
        // A path under `~` that the private home folder lacks may be in the real one.
        let real = self.access.view.in_real_home(&target.path).filter(|_| target.kind.is_none());
        if let Some(path) = real.or_else(|| (!is_shown).then(|| target.path.clone())) {
            self.note(Refusal::Read(path));
        }
        if matches!(action, FileAction::Start)
            && can_read
            && target.kind.is_some()
            && !self.access.can_start(&target.path)
        {
            self.note(Refusal::Start(target.path.clone()));
        }
        match (action, layer) {
            _ if self.isolation == Isolation::Namespaces => Reply::Pass,
            _ if !is_shown => Errno::NOENT.into(),
            (FileAction::Open { flags, .. }, _) if flags.contains(OFlags::PATH) => Reply::Pass,
            (FileAction::Open { flags, .. }, Some(ViewLayer::Text(text))) => given(in_memory(&text), flags),
            (FileAction::Open { flags, .. }, _) if can_read => open(target, flags, Mode::empty()),
            _ => Reply::Pass,
        }
    }

    /// Landlock opens the usual devices. Of `/proc` and the terminals, it cannot tell the program's from the user's.
    fn open_kernel_file(&self, caller: &Caller<'_>, target: &Target, action: FileAction) -> Reply {
        let (Isolation::Broker, FileAction::Open { flags, .. }) = (self.isolation, action) else { return Reply::Pass };
        let is_own = if let Ok(number) = target.path.strip_prefix(TERMINALS) {
            self.processes.has_terminal(caller.thread, &number.to_string_lossy())
        } else if let Ok(inner) = target.path.strip_prefix("/proc") {
            let process = inner.iter().next().and_then(|first| first.to_str()?.parse().ok());
            let is_about_the_machine = || {
                let plain = ["", "cpuinfo", "filesystems", "loadavg", "meminfo", "stat", "uptime", "version"];
                plain.iter().any(|name| inner == *name) || inner.starts_with("sys")
            };
            let is_private = inner.iter().any(|part| part == "net");
            !action.writes()
                && !is_private
                && process.map_or_else(is_about_the_machine, |id| self.processes.is_inside(id))
        } else {
            false
        };
        if !is_own || target.is_descriptor || flags.contains(OFlags::PATH) || target.kind.is_none() {
            return Reply::Pass;
        }
        given(open_now(target, flags, Mode::empty()), flags)
    }

    fn write(&mut self, caller: &Caller<'_>, target: &Target, action: FileAction) -> Option<Reply> {
        let locate = |at: PathArgument| caller.target(&caller.spelled(at, caller.written(at)?)?, at.follows);
        let from = match action {
            FileAction::Link { from } | FileAction::Rename { from, .. } => Some(locate(from)?),
            _ => None,
        };
        let is_plain = |target: &Target| target.kind.is_some_and(|kind| kind != FileType::Directory);
        let is_shown = self.access.can_read(&target.path) || self.access.is_on_the_way(&target.path);
        // What would fail outside too is no refusal.
        let fails_anyway = match (target.kind, &from) {
            (_, Some(from)) if from.kind.is_none() && self.access.can_read(&from.path) => Some(Errno::NOENT),
            (Some(_), _) if action.needs_vacancy() && is_shown => Some(Errno::EXIST),
            (None, _) if !action.creates() && is_shown => Some(Errno::NOENT),
            (_, from) if target.must_be_folder && is_plain(from.as_ref().unwrap_or(target)) => Some(Errno::NOTDIR),
            _ => None,
        };
        if let Some(errno) = fails_anyway {
            // What the private home folder lacks, the real one may have.
            let real = self.access.view.in_real_home(&from.as_ref().unwrap_or(target).path);
            real.filter(|_| errno == Errno::NOENT).into_iter().for_each(|path| self.note(Refusal::Write(path)));
            return Some(errno.into());
        }
        let is_refused = |one: &&Target| {
            let is_unnamed_temporary =
                action.makes_unnamed_file() && COMMON.iter().any(|own| one.path == Path::new(own));
            !is_unnamed_temporary && !self.access.can_write(&one.path, action.moves_trees())
        };
        if let Some(refused) = [target].into_iter().chain(&from).find(is_refused) {
            return Some(self.refuse(caller, refused, action, refused.path != target.path).into());
        }
        if self.isolation == Isolation::Namespaces {
            return Some(self.write_under_mounts(target, from.as_ref(), action));
        }
        if action.creates() {
            caller.lend_umask()?;
        }
        let is_new_temporary = target.kind.is_none() && temporary_entry(&target.path) == Some(&target.path);
        let reply = make_call(caller, target, from.as_ref(), action).unwrap_or_else(Reply::from);
        if !matches!(reply, Reply::Done(Err(_))) {
            self.access.made.extend(is_new_temporary.then(|| target.path.clone()));
            self.access.made.retain(|path| kind_at(path).is_some());
        }
        Some(reply)
    }

    /// `is_source` says that `refused` is what a link or a rename starts from.
    fn refuse(&mut self, caller: &Caller<'_>, refused: &Target, action: FileAction, is_source: bool) -> Errno {
        if is_source && matches!(action, FileAction::Link { .. }) {
            // Programs copy what they cannot link to.
            return Errno::XDEV;
        }
        let creates = action.creates() && !is_source;
        let lacks_folder = refused.path.parent().is_some_and(|folder| kind_at(folder).is_none());
        // With mounts, a folder that is missing here may exist outside.
        let fails_outside = lacks_folder && self.isolation == Isolation::Broker;
        if !fails_outside && !action.makes_unnamed_file() && !caller.only_refreshes_index(&refused.path) {
            let path = self.access.view.in_real_home(&refused.path).unwrap_or_else(|| refused.path.clone());
            self.note(if creates { Refusal::Create } else { Refusal::Write }(path));
        }
        // A program that makes a folder with its parents goes by the first of these.
        if lacks_folder || refused.kind.is_none() && !creates { Errno::NOENT } else { Errno::ROFS }
    }

    /// The kernel makes the call, but for what mounts and a private layer cannot do.
    fn write_under_mounts(&mut self, target: &Target, from: Option<&Target>, action: FileAction) -> Reply {
        let is_staged = |path: &Path| matches!(self.access.view.over(path), Some(ViewLayer::Staged { .. }));
        let both = || [target].into_iter().chain(from);
        let is_mount = |one: &&Target| self.access.view.layers.get(&one.path) == Some(&ViewLayer::Write);
        let unlinks = matches!(action, FileAction::Remove { .. } | FileAction::Rename { .. });
        if let Some(mount) = both().find(is_mount).filter(|_| unlinks) {
            self.note(Refusal::Write(mount.path.clone()));
            return Reply::Pass;
        }
        let foreign = both().flat_map(|one| one.path.ancestors().take_while(|path| is_staged(path)));
        if let Some(path) = foreign.into_iter().find(|path| overlay::is_foreign(path)) {
            self.note(Refusal::Foreign(path.to_owned()));
            return Reply::Pass;
        }
        match (action, from) {
            (FileAction::Rename { flags, .. }, Some(from))
                if from.kind == Some(FileType::Directory) && both().all(|one| is_staged(&one.path)) =>
            {
                Reply::Done(overlay::rename_folder(&from.path, &target.path, RenameFlags::from_bits_retain(flags)))
            }
            _ => Reply::Pass,
        }
    }
}

fn given(file: Result<OwnedFd>, flags: OFlags) -> Reply {
    file.map_or_else(Reply::from, |file| Reply::File(file, flags.contains(OFlags::CLOEXEC)))
}

fn in_memory(text: &str) -> Result<OwnedFd> {
    let file = rustix::fs::memfd_create("stand-in", MemfdFlags::CLOEXEC)?;
    rustix::io::pwrite(&file, text.as_bytes(), 0).map(|_| file)
}

fn open_now(target: &Target, flags: OFlags, mode: Mode) -> Result<OwnedFd> {
    let (folder, name) = target.entry()?;
    // What another program has put there since was not decided on.
    let vacant = if target.kind.is_none() && flags.contains(OFlags::CREATE) { OFlags::EXCL } else { OFlags::empty() };
    let folder_only = if target.must_be_folder { OFlags::DIRECTORY } else { OFlags::empty() };
    let ours = OFlags::NOFOLLOW | OFlags::NOCTTY | OFlags::CLOEXEC;
    rustix::fs::openat(folder, name, flags | vacant | folder_only | ours, mode)
}

fn open(target: Target, flags: OFlags, mode: Mode) -> Reply {
    match target.kind {
        Some(FileType::CharacterDevice | FileType::BlockDevice) => Errno::ACCESS.into(),
        // It waits for its other end.
        Some(FileType::Fifo) => Reply::Later(Box::new(move || given(open_now(&target, flags, mode), flags))),
        _ => given(open_now(&target, flags, mode), flags),
    }
}

fn make_call(caller: &Caller<'_>, target: &Target, from: Option<&Target>, action: FileAction) -> Result<Reply> {
    let (folder, name) = target.entry()?;
    let source = || from.ok_or(Errno::INVAL)?.entry();
    // No file gets a set-id bit.
    let bits = |mode: u32| Mode::from(mode & 0o1777);
    let itself = AtFlags::SYMLINK_NOFOLLOW;
    Ok(Reply::Done(match action {
        FileAction::Look | FileAction::Start => Err(Errno::INVAL),
        FileAction::Open { flags, mode } => return Ok(open(target.clone(), flags, bits(mode))),
        FileAction::MakeFolder { mode } => rustix::fs::mkdirat(folder, name, bits(mode)),
        FileAction::MakeNode { mode } if FileType::from_raw_mode(mode) == FileType::Fifo => {
            rustix::fs::mknodat(folder, name, FileType::Fifo, bits(mode), 0)
        }
        FileAction::MakeNode { .. } => Err(Errno::PERM),
        FileAction::Symlink { text } => rustix::fs::symlinkat(caller.text(text).ok_or(Errno::FAULT)?, folder, name),
        FileAction::Link { .. } => {
            let (old_folder, old_name) = source()?;
            rustix::fs::linkat(old_folder, old_name, folder, name, AtFlags::empty())
        }
        FileAction::Rename { flags, .. } => {
            let (old_folder, old_name) = source()?;
            let flags = RenameFlags::from_bits_retain(flags) & (RenameFlags::NOREPLACE | RenameFlags::EXCHANGE);
            rustix::fs::renameat_with(old_folder, old_name, folder, name, flags)
        }
        FileAction::Remove { is_folder } => {
            rustix::fs::unlinkat(folder, name, if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() })
        }
        FileAction::Truncate { length } => {
            rustix::fs::ftruncate(open_now(target, OFlags::WRONLY | OFlags::NONBLOCK, Mode::empty())?, length)
        }
        // By its name it would follow a link, which another run may have swapped in.
        FileAction::SetMode { mode } => {
            let file = open_now(target, OFlags::PATH, Mode::empty())?;
            match FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) {
                FileType::Symlink => Err(Errno::OPNOTSUPP),
                _ => rustix::fs::chmod(sys::path_of(&file), bits(mode)),
            }
        }
        FileAction::SetOwner { user, group } => {
            let named = |id: u32| Some(id).filter(|id| *id != u32::MAX);
            rustix::fs::chownat(folder, name, named(user).map(Uid::from_raw), named(group).map(Gid::from_raw), itself)
        }
        FileAction::SetTimes { times } => {
            rustix::fs::utimensat(folder, name, &timestamps(caller, times).ok_or(Errno::FAULT)?, itself)
        }
    }))
}

/// The two `timespec`s at `address`, where none means now.
fn timestamps(caller: &Caller<'_>, address: u64) -> Option<Timestamps> {
    let numbers = match address {
        0 => [0, rustix::fs::UTIME_NOW, 0, rustix::fs::UTIME_NOW],
        _ => <[[u8; 8]; 4]>::try_from(caller.bytes(address, 32)?.as_chunks().0).ok()?.map(i64::from_ne_bytes),
    };
    let [read, read_nanos, written, written_nanos] = numbers;
    Some(Timestamps {
        last_access: Timespec { tv_sec: read, tv_nsec: read_nanos },
        last_modification: Timespec { tv_sec: written, tv_nsec: written_nanos },
    })
}
