//! Faults that the kernel delivers, so that they also reach SQLite's writes and any write that
//! the program did not count as a step.

use crate::faults::FaultyRun;
use crate::probes::stand_in;
use crate::world::{BINARY, Run, World};

/// `?` lets strace pass over the calls that an architecture lacks.
const WRITES: [&str; 16] = [
    "write",
    "pwrite64",
    "ftruncate",
    "?mkdir",
    "?mkdirat",
    "?symlink",
    "?symlinkat",
    "?rename",
    "?renameat",
    "renameat2",
    "?unlink",
    "unlinkat",
    "?rmdir",
    "fsync",
    "fdatasync",
    "syncfs",
];

/// Injects `fault` into each write call of an update in turn. Returns how many there were.
fn sweep(fault: &str, check: impl Fn(&Run, bool, &str)) -> usize {
    let update = FaultyRun::update();
    let world = &update.world;
    let inject = |call: &str, nth: &usize| {
        update.reset();
        let mut strace = world.program("strace");
        strace.args([
            "-o",
            "../trace",
            "-e",
            &format!("trace={call}"),
            "-e",
            &format!("inject={call}:{fault}:when={nth}"),
        ]);
        let run = Run::of(strace.arg(BINARY).args(update.words.split(' ')).env("RAYON_NUM_THREADS", "1"));
        let trace = world.read("trace");
        let context = format!("{call} number {nth}");
        let reached = trace.contains("INJECTED") || trace.contains("SIGKILL");
        if reached {
            update.assert_each_whole(&context);
            check(&run, update.assert_recovers(&context), &context);
        }
        reached
    };
    WRITES.iter().map(|call| (1..).take_while(|nth| inject(call, nth)).count()).sum()
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_kill_at_every_write_call() {
    assert!(sweep("signal=KILL", |run, _, context| assert_ne!(run.code, Some(0), "{context}")) > 50);
}

/// SQLite may shrug off a call that fails, such as one of a checkpoint after the commit.
#[test]
#[ignore = "run by scripts/test-real"]
fn a_failure_of_every_write_call() {
    let check = |run: &Run, is_new: bool, context: &str| {
        assert!(run.code == Some(5) || (run.code == Some(0) && is_new), "{context}: {run:?}");
    };
    assert!(sweep("error=ENOSPC", check) > 50);
}

/// Runs `script` with mounts of its own, and with `$0` for the binary.
fn with_mounts(world: &World, script: &str) -> Run {
    Run::of(world.program("unshare").args(["--map-root-user", "--mount", "sh", "-euc", script, BINARY]))
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_disk_that_really_fills_up() {
    let world = World::with_kit(&["a", "b"]);
    let script = r#"
        mkdir ../disk; mount -t tmpfs -o size=3m none ../disk; mkdir ../disk/project; cd ../disk/project
        export SKILLHOLD_HOME=$PWD/../own
        "$0" add ../../kit -a claude codex -yq
        cp -a . ../../old
        for name in a b; do head -c 150000 /dev/zero > ../../kit/skills/$name/data; done
        cat /dev/zero > ../filler 2>/dev/null || true
        failures=0
        until "$0" update -yq; do
            [ $? = 5 ]
            failures=$((failures + 1))
            diff -r --no-dereference -x '.skillhold-*' . ../../old
            truncate -s -32K ../filler
        done
        "$0" status
        diff -r .agents/skills ../../kit/skills
        [ $failures -gt 10 ]"#;
    with_mounts(&world, script).exits(0).says("No space left");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn skills_folders_on_mounts_of_their_own() {
    let world = World::with_kit(&["a"]);
    let script = r#"
        mkdir -p .agents/skills .claude/skills ../volume
        mount -t tmpfs none .agents/skills; mount --bind ../volume .claude/skills
        "$0" add ../kit -a claude codex --copy -yq
        echo more >> ../kit/skills/a/SKILL.md
        "$0" update -yq
        diff -r .agents/skills ../kit/skills; diff -r .claude/skills ../kit/skills"#;
    with_mounts(&world, script).exits(0);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn looking_needs_no_writable_home() {
    let world = World::installed(&["a"]);
    let script = r#"mount --bind -o ro ../home ../home; "$0" status; "$0" sync --locked; "$0" log"#;
    with_mounts(&world, script).exits(0).says("next to undo");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_folder_that_cannot_be_searched_is_named() {
    let world = World::with_kit(&["a", "closed"]);
    world.chmod("kit/skills/closed", 0);
    // In a namespace that maps no user, even root has no more than an owner's rights.
    let run = Run::of(world.program("unshare").args(["--user", BINARY, "add", "../kit", "-a", "codex", "-y"]));
    world.chmod("kit/skills/closed", 0o755);
    run.exits(1).says("skills/closed").says("Permission denied");
    assert_eq!(world.listed(), ["a"]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_probe_has_only_loopback_wherever_the_kernel_allows_and_says_so_where_not() {
    let world = World::installed(&["a"]);
    let listing = r#"{"response": {"response": {"commands": []}}}"#;
    let request = r#"curl --silent --data "@$OUT/request" "$ANTHROPIC_BASE_URL/v1/messages" >&2"#;
    world.write("request", r#"{"system": "The following skills are available:\n\n- a: About a."}"#);
    stand_in(&world, &format!("readlink /proc/self/ns/net >\"$OUT/inside\"; echo 9.0.0; echo '{listing}'; {request}"));
    // Each case has a namespace of its own around it, so that the last has no network to reach either.
    for (setup, user, is_isolated) in [
        ("true", "env", true),
        ("true", "unshare --map-user=1000 --map-group=1000", true),
        ("echo 0 >/proc/sys/user/max_net_namespaces", "env", false),
    ] {
        let bin = world.path("bin");
        let out = world.root.display();
        let script = format!(
            "ip link set lo up; readlink /proc/self/ns/net >{out}/outside; {setup}
             {user} env PATH={bin:?} {BINARY} doctor --json"
        );
        let found = Run::of(world.program("unshare").args(["--map-root-user", "--net", "sh", "-c", &script])).json();
        assert_eq!(found["hosts"][0]["started"]["isolated"], is_isolated, "{found}");
        assert_eq!(world.read("inside") != world.read("outside"), is_isolated);
    }

    // A host that words its catalog anew has not dropped the skill.
    world.write("request", r#"{"system": "Your abilities: a"}"#);
    let found = Run::of(world.command("verify -a claude --json").env("PATH", world.path("bin"))).exits(0);
    assert_eq!(found.says("no catalog").json()["receipts"][0]["final_status"], "installed_unverified");
}
