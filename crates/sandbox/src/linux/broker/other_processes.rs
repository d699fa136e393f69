//! With no PID namespace, keeps signals and scheduling to the sandbox's own processes.
//!
//! These calls name their process in a register, which nothing can change before the kernel reads it.

use libc::c_long;
use rustix::io::Errno;

use super::Reply;
use crate::linux::processes::Processes;

/// Beside `kill`, which is handed over at both levels.
pub(super) const CALLS: [c_long; 10] = [
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_setpriority,
    libc::SYS_ioprio_set,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];
const IOPRIO_WHO_PROCESS: i32 = 1;

/// The processes under the one that the call tells to end, if it does.
pub(super) fn dismissed(processes: &Processes, number: c_long, [target, signal, ..]: [u64; 6]) -> Vec<u32> {
    let ends = number == libc::SYS_kill && [libc::SIGINT, libc::SIGKILL, libc::SIGTERM].contains(&(signal as i32));
    let below = (ends && processes.is_inside(target as u32)).then(|| processes.below(target as u32));
    below.into_iter().flatten().map(|process| process.id).collect()
}

pub(super) fn answer(processes: &Processes, number: c_long, [first, second, ..]: [u64; 6]) -> Reply {
    let target = match number {
        libc::SYS_setpriority if first as i32 == libc::PRIO_PROCESS as i32 => second as i32,
        libc::SYS_ioprio_set if first as i32 == IOPRIO_WHO_PROCESS => second as i32,
        libc::SYS_setpriority | libc::SYS_ioprio_set => return Errno::PERM.into(),
        _ => first as i32,
    };
    let id = target.unsigned_abs();
    match target {
        // The caller or its group. A group lies within one session, and no session has processes on both sides.
        0 => Reply::Pass,
        1.. if processes.is_inside(id) => Reply::Pass,
        1.. if processes.exists(id) => Errno::PERM.into(),
        ..=-2 if processes.inside().iter().any(|process| process.group == id) => Reply::Pass,
        _ => Errno::SRCH.into(),
    }
}
