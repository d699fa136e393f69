//! `undo`, `redo`, `log` and `gc`.

use serde_json::json;

use crate::world::{World, skill, strings};

const MINE: &str = "project/.agents/skills/a/SKILL.md";

#[test]
fn undo_walks_back_and_redo_forwards_with_no_source_or_cache() {
    let world = World::with_kit(&["a", "b"]);
    let mut states = vec![world.tree("project")];
    for words in ["add ../kit -s a -a claude", "add ../kit -s a b -a codex", "disable b", "remove a"] {
        world.run(&format!("{words} -y")).exits(0);
        states.push(world.tree("project"));
    }
    world.remove("kit");
    world.run("undo").exits(3);
    for state in states.iter().rev().skip(1) {
        world.run("undo -y").exits(0);
        assert_eq!(world.tree("project"), *state);
    }
    world.run("undo -y").exits(0).says("Nothing to do");
    for state in &states[1..] {
        world.run("redo -y").exits(0);
        assert_eq!(world.tree("project"), *state);
    }
    let log = strings(&world.run("log --json").json()["operations"], "/command");
    assert_eq!((log.len(), log[0].as_str(), log[11].as_str()), (12, "redo", "add"));
}

#[test]
fn edits_made_since_survive_an_undo() {
    let world = World::installed(&["a"]);
    world.edit("kit/skills/a/SKILL.md", "last", "newer");
    world.run("update -y").exits(0);
    world.edit(MINE, "newer", "mine");
    world.run("undo -y").exits(1).says("--keep-mine");
    assert!(world.read(MINE).contains("mine"));

    world.edit(MINE, "mine", "newer");
    world.edit(MINE, "first", "mine");
    world.run("undo -y").exits(0);
    let edited = skill("a").replace("first", "mine");
    assert_eq!(world.read(MINE), edited);
    world.write(MINE, "rewritten");
    world.run("undo -y").exits(0).says("was edited since");
    assert!(world.tree("project").is_empty());
    world.run("redo -y").exits(0);
    assert_eq!(world.read(MINE), "rewritten");
}

#[test]
fn undo_does_not_overwrite_what_took_a_removed_skills_place() {
    let world = World::installed(&["a"]);
    world.run("remove a -y").exits(0);
    world.write(MINE, "hand-written");
    let before = world.tree("project");
    world.run("undo -y").exits(2).says("in the way");
    assert_eq!(world.tree("project"), before);
    world.run("undo --replace -y").exits(0);
    assert_eq!(world.read(MINE), skill("a"));
}

#[test]
fn what_any_operation_displaced_can_be_saved() {
    let world = World::installed(&["a", "b"]);
    world.edit(MINE, "first", "mine");
    let edited = world.tree("project/.agents/skills/a");
    world.run("remove a -y").exits(0).says("your edits are discarded");
    world.run("remove b -y").exits(0);
    world.run("log 2 --save ../rescued").exits(0);
    assert_eq!(world.tree("rescued/.agents/skills/a"), edited);
    world.run("log 2 --save ../rescued").exits(2).says("exists");
}

#[test]
fn gc_keeps_what_an_undo_needs_until_told_otherwise() {
    let world = World::with_kit(&["a", "b"]);
    world.commit("kit");
    world.run(&format!("add {} -s a -a codex -y", world.url("kit"))).exits(0);
    world.write("gone/skillhold.toml", "");
    world.run("-C ../gone add ../kit -s b -a codex -y").exits(0);
    world.remove("gone");
    world.copy("kit", "only-looked-at");
    world.run("add ../only-looked-at#main --list").exits(0);
    world.edit(MINE, "first", "mine");
    world.run("restore a -y").exits(0);

    let stored = || world.tree("home/.local/share/skillhold/store").len();
    let mirrors = || world.tree("home/.cache").keys().filter(|path| path.ends_with("/HEAD")).count();
    let all = stored();
    world.run("gc").exits(3);
    assert_eq!(mirrors(), 2);
    world.run("gc --older-than 1 -y").exits(0);
    assert_eq!((stored(), mirrors()), (all, 1));
    world.run("undo -y").exits(0);
    assert!(world.read(MINE).contains("mine"));

    world.run("gc --older-than 0 -y").exits(0).says("no longer be brought back");
    assert_eq!(stored(), 1);
    world.run("undo -y").says("Nothing to do");
    world.run("diff --offline").says("+mine");
}

#[test]
fn gc_forgets_the_grants_that_have_run_out_and_no_others() {
    let world = World::installed(&["a"]);
    world.set_rules(&["policy.grant.change allow"]);
    for grant in
        ["network.connect:a.example --for 1h", "network.connect:b.example --for 1h", "filesystem.project.write"]
    {
        world.run(&format!("permit grant a {grant}")).exits(0);
    }
    // This stands in for the hour that passes.
    let ledger = rusqlite::Connection::open(world.path("home/.local/share/skillhold/ledger.db")).unwrap();
    let expire = "UPDATE grants SET record = json_set(record, '$.expires', '2020-01-01T00:00:00Z') WHERE id = 1";
    ledger.execute(expire, []).unwrap();

    let mutations = json!([{ "verb": "forget", "path": "grant:1" }]);
    let step = json!({ "action": "collect", "name": "grants", "mutations": mutations, "bytes": 0, "warnings": [] });
    assert_eq!(world.run("gc --dry-run --json").exits(0).json()["plan"]["steps"], json!([step]));
    world.run("gc -y").exits(0).says("grants  1 record");
    let ids = ledger.query_row("SELECT group_concat(id) FROM grants", [], |row| row.get::<_, String>(0));
    assert_eq!(ids.unwrap(), "2,3");
    world.run("gc").exits(0).says("Nothing to do");
}

#[test]
fn a_damaged_store_is_mended_from_the_source_and_never_installed() {
    let world = World::installed(&["a"]);
    let digest = world.run("list --json").json()["skills"][0]["digest"].take();
    let object = format!("home/.local/share/skillhold/store/{}", digest.as_str().unwrap());
    world.edit(&object, "first", "frost");
    world.remove("project/.agents");
    world.run("sync -y").exits(0);
    assert_eq!(world.read(MINE), skill("a"));
    assert!(world.read(&object).contains("first"));

    world.run("remove a -y").exits(0);
    world.edit(&object, "first", "frost");
    world.run("undo -y").exits(5).says("damaged");
    assert!(!world.exists(MINE));
}

#[test]
fn a_ledger_that_cannot_be_read_is_left_alone() {
    let world = World::installed(&["a"]);
    let ledger = "home/.local/share/skillhold/ledger.db";
    rusqlite::Connection::open(world.path(ledger)).unwrap().pragma_update(None, "user_version", 99).unwrap();
    world.run("remove a -y").exits(2).says("a newer Skillhold");
    world.write(ledger, "not a database, but long enough to be taken for the header of one");
    world.run("remove a -y").exits(5).says("ledger.db");
    assert!(world.read(ledger).starts_with("not a database") && world.exists(MINE));
}
