//! The sandbox of a system that has none, which refuses.

use std::path::Path;
use std::sync::Arc;

use skillhold_model::{Error, Result, err};

use crate::{Captured, ConnectPolicy, Job, JobExit, SandboxLevel, Streams};

#[derive(Debug)]
pub enum Sandbox {}

fn refusal() -> Error {
    err!(NoSandbox, "Skillhold cannot confine a script on this system, but only on Linux and macOS")
        .hint("let your agent run the script under its own permission prompt, or use WSL 2")
}

impl Sandbox {
    pub const WATCHES: bool = false;

    pub fn start(_binary: &Path) -> Result<Self> {
        Err(refusal())
    }

    pub fn level(_binary: &Path) -> SandboxLevel {
        refusal().into()
    }

    pub fn run(
        self,
        _: Job,
        _: &Streams,
        _: Arc<dyn ConnectPolicy>,
        _: impl FnOnce() -> Result<()>,
        _: impl Fn(u16),
    ) -> Result<(JobExit, Captured)> {
        match self {}
    }
}
