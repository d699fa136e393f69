//! The process that owns a scratch environment. Its standard input is the channel, and when that closes it ends
//! whatever is running and deletes the folder.

use std::ffi::OsString;
use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};
use skillhold_model::OrLog;
use skillhold_os::environment::Variables;

use super::{Launch, POLL_INTERVAL, Scratch, Starter, folder_and_listener};
use crate::channel;

/// The first argument that makes this binary a reaper.
pub(crate) const REAPER: &str = "__keeper";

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

pub(super) fn open(binary: &Path, environment: &Variables, isolate: bool) -> io::Result<Scratch> {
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
        (Ok(folder), Some(listener)) => Ok(Scratch {
            folder: folder.into(),
            listener: listener.into(),
            is_isolated: isolate,
            starter: Box::new(reaper),
        }),
        // A namespace that was half set up cannot be left, so this takes a new reaper.
        _ if isolate => open(binary, environment, false),
        (opened, _) => Err(io::Error::other(opened.err().unwrap_or_default())),
    }
}

impl Starter for Reaper {
    fn start(&self, launch: Launch, streams: [OwnedFd; 3]) -> io::Result<()> {
        channel::send(&self.channel, &Order::Start(launch), &streams.each_ref().map(AsFd::as_fd))
    }

    fn wait(&self, limit: Duration) -> io::Result<(Option<i32>, bool)> {
        let timed_out = !channel::is_readable(&self.channel, limit)?;
        if timed_out {
            channel::send(&self.channel, &Order::Stop, &[])?;
        }
        let (exit, _) = channel::receive::<Exit>(&self.channel)?;
        Ok((exit.map_err(io::Error::other)?, timed_out))
    }
}

/// The whole life of a reaper. It must be called before any thread is started.
pub(crate) fn keep() -> io::Result<()> {
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (Order::Open { isolate }, _) = channel::receive(&channel)? else { return Ok(()) };
    let (folder, listener) = match set_up(isolate) {
        Ok(opened) => opened,
        Err(cause) => return channel::send(&channel, &Err::<(), _>(cause.to_string()), &[]),
    };
    let path = fs_err::canonicalize(folder.path())?.into_os_string();
    channel::send(&channel, &Ok::<_, String>(path), &[listener.as_fd()])?;
    drop(listener);
    loop {
        if let (Order::Start(launch), streams) = channel::receive(&channel)? {
            let exit: Exit = supervise(launch, streams, &channel).map_err(|cause| cause.to_string());
            channel::send(&channel, &exit, &[])?;
        }
    }
}

fn set_up(isolate: bool) -> io::Result<(tempfile::TempDir, TcpListener)> {
    if isolate {
        #[cfg(target_os = "linux")]
        crate::linux::network::keep_only_loopback()?;
    }
    // A program that leaves its group, as a daemon does, then becomes our child and not init's.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    folder_and_listener()
}

/// Runs a program until it ends or the channel has a message. Nothing that it started survives.
fn supervise(launch: Launch, streams: Vec<OwnedFd>, channel: &UnixStream) -> io::Result<Option<i32>> {
    let streams = streams.try_into().map_err(|_| io::ErrorKind::InvalidInput)?;
    let mut child = launch.command(streams).process_group(0).spawn()?;
    let code = loop {
        match child.try_wait() {
            Ok(Some(status)) => break status.code(),
            Ok(None) if matches!(channel::is_readable(channel, POLL_INTERVAL), Ok(false)) => {}
            _ => break None,
        }
    };
    rustix::process::kill_process_group(Pid::from_child(&child), Signal::KILL).ok();
    // Each child that dies hands us its own, until there are none to wait for.
    while let Ok(reaped) = rustix::process::wait(WaitOptions::NOHANG) {
        if reaped.is_none() {
            for child in children() {
                rustix::process::kill_process(child, Signal::KILL).ok();
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }
    Ok(code)
}

fn children() -> impl Iterator<Item = Pid> {
    let own = std::process::id().to_string();
    fs_err::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs_err::read(entry.path().join("stat")).ok()?;
        // `PID (NAME) STATE PARENT …`, where the name may hold anything.
        let is_ours = String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)? == own;
        is_ours.then_some(pid)
    })
}
