//! What a skill points at works after it is installed.

use crate::world::{World, strings};

const A: &str = "project/.agents/skills/a";

/// A kit whose skill `a` has `text`, beside a shared file and the skill `b`.
fn kit(text: &str) -> World {
    let world = World::with_kit(&["b", "c"]);
    world.skill_saying("kit/skills/a", text);
    world.write("kit/shared/RULES.md", "rules, and [more](more/deep.md)");
    world.write("kit/shared/more/deep.md", "deep");
    world.write("kit/shared/unused.md", "unused");
    world.write("kit/skills/b/notes.md", "of b");
    world
}

#[test]
fn a_shared_file_comes_along_with_what_it_points_at() {
    let world = kit("See [the rules](../../shared/RULES.md), and ../../shared/absent.md.");
    world.commit("kit");
    world.run(&format!("add {} -s a -a claude codex -y", world.url("kit"))).exits(0).says("rewrote paths in SKILL.md");
    assert_eq!(world.last_line(A), "See [the rules](_source/shared/RULES.md), and ../../shared/absent.md.");
    assert_eq!(world.read("project/.claude/skills/a/_source/shared/more/deep.md"), "deep");
    assert!(!world.exists(&format!("{A}/_source/shared/unused.md")));
    world.assert_a_clone_agrees();

    world.edit(&format!("{A}/SKILL.md"), "first", "mine");
    world.write("kit/shared/more/deep.md", "deeper");
    world.commit("kit");
    assert_eq!(strings(&world.run("outdated --json").json()["skills"], "/name"), ["a"]);
    world.run("update -y").exits(0);
    assert_eq!(world.read(&format!("{A}/_source/shared/more/deep.md")), "deeper");
    assert!(world.read(&format!("{A}/SKILL.md")).contains("mine"));
}

#[test]
fn a_page_that_was_saved_as_utf_16_is_followed_too() {
    let world = kit("See ../../shared/RULES.md.");
    let text = format!("\u{feff}{}", world.read("kit/skills/a/SKILL.md"));
    world.write("kit/skills/a/SKILL.md", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    world.run("add ../kit -s a -a codex -y").exits(0);
    assert_eq!(world.last_line(A), "See _source/shared/RULES.md.");
}

#[test]
fn a_script_that_may_be_the_projects_own_is_left_to_mean_that() {
    let lines = "Run scripts/test.sh, then ./scripts/fetch.py.\nRun scripts/fetch.py in the user's repository.";
    let world = kit(&format!("{lines}\nRun scripts/fetch.py."));
    world.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    world.write("kit/scripts/test.sh", "");
    world.write("kit/scripts/fetch.py", "");
    world.run("add ../kit -s a -a codex -y").exits(0);
    assert!(world.read(&format!("{A}/SKILL.md")).ends_with(&format!("{lines}\nRun _source/scripts/fetch.py.\n")));
}

#[test]
fn a_skill_that_hands_on_its_plugins_folder_is_told_to_need_the_plugin() {
    let world = kit("Check ${CLAUDE_PLUGIN_ROOT}/shared/RULES.md, and run `plan.py --root ${CLAUDE_PLUGIN_ROOT}`.");
    world.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    world.run("add ../kit -s a -a codex -y").exits(0).says("lead nowhere: ${CLAUDE_PLUGIN_ROOT}; `--plugin kit`");
}

#[test]
fn a_scripts_fixed_path_works_from_any_folder() {
    let world = kit("Run go.sh.");
    world.write("kit/skills/a/go.sh", "cat ~/.claude/skills/b/notes.md \"$HOME/.claude/skills/b/notes.md\"\n");
    world.write("kit/skills/a/say.sh", "cat <<'END'\n~/.claude/skills/b/notes.md\nEND\n");
    world.run("add ../kit -s a -a codex -y").exits(0);
    assert_eq!(world.tool("sh", &[&format!("{A}/go.sh")]), "of bof b");
    assert_eq!(world.tool("sh", &[&format!("{A}/say.sh")]), ".agents/skills/b/notes.md");
}

#[test]
fn a_file_that_the_skills_own_gitignore_kept_out_of_a_commit_is_no_edit() {
    let world = kit("Go.");
    world.write("kit/skills/a/.gitignore", "built.js\n");
    world.write("kit/skills/a/built.js", "built");
    world.run("add ../kit -s a -a codex -y").exits(0);
    world.commit("project");
    world.git(".", "clone -q project clone");
    assert!(!world.exists("clone/.agents/skills/a/built.js"));
    world.teammate("sync --locked -y").exits(0);
    world.teammate("status").exits(0);
}

#[test]
fn a_fixed_path_follows_the_host_and_the_scope() {
    let world = kit("Run `sh ~/.claude/skills/a/go.sh` and `sh \"${CLAUDE_PLUGIN_ROOT}/skills/a/go.sh\"`.");
    world.write("kit/skills/a/go.sh", "echo went");
    world.run("add ../kit -s a -a codex -y").exits(0);
    assert_eq!(world.last_line(A), "Run `sh .agents/skills/a/go.sh` and `sh \".agents/skills/a/go.sh\"`.");
    world.run("add ../kit -s a -a claude -g -y").exits(0);
    let at_home = "Run `sh ~/.claude/skills/a/go.sh` and `sh \"$HOME/.claude/skills/a/go.sh\"`.";
    assert_eq!(world.last_line("home/.claude/skills/a"), at_home);

    world.edit(&format!("{A}/SKILL.md"), "first", "mine");
    world.run("add ../kit -s a -a claude -y").exits(0);
    world.run("remove a -a codex -y").exits(0);
    let moved = world.read("project/.claude/skills/a/SKILL.md");
    assert!(
        moved.contains("mine") && moved.contains("`sh .claude/skills/a/go.sh`") && !moved.contains(".agents"),
        "{moved}"
    );
}

#[test]
fn nested_skills_stay_in_a_parent_that_is_their_way_and_no_host_loads_them_twice() {
    let world = World::new();
    world.write("kit/SKILL.md", crate::world::skill("stack"));
    world.skill_saying(
        "kit/careful",
        "Run ~/.claude/skills/stack/careful/check.sh as ~/.claude/skills/stack/<name>/SKILL.md says.",
    );
    world.write("kit/careful/check.sh", "echo checked");
    world.run("add ../kit -s careful -a codex -y").exits(0).says("needed by careful");
    let line = "Run .agents/skills/stack/careful/check.sh as .agents/skills/stack/<name>/SKILL.inner.md says.";
    assert_eq!(world.last_line("project/.agents/skills/careful"), line);
    let pages = Vec::from_iter(world.tree("project/.agents/skills").into_keys().filter(|path| path.contains('.')));
    let expected = [
        "careful/SKILL.md",
        "careful/check.sh",
        "stack/SKILL.md",
        "stack/careful/SKILL.inner.md",
        "stack/careful/check.sh",
    ];
    assert_eq!(pages, expected);
    world.assert_a_clone_agrees();
}

#[test]
fn a_routed_skill_reaches_its_shared_files_and_its_siblings() {
    let world = kit("See [b](../b/notes.md) and [the rules](../../shared/RULES.md).");
    world.run("add ../kit -s a --routed -a claude -y").exits(0);
    let shown = world.run("show a --json").exits(0).json();
    let folder = std::path::Path::new(shown["data"]["folder"].as_str().unwrap());
    assert_eq!(fs_err::read_to_string(folder.join("../b/notes.md")).unwrap(), "of b");
    assert!(folder.join("_source/shared/RULES.md").is_file());
    world.run("show a ../b/notes.md").exits(0).says("of b");
    world.run("remove a -y").exits(0);
    assert!(!world.run("gc --older-than 0 -y").exits(0).stderr.contains("edited"));
}

#[test]
fn an_export_holds_the_siblings_that_it_reaches() {
    let world = kit("See [b](../b/SKILL.md).");
    world.run("add ../kit -s a -a claude-ai -y").exits(0);
    let bytes = fs_err::read(world.path("project/skill-exports/a.zip")).unwrap();
    let mut zip = zip::ZipArchive::new(std::io::Cursor::new(bytes)).unwrap();
    assert!(
        std::io::read_to_string(zip.by_name("a/SKILL.md").unwrap()).unwrap().contains("[b](_skills/b/SKILL.inner.md)")
    );
    assert!(zip.by_name("a/_skills/b/SKILL.inner.md").is_ok() && zip.by_name("a/_skills/b/notes.md").is_ok());
    world.assert_a_clone_agrees();
}

#[test]
fn a_path_cannot_take_a_secret_or_a_file_from_beside_the_source() {
    let world = kit("Read ../../.env and ../../../private.md and ../../shared/RULES.md.");
    world.write("kit/.env", "TOKEN=CANARY");
    world.write("private.md", "CANARY");
    world.run("add ../kit -s a -a codex -y").exits(0).says("lead nowhere: ../../../private.md");
    assert!(!format!("{:?}", world.tree("project")).contains("CANARY"));
}

#[test]
fn a_lock_from_before_references_keeps_its_bytes_until_an_update() {
    let world = kit("See ../../shared/RULES.md.");
    world.rename("kit/shared", "later");
    world.run("add ../kit -s a -a codex -y").exits(0);
    world.rename("later", "kit/shared");
    assert!(world.read("project/skillhold.lock").contains("version = 1\n"));
    world.assert_a_clone_agrees();
    world.run("update -y").exits(0);
    assert_eq!(world.last_line(A), "See _source/shared/RULES.md.");
}
