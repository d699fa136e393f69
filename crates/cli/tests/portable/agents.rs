//! What agents and people reach: `find`, MCP, hooks, `run`, `verify` and the dashboard.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::world::{Build, Run, World};

/// It is killed when it is dropped.
struct Running(Child);

impl Running {
    fn start(mut command: Command) -> (Self, impl Iterator<Item = String>) {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        (Self(child), lines)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

#[test]
fn a_routed_skill_is_found_and_shown_and_an_edit_of_the_lock_is_noticed() {
    let world = World::new();
    world.run("add ../kit --routed -a claude -y").exits(0);
    assert_eq!(world.run("find forecast for a city --json").exits(0).json()["data"]["matches"][0]["name"], "forecast");
    for _ in 0..2 {
        let shown = world.run("show forecast références/天气.md --json").exits(0).json();
        assert_eq!((&shown["data"]["content"], &shown["data"]["edits_moved_to"]), (&json!("晴\n"), &Value::Null));
    }
    world.run("unroute forecast -y").exits(0);
    assert!(!world.run("show forecast --json").exits(0).stdout.contains("edited"));
    world.run("remove forecast -y").exits(0);
    world.run("find forecast for a city").exits(1);
    assert!(!world.run("gc --older-than 0 -y").exits(0).said.contains("edited"));
}

#[test]
fn the_mcp_server_finds_and_loads() {
    let world = World::installed();
    let (mut server, mut lines) = Running::start(world.command("serve"));
    let mut ask = |method: &str, params: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params });
        writeln!(server.0.stdin.as_mut().unwrap(), "{request}\r").unwrap();
        serde_json::from_str::<Value>(&lines.next().unwrap()).unwrap()["result"].to_string()
    };
    ask(
        "initialize",
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } }),
    );
    let found = ask("tools/call", json!({ "name": "find_skill", "arguments": { "request": "forecast for a city" } }));
    assert!(found.contains("Tells the forecast"), "{found}");
    let loaded = ask("tools/call", json!({ "name": "load_skill", "arguments": { "name": "forecast" } }));
    assert!(loaded.contains("middle") && loaded.contains("scripts/run.sh"), "{loaded}");
}

#[test]
fn the_dashboard_answers_only_with_its_token() {
    let world = World::installed();
    let (_server, mut lines) = Running::start(world.command("ui --no-open"));
    let link = lines.next().unwrap();
    let (base, token) = link.trim().split_once("/#token=").unwrap();
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
    let get = |path: &str, token: &str| {
        let mut answer =
            agent.get(format!("{base}{path}")).header("authorization", format!("Bearer {token}")).call().unwrap();
        (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
    };
    assert_eq!(get("/view/skills", "wrong").0, 401);
    for path in ["/view/skills", "/view/skills/forecast", "/api/v1/skills/forecast"] {
        let (status, body) = get(path, token);
        assert!(status == 200 && body.contains("forecast"), "{path}: {body}");
    }
}

/// Each shell that a host may start a hook with, and its flag for a command.
fn shells(build: &Build) -> Vec<(Build, &'static str)> {
    let own =
        if build.is_windows() { (build.beside("cmd.exe"), "/c") } else { (Build::native().beside("/bin/sh"), "-c") };
    let powershell = std::env::var("SKILLHOLD_TEST_POWERSHELL").ok().or(cfg!(windows).then(|| "powershell.exe".into()));
    [own].into_iter().chain(powershell.map(|program| (Build::native().beside(&program), "-Command"))).collect()
}

#[test]
fn a_projects_hook_works_in_each_shell_and_blocks_nobody_who_has_no_skillhold() {
    let world = World::installed();
    let with_path = |mut command: Command, build: &Build| {
        let own = if build.is_windows() { world.build.clone() } else { Build::native() };
        let usual = std::env::var_os("PATH").unwrap();
        let path = [own.folder().to_owned()].into_iter().chain(std::env::split_paths(&usual));
        command.env("PATH", std::env::join_paths(path).unwrap()).env("WINEPATH", own.path(own.folder()));
        command
    };
    let mut connect = with_path(world.command("connect -a claude copilot -y"), &world.build);
    if !world.build.is_windows() {
        connect.env("PATH", world.build.folder());
    }
    Run::of(&mut connect, "").exits(0);
    let read = |file: &str| serde_json::from_str::<Value>(&world.read(&format!("project/{file}"))).unwrap();
    assert_eq!(read(".mcp.json")["mcpServers"]["skillhold"]["command"], "skillhold");
    let copilot = &read(".github/hooks/skillhold.json")["hooks"]["preToolUse"][0];
    assert!(copilot["powershell"].is_string() && copilot["powershell"] == copilot["bash"]);

    let hook = read(".claude/settings.json")["hooks"]["PreToolUse"][0]["hooks"][0]["command"].take();
    let event =
        json!({ "tool_name": "Bash", "tool_input": { "command": "skillhold permit grant forecast network.connect" } });
    for (shell, flag) in shells(&world.build) {
        let start = || {
            let mut command = world.start(&shell);
            command.env("POWERSHELL_TELEMETRY_OPTOUT", "1").env("POWERSHELL_UPDATECHECK", "Off");
            command.env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
            command.args([flag, hook.as_str().unwrap()]);
            command
        };
        let answer = Run::of(&mut with_path(start(), &shell), &event.to_string()).exits(0).json();
        assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "deny", "{shell:?}");
        assert!(!Run::of(&mut start(), &event.to_string()).exits(0).stdout.contains("deny"), "{shell:?}");
    }
    world.run("disconnect -y").exits(0);
    assert!(!world.path("project/.claude/settings.json").exists());
}

#[test]
fn a_script_is_confined_or_else_left_to_the_host_unless_a_rule_denies_it() {
    let world = World::installed();
    let call = || {
        let event =
            json!({ "tool_name": "Bash", "tool_input": { "command": "sh .agents/skills/forecast/scripts/run.sh" } });
        Run::of(&mut world.command("hook claude-code"), &event.to_string()).exits(0)
    };
    let run = world.run("run forecast scripts/run.sh --json");
    if run.code == Some(0) {
        assert!(!world.build.is_windows() && run.json()["data"]["sandboxed"] == true);
        call().says("skillhold run forecast scripts/run.sh");
        return;
    }
    run.exits(126).says(if world.build.is_windows() { "only on Linux and macOS" } else { "no_sandbox" });
    assert_eq!(call().stdout, "");
    world.write("project/skillhold.policy.toml", "[[rule]]\ncapability = \"network.connect\"\ndecision = \"deny\"\n");
    call().says("denies network.connect");
}

/// On Windows npm installs a host as a `.cmd` file, beside a shell script of the same name.
#[test]
fn verify_starts_a_stand_in_for_a_host_that_npm_installed() {
    let world = World::of(Build::without_unix());
    world.run("add ../kit -a claude -y").exits(0);
    world.write("bin/claude.cmd", "@echo the stand-in ran 1>&2\r\n@exit /b 7\r\n");
    world.write("bin/claude", "#!/bin/sh\necho the stand-in ran >&2\nexit 7\n");
    skillhold_os::modes::set(&world.path("bin/claude"), 0o755).unwrap();
    let mut verify = world.command("verify -a claude");
    let is_under_wine = world.build.is_windows() && !cfg!(windows);
    verify.env(if is_under_wine { "WINEPATH" } else { "PATH" }, world.build.path(&world.path("bin")));
    Run::of(&mut verify, "").says("exited with 7").says("the stand-in ran");
}
