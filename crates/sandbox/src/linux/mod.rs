//! The side of a sandbox that goes inside. The helper enters new namespaces and forks their first process, or with no
//! namespaces is that process itself. It starts the program under Landlock and seccomp, and watches it.

mod broker;
mod filter;
mod init;
mod listeners;
mod monitor;
mod mounts;
pub(crate) mod network;
pub(crate) mod overlay;
mod processes;
mod protocol;
mod rights;
pub(crate) mod supervisor;
mod surroundings;
#[expect(unsafe_code, reason = "no safe wrapper exists for these system calls")]
mod sys;
mod user_namespaces;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use nix::sched::CloneFlags;
use rustix::process::{Pid, Signal, WaitOptions};
use skillhold_model::{Error, Result, err};

use self::protocol::report;

/// Before it, Landlock lets a file be truncated.
const LEAST_LANDLOCK: u32 = 3;

/// What keeps a program from the rest of the machine, beside Landlock and seccomp.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Isolation {
    /// The full level.
    Namespaces,
    /// The basic level.
    Broker,
}

/// Forks a helper with `theirs` as its channel, unless this process has other threads. That saves loading
/// the binary again, which takes as long as all the rest.
fn fork_helper(theirs: &UnixStream, ours: &UnixStream) -> Option<io::Result<Pid>> {
    // The channel must close when the supervisor is killed, so the helper keeps no copy of that end.
    let helper = sys::fork(Some(ours.as_fd()), || {
        let nothing = fs_err::OpenOptions::new().write(true).open("/dev/null")?;
        rustix::stdio::dup2_stdin(theirs)?;
        rustix::stdio::dup2_stdout(&nothing).and_then(|()| rustix::stdio::dup2_stderr(&nothing))?;
        rustix::process::setpgid(None, None)?;
        let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        report(&channel, help(&channel, Isolation::Namespaces))
    })?;
    step_aside().ok();
    Some(helper)
}

/// Moves to another processor. A new child often waits on its parent's, even while one is idle.
fn step_aside() -> rustix::io::Result<()> {
    let allowed = rustix::thread::sched_getaffinity(None)?;
    let mut others = allowed;
    others.unset(rustix::thread::sched_getcpu());
    rustix::thread::sched_setaffinity(None, &others).and_then(|()| rustix::thread::sched_setaffinity(None, &allowed))
}

fn help(channel: &UnixStream, isolation: Isolation) -> Result<()> {
    sys::close_all_on_exec().map_err(failed("close inherited descriptors"))?;
    let landlock = sys::landlock_version().unwrap_or(0);
    if landlock < LEAST_LANDLOCK {
        let has = if landlock == 0 { "no Landlock".to_owned() } else { format!("version {landlock} of Landlock") };
        let hint = "use Linux 6.2 or later, with `landlock` among its security modules";
        return Err(err!(NoSandbox, "the kernel has {has}, and a sandbox needs version {LEAST_LANDLOCK}").hint(hint));
    }
    if isolation == Isolation::Broker {
        return init::live(channel, isolation, landlock);
    }
    let spaces =
        CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWIPC;
    user_namespaces::enter(spaces).map_err(failed("enter user namespaces"))?;
    let live = || {
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        report(channel, init::live(channel, isolation, landlock))
    };
    let first =
        sys::fork(None, live).unwrap_or_else(|| Err(io::Error::other("it has threads"))).map_err(failed("fork"))?;
    rustix::process::waitpid(Some(first), WaitOptions::empty()).map(drop).map_err(failed("wait"))
}

fn failed<E: std::fmt::Display>(step: &str) -> impl Fn(E) -> Error {
    move |cause| err!(NoSandbox, "the sandbox cannot {step}: {cause}")
}
