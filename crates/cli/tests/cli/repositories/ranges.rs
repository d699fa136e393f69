//! Ranges of versions against a repository's tags.

use serde_json::json;

use super::KIT;
use crate::world::{Run, World};

impl World {
    /// Commits a version of the skill `a`, and tags it.
    fn tag_release(&self, tag: &str) -> String {
        self.write(&format!("{KIT}/skills/a/notes.md"), tag);
        let commit = self.commit(KIT);
        self.git(KIT, &format!("tag -a {tag} -m {tag}"));
        commit
    }

    fn installed_release(&self) -> String {
        self.read("project/.agents/skills/a/notes.md")
    }
}

#[test]
fn a_range_takes_the_highest_tag_that_fits_and_locks_its_commit() {
    let world = World::with_hub(&["a"]);
    let tags = ["v1.0.0", "v2.0.0", "2.9.0", "v2.10.0", "v2.11.0-rc.1", "v3.0.0", "nightly"];
    let commits = tags.map(|tag| world.tag_release(tag));
    for (range, index) in [
        ("^2", 3),
        ("~2.9", 2),
        (">=1 <2.5", 1),
        ("*", 5),
        ("2.x", 3),
        ("1.0.0", 0),
        ("semver:^1", 0),
        ("^2.11.0-rc.0", 4),
    ] {
        Run::of(world.command("add -a codex -y").args(["--", &format!("acme/kit#{range}@a")])).exits(0);
        assert_eq!(world.installed_release(), tags[index], "{range}");
        assert!(world.read("project/skillhold.toml").contains(&format!("acme/kit#{range}")));
        let lock = world.read("project/skillhold.lock");
        let version = tags[index].trim_start_matches('v');
        for line in ["version = 2\n".to_owned(), format!("version = \"{version}\""), commits[index].clone()] {
            assert!(lock.contains(&line), "{line} in {lock}");
        }
        world.run("outdated --offline").exits(0);
        world.assert_a_new_clone_agrees();
        world.run("undo -y").exits(0);
    }
    world.run("add acme/kit#^4 -y").exits(2).says("no version of").says("3.0.0");
    world.run("add acme/kit#4.x -y").exits(2).says("no branch, tag or commit `4.x`").says("3.0.0");
    world.run("add acme/kit@^2 -y").exits(2).says("write `acme/kit#^2`");
    world.run("add acme/kit#^two -y").exits(2).says("no range of versions");

    world.git(KIT, &format!("branch 2.x {}", commits[0]));
    world.run("add acme/kit#2.x -a codex -y").exits(0);
    assert_eq!(world.installed_release(), "v1.0.0");
    assert!(world.read("project/skillhold.lock").contains("version = 1\n"));
}

#[test]
fn outdated_shows_versions_and_update_stays_in_the_range() {
    let world = World::with_hub(&["a"]);
    world.tag_release("v2.0.0");
    world.run("add acme/kit#^2 -a codex -y").exits(0);
    world.tag_release("v2.1.0");
    world.tag_release("v3.0.0");
    world.tag_release("v4.0.0-beta.1");

    world.run("sync -y").exits(0).says("Nothing to do");
    world.run("outdated").exits(1).says("2.0.0 -> 2.1.0").says("has 3.0.0 outside the range of acme/kit#^2");
    world.run("outdated --markdown").exits(1).says("`2.0.0 -> 2.1.0`").says("`a` has `3.0.0`");
    let report = world.run("outdated --json").exits(1).json();
    assert_eq!([&report["skills"][0]["locked_version"], &report["skills"][0]["latest_version"]], ["2.0.0", "2.1.0"]);
    let outside = json!([{"name": "a", "source": "acme/kit#^2", "locked_version": "2.0.0", "newest_version": "3.0.0"}]);
    assert_eq!(report["out_of_range"], outside);

    world.run("update -y").exits(0);
    assert_eq!(world.installed_release(), "v2.1.0");
    world.run("outdated").exits(0).says("up to date within its range").says("3.0.0");

    // Another skill may ask for the new number, though the content is the same.
    world.git(KIT, "tag v2.2.0 v2.1.0");
    world.run("outdated").exits(1).says("2.1.0 -> 2.2.0");
    world.run("update -y").exits(0);
    assert!(world.read("project/skillhold.lock").contains("version = \"2.2.0\""));

    world.edit("project/skillhold.toml", "^2", "^3");
    world.run("sync -y").exits(0);
    assert_eq!(world.installed_release(), "v3.0.0");
}

#[test]
fn only_the_chosen_tag_is_fetched_even_from_a_server_that_sends_whole_commits() {
    let world = World::with_hub(&["a"]);
    world.set_git("[uploadpack]\nallowFilter = false\n");
    world.tag_release("v1.0.0");
    world.write_noise(&format!("{KIT}/media"), 1, 200_000);
    world.tag_release("v2.0.0");
    world.run("add acme/kit#^1 -a codex -y").exits(0);
    world.run("outdated").exits(0);
    let sent = world.sent();
    assert!(sent.packs == 1 && sent.bytes < 5000, "{sent:?}");
}

#[test]
fn a_minimum_age_picks_among_the_versions_in_range() {
    let world = World::with_hub(&["a"]);
    let release_long_ago = |tag: &str| {
        world.tag_release(tag);
        let mut amend = world.program("git");
        amend.args("-c user.name=t -c user.email=t@example.invalid commit -q --amend --no-edit".split(' '));
        Run::of(amend.current_dir(world.path(KIT)).env("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")).exits(0);
        world.git(KIT, &format!("tag -f {tag}"));
    };
    release_long_ago("v1.0.0");
    world.run("add acme/kit#^1 -a codex -y").exits(0);
    world.write("project/skillhold.toml", format!("min_age_days = 7\n{}", world.read("project/skillhold.toml")));
    release_long_ago("v1.1.0");
    release_long_ago("untested");
    world.tag_release("v1.2.0");

    for _ in 0..2 {
        world.run("update -y").exits(0).says("not 7 days old yet");
        assert_eq!(world.installed_release(), "v1.1.0");
        assert!(world.read("project/skillhold.lock").contains("version = \"1.1.0\""));
    }
}

#[test]
fn a_plan_names_its_versions_and_warns_of_a_step_back() {
    let world = World::with_hub(&["a"]);
    let [_, newer] = ["v1.0.0", "v1.1.0"].map(|tag| world.tag_release(tag));
    world.run("add acme/kit#^1 -a codex -y").exits(0).says(&format!("at 1.1.0 ({newer:.7})"));
    world.git(KIT, "tag -d v1.1.0");
    world.run("update -y").exits(0).says("1 file changed since 1.1.0").says("goes back from version 1.1.0 to 1.0.0");
}
