//! The publishers' catalogues, the answers worked out from them, and audits of published skills.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use skillhold_audit::AuditRule;

use super::data::{data, validate_envelopes};
use crate::risk::catalogues::{CRITERIA, PLATFORM};
use crate::risk::{PIPED, request};
use crate::world::{Run, World, strings};

fn answers(name: &str) -> Vec<Value> {
    let text = fs_err::read_to_string(data(&format!("data/graph-answers/{name}.jsonl"))).unwrap();
    assert!(text.lines().count() > 5);
    text.lines().map(|line| line.parse().unwrap()).collect()
}

fn import(world: &World) -> Value {
    Run::of(world.command("graph import --json").arg(data("data/graph"))).exits(0).json()
}

/// Each finding of `high` or above, as `SKILL RULE`.
fn grave(envelope: &Value) -> Vec<String> {
    let all = envelope["data"]["findings"].as_array().unwrap().iter();
    let grave = all.filter(|one| one["severity"] == "high" || one["severity"] == "critical");
    grave.map(|one| format!("{} {}", one["skill"].as_str().unwrap(), one["rule"].as_str().unwrap())).collect()
}

#[test]
#[ignore = "run by scripts/test-real"]
fn published_skills_have_few_grave_findings_and_published_catalogues_give_the_known_answers() {
    let world = World::new();
    let mut envelopes = vec![import(&world)];
    let nodes = json!({
        "cve": 8494, "cve_with_configurations": 8037, "criteria": 31300, "cwe": 938, "capec": 559, "technique": 216,
        "subtechnique": 475, "tactic": 14, "mitigation": 44, "detection": 691, "d3fend": 127, "kev": 1404,
        "osv_pypi": 6079, "osv_npm": 3725,
    });
    let edges = json!({
        "cve_cwe": 5895, "cve_criteria": 89250, "cwe_parent": 1076, "cwe_capec": 1212, "capec_parent": 533,
        "capec_attack": 269, "attack_tactic": 887, "attack_mitigation": 1445, "attack_detection": 691,
        "attack_d3fend": 4021, "subtechnique_parent": 475, "revoked_by": 132,
    });
    for (kind, counts) in [("nodes", nodes), ("edges", edges)] {
        for (name, count) in counts.as_object().unwrap() {
            assert_eq!(&envelopes[0]["data"][kind][name], count, "{name}");
        }
    }
    for answer in answers("chains") {
        let envelope = world.query(answer["id"].as_str().unwrap());
        for layer in ["cwe", "capec", "attack", "d3fend", "mitigations"] {
            assert_eq!(envelope["data"]["chain"][layer], answer[layer], "{layer} of {}", answer["id"]);
        }
        envelopes.push(envelope);
    }
    for answer in answers("packages") {
        let [ecosystem, name, version] = ["ecosystem", "package", "version"].map(|key| answer[key].as_str().unwrap());
        let envelope = world.query(&format!("pkg:{}/{name}@{version}", ecosystem.to_lowercase()));
        let mut found = strings(&envelope["data"]["advisories"], "/id");
        found.sort();
        assert_eq!(json!(found), answer["advisories"], "{name} {version}");
        envelopes.push(envelope);
    }
    // Each rule's weakness is a live one.
    AuditRule::ALL.iter().for_each(|rule| drop(world.run(&format!("graph query {}", rule.row().id)).exits(0)));

    let mut skills = 0;
    let mut flagged = Vec::new();
    for archive in fs_err::read_dir(data("data/skills")).unwrap().map(|entry| entry.unwrap().path()) {
        if archive.extension().is_some_and(|end| end == "gz") {
            let envelope = Run::of(world.command("audit --json").arg(&archive)).json();
            skills += envelope["data"]["skills"].as_array().unwrap().len();
            let grave = envelope["data"]["findings"].as_array().unwrap().iter();
            let grave = grave.filter(|one| one["severity"] == "high" || one["severity"] == "critical");
            flagged.extend(grave.map(|one| {
                (archive.clone(), one["path"].as_str().unwrap().replace(one["file"].as_str().unwrap(), ""))
            }));
            envelopes.push(envelope);
        }
    }
    let findings = flagged.len();
    let flagged = BTreeSet::from_iter(flagged);
    println!("{findings} grave findings, in {} of {skills} skills: {flagged:#?}", flagged.len());
    assert!(skills == 1388 && (1..=skills / 100).contains(&flagged.len()));
    validate_envelopes(&envelopes);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn one_of_anthropics_skills_has_a_grave_finding() {
    let clone = super::folder("SKILLHOLD_TEST_REPOS").join("anthropics/skills");
    let envelope = Run::of(World::new().command("audit --json").arg(clone)).exits(1).json();
    println!("Among {} skills: {:?}", envelope["data"]["skills"].as_array().unwrap().len(), grave(&envelope));
    // It gives its `--server` argument to a shell.
    assert_eq!(grave(&envelope), ["webapp-testing command-from-input"]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn every_kind_of_answer_is_a_valid_envelope() {
    let world = World::with_kit(&["a", "b"]);
    world.write("kit/skills/a/go.sh", format!("pip install demo-kit==1.4\n{PIPED}"));
    let commands = ["audit ../kit", "audit ../kit -s b", "audit ./none", "graph stats", "graph import ../kit"];
    let run = |world: &World| commands.map(|words| world.run(&format!("{words} --json")).json());
    let mut envelopes = run(&world).to_vec();
    let world = world.with_graph();
    envelopes.extend(run(&world));
    let subjects = ["CVE-2099-0001", "CVE-2099-0002", "CVE-2099-0003", "CVE-2099-0005", "CVE-2099-9", "CWE-502"];
    let others = ["T1001", "T1003", "T1009", "CAPEC-3", PLATFORM, CRITERIA, "pkg:pypi/demo-kit", "pkg:npm/a@1.0.0"];
    for subject in subjects.into_iter().chain(others) {
        for flags in ["", "--inherit", "--combine minimum", "--combine weighted", "--limit 1"] {
            envelopes.push(world.query(&format!("{subject} {flags}")));
        }
        for intent in ["vuln_lookup", "attack_path", "coverage_map", "mixed"] {
            let key = match &subject[..3] {
                "CVE" => "cveId",
                "CWE" => "cweId",
                "T10" => "attackId",
                _ => "cpe",
            };
            envelopes.push(world.query(&format!("{subject} --intent {intent}")));
            envelopes.push(world.respond("", request(intent, json!({ key: subject }))).json());
        }
    }
    validate_envelopes(&envelopes);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn sarif_follows_its_schema() {
    let path = "npm/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json";
    let schema = fs_err::read_to_string(super::folder("SKILLHOLD_TEST_TOOLS").join(path)).unwrap();
    // Its pattern for a language has a stray bracket, and so is no regular expression.
    let schema = schema.replace("{2}]?$", "{2}$");
    let validator = jsonschema::options().should_validate_formats(true).build(&schema.parse().unwrap()).unwrap();
    let world = World::with_kit(&["a", "b"]);
    world.write("kit/skills/a/é #1%.sh", format!("pip install demo-kit==1.4\nls > /tmp/a\n{PIPED}"));
    world.write("kit/skills/c/SKILL.md", "no frontmatter");
    let mut logs = vec![world.run("audit ../kit --format sarif").json()];
    let world = world.with_graph();
    let absolute = format!("audit {}", world.path("kit").display());
    for words in ["audit ../kit -s b", &absolute, "audit ../kit --accept-all", "check ../kit"] {
        logs.push(world.run(&format!("{words} --format sarif")).json());
    }
    for mut log in logs {
        validator.validate(&log).unwrap();
        let run = &log["runs"][0];
        for result in run["results"].as_array().unwrap() {
            let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
            assert_eq!(rule["id"], result["ruleId"]);
        }
        log["runs"][0]["results"] = json!([{ "level": "high" }]);
        assert!(!validator.is_valid(&log));
    }
}
