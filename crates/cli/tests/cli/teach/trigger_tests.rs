//! A skill's trigger tests count as examples, except where they are the test.

use serde_json::json;

use super::{PICNIC, PICNIC_AGAIN, line};
use crate::find::library;
use crate::world::World;

const TESTS: &str = "kit/skills/forecast/eval_queries.json";
const NEAR_MISS: &str = "who painted the sunflowers";

fn with_tests(flags: &str) -> World {
    let world = library();
    let tests = json!([{ "query": PICNIC, "should_trigger": true }, { "query": NEAR_MISS, "should_trigger": false }]);
    world.write(TESTS, tests.to_string());
    world.run(&format!("add ../kit -a claude -y {flags}")).exits(0);
    world
}

fn right_first(world: &World, words: &str) -> f64 {
    world.run(&format!("eval --json {words}")).exits(0).json()["right_first"].as_f64().unwrap()
}

#[test]
fn they_are_searched_but_not_by_the_eval_that_asks_them() {
    for flags in ["--routed", ""] {
        let world = with_tests(flags);
        assert_eq!([PICNIC, PICNIC_AGAIN, NEAR_MISS].map(|request| world.first(request)), ["forecast", "forecast", ""]);
        world.write("project/same.jsonl", line(&PICNIC.replace(' ', "  "), &["forecast"]));
        world.write("project/other.jsonl", line(PICNIC_AGAIN, &["forecast"]));
        let asked = ["", "../kit", "../kit --alone", &format!("../{TESTS}"), "same.jsonl", "other.jsonl"];
        assert_eq!(asked.map(|words| right_first(&world, words)), [0.0, 0.0, 0.0, 0.0, 0.0, 1.0]);
        assert_eq!(world.first(PICNIC), "forecast");
    }
}

#[test]
fn they_are_kept_apart_even_once_they_are_taught() {
    let world = with_tests("--routed");
    world.run(&format!("teach --from ../{TESTS} -y")).exits(0).says("Teach 1 example to 1 skill");
    assert_eq!(right_first(&world, ""), 0.0);
}

#[test]
fn an_edit_counts_at_once_and_a_broken_file_hides_no_skill() {
    let world = with_tests("");
    let installed = "project/.claude/skills/forecast/eval_queries.json";
    assert_eq!(world.first("will my laundry dry"), "");
    world.edit(installed, PICNIC, "will my laundry dry");
    assert_eq!([world.first("will my laundry dry"), world.first(PICNIC)], ["forecast", ""]);
    world.write(installed, "[{");
    assert_eq!(world.first("weather forecast"), "forecast");
}
