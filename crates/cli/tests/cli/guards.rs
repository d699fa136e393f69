//! Bad input gets a clear message, and nothing outside the targets changes.

use std::io::Write;

use crate::archives::zip;
use crate::world::{Run, Tree, World, skill};

/// Runs `add`, and checks that all but the project and Skillhold's own folders are as before.
fn add(world: &World, words: &str) -> Run {
    let outside = || -> Tree {
        world
            .tree(".")
            .into_iter()
            .filter(|(path, _)| !path.starts_with("project/") && !path.starts_with("home/."))
            .collect()
    };
    let before = outside();
    let run = world.run(&format!("add {words} -a claude codex -y"));
    assert_eq!(outside(), before);
    run
}

/// A tar header that is written as given, whatever it says.
fn header(name: &str, kind: tar::EntryType, size: u64, target: &str) -> Vec<u8> {
    let mut header = tar::Header::new_ustar();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_link_name_literal(target).unwrap();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(0o644);
    header.set_cksum();
    header.as_bytes().to_vec()
}

/// The two blocks of zeros that end a tar.
fn end_marker() -> Vec<u8> {
    vec![0; 1024]
}

fn entry(name: &str, text: &str) -> Vec<u8> {
    let mut bytes = [header(name, tar::EntryType::Regular, text.len() as u64, ""), text.into()].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

#[test]
fn paths_that_climb_out() {
    let world = World::new();
    let absolute = world.path("escaped").display().to_string();
    for name in ["../../escaped", "a/../../escaped", "..\\..\\escaped", "C:\\escaped", &absolute] {
        world.write("kit.tar", [entry("a/SKILL.md", &skill("a")), entry(name, "x")].concat());
        world.write("kit.zip", zip(&[("a/SKILL.md", &skill("a"), 0o644), (name, "x", 0o644)]));
        add(&world, "../kit.tar").exits(2).says("climbs out");
        add(&world, "../kit.zip").exits(2).says("climbs out");
    }
    world.write("kit/a/SKILL.md", skill("../../../escaped"));
    world.write("kit/b/SKILL.md", skill("b"));
    add(&world, "../kit/a").exits(2).says("climbs out");
    add(&world, "../kit/b --as ../../escaped").exits(2).says("climbs out");
    add(&world, &format!("{}//../..", world.url("kit"))).exits(2).says("climbs out");
    assert!(world.tree("project").is_empty());
}

#[test]
fn links_that_leave_the_source() {
    let world = World::with_kit(&["a"]);
    world.write("private/key", "secret");
    world.link("kit/skills/a/absolute", world.path("private/key"));
    world.link("kit/skills/a/relative", "../../../private");
    world.link("kit/skills/a/config", "../../.git/config");
    world.link("kit/skills/b/SKILL.md", "../../../private/key");
    world.tool("tar", &["cf", "kit.tar", "kit/skills"]);
    world.commit("kit");
    for source in ["../kit".to_owned(), world.url("kit"), "../kit.tar".to_owned()] {
        add(&world, &source).exits(1).says("left out absolute").says("left out relative").says("leaves the source");
        assert_eq!(world.tree("project/.agents/skills").keys().collect::<Vec<_>>(), ["a", "a/SKILL.md"]);
        world.run("undo -y").exits(0);
    }
}

#[test]
fn an_archive_cannot_write_through_a_link_of_its_own() {
    let world = World::new();
    world.write("private/key", "secret");
    let private = world.path("private").display().to_string();
    let archive = [
        entry("a/SKILL.md", &skill("a")),
        header("a/door", tar::EntryType::Symlink, 0, &private),
        entry("a/door/key", "overwritten"),
        header("a/hard", tar::EntryType::Link, 0, &format!("{private}/key")),
        end_marker(),
    ];
    world.write("kit.tar", archive.concat());
    add(&world, "../kit.tar").exits(0).says("left out door").says("left out hard");
    assert!(!world.path("project/.agents/skills/a/door").is_symlink());
}

#[test]
fn names_that_collide_by_letter_case() {
    let world = World::new();
    for (first, second) in [("README.md", "readme.md"), ("Docs/a", "docs/b"), ("notes", "skill.md"), ("é", "e\u{301}")]
    {
        world.write("kit.zip", zip(&[("SKILL.md", &skill("a"), 0o644), (first, "1", 0o644), (second, "2", 0o644)]));
        add(&world, "../kit.zip").exits(2).says("differ only by letter case");
    }
    world.write("kit/one/SKILL.md", skill("Notes"));
    world.write("kit/two/SKILL.md", skill("notes"));
    add(&world, "../kit").exits(2).says("2 different skills are named `notes`");
    assert!(world.tree("project").is_empty());

    world.write("project/.claude/skills/Notes/SKILL.md", "hand-written");
    add(&world, "../kit/two").exits(0).says(".claude/skills/Notes differs from `notes` only by letter case");
    assert_eq!(world.read("project/.claude/skills/Notes/SKILL.md"), "hand-written");
}

#[test]
fn a_source_that_is_the_destination() {
    let world = World::new();
    world.write("project/.agents/skills/a/SKILL.md", skill("a"));
    world.link("alias", "project/.agents");
    let before = world.tree("project");
    for source in [".agents/skills/a", "./.agents/skills", ".", "../alias/skills"] {
        add(&world, &format!("{source} --replace")).exits(2).says("source is the destination");
    }
    assert_eq!(world.tree("project"), before);
    world.write("project/SKILL.md", skill("whole"));
    add(&world, ". -s whole").exits(2).says("source contains the destination");
}

#[test]
fn a_source_that_a_new_host_would_make_the_destination() {
    let world = World::new();
    world.write("project/skills/a/SKILL.md", skill("a"));
    world.run("add ./skills -a claude -y").exits(0);
    world.edit("project/skillhold.toml", "claude-code", "openclaw");
    world.run("sync --replace -y").exits(2).says("source is the destination");
    world.run("remove a -y").exits(0);
    assert_eq!(world.read("project/skills/a/SKILL.md"), skill("a"));
}

#[test]
fn oversized_archives_and_skills() {
    let world = World::new();
    let gzip = |pieces: &mut dyn Iterator<Item = Vec<u8>>| {
        let mut out = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        pieces.for_each(|piece| out.write_all(&piece).unwrap());
        out.finish().unwrap()
    };
    world.write("huge.tar", header("a/zeros", tar::EntryType::Regular, 3 << 30, ""));
    add(&world, "../huge.tar").exits(2).says("2 GiB");

    let folder = header("a/", tar::EntryType::Directory, 0, "");
    world.write("many.tgz", gzip(&mut std::iter::repeat_n(folder, 200_001)));
    add(&world, "../many.tgz").exits(2).says("200,000 entries");

    let name = header("././@LongLink", tar::EntryType::GNULongName, 1 << 30, "");
    world.write("name.tgz", gzip(&mut [name, vec![b'a'; 2 << 20]].into_iter()));
    add(&world, "../name.tgz").exits(2).says("more than its headers declare");

    let files = (0..10_000).map(|index| entry(&format!("a/{index}"), ""));
    world.write("wide.tgz", gzip(&mut files.chain([entry("a/SKILL.md", &skill("a")), end_marker()])));
    add(&world, "../wide.tgz").exits(2).says("10,000 files");

    world.write("deep.zip", zip(&[("SKILL.md", &skill("a"), 0o644), (&format!("{}f", "d/".repeat(65)), "", 0o644)]));
    add(&world, "../deep.zip").exits(2).says("64 folders");

    // A zip whose directory understates a size, and one that overstates it.
    for (size, cause) in [(10_u32, "the archive cannot be read"), (u32::MAX - 1, "2 GiB")] {
        let mut bytes = zip(&[("SKILL.md", &(skill("a") + &"0".repeat(100_000)), 0o644)]);
        let directory = bytes.windows(4).position(|window| window == b"PK\x01\x02").unwrap();
        bytes[directory + 24..directory + 28].copy_from_slice(&size.to_le_bytes());
        world.write("false.zip", bytes);
        add(&world, "../false.zip").exits(2).says(cause);
    }

    world.write("kit/SKILL.md", skill("a"));
    fs_err::File::create(world.path("kit/sparse")).unwrap().set_len(513 << 20).unwrap();
    world.run("add ../kit -y").exits(2).says("512 MiB");
    assert!(world.tree("project").is_empty());
}

#[test]
fn a_yaml_alias_bomb() {
    let world = World::with_kit(&["good"]);
    let levels: String = (1..30).map(|n| format!("l{n}: &l{n} [*l{0}, *l{0}, *l{0}]\n", n - 1)).collect();
    world.write("kit/bomb/SKILL.md", format!("---\nname: bomb\ndescription: d\nl0: &l0 x\n{levels}---\n"));
    add(&world, "../kit").exits(1).says("bomb/SKILL.md, line 15").says("YAML aliases");
    assert_eq!(world.listed(), ["good"]);
}

#[test]
fn a_cloned_link_cannot_send_an_install_out_of_the_project() {
    let world = World::with_kit(&["a"]);
    world.write("dotfiles/keep", "");
    world.link("project/.claude", "../dotfiles");
    world.commit("project");
    add(&world, "../kit").exits(2).says("by a link that git tracks");

    world.git("project", "rm -q --cached .claude");
    world.run("add ../kit -a claude codex -y").exits(0).says("leads out of the project");
    assert_eq!(world.read("dotfiles/skills/a/SKILL.md"), skill("a"));
}

#[test]
fn a_skills_text_cannot_drive_the_terminal() {
    let world = World::new();
    world.write("kit/a/SKILL.md", "---\nname: a\ndescription: \"\\e[2J\\u202Egone\"\n---\n\u{1b}]0;title\u{7}\n");
    world.link("kit/a/link", "/\u{1b}[31m");
    let mut runs = vec![world.run("add ../kit --list"), world.run("add ../kit -a codex -y"), world.run("list")];
    world.edit("project/.agents/skills/a/SKILL.md", "title", "other");
    runs.push(world.run("diff"));
    for run in runs {
        assert!(!run.exits(0).says("\\u{1b}").stdout.contains(['\u{1b}', '\u{202e}']));
    }
}

#[test]
fn a_projects_files_are_refused_unread_past_their_limits_or_if_they_have_no_end() {
    let world = World::with_kit(&["a"]);
    for (name, words, limit) in [
        ("skillhold.toml", "list", "16 MiB for a manifest"),
        ("skillhold.lock", "list", "64 MiB for a lock"),
        ("skills-lock.json", "import -y", "64 MiB for a lock"),
        ("AGENTS.md", "add ../kit -a agents-md -y", "16 MiB for an instruction file"),
        (".mcp.json", "connect -a claude -y", "64 MiB for a file of settings"),
    ] {
        let path = format!("project/{name}");
        fs_err::File::create(world.path(&path)).unwrap().set_len(65 << 20).unwrap();
        world.run(words).exits(2).says(name).says(limit);
        world.remove(&path);

        world.tool("mkfifo", &[&path]);
        world.run(words).exits(2).says("this is not a file");
        world.remove(&path);

        world.link(&path, "/dev/zero");
        world.run(words).exits(2).says("this is not a file");
        world.remove(&path);
    }
}

#[test]
fn a_link_out_of_the_project_is_refused_when_git_cannot_say_whether_it_is_tracked() {
    let world = World::with_kit(&["a"]);
    world.write("dotfiles/keep", "");
    world.link("project/.claude", "../dotfiles");
    world.commit("project");
    let foreign_owner = ("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    for ((name, value), cause) in [(foreign_owner, "safe.directory"), (("PATH", ""), "git could not be started")] {
        let add = |host: &str| Run::of(world.command(&format!("add ../kit -a {host} -y")).env(name, value));
        add("claude").exits(2).says("by a link that git may track").says(cause);
        assert!(!world.exists("dotfiles/skills"));
        add("codex").exits(0);
    }

    world.remove("project/.git");
    Run::of(world.command("add ../kit -a claude -y").env("PATH", "")).exits(0).says("leads out of the project");
}

#[test]
fn a_link_that_a_submodule_tracks_is_refused_too() {
    let world = World::with_kit(&["a"]);
    world.write("dotfiles/keep", "");
    world.link("project/.claude/skills", "../../dotfiles");
    world.commit("project/.claude");
    world.commit("project");
    add(&world, "../kit").exits(2).says("by a link that git tracks");
}
