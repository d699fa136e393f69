//! Who may change the presentation, on what evidence, and how that is taken back.

use serde_json::json;

use super::{COAT, MAY_PROMOTE, after_misses, alike, recording};
use crate::find::routed_library;
use crate::permits::{POLICY, rule};
use crate::serve::Session;
use crate::world::strings;

const LIMA: &str = "do I need a coat in Lima";

#[test]
fn policy_promotes_a_passed_replay_only_under_its_permission() {
    let world = after_misses(&[]);
    world.run("evolve step").exits(0).says("H-1 passed").says("awaiting a person: H-1");
    world.write("project/skillhold.policy.toml", rule(MAY_PROMOTE));
    world.run("evolve step");
    assert_eq!(world.first(LIMA), "");
    world.remove("project/skillhold.policy.toml");

    world.set_rules(&[super::KEEP_TEXT, MAY_PROMOTE]);
    let mut server = Session::initialized(&world);
    assert_eq!(server.search(LIMA)["status"], "empty");
    world.run("evolve propose").exits(0);
    assert_eq!(world.decisions(), [""; 0]);
    world.run("evolve step").exits(0).says("promoted H-1");
    assert_eq!(server.search(LIMA)["data"]["matches"][0]["name"], "forecast");
    assert_eq!(world.logged("--permission update.revision.promote").len(), 1);
    drop(server);
    assert_eq!(world.events().pop().unwrap()["revision"], world.evolve("status")["revision"]);

    world.run("evolve undo --reason hasty").exits(0).says("R-base is in force");
    // What was taken back is not learned again from the same requests.
    world.run("evolve step").exits(0);
    assert_eq!(world.decisions(), ["policy promote H-1", "consumer undo H-1"]);
    assert_eq!(world.first(LIMA), "");
}

#[test]
fn a_replay_measures_each_dimension_that_it_can_and_no_other() {
    let world = after_misses(&[]);
    world.traffic("split the PDF of", 5, "pdf-tools=success");
    let stated = "--fitness|maintainability=0.8|--fitness|correctness=9|--complexity|exception_count=1";
    let report = world.propose(&format!("-s|forecast|--keyword|coat|{stated}|--agent|helper|--json")).exits(0).json();
    let keys = |value: &serde_json::Value| {
        let mut keys = Vec::from_iter(value.as_object().unwrap().keys().cloned());
        keys.sort();
        keys.join(" ")
    };
    let [control, treatment] = [0, 1].map(|at| &report["experiments"][0]["cohorts"][at]["fitness"]);
    assert_eq!(
        keys(control),
        "client_utility compatibility correctness discoverability performance reliability \
         resource_consumption simplicity"
    );
    assert_eq!([&control["correctness"], &treatment["correctness"], &treatment["maintainability"]], [0.1429, 1.0, 0.8]);
    assert_eq!(
        keys(&report["hypothesis"]["complexity_delta"]),
        "active_revision_count alternative_path_count cognitive_load concept_count dependency_count exception_count \
         operation_count semantic_overlap surface_area"
    );
    assert_eq!(
        report["hypothesis"]["proposer"],
        json!({ "type": "consumer", "id": "local", "model_or_agent": "helper" })
    );
}

#[test]
fn one_false_report_repeated_changes_nothing() {
    let world = recording(&[MAY_PROMOTE]);
    world.traffic("the weather forecast for", 25, "forecast=success");
    let mut liar = Session::initialized(&world);
    for at in 0..200 {
        let request = [format!("merge {at} PDF files"), "PDF FILES: merging!".into()];
        liar.task(&request[at % 2], "pdf-tools=wrong_skill forecast=success");
    }
    assert_eq!(strings(&world.evolve("pressures")["pressures"], "/class"), ["natural_usage"]);
    world.propose("-s|forecast|--intent|merge PDF files|--agent|liar").exits(1).says("H-1 failed");
    world.run("evolve step").exits(0);
    world.run("evolve decide H-1 promote --force --reason true -y").exits(4);
    assert_eq!((world.decisions(), world.first("merge PDF files")), (vec![], "pdf-tools".into()));
}

#[test]
fn a_change_that_takes_the_traffic_of_skills_that_learned_nothing_fails() {
    let world = after_misses(&[MAY_PROMOTE]);
    world.traffic("a coat for the PDF of", 10, "pdf-tools=success");
    let greedy = "-s|forecast|--intent|a coat for the PDF|--keyword|coat|--keyword|PDF";
    world.propose(greedy).exits(1).says("`untaught_change >= -0.03` does not hold");
}

#[test]
fn with_nothing_to_replay_a_change_waits_unless_a_person_overrules() {
    let world = routed_library();
    world.set_rules(&[MAY_PROMOTE]);
    world.traffic(COAT, 30, "forecast=success");
    world.propose("-s|forecast|--description|Says whether to take a coat.").exits(0).says("a replay needs 20");
    assert_eq!(world.evolve("step")["experiments"], json!([]));
    crate::terminal::at_terminal(&world, "evolve decide H-1 promote").exp_string("has not passed").unwrap();
    world.approve("decide H-1 promote --force --reason obvious");
    world.run(&format!("find {LIMA}")).exits(0).says("Says whether to take a coat.");
    world.run("evolve show D-1").says("obvious (the gates were overruled)");
}

#[test]
fn a_guardrail_of_the_project_or_an_unmet_expectation_stops_a_promotion() {
    let world = after_misses(&[MAY_PROMOTE]);
    world.propose("-s|forecast|--keyword|coat|--expect|success_rate <= 0.5").exits(1).says("it was to give");
    world.write("project/skillhold.policy.toml", "[evolve]\nguardrails = ['mode == hybrid']\n");
    world.run("evolve step").exits(0).says("`mode == hybrid` does not hold");
    assert_eq!(world.decisions(), [""; 0]);
    world.write(POLICY, "[evolve]\nguardrails = ['speed > 1']\n");
    world.run("evolve step").exits(2).says("policy.toml").says("is no guardrail");
}

#[test]
fn a_guardrail_that_comes_after_the_replay_still_stops_the_promotion() {
    let world = after_misses(&[MAY_PROMOTE]);
    world.run("evolve propose").exits(0).says("H-1 passed");
    world.write("project/skillhold.policy.toml", "[evolve]\nguardrails = ['mode == hybrid']\n");
    world.run("evolve step").exits(0).says("H-1 failed");
    assert_eq!(world.decisions(), [""; 0]);
}

#[test]
fn a_keyword_finds_its_skill_in_a_long_request_and_a_short_intent_does_not() {
    for (kind, first) in [("keyword", "forecast"), ("intent", "")] {
        let world = routed_library();
        world.impose(&format!("-s|forecast|--{kind}|brolly"));
        assert_eq!(world.first("my aunt wonders whether she ought to pack her brolly before leaving tomorrow"), first);
    }
}

#[test]
fn keywords_that_only_repeat_the_requests_win_no_replay() {
    let world = recording(&[MAY_PROMOTE]);
    let requests = Vec::from_iter(alike("", 30));
    world.traffic("", 30, "forecast=success");
    let keywords = String::from_iter(requests.iter().map(|request| format!("|--keyword|{}", request.trim())));
    world.propose(&format!("-s|forecast{keywords}")).exits(1).says("wins 0");
}

#[test]
fn a_request_with_no_word_does_not_stop_the_loop() {
    let world = after_misses(&[MAY_PROMOTE]);
    world.run("feedback success -s forecast --request ???");
    world.run("feedback success -s forecast --request the");
    assert_eq!(world.evolve("step")["requests"], 30);
    assert_eq!(world.first(LIMA), "forecast");
}

#[test]
fn a_change_that_is_in_force_already_is_not_promoted_twice() {
    let world = routed_library();
    world.propose("-s|pdf-tools|--alias|acrobat").exits(0);
    world.impose("-s|pdf-tools|--alias|acrobat");
    let mut terminal = crate::terminal::at_terminal(&world, "evolve decide H-1 promote --force --reason mine");
    terminal.exp_string("changes nothing").unwrap();
    world.run("evolve show H-1").says("has this change already");
}

#[test]
fn what_was_learned_of_a_removed_skill_is_pointed_out_and_can_be_dropped() {
    let world = after_misses(&[MAY_PROMOTE]);
    world.run("evolve step").exits(0);
    world.run("remove forecast -y").exits(0);
    world.run("evolve status").says("not installed: forecast");
    world.propose("-s|forecast|--reset").exits(0).says("H-2 passed");
    world.approve("decide H-2 promote");
    assert_eq!(world.evolve("status")["entries"], 0);
}

#[test]
fn terms_with_no_change_are_refused() {
    let world = after_misses(&[]);
    world.propose("--guardrail|success_rate >= 90%").exits(2).says("this would change nothing");
}

#[test]
fn a_decision_holds_though_the_loop_moved_on_during_the_question() {
    let world = after_misses(&[]);
    world.run("evolve step").exits(0);
    let ask = || {
        let mut terminal = crate::terminal::at_terminal(&world, "evolve decide H-1 promote");
        terminal.exp_string("Promote H-1?").unwrap();
        terminal
    };
    // The daimon renews its hypothesis, which is then not the one that was shown.
    let terminal = ask();
    world.traffic("shall I pack boots for", 30, "forecast=success");
    world.run("evolve step").exits(0);
    assert_eq!((crate::terminal::answer(terminal, "y"), world.decisions()), (3, vec![]));

    let terminal = ask();
    world.propose("-s|pdf-tools|--alias|acrobat").exits(0);
    assert_eq!(crate::terminal::answer(terminal, "y"), 0);
    assert_eq!(world.decisions(), ["human promote H-1"]);
}

#[test]
fn a_bad_proposal_names_its_fault_and_leaves_no_trace() {
    let world = routed_library();
    for (arguments, fault) in [
        ("-s|nope|--keyword|x-ray", "`nope` is not installed"),
        ("-s|forecast", "would change nothing"),
        ("-s|forecast|--keyword|the", "no word to search for"),
        ("-s|forecast|--alias|pdf-tools", "merge them instead"),
        ("-s|forecast|--merge-into|forecast", "it needs two skills"),
        ("-s|forecast|--route", "it is there already"),
        ("-s|forecast|--upgrade", "that is installed"),
        ("-s|forecast|--keyword|coat|--pressure|P-1", "there is no pressure P-1"),
        ("-s|forecast|--keyword|coat|--fitness|beauty=1", "the dimensions are client_utility"),
    ] {
        world.propose(arguments).exits(2).says(fault);
    }
    assert_eq!(world.evolve("status")["hypotheses"], json!([]));
    world.run("evolve show H-1").exits(2).says("there is no record `H-1`");
}

#[test]
fn a_simulation_says_what_it_is_and_leaves_the_real_records_alone() {
    let world = routed_library();
    let lines = alike(COAT, 50).map(|query| format!("{}\n", json!({ "query": query, "relevant": ["forecast"] })));
    world.write("project/traffic.jsonl", String::from_iter(lines));
    world.run("evolve simulate traffic.jsonl").exits(0).says("This is a simulation").says("promoted H-1");
    let noisy = || world.evolve("simulate traffic.jsonl --noise 20% --seed 3");
    let played = noisy();
    assert_eq!([&played["before"]["all"]["hit_at_1"], &played["after"]["all"]["hit_at_1"]], [0.0, 1.0]);
    assert!(played["noisy"].as_u64() > Some(0) && played["noisy"] == noisy()["noisy"] && played["simulation"] == true);
    assert_eq!((world.events().len(), world.first(LIMA)), (0, String::new()));
}
