//! The project's own skills.

use super::states;
use crate::world::{World, skill};

#[test]
fn hosts_the_router_and_clones_have_an_edit_and_the_lock_does_not() {
    let world = World::with_own_skills(&["a", "b"]);
    world.run("add ./skills -a claude codex -y").exits(0).says("live");
    world.run("route b -y").exits(0);
    world.commit("project");
    world.run("find About b").exits(0);
    world.edit("project/skills/a/SKILL.md", "last", "newer");
    world.edit("project/skills/b/SKILL.md", "About b.", "Calibrates telescopes.");
    world.write("project/skills/b/notes.md", "fresh");

    for host in [".claude", ".agents"] {
        assert!(world.read(&format!("project/{host}/skills/a/SKILL.md")).contains("newer"));
    }
    assert_eq!(world.run("find calibrates telescopes --json").exits(0).json()["data"]["matches"][0]["name"], "b");
    assert_eq!(world.run("show b notes.md").exits(0).stdout, "fresh");
    world.run("status").exits(0);
    world.run("outdated").exits(0);
    for words in ["sync", "update", "sync --locked"] {
        world.run(words).exits(0);
    }
    assert_eq!(world.git("project", "status --porcelain -- . :!skills"), "");

    world.commit("project");
    world.git(".", "clone -q project clone");
    world.teammate("sync --locked -y").exits(0);
    assert!(world.read("clone/.claude/skills/a/SKILL.md").contains("newer"));
    world.teammate("status").exits(0);
}

#[test]
fn a_copy_or_a_repair_is_noticed_and_refreshed() {
    let world = World::with_own_skills(&["a", "b"]);
    world.run("add ./skills -s a -a claude --copy -y").exits(0);
    world.run("add ./skills -s b -y").exits(0);
    let lock = world.read("project/skillhold.lock");
    world.edit("project/skills/a/SKILL.md", "last", "newer");
    world.edit("project/skills/b/SKILL.md", "About b.", "Needs a repair: this");
    assert_eq!(states(&world.run("status --json").exits(1)), ["stale", "stale"]);
    world.run("sync --locked -y").exits(0);
    assert!(world.read("project/.claude/skills/a/SKILL.md").contains("newer"));
    assert!(world.read("project/.claude/skills/b/SKILL.md").contains("\"Needs a repair: this\""));
    world.run("status").exits(0);

    // Once it needs no repair it is a link again, but not at the cost of an edit to the copy.
    world.edit("project/.claude/skills/b/SKILL.md", "first", "mine");
    world.write("project/skills/b/SKILL.md", skill("b"));
    world.run("sync -y").exits(1).says("its copy has edits that skills/b lacks");
    world.edit("project/skills/b/SKILL.md", "first", "mine");
    world.run("sync -y").exits(0);
    assert!(world.path("project/.claude/skills/b").is_symlink());
    assert_eq!(world.read("project/skillhold.lock"), lock);
}

#[test]
fn no_command_touches_the_folder_of_its_author() {
    let world = World::with_own_skills(&["a"]);
    world.write("project/skills/a/.env", "TOKEN=1");
    let own = world.tree("project/skills");
    for words in [
        "add ./skills -a claude codex",
        "disable a",
        "enable a",
        "route a",
        "unroute a",
        "restore a",
        "remove a",
        "undo",
        "undo",
    ] {
        world.run(&format!("{words} -y")).exits(0);
        world.run("status").exits(0);
        assert_eq!(world.tree("project/skills"), own, "{words}");
    }
    world.run("show a .env").exits(2);
    world.run("patch a -y").exits(2).says("edit skills/a");
}

#[test]
fn one_that_is_moved_broken_or_deleted_says_so() {
    let world = World::with_own_skills(&["a", "b"]);
    world.skill_saying("project/skills/c", "See [b](../b/SKILL.md).");
    world.run("add ./skills -s a c -a claude -y").exits(0);
    world.rename("project/skills/a", "project/skills/inner/a");
    assert_eq!(states(&world.run("status --json").exits(1)), ["stale", "ok", "ok"]);
    world.run("sync --locked -y").exits(0);
    assert_eq!(world.read("project/.claude/skills/a/SKILL.md"), skill("a"));

    world.remove("project/skills/c");
    world.run("status").exits(1).says("there is no skill `c` in ./skills");
    world.run("sync -y").exits(1);
    assert!(world.exists("project/.claude/skills/b"));
    world.run("remove c -y").exits(0);
    assert_eq!(world.listed(), ["a"]);
    world.run("status").exits(0);
}

#[test]
fn a_new_need_must_be_locked() {
    let world = World::with_own_skills(&["a", "b"]);
    world.run("add ./skills -s a -a claude -y").exits(0);
    world.edit("project/skills/a/SKILL.md", "last", "See [b](../b/SKILL.md).");
    world.run("sync --locked -y").exits(1).says("does not match");
    world.run("sync -y").exits(0);
    assert_eq!(world.listed(), ["a", "b"]);
}

#[test]
fn a_folder_that_clones_lack_is_pinned() {
    let world = World::with_own_skills(&[]);
    world.write("project/.gitignore", "downloads\n");
    world.write("project/downloads/a/SKILL.md", skill("a"));
    world.write("project/cloned/b/SKILL.md", skill("b"));
    world.commit("project/cloned");
    for source in ["./downloads", "./cloned"] {
        world.run(&format!("add {source} -a claude -y")).exits(0).says("`--vendor` brings it in");
        world.remove(&format!("project/{source}"));
    }
    world.run("status").exits(0);
    assert!(!world.read("project/skillhold.lock").contains("live"));
}

#[test]
fn a_pinned_entry_stays_so_until_an_update() {
    let world = World::with_own_skills(&[]);
    world.write("kit/a/SKILL.md", skill("a"));
    world.run("add ../kit -a claude -y").exits(0);
    world.rename("kit", "project/skills");
    ["toml", "lock"].iter().for_each(|ending| world.edit(&format!("project/skillhold.{ending}"), "../kit", "./skills"));
    world.run("sync --locked -y").exits(0);
    assert!(!world.path("project/.claude/skills/a").is_symlink());
    world.run("update -y").exits(0);
    assert!(world.path("project/.claude/skills/a").is_symlink());
    world.edit("project/skillhold.lock", "./skills", "acme/skills");
    world.run("status").exits(2).says("must have a `digest`");
}

#[test]
fn a_grant_and_a_signature_are_for_the_content() {
    let world = World::with_own_skills(&["a"]);
    world.tool("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", "home/key"]);
    world.run("sign skills/a --key ../home/key").exits(0);
    world.set_rules(&["policy.grant.change allow"]);
    let signer = format!("[[signer]]\nkeys = [\"{}\"]\n", world.read("home/key.pub").trim());
    world.write("project/skillhold.policy.toml", signer);
    world.run("add ./skills -a claude -y").exits(0);
    world.run("permit grant ./skills/a filesystem.project.write").exits(0);
    world.write("project/skills/a/.pytest_cache/x", "");
    assert_eq!(world.verdict("filesystem.project.write"), "allow");
    world.run("show a").exits(0);

    world.edit("project/skills/a/SKILL.md", "last", "newer");
    assert_eq!(world.verdict("filesystem.project.write"), "consent");
    world.run("show a").exits(4);
    assert_eq!(states(&world.run("status --json").exits(1)), ["blocked"]);
}

#[test]
fn the_folder_of_a_skill_that_is_not_installed_can_be_named() {
    let world = World::with_own_skills(&["a"]);
    world.write("project/skills/a/hello.sh", "echo hello $1\n");
    world.set_rules(&["developer.sandbox.disable allow"]);
    assert_eq!(world.run("run ./skills/a hello.sh --no-sandbox -- you").exits(0).stdout, "hello you\n");
    world.run("run ./skills hello.sh").exits(126).says("there is no SKILL.md");
    world.run("verify ./skills/a -a claude").says("unverified");
    assert!(!world.exists("project/skillhold.lock") && !world.exists("project/.claude"));
}

#[test]
fn a_team_s_server_gives_out_nothing_that_git_ignores() {
    let world = World::with_own_skills(&["a"]);
    world.run("add ./skills -a claude -y").exits(0);
    world.write("project/.gitignore", "*.draft.md\n");
    ["new.md", "private.draft.md"].iter().for_each(|name| world.write(&format!("project/skills/a/{name}"), "text"));
    let served = world.served("");
    let client = served.client("");
    let loaded = client.call("load_skill", serde_json::json!({ "name": "a" }));
    for answer in [loaded, client.get("/view/skills/a").is(200)].map(|answer| answer.to_string()) {
        assert!(answer.contains("new.md") && !answer.contains("private"), "{answer}");
    }
}
