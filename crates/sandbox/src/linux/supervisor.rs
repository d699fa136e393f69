//! The side of a sandbox that stays outside: it starts the helper, hands it the job, and is the proxy.

use std::ffi::OsString;
use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::Access;
use skillhold_model::{Code, Error, Result, err};

use super::listeners::Listeners;
use super::protocol::{Order, SandboxReport, report};
use super::{Isolation, mounts, overlay, sys, user_namespaces};
use crate::proxy::Proxy;
use crate::view::ViewLayer;
use crate::{Captured, ConnectPolicy, Job, JobExit, Layer, Refusal, SandboxLevel, Streams, TempOutput, channel};

/// The first arguments that make this binary a sandbox's helper.
pub(crate) const HELPER: &str = "__sandbox";
pub(crate) const BROKER_HELPER: &str = "__sandbox_broker";
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// A sandbox that is being set up, while its owner works out the job.
#[derive(Debug)]
pub struct Sandbox {
    binary: PathBuf,
    isolation: Isolation,
    /// The helper of a server, which must reap it. A command that could fork ends soon enough.
    helper: Option<Child>,
    channel: UnixStream,
}

/// Closing the channel ends all that is inside, but for what has been left in the background. Nobody need wait while
/// the kernel takes it apart.
impl Drop for Sandbox {
    fn drop(&mut self) {
        self.channel.shutdown(std::net::Shutdown::Both).ok();
        self.helper.take().map(|mut helper| std::thread::Builder::new().spawn(move || helper.wait()));
    }
}

/// What a helper needs beside the job.
struct Wiring<'a> {
    listeners: &'a Listeners,
    streams: [OwnedFd; 3],
}

impl Sandbox {
    /// Whether [`JobExit::refused`] is filled in, and [`Job::background_record`] obeyed.
    pub const WATCHES: bool = true;

    /// `binary` is this program, which is run again as the helper unless this process can simply fork.
    pub fn start(binary: &Path) -> Result<Self> {
        Self::start_with(binary, Isolation::Namespaces)
    }

    fn start_with(binary: &Path, isolation: Isolation) -> Result<Self> {
        let (channel, theirs) = UnixStream::pair()?;
        // A helper that may stay in the background must not keep a copy of this process's memory and files.
        let forked = (isolation == Isolation::Namespaces).then(|| super::fork_helper(&theirs, &channel)).flatten();
        let helper = match forked {
            Some(forked) => forked.map(|_| None),
            None => spawn_helper(binary, isolation, theirs).map(Some),
        };
        Ok(Self { binary: binary.to_owned(), isolation, helper: helper.map_err(failure)?, channel })
    }

    /// Sets up a sandbox with nothing in it, to see how that goes.
    pub fn level(binary: &Path) -> SandboxLevel {
        let trial = |isolation| {
            let wiring = Wiring { listeners: &Listeners::default(), streams: Streams::unattended().open(false)?.0 };
            let sandbox = Self::start_with(binary, isolation)?;
            sandbox.order(&Job { folder: "/".into(), ..Job::default() }, &wiring)?;
            sandbox.confined().map(|(landlock, _)| landlock)
        };
        let cause = match trial(Isolation::Namespaces) {
            Ok(landlock) => return SandboxLevel::Full { landlock },
            Err(error) => error.message,
        };
        let basic = |landlock| SandboxLevel::Basic { landlock, cause, fix: user_namespaces::advice() };
        trial(Isolation::Broker).map_or_else(Into::into, basic)
    }

    /// Runs `job` to its end. An error means that its program was not started, unless it says otherwise.
    /// `commit` is called while the view is mounted, and the program starts only once that has succeeded.
    /// `on_unreachable` is told of each port on which the program waits, and which nothing outside can reach.
    pub fn run(
        mut self,
        mut job: Job,
        streams: &Streams,
        policy: Arc<dyn ConnectPolicy>,
        commit: impl FnOnce() -> Result<()>,
        on_unreachable: impl Fn(u16),
    ) -> Result<(JobExit, Captured)> {
        let listeners = Listeners::to(policy.expected());
        job.variables.extend(listeners.variables(&*policy).into_iter().map(|(name, value)| (name.into(), value)));
        let may_stay = job.background_record.is_some();
        let (descriptors, readers) = streams.open(may_stay)?;
        let wiring = Wiring { listeners: &listeners, streams: descriptors };
        // A server must be on the machine's loopback, and its files in the machine's folders while it runs.
        if may_stay || job.writes_in_place {
            self = Self::start_with(&self.binary, Isolation::Broker)?;
        }
        self.order(&job, &wiring)?;
        // A machine with no sandbox has mostly said so by now, and then nothing need be committed.
        let has_answered = channel::is_readable(&self.channel, Duration::ZERO)?;
        let early = has_answered.then(|| self.confined_at_any_level(&job, &wiring)).transpose()?;
        commit()?;
        let (landlock, sockets) = early.map_or_else(|| self.confined_at_any_level(&job, &wiring), Ok)?;
        drop(wiring);
        tracing::debug!(landlock, isolation = ?self.isolation, listeners = sockets.len(), "the sandbox is set up");
        streams.begin()?;
        let started = SystemTime::now();
        // If it has failed since, its report says why.
        channel::send(&self.channel, &Order::Go, &[]).ok();
        let proxy = Proxy::new(policy);
        loop {
            let mut waits: Vec<_> = sockets.iter().map(|socket| PollFd::new(socket, PollFlags::IN)).collect();
            waits.push(PollFd::new(&self.channel, PollFlags::IN));
            rustix::event::poll(&mut waits, Some(&POLL_INTERVAL)).ok();
            if waits.pop().is_some_and(|channel| !channel.revents().is_empty()) {
                match self.report()? {
                    (SandboxReport::Unreachable(port), _) => on_unreachable(port),
                    (SandboxReport::Ended(exit, temporary), mounts) => {
                        return Ok((with_output(*exit, temporary, mounts, &job, started), readers.finish()));
                    }
                    (other, _) => return Err(failure(format!("it reported {other:?}"))),
                }
            }
            for (socket, destination) in sockets.iter().zip(listeners.destinations()) {
                socket.accept().into_iter().for_each(|(client, _)| proxy.serve(client, destination.cloned()));
            }
            streams.take_signal().map(|signal| channel::send(&self.channel, &Order::Signal(signal), &[]));
        }
    }

    fn order(&self, job: &Job, Wiring { listeners, streams }: &Wiring<'_>) -> Result<()> {
        let mut view = match self.isolation {
            Isolation::Namespaces => job.view.settled(),
            Isolation::Broker => job.view.with_no_private_layer().settled(),
        };
        view.put("/etc/hosts".into(), ViewLayer::Text(listeners.hosts_file()));
        let order = Order::Start(Box::new(Job { view, ..job.clone() }), listeners.addresses());
        // A helper that could not set up has said why, and gone.
        let sent = channel::send(&self.channel, &order, &streams.each_ref().map(AsFd::as_fd));
        let is_gone =
            |cause: &io::Error| matches!(cause.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset);
        sent.or_else(|cause| if is_gone(&cause) { Ok(()) } else { Err(failure(cause)) })
    }

    /// Starts again with no namespaces, if the system refuses them or the project cannot have a private layer.
    fn confined_at_any_level(&mut self, job: &Job, wiring: &Wiring<'_>) -> Result<(u32, Vec<TcpListener>)> {
        match self.confined() {
            Err(error) if self.isolation == Isolation::Namespaces => tracing::debug!(%error, "trying the basic level"),
            confined => return confined,
        }
        *self = Self::start_with(&self.binary, Isolation::Broker)?;
        self.order(job, wiring)?;
        self.confined()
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

fn spawn_helper(binary: &Path, isolation: Isolation, channel: UnixStream) -> io::Result<Child> {
    // A server outlives an upgrade of its binary, and must start the version that it is.
    let own = Path::new("/proc/self/exe");
    let mut helper = Command::new(if own.exists() { own } else { binary });
    helper.arg0("skillhold").env_clear();
    match isolation {
        Isolation::Namespaces => helper.arg(HELPER).process_group(0),
        // It starts a session itself, which the leader of a group cannot.
        Isolation::Broker => helper.arg(BROKER_HELPER),
    };
    helper.stdin(OwnedFd::from(channel)).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// Gives `exit` the ways to what the program wrote. `mounts` are its scratch folder and its layer, if it had them.
fn with_output(
    mut exit: JobExit,
    temporary: Vec<OsString>,
    mounts: Vec<OwnedFd>,
    job: &Job,
    started: SystemTime,
) -> JobExit {
    exit.refused.retain(would_work_outside);
    let top = |mount: &OwnedFd| PathBuf::from(sys::path_of(mount));
    let mut mounts = mounts.into_iter();
    let scratch = mounts.next().map(Arc::new);
    let output = |path: PathBuf| {
        let held = scratch.as_deref().map_or_else(|| path.clone(), |scratch| mounts::common_part(&top(scratch), &path));
        let copied = job.earlier_output.contains(&path).then_some(started);
        TempOutput { path, held, copied, _mount: scratch.clone() }
    };
    let layer =
        |mount| Layer { project: job.project.clone(), upper: top(&mount).join(overlay::UPPER), started, _mount: mount };
    JobExit {
        temporary: temporary.into_iter().map(PathBuf::from).map(output).collect(),
        layer: mounts.next().map(layer),
        ..exit
    }
}

/// What fails outside too is not the sandbox's doing.
fn would_work_outside(refusal: &Refusal) -> bool {
    let may = |path: &Path, access| rustix::fs::access(path, access).is_ok();
    let may_change =
        |path: &Path| path.ancestors().find(|there| there.exists()).is_some_and(|there| may(there, Access::WRITE_OK));
    match refusal {
        Refusal::Read(path) => may(path, Access::READ_OK),
        Refusal::Write(path) => {
            path.symlink_metadata().is_ok() && (may_change(path) || path.parent().is_some_and(may_change))
        }
        // Making a folder with its parents stops at the first that the sandbox lacks.
        Refusal::Create(path) => path.is_dir() || path.parent().is_some_and(Path::exists) && may_change(path),
        Refusal::Foreign(path) => may_change(path),
        Refusal::Discarded(_) | Refusal::Start(_) | Refusal::Socket(_) | Refusal::Listen(_) | Refusal::Memory => true,
    }
}

/// The whole life of a helper, whose standard input is its channel. It must be called before any
/// thread is started.
pub(crate) fn help(isolation: Isolation) -> io::Result<()> {
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    report(&channel, super::help(&channel, isolation))
}

fn failure(cause: impl std::fmt::Display) -> Error {
    err!(NoSandbox, "the sandbox has failed: {cause}")
}
