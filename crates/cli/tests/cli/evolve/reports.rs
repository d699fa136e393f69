//! What a report of an outcome is taken to say, and that it is kept.

use serde_json::{Value, json};

use super::{COAT, alike, recording};
use crate::find::routed_library;
use crate::serve::Session;
use crate::world::strings;

#[test]
fn a_kill_loses_no_acknowledged_outcome_and_a_retry_counts_none_twice() {
    let world = routed_library();
    let mut acknowledged = Vec::new();
    let report = |search: &Value| json!({ "correlation_id": search["correlation_id"], "outcome": "success" });
    for round in 1..=12 {
        let mut agent = Session::initialized(&world);
        let searches =
            Vec::from_iter(alike("the weather forecast for", round + 1).map(|request| agent.search(&request)));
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
fn a_report_with_no_id_goes_with_the_search_that_waits_for_one() {
    let world = recording(&[]);
    let said = |words: &str| world.run(&format!("feedback {words} --json")).exits(0).json()["data"].take();
    world.run(&format!("find {COAT} Lima"));
    world.run("feedback success").exits(2).says("name the skill, or report `no_skill`");
    assert_eq!(said("success -s forecast")["request"], format!("{COAT} Lima"));
    // That search has its outcome now.
    assert_eq!(said("success -s pdf-tools")["request"], Value::Null);

    world.run(&format!("find {COAT} Quito"));
    world.run("show forecast").exits(0);
    assert_eq!(said("success")["skills"], json!({ "forecast": "success" }));
    assert_eq!(said("no_skill")["skills"], json!({ "forecast": "wrong_skill" }));

    world.run("find the weather forecast").exits(0);
    assert_eq!(said("wrong_skill -s pdf-tools")["skills"], json!({ "pdf-tools": "wrong_skill" }));
}

#[test]
fn a_report_says_which_search_it_went_with_though_no_text_is_kept() {
    let world = crate::find::routed_library();
    world.run("feedback success -s forecast").exits(0).says("on no search");
    world.run("find the weather forecast").exits(0);
    let stray = world.run("feedback success -s pdf-tools").exits(0);
    stray.says("on the search that put forecast first").says("did not offer pdf-tools");
    world.run("find merge PDF files").exits(0);
    assert!(!world.run("feedback success -s pdf-tools").exits(0).stdout.contains("did not offer"));
}

#[test]
fn a_report_counts_after_any_number_of_loads() {
    let world = routed_library();
    let mut agent = Session::initialized(&world);
    let search = agent.search("the weather forecast");
    agent.follow(&search, &"forecast ".repeat(140));
    let report = json!({ "correlation_id": search["correlation_id"], "outcome": "failure", "skill": "pdf-tools" });
    let answer = agent.call("report_outcome", report);
    assert_eq!(answer["structuredContent"]["data"]["skills"], json!({ "pdf-tools": "failure" }));
}
