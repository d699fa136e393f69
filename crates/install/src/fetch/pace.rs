//! The least progress that a transfer must make. A limit on each read would let a server that drips go on for ever.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use skillhold_model::{Error, Result, err};

use crate::network::TIMEOUT_VARIABLE;

/// How much must arrive within each timeout.
const LEAST_BYTES: u64 = 16 << 10;
const CHUNK_BYTES: usize = 64 << 10;
const CHUNKS_AHEAD: usize = 16;

pub(super) struct Pace {
    pub timeout: Duration,
    deadline: Instant,
    /// How many bytes had arrived when they last moved the deadline.
    counted: u64,
}

impl Pace {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { timeout, deadline: Instant::now() + timeout, counted: 0 }
    }

    pub(super) fn wait_for(&mut self, time: Duration) {
        self.deadline = Instant::now() + time;
    }

    /// Notes progress other than bytes.
    pub(super) fn restart(&mut self) {
        self.wait_for(self.timeout);
    }

    /// Notes that `total` bytes have arrived so far.
    pub(super) fn record(&mut self, total: u64) {
        if total >= self.counted + LEAST_BYTES {
            self.counted = total;
            self.restart();
        }
    }

    pub(super) fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Fails, saying `failure` first, once the time is up.
    pub(super) fn check(&self, failure: &str) -> Result<()> {
        if self.time_left().is_zero() { Err(stalled(failure, self.timeout)) } else { Ok(()) }
    }
}

pub(super) fn stalled(failure: &str, timeout: Duration) -> Error {
    let hint = format!("check the connection and any proxy variables; {TIMEOUT_VARIABLE}=SECONDS waits longer");
    err!(Timeout, "{failure}: the server sent little or nothing for {} s", timeout.as_secs()).hint(hint)
}

/// What `reader` gives, up to its end or its first error. A read cannot be called off, but a wait for a channel can.
pub(super) fn read_in_background(mut reader: impl Read + Send + 'static) -> Result<Receiver<io::Result<Vec<u8>>>> {
    let (sender, chunks) = sync_channel(CHUNKS_AHEAD);
    std::thread::Builder::new().spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            let chunk = match reader.read(&mut buffer) {
                Ok(0) => return,
                Ok(length) => Ok(buffer.get(..length).unwrap_or_default().to_vec()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => Err(error),
            };
            let has_failed = chunk.is_err();
            if sender.send(chunk).is_err() || has_failed {
                return;
            }
        }
    })?;
    Ok(chunks)
}
