//! Lesser kernels, simulated: strace changes what Landlock answers, and a namespace forbids further ones.

use std::os::unix::net::{UnixDatagram, UnixListener};
use std::process::Command;

use super::{Lab, is_basic};
use crate::world::Run;

/// A way to start Skillhold in which the first such `call` of each thread ends as `injected` says.
fn under_strace(lab: &Lab, call: &str, injected: &str) -> Command {
    let mut strace = lab.as_user("strace");
    strace
        .args([
            "-f",
            "-o",
            "/dev/null",
            "-e",
            &format!("trace={call}"),
            "-e",
            &format!("inject={call}:{injected}:when=1"),
        ])
        .arg(&lab.binary);
    strace
}

fn with_landlock(lab: &Lab, version: u32) -> Command {
    under_strace(lab, "landlock_create_ruleset", &format!("retval={version}"))
}

#[track_caller]
fn refuses(start: impl Fn() -> Command, cause: &str) {
    assert_eq!(Run::of(start().args(["run", "a", "do.sh", "--", "echo ran"])).exits(126).says(cause).stdout, "");
}

#[track_caller]
fn level(mut start: Command) -> String {
    Run::of(start.args(["doctor", "--json"])).json()["sandbox"]["level"].as_str().unwrap().into()
}

#[test]
#[ignore = "run by scripts/test-real"]
fn with_no_landlock_or_an_early_one_nothing_is_run() {
    let lab = Lab::new();
    for error in ["error=ENOSYS", "error=EOPNOTSUPP"] {
        refuses(|| under_strace(&lab, "landlock_create_ruleset", error), "the kernel has no Landlock");
    }
    for version in [1, 2] {
        refuses(|| with_landlock(&lab, version), &format!("has version {version} of Landlock"));
        assert_eq!(level(with_landlock(&lab, version)), "none");
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn with_a_landlock_that_cannot_tell_sockets_apart_its_own_and_a_granted_one_are_reached_and_no_other() {
    let lab = Lab::new();
    lab.write("home/key", "CANARY");
    let bind = |path| UnixListener::bind(lab.path(path)).unwrap();
    let _servers = (bind("project/s"), bind("home/given"), UnixDatagram::bind(lab.path("project/d")).unwrap());
    lab.write("home/open/file", "");
    let _shown = bind("home/open/s");
    lab.grant("filesystem.project.write ipc.socket.connect:~/given filesystem.home.read:~/open");
    let own = "import asyncio, multiprocessing.connection as c; asyncio.run(asyncio.sleep(0))
for path in [None, 'own']:
    with c.Listener(path, 'AF_UNIX') as server:
        client = c.Client(server.address); client.send('word'); print(server.accept().recv())
socket.socket(socket.AF_UNIX).connect('ROOT/home/given')
server = socket.socket(); server.bind(('127.0.0.1', 0))";
    let real = Run::of(&mut lab.skillhold("doctor --json")).json()["sandbox"]["landlock"].as_u64().unwrap() as u32;
    let mut neighbour = lab.as_user("sleep").arg("600").spawn().unwrap();
    for version in [3, 4, 6, 8].into_iter().filter(|version| *version <= real) {
        let py = |code: &str| Run::of(with_landlock(&lab, version).args(["run", "a", "do.py", "--", &lab.fill(code)]));
        assert_eq!(py(own).exits(0).stdout, "word\nword\n");
        for code in [
            "socket.socket(socket.AF_UNIX).connect('s')",
            "socket.socket(socket.AF_UNIX).connect('ROOT/home/open/s')",
            "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', 'd')",
            "print(open('ROOT/home/key').read())",
            "open('.mcp.json', 'w')",
            &format!("os.kill({}, 9)", neighbour.id()),
        ] {
            py(code).fails();
        }
        py("os.killpg(0, 9)").exits(137).says("exited with 137");
        assert_eq!(level(with_landlock(&lab, version)), if is_basic() { "basic" } else { "full" });
    }
    assert!(neighbour.try_wait().unwrap().is_none());
    neighbour.kill().and_then(|()| neighbour.wait()).unwrap();
}

#[test]
#[ignore = "run by scripts/test-real"]
fn with_no_user_namespaces_the_level_is_basic() {
    let lab = Lab::new();
    let mut unshare = lab.as_user("unshare");
    // The limit is that of this new namespace alone.
    let limit = if is_basic() { "true" } else { "echo 0 > /proc/sys/user/max_user_namespaces" };
    unshare.args(["-r", "sh", "-c", &format!("{limit} && exec \"$0\" doctor")]).arg(&lab.binary);
    Run::of(&mut unshare).says("Sandbox: basic (").says("cannot enter user namespaces");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn whichever_step_of_confinement_fails_nothing_is_run_unconfined() {
    let lab = Lab::new();
    for call in "close_range setsid landlock_add_rule landlock_restrict_self capset seccomp".split(' ') {
        refuses(|| under_strace(&lab, call, "error=EPERM"), "the sandbox cannot");
    }
    lab.write("project/.env", "CANARY");
    // The wrapper of the basic level makes some of these calls itself.
    let of_namespaces = "unshare mount fsopen open_tree mount_setattr move_mount setxattr pivot_root umount2";
    for call in of_namespaces.split(' ').filter(|_| !is_basic()) {
        let mut command = under_strace(&lab, call, "error=EPERM");
        Run::of(command.args(["run", "a", "do.sh", "--", "echo ran; cat .env || touch new"])).fails().says("ran\n");
        assert!(!lab.exists("project/new"), "{call}");
    }
}

/// Docker's default filter refuses these calls to a process with no capabilities.
#[test]
#[ignore = "run by scripts/test-real"]
fn the_basic_level_needs_no_call_that_containers_refuse() {
    let lab = Lab::new();
    lab.grant("network.listen filesystem.project.write");
    let mut strace = lab.as_user("strace");
    let calls = "pidfd_getfd,process_vm_readv,kcmp,mount,fsopen";
    strace.args([
        "-f",
        "-o",
        "/dev/null",
        "-e",
        &format!("trace={calls}"),
        "-e",
        &format!("inject={calls}:error=EPERM"),
    ]);
    let code = "server = socket.create_server(('127.0.0.1', 0)); socket.create_connection(server.getsockname()); open('new', 'w')";
    Run::of(strace.arg(&lab.binary).args(["run", "a", "do.py", "--", code])).exits(0);
    assert!(lab.exists("project/new"));
}
