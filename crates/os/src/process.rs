//! Starting and ending a process with all that it starts, and being asked to end.

use std::io;
use std::process::{Child, Command, ExitStatus};

/// A child and its descendants: a process group on Unix, and a job object on Windows.
#[derive(Debug)]
pub struct ProcessTree {
    child: Child,
    #[cfg(unix)]
    is_group: bool,
    /// Closing it, as our own death does, ends all that is in it.
    #[cfg(windows)]
    job: Option<win32job::Job>,
}

#[cfg(unix)]
impl ProcessTree {
    /// A child that `reads_terminal` must stay in our group, and so only it can be signalled.
    pub fn spawn(mut command: Command, reads_terminal: bool) -> io::Result<Self> {
        if !reads_terminal {
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
        }
        Ok(Self { child: command.spawn()?, is_group: !reads_terminal })
    }

    /// Passes on a signal that this process has got.
    pub fn signal(&mut self, number: i32) {
        use rustix::process::{Pid, Signal, kill_process, kill_process_group};

        let send = if self.is_group { kill_process_group } else { kill_process };
        Signal::from_named_raw(number).map(|signal| send(Pid::from_child(&self.child), signal));
    }
}

#[cfg(windows)]
impl ProcessTree {
    pub fn spawn(mut command: Command, _reads_terminal: bool) -> io::Result<Self> {
        use std::os::windows::io::AsRawHandle;

        let job = win32job::Job::create_with_limit_info(win32job::ExtendedLimitInfo::new().limit_kill_on_job_close())?;
        let child = command.spawn()?;
        // That fails for a child that has ended already.
        let job = job.assign_process(child.as_raw_handle() as isize).is_ok().then_some(job);
        Ok(Self { child, job })
    }

    /// The console has given Ctrl-C to the child too. Any other signal ends it.
    pub fn signal(&mut self, number: i32) {
        const INTERRUPT: i32 = 2;
        if number != INTERRUPT {
            self.job = None;
            _ = self.child.kill();
        }
    }
}

impl ProcessTree {
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    /// Kills all that is left of it.
    pub fn kill(&mut self) -> io::Result<ExitStatus> {
        const KILL: i32 = 9;
        self.signal(KILL);
        self.child.wait()
    }
}

/// The signal that ended a process.
pub fn signal_of(status: ExitStatus) -> Option<i32> {
    #[cfg(unix)]
    return std::os::unix::process::ExitStatusExt::signal(&status);
    #[cfg(windows)]
    return Some(status).and(None);
}

/// Ends this process at once, as a kill would.
pub fn kill_self() -> io::Result<()> {
    #[cfg(unix)]
    return Ok(rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL)?);
    #[cfg(windows)]
    #[expect(clippy::exit, reason = "like a kill, it runs no destructor")]
    std::process::exit(137)
}

/// Ends this process without the C library's exit handlers, in which the allocator gives its pages back one by one.
pub fn exit_at_once(code: u8) -> ! {
    std::io::Write::flush(&mut std::io::stdout()).ok();
    #[cfg(unix)]
    signal_hook::low_level::exit(code.into());
    #[cfg(windows)]
    #[expect(clippy::exit, reason = "`main` has nothing left to drop")]
    std::process::exit(code.into())
}

/// Runs `main` with the 8 MiB of stack that it has on Unix. Windows gives a main thread one.
pub fn with_main_stack<T: Send>(main: fn() -> T) -> T {
    if !cfg!(windows) {
        return main();
    }
    std::thread::scope(|threads| match std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(threads, main) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => main(),
    })
}

/// The requests to stop that a server gets: SIGTERM and SIGINT, or Ctrl-Break and Ctrl-C.
#[derive(Debug)]
pub struct Shutdown(
    #[cfg(unix)] (tokio::signal::unix::Signal, tokio::signal::unix::Signal),
    #[cfg(windows)] (tokio::signal::windows::CtrlBreak, tokio::signal::windows::CtrlC),
);

impl Shutdown {
    /// From here on they no longer end the process. It must be called inside a runtime.
    pub fn listen() -> io::Result<Self> {
        #[cfg(unix)]
        {
            use tokio::signal::unix::{SignalKind, signal};
            Ok(Self((signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)))
        }
        #[cfg(windows)]
        Ok(Self((tokio::signal::windows::ctrl_break()?, tokio::signal::windows::ctrl_c()?)))
    }

    pub async fn requested(&mut self) {
        let Self((terminate, interrupt)) = self;
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    }
}
