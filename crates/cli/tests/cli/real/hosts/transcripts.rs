//! `usage --import` on what the six real hosts write in a scratch home. Their model is a scripted stand-in.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::SIX;
use super::router::{SETTINGS, with_model};
use crate::activity::{loads, states};
use crate::evolve::KEEP_TEXT;
use crate::stand_ins::model::{Model, Script};
use crate::world::{Run, World, skill, strings};

const CLAUDE: &str = "claude --allowedTools Skill,Agent,mcp__skillhold -p";
const CODEX: &str = "codex exec --trust --dangerously-bypass-hook-trust --disable plugins --sandbox danger-full-access";
/// Each variable that moves a host's folder, that folder, and its new place.
const MOVED: [(&str, &str, &str); 2] =
    [("CLAUDE_CONFIG_DIR", "home/.claude", "moved/claude"), ("CODEX_HOME", "home/.codex", "moved/codex")];

struct User {
    world: World,
    model: Model,
    variables: BTreeMap<&'static str, std::path::PathBuf>,
}

impl User {
    fn new(skills: &[&str]) -> Self {
        let world = World::with_kit(skills);
        let model = Model::start(Script::NeverTriggers);
        SETTINGS.iter().for_each(|(path, text)| world.write(path, text.replace("URL!", &model.server.url)));
        world.git("project", "init -q");
        Self { world, model, variables: BTreeMap::new() }
    }

    #[track_caller]
    fn run(&self, words: &str, last: &[&str]) -> Run {
        Run::of(with_model(&self.world, &self.model.server.url, words).envs(&self.variables).args(last)).exits(0)
    }

    /// One session, in which the model makes `calls`.
    #[track_caller]
    fn ask(&self, start: &str, prompt: &str, calls: &[(&'static str, Value)]) {
        self.model.follow(Script::CallsInTurn(calls.into()));
        self.run(start, &[prompt]);
    }

    #[track_caller]
    fn import(&self, flags: &str) -> Value {
        let imported = self.run(&format!("skillhold usage --import --json {flags}"), &[]).json();
        assert!(
            imported["transcripts"].as_array().unwrap().iter().all(|host| host["skipped_lines"] == 0),
            "{imported}"
        );
        imported
    }

    /// Each request that is kept, without the quotes that OpenCode puts around one.
    fn requests(&self) -> Vec<String> {
        let kept = strings(&self.run("skillhold usage --json", &[]).json()["requests"], "/request");
        kept.iter().map(|request| request.trim_matches('"').to_owned()).collect()
    }
}

fn named(key: &str, name: &str) -> Value {
    json!({ key: name })
}

#[test]
#[ignore = "run by scripts/test-real"]
fn every_way_in_which_claude_code_and_codex_load_a_skill_is_read_from_their_moved_folders() {
    let used = ["by-code", "by-dollar", "by-helper", "by-shell", "by-slash", "by-subagent", "by-tool"];
    let mut user = User::new(&[&used[..], &["idle", "routed"]].concat());
    for (variable, usual, moved) in MOVED {
        user.world.rename(usual, moved);
        user.variables.insert(variable, user.world.path(moved));
    }
    user.world.write("moved/claude/skills/by-hand/SKILL.md", skill("by-hand"));
    user.world.write("market/tools/.claude-plugin/plugin.json", r#"{"name": "tools", "version": "1.0.0"}"#);
    user.world.write("market/tools/skills/alpha/SKILL.md", skill("alpha"));
    let plugins = json!([{ "name": "tools", "source": "./tools" }]);
    let market = json!({ "name": "demo", "owner": { "name": "test" }, "plugins": plugins });
    user.world.write("market/.claude-plugin/marketplace.json", market.to_string());
    user.run("claude plugin marketplace add", &[user.world.path("market").to_str().unwrap()]);
    user.run("claude plugin install tools@demo", &[]);
    user.run("skillhold add ../kit -g -y -a claude codex", &[]);
    user.run("skillhold route routed -g -y", &[]);
    user.run("skillhold connect -g -y -a claude codex", &[]);

    let delegated = json!({ "description": "x", "prompt": "Do a part", "run_in_background": false });
    let calls = [
        ("Skill", named("skill", "by-tool")),
        ("Skill", named("skill", "tools:alpha")),
        ("mcp__skillhold__load_skill", named("name", "routed")),
        ("Agent", delegated),
        ("Skill", named("skill", "by-subagent")),
    ];
    user.ask(CLAUDE, "Use every tool", &calls);
    user.ask(CLAUDE, "/by-slash with words", &[]);
    // A fork has a copy of the session before it.
    user.ask(&CLAUDE.replace("-p", "--continue --fork-session -p"), "Say more of idle", &[]);
    for prompt in ["Hello", "Hello again", "/tools:alpha"] {
        user.ask(CLAUDE, prompt, &[]);
    }
    let page = |name| user.world.path(&format!("home/.agents/skills/{name}/SKILL.md")).display().to_string();
    let read = |name| ("exec_command", named("cmd", &format!("sed -n 1,200p {}", page(name))));
    let calls = [
        read("by-shell"),
        ("exec", format!("text(await tools.exec_command({{cmd: 'cat {}'}}))", page("by-code")).into()),
        ("exec_command", named("cmd", &format!("ls {}", page("idle")))),
        ("mcp__skillhold.load_skill", named("name", "routed")),
    ];
    user.ask(CODEX, "$by-dollar now", &calls);
    let rollouts = "find moved/codex/sessions -name '*.jsonl'";
    // Codex's fork only refers to its parent, so it is a session of its own.
    let rollout = user.world.tool("sh", &["-c", rollouts]);
    let id = &rollout.trim_end_matches(".jsonl")[rollout.len() - 42..];
    user.ask(&format!("{CODEX} fork {id}"), "Go on", &[]);
    user.model.follow(Script::Delegates(Box::new(read("by-helper"))));
    user.run(CODEX, &["Have a helper do it"]);
    // Our own hooks have seen these loads too.
    user.run("skillhold usage --forget", &[]);

    let first = user.import("--dry-run");
    let mut expected = BTreeMap::from_iter(used.map(|name| (name.to_owned(), 1)));
    expected.extend([("routed".into(), 2), ("tools".into(), 2)]);
    assert_eq!((loads(&first), &first["sessions"]), (expected, &json!(8)));
    assert_eq!(states(&first, "idle"), ["by-hand", "idle"]);

    user.world.tool("sh", &["-c", &format!("{rollouts} -exec zstd -q --rm {{}} +")]);
    user.world.rename("moved/codex/sessions", "moved/codex/archived_sessions");
    let applied = user.import("-y");
    assert_eq!(applied["skills"], first["skills"]);
    assert_eq!(strings(&applied["plan"]["steps"], "/name"), ["by-hand", "idle"]);
    assert_eq!(loads(&user.import("-y")), loads(&first));

    let is_listed = || {
        user.model.seen.lock().unwrap().first = None;
        user.ask(CLAUDE, "Hello", &[]);
        let sent = user.model.seen.lock().unwrap().first.take().unwrap();
        ["by-tool", "by-hand", "idle"].map(|name| sent.contains(&format!("About {name}.")))
    };
    assert_eq!(is_listed(), [true, false, false]);
    user.run("skillhold undo -g -y", &[]);
    assert_eq!(is_listed(), [true; 3]);
}

/// Each host, its tool for a skill, and the argument of that.
const LOADERS: [(&str, &str, &str); 6] = [
    (CLAUDE, "Skill", "skill"),
    (CODEX, "exec_command", "cmd"),
    ("gemini --yolo -p", "activate_skill", "name"),
    ("copilot -p", "skill", "skill"),
    ("kimi -p", "Skill", "skill"),
    ("opencode run --title t", "skill", "name"),
];

/// Has each host load the skill of its own name, and returns the prompts.
fn load_in_each_host(user: &User) -> Vec<String> {
    let ask = |((start, tool, key), (host, place)): ((&str, &'static str, &str), (&str, &str))| {
        let argument = if key == "cmd" { format!("cat .agents/skills/{host}/SKILL.md") } else { host.into() };
        let prompt = format!("Do I need a coat in {place}");
        user.ask(start, &prompt, &[(tool, named(key, &argument))]);
        prompt
    };
    let places = ["Accra", "Bergen", "Cusco", "Delhi", "Essen", "Fargo"];
    LOADERS.into_iter().zip(SIX.into_iter().zip(places)).map(ask).collect()
}

#[test]
#[ignore = "run by scripts/test-real"]
fn six_hosts_that_never_heard_of_skillhold_show_their_loads_and_the_prompts_before_them() {
    let user = User::new(&[]);
    for name in SIX.into_iter().chain(["idle", "typed"]) {
        user.world.write(&format!("project/.agents/skills/{name}/SKILL.md"), skill(name));
        user.world.link(&format!("project/.claude/skills/{name}"), format!("../../.agents/skills/{name}"));
    }
    let prompts = load_in_each_host(&user);
    user.ask("opencode run --title t --command typed", "with words", &[]);
    // This makes every folder anew, so only the hosts' own lists tell how long they have had each skill.
    user.run("skillhold adopt -y", &[]);

    let imported = user.import("-y");
    assert_eq!(strings(&imported["transcripts"], "/host"), SIX);
    assert_eq!(loads(&imported), SIX.into_iter().chain(["typed"]).map(|name| (name.into(), 1)).collect());
    assert_eq!((&imported["sessions"], states(&imported, "idle")), (&json!(7), vec!["idle".into()]));
    assert!(!user.world.exists("project/.claude/skills/idle") && user.requests().is_empty());

    user.world.set_rules(&[KEEP_TEXT]);
    assert_eq!([6, 0].map(Value::from), [(); 2].map(|()| user.import("-y")["new_requests"].take()));
    assert_eq!(user.requests(), prompts);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_hooks_of_six_hosts_tie_a_load_to_the_prompt_before_it_and_an_import_does_not_count_it_again() {
    let user = User::new(&SIX);
    user.world.set_rules(&[KEEP_TEXT]);
    user.run("skillhold add ../kit -y -a", &SIX);
    user.run("skillhold connect -g -y -a", &SIX);
    let prompts = load_in_each_host(&user);
    assert_eq!(user.requests(), prompts);
    assert_eq!(user.import("-y")["new_requests"], 0);
    assert_eq!(user.world.evolve("step")["requests"], 6);
}
