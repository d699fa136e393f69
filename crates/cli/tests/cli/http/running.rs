//! Starting, watching and stopping a server.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::{Served, Team};
use crate::world::{BINARY, World, eventually, skill};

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

/// A request whose head the server has read, and whose body it waits for.
struct HalfSentSearch(TcpStream);

impl HalfSentSearch {
    const BODY: &str = r#"{"request": "the weather"}"#;

    fn to(served: &Served, token: &str) -> Self {
        let mut stream = TcpStream::connect(&served.url[7..]).unwrap();
        let head = format!("Host: localhost\r\nExpect: 100-continue\r\nConnection: close\r\nX-API-Key: {token}");
        write!(stream, "POST /api/v1/find HTTP/1.1\r\n{head}\r\nContent-Length: {}\r\n\r\n", Self::BODY.len()).unwrap();
        stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
        Self(stream)
    }

    #[track_caller]
    fn gets_its_answer(mut self) {
        let mut answer = String::new();
        self.0.write_all(Self::BODY.as_bytes()).unwrap();
        self.0.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.1 200") && answer.contains("forecast"), "{answer}");
    }
}

/// Starts the team's server after `ulimit` with `flags`, and opens more idle connections than 200 files allow.
fn crowded(team: &Team, flags: &str) -> (Served, HalfSentSearch, Vec<TcpStream>) {
    let mut command = team.world.program("sh");
    command.args(["-c", &format!("ulimit {flags} 200 && exec \"$0\" serve --http 127.0.0.1:0"), BINARY]);
    let served = Served::start(command);
    let search = HalfSentSearch::to(&served, &team.tokens[0]);
    let idle = Vec::from_iter((0..260).map(|_| TcpStream::connect(&served.url[7..]).unwrap()));
    assert_eq!(served.client(&team.tokens[0]).find("the weather")["data"]["matches"][0]["name"], "forecast");
    (served, search, idle)
}

fn is_open(mut stream: &TcpStream) -> bool {
    let mut answer = String::new();
    let request = b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    stream.write_all(request).and_then(|()| stream.read_to_string(&mut answer)).is_ok() && answer.contains("200 OK")
}

#[test]
fn idle_connections_past_the_soft_limit_of_files_are_all_kept() {
    let team = Team::new();
    let (_served, _search, idle) = crowded(&team, "-Sn");
    assert!(idle.iter().all(is_open));
}

#[test]
fn at_the_hard_limit_of_files_the_longest_idle_connections_make_room_and_no_busy_one() {
    let team = Team::new();
    let (_served, search, idle) = crowded(&team, "-n");
    search.gets_its_answer();
    assert!(!is_open(&idle[0]));
    assert!(idle[130..].iter().all(is_open));
}

#[test]
fn a_request_that_is_under_way_gets_its_answer_and_kept_before_it_stops() {
    let team = Team::new();
    let (served, [one, ..]) = team.serve();
    let search = HalfSentSearch::to(&served, &team.tokens[0]);
    served.signal("TERM");
    eventually(|| one.attempt("GET", "/health", "").is_err());

    search.gets_its_answer();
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

#[test]
fn a_server_is_ready_only_while_it_has_skills() {
    let world = World::installed(&["a"]);
    let served = world.served("");
    let client = served.client("");
    client.get("/ready").is(200);
    world.run("remove a -y").exits(0);
    eventually(|| client.get("/ready").status != 200);
    assert_eq!(client.get("/ready").is(503)["status"], "empty");
    client.get("/health").is(200);
}
