//! Imports from a scripted stand-in for npm `skills`. `real::npm` runs the real one.

use serde_json::{Value, json};
use skillhold_model::Digest;

use crate::world::{World, skill, strings};

const MINE: &str = "project/.agents/skills/a/SKILL.md";

fn folder_hash(text: &str) -> String {
    Digest::of(format!("SKILL.md{text}")).to_string()
}

/// The skill `a` as npm `skills` leaves it in `root`, with `entry` in its lock.
fn set_up(world: &World, root: &str, lock: &str, entry: Value) {
    world.write(&format!("{root}/.agents/skills/a/SKILL.md"), skill("a"));
    world.link(&format!("{root}/.claude/skills/a"), "../../.agents/skills/a");
    world.write(&format!("{root}/{lock}"), json!({"version": 1, "skills": {"a": entry}}).to_string());
}

fn git_entry(world: &World, hash: &str) -> Value {
    json!({"source": world.url("kit"), "sourceType": "git", "skillPath": "skills/a/SKILL.md", "computedHash": hash})
}

#[test]
fn the_installed_commit_is_found_in_history_and_edits_are_told_from_it() {
    for hash in [folder_hash(&skill("a")), folder_hash(&skill("a").replace('\n', "\r\n"))] {
        let world = World::with_kit(&["a"]);
        let installed = world.commit("kit");
        world.edit("kit/skills/a/SKILL.md", "last", "newer");
        world.commit("kit");
        set_up(&world, "project", "skills-lock.json", git_entry(&world, &hash));
        world.edit(MINE, "first", "mine");
        let before = world.tree("project");

        world.run("import").exits(3);
        world.run("import -y").exits(0);
        let listed = world.run("list --json").json()["skills"][0].take();
        assert_eq!((&listed["commit"], &listed["hosts"]), (&json!(installed), &json!(["claude-code", "universal"])));
        world.run("import").exits(0).says("Nothing to do");
        world.run("update -y").exits(0);
        assert_eq!(world.read(MINE), skill("a").replace("first", "mine").replace("last", "newer"));
        world.run("undo -y").exits(0);
        world.run("undo -y").exits(0);
        assert_eq!(world.tree("project"), before);
    }
}

#[test]
fn a_home_lock_names_the_git_id_of_the_folder() {
    let world = World::with_kit(&["a"]);
    let installed = world.commit("kit");
    let id = world.git("kit", "rev-parse HEAD:skills/a");
    world.remove("kit/skills/a");
    world.write("kit/skills/b/SKILL.md", skill("b"));
    world.commit("kit");
    world.write(
        "home/.gitconfig",
        format!("[url \"{}\"]\ninsteadOf = https://github.com/acme/kit.git", world.url("kit")),
    );
    let entry =
        json!({"source": "acme/kit", "sourceType": "github", "skillPath": "skills/a/SKILL.md", "skillFolderHash": id});
    set_up(&world, "home", ".agents/.skill-lock.json", entry);
    world.edit("home/.agents/skills/a/SKILL.md", "first", "mine");
    world.run("import -g -y").exits(0);
    assert_eq!(strings(&world.run("list -g --json").json()["skills"], "/commit"), [installed]);
}

#[test]
fn files_that_no_source_has_are_never_overwritten_unasked() {
    let world = World::new();
    set_up(&world, "project", "skills-lock.json", git_entry(&world, &folder_hash(&skill("a"))));
    world.edit(MINE, "first", "mine");
    world.run("import -y").exits(0).says("locked as it stands");
    world.run("status").exits(0);
    world.run("sync --locked").exits(0);

    world.write("kit/skills/a/SKILL.md", skill("a"));
    world.commit("kit");
    world.run("update -y").exits(1).says("--keep-mine");
    world.run("update --keep-mine -y").exits(0);
    world.run("diff").says("-first\n+mine");
}

#[test]
fn a_missing_or_broken_lock_is_named() {
    let world = World::new();
    world.run("import -y").exits(2).says("nothing to import");
    world.write("project/skills-lock.json", "{\n\"version\": 1,\n<<<<<<< HEAD\n");
    world.run("import -y").exits(2).says("skills-lock.json, line 3");
    world.write("project/skills-lock.json", "{\n\"version\": 1,\n");
    world.run("import -y").exits(2).says("not a lock of npm `skills`");
}

#[test]
fn a_second_import_verifies_what_the_first_could_not() {
    let world = World::new();
    set_up(&world, "project", "skills-lock.json", git_entry(&world, &folder_hash(&skill("a"))));
    world.edit(MINE, "first", "mine");
    world.run("import -y").exits(0).says("`unverified`");
    world.run("import").exits(0).says("Nothing to do");
    world.write("kit/skills/a/SKILL.md", skill("a"));
    let commit = world.commit("kit");
    world.run("import -y").exits(0);
    assert_eq!(strings(&world.run("list --json").json()["skills"], "/commit"), [commit]);
    world.run("diff").says("-first\n+mine");
}

#[test]
fn a_host_is_known_by_a_dangling_link_or_a_linked_folder() {
    for linked_folder in [false, true] {
        let world = World::with_kit(&["a"]);
        world.commit("kit");
        set_up(&world, "project", "skills-lock.json", git_entry(&world, &folder_hash(&skill("a"))));
        if linked_folder {
            world.remove("project/.claude/skills");
            world.link("project/.claude/skills", "../.agents/skills");
        } else {
            world.remove("project/.agents");
        }
        world.run("import -y").exits(0);
        assert_eq!(world.run("list --json").json()["skills"][0]["hosts"], json!(["claude-code", "universal"]));
        assert_eq!(world.read("project/.claude/skills/a/SKILL.md"), skill("a"));
    }
}

#[test]
fn a_secret_in_an_imported_copy_stays_there_and_out_of_the_lock() {
    for source in ["../kit", "../gone"] {
        let world = World::with_kit(&["a"]);
        world.write("kit/skills/a/.env", "KEY=CANARY");
        let hash = Digest::of(format!(".envKEY=CANARYSKILL.md{}", skill("a"))).to_string();
        let entry = json!({"source": source, "sourceType": "local", "computedHash": hash});
        set_up(&world, "project", "skills-lock.json", entry);
        world.write("project/.agents/skills/a/.env", "KEY=CANARY");

        world.run("import -a claude-ai -y").exits(0).says("left out what may hold secrets: .env");
        assert_eq!(world.read("project/.agents/skills/a/.env"), "KEY=CANARY");
        assert!(!format!("{:?}", world.tree("project/skill-exports")).contains("CANARY"));
    }
}
