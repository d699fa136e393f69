//! Replicas and databases that go away.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};

use super::cluster::{Cluster, new_database};
use super::pooler::Pooler;
use crate::evolve::alike;
use crate::find::routed_library;
use crate::http::{Client, DECISIONS, Team, ruling, teach};
use crate::world::eventually;

const AGENTS: usize = 8;
/// How many outcomes are acknowledged before each blow, and after the last.
const STRETCH: usize = 200;
const MOST_TASKS_EACH: usize = 2000;

fn team_at(url: &str) -> Team {
    let mut world = routed_library();
    world.database = Some(new_database(url));
    Team::of(world)
}

fn is_degraded(envelope: &Value) -> bool {
    envelope["confidence"]["degradation"].as_array().unwrap().contains(&"database_down".into())
}

/// Sends `body` to each replica in turn, from the `turn`th, until one acknowledges it. Counts the others in `retries`.
fn insisting(replicas: &[Client], turn: usize, (path, body): (&str, Value), retries: &AtomicUsize) -> Value {
    for replica in replicas.iter().cycle().skip(turn % replicas.len()).take(5000) {
        match replica.attempt("POST", path, &body.to_string()) {
            Ok(answer) if answer.status != 503 => return answer.is(200),
            _ => retries.fetch_add(1, SeqCst),
        };
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("no replica has answered");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn under_load_a_killed_replica_and_a_crashed_database_lose_no_outcome_and_count_none_twice() {
    let cluster = Cluster::start();
    lose_nothing_under_load(&cluster, &cluster.url());
}

#[test]
#[ignore = "run by scripts/test-real"]
fn nor_do_they_behind_a_pooler() {
    let cluster = Cluster::start();
    lose_nothing_under_load(&cluster, &Pooler::before(&cluster, "").url);
}

fn lose_nothing_under_load(cluster: &Cluster, url: &str) {
    // With this, a commit that was acknowledged would be lost in the crash, unless the server insists.
    cluster.configure("synchronous_commit = off\nwal_writer_delay = 10s");
    cluster.control("restart");
    let team = team_at(url);
    let [(doomed, [a, ..]), (_b, [b, ..]), (_c, [c, ..])] = [team.serve(), team.replica(), team.replica()];
    let replicas = &[a, b, c];
    let acknowledged = &Mutex::new(BTreeMap::new());
    let retries = &AtomicUsize::new(0);
    let is_over = &AtomicBool::new(false);
    let agent = |agent: usize| {
        let requests = alike("the weather forecast for", MOST_TASKS_EACH).take_while(|_| !is_over.load(SeqCst));
        for (turn, request) in (agent..).zip(requests) {
            let search = insisting(replicas, turn, ("/api/v1/find", json!({ "request": request })), retries);
            let report =
                json!({ "correlation_id": search["correlation_id"], "outcome": "success", "name": "forecast" });
            // Every fourth goes twice, as if its answer had been lost.
            for turn in turn + 1..turn + if turn % 4 == 0 { 3 } else { 2 } {
                let answer = insisting(replicas, turn, ("/api/v1/outcomes", report.clone()), retries);
                let search = search["correlation_id"].to_string();
                let id = &answer["data"]["feedback"]["id"];
                assert_eq!(acknowledged.lock().unwrap().entry(search).or_insert_with(|| id.clone()), id);
            }
        }
    };
    std::thread::scope(|threads| {
        (0..AGENTS).for_each(|at| _ = threads.spawn(move || agent(at)));
        let go_on = || {
            let goal = acknowledged.lock().unwrap().len() + STRETCH;
            eventually(|| acknowledged.lock().unwrap().len() >= goal);
        };
        go_on();
        doomed.signal("KILL");
        go_on();
        cluster.control("stop -m immediate");
        let refused = retries.load(SeqCst) + 100;
        eventually(|| retries.load(SeqCst) > refused);
        cluster.control("start");
        go_on();
        is_over.store(true, SeqCst);
    });

    let events = team.world.events();
    let acknowledged = acknowledged.lock().unwrap();
    let of_kind = |kind: &str| {
        let own = events.iter().filter(|event| event["deed"].get(kind).is_some());
        let mut own = Vec::from_iter(own.map(|event| (event["correlation_id"].to_string(), event["id"].clone())));
        own.sort_by(|a, b| a.0.cmp(&b.0));
        own
    };
    assert!(
        of_kind("feedback") == Vec::from_iter(acknowledged.clone()),
        "the stored outcomes are not the acknowledged"
    );
    assert!(of_kind("find").windows(2).all(|pair| pair[0].0 != pair[1].0), "a search is stored twice");
    assert_eq!(team.world.evolve("status")["skills"][0]["successes"], acknowledged.len());
    println!("{} outcomes, after {} retries", acknowledged.len(), retries.load(SeqCst));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn while_the_database_is_down_or_silent_finding_goes_on_and_says_so_and_reporting_fails() {
    let cluster = Cluster::start();
    let team = team_at(&cluster.url());
    let (served, clients) = team.serve();
    teach(&clients);
    let [one, _, lead] = clients;
    lead.post(DECISIONS, lead.approving(DECISIONS, ruling("promote"))).is(200);
    let outages: [[&dyn Fn(); 2]; 2] = [
        [&|| cluster.control("stop -m fast"), &|| cluster.control("start")],
        [&|| cluster.signal("STOP"), &|| cluster.signal("CONT")],
    ];
    for [begin, end] in outages {
        assert!(!is_degraded(&one.find("the weather")));
        begin();
        let found = one.call("find_skill", json!({ "request": "do I need a coat in Oslo" }));
        let search = &found["structuredContent"];
        assert!(is_degraded(search) && found["content"][0]["text"].as_str().unwrap().contains("database is down"));
        assert_eq!(search["data"]["matches"][0]["name"], "forecast", "what was learned is still served");
        assert!(is_degraded(&one.get("/api/v1/skills/forecast").is(200)));

        let refused = one.report(search, "forecast").is(503);
        assert_eq!([&refused["status"], &refused["data"]["error"]["code"]], ["error", "database"]);
        let report = json!({ "correlation_id": search["correlation_id"], "outcome": "success" });
        assert_eq!(one.call("report_outcome", report.clone())["isError"], true);
        eventually(|| one.get("/ready").is(200)["status"] == "degraded");
        assert!(one.get("/metrics").text.contains("\nskillhold_database_up 0"));
        lead.get("/api/v1/evolution").refuses(503, "the database at");
        lead.post(DECISIONS, ruling("undo")).refuses(503, "the database at");
        assert_eq!(served.client("skh_0").get("/metrics").status, 401);

        end();
        eventually(|| one.get("/metrics").text.contains("\nskillhold_events_waiting 0"));
        // The search has waited for the database, and so the report can still rest on it.
        assert_eq!(one.post("/api/v1/outcomes", report).is(200)["data"]["skills"], json!({ "forecast": "success" }));
    }
    assert_eq!(team.world.events().len(), 60 + 2 * 4);

    cluster.control("stop -m fast");
    one.find("the weather");
    served.signal("TERM");
    served.wait().exits(0).says("the database is back").says("1 event of finding and loading could not be written");
}
