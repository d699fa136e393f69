//! The sandbox on macOS: `sandbox-exec` with a profile made from the view, and the proxy on a loopback port.
//!
//! No profile is trusted until a self-test on this machine has seen one hold.

mod profile;
mod self_test;

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillhold_model::Result;

use crate::proxy::{self, Proxy};
use crate::unconfined::run_child;
use crate::view::ViewLayer;
use crate::{Captured, ConnectPolicy, Job, JobExit, SandboxLevel, Streams};

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// A sandbox that has passed its self-test.
#[derive(Debug)]
#[cfg_attr(target_os = "linux", allow(unreachable_pub, dead_code, reason = "on Linux only its tests are built"))]
pub struct Sandbox(());

#[cfg_attr(target_os = "linux", allow(unreachable_pub, dead_code, reason = "on Linux only its tests are built"))]
impl Sandbox {
    pub const WATCHES: bool = false;

    pub fn start(_binary: &Path) -> Result<Self> {
        self_test::run(Path::new(SANDBOX_EXEC)).map(Self)
    }

    pub fn level(binary: &Path) -> SandboxLevel {
        Self::start(binary).map_or_else(Into::into, |_| SandboxLevel::Seatbelt)
    }

    /// Runs `job` to its end. Its program starts only once `commit` has succeeded.
    pub fn run(
        self,
        mut job: Job,
        streams: &Streams,
        policy: Arc<dyn ConnectPolicy>,
        commit: impl FnOnce() -> Result<()>,
        _on_unreachable: impl Fn(u16),
    ) -> Result<(JobExit, Captured)> {
        let (_scratch, scratch) = scratch_folder()?;
        let listener = listen()?;
        job.view.write(&scratch);
        let home = if job.view.shows(job.view.home()) { job.view.home() } else { &scratch };
        let ours = [("HOME", home.into()), ("TMPDIR", scratch.as_path().into())];
        let ours = Vec::from_iter(ours.into_iter().chain(proxy::variables(listener.local_addr()?, "")));
        job.variables.extend(ours.into_iter().map(|(name, value)| (name.into(), value)));
        let job = confined(Path::new(SANDBOX_EXEC), job, listener.local_addr()?.port())?;
        commit()?;
        let proxy = Proxy::new(policy);
        // On macOS a connection inherits that its listener does not block.
        let serve = || {
            listener.accept().and_then(|(client, _)| client.set_nonblocking(false).map(|()| proxy.serve(client, None)))
        };
        run_child(&job, streams, true, || while serve().is_ok() {})
    }
}

/// With its real path, since rules match no other: `/var` and `/tmp` are links into `/private`.
fn scratch_folder() -> Result<(tempfile::TempDir, PathBuf)> {
    let scratch = skillhold_os::modes::private_temp_dir("skillhold-run-")?;
    let real = fs_err::canonicalize(scratch.path())?;
    Ok((scratch, real))
}

fn listen() -> Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// `job`, started by `launcher` under the profile of its view.
fn confined(launcher: &Path, mut job: Job, proxy_port: u16) -> Result<Job> {
    let mut view = job.view.with_no_private_layer().settled();
    // A script whose line ends would be fixed on Linux runs as it is.
    view.layers
        .retain(|path, layer| !matches!(layer, ViewLayer::Text(_)) || !job.command.iter().any(|word| path == word));
    let profile = profile::profile(&view, proxy_port, job.sees_processes)?;
    let words: [OsString; 4] = [launcher.into(), "-p".into(), profile.into(), "--".into()];
    job.command.splice(..0, words);
    Ok(job)
}
