//! `verify` where a variable has moved a host's folders or switched them off, and inside a host's own sandbox.

use std::ffi::OsStr;

use serde_json::Value;

use super::{among_hosts, checked, command, outcomes, quietly};
use crate::world::{BINARY, Run, World, skill, strings};

fn answer_with(world: &World, (name, value): (&str, impl AsRef<OsStr>), words: &str, code: i32) -> Value {
    checked(Run::of(command(world, &format!("{words} --json")).env(name, value)), code)
}

#[test]
#[ignore = "run by scripts/test-real"]
fn verify_agrees_with_a_host_whose_home_has_moved_before_and_after_a_sync() {
    for (host, variable, listing) in
        [("gemini", "GEMINI_CLI_HOME", "gemini skills list"), ("copilot", "COPILOT_HOME", "copilot skill list --json")]
    {
        let world = World::with_kit(&["marked"]);
        let quiet = r#"{"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}}"#;
        world.write("moved/.gemini/settings.json", quiet);
        let moved = || (variable, world.path("moved"));
        let host_has_it = || {
            let mut host = quietly(among_hosts(world.program("timeout")));
            Run::of(host.envs([moved()]).arg("120").args(listing.split(' '))).exits(0).stdout.contains("About marked")
        };
        world.run(&format!("add ../kit -g -a {host} -y")).exits(0);
        assert!(!host_has_it(), "{host}");
        let found = answer_with(&world, moved(), "verify -g", 1);
        assert_eq!(strings(&found["results"], "/outcome"), ["failed"], "{host}");

        answer_with(&world, moved(), "sync -g -y", 0);
        assert!(host_has_it(), "{host}");
        assert_eq!(outcomes(&answer_with(&world, moved(), "verify -g", 0)), ["loaded"], "{host}");
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_variable_that_switches_skills_off_fails_them() {
    for (host, variable) in [
        ("claude", ("CLAUDE_CODE_SAFE_MODE", "1")),
        ("opencode", ("OPENCODE_DISABLE_EXTERNAL_SKILLS", "1")),
        ("opencode", ("OPENCODE_PERMISSION", r#"{"skill": {"a": "deny"}}"#)),
    ] {
        let world = World::installed(&["a"]);
        world.run(&format!("add ../kit -a {host} -y")).exits(0);
        let found = answer_with(&world, variable, &format!("verify -a {host}"), 1);
        assert_eq!(strings(&found["results"], "/outcome"), ["failed"], "{variable:?}");
        assert!(host != "claude" || strings(&found["hosts"], "/notes/0")[0].starts_with(variable.0), "{found}");
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn opencode_obeys_its_own_variable_and_not_that_of_claude_code() {
    let world = World::with_kit(&["a"]);
    world.run("add ../kit -a opencode -y").exits(0);
    world.write("moved/skills/a/SKILL.md", skill("a").replace("middle", "another"));
    let verify = |variable, code| answer_with(&world, (variable, world.path("moved")), "verify", code);
    assert_eq!(outcomes(&verify("CLAUDE_CONFIG_DIR", 0)), ["loaded"]);
    // Either copy may win in one start, so the verdict must not rest on which did.
    let found = verify("OPENCODE_CONFIG_DIR", 1);
    assert_eq!(outcomes(&found), ["failed shadowed"]);
    assert!(found.to_string().contains("which of the two it loads varies"), "{found}");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn inside_the_sandbox_of_codex_verify_and_doctor_end_and_say_why_they_cannot_probe() {
    // That sandbox has a /dev/shm of its own, and Codex refuses a home under /tmp.
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let world = World::at(&scratch.path().join("world"));
    // The target folder is in this repository, which would otherwise be the project.
    world.git("project", "init");
    world.write("kit/a/SKILL.md", skill("a"));
    world.write("home/.codex/config.toml", "analytics.enabled = false\ncheck_for_update_on_startup = false");
    world.run("add ../kit -a codex -y").exits(0);
    for mode in ["read-only", "workspace-write"] {
        for words in ["verify", "doctor"] {
            let mut codex = among_hosts(world.program("timeout"));
            codex.args(["-k", "5", "120", "codex", "sandbox", "-c", &format!("sandbox_mode='{mode}'"), "--"]);
            Run::of(codex.args([BINARY, words, "-a", "codex"])).exits(0).says("outside any agent's sandbox");
        }
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn doctor_ends_where_no_message_reaches_its_own_helpers() {
    let world = World::installed(&["a"]);
    let mut strace = among_hosts(world.program("timeout"));
    strace.args(["-k", "5", "120", "strace", "-f", "-o", "/dev/null", "--inject=sendmsg:error=EPERM"]);
    Run::of(strace.args([BINARY, "doctor", "-a", "codex"])).exits(0).says("could not be probed").says("Sandbox: none");
}
