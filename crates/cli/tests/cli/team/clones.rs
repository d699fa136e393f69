//! The manifest and the lock as they travel through git.

use crate::world::{World, skill, strings};

/// A project that has installed `a` and `b` from git, and commits its skill folders or not.
fn team(commits_skills: bool) -> World {
    let world = World::with_kit(&["a", "b"]);
    world.write("kit/skills/a/run.sh", "run\n");
    world.chmod("kit/skills/a/run.sh", 0o755);
    world.link("kit/skills/a/shared.md", "../b/SKILL.md");
    world.edit("kit/skills/b/SKILL.md", "About b.", "Needs a repair: this");
    world.commit("kit");
    world.run(&format!("add {} -a claude codex -y", world.url("kit"))).exits(0);
    world.write("project/.gitignore", if commits_skills { "" } else { ".agents\n.claude\n" });
    world.commit("project");
    world.git(".", "clone -q project clone");
    world
}

#[track_caller]
fn assert_same_skills(world: &World) {
    for folder in [".agents", ".claude"] {
        assert_eq!(world.tree(&format!("clone/{folder}")), world.tree(&format!("project/{folder}")));
    }
}

fn update_upstream_and_pull(world: &World) {
    world.edit("kit/skills/a/SKILL.md", "last", "newer");
    world.commit("kit");
    world.run("update -y").exits(0);
    world.commit("project");
    world.git("clone", "pull -q");
}

#[test]
fn a_fresh_clone_gets_the_locked_bytes_modes_and_links() {
    let world = team(false);
    world.edit("kit/skills/a/SKILL.md", "first", "moved on");
    world.chmod("kit/skills/a/run.sh", 0o644);
    world.remove("kit/skills/b");
    world.commit("kit");
    // Such a server gives out no commit by its id.
    world.write("their-home/.gitconfig", "[protocol]\nversion = 0\n");

    world.teammate("status").exits(1).says("missing");
    world.teammate("sync --locked -y").exits(0);
    assert_same_skills(&world);
    world.teammate("status").exits(0);
    assert_eq!(world.git("clone", "status --porcelain"), "");
}

#[test]
fn a_pulled_lock_is_followed_forwards_and_back_with_edits_kept() {
    let world = team(false);
    world.teammate("sync --locked -y").exits(0);
    world.edit("clone/.agents/skills/a/SKILL.md", "first", "mine");
    update_upstream_and_pull(&world);

    world.teammate("status").exits(1).says("stale");
    world.teammate("sync --locked -y").exits(0);
    let edited = skill("a").replace("first", "mine");
    assert_eq!(world.read("clone/.agents/skills/a/SKILL.md"), edited.replace("last", "newer"));
    world.git("clone", "checkout -q HEAD~1");
    world.teammate("sync --locked -y").exits(0);
    assert_eq!(world.read("clone/.agents/skills/a/SKILL.md"), edited);
}

#[test]
fn committed_files_are_adopted_without_a_question() {
    let world = team(true);
    world.teammate("status").exits(0);
    let adopted = world.teammate("sync --locked --json").exits(0).json();
    assert_eq!(strings(&adopted["plan"]["steps"], "/action"), ["adopt", "adopt"]);
    assert_eq!(strings(&adopted["receipts"], "/final_status"), ["installed_unverified"; 4]);
    update_upstream_and_pull(&world);
    world.teammate("status").exits(0);
    world.teammate("sync --locked").exits(0);
    assert_eq!(world.git("clone", "status --porcelain"), "");
}

#[test]
fn committed_edits_merge_and_a_namesake_is_left_alone() {
    let world = team(true);
    world.edit("clone/.agents/skills/a/SKILL.md", "first", "ours");
    let namesake = "---\nname: b\ndescription: Another thing.\n---\nHand-written.\n";
    world.write("clone/.agents/skills/b/SKILL.md", namesake);
    world.edit("kit/skills/a/SKILL.md", "last", "newer");
    world.commit("kit");
    world.teammate("update -y").exits(1).says(".agents/skills/b exists");
    assert_eq!(
        world.read("clone/.agents/skills/a/SKILL.md"),
        skill("a").replace("first", "ours").replace("last", "newer")
    );
    assert_eq!(world.read("clone/.agents/skills/b/SKILL.md"), namesake);
}

#[test]
fn what_a_teammate_removed_goes_unless_it_was_edited() {
    let world = team(false);
    world.teammate("sync -y").exits(0);
    world.edit("clone/.agents/skills/b/SKILL.md", "first", "mine");
    world.run("remove a b -y").exits(0);
    world.commit("project");
    world.git("clone", "pull -q");
    world.teammate("status").exits(1).says("orphaned");
    world.teammate("sync --locked -y").exits(0).says("its files stay");
    assert!(!world.exists("clone/.agents/skills/a") && !world.exists("clone/.claude/skills/a"));
    assert!(world.read("clone/.claude/skills/b/SKILL.md").contains("mine"));
    world.teammate("status").exits(0);
}

#[test]
fn a_hand_written_manifest_is_locked_by_sync_and_never_rewritten() {
    let world = World::with_kit(&["a", "b"]);
    let manifest =
        "\u{feff}# Ours\r\nhosts = 'claude'\r\n[skills]\r\na = '..\\kit'\r\nc = { source = '../kit', skill = 'b' }";
    world.write("project/skillhold.toml", manifest);
    world.run("status").exits(1).says("unlocked");
    world.run("sync --locked -y").exits(1).says("does not match");
    assert_eq!(world.tree("project").len(), 1);
    world.run("sync -y").exits(0);
    assert_eq!(world.listed(), ["a", "c"]);
    assert_eq!(world.read("project/skillhold.toml"), manifest);
    world.run("sync --locked").exits(0);
}

#[test]
fn the_locks_of_two_branches_merge() {
    let world = World::with_kit(&["a", "b", "c", "d"]);
    world.run("add ../kit -s b c -a codex -y").exits(0);
    world.commit("project");
    for (branch, updated, added) in [("one", "b", "a"), ("two", "c", "d")] {
        world.git("project", &format!("checkout -q -b {branch} main"));
        world.edit(&format!("kit/skills/{updated}/SKILL.md"), "last", "newer");
        world.run(&format!("add ../kit -s {updated} {added} -y")).exits(0);
        world.commit("project");
    }
    world.git("project", "merge -q one -m merge");
    world.run("sync --locked").exits(0);
    assert_eq!(world.listed(), ["a", "b", "c", "d"]);
}

#[test]
fn a_lock_that_does_not_parse_is_refused_by_line_and_left_untouched() {
    let world = World::installed(&["a"]);
    let sound = world.read("project/skillhold.lock");
    for (lock, cause) in [
        (
            sound.replace("path =", "<<<<<<< HEAD\npath ="),
            "skillhold.lock, line 6: the file holds git conflict markers",
        ),
        (sound.replace("path = \"", "path = \"../"), "line 6: the path `../skills/a` climbs out"),
        (sound.replace("[skills.a]", "[skills.\"../a\"]"), "climbs out"),
        (sound.replace("digest = \"", "digest = \"x"), "line 7"),
        (sound.replace("version = 1", "version = 3\nnovelty = 1"), "a newer Skillhold"),
        (String::new(), "missing field `version`"),
    ] {
        world.write("project/skillhold.lock", lock);
        let before = world.tree("project");
        for words in ["sync --locked -y", "add ../kit -y", "update -y", "remove a -y", "undo -y", "list", "status"] {
            world.run(words).exits(2).says(cause);
        }
        assert_eq!(world.tree("project"), before);
    }
    world.write("project/skillhold.lock", sound.replace('\n', "\r\n"));
    world.run("sync --locked").exits(0);
}

#[test]
fn a_lock_with_a_false_digest_installs_nothing() {
    let world = team(false);
    let digest = world.run("list --json").json()["skills"][0]["digest"].take();
    world.edit("clone/skillhold.lock", digest.as_str().unwrap(), &"0".repeat(64));
    world.teammate("sync --locked -y").exits(1).says("has other bytes");
    assert!(!world.exists("clone/.agents/skills/a"));
}

#[test]
fn edits_that_arrive_with_a_pull_are_not_merged_again() {
    let world = team(true);
    world.teammate("sync").exits(0);
    world.write("kit/skills/a/unwanted.sh", "run");
    update_upstream_and_pull(&world);
    world.remove("project/.agents/skills/a/unwanted.sh");
    world.edit("project/.agents/skills/a/SKILL.md", "newer", "ours");
    world.commit("project");
    world.git("clone", "pull -q");
    world.teammate("status").exits(1).says("edited");
    world.teammate("diff").exits(0).says("-newer\n+ours\n").says("-run");
    world.teammate("sync --locked -y").exits(0);
    assert_eq!(world.git("clone", "status --porcelain"), "");
}

#[test]
fn a_shared_licence_does_not_make_a_namesake_ours() {
    let world = World::with_kit(&["a"]);
    world.write("kit/skills/a/LICENSE.txt", "The same for all");
    world.run("add ../kit -a codex -y").exits(0);
    world.copy("project", "clone");
    world.write("clone/.agents/skills/a/SKILL.md", "---\nname: a\ndescription: Another thing.\n---\n");
    world.teammate("sync").exits(2).says("did not install");
}

#[test]
fn committed_edits_to_a_version_that_is_gone_are_a_conflict() {
    let world = World::installed(&["a"]);
    world.edit("project/.agents/skills/a/SKILL.md", "first", "ours");
    world.copy("project", "clone");
    world.edit("kit/skills/a/SKILL.md", "last", "newer");
    world.teammate("update -y").exits(1).says("--keep-mine");
    world.teammate("update --keep-mine -y").exits(0);
    assert!(world.read("clone/.agents/skills/a/SKILL.md").contains("ours"));
}

#[test]
fn update_mends_a_lock_whose_commit_was_pushed_away() {
    let world = team(false);
    world.git("kit", "commit -q --amend -m reworded");
    world.git("kit", "reflog expire --expire=now --all");
    world.git("kit", "gc -q --prune=now");
    world.teammate("sync --locked -y").exits(1).says("skillhold update");
    world.teammate("update -y").exits(0);
    assert!(world.read("clone/skillhold.lock").contains(&world.git("kit", "rev-parse HEAD")));
    assert_same_skills(&world);
}

#[test]
fn a_clone_that_git_made_without_links_gets_them() {
    let world = team(true);
    world.remove("clone");
    world.git(".", "clone -q -c core.symlinks=false project clone");
    world.teammate("sync --locked -y").exits(0);
    assert_same_skills(&world);
}

#[test]
fn undo_in_a_fresh_clone_keeps_later_edits() {
    let world = team(true);
    world.edit("kit/skills/a/SKILL.md", "last", "newer");
    world.commit("kit");
    world.teammate("update -y").exits(0);
    world.edit("clone/.agents/skills/a/SKILL.md", "first", "mine");
    world.teammate("undo -y").exits(0);
    assert_eq!(world.read("clone/.agents/skills/a/SKILL.md"), skill("a").replace("first", "mine"));
}

#[test]
fn undo_takes_back_only_its_own_entries() {
    let world = World::with_kit(&["a", "b"]);
    world.run("add ../kit -s a -a codex -y").exits(0);
    world.copy("project", "clone");
    world.teammate("add ../kit -s b -y").exits(0);
    world.edit("clone/skillhold.toml", "[skills]", "[skills] # ours");
    world.copy("clone", "project");
    world.run("undo -y").exits(0);
    assert_eq!(world.listed(), ["b"]);
    assert!(world.read("project/skillhold.toml").contains("# ours"));
    world.run("status").exits(0);
}

#[test]
fn checking_out_only_an_older_lock_rolls_committed_folders_back() {
    let world = team(true);
    update_upstream_and_pull(&world);
    world.edit("project/.agents/skills/a/SKILL.md", "first", "mine");
    world.git("project", "checkout -q HEAD~1 -- skillhold.lock");
    world.run("sync --locked -y").exits(0);
    assert_eq!(world.read("project/.agents/skills/a/SKILL.md"), skill("a").replace("first", "mine"));
}
