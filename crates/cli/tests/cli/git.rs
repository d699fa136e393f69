//! Git sources, with the real git.

use std::process::Stdio;
use std::time::Instant;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::world::{Run, World, skill, strings};

#[test]
fn refs_subpaths_and_skill_names_choose_what_is_installed() {
    let world = World::with_kit(&["a", "b"]);
    let first = world.commit("kit");
    world.git("kit", "tag -a v1 -m v1");
    world.git("kit", "branch feature/x");
    world.edit("kit/skills/a/SKILL.md", "first", "second");
    let second = world.commit("kit");
    let url = world.url("kit");
    // What people type for GitHub reaches the same repository.
    let rewrite = format!("[url \"{url}\"]\ninsteadOf = https://github.com/acme/kit.git\ninsteadOf = git@git.test:kit");
    world.write("home/.gitconfig", rewrite);

    for (source, commit, stored) in [
        (format!("{url}@a"), &second, url.clone()),
        (format!("{url}#v1@a"), &first, format!("{url}#v1")),
        (format!("{url}//skills/a#{first}"), &first, format!("{url}//skills/a#{first}")),
        (format!("{url}#{}@a", &first[..8]), &first, format!("{url}#{}", &first[..8])),
        ("../kit#v1@a".into(), &first, "../kit#v1".into()),
        ("acme/kit/skills/a".into(), &second, "acme/kit/skills/a".into()),
        ("git@git.test:kit@a".into(), &second, "git@git.test:kit".into()),
        ("https://github.com/acme/kit/tree/feature/x/skills/a".into(), &first, "acme/kit/skills/a#feature/x".into()),
    ] {
        world.run(&format!("add {source} -a codex -y")).exits(0);
        let listed = world.run("list --json").json()["skills"].take();
        assert_eq!(listed.as_array().unwrap().len(), 1, "{source}");
        assert_eq!((&listed[0]["commit"], &listed[0]["source"]), (&commit.as_str().into(), &stored.into()));
        world.run("undo -y").exits(0);
        world.remove("home/.cache");
    }
    world.run(&format!("add {url}#nope -y")).exits(2).says("no branch, tag or commit `nope`");
    world.run(&format!("add {url}//nowhere -y")).exits(2).says("no SKILL.md");
    world.run(&format!("add {url}-gone -y")).exits(5).says("git could not fetch");
}

#[test]
fn no_git_setting_changes_the_bytes() {
    let world = World::with_kit(&["a"]);
    world.write("kit/.gitattributes", "* text eol=crlf\nskills/a/notes.md export-ignore\n");
    world.write("kit/skills/a/notes.md", "one\ntwo\n");
    world.commit("kit");
    world.write("home/.gitconfig", "[core]\nautocrlf = true\n");
    world.commit("project");
    let mut add = world.command(&format!("add {} -a codex -y", world.url("kit")));
    // As inside a git hook.
    Run::of(add.env("GIT_DIR", world.path("project/.git")).env("GIT_OBJECT_DIRECTORY", "/nonexistent")).exits(0);
    assert_eq!(world.tree("project/.agents/skills/a"), world.tree("kit/skills/a"));
}

#[test]
fn the_mirror_serves_offline_and_can_be_deleted_or_damaged() {
    let world = World::with_kit(&["a", "b", "c"]);
    world.commit("kit");
    world.git(".", "clone -q --bare kit site/kit");
    world.git("site/kit", "update-server-info");
    let server = world.serve("site");
    let add = |words: &str| world.run(&format!("add {}/kit -a codex -y {words}", server.url));

    add("-s a --offline").exits(5).says("not in the cache");
    add("-s a").exits(0);
    server.asked.lock().unwrap().clear();
    add("-s b --offline").exits(0);
    world.remove("project/.agents");
    world.run("sync --locked -y").exits(0);
    assert_eq!(*server.asked.lock().unwrap(), [""; 0]);

    let mirror = world.tree("home/.cache").into_keys().find(|path| path.ends_with("/HEAD")).unwrap();
    world.write(&format!("home/.cache/{mirror}"), "");
    add("-s c").exits(0);
    world.remove("home/.cache");
    world.run("outdated").exits(0);
}

#[test]
fn outdated_and_diff_look_and_update_moves_only_what_changed() {
    let world = World::with_kit(&["a", "b"]);
    let first = world.commit("kit");
    world.run(&format!("add {} -a codex -y", world.url("kit"))).exits(0);
    world.edit("kit/skills/a/SKILL.md", "last", "newer");
    world.write("kit/skills/c/SKILL.md", skill("c"));
    let second = world.commit("kit");

    let before = world.tree("project");
    let outdated = world.run("outdated --json").exits(1).json();
    assert_eq!(strings(&outdated["skills"], "/name"), ["a"]);
    world.run("diff --upstream").exits(0).says("-last\n+newer\n");
    world.run("sync -y").exits(0).says("Nothing to do");
    assert_eq!(world.tree("project"), before);

    world.run("update -y").exits(0);
    assert_eq!(strings(&world.run("list --json").json()["skills"], "/commit"), [second, first]);
    world.run("outdated").exits(0);

    world.remove("kit/skills/b");
    world.commit("kit");
    world.run("update -y").exits(1).says("no skill `b`");
    assert_eq!(world.read("project/.agents/skills/b/SKILL.md"), skill("b"));
}

#[test]
fn the_hint_keeps_a_skill_that_its_source_has_deleted_with_its_edits() {
    let world = World::with_kit(&["a", "b"]);
    world.commit("kit");
    world.run(&format!("add {} -s b --as own -a codex -y", world.url("kit"))).exits(0);
    world.edit("project/.agents/skills/own/SKILL.md", "first", "mine");
    world.remove("kit/skills/b");
    world.commit("kit");

    let hint = world.run("update -y").exits(2).says("`skillhold remove own` drops it").stderr;
    let keep = hint.split('`').find_map(|span| span.strip_prefix("skillhold add ")).unwrap().replace('\'', "");
    world.run(&format!("add {keep} -y")).exits(0);
    world.run("update -y").exits(0);
    assert!(world.read("project/.agents/skills/own/SKILL.md").contains("mine"));
}

#[test]
fn a_source_stands_for_all_its_skills() {
    let world = World::installed(&["a", "b"]);
    world.write("other/c/SKILL.md", skill("c"));
    world.commit("other");
    world.run(&format!("add {} -y", world.url("other"))).exits(0);
    world.run("remove acme/kit -y").exits(2).says("no skill from `acme/kit`");
    world.run("remove ../kit -y").exits(0);
    assert_eq!(world.listed(), ["c"]);
    world.run(&format!("disable {} -y", world.url("other"))).exits(0).says("Disable 1 skill");
}

#[test]
fn what_git_keeps_elsewhere_is_named() {
    let world = World::with_kit(&["a"]);
    world.write("kit/skills/a/model.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n");
    let commit = world.commit("kit");
    world.git("kit", &format!("update-index --add --cacheinfo 160000,{commit},skills/a/vendor"));
    world.git("kit", "commit -q -m submodule");
    let add = world.run(&format!("add {} -a codex -y", world.url("kit")));
    add.exits(0).says("model.bin is a Git LFS pointer").says("left out vendor: it is a git submodule");
}

#[test]
fn a_mirror_is_not_taken_for_damaged_by_words_in_its_url() {
    let world = World::new();
    world.write("corrupt-unadvertised/SKILL.md", skill("a"));
    world.commit("corrupt-unadvertised");
    let url = world.url("corrupt-unadvertised");
    world.run(&format!("add {url} -a codex -y")).exits(0);
    let packs = || Vec::from_iter(world.tree("home/.cache").into_keys().filter(|path| path.ends_with(".pack")));
    let before = packs();

    world.remove("corrupt-unadvertised");
    world.run("update -y").exits(5).says("git could not fetch");
    assert_eq!(before.len(), 1);
    assert_eq!(packs(), before);
}

#[test]
fn an_update_succeeds_after_any_file_of_the_mirror_is_damaged() {
    let world = World::with_kit(&["a"]);
    world.commit("kit");
    world.run(&format!("add {} -a codex -y", world.url("kit"))).exits(0);
    for (round, ending) in ["/HEAD", "/config", "/shallow", ".idx", ".pack"].into_iter().enumerate() {
        for path in world.tree("home/.cache").into_keys().filter(|path| path.ends_with(ending)) {
            world.remove(&format!("home/.cache/{path}"));
            world.write(&format!("home/.cache/{path}"), "[damaged");
        }
        world.write("kit/skills/a/round", round.to_string());
        world.commit("kit");
        world.run("update -y").exits(0);
        assert_eq!(world.tree("project/.agents/skills"), world.tree("kit/skills"), "{ending}");
    }
}

#[test]
fn an_update_succeeds_after_one_that_was_killed_at_any_moment() {
    let world = World::with_kit(&["a"]);
    world.commit("kit");
    world.run(&format!("add {} -a codex -y", world.url("kit"))).exits(0);
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[18; 32]);
    // Each moment is a share of the time that an update has just taken, so the machine's speed does not matter.
    let mut whole_update = std::time::Duration::ZERO;
    let mut kills = 0;
    for round in 0.. {
        // Bytes that do not compress keep git at work for longer.
        let mut bulk = vec![0_u8; 100_000];
        random.fill(&mut bulk[..]);
        world.write("kit/skills/a/bulk", &bulk);
        world.git("kit", "add -A");
        world.git("kit", "-c gc.auto=0 commit -q -m change");

        let mut update = world.command("update -y").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole_update.mul_f64(random.random()));
        // Only this process: the git that it started goes on.
        update.kill().unwrap();
        kills += usize::from(update.wait().unwrap().code().is_none());

        let started = Instant::now();
        world.run("update -y").exits(0);
        whole_update = started.elapsed();
        assert!(fs_err::read(world.path("project/.agents/skills/a/bulk")).unwrap() == bulk, "round {round}");
        if kills == 200 {
            break;
        }
    }
}

#[test]
fn projects_that_fetch_one_source_at_once_each_get_their_version() {
    let world = World::with_kit(&["a"]);
    let versions = Vec::from_iter((0..12).map(|version| {
        world.write("kit/skills/a/version", version.to_string());
        world.write(&format!("project-{version}/README.md"), "");
        (version, world.commit("kit"))
    }));
    std::thread::scope(|threads| {
        for (version, commit) in versions.iter().rev() {
            // A short id needs the whole history, and a full one a single commit.
            let id = if version % 3 == 0 { &commit[..10] } else { commit };
            let add = format!("-C ../project-{version} add {}#{id} -a codex -y", world.url("kit"));
            let world = &world;
            threads.spawn(move || {
                world.run(&add).exits(0);
                assert_eq!(world.read(&format!("project-{version}/.agents/skills/a/version")), version.to_string());
            });
        }
    });
}
