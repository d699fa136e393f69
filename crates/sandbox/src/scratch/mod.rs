//! A scratch folder, a loopback listener, and a place to start programs that do not outlive it.
//!
//! On Unix a reaper, which is this binary run again, owns them. Being another process, it can enter a network
//! namespace, and it cleans up when we are killed. Elsewhere the programs are plain children.

mod plain;
#[cfg(unix)]
pub(crate) mod reaper;

use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skillhold_os::environment::Variables;

use crate::Handle;

const POLL_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    pub program: OsString,
    pub arguments: Vec<String>,
    /// All of its environment.
    pub variables: Vec<(OsString, OsString)>,
    pub folder: OsString,
}

impl Launch {
    fn command(self, [stdin, stdout, stderr]: [Handle; 3]) -> Command {
        let mut command = Command::new(self.program);
        command.args(self.arguments).env_clear().envs(self.variables).current_dir(self.folder);
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        command
    }
}

/// Runs one program at a time.
pub trait Starter: std::fmt::Debug + Send + Sync {
    fn start(&self, launch: Launch, streams: [Handle; 3]) -> io::Result<()>;

    /// Ends all that the program has started. Returns its exit code, and whether it had to be stopped after `limit`.
    fn wait(&self, limit: Duration) -> io::Result<(Option<i32>, bool)>;
}

#[derive(Debug)]
pub struct Scratch {
    pub folder: PathBuf,
    pub listener: TcpListener,
    /// Whether loopback is the only network of what starts here.
    pub is_isolated: bool,
    pub starter: Box<dyn Starter>,
}

impl Scratch {
    /// With `isolate`, it has a network of its own if the system allows that. `binary` is this program.
    pub fn open(binary: &Path, environment: &Variables, isolate: bool) -> io::Result<Self> {
        #[cfg(unix)]
        if !skillhold_os::is_portable() {
            return reaper::open(binary, environment, isolate && cfg!(target_os = "linux"));
        }
        #[cfg(windows)]
        let _ = (binary, environment, isolate);
        plain::open()
    }
}

fn folder_and_listener() -> io::Result<(tempfile::TempDir, TcpListener)> {
    let folder = skillhold_os::modes::private_temp_dir("skillhold-probe-")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .map_err(|cause| io::Error::other(format!("nothing may listen on loopback here: {cause}")))?;
    Ok((folder, listener))
}
