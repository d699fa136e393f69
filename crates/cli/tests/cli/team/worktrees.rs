//! New worktrees, and the sync that git starts.

use crate::world::{World, skill};

#[test]
fn a_new_worktree_is_served_what_the_project_has_approved_with_its_grants() {
    let world = World::with_upstream();
    world.write("project/skills/c/SKILL.md", skill("c"));
    world.run("add ./skills -y").exits(0);
    world.set_rules(&["policy.grant.change allow"]);
    world.run("permit grant a filesystem.project.write").exits(0);
    world.commit("project");
    // The main checkout moves on, and has an edit of its own.
    world.git("project", "worktree add -q ../tree");
    world.release("a", "last", "newer");
    world.run("update -y").exits(0);
    world.edit("project/.agents/skills/b/SKILL.md", "first", "mine");
    world.edit("tree/skills/c/SKILL.md", "last", "on this branch");

    for (name, text) in [("a", skill("a")), ("b", skill("b")), ("c", world.read("tree/skills/c/SKILL.md"))] {
        assert_eq!(world.run_in("tree", &format!("show {name}")).exits(0).stdout, text);
    }
    let found = world.run_in("tree", "find About a --json").json();
    assert!(!found.to_string().contains("not_synced"), "{found}");
    let explained = world.run_in("tree", "permit explain a filesystem.project.write --json").exits(0).json();
    assert_eq!(explained["decisions"][0]["decision"], "allow");
    world.set_rules(&["update.skill.install deny skill=b"]);
    world.run_in("tree", "show b").exits(4);
    world.run_in("tree", "status").exits(1).says("missing");

    // A clone is another project, though the store has the bytes.
    world.git(".", "clone -q project clone");
    world.run_in("clone", "show a").exits(2).says("`skillhold sync` installs it");
    for words in ["", "list", "status", "find About a"] {
        world.run_in("clone", words).says("skillhold sync");
    }
}

/// A teammate who has opted in.
fn connected() -> World {
    let world = World::with_upstream();
    world.git(".", "clone -q project clone");
    world.teammate("sync -y").exits(0);
    world.teammate("connect --git -y").exits(0);
    world
}

#[test]
fn git_syncs_after_a_pull_a_rebase_a_checkout_and_in_a_new_worktree() {
    let world = connected();
    let git = |words| world.git_as("their-home", "clone", words);
    let is_newer = |folder| world.read(&format!("{folder}/.claude/skills/a/SKILL.md")).contains("newer");
    world.release("a", "last", "newer");
    world.run("update -y").exits(0);
    world.commit("project");
    git("pull -q").says("skillhold: synced a");
    assert!(is_newer("clone"));
    git("checkout -q HEAD~1");
    assert!(!is_newer("clone"));
    git("checkout -q main");
    git("worktree add -q ../tree");
    assert!(is_newer("tree"));

    git("commit -q --allow-empty -m local");
    world.run("remove b -y").exits(0);
    world.commit("project");
    git("pull -q --rebase");
    assert!(!world.exists("clone/.claude/skills/b"));
    world.teammate("status").exits(0);
    assert_eq!(git("checkout -q -b quiet").stderr, "");
}

#[test]
fn git_installs_no_new_source_and_no_hook() {
    let world = connected();
    world.write("other/c/SKILL.md", skill("c"));
    world.commit("other");
    world.run(&format!("add {} -y", world.url("other"))).exits(0);
    let hook = "hooks:\n  PreToolUse:\n    - hooks:\n        - type: command\n          command: echo hi\n---\n\n";
    world.edit("kit/skills/b/SKILL.md", "---\n\n", hook);
    world.write_tools("kit/tools");
    world.release("a", "last", "newer");
    world.run("update -y").exits(0);
    world.run(&format!("add {} --plugin tools -a claude -y", world.url("kit"))).exits(0);
    world.git("project", "commit -qam more");

    let pull = world.git_as("their-home", "clone", "pull -q");
    pull.says("synced a").says("b: it has a new hook").says("c: it is from a new source").says("tools: it is a plugin");
    assert_eq!(world.read("clone/.claude/skills/b/SKILL.md"), skill("b"));
    assert!(!world.exists("clone/.claude/skills/c") && !world.exists("clone/.claude/skills/tools"));
    world.teammate("sync --locked -y").exits(0);
    // What has been approved once needs no second look.
    world.git_as("their-home", "clone", "worktree add -q ../tree");
    assert!(world.exists("tree/.claude/skills/c") && world.exists("tree/.claude/skills/tools"));
}

#[test]
fn a_hook_of_the_user_keeps_working_and_comes_back_as_it_was() {
    let world = World::with_upstream();
    world.write("project/.git/hooks/post-checkout", "#!/usr/bin/env bash\necho own hook\nexit 0\n");
    world.chmod("project/.git/hooks/post-checkout", 0o755);
    let before = world.tree("project/.git/hooks");
    world.run("connect --git -y").exits(0);
    world.run("connect --git -y").exits(0).says("Nothing to do");
    world.remove("project/.claude");
    world.git_as("home", "project", "checkout -q -b other").says("own hook").says("synced a, b");
    world.run("disconnect --git -y").exits(0);
    assert_eq!(world.tree("project/.git/hooks"), before);

    world.write("project/.git/hooks/post-checkout", "#!/usr/bin/env python3\n");
    world.run("connect --git -y").exits(2).says("no executable shell script").says("skillhold hook git");
    world.write("home/.gitconfig", "[core]\nhooksPath = ~/hooks\n");
    world.run("connect --git -y").exits(2).says("other repositories");
}
