//! The system calls that have no safe wrapper. This is all of Skillhold's unsafe code.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{c_long, seccomp_notif, sock_filter};
use rustix::event::{PollFd, PollFlags};
use rustix::mount::MountAttrFlags;
use rustix::process::Pid;

fn checked(result: impl Into<c_long>) -> io::Result<c_long> {
    Some(result.into()).filter(|result| *result >= 0).ok_or_else(io::Error::last_os_error)
}

/// A path that leads to what `file` is open on, and to nothing else.
pub(super) fn path_of(file: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Starts a child that closes `unwanted`, does `work` and ends. `None` if this process has other threads.
pub(super) fn fork(unwanted: Option<BorrowedFd<'_>>, work: impl FnOnce() -> io::Result<()>) -> Option<io::Result<Pid>> {
    // This changes nothing, and fails unless the caller is its process's only thread.
    nix::sched::unshare(nix::sched::CloneFlags::CLONE_THREAD).ok()?;
    // SAFETY: with one thread, the child inherits no lock that another holds.
    let forked = checked(unsafe { libc::fork() });
    let child = || {
        // SAFETY: the child never returns to the descriptor's owner, not even by a panic.
        unwanted.map(|file| unsafe { libc::close(file.as_raw_fd()) });
        let has_worked = matches!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)), Ok(Ok(())));
        // SAFETY: it ends the process, and runs none of the parent's destructors.
        unsafe { libc::_exit((!has_worked).into()) }
    };
    Some(forked.map(|id| Pid::from_raw(id as i32).unwrap_or_else(child)))
}

/// Marks every descriptor but the standard three to be closed by `exec`.
pub(super) fn close_all_on_exec() -> io::Result<()> {
    // SAFETY: it takes numbers, and closes nothing that this process uses.
    checked(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) }).map(drop)
}

pub(super) fn start_in_own_session(command: &mut Command) {
    // SAFETY: the child makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

/// Fails with `WouldBlock` if the file is open for writing anywhere. The lease ends with the descriptor.
pub(super) fn take_read_lease(file: BorrowedFd<'_>) -> io::Result<()> {
    const F_SETSIG: i32 = 10;
    // A writer that comes meanwhile raises a signal, and the usual one would end this process.
    // SAFETY: both requests take a number.
    checked(unsafe { libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) })?;
    // SAFETY: as above.
    checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) }).map(drop)
}

pub(super) fn landlock_version() -> io::Result<u32> {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call takes a null pointer, and only returns a number.
    Ok(checked(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, ASK_VERSION) })? as u32)
}

/// Sets `flags` on the mount `mount`, and with `deep` on those under it.
pub(super) fn restrict_mount(mount: BorrowedFd<'_>, flags: MountAttrFlags, deep: bool) -> io::Result<()> {
    let wanted = libc::mount_attr { attr_set: flags.bits().into(), attr_clr: 0, propagation: 0, userns_fd: 0 };
    let at = libc::AT_EMPTY_PATH | if deep { libc::AT_RECURSIVE } else { 0 };
    let size = size_of_val(&wanted);
    // SAFETY: the path and the attributes outlive the call, which only reads them.
    checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, mount.as_raw_fd(), c"".as_ptr(), at, &raw const wanted, size)
    })
    .map(drop)
}

/// Puts this thread under `program`. With `listen`, returns where the calls that it hands over arrive.
pub(super) fn install_filter(program: &mut [sock_filter], listen: bool) -> io::Result<Option<OwnedFd>> {
    let program =
        libc::sock_fprog { len: program.len().try_into().map_err(io::Error::other)?, filter: program.as_mut_ptr() };
    // Once a call is in hand, no signal but a kill may restart it, or it would be made twice.
    let flags =
        if listen { libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV } else { 0 };
    // SAFETY: the program outlives the call, which copies it.
    let result =
        checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) })?;
    // SAFETY: with that flag the result is a new descriptor, which nothing else owns.
    Ok(listen.then(|| unsafe { OwnedFd::from_raw_fd(result as i32) }))
}

/// Since Linux 6.6, a caller and the broker can take turns on one processor, which is several times as fast.
pub(super) fn wake_on_the_same_processor(listener: BorrowedFd<'_>) {
    const SYNC_WAKE_UP: u64 = 1;
    // SAFETY: this request takes a number.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
}

/// Waits for a call. False once no process is left that could make one.
pub(super) fn awaits_answer(listener: BorrowedFd<'_>) -> bool {
    let mut wait = [PollFd::from_borrowed_fd(listener, PollFlags::IN)];
    let polled = rustix::io::retry_on_intr(|| rustix::event::poll(&mut wait, None));
    polled.is_ok() && !wait.iter().any(|wait| wait.revents().contains(PollFlags::HUP))
}

pub(super) fn next_call(listener: BorrowedFd<'_>) -> io::Result<seccomp_notif> {
    let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
    let mut call = seccomp_notif { id: 0, pid: 0, flags: 0, data };
    // SAFETY: this request fills in one zeroed `seccomp_notif`.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) })?;
    Ok(call)
}

/// Ends the call `id` with `errno` or zero, or with `None` lets the kernel make it.
pub(super) fn answer(listener: BorrowedFd<'_>, id: u64, errno: Option<i32>) -> io::Result<()> {
    let flags = if errno.is_none() { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 } else { 0 };
    let answer = libc::seccomp_notif_resp { id, val: 0, error: -errno.unwrap_or(0), flags };
    // SAFETY: this request reads one `seccomp_notif_resp`.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer) }).map(drop)
}

/// Ends the call `id` with a copy of `file` as its result.
pub(super) fn answer_with(
    listener: BorrowedFd<'_>,
    id: u64,
    file: BorrowedFd<'_>,
    close_on_exec: bool,
) -> io::Result<()> {
    let flags = libc::SECCOMP_ADDFD_FLAG_SEND as u32;
    let srcfd = file.as_raw_fd() as u32;
    let newfd_flags = if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 };
    let gift = libc::seccomp_notif_addfd { id, flags, srcfd, newfd: 0, newfd_flags };
    // SAFETY: this request reads one `seccomp_notif_addfd`.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const gift) }).map(drop)
}
