//! Runs a program with no sandbox, for a user who has asked for just that.

use std::io::{self, IsTerminal};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use skillhold_model::Result;

use crate::{Captured, ExceededLimit, Job, JobExit, Streams};

/// The program of `job` has all the user's rights. Only its time is limited.
pub fn run_unconfined(job: &Job, streams: &Streams) -> Result<(JobExit, Captured)> {
    let (descriptors, readers) = streams.open()?;
    // In a group of its own it could not read a terminal.
    let is_group = !descriptors[0].is_terminal();
    let mut command = job.launcher(descriptors);
    if is_group {
        command.process_group(0);
    }
    let kill = if is_group { rustix::process::kill_process_group } else { rustix::process::kill_process };
    streams.begin()?;
    let mut child = command.spawn()?;
    // It holds the pipes' other ends, whose closing the readers wait for.
    drop(command);
    let start = Instant::now();
    let ended = loop {
        if let Some(status) = child.try_wait()? {
            break JobExit::with(status.code(), status.signal());
        }
        if job.limits.time.is_some_and(|limit| start.elapsed() > limit) {
            kill(Pid::from_child(&child), Signal::KILL).map_err(io::Error::from).and_then(|()| child.wait())?;
            break JobExit::past(ExceededLimit::Time);
        }
        let signal = streams.take_signal().and_then(Signal::from_named_raw);
        signal.map(|signal| kill(Pid::from_child(&child), signal));
        std::thread::sleep(Duration::from_millis(2));
    };
    Ok((ended, readers.finish()))
}
