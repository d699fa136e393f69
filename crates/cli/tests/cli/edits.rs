//! Local edits survive, and what is not ours is not touched.

use serde_json::json;

use crate::world::{Run, World, skill};

const MINE: &str = "project/.agents/skills/a/SKILL.md";
const THEIRS: &str = "kit/skills/a/SKILL.md";

#[test]
fn status_and_diff_show_every_kind_of_edit_and_no_litter() {
    let world = World::with_kit(&["a"]);
    world.write("kit/skills/a/old.md", "old\n");
    world.write("kit/skills/a/run.sh", "run\n");
    world.run("add ../kit -a claude codex -y").exits(0);
    world.write("project/.agents/skills/a/__pycache__/x.pyc", "");
    world.run("status").exits(0);
    world.run("diff --exit-code").exits(0);

    world.edit(MINE, "first", "mine");
    world.write("project/.agents/skills/a/new.md", "new\n");
    world.remove("project/.agents/skills/a/old.md");
    world.chmod("project/.agents/skills/a/run.sh", 0o755);
    let files = [("SKILL.md", "modified"), ("new.md", "added"), ("old.md", "deleted"), ("run.sh", "modified")];
    let files = files.map(|(path, change)| json!({"path": path, "change": change}));
    assert_eq!(world.run("status --json").exits(1).json()["skills"][0]["files"], json!(files));
    world
        .run("diff a --exit-code")
        .exits(1)
        .says("-first\n+mine\n")
        .says("+new\n")
        .says("-old\n")
        .says("now executable");
}

#[test]
fn update_merges_and_undo_brings_back_every_byte() {
    let world = World::installed(&["a"]);
    world.edit(MINE, "first", "mine");
    world.write("project/.agents/skills/a/.env", "KEY=1");
    world.chmod("project/.agents/skills/a/.env", 0o600);
    world.write("project/.agents/skills/a/node_modules/x/index.js", "x");
    world.link("project/.agents/skills/a/notes", "../../../notes");
    fs_err::create_dir(world.path("project/.agents/skills/a/empty")).unwrap();
    let before = world.tree("project");
    let mut expected = world.tree("project/.agents/skills/a");
    world.edit(THEIRS, "last", "theirs");

    world.run("update -y").exits(0).says("your edits are merged");
    assert_eq!(world.read(MINE), skill("a").replace("first", "mine").replace("last", "theirs"));
    let merged = world.tree("project/.agents/skills/a");
    expected.insert("SKILL.md".into(), merged["SKILL.md"].clone());
    assert_eq!(merged, expected);

    world.run("undo -y").exits(0);
    assert_eq!(world.tree("project"), before);
}

#[test]
fn a_conflict_leaves_the_skill_and_offers_both_sides() {
    let world = World::installed(&["a", "b"]);
    world.edit(MINE, "middle", "mine");
    world.edit(THEIRS, "middle", "theirs");
    world.edit(THEIRS, "last", "newer");
    world.edit("kit/skills/b/SKILL.md", "last", "newer");
    let edited = world.read(MINE);
    let digest = world.run("list --json").json()["skills"][0]["digest"].take();

    world.run("update -y").exits(1).says("SKILL.md").says("--keep-mine").says("--take-theirs");
    assert_eq!(world.read(MINE), edited);
    assert_eq!(world.run("list --json").json()["skills"][0]["digest"], digest);
    assert!(world.read("project/.agents/skills/b/SKILL.md").contains("newer"));
    assert_eq!(world.run("update -y --json").exits(1).json()["outcome"], "not_applied");

    world.run("update --take-theirs -y").exits(0);
    assert_eq!(world.read(MINE), world.read(THEIRS));
    world.run("undo -y").exits(0);
    world.run("update a --keep-mine -y").exits(0);
    assert_eq!(world.read(MINE), edited.replace("last", "newer"));
    world.run("outdated").exits(0);
}

#[test]
fn a_dry_run_exits_as_the_update_would() {
    let world = World::installed(&["a"]);
    world.edit(MINE, "first", "mine");
    world.edit("kit/skills/a/SKILL.md", "first", "theirs");
    world.run("update --dry-run").exits(1).says("conflict");
    world.run("update --dry-run --keep-mine").exits(0);
}

#[test]
fn only_restore_drops_edits() {
    let world = World::installed(&["a"]);
    world.edit(MINE, "first", "mine");
    world.remove("project/.claude/skills/a");
    for words in ["sync", "sync --locked", "sync --replace", "update", "add ../kit", "add ../kit --replace"] {
        world.run(&format!("{words} -y")).exits(0);
        assert!(world.read("project/.claude/skills/a/SKILL.md").contains("mine"), "{words}");
    }
    world.run("restore a --keep-mine -y").exits(2).says("discards edits");
    world.run("restore a -y").exits(0).says("your edits are discarded");
    assert_eq!(world.read(MINE), skill("a"));
    world.run("undo -y").exits(0);
    assert!(world.read(MINE).contains("mine"));
}

#[test]
fn edits_wait_while_a_skill_is_disabled() {
    let world = World::installed(&["a"]);
    world.edit(MINE, "first", "mine");
    world.run("disable a -y").exits(0);
    assert!(!world.exists("project/.agents/skills/a") && !world.exists("project/.claude/skills/a"));
    let listed = world.run("list --json").json()["skills"][0].take();
    assert_eq!((&listed["enabled"], &listed["description"]), (&json!(false), &json!("About a.")));
    world.run("status").exits(0);
    world.run("diff").says("+mine");

    world.edit(THEIRS, "last", "theirs");
    world.run("update -y").exits(0);
    world.run("sync -y").exits(0).says("Nothing to do");
    world.run("gc --older-than 0 -y").exits(0);
    world.remove("kit");
    world.run("enable a -y").exits(0);
    assert_eq!(world.read(MINE), skill("a").replace("first", "mine").replace("last", "theirs"));
}

#[test]
fn each_copy_keeps_its_own_edits_until_they_become_one() {
    let world = World::with_kit(&["a"]);
    world.run("add ../kit -a claude codex --copy -y").exits(0);
    world.edit("project/.claude/skills/a/SKILL.md", "first", "for claude");
    world.edit(MINE, "middle", "for codex");
    world.edit(THEIRS, "last", "theirs");
    world.run("update -y").exits(0);
    let theirs = world.read(THEIRS);
    assert_eq!(world.read("project/.claude/skills/a/SKILL.md"), theirs.replace("first", "for claude"));
    assert_eq!(world.read(MINE), theirs.replace("middle", "for codex"));

    world.edit("project/skillhold.toml", ", copy = true", "");
    world.run("sync -y").exits(0);
    assert!(world.path("project/.claude/skills/a").is_symlink());
    assert_eq!(world.read(MINE), theirs.replace("first", "for claude").replace("middle", "for codex"));
}

#[test]
fn a_folder_that_we_did_not_install_needs_replace() {
    let world = World::with_kit(&["a"]);
    world.write("project/.claude/skills/a/SKILL.md", "hand-written");
    let before = world.tree("project");
    let refused = world.run("add ../kit -a claude codex -y --json").exits(2).says("--replace").json();
    assert_eq!(refused["receipts"][0]["final_status"], "blocked");
    assert_eq!(world.tree("project"), before);

    world.run("add ../kit -a claude codex --replace -y").exits(0).says("displaces .claude/skills/a");
    assert_eq!(world.read("project/.claude/skills/a/SKILL.md"), skill("a"));
    world.run("undo -y").exits(0);
    assert_eq!(world.tree("project"), before);
}

#[test]
fn what_took_the_place_of_our_link_is_not_ours_to_remove() {
    let world = World::installed(&["a"]);
    world.remove("project/.claude/skills/a");
    world.write("project/.claude/skills/a/SKILL.md", "hand-written");
    world.run("status").exits(1).says("obstructed");
    world.run("sync -y").exits(2).says("did not install");
    world.run("remove a -y").exits(0).says("leaves .claude/skills/a alone");
    assert_eq!(world.read("project/.claude/skills/a/SKILL.md"), "hand-written");
}

#[test]
fn a_new_project_at_an_old_path_inherits_no_claims() {
    let world = World::installed(&["a"]);
    world.remove("project");
    world.write(MINE, "hand-written");
    world.write("project/skillhold.toml", "# Also hand-written");
    let before = world.tree("project");
    world.run("add ../kit -a codex -y").exits(2).says("did not install");
    assert_eq!(world.run("undo -y --json").exits(0).json()["outcome"], "nothing_to_do");
    world.run("remove a -y").exits(2).says("no skill named `a`");
    assert_eq!(world.tree("project"), before);
}

#[test]
fn a_name_from_another_source_is_taken_only_on_request() {
    let world = World::installed(&["a"]);
    world.write("other/a/SKILL.md", skill("a") + "other");
    world.run("add ../other -y").exits(2).says("from ../kit");
    world.run("add ../other --replace -y").exits(0);
    assert_eq!(world.read(MINE), skill("a") + "other");
}

#[test]
fn the_right_bytes_do_not_make_a_folder_ours() {
    let world = World::with_kit(&["a"]);
    world.write(MINE, skill("a"));
    world.run("add ../kit -a codex -y").exits(2).says("did not install");
}

#[test]
fn a_repository_inside_a_skill_counts_as_work() {
    let world = World::installed(&["a"]);
    world.commit("project/.agents/skills/a");
    world.edit("project/skillhold.toml", "a = \"../kit\"", "");
    world.run("sync -y").exits(0).says("its files stay");
    assert!(world.exists("project/.agents/skills/a/.git"));
}

#[test]
fn a_folder_is_never_left_without_its_skill_md() {
    for leftover in [".DS_Store", "notes.md"] {
        let world = World::installed(&["a"]);
        world.remove(MINE);
        world.write(&format!("project/.agents/skills/a/{leftover}"), "left");
        world.run("sync -y").exits(0);
        assert_eq!(world.read(MINE), skill("a"));
        assert_eq!(world.exists("project/.agents/skills/a/notes.md"), leftover == "notes.md");
    }
}

#[test]
fn a_merge_that_spoils_the_frontmatter_is_pointed_out() {
    let world = World::installed(&["a"]);
    world.edit(MINE, "About a.\n", "About a.\nlicense: Mine\n");
    world.edit(THEIRS, "name: a", "license: MIT\nname: a");
    world.run("update -y").exits(0).says("some hosts will drop").says("repeated `license`");
}

#[test]
fn a_disabled_skills_edits_outlive_another_branch_a_move_and_gc() {
    let world = World::installed(&["a"]);
    world.edit(MINE, "first", "mine");
    world.run("disable a -y").exits(0);
    world.commit("project");
    world.edit("project/skillhold.toml", "a = {", "# a = {");
    world.run("sync -y").exits(0).says("kept until you enable it");
    world.run("sync").exits(0);
    world.run("status").exits(0);
    world.git("project", "checkout -q .");

    world.tool("mv", &["project", "moved"]);
    let there = |words| Run::of(world.command(words).current_dir(world.path("moved"))).exits(0);
    there("gc --older-than 0 -y");
    there("enable a -y");
    assert_eq!(world.read("moved/.agents/skills/a/SKILL.md"), skill("a").replace("first", "mine"));
}

#[test]
fn edits_that_wait_for_an_enabled_skill_are_drift() {
    let world = World::installed(&["a"]);
    world.commit("project");
    world.edit(MINE, "first", "mine");
    world.run("disable a -y").exits(0);
    world.git("project", "checkout -q .");
    world.run("status").exits(1).says("are waiting");
    world.run("sync -y").exits(0);
    assert!(world.read(MINE).contains("mine"));
}

#[test]
fn diff_tells_a_change_of_line_ends_from_a_new_empty_file() {
    let world = World::installed(&["a"]);
    world.write("project/.agents/skills/a/empty", "");
    assert!(!world.run("diff").says("a/empty").stdout.contains("line ends"));
    world.edit(MINE, "\n", "\r\n");
    world.run("diff").says("differ only in their line ends");
}
