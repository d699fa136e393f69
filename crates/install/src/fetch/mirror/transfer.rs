//! One run of git that talks to a server. It is stopped when it makes no progress, and run again in another way when
//! the server refuses it.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use skillhold_model::{Code, Error, OrLog, Result, err, public_url};

use super::access::Way;
use super::quarantine::received_bytes;
use super::{Mirror, says};
use crate::Progress;
use crate::fetch::pace::{Pace, read_in_background};
use crate::git::{git, replace_file, spawn};

/// What the server is called in a transfer's arguments.
pub(super) const REMOTE: &str = "skillhold";
/// The file of a mirror that names the way which last worked, so that it is tried first.
const LAST_WAY: &str = "last-way";
const NO_FILTERS: &str = "filtering not recognized by server";

/// How often git is looked at while it prints nothing.
const POLL: Duration = Duration::from_millis(100);
/// How many times as long git may be silent at first where it may be asking a person for a password.
const PROMPT_FACTOR: u32 = 10;
/// A server that reports more steps than this is not taken to be getting anywhere.
const MOST_STEPS: usize = 1000;
const MOST_LINES_QUOTED: usize = 20;
const MOST_LINE_BYTES: usize = 2000;

#[derive(Clone, Copy)]
pub(super) struct Transfer<'a> {
    pub mirror: &'a Mirror,
    /// The repository that git works in.
    pub into: &'a Path,
    /// Any `-c` settings, the subcommand, and its arguments.
    pub arguments: &'a [&'a str],
    /// A file with the ids of the objects that it is to fetch.
    pub input: Option<&'a Path>,
    /// The file for what it prints.
    pub output: Option<&'a Path>,
    /// Past this, it ends with `LimitExceeded` if the server could send less.
    pub most_bytes: Option<u64>,
    pub progress: Option<&'a dyn Progress>,
}

impl<'a> Transfer<'a> {
    pub(super) fn new(mirror: &'a Mirror, into: &'a Path, arguments: &'a [&'a str]) -> Self {
        Self { mirror, into, arguments, input: None, output: None, most_bytes: None, progress: None }
    }

    pub(super) fn run(&self) -> Result<()> {
        let Mirror { url, access, folder, .. } = self.mirror;
        self.mirror.require_network()?;
        let timeout = self.mirror.connection.timeout.clone()?;
        // Git would put its own paths behind a query, and write it to its files.
        let remote = self.mirror.private_url.expose().filter(|url| !url.contains('?')).unwrap_or(url);
        let mut ways = access.ways();
        let last = fs_err::read_to_string(folder.join(LAST_WAY)).unwrap_or_default();
        ways.sort_by_key(|way| way.name() != last);
        let mut tried = Vec::new();
        for way in ways {
            let mut command = self.command(timeout)?;
            let outcome = match access.equip(way, remote, &mut command) {
                Ok(remote) => {
                    command.args(["-c", &format!("remote.{REMOTE}.url={remote}")]).args(self.arguments);
                    self.attempt(&mut command, way, timeout)
                }
                Err(reason) => {
                    tried.push((way, reason.to_owned()));
                    continue;
                }
            };
            match outcome {
                Err(error) if way.is_refusal(&error) => tried.push((way, self.reason(&error))),
                outcome => {
                    // Nobody is asked for a password before all else has been tried.
                    if outcome.is_ok() && !tried.is_empty() && way != Way::Prompt {
                        replace_file(&folder.join(LAST_WAY), way.name()).or_log();
                    }
                    return outcome;
                }
            }
        }
        Err(access.refusal(url, &tried))
    }

    fn failure(&self) -> String {
        format!("git could not fetch {}", self.mirror.url)
    }

    /// What git said in `error`, without the advice that it adds.
    fn reason(&self, error: &Error) -> String {
        if says(error, &["could not read Username", "could not read Password"]) {
            return "none that this server takes".to_owned();
        }
        let said = error.message.strip_prefix(&format!("{}: ", self.failure())).unwrap_or(&error.message);
        said.split("Could not read from remote").next().unwrap_or(said).trim_end_matches([' ', '.']).to_owned()
    }

    fn command(&self, timeout: Duration) -> Result<Command> {
        let mut command = git();
        // Git's helper for HTTP outlives a git that is stopped, so it needs a limit of its own, just past ours.
        let helper_timeout = format!("http.lowSpeedTime={}", timeout.as_secs() + 5);
        command.args(["-c", "http.lowSpeedLimit=1", "-c", &helper_timeout]);
        // A quarantine has its own copy of the mirror's refs.
        command.args(["-c", "core.alternateRefsPrefixes=refs/none"]);
        command.arg("--git-dir").arg(self.into).stdout(Stdio::null());
        if let Some(input) = self.input {
            command.stdin(fs_err::File::open(input)?.into_file());
            // Of a plain web server, git would ask for each of these by starting another fetch like this one.
            command.env("GIT_NO_LAZY_FETCH", "1");
        }
        if let Some(output) = self.output {
            command.stdout(fs_err::File::create(output)?.into_file());
        }
        Ok(command)
    }

    fn attempt(&self, command: &mut Command, way: Way, timeout: Duration) -> Result<()> {
        tracing::debug!(url = self.mirror.url, way = way.name(), "asking a repository's server");
        self.report("");
        let mut pace = Pace::new(timeout);
        if self.mirror.connection.is_interactive {
            pace.wait_for(timeout * PROMPT_FACTOR);
        }
        let mut child = spawn(command)?;
        let mut output = Output::default();
        if let Err(error) = self.watch(&mut child, pace, &mut output) {
            child.kill()?;
            child.wait()?;
            return Err(error);
        }
        if child.wait()?.success() {
            return Ok(());
        }
        output.complaints.retain(|line| !line.contains(NO_FILTERS));
        let complaints = public_url::redact(&output.complaints.join(" "));
        Err(err!(Git, "{}: {complaints}", self.failure()).hint("check the address and the connection"))
    }

    fn report(&self, step: &str) {
        if let Some(progress) = self.progress {
            progress.working(&format!("Fetching {}{step}", self.mirror.url));
        }
    }

    /// Returns once git has ended. It makes progress while it reports new steps or objects arrive.
    fn watch(&self, child: &mut Child, mut pace: Pace, output: &mut Output) -> Result<()> {
        let Some(stderr) = child.stderr.take() else { return Ok(()) };
        let chunks = read_in_background(stderr)?;
        let mut has_ended = false;
        let mut next_count = Instant::now() + POLL;
        loop {
            match chunks.recv_timeout(POLL) {
                Ok(chunk) => {
                    for step in output.take_in(&chunk?) {
                        self.report(&format!(": {step}"));
                        pace.restart();
                    }
                }
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                // An ssh that keeps its connection for later keeps the pipe open too.
                Err(RecvTimeoutError::Timeout) if has_ended => return Ok(()),
                Err(RecvTimeoutError::Timeout) => has_ended = child.try_wait()?.is_some(),
            }
            if pace.time_left().is_zero() && !has_ended {
                pace.record(received_bytes(self.into));
                pace.check(&self.failure())?;
            }
            if let Some(most) = self.most_bytes.filter(|_| !has_ended && Instant::now() > next_count) {
                next_count = Instant::now() + POLL;
                if received_bytes(self.into) > most && !output.complaints.iter().any(|line| line.contains(NO_FILTERS)) {
                    return Err(Error::new(Code::LimitExceeded, self.failure()));
                }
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
