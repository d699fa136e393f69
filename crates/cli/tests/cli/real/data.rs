//! The published schema, the table of hosts and the public skills in `SKILLHOLD_TEST_DATA`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use crate::find::library;
use crate::stand_ins::model::{Model, Script};
use crate::stand_ins::skills_api::{SkillsApi, TARGETS};
use crate::targets::adapter;
use crate::terminal::{answer, at_terminal, until_asked};
use crate::world::{Run, World, strings};

pub(super) fn data(path: &str) -> PathBuf {
    super::folder("SKILLHOLD_TEST_DATA").join(path)
}

pub(super) fn validator(contract: &str) -> jsonschema::Validator {
    let schema = fs_err::read_to_string(data(&format!("schemas/{contract}.schema.json"))).unwrap();
    jsonschema::options().should_validate_formats(true).build(&schema.parse().unwrap()).unwrap()
}

pub(super) fn validate_envelopes(envelopes: &[Value]) {
    let validator = validator("envelope");
    assert!(!envelopes.is_empty() && !validator.is_valid(&envelopes[0]["data"]));
    for envelope in envelopes {
        validator.validate(envelope).unwrap();
        // The schema says these two in prose alone.
        assert_eq!(envelope["status"] == "error", envelope["errors"][0].is_string());
        assert_eq!(envelope["status"] != "ok", envelope["confidence"]["basis"] == "NO_MATCH");
    }
}

/// Validates every receipt, and returns their statuses.
pub(super) fn validate(receipts: &Value) -> Vec<String> {
    let validator = validator("install-result");
    for receipt in receipts.as_array().unwrap() {
        let errors: Vec<String> = validator.iter_errors(receipt).map(|error| error.to_string()).collect();
        assert!(errors.is_empty(), "{errors:?} in {receipt:#}");
        let mut overclaiming = receipt.clone();
        overclaiming["final_status"] = "installed_verified".into();
        assert_eq!(validator.is_valid(&overclaiming), overclaiming == *receipt);
    }
    strings(receipts, "/final_status")
}

#[test]
#[ignore = "run by scripts/test-real"]
fn receipts_of_every_end_of_a_plan_validate() {
    let world = World::with_kit(&["a"]);
    let add = "add ../kit -a claude kimi universal --json";
    let statuses = |run: Run| BTreeSet::from_iter(validate(&run.json()["receipts"]));
    let is = |status: &str| BTreeSet::from([status.to_owned()]);
    let with = |words: &str| world.command(&format!("{add} {words}"));

    assert_eq!(statuses(world.run(add).exits(3)), is("guided_pending_user"));
    assert_eq!(statuses(Run::of(&mut with(&format!("--approve {}", "0".repeat(64)))).exits(3)), is("blocked"));
    assert_eq!(answer(until_asked(at_terminal(&world, add)), "n"), 3);
    assert_eq!(statuses(world.run("receipts --json")), is("cancelled"));
    for fault in ["fail:8", "fail-from:12"] {
        assert_eq!(statuses(Run::of(with("-y").env("SKILLHOLD_FAULT", fault)).exits(5)), is("failed"));
    }
    world.write("project/.claude/skills/a/SKILL.md", "hand-written");
    assert_eq!(statuses(Run::of(&mut with("-y")).exits(2)), is("blocked"));
    assert_eq!(statuses(Run::of(&mut with("-y --replace")).exits(0)), is("installed_unverified"));

    world.copy("project", "clone");
    assert_eq!(statuses(world.teammate("sync --json").exits(0)), is("installed_unverified"));
    assert_eq!(statuses(world.run("receipts --all --json")).len(), 4);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn receipts_of_all_seven_modes_and_all_seven_statuses_validate() {
    let mut modes = BTreeSet::new();
    let mut statuses = BTreeSet::new();
    let mut take = |run: Run| {
        let receipts = run.json()["receipts"].take();
        statuses.extend(validate(&receipts));
        modes.extend(strings(&receipts, "/selection/mode"));
    };
    for target in TARGETS {
        let world = World::with_kit(&["a"]);
        let api = SkillsApi::start(target);
        let add = format!("add ../kit -a claude codex kimi claude-ai chat kimi-agent agents-md {target} --json");
        take(api.run(&world, &add).exits(3));
        take(world.run(&format!("{add} -y")).exits(2));
        assert_eq!(answer(until_asked(at_terminal(&world, &add)), "n"), 3);
        api.fail("POST", 0, 413, 1);
        take(api.run(&world, &format!("{add} -y")).exits(5));
        take(api.run(&world, &format!("{add} -y")).exits(0));
        take(world.run("confirm --json").exits(0));
        take(api.run(&world, "verify -a API chat --live --json").exits(0));
        take(world.run("receipts --all --json"));
    }
    let model = Model::start(Script::Behaves);
    let (world, live) = adapter(&model);
    for flags in ["", "--trigger Oslo", "--expect RAINY"] {
        take(world.run(&format!("{live} {flags} -y --json")));
    }
    let schema: Value =
        serde_json::from_slice(&fs_err::read(data("schemas/install-result.schema.json")).unwrap()).unwrap();
    let all = |field: &Value| BTreeSet::from_iter(strings(&field["enum"], ""));
    assert_eq!(modes, all(&schema["properties"]["selection"]["properties"]["mode"]));
    assert_eq!(statuses, all(&schema["properties"]["final_status"]));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn every_skill_in_every_archive_is_installed_or_accounted_for() {
    let entries = fs_err::read_dir(data("data/skills")).unwrap().map(|entry| entry.unwrap().path());
    let archives: Vec<String> =
        entries.map(|path| path.display().to_string()).filter(|path| path.ends_with(".gz")).collect();
    assert!(!archives.is_empty());
    for archive in archives {
        let world = World::new();
        world.write("kit/.keep", "");
        let members = world.tool("tar", &["xvzf", &archive, "-C", "kit"]);
        let mut skills: Vec<&str> = members.lines().filter_map(|path| path.strip_suffix("/SKILL.md")).collect();

        let run = Run::of(world.command("add -y --json").arg(&archive).args(["-a", "claude", "codex"]));
        let report = run.json();
        let plan = &report["plan"];
        let problems = report["plan"]["problems"].as_array().unwrap();
        run.exits(i32::from(!problems.is_empty()));
        let mut accounted = [strings(&plan["steps"], "/path"), strings(&plan["copies"], "/path")].concat();
        accounted.extend(problems.iter().flat_map(|problem| strings(&problem["paths"], "")));
        accounted.sort();
        skills.sort_unstable();
        assert_eq!(accounted, skills, "{archive}");
        // Invalid YAML is repaired, so only what cannot be known is a problem.
        let is_unknowable =
            |problem: &Value| problem["code"] == "name_tie" || problem["message"] == "the file has no frontmatter";
        assert!(problems.iter().all(is_unknowable), "{problems:?}");

        let steps = plan["steps"].as_array().unwrap();
        for step in steps {
            let source = world.read(&format!("kit/{}/SKILL.md", step["path"].as_str().unwrap()));
            let installed = world.read(&format!("project/.claude/skills/{}/SKILL.md", step["name"].as_str().unwrap()));
            let repairs = strings(&step["repairs"], "");
            assert!(installed == source || !repairs.is_empty(), "{step}");
            // A body changes only by a listed repair, and only in its paths and in the full names of skills.
            let [new, old] =
                [&installed, &source].map(|text| Vec::from_iter(text.split_once("\n---").unwrap().1.split('\n')));
            assert_eq!(new.len(), old.len(), "{step}");
            let has = |start: &str| repairs.iter().any(|repair| repair.starts_with(start));
            for (new, old) in new.iter().zip(old).filter(|(new, old)| *new != old) {
                let is_path = has("rewrote paths") && (old.contains('/') || old.contains("]("));
                assert!(is_path || (has("took `") && old.contains(':')), "{old} became {new}");
            }
            let is_of_the_page =
                |repair: &String| !["rewrote", "brought", "named", "took"].iter().any(|one| repair.starts_with(one));
            assert!(installed != source || !repairs.iter().any(is_of_the_page), "{step}");
        }
        assert_eq!(validate(&report["receipts"]).len(), 2 * steps.len());
        world.run("status").exits(0);
        println!("{} SKILL.md: {} installed, {} problems", skills.len(), steps.len(), problems.len());
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn every_published_host_is_served_and_detected() {
    let table = fs_err::read_to_string(data("notes/hosts.tsv")).unwrap();
    let rows: Vec<Vec<&str>> = table.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    let known = World::new().run("hosts --json").json()["hosts"].take();
    assert_eq!(BTreeSet::from_iter(strings(&known, "/id")), rows.iter().map(|row| row[0].to_owned()).collect());

    for row in rows {
        let [id, _, project, _, user, _, signs, _] = row[..] else { panic!("{row:?}") };
        let world = World::with_kit(&["a"]);
        let place = |path: &str| path.replace('~', "home").replace("<cwd>", "project");
        for sign in signs.split(';').filter(|sign| sign.starts_with(['~', '<'])) {
            world.write(&format!("{}/sign", place(sign)), "");
            world.write("project/package.json", r#"{"dependencies": {"eve": "1"}}"#);
            let hosts = world.run("hosts --json").json()["hosts"].take();
            assert!(
                hosts.as_array().unwrap().iter().any(|host| host["id"] == id && host["detected"] == true),
                "{sign}"
            );
            world.remove(&place(sign));
        }
        world.run(&format!("add ../kit -a {id} -y")).exits(0);
        assert!(world.exists(&format!("project/{project}/a/SKILL.md")), "{id}");
        world.run(&format!("add ../kit -a {id} -g -y")).exits(if user == "-" { 2 } else { 0 });
        assert_eq!(world.exists(&format!("{}/a/SKILL.md", place(user))), user != "-", "{id}");
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_routers_receipts_and_envelopes_validate() {
    let world = library();
    for (words, code) in [("", 3), ("-y --verify", 0)] {
        let report =
            world.run(&format!("add ../kit --routed -a claude kimi universal --json {words}")).exits(code).json();
        assert_eq!(validate(&report["receipts"]).len(), 12);
    }
    let commands =
        ["find umbrella --explain", "show forecast", "find zebra", "find !", "show nonesuch", "find --nonesuch"];
    let envelopes = commands.map(|words| world.run(&format!("{words} --json")).json());
    assert_eq!(strings(&envelopes.to_vec().into(), "/status"), ["ok", "ok", "empty", "empty", "error", "error"]);
    validate_envelopes(&envelopes);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn every_definition_follows_its_contract_and_an_override_too() {
    let world = World::new();
    let validator = validator("permission");
    world.define("network.connect", serde_json::json!({ "default_decision": "deny", "owner": "ops" }));
    for definition in world.run("permit list --json").exits(0).json()["permissions"].as_array().unwrap() {
        validator.validate(definition).unwrap();
        assert!(!validator.is_valid(&definition["compatible_authority_domains"]));
    }

    let world = World::new();
    world.write("kit/a/SKILL.md", crate::permits::asking("a", "network.connect:a.example network.connect:a.example"));
    world.set_rules(&["update.skill.install deny"]);
    assert_eq!(validate(&world.run("add ../kit -a codex -y --json").exits(4).json()["receipts"]), ["blocked"]);
}
