//! One run of `git fetch`, which is stopped when it makes no progress.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use skillhold_model::{Result, err, public_url};

use super::quarantine::object_bytes;
use crate::Progress;
use crate::fetch::Fetcher;
use crate::fetch::pace::{Pace, read_in_background};
use crate::git::{git, spawn};

/// How often git is looked at while it prints nothing.
const POLL: Duration = Duration::from_millis(100);
/// How many times as long git may be silent at first where it may be asking a person for a password.
const PROMPT_FACTOR: u32 = 10;
/// A server that reports more steps than this is not taken to be getting anywhere.
const MOST_STEPS: usize = 1000;
const MOST_LINES_QUOTED: usize = 20;
const MOST_LINE_BYTES: usize = 2000;

pub(super) struct Fetch<'a> {
    pub url: &'a str,
    /// The same with any secret, for git alone.
    pub remote: &'a str,
    /// The repository to fetch into.
    pub into: &'a Path,
    pub options: &'a [&'a str],
    pub refspecs: &'a [&'a str],
}

impl Fetch<'_> {
    pub(super) fn run(&self, fetcher: &Fetcher<'_>) -> Result<()> {
        let timeout = fetcher.network.timeout()?;
        tracing::debug!(url = self.url, "fetching a repository");
        fetcher.progress.working(&format!("Fetching {}", self.url));
        let mut pace = Pace::new(timeout);
        if fetcher.interactive {
            pace.wait_for(timeout * PROMPT_FACTOR);
        }
        let mut child = spawn(&mut self.command(fetcher.interactive, timeout))?;
        let mut output = Output::default();
        if let Err(error) = self.watch(&mut child, pace, &mut output, fetcher.progress) {
            child.kill()?;
            child.wait()?;
            return Err(error);
        }
        if child.wait()?.success() {
            return Ok(());
        }
        let complaints = public_url::redact(&output.complaints.join(" "));
        Err(err!(Git, "git could not fetch {}: {complaints}", self.url)
            .hint("check the address and your access; a local folder is written `./folder`"))
    }

    fn command(&self, interactive: bool, timeout: Duration) -> Command {
        let mut command = git();
        // Git's helper for HTTP outlives a git that is stopped, so it needs a limit of its own, just past ours.
        let helper_timeout = format!("http.lowSpeedTime={}", timeout.as_secs() + 5);
        command.args(["-c", "http.lowSpeedLimit=1", "-c", &helper_timeout]);
        // A quarantine has its own copy of the mirror's refs.
        command.args(["-c", "core.alternateRefsPrefixes=refs/none"]);
        command.arg("--git-dir").arg(self.into);
        command.args(["fetch", "--progress", "--no-tags", "--no-recurse-submodules", "--update-shallow"]);
        command.args(self.options).arg("--").arg(self.remote).args(self.refspecs).stdout(Stdio::null());
        if !interactive {
            command.env("GIT_TERMINAL_PROMPT", "0");
        }
        command
    }

    /// Returns once git has ended. It makes progress while it reports new steps or objects arrive.
    fn watch(&self, child: &mut Child, mut pace: Pace, output: &mut Output, progress: &dyn Progress) -> Result<()> {
        let Some(stderr) = child.stderr.take() else { return Ok(()) };
        let chunks = read_in_background(stderr)?;
        let mut has_ended = false;
        loop {
            match chunks.recv_timeout(POLL) {
                Ok(chunk) => {
                    for step in output.take_in(&chunk?) {
                        progress.working(&format!("Fetching {}: {step}", self.url));
                        pace.restart();
                    }
                }
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                // An ssh that keeps its connection for later keeps the pipe open too.
                Err(RecvTimeoutError::Timeout) if has_ended => return Ok(()),
                Err(RecvTimeoutError::Timeout) => has_ended = child.try_wait()?.is_some(),
            }
            if pace.time_left().is_zero() && !has_ended {
                pace.record(object_bytes(self.into));
                pace.check(&format!("git could not fetch {}", self.url))?;
            }
        }
    }
}

/// What git has printed.
#[derive(Default)]
struct Output {
    unfinished_line: Vec<u8>,
    /// Each step that it has reported, such as `Receiving objects: 45`.
    steps: BTreeSet<String>,
    /// The last lines that are no report of progress.
    complaints: Vec<String>,
}

impl Output {
    /// Returns the lines of `chunk` that report a new step.
    fn take_in(&mut self, chunk: &[u8]) -> Vec<String> {
        let mut new_steps = Vec::new();
        for byte in chunk {
            if matches!(byte, b'\r' | b'\n') {
                let line = std::mem::take(&mut self.unfinished_line);
                new_steps.extend(self.take_line(String::from_utf8_lossy(&line).trim()));
            } else if self.unfinished_line.len() < MOST_LINE_BYTES {
                self.unfinished_line.push(*byte);
            }
        }
        new_steps
    }

    fn take_line(&mut self, line: &str) -> Option<String> {
        // While it counts, a server has no share to report.
        let count = line.starts_with("remote: Enumerating objects").then_some(line);
        if let Some(step) = line.split_once("% (").map(|(step, _)| step).or(count) {
            let is_new = self.steps.len() < MOST_STEPS && self.steps.insert(step.to_owned());
            return is_new.then(|| line.to_owned());
        }
        if !line.is_empty() {
            self.complaints.push(line.trim_start_matches("fatal: ").to_owned());
        }
        if self.complaints.len() > MOST_LINES_QUOTED {
            self.complaints.remove(0);
        }
        None
    }
}
