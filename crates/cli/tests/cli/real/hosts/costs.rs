//! The dashboard's estimate of each host's context cost, beside what `doctor` measures in the real host.

use serde_json::Value;

use super::{SIX, command};
use crate::http::{Client, Served};
use crate::real::data::data;
use crate::world::{Run, World};

/// The most by which an estimate may miss, as a share of what is measured.
const MOST_ERROR: f64 = 0.2;

#[test]
#[ignore = "run by scripts/test-real"]
fn the_estimated_cost_of_published_skills_is_near_the_measured_one_for_few_and_for_many() {
    let world = World::new();
    for archives in [&["obra-superpowers"][..], &["wshobson-agents", "anthropics-knowledge-work-plugins"]] {
        for archive in archives {
            let mut add = world.command(&format!("add -y -a {} --", SIX.join(" ")));
            assert!(Run::of(add.arg(data(&format!("data/skills/{archive}.tar.gz")))).code < Some(2));
        }
        let served = Served::start(world.command("ui --no-open --quiet"));
        let (origin, token) = served.url.split_once("/#token=").unwrap();
        let estimated = Client::new(origin, token).get("/view/skills").is(200);
        let measured = Run::of(&mut command(&world, "doctor --json")).json();
        let bytes = |hosts: &Value, key, id| {
            hosts.as_array().unwrap().iter().find(|host| host[key] == id).unwrap()["catalog_bytes"].as_f64().unwrap()
        };
        let pairs = SIX.map(|id| (id, bytes(&estimated["hosts"], "id", id), bytes(&measured["hosts"], "host", id)));
        println!("{} skills, estimated and measured: {pairs:?}", estimated["all"]);
        assert!(pairs.iter().all(|(_, estimated, measured)| (estimated / measured - 1.0).abs() < MOST_ERROR));
    }
}
