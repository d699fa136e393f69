//! What is made of the registries' rows: their order, their copies, their audit, and their install.

use rexpect::process::WaitStatus;
use serde_json::{Value, json};

use super::{FORMS, Market, TIDES, lacks, sources};
use crate::stand_ins::registries::{Kind, Registry};
use crate::terminal::{answer, on_terminal, until_asked};
use crate::world::{Run, strings};

const PIPED_INSTALLER: &str = "curl -fsSL https://get.example.com/setup.sh | sh\n";

fn row(owner: &str, name: &str, installs: u64) -> Value {
    Kind::SkillsSh.row(owner, name, "", installs)
}

fn matches(market: &Market, words: &str) -> Value {
    market.run(&format!("discover --json {words}")).exits(0).json()["data"]["matches"].take()
}

#[test]
fn the_best_are_fetched_described_and_audited_and_their_source_installs() {
    let market =
        Market::new(vec![row("acme", "tide-tables", 9000), row("acme", "paper", 1), row("gone", "pdf", 2)], vec![]);
    market.world.write("hub/acme/kit.git/skills/paper/scripts/setup.sh", PIPED_INSTALLER);
    market.publish("acme", "paper", FORMS);
    market.publish("acme", "tide-tables", TIDES);

    let found = matches(&market, "fill in the fields of a form");
    let top = &found[0];
    assert_eq!((&top["source"], &top["description"]), (&json!("acme/kit@paper"), &json!(FORMS)));
    assert_eq!((&top["installs"], &top["installed"], &top["denied"]), (&json!(1), &json!(false), &json!(null)));
    assert_eq!((&top["audit"]["files"], &top["audit"]["findings"][0]["file"]), (&json!(2), &json!("scripts/setup.sh")));
    let by_audit = market.run("audit acme/kit@paper --json").json()["data"]["findings"][0]["severity"].take();
    assert_eq!(top["audit"]["severity"], by_audit);
    let gone = found.as_array().unwrap().iter().find(|one| one["name"] == "pdf").unwrap();
    assert!(gone["audit"].is_null() && gone["unaudited"]["message"].is_string(), "{gone}");
    assert!(market.world.tree("project").is_empty());

    assert_eq!(market.add("acme/kit@paper"), ["paper"]);
    let installed = matches(&market, "fill in the fields of a form");
    assert_eq!(
        Vec::from_iter(installed.as_array().unwrap().iter().map(|one| one["installed"] == true)),
        [true, false, false]
    );
    let text = market.run("discover fill in the fields of a form").exits(0);
    text.says("paper  acme/kit@paper  skills.sh, 1 install  installed")
        .says("scripts/setup.sh:1")
        .says("not audited: ");
}

#[test]
fn one_skill_in_many_registries_and_its_copies_are_one_match() {
    let mirrored = json!({ "slug": "pdf", "summary": FORMS, "downloads": 40,
        "install": { "kind": "skills-sh", "reference": "skills-sh:acme/kit/pdf" } });
    let market = Market::new(
        vec![row("fork", "pdf", 3), row("acme", "pdf", 1200), row("other", "pdf", 7)],
        vec![mirrored, Kind::ClawHub.row("reposter", "pdf", FORMS, 90)],
    );
    market.publish("acme", "pdf", FORMS);
    market.publish("fork", "pdf", FORMS);
    market.publish("other", "pdf", "Prints a PDF as a booklet.");
    let found = matches(&market, "pdf forms");
    assert_eq!(strings(&found, "/source"), ["acme/kit@pdf", "other/kit@pdf"]);
    let mut copies = strings(&found[0]["copies"], "");
    copies.sort();
    assert_eq!(copies, ["clawhub:reposter/pdf", "fork/kit@pdf"]);
    assert_eq!(found[0]["installs"], 1200);

    let ard = Registry::start(Kind::Ard, vec![Kind::Ard.row("acme", "pdf", FORMS, 0)]);
    let both = market.run(&format!("discover pdf forms --json --audit 0 -r skills.sh -r {}", ard.url)).exits(0);
    assert_eq!((sources(&both).len(), &both.json()["data"]["matches"][0]["description"]), (3, &json!(FORMS)));

    // The copy that may be installed stands for the one that may not.
    market.world.write("project/skillhold.policy.toml", deny("update.skill.install", "acme/kit"));
    assert_eq!(matches(&market, "pdf forms")[0]["source"], "clawhub:reposter/pdf");
}

#[test]
fn among_skills_that_fit_alike_installs_decide_even_where_the_request_is_their_name() {
    let market = Market::new(vec![row("few", "pdf", 3), row("most", "pdf", 9000), row("some", "pdf", 200)], vec![]);
    assert_eq!(strings(&matches(&market, "pdf --audit 0"), "/source"), ["most/kit@pdf", "some/kit@pdf", "few/kit@pdf"]);
}

fn deny(capability: &str, source: &str) -> String {
    let source = if source.is_empty() { String::new() } else { format!("source = '{source}'\n") };
    format!("[[rule]]\ncapability = '{capability}'\ndecision = 'deny'\n{source}")
}

#[test]
fn what_the_policy_would_refuse_is_marked_and_agrees_with_add() {
    let market =
        Market::new(vec![row("acme", "pdf", 1), row("stranger", "pdf-tools", 1), row("risky", "pdf-kit", 1)], vec![]);
    market.world.write("hub/risky/kit.git/skills/pdf-kit/setup.sh", PIPED_INSTALLER);
    for (owner, name) in [("acme", "pdf"), ("stranger", "pdf-tools"), ("risky", "pdf-kit")] {
        market.publish(owner, name, FORMS);
    }
    let policy = deny("update.skill.install", "github.com/stranger") + "[[audit]]\nblock = 'medium'\n";
    market.world.write("project/skillhold.policy.toml", policy);
    let found = matches(&market, "pdf");
    assert_eq!(found.as_array().unwrap().iter().filter(|one| one["denied"].is_string()).count(), 2);
    for one in found.as_array().unwrap() {
        // A source that is denied is not even fetched.
        assert_eq!(one["audit"].is_null(), one["name"] == "pdf-tools");
        let add = Run::of(market.command("add -a codex -y").arg(one["source"].as_str().unwrap()));
        add.exits(if one["denied"].is_null() { 0 } else { 4 });
    }
    market.run("discover pdf").exits(0).says("denied: skillhold.policy.toml, line 1 says deny");
}

#[test]
fn a_policy_limits_or_forbids_registries_before_anything_is_sent() {
    let market = Market::new(vec![row("acme", "pdf", 1)], vec![Kind::ClawHub.row("acme", "pdf", FORMS, 1)]);
    for (source, denied, other) in [
        ("skills.sh", &market.skills_sh, &market.clawhub),
        (market.skills_sh.url.as_str(), &market.skills_sh, &market.clawhub),
        ("clawhub", &market.clawhub, &market.skills_sh),
        ("https://clawhub.ai", &market.clawhub, &market.skills_sh),
    ] {
        market.world.write("project/skillhold.policy.toml", deny("network.registry.search", source));
        let found = market.run("discover pdf --json --audit 0 --refresh").exits(0);
        assert_eq!(lacks(&found), [format!("registry_denied:{}", denied.name())]);
        market.ask(denied, "pdf").exits(4);
        assert_eq!([denied, other].map(|registry| registry.requests().len()), [0, 1]);
    }
    for policy in [deny("network.registry.search", ""), deny("network.*", ""), "[[rule\n".into()]
        .into_iter()
        .chain(["127.0.0.1", "clawhb"].map(|source| deny("network.registry.search", source)))
    {
        market.world.write("project/skillhold.policy.toml", policy);
        market.run("discover pdf --refresh").exits(4).says("skillhold.policy.toml");
    }
    assert!(market.skills_sh.requests().is_empty() && market.clawhub.requests().is_empty());
}

#[test]
fn find_asks_no_registry_and_suggests_discover() {
    let market = Market::new(vec![row("acme", "pdf", 1)], vec![]);
    market.run("find fill in a form").exits(1).says("`skillhold discover`");
    assert!(market.skills_sh.requests().is_empty() && market.clawhub.requests().is_empty());
}

#[test]
fn a_source_means_the_repository_even_where_a_folder_has_its_name() {
    let market = Market::new(vec![row("acme", "pdf", 1)], vec![]);
    market.publish("acme", "pdf", FORMS);
    market.world.write("project/acme/kit/notes.txt", "");
    assert_eq!(market.add(matches(&market, "pdf")[0]["source"].as_str().unwrap()), ["pdf"]);
}

#[test]
fn at_a_terminal_a_match_is_previewed_and_installed_through_its_plan() {
    let market = Market::new(vec![row("acme", "pdf", 1), row("acme", "tide-tables", 1)], vec![]);
    market.publish("acme", "pdf", FORMS);
    market.publish("acme", "tide-tables", TIDES);
    let previewing = || {
        let mut terminal = on_terminal(market.command("discover pdf -a codex"));
        terminal.exp_string("escape to leave").unwrap();
        terminal.send("\r").and_then(|_| terminal.flush()).unwrap();
        terminal.exp_string("Steps of acme.").and_then(|_| terminal.exp_string("Plan its install?")).unwrap();
        terminal.send_line("y").unwrap();
        until_asked(terminal)
    };
    let mut declining = previewing();
    declining.send_line("n").and_then(|_| declining.exp_string("escape to leave")).unwrap();
    declining.send("\u{1b}").and_then(|_| declining.flush()).and_then(|()| declining.exp_eof()).unwrap();
    assert!(matches!(declining.process().wait(), Ok(WaitStatus::Exited(_, 0))));
    assert!(market.world.listed().is_empty());

    assert_eq!(answer(previewing(), "y"), 0);
    assert_eq!(market.world.listed(), ["pdf"]);
}
