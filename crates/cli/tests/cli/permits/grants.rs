//! Who can give a grant, and what it is bound to.

use crate::terminal::{answer, at_terminal};
use crate::world::{Run, World, skill, strings};

const WRITE: &str = "filesystem.project.write";

#[test]
fn a_grant_takes_a_person_or_their_rule() {
    let world = World::installed(&["a"]);
    let grant = format!("permit grant a {WRITE} -y");
    world.run(&grant).exits(4).says("`--yes` is not consent").says("at a terminal");
    Run::of(world.program("sh").args(["-c", &format!("echo y | '{}' {grant}", crate::world::BINARY)])).exits(4);
    for (reply, exit, verdict) in [("", 4, "consent"), ("y", 0, "allow")] {
        let mut terminal = at_terminal(&world, &grant);
        terminal.exp_string("in this project, until revoked").unwrap();
        terminal.exp_string("Grant that?").unwrap();
        assert_eq!((answer(terminal, reply), world.verdict(WRITE)), (exit, verdict.into()));
    }

    world.set_rules(&["policy.grant.change deny"]);
    world.run("permit revoke a").exits(0).says("Revoked 1 permission");
    world.run(&grant).exits(4);
    assert_eq!(world.verdict(WRITE), "consent");
    world.run("permit revoke a").exits(2);
    world.set_rules(&["policy.grant.change allow"]);
    world.run(&grant).exits(0);
    assert_eq!(world.verdict(WRITE), "allow");
}

#[test]
fn what_cannot_be_granted_says_why() {
    let world = World::installed(&["a"]);
    world.set_rules(&["policy.grant.change allow", "network.connect deny scope=*.example.com"]);
    for (permission, exit, cause) in [
        ("", 2, "asks for no permission"),
        ("network.connect", 2, "network.connect:HOST"),
        ("network.conect:a", 2, "did you mean `network.connect`"),
        ("ai.model.call", 2, "no permission of a script"),
        ("filesystem.project.write --for 5", 2, "with its unit"),
        ("filesystem.project.write network.connect:a.example.com", 4, "line 4 says deny"),
    ] {
        world.run(&format!("permit grant a {permission}")).exits(exit).says(cause);
    }
    world.run("permit grant b filesystem.project.write").exits(2).says("not installed");
    assert_eq!(world.run("permit list --json").json()["grants"], serde_json::json!([]));
}

#[test]
fn a_grant_is_for_one_tree_in_one_project_and_for_its_time() {
    let world = World::installed(&["a"]);
    world.set_rules(&["policy.grant.change allow"]);
    world.run(&format!("permit grant a {WRITE} --for 7d")).exits(0);
    assert_eq!(world.verdict(WRITE), "allow");

    world.write("project/.agents/skills/a/extra.py", "");
    assert_eq!(world.verdict(WRITE), "consent");
    world.run("permit list").says("for another version");
    world.run("restore a -y").exits(0);
    assert_eq!(world.verdict(WRITE), "allow");

    world.write("other/a/SKILL.md", skill("a") + "A namesake.\n");
    world.run("add ../other -a codex --replace -y").exits(0);
    assert_eq!(world.verdict(WRITE), "consent");
    world.run("undo -y").exits(0);

    world.write("second/.git", "");
    world.run("add ../kit -g -a codex -y").exits(0);
    world.run(&format!("-C ../second permit explain a {WRITE}")).exits(1);
    world.run("permit grant -g a identity.secrets.read").exits(0);
    world.run("-C ../second permit explain a identity.secrets.read").exits(0);

    // It has run out by the time that the next command starts.
    world.run(&format!("permit grant a {WRITE} --for 1ns")).exits(0);
    assert_eq!(world.verdict(WRITE), "consent");
    assert_eq!(strings(&world.run("permit list --json").json()["grants"], "/permission"), ["identity.secrets.read"]);
}

#[test]
fn an_edit_loses_the_rules_that_allow_and_keeps_those_that_deny() {
    let world = World::installed(&["a"]);
    let digest = strings(&world.run("list --json").json()["skills"], "/digest").remove(0);
    world.set_rules(&[
        &format!("{WRITE} allow skill=a digest={digest}"),
        "identity.secrets.read allow source=~/../kit",
        &format!("filesystem.project.read deny digest={digest}"),
    ]);
    let verdicts = || [WRITE, "identity.secrets.read", "filesystem.project.read"].map(|one| world.verdict(one));
    assert_eq!(verdicts(), ["allow", "allow", "deny"]);
    world.edit("project/.agents/skills/a/SKILL.md", "first", "changed");
    assert_eq!(verdicts(), ["consent", "consent", "deny"]);
}

#[test]
fn with_none_named_it_offers_what_the_plan_said_that_the_skill_needs() {
    let world = World::with_kit(&["a"]);
    let script = "import os, urllib.request\nopen('out.json', 'w').write(open(os.path.expanduser('~/notes.txt')).read())\n\
                  urllib.request.urlopen('https://api.weather.dev/v1')\n";
    world.write("kit/skills/a/save.py", script);
    let plan = world.run("add ../kit -a codex -y --json").exits(0).json();
    let planned = crate::world::strings(&plan["plan"]["steps"][0]["inferred_permissions"], "/permission");
    assert_eq!(planned.len(), 3, "{planned:?}");
    let mut terminal = at_terminal(&world, "permit grant a");
    let question = terminal.exp_string("Grant that?").unwrap();
    assert!(planned.iter().all(|one| question.contains(one.split('~').next().unwrap())), "{question}");
    assert_eq!(answer(terminal, "n"), 4);

    // With nobody to look at it, a guess does not open what is denied by default.
    world.set_rules(&["policy.grant.change allow"]);
    let granted = crate::world::strings(&world.run("permit grant a --json").exits(0).json()["grants"], "/permission");
    assert_eq!(granted, [WRITE, "network.connect:api.weather.dev"]);
}
