//! Which skills are idle, and the plan that moves them.

use serde_json::{Value, json};

use super::{TRANSCRIPTS, days_ago, loads, states};
use crate::permits::POLICY;
use crate::world::{World, skill, strings};

#[test]
fn one_plan_moves_the_idle_skills_managed_or_not_and_one_undo_brings_them_back() {
    let world = World::installed(&["used", "idle"]);
    world.write("project/.claude/skills/by-hand/SKILL.md", skill("by-hand"));
    world.write("project/own/linked/SKILL.md", skill("linked"));
    world.link("project/.claude/skills/linked", "../../own/linked");
    world.edit("project/.agents/skills/idle/SKILL.md", "last", "my edit");
    world.sessions("project", 5, &["used"]);
    let before = world.tree("project");

    let asked = world.run("usage --import").exits(3).says("Idle, 3 skills. They add about 14 tokens to each request");
    asked.says("for 5 prompts").says("unused in 5 sessions").says("the plan needs your approval");
    assert_eq!(world.tree("project"), before);
    let digest = world.import_usage("--dry-run")["plan"]["digest_sha256"].take();
    let applied = world.import_usage(&format!("--approve {}", digest.as_str().unwrap()));
    assert_eq!(strings(&applied["plan"]["steps"], "/name"), ["by-hand", "idle", "linked"]);
    assert_eq!(Vec::from_iter(world.tree("project/.claude/skills").into_keys()), ["used"]);
    world.run("status").exits(1).says("edited  idle").says("Drift in 1 of 4 skills");
    let again = world.import_usage("-y");
    assert_eq!((states(&again, "routed").len(), &again["plan"]), (3, &Value::Null));
    world.run("show idle").exits(0).says("my edit");
    world.run("show by-hand").exits(0).says("About by-hand");

    world.run("undo -y").exits(0);
    assert_eq!(world.tree("project"), before);
}

#[test]
fn with_no_evidence_no_skill_is_idle() {
    let world = World::with_kit(&["old", "new", "codex-only"]);
    world.run("add ../kit -s old -a claude -y").exits(0);
    world.run("add ../kit -s codex-only -a codex -y").exits(0);
    world.run("usage --import -y").exits(0).says("No host's transcripts were found").says("takes to tell: ");
    world.sessions("project", 4, &[]);
    world.sessions("elsewhere", 9, &[]);
    assert_eq!(states(&world.import_usage("-y"), "idle"), [""; 0]);

    world.run("add ../kit -s new -a claude -y").exits(0);
    world.write("project/.claude/skills/new-by-hand/SKILL.md", skill("new-by-hand"));
    world.sessions("project", 1, &[]);
    // An update makes a new folder, and is no new install.
    world.edit("kit/skills/old/SKILL.md", "last", "newer");
    world.run("update -y").exits(0);
    let report = world.import_usage("-y");
    assert_eq!(states(&report, "idle"), ["old"]);
    assert_eq!(states(&report, "unknown"), ["codex-only", "new", "new-by-hand"]);

    // Whoever takes a move back is not offered it again by the same sessions.
    world.run("undo -y").exits(0);
    assert_eq!(states(&world.import_usage("-y"), "idle"), [""; 0]);
}

#[test]
fn a_users_skill_is_used_if_any_project_or_any_hook_has_loaded_it() {
    let world = World::with_kit(&["here", "there", "by-hook", "idle"]);
    world.run("add ../kit -g -a claude cursor -y").exits(0);
    world.write("home/.cursor/x", "");
    world.sessions("project", 3, &["here"]);
    world.sessions("elsewhere", 2, &["there"]);
    world.run_with_input(
        "hook claude",
        json!({ "tool_name": "Skill", "tool_input": { "skill": "by-hook" } }).to_string(),
    );
    // The project has no skills, so `-g` goes without saying.
    let report = world.import_usage("--dry-run");
    assert_eq!((&report["scope"], states(&report, "idle")), (&json!("user"), vec!["idle".into()]));
    world.run("usage --import -y").exits(0).says("may be in use in Cursor").says("`skillhold undo -g`");
}

#[test]
fn use_in_another_worktree_counts() {
    let world = World::installed(&["a", "b"]);
    world.commit("project");
    world.git("project", "worktree add -q ../other");
    world.run_in("other", "sync -y").exits(0);
    world.sessions("other", 5, &["a"]);
    assert_eq!(states(&world.import_usage("--dry-run"), "idle"), ["b"]);
}

#[test]
fn a_plugin_a_needed_skill_and_one_that_is_only_typed_stay() {
    let world = World::with_kit(&["used", "needed", "typed"]);
    world.edit("kit/skills/used/SKILL.md", "last", "Read [this](../needed/SKILL.md).");
    world.edit("kit/skills/typed/SKILL.md", "\n---", "\ndisable-model-invocation: true\n---");
    world.write("tools/.claude-plugin/plugin.json", r#"{"name": "tools"}"#);
    world.write("tools/skills/alpha/SKILL.md", skill("alpha"));
    world.run("add ../kit -a claude -y").exits(0);
    world.run("add ../tools --plugin tools -a claude -y").exits(0);
    world.sessions("project", 5, &["used", "other:alpha"]);
    let report = world.import_usage("-y");
    let stays =
        Vec::from_iter(report["skills"].as_array().unwrap().iter().map(|one| json!([one["name"], one["stays"]])));
    assert_eq!(json!(stays), json!([["used", null], ["needed", "needed"], ["tools", "plugin"], ["typed", "unlisted"]]));
    assert_eq!(report["plan"], Value::Null);
    world.sessions("project", 1, &["tools:alpha"]);
    assert_eq!(loads(&world.import_usage("-y"))["tools"], 1);
}

#[test]
fn imports_add_up_count_nothing_twice_and_are_forgotten() {
    let world = World::installed(&["a"]);
    let stored = || loads(&world.run("usage --skills --json").exits(0).json()).get("a").copied();
    world.sessions("project", 2, &["a", "a"]);
    world.session("project", days_ago(200), "An old job", &["a"]);
    world.import_usage("--dry-run");
    assert_eq!(stored(), None);
    for _ in 0..2 {
        world.copy(TRANSCRIPTS, "home/.claude/projects/copy");
        // What is past `keep_days` is shown, and not kept.
        assert_eq!((loads(&world.import_usage(""))["a"], stored()), (3, Some(2)));
    }
    world.remove("home/.claude/projects");
    world.sessions("project", 1, &["a"]);
    assert_eq!(loads(&world.import_usage(""))["a"], 3);

    world.run("usage --forget --dry-run").exits(2);
    world.run("usage --forget").exits(0).says("and what was imported");
    assert_eq!(stored(), None);
    world.write(POLICY, "[evolve]\nkeep_days = 0\n");
    assert_eq!(loads(&world.import_usage(""))["a"], 1);
    world.remove(POLICY);
    assert_eq!(stored(), None);
}

#[test]
fn what_was_imported_for_a_project_with_no_lock_is_forgotten_there() {
    let world = World::new();
    world.write("project/.claude/skills/a/SKILL.md", skill("a"));
    world.sessions("project", 1, &["a"]);
    world.import_usage("");
    assert_eq!(world.run("usage --forget --json").exits(0).json()["imported"], 2);
}

#[test]
fn transcripts_never_go_to_a_teams_database() {
    let world = World::installed(&["a"]);
    world.sessions("project", 1, &["a"]);
    let url = "postgres://nobody@%2Fnonesuch/none";
    world.run(&format!("usage --import --database {url}")).exits(2).says("stay on this machine");
    let run = crate::world::Run::of(world.command("usage --import --json").env("SKILLHOLD_DATABASE", url));
    assert_eq!(loads(&run.exits(0).json())["a"], 1);
}

#[test]
fn a_skill_that_points_outside_its_folder_stays_and_the_plan_names_no_missing_path() {
    let world = World::new();
    world.write("home/.claude/skills/brief/SKILL.md", skill("brief") + "See [this](../../NOTES.md).\n");
    world.write("home/.claude/skills/plain/SKILL.md", skill("plain"));
    world.sessions("project", 5, &[]);
    let stays = "brief points outside its folder, so it is not moved";
    let run = world.run("usage --import -g -y").exits(0).says(stays).says("Adopt 1 skill");
    assert!(!(run.stdout + &run.stderr).contains("./skills/"));
    assert!(world.exists("home/.claude/skills/brief/SKILL.md") && !world.exists("home/.claude/skills/plain"));
    let before = world.tree("home/.config");
    world.run("usage --import -g -y").exits(0).says(stays).says("Idle, 1 skill. It adds about");
    assert_eq!(world.tree("home/.config"), before);
}
