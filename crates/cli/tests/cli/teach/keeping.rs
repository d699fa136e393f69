//! What becomes of taught examples when other things change.

use serde_json::json;

use super::PICNIC;
use crate::evolve::{COAT, MAY_PROMOTE, after_misses};
use crate::find::routed_library;
use crate::world::World;

const FILE: &str = "project/skillhold.revision.json";
const LAUNDRY: &str = "will my laundry dry";
const KITE: &str = "can we fly a kite";

/// Stands in for a pull of a file with these examples of `forecast`.
fn pull(world: &World, requests: &[&str]) {
    let entries = requests.iter().map(|text| json!({ "kind": "intent", "skill": "forecast", "text": text }));
    world.write(FILE, json!({ "version": 1, "entries": Vec::from_iter(entries) }).to_string());
}

fn commit(world: &World) {
    let digest = world.evolve("commit --dry-run")["digest_sha256"].take();
    world.evolve(&format!("commit --approve {}", digest.as_str().unwrap()));
}

#[track_caller]
fn assert_examples(world: &World, requests: &[&str]) {
    assert_eq!(world.examples(), Vec::from_iter(requests.iter().map(|request| format!("forecast: {request}"))));
}

#[test]
fn uncommitted_examples_stay_on_top_of_a_pull_and_what_a_teammate_removed_goes() {
    let world = routed_library();
    pull(&world, &[LAUNDRY]);
    world.teach("forecast -y", &[PICNIC]).exits(0);
    pull(&world, &[KITE]);
    assert_examples(&world, &[KITE, PICNIC]);
    assert_eq!([PICNIC, KITE, LAUNDRY].map(|request| world.first(request)), ["forecast", "forecast", ""]);

    world.teach("forecast -y", &[LAUNDRY]).exits(0);
    pull(&world, &[]);
    assert_examples(&world, &[PICNIC, LAUNDRY]);
    world.run("undo -y").exits(0);
    pull(&world, &[KITE]);
    assert_examples(&world, &[KITE, PICNIC]);

    commit(&world);
    assert!(world.read(FILE).contains(PICNIC));
    pull(&world, &[KITE, LAUNDRY]);
    assert_examples(&world, &[KITE, LAUNDRY]);
    assert_eq!(world.first(PICNIC), "");
}

#[test]
fn a_pull_keeps_a_removal_and_an_example_whose_commit_was_undone() {
    let world = routed_library();
    pull(&world, &[LAUNDRY]);
    world.run("teach --forget forecast -y").exits(0);
    world.teach("forecast -y", &[PICNIC]).exits(0);
    commit(&world);
    world.run("undo -y").exits(0);
    pull(&world, &[KITE, LAUNDRY]);
    assert_examples(&world, &[KITE, PICNIC]);
}

#[test]
fn forgetting_all_use_deletes_what_was_learned_and_keeps_what_was_taught() {
    for flags in ["", "--everywhere"] {
        let world = after_misses(&[MAY_PROMOTE]);
        world.run("evolve step").exits(0).says("promoted");
        world.teach("forecast -y", &[PICNIC]).exits(0);
        assert!(world.stores(COAT));
        let forget = || world.run(&format!("usage --forget --all {flags}")).exits(0).says("Kept 1 taught example");
        assert!(!forget().says("and 24 requests in it").stdout.contains("still has"));
        assert!(!world.stores(COAT) && world.decisions().is_empty());
        forget();
        assert_examples(&world, &[PICNIC]);
        assert_eq!(world.first(PICNIC), "forecast");

        pull(&world, &[KITE]);
        forget();
        assert_examples(&world, &[KITE, PICNIC]);
        world.teach("--forget forecast -y", &[PICNIC]).exits(0);
        world.run("usage --forget --all").exits(0);
        assert_examples(&world, &[KITE]);
        assert!(!world.stores(PICNIC));
    }
}

#[test]
fn forgetting_all_use_brings_back_no_example_that_a_teammate_removed() {
    let world = routed_library();
    world.teach("forecast -y", &[PICNIC]).exits(0);
    commit(&world);
    pull(&world, &[KITE]);
    world.run("usage --forget --all").exits(0);
    assert_examples(&world, &[KITE]);
}
