//! Runs a program as an ordinary child, with no sandbox of ours around it.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use skillhold_model::Result;
use skillhold_os::process::{ProcessTree, signal_of};

use crate::{Captured, ExceededLimit, Job, JobExit, Streams};

/// The program of `job` has all the user's rights. Only its time is limited.
pub fn run_unconfined(job: &Job, streams: &Streams) -> Result<(JobExit, Captured)> {
    run_child(job, streams, false, || ())
}

/// Calls `meanwhile` every few milliseconds. With `ends_all`, what the program leaves running is killed.
pub(crate) fn run_child(
    job: &Job,
    streams: &Streams,
    ends_all: bool,
    mut meanwhile: impl FnMut(),
) -> Result<(JobExit, Captured)> {
    let (descriptors, readers) = streams.open(false)?;
    let reads_terminal = descriptors[0].is_terminal();
    streams.begin()?;
    let mut tree = ProcessTree::spawn(job.launcher(descriptors), reads_terminal)?;
    let start = Instant::now();
    let ended = loop {
        if let Some(status) = tree.try_wait()? {
            break JobExit::with(status.code(), signal_of(status));
        }
        if job.limits.time.is_some_and(|limit| start.elapsed() > limit) {
            tree.kill()?;
            break JobExit::past(ExceededLimit::Time);
        }
        streams.take_signal().into_iter().for_each(|signal| tree.signal(signal));
        meanwhile();
        std::thread::sleep(Duration::from_millis(2));
    };
    if ends_all && !reads_terminal {
        tree.kill()?;
    }
    Ok((ended, readers.finish()))
}
