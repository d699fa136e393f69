//! The side of a sandbox that goes inside. The helper enters new namespaces and forks their first
//! process, which builds the view, starts the program under Landlock and seccomp, and watches it.

mod census;
mod filter;
mod init;
mod mounts;
mod rights;
mod steward;
#[expect(unsafe_code, reason = "no safe wrapper exists for these system calls")]
mod sys;

use std::io;
use std::os::unix::net::UnixStream;

use nix::sched::{CloneFlags, unshare};
use rustix::process::{Signal, WaitOptions};
use skillhold_model::{Code, Error, Result};

/// Before it, Landlock lets a file be truncated.
const LEAST_LANDLOCK: u32 = 3;

pub(crate) fn help(channel: &UnixStream) -> Result<()> {
    sys::close_all_on_exec().map_err(failed("close inherited descriptors"))?;
    let landlock = sys::landlock_version().unwrap_or(0);
    if landlock < LEAST_LANDLOCK {
        let has = if landlock == 0 { "no Landlock".to_owned() } else { format!("version {landlock} of Landlock") };
        return Err(Error::new(
            Code::NoSandbox,
            format!("the kernel has {has}, and a sandbox needs version {LEAST_LANDLOCK}"),
        )
        .hint("use Linux 6.2 or later, with `landlock` among its security modules"));
    }
    let spaces =
        CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWIPC;
    unshare_as_self(spaces).map_err(failed_for_namespaces("enter user namespaces"))?;
    match sys::fork().map_err(failed("fork"))? {
        Some(first) => rustix::process::waitpid(Some(first), WaitOptions::empty()).map(drop).map_err(failed("wait")),
        None => {
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL))
                .map_err(failed("follow its helper"))?;
            init::live(channel, landlock)
        }
    }
}

/// Enters a user namespace, in which we keep our own ids, and new `spaces` that it owns.
pub(crate) fn unshare_as_self(spaces: CloneFlags) -> io::Result<()> {
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    unshare(CloneFlags::CLONE_NEWUSER | spaces)?;
    fs_err::write("/proc/self/setgroups", "deny")?;
    fs_err::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs_err::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

fn failed<E: std::fmt::Display>(step: &str) -> impl Fn(E) -> Error {
    move |cause| Error::new(Code::NoSandbox, format!("the sandbox cannot {step}: {cause}"))
}

/// For the steps at which a system that restricts user namespaces says no.
fn failed_for_namespaces<E: std::fmt::Display>(step: &str) -> impl Fn(E) -> Error {
    let cure = "allow unprivileged user namespaces: see the sysctls `user.max_user_namespaces` and, on Ubuntu, \
                `kernel.apparmor_restrict_unprivileged_userns`; a container must allow them and a new /proc too";
    move |cause| failed(step)(cause).hint(cure)
}
