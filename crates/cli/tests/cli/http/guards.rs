//! Who is kept out.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{Client, DECISIONS, Team, ruling, teach};
use crate::world::World;

/// All that a request could change in the loop.
pub(super) fn state(world: &World) -> (Vec<Value>, Value) {
    (world.events(), world.evolve("status")["hypotheses"].take())
}

/// What another site's page could send, if it had the token.
pub(super) fn from_elsewhere(client: &Client) -> [Client; 5] {
    [
        client.with("origin", "https://other.example"),
        client.with("origin", "http://127.0.0.1:1"),
        client.with("origin", "null"),
        client.with("host", "other.example").with("origin", "http://other.example"),
        client.with("sec-fetch-site", "cross-site"),
    ]
}

#[test]
fn no_token_the_wrong_role_and_a_foreign_origin_change_nothing() {
    let team = Team::new();
    let (served, clients) = team.serve();
    teach(&clients);
    let [one, _, lead] = clients;
    let find = json!({ "request": "merge PDF files" });
    let report = json!({ "correlation_id": lead.find("the weather")["correlation_id"], "outcome": "failure" });
    let params = json!({ "name": "find_skill", "arguments": find });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let consumers = [
        ("/api/v1/find", find),
        ("/api/v1/outcomes", report),
        ("/mcp", call),
        ("/api/v1/skills/forecast", Value::Null),
    ];
    let promote = lead.approving(DECISIONS, ruling("promote"));
    let reviewers = [(DECISIONS, promote), (DECISIONS, ruling("reject")), ("/api/v1/evolution/step", json!({}))];
    let send = |client: &Client, (path, body): &(&str, Value)| {
        if body.is_null() { client.get(path) } else { client.post(path, body) }
    };

    let before = state(&team.world);
    for request in consumers.iter().chain(&reviewers) {
        send(&served.client(""), request).refuses(401, "this needs a token");
        send(&served.client(&team.tokens[2][..60]), request).refuses(401, "this token is not known");
        from_elsewhere(&lead).iter().for_each(|page| send(page, request).refuses(403, "denied"));
    }
    reviewers.iter().for_each(|request| send(&one, request).refuses(403, "only a reviewer"));
    assert_eq!(state(&team.world), before);

    // The same requests do their work for those who may make them.
    let own_page = lead.with("origin", &served.url).with("sec-fetch-site", "same-origin");
    consumers.iter().chain(&reviewers[..1]).for_each(|request| _ = send(&own_page, request).is(200));
    let after = state(&team.world);
    assert_eq!((after.0.len(), &after.1[0]["status"]), (before.0.len() + 4, &json!("promoted")));
}

#[test]
fn each_role_reads_only_its_own() {
    let team = Team::new();
    let (served, [one, _, lead]) = team.serve();
    let nobody = served.client("");
    for (statuses, paths) in [
        ([200, 200, 200], "/ /health /ready /openapi.json"),
        ([401, 200, 200], "/metrics /api/v1/skills /view/session /view/skills /view/skills/forecast"),
        ([401, 200, 200], "/view/skills/forecast/file?path=SKILL.md"),
        ([401, 403, 200], "/api/v1/evolution /api/v1/evolution/pressures /view/permissions /view/log"),
        ([401, 403, 404], "/api/v1/evolution/records/H-1"),
    ] {
        paths.split(' ').for_each(|path| {
            assert_eq!([&nobody, &one, &lead].map(|client| client.get(path).status), statuses, "{path}")
        });
    }
    let receipts =
        [&one, &lead].map(|client| client.get("/view/skills/forecast").is(200)["receipts"].as_array().unwrap().len());
    assert_eq!(receipts, [0, 1]);
    ["/view/grants", "/view/revocations", "/view/measure"]
        .iter()
        .for_each(|path| lead.post(path, "{}").refuses(404, "nothing at"));
    assert_eq!(nobody.with("x-api-key", &team.tokens[0]).get("/view/session").is(200)["name"], "one");
    assert_eq!(nobody.get("/metrics").headers["www-authenticate"], "Bearer");
}

#[test]
fn it_does_not_listen_beyond_loopback_with_no_token() {
    let world = World::installed(&["a"]);
    for flags in ["0.0.0.0:0", "[::]:0", "127.0.0.1:0 --url https://skills.example"] {
        world.run(&format!("serve --http {flags}")).exits(2).says("there is no token").says("token add");
    }
    let served = world.served("");
    served.client("").with("x-forwarded-for", "192.0.2.1").get("/api/v1/skills").refuses(401, "needs a token");
    served.client("").post(DECISIONS, ruling("reject")).refuses(403, "only a reviewer");
}

#[test]
fn a_published_server_stays_closed_when_its_tokens_are_revoked_or_lost() {
    let world = World::installed(&["a"]);
    let token = world.token("ci");
    let published = || world.served("--url https://skills.example");
    let served = published();
    let status = |served: &super::Served, token: &str| served.client(token).get("/api/v1/skills").status;
    world.run("token revoke ci").exits(0);
    crate::world::eventually(|| status(&served, &token) == 401);
    assert_eq!([status(&served, ""), status(&published(), "")], [401; 2]);

    if world.database.is_none() {
        world.remove("home/.local/share/skillhold/ledger.db");
        assert_eq!(status(&served, ""), 401);
        drop(served);
        world.run("sync -y").exits(0);
        world.run("serve --http 0 --url https://skills.example").exits(2).says("there is no token");
    }
}

#[test]
fn behind_a_proxy_its_public_name_is_its_own() {
    let team = Team::new();
    let (_served, [one, ..]) = team.joining(team.world.served("--url HTTPS://Skills.example:443/"));
    let page = one.with("origin", "https://skills.example");
    assert_eq!([&page, &page.with("host", "skills.example")].map(|page| page.get("/view/session").status), [200; 2]);
    one.with("host", "skills.example.other.example").get("/health").refuses(403, "--url");
    team.world.run("serve --http 0 --url skills.example").exits(2).says("no URL of a server");
}

#[test]
fn each_token_has_a_rate_of_its_own() {
    let team = Team::new();
    let (_served, [one, two, _]) = team.joining(team.world.served("--rate 1"));
    one.find("the weather");
    let refused = one.post("/api/v1/find", json!({ "request": "the weather" }));
    refused.refuses(429, "rate_limited");
    assert!(refused.headers["retry-after"].to_str().unwrap().parse::<u8>().unwrap() <= 60);
    two.find("the weather");
    assert_eq!((one.get("/health").status, team.world.events().len()), (200, 2));
}

#[test]
fn a_body_past_the_limit_is_refused_unread() {
    let world = World::installed(&["a"]);
    let served = world.served("");
    let chunk = format!("100001\r\n{}", "a".repeat(0x10_0001));
    for path in ["/mcp", "/query", "/api/v1/find"] {
        for (header, body) in [("Content-Length: 1048577", ""), ("Transfer-Encoding: chunked", &chunk)] {
            let mut stream = TcpStream::connect(&served.url[7..]).unwrap();
            let mut answer = String::new();
            write!(stream, "POST {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{header}\r\n\r\n{body}")
                .unwrap();
            stream.read_to_string(&mut answer).unwrap();
            assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("1 MiB"), "{answer}");
        }
    }
}

#[test]
fn another_tokens_search_can_be_neither_read_nor_added_to() {
    let team = Team::new();
    let (_served, [one, two, _]) = team.serve();
    let search = one.find("the weather in Zanzibar");
    let refused = two.report(&search, "pdf-tools");
    refused.refuses(403, "another token");
    assert!(!refused.text.contains("Zanzibar"));
    two.get(&format!("/api/v1/skills/pdf-tools?correlation_id={}", search["correlation_id"].as_str().unwrap())).is(200);
    let report = json!({ "correlation_id": search["correlation_id"], "outcome": "success" });
    assert_eq!(one.post("/api/v1/outcomes", report).is(200)["data"]["skills"], json!({ "forecast": "success" }));
}

#[test]
fn a_secret_that_was_committed_with_a_skill_is_not_served() {
    let world = World::with_kit(&["a"]);
    for file in [".env", "keys/id_rsa", "notes.md"] {
        world.write(&format!("kit/skills/a/{file}"), "CANARY");
    }
    world.commit("kit");
    world.run(&format!("add {} --routed -a claude -y", world.url("kit"))).exits(0);
    let served = world.served("");
    let load = |file: &str| served.client("").call("load_skill", json!({ "name": "a", "file": file })).to_string();
    assert_eq!([".env", "keys/id_rsa", "notes.md"].map(|file| load(file).contains("CANARY")), [false, false, true]);
}

#[test]
fn a_refusal_leaves_its_connection_usable_or_says_that_it_closes() {
    let team = Team::new();
    let (served, _) = team.serve();
    let head = |path, extra| format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n{extra}\r\n");
    let answers = |pieces: &[&str]| {
        let mut stream = TcpStream::connect(&served.url[7..]).unwrap();
        for piece in pieces {
            // The server has the head before the body, and can refuse by that alone.
            _ = stream.write_all(piece.as_bytes());
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        let mut text = String::new();
        _ = stream.read_to_string(&mut text);
        text
    };
    let next = "GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    for (path, extra) in [("/mcp", ""), ("/api/v1/find", "Origin: null\r\n"), ("/nowhere", "")] {
        let text = answers(&[&head(path, extra), "{}", next]);
        let first_head = text.split("\r\n\r\n").next().unwrap();
        assert!(text.starts_with("HTTP/1.1 40"), "{text}");
        assert_ne!(first_head.contains("connection: close"), text.contains("HTTP/1.1 200"), "{text}");
    }
    assert!(answers(&[&head("/mcp", "")]).contains("connection: close"));
}
