//! Taking promotions back, in any order.

use serde_json::json;

use super::{COAT, MAY_PROMOTE, after_misses};
use crate::find::routed_library;

#[test]
fn an_undo_leaves_later_promotions_in_force() {
    let world = after_misses(&[MAY_PROMOTE]);
    world.run("evolve step").exits(0);
    world.propose("-s|pdf-tools|--alias|acrobat").exits(0);
    world.approve("decide H-2 promote");
    let revision = world.evolve(&format!("show {}", world.evolve("status")["revision"].as_str().unwrap()));
    assert_eq!(revision["parent"], world.evolve("show H-1")["hypothesis"]["revision"]);
    assert_eq!(revision["diff"]["added"], json!([{ "kind": "alias", "name": "acrobat", "skill": "pdf-tools" }]));
    world.run("evolve undo H-1").exits(0);
    assert_eq!([world.first(COAT), world.first("acrobat")], ["", "pdf-tools"]);
    world.run("evolve undo H-1").exits(2).says("H-1 is undone");
}

#[test]
fn an_undo_brings_back_nothing_that_was_undone_before() {
    for (order, between) in [(["H-1", "H-2"], "Second words."), (["H-2", "H-1"], "First words.")] {
        let world = routed_library();
        world.impose("-s|forecast|--description|First words.");
        world.impose("-s|forecast|--description|Second words.");
        world.run(&format!("evolve undo {}", order[0])).exits(0);
        world.run("find forecast").says(between);
        world.run(&format!("evolve undo {}", order[1])).exits(0);
        assert_eq!(world.evolve("status")["revision"], "R-base");
    }
}

#[test]
fn of_two_moves_of_one_skill_the_later_is_undone_first() {
    let world = routed_library();
    world.impose("-s|forecast|--unroute");
    world.impose("-s|forecast|--route");
    world.run("evolve undo H-1 -y").exits(2).says("undo H-2 first");
    world.run("evolve undo H-2 -y").exits(0);
    assert!(world.exists("project/.claude/skills/forecast"));
    world.run("evolve undo H-1 -y").exits(0);
    assert!(!world.exists("project/.claude/skills/forecast"));
}

#[test]
fn an_undo_says_what_it_cannot_reach() {
    let world = routed_library();
    world.impose("-s|pdf-tools|--alias|acrobat");
    world.run("evolve commit -y").exits(0);
    world.run("evolve undo").exits(0).says("skillhold.revision.json still has H-1");

    world.impose("-s|pdf-tools|--alias|reader");
    let pulled = json!({ "version": 1, "entries": [{ "kind": "alias", "name": "sky", "skill": "forecast" }] });
    world.write("project/skillhold.revision.json", pulled.to_string());
    world.run("evolve status").says("has taken the place of R-");
    world.run("evolve undo").exits(0).says("nothing of H-2 was in force");
    assert_eq!(world.first("sky"), "forecast");
}
