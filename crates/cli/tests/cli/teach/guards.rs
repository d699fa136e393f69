//! What stops a teaching: the guardrails, a live experiment, and the hook.

use serde_json::json;

use super::{PICNIC, line};
use crate::evolve::{COAT, KEEP_TEXT, alike};
use crate::find::routed_library;
use crate::permits::POLICY;
use crate::terminal::{answer, at_terminal, until_asked};

/// `pdf-tools` has met requests like these, and is taught nothing.
const THEFT: &str = "join my documents page by page";

#[test]
fn examples_that_take_another_skills_traffic_need_a_person_to_overrule() {
    let world = routed_library();
    world.set_rules(&[KEEP_TEXT]);
    world.traffic(THEFT, 5, "pdf-tools=success");
    let thefts = Vec::from_iter(alike(THEFT, 20).skip(8));
    let thefts = Vec::from_iter(thefts.iter().map(String::as_str));
    let said = "the guardrail `untaught_change >= -0.03` does not hold";
    world.teach("forecast -y", &thefts).exits(1).says(said).says("finds forecast, and is for pdf-tools");
    world.teach("forecast --dry-run", &thefts).exits(1).says(said);
    world.teach("forecast -y --force", &thefts).exits(4).says("only a person");
    assert_eq!((world.examples(), world.first(THEFT)), (vec![], "pdf-tools".into()));

    let forced = format!("teach forecast -y --force '{}'", thefts.join("' '"));
    assert_eq!(answer(until_asked(at_terminal(&world, &forced)), "y"), 0);
    assert_eq!(world.first(THEFT), "forecast");
    assert!(world.evolve("show H-1")["decisions"][0]["reason"].as_str().unwrap().ends_with("overruled)"));
}

#[test]
fn on_the_first_day_a_rivals_trigger_tests_protect_it() {
    let world = crate::find::library();
    let tests = json!([{ "query": format!("{THEFT} today"), "should_trigger": true }]);
    world.write("kit/skills/pdf-tools/eval_queries.json", tests.to_string());
    world.run("add ../kit --routed -a claude -y").exits(0);
    let thefts = Vec::from_iter(alike(THEFT, 12));
    let refused = world.teach("forecast -y --json", &Vec::from_iter(thefts.iter().map(String::as_str))).exits(1).json();
    assert_eq!(
        (&refused["error"]["code"], &refused["plan"]["lost"][0]["expected"]),
        (&json!("not_passed"), &json!("pdf-tools"))
    );
}

#[test]
fn the_policys_guardrails_hold_too_but_never_stop_a_removal() {
    let world = routed_library();
    world.teach("forecast -y", &[PICNIC]).exits(0);
    world.write(POLICY, "[evolve]\nguardrails = [\"mode == hybrid\"]\n");
    world.teach("forecast -y", &["will my laundry dry"]).exits(1).says("`mode == hybrid` does not hold");
    world.run("teach --forget forecast -y").exits(0);
    assert_eq!(world.examples(), [""; 0]);
}

#[test]
fn a_live_experiment_is_not_disturbed() {
    let world = routed_library();
    world.set_rules(&[KEEP_TEXT]);
    world.traffic(COAT, 30, "forecast=success");
    world.evolve("propose");
    world.evolve("start H-1");
    world.teach("forecast -y", &[PICNIC]).exits(2).says("is running");
}

#[test]
fn the_hook_stops_an_agent_that_teaches_and_lets_it_look() {
    let world = routed_library();
    let call = |line: &str| {
        let event = json!({ "tool_name": "Bash", "tool_input": { "command": line } });
        world.run_with_input("hook claude", event.to_string()).exits(0)
    };
    for line in [
        "skillhold teach forecast 'a picnic' --yes",
        "cd /tmp && skillhold -yC . teach --from lines.jsonl",
        "skillhold --json teach --generate -y",
        "skillhold teach --forget forecast -y",
        "skillhold teach -y forecast 'a picnic' -- '--help'",
    ] {
        call(line).says("the user's decision");
    }
    for line in
        ["skillhold teach --list", "skillhold teach a b --dry-run", "skillhold teach -h", "skillhold find teach me"]
    {
        assert_eq!(call(line).stdout, "", "{line}");
    }
}

#[test]
fn a_request_with_several_skills_is_no_loss_to_any_of_them() {
    let world = routed_library();
    let lines = alike("merge the PDF files of", 12).map(|request| line(&request, &["pdf-tools", "release-notes"]));
    world.write("project/lines.jsonl", String::from_iter(lines));
    let plan = world.run("teach --from lines.jsonl --dry-run --json").exits(0).json()["plan"].take();
    assert_eq!(plan["added"].as_array().unwrap().len(), 24);
    assert_eq!([&plan["lost"], &plan["lost_if_untaught"], &plan["unmet"]], [&json!([]); 3]);

    for skill in ["pdf-tools", "release-notes"] {
        world.run(&format!("teach {skill} --from lines.jsonl -y")).exits(0);
    }
    assert_eq!(world.examples().len(), 24);
}

#[test]
fn a_breach_shows_its_requests_where_no_known_one_is_lost() {
    let world = routed_library();
    let requests = Vec::from_iter(alike(THEFT, 24));
    let skills = ["pdf-tools", "forecast"].into_iter().cycle();
    let lines = requests.iter().zip(skills).map(|(request, skill)| line(request, &[skill]));
    world.write("project/lines.jsonl", String::from_iter(lines));
    let refused = world.run("teach --from lines.jsonl --dry-run").exits(1).says("untaught_change");
    refused.says("if their own skill were not taught").says("finds forecast, and is for pdf-tools");

    world.set_rules(&[KEEP_TEXT]);
    world.traffic(COAT, 3, "forecast=success");
    world.write(POLICY, "[evolve]\nguardrails = [\"success_rate >= 0.99\"]\n");
    world.teach("pdf-tools -y", &["staple these scans"]).exits(1).says("would not get the right answer").says(COAT);
}
