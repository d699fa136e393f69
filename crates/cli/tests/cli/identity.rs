//! What is stored about a project follows it, and reaches no other.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::world::{Run, World, skill, strings};

const WRITE: &str = "filesystem.project.write";

/// What the project in a folder has of each kind of record.
#[derive(Debug, PartialEq)]
struct Records {
    operations: usize,
    grants: usize,
    tokens: usize,
    events: usize,
}

const ALL: Records = Records { operations: 1, grants: 1, tokens: 1, events: 1 };
const NONE: Records = Records { operations: 0, grants: 0, tokens: 0, events: 0 };

fn records(world: &World, folder: &str) -> Records {
    let count = |words: &str, key: &str| world.run_in(folder, words).exits(0).json()[key].as_array().unwrap().len();
    Records {
        operations: count("log --json", "operations"),
        grants: usize::from(world.run_in(folder, &format!("permit explain a {WRITE}")).code == Some(0)),
        tokens: count("token list --json", "tokens"),
        events: world.run_in(folder, "usage --export").exits(0).stdout.lines().count(),
    }
}

/// Gives the project in `folder` one record of each kind.
fn use_project(world: &World, folder: &str) {
    world.set_rules(&["policy.grant.change allow"]);
    let add = format!("add {} -a claude -y", world.url("kit"));
    for words in [&add, &format!("permit grant a {WRITE}"), "token add ci", "show a"] {
        world.run_in(folder, words).exits(0);
    }
    assert_eq!(records(world, folder), ALL);
}

fn with_source() -> World {
    let world = World::with_kit(&["a"]);
    world.commit("kit");
    world
}

/// A used project that is a git repository, and one that is not.
fn used_projects() -> [World; 2] {
    [true, false].map(|is_repository| {
        let world = with_source();
        is_repository.then(|| world.commit("project"));
        use_project(&world, "project");
        world
    })
}

#[test]
fn everything_follows_a_move() {
    for world in used_projects() {
        world.rename("project", "work/renamed");
        assert_eq!(records(&world, "work/renamed"), ALL);
        // As between two disks, where the folder is made anew.
        world.copy("work/renamed", "far");
        world.remove("work");
        assert_eq!(records(&world, "far"), ALL);
        world.run_in("far", "undo -y").exits(0);
        assert!(!world.exists("far/skillhold.lock"));
    }
}

#[test]
fn a_copy_has_nothing_of_its_original_and_takes_nothing_from_it() {
    for world in used_projects() {
        world.copy("project", "copy");
        assert_eq!(records(&world, "copy"), NONE);
        world.run_in("copy", "sync -y").exits(0);
        world.run_in("copy", "remove a -y").exits(0);
        assert_eq!(records(&world, "project"), ALL);
    }
}

#[test]
fn a_copy_that_is_used_before_its_moved_original_gives_everything_back() {
    for (world, copy) in used_projects().into_iter().zip(["project", "backup"]) {
        world.rename("project", "moved");
        world.copy("moved", copy);
        world.run_in(copy, "status").exits(0);
        assert_eq!(records(&world, "moved"), ALL);
        assert_eq!(records(&world, copy), NONE);
    }
}

#[test]
fn a_new_project_at_an_old_path_inherits_nothing() {
    for world in used_projects() {
        world.rename("project", "aside");
        for file in ["skillhold.toml", "skillhold.lock"] {
            world.write(&format!("project/{file}"), world.read(&format!("aside/{file}")));
        }
        world.run("sync -y").exits(0);
        assert_eq!(records(&world, "project"), Records { operations: 1, ..NONE });
        assert_eq!(records(&world, "aside"), ALL);
    }
}

#[test]
fn a_deleted_projects_edits_reach_no_other() {
    for words in ["disable a -y", "route a -y"] {
        let world = World::installed(&["a"]);
        world.edit("project/.agents/skills/a/SKILL.md", "first", "confidential");
        world.run(words).exits(0);
        for file in ["skillhold.toml", "skillhold.lock"] {
            world.write(&format!("other/{file}"), world.read(&format!("project/{file}")));
        }
        world.remove("project");
        for words in ["sync -y", "enable a -y", "unroute a -y"] {
            world.run_in("other", words).exits(0);
        }
        assert_eq!(world.read("other/.agents/skills/a/SKILL.md"), skill("a"));
    }
}

#[test]
fn worktrees_share_all_but_their_history_and_a_clone_shares_nothing() {
    let [world, _] = used_projects();
    world.commit("project");
    world.git("project", "worktree add -q ../feature");
    world.git(".", "clone -q project clone");
    for folder in ["feature", "clone"] {
        world.run_in(folder, "sync -y").exits(0);
        world.run_in(folder, "undo -y").exits(0);
        world.run_in(folder, "sync -y").exits(0);
        assert_eq!(world.git(folder, "status --porcelain --ignored"), "");
    }
    let apart_from_history = |folder| Records { operations: 0, ..records(&world, folder) };
    assert_eq!(apart_from_history("feature"), Records { operations: 0, ..ALL });
    assert_eq!(apart_from_history("clone"), NONE);
    world.run_in("feature", "disable a -y").exits(0);
    assert_eq!(records(&world, "project"), ALL);
}

#[test]
fn an_id_outlasts_git_init_and_git_clean_and_is_never_committed() {
    let [_, world] = used_projects();
    world.commit("project");
    assert!(!world.git("project", "ls-files").contains(".skillhold/"));
    assert_eq!(records(&world, "project"), ALL);
    world.git("project", "clean -fdxq");
    assert_eq!(records(&world, "project"), ALL);
}

#[test]
fn projects_in_one_repository_are_apart_and_follow_a_move_inside_it() {
    let world = with_source();
    for folder in ["api", "web"] {
        world.write(&format!("project/{folder}/skillhold.toml"), "");
    }
    world.commit("project");
    use_project(&world, "project/api");
    world.run_in("project/web", &format!("add {} -a claude -y", world.url("kit"))).exits(0);
    assert_eq!(records(&world, "project/web"), Records { operations: 1, ..NONE });
    world.git("project", "mv api service");
    assert_eq!(records(&world, "project/service"), ALL);
    world.git("project", "mv service old");
    world.git("project", "mv web service");
    assert_eq!(records(&world, "project/service"), Records { operations: 1, ..NONE });
    assert_eq!(records(&world, "project/old"), ALL);
}

#[test]
fn a_folder_that_git_makes_anew_is_the_same_project_and_one_that_a_person_does_is_not() {
    let world = with_source();
    world.commit("project");
    world.write("project/api/skillhold.toml", "");
    use_project(&world, "project/api");
    world.commit("project");
    world.git("project", "checkout -q HEAD~");
    assert!(!world.exists("project/api"));
    world.git("project", "checkout -q main");
    assert_eq!(records(&world, "project/api"), ALL);

    world.remove("project/api");
    world.write("project/api/skillhold.toml", "");
    world.run_in("project/api", &format!("add {} -a claude -y", world.url("kit"))).exits(0);
    assert_eq!(records(&world, "project/api"), Records { operations: 1, ..NONE });
}

#[test]
fn a_command_that_changes_nothing_marks_no_folder() {
    let world = World::with_kit(&["a"]);
    world.run("add ../kit -g -a claude -y").exits(0);
    for words in ["list", "status", "log", "find about", "audit ../kit", "add ../kit --dry-run", "add ../kit"] {
        world.run(words);
        assert_eq!(fs_err::read_dir(world.path("project")).unwrap().count(), 0, "{words}");
    }
}

#[test]
fn a_manifest_above_the_repository_is_another_projects() {
    let world = World::installed(&["a", "b"]);
    world.write("project/inner/src/main.c", "");
    world.commit("project/inner");
    world.run_in("project/inner/src", "add ../../../kit -s b -a codex -y").exits(0);
    assert_eq!(strings(&world.run_in("project/inner", "list --json").json()["skills"], "/name"), ["b"]);
    assert!(world.exists("project/inner/skillhold.lock"));
}

#[test]
fn grants_end_with_a_removal_and_come_back_with_its_undo() {
    let [world, _] = used_projects();
    world.run("remove a -y").exits(0).says(&format!("its grants end: {WRITE}"));
    world.run(&format!("add {} -a claude -y", world.url("kit"))).exits(0);
    assert_eq!(world.verdict(WRITE), "consent");
    world.run("undo -y").exits(0);
    world.run("undo -y").exits(0).says("its grants come back");
    assert_eq!(world.verdict(WRITE), "allow");
    world.run("redo -y").exits(0);
    world.run("redo -y").exits(0);
    assert_eq!(world.verdict(WRITE), "consent");
}

#[test]
fn a_path_that_is_not_text_is_refused_before_anything_is_written() {
    let world = World::with_kit(&["a"]);
    let folder = world.root.join(OsStr::from_bytes(b"caf\xe9"));
    fs_err::create_dir(&folder).unwrap();
    Run::of(world.command("add ../kit -a claude -y").current_dir(&folder)).exits(2).says("is not UTF-8");
    assert_eq!(fs_err::read_dir(folder).unwrap().count(), 0);
}
