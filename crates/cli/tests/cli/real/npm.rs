//! `import` of what the real npm `skills` set up.

use crate::world::{Run, World, skill, strings};

/// Runs npm `skills` with no network, no telemetry and the scratch home.
pub(super) fn skills(world: &World, words: &str) {
    let tools = super::folder("SKILLHOLD_TEST_TOOLS");
    let mut command = world.program("unshare");
    command.args(["--map-root-user", "--net"]).arg(tools.join("bin/node"));
    command.arg(tools.join("npm/node_modules/skills/bin/cli.mjs")).args(words.split(' '));
    Run::of(command.env("DISABLE_TELEMETRY", "1").env("DO_NOT_TRACK", "1")).exits(0);
}

fn kit() -> World {
    let world = World::with_kit(&["a", "b"]);
    for name in ["metadata.json", "_private.md", "Notes.md", "notes-2.md", "notes/x.md", "10.md"] {
        world.write(&format!("kit/skills/a/{name}"), name);
    }
    world.write("kit/skills/c/SKILL.md", skill("Two Words"));
    world.write("home/.codex/config.toml", "");
    world
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_project_and_a_home_are_taken_over_at_the_installed_commit() {
    for (root, flags, ours) in [("project", "", ""), ("project", " --copy", ""), ("home", " -g", "-g")] {
        let world = kit();
        let installed = world.commit("kit");
        // It writes no home lock for a `file://` source.
        let url = "https://git.example.invalid/team/kit.git";
        world.write("home/.gitconfig", format!("[url \"{}\"]\ninsteadOf = {url}", world.url("kit")));
        skills(&world, &format!("add {url} -a claude-code codex -y{flags}"));
        let mine = format!("{root}/.claude/skills/a/SKILL.md");
        world.edit(&mine, "first", "mine");
        world.edit("kit/skills/a/SKILL.md", "last", "newer");
        world.commit("kit");

        world.run(&format!("import -y {ours}")).exits(0);
        let listed = world.run(&format!("list --json {ours}")).json()["skills"].take();
        assert_eq!(strings(&listed, "/name"), ["a", "b", "two-words"]);
        assert_eq!(listed[0]["commit"], installed, "{flags}");
        assert_eq!(strings(&listed[0]["hosts"], ""), ["claude-code", "codex"]);
        let status = world.run(&format!("status --json {ours}")).exits(1).json()["skills"].take();
        assert_eq!(strings(&status, "/state"), ["edited", "ok", "ok"]);
        assert_eq!(strings(&status[0]["files"], "/path"), ["SKILL.md"]);

        world.run(&format!("update -y {ours}")).exits(0);
        assert_eq!(world.read(&mine), skill("a").replace("first", "mine").replace("last", "newer"));
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_lock_alone_is_enough_and_so_is_a_local_source() {
    let world = kit();
    skills(&world, "add ../kit -a codex -y");
    world.remove("project/.agents");
    let import = world.run("import -a claude -y").exits(0);
    assert!(!import.stdout.contains("was not found"), "{}", import.stdout);
    assert_eq!(world.tree("project/.claude/skills/a"), world.tree("kit/skills/a"));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_skill_that_it_could_not_name_moves_to_its_own_name_with_its_edits() {
    let world = World::new();
    world.write("kit/zh/SKILL.md", skill("天气"));
    world.commit("kit");
    skills(&world, &format!("add {} -a claude-code codex -y", world.url("kit")));
    world.edit("project/.agents/skills/unnamed-skill/SKILL.md", "first", "mine");
    world.run("import -y").exits(0);
    assert_eq!(world.read("project/.claude/skills/天气/SKILL.md"), skill("天气").replace("first", "mine"));
    assert!(!world.tree("project").keys().any(|path| path.contains("unnamed-skill")));
}
