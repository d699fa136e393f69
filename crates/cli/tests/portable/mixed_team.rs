//! One lock for a team on several systems.

use crate::installs::archive;
use crate::world::{Build, Run, World};

fn locked_by(build: Build) -> World {
    let world = World::of(build);
    world.write("tides.zip", archive(&["é/海.md"]));
    world.run("add ../kit -a claude codex -y").exits(0);
    world.run("add ../tides.zip -y").exits(0);
    world
}

#[test]
fn a_lock_of_one_system_is_followed_unchanged_on_the_other() {
    for [author, reader] in [[Build::native(), Build::without_unix()], [Build::without_unix(), Build::native()]] {
        let teammate = locked_by(author).teammate(reader);
        teammate.run("sync --locked -y").exits(0);
        teammate.run("status").exits(0);
        assert_eq!(teammate.run("sync -y --json").exits(0).json()["outcome"], "nothing_to_do");
        for file in ["skillhold.lock", ".claude/skills/forecast/références/天气.md", ".agents/skills/tides/é/海.md"]
        {
            assert_eq!(teammate.read(&format!("project/{file}")), teammate.read(&format!("original/{file}")));
        }
    }
}

#[test]
fn an_archive_gives_one_lock_and_one_plan_everywhere() {
    let [here, there] = [Build::native(), Build::without_unix()].map(|build| {
        let world = World::of(build);
        world.write("tides.zip", archive(&["é/海.md"]));
        let steps = world.run("add ../tides.zip -a codex -y --json").exits(0).json()["plan"]["steps"].take();
        (steps, world.read("project/skillhold.lock"))
    });
    assert_eq!(here, there);
}

/// As git for Windows leaves committed skills: with CRLF, no executable bit, and a text file for each link.
#[test]
fn a_windows_checkout_of_committed_skills_has_no_edits() {
    let teammate = locked_by(Build::native()).teammate(Build::without_unix());
    for file in ["SKILL.md", "références/天气.md", "scripts/plain.py", "scripts/run.sh"] {
        let text = teammate.read(&format!("kit/forecast/{file}")).replace('\n', "\r\n");
        teammate.write(&format!("project/.agents/skills/forecast/{file}"), text);
    }
    teammate.write("project/.claude/skills/forecast", "../../.agents/skills/forecast");
    teammate.edit("project/skillhold.lock", "\n", "\r\n");
    fs_err::remove_dir_all(teammate.path("kit")).unwrap();
    teammate.run("sync --locked -y").exits(0);
    teammate.run("status").exits(0);
    assert_eq!(teammate.read("project/.claude/skills/forecast/scripts/run.sh"), crate::world::SCRIPT);
}

/// As a commit from Windows leaves them: with no executable bit, and a copy in place of the link.
#[test]
fn skills_that_were_committed_on_windows_have_no_edits_elsewhere() {
    let teammate = locked_by(Build::native()).teammate(Build::native());
    for host in [".agents", ".claude"] {
        for file in ["SKILL.md", "références/天气.md", "scripts/plain.py", "scripts/run.sh"] {
            teammate.write(
                &format!("project/{host}/skills/forecast/{file}"),
                teammate.read(&format!("kit/forecast/{file}")),
            );
        }
    }
    assert!(!teammate.run("sync --locked -y").exits(0).said.contains("edits"));
    teammate.run("status").exits(0);
}

/// Wine cannot start git, so this always takes the portable paths of the native build.
#[test]
fn a_folder_in_git_has_the_digest_of_what_is_committed() {
    let world = World::of(Build::native());
    let git = |words: &str| {
        Run::of(world.start(&world.build.beside("git")).args(["-C", "../kit"]).args(words.split(' ')), "").exits(0)
    };
    let lock = |is_portable: bool| {
        let mut command = world.command("add ../kit -a codex --dry-run --json");
        Run::of(command.envs(is_portable.then_some(("SKILLHOLD_PORTABLE", "1"))), "").exits(0).json()["plan"]["steps"]
            [0]["digest"]
            .take()
    };
    git("init -q");
    git("-c core.autocrlf=false add .");
    git("update-index --chmod=+x forecast/scripts/run.sh");
    let expected = lock(false);
    world.edit("kit/forecast/SKILL.md", "\n", "\r\n");
    assert!(expected.is_string());
    assert_eq!(lock(true), expected);
}
