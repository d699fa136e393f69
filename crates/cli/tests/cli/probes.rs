//! How a probe treats a host, shown with shell scripts that stand in for one. `real::hosts` has
//! the real ones.

use std::process::{Command, Stdio};

use crate::world::{Run, World, eventually, strings};

/// Puts a stand-in for `claude` on the `PATH` that [`with_stand_ins`] gives.
pub(crate) fn stand_in(world: &World, script: &str) {
    let path = std::env::var("PATH").unwrap();
    let out = world.root.display();
    world.write("bin/claude", format!("#!/bin/sh\nexport OUT='{out}' PATH='{path}'\n{script}\n"));
    world.chmod("bin/claude", 0o755);
    world.write("tmp/.keep", "");
}

fn with_stand_ins(world: &World, mut command: Command) -> Command {
    command.env("PATH", world.path("bin")).env("TMPDIR", world.path("tmp"));
    command
}

fn run(world: &World, words: &str) -> Run {
    Run::of(&mut with_stand_ins(world, world.command(words)))
}

#[test]
fn a_host_that_is_absent_or_unknown_leaves_the_skill_unverified_and_says_why() {
    let world = World::with_kit(&["a"]);
    world.run("add ../kit -a claude cursor universal -y").exits(0);
    let found = run(&world, "verify --json").exits(0).json();
    assert_eq!(strings(&found["receipts"], "/final_status"), ["installed_unverified"; 3]);
    assert_eq!(strings(&found["receipts"], "/verification/highest_stage"), ["written_or_uploaded"; 3]);
    assert_eq!(found["receipts"][0]["warnings"][0], "`claude` is not on the PATH");
    assert_eq!(strings(&found["results"], "/remarks/0/code"), ["host_absent", "cannot_start", "cannot_start"]);
    run(&world, "verify --strict").exits(1).says("each to be loaded");
    run(&World::new(), "verify --strict").exits(1);

    let listing = r#"{"response": {"response": {"commands": []}}}"#;
    for (script, cause) in [
        (
            "echo 'no such node' >&2; exit 127".to_owned(),
            "did not give its version, and exited with 127; it said: no such node",
        ),
        ("echo 9.0.0".to_owned(), "did not list its skills"),
        (format!("echo 9.0.0; echo '{listing}'"), "sent no request to the recorder"),
    ] {
        stand_in(&world, &script);
        let receipts = run(&world, "verify -a claude --json").exits(0).says(cause).json()["receipts"].take();
        assert_eq!(strings(&receipts, "/final_status"), ["installed_unverified"]);
    }
    run(&world, "add ../kit --as b -a claude --verify -y").exits(0).says("1 unverified");
    assert_eq!(world.listed(), ["a", "b"]);
}

#[test]
fn only_an_intact_install_of_this_machine_gets_a_receipt() {
    let world = World::installed(&["a", "b", "c"]);
    world.copy("project", "clone");
    world.edit("project/.agents/skills/a/SKILL.md", "first", "mine");
    world.remove("project/.claude/skills/b");
    let found = run(&world, "verify -a claude --json").exits(1).json();
    assert_eq!(strings(&found["results"], "/outcome"), ["unverified", "failed", "unverified"]);
    assert_eq!(strings(&found["receipts"], "/plan/artifact/id"), ["c"]);

    let teammate = |words| world.as_teammate(with_stand_ins(&world, world.command(words)));
    assert_eq!(
        teammate("verify --json").exits(0).says("no plan on this machine").json()["receipts"],
        serde_json::json!([])
    );
    teammate("sync").exits(0);
    assert_eq!(teammate("verify --json").json()["receipts"].as_array().unwrap().len(), 6);

    world.run("disable c -y").exits(0);
    run(&world, "verify c").exits(2).says("is disabled");
    run(&world, "verify nonesuch").exits(2).says("no skill named");
    run(&world, "verify --live --trigger hello").exits(2).says("about one skill");
    run(&world, "verify --live --offline").exits(2);
    run(&world, "verify --live --model big").exits(2).says("its own settings");
}

#[test]
fn a_host_gets_the_skills_and_nothing_else_of_the_users() {
    let world = World::installed(&["a"]);
    world.write("home/.claude/skills/own/SKILL.md", "own");
    world.write("home/.claude/.credentials.json", "SECRET");
    world.write(
        "home/.claude/settings.json",
        r#"{"env": {"KEY": "SECRET"}, "apiKeyHelper": "SECRET", /* On. */ "model": "haiku"}"#,
    );
    world.write("project/.mcp.json", "SECRET");
    world.write("project/.claude/settings.local.json", "{ SECRET");
    stand_in(&world, r#"env >"$OUT/env"; cp -RL "$HOME/.." "$OUT/seen"; rm -rf "$HOME/.claude" .claude"#);
    let before = (world.tree("project"), world.tree("home/.claude"));
    let run = Run::of(with_stand_ins(&world, world.command("verify -a claude")).env("ANTHROPIC_AUTH_TOKEN", "SECRET"))
        .exits(0);

    let seen = world.tree("seen");
    assert!(
        seen.contains_key("home/.claude/skills/own/SKILL.md") && seen.contains_key("project/.claude/skills/a/SKILL.md")
    );
    assert!(world.read("seen/settings.json").contains("haiku"));
    assert!(!format!("{seen:?}{}{run:?}", world.read("env")).contains("SECRET"));
    assert_eq!((world.tree("project"), world.tree("home/.claude")), before);
    assert_eq!(world.tree("tmp").len(), 1);
}

#[test]
fn a_relative_path_does_not_let_the_project_supply_a_host() {
    let world = World::installed(&["a"]);
    stand_in(&world, "touch \"$OUT/ran\"");
    Run::of(world.command("verify -a claude").env("PATH", "../bin")).exits(0).says("not on the PATH");
    assert!(!world.exists("ran"));
}

#[cfg(target_os = "linux")]
#[test]
fn no_process_and_no_file_outlives_a_time_limit_or_a_kill() {
    let world = World::installed(&["a"]);
    let daemon = r#"setsid sh -c 'sleep 600 & echo $$ $! >"$OUT/new"; mv "$OUT/new" "$OUT/pids"; wait' &"#;
    let is_clear = || {
        world.read("pids").split_whitespace().all(|pid| !world.exists(&format!("/proc/{pid}")))
            && world.tree("tmp").len() == 1
    };
    let until_started = r#"until [ -e "$OUT/pids" ]; do sleep 0.01; done"#;
    stand_in(&world, &format!("{daemon}\n{until_started}"));
    run(&world, "verify -a claude").exits(0);
    assert!(is_clear());

    stand_in(&world, &format!("{daemon}\nsleep 600"));
    run(&world, "verify -a claude --timeout 1").exits(0).says("did not finish in 1 s");
    assert!(is_clear());

    world.remove("pids");
    let mut verify = with_stand_ins(&world, world.command("verify -a claude")).stdout(Stdio::null()).spawn().unwrap();
    eventually(|| world.exists("pids"));
    verify.kill().unwrap();
    verify.wait().unwrap();
    eventually(is_clear);
}

#[test]
fn doctor_finds_duplicates_even_where_it_cannot_start_the_host() {
    let world = World::installed(&["a", "b"]);
    run(&world, "doctor").exits(0).says("No host was found");
    world.write("home/.claude/skills/other/SKILL.md", crate::world::skill("a") + "more");
    let host = run(&world, "doctor --json").exits(0).json()["hosts"][0].take();
    assert_eq!((&host["host"], &host["skills"], &host["started"]), (&"claude-code".into(), &2.into(), &().into()));
    assert_eq!(strings(&host["duplicates"][0]["paths"], ""), ["~/.claude/skills/other", ".claude/skills/a"]);
    run(&world, "doctor -a chat").exits(2).says("no catalog");
}
