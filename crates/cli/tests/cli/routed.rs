//! Skills behind the router, through their whole life.

use crate::world::{World, skill, strings};

const PDF: &str = "project/.agents/skills/pdf/SKILL.md";

fn shown(world: &World, name: &str) -> String {
    world.run(&format!("show {name}")).exits(0).stdout
}

#[test]
fn a_routed_skill_is_locked_and_in_no_folder() {
    let world = World::with_kit(&["pdf", "docx"]);
    let report = world.run("add ../kit --routed -a claude codex -y --json").exits(0).json();
    assert_eq!(Vec::from_iter(world.tree("project").into_keys()), ["skillhold.lock", "skillhold.toml"]);
    assert!(world.read("project/skillhold.toml").contains(r#"pdf = { source = "../kit", routed = true }"#));
    assert_eq!(strings(&report["receipts"], "/final_status"), ["installed_unverified"; 4]);
    assert_eq!(strings(&report["receipts"], "/plan/target"), ["the Skillhold router"; 4]);
    assert_eq!(
        strings(&report["receipts"], "/selection/mode")[..2],
        ["claude_skill_upload", "openai_standalone_skill"]
    );
    assert!(report["receipts"][1]["next_actions"][0].as_str().unwrap().contains("connect -a codex"));

    assert_eq!(world.run("list --json").exits(0).json()["skills"][0]["routed"], true);
    world.run("status").exits(0);
    world.run("sync --locked").exits(0).says("Nothing to do");
    world.run("add ../kit -s pdf -y").exits(0).says("routed already");
    assert_eq!(shown(&world, "pdf"), skill("pdf"));

    world.run("undo -y").exits(0).says("remove skill://NAME");
    world.run("show pdf").exits(2);
}

#[test]
fn edits_go_behind_the_router_through_an_update_and_come_back() {
    let world = World::installed(&["pdf"]);
    world.edit(PDF, "first", "mine");
    world.run("route pdf -y").exits(0).says("Move 1 skill behind the router").says("on this machine alone");
    assert!(!world.exists(PDF) && !world.exists("project/.claude/skills/pdf"));
    assert!(shown(&world, "pdf").contains("mine"));
    world.run("show pdf --json").exits(0).says(r#""degradation":["edited"]"#);
    world.run("status").exits(1).says("modified SKILL.md");
    world.run("diff").exits(0).says("+mine");

    world.edit("kit/skills/pdf/SKILL.md", "last", "theirs");
    world.run("update -y").exits(0).says("your edits are merged");
    let merged = skill("pdf").replace("first", "mine").replace("last", "theirs");
    assert_eq!(shown(&world, "pdf"), merged);

    world.run("unroute pdf -y").exits(0).says("Move 1 skill into folders");
    assert_eq!(world.read("project/.claude/skills/pdf/SKILL.md"), merged);
    world.run("undo -y").exits(0);
    world.run("restore pdf -y").exits(0);
    assert!(!shown(&world, "pdf").contains("mine"));
    world.run("status").exits(0);
}

#[test]
fn a_clone_serves_nothing_until_its_sync_is_approved() {
    let world = World::with_kit(&["pdf"]);
    world.run("add ../kit --routed -a claude -y").exits(0);
    // The store has the skill, and that must not be enough.
    world.copy("project", "clone");
    let answer = world.run("-C ../clone find pdf --json").exits(1).json();
    assert!(strings(&answer["confidence"]["degradation"], "").contains(&"not_synced".into()));
    world.run("-C ../clone show pdf").exits(2).says("sync");
    world.run("-C ../clone status").exits(1).says("missing");
    world.run("-C ../clone sync").exits(3).says("Install 1 skill");

    world.teammate("sync --locked -y").exits(0);
    world.teammate("find pdf").exits(0);
    world.teammate("undo -y").exits(0);
    world.teammate("find pdf").exits(1);
}

#[test]
fn a_disabled_or_removed_skill_is_not_served() {
    let world = World::with_kit(&["pdf", "docx"]);
    world.run("add ../kit --routed -a claude -y").exits(0);
    world.run("disable pdf -y").exits(0);
    world.run("show pdf").exits(2).says("disabled");
    world.run("enable pdf -y").exits(0);
    world.run("find pdf").exits(0);
    assert!(!world.exists("project/.claude"));
    world.run("remove pdf -y").exits(0);
    world.run("find pdf").exits(1);
    world.run("gc -y").exits(0);
    assert_eq!(shown(&world, "docx"), skill("docx"));
}

#[test]
fn a_store_that_has_lost_a_routed_skill_is_drift_that_sync_mends() {
    let world = World::with_kit(&["pdf"]);
    world.run("add ../kit --routed -a claude -y").exits(0);
    world.remove("home/.local/share/skillhold/store");
    world.run("show pdf").exits(5).says("sync");
    world.run("status").exits(1).says("skill://pdf");
    world.run("sync -y").exits(0);
    assert_eq!(shown(&world, "pdf"), skill("pdf"));
}

#[test]
fn verify_claims_nothing_of_a_routed_skill() {
    let world = World::with_kit(&["pdf"]);
    let report = world.run("add ../kit --routed -a claude --verify -y --json").exits(0).json();
    assert_eq!(strings(&report["receipts"], "/final_status"), ["installed_unverified"]);
    assert_eq!(strings(&report["verification"]["results"], "/remarks/0/code"), ["routed"]);
    world.run("verify").exits(0).says("No host is started for 1 routed skill");
    let report = world.run("add ../kit -a cursor -y --json").exits(0).json();
    assert_eq!(strings(&report["receipts"], "/platform/name"), ["claude-code", "cursor"]);
    world.remove("home/.local/share/skillhold/store");
    assert_eq!(world.run("verify pdf --json").exits(1).says("missing").json()["receipts"], serde_json::json!([]));
}

#[test]
fn doctor_notices_a_host_that_cannot_reach_its_routed_skills() {
    let world = World::with_kit(&["pdf"]);
    world.run("add ../kit --routed -a cursor -y").exits(0);
    world.run("doctor -a cursor --json").exits(0).says("not_connected").says("connect -a cursor");
    world.run("connect -g -a cursor -y").exits(0);
    assert!(!world.run("doctor -a cursor --json").exits(0).stdout.contains("not_connected"));
}

#[test]
fn a_pull_is_served_only_after_a_sync() {
    let world = World::installed(&["pdf"]);
    world.edit(PDF, "first", "mine");
    world.run("route pdf -y").exits(0);
    world.copy("project", "earlier");
    world.edit("kit/skills/pdf/SKILL.md", "last", "theirs");
    world.run("update -y").exits(0);
    world.copy("earlier", "project");
    world.run("show pdf --json").exits(0).says("theirs").says("not_synced");

    world.write("project/skillhold.toml", "");
    world.run("sync -y").exits(0).says("remove skill://pdf");
    world.copy("earlier", "project");
    world.run("show pdf").exits(2);
    world.run("sync -y").exits(0);
    assert_eq!(shown(&world, "pdf"), skill("pdf").replace("first", "mine"));
}

#[test]
fn a_project_that_moves_twice_keeps_its_newest_edits() {
    let world = World::installed(&["pdf"]);
    let run = |folder: &str, words: &str| {
        crate::world::Run::of(world.command(words).current_dir(world.path(folder))).exits(0)
    };
    world.edit(PDF, "first", "old");
    world.run("route pdf -y").exits(0);
    fs_err::rename(world.path("project"), world.path("second")).unwrap();
    run("second", "unroute pdf -y");
    world.edit(&PDF.replace("project", "second"), "old", "newer");
    run("second", "route pdf -y");
    fs_err::rename(world.path("second"), world.path("third")).unwrap();
    run("third", "show pdf").says("newer");
}

#[test]
fn an_edit_of_the_copy_that_show_names_outlasts_the_next_load_and_gc() {
    let world = World::with_kit(&["pdf"]);
    world.run("add ../kit --routed -a claude -y").exits(0);
    let load = || world.run("show pdf --json").exits(0).json()["data"].take();
    let copy = load()["path"].as_str().unwrap().to_owned();
    world.edit(&copy, "first", "mine");
    let loaded = load();
    assert_eq!(loaded["content"], skill("pdf"));
    assert!(world.read(&format!("{}/SKILL.md", loaded["edits_moved_to"].as_str().unwrap())).contains("mine"));

    world.edit(&copy, "first", "later");
    world.run("remove pdf -y").exits(0);
    world.run("gc -y").exits(0).says("was moved to");
    assert!(!world.exists(&copy));
    assert!(format!("{:?}", world.tree("home/.local/share/skillhold/edits")).contains("later"));
}

#[test]
fn a_plugins_name_is_checked_before_a_skill_is_taken_for_its() {
    let world = World::new();
    world.write("market/plugins/sales/skills/start/SKILL.md", skill("start"));
    world.run("add ../market --routed -a claude -y").exits(0);
    world.run("show sales:start").exits(0).says("About start");
    world.run("show legal:start").exits(2).says("known to be from the plugin `legal`");
}
