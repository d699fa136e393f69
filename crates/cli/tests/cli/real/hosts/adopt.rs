//! `adopt` of a home that the real installers have set up. The hosts' model is a scripted stand-in that records what it
//! is sent.

use std::collections::BTreeSet;

use serde_json::json;

use super::router::SETTINGS;
use super::{among_hosts, answer, outcomes, quietly};
use crate::real::folder;
use crate::real::npm::skills;
use crate::stand_ins::model::{Model, Script};
use crate::world::{Run, World, skill, strings};

const NAMES: [&str; 6] = ["by-gh", "by-hand", "by-npm", "by-plugin", "for-copilot", "twice"];

#[test]
#[ignore = "run by scripts/test-real"]
fn a_home_from_four_installers_is_adopted_by_one_command_and_hosts_load_the_same() {
    let world = World::with_kit(&["by-npm"]);
    let model = Model::start(Script::NeverTriggers);
    SETTINGS.iter().for_each(|(path, text)| world.write(path, text.replace("URL!", &model.server.url)));
    world.edit("home/.codex/config.toml", "analytics.", "features.omit_skill_descriptions = false\nanalytics.");
    let start = |line: &str| {
        let (program, words) = line.split_once(' ').unwrap();
        let mut command = quietly(among_hosts(world.program(program)));
        let url = &model.server.url;
        command.args(words.split(' ')).envs([("GEMINI_API_KEY", "own"), ("GOOGLE_GEMINI_BASE_URL", url)]);
        command.envs([("COPILOT_PROVIDER_BASE_URL", &*format!("{url}/v1")), ("COPILOT_MODEL", "gpt-4.1")]);
        Run::of(command.env("GH_TELEMETRY", "0").env("GH_NO_UPDATE_NOTIFIER", "1")).exits(0)
    };

    let commit = world.commit("kit");
    let url = "https://git.example.invalid/team/kit.git";
    world.write("home/.gitconfig", format!("[url \"{}\"]\ninsteadOf = {url}", world.url("kit")));
    skills(&world, &format!("add {url} -a claude-code codex -y -g"));
    let gh = folder("SKILLHOLD_TEST_TOOLS").join("bin/gh");
    for (name, host) in [("by-gh", "claude-code"), ("for-copilot", "github-copilot")] {
        world.write(&format!("{name}/skills/{name}/SKILL.md"), skill(name));
        start(&format!("{} skill install ../{name} --from-local --all --scope user --agent {host}", gh.display()));
    }
    world.write("market/tools/.claude-plugin/plugin.json", r#"{"name": "tools", "version": "1.0.0"}"#);
    world.write("market/tools/skills/by-plugin/SKILL.md", skill("by-plugin"));
    let plugins = json!([{ "name": "tools", "source": "./tools" }]);
    let market = json!({ "name": "demo", "owner": { "name": "test" }, "plugins": plugins });
    world.write("market/.claude-plugin/marketplace.json", market.to_string());
    start(&format!("claude plugin marketplace add {}", world.path("market").display()));
    start("claude plugin install tools@demo");
    world.write("home/.claude/skills/by-hand/SKILL.md", skill("by-hand"));
    [".claude", ".codex"]
        .iter()
        .for_each(|host| world.write(&format!("home/{host}/skills/twice/SKILL.md"), skill("twice")));

    // How often each host names each skill to its model, under the name that it is called by.
    let loaded = || {
        ["claude -p hi", "codex exec --skip-git-repo-check hi", "gemini -p hi", "copilot -p hi"].map(|line| {
            start(line);
            let sent = model.seen.lock().unwrap().first.take().unwrap();
            let times = NAMES.map(|name| (name, sent.matches(&format!("About {name}.")).count()));
            (BTreeSet::from_iter(times.into_iter().filter(|(_, times)| *times > 0)), sent.contains("tools:by-plugin"))
        })
    };
    let before = loaded();
    assert_eq!(before.each_ref().map(|(skills, _)| skills.len()), [5, 2, 1, 2], "{before:?}");

    answer(&world, "adopt -g -y", 0);
    assert_eq!(loaded(), before);
    let listed = answer(&world, "list -g", 0);
    assert_eq!(listed["unmanaged"], json!([]));
    let sources = strings(&listed["skills"], "/source");
    let ends = ["by-gh/skills/by-gh", "./skills/by-hand", "kit.git", "skills/for-copilot", "market", "./skills/twice"];
    assert!(sources.len() == 6 && sources.iter().zip(ends).all(|(source, end)| source.ends_with(end)), "{sources:?}");
    assert_eq!(listed["skills"][2]["commit"], commit);
    answer(&world, "status -g", 0);
    assert_eq!(answer(&world, "sync -g", 0)["outcome"], "nothing_to_do");
    assert!(outcomes(&answer(&world, "verify -g", 0)).iter().all(|outcome| outcome.starts_with("loaded")));
    answer(&world, "undo -g -y", 0);
    assert_eq!(loaded(), before);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn each_host_loads_a_live_skill_and_a_folder_that_is_not_installed() {
    let world = World::new();
    ["a", "b"].iter().for_each(|name| world.write(&format!("project/skills/{name}/SKILL.md"), skill(name)));
    world.commit("project");
    let hosts = super::SIX.join(" ");
    answer(&world, &format!("add ./skills -s a -a {hosts} -y"), 0);
    world.edit("project/skills/a/SKILL.md", "last", "newer");
    for folder in ["./skills/a", "./skills/b"] {
        let found = outcomes(&answer(&world, &format!("verify {folder} -a {hosts}"), 0));
        assert!(found.len() == 6 && found.iter().all(|outcome| outcome.starts_with("loaded")), "{found:?}");
    }
    assert_eq!(world.listed(), ["a"]);
}
