//! Runs a program inside limits that the kernel holds, or not at all.
//!
//! A [`Job`] says what the program may see and reach. This crate knows nothing of skills, rules or
//! grants, and has the only unsafe code of the workspace. `docs/security.md` has the design.
//! It is internal: the stable surface is the command line and the stored formats.

pub mod channel;
mod job;
#[cfg(target_os = "linux")]
mod linux;
pub mod network;
mod proxy;
mod streams;
mod toolchain;
mod view;
mod warden;

pub use job::{Address, Ended, Excess, Job, Limits, Variables};
pub use proxy::{Doorman, Upstream};
pub use streams::{Captured, Streams};
pub use toolchain::Toolchain;
pub use view::View;
pub use warden::{HELPER, Level, Sandbox, run_unconfined};

/// The whole life of the helper that [`Sandbox`] starts. It must be called before any thread is started.
pub fn help() -> std::io::Result<()> {
    use std::os::fd::AsFd;
    let channel = std::os::unix::net::UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    #[cfg(target_os = "linux")]
    let outcome = linux::help(&channel);
    #[cfg(not(target_os = "linux"))]
    let outcome =
        Err(skillhold_model::Error::new(skillhold_model::Code::NoSandbox, "Skillhold has a sandbox only on Linux"));
    outcome
        .or_else(|error| channel::send(&channel, &job::Report::Refused { cause: error.message, cure: error.hint }, &[]))
}
