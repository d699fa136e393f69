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
mod unconfined;
mod view;
mod warden;

pub use job::{Address, Ended, Excess, Job, Limits, Variables};
pub use proxy::{Doorman, Upstream};
pub use streams::{Captured, Streams};
pub use toolchain::{Toolchain, Unrunnable};
pub use unconfined::run_unconfined;
pub use view::View;
pub use warden::{HELPER, Level, Sandbox, help};
