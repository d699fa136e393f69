//! Each class of pressure, and the change and the decision that it leads to, if any.

use serde_json::Value;

use super::{MAY_PROMOTE, after_misses, alike, recording};
use crate::find::library;
use crate::permits::POLICY;
use crate::serve::Session;
use crate::world::{World, skill, strings};

const PDF: &str = "merge and split the PDF files of";

/// The one pressure of `class`.
#[track_caller]
pub(crate) fn pressure(world: &World, class: &str) -> Value {
    let all = world.evolve("pressures")["pressures"].take();
    let own = Vec::from_iter(all.as_array().unwrap().iter().filter(|one| one["class"] == class));
    assert_eq!(own.len(), 1, "{all:#}");
    own[0].clone()
}

/// The daimon answers the pressure of `class` with one change of `adaptation`, which policy may not promote and a
/// person does.
#[track_caller]
pub(crate) fn remedied(world: &World, class: &str, adaptation: &str) {
    let pressure = pressure(world, class);
    let stepped = world.evolve("step");
    let own = stepped["hypotheses"].as_array().unwrap().iter().find(|one| one["adaptation_class"] == adaptation);
    let own = own.unwrap_or_else(|| panic!("{stepped:#}"));
    assert_eq!([&own["pressures"][0], &own["proposer"]["type"]], [&pressure["id"], &"daimon".into()]);
    let id = own["id"].as_str().unwrap();
    world.run(&format!("evolve decide {id} promote --yes")).exits(4).says("only a person can promote");
    assert_eq!(world.decisions(), [""; 0]);
    world.approve(&format!("decide {id} promote"));
    assert_eq!(world.decisions(), [format!("human promote {id}")]);
    let evidence = world.evolve("show D-1")["decisions"][0]["evidence"].to_string();
    assert!(evidence.contains("experiment:E-") && evidence.contains(pressure["id"].as_str().unwrap()), "{evidence}");
}

#[track_caller]
fn leads_to_nothing(world: &World) {
    world.run("evolve step").exits(0).says("nothing new to propose");
    assert_eq!(world.evolve("status")["revision"], "R-base");
}

#[test]
fn natural_usage_takes_three_distinct_requests_and_calls_for_no_change() {
    let world = recording(&[MAY_PROMOTE]);
    let mut agent = Session::initialized(&world);
    for request in ["merge 2 PDF files", "Merging 30 PDF files!", "PDF files, merged", "split PDF files"] {
        agent.task(request, "pdf-tools=success");
    }
    world.run("evolve pressures").exits(0).says("No pattern was found");
    agent.task("fill in PDF files", "pdf-tools=success");
    assert_eq!(pressure(&world, "natural_usage")["requests"], 3);
    leads_to_nothing(&world);
}

#[test]
fn skills_that_are_loaded_together_come_to_be_offered_together() {
    let world = recording(&[MAY_PROMOTE]);
    world.traffic(PDF, 25, "pdf-tools release-notes =success");
    remedied(&world, "successful_but_inefficient_usage", "composition");
    assert_eq!(world.run("find --json split PDF files").json()["data"]["matches"][0]["companions"][0], "release-notes");
    world.run("evolve show H-1").says("it wins 25 and loses 0");
}

#[test]
fn a_skill_that_takes_many_searches_moves_into_the_hosts_folders_and_back() {
    let world = recording(&[MAY_PROMOTE]);
    let mut agent = Session::initialized(&world);
    for request in alike(PDF, 3) {
        ["weather forecast", "release notes"].into_iter().for_each(|fruitless| agent.task(fruitless, ""));
        agent.task(&request, "pdf-tools=success");
    }
    remedied(&world, "successful_but_inefficient_usage", "contract");
    assert!(world.exists("project/.claude/skills/pdf-tools/SKILL.md"));
    world.run("evolve undo -y").exits(0).says("R-base is in force");
    assert!(!world.exists("project/.claude/skills/pdf-tools"));
}

#[test]
fn a_name_that_agents_keep_trying_becomes_an_alias() {
    let world = recording(&[MAY_PROMOTE]);
    world.traffic(PDF, 3, "acrobat pdf-tools=success");
    remedied(&world, "recoverable_misunderstanding", "contract");
    world.run("show acrobat").exits(0).says("scripts/merge.sh");
    assert_eq!(world.first("acrobat"), "pdf-tools");
}

#[test]
fn a_skill_that_is_always_left_for_another_is_merged_into_it() {
    let world = recording(&[]);
    world.traffic("draft release notes for", 25, "release-notes=wrong_skill pdf-tools=success");
    remedied(&world, "recoverable_misunderstanding", "contract");
    assert_eq!(world.first("draft release notes from the git history"), "pdf-tools");
}

#[test]
fn a_skill_that_keeps_being_the_wrong_one_moves_behind_the_router() {
    let world = library();
    world.run("add ../kit -a claude -y").exits(0);
    world.set_rules(&[super::KEEP_TEXT, MAY_PROMOTE]);
    world.traffic("forecast for", 3, "forecast=wrong_skill");
    assert_eq!(pressure(&world, "repeated_expectation_mismatch")["topic"], "forecast");
    remedied(&world, "repeated_expectation_mismatch", "contract");
    assert!(!world.exists("project/.claude/skills/forecast"));
    world.run("show forecast").exits(0).says("SUNNY-42");
}

#[test]
fn a_skill_that_is_hard_to_find_is_taught_its_requests() {
    let world = after_misses(&[]);
    assert_eq!(world.first("do I need a coat in Lima"), "");
    remedied(&world, "poor_discoverability", "presentation");
    assert_eq!(world.first("do I need a coat in Lima"), "forecast");
    assert_eq!(world.first("split this PDF"), "pdf-tools");
}

#[test]
fn a_need_that_a_disabled_or_uninstalled_skill_would_meet_names_that_skill() {
    let world = library();
    world.run("add ../kit -s pdf-tools release-notes --routed -a claude -y").exits(0);
    world.run("disable pdf-tools -y").exits(0);
    world.set_rules(&[super::KEEP_TEXT, MAY_PROMOTE]);
    world.traffic(PDF, 3, "=no_skill");
    assert_eq!(pressure(&world, "missing_interface_capability")["sign"], "disabled");
    world.traffic("the weather forecast for the city of", 3, "=no_skill");
    world.run("evolve pressures").says("`skillhold enable pdf-tools`").says("`skillhold add ../kit -s forecast`");
    // What is installed is a person's choice, and so is asking for it.
    leads_to_nothing(&world);
    let id = world.evolve("pressures")["pressures"][0]["id"].take();
    world.propose(&format!("--escalate|Bring it back|--pressure|{}", id.as_str().unwrap())).exits(0);
    world.run("evolve decide H-1 reject --reason unwanted").exits(0).says("rejected H-1: unwanted");
}

#[test]
fn a_need_that_nothing_meets_becomes_an_issue_with_no_request_in_it() {
    let world = recording(&[MAY_PROMOTE]);
    world.traffic("transcribe for", 3, "=no_skill");
    remedied(&world, "missing_backend_capability", "requirement_escalation");
    let issue = world.run("evolve export BR-1").exits(0).says("# Write a skill for requests with “transcribe”");
    assert!(!issue.stdout.contains("Zboba"), "{}", issue.stdout);
    world.run("evolve export BR-1 --with-requests").says("- `transcribe for Zbobabk`");
}

#[test]
fn requests_past_a_stated_boundary_call_for_no_change() {
    let world = recording(&[MAY_PROMOTE]);
    world.edit("kit/skills/pdf-tools/SKILL.md", "PDF files.", "PDF files. Not for scanned images.");
    world.run("update -y").exits(0);
    world.traffic("read the scanned images in the PDF of", 3, "pdf-tools=wrong_skill");
    assert_eq!(pressure(&world, "out_of_scope_demand")["topic"], "scanned images");
    world.write(POLICY, format!("[evolve]\nout_of_scope = ['legal advice']\n{}", world.read(POLICY)));
    world.traffic("legal advice on", 3, "=no_skill");
    world.run("evolve pressures").says("the policy says that “legal advice” is out of scope");
    leads_to_nothing(&world);
}

#[test]
fn what_the_policy_denies_never_leads_to_an_adaptation() {
    let world = recording(&[MAY_PROMOTE, "update.skill.install deny skill=forecast"]);
    world.traffic(super::COAT, 30, "forecast =no_skill");
    assert_eq!(strings(&world.evolve("pressures")["pressures"], "/class"), ["prohibited_demand"]);
    leads_to_nothing(&world);
    let id = pressure(&world, "prohibited_demand")["id"].take();
    let answer = format!("-s|pdf-tools|--keyword|coat|--pressure|{}", id.as_str().unwrap());
    world.propose(&answer).exits(4).says("no proposal may answer it");
}

#[test]
fn a_skill_that_keeps_failing_gets_its_next_version_and_can_go_back() {
    let world = recording(&[MAY_PROMOTE]);
    world.commit("kit");
    world.run("remove forecast -y").exits(0);
    world.run(&format!("add {} -s forecast --routed -y", world.url("kit"))).exits(0);
    world.traffic("split the PDF of", 20, "pdf-tools=success");
    world.traffic("the weather forecast for", 3, "forecast=failure");
    world.edit("kit/skills/forecast/SKILL.md", "SUNNY-42", "RAINY-7");
    world.commit("kit");
    world.run("outdated");
    remedied(&world, "implementation_failure", "implementation");
    world.run("show forecast").says("RAINY-7");
    world.run("evolve undo H-1 -y").exits(0);
    world.run("show forecast").says("SUNNY-42");
}

#[test]
fn a_version_that_would_no_longer_be_found_fails_its_replay() {
    let world = recording(&[]);
    world.traffic("the weather in", 20, "forecast=success");
    world.write(
        "kit/skills/forecast/SKILL.md",
        "---\nname: forecast\ndescription: Projects sales.\n---\nUse the ledger.\n",
    );
    world.propose("-s|forecast|--upgrade").exits(1).says("does not hold: it is -1");
}

#[test]
fn no_version_that_widens_a_permission_is_promoted_even_by_force() {
    let world = World::installed(&["a"]);
    world.write("kit/skills/a/SKILL.md", crate::permits::asking("a", "network.http.fetch"));
    world.propose("-s|a|--upgrade").exits(1).says("`widens_permission == false` does not hold");
    let mut terminal = crate::terminal::at_terminal(&world, "evolve decide H-1 promote --force --reason mine -y");
    terminal.exp_string("would widen a permission").unwrap();
    assert_eq!((world.read("project/.claude/skills/a/SKILL.md"), world.decisions()), (skill("a"), vec![]));
}
