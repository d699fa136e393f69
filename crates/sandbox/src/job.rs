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

use crate::{Handle, Layer, TempOutput, View};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Job {
    /// The program and its arguments. With none, the sandbox is only set up.
    pub command: Vec<OsString>,
    /// All of its environment, but for what points to the scratch folder and the proxy.
    pub variables: Vec<(OsString, OsString)>,
    pub folder: PathBuf,
    /// The folder that it works for, which `view` may give a private layer.
    pub project: PathBuf,
    pub view: View,
    /// Entries of temporary folders that earlier runs left, and that it goes on with.
    pub earlier_output: BTreeSet<PathBuf>,
    /// Whether it does without that layer.
    pub writes_in_place: bool,
    /// Lets it listen on the machine's loopback, and leave processes running. If it leaves any, a file is made at this
    /// path. That is locked for as long as they run, and deleting it ends them.
    pub background_record: Option<PathBuf>,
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
    /// Whether it was ended since it went on after a write to the project was refused. Then it has no code.
    pub was_cut_short: bool,
    pub refused: BTreeSet<Refusal>,
    /// The names of the processes that outlived it.
    pub leftovers: BTreeSet<String>,
    /// If those go on in the background, the ports on which they listen. Otherwise they have been ended.
    pub background: Option<BTreeSet<u16>>,
    #[serde(skip)]
    pub layer: Option<Layer>,
    #[serde(skip)]
    pub temporary: Vec<TempOutput>,
}

/// Something that a program tried, and that the sandbox kept from it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Refusal {
    Read(#[serde(with = "lossy")] PathBuf),
    /// A change to what must exist.
    Write(#[serde(with = "lossy")] PathBuf),
    /// A write that makes its path if need be.
    Create(#[serde(with = "lossy")] PathBuf),
    /// A write to the private home folder, by its path in the real one.
    Discarded(#[serde(with = "lossy")] PathBuf),
    /// A write to or under this path, which has another owner or group and so cannot be copied to the private layer.
    Foreign(#[serde(with = "lossy")] PathBuf),
    Socket(#[serde(with = "lossy")] PathBuf),
    /// Of a program that it has made, where Landlock has no rule for that.
    Start(#[serde(with = "lossy")] PathBuf),
    Listen(u16),
    /// More at once than the usual limit.
    Memory,
}

impl Refusal {
    pub fn is_write(&self) -> bool {
        matches!(self, Self::Write(_) | Self::Create(_) | Self::Foreign(_))
    }
}

/// A program can try a path that is not UTF-8, and must be reported all the same.
mod lossy {
    use std::path::{Path, PathBuf};

    pub(super) fn serialize<S: serde::Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&path.to_string_lossy())
    }

    pub(super) fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        serde::Deserialize::deserialize(from)
    }
}

impl JobExit {
    /// Whether the program ended well and meant some processes to go on, which were ended.
    pub fn has_lost_leftovers(&self) -> bool {
        self.code == 0 && !self.was_cut_short && self.background.is_none() && !self.leftovers.is_empty()
    }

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
    /// Landlock and seccomp with no namespaces, for this cause.
    Basic {
        landlock: u32,
        cause: String,
        #[serde(rename = "cure")]
        fix: Option<String>,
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
