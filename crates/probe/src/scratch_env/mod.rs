//! A scratch environment is a scratch folder, a loopback listener, and a place to start programs that cannot
//! outlive it.
//!
//! Its reaper is this binary run again. Being another process, it can enter a network namespace,
//! and it is still there to end the programs and delete the folder when we are killed.

mod reaper;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::net::{Shutdown, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillhold_model::OrLog;
use skillhold_sandbox::channel;

pub use self::reaper::keep;

/// The first argument that makes this binary a reaper.
pub const REAPER: &str = "__keeper";
/// The most that is read of what a program prints.
const MOST_OUTPUT: u64 = 256 << 20;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Launch {
    pub program: OsString,
    pub arguments: Vec<String>,
    /// All of its environment.
    pub variables: Vec<(OsString, OsString)>,
    pub folder: OsString,
}

#[derive(Serialize, Deserialize)]
enum Order {
    /// Comes first, and is answered with the folder and the listener.
    Open {
        isolate: bool,
    },
    /// Comes with the three standard streams, and is answered when the program and all that it
    /// started have ended: with its exit code, or with why it could not start.
    Start(Launch),
    Stop,
}

type Exit = Result<Option<i32>, String>;

#[derive(Debug)]
pub(crate) struct ProcessExit {
    /// `None` if it was killed.
    pub code: Option<i32>,
    pub timed_out: bool,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Debug)]
pub(crate) struct ScratchEnv {
    pub folder: PathBuf,
    pub listener: TcpListener,
    /// Whether loopback is the only network of what starts here.
    pub is_isolated: bool,
    reaper: Reaper,
}

/// The fields are dropped in this order: closing the channel ends the process, which is then waited for. Another
/// program's sandbox may refuse shutdown(2), and none refuses a close.
#[derive(Debug)]
struct Reaper {
    channel: UnixStream,
    _process: Awaited,
}

#[derive(Debug)]
struct Awaited(Child);

impl Drop for Awaited {
    fn drop(&mut self) {
        self.0.wait().or_log();
    }
}

impl ScratchEnv {
    /// With `isolate`, it has a network of its own if the system allows that.
    pub(crate) fn open(binary: &Path, environment: &BTreeMap<OsString, OsString>, isolate: bool) -> io::Result<Self> {
        let (channel, theirs) = UnixStream::pair()?;
        // In a group of its own, it outlives the Ctrl-C that it has to clean up after.
        let process = Command::new(binary)
            .arg(REAPER)
            .env_clear()
            .envs(environment.iter().filter(|(name, _)| *name == "TMPDIR"))
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let reaper = Reaper { channel, _process: Awaited(process) };
        channel::send(&reaper.channel, &Order::Open { isolate }, &[])?;
        let (opened, mut descriptors) = channel::receive::<Result<OsString, String>>(&reaper.channel)?;
        match (opened, descriptors.pop()) {
            (Ok(folder), Some(listener)) => {
                Ok(Self { folder: folder.into(), listener: listener.into(), is_isolated: isolate, reaper })
            }
            // A namespace that was half set up cannot be left, so this takes a new reaper.
            _ if isolate => Self::open(binary, environment, false),
            (opened, _) => Err(io::Error::other(opened.err().unwrap_or_default())),
        }
    }

    /// Runs a program to its end, or for `limit`. Its streams are files, since some hosts exit
    /// before a pipe has taken all that they print.
    pub(crate) fn run(&self, launch: Launch, input: &str, limit: Duration) -> io::Result<ProcessExit> {
        let file = || tempfile::tempfile_in(&self.folder);
        let mut stdin = file()?;
        let stdout = file()?;
        let stderr = file()?;
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        self.start(launch, [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()])?;
        let (code, timed_out) = self.wait(limit)?;
        Ok(ProcessExit { code, timed_out, stdout: contents(&stdout)?, stderr: contents(&stderr)? })
    }

    /// Starts a program that reads and prints lines of JSON.
    pub(crate) fn talk(&self, launch: Launch, limit: Duration) -> io::Result<RunningProgram<'_>> {
        let (ours, theirs) = UnixStream::pair()?;
        let stderr = tempfile::tempfile_in(&self.folder)?;
        ours.set_write_timeout(Some(limit))?;
        self.start(launch, [theirs.as_fd(), theirs.as_fd(), stderr.as_fd()])?;
        let lines = BufReader::new(ours.take(MOST_OUTPUT));
        Ok(RunningProgram { scratch: self, lines, stderr, deadline: Instant::now() + limit })
    }

    fn start(&self, launch: Launch, streams: [BorrowedFd<'_>; 3]) -> io::Result<()> {
        // Its arguments may hold a prompt.
        tracing::debug!(program = %launch.program.display(), isolated = self.is_isolated, "starting a host");
        channel::send(&self.reaper.channel, &Order::Start(launch), &streams)
    }

    /// The exit code, and whether the program had to be stopped after `limit`.
    fn wait(&self, limit: Duration) -> io::Result<(Option<i32>, bool)> {
        let timed_out = !channel::is_readable(&self.reaper.channel, limit)?;
        if timed_out {
            channel::send(&self.reaper.channel, &Order::Stop, &[])?;
        }
        let (exit, _) = channel::receive::<Exit>(&self.reaper.channel)?;
        Ok((exit.map_err(io::Error::other)?, timed_out))
    }
}

fn contents(mut file: &std::fs::File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MOST_OUTPUT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// A running program. [`RunningProgram::end`] must come before the next start.
#[derive(Debug)]
pub(crate) struct RunningProgram<'a> {
    scratch: &'a ScratchEnv,
    lines: BufReader<io::Take<UnixStream>>,
    stderr: std::fs::File,
    deadline: Instant,
}

impl RunningProgram<'_> {
    fn stream(&self) -> &UnixStream {
        self.lines.get_ref().get_ref()
    }

    /// A program that no longer listens will not answer either, which is how its caller finds out.
    pub(crate) fn say(&self, line: impl std::fmt::Display) {
        self.stream().write_all(format!("{line}\n").as_bytes()).ok();
    }

    pub(crate) fn close_input(&self) {
        self.stream().shutdown(Shutdown::Write).ok();
    }

    /// Waits for the program to end by itself, for at most `grace`, and then ends it.
    pub(crate) fn end(self, grace: Duration) -> io::Result<ProcessExit> {
        self.close_input();
        let left = self.deadline.saturating_duration_since(Instant::now());
        let (code, was_stopped) = self.scratch.wait(grace.min(left))?;
        let timed_out = was_stopped && Instant::now() >= self.deadline;
        Ok(ProcessExit { code, timed_out, stdout: String::new(), stderr: contents(&self.stderr)? })
    }
}

/// The lines of JSON that it prints, until it ends or its time does.
impl Iterator for RunningProgram<'_> {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let mut line = Vec::new();
        loop {
            let left = self.deadline.checked_duration_since(Instant::now())?;
            self.stream().set_read_timeout(Some(left)).ok()?;
            let arrived = self.lines.fill_buf().ok().filter(|arrived| !arrived.is_empty())?;
            let taken = arrived.split_inclusive(|byte| *byte == b'\n').next()?;
            line.extend_from_slice(taken);
            let length = taken.len();
            self.lines.consume(length);
            if line.ends_with(b"\n")
                && let Ok(value) = serde_json::from_slice(&std::mem::take(&mut line))
            {
                return Some(value);
            }
        }
    }
}
