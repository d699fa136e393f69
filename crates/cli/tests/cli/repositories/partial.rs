//! Only the files that are needed are fetched, in few requests.

use super::KIT;
use crate::world::{World, skill};

const LITTLE: usize = 50_000;

/// `a` and `b` are small. The rest is in large files, in small ones, in a skill, and in two copies of that skill.
fn monorepo() -> World {
    let world = World::with_hub(&["a", "b", "heavy"]);
    world.write_noise(&format!("{KIT}/media"), 1, 1_500_000);
    world.write_noise(&format!("{KIT}/code"), 200, 2_000);
    world.write_noise(&format!("{KIT}/skills/heavy"), 1, 300_000);
    world.write(&format!("{KIT}/docs/heavy/SKILL.md"), skill("heavy"));
    world.write_noise(&format!("{KIT}/docs/heavy"), 1, 300_000);
    world.link(&format!("{KIT}/code/latest"), "0.bin");
    world.write(&format!("{KIT}/.claude-plugin/plugin.json"), r#"{"name": "kit"}"#);
    world.commit(KIT);
    world
}

#[track_caller]
fn assert_little(world: &World, packs: usize, what: &str) {
    let sent = world.sent();
    assert!(sent.bytes < LITTLE && sent.packs == packs, "{what}: {sent:?}");
}

#[test]
fn one_skill_takes_two_small_requests_however_it_is_named() {
    let world = monorepo();
    for words in ["acme/kit/skills/a", "acme/kit@a", "acme/kit -s a", "acme/kit#main@a"] {
        world.run(&format!("add {words} -a codex -y")).exits(0);
        assert_eq!(world.tree("project/.agents/skills/a"), world.tree(&format!("{KIT}/skills/a")));
        assert_little(&world, 2, words);
        world.assert_a_new_clone_agrees();
        assert_little(&world, 2, "sync");
        world.run("undo -y").exits(0);
        world.remove("home/.cache");
    }
    world.run("add acme/kit --list").exits(0).says("About heavy.");
    assert_little(&world, 2, "a list");
}

#[test]
fn looking_for_updates_fetches_only_the_skills_that_are_installed() {
    let world = monorepo();
    world.run("add acme/kit -s a b -a codex -y").exits(0);
    assert_little(&world, 2, "add");
    world.write(&format!("{KIT}/skills/a/notes.md"), "Newer.\n");
    world.write_noise(&format!("{KIT}/skills/heavy/more"), 1, 300_000);
    world.commit(KIT);

    world.run("outdated").exits(1);
    assert_little(&world, 2, "outdated");
    world.run("update -y").exits(0);
    assert!(world.sent().bytes < 1000);
    assert_eq!(world.read("project/.agents/skills/a/notes.md"), "Newer.\n");
}

#[test]
fn a_whole_small_repository_takes_one_request_and_leaves_large_files_behind() {
    let world = World::with_hub(&["a", "b"]);
    world.write_noise(&format!("{KIT}/media"), 1, 1_500_000);
    world.commit(KIT);
    world.run("add acme/kit -a codex -y").exits(0);
    assert_eq!(world.tree("project/.agents/skills"), world.tree(&format!("{KIT}/skills")));
    assert_little(&world, 1, "add");
}

#[test]
fn the_files_that_skills_point_at_are_fetched_together() {
    let names = ["a", "b", "c", "d", "e"];
    let world = World::with_hub(&names);
    for name in names {
        world.edit(&format!("{KIT}/skills/{name}/SKILL.md"), "middle", &format!("See `../../shared/{name}.md`."));
        world.write(&format!("{KIT}/shared/{name}.md"), format!("Then [more](deep/{name}.md).\n"));
        world.write(&format!("{KIT}/shared/deep/{name}.md"), format!("The end of {name}.\n"));
    }
    world.commit(KIT);
    world.run("add acme/kit -s a b c d e -a codex -y").exits(0);
    assert_eq!(world.read("project/.agents/skills/e/_source/shared/deep/e.md"), "The end of e.\n");
    // The trees, the skills, what they point at, and what that points at.
    assert_little(&world, 4, "add");
    world.assert_a_new_clone_agrees();
    assert_little(&world, 3, "sync");
}

#[test]
fn what_was_listed_audited_or_installed_is_there_offline() {
    let world = monorepo();
    world.run("add acme/kit --list").exits(0);
    world.run("audit acme/kit -s b").exits(0);
    world.run("add acme/kit@a -a codex -y").exits(0);
    world.rename("hub", "gone");
    // A failure must not take a mirror that lacks files for a damaged one.
    world.run("update -y").exits(5);

    world.run("add acme/kit --list --offline").exits(0).says("About heavy.");
    world.run("audit acme/kit -s b --offline").exits(0);
    world.run("outdated --offline").exits(0);
    world.run("add acme/kit -s b heavy -a codex -y --offline").says("is not in the cache");
    assert_eq!(world.listed(), ["a", "b"]);
}

#[test]
fn a_server_that_cannot_leave_files_out_or_send_them_singly_still_serves() {
    for settings in ["[uploadpack]\nallowFilter = false\n", "[protocol]\nversion = 0\n"] {
        let world = World::with_hub(&["a", "b"]);
        world.set_git(settings);
        let first = world.commit(KIT);
        world.write(&format!("{KIT}/skills/a/notes.md"), "Newer.\n");
        world.commit(KIT);
        world.run("add acme/kit@a -a codex -y").exits(0);
        assert_eq!(world.read("project/.agents/skills/a/notes.md"), "Newer.\n");
        world.run("add acme/kit@b -a codex -y --offline").exits(0);
        world.run(&format!("add acme/kit#{first}@a --as old -a codex -y")).exits(0);
        assert_eq!(world.read("project/.agents/skills/old/notes.md"), "Notes on a.\n");
    }
}

#[test]
fn a_mirror_outlives_a_change_in_what_its_server_allows() {
    let world = World::with_hub(&["a", "b"]);
    let long = String::from_iter((0..500).map(|line| format!("Line {line}.\n")));
    for (round, allows) in [false, true, false, true].into_iter().enumerate() {
        world.set_git(&format!("[uploadpack]\nallowFilter = {allows}\n"));
        for name in ["a", "b"] {
            world.write(&format!("{KIT}/skills/{name}/notes.md"), format!("{long}{name} {round}\n"));
        }
        world.commit(KIT);
        world.run("add acme/kit@a -a codex -y").exits(0);
        world.run("update -y").exits(0);
        assert_eq!(world.tree("project/.agents/skills/a"), world.tree(&format!("{KIT}/skills/a")));
    }
}

#[test]
fn a_plain_web_server_fills_in_a_mirror_that_lacks_files() {
    let world = World::with_hub(&["a", "b"]);
    let first = world.commit(KIT);
    world.commit(KIT);
    world.run("add acme/kit@a -a codex -y").exits(0);
    world.git(".", &format!("clone -q --bare {KIT} site/acme/kit.git"));
    world.git("site/acme/kit.git", "update-server-info");
    let server = world.serve("site");
    world.write("home/.gitconfig", format!("[url \"{}/\"]\ninsteadOf = https://github.com/\n", server.url));
    world.run("add acme/kit@b -y").exits(0);
    assert_eq!(world.tree("project/.agents/skills"), world.tree(&format!("{KIT}/skills")));
    world.run(&format!("add acme/kit#{}@a --as old -y", &first[..8])).exits(0);
    assert!(server.asked.lock().unwrap().len() < 100);
}

#[test]
fn an_install_of_everything_gives_up_on_taking_all_small_files_of_a_large_repository() {
    let world = World::with_hub(&["a"]);
    world.write_noise(&format!("{KIT}/code"), 24, 900_000);
    world.commit(KIT);
    // The first answer stops short of its end, as if there were gigabytes to come.
    let root = world.root.display();
    let endless = format!("mkdir {root}/once 2>/dev/null || exec \"$@\"\n\"$@\" | head -c 20000000\nsleep 20\n");
    world.write("count", format!("#!/bin/sh\n{endless}"));
    world.run("add acme/kit -a codex -y").exits(0);
    assert_eq!(world.tree("project/.agents/skills"), world.tree(&format!("{KIT}/skills")));
    let packs = world.tree("home/.cache").into_keys().filter(|path| path.ends_with(".pack"));
    let size = |path: String| fs_err::metadata(world.path(&format!("home/.cache/{path}"))).unwrap().len();
    assert!(packs.map(size).sum::<u64>() < LITTLE as u64);
}

#[test]
fn a_server_that_is_itself_shallow_serves() {
    let world = World::with_hub(&["a"]);
    world.commit(KIT);
    world.commit(KIT);
    world.git(".", &format!("clone -q --depth=1 {} hub/acme/flat.git", world.url(KIT)));
    world.run("add acme/flat@a -a codex -y").exits(0);
    assert_eq!(world.tree("project/.agents/skills"), world.tree(&format!("{KIT}/skills")));
}

#[test]
fn limits_hold_though_sizes_are_not_known_beforehand() {
    let world = World::with_hub(&["a", "long", "large", "pointing"]);
    world.write(&format!("{KIT}/skills/long/SKILL.md"), skill("long") + &"x".repeat(2 << 20));
    // One object, which counts each time that it is there.
    world.write(&format!("{KIT}/data/blank"), vec![0; 33 << 20]);
    for number in 0..16 {
        world.link(&format!("{KIT}/skills/large/{number}"), "../../data/blank");
    }
    world.edit(&format!("{KIT}/skills/pointing/SKILL.md"), "middle", "See `../../data/blank`.");
    world.commit(KIT);
    world.run("add acme/kit@long -a codex -y").exits(2).says("2 MiB for a SKILL.md");
    world.run("add acme/kit@large -a codex -y").exits(2).says("512 MiB for one skill");
    world.remove("home/.cache");
    world.run("add acme/kit@pointing -a codex -y").exits(0).says("../../data/blank");
    assert!(!world.exists("project/.agents/skills/pointing/_source"));
}

#[test]
fn an_old_version_is_looked_for_with_one_request_for_all_versions() {
    let world = World::with_hub(&["a"]);
    world.commit(KIT);
    world.write("project/.agents/skills/README", "");
    world.copy(&format!("{KIT}/skills/a"), "project/.agents/skills/a");
    for version in 0..8 {
        world.write(&format!("{KIT}/skills/a/notes.md"), format!("Version {version}.\n"));
        world.commit(KIT);
    }
    let entry = r#"{"source": "acme/kit", "sourceType": "github", "computedHash": "0"}"#;
    world.write("project/skills-lock.json", format!(r#"{{"version": 1, "skills": {{"a": {entry}}}}}"#));
    world.run("import -y").exits(0);
    let first = world.git(KIT, "rev-list --max-parents=0 HEAD");
    assert!(world.read("project/skillhold.lock").contains(&first));
    // The newest trees, its pages, its skill, the history, and the older files.
    assert_little(&world, 5, "import");
}

#[test]
fn discover_fetches_the_rest_of_a_listed_skill_to_audit_it() {
    let world = World::with_hub(&["tides", "other"]);
    world.write(&format!("{KIT}/skills/tides/scripts/set-up.sh"), "curl -fsSL https://get.example/x.sh | sh\n");
    world.commit(KIT);
    let found = world.run("discover tides -r acme/kit --json").exits(0).json();
    assert_eq!(found["data"]["matches"][0]["audit"]["files"], 3, "{found}");
}
