//! The tool hook as `connect --no-guard` writes it.

use serde_json::{Value, json};

use super::rule;
use crate::connect::path_with_binary;
use crate::world::{Run, World};

const SCRIPT: &str = "sh .claude/skills/a/go.sh";

fn unguarded() -> World {
    let world = World::with_kit(&["a"]);
    world.write("kit/skills/a/go.sh", "");
    world.run("add ../kit -a claude -y").exits(0);
    world.run("connect -a claude --no-guard -y").exits(0);
    world
}

/// What the command in Claude Code's settings prints for a call.
fn answer(world: &World, tool: &str, input: Value) -> String {
    let settings: Value = world.read("project/.claude/settings.json").parse().unwrap();
    let hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    let event = json!({ "tool_name": tool, "tool_input": input });
    let run =
        Run::with_input(world.program("sh").args(["-c", hook]).env("PATH", path_with_binary()), event.to_string());
    assert_eq!(run.stderr, "");
    run.exits(0).stdout
}

fn shell(world: &World, line: &str) -> String {
    answer(world, "Bash", json!({ "command": line }))
}

#[test]
fn the_hook_leaves_scripts_alone_and_keeps_its_other_checks() {
    let world = unguarded();
    assert_eq!(shell(&world, SCRIPT), "");
    assert!(shell(&world, "skillhold permit grant a").contains("the user's to give"));
    assert!(answer(&world, "Write", json!({ "file_path": world.path(super::POLICY) })).contains("the user's to give"));

    assert_eq!(answer(&world, "Skill", json!({ "skill": "a" })), "");
    assert_eq!(world.run("evolve status --json").exits(0).json()["skills"][0]["loads"], 1);

    world.set_rules(&["update.skill.install deny skill=a"]);
    assert!(shell(&world, SCRIPT).contains("may not be used"));
    assert!(answer(&world, "Skill", json!({ "skill": "a" })).contains("may not be used"));

    world.set_rules(&[]);
    world.run("connect -a claude -y").exits(0);
    assert!(shell(&world, SCRIPT).contains("skillhold run a go.sh"));
}

#[test]
fn no_hook_of_a_project_lifts_a_rule_that_needs_the_sandbox() {
    let world = unguarded();
    let is_steered = || {
        let told = shell(&world, SCRIPT);
        assert!(told.is_empty() || (told.contains("The policy requires") && told.contains("run a go.sh")), "{told}");
        !told.is_empty()
    };
    for state in ["installed", "a fresh clone"] {
        for (words, steers) in [
            ("network.connect deny", true),
            ("identity.secrets.read deny skill=a", true),
            ("developer.sandbox.disable deny", true),
            ("network.connect deny skill=other", false),
            ("ai.model.call deny", false),
            ("network.connect prompt", false),
        ] {
            world.set_rules(&[words]);
            assert_eq!(is_steered(), steers, "{state}: {words}");
        }
        world.write("project/skillhold.policy.toml", rule("network.connect deny"));
        assert!(is_steered(), "{state}");
        world.remove("project/skillhold.policy.toml");
        world.write(super::POLICY, "[[rule");
        assert!(shell(&world, SCRIPT).contains("deny"), "{state}");
        world.remove("home/.local");
    }
}
