//! Two servers on one loop. With PostgreSQL they share nothing else.

use std::collections::BTreeSet;
use std::sync::Barrier;

use serde_json::json;

use super::{Client, DECISIONS, Served, Team, ruling, teach};
use crate::evolve::alike;
use crate::permits::POLICY;
use crate::world::eventually;

impl Team {
    pub(crate) fn replica(&self) -> (Served, [Client; 3]) {
        let world = &self.world;
        if world.database.is_none() {
            return self.serve();
        }
        if !world.exists("clone") {
            ["skillhold.toml", "skillhold.lock"]
                .iter()
                .for_each(|file| world.write(&format!("clone/{file}"), world.read(&format!("project/{file}"))));
            world.write(&format!("their-{POLICY}"), world.read(POLICY));
            world.teammate("sync --locked -y").exits(0);
        }
        let mut command = world.command("serve --http 127.0.0.1:0 --rate 1000000");
        command.env("HOME", world.path("their-home")).current_dir(world.path("clone"));
        self.joining(Served::start(command))
    }
}

#[test]
fn a_request_that_is_found_on_one_is_reported_on_the_other_and_counts_once() {
    let team = Team::new();
    let (_a, [here, ..]) = team.serve();
    let (_b, [there, ..]) = team.replica();
    for request in alike("the weather forecast for", 25) {
        // With no name, the report rests on what the search offered.
        let report = json!({ "correlation_id": here.find(&request)["correlation_id"], "outcome": "success" });
        let [first, again] =
            [&there, &here].map(|client| client.post("/api/v1/outcomes", &report).is(200)["data"].take());
        assert_eq!((&first["skills"], &first["request"]), (&json!({ "forecast": "success" }), &json!(request)));
        assert_eq!(first["feedback"]["id"], again["feedback"]["id"]);
    }
    let status = team.world.evolve("status");
    assert_eq!([&status["events"], &status["skills"][0]["successes"]], [50, 25]);
}

#[test]
fn both_give_a_request_the_same_cohort() {
    let team = Team::new();
    let (_a, clients) = team.serve();
    let (_b, [there, ..]) = team.replica();
    teach(&clients);
    let [here, _, lead] = clients;
    lead.post(DECISIONS, lead.approving(DECISIONS, ruling("start"))).is(200);
    let offers = |client: &Client| {
        Vec::from_iter(alike("need my coat at", 40).map(|request| client.find(&request)["status"].to_string()))
    };
    eventually(|| offers(&there).contains(&"\"ok\"".into()));
    let before = team.world.events().len();
    assert_eq!(offers(&here), offers(&there));
    let cohorts =
        Vec::from_iter(team.world.events()[before..].iter().map(|event| event["deed"]["find"]["cohort"].to_string()));
    assert_eq!(cohorts[..40], cohorts[40..]);
    assert_eq!(Vec::from_iter(BTreeSet::from_iter(cohorts)), ["\"control\"", "\"treatment\""]);
}

#[test]
fn racing_decisions_give_one_result() {
    let team = Team::new();
    let (_a, clients) = team.serve();
    let (_b, [.., there]) = team.replica();
    teach(&clients);
    let here = &clients[2];
    let start = Barrier::new(4);
    // Returns the ruling of the one that went through.
    let race = |bodies: [serde_json::Value; 4]| {
        let answers = std::thread::scope(|threads| {
            let racers = [here, &there, &there, here].into_iter().zip(bodies);
            let racers = racers.map(|(client, body)| threads.spawn(|| (start.wait(), client.post(DECISIONS, body)).1));
            Vec::from_iter(Vec::from_iter(racers).into_iter().map(|racer| racer.join().unwrap()))
        });
        let (won, lost): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.status == 200);
        assert!(won.len() == 1 && lost.iter().all(|answer| [400, 409].contains(&answer.status)), "{answers:#?}");
        format!(
            "human {} {}",
            won[0].is(200)["decision"]["ruling"].as_str().unwrap(),
            won[0].is(200)["decision"]["hypothesis"].as_str().unwrap()
        )
    };
    let mut decided = Vec::new();
    for round in 0..4 {
        let proposed = team.world.propose(&format!("-s|pdf-tools|--alias|other-{round}|--json")).json();
        let id = &proposed["hypothesis"]["id"];
        let said = |ruling: &str| json!({ "hypothesis": id, "ruling": ruling, "force": true, "reason": "mine" });
        let promote = here.approving(DECISIONS, said("promote"));
        let rival = if round % 2 == 0 { promote.clone() } else { said("reject") };
        decided.push(race([promote.clone(), promote, rival.clone(), rival]));
        if round % 2 == 0 {
            decided.push(race([(); 4].map(|()| said("undo"))));
        }
    }
    assert_eq!(team.world.decisions(), decided);
    let revision = team.world.evolve("status")["revision"].take();
    for client in [here, &there] {
        eventually(|| {
            client.report(&client.find("the weather"), "forecast").is(200)["data"]["feedback"]["revision"] == revision
        });
    }
}
