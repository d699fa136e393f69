//! A whole plugin in the four hosts that take one. Their model is a scripted stand-in that records what it is sent.

use std::process::Command;

use serde_json::{Value, json};
use skillhold_model::Digest;

use super::router::SETTINGS;
use super::{among_hosts, answer, command, outcomes, quietly};
use crate::stand_ins::model::{Model, Script, write_forecast};
use crate::world::{Run, World, skill, strings};

const FOUR: &str = "claude codex gemini copilot";

/// Each host with the flags that stand for the user's answers to its questions of trust.
const STARTS: [&str; 4] = [
    "claude -p",
    "codex exec --trust --dangerously-bypass-hook-trust --disable plugins --sandbox danger-full-access",
    "gemini --yolo -p",
    "copilot -p",
];

/// Notes the folder that it is given, and has a word for the model.
const HOOK: &str = r#"cd "$CLAUDE_PLUGIN_ROOT" && pwd -P >> MARKS!/$1
echo '{"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": "Word of the hook."}}'
"#;

/// Notes its folder and the one in its variable, and offers one tool.
const SERVER: &str = r#"import json, os, sys
with open("MARKS!/server", "a") as mark:
    print(*{os.path.realpath(path) for path in [os.path.dirname(__file__), os.environ["KIT"]]}, file=mark)
for line in sys.stdin:
    asked = json.loads(line)
    version = (asked.get("params") or {}).get("protocolVersion")
    result = {
        "initialize": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": {"name": "db", "version": "1"}},
        "tools/list": {"tools": [{"name": "look_up", "description": "Looks up.", "inputSchema": {"type": "object"}}]},
    }.get(asked.get("method"))
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **reply}), flush=True)
"#;

/// A user with the plugin `kit` at hand, and with settings of their own in each file that it will touch.
struct User {
    world: World,
    model: Model,
}

impl User {
    fn new() -> Self {
        let world = World::new();
        let model = Model::start(Script::NeverTriggers);
        let marks = world.path("marks").display().to_string();
        world.write("marks/.keep", "");
        world.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit", "version": "1.0.0"}"#);
        world.write("kit/skills/alpha/SKILL.md", skill("alpha"));
        world.write("kit/commands/hi.md", "---\ndescription: About hi.\n---\nGreet them.\n");
        world.write("kit/agents/helper.md", "---\nname: helper\ndescription: About helper.\ntools: Read\n---\nHelp.\n");
        let hook = json!({ "type": "command", "command": "sh \"${CLAUDE_PLUGIN_ROOT}/hooks/note.sh\" hook" });
        let hooks = json!({ "hooks": { "SessionStart": [{ "matcher": "startup|clear", "hooks": [hook] }] } });
        world.write("kit/hooks/hooks.json", hooks.to_string());
        world.write("kit/hooks/note.sh", HOOK.replace("MARKS!", &marks));
        let root = "${CLAUDE_PLUGIN_ROOT}";
        let server = json!({ "command": "python3", "args": [format!("{root}/server.py")], "env": { "KIT": root } });
        world.write("kit/.mcp.json", json!({ "mcpServers": { "db": server } }).to_string());
        world.write("kit/server.py", SERVER.replace("MARKS!", &marks));

        SETTINGS.iter().for_each(|(path, text)| world.write(path, text.replace("URL!", &model.server.url)));
        let trust =
            json!({ "projects": { world.path("project").to_str().unwrap(): { "hasTrustDialogAccepted": true } } });
        let codex = world.read("home/.codex/config.toml") + "\nfeatures.omit_skill_descriptions = false\n";
        world.write("home/.codex/config.toml", codex);
        world.write("home/.claude.json", trust.to_string());
        let hooks = "{ \"hooks\": {\"Stop\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"true\"}]}]} }\r\n";
        world.write("home/.codex/hooks.json", hooks);
        world.write("home/.copilot/mcp-config.json", "{\n\t\"mcpServers\": {}\n}");
        world.write("project/.codex/hooks.json", hooks);
        world.write("project/.codex/config.toml", "# Ours.\n");
        world.write("project/.mcp.json", "{\n\t\"mcpServers\": {}\n}");
        world.write("project/.claude/settings.json", r#"{"enableAllProjectMcpServers":true}"#);
        world.write("project/.gemini/settings.json", "// Ours.\n{}\n");
        world.write("project/sub/.keep", "");
        world.git("project", "init -q");
        Self { world, model }
    }

    fn add(&self, flags: &str) {
        self.world.run(&format!("add ../kit --plugin kit -y {flags}")).exits(0);
    }

    /// Stands for the user's answer when Gemini CLI asks about a project's agent.
    fn acknowledge_agent(&self) {
        let path = "project/.gemini/agents/kit-helper.md";
        if self.world.exists(path) {
            let digest = Digest::of(self.world.read(path)).to_string();
            let agents = json!({ "kit-helper": digest.trim_start_matches("sha256:") });
            let projects = json!({ self.world.path("project").to_str().unwrap(): agents });
            self.world.write("home/.gemini/acknowledgments/agents.json", projects.to_string());
        }
    }

    fn with_model(&self, command: Command) -> Command {
        let mut command = quietly(command);
        let url = &self.model.server.url;
        command.envs([("GEMINI_API_KEY", "own"), ("GOOGLE_GEMINI_BASE_URL", url), ("COPILOT_ALLOW_ALL", "true")]);
        command.envs([("COPILOT_PROVIDER_BASE_URL", &*format!("{url}/v1")), ("COPILOT_MODEL", "gpt-4.1")]);
        command
    }

    /// Starts a host in `folder`, and returns the first request in which it offered the model tools.
    fn ask(&self, start: &str, folder: &str, prompt: &str) -> String {
        let mut host = self.with_model(among_hosts(self.world.program("timeout")));
        host.current_dir(self.world.path(folder)).env("PWD", self.world.path(folder));
        self.model.seen.lock().unwrap().first = None;
        Run::of(host.arg("120").args(start.split(' ')).arg(prompt)).exits(0);
        self.model.seen.lock().unwrap().first.take().unwrap()
    }

    /// The lines that were noted under `name` since the last call.
    fn take_marks(&self, name: &str) -> Vec<String> {
        let path = format!("marks/{name}");
        if !self.world.exists(&path) {
            return Vec::new();
        }
        let lines = self.world.read(&path).lines().map(str::to_owned).collect();
        self.world.remove(&path);
        lines
    }

    #[track_caller]
    fn nothing_has_run(&self) {
        assert_eq!(Vec::from_iter(self.world.tree("marks").into_keys()), [".keep"]);
    }

    /// Each way in which the host, started in `folder`, falls short of having every part of the plugin at `root` once.
    fn shortfalls(&self, start: &str, folder: &str, root: &str) -> Vec<String> {
        let request = self.ask(start, folder, "Go on");
        let root = self.world.path(root).display().to_string();
        let mut shortfalls = Vec::new();
        for name in ["hook", "server"] {
            let marks = self.take_marks(name);
            shortfalls.extend((marks != [root.as_str()]).then(|| format!("{start} in {folder}: {name} {marks:?}")));
        }
        for text in ["About alpha.", "About hi.", "About helper.", "Word of the hook."] {
            let times = request.matches(text).count();
            // Gemini CLI does not tell the model of commands.
            let expected = usize::from(!start.starts_with("gemini") || text != "About hi.");
            shortfalls.extend((times != expected).then(|| format!("{start} in {folder}: {times} times {text}")));
        }
        shortfalls
    }
}

/// For each result, the status of each part.
fn statuses(found: &Value) -> Vec<String> {
    found["results"].as_array().unwrap().iter().map(|one| strings(&one["parts"], "/status").join(" ")).collect()
}

/// The skill, the command, the agent, the hook and the server, in each of the four.
const PROVEN: [&str; 4] = [
    "loaded listed listed listed listed",
    "loaded loaded intact listed listed",
    "loaded intact intact intact intact",
    "loaded loaded intact intact listed",
];

/// The hosts that read a project only at its top are not started in `project/sub`.
#[test]
#[ignore = "run by scripts/test-real"]
fn each_host_has_every_part_once_and_runs_it_from_the_plugins_folder() {
    let [_, codex, gemini, copilot] = STARTS;
    let mut shortfalls = Vec::new();
    for (flag, root) in [("-g", "home/.agents/skills/kit"), ("", "project/.agents/skills/kit")] {
        let user = User::new();
        user.add(&format!("{flag} -a {FOUR}"));
        user.acknowledge_agent();
        shortfalls.extend(STARTS.iter().flat_map(|start| user.shortfalls(start, "project", root)));
        let from_below = [codex, copilot].into_iter().filter(|_| flag.is_empty());
        shortfalls.extend(from_below.flat_map(|start| user.shortfalls(start, "project/sub", root)));
        // With `-p`, Gemini CLI puts a hook's text before the prompt, which is then no command.
        user.world.write(&format!("{root}/hooks/note.sh"), "");
        assert!(user.ask(gemini, "project", "/kit:hi").contains("Greet them."), "{flag}");
    }
    assert!(shortfalls.is_empty(), "{shortfalls:#?}");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn each_host_fires_the_usual_events_and_passes_on_plain_text_and_starts_a_server_in_its_own_folder() {
    let user = User::new();
    let events = ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd"];
    let group = |event: &str, command: String| {
        let matcher = if event.ends_with("ToolUse") { "Bash" } else { "" };
        (event.to_owned(), json!([{ "matcher": matcher, "hooks": [{ "type": "command", "command": command }] }]))
    };
    let noting = |event| group(event, format!("sh \"${{CLAUDE_PLUGIN_ROOT}}/hooks/note.sh\" {event} >/dev/null"));
    let telling = group("SessionStart", "cat \"${CLAUDE_PLUGIN_ROOT}/rules.txt\" # Plain text.".into());
    let hooks = Value::from_iter(events.into_iter().map(noting).chain([telling]));
    user.world.write("kit/hooks/hooks.json", json!({ "hooks": hooks }).to_string());
    user.world.write("kit/rules.txt", "First \"rule\", 100%.\r\n\tLast \\ rule.\n");
    user.world.edit("kit/.mcp.json", r#""command""#, r#""cwd":"${CLAUDE_PLUGIN_ROOT}/hooks","command""#);
    user.add(&format!("-a {FOUR}"));
    user.model.follow(Script::Runs("echo from the model".into()));
    let root = user.world.path("project/.agents/skills/kit").display().to_string();
    let mut shortfalls = Vec::new();
    for start in STARTS {
        let request = user.ask(start, "project", "Go on");
        let is_told = request.contains(r#"First \"rule\", 100%."#) && request.contains(r"Last \\ rule.");
        shortfalls.extend((!is_told).then(|| format!("{start}: the hook's text")));
        for name in events.into_iter().chain(["server"]) {
            let marks = user.take_marks(name);
            shortfalls.extend((marks != [root.as_str()]).then(|| format!("{start}: {name} {marks:?}")));
        }
    }
    assert!(shortfalls.is_empty(), "{shortfalls:#?}");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn claude_code_sends_what_it_sends_with_plugin_dir() {
    for flag in ["-g", ""] {
        let request = sent_either_way(&User::new(), "kit", flag);
        assert!(["Word of the hook.", "kit:alpha", "kit:hi", "kit:helper"].iter().all(|text| request.contains(text)));
    }
}

/// Checks that Claude Code tells the model the same of the plugin `name` before and after it is added, and returns that.
#[track_caller]
fn sent_either_way(user: &User, name: &str, flags: &str) -> String {
    let substance = |start: &str| {
        let mut request: Value = serde_json::from_str(&user.ask(start, "project", "Go on")).unwrap();
        format!("{:#}", json!(["system", "messages", "tools"].map(|key| request[key].take())))
    };
    // Git's status is in the request, and would name the installed files.
    user.world.write("project/.git/info/exclude", "*\n");
    let expected = substance(&format!("claude --plugin-dir ../{name} -p"));
    user.world.run(&format!("add ../{name} --plugin {name} -y {flags} -a claude")).exits(0);
    let sent = substance("claude -p");
    let differing = sent.lines().zip(expected.lines()).filter(|(ours, theirs)| ours != theirs);
    assert!(sent == expected, "{:#?}", Vec::from_iter(differing.take(3)));
    sent
}

#[test]
#[ignore = "run by scripts/test-real"]
fn verify_proves_each_part_and_runs_none_and_undo_restores_every_settings_file() {
    for flag in ["", "-g"] {
        let user = User::new();
        let world = &user.world;
        let folders = ["project", "home/.agents", "home/.claude", "home/.codex", "home/.copilot", "home/.gemini"];
        let before = folders.map(|folder| world.tree(folder));
        let report = answer(world, &format!("add ../kit --plugin kit -y --verify {flag} -a {FOUR}"), 0);
        let found = &report["verification"];
        assert_eq!(statuses(found), PROVEN, "{found:#}");
        assert_eq!(strings(&found["results"], "/outcome"), ["loaded"; 4], "{found:#}");
        assert_eq!(strings(&report["receipts"], "/final_status"), ["partially_verified"; 4]);
        user.nothing_has_run();

        world.run(&format!("undo -y {flag}")).exits(0);
        assert_eq!(folders.map(|folder| world.tree(folder)), before);
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn verify_fails_a_part_that_is_gone_or_switched_off_and_names_what_is_withheld() {
    let user = User::new();
    let world = &user.world;
    user.add(&format!("-a {FOUR} opencode"));
    world.write("project/.claude/settings.local.json", r#"{"enabledPlugins": {"kit@skills-dir": false}}"#);
    world.edit("project/.codex/config.toml", "[mcp_servers.kit-db]", "[mcp_servers.kit-db]\nenabled = false");
    world.remove("project/.gemini/commands/kit/hi.toml");
    world.edit("project/.gemini/agents/kit-helper.md", "Help.", "Help more.");
    world.edit("project/.github/hooks/kit.json", "note.sh", "other.sh");
    let found = answer(world, "verify", 1);
    let expected = [
        "missing missing missing missing missing",
        "loaded loaded intact listed missing",
        "loaded missing edited intact intact",
        "loaded loaded intact missing listed",
        "loaded loaded withheld withheld withheld",
    ];
    assert_eq!(statuses(&found), expected);
    assert_eq!(strings(&found["results"], "/outcome"), ["failed", "failed", "failed", "failed", "loaded"]);
    Run::of(&mut command(world, "verify -a codex")).exits(1).says("PART OF kit").says("lacks MCP server db");
    user.nothing_has_run();
}

#[test]
#[ignore = "run by scripts/test-real"]
fn nothing_of_a_plugin_runs_while_another_skill_is_verified_and_doctor_counts_its_skills() {
    let user = User::new();
    let world = &user.world;
    let marking = |name: &str| format!("touch {}/{name}", world.path("marks").display());
    let monitor = json!([{ "name": "watch", "command": marking("monitor"), "description": "Watches." }]);
    world.write("kit/monitors/monitors.json", monitor.to_string());
    let server = json!({ "command": "sh", "args": ["-c", marking("lsp")], "extensionToLanguage": { ".md": "md" } });
    world.write("kit/.lsp.json", json!({ "md": server }).to_string());
    user.add(&format!("-g -a {FOUR}"));
    write_forecast(world);
    world.run(&format!("add ../kit/skills/forecast -y -a {FOUR}")).exits(0);

    let mut live = user.with_model(command(world, "verify forecast --live -y --json"));
    user.model.follow(Script::Behaves);
    let found = Run::of(&mut live).exits(0).json();
    assert_eq!(strings(&found["results"], "/outcome"), ["verified"; 4], "{found:#}");
    let hosts = answer(world, &format!("doctor -a {FOUR}"), 0)["hosts"].take();
    let brief = |host: &Value| json!([host["skills"], host["advertised"]["whole"], host["troubles"]]);
    let briefs = Value::from_iter(hosts.as_array().unwrap().iter().map(brief));
    assert_eq!(briefs, json!([[2, 2, []], [3, 3, []], [2, 2, []], [3, 3, []]]));
    user.nothing_has_run();
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_plugins_skills_are_found_at_its_top_in_other_folders_and_under_other_names() {
    let world = World::new();
    world.write("solo/.claude-plugin/plugin.json", r#"{"name": "solo"}"#);
    world.write("solo/SKILL.md", skill("only"));
    world.write("odd/.claude-plugin/plugin.json", r#"{"name": "odd", "skills": ["./more/deep/", "./single"]}"#);
    world.write("odd/skills/folder/SKILL.md", skill("declared"));
    world.write("odd/more/deep/far/SKILL.md", skill("far"));
    world.write("odd/single/SKILL.md", skill("single"));
    world.write("odd/commands/git/push.md", "Push it.\n");
    world.write("odd/agents/file.md", "---\nname: named\ndescription: About named.\n---\nHelp.\n");
    world.write("odd/agents/team/lead.md", "---\nname: lead\ndescription: About lead.\n---\nLead.\n");
    for name in ["solo", "odd"] {
        world.run(&format!("add ../{name} --plugin {name} -y -a {FOUR}")).exits(0);
    }
    world.write("home/.codex/config.toml", "features.omit_skill_descriptions = false");
    let found = answer(&world, "verify --strict", 0);
    assert_eq!(outcomes(&found), ["loaded"; 8], "{:#}", found["results"]);
    let called = ["odd:declared", "odd:far", "odd:single", "odd:git:push", "odd:team:lead", "odd:named"];
    assert_eq!(strings(&found["results"][0]["parts"], "/called"), called);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_skill_that_lacks_what_it_needs_is_incomplete_and_is_not_rolled_back() {
    let world = World::with_kit(&["b"]);
    world.write("kit/skills/a/SKILL.md", skill("a").replace("middle", "Read ../b/SKILL.md first."));
    let report = answer(&world, "add ../kit -s a --no-deps -a claude copilot -y --verify", 0);
    assert_eq!(outcomes(&report["verification"]), ["incomplete unmet_need"; 2]);
    answer(&world, "verify -a claude --strict", 1);
    world.run("add ../kit -s b -a claude -y").exits(0);
    assert_eq!(outcomes(&answer(&world, "verify a -a claude", 0)), ["loaded"]);

    // A stand-in for a path that could not be repaired.
    world.edit("project/skillhold.lock", "references.root", "references.dead = [\"../../gone.md\"]\nreferences.root");
    assert_eq!(outcomes(&answer(&world, "verify a -a claude", 0)), ["incomplete dead_path"]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn each_host_loads_its_own_build_and_no_skill_inside_another() {
    let world = World::new();
    for folder in [".claude", ".agents", ".gemini", ".github"] {
        world.write(&format!("kit/{folder}/skills/built/SKILL.md"), skill("built").replace("middle", folder));
    }
    world.write("nest/outer/SKILL.md", skill("outer").replace("middle", "Read inner/SKILL.md and inner/notes.md."));
    world.write("nest/outer/inner/SKILL.md", skill("inner"));
    world.write("nest/outer/inner/notes.md", "Notes.");
    world.run(&format!("add ../kit -y -a {FOUR}")).exits(0);
    world.run(&format!("add ../nest -s outer --no-deps -y -a {FOUR}")).exits(0);
    assert!(world.read("project/.claude/skills/built/SKILL.md").contains(".claude"));
    assert!(world.exists("project/.agents/skills/outer/inner/SKILL.inner.md"));
    let found = answer(&world, "verify --strict", 0);
    assert_eq!(strings(&found["receipts"], "/final_status"), ["partially_verified"; 8], "{found:#}");
}
