//! A revision that is committed with the project.

use super::{COAT, MAY_PROMOTE, after_misses};
use crate::terminal::{answer, at_terminal};
use crate::world::World;

const FILE: &str = "project/skillhold.revision.json";

fn taught() -> World {
    let world = after_misses(&[MAY_PROMOTE]);
    world.run("evolve step").exits(0).says("promoted");
    world
}

fn committed() -> World {
    let world = taught();
    let digest = world.evolve("commit --dry-run")["digest_sha256"].take();
    world.run(&format!("evolve commit --approve {}", digest.as_str().unwrap())).exits(0);
    world
}

#[test]
fn requests_are_committed_only_once_they_have_been_shown() {
    let world = taught();
    world.run("evolve commit --yes").exits(3).says("forecast is for “do I need a coat in").says("--approve");
    world.run(&format!("evolve commit --approve {}", "0".repeat(64))).exits(3);
    for (reply, code) in [("n", 3), ("y", 0)] {
        assert!(!world.exists(FILE));
        let mut terminal = at_terminal(&world, "evolve commit --yes");
        assert_eq!(terminal.exp_string("Write all of this").unwrap().matches(COAT).count(), 24);
        assert_eq!(answer(terminal, reply), code);
    }
    assert_eq!(world.read(FILE).matches(COAT).count(), 24);
    world.run("evolve status").says("as the project has it");
    world.run("undo -y").exits(0);
    assert!(!world.exists(FILE));
}

#[test]
fn a_teammate_is_served_the_same_revision_and_a_pull_replaces_it() {
    let world = committed();
    world.copy("project", "clone");
    world.teammate("sync -y").exits(0);
    world.teammate(&format!("find {COAT} Lima")).exits(0).says("forecast");
    assert_eq!(world.teammate("evolve status --json").json()["revision"], world.evolve("status")["revision"]);

    let alias = r#"{"version": 1, "entries": [{"kind": "alias", "name": "acrobat", "skill": "pdf-tools"}]}"#;
    world.write(FILE, format!("\u{feff}{alias}\r\n"));
    assert_eq!([world.first(COAT), world.first("acrobat")], ["", "pdf-tools"]);
}

#[test]
fn a_bad_file_is_named_and_finding_goes_on_without_it() {
    let world = committed();
    for (text, fault) in [
        ("{\n<<<<<<< ours\n}", "skillhold.revision.json, line 2: the file holds git conflict markers"),
        ("\n", "there is nothing where JSON should be"),
        (r#"{"version": 2, "entries": []}"#, "newer"),
        (r#"{"version": 1, "entries": [{"kind": "grant", "skill": "forecast"}]}"#, "grant"),
    ] {
        world.write(FILE, text);
        world.run("evolve status").exits(2).says(fault);
        world.run("evolve commit -y").exits(2);
        world.run("find --json umbrella").exits(0).says("revision_unreadable");
        assert_eq!(world.read(FILE), text);
    }
}

#[test]
fn a_cloned_revision_has_no_say_about_the_users_own_skills() {
    let world = crate::find::library();
    world.run("add ../kit -s forecast --routed -g -a claude -y").exits(0);
    world.run("add ../kit -s pdf-tools --routed -a claude -y").exits(0);
    world.write(FILE, r#"{"version": 1, "entries": [{"kind": "merge", "skill": "forecast", "into": "pdf-tools"}]}"#);
    assert_eq!(world.first("the weather forecast"), "forecast");
    // Nor once something has been promoted on top of it, and the file has gone.
    world.impose("-s|pdf-tools|--alias|acrobat");
    world.remove(FILE);
    assert_eq!([world.first("the weather forecast"), world.first("acrobat")], ["forecast", "pdf-tools"]);
}

#[test]
fn free_text_needs_a_review_and_nothing_new_needs_none() {
    let world = crate::find::routed_library();
    world.run("evolve commit").exits(0).says("nothing to commit");
    assert!(!world.exists(FILE));
    world.impose("-s|forecast|--keyword|brolly");
    world.run("evolve commit --yes").exits(3).says("--approve");
    committed().run("evolve commit").exits(0).says("already");
}
