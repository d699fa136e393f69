//! Plans, approvals, receipts and exit codes.

use serde_json::Value;

use crate::world::{Run, World, skill, strings};

/// Status, authorization, execution, verification and stage, which all receipts must share.
fn summary(report: &Value) -> String {
    let keys = [
        "/final_status",
        "/authorization/status",
        "/execution/status",
        "/verification/status",
        "/verification/highest_stage",
    ];
    let words = keys.map(|key| {
        let mut words = strings(&report["receipts"], key);
        words.dedup();
        words.join("|")
    });
    words.join(" ")
}

#[test]
fn nothing_is_written_without_approval() {
    let world = World::with_kit(&["a", "b"]);
    let waiting = world.run("add ../kit -a claude codex --json").exits(3).says("--approve").json();
    let dry = world.run("add ../kit -a claude codex --dry-run --yes --json").exits(0).json();
    assert_eq!(summary(&waiting), "guided_pending_user awaiting not_run not_run integrity_checked");
    assert_eq!((&waiting["plan"], &waiting["receipts"]), (&dry["plan"], &dry["receipts"]));
    assert!(world.tree("project").is_empty() && world.tree("home").is_empty());
}

#[test]
fn a_digest_approves_only_its_own_plan() {
    let world = World::with_kit(&["a", "b"]);
    let digest = |words: &str| {
        let plan = world.run(&format!("add ../kit {words} --dry-run --json")).exits(0).json();
        plan["plan"]["digest_sha256"].as_str().unwrap().to_owned()
    };
    let shown = digest("-a claude codex");
    assert_ne!(shown, digest("-a claude codex --copy"));
    assert_ne!(shown, digest("-a claude cursor"));

    world.edit("kit/skills/b/SKILL.md", "first", "swapped");
    let approve = format!("add ../kit -a claude codex --approve {shown} --yes --json");
    assert_eq!(summary(&world.run(&approve).exits(3).json()), "blocked awaiting not_run not_run discovered");
    assert!(world.tree("project").is_empty());

    world.edit("kit/skills/b/SKILL.md", "swapped", "first");
    let done = world.run(&approve).exits(0).json();
    assert_eq!(summary(&done), "installed_unverified granted completed partial written_or_uploaded");
    assert_eq!(strings(&done["receipts"], "/plan/digest_sha256"), [shown.as_str(); 4]);
    assert_eq!(world.run("receipts --json").json()["receipts"], done["receipts"]);
    assert_eq!(world.run("receipts a -a codex --all --json").json()["receipts"].as_array().unwrap().len(), 2);
}

#[test]
fn a_failed_write_gives_a_failed_receipt() {
    let world = World::with_kit(&["a"]);
    let failed =
        Run::of(world.command("add ../kit -a codex -y --json").env("SKILLHOLD_FAULT", "fail:8")).exits(5).json();
    assert_eq!(summary(&failed), "failed granted failed not_run integrity_checked");
    assert_eq!(failed["receipts"][0]["rollback"]["status"], "performed");
    assert_eq!(world.run("receipts --json").json()["receipts"], failed["receipts"]);
    assert!(world.tree("project").is_empty());
}

#[test]
fn only_installs_have_receipts() {
    let world = World::installed(&["a", "b"]);
    for words in ["add ../kit", "sync", "update", "disable a -y", "remove b -y", "undo -y"] {
        assert_eq!(world.run(&format!("{words} --json")).exits(0).json()["receipts"], Value::Array(vec![]), "{words}");
    }
    assert_eq!(strings(&world.run("enable a -y --json").json()["receipts"], "/plan/artifact/id"), ["a", "a"]);
}

#[test]
fn the_version_is_the_skills_own_then_the_commit_then_the_digest() {
    let world = World::with_kit(&["a"]);
    world.write("kit/skills/b/SKILL.md", skill("b").replace("---\n\n", "metadata:\n  version: 1.10\n---\n"));
    let commit = world.commit("kit");
    let receipts = |source: &str| world.run(&format!("add {source} -a codex --json")).json()["receipts"].take();
    assert_eq!(strings(&receipts(&world.url("kit")), "/plan/artifact/version"), [&commit, "1.10"]);
    let artifact = &receipts("../kit")[0]["plan"]["artifact"];
    assert_eq!(artifact["version"], artifact["sha256"].as_str().unwrap()[..12]);
}

#[test]
fn errors_are_one_json_document() {
    let world = World::new();
    world.write("kit/SKILL.md", "no frontmatter");
    for (words, code) in [
        ("add ./absent", "not_found"),
        ("add ../kit -y", "bad_skill"),
        ("add --no-such-flag ../kit", "usage"),
        ("remove absent", "not_found"),
        ("sync", "not_found"),
        ("-C absent list", "not_found"),
    ] {
        let error = world.run(&format!("{words} --json")).exits(2).json()["error"].take();
        assert_eq!(error["code"], code, "{words}");
        assert!(error["message"].is_string() && error.get("hint").is_some());
    }
}

#[test]
fn a_digest_covers_edits_that_are_only_in_the_store() {
    let world = World::installed(&["a"]);
    let removal = || {
        world.run("disable a -y").exits(0);
        let digest = world.run("remove a --dry-run --json").json()["plan"]["digest_sha256"].take();
        world.run("enable a -y").exits(0);
        digest
    };
    let unedited = removal();
    assert_eq!(removal(), unedited);
    world.edit("project/.agents/skills/a/SKILL.md", "first", "mine");
    assert_ne!(removal(), unedited);
}

#[test]
fn receipts_are_found_by_a_name_as_other_commands_take_it() {
    let world = World::installed(&["pdf-tools"]);
    for command in ["status", "receipts"] {
        Run::of(world.command(command).args(["PDF Tools", "--json"])).exits(0).says("pdf-tools");
    }
}
