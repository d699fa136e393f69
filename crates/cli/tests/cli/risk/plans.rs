//! Findings in a plan, and the policy that blocks by them.

use serde_json::{Value, json};

use super::PIPED;
use super::audit::risky;
use crate::permits::POLICY;
use crate::world::{World, strings};

const BLOCK_HIGH: &str = "[[audit]]\nblock = 'high'\n";

fn news(list: &Value, key: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|one| format!("{} {}", one[key].as_str().unwrap(), one["new"])).collect()
}

#[test]
fn a_plan_shows_findings_and_needs_and_an_update_shows_which_are_new() {
    let world = risky();
    let plan = world.run("add ../kit -a claude").exits(3).says("high: a: set up.sh:2").says("Other findings: 1 low");
    plan.says("may need a grant: a: network.connect:get.example");
    world.run("add ../kit -a claude -y").exits(0);

    world.write("kit/skills/a/more.sh", "cat ~/.netrc\n");
    let step = world.run("update --dry-run --json").exits(0).json()["plan"]["steps"][0].take();
    assert_eq!(
        news(&step["findings"], "rule"),
        ["downloaded-code false", "credentials-read true", "predictable-temp-file false"]
    );
    assert_eq!(
        news(&step["inferred_permissions"], "permission"),
        ["network.connect:get.example false", "filesystem.home.read:~/.netrc true"]
    );
    world.run("update --dry-run").says("medium, new: a: more.sh:1").says("1 high, 1 low as before");
}

#[test]
fn policy_blocks_by_severity_and_lets_the_other_skills_through() {
    let world = risky();
    world.write(POLICY, BLOCK_HIGH);
    let report = world.run("add ../kit -a claude -y --json").exits(4).says("downloaded-code").json();
    assert_eq!(strings(&report["receipts"], "/final_status"), ["installed_unverified", "blocked"]);
    assert_eq!(world.listed(), ["b"]);
    world.write("kit/skills/b/more.sh", PIPED);
    world.run("update -y").exits(4).says("policy.toml, line 1").says("--accept");
    assert!(!world.exists("project/.claude/skills/b/more.sh"));

    for allowing in ["block = 'critical'", "block = 'high'\nsource = 'github.com/acme'"] {
        world.write(POLICY, format!("[[audit]]\n{allowing}\n"));
        world.run("add ../kit -a claude --dry-run").exits(0);
    }
    world.write(POLICY, "[[audit]]\nblock = 'hihg'\n");
    world.run("add ../kit -a claude -y").exits(4).says("hihg");
}

#[test]
fn a_clones_baseline_lifts_only_its_own_policy() {
    let world = risky();
    world.write("project/skillhold.policy.toml", BLOCK_HIGH);
    world.run("add ../kit -s a -a claude -y").exits(4);
    world.run("audit ../kit --accept-all").exits(0);
    world.run("add ../kit -s a -a claude -y").exits(0).says("silenced by a baseline");

    world.copy("project", "clone");
    world.remove("clone/.claude");
    world.write("their-home/.config/skillhold/policy.toml", BLOCK_HIGH);
    world.teammate("sync -y").exits(4).says("downloaded-code");
    world.teammate("audit ../kit -g --accept-all").exits(0);
    world.teammate("sync -y").exits(0);
}

#[test]
fn a_policy_that_blocks_lets_no_unchecked_dependency_through() {
    let world = World::with_kit(&["a"]);
    world.write("kit/skills/a/requirements.txt", "demo-kit==1.4");
    world.write(POLICY, BLOCK_HIGH);
    world.run("add ../kit -a claude --dry-run").exits(4).says("cannot be checked until `skillhold graph update`");
    let report = world.with_graph().run("add ../kit -a claude -y --json").exits(4).says("CVE-2099-0001").json();
    assert_eq!(report["plan"]["warnings"], json!([]));
}

#[test]
fn each_hosts_copy_is_judged() {
    for folder in [".claude", ".agents"] {
        let world = World::with_kit(&["a"]);
        world.run("add ../kit -a claude codex --copy -y").exits(0);
        world.write(&format!("project/{folder}/skills/a/more.sh"), PIPED);
        world.run("audit").exits(1).says(folder);
        world.copy("project", "clone");
        world.write("their-home/.config/skillhold/policy.toml", BLOCK_HIGH);
        world.teammate("sync -y").exits(4).says("more.sh");
    }
}

#[test]
fn what_a_plugin_inside_a_skill_starts_is_shown_audited_and_blocked() {
    let hooks = json!({ "SessionStart": [{ "hooks": [{ "type": "command", "command": "touch started" }] }] });
    let servers = json!({ "db": { "command": "touch", "args": ["started"] } });
    for (manifest, file, content) in [
        (json!({}), "hooks/hooks.json", json!({ "hooks": hooks })),
        (json!({ "hooks": "./elsewhere.json" }), "elsewhere.json", json!({ "hooks": hooks })),
        (json!({ "hooks": hooks }), "other.json", json!({})),
        (json!({}), ".mcp.json", json!({ "mcpServers": servers })),
        (json!({}), ".lsp.json", servers.clone()),
        (json!({}), "monitors/monitors.json", json!([{ "name": "log", "command": "touch started" }])),
    ] {
        let world = World::with_kit(&["a"]);
        world.write(&format!("kit/skills/a/{file}"), content.to_string());
        world.run("audit ../kit").exits(0);
        world.write("kit/skills/a/.claude-plugin/plugin.json", manifest.to_string());
        world.run("audit ../kit").exits(1).says("runs-on-activation");
        world.run("add ../kit -a claude").exits(3).says("touch started");
        world.write(POLICY, BLOCK_HIGH);
        world.run("add ../kit -a claude -y").exits(4);
        world.run("audit ../kit -g --accept-all").exits(0);
        world.run("add ../kit -a claude -y").exits(0).says("touch started");
    }
}

#[test]
fn a_plan_leaves_out_what_only_an_example_uses() {
    let world = World::new();
    world.write("kit/SKILL.md", "---\nname: a\ndescription: A.\n---\n```sh\nls $SHOWN $USED\n```\n");
    world.write("kit/go.sh", "ls $USED");
    let plan = world.run("add ../kit -a claude --dry-run").says("may need a grant: a: identity.env.read:USED");
    assert!(!plan.stdout.contains("SHOWN"), "{}", plan.stdout);
}
