//! A real PostgreSQL.

pub(crate) mod cluster;
mod failures;
mod pooler;

use std::process::Command;

use serde_json::json;

use self::cluster::{Cluster, PASSWORD, new_database, sql};
use crate::http::{DECISIONS, Team, ruling, teach};
use crate::releases::Release;
use crate::world::{POSTGRES, Run, World, eventually};

/// The first five open `usage.db` themselves, and the last does what a database refuses.
const NOT_FOR_A_DATABASE: [&str; 7] = [
    "a_clock_that_has_jumped",
    "forgetting_leaves_no_bytes",
    "old_events_are_deleted",
    "requests_that_nobody_approved",
    "a_project_that_is_gone",
    "with_a_damaged_record",
    "another_version_is_tried",
];

#[test]
#[ignore = "run by scripts/test-real"]
fn the_tests_of_the_loop_and_of_the_server_pass_on_it_too() {
    let cluster = Cluster::start();
    pass_the_tests_at(&cluster.url(), &cluster);
}

/// Runs the tests of the loop and of the server on `cluster`, which they reach at `url`.
fn pass_the_tests_at(url: &str, cluster: &Cluster) {
    let mut suite = Command::new(std::env::current_exe().unwrap());
    suite.env(POSTGRES, url).args(["evolve::", "http::"]);
    Run::of(suite.args(NOT_FOR_A_DATABASE.iter().flat_map(|name| ["--skip", name]))).exits(0);
    let databases =
        sql(&format!("{}/postgres", cluster.url()), "SELECT count(*) FROM pg_stat_database WHERE tup_inserted > 0");
    assert!(databases.parse::<usize>().unwrap() > 50, "only {databases} were written to");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_history_moves_whole_and_goes_on() {
    let cluster = Cluster::start();
    let mut team = Team::new();
    // Another loop's events leave a gap in the numbers.
    team.world.run("add ../kit -g -s forecast --routed -a claude -y").exits(0);
    team.world.run("find -g weather").exits(0);
    let (served, clients) = team.serve();
    teach(&clients);
    let search = clients[0].find("the weather \0 \\u0000 '; --");
    let reported = clients[0].report(&search, "forecast").is(200);
    clients[2].post(DECISIONS, clients[2].approving(DECISIONS, ruling("start"))).is(200);
    drop(served);
    let all = |world: &World| {
        let mut status = world.evolve("status");
        status["window"].take();
        (world.events(), status, world.evolve("show H-1"), world.run("token list --json").json())
    };
    let before = all(&team.world);
    let url = new_database(&cluster.url());

    team.world.run("usage --move").exits(2).says("--database");
    team.world.token(&format!("one --database {url}"));
    team.world.run(&format!("usage --move --database {url}")).exits(1).says("each side has a token called `one`");
    team.world.run(&format!("token revoke one --database {url}")).exits(0);
    let early = team.world.token(&format!("early --database {url}"));
    let moved = team.world.run(&format!("usage --move --database {url} --json")).exits(0).json();
    assert_eq!([&moved["events"], &moved["decisions"], &moved["tokens"]], [62, 1, 3]);
    team.world.run(&format!("usage --move --database {url}")).exits(1).says("a history of its own");
    assert_eq!(all(&team.world), before);
    team.world.database = Some(url);
    assert_eq!(team.replica().0.client(&early).get("/view/session").status, 200);
    team.world.run("token revoke early").exits(0);
    assert_eq!(all(&team.world), before);

    let (_served, [one, _, lead]) = team.replica();
    assert_eq!(one.report(&search, "forecast").is(200)["data"]["feedback"]["id"], reported["data"]["feedback"]["id"]);
    lead.post(DECISIONS, lead.approving(DECISIONS, ruling("promote"))).is(200);
    assert_eq!(one.find("do I need a coat in Oslo")["data"]["matches"][0]["name"], "forecast");
    assert_eq!(team.world.events()[62]["id"], "EV-64");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn tls_is_used_and_its_certificate_checked() {
    let cluster = Cluster::start();
    let world = World::installed(&["a"]);
    let url = new_database(&cluster.url());
    let list = |query: &str| world.command(&format!("token list --database {url}?{query}"));
    Run::of(&mut list("sslmode=require")).exits(5).says("does not support TLS");

    [&cluster.world, &world].into_iter().for_each(World::certify);
    cluster.world.chmod("key.pem", 0o600);
    cluster.configure("ssl = on\nssl_cert_file = '../cert.pem'\nssl_key_file = '../key.pem'");
    cluster.world.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n");
    cluster.control("restart");
    let own = cluster.world.path("ca.pem");
    let other = world.path("ca.pem");
    Run::of(&mut list("")).exits(5).says("no encryption");
    Run::of(&mut list("sslmode=require")).exits(5).says("sslrootcert");
    Run::of(&mut list(&format!("sslrootcert={}", other.display()))).exits(5).says("certificate");
    Run::of(&mut list("sslrootcert=skillhold.toml")).exits(2).says("no certificate in PEM");
    let named =
        format!("token list --database {}?sslrootcert={}", url.replace("127.0.0.1", "localhost"), own.display());
    world.run(&named).exits(5).says("not valid for name");
    Run::of(&mut list(&format!("sslmode=verify-full&sslrootcert={}", own.display()))).exits(0);
    world.write("project/saved.pem", format!("\u{feff}{}", cluster.world.read("ca.pem").replace('\n', "\r\n")));
    Run::of(&mut list("sslrootcert=saved.pem")).exits(0);
    Run::of(list("sslmode=require").env("SSL_CERT_FILE", own)).exits(0);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_database_that_cannot_be_used_is_named_with_the_cause_and_no_password() {
    let cluster = Cluster::start();
    let world = World::installed(&["a"]);
    let url = new_database(&cluster.url());
    let refuses = |url: &str, code, words| {
        let run = world.run(&format!("serve --http 0 --database {url}")).exits(code).says(words);
        assert!(!run.stderr.contains(PASSWORD));
    };
    refuses(&url.replace(PASSWORD, &format!("{PASSWORD}x")), 5, "password authentication failed");
    refuses(&format!("{url}x"), 5, "createdb");
    let bare = url.replace(&format!(":{PASSWORD}"), "");
    refuses(&bare, 5, "PGPASSWORD");

    // The first to come make the tables, all at once.
    let add = |name| {
        Run::of(world.command(&format!("token add {name} --database {bare}")).env("PGPASSWORD", PASSWORD)).exits(0)
    };
    std::thread::scope(|threads| {
        ["a", "b", "c", "d"].into_iter().for_each(|name| _ = threads.spawn(move || add(name)))
    });
    sql(&url, "UPDATE skillhold_format SET version = 99");
    refuses(&url, 2, "a newer Skillhold wrote this database");
    assert_eq!(sql(&url, "SELECT version, (SELECT version FROM skillhold_members) FROM skillhold_format"), "99|4");
    cluster.control("stop");
    refuses(&url, 5, "Connection refused");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_server_deletes_what_is_old_and_a_command_only_what_it_is_told_to() {
    let cluster = Cluster::start();
    let mut world = World::installed(&["a"]);
    world.database = Some(new_database(&cluster.url()));
    ["first", "second"].iter().for_each(|word| _ = world.run(&format!("find {word}")));
    // More than one call deletes.
    let age = "UPDATE skillhold_events SET at = at - 92 * 86400 WHERE number = 1;
               INSERT INTO skillhold_events SELECT scope, n, at, correlation, NULL, record
               FROM skillhold_events, generate_series(3, 12000) AS n WHERE number = 1;
               UPDATE skillhold_counters SET last = 12000;
               INSERT INTO skillhold_revisions VALUES ('team', 'R-old', 0, '{}'), ('team', 'R-kept', NULL, '{}')";
    let url = world.database.as_ref().unwrap();
    sql(url, age);
    let yesterday = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24);
    let clock = json!({ "confirmed": yesterday, "pending": yesterday });
    sql(url, &format!("INSERT INTO skillhold_clock VALUES (0, '{clock}')"));
    assert_eq!(world.events().len(), 12_000);
    let served = world.served("");
    served.client("").post("/api/v1/find", json!({ "request": "third" })).is(200);
    eventually(|| world.events().len() == 2);
    assert_eq!(sql(url, "SELECT id FROM skillhold_revisions"), "R-kept");
    assert_eq!(world.run("usage --forget --all -y --json").exits(0).json()["forgotten"], 2);
    assert_eq!(sql(url, "SELECT record FROM skillhold_events UNION SELECT id FROM skillhold_revisions"), "");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_version_that_only_this_machine_has_is_not_tried_live() {
    let cluster = Cluster::start();
    let mut world = crate::find::routed_library();
    world.database = Some(new_database(&cluster.url()));
    world.edit("kit/skills/forecast/SKILL.md", "SUNNY-42", "RAINY-7");
    world.propose("-s|forecast|--upgrade").exits(0);
    let mut terminal = crate::terminal::at_terminal(&world, "evolve start H-1 --force --reason mine");
    terminal.exp_string("the replicas do not have its version").unwrap();
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_variable_does_no_harm_in_another_project() {
    let cluster = Cluster::start();
    let mut team = crate::find::routed_library();
    let other = World::installed(&["own"]);
    team.database = Some(new_database(&cluster.url()));
    team.run("find weather").exits(0);
    let run = |words| Run::of(other.command(words).env("SKILLHOLD_DATABASE", team.database.as_ref().unwrap()));
    ["find own", "show own", "feedback success"].into_iter().for_each(|words| _ = run(words).exits(0));
    run("evolve step").exits(2).says("another catalog's, with forecast");
    run("usage --forget --all").exits(3).says(&format!("127.0.0.1:{}/test_", cluster.port));
    assert_eq!([team.events().len(), other.events().len()], [1, 3]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_database_of_each_release_gives_the_answers_that_it_gave() {
    let cluster = Cluster::start();
    for mut release in Release::all() {
        let url = new_database(&cluster.url());
        sql(&url, &format!("\\i {}", release.world.path("postgres.sql").display()));
        release.world.remove("home/.local/share/skillhold/usage.db");
        release.world.database = Some(url);
        release.answers_as_it_did(|words| ["usage", "evolve", "token"].iter().any(|start| words.starts_with(start)));
    }
}
