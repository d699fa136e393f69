//! Answers the system calls that seccomp hands over.
//!
//! With namespaces, the mounts confine the program, and the broker only notes what they will refuse. Without them
//! Landlock forbids the program every write, and the broker makes the calls that the view allows. It then works on its
//! own copy of the arguments, and a call that it passes back meets Landlock, so no race gains anything.

mod access;
mod caller;
mod file_call;
mod files;
mod other_processes;
mod sockets;

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use libc::c_long;
use rustix::io::Errno;

use self::access::Access;
use self::caller::Caller;
use self::file_call::FileCall;
pub(super) use self::sockets::Sockets;
use super::processes::Processes;
use super::{Isolation, sys};
use crate::{Job, Refusal};

/// Of each kind of refusal.
const MOST_REMEMBERED: usize = 256;

/// The calls to hand over. `checks_sockets` says whether Landlock is too old to tell one Unix socket from another.
pub(super) fn calls(isolation: Isolation, checks_sockets: bool) -> Vec<c_long> {
    let mut calls = file_call::numbers(isolation);
    calls.extend([libc::SYS_mmap, libc::SYS_kill]);
    match isolation {
        Isolation::Namespaces => calls.extend(checks_sockets.then_some(libc::SYS_connect)),
        Isolation::Broker => calls.extend(sockets::CALLS.into_iter().chain(other_processes::CALLS)),
    }
    calls
}

enum Reply {
    /// The kernel makes the call as it is.
    Pass,
    Done(rustix::io::Result<()>),
    /// A new descriptor, and whether `exec` closes it.
    File(OwnedFd, bool),
    /// For a call that may block.
    Later(Box<dyn FnOnce() -> Reply + Send>),
}

impl From<Errno> for Reply {
    fn from(errno: Errno) -> Self {
        Self::Done(Err(errno))
    }
}

pub(super) struct Broker {
    isolation: Isolation,
    processes: Arc<Processes>,
    access: Access,
    pub sockets: Sockets,
    pub refused: BTreeSet<Refusal>,
    /// The processes under each that the program has told to end.
    pub dismissed: BTreeSet<u32>,
    /// The memory of the thread that made the last call, which is likely to make the next.
    memory: Option<(u32, OwnedFd)>,
    /// When a write to the project was first refused.
    pub blocked_since: Option<Instant>,
}

/// A broker that answers on a thread of its own. Whoever holds its lock keeps every call waiting.
#[derive(Clone)]
pub(super) struct SharedBroker(Arc<Mutex<Broker>>);

impl SharedBroker {
    pub(super) fn new(job: &Job, isolation: Isolation, processes: Arc<Processes>, sockets: Sockets) -> Self {
        let access = Access::new(job, isolation);
        let refused = BTreeSet::new();
        Self(Arc::new(Mutex::new(Broker {
            isolation,
            processes,
            access,
            sockets,
            refused,
            dismissed: BTreeSet::new(),
            memory: None,
            blocked_since: None,
        })))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Broker> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Answers the calls that arrive at `listener`, for as long as any process can make one.
    pub(super) fn serve(&self, listener: OwnedFd) {
        sys::wake_on_the_same_processor(listener.as_fd());
        let listener = Arc::new(listener);
        loop {
            // Both steps fail when the caller has just been killed or interrupted.
            let call = match sys::next_call(listener.as_fd()) {
                Ok(call) => call,
                Err(_) if sys::awaits_answer(listener.as_fd()) => continue,
                Err(_) => return,
            };
            let reply = self.lock().answer(call.pid, call.data.nr.into(), call.data.args);
            send(&listener, call.id, reply).ok();
        }
    }
}

fn send(listener: &Arc<OwnedFd>, id: u64, reply: Reply) -> io::Result<()> {
    let to = listener.as_fd();
    match reply {
        Reply::Pass => sys::answer(to, id, None),
        Reply::Done(outcome) => sys::answer(to, id, Some(outcome.err().map_or(0, Errno::raw_os_error))),
        Reply::File(file, close_on_exec) => sys::answer_with(to, id, file.as_fd(), close_on_exec)
            .or_else(|cause| sys::answer(to, id, Some(cause.raw_os_error().unwrap_or(libc::EIO)))),
        Reply::Later(work) => {
            let listener = Arc::clone(listener);
            let started = std::thread::Builder::new().stack_size(64 << 10).spawn(move || send(&listener, id, work()));
            started.map(drop).or_else(|_| sys::answer(to, id, Some(libc::EAGAIN)))
        }
    }
}

impl Broker {
    fn answer(&mut self, thread: u32, number: c_long, arguments: [u64; 6]) -> Reply {
        let processes = Arc::clone(&self.processes);
        let memory = self.memory.take().filter(|(last, _)| *last == thread).map(|(_, memory)| memory);
        let caller = Caller::new(&processes, thread, memory);
        let reply = self.reply(&caller, number, arguments);
        self.memory = caller.into_memory().map(|memory| (thread, memory));
        reply
    }

    fn reply(&mut self, caller: &Caller<'_>, number: c_long, arguments: [u64; 6]) -> Reply {
        if let Some(call) = FileCall::decode(number, arguments) {
            // Landlock has no say in a file's mode, owner or times.
            let is_guarded = self.isolation == Isolation::Namespaces || !call.action.sets_attributes();
            let unanswered = if is_guarded { Reply::Pass } else { Errno::PERM.into() };
            self.file_call(caller, &call).unwrap_or(unanswered)
        } else if number == libc::SYS_mmap {
            self.note(Refusal::Memory);
            Reply::Pass
        } else if sockets::CALLS.contains(&number) {
            self.socket_call(caller, number, arguments).unwrap_or_else(Reply::from)
        } else {
            self.dismissed.extend(other_processes::dismissed(caller.processes, number, arguments));
            match self.isolation {
                Isolation::Namespaces => Reply::Pass,
                Isolation::Broker => other_processes::answer(caller.processes, number, arguments),
            }
        }
    }

    /// What the program has made in the machine's own temporary folders.
    pub(super) fn temporary(&self) -> Vec<PathBuf> {
        self.access.made.iter().cloned().collect()
    }

    fn note(&mut self, refusal: Refusal) {
        match &refusal {
            Refusal::Read(path) | Refusal::Write(path) | Refusal::Create(path) if self.access.is_disposable(path) => {
                return;
            }
            Refusal::Write(path) | Refusal::Create(path)
                if self.access.awaits_grant(path) && path.parent().is_some_and(Path::exists) =>
            {
                self.blocked_since.get_or_insert_with(Instant::now);
            }
            _ => {}
        }
        let is_same_kind = |other: &&Refusal| std::mem::discriminant(*other) == std::mem::discriminant(&refusal);
        if self.refused.iter().filter(is_same_kind).count() < MOST_REMEMBERED {
            self.refused.insert(refusal);
        }
    }
}
