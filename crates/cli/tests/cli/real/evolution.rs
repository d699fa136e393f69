//! The loop on published requests, and its records against FLUID's definitions.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use skillhold_evolve::Rng;

use super::data::{data, validate_envelopes};
use super::routing::{fetch_model, published_kit};
use crate::evolve::{KEEP_TEXT, MAY_PROMOTE};
use crate::find::routed_library;
use crate::serve::Session;
use crate::world::{Run, World};

/// Each request of toole's `file`, with the skill that it needs, if any.
fn labelled(file: &str) -> Vec<(String, Option<String>)> {
    let lines = fs_err::read_to_string(data(&format!("data/routing/toole/{file}.jsonl"))).unwrap();
    let case = |line: Value| (line["query"].as_str().unwrap().into(), line["relevant"][0].as_str().map(Into::into));
    lines.lines().map(|line| case(line.parse().unwrap())).collect()
}

/// Plays toole's history through the MCP tools, where the share `noise` of the outcomes name a wrong skill, and takes
/// one step. Returns Hit@1 on `dev.jsonl` before and after: with `halves`, of the skills that were given no traffic.
fn closed_loop(is_hybrid: bool, noise: f64, halves: bool) -> [f64; 2] {
    let world = World::new();
    let history = labelled("history");
    let mut rng = Rng(0);
    published_kit(&world, "toole");
    world.run("add ../kit --routed -a claude -y").exits(0);
    world.set_rules(&[KEEP_TEXT, MAY_PROMOTE]);
    if is_hybrid {
        fetch_model(&world);
        world.run("index").exits(0);
    }
    let skills = BTreeSet::from_iter(history.iter().filter_map(|(_, skill)| skill.as_ref()));
    let busy = Vec::from_iter(skills.into_iter().step_by(if halves { 2 } else { 1 }));
    let is_busy = |skill: &Option<String>| skill.as_ref().is_none_or(|skill| busy.contains(&skill));
    let tests = labelled("dev").into_iter().filter(|(_, skill)| skill.is_some() && is_busy(skill) != halves);
    let line = |(query, skill)| format!("{}\n", json!({ "query": query, "relevant": [skill] }));
    world.write("project/dev.jsonl", String::from_iter(tests.map(line)));
    let hit_at_1 = || {
        let scores = Run::of(&mut world.command("eval dev.jsonl --json")).exits(0).json();
        assert_eq!(scores["mode"] == "hybrid", is_hybrid);
        scores["hit_at_1"].as_f64().unwrap() * 100.0
    };

    let before = hit_at_1();
    let mut agent = Session::initialized(&world);
    for (request, skill) in history.iter().filter(|(_, skill)| is_busy(skill)) {
        let others = Vec::from_iter(busy.iter().copied().filter(|other| Some(*other) != skill.as_ref()));
        let wrong = others[(rng.roll() * others.len() as f64) as usize];
        let said = if rng.roll() < noise { Some(wrong) } else { skill.as_ref() };
        let search = agent.search(request);
        let top = search["data"]["matches"][0]["name"].as_str().filter(|top| said.is_none_or(|said| said != top));
        let steps = top.map(|top| format!("{top}=wrong_skill ")).unwrap_or_default();
        agent.follow(&search, &(steps + &said.map_or("=no_skill".into(), |said| format!("{said}=success"))));
    }
    drop(agent);
    world.run("evolve step").exits(0).says("promoted H-1");
    let after = hit_at_1();
    println!(
        "hybrid {is_hybrid}, noise {noise}, halves {halves}: Hit@1 {after:.1}, a change of {:+.1}",
        after - before
    );
    [before, after]
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_learn_from_their_traffic() {
    assert!(closed_loop(true, 0.0, false)[1] >= 79.0);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_learn_though_a_fifth_of_the_outcomes_are_wrong() {
    assert!(closed_loop(true, 0.2, false)[1] >= 77.0);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_learn_with_no_model() {
    assert!(closed_loop(false, 0.0, false)[1] >= 72.0);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_with_no_traffic_keep_their_requests() {
    for is_hybrid in [true, false] {
        let [before, after] = closed_loop(is_hybrid, 0.0, true);
        assert!(before - after <= 3.0);
    }
}

/// The definition that `value` must meet, where it stands under `key`. A list stands for its items.
fn definition(key: &str, value: &Value) -> Option<&'static str> {
    let prefix = value.as_str().and_then(|id| id.split_once('-')).map(|(prefix, _)| prefix);
    Some(match (key, prefix) {
        ("schema_version", _) => "schemaVersion",
        ("interface_id", _) => "interfaceId",
        ("id", Some("H")) | ("hypothesis" | "awaiting", Some(_)) => "hypothesisId",
        ("id", Some("R")) | ("revision" | "parent", _) => "revisionId",
        ("id", Some("E")) | ("experiment", _) => "experimentId",
        ("id", Some("P")) | ("pressures", Some(_)) => "pressureId",
        ("id", Some("BR")) => "backendRequirementId",
        ("id", Some("D")) => "decisionId",
        ("id", Some("EV")) => "eventId",
        ("id", Some("F")) => "feedbackId",
        ("id" | "cohort", None) => "cohortId",
        ("id", Some(other)) => panic!("{other} is no prefix of FLUID's"),
        ("at" | "last_used", _) => "timestamp",
        ("evidence", _) => "evidenceRef",
        ("artifact", _) => "artifactRef",
        ("digest", _) => "digest",
        ("actor" | "proposer", _) => "actor",
        ("window", _) => "observationWindow",
        ("share" | "success_rate", _) => "unitInterval",
        ("class", _) => "pressureClass",
        ("adaptation_class", _) => "adaptationClass",
        ("guardrail" | "guardrails", _) if value.get("verdict").is_none() => "guardrail",
        ("expected_outcome", _) => "expectedOutcome",
        ("complexity_delta", _) => "complexityDelta",
        ("fitness" | "stated_fitness", _) => "fitnessDimensions",
        _ => return None,
    })
}

fn gather(key: &str, value: &Value, uses: &mut BTreeMap<&str, Vec<Value>>) {
    match (value, definition(key, value)) {
        (Value::Null, _) => {}
        (Value::Array(items), _) => items.iter().for_each(|item| gather(key, item, uses)),
        (_, Some(definition)) => uses.entry(definition).or_default().push(value.clone()),
        (Value::Object(fields), None) => fields.iter().for_each(|(key, field)| gather(key, field, uses)),
        _ => {}
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn every_record_meets_the_definitions_and_a_report_is_a_valid_envelope() {
    let world = routed_library();
    world.set_rules(&[KEEP_TEXT, MAY_PROMOTE]);
    world.traffic("do I need a coat in", 30, "forecast=success");
    world.traffic("transcribe for", 3, "=no_skill");
    let mut printed = vec![world.evolve("propose"), world.evolve("start H-1")];
    world.traffic("need my coat at", 10, "forecast=success");
    let stated =
        "--guardrail|mode != hybrid|--expect|latency_ms <= 900|--fitness|security=1|--complexity|exception_count=2";
    printed.push(world.propose(&format!("-s|pdf-tools|--alias|acrobat|{stated}|--json")).exits(0).json());
    world.approve("decide H-1 promote");
    let revision = format!("show {}", world.evolve("status")["revision"].as_str().unwrap());
    let commands = [&revision, "pressures", "step", "show H-1", "export BR-1", "decide H-2 reject", "undo", "status"];
    printed.extend(commands.map(|words| world.evolve(words)));
    let reports =
        ["success -s forecast", "success -s nope"].map(|words| world.run(&format!("feedback --json {words}")).json());
    validate_envelopes(&reports);
    printed.extend(world.events().into_iter().chain([reports[0]["data"].clone()]));

    let mut uses = BTreeMap::new();
    gather("", &printed.into(), &mut uses);
    let mut schema: Value = fs_err::read_to_string(data("schemas/common.schema.json")).unwrap().parse().unwrap();
    let defined = BTreeSet::from_iter(schema["$defs"].as_object().unwrap().keys().cloned());
    assert_eq!(BTreeSet::from_iter(uses.keys().map(|name| (*name).to_owned())), defined);
    for (name, values) in uses {
        schema["$ref"] = format!("#/$defs/{name}").into();
        let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
        assert!(!validator.is_valid(&json!([])));
        values.iter().for_each(|value| validator.validate(value).unwrap_or_else(|error| panic!("{name}: {error}")));
    }
}
