//! `ui`, and what its pages are given.

use rexpect::session::PtySession;
use serde_json::{Value, json};

use super::guards::{from_elsewhere, state};
use super::{Client, DECISIONS, Served, ruling};
use crate::find::routed_library;
use crate::permits::asking;
use crate::terminal::at_terminal;
use crate::world::{BINARY, World, eventually, strings};

const GRANTS: &str = "/view/grants";

fn client_of(link: &str) -> Client {
    let (base, token) = link.trim().split_once("/#token=").unwrap();
    Client::new(base, token)
}

/// The dashboard, as a person starts it.
fn attended(world: &World) -> (PtySession, Client, String) {
    let mut terminal = at_terminal(world, "ui -y");
    let (_, link) = terminal.exp_regex(r"http://\S+\s").unwrap();
    (terminal, client_of(&link), link.split("/#").next().unwrap().to_owned())
}

fn with_a_script() -> World {
    let world = World::new();
    world.write("kit/a/SKILL.md", asking("a", "filesystem.project.write"));
    world.run("add ../kit -a codex -y").exits(0);
    world
}

fn grant() -> Value {
    json!({ "skill": "a", "term": "always" })
}

#[test]
fn a_grant_takes_the_token_this_origin_and_a_yes_to_just_what_was_shown() {
    let world = with_a_script();
    let (_terminal, client, base) = attended(&world);
    let log = || world.run("permit log --json").json();
    let before = log();
    let asked = client.post(GRANTS, grant()).is(409);
    assert_eq!(strings(&asked["approval"]["grant"]["permissions"], "/permission"), ["filesystem.project.write"]);
    let approved = client.approving(GRANTS, grant());
    Client::new(&base, "").post(GRANTS, &approved).refuses(401, "skillhold ui");
    from_elsewhere(&client).iter().for_each(|page| page.post(GRANTS, &approved).refuses(403, "denied"));
    for (key, value) in [("term", json!("once")), ("permissions", json!(["identity.secrets.read"]))] {
        let mut other = approved.clone();
        other[key] = value;
        client.post(GRANTS, other).refuses(409, "stale_plan");
    }
    world.write("project/.agents/skills/a/new.sh", "");
    client.post(GRANTS, &approved).refuses(409, "stale_plan");
    world.remove("project/.agents/skills/a/new.sh");
    assert_eq!((log(), world.verdict("filesystem.project.write")), (before, "consent".into()));

    client.post(GRANTS, approved).is(200);
    assert_eq!(world.verdict("filesystem.project.write"), "allow");
    assert_eq!(client.get("/view/skills/a").is(200)["grants"][0]["permission"], "filesystem.project.write");
    client.post("/view/revocations", json!({ "skill": "a" })).is(200);
    let newest = client.get("/view/log?skill=a&outcome=allow&before=").is(200);
    assert_eq!(
        strings(&newest["decisions"], "/entry/scope")[..2],
        ["revoke filesystem.project.write", "grant filesystem.project.write"]
    );
}

#[test]
fn a_dashboard_that_an_agent_has_started_gives_no_grant_and_promotes_nothing() {
    let world = with_a_script();
    world.propose("-s|a|--alias|b").exits(0);
    let before = state(&world);
    let served = Served::start(world.command("ui --yes"));
    let client = client_of(&served.url);
    assert_eq!(client.get("/view/session").is(200)["is_attended"], false);
    client.post(GRANTS, grant()).refuses(403, "not started at a terminal");
    client.post(DECISIONS, ruling("promote")).refuses(403, "not started at a terminal");
    assert_eq!((state(&world), world.verdict("filesystem.project.write")), (before, "consent".into()));
}

#[test]
fn a_promotion_that_moves_files_has_its_plan_approved_too_even_under_yes() {
    let world = routed_library();
    world.propose("-s|forecast|--unroute").exits(0);
    let (_terminal, client, _) = attended(&world);
    let forced = json!({ "hypothesis": "H-1", "ruling": "promote", "force": true, "reason": "mine" });
    let agreed = client.approving(DECISIONS, forced);
    let asked = client.post(DECISIONS, &agreed).is(409);
    let planned = world.run("unroute forecast --dry-run --json").json();
    assert_eq!(
        (&asked["error"]["code"], &asked["approval"]["plan"]["steps"]),
        (&json!("not_approved"), &planned["plan"]["steps"])
    );
    let is_placed = || world.exists("project/.claude/skills/forecast");
    assert!(!is_placed());
    client.post(DECISIONS, client.approving(DECISIONS, agreed)).is(200);
    assert!(is_placed());
    client.post(DECISIONS, client.approving(DECISIONS, ruling("undo"))).is(200);
    assert!(!is_placed());
}

#[test]
fn the_board_has_stages_drift_and_cost_and_looking_is_no_use() {
    let names = Vec::from_iter((0..60).map(|at| format!("s{at:02}")));
    let world = World::installed(&names);
    ["route s01 -y", "disable s02 -y", "remove s03 -a codex -y"].iter().for_each(|words| _ = world.run(words).exits(0));
    world.edit("project/.agents/skills/s04/SKILL.md", "first", "changed");
    let served = Served::start(world.command("ui"));
    let client = client_of(&served.url);
    let matrix = client.get("/view/skills").is(200);
    assert_eq!(["all", "drifted", "pages"].map(|key| &matrix[key]), [60, 1, 2]);
    let codex = &matrix["hosts"][1];
    assert_eq!(["listed", "routed"].map(|key| &codex[key]), [57, 1]);
    assert!(codex["catalog_bytes"].as_u64().unwrap() > 57 * "s00About s00.".len() as u64, "each also has its path");
    let stages = [0, 1, 2].map(|at| &matrix["skills"][at]["hosts"]["codex"]["stage"]);
    assert_eq!(stages, ["written", "routed", "absent"]);

    let shown = |query: &str| strings(&client.get(&format!("/view/skills?{query}")).is(200)["skills"], "/name");
    assert_eq!((shown("page=99"), shown("q=ABOUT+s5&host=codex")), (names[50..].to_vec(), names[50..].to_vec()));
    world.edit("project/.agents/skills/s05/SKILL.md", "first", "changed");
    assert_eq!(shown("drifted=true"), ["s04", "s05"]);
    world.remove("project/.agents/skills/s06");
    assert_eq!(shown("drifted=true"), ["s04", "s05", "s06"]);

    for (name, word) in [("s01", "first"), ("s02", "first"), ("s04", "changed")] {
        assert!(client.get(&format!("/view/skills/{name}")).is(200)["text"].as_str().unwrap().contains(word));
    }
    assert_eq!(client.get("/view/skills/s06").is(200)["status"]["state"], "missing");
    client.get("/view/skills/s00/file?path=../s04/SKILL.md").refuses(400, "error");
    assert!(
        client.post("/view/try", json!({ "request": "about s07" })).is(200)["data"]["matches"][0]["explanation"]
            .is_object()
    );
    assert_eq!(world.events(), [Value::Null; 0]);
}

#[test]
fn the_browser_is_handed_a_link_that_works_once() {
    let world = World::new();
    world.write("browser", "#!/bin/sh\necho \"$1\" > ../link.new && mv ../link.new ../link");
    world.chmod("browser", 0o755);
    let mut command = world.program(BINARY);
    command.arg("ui").env("BROWSER", world.path("browser"));
    let mut terminal = rexpect::session::spawn_command(command, Some(60_000)).unwrap();
    let printed = terminal.read_line().unwrap();
    eventually(|| world.exists("link"));
    let browser = Client::new(world.read("link").trim(), "");
    let (_, token) = printed.split_once("#token=").unwrap();
    assert!(!world.read("link").contains(token));
    assert_eq!(browser.get("").headers["location"], format!("/#token={token}"));
    browser.get("").refuses(401, "works only once");
}

#[test]
fn every_file_of_the_dashboard_is_in_the_binary() {
    let world = World::new();
    let served = Served::start(world.command("ui"));
    for entry in fs_err::read_dir(crate::manual::in_repository("crates/serve/dashboard")).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if [".js", ".css", ".svg", ".html"].iter().any(|end| name.ends_with(end)) {
            let answer = client_of(&served.url).get(&format!("/assets/{name}"));
            assert!(answer.text == fs_err::read_to_string(entry.path()).unwrap(), "{name}");
            assert!(answer.headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
        }
    }
}
