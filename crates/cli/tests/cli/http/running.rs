//! Starting, watching and stopping a server.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::Team;
use crate::world::{World, eventually, skill};

#[test]
fn it_starts_only_on_a_catalog_that_is_as_locked_and_an_address_that_is_free() {
    let world = World::with_kit(&["a"]);
    world.run("serve --http 0").exits(2).says("no catalog to serve");
    world.run("add ../kit -a codex -y").exits(0);
    let served = world.served("");
    world.run(&format!("serve --http {}", &served.url[7..])).exits(5).says("cannot listen on");
    assert_eq!(world.run("serve --http 127.0.0.1 --json").exits(2).json()["error"]["code"], "usage");
    world.run("serve --http 0 --database mysql://u:hunter2@db/x").exits(2).says("postgres://");
    world.remove("project/.agents");
    world.run("serve --http 0").exits(1).says("not as it is locked: a").says("sync --locked");
}

#[test]
fn a_sync_under_a_running_server_is_taken_up() {
    let world = World::installed(&["a"]);
    let served = world.served("");
    world.write("kit/skills/b/SKILL.md", skill("b"));
    world.run("add ../kit -s b -y").exits(0);
    eventually(|| served.client("").get("/api/v1/skills/b").status == 200);
}

#[test]
fn a_request_that_is_under_way_is_answered_and_kept_before_it_stops() {
    let team = Team::new();
    let (served, [one, ..]) = team.serve();
    let (mut stream, body) = (TcpStream::connect(&served.url[7..]).unwrap(), r#"{"request": "the weather"}"#);
    let head = format!("Host: localhost\r\nExpect: 100-continue\r\nX-API-Key: {}", team.tokens[0]);
    write!(stream, "POST /api/v1/find HTTP/1.1\r\n{head}\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    served.signal("TERM");
    eventually(|| one.attempt("GET", "/health", "").is_err());

    let mut answer = String::new();
    stream.write_all(body.as_bytes()).and_then(|()| stream.read_to_string(&mut answer)).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200") && answer.contains("forecast"), "{answer}");
    served.wait().exits(0);
    assert_eq!(team.world.events().len(), 1);
}

#[test]
fn metrics_count_what_was_asked_and_name_none_of_it() {
    let team = Team::new();
    let (_served, [one, ..]) = team.serve();
    one.report(&one.find("the weather"), "forecast").is(200);
    one.find("zebra");
    one.get("/api/v1/skills/zebra");
    let text = one.get("/metrics").text;
    for line in [
        r#"skillhold_http_requests_total{route="/api/v1/find",status="200"} 2"#,
        r#"skillhold_http_requests_total{route="/api/v1/skills/{name}",status="404"} 1"#,
        r#"skillhold_http_request_duration_seconds_count{route="/api/v1/find"} 2"#,
        r#"skillhold_searches_total{status="empty"} 1"#,
        r#"skillhold_reports_total{outcome="success",status="ok"} 1"#,
        "skillhold_skills 4",
        "skillhold_database_up 1",
        "skillhold_events_written_total 3",
    ] {
        assert!(text.lines().any(|own| own == line), "no {line} in {text}");
    }
    assert!(!text.contains("zebra") && !text.contains("forecast"));
}
