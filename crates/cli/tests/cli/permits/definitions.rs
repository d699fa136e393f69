//! Each field of a definition decides something, and so does each of Skillhold's own permissions.

use std::collections::BTreeSet;

use serde_json::json;

use super::{POLICY, rule};
use crate::find::routed_library;
use crate::serve::Session;
use crate::stand_ins::model::{Model, Script};
use crate::targets::adapter;
use crate::terminal::{answer, at_terminal};
use crate::world::{Run, World, strings};

#[test]
fn the_built_in_permissions_cover_every_class() {
    let listed = World::new().run("permit list --json").exits(0).json();
    assert_eq!(BTreeSet::from_iter(strings(&listed["permissions"], "/class")).len(), 13);
}

#[test]
fn an_override_changes_the_default_the_consent_the_domains_and_the_remedy() {
    let world = World::installed(&["a"]);
    assert_eq!(world.verdict("filesystem.project.write"), "consent");
    world.define("filesystem.project.write", json!({ "default_decision": "allow" }));
    assert_eq!(world.verdict("filesystem.project.write"), "consent");
    world.define("filesystem.project.write", json!({ "requires_user_consent": false }));
    assert_eq!(world.verdict("filesystem.project.write"), "prompt");
    let loose = json!({ "default_decision": "allow", "requires_user_consent": false, "remediation": "Ask Operations",
                        "compatible_authority_domains": ["sandbox"], "owner": "ops" });
    world.define("filesystem.project.write", loose);
    assert_eq!(world.verdict("filesystem.project.write"), "allow");
    Run::of(world.command("permit explain a filesystem.project.write").env("CI", "true"))
        .exits(1)
        .says("domain `ci`")
        .says("Ask Operations");
    assert_eq!(world.run("permit list --json").json()["permissions"][1]["owner"], "ops");
}

#[test]
fn a_definition_that_nothing_enforces_or_a_broken_file_denies_everything() {
    let faults = [
        (json!({ "capability": "network.sniff" }), "nothing enforces a permission `network.sniff`"),
        (json!({ "class": "ipc" }), "class `network`"),
        (json!({ "compatible_authority_domains": ["cloud"] }), "cloud"),
        (json!({ "requires_user_consnet": true }), "looks mistyped"),
        (json!({ "schema_version": "2" }), "schema_version"),
    ];
    let world = World::with_kit(&["a"]);
    for (keys, cause) in faults {
        world.define("network.connect", keys);
        world.run("permit list").exits(2).says("network.connect.json").says(cause);
        world.run("add ../kit -a codex -y").exits(4).says(cause);
    }
    world.remove("home/.config/skillhold/permissions");
    world.write(POLICY, "[[rule]]\ncapability: network.connect\n");
    world.run("add ../kit -a codex -y").exits(4).says("policy.toml, line 2");
    world.run("doctor -a goose").exits(1).says("Everything is denied");
    world.remove(POLICY);
    world.link(POLICY, "gone");
    world.run("add ../kit -a codex -y").exits(4);
    assert!(world.tree("project").is_empty());
}

#[test]
fn a_project_can_only_tighten() {
    let world = World::installed(&["a"]);
    let loose = ["filesystem.project.write allow", "filesystem.home.read prompt", "identity.secrets.read audit"];
    for file in ["skillhold.policy.toml", "policy.toml"] {
        world.write(&format!("project/{file}"), String::from_iter(loose.map(rule)));
    }
    assert_eq!(loose.map(|words| world.verdict(words.split(' ').next().unwrap())), ["consent", "deny", "consent"]);
    world.run("permit list").exits(0).says("ignored, since a project can only tighten");

    world.set_rules(&["network.connect allow"]);
    world.write(
        "project/skillhold.policy.toml",
        rule("network.connect deny scope=*.example.com") + &rule("network.connect prompt scope=b.test"),
    );
    assert_eq!(
        ["a.example.com", "b.test", "c.test"].map(|host| world.verdict(&format!("network.connect:{host}"))),
        ["deny", "consent", "allow"]
    );

    world.git("project", "init -q");
    world.write("project/inner/skillhold.toml", "");
    world.run("add ../kit -g -a codex -y").exits(0);
    world.run("-C inner permit explain a network.connect:a.example.com").exits(1).says("line 1 says deny");
}

#[test]
fn requests_are_kept_only_by_the_users_rule_and_can_be_forgotten() {
    let world = routed_library();
    let mut session = Session::initialized(&world);
    let is_stored = |words: &str| world.tree("home/.local").values().any(|file| format!("{file:?}").contains(words));
    world.write("project/skillhold.policy.toml", rule("telemetry.usage.record allow"));
    world.run("find umbrella first -y").exits(0);
    session.call("find_skill", json!({ "request": "umbrella first" }));
    session.settle();
    assert!(!is_stored("umbrella first"));

    world.set_rules(&["telemetry.usage.record allow"]);
    session.call("find_skill", json!({ "request": "umbrella second" }));
    session.settle();
    world.write("batch", r#"{"query": "umbrella third"}"#);
    world.run("find --batch ../batch").exits(0);
    let kept = world.run("usage --json").exits(0).json()["requests"].take();
    assert_eq!(
        (strings(&kept, "/request"), strings(&kept, "/top")),
        (vec!["umbrella second".into()], vec!["forecast".into()])
    );
    assert!(is_stored("umbrella second"));
    world.run("usage --forget").exits(0).says("Forgot 3 events");
    assert!(!is_stored("umbrella second"));
}

#[test]
fn the_model_is_called_only_as_the_policy_says() {
    let model = Model::start(Script::Behaves);
    let (world, live) = adapter(&model);
    world.set_rules(&["ai.model.call deny"]);
    world.run(&format!("{live} -y")).exits(4).says("ai.model.call is denied").says("asks no model");
    world.set_rules(&[]);
    world.define("ai.model.call", json!({ "requires_user_consent": true }));
    world.run(&format!("{live} -y")).exits(4).says("only a person can answer");
    assert_eq!(model.requests(), 0);

    let mut terminal = at_terminal(&world, &format!("{live} -y"));
    terminal.exp_string("Send them?").unwrap();
    assert_eq!((answer(terminal, "y"), model.requests()), (0, 3));
    world.set_rules(&["ai.model.call allow"]);
    world.run(&live).exits(0);
    assert_eq!(model.requests(), 6);
}
