//! The docs say what the program does. `real::hosts::manual` types in all their commands.

mod architecture;
mod references;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::find::library;
use crate::risk::PIPED;
use crate::world::{BINARY, Run, World};

pub(crate) fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

pub(crate) fn read(path: &str) -> String {
    fs_err::read_to_string(in_repository(path)).unwrap()
}

/// The files under `folder`, by their paths in the repository.
fn files(folder: &str) -> Vec<String> {
    let entries = fs_err::read_dir(in_repository(folder)).unwrap();
    let paths = entries.map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display()));
    paths.flat_map(|path| if in_repository(&path).is_dir() { files(&path) } else { vec![path] }).collect()
}

/// All but the command reference, which is generated.
pub(crate) fn pages() -> BTreeSet<String> {
    let docs = files("docs").into_iter().filter(|path| path.ends_with(".md") && path != "docs/commands.md");
    docs.chain(["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(Into::into)).collect()
}

/// Each fenced block, with its language.
pub(crate) fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

fn prose(page: &str) -> String {
    page.split("\n```").step_by(2).collect()
}

fn code_spans(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// Each command of the reference with its help. The program itself is the command of no words.
pub(crate) fn sections(reference: &str) -> impl Iterator<Item = (&str, &str)> {
    let sections = reference.split("\n## ").map(|section| section.split_once('\n').unwrap());
    sections.map(|(heading, help)| (if heading.starts_with('#') { "" } else { heading }, help))
}

pub(crate) fn flags(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    words.filter(|word| word.starts_with('-') && word.contains(char::is_alphabetic)).collect()
}

#[test]
fn the_readmes_first_command_installs_the_examples() {
    let readme = read("README.md");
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

#[test]
fn each_step_of_the_example_workflow_stops_a_pull_request_of_its_own() {
    let world = library();
    let workflow = read("examples/ci/skills.yml");
    let steps = Vec::from_iter(workflow.lines().filter_map(|line| line.trim().strip_prefix("run: skillhold ")));
    world.run("add ../kit -a claude -y").exits(0);
    let requests = [("merge two PDF files", r#""pdf-tools""#), ("who won the cup final", "")];
    let line = |(query, skill)| format!("{{\"query\": \"{query}\", \"relevant\": [{skill}]}}\n");
    world.write("project/requests.jsonl", requests.map(line).concat());
    let publishers = crate::risk::update::publishers(|_| None);
    let run = |words: &str| {
        let mut command = world.command(words);
        command.env("SKILLHOLD_GRAPH_MIRROR", &publishers.url);
        world.as_teammate(command)
    };
    let stopped_at = || {
        world.copy("project", "clone");
        world.write("their-home/empty", "");
        let step = steps.iter().position(|words| run(words).code != Some(0));
        world.remove("their-home");
        step
    };
    assert_eq!(stopped_at(), None);

    world.edit("project/requests.jsonl", "pdf-tools", "forecast");
    assert_eq!(stopped_at(), Some(4));
    world.write("kit/skills/forecast/requirements.txt", "demo-kit==1.4");
    world.run("update -y").exits(0);
    assert_eq!(stopped_at(), Some(3));
    world.remove("kit/skills/forecast/requirements.txt");
    world.write("kit/skills/forecast/get.sh", PIPED);
    world.run("update -y").exits(0);
    assert_eq!(stopped_at(), Some(3));
    world.edit("project/.claude/skills/forecast/SKILL.md", "SUNNY", "RAINY");
    assert_eq!(stopped_at(), Some(1));
    world.edit("project/skillhold.toml", "[skills]", "[skills]\nother = \"../kit\"");
    assert_eq!(stopped_at(), Some(0));
}

#[test]
fn each_command_has_a_man_page_with_its_flags() {
    let world = World::new();
    let reference = read("docs/commands.md");
    let pages = world.run("man --json").exits(0).json()["pages"].take();
    assert_eq!(pages.as_object().unwrap().len(), sections(&reference).count());
    for (command, help) in sections(&reference) {
        let name = format!("skillhold {command}").trim().replace(' ', "-");
        let page = pages[format!("{name}.1")].as_str().unwrap();
        let plain = page.replace("\\-", "-").replace("\\fB", " ").replace("\\fR", " ");
        // A man page has no aliases.
        let unaliased = String::from_iter(
            help.lines().map(|line| line.split("[alias").next().unwrap()).flat_map(|line| [line, " "]),
        );
        assert!(flags(&unaliased).is_subset(&flags(&plain)), "{command}");
    }
    assert_eq!(pages["skillhold-bundle-build.1"], world.run("man bundle build").exits(0).stdout);
    world.run("man bundle biuld").exits(2).says("build");
}

/// Set `UPDATE_DOCS=1` to write the page anew.
#[test]
fn the_command_reference_is_the_help() {
    let world = World::new();
    let help = |words: &str| world.run(&format!("{words} --help")).exits(0).stdout;
    let top = help("");
    let mut page = format!("# Commands\n\nThis page is the program's own `--help`.\n\n```text\n{top}```\n");
    let commands = |help: &str, outer: &str| {
        let is_list = |part: &&str| part.starts_with("Commands:") || (outer.is_empty() && !part.contains("  -"));
        let lines = help.split("\n\n").filter(is_list).flat_map(str::lines).filter(|line| line.starts_with("  "));
        let names = lines.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
        Vec::from_iter(names.filter(|name| *name != "help").map(|name| format!("{outer}{name}"))).into_iter().rev()
    };
    let mut pending = Vec::from_iter(commands(&top, ""));
    while let Some(name) = pending.pop() {
        let own = help(&name);
        pending.extend(commands(&own, &format!("{name} ")));
        let examples = own.find("\nExamples:").map_or("", |start| &own[start..]);
        let own = own.split("\nGlobal options:").next().unwrap();
        page += &format!("\n## {name}\n\n```text\n{own}{examples}```\n");
    }
    let path = in_repository("docs/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs_err::write(&path, &page).unwrap();
    }
    assert!(fs_err::read_to_string(path).unwrap() == page, "docs/commands.md is stale; run with UPDATE_DOCS=1");
}
