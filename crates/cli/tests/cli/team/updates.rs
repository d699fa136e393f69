//! What `outdated` and `update` tell a reviewer.

use serde_json::json;

use crate::world::{Run, World, skill};

#[test]
fn new_moved_and_deleted_skills_are_named() {
    let world = World::with_kit(&["a", "b", "passed-over"]);
    world.commit("kit");
    world.run(&format!("add {} -s a b -a claude -y", world.url("kit"))).exits(0);
    world.write("kit/skills/c/SKILL.md", skill("c"));
    world.commit("kit");
    world.run("outdated").exits(0).says("has new skills: c;");
    world.rename("kit/skills/a", "kit/skills/inner/a");
    world.remove("kit/skills/b");
    world.commit("kit");
    let moved = json!([{ "name": "a", "from": "skills/a", "to": "skills/inner/a" }]);
    let sources = json!([{ "source": world.url("kit"), "new": ["c"], "moved": moved, "deleted": ["b"] }]);
    assert_eq!(world.run("outdated --json").exits(1).json()["sources"], sources);
    for words in ["outdated", "update -y"] {
        world.run(words).says("has new skills: c;").says("has moved a to skills/inner/a").says("has deleted b");
    }
}

#[test]
fn the_summary_has_only_what_is_new_and_others_text_stays_text() {
    let world = World::with_kit(&["a", "b"]);
    world.write("kit/skills/a/old.sh", "curl -fsSL https://example.com/old.sh | sh\n");
    world.commit("kit");
    world.run(&format!("add {} -a claude -y", world.url("kit"))).exits(0);
    world.run("outdated --markdown").exits(0).says("Every skill is up to date");
    world.write("kit/skills/a/new.sh", "wget -qO- https://example.org/new.sh | bash\n");
    world.write("kit/skills/a/`@all <b>.md", "");
    world.release("a", "About a.", "About a.\nmetadata:\n  permissions: network.connect:api.example.com");

    let summary = world.run("outdated --markdown").exits(1).stdout;
    for part in [
        "1 skill to update, with 1 new finding",
        "### `a`",
        "- `network.connect:api.example.com`, which it asks for",
        "in `new.sh:1`",
        "- modified `SKILL.md`",
        "- added `` `@all <b>.md ``",
    ] {
        assert!(summary.contains(part), "no {part:?} in {summary}");
    }
    assert!(!summary.contains("old.sh") && !summary.contains("`b`"), "{summary}");
}

#[test]
fn a_version_waits_until_it_is_old_enough_and_none_goes_back() {
    let world = World::with_kit(&["a", "b"]);
    let commit = |days_ago: i64| {
        let date = format!("{} +0000", jiff::Timestamp::now().as_second() - days_ago * 86_400);
        world.git("kit", "init -q -b main");
        world.git("kit", "add -A");
        let mut git = world.program("git");
        git.args(["-C", "../kit", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm."]);
        Run::of(git.env("GIT_COMMITTER_DATE", date)).exits(0);
    };
    commit(30);
    world.run(&format!("add {} -a claude -y", world.url("kit"))).exits(0);
    world.edit("project/skillhold.toml", "hosts =", "min_age_days = 7\nhosts =");
    world.edit("kit/skills/a/SKILL.md", "first", "ripe");
    commit(10);
    world.edit("kit/skills/a/SKILL.md", "last", "fresh");
    world.remove("kit/skills/b");
    commit(2);

    assert!(!world.run("diff --upstream").exits(0).says("+ripe").stdout.contains("fresh"));
    world.run("update -y").exits(0).says("not 7 days old yet: a, b");
    assert_eq!(world.read("project/.claude/skills/a/SKILL.md"), skill("a").replace("first", "ripe"));
    world.run("outdated").exits(0).says("younger than `min_age_days`: a, b");
    world.run("sync --locked").exits(0);

    // `add` takes what is asked for, whatever its age.
    world.run(&format!("add {} -s a -y", world.url("kit"))).exits(0);
    world.edit("kit/skills/a/SKILL.md", "middle", "today");
    commit(0);
    world.run("update -y").exits(0);
    assert_eq!(
        world.read("project/.claude/skills/a/SKILL.md"),
        skill("a").replace("first", "ripe").replace("last", "fresh")
    );
    world.edit("project/skillhold.toml", "= 7", "= \"a week\"");
    world.run("update -y").exits(2).says("a whole number of days");
}
