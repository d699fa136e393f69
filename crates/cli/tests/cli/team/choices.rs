//! What one developer turns on or off.

use super::states;
use crate::world::World;

#[test]
fn a_local_switch_changes_no_tracked_file_and_outlasts_syncs_and_updates() {
    let world = World::with_upstream();
    world.run("disable a --local -y").exits(0);
    assert_eq!(world.git("project", "status --porcelain"), "");
    world.release("a", "last", "newer");
    for words in ["sync --locked -y", "update -y", "sync -y"] {
        world.run(words).exits(0);
        assert!(!world.exists("project/.claude/skills/a"));
        assert_eq!(states(&world.run("status --json").exits(0)), ["disabled", "ok"]);
    }
    world.run("list").says("disabled for you");
    world.run("show a").exits(2).says("is disabled");
    world.commit("project");
    world.git(".", "clone -q project clone");
    world.teammate("sync --locked -y").exits(0);
    assert!(world.read("clone/.claude/skills/a/SKILL.md").contains("newer"));

    // The other way round: off for the team, and on for one.
    world.run("disable a -y").exits(0);
    world.commit("project");
    world.run("enable a --local -y").exits(0);
    world.run("show a").exits(0);
    world.run("sync --locked").exits(0);
    assert_eq!(world.git("project", "status --porcelain"), "");
    world.run("undo -y").exits(0);
    assert_eq!(states(&world.run("status --json").exits(0)), ["disabled", "ok"]);
}

#[test]
fn what_it_needs_and_what_a_plugin_owns_follow_and_the_lock_does_not() {
    let world = World::with_kit(&["b"]);
    world.skill_saying("kit/skills/a", "See [b](../b/SKILL.md).");
    world.write_tools("plugin");
    world.write("project/.gitignore", "/.*\n!.gitignore\n");
    world.run("add ../kit -s a -a codex -y").exits(0);
    world.run("add ../plugin --plugin tools -y").exits(0);
    world.commit("project");
    let on = world.tree("project/.codex");
    world.run("disable a tools --local -y").exits(0);
    assert!(!world.exists("project/.agents/skills/b"));
    assert_ne!(world.tree("project/.codex"), on);
    for words in ["status", "sync --locked", "sync", "update"] {
        world.run(words).exits(0);
    }
    assert!(!world.run("find About b --json").stdout.contains("not_synced"));
    assert_eq!(world.git("project", "status --porcelain"), "");
    world.run("enable a tools --local -y").exits(0);
    assert_eq!(world.tree("project/.codex"), on);
    assert_eq!(states(&world.run("status --json").exits(0)), ["ok"; 3]);
    assert_eq!(world.git("project", "status --porcelain"), "");
}

#[test]
fn a_committed_folder_cannot_be_off_for_one() {
    let world = World::installed(&["a"]);
    world.commit("project");
    world.run("disable a --local -y").exits(2).says("git tracks");
    assert_eq!(world.git("project", "status --porcelain"), "");
    world
        .run("sync --gitignore -y")
        .exits(0)
        .says("git rm -r --cached --ignore-unmatch .agents/skills/ .claude/skills/");
    world.git("project", "rm -r --cached --ignore-unmatch .agents/skills/ .claude/skills/");
    world.run("disable a --local -y").exits(0);
}

#[test]
fn a_group_is_off_until_a_developer_opts_in_and_then_gets_its_later_members() {
    let world = World::with_upstream();
    world.run(&format!("add {} -s b --group design -y", world.url("kit"))).exits(0);
    assert!(world.exists("project/.claude/skills/b"));
    world.commit("project");
    world.git(".", "clone -q project clone");
    world.teammate("sync --locked -y").exits(0);
    assert_eq!(states(&world.teammate("status --json").exits(0)), ["ok", "disabled"]);
    world.teammate("list").says("group design").says("enable GROUP");
    world.teammate("enable design -y").exits(0);
    assert!(world.exists("clone/.claude/skills/b"));

    world.write("project/skills/c/SKILL.md", crate::world::skill("c"));
    world.run("add ./skills --group design -y").exits(0);
    world.commit("project");
    world.git("clone", "pull -q");
    world.teammate("sync --locked -y").exits(0);
    assert!(world.exists("clone/.claude/skills/c"));
    world.teammate("disable design -y").exits(0);
    assert_eq!(states(&world.teammate("status --json").exits(0)), ["ok", "disabled", "disabled"]);
    assert_eq!(world.git("clone", "status --porcelain"), "");
}
