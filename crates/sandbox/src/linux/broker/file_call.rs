//! The system calls on files, each read as what it does to which path.

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW, c_long};
use rustix::fs::OFlags;

use crate::linux::Isolation;
use crate::linux::filter::NEWER_CALLS;

#[derive(Debug, Clone, Copy)]
pub(super) struct PathArgument {
    /// The descriptor that a relative path starts from.
    pub folder: i32,
    /// Of its text, in the caller's memory.
    pub address: u64,
    /// Whether a link in its last part is followed.
    pub follows: bool,
    /// Whether no text means the descriptor's own file.
    pub may_be_empty: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum FileAction {
    /// Asks whether it exists, or what it is.
    Look,
    /// Starts it as a program.
    Start,
    Open {
        flags: OFlags,
        mode: u32,
    },
    MakeFolder {
        mode: u32,
    },
    MakeNode {
        mode: u32,
    },
    Symlink {
        text: u64,
    },
    Link {
        from: PathArgument,
    },
    Rename {
        from: PathArgument,
        flags: u32,
    },
    Remove {
        is_folder: bool,
    },
    Truncate {
        length: u64,
    },
    SetMode {
        mode: u32,
    },
    SetOwner {
        user: u32,
        group: u32,
    },
    SetTimes {
        times: u64,
    },
}

#[derive(Debug)]
pub(super) struct FileCall {
    pub at: PathArgument,
    pub action: FileAction,
}

impl FileAction {
    pub(super) fn writes(self) -> bool {
        let writing = OFlags::WRONLY | OFlags::RDWR | OFlags::CREATE | OFlags::TRUNC;
        match self {
            Self::Look | Self::Start => false,
            Self::Open { flags, .. } => flags.intersects(writing) && !flags.contains(OFlags::PATH),
            _ => true,
        }
    }

    /// Whether it can make its path.
    pub(super) fn creates(self) -> bool {
        match self {
            Self::Open { flags, .. } => flags.contains(OFlags::CREATE),
            Self::Rename { .. } => true,
            _ => self.needs_vacancy(),
        }
    }

    /// Whether it fails if its path exists.
    pub(super) fn needs_vacancy(self) -> bool {
        match self {
            Self::Open { flags, .. } => flags.contains(OFlags::CREATE | OFlags::EXCL),
            Self::MakeFolder { .. } | Self::MakeNode { .. } | Self::Symlink { .. } | Self::Link { .. } => true,
            _ => false,
        }
    }

    /// Whether it can bring a whole tree to its path, or take one away.
    pub(super) fn moves_trees(self) -> bool {
        matches!(self, Self::Symlink { .. } | Self::Link { .. } | Self::Rename { .. })
    }

    pub(super) fn makes_unnamed_file(self) -> bool {
        matches!(self, Self::Open { flags, .. } if flags.contains(OFlags::TMPFILE))
    }

    pub(super) fn sets_attributes(self) -> bool {
        matches!(self, Self::SetMode { .. } | Self::SetOwner { .. } | Self::SetTimes { .. })
    }
}

/// The calls that [`FileCall::decode`] knows. Where mounts hide files, a look or a start needs no answer of ours.
pub(super) fn numbers(isolation: Isolation) -> Vec<c_long> {
    let is_needed =
        |call: FileCall| isolation == Isolation::Broker || !matches!(call.action, FileAction::Look | FileAction::Start);
    (0..NEWER_CALLS.into()).filter(|number| FileCall::decode(*number, [0; 6]).is_some_and(is_needed)).collect()
}

fn name(folder: u64, address: u64) -> PathArgument {
    PathArgument { folder: folder as i32, address, follows: false, may_be_empty: false }
}

fn file(folder: u64, address: u64, flags: u64) -> PathArgument {
    let has = |flag: i32| flags as i32 & flag != 0;
    let may_be_empty = has(AT_EMPTY_PATH) || address == 0;
    PathArgument { follows: !has(AT_SYMLINK_NOFOLLOW), may_be_empty, ..name(folder, address) }
}

fn open(folder: u64, address: u64, flags: u64, mode: u64) -> (PathArgument, FileAction) {
    let flags = OFlags::from_bits_retain(flags as u32);
    let action = FileAction::Open { flags, mode: mode as u32 };
    let follows = !flags.contains(OFlags::NOFOLLOW) && !action.needs_vacancy();
    (PathArgument { follows, ..name(folder, address) }, action)
}

impl FileCall {
    pub(super) fn decode(number: c_long, [a, b, c, d, e, _]: [u64; 6]) -> Option<Self> {
        use FileAction::*;
        let here = AT_FDCWD as u64;
        let (at, action) = match number {
            libc::SYS_newfstatat | libc::SYS_faccessat2 => (file(a, b, d), Look),
            libc::SYS_execve => (file(here, a, 0), Start),
            libc::SYS_statx => (file(a, b, c), Look),
            libc::SYS_faccessat => (file(a, b, 0), Look),
            libc::SYS_openat => open(a, b, c, d),
            libc::SYS_mkdirat => (name(a, b), MakeFolder { mode: c as u32 }),
            libc::SYS_mknodat => (name(a, b), MakeNode { mode: c as u32 }),
            libc::SYS_symlinkat => (name(b, c), Symlink { text: a }),
            libc::SYS_linkat => {
                let from = PathArgument { follows: e as i32 & AT_SYMLINK_FOLLOW != 0, ..name(a, b) };
                (name(c, d), Link { from })
            }
            libc::SYS_renameat => (name(c, d), Rename { from: name(a, b), flags: 0 }),
            libc::SYS_renameat2 => (name(c, d), Rename { from: name(a, b), flags: e as u32 }),
            libc::SYS_unlinkat => (name(a, b), Remove { is_folder: c as i32 & AT_REMOVEDIR != 0 }),
            libc::SYS_truncate => (file(here, a, 0), Truncate { length: b }),
            libc::SYS_fchmod => (file(a, 0, 0), SetMode { mode: b as u32 }),
            libc::SYS_fchmodat => (file(a, b, 0), SetMode { mode: c as u32 }),
            libc::SYS_fchown => (file(a, 0, 0), SetOwner { user: b as u32, group: c as u32 }),
            libc::SYS_fchownat => (file(a, b, e), SetOwner { user: c as u32, group: d as u32 }),
            libc::SYS_utimensat => (file(a, b, d), SetTimes { times: c }),
            #[cfg(target_arch = "x86_64")]
            _ => return Self::decode_older(number, [a, b, c]),
            #[cfg(not(target_arch = "x86_64"))]
            _ => return None,
        };
        Some(Self { at, action })
    }

    /// Reads a call that newer processors lack as the one that replaced it.
    #[cfg(target_arch = "x86_64")]
    fn decode_older(number: c_long, [a, b, c]: [u64; 3]) -> Option<Self> {
        let here = AT_FDCWD as u64;
        let itself = AT_SYMLINK_NOFOLLOW as u64;
        let creating = (libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC) as u64;
        let (newer, [a, b, c, d, e]) = match number {
            libc::SYS_stat | libc::SYS_access => (libc::SYS_faccessat, [here, a, 0, 0, 0]),
            libc::SYS_lstat => (libc::SYS_newfstatat, [here, a, 0, itself, 0]),
            libc::SYS_open => (libc::SYS_openat, [here, a, b, c, 0]),
            libc::SYS_creat => (libc::SYS_openat, [here, a, creating, b, 0]),
            libc::SYS_mkdir => (libc::SYS_mkdirat, [here, a, b, 0, 0]),
            libc::SYS_mknod => (libc::SYS_mknodat, [here, a, b, 0, 0]),
            libc::SYS_symlink => (libc::SYS_symlinkat, [a, here, b, 0, 0]),
            libc::SYS_link => (libc::SYS_linkat, [here, a, here, b, 0]),
            libc::SYS_rename => (libc::SYS_renameat, [here, a, here, b, 0]),
            libc::SYS_unlink => (libc::SYS_unlinkat, [here, a, 0, 0, 0]),
            libc::SYS_rmdir => (libc::SYS_unlinkat, [here, a, AT_REMOVEDIR as u64, 0, 0]),
            libc::SYS_chmod => (libc::SYS_fchmodat, [here, a, b, 0, 0]),
            libc::SYS_chown => (libc::SYS_fchownat, [here, a, b, c, 0]),
            libc::SYS_lchown => (libc::SYS_fchownat, [here, a, b, c, itself]),
            _ => return None,
        };
        Self::decode(newer, [a, b, c, d, e, 0])
    }
}
