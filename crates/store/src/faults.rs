//! Stops the process, or makes the disk fail, at a chosen write step. For tests only.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::{Signal, getpid, kill_process};

static ARMED: OnceLock<(String, usize)> = OnceLock::new();
static STEPS: AtomicUsize = AtomicUsize::new(0);

/// `kill:N` sends SIGKILL at step N, `fail:N` fails that step, and `fail-from:N` fails that step
/// and every later one. `kill-no-exchange:N` also stands in for a file system that cannot swap.
pub fn arm(fault: &str) {
    if let Some((kind, Ok(step))) = fault.split_once(':').map(|(kind, n)| (kind, n.parse())) {
        ARMED.get_or_init(|| (kind.to_owned(), step));
    }
}

/// Whether the armed step was reached, which tells a sweep when it has tried them all.
pub fn fired() -> bool {
    ARMED.get().is_some_and(|(_, step)| STEPS.load(Ordering::SeqCst) > *step)
}

pub(crate) fn without_exchange() -> bool {
    ARMED.get().is_some_and(|(kind, _)| kind == "kill-no-exchange")
}

pub(crate) fn step() -> io::Result<()> {
    let Some((kind, armed)) = ARMED.get() else { return Ok(()) };
    let step = STEPS.fetch_add(1, Ordering::SeqCst);
    match kind.as_str() {
        "kill" | "kill-no-exchange" if step == *armed => Ok(kill_process(getpid(), Signal::KILL)?),
        "fail" if step == *armed => Err(io::ErrorKind::StorageFull.into()),
        "fail-from" if step >= *armed => Err(io::ErrorKind::StorageFull.into()),
        _ => Ok(()),
    }
}
