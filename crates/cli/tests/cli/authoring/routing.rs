//! Installing a bundle, finding its cards, and following its capabilities as they change.

use serde_json::{Value, json};

use super::LIST;
use crate::serve::Session;
use crate::world::{World, skill, strings};

const REQUEST: &str = "revert the release or debug the errors after a deploy";
pub(crate) const CHANGES: [&str; 5] = [
    "revise incident-review --slug postmortem",
    "merge hand-over-a-shift write-a-runbook --into pass-it-on",
    "split pass-it-on --into handover runbook",
    "deprecate prune-alerts",
    "deprecate status-update --by triage-a-page",
];

fn matches(world: &World, request: &str) -> Vec<String> {
    let data = world.run(&format!("find --json --limit 50 {request}")).json()["data"].take();
    strings(if data["nearest"].is_null() { &data["matches"] } else { &data["nearest"] }, "/name")
}

fn shown(world: &World, name: &str) -> Value {
    world.run(&format!("show {name} --json")).exits(0).json()
}

#[test]
fn a_bundle_and_each_of_its_builds_give_the_same_card() {
    let mut answers = Vec::new();
    for source in
        ["../kit --routed", "../kit/verified.yaml", "../single", "../pack --routed", "../pack -s on-call", "../both"]
    {
        let world = World::with_bundle();
        world.step(&["build --shape single --out ../single", "build --out ../pack"]);
        world.tool("cp", &["-a", "pack", "both"]);
        world.tool("cp", &["-a", "kit", "both/bundle"]);
        world.run(&format!("add {source} -a claude -y")).exits(0);
        world.run("status").exits(0);
        let answer = world.run(&format!("find --json {REQUEST}")).exits(0).json();
        let top = &answer["data"]["matches"][0];
        assert_eq!(
            (&top["name"], &top["skill"], &top["also_read"]),
            (&"roll-back-first".into(), &"on-call".into(), &json!(["status-update"]))
        );
        let evidence = answer["provenance"].as_array().unwrap().iter().find(|one| one["source"] == "handbook").unwrap();
        assert_eq!(strings(&evidence["ids"], "")[..3], ["cap.on-call.roll-back-first", "v1", "Stop the harm first"]);
        assert_eq!(shown(&world, "roll-back-first")["data"]["content"], world.read("kit/cards/roll-back-first.md"));
        answers.push((answer["data"]["searched"].clone(), matches(&world, "postmortem")));
        world.run("eval --min-hit1 0.9").exits(0);
    }
    assert!(answers.iter().all(|answer| *answer == (7.into(), vec!["incident-review".into()])), "{answers:?}");
}

#[test]
fn every_old_name_keeps_working_and_what_is_retired_is_not_offered() {
    for flags in ["--routed", "-a claude"] {
        let world = World::with_bundle();
        world.step(&CHANGES);
        world.edit(LIST, "slug: roll-back-first", "supersedes: [cap.older.revert]\n    slug: roll-back-first");
        world.run(&format!("add ../kit {flags} -y")).exits(0);
        for (name, now, basis) in [
            ("incident-review", "postmortem", "SINGLE_HOP"),
            ("cap.on-call.incident-review", "postmortem", "SINGLE_HOP"),
            ("status-update", "triage-a-page", "COMPLETE_CHAIN"),
            ("cap.older.revert", "roll-back-first", "COMPLETE_CHAIN"),
        ] {
            let answer = shown(&world, name);
            assert_eq!([&answer["data"]["name"], &answer["confidence"]["basis"]], [now, basis]);
        }
        let split = shown(&world, "cap.on-call.write-a-runbook");
        assert_eq!(
            (strings(&split["data"]["parts"], "/name"), &split["confidence"]["signals"]["hops"]),
            (vec!["handover".into(), "runbook".into()], &3.into())
        );
        world.run("show prune-alerts").exits(0).says("# Prune the alerts").says("is deprecated");
        assert!(
            !matches(&world, "prune noisy alerts, status update, shift").iter().any(|name| [
                "prune-alerts",
                "status-update",
                "pass-it-on"
            ]
            .contains(&&**name))
        );

        let mut session = Session::initialized(&world);
        let mut load = |name| {
            session.call("load_skill", json!({ "name": name }))["content"][0]["text"].as_str().unwrap().to_owned()
        };
        assert!(
            load("hand-over-a-shift").contains("- handover: ")
                && load("cap.older.revert").contains("also gives: triage-a-page")
        );
    }
}

#[test]
fn a_promoted_skill_alone_knows_its_old_names_and_says_what_it_lacks() {
    let world = World::with_bundle();
    world.step(&["split write-a-runbook --into draft rehearse", "promote draft --gate intent,contract,run,reuse"]);
    world.run("add ../kit -s write-a-runbook --routed -y").exits(2).says("now has it in draft, on-call");
    world.step(&["revise draft --slug drafting", "revise drafting --slug draft"]);
    world.run("add ../kit -s drafting --routed -y").exits(0);
    let answer = shown(&world, "write-a-runbook");
    assert_eq!(
        [&answer["data"]["name"], &answer["confidence"]["basis"], &answer["confidence"]["degradation"][0]],
        ["draft", "PARTIAL_CHAIN", "missing_successor"]
    );
}

#[test]
fn a_card_whose_slug_another_has_goes_by_its_id_and_importance_breaks_a_tie() {
    let world = World::with_bundle();
    world.copy("kit", "other");
    world.write(
        "other/verified.yaml",
        world.read(LIST).replace("on-call", "pager").replace("importance: medium", "importance: high"),
    );
    world.write("plain/status-update/SKILL.md", skill("status-update"));
    ["../kit -s on-call", "../other -s pager", "../plain"]
        .iter()
        .for_each(|source| _ = world.run(&format!("add {source} --routed -y")).exits(0));
    assert_eq!(matches(&world, "fatigue"), ["cap.pager.prune-alerts", "cap.on-call.prune-alerts"]);
    world.run("show prune-alerts").exits(2).says("cap.pager.prune-alerts");
    assert_eq!(shown(&world, "status-update")["data"]["content"], skill("status-update"));
    assert_eq!(shown(&world, "cap.pager.roll-back-first")["data"]["also_read"], json!(["cap.pager.status-update"]));
}

#[test]
fn update_follows_renames_merges_and_splits_and_undo_takes_them_back() {
    for source in ["kit", "dist"] {
        let world = World::with_bundle();
        let publish = || {
            world.step(&["build --out ../dist"]);
            world.commit(source)
        };
        publish();
        world.run(&format!("add {} -s incident-review write-a-runbook -a claude codex -y", world.url(source))).exits(0);
        let before = world.tree("project");
        world.step(&CHANGES);
        world.step(&["promote runbook --gate intent,contract,run,eval"]);
        publish();
        world.run("outdated").exits(1).says("now has it in postmortem");
        world.run("update -y").exits(0).says("now has it in on-call, runbook");
        assert_eq!(world.listed(), ["on-call", "postmortem", "runbook"]);
        assert!(
            world.exists("project/.claude/skills/postmortem/SKILL.md")
                && !world.exists("project/.claude/skills/incident-review")
        );
        world.run("update -y").exits(0).says("Nothing to do");

        world.tool("mkdir", &["clone"]);
        world.tool("cp", &["project/skillhold.toml", "project/skillhold.lock", "clone"]);
        world.teammate("sync --locked -y").exits(0);
        assert_eq!(world.tree("clone"), world.tree("project"));
        world.run("undo -y").exits(0);
        assert_eq!(world.tree("project"), before);
    }
}

#[test]
fn a_skill_that_its_bundle_has_renamed_or_deprecated_is_outdated_and_no_error() {
    let world = World::with_bundle();
    world.run("add ../kit -s incident-review write-a-runbook -a claude -y").exits(0);
    world.step(&["revise incident-review --slug postmortem", "deprecate write-a-runbook"]);

    let told = world.run("outdated").exits(1).says("now has it in postmortem").says("has deprecated it");
    assert_eq!(told.stderr, "");
    let found = world.run("outdated --json").exits(1).json();
    let successors = Vec::from_iter(found["skills"].as_array().unwrap().iter().map(|skill| &skill["successors"]));
    assert_eq!((successors, &found["problems"]), (vec![&json!(["postmortem"]), &json!([])], &json!([])));

    world.run("diff --upstream incident-review").exits(0).says("+name: postmortem");
    world.run("diff --upstream write-a-runbook").exits(0).says("-name: write-a-runbook");
}

#[test]
fn an_old_skill_stays_if_it_was_edited_or_its_heir_cannot_come() {
    let world = World::with_bundle();
    world.run("add ../kit -a claude -y").exits(0);
    world.step(&["revise incident-review --slug postmortem", "revise write-a-runbook --slug runbook"]);
    world.edit("project/.claude/skills/incident-review/SKILL.md", "blame", "fault");
    world.write("project/.claude/skills/runbook/SKILL.md", skill("runbook"));
    world.run("update -y").exits(1).says("its files stay").says("it stays, since `runbook` cannot take its place");
    assert_eq!(world.listed(), ["on-call", "postmortem", "write-a-runbook"]);
    assert!(world.read("project/.claude/skills/incident-review/SKILL.md").contains("fault"));
}

#[test]
fn a_compiled_skill_with_no_folder_still_has_its_description_and_its_tests() {
    let world = World::with_bundle();
    world.run("add ../kit -s incident-review --routed -a claude openai-compatible -y").exits(0);
    assert_ne!(world.run("list --json").json()["skills"][0]["description"], "");
    let verify = "verify incident-review -a openai-compatible --live --model m --dry-run --json";
    let found = world.run(&format!("{verify} --base-url http://127.0.0.1:9")).exits(0).json();
    assert_ne!(found["cost"]["prompts"], 0);
}

#[test]
fn a_bundle_that_cannot_be_compiled_is_refused_with_its_file_and_line() {
    let world = World::with_bundle();
    world.edit(LIST, "also_read: [status-update]", "also_read: [nothing]");
    world.tool("mkdir", &["repo"]);
    world.copy("kit", "repo/bundle");
    world.run("add ../repo -a claude -y").exits(2).says("bundle/verified.yaml, line 62: `also_read` names `nothing`");
}

#[test]
fn a_skill_from_cangjies_own_compiler_is_routed_by_its_cards() {
    let world = World::new();
    world.write(
        "kit/SKILL.md",
        skill("chess").replace("\n---\n\n", "\nmetadata:\n  cangjie.bundle-id: bundle.chess\n---\n\n"),
    );
    let rows = "| id | 标题 | 重要度 | 意图 | 关键词 | 卡 |\n|---|---|---|---|---|---|\n\
                | cap.chess.end | 残局 | high | 怎样赢；endgame | 王、兵 | capabilities/end.md |\n";
    world.write("kit/references/capability-index.md", rows);
    world.write("kit/references/capabilities/end.md", "Use the king.");
    world.run("add ../kit --routed -y").exits(0);
    assert_eq!(matches(&world, "endgame"), ["end"]);
    assert_eq!(world.run("show cap.chess.end").exits(0).stdout, "Use the king.");
}

#[test]
fn an_heir_that_is_installed_already_gains_the_hosts_and_a_bundle_is_updated_whole() {
    let world = World::with_bundle();
    world.run("add ../kit -s on-call -a claude -y").exits(0);
    world.run("add ../kit -s incident-review -a codex -y").exits(0);
    world.step(&["deprecate incident-review --by status-update"]);
    world.run("update on-call -y").exits(0);
    assert_eq!(world.listed(), ["on-call"]);
    assert!(world.exists("project/.agents/skills/on-call/SKILL.md") && world.exists("project/.claude/skills/on-call"));
}
