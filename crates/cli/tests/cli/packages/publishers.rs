//! The publisher's intent: builds for each host, and skills that are not for others.

use crate::world::{World, skill};

fn built_for_each_host() -> World {
    let world = World::new();
    for host in [".agents", ".claude", ".cursor"] {
        world.skill_saying(&format!("kit/{host}/skills/polish"), &format!("Built for {host}"));
    }
    world
}

#[test]
fn each_host_gets_its_own_build_and_keeps_its_own_edits() {
    let world = built_for_each_host();
    world.run("add ../kit -a claude codex -y").exits(0);
    let lines = || [".agents", ".claude"].map(|host| world.last_line(&format!("project/{host}/skills/polish")));
    assert_eq!(lines(), ["Built for .agents", "Built for .claude"]);
    world.assert_a_clone_agrees();

    world.edit("project/.claude/skills/polish/SKILL.md", "first", "mine");
    assert!(!world.run("diff").says("+mine").stdout.contains("Built for"));
    world.edit("kit/.claude/skills/polish/SKILL.md", "Built for", "Rebuilt for");
    world.run("update -y").exits(0);
    assert_eq!(lines(), ["Built for .agents", "Rebuilt for .claude"]);
    assert!(!world.read("project/.agents/skills/polish/SKILL.md").contains("mine"));
    world.run("remove polish -a codex -y").exits(0);
    let expected = skill("polish").replace("first", "mine") + "Rebuilt for .claude\n";
    assert_eq!(world.read("project/.claude/skills/polish/SKILL.md"), expected);
}

#[test]
fn a_host_that_is_added_later_gets_its_build() {
    let world = built_for_each_host();
    world.run("add ../kit -a claude -y").exits(0);
    world.run("add ../kit -a codex -y").exits(0);
    assert_eq!(world.last_line("project/.agents/skills/polish"), "Built for .agents");
    assert_eq!(world.last_line("project/.claude/skills/polish"), "Built for .claude");
    world.run("status").exits(0);
}

#[test]
fn internal_skills_and_fixtures_install_only_when_named() {
    let world = World::with_kit(&["a"]);
    world.write("kit/skills/own/SKILL.md", skill("own").replace("---\n\n", "metadata:\n  internal: true\n---\n\n"));
    world.write("kit/tests/fixtures/sample/SKILL.md", skill("sample"));
    world.write("kit/tests/fixtures/broken/SKILL.md", "no frontmatter");
    world.run("add ../kit -a codex -y").exits(0).says("marked as internal").says("test fixtures");
    assert_eq!(world.listed(), ["a"]);
    world.run("add ../kit -s own sample -y").exits(0);
    assert_eq!(world.listed(), ["a", "own", "sample"]);
}

#[test]
fn the_skills_folder_beats_a_plugins_copy() {
    let world = World::new();
    world.write("kit/.claude-plugin/marketplace.json", r#"{"plugins": [{"name": "p", "source": "./plugins/p"}]}"#);
    for path in ["skills/a", "plugins/p/skills/a", "a"] {
        world.skill_saying(&format!("kit/{path}"), path);
    }
    world.run("add ../kit -a codex -y").exits(0);
    assert_eq!(world.last_line("project/.agents/skills/a"), "skills/a");
}
