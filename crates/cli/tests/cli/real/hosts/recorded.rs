//! What the recorder sees of each host.

use serde_json::json;

use super::{SIX, answer, command, outcomes};
use crate::world::{Run, World, skill, strings};

fn with_all_six(world: World) -> World {
    world.run(&format!("add ../kit -y -a {}", SIX.join(" "))).exits(0);
    world
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_are_loaded_by_all_six_in_three_starts_each() {
    let world = World::new();
    let archive = crate::real::folder("SKILLHOLD_TEST_DATA").join("data/skills/obra-superpowers.tar.gz");
    Run::of(world.command("add -y").arg(archive).arg("-a").args(SIX)).exits(0);
    let found = answer(&world, "verify --strict", 0);
    let all = 6 * world.listed().len();
    assert_eq!(strings(&found["receipts"], "/final_status"), vec!["partially_verified"; all]);
    assert_eq!(strings(&found["receipts"], "/verification/highest_stage"), vec!["loaded"; all]);
    assert_eq!(strings(&found["hosts"], "/version"), ["2.1.358", "0.177.3", "0.72.0", "1.0.102", "2.1.0", "1.19.5"]);
    assert!(found["hosts"].as_array().unwrap().iter().all(|host| host["starts"] == 3 && host["isolated"] == true));
    assert_eq!(world.run("receipts --json").json()["receipts"], found["receipts"]);
    assert!(!format!("{:?}", world.tree("home")).contains("available_skills"), "a request was stored");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn each_host_is_caught_at_what_it_does_to_a_skill() {
    let world = World::with_kit(&["off"]);
    let write =
        |name: &str, old: &str, new: &str| world.write(&format!("kit/{name}/SKILL.md"), skill(name).replace(old, new));
    write("long", "middle", &(0..1000).map(|line| format!("line {line} {}\n", "x".repeat(72))).collect::<String>());
    write("manual", "---\n\n", "disable-model-invocation: true\n---\n\n");
    write("priced", "middle", "It costs $5.00.");
    write("wordy", "About wordy.", &format!("|\n  Reads <b> & \"more\".\n  - and: {}", "lists ".repeat(60)));
    let world = with_all_six(world);
    world.write("project/.claude/settings.local.json", r#"{"skillOverrides": {"off": "off"}}"#);
    let path = world.path("project/.agents/skills/off/SKILL.md");
    let codex =
        format!("[features]\nomit_skill_descriptions = false\n[[skills.config]]\npath = {path:?}\nenabled = false");
    world.write("home/.codex/config.toml", codex);
    world.write("home/.gemini/settings.json", r#"{"skills": {"disabled": ["off"]}}"#);
    world.write("home/.copilot/settings.json", r#"{"disabledSkills": ["off"]}"#);
    world.write("project/opencode.jsonc", r#"{"permission": {"skill": {"off": "deny", "priced": "ask"}}}"#);

    let found = answer(&world, "verify", 1);
    let fine = "loaded";
    let off = "failed disabled";
    let hidden = "unverified manual";
    #[rustfmt::skip]
    let expected = [
        fine, fine, "loaded body_cut", fine, fine, "loaded body_cut",
        "loaded manual", fine, fine, hidden, hidden, fine,
        off, off, off, off, fine, off,
        fine, fine, fine, fine, "loaded body_altered", fine,
        fine, fine, fine, fine, "loaded description_cut", fine,
    ];
    assert_eq!(outcomes(&found), expected, "{:#}", found["results"]);
    let gemini = &found["results"][2];
    let receipt = &found["receipts"][2];
    assert_eq!(
        (&gemini["host"], &gemini["advertised"], &gemini["delivered"]),
        (&json!(SIX[2]), &json!("whole"), &json!("cut"))
    );
    assert_eq!(receipt["final_status"], "partially_verified");
    assert!(receipt["warnings"][0].as_str().unwrap().contains("of 1009 lines arrive"), "{receipt}");
    assert_eq!(found["receipts"][9]["verification"]["highest_stage"], "registered_or_enabled");
    assert_eq!(found["receipts"][12]["verification"]["checks"][0]["status"], "failed");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_users_namesake_shadows_ours_in_claude_code_and_confuses_two_more() {
    let world = with_all_six(World::with_kit(&["a"]));
    for folder in [".claude", ".agents"] {
        world.write(&format!("home/{folder}/skills/a/SKILL.md"), skill("a").replace("middle", "another"));
    }
    let found = answer(&world, "verify", 1);
    let shadowed = "failed shadowed";
    assert_eq!(outcomes(&found), [shadowed, shadowed, "loaded", "loaded", "loaded", shadowed]);
    assert_eq!((&found["results"][0]["discovered"], &found["results"][0]["ours"]), (&json!(true), &json!(false)));
    assert_eq!(found["receipts"][0]["final_status"], "failed");
    assert_eq!(found["receipts"][0]["warnings"][0], "Claude Code loads ~/.claude/skills/a, which shadows this one");

    let hosts = answer(&world, "doctor -a claude codex kimi", 1)["hosts"].take();
    let loaded = Vec::from_iter(hosts.as_array().unwrap().iter().map(|host| host["duplicates"][0]["loaded"].as_str()));
    assert_eq!(loaded, [Some("~/.claude/skills/a"), None, Some(".agents/skills/a")]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_byte_order_mark_put_back_by_hand_makes_codex_drop_the_skill() {
    let world = World::new();
    let marked = format!("\u{feff}{}", skill("a"));
    world.write("kit/a/SKILL.md", &marked);
    world.run("add ../kit -a claude codex -y").exits(0);
    assert_eq!(outcomes(&answer(&world, "verify", 0)), ["loaded", "loaded name_only"]);

    world.write("project/.agents/skills/a/SKILL.md", &marked);
    let found = answer(&world, "verify", 1);
    assert_eq!(outcomes(&found), ["loaded no_receipt", "failed dropped no_receipt"]);
    assert_eq!((&found["results"][1]["discovered"], &found["receipts"]), (&json!(false), &json!([])));
    Run::of(&mut command(&world, "verify -a codex")).exits(1).says("byte-order mark").says("skillhold restore");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn at_200_skills_descriptions_are_dropped_and_the_cure_works() {
    let world = World::new();
    for name in (0..200).map(|index| format!("generated-sk-{index:03}")) {
        let text = skill(&name)
            .replace("About", &"Does a thing, and well. ".repeat(9))
            .replace("middle", &"A line.\n".repeat(500));
        world.write(&format!("kit/{name}/SKILL.md"), text);
    }
    world.run("add ../kit -a claude copilot -y").exits(0);
    let found = answer(&world, "verify --strict", 0);
    let tally = |host: &str, grade: &str| {
        found["results"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|one| one["host"] == host && one["advertised"] == grade)
            .count()
    };
    for host in ["claude-code", "github-copilot"] {
        assert!(tally(host, "whole") > 20 && tally(host, "name_only") > 100, "{host}");
        assert_eq!(tally(host, "whole") + tally(host, "name_only"), 200);
    }
    assert!(found["hosts"].as_array().unwrap().iter().all(|host| host["starts"] == 3));

    let doctor = || answer(&world, "doctor -a claude", 0)["hosts"][0].take();
    let crowded = doctor();
    assert_eq!(crowded["advertised"]["name_only"], tally("claude-code", "name_only"));
    world.write("home/.claude/settings.json", r#"{"skillListingBudgetFraction": 0.1}"#);
    let roomy = doctor();
    assert_eq!(roomy["advertised"], json!({ "whole": 200 }));
    let growth = |key: &str| roomy[key].as_u64().unwrap() - crowded[key].as_u64().unwrap();
    assert!(growth("catalog_bytes") > 20_000 && growth("catalog_bytes") == growth("request_bytes"));

    // A small window takes more starts, and no skill is missed for it.
    world.write("home/.claude/settings.json", r#"{"model": "haiku"}"#);
    answer(&world, "verify -a claude --strict", 0);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn add_verify_takes_back_a_plan_that_a_host_fails() {
    let world = World::with_kit(&["a", "b", "c"]);
    let kept = answer(&world, "add ../kit -s c -a claude codex --verify -y", 0);
    assert_eq!(strings(&kept["receipts"], "/final_status"), ["partially_verified"; 2]);
    world.write("home/.claude/skills/a/SKILL.md", skill("a") + "theirs");
    let before = world.tree("project");

    let report = answer(&world, "add ../kit -s a b -a claude --verify -y", 1);
    assert_eq!((&report["outcome"], &report["error"]["code"]), (&json!("rolled_back"), &json!("not_loaded")));
    assert_eq!(strings(&report["receipts"], "/final_status"), ["failed"; 2]);
    assert_eq!(strings(&report["receipts"], "/rollback/status"), ["performed"; 2]);
    assert_eq!(strings(&report["receipts"], "/verification/status"), ["failed", "partial"]);
    assert_eq!(world.run("receipts a b --json").json()["receipts"], report["receipts"]);
    assert_eq!(world.tree("project"), before);
    world.run("status").exits(0);

    // A plan that was taken back is no ground for a later receipt.
    world.write("home/.copilot/settings.json", r#"{"disabledSkills": ["c"]}"#);
    answer(&world, "add ../kit -s c -a copilot --verify -y", 1);
    assert_eq!(answer(&world, "verify c -a codex", 0)["receipts"][0]["plan"], kept["receipts"][1]["plan"]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_place_counts_as_it_does_for_the_host() {
    let world = World::with_kit(&["a", "b"]);
    // Kimi looks only at the root of the repository, and the project is below it.
    world.commit(".");
    world.write("project/skillhold.toml", "");
    world.run("add ../kit -s a -a claude kimi -y").exits(0);
    assert_eq!(outcomes(&answer(&world, "verify", 1)), ["loaded", "failed dropped"]);

    world.write("project/.gemini/skills/b/SKILL.md", skill("b") + "the project's own");
    answer(&world, "add ../kit -s b -g -a gemini -y --verify", 0);
    let moved = |words| Run::of(command(&world, words).env("CLAUDE_CONFIG_DIR", world.path("elsewhere")));
    moved("add ../kit -s b -g -a claude -y --verify").exits(0).says("1 loaded");
    world.write("project/.claude/skills/by-hand/SKILL.md", skill("By-Hand"));
    assert_eq!(outcomes(&answer(&world, "verify by-hand -a claude copilot", 0)), ["loaded no_receipt"; 2]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn instruction_blocks_and_a_kimi_agent_reach_the_model() {
    let world = World::with_kit(&["a", "b"]);
    world.write("project/AGENTS.md", "Ours.\r\n");
    world.run("add ../kit -s a -a agents-md claude-md gemini-md kimi-agent -y").exits(0);
    let found = answer(&world, "verify --strict", 0);
    assert_eq!(strings(&found["hosts"], "/program"), ["codex", "claude", "gemini", "kimi"]);
    assert_eq!(strings(&found["results"], "/delivered"), ["whole"; 4]);

    world.write("project/AGENTS.md", world.read("project/AGENTS.md") + &"Filler.\r\n".repeat(4000));
    let report = answer(&world, "add ../kit -s b -a agents-md --verify -y", 1);
    assert_eq!(outcomes(&report["verification"]), ["failed dropped"]);
    world.write("project/AGENTS.override.md", "Only this.");
    assert_eq!(outcomes(&answer(&world, "verify -a agents-md", 1)), ["failed dropped"]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn an_odd_skill_is_not_failed_for_it_and_spoils_no_other() {
    let world = World::with_kit(&["plain", "plugin"]);
    world.write("kit/skills/plugin/.claude-plugin/plugin.json", r#"{"name": "plugin"}"#);
    let flags = "disable-model-invocation: true\nuser-invocable: false\n---\n\n";
    world.write("kit/skills/uncallable/SKILL.md", skill("uncallable").replace("---\n\n", flags));
    let found = answer(&world, "add ../kit -a claude codex --verify -y", 0);
    let outcomes = strings(&found["verification"]["results"], "/outcome");
    assert_eq!(outcomes, ["loaded", "loaded", "loaded", "loaded", "unverified", "loaded"]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn hundreds_of_skills_are_asked_for_in_batches_that_keep_their_shadows() {
    let names: Vec<String> = (0..450).map(|index| format!("sk-{index:03}")).collect();
    let world = World::installed(&names);
    world.write("home/.claude/skills/sk-449/SKILL.md", skill("sk-449") + "theirs");
    let found = answer(&world, "verify", 1);
    let mut expected = vec!["loaded"; 900];
    expected[898] = "failed";
    assert_eq!(strings(&found["results"], "/outcome"), expected);
    assert!(found["hosts"].as_array().unwrap().iter().all(|host| host["starts"] == 5));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_example_bundle_is_loaded_in_both_shapes_and_as_it_is() {
    for (source, skills) in [("single", 1), ("pack", 3), ("kit", 3)] {
        let world = World::with_bundle();
        world.step(&["build --shape single --out ../single", "build --shape pack --out ../pack"]);
        world.run(&format!("add ../{source} -a claude codex -y")).exits(0);
        let found = answer(&world, "verify --strict", 0);
        assert_eq!(strings(&found["receipts"], "/verification/highest_stage"), vec!["loaded"; 2 * skills]);
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn on_the_portable_paths_each_host_loads_a_copy_as_a_plain_child() {
    let mut world = World::with_kit(&["a"]);
    world.is_portable = true;
    world.write("kit/skills/a/scripts/run.sh", "#!/bin/sh\n");
    let world = with_all_six(world);
    assert!(!world.path("project/.claude/skills/a").is_symlink());
    let found = answer(&world, "verify --strict", 0);
    assert_eq!(strings(&found["results"], "/outcome"), ["loaded"; 6]);
    assert!(found["hosts"].as_array().unwrap().iter().all(|host| host["isolated"] == false), "{found}");
}
