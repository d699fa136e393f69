//! How a user finds their way: the summary, the help, the log, and what a crash says.

use serde_json::Value;

use crate::http::Served;
use crate::world::{Run, World};

#[test]
fn with_no_command_it_tells_the_state_and_the_next_step() {
    let world = World::with_kit(&["a", "b"]);
    world.run("").exits(0).says("0 skills").says("next: `skillhold add");
    world.run("add ../kit -a claude -y").exits(0);
    world.run("").exits(0).says("2 skills, for Claude Code").says("next: `skillhold verify`");
    assert_eq!(world.run("-g --json").exits(0).json()["skills"], 0);
}

#[test]
fn a_rare_flag_is_listed_only_where_it_applies() {
    let world = World::new();
    let lists = |command: &str, flag: &str| world.run(&format!("{command} --help")).exits(0).stdout.contains(flag);
    let commands = ["", "list", "verify", "serve", "token add"];
    assert_eq!(commands.map(|command| lists(command, "--base-url <")), [false, false, true, false, false]);
    assert_eq!(commands.map(|command| lists(command, "--database <")), [false, false, false, true, true]);
    assert_eq!(commands.map(|command| lists(command, "--yes")), [false, false, true, false, false]);
}

#[test]
fn the_log_is_off_until_asked_for_and_has_no_request_and_no_secret() {
    let world = World::installed(&["a"]);
    let logged = |words: &str, filter: &str| Run::of(world.command(words).env("SKILLHOLD_LOG", filter)).stderr;
    assert!(!logged("remove a -y", "").contains("DEBUG"));
    assert!(!logged("undo -y", "skillhold_route=debug").contains("DEBUG"));
    assert!(logged("route a -y", "debug").contains("skillhold_install::transaction"));
    assert!(logged("list", "a=b=c").contains("SKILLHOLD_LOG is ignored"));

    let site = world.serve("kit");
    for words in ["find hunter2".to_owned(), format!("add {}/gone.zip?token=hunter2 -y", site.url)] {
        let log = logged(&words, "trace");
        assert!(log.contains("DEBUG") && !log.contains("hunter2"), "{log}");
    }
}

#[test]
fn a_server_logs_json_lines_with_no_request_and_no_token() {
    let world = World::installed(&["a"]);
    let token = world.run("token add reader").exits(0).stdout.trim().to_owned();
    let mut command = world.command("serve --http 0 --quiet");
    command.env("SKILLHOLD_LOG", "trace");
    let served = Served::start(command);
    served.client(&token).find("hunter2");
    served.client(&token).get("/api/v1/skills/hunter2?file=hunter2");
    served.client(&token).call("find_skill", serde_json::json!({ "request": "hunter2" }));
    served.signal("TERM");
    let log = served.wait().stderr;
    assert!(!log.contains("hunter2") && !log.contains(&token), "{log}");
    let lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let requests = lines.filter(|line| line["message"] == "request");
    let requests = Vec::from_iter(requests.map(|line| format!("{} {}", line["route"], line["status"])));
    assert_eq!(requests, [r#""/api/v1/find" 200"#, r#""/api/v1/skills/{name}" 404"#, r#""/mcp" 200"#]);
}

#[test]
fn a_crash_says_how_to_report_it_and_the_next_command_works() {
    let world = World::with_kit(&["a"]);
    Run::of(world.command("add ../kit -a claude -y").env("SKILLHOLD_FAULT", "panic:3"))
        .exits(101)
        .says("This is a bug in Skillhold")
        .says("report it");
    world.run("add ../kit -a claude -y").exits(0);
}
