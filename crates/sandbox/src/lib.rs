//! Runs a program inside limits that the kernel holds, or not at all.
//!
//! A [`Job`] says what the program may see and reach. This crate knows nothing of skills, rules or
//! grants, and has the only unsafe code of the workspace. `docs/reference/sandbox.md` has the design.
//! It is internal: the stable surface is the command line and the stored formats.

// The view and the proxy are built for every system, and Windows has no sandbox to use them.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "each backend uses a part of the view and the proxy"))]

mod apparmor;
#[cfg(unix)]
mod channel;
mod disposable;
mod job;
mod layer;
#[cfg(target_os = "linux")]
mod linux;
mod proxy;
pub mod scratch;
#[cfg(any(target_os = "macos", all(unix, test)))]
mod seatbelt;
mod streams;
mod temp_output;
mod toolchain;
mod unconfined;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod unsupported;
mod view;

pub use apparmor::apparmor_profile;
pub use job::{Address, ExceededLimit, Job, JobExit, Limits, Refusal, SandboxLevel};
pub use layer::{Change, Changes, Layer};
#[cfg(target_os = "linux")]
pub use linux::supervisor::Sandbox;
pub use proxy::{ConnectPolicy, Upstream};
#[cfg(target_os = "macos")]
pub use seatbelt::Sandbox;
pub use streams::{Captured, Handle, Streams};
pub use temp_output::TempOutput;
pub use toolchain::{Toolchain, Unrunnable};
pub use unconfined::run_unconfined;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub use unsupported::Sandbox;
pub use view::View;

/// Does the whole work of a helper process, if `argument`, the program's first, asks for one. It must be called
/// before any thread is started.
pub fn run_helper(argument: &std::ffi::OsStr) -> Option<std::io::Result<()>> {
    match argument.to_str()? {
        #[cfg(target_os = "linux")]
        linux::supervisor::HELPER => Some(linux::supervisor::help(linux::Isolation::Namespaces)),
        #[cfg(target_os = "linux")]
        linux::supervisor::BROKER_HELPER => Some(linux::supervisor::help(linux::Isolation::Broker)),
        #[cfg(unix)]
        scratch::reaper::REAPER => Some(scratch::reaper::keep()),
        _ => None,
    }
}
