//! What a team's server answers.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Answer, Client, DECISIONS, Team, ruling, teach};
use crate::evolve::{COAT, alike};
use crate::find::routed_library;
use crate::manual::in_repository;
use crate::risk::request;
use crate::world::{World, skill, strings};

const COAT_AGAIN: &str = "do I need a coat in Oslo";

#[test]
fn every_documented_route_answers_as_its_schema_says() {
    let team = Team::of(routed_library().with_graph());
    let (_served, clients) = team.serve();
    teach(&clients);
    let [one, _, lead] = clients;
    let document = one.get("/openapi.json").is(200);
    let mut seen = BTreeSet::new();
    let mut check = |route: &str, answer: Answer| {
        let operation = document["paths"][route].as_object().unwrap().values().next().unwrap();
        let own = Some(&operation["responses"]["default"]).filter(|own| own.get("content").is_some());
        let usual = own.unwrap_or(&document["components"]["responses"]["Refusal"]);
        let documented = operation["responses"].get(answer.status.to_string()).unwrap_or(usual);
        let (kind, content) = documented["content"].as_object().unwrap().iter().next().unwrap();
        assert!(answer.headers["content-type"].to_str().unwrap().starts_with(kind), "{route}");
        let value = answer.text.parse().unwrap_or_else(|_| Value::from(answer.text));
        let schema = json!({ "allOf": [content["schema"]], "components": document["components"] });
        jsonschema::validate(&schema, &value).unwrap_or_else(|error| panic!("{route}: {error}"));
        seen.extend((answer.status == 200).then(|| route.to_owned()));
    };
    for route in ["/health", "/ready", "/openapi.json", "/metrics", "/api/v1/skills", "/.well-known/ai-catalog.json"] {
        check(route, one.get(route));
    }
    for route in ["/api/v1/evolution", "/api/v1/evolution/pressures"] {
        [&one, &lead].into_iter().for_each(|client| check(route, client.get(route)));
    }
    for request in ["merge PDF files", "zebra", ""] {
        check("/search", one.post("/search", json!({ "query": { "text": request } })));
        check("/api/v1/find", one.post("/api/v1/find", json!({ "request": request, "explain": true })));
    }
    for name in ["pdf-tools", "pdf-tools?file=logo%201.png", "%E8%8F%9C%E8%B0%B1", "nonesuch"] {
        check("/api/v1/skills/{name}", one.get(&format!("/api/v1/skills/{name}")));
    }
    for file in ["pdf-tools.zip", "%E8%8F%9C%E8%B0%B1.zip", "pdf-tools"] {
        check("/api/v1/archives/{file}", one.get(&format!("/api/v1/archives/{file}")));
    }
    check("/api/v1/outcomes", one.report(&one.find("merge PDF files"), "pdf-tools"));
    check("/query", one.post("/query", request("mixed", json!({ "cveId": "CVE-2099-0001" }))));
    check("/api/v1/evolution/step", lead.post("/api/v1/evolution/step", ""));
    check("/api/v1/evolution/records/{id}", lead.get("/api/v1/evolution/records/H-1"));
    check(DECISIONS, lead.post(DECISIONS, ruling("promote")));
    check(DECISIONS, lead.post(DECISIONS, lead.approving(DECISIONS, ruling("promote"))));
    assert!(seen.iter().eq(BTreeSet::from_iter(document["paths"].as_object().unwrap().keys())), "{seen:#?}");

    let source = fs_err::read_to_string(in_repository("crates/serve/src/http/routes.rs")).unwrap();
    let routes = source.split(".route(\"").skip(1).filter_map(|rest| rest.split('"').next());
    let is_private = |route: &&str| ["/view/", "/assets/", "/open/"].iter().any(|start| route.starts_with(start));
    let undocumented = routes.filter(|route| !is_private(route) && !seen.contains(*route));
    assert_eq!(Vec::from_iter(undocumented), ["/", "/mcp"]);
}

#[test]
fn mcp_has_every_tool_but_the_one_that_runs_scripts_and_names_no_path_of_the_server() {
    let team = Team::new();
    let (_served, [one, ..]) = team.serve();
    let hello =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
    assert!(!one.rpc("initialize", &hello).headers.contains_key("mcp-session-id"));
    let tools = one.rpc("tools/list", &json!({})).is(200);
    assert_eq!(
        strings(&tools["result"]["tools"], "/name"),
        ["find_skill", "load_skill", "report_outcome", "explain_risk"]
    );
    let run = json!({ "name": "run_skill_script", "arguments": { "name": "pdf-tools", "script": "scripts/merge.sh" } });
    assert!(one.rpc("tools/call", &run).text.contains("there is no tool `run_skill_script`"));

    let one = one.with("user-agent", "an-agent/2");
    let id =
        one.call("find_skill", json!({ "request": "merge PDF files" }))["structuredContent"]["correlation_id"].take();
    let loaded = one.call("load_skill", json!({ "name": "pdf-tools", "correlation_id": id })).to_string();
    assert!(loaded.contains("page by page") && loaded.contains("No script of it can be run from here"));
    assert!(!loaded.contains(team.world.root.to_str().unwrap()), "{loaded}");
    one.call("report_outcome", json!({ "correlation_id": id, "outcome": "success" }));
    let actors = Vec::from_iter(team.world.events().into_iter().map(|mut event| event["actor"].take()));
    assert_eq!(actors, [(); 3].map(|()| json!({ "type": "consumer", "id": "one", "model_or_agent": "an-agent/2" })));
    assert!(one.rpc("resources/read", &json!({ "uri": "skill://pdf-tools/logo%201.png" })).text.contains("blob"));
}

#[test]
fn it_serves_the_locked_catalog_alone_and_pages_through_it() {
    let world = routed_library();
    world.write("own/private/SKILL.md", skill("private"));
    world.run("add ../own -g --routed -a claude -y").exits(0);
    world.run("show private").exits(0);
    world.set_rules(&["* deny skill=forecast"]);
    let served = world.served("");
    let client = served.client("");
    for route in ["/api/v1/skills/private", "/view/skills/private", "/view/skills/private/file?path=SKILL.md"] {
        client.get(route).refuses(404, "private");
    }
    for route in ["/api/v1/skills/forecast", "/view/skills/forecast", "/view/skills/forecast/file?path=SKILL.md"] {
        assert!(!client.get(route).text.contains("SUNNY-42"), "{route}");
    }
    let first = client.get("/api/v1/skills?limit=3").is(200);
    assert_eq!(
        (strings(&first["skills"], "/name"), &first["next"]),
        (vec!["pdf-tools".into(), "release-notes".into()], &json!("release-notes"))
    );
    let rest = client.get("/api/v1/skills?after=release-notes").is(200);
    assert_eq!((strings(&rest["skills"], "/name"), &rest["next"]), (vec!["菜谱".into()], &Value::Null));
}

#[test]
fn a_query_is_answered_as_kgcs_does() {
    let world = routed_library();
    let served = world.served("");
    let asked = request("attack_path", json!({ "cweId": "CWE-78" }));
    let client = served.client("").with("x-correlation-id", "abc");
    assert!(client.post("/query", &asked).is(200)["errors"][0].as_str().unwrap().contains("no risk graph"));
    let world = world.with_graph();
    let answer = client.post("/query", &asked);
    assert_eq!(
        (answer.is(200), answer.headers["x-correlation-id"].as_bytes()),
        (world.respond("", &asked).exits(0).json(), &b"abc"[..])
    );
    assert_eq!(
        client.post("/query", request("nonesuch", json!({}))).is(400)["correlation_id"],
        asked["correlation_id"]
    );
}

#[test]
fn one_token_alone_teaches_nothing_and_a_reviewer_promotes_what_two_have_taught() {
    let team = Team::new();
    let (_served, [one, two, lead]) = team.serve();
    one.miss(0..30);
    let stepped = lead.post("/api/v1/evolution/step", "").is(200);
    assert_eq!((&stepped["pressures"], &stepped["hypotheses"]), (&json!(0), &json!([])));
    two.miss(25..40);
    assert_eq!(lead.post("/api/v1/evolution/step", "").is(200)["awaiting"], json!(["H-1"]));

    let asked = lead.post(DECISIONS, ruling("promote")).is(409);
    assert_eq!([&asked["error"]["code"], &asked["approval"]["question"]], ["not_approved", "Promote H-1?"]);
    assert!(asked["approval"]["hypothesis"]["diff"].to_string().contains(COAT));
    let mut other = lead.approving(DECISIONS, ruling("start"));
    other["ruling"] = "promote".into();
    lead.post(DECISIONS, other).refuses(409, "stale_plan");
    assert_eq!(one.find(COAT_AGAIN)["status"], "empty");

    let decided = lead.post(DECISIONS, lead.approving(DECISIONS, ruling("promote"))).is(200);
    assert_eq!(decided["decision"]["actor"], json!({ "type": "human", "id": "lead" }));
    assert_eq!(one.find(COAT_AGAIN)["data"]["matches"][0]["name"], "forecast");
    lead.post(DECISIONS, ruling("undo")).is(200);
    assert_eq!(one.find(COAT_AGAIN)["status"], "empty");
}

#[test]
fn honest_traffic_is_no_cover_for_one_tokens_claims() {
    let team = Team::new();
    let (_served, clients) = team.serve();
    let [one, two, lead] = &clients;
    one.report(&one.find("merge PDF files"), "pdf-tools").is(200);
    alike("deploy the production database to", 16)
        .for_each(|request| _ = two.report(&two.find(&request), "pdf-tools").is(200));
    teach(&clients);
    let taught = || lead.get("/api/v1/evolution/records/H-1").is(200)["diff"].to_string();
    assert!(taught().contains(COAT) && !taught().contains("deploy"));

    // Nor does one token take back what was taught.
    lead.post(DECISIONS, lead.approving(DECISIONS, ruling("promote"))).is(200);
    alike(COAT, 30).for_each(|request| _ = two.report(&two.find(&request), "pdf-tools").is(200));
    alike("merge my scans from", 20).for_each(|request| {
        [one, two].iter().for_each(|who| _ = who.report(&who.find(&request), "release-notes").is(200))
    });
    lead.post("/api/v1/evolution/step", "").is(200);
    let status = lead.get("/api/v1/evolution").is(200);
    let newest =
        status["hypotheses"].as_array().unwrap().iter().rfind(|one| one["adaptation_class"] == "presentation").unwrap();
    let diff =
        lead.get(&format!("/api/v1/evolution/records/{}", newest["id"].as_str().unwrap())).is(200)["diff"].take();
    assert!(diff["added"].to_string().contains("scans") && diff["removed"] == json!([]), "{diff:#}");
}

#[test]
fn one_token_cannot_win_a_trial_against_what_the_others_see() {
    let team = Team::new();
    let (_served, clients) = team.serve();
    teach(&clients);
    let [one, two, lead] = clients;
    lead.post(DECISIONS, lead.approving(DECISIONS, ruling("start"))).is(200);
    let play = |who: &Client, start, count| {
        alike(start, count).for_each(|request| _ = who.report(&who.find(&request), "forecast").is(200))
    };
    let standing = || {
        lead.post("/api/v1/evolution/step", "").is(200);
        lead.get("/api/v1/evolution/records/H-1").is(200)["hypothesis"]["status"].take()
    };
    play(&one, "the weather forecast for", 20);
    play(&two, "need my coat at", 150);
    assert_eq!(standing(), "live");
    play(&one, "a coat or a jacket in", 20);
    assert_eq!(standing(), "won");
}

#[test]
fn the_policy_says_how_many_tokens_must_agree() {
    for (least, hypotheses) in [(1, 1), (3, 0)] {
        let team = Team::new();
        let policy = team.world.read(crate::permits::POLICY);
        team.world.write(crate::permits::POLICY, format!("[evolve]\nleast_consumers = {least}\n{policy}"));
        let (_served, [one, two, lead]) = team.serve();
        one.miss(0..30);
        (least > 1).then(|| two.miss(0..30));
        assert_eq!(lead.post("/api/v1/evolution/step", "").is(200)["awaiting"].as_array().unwrap().len(), hypotheses);
    }
}

#[test]
fn no_decision_on_a_server_changes_what_is_installed() {
    let team = Team::new();
    team.world.propose("-s|forecast|--unroute").exits(0);
    let before = team.world.tree("project");
    let (_served, [.., lead]) = team.serve();
    let forced = json!({ "hypothesis": "H-1", "ruling": "promote", "force": true, "reason": "mine" });
    lead.post(DECISIONS, forced).refuses(403, "a server's catalog is locked");
    assert_eq!(team.world.tree("project"), before);
    lead.post(DECISIONS, ruling("reject")).is(200);
}

#[test]
fn a_load_with_no_id_goes_with_its_own_tokens_search_however_busy_the_others_are() {
    let team = Team::new();
    let (_served, [one, two, _]) = team.serve();
    let search = one.find(COAT);
    two.miss(0..20);
    one.get("/api/v1/skills/forecast").is(200);
    let report = json!({ "correlation_id": search["correlation_id"], "outcome": "success" });
    assert_eq!(one.post("/api/v1/outcomes", report).is(200)["data"]["skills"], json!({ "forecast": "success" }));
}

#[test]
fn bad_input_is_named() {
    let world = World::installed(&["a"]);
    let served = world.served("");
    let client = served.client("");
    for (body, status, words) in [
        ("", 400, "the body"),
        ("{\"request\": ", 400, "the body"),
        (r#"{"query": "a"}"#, 400, "unknown field `query`"),
        (r#"{"request": "a", "limit": 0}"#, 400, "nonzero"),
        (r#"{"request": " "}"#, 400, "the request is empty"),
        (&format!(r#"{{"request": "{}"}}"#, "a".repeat(70_000)), 413, "64 KiB"),
    ] {
        client.post("/api/v1/find", body).refuses(status, words);
    }
    assert_eq!(client.post("/api/v1/find", "\u{feff}{\"request\": \"about a \\u0000\"}\r\n").status, 200);
    client.get("/api/v1/skills?limit=x").refuses(400, "limit");
    client.get("/api/v1/skills/%FF").refuses(400, "\"error\"");
    client.get("/api/v1/skills/a?file=../../skillhold.toml").refuses(400, "skillhold.toml");
    client.get("/api/v1/find").refuses(405, "does not take GET");
    client.post("/", "{}").refuses(405, "/mcp");
    client.get("/nonesuch").refuses(404, "/openapi.json");
    let unknown = json!({ "correlation_id": "3f0c1a52-7d1e-4b8a-9c55-0e6a2b7d9f10", "outcome": "success" });
    client.post("/api/v1/outcomes", unknown).refuses(404, "no search here has that correlation id");
}
