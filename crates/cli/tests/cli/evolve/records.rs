//! What is recorded, for how long, and what is not.

use serde_json::{Value, json};

use super::{COAT, MAY_PROMOTE, after_misses, recording};
use crate::find::routed_library;
use crate::permits::POLICY;
use crate::world::{Run, World, strings};

/// Whether any file of the home has `text`.
fn is_stored(world: &World, text: &str) -> bool {
    format!("{:?}", world.tree("home")).contains(text)
}

/// Does to the records what time would.
fn age(world: &World, sql: &str) {
    rusqlite::Connection::open(world.path("home/.local/share/skillhold/usage.db")).unwrap().execute_batch(sql).unwrap();
}

/// Makes it `days` ago that the clock was last read.
fn last_used(world: &World, days: i64) {
    let then = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days);
    age(world, &format!("UPDATE clock SET record = '{}'", json!({ "confirmed": then, "pending": then })));
}

#[test]
fn one_search_with_a_clock_that_has_jumped_deletes_nothing() {
    let world = recording(&[]);
    world.run("find umbrella for Zanzibar").exits(0);
    age(&world, "UPDATE events SET at = at - 400 * 86400");
    last_used(&world, 400);
    world.run("find umbrella").exits(0);
    world.run("find umbrella").exits(0);
    age(&world, "UPDATE events SET at = at + 400 * 86400 WHERE number = 1");
    assert_eq!(world.events().len(), 3);
}

#[test]
fn status_shows_use_success_and_dead_skills_with_no_text_kept() {
    let world = routed_library();
    world.traffic("the weather forecast for", 3, "forecast=success");
    world.run("find split the PDF of Zanzibar").exits(0);
    world.run("show pdf-tools").exits(0);
    world.run("feedback failure --note Zanzibar").exits(0).says("failure for pdf-tools");
    let status = world.evolve("status");
    assert_eq!(strings(&status["skills"], "/name"), ["forecast", "pdf-tools"]);
    assert_eq!([&status["skills"][0]["success_rate"], &status["skills"][1]["success_rate"]], [1.0, 0.0]);
    assert_eq!([&status["dead"], &status["events"]], [&json!(["release-notes", "菜谱"]), &json!(12)]);
    assert!(!is_stored(&world, "Zanzibar") && !is_stored(&world, "Zbobabk"));
    let events = Value::from(world.events());
    assert_eq!(strings(&events, "/id")[..3], ["EV-1", "EV-2", "F-3"]);
    assert_eq!(events[0]["actor"], json!({ "type": "consumer", "id": "local", "model_or_agent": "test" }));
}

#[test]
fn the_rule_that_status_shows_keeps_requests_once_it_is_pasted() {
    let world = routed_library();
    let status = world.run("evolve status").exits(0).stdout;
    let (file, rule) = status.split_once("put this in ~").unwrap().1.split_once(":\n").unwrap();
    world.write(&format!("home{file}"), rule);
    world.run("find split the PDF of Zanzibar").exits(0);
    world.run("usage").exits(0).says("Zanzibar");
}

#[test]
fn secrets_are_taken_out_of_a_request_and_a_note() {
    let world = recording(&[]);
    let key = "q7Zx2Lw9Kd4Rb8Tn3Vy6Hm1P";
    let request = format!("split the PDF, password: hunter2, with {key}");
    Run::of(world.command("feedback success --request").arg(request).args(["--note", "token=tulip"])).exits(0);
    assert_eq!(
        strings(&world.run("usage --json").json()["requests"], "/request"),
        ["split the PDF, password: … with …"]
    );
    assert!(!["hunter2", key, "tulip"].iter().any(|secret| is_stored(&world, secret)));
}

#[test]
fn forgetting_leaves_no_bytes_and_says_what_the_revision_still_has() {
    let world = after_misses(&[MAY_PROMOTE]);
    world.run("evolve step").exits(0);
    world.run("find umbrella for Zanzibar").exits(0);
    assert!(is_stored(&world, "Zanzibar"));
    world.run("usage --forget").exits(0).says("Forgot 91 events").says("still has 24 requests");
    assert!(!is_stored(&world, "Zanzibar") && is_stored(&world, "need a coat"));
    world.run("usage --forget --all").exits(0);
    assert!(!is_stored(&world, "need a coat"));
    assert_eq!(world.first(COAT), "");
}

#[test]
fn old_events_are_deleted_and_with_no_days_none_is_recorded() {
    let world = recording(&[]);
    ["Zanzibar", "Timbuktu"].iter().for_each(|place| _ = world.run(&format!("find umbrella for {place}")).exits(0));
    age(&world, "UPDATE events SET at = at - 92 * 86400 WHERE number = 1");
    last_used(&world, 1);
    world.run("find umbrella").exits(0);
    assert!(!is_stored(&world, "Zanzibar") && is_stored(&world, "Timbuktu"));

    world.run("usage --forget").exits(0);
    world.write(POLICY, format!("[evolve]\nkeep_days = 0\n{}", world.read(POLICY)));
    world.run("find umbrella for Lima").exits(0);
    world.run("feedback success -s forecast").exits(4).says("nothing is recorded");
    assert!(world.events().is_empty() && !is_stored(&world, "Lima"));
    world.write(POLICY, "[evolve]\nkeep_days = -1\n");
    world.run("evolve step").exits(2).says("`keep_days` cannot be -1 days");
}

#[test]
fn requests_that_nobody_approved_do_not_outlive_their_events() {
    let world = after_misses(&[]);
    world.run("evolve step").exits(0).says("H-1 passed");
    assert_eq!(world.run("usage --forget --json").json(), json!({ "forgotten": 90, "intents": 0 }));
    assert!(!is_stored(&world, "need a coat"));
    world.run("evolve decide H-1 promote").exits(2).says("H-1 is expired");

    world.traffic(COAT, 30, "forecast=success");
    world.run("evolve step").exits(0).says("H-2 passed");
    world.run("evolve decide H-2 reject").exits(0);
    age(&world, "UPDATE events SET at = at - 92 * 86400; UPDATE revisions SET at = at - 92 * 86400");
    last_used(&world, 1);
    world.run("find umbrella").exits(0);
    assert!(!is_stored(&world, "need a coat"));
    world.run("evolve show H-2").exits(0).says("rejected");
}

#[test]
fn the_requests_of_a_project_that_is_gone_can_be_forgotten() {
    let world = recording(&[]);
    world.run("find umbrella for Zanzibar").exits(0);
    age(&world, "UPDATE events SET scope = 'a folder that has gone'");
    world.run("usage --forget --all").exits(0).says("Forgot 0 events");
    assert!(is_stored(&world, "Zanzibar"));
    world.run("usage --forget --everywhere").exits(0).says("Forgot 1 event");
    assert!(!is_stored(&world, "Zanzibar"));
}

#[test]
fn status_counts_none_one_and_several_in_good_english() {
    let world = routed_library();
    world.run("evolve status").exits(0).says(": 0 events.\n");
    world.run("show forecast").exits(0);
    world.run("evolve status").exits(0).says(": 1 event, with no search.\n");
    world.run("find umbrella").exits(0);
    world.run("evolve status").exits(0).says(": 2 events, with 1 search.\n");
    world.run("find umbrella").exits(0);
    world.run("evolve status").exits(0).says(": 3 events, with 2 searches.\n");
}

#[test]
fn requests_that_differ_only_in_a_secret_are_one() {
    let world = recording(&[MAY_PROMOTE]);
    world.traffic("do I need a coat, password:", 30, "forecast=success");
    assert_eq!((world.evolve("step")["requests"].take(), world.decisions()), (json!(1), vec![]));
}

#[test]
fn a_hook_records_what_a_host_loads_by_itself_and_keeps_promotion_from_agents() {
    let world = World::installed(&["a", "b", "c"]);
    let call = |tool: &str, input: Value| {
        let event = json!({ "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input });
        world.run_with_input("hook claude", event.to_string()).exits(0)
    };
    call("Skill", json!({ "skill": "a" }));
    call("Skill", json!({ "skill": "not-ours" }));
    call("Bash", json!({ "command": "cat .agents/skills/b/SKILL.md" }));
    assert_eq!(strings(&world.events().into(), "/deed/load/skill"), ["a", "b"]);
    assert_eq!(world.evolve("status")["dead"], json!(["c"]));
    for line in ["skillhold evolve decide H-1 promote", "skillhold evolve commit"] {
        call("Bash", json!({ "command": line })).says("the user's decision");
    }
    assert_eq!(call("Bash", json!({ "command": "skillhold evolve step" })).stdout, "");
}

#[test]
fn a_hook_records_a_load_however_the_call_spells_its_path() {
    let world = World::installed(&["a", "b", "c", "d"]);
    world.link("project/my skills", world.path("project/.agents/skills"));
    for (tool, input) in [
        ("Read", json!({ "file_path": "my skills/a/SKILL.md" })),
        ("Bash", json!({ "command": "cat 'my skills/b/SKILL.md'" })),
        ("shell", json!({ "command": ["bash", "-lc", "cat .agents/skills/c/SKILL.md"] })),
        ("shell", json!({ "command": "cat SKILL.md", "workdir": ".agents/skills/d" })),
    ] {
        let event = json!({ "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input });
        world.run_with_input("hook claude", event.to_string()).exits(0);
    }
    assert_eq!(strings(&world.events().into(), "/deed/load/skill"), ["a", "b", "c", "d"]);
}

#[test]
fn with_a_damaged_record_finding_goes_on_and_reporting_says_why_not() {
    let world = routed_library();
    world.write("home/.local/share/skillhold/usage.db", "x".repeat(9000));
    world.run("find --json umbrella").exits(0).says("revision_unreadable");
    assert_ne!(world.run("feedback success -s forecast").says("usage.db").code, Some(0));
    assert_eq!(world.read("home/.local/share/skillhold/usage.db"), "x".repeat(9000));
}
