//! What is recorded, for how long, and what is not.

use serde_json::{Value, json};

use super::{COAT, MAY_PROMOTE, after_misses, alike, recording};
use crate::find::{routed_library, with_input};
use crate::permits::POLICY;
use crate::serve::Session;
use crate::world::{Run, World, strings};

/// Whether any file of the home has `text`.
fn is_stored(world: &World, text: &str) -> bool {
    format!("{:?}", world.tree("home")).contains(text)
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
fn secrets_are_taken_out_of_a_request_and_a_note() {
    let (world, key) = (recording(&[]), "q7Zx2Lw9Kd4Rb8Tn3Vy6Hm1P");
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
    let records = rusqlite::Connection::open(world.path("home/.local/share/skillhold/usage.db")).unwrap();
    records.execute("UPDATE events SET at = at - 91 * 86400 WHERE number = 1", []).unwrap();
    drop(records);
    world.run("find umbrella").exits(0);
    assert!(!is_stored(&world, "Zanzibar") && is_stored(&world, "Timbuktu"));

    world.run("usage --forget").exits(0);
    world.write(POLICY, format!("[evolve]\nkeep_days = 0\n{}", world.read(POLICY)));
    world.run("find umbrella for Lima").exits(0);
    world.run("feedback success -s forecast").exits(4).says("nothing is recorded");
    assert!(world.events().is_empty() && !is_stored(&world, "Lima"));
}

#[test]
fn a_kill_loses_no_acknowledged_outcome_and_a_retry_counts_none_twice() {
    let (world, mut acknowledged) = (routed_library(), Vec::new());
    let report = |search: &Value| json!({ "correlation_id": search["correlation_id"], "outcome": "success" });
    for round in 1..=12 {
        let mut agent = Session::initialized(&world);
        let searches = Vec::from_iter(alike("umbrella for", round + 1).map(|request| agent.search(&request)));
        let (unanswered, searches) = searches.split_first().unwrap();
        for search in searches {
            let answer = agent.call("report_outcome", report(search));
            acknowledged.push(answer["structuredContent"]["data"]["feedback"]["id"].as_str().unwrap().to_owned());
        }
        let params = json!({ "name": "report_outcome", "arguments": report(unanswered) });
        agent.write(json!({ "jsonrpc": "2.0", "id": 8, "method": "tools/call", "params": params }).to_string());
        agent.kill();
        let mut agent = Session::initialized(&world);
        let [once, twice] = [(); 2].map(|()| agent.call("report_outcome", report(unanswered)));
        let id = |answer: &Value| answer["structuredContent"]["data"]["feedback"]["id"].as_str().unwrap().to_owned();
        assert_eq!(id(&once), id(&twice));
        acknowledged.push(id(&once));
        agent.kill();
    }
    let mut kept = strings(&world.events().into(), "/id");
    kept.retain(|id| id.starts_with("F-"));
    assert_eq!(kept, acknowledged);
}

#[test]
fn a_report_that_is_about_nothing_known_is_refused() {
    let world = routed_library();
    world.run("feedback success").exits(2).says("no search in the last hour");
    world.run("feedback success -s nope").exits(2).says("nope");
    let mut agent = Session::initialized(&world);
    let id = "00000000-0000-4000-8000-000000000000";
    for (arguments, fault) in [
        (json!({ "outcome": "success" }), "`correlation_id` is missing"),
        (json!({ "outcome": "fine", "correlation_id": id }), "one of success, failure"),
        (json!({ "outcome": "success", "correlation_id": id }), "no search here has that correlation id"),
    ] {
        let answer = agent.call("report_outcome", arguments);
        assert!(answer["isError"] == true && answer.to_string().contains(fault), "{answer}");
    }
    assert!(world.events().is_empty());
}

#[test]
fn a_hook_records_what_a_host_loads_by_itself_and_keeps_promotion_from_agents() {
    let world = World::installed(&["a", "b", "c"]);
    let call = |tool: &str, input: Value| {
        let event = json!({ "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input });
        with_input(&world, "hook claude", event.to_string()).exits(0)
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
fn with_a_damaged_record_finding_goes_on_and_reporting_says_why_not() {
    let world = routed_library();
    world.write("home/.local/share/skillhold/usage.db", "x".repeat(9000));
    world.run("find --json umbrella").exits(0).says("revision_unreadable");
    assert_ne!(world.run("feedback success -s forecast").says("usage.db").code, Some(0));
    assert_eq!(world.read("home/.local/share/skillhold/usage.db"), "x".repeat(9000));
}
