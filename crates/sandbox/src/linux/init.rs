//! The first process of a sandbox. When it ends, the kernel ends every other.

use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::{Duration, Instant};

use landlock::RulesetCreated;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{DumpableBehavior, Pid, PidfdFlags, Resource, Rlimit, Signal, WaitOptions};
use rustix::thread::{CapabilitySet, CapabilitySets};
use skillhold_model::{Code, Error, Result};

use super::mounts::RootMount;
use super::network;
use super::protocol::{Order, SandboxReport};
use super::syscall_broker::{self, SyscallBroker};
use super::{failed, failed_for_namespaces, filter, resource_monitor, rights, sys};
use crate::view::{COMMON, SOCKETS_BY_PATH, ViewLayer};
use crate::{ExceededLimit, Job, JobExit, Limits, channel};

const BETWEEN_COUNTS: Duration = Duration::from_millis(100);
/// How long a program has to clean up after `SIGTERM`.
const GRACE: Duration = Duration::from_secs(2);

pub(super) fn live(channel: &UnixStream, landlock: u32) -> Result<()> {
    // With no terminal and no process group in common, the program can signal nobody outside.
    rustix::process::setsid().map_err(failed("leave the terminal"))?;
    network::raise_loopback().map_err(failed_for_namespaces("set up its network"))?;
    let mut root = RootMount::new().map_err(failed_for_namespaces("mount the system's files"))?;

    let (Order::Start(job, listeners), streams) = channel::receive(channel)? else { return Ok(()) };
    if landlock < SOCKETS_BY_PATH && job.view.layers.values().any(|layer| *layer == ViewLayer::Socket) {
        let message = format!(
            "opening one Unix socket and no other takes version {SOCKETS_BY_PATH} of Landlock, \
             and the kernel has {landlock}"
        );
        return Err(Error::new(Code::NoSandbox, message).hint("use a newer kernel, or take that permission away"));
    }
    let processes = root.add_processes(job.sees_processes).map_err(failed_for_namespaces("mount /proc"))?;
    root.add_scratch(job.limits.memory).map_err(failed("make its scratch folder"))?;
    root.add(&job.view).map_err(failed("mount"))?;
    root.enter().map_err(failed("enter its root"))?;
    let ruleset = rights::ruleset(&job.view, &streams, landlock).map_err(failed("set up Landlock"))?;
    let listeners = listeners.iter().map(listen).collect::<io::Result<Vec<_>>>().map_err(failed("open its proxy"))?;
    restrict_self(job.limits).map_err(failed("drop its privileges"))?;
    channel::send(channel, &SandboxReport::Confined { landlock }, &Vec::from_iter(listeners.iter().map(AsFd::as_fd)))?;
    if job.command.is_empty() {
        return Ok(());
    }

    let brokered = rights::brokered(&job.view);
    // Capabilities, Landlock and seccomp bind a thread and what it starts, so this one stays free of them.
    let start = || start(channel, &job, streams, ruleset, landlock >= SOCKETS_BY_PATH, !brokered.is_empty());
    let started = std::thread::scope(|threads| threads.spawn(start).join());
    let (program, listener) = started.map_err(|_| failed("start")("a thread has panicked"))??;
    let mut broker = listener.map(|listener| SyscallBroker::new(listener, &job.view, brokered));
    let ended = ProcessMonitor { channel, processes, program, limits: job.limits }.until_it_ends(broker.as_mut());
    end_all();
    let refused = broker.map(|broker| broker.refused).unwrap_or_default();
    Ok(channel::send(channel, &SandboxReport::Ended(JobExit { refused, discarded: discarded(&job), ..ended? }), &[])?)
}

fn listen(address: &std::net::SocketAddr) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address)?;
    listener.set_nonblocking(true).map(|()| listener)
}

fn keep_only(kept: CapabilitySet) -> rustix::io::Result<()> {
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    rustix::thread::set_capabilities(None, sets)
}

fn restrict_self(limits: Limits) -> rustix::io::Result<()> {
    let wanted = [(Resource::Data, limits.memory), (Resource::Nproc, limits.tasks), (Resource::Core, Some(0))];
    for (resource, most) in wanted.into_iter().filter(|(_, most)| most.is_some()) {
        let most = rustix::process::getrlimit(resource).maximum.into_iter().chain(most).min();
        rustix::process::setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // With this, even root regains no capability by `exec`.
    rustix::thread::set_no_new_privs(true)?;
    // The broker reads its callers' arguments. And a process with fewer capabilities cannot slow this one down.
    keep_only(CapabilitySet::SYS_PTRACE)
}

/// Confines this thread, and once told to, starts the program from it. Returns its id, and the broker's listener.
fn start(
    channel: &UnixStream,
    job: &Job,
    streams: Vec<OwnedFd>,
    ruleset: RulesetCreated,
    unix_sockets: bool,
    brokered: bool,
) -> Result<(Pid, Option<OwnedFd>)> {
    keep_only(CapabilitySet::empty()).map_err(failed("drop its privileges"))?;
    ruleset.restrict_self().map_err(failed("turn Landlock on"))?;
    let mut filter = filter::program(unix_sockets, if brokered { syscall_broker::CALLS } else { &[] });
    let listener = sys::install_filter(&mut filter, brokered).map_err(failed("turn seccomp on"))?;

    let mut command = job.launcher(streams.try_into().map_err(|_| failed("start")("it was given no streams"))?);
    let (Order::Go, _) = channel::receive(channel)? else { return Err(failed("start")("it was not told to")) };
    let started = command.process_group(0).spawn();
    let step = format!("start {}", command.get_program().display());
    Ok((Pid::from_child(&started.map_err(failed(&step))?), listener))
}

struct ProcessMonitor<'a> {
    channel: &'a UnixStream,
    /// The sandbox's own `/proc`.
    processes: OwnedFd,
    program: Pid,
    limits: Limits,
}

impl ProcessMonitor<'_> {
    fn until_it_ends(&self, mut broker: Option<&mut SyscallBroker>) -> io::Result<JobExit> {
        let exit = rustix::process::pidfd_open(self.program, PidfdFlags::empty())?;
        let start = Instant::now();
        let mut counted = Instant::now();
        let mut terminated = None;
        loop {
            while let Some((id, status)) = rustix::process::wait(WaitOptions::NOHANG)? {
                if id == self.program {
                    return Ok(JobExit::with(status.exit_status(), status.terminating_signal()));
                }
            }
            if self.limits.time.is_some_and(|limit| start.elapsed() > limit) {
                return Ok(JobExit::past(ExceededLimit::Time));
            }
            if terminated.is_some_and(|at: Instant| at.elapsed() > GRACE) {
                return Ok(JobExit::with(None, Some(Signal::TERM.as_raw())));
            }
            if self.limits.tasks.is_some() && counted.elapsed() > BETWEEN_COUNTS {
                if let Some(excess) = resource_monitor::excess(&self.processes, self.limits)? {
                    return Ok(JobExit::past(excess));
                }
                counted = Instant::now();
            }

            let calls = broker.as_ref().map_or(exit.as_fd(), |broker| broker.listener.as_fd());
            let mut waits =
                [self.channel.as_fd(), calls, exit.as_fd()].map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN));
            rustix::event::poll(&mut waits, Timespec::try_from(BETWEEN_COUNTS).ok().as_ref()).ok();
            let [order, call, _] = waits.map(|wait| wait.revents());
            // The supervisor's end closes when it is killed, and then this fails.
            if !order.is_empty()
                && let (Order::Signal(signal), _) = channel::receive(self.channel)?
            {
                Signal::from_named_raw(signal).map(|signal| rustix::process::kill_process_group(self.program, signal));
                // Any other signal is the program's to take as it likes.
                terminated = terminated.or((signal == Signal::TERM.as_raw()).then(Instant::now));
            }
            // A call fails here only when its caller has just been killed.
            broker.as_mut().filter(|_| call.contains(PollFlags::IN)).map(|broker| broker.serve(&self.processes));
        }
    }
}

/// Kills every other process of the sandbox, and waits until all are gone.
fn end_all() {
    // To `kill`, the group -1 is everyone.
    while rustix::process::kill_process_group(Pid::INIT, Signal::KILL).is_ok() {
        rustix::process::wait(WaitOptions::empty()).ok();
    }
}

fn discarded(job: &Job) -> Vec<String> {
    let named = job.command.iter().filter_map(|word| word.to_str()?.rsplit('=').next());
    let is_scratch =
        |path: &Path| COMMON.iter().any(|common| path.starts_with(common)) && job.view.over(path).is_none();
    let is_left = |word: &&str| is_scratch(Path::new(word)) && !COMMON.contains(word) && Path::new(word).exists();
    named.filter(is_left).map(str::to_owned).collect()
}
