//! The process that owns a scratch environment. Its standard input is the channel, and when that closes it ends
//! whatever is running and deletes the folder.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions};
use skillhold_sandbox::{channel, network};

use super::{Exit, Launch, Order};

const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The whole life of a reaper. It must be called before any thread is started.
pub fn keep() -> io::Result<()> {
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (Order::Open { isolate }, _) = channel::receive(&channel)? else { return Ok(()) };
    let (folder, listener) = match open(isolate) {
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

fn open(isolate: bool) -> io::Result<(tempfile::TempDir, TcpListener)> {
    if isolate {
        network::keep_only_loopback()?;
    }
    // A program that leaves its group, as a daemon does, then becomes our child and not init's.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("skillhold-probe-").permissions(private).tempdir()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .map_err(|cause| io::Error::other(format!("nothing may listen on loopback here: {cause}")))?;
    Ok((folder, listener))
}

/// Runs a program until it ends or the channel has a message. Nothing that it started survives.
fn supervise(launch: Launch, streams: Vec<OwnedFd>, channel: &UnixStream) -> io::Result<Option<i32>> {
    let [stdin, stdout, stderr] = streams.try_into().map_err(|_| io::ErrorKind::InvalidInput)?;
    let mut child = Command::new(launch.program)
        .args(launch.arguments)
        .env_clear()
        .envs(launch.variables)
        .current_dir(launch.folder)
        .process_group(0)
        .stdin(stdin)
        .stdout(stdout)
        .stderr(stderr)
        .spawn()?;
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
