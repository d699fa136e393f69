//! The docs say what the program does.

use std::path::{Path, PathBuf};

use crate::world::{BINARY, Run, World};

pub(crate) fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

#[test]
fn the_readmes_first_command_installs_the_examples() {
    let readme = fs_err::read_to_string(in_repository("README.md")).unwrap();
    let line = readme.lines().find(|line| line.contains("cargo run")).unwrap();
    let world = World::new();
    world.link("project/examples", in_repository("examples"));
    let script = line.replace("cargo run --release --", &format!("'{BINARY}'"));
    Run::of(world.program("sh").args(["-c", &script]).env("TMPDIR", &world.root)).exits(0).says("Install 3 skills");
    let installed = world.tree(".");
    assert!(installed.keys().any(|path| path.starts_with("tmp.") && path.ends_with(".claude/skills/flaky-test")));
}

#[test]
fn the_example_scripts_work() {
    let world = World::new();
    let script = |path: &str| {
        let mut command = world.program(in_repository(&format!("examples/skills/{path}")));
        command.env("TMPDIR", &world.root);
        command
    };
    let every_other_run = ["4", "sh", "-c", "rm flag || { touch flag; false; }"];
    Run::of(script("flaky-test/scripts/repeat.sh").args(every_other_run)).exits(1).says("2 of 4 runs failed");

    world.write("project/old.txt", "");
    world.commit("project");
    world.git("project", "tag v1");
    world.write("project/new.txt", "");
    world.commit("project");
    let changes = Run::of(&mut script("release-notes/scripts/changes.sh")).exits(0).says("since v1").says("new.txt");
    assert!(!changes.stdout.contains("old.txt"));
}

/// Set `UPDATE_DOCS=1` to write the page anew.
#[test]
fn the_command_reference_is_the_help() {
    let world = World::new();
    let help = |words: &str| world.run(&format!("{words} --help")).exits(0).stdout;
    let top = help("");
    let mut page = format!("# Commands\n\nThis page is the program's own `--help`.\n\n```text\n{top}```\n");
    let commands = |help: &str, outer: &str| {
        let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = lines.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
        Vec::from_iter(names.filter(|name| *name != "help").map(|name| format!("{outer}{name}"))).into_iter().rev()
    };
    let mut pending = Vec::from_iter(commands(&top, ""));
    while let Some(name) = pending.pop() {
        let own = help(&name);
        pending.extend(commands(&own, &format!("{name} ")));
        let own = own.split("\nGlobal options:").next().unwrap();
        page += &format!("\n## {name}\n\n```text\n{own}```\n");
    }
    let path = in_repository("docs/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs_err::write(&path, &page).unwrap();
    }
    assert!(fs_err::read_to_string(path).unwrap() == page, "docs/commands.md is stale; run with UPDATE_DOCS=1");
}
