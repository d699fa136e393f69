//! A load with no report, as weak evidence.

use serde_json::{Value, json};

use crate::evolve::pressures::pressure;
use crate::evolve::{COAT, KEEP_TEXT, MAY_PROMOTE, alike};
use crate::find::routed_library;
use crate::serve::Session;
use crate::world::{World, strings};

const PDF: &str = "Merge, split and fill in the PDF files of";

fn recording() -> World {
    let world = routed_library();
    world.set_rules(&[KEEP_TEXT, MAY_PROMOTE]);
    world
}

impl World {
    /// What the hook says to a prompt.
    fn prompted(&self, session: &str, prompt: &str) -> String {
        self.run_with_input("hook claude", json!({ "session_id": session, "prompt": prompt }).to_string())
            .exits(0)
            .stdout
    }

    fn loaded_by_host(&self, session: &str, skill: &str) {
        let call = json!({ "session_id": session, "tool_name": "Skill", "tool_input": { "skill": skill } });
        self.run_with_input("hook claude", call.to_string()).exits(0);
    }

    fn signs(&self) -> Vec<String> {
        strings(&self.evolve("pressures")["pressures"], "/sign")
    }

    fn replayed(&self) -> Value {
        self.evolve("step")["experiments"][0]["reason"].take()
    }
}

#[test]
fn prompts_that_the_hook_let_pass_teach_the_skill_that_was_then_loaded_by_the_host_or_the_router() {
    let world = recording();
    let mut agent = Session::initialized(&world);
    for (number, prompt) in alike(COAT, 24).enumerate() {
        assert_eq!(world.prompted("s", &prompt), "");
        if number % 2 == 0 {
            world.loaded_by_host("s", "forecast");
        } else {
            agent.call("load_skill", json!({ "name": "forecast" }));
            agent.settle();
        }
    }
    assert_eq!(pressure(&world, "poor_discoverability")["requests"], 24);
    assert_eq!(world.evolve("status")["skills"][0]["loads"], 24);
    assert_eq!(world.replayed(), "of 24 requests, it wins 12 and loses 0");
    assert_eq!(world.first("do I need a coat in Lima"), "forecast");
}

#[test]
fn it_takes_twice_as_many_loads_as_reports() {
    let world = recording();
    world.traffic(COAT, 5, "forecast");
    assert_eq!(world.signs(), [""; 0]);
    world.traffic(COAT, 6, "forecast");
    assert_eq!(world.signs(), ["loaded_instead"]);
}

#[test]
fn a_load_of_the_routers_own_suggestion_teaches_nothing() {
    let world = recording();
    for prompt in alike(PDF, 8) {
        assert!(world.prompted("s", &prompt).contains("pdf-tools"));
        world.loaded_by_host("s", "pdf-tools");
    }
    // Nor is a prompt tied to what the router found for the agent's own words.
    let mut agent = Session::initialized(&world);
    for prompt in alike("sort out the paperwork of", 8) {
        world.prompted("s", &prompt);
        agent.task("merge PDF files", "pdf-tools");
        agent.settle();
    }
    assert_eq!(world.signs(), [""; 0]);
    world.traffic(COAT, 24, "forecast");
    assert_eq!(world.replayed(), "of 33 requests, it wins 12 and loses 0");
    let learned = world.evolve("show H-1").to_string();
    assert!(learned.contains(COAT) && !learned.contains("PDF files") && !learned.contains("paperwork"), "{learned}");
}

#[test]
fn a_change_that_loses_answers_which_agents_took_fails_its_replay() {
    let world = recording();
    world.traffic(PDF, 24, "pdf-tools");
    let merged = world.propose("--skill|pdf-tools|--merge-into|forecast|--json").exits(1).json();
    assert_eq!(merged["experiments"][0]["metrics"]["success_change"], -1.0, "{merged}");
}

#[test]
fn a_report_outweighs_later_loads_and_no_load_takes_an_intent_away() {
    let world = recording();
    world.traffic(COAT, 24, "forecast=success");
    world.traffic(COAT, 24, "release-notes");
    assert_eq!(world.replayed(), "of 24 requests, it wins 24 and loses 0");
    assert_eq!(world.first("do I need a coat in Lima"), "forecast");

    world.run("usage --forget").exits(0);
    world.traffic(COAT, 24, "release-notes");
    let id = world.evolve("step")["hypotheses"][0]["id"].take();
    assert_eq!(world.evolve(&format!("show {}", id.as_str().unwrap()))["diff"]["removed"], json!([]));
}

#[test]
fn a_load_that_may_be_for_something_else_is_no_evidence() {
    let world = recording();
    for prompt in alike(COAT, 6) {
        // In another session, after another prompt, by its name, and as one of two.
        world.prompted("one", &prompt);
        world.loaded_by_host("two", "forecast");
        world.prompted("one", &prompt);
        world.prompted("one", "yes");
        world.loaded_by_host("one", "forecast");
        world.prompted("one", &prompt);
        world.prompted("one", "/forecast for tomorrow in Lima");
        world.prompted("one", &prompt);
        ["forecast", "release-notes"].iter().for_each(|skill| world.loaded_by_host("one", skill));
    }
    assert_eq!(world.evolve("step")["requests"], 0);
}

#[test]
fn a_prompt_is_kept_only_under_the_rule_and_only_until_the_next_unless_a_load_follows() {
    let world = routed_library();
    world.prompted("s", "Book a flight to Zanzibar");
    world.loaded_by_host("s", "forecast");
    assert!(!world.stores("Zanzibar") && world.events().len() == 1);

    world.set_rules(&[KEEP_TEXT]);
    world.prompted("s", "Book a flight to Zanzibar");
    world.prompted("s", "Do I need a coat, password: hunter2hunter2");
    world.loaded_by_host("s", "forecast");
    world.prompted("s", "Book a hotel in Zanzibar");
    assert!(world.kept_requests().len() == 1 && !world.stores("hunter2"));
    world.run("usage --forget").exits(0);
    assert!(!world.stores("Zanzibar"));
}
