//! The seccomp filter: the calls that reach past namespaces and Landlock, or deep into the kernel.
//!
//! It is assembled here since seccompiler gives a filter one action, cannot hand a call to a
//! listener, and lets x32 calls through.

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter};

use super::Isolation;

/// `AUDIT_ARCH_*`. On another processor, zero matches no call and the program is killed.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") {
    0xC000_003E
} else if cfg!(target_arch = "aarch64") {
    0xC000_00B7
} else {
    0
};
const X32_CALLS: u32 = 0x4000_0000;
/// The number of `fchmodat2`. From there on are calls that change files in ways that the broker does not know.
pub(super) const NEWER_CALLS: u32 = 452;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const REFUSE: u32 = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
/// Libraries fall back to an older call, whose arguments a filter can see.
const ABSENT: u32 = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;
const UNSUPPORTED: u32 = libc::SECCOMP_RET_ERRNO | libc::EOPNOTSUPP as u32;
const NO_SUCH_REQUEST: u32 = libc::SECCOMP_RET_ERRNO | libc::ENOTTY as u32;
/// It succeeds, and does nothing.
const IGNORE: u32 = libc::SECCOMP_RET_ERRNO;
const HAND_OVER: u32 = libc::SECCOMP_RET_USER_NOTIF;

const REFUSED: [c_long; 14] = [
    // The user's session keyring is inherited, and belongs to no namespace.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_open_by_handle_at,
    libc::SYS_perf_event_open,
    libc::SYS_pidfd_getfd,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_ptrace,
    libc::SYS_setns,
    libc::SYS_syslog,
    libc::SYS_unshare,
    libc::SYS_userfaultfd,
];
const ABSENTED: [c_long; 3] = [libc::SYS_clone3, libc::SYS_io_uring_setup, libc::SYS_openat2];

/// Half of an argument, under a mask, has a value.
#[derive(Clone, Copy)]
struct When {
    /// Twice the argument's index, and one more for its high half.
    half: u32,
    mask: u32,
    value: i64,
}

fn is(index: u32, value: impl TryInto<i64>) -> When {
    When { half: 2 * index, mask: u32::MAX, value: value.try_into().unwrap_or_default() }
}

fn has(index: u32, bit: i32) -> When {
    When { half: 2 * index, mask: bit as u32, value: bit.into() }
}

/// A call, the conditions on its arguments, and what happens if all hold.
type Rule = (c_long, Vec<When>, u32);

fn always(calls: &[c_long], action: u32) -> impl Iterator<Item = Rule> {
    calls.iter().map(move |call| (*call, Vec::new(), action))
}

/// `handed` are the calls for the broker. `checks_sockets` says that Landlock cannot tell Unix sockets apart.
pub(super) fn program(isolation: Isolation, checks_sockets: bool, handed: &[c_long]) -> Vec<sock_filter> {
    let mut rules: Vec<Rule> = vec![
        // The broker notes a request for writable memory of 4 GiB or more at once, which the limit refuses.
        (libc::SYS_mmap, vec![When { half: 3, ..is(1, 0) }], ALLOW),
        (libc::SYS_mmap, vec![When { value: 0, ..has(2, libc::PROT_WRITE) }], ALLOW),
        (libc::SYS_clone, vec![has(0, libc::CLONE_NEWUSER)], REFUSE),
        // These type at the user's terminal.
        (libc::SYS_ioctl, vec![is(1, libc::TIOCSTI)], REFUSE),
        (libc::SYS_ioctl, vec![is(1, libc::TIOCLINUX)], REFUSE),
        // The first process keeps the limits, and must not be given any.
        (libc::SYS_prlimit64, vec![is(0, 0)], ALLOW),
        (libc::SYS_prlimit64, vec![], REFUSE),
    ];
    // A datagram socket can send to any path, with no `connect`.
    let streams = [libc::SOCK_STREAM, libc::SOCK_SEQPACKET].map(|kind| When { mask: 0xF, ..is(1, kind) });
    if checks_sockets || isolation == Isolation::Broker {
        rules.extend(streams.map(|stream| (libc::SYS_socketpair, vec![is(0, libc::AF_UNIX), stream], ALLOW)));
        rules.push((libc::SYS_socketpair, vec![], REFUSE));
    }
    match isolation {
        Isolation::Namespaces => {
            // Other families, such as vsock, pass by the network namespace.
            let families = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
            rules.extend(families.map(|family| (libc::SYS_socket, vec![is(0, family)], ALLOW)));
            let unix = is(0, libc::AF_UNIX);
            if !checks_sockets {
                rules.push((libc::SYS_socket, vec![unix], ALLOW));
            } else if handed.contains(&libc::SYS_connect) {
                rules.extend(streams.map(|stream| (libc::SYS_socket, vec![unix, stream], ALLOW)));
            }
            rules.push((libc::SYS_socket, vec![], REFUSE));
        }
        Isolation::Broker => rules.extend(in_place_of_namespaces()),
    }
    rules.extend(always(&REFUSED, REFUSE).chain(always(&ABSENTED, ABSENT)).chain(always(handed, HAND_OVER)));
    assemble(&rules, if isolation == Isolation::Broker { NEWER_CALLS } else { X32_CALLS })
}

/// Closes what namespaces and read-only mounts would close, and neither Landlock nor the broker does.
fn in_place_of_namespaces() -> Vec<Rule> {
    const FICLONE: u32 = 0x4004_9409;
    const F_SETOWN_EX: i32 = 15;
    const FIOSETOWN: u32 = 0x8901;
    const SIOCSPGRP: u32 = 0x8902;
    #[rustfmt::skip]
    let shared_with_the_machine = [
        libc::SYS_mq_open, libc::SYS_mq_unlink, libc::SYS_msgctl, libc::SYS_msgget, libc::SYS_msgrcv, libc::SYS_msgsnd,
        libc::SYS_semctl, libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_shmat, libc::SYS_shmctl,
        libc::SYS_shmget, libc::SYS_pidfd_open, libc::SYS_pidfd_send_signal, libc::SYS_fanotify_init,
        #[cfg(target_arch = "x86_64")] libc::SYS_utime,
        #[cfg(target_arch = "x86_64")] libc::SYS_utimes,
        #[cfg(target_arch = "x86_64")] libc::SYS_futimesat,
    ];
    #[rustfmt::skip]
    let attributes = [
        libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr,
        libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr,
    ];
    let of_type = |letter: u8| When { mask: 0xFF00, ..is(1, u32::from(letter) << 8) };
    let mut rules = vec![
        // These look at a descriptor, and name no path.
        (libc::SYS_newfstatat, vec![has(3, libc::AT_EMPTY_PATH)], ALLOW),
        (libc::SYS_statx, vec![has(2, libc::AT_EMPTY_PATH)], ALLOW),
        // These connect as they send.
        (libc::SYS_sendto, vec![has(3, libc::MSG_FASTOPEN)], UNSUPPORTED),
        (libc::SYS_sendmsg, vec![has(2, libc::MSG_FASTOPEN)], UNSUPPORTED),
        (libc::SYS_sendmmsg, vec![has(3, libc::MSG_FASTOPEN)], UNSUPPORTED),
        // It would share a port with one of the user's servers.
        (libc::SYS_setsockopt, vec![is(1, libc::SOL_SOCKET), is(2, libc::SO_REUSEPORT)], IGNORE),
        // The broker could no longer read its arguments.
        (libc::SYS_prctl, vec![is(0, libc::PR_SET_DUMPABLE)], IGNORE),
        // These have the kernel signal any process.
        (libc::SYS_fcntl, vec![is(1, libc::F_SETOWN)], REFUSE),
        (libc::SYS_fcntl, vec![is(1, F_SETOWN_EX)], REFUSE),
        (libc::SYS_ioctl, vec![is(1, FIOSETOWN)], REFUSE),
        (libc::SYS_ioctl, vec![is(1, SIOCSPGRP)], REFUSE),
        // File systems have requests that change a file which is open only for reading. Terminals and sockets have none.
        (libc::SYS_ioctl, vec![of_type(b'T')], ALLOW),
        (libc::SYS_ioctl, vec![of_type(0x89)], ALLOW),
        (libc::SYS_ioctl, vec![is(1, FICLONE)], ALLOW),
        (libc::SYS_ioctl, vec![], NO_SUCH_REQUEST),
    ];
    rules.extend(always(&shared_with_the_machine, ABSENT).chain(always(&attributes, UNSUPPORTED)));
    rules
}

/// The first rule that fits decides, and what none fits is allowed. The calls from `first_absent` on do not exist.
fn assemble(rules: &[Rule], first_absent: u32) -> Vec<sock_filter> {
    let step = |code: u32, k| sock_filter { code: code as u16, jt: 0, jf: 0, k };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset);
    let end = |action| step(BPF_RET, action);
    let unless = |test, value, skip| sock_filter { jf: skip, ..step(BPF_JMP | test, value) };
    // The offsets are those of `seccomp_data`, on a little-endian processor.
    let number = load(0);
    let architecture = load(4);
    let argument = |half: &u32| load(16 + 4 * half);

    let ours = sock_filter { jt: 1, ..unless(BPF_JEQ, ARCHITECTURE, 0) };
    let mut program = vec![architecture, ours, end(libc::SECCOMP_RET_KILL_PROCESS)];
    program.extend([number, unless(BPF_JGE, first_absent, 1), end(ABSENT)]);
    for (call, conditions, action) in rules {
        let mut body = vec![end(*action)];
        for When { half, mask, value } in conditions.iter().rev() {
            let test = unless(BPF_JEQ, *value as u32, body.len() as u8);
            body.splice(..0, [argument(half), step(BPF_ALU | BPF_AND, *mask), test]);
        }
        body.extend((!conditions.is_empty()).then_some(number));
        program.push(unless(BPF_JEQ, *call as u32, body.len() as u8));
        program.extend(body);
    }
    program.push(end(ALLOW));
    program
}
