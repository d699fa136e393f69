//! What the policy does to a plan, and what a plan says of permissions.

use serde_json::json;

use super::asking;
use crate::find::routed_library;
use crate::serve::Session;
use crate::world::{World, skill, strings};

#[test]
fn a_denied_source_is_blocked_however_it_is_spelt_and_the_rest_goes_ahead() {
    let world = World::with_kit(&["a", "b"]);
    world.commit("kit");
    world.link("alias", "kit");
    world.set_rules(&["update.skill.install deny source=~/../kit"]);
    for source in ["../kit", "../alias/skills/a", &world.url("kit")] {
        let report = world
            .run(&format!("add {source} -s a -a codex -y --json"))
            .exits(4)
            .says("source that the policy allows")
            .json();
        assert_eq!(
            (strings(&report["receipts"], "/final_status"), &report["error"]["code"]),
            (vec!["blocked".into()], &json!("denied"))
        );
    }
    world.run("add ../kit -a codex --dry-run").exits(4);
    assert!(world.tree("project").is_empty());
    assert_eq!(world.logged("--decision deny").len(), 3);

    world.set_rules(&["update.skill.install deny skill=a"]);
    world.run("add ../kit -a codex -y").exits(4).says("Install 1 skill");
    assert_eq!(world.listed(), ["b"]);
}

#[test]
fn only_listed_sources_are_allowed_once_the_default_is_deny() {
    let world = World::with_kit(&["a"]);
    world.write("other/b/SKILL.md", skill("b"));
    world.define("update.skill.install", json!({ "default_decision": "deny" }));
    world.set_rules(&["update.skill.install audit scope=~/../kit"]);
    world.run("add ../other -a codex -y").exits(4);
    world.run("add ../kit -a codex -y").exits(0);
    assert_eq!(strings(&world.logged("").into(), "/decision"), ["deny", "allow"]);

    world.set_rules(&["update.skill.install prompt"]);
    world.run("add ../other -a codex").exits(3).says("--yes");
    world.run("add ../other -a codex -y").exits(0);
}

#[test]
fn a_skill_that_is_denied_later_is_not_served_nor_brought_back_and_can_be_removed() {
    let world = routed_library();
    world.set_rules(&["* deny skill=forecast"]);
    world.run("show forecast").exits(4).says("policy.toml, line 1 says deny");
    assert!(!world.run("find umbrella --json").exits(1).stdout.contains("forecast"));
    let listed = Session::initialized(&world).ask("resources/list", json!({})).to_string();
    assert!(listed.contains("pdf-tools") && !listed.contains("forecast"));
    world.run("show pdf-tools").exits(0);
    world.run("sync").exits(0);
    world.run("disable forecast -y").exits(0);
    world.run("enable forecast -y").exits(4);
    world.run("undo -y").exits(4);
    world.run("remove forecast -y").exits(0);
}

#[test]
fn each_attempt_to_load_a_denied_skill_is_logged_and_a_search_is_not() {
    let world = routed_library();
    world.set_rules(&["* deny skill=forecast"]);
    let mut agent = Session::initialized(&world);
    agent.search("umbrella");
    agent.ask("resources/list", json!({}));
    let refusals = || world.logged("--decision deny -s forecast").len();
    assert_eq!(refusals(), 0);
    world.run("show forecast").exits(4);
    agent.call("load_skill", json!({ "name": "forecast" }));
    agent.ask("resources/read", json!({ "uri": "skill://forecast/SKILL.md" }));
    assert_eq!(refusals(), 3);
}

#[test]
fn an_archive_is_not_unpacked_where_that_is_denied() {
    let world = World::with_kit(&["a"]);
    world.tool("tar", &["czf", "kit.tgz", "kit"]);
    let server = world.serve(".");
    world.set_rules(&["parser.archive.unpack deny"]);
    for source in ["../kit.tgz".to_owned(), format!("{}/kit.tgz", server.url)] {
        world.run(&format!("add {source} --list")).exits(4).says("parser.archive.unpack is denied");
        world.run(&format!("add {source} -a codex -y")).exits(4);
    }
    assert!(world.tree("project").is_empty());
    world.set_rules(&[&format!("parser.archive.unpack deny source={}", server.url)]);
    world.run(&format!("add {}/kit.tgz -a codex -y", server.url)).exits(4);
    world.run("add ../kit.tgz -a codex -y").exits(0);
}

#[test]
fn a_plan_shows_what_a_skill_asks_for_and_an_update_what_is_new() {
    let world = World::new();
    world.write("kit/a/SKILL.md", asking("a", "network.connect:a.example camera.use"));
    world
        .run("add ../kit -a codex --dry-run")
        .says("asks: a: network.connect:a.example")
        .says("nothing enforces a permission `camera.use`");
    let receipt = world.run("add ../kit -a codex -y --json").exits(0).json()["receipts"][0].take();
    assert_eq!(
        receipt["plan"]["required_permissions"],
        json!(["update.skill.install", "network.connect:a.example", "camera.use"])
    );
    world.set_rules(&["policy.grant.change allow"]);
    world.run("permit grant a").exits(0);
    assert_eq!(world.verdict("network.connect:a.example"), "allow");

    world.write("kit/a/SKILL.md", asking("a", "network.connect:a.example identity.env.read:KEY"));
    let step = world.run("update --dry-run --json").json()["plan"]["steps"][0].take();
    assert_eq!(step["new_permissions"], json!(["identity.env.read:KEY"]));
    world.run("update -y").exits(0).says("newly asks: a: identity.env.read:KEY\n").says("do not carry over");
    assert_eq!(world.verdict("network.connect:a.example"), "consent");
}

#[test]
fn a_cloned_lock_cannot_borrow_the_trust_of_a_source() {
    let world = World::with_kit(&["a"]);
    world.write("other/skills/a/SKILL.md", skill("a") + "Something else.\n");
    let trust = super::rule(&format!("filesystem.project.write allow source={}", world.path("kit").display()));
    world.write("their-home/.config/skillhold/policy.toml", trust);
    for (source, exit) in [("other", 1), ("kit", 0)] {
        world.run(&format!("add ../{source} -a codex -y --replace")).exits(0);
        world.copy("project", "clone");
        for file in ["clone/skillhold.toml", "clone/skillhold.lock"] {
            world.write(file, world.read(file).replace("../other", "../kit"));
        }
        world.teammate("sync -y").exits(0);
        let explained = world.teammate("permit explain a filesystem.project.write").exits(exit);
        assert_eq!(explained.stdout.contains("only the lock says"), exit == 1);
    }
}

#[test]
fn a_rule_takes_a_pattern_of_names_and_refuses_a_list() {
    let world = World::with_kit(&["acme-pdf", "other"]);
    world.set_rules(&["update.skill.install deny skill=acme-*"]);
    world.run("add ../kit -a claude -y").exits(4);
    assert_eq!(world.listed(), ["other"]);
    world.set_rules(&["update.skill.install deny skill=acme-pdf,other"]);
    world.run("add ../kit -a claude -y").exits(4).says("neither a skill's name nor a pattern");
}
