//! From a text or from plain skills to a bundle, and from that to its build.

use super::LIST;
use crate::manual::in_repository;
use crate::world::{World, skill, strings};

#[test]
fn both_shapes_build_to_the_same_bytes_anywhere_and_pass_their_check() {
    let world = World::with_bundle();
    let other = World::with_bundle();
    for (shape, skills) in [("single", &["on-call"][..]), ("pack", &["incident-review", "on-call", "write-a-runbook"])]
    {
        let built = world.run(&format!("bundle build ../kit --out {shape} --shape {shape} --json")).exits(0).json();
        assert_eq!(strings(&built["skills"], "/name"), skills);
        other.run(&format!("-C ../kit bundle build --out ../elsewhere/{shape} --shape {shape}")).exits(0);
        assert_eq!(world.tree(&format!("project/{shape}")), other.tree(&format!("elsewhere/{shape}")));
        world.run(&format!("check {shape} --strict")).exits(0);
        let card = world.read(&format!("project/{shape}/on-call/references/capabilities/status-update.md"));
        assert_eq!(card, world.read("kit/cards/status-update.md"));
    }
    world
        .run("bundle build ../kit --out pack")
        .exits(0)
        .says("recommends pack: 2 of 7 passed the gate")
        .says("Nothing to write");
    let destinations: serde_json::Value = world.read("project/pack/capability-destinations.json").parse().unwrap();
    assert_eq!(strings(&destinations["capabilities"], "/destination").iter().filter(|one| *one == "router").count(), 5);
    insta::assert_snapshot!(
        world.read("project/pack/on-call/SKILL.md") + &world.read("project/pack/incident-review/SKILL.md")
    );

    world.step(&["demote incident-review", "demote write-a-runbook"]);
    world.run("bundle build ../kit --out pack").exits(0).says("recommends single: no capability is promoted");
    assert_eq!(
        Vec::from_iter(world.tree("project/pack").into_keys().filter(|path| !path.contains('/'))),
        [".skillhold-build.json", "on-call"]
    );
}

#[test]
fn a_hand_edit_to_the_output_is_never_overwritten_unasked() {
    let world = World::with_bundle();
    world.write("project/dist/mine/SKILL.md", skill("mine"));
    world.write("project/dist/on-call/notes.txt", "mine");
    let build = "bundle build ../kit --out dist";
    world.run(build).exits(2).says("on-call/notes.txt, which no build of this bundle wrote");
    world.remove("project/dist/on-call");
    world.run(build).exits(0);

    world.edit("project/dist/write-a-runbook/SKILL.md", "tired", "weary");
    world.write("project/dist/on-call/references/extra.md", "mine");
    world.step(&["revise write-a-runbook --slug runbook"]);
    let edited = world.tree("project");
    world.run(build).exits(1).says("on-call/references/extra.md, write-a-runbook/SKILL.md");
    assert_eq!(world.tree("project"), edited);
    world.run(&format!("{build} --replace")).exits(0).says("displaces");
    assert!(!world.exists("project/dist/write-a-runbook") && world.exists("project/dist/mine"));
    world.run("undo -y").exits(0);
    assert_eq!(world.tree("project"), edited);
}

#[test]
fn a_change_needs_a_revision_also_where_only_the_output_remembers_the_last_build() {
    let world = World::with_bundle();
    world.run("bundle build ../kit --out dist").exits(0);
    world.edit("kit/cards/prune-alerts.md", "once a month", "weekly");
    world.run("bundle check ../kit").exits(1).says("../kit/verified.yaml:143: error: `prune-alerts` has changed");
    let last = world.read("kit/last-build.json");
    world.remove("kit/last-build.json");
    world.run("bundle build ../kit --out dist").exits(1).says("Nothing was built");
    world.write("kit/last-build.json", last);
    let revised = world.run("bundle revise ../kit --changed --json").exits(0).json();
    assert_eq!(strings(&revised["capabilities"], "/slug"), ["prune-alerts"]);
    world.run("bundle build ../kit --out dist").exits(0);
}

#[test]
fn the_examples_chunks_are_those_of_its_source_and_a_new_version_lists_what_to_revisit() {
    let world = World::with_bundle();
    world.copy(in_repository("examples/bundles/on-call-handbook.md").to_str().unwrap(), "project/handbook.md");
    world
        .run("bundle ingest ../kit handbook.md")
        .exits(0)
        .says("handbook v1: 8 chunks, as before")
        .says("Nothing to write");
    let chunks = world.run("bundle chunks ../kit --json").exits(0).json()["chunks"].take();
    assert_eq!(
        (&chunks[3]["cited_by"][0], &chunks[3]["location"]),
        (&"status-update".into(), &"On Call in a Small Team > Telling people, lines 23-25".into())
    );
    world
        .run(&format!("bundle chunks ../kit {}", chunks[3]["id"].as_str().unwrap()))
        .exits(0)
        .says("Silence is read as ignorance.");

    world.edit("project/handbook.md", "## When the pager", "## Preface\n\nSleep.\n\n## When the pager");
    world.edit("project/handbook.md", "within an hour", "within a day");
    let ingested = world.run("bundle ingest ../kit handbook.md --json").exits(0).json();
    assert_eq!(
        (&ingested["sources"][0]["version_id"], strings(&ingested["revisit"], "")),
        (&"v2".into(), vec!["cap.on-call.roll-back-first".into()])
    );
    world.run("bundle check ../kit").exits(0).says("revisit: cap.on-call.roll-back-first");
    world.run("bundle ingest ../kit gone.md").exits(2).says("gone.md: there is no such file");
}

#[test]
fn a_new_bundle_builds_in_either_language() {
    let world = World::new();
    world.run("bundle new My_Notes --title Notes").exits(0);
    world.run("bundle new zh/.cangjie/capabilities --title 厨房笔记").exits(0);
    for folder in ["My_Notes", "zh"] {
        world.run(&format!("bundle build {folder} --out dist --strict")).exits(0);
    }
    assert!(world.read("project/dist/zh/SKILL.md").contains("该读哪张卡") && world.exists("project/dist/my-notes"));
    world.run("bundle new My_Notes").exits(2).says("a bundle already");
    world.run("bundle check dist").exits(2).says("there is no verified.yaml");
}

#[test]
fn plain_skills_become_capabilities_and_keep_their_files_and_their_users() {
    let world = World::with_kit(&["brew-tea", "天气"]);
    let body = "See [tea](../brew-tea/SKILL.md) and [notes](references/notes.md), then run `scripts/go.sh`.";
    world.write("kit/skills/bake/SKILL.md", skill("bake").replace("middle", body));
    ["references/notes.md", "scripts/go.sh"]
        .iter()
        .for_each(|path| world.write(&format!("kit/skills/bake/{path}"), path));
    world.write("kit/skills/bake/eval_queries.json", r#"[{"query": "bake", "should_trigger": true}]"#);
    world.run("add ../kit --routed -a claude -y").exits(0);

    world.run("bundle new ../kit/cooking --from ../kit/skills").exits(0).says("errors to fix");
    world.run("bundle check ../kit").exits(1).says("the card has no section R");
    let card = world.read("kit/cooking/cards/bake.md");
    assert!(
        card.contains("[tea](brew-tea.md) and [notes](bake/references/notes.md), then run `bake/scripts/go.sh`"),
        "{card}"
    );
    let facts = world.run("bundle evidence ../kit --json").exits(0).json()["capabilities"].take();
    assert_eq!((&facts[0]["tests"], &facts[1]["in_degree"]), (&1.into(), &1.into()));

    world.remove("kit/skills");
    world.run("update -y").exits(0).says("errors in its cards");
    assert_eq!(world.listed(), ["cooking"]);
    assert_eq!(world.run("show bake bake/scripts/go.sh").exits(0).stdout, "scripts/go.sh");
    assert_eq!(world.run("show 天气 --json").exits(0).json()["data"]["name"], "skill-1");
}

#[test]
fn the_evidence_counts_links_tests_and_confusions_and_doubts_a_gate() {
    let world = World::with_bundle();
    let facts = |world: &World| world.run("bundle evidence ../kit --json").exits(0).json()["capabilities"].take();
    let runbook = facts(&world)[6].take();
    assert_eq!(strings(&runbook["linked_from"], ""), ["hand-over-a-shift", "incident-review", "prune-alerts"]);
    assert_eq!([&runbook["tests"], &runbook["reached"], &runbook["near_misses"], &runbook["taken"]], [3, 3, 1, 0]);
    assert!(world.read(LIST).contains(runbook["rationale"].as_str().unwrap()) && runbook["doubts"][0].is_null());

    world.edit(
        "kit/tests/write-a-runbook.json",
        "Write a runbook for the database failover",
        "Write my handover notes for this shift",
    );
    let after = facts(&world);
    assert_eq!((&after[6]["confused_with"][0]["slug"], &after[6]["reached"]), (&"hand-over-a-shift".into(), &2.into()));
    assert_eq!(after[3]["confused_with"][0]["won"], 1);
    world
        .run("bundle evidence ../kit")
        .exits(0)
        .says("claims independent_intent, but it is confused with hand-over-a-shift");
}

#[test]
fn a_cards_files_follow_it_into_a_split_and_their_modes_into_the_build() {
    let world = World::with_bundle();
    world.write("kit/cards/prune-alerts/run.sh", "echo");
    world.edit("kit/cards/prune-alerts.md", "once a month", "once a month, with `prune-alerts/run.sh`");
    world.step(&["split prune-alerts --into rank drop", "build --out dist"]);
    let built = "dist/on-call/references/capabilities";
    assert!(world.read(&format!("project/{built}/rank.md")).contains("`rank/run.sh`"));
    world.chmod("kit/cards/rank/run.sh", 0o755);
    world.step(&["build --out dist"]);
    world.tool("test", &["-x", &format!("project/{built}/rank/run.sh")]);
}

#[test]
fn a_step_keeps_the_comment_of_a_block_and_changes_no_value_through_an_anchor() {
    let world = World::with_bundle();
    world.edit(LIST, "slug: prune-alerts\n    title: ", "slug: prune-alerts\n    title: >- # short\n      ");
    world.step(&["revise prune-alerts --title Prune"]);
    assert!(world.read(LIST).contains("    title: Prune # short\n"));
    let list = world.read(LIST).replacen("keywords: [", "keywords: &shared [", 1) + "notes: *shared\n";
    world.write(LIST, &list);
    world.run("bundle revise ../kit triage-a-page --keyword new").exits(2).says("YAML anchor");
    assert_eq!(world.read(LIST), list);
}
