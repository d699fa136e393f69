//! Live experiments.

use std::collections::BTreeSet;

use super::{COAT, MAY_PROMOTE, after_misses, alike, recording};
use crate::permits::POLICY;
use crate::serve::Session;
use crate::world::World;

/// Makes requests that need `skill` until the experiment of H-1 ends. Returns how many were first offered it, and how
/// many not.
fn until_verdict(world: &World, start: &str, skill: &str) -> [usize; 2] {
    let mut agent = Session::initialized(world);
    let mut counts = [0, 0];
    for (at, request) in alike(start, 400).enumerate() {
        let search = agent.search(&request);
        counts[usize::from(search["data"]["matches"][0]["name"] != skill)] += 1;
        agent.follow(&search, &format!("{skill}=success"));
        if at % 20 == 19 && world.evolve("show H-1")["hypothesis"]["status"] != "live" {
            return counts;
        }
    }
    panic!("{:#}", world.evolve("show H-1"));
}

#[test]
fn policy_starts_a_trial_and_promotes_what_wins_it() {
    let world = after_misses(&[MAY_PROMOTE]);
    world.write(POLICY, format!("[evolve]\nlive = true\n{}", world.read(POLICY)));
    world.run("evolve step").exits(0).says("started a live experiment of H-1");
    let [treated, others] = until_verdict(&world, "need my coat at", "forecast");
    assert!(treated > 0 && others > 0);
    let live = world.evolve("show H-1")["experiments"][1].take();
    assert_eq!([&live["stage"], &live["status"]], ["live", "won"]);
    assert!(live["metrics"]["success_change"]["lower"].as_f64() >= Some(0.0) && live["course"][0].is_array());
    world.run("evolve step").exits(0).says("promoted H-1: the treatment succeeds more often");
    assert_eq!(world.decisions(), ["policy start H-1", "policy promote H-1"]);
}

#[test]
fn a_request_keeps_its_cohort_and_repeats_of_it_win_nothing() {
    let world = after_misses(&[MAY_PROMOTE]);
    world.run("evolve propose").exits(0);
    world.run("evolve start H-1").exits(0);
    let requests = Vec::from_iter(alike("need my coat at", 16));
    let offers = |repeats: usize| {
        let mut agent = Session::initialized(&world);
        (0..repeats).for_each(|_| requests.iter().take(6).for_each(|request| agent.task(request, "forecast=success")));
        Vec::from_iter(requests.iter().map(|request| agent.search(request)["status"].to_string()))
    };
    let first = offers(0);
    assert_eq!((BTreeSet::from_iter(&first).len(), &offers(40)), (2, &first));
    world.run("evolve step").exits(0).says("no verdict yet, after 6 outcomes");

    // A batch is ranked by the revision in force.
    let batch = String::from_iter(requests.iter().map(|request| format!("{{\"query\": \"{request}\"}}\n")));
    assert!(!world.run_with_input("find --batch -", batch).exits(0).stdout.contains("\"status\":\"ok\""));
    let other = world.propose("-s|forecast|--keyword|coat|--json").exits(0).json()["hypothesis"]["id"].take();
    world.run(&format!("evolve start {}", other.as_str().unwrap())).exits(2).says("is running");
    world.run("evolve decide H-1 reject").exits(0);
    assert_eq!(BTreeSet::from_iter(offers(0)), BTreeSet::from(["\"empty\"".to_owned()]));
}

#[test]
fn a_harmful_revision_is_rolled_back_by_its_guardrail_with_no_step() {
    let world = after_misses(&[MAY_PROMOTE]);
    world.run("evolve propose").exits(0).says("H-1 passed");
    world.run("evolve start H-1").exits(0);
    // Since the replay, people have come to mean something else by those words.
    let start = format!("PDF: {COAT}");
    let [_, misled] = until_verdict(&world, &start, "pdf-tools");
    assert!(misled > 0);
    assert_eq!(world.decisions(), ["consumer start H-1", "system roll_back H-1"]);
    world.run("evolve show H-1").says("live, breached: the guardrail `success_change >= -0.02` does not hold");
    assert!(alike(&start, 10).all(|request| world.first(&request) == "pdf-tools"));
}

#[test]
fn another_version_is_tried_on_half_of_the_requests_while_the_installed_one_stays() {
    let world = recording(&[MAY_PROMOTE]);
    world.traffic("the weather in", 20, "forecast=success");
    world.edit("kit/skills/forecast/SKILL.md", "SUNNY-42", "RAINY-7");
    world.propose("-s|forecast|--upgrade").exits(0);
    world.run("evolve start H-1").exits(4).says("only a person can start");
    world.approve("start H-1");
    let mut agent = Session::initialized(&world);
    for request in alike("the weather forecast for", 80) {
        let search = agent.search(&request);
        let arguments = serde_json::json!({ "name": "forecast", "correlation_id": search["correlation_id"] });
        let is_new = agent.call("load_skill", arguments).to_string().contains("RAINY-7");
        agent.follow(&search, if is_new { "=success" } else { "=failure" });
    }
    world.run("evolve step").exits(0).says("awaiting a person: H-1");
    assert_eq!(world.evolve("show H-1")["hypothesis"]["status"], "won");
    world.run("show forecast").says("SUNNY-42");
    world.approve("decide H-1 promote");
    world.run("show forecast").says("RAINY-7");
}

#[test]
fn gc_keeps_the_version_that_a_proposal_saved() {
    let world = recording(&[]);
    world.traffic("the weather in", 20, "forecast=success");
    world.edit("kit/skills/forecast/SKILL.md", "SUNNY-42", "RAINY-7");
    world.propose("-s|forecast|--upgrade").exits(0);
    world.remove("kit");
    world.run("gc --older-than 0 -y").exits(0);
    world.approve("decide H-1 promote");
    world.run("show forecast").says("RAINY-7");
}
