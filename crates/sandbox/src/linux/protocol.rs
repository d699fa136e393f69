//! The messages between the supervisor and the sandbox's first process.

use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;

use serde::{Deserialize, Serialize};
use skillhold_model::Result;

use crate::{Job, JobExit, channel};

/// From the supervisor to the sandbox's first process.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    /// Comes first, with the three standard streams, and with where to listen inside.
    Start(Box<Job>, Vec<SocketAddr>),
    /// Starts the program.
    Go,
    Signal(i32),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum SandboxReport {
    Refused {
        cause: String,
        fix: Option<String>,
    },
    /// Comes with a listener for each address of the order.
    Confined {
        landlock: u32,
    },
    /// The program waits on this port of its own loopback, where nothing has connected.
    Unreachable(u16),
    /// With what it left in temporary folders. Comes with the mounts of its scratch folder and its layer, if they hold any.
    Ended(Box<JobExit>, Vec<OsString>),
}

/// Tells the supervisor why a helper could not go on.
pub(crate) fn report(channel: &UnixStream, outcome: Result<()>) -> io::Result<()> {
    outcome
        .or_else(|error| channel::send(channel, &SandboxReport::Refused { cause: error.message, fix: error.hint }, &[]))
}
