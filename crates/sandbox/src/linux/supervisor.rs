//! The side of a sandbox that stays outside: it starts the helper, hands it the job, and is the proxy.

use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use skillhold_model::{Code, Error, Result, err};

use super::listeners::Listeners;
use super::protocol::{Order, SandboxReport, report};
use crate::proxy::Proxy;
use crate::view::{SCRATCH_TMP, SOCKETS_BY_PATH, ViewLayer};
use crate::{Captured, ConnectPolicy, Job, JobExit, SandboxLevel, Streams, channel};

/// The first argument that makes this binary a sandbox's helper.
pub(crate) const HELPER: &str = "__sandbox";
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// A sandbox that is being set up, while its owner works out the job.
#[derive(Debug)]
pub struct Sandbox {
    /// The helper of a server, which must reap it. A command that could fork ends soon enough.
    helper: Option<Child>,
    channel: UnixStream,
}

/// Closing the channel ends all that is inside. Nobody need wait while the kernel takes it apart.
impl Drop for Sandbox {
    fn drop(&mut self) {
        self.channel.shutdown(std::net::Shutdown::Both).ok();
        self.helper.take().map(|mut helper| std::thread::Builder::new().spawn(move || helper.wait()));
    }
}

impl Sandbox {
    /// `binary` is this program, which is run again as the helper unless this process can simply fork.
    pub fn start(binary: &Path) -> Result<Self> {
        let (channel, theirs) = UnixStream::pair()?;
        if let Some(helper) = crate::linux::fork_helper(&theirs, &channel) {
            return helper.map(|_| Self { helper: None, channel }).map_err(failure);
        }
        // A server outlives an upgrade of its binary, and must start the version that it is.
        let own = Path::new("/proc/self/exe");
        let mut helper = Command::new(if own.exists() { own } else { binary });
        helper.arg0("skillhold").arg(HELPER).env_clear().process_group(0);
        let helper = helper.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        Ok(Self { helper: Some(helper.map_err(failure)?), channel })
    }

    /// Sets up a sandbox with nothing in it, to see how that goes.
    pub fn level(binary: &Path) -> SandboxLevel {
        let trial = || {
            let (streams, _) = Streams::unattended().open()?;
            let sandbox = Self::start(binary)?;
            sandbox.order(Job { folder: "/".into(), ..Job::default() }, &Listeners::default(), streams)?;
            sandbox.confined()
        };
        match trial() {
            Ok((landlock @ SOCKETS_BY_PATH.., _)) => SandboxLevel::Full { landlock },
            Ok((landlock, _)) => SandboxLevel::NoSockets { landlock },
            Err(error) => error.into(),
        }
    }

    /// Runs `job` to its end. An error means that its program was not started, unless it says otherwise.
    /// `commit` is called while the view is mounted, and the program starts only once that has succeeded.
    pub fn run(
        self,
        mut job: Job,
        streams: &Streams,
        policy: Arc<dyn ConnectPolicy>,
        commit: impl FnOnce() -> Result<()>,
    ) -> Result<(JobExit, Captured)> {
        let listeners = Listeners::to(policy.expected());
        job.view = job.view.finished(&job.folder);
        job.view.put("/etc/hosts".into(), ViewLayer::Text(listeners.hosts_file()));
        let ours = [("HOME", job.view.inner_home().into()), ("TMPDIR", SCRATCH_TMP.into())];
        let ours = ours.into_iter().chain(listeners.variables(&*policy));
        job.variables.extend(ours.map(|(name, value)| (name.into(), value)));

        let (descriptors, readers) = streams.open()?;
        self.order(job, &listeners, descriptors)?;
        // A machine with no sandbox has mostly said so by now, and then nothing need be committed.
        let early = channel::is_readable(&self.channel, Duration::ZERO)?.then(|| self.confined()).transpose()?;
        commit()?;
        let (landlock, sockets) = early.map_or_else(|| self.confined(), Ok)?;
        tracing::debug!(landlock, listeners = sockets.len(), "the sandbox is set up");
        streams.begin()?;
        // If it has failed since, its report says why.
        channel::send(&self.channel, &Order::Go, &[]).ok();
        let proxy = Proxy::new(policy);
        loop {
            let mut waits: Vec<_> = sockets.iter().map(|socket| PollFd::new(socket, PollFlags::IN)).collect();
            waits.push(PollFd::new(&self.channel, PollFlags::IN));
            rustix::event::poll(&mut waits, Some(&POLL_INTERVAL)).ok();
            if waits.pop().is_some_and(|channel| !channel.revents().is_empty()) {
                return match self.report()? {
                    (SandboxReport::Ended(ended), _) => Ok((ended, readers.finish())),
                    (other, _) => Err(failure(format!("it reported {other:?}"))),
                };
            }
            for (socket, destination) in sockets.iter().zip(listeners.destinations()) {
                socket.accept().into_iter().for_each(|(client, _)| proxy.serve(client, destination.cloned()));
            }
            streams.take_signal().map(|signal| channel::send(&self.channel, &Order::Signal(signal), &[]));
        }
    }

    fn order(&self, job: Job, listeners: &Listeners, streams: [OwnedFd; 3]) -> Result<()> {
        let order = Order::Start(Box::new(job), listeners.addresses());
        // A helper that could not set up has said why, and gone.
        let sent = channel::send(&self.channel, &order, &streams.each_ref().map(AsFd::as_fd));
        let is_gone =
            |cause: &io::Error| matches!(cause.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset);
        sent.or_else(|cause| if is_gone(&cause) { Ok(()) } else { Err(failure(cause)) })
    }

    /// The version of Landlock, and the listeners.
    fn confined(&self) -> Result<(u32, Vec<TcpListener>)> {
        match self.report()? {
            (SandboxReport::Confined { landlock }, listeners) => {
                Ok((landlock, listeners.into_iter().map(Into::into).collect()))
            }
            (other, _) => Err(failure(format!("it reported {other:?}"))),
        }
    }

    fn report(&self) -> Result<(SandboxReport, Vec<OwnedFd>)> {
        match channel::receive(&self.channel).map_err(|cause| failure(format!("it ended early ({cause})")))? {
            (SandboxReport::Refused { cause, fix }, _) => {
                Err(Error { hint: fix, ..Error::new(Code::NoSandbox, cause) })
            }
            report => Ok(report),
        }
    }
}

/// The whole life of a helper, whose standard input is its channel. It must be called before any
/// thread is started.
pub(crate) fn help() -> io::Result<()> {
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    report(&channel, super::help(&channel))
}

fn failure(cause: impl std::fmt::Display) -> Error {
    err!(NoSandbox, "the sandbox has failed: {cause}")
}
