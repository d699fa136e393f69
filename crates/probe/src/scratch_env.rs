//! Runs a host in a scratch environment: to its end, or in a conversation of JSON lines.

use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use serde_json::Value;
use skillhold_sandbox::Handle;
use skillhold_sandbox::scratch::{Launch, Scratch};

/// The most that is read of what a program prints.
const MOST_OUTPUT: u64 = 256 << 20;

#[derive(Debug)]
pub(crate) struct ProcessExit {
    /// `None` if it was killed.
    pub code: Option<i32>,
    pub timed_out: bool,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a program to its end, or for `limit`. Its streams are files, since some hosts exit before a pipe has taken all
/// that they print.
pub(crate) fn run(scratch: &Scratch, launch: Launch, input: &str, limit: Duration) -> io::Result<ProcessExit> {
    let file = || tempfile::tempfile_in(&scratch.folder);
    let mut stdin = file()?;
    let stdout = file()?;
    let stderr = file()?;
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    start(scratch, launch, [stdin.into(), stdout.try_clone()?.into(), stderr.try_clone()?.into()])?;
    let (code, timed_out) = scratch.starter.wait(limit)?;
    Ok(ProcessExit { code, timed_out, stdout: contents(&stdout)?, stderr: contents(&stderr)? })
}

/// Starts a program that reads and prints lines of JSON. A pipe has no time limit, so each gets a thread, which ends
/// with the program.
pub(crate) fn talk(scratch: &Scratch, launch: Launch, limit: Duration) -> io::Result<RunningProgram<'_>> {
    let (stdin, mut to_program) = io::pipe()?;
    let (from_program, stdout) = io::pipe()?;
    let stderr = tempfile::tempfile_in(&scratch.folder)?;
    start(scratch, launch, [stdin.into(), stdout.into(), stderr.try_clone()?.into()])?;
    let (input, unsent) = mpsc::channel::<String>();
    let (received, output) = mpsc::channel();
    std::thread::Builder::new()
        .spawn(move || unsent.iter().try_for_each(|line| to_program.write_all(line.as_bytes())))?;
    std::thread::Builder::new().spawn(move || {
        let lines = BufReader::new(from_program.take(MOST_OUTPUT)).split(b'\n').map_while(Result::ok);
        lines.filter_map(|line| serde_json::from_slice(&line).ok()).try_for_each(|value| received.send(value))
    })?;
    Ok(RunningProgram { scratch, input: Some(input), output, stderr, deadline: Instant::now() + limit })
}

fn start(scratch: &Scratch, launch: Launch, streams: [Handle; 3]) -> io::Result<()> {
    // Its arguments may hold a prompt.
    tracing::debug!(program = %launch.program.display(), isolated = scratch.is_isolated, "starting a host");
    scratch.starter.start(launch, streams)
}

fn contents(mut file: &std::fs::File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MOST_OUTPUT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// A running program. [`RunningProgram::end`] must come before the next start.
#[derive(Debug)]
pub(crate) struct RunningProgram<'a> {
    scratch: &'a Scratch,
    input: Option<Sender<String>>,
    output: Receiver<Value>,
    stderr: std::fs::File,
    deadline: Instant,
}

impl RunningProgram<'_> {
    /// A program that no longer listens will not answer either, which is how its caller finds out.
    pub(crate) fn say(&self, line: impl std::fmt::Display) {
        self.input.as_ref().map(|input| input.send(format!("{line}\n")));
    }

    pub(crate) fn close_input(&mut self) {
        self.input = None;
    }

    /// Waits for the program to end by itself, for at most `grace`, and then ends it.
    pub(crate) fn end(mut self, grace: Duration) -> io::Result<ProcessExit> {
        self.close_input();
        let left = self.deadline.saturating_duration_since(Instant::now());
        let (code, was_stopped) = self.scratch.starter.wait(grace.min(left))?;
        let timed_out = was_stopped && Instant::now() >= self.deadline;
        Ok(ProcessExit { code, timed_out, stdout: String::new(), stderr: contents(&self.stderr)? })
    }
}

/// The lines of JSON that it prints, until it ends or its time does.
impl Iterator for RunningProgram<'_> {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        self.output.recv_timeout(self.deadline.checked_duration_since(Instant::now())?).ok()
    }
}
