//! Stops the process, or makes the disk fail, at the write step that `SKILLHOLD_FAULT` names.
//! Only the binary that tests run is built with this.
//!
//! `kill:N` sends SIGKILL at step N, `fail:N` fails that step, and `fail-from:N` fails that step
//! and every later one. `kill-no-exchange:N` also stands in for a file system that cannot swap.
//! `panic:N` stands in for a bug.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

static STEPS: AtomicUsize = AtomicUsize::new(0);
static ARMED: LazyLock<Option<(String, usize)>> = LazyLock::new(|| {
    let fault = std::env::var("SKILLHOLD_FAULT").ok()?;
    let (kind, step) = fault.split_once(':')?;
    Some((kind.to_owned(), step.parse().ok()?))
});

pub(crate) fn without_exchange() -> bool {
    ARMED.as_ref().is_some_and(|(kind, _)| kind == "kill-no-exchange")
}

pub(crate) fn step() -> io::Result<()> {
    let Some((kind, armed)) = &*ARMED else { return Ok(()) };
    let step = STEPS.fetch_add(1, Ordering::SeqCst);
    if step == *armed {
        // This tells a sweep that it has not yet tried every step.
        writeln!(io::stderr(), "the armed fault was reached")?;
    }
    match kind.as_str() {
        "kill" | "kill-no-exchange" if step == *armed => skillhold_os::process::kill_self(),
        #[expect(clippy::panic, reason = "it is the fault")]
        "panic" if step == *armed => panic!("the armed fault"),
        "fail" if step == *armed => Err(io::ErrorKind::StorageFull.into()),
        "fail-from" if step >= *armed => Err(io::ErrorKind::StorageFull.into()),
        _ => Ok(()),
    }
}
