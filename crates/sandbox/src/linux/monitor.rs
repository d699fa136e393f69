//! Watches a running program: its limits, the supervisor's orders, and what it leaves running.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, PidfdFlags, Signal, WaitOptions};

use super::Isolation;
use super::broker::SharedBroker;
use super::processes::Processes;
use super::protocol::{Order, SandboxReport};
use crate::{ExceededLimit, JobExit, Limits, channel};

const BETWEEN_COUNTS: Duration = Duration::from_millis(100);
/// How long a program has to clean up after `SIGTERM`.
const GRACE: Duration = Duration::from_secs(2);
/// How long a program may go on after a write to the project was refused. Some wait for an answer that never comes.
const AFTER_REFUSAL: Duration = Duration::from_secs(5);
/// How long what a program leaves running has to end by itself, or to show that it is a server.
const AFTER_EXIT: Duration = Duration::from_millis(300);
const BETWEEN_PORT_CHECKS: Duration = Duration::from_secs(2);
const BETWEEN_BACKGROUND_COUNTS: Duration = Duration::from_secs(1);

pub(super) struct Monitor<'a> {
    pub channel: &'a UnixStream,
    pub processes: &'a Processes,
    pub broker: &'a SharedBroker,
    pub isolation: Isolation,
    pub limits: Limits,
}

/// Says when an interval has passed once more.
struct Every(Duration, Instant);

impl Every {
    fn new(interval: Duration) -> Self {
        Self(interval, Instant::now())
    }

    fn is_due(&mut self) -> bool {
        let is_due = self.1.elapsed() > self.0;
        if is_due {
            self.1 = Instant::now();
        }
        is_due
    }
}

impl Monitor<'_> {
    pub(super) fn until_it_ends(&self, program: Pid) -> io::Result<JobExit> {
        let exit = rustix::process::pidfd_open(program, PidfdFlags::empty())?;
        let start = Instant::now();
        let mut counts = Every::new(BETWEEN_COUNTS);
        let mut port_checks = Every::new(BETWEEN_PORT_CHECKS);
        let mut ports = PortWatch::default();
        let mut terminated = None;
        loop {
            while let Some((id, status)) = rustix::process::wait(WaitOptions::NOHANG)? {
                if id == program {
                    return Ok(JobExit::with(status.exit_status(), status.terminating_signal()));
                }
            }
            if self.limits.time.is_some_and(|limit| start.elapsed() > limit) {
                return Ok(JobExit::past(ExceededLimit::Time));
            }
            if terminated.is_some_and(|at: Instant| at.elapsed() > GRACE) {
                return Ok(JobExit::with(None, Some(Signal::TERM.as_raw())));
            }
            if counts.is_due() {
                if let Some(excess) = self.excess() {
                    return Ok(JobExit::past(excess));
                }
                if self.broker.lock().blocked_since.is_some_and(|since| since.elapsed() > AFTER_REFUSAL) {
                    return Ok(JobExit { was_cut_short: true, ..JobExit::default() });
                }
            }
            if self.isolation == Isolation::Namespaces && port_checks.is_due() {
                for port in ports.newly_idle(self.processes) {
                    channel::send(self.channel, &SandboxReport::Unreachable(port), &[])?;
                }
            }

            let mut waits =
                [self.channel.as_fd(), exit.as_fd()].map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN));
            rustix::event::poll(&mut waits, Timespec::try_from(BETWEEN_COUNTS).ok().as_ref()).ok();
            let [order, _] = waits.map(|wait| wait.revents());
            // The supervisor's end closes when it is killed, and then this fails.
            if !order.is_empty()
                && let (Order::Signal(signal), _) = channel::receive(self.channel)?
            {
                Signal::from_named_raw(signal).map(|signal| rustix::process::kill_process_group(program, signal));
                // Any other signal is the program's to take as it likes.
                terminated = terminated.or((signal == Signal::TERM.as_raw()).then(Instant::now));
            }
        }
    }

    fn excess(&self) -> Option<ExceededLimit> {
        self.limits.tasks.and_then(|_| self.processes.excess(self.limits))
    }

    /// A script that has stopped a program does not mean that program's children to go on, as `npm run` leaves them.
    pub(super) fn end_dismissed(&self) {
        let dismissed = std::mem::take(&mut self.broker.lock().dismissed);
        if dismissed.is_empty() || !self.has_leftovers() {
            return;
        }
        let left = self.processes.inside().into_iter().filter(|process| dismissed.contains(&process.id));
        for process in left.filter_map(|process| Pid::from_raw(process.id as i32)) {
            rustix::process::kill_process(process, Signal::KILL).ok();
        }
    }

    /// Whether any process outlives the program by more than a moment.
    pub(super) fn has_leftovers(&self) -> bool {
        is_left_after(AFTER_EXIT)
    }

    /// The ports on which its processes listen.
    pub(super) fn ports(&self) -> BTreeSet<u16> {
        match self.isolation {
            Isolation::Namespaces => self.processes.ports().into_keys().collect(),
            Isolation::Broker => self.broker.lock().sockets.ports(&self.processes.sockets()),
        }
    }

    /// Lets what is left run until it ends, passes a limit other than time, or `record` is deleted.
    pub(super) fn in_the_background(&self, record: &std::fs::File) {
        let mut counts = Every::new(BETWEEN_BACKGROUND_COUNTS);
        while is_left_after(BETWEEN_COUNTS) {
            if !record.metadata().is_ok_and(|found| found.nlink() > 0) || counts.is_due() && self.excess().is_some() {
                self.processes.signal_all(Signal::TERM);
                is_left_after(GRACE);
                return;
            }
        }
    }
}

fn is_left_after(wait: Duration) -> bool {
    let start = Instant::now();
    while Processes::any_is_left() {
        if start.elapsed() > wait {
            return true;
        }
        // Most leftovers end within a millisecond or two.
        std::thread::sleep((start.elapsed() / 2).clamp(Duration::from_micros(200), BETWEEN_COUNTS));
    }
    false
}

/// Finds servers on the sandbox's own loopback that nothing inside uses, and so wait for someone outside.
#[derive(Default)]
struct PortWatch {
    idle: BTreeSet<u16>,
    settled: BTreeSet<u16>,
}

impl PortWatch {
    /// The ports that have now been idle at two checks.
    fn newly_idle(&mut self, processes: &Processes) -> Vec<u16> {
        let mut found = Vec::new();
        for (port, is_used) in processes.ports() {
            if is_used {
                self.settled.insert(port);
            } else if !self.idle.insert(port) && self.settled.insert(port) {
                found.push(port);
            }
        }
        found
    }
}
