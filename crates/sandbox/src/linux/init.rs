//! The first process of a sandbox. It confines the program, starts it, and ends all that it leaves.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use landlock::RulesetCreated;
use rustix::process::{DumpableBehavior, Pid, Resource, Rlimit};
use rustix::thread::{CapabilitySet, CapabilitySets};
use skillhold_model::Result;

use super::broker::{self, SharedBroker, Sockets};
use super::monitor::Monitor;
use super::mounts::RootMount;
use super::processes::Processes;
use super::protocol::{Order, SandboxReport};
use super::surroundings::Surroundings;
use super::{Isolation, failed, filter, network, rights, sys};
use crate::disposable::is_disposable;
use crate::view::SOCKETS_BY_PATH;
use crate::{Job, JobExit, Limits, Refusal, channel};

pub(super) fn live(channel: &UnixStream, isolation: Isolation, landlock: u32) -> Result<()> {
    // With no terminal and no process group in common, the program can signal nobody outside.
    rustix::process::setsid().map_err(failed("leave the terminal"))?;
    let root = match isolation {
        Isolation::Namespaces => {
            network::raise_loopback().map_err(failed("set up its network"))?;
            Some(RootMount::new().map_err(failed("mount the system's files"))?)
        }
        Isolation::Broker => None,
    };

    let (Order::Start(mut job, addresses), streams) = channel::receive(channel)? else { return Ok(()) };
    let (surroundings, processes) = match root {
        Some(root) => Surroundings::mounted(root, &mut job)?,
        None => Surroundings::on_the_machine(&mut job)?,
    };
    let ruleset = rights::ruleset(&job, isolation, &streams, landlock).map_err(failed("set up Landlock"))?;
    let (listeners, doors) = listen(&addresses, isolation).map_err(failed("open its proxy"))?;
    restrict_self(job.limits, isolation, &processes).map_err(failed("drop its privileges"))?;
    channel::send(channel, &SandboxReport::Confined { landlock }, &Vec::from_iter(listeners.iter().map(AsFd::as_fd)))?;
    drop(listeners);
    if job.command.is_empty() {
        return Ok(());
    }

    let processes = Arc::new(processes);
    let sockets = Sockets::new(job.background_record.is_some(), doors);
    let broker = SharedBroker::new(&job, isolation, Arc::clone(&processes), sockets);
    let (give_listener, listener) = mpsc::channel();
    let serving = broker.clone();
    let serve = move || listener.recv().map(|listener| serving.serve(listener));
    std::thread::Builder::new().spawn(serve).map_err(failed("start its broker"))?;
    // Capabilities, Landlock and seccomp bind a thread and what it starts, so this one stays free of them.
    let start = || {
        confine_thread(ruleset, isolation, landlock)?.map(|listener| give_listener.send(listener));
        start(channel, &job, isolation, streams)
    };
    let started = std::thread::scope(|threads| threads.spawn(start).join());
    let program = started.map_err(|_| failed("start")("a thread has panicked"))??;

    let monitor = Monitor { channel, processes: &processes, broker: &broker, isolation, limits: job.limits };
    let outcome = see_through(&monitor, program, &job, &surroundings);
    processes.end_all();
    if outcome.is_err() {
        // Nobody is left to deliver them.
        remove_all(&broker.lock().temporary());
    }
    Ok(outcome?)
}

/// Waits for the program, reports on it, and stays with what it may leave running.
fn see_through(monitor: &Monitor<'_>, program: Pid, job: &Job, surroundings: &Surroundings) -> io::Result<()> {
    let mut exit = monitor.until_it_ends(program)?;
    monitor.end_dismissed();
    let has_ended_by_itself = exit.excess.is_none() && !exit.was_cut_short && exit.code < 128;
    let has_leftovers = if has_ended_by_itself { monitor.has_leftovers() } else { Processes::any_is_left() };
    let mut record = None;
    if has_leftovers {
        let ports = monitor.ports();
        exit.leftovers = monitor.processes.inside().into_iter().map(|process| process.name).collect();
        match job.background_record.as_deref().filter(|_| has_ended_by_itself) {
            Some(path) => (record, exit.background) = (Some(hold_record(path)?), Some(ports)),
            None if job.background_record.is_none() => exit.refused.extend(ports.into_iter().map(Refusal::Listen)),
            None => {}
        }
    }
    if record.is_none() {
        monitor.processes.end_all();
    }
    report(monitor, exit, job, surroundings)?;
    if let Some(record) = record {
        monitor.in_the_background(&record);
        monitor.processes.end_all();
    }
    Ok(())
}

fn report(monitor: &Monitor<'_>, mut exit: JobExit, job: &Job, surroundings: &Surroundings) -> io::Result<()> {
    let mut broker = monitor.broker.lock();
    // The supervisor is about to go, and anyone could take its ports.
    broker.sockets.doors.clear();
    exit.refused.append(&mut broker.refused);
    exit.refused.extend(surroundings.left_at_home(&job.view).into_iter().map(Refusal::Discarded));
    exit.excess = exit.excess.or(surroundings.excess());
    let temporary = [broker.temporary(), surroundings.left_in_temporary_folders(job)].concat();
    let is_litter = |path: &PathBuf| {
        is_disposable(path, &job.project) || path.is_symlink() || path.exists() && !(path.is_file() || path.is_dir())
    };
    let (litter, temporary): (Vec<_>, Vec<_>) = temporary.into_iter().partition(is_litter);
    if exit.background.is_none() {
        remove_all(&litter);
    }
    // Whoever closes a mount last pays for taking it apart, so the supervisor gets none that it does not need.
    let mounts = if temporary.is_empty() && !surroundings.has_changes() { Vec::new() } else { surroundings.mounts() };
    let temporary = temporary.into_iter().map(Into::into).collect();
    channel::send(monitor.channel, &SandboxReport::Ended(Box::new(exit), temporary), &mounts)
}

fn remove_all(paths: &[PathBuf]) {
    paths.iter().for_each(|path| drop(skillhold_store::disk::remove(path)));
}

fn hold_record(path: &Path) -> io::Result<std::fs::File> {
    path.parent().map_or(Ok(()), skillhold_os::modes::create_private_dirs)?;
    let record = skillhold_os::modes::create_file(path, 0o600)?.into_file();
    record.lock().map(|()| record)
}

/// With no network of its own, the sandbox takes any free ports, and the broker leads each address to its port.
fn listen(
    addresses: &[SocketAddr],
    isolation: Isolation,
) -> io::Result<(Vec<TcpListener>, BTreeMap<SocketAddr, SocketAddr>)> {
    let mut listeners = Vec::new();
    let mut doors = BTreeMap::new();
    for address in addresses {
        let real = if isolation == Isolation::Namespaces { *address } else { (Ipv4Addr::LOCALHOST, 0).into() };
        let listener = TcpListener::bind(real)?;
        listener.set_nonblocking(true)?;
        doors.insert(*address, listener.local_addr()?);
        listeners.push(listener);
    }
    Ok((listeners, doors))
}

fn keep_only(kept: CapabilitySet) -> rustix::io::Result<()> {
    let kept = kept & rustix::thread::capabilities(None)?.permitted;
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    rustix::thread::set_capabilities(None, sets)
}

fn restrict_self(limits: Limits, isolation: Isolation, processes: &Processes) -> rustix::io::Result<()> {
    // With no user namespace, the kernel counts all of the user's tasks, which are at most all of the machine's.
    let of_machine = || processes.read("loadavg")?.split(['/', ' ']).nth(4)?.parse::<u64>().ok();
    let others = if isolation == Isolation::Broker { of_machine() } else { Some(0) };
    // These are a little wider than the monitor's, which can say what it has ended a program for.
    let tasks = limits.tasks.zip(others).map(|(own, others)| 2 * (own + others));
    let memory = limits.memory.map(|bytes| bytes + bytes / 8);
    let wanted = [(Resource::Data, memory), (Resource::Nproc, tasks), (Resource::Core, Some(0))];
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

/// Returns where the calls for the broker arrive.
fn confine_thread(ruleset: RulesetCreated, isolation: Isolation, landlock: u32) -> Result<Option<OwnedFd>> {
    keep_only(CapabilitySet::empty()).map_err(failed("drop its privileges"))?;
    ruleset.restrict_self().map_err(failed("turn Landlock on"))?;
    let checks_sockets = landlock < SOCKETS_BY_PATH;
    let handed = broker::calls(isolation, checks_sockets);
    match sys::install_filter(&mut filter::program(isolation, checks_sockets, &handed), true) {
        // A process has one listener at most, and WSL or a container may have taken it. The mounts hold without ours.
        Err(cause) if cause.kind() == io::ErrorKind::ResourceBusy && isolation == Isolation::Namespaces => {
            sys::install_filter(&mut filter::program(isolation, checks_sockets, &[]), false)
        }
        installed => installed,
    }
    .map_err(failed("turn seccomp on"))
}

/// Once told to, starts the program from this thread.
fn start(channel: &UnixStream, job: &Job, isolation: Isolation, streams: Vec<OwnedFd>) -> Result<Pid> {
    let mut command = job.launcher(streams.try_into().map_err(|_| failed("start")("it was given no streams"))?);
    match isolation {
        Isolation::Namespaces => drop(command.process_group(0)),
        // In our session it could join our process group, and signal that.
        Isolation::Broker => sys::start_in_own_session(&mut command),
    }
    let (Order::Go, _) = channel::receive(channel)? else { return Err(failed("start")("it was not told to")) };
    let step = format!("start {}", command.get_program().display());
    Ok(Pid::from_child(&command.spawn().map_err(failed(&step))?))
}
