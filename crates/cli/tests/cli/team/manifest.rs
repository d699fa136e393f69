//! What would surprise a teammate.

use super::states;
use crate::world::{World, skill};

#[test]
fn a_source_that_clones_lack_is_named_and_can_be_brought_in() {
    for source in ["kit", "kit.tar.gz"] {
        let world = World::with_kit(&["a", "b"]);
        world.tool("tar", &["czf", "kit.tar.gz", "kit"]);
        world.write("kit/skills/a/.env", "TOKEN=1");
        world.commit("project");
        world.run(&format!("add ../{source} -a claude -y")).exits(0).says("clones cannot install from it");
        let before = world.tree("project/.claude");
        let vendored = world.run(&format!("add ../{source} --vendor --gitignore -y")).exits(0);
        assert!(!vendored.stdout.contains("clones cannot"));
        world.run("status").exits(0);
        world.run("undo -y").exits(0);
        assert!(!world.exists("project/skillhold.vendor") && world.tree("project/.claude") == before);
        world.run("redo -y").exits(0);

        world.commit("project");
        assert!(!world.git("project", "ls-files").contains(".env"));
        world.remove(source);
        world.git(".", "clone -q project clone");
        world.teammate("sync --locked -y").exits(0);
        assert_eq!(world.read("clone/.claude/skills/b/SKILL.md"), skill("b"));
    }
}

#[test]
fn ignore_rules_are_offered_and_hide_nothing_of_the_user() {
    let world = World::with_kit(&["a"]);
    world.write("project/.gitignore", "target\r\nbuild");
    world.commit("project");
    world.write("project/.claude/skills/mine/SKILL.md", skill("mine"));
    world.run("add ../kit -a claude codex -y").exits(0).says("sync --gitignore");
    world.run("sync --gitignore -y").exits(0);
    assert_eq!(world.read("project/.gitignore"), "target\r\nbuild\r\n/.agents/skills/\r\n/.claude/skills/a\r\n");
    world.run("sync --gitignore -y").exits(0).says("Nothing to do");
    let new = world.git("project", "ls-files --others --exclude-standard");
    assert_eq!(new, ".claude/skills/mine/SKILL.md\nskillhold.lock\nskillhold.toml");
    world.edit("project/.gitignore", "target", "later");
    world.run("undo -y").exits(0);
    assert_eq!(world.read("project/.gitignore"), "later\r\nbuild\r\n");
}

#[test]
fn list_and_status_show_what_the_policy_blocks() {
    let world = World::with_upstream();
    world.write("project/skillhold.policy.toml", crate::permits::rule("update.skill.install deny skill=a"));
    world.run("list").exits(0).says("blocked by policy");
    world.run("status").exits(1).says("skillhold.policy.toml");
    world.run("sync").exits(0).says("the policy blocks a");
    world.commit("project");
    world.git(".", "clone -q project clone");
    assert_eq!(states(&world.teammate("status --json").exits(1)), ["blocked", "missing"]);
    world.run("disable a --local -y").exits(0);
    world.run("status").exits(0);
}
