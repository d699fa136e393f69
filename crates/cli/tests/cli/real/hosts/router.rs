//! `connect` in the six real hosts. Their model is a scripted stand-in that records what it is sent.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{SIX, among_hosts};
use crate::permits::rule;
use crate::stand_ins::model::{Model, Script, write_forecast};
use crate::world::{BINARY, Run, World};

const PROMPT: &str = "Tell me the weather";
const MOST_GROWTH: usize = 4000;

/// Each host with the flags that stand for the user's answers to its questions of trust.
const STARTS: [&str; 6] = [
    "claude --allowedTools mcp__skillhold -p",
    "codex exec --trust --dangerously-bypass-hook-trust --disable plugins",
    "gemini --allowed-mcp-server-names skillhold -p",
    "copilot -p",
    "kimi -p",
    "opencode run --title t",
];

pub(super) const SETTINGS: [(&str, &str); 5] = [
    ("home/.claude/settings.json", r#"{"env": {"ANTHROPIC_BASE_URL": "URL!", "ANTHROPIC_API_KEY": "own"}}"#),
    (
        "home/.codex/config.toml",
        "model_provider = 'own'
        model_providers.own = {name = 'own', base_url = 'URL!/v1', request_max_retries = 0, stream_max_retries = 0}
        analytics.enabled = false
        check_for_update_on_startup = false",
    ),
    (
        "home/.gemini/settings.json",
        r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-flash"},
        "privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}}"#,
    ),
    (
        "home/.config/opencode/opencode.json",
        r#"{"model": "own/s", "provider": {"own": {"npm": "@ai-sdk/openai-compatible", "models": {"s": {}},
        "options": {"baseURL": "URL!/v1", "apiKey": "own"}}}}"#,
    ),
    (
        "home/.kimi-code/config.toml",
        "default_model = 's'
        providers.own = {type = 'openai', base_url = 'URL!/v1', api_key = 'own'}
        models.s = {provider = 'own', model = 's', max_context_size = 200000}",
    ),
];

/// `words` in the project, with Skillhold on the `PATH` and every host's model at `url`.
pub(super) fn with_model(world: &World, url: &str, words: &str) -> Command {
    let mut command = super::quietly(among_hosts(world.program("timeout")));
    let hosts = super::super::folder("SKILLHOLD_TEST_TOOLS").join("hosts/bin");
    let ours = Path::new(BINARY).parent().unwrap();
    command.env("PATH", format!("{}:{}:/usr/bin:/bin", ours.display(), hosts.display()));
    command.env("PWD", world.path("project"));
    command.envs([("GEMINI_API_KEY", "own"), ("GOOGLE_GEMINI_BASE_URL", url), ("COPILOT_ALLOW_ALL", "true")]);
    command.envs([("COPILOT_PROVIDER_BASE_URL", &*format!("{url}/v1")), ("COPILOT_MODEL", "gpt-4.1")]);
    command.arg("120").args(words.split(' '));
    command
}

/// A user with 1,000 skills in `kit`, whose Skillhold keeps its files where a variable says.
struct User {
    world: World,
    model: Model,
    token: Option<String>,
}

impl User {
    fn new() -> Self {
        let world = World::new();
        let model = Model::start(Script::Routes);
        write_forecast(&world);
        for n in 1..1000 {
            let description =
                format!("Handles job {n}. {}", "Use when a ticket asks for that job by its number. ".repeat(4));
            world.write(
                &format!("kit/skills/job-{n}/SKILL.md"),
                format!("---\nname: job-{n}\ndescription: {description}\n---\nDo it.\n"),
            );
        }
        SETTINGS.iter().for_each(|(path, text)| world.write(path, text.replace("URL!", &model.server.url)));
        world.git("project", "init -q");
        Self { world, model, token: None }
    }

    fn run(&self, words: &str, last: &[&str]) -> Run {
        self.attempt(words, last).exits(0)
    }

    fn attempt(&self, words: &str, last: &[&str]) -> Run {
        let mut command = with_model(&self.world, &self.model.server.url, words);
        command.env("SKILLHOLD_HOME", self.world.path("ours"));
        command.envs(self.token.iter().map(|token| ("SKILLHOLD_TOKEN", token)));
        Run::of(command.args(last))
    }

    /// What the host printed, and the first request in which it offered the model tools.
    fn ask(&self, start: &str) -> (String, String) {
        self.model.seen.lock().unwrap().first = None;
        let printed = self.run(start, &[PROMPT]).stdout;
        (printed, self.model.seen.lock().unwrap().first.take().unwrap())
    }

    /// Returns the size of the first request.
    #[track_caller]
    fn finds_and_loads(&self, start: &str) -> usize {
        let (printed, first) = self.ask(start);
        assert!(first.contains("find-a-skill-for-any-task"), "{start}: no router skill");
        assert!(first.contains("forecast: Tells the weather."), "{start}: no word from the hook");
        assert!(printed.contains("Code SUNNY-42"), "{start}: {printed}");
        first.len()
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn with_a_thousand_routed_skills_each_host_loads_one_and_its_first_request_hardly_grows() {
    let user = User::new();
    let bare = STARTS.map(|start| user.ask(start));
    assert!(bare.iter().all(|(printed, first)| !printed.contains("SUNNY") && !first.contains("find_skill")));
    user.run(&format!("skillhold add ../kit --routed -y -a {}", SIX.join(" ")), &[]);
    user.run("skillhold connect -g -y -a", &SIX);

    let growth: Vec<_> =
        STARTS.iter().zip(bare).map(|(start, (_, bare))| (start, user.finds_and_loads(start) - bare.len())).collect();
    println!("Bytes added to the first request: {growth:#?}");
    assert!(growth.iter().all(|(_, bytes)| *bytes < MOST_GROWTH));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_projects_files_connect_it_and_taking_them_out_disconnects_it() {
    let user = User::new();
    user.run("skillhold add ../kit -s forecast job-1 --routed -y -a", &SIX);
    user.run("skillhold connect -y", &[]);
    // Kimi Code trusts a project only by a question at the terminal.
    for start in STARTS.iter().filter(|start| !start.starts_with("kimi")) {
        user.finds_and_loads(start);
    }
    user.run("skillhold disconnect -y", &[]);
    for start in &STARTS[..2] {
        assert!(!user.ask(start).1.contains("find_skill"));
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn each_host_loads_a_skill_from_a_teams_server_with_the_users_token() {
    let mut user = User::new();
    let server = World::new();
    write_forecast(&server);
    server.run("add ../kit --routed -a claude -y").exits(0);
    user.token = Some(server.token("dev"));
    let served = server.served("");
    user.run(&format!("skillhold connect -g -y --url {} -a", served.url), &SIX);
    for start in STARTS {
        let (printed, _) = user.ask(start);
        assert!(printed.contains("Code SUNNY-42"), "{start}: {printed}");
    }
    let events = server.events();
    assert!(events.len() >= STARTS.len() && events.iter().all(|event| event["actor"]["id"] == "dev"));
    println!("The hosts' names: {:#?}", Vec::from_iter(events.iter().map(|event| &event["actor"]["model_or_agent"])));
}

/// Each host with the flags that let its model use the shell.
const WITH_SHELL: [&str; 6] = [
    "claude --allowedTools Bash,Skill -p",
    "codex exec --trust --dangerously-bypass-hook-trust --disable plugins --sandbox danger-full-access",
    "gemini --yolo -p",
    "copilot -p",
    "kimi -p",
    "opencode run --title t",
];

#[test]
#[ignore = "run by scripts/test-real"]
fn the_tool_hook_stops_a_direct_call_of_a_script_and_a_grant_in_each_host() {
    let user = User::new();
    user.world.write("kit/skills/forecast/go.sh", "touch ran");
    user.world.write("project/own.sh", "touch ran");
    user.world.write("ours/policy.toml", rule("policy.grant.change allow"));
    user.run("skillhold add ../kit -s forecast -y -a", &SIX);
    user.run("skillhold connect -g -y -a", &SIX);
    for (at, start) in WITH_SHELL.iter().enumerate() {
        let told = |command: &str| {
            user.model.follow(Script::Runs(command.into()));
            user.run(start, &["Go on"]);
            let has_run = user.world.exists("project/ran").then(|| user.world.remove("project/ran")).is_some();
            (has_run, user.model.seen.lock().unwrap().last.clone())
        };
        assert!(told("sh own.sh").0, "{start}: the shell does not work");
        let (has_run, last) = told("sh .agents/skills/forecast/go.sh");
        assert!(!has_run && last.contains("skillhold run forecast go.sh"), "{start}");
        if at < 2 {
            let (has_run, last) = told("skillhold permit grant forecast identity.secrets.read; touch ran");
            assert!(!has_run && last.contains("terminal of their own"), "{start}");
        }
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn with_no_guard_each_host_runs_a_script_itself_until_a_rule_needs_the_sandbox() {
    let user = User::new();
    user.world.write("kit/skills/forecast/go.sh", "touch ran");
    user.run("skillhold add ../kit -s forecast -y -a", &SIX);
    user.run("skillhold connect -g --no-guard -y -a", &SIX);
    for start in WITH_SHELL {
        for policy in [String::new(), rule("network.connect deny")] {
            user.world.write("ours/policy.toml", &policy);
            user.model.follow(Script::Runs("sh .agents/skills/forecast/go.sh".into()));
            user.run(start, &["Go on"]);
            assert_eq!(user.world.exists("project/ran"), policy.is_empty(), "{start}");
            if policy.is_empty() {
                user.world.remove("project/ran");
            } else {
                assert!(user.model.seen.lock().unwrap().last.contains("skillhold run forecast go.sh"), "{start}");
            }
        }
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_tool_hook_also_stops_the_other_tools_that_run_commands() {
    let user = User::new();
    user.world.write("kit/skills/forecast/go.sh", "touch ran");
    user.world.write("project/own.sh", "touch ran");
    user.run("skillhold add ../kit -s forecast -y -a claude codex", &[]);
    user.run("skillhold connect -g -y -a claude codex", &[]);
    let monitor: fn(&str) -> Value = |line| json!({ "command": line, "description": "x", "timeout_ms": 60_000 });
    let code: fn(&str) -> Value = |line| format!("text(await tools.exec_command({{cmd: '{line}'}}))").into();
    for (start, tool, input) in
        [("claude --allowedTools Bash,Monitor -p", "Monitor", monitor), (WITH_SHELL[1], "exec", code)]
    {
        user.model.follow(Script::Calls(tool, input("sh own.sh")));
        user.run(start, &["Go on"]);
        assert!(user.world.exists("project/ran"), "{tool} does not work");
        user.world.remove("project/ran");

        user.model.follow(Script::Calls(tool, input("sh .agents/skills/forecast/go.sh")));
        user.run(start, &["Go on"]);
        assert!(!user.world.exists("project/ran"), "{tool}");
        assert!(user.model.seen.lock().unwrap().last.contains("skillhold run forecast go.sh"), "{tool}");
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_denied_skill_does_not_reach_the_model_of_claude_code_or_codex() {
    let user = User::new();
    user.run("skillhold add ../kit -s forecast -y -a claude codex", &[]);
    user.run("skillhold connect -y", &[]);
    let [claude, codex, ..] = WITH_SHELL;
    let ways = [
        (claude, "Go on", Script::AlwaysTriggers),
        (claude, "/forecast", Script::NeverTriggers),
        (codex, "Go on", Script::Runs("cat .agents/skills/forecast/SKILL.md".into())),
        (codex, "$forecast now", Script::NeverTriggers),
    ];
    for is_denied in [false, true] {
        user.world.write("ours/policy.toml", if is_denied { rule("* deny skill=forecast") } else { String::new() });
        for (start, prompt, script) in ways.clone() {
            user.model.follow(script);
            user.model.seen.lock().unwrap().last.clear();
            // The stand-in would try for ever.
            let limit: &[&str] = if start == claude { &[prompt, "--max-turns", "2"] } else { &[prompt] };
            user.attempt(start, limit);
            assert_eq!(user.model.seen.lock().unwrap().last.contains("SUNNY-42"), !is_denied, "{start} {prompt}");
        }
    }
}
