//! Lesser kernels, simulated: strace changes what Landlock answers, and a namespace forbids further ones.

use std::os::unix::net::{UnixDatagram, UnixListener};
use std::process::Command;

use super::Lab;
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
fn a_landlock_that_cannot_tell_sockets_apart_closes_all_and_refuses_a_grant_of_one() {
    let lab = Lab::new();
    let _servers =
        (UnixListener::bind(lab.path("project/s")).unwrap(), UnixDatagram::bind(lab.path("project/d")).unwrap());
    lab.write("home/key", "CANARY");
    lab.grant("filesystem.project.write");
    let real = Run::of(&mut lab.skillhold("doctor --json")).json()["sandbox"]["landlock"].as_u64().unwrap() as u32;
    for version in 3..=real.min(8) {
        let py = |code: &str| Run::of(with_landlock(&lab, version).args(["run", "a", "do.py", "--", &lab.fill(code)]));
        py("import asyncio; asyncio.run(asyncio.sleep(0)); open('new', 'w'); os.remove('new')").exits(0);
        for code in [
            "socket.socket(socket.AF_UNIX).connect('s')",
            "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', 'd')",
            "print(open('ROOT/home/key').read())",
            "open('.mcp.json', 'w')",
        ] {
            py(code).fails();
        }
        py("os.killpg(0, 9)").exits(137).says("exited with 137");
        assert_eq!(level(with_landlock(&lab, version)), "no_sockets");
    }
    lab.grant("ipc.socket.connect:s");
    refuses(|| with_landlock(&lab, real.min(8)), "takes version 9 of Landlock");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn with_no_user_namespaces_nothing_is_run() {
    let lab = Lab::new();
    let without = || {
        let mut unshare = lab.as_user("unshare");
        // The limit is that of this new namespace alone.
        unshare
            .args(["-r", "sh", "-c", "echo 0 > /proc/sys/user/max_user_namespaces && exec \"$@\"", "sh"])
            .arg(&lab.binary);
        unshare
    };
    refuses(without, "allow unprivileged user namespaces");
    assert_eq!(level(without()), "none");
    Run::of(without().arg("doctor")).says("Sandbox: none (`run` refuses");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn whichever_step_of_confinement_fails_nothing_is_run() {
    let lab = Lab::new();
    let calls = "close_range unshare setsid mount fsopen open_tree mount_setattr move_mount pivot_root umount2 \
                 landlock_add_rule landlock_restrict_self capset seccomp";
    for call in calls.split_whitespace() {
        refuses(|| under_strace(&lab, call, "error=EPERM"), "the sandbox cannot");
    }
}
