//! The seccomp filter: the calls that reach past namespaces and Landlock, or deep into the kernel.
//!
//! It is assembled here since seccompiler gives a filter one action, cannot hand a call to a
//! listener, and lets x32 calls through.

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter};

/// `AUDIT_ARCH_*`. On another processor, zero matches no call and the program is killed.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") {
    0xC000_003E
} else if cfg!(target_arch = "aarch64") {
    0xC000_00B7
} else {
    0
};
const X32_CALLS: u32 = 0x4000_0000;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const REFUSE: u32 = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
/// Libraries fall back to an older call, whose arguments a filter can see.
const ABSENT: u32 = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;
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

/// The low half of an argument, under a mask, has a value.
#[derive(Clone, Copy)]
struct When {
    index: u32,
    mask: u32,
    value: i64,
}

fn is(index: u32, value: impl TryInto<i64>) -> When {
    When { index, mask: u32::MAX, value: value.try_into().unwrap_or_default() }
}

fn has(index: u32, bit: i32) -> When {
    When { index, mask: bit as u32, value: bit.into() }
}

/// `handed` are the calls for the broker, each with the argument that must have `O_CREAT`, if any.
pub(super) fn program(unix_sockets: bool, handed: &[(c_long, Option<u32>)]) -> Vec<sock_filter> {
    let mut rules: Vec<(c_long, Option<When>, u32)> = vec![
        (libc::SYS_clone, Some(has(0, libc::CLONE_NEWUSER)), REFUSE),
        // These type at the user's terminal.
        (libc::SYS_ioctl, Some(is(1, libc::TIOCSTI)), REFUSE),
        (libc::SYS_ioctl, Some(is(1, libc::TIOCLINUX)), REFUSE),
        // The first process keeps the limits, and must not be given any.
        (libc::SYS_prlimit64, Some(is(0, 0)), ALLOW),
        (libc::SYS_prlimit64, None, REFUSE),
    ];
    // Other families, such as vsock, pass by the network namespace.
    let families =
        [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].into_iter().chain(unix_sockets.then_some(libc::AF_UNIX));
    rules.extend(families.map(|family| (libc::SYS_socket, Some(is(0, family)), ALLOW)));
    rules.push((libc::SYS_socket, None, REFUSE));
    if !unix_sockets {
        // One of a pair of datagram sockets can still send to any path.
        let connected = [libc::SOCK_STREAM, libc::SOCK_SEQPACKET];
        rules.extend(connected.map(|kind| (libc::SYS_socketpair, Some(When { mask: 0xF, ..is(1, kind) }), ALLOW)));
        rules.push((libc::SYS_socketpair, None, REFUSE));
    }
    rules.extend(REFUSED.map(|call| (call, None, REFUSE)));
    rules.extend(ABSENTED.map(|call| (call, None, ABSENT)));
    rules.extend(handed.iter().map(|(call, flags)| (*call, flags.map(|flags| has(flags, libc::O_CREAT)), HAND_OVER)));
    assemble(&rules)
}

/// The first rule that fits decides, and what none fits is allowed.
fn assemble(rules: &[(c_long, Option<When>, u32)]) -> Vec<sock_filter> {
    let step = |code: u32, k| sock_filter { code: code as u16, jt: 0, jf: 0, k };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset);
    let end = |action| step(BPF_RET, action);
    let unless = |test, value, skip| sock_filter { jf: skip, ..step(BPF_JMP | test, value) };
    // The offsets are those of `seccomp_data`, on a little-endian processor.
    let number = load(0);
    let architecture = load(4);
    let argument = |index| load(16 + 8 * index);

    let ours = sock_filter { jt: 1, ..unless(BPF_JEQ, ARCHITECTURE, 0) };
    let mut program = vec![architecture, ours, end(libc::SECCOMP_RET_KILL_PROCESS)];
    program.extend([number, unless(BPF_JGE, X32_CALLS, 1), end(ABSENT)]);
    for &(call, when, action) in rules {
        let body = match when {
            None => vec![end(action)],
            Some(When { index, mask, value }) => {
                let test = unless(BPF_JEQ, value as u32, 1);
                vec![argument(index), step(BPF_ALU | BPF_AND, mask), test, end(action), number]
            }
        };
        program.push(unless(BPF_JEQ, call as u32, body.len() as u8));
        program.extend(body);
    }
    program.push(end(ALLOW));
    program
}
