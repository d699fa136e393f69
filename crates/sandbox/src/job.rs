//! What is asked of a sandbox, and what it answers.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skillhold_model::Error;

use crate::{Handle, View};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Job {
    /// The program and its arguments. With none, the sandbox is only set up.
    pub command: Vec<OsString>,
    /// All of its environment, but for what points to the scratch folder and the proxy.
    pub variables: Vec<(OsString, OsString)>,
    pub folder: PathBuf,
    pub view: View,
    /// Whether `/proc` shows the machine's processes, and not only its own.
    pub sees_processes: bool,
    pub limits: Limits,
}

impl Job {
    /// What starts its program, with these as its three standard streams.
    pub(crate) fn launcher(&self, [stdin, stdout, stderr]: [Handle; 3]) -> Command {
        let mut words = self.command.iter();
        let mut command = Command::new(words.next().cloned().unwrap_or_default());
        command.args(words).env_clear().envs(self.variables.iter().cloned()).current_dir(&self.folder);
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        command
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Limits {
    pub time: Option<Duration>,
    /// In bytes.
    pub memory: Option<u64>,
    /// Processes and threads.
    pub tasks: Option<u64>,
}

/// The limit that ended a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExceededLimit {
    Time,
    Memory,
    Processes,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct JobExit {
    /// As a shell gives it: 128 and the number of a signal that ended it.
    pub code: u8,
    pub excess: Option<ExceededLimit>,
    /// The locked paths that it tried to create or move.
    pub refused: BTreeSet<String>,
    /// The arguments that name a file which it left in its scratch folder.
    pub discarded: Vec<String>,
}

impl JobExit {
    /// `timeout`'s code for a command that ran out of time, and a shell's for one that was killed.
    pub(crate) fn past(excess: ExceededLimit) -> Self {
        Self { code: if excess == ExceededLimit::Time { 124 } else { 137 }, excess: Some(excess), ..Self::default() }
    }

    pub(crate) fn with(code: Option<i32>, signal: Option<i32>) -> Self {
        Self { code: code.or(signal.map(|signal| 128 + signal)).unwrap_or(255) as u8, ..Self::default() }
    }
}

/// A host in lower case, with no brackets, and a port.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    pub(crate) fn ip(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// What this machine can enforce.
#[derive(Debug, Serialize)]
#[serde(tag = "level", rename_all = "snake_case")]
pub enum SandboxLevel {
    Full {
        landlock: u32,
    },
    /// Unix sockets are all closed, and cannot be granted.
    NoSockets {
        landlock: u32,
    },
    /// On macOS, once its self-test has passed.
    Seatbelt,
    None {
        cause: String,
        #[serde(rename = "cure")]
        fix: Option<String>,
    },
}

impl From<Error> for SandboxLevel {
    fn from(error: Error) -> Self {
        Self::None { cause: error.message, fix: error.hint }
    }
}
