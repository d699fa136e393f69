//! Runs a program inside limits that the kernel holds, or not at all.
//!
//! A [`Job`] says what the program may see and reach. This crate knows nothing of skills, rules or
//! grants, and has the only unsafe code of the workspace. `docs/reference/sandbox.md` has the design.
//! It is internal: the stable surface is the command line and the stored formats.

pub mod channel;
mod job;
#[cfg(target_os = "linux")]
mod linux;
pub mod network;
pub mod programs;
mod proxy;
mod streams;
mod supervisor;
mod toolchain;
mod unconfined;
mod view;

pub use job::{Address, ExceededLimit, Job, JobExit, Limits, Variables};
pub use proxy::{ConnectPolicy, Upstream};
pub use streams::{Captured, Streams};
pub use supervisor::{HELPER, Sandbox, SandboxLevel, help};
pub use toolchain::{Toolchain, Unrunnable};
pub use unconfined::run_unconfined;
pub use view::View;
