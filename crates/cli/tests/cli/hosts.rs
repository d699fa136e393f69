//! Where skills go, and what the plan says of each host.

use serde_json::json;

use crate::world::{Node, Run, World, skill, strings};

fn link(target: &str) -> Node {
    Node::Link(target.into())
}

#[test]
fn one_real_folder_serves_every_host() {
    let world = World::with_kit(&["a"]);
    let add = world.run("add ../kit -a claude,kimi copilot gemini tabnine -y --json").exits(0).json();
    let tree = world.tree("project");
    assert_eq!(tree[".agents/skills/a"], Node::Folder);
    assert_eq!(tree[".claude/skills/a"], link("../../.agents/skills/a"));
    assert_eq!(tree[".tabnine/agent/skills/a"], link("../../../.agents/skills/a"));
    let hosts = ["claude-code", "gemini-cli", "github-copilot", "kimi-code-cli", "tabnine-cli"];
    assert_eq!(strings(&add["receipts"], "/platform/name"), hosts);
    let other = "openai_standalone_skill";
    let modes = ["claude_skill_upload", other, other, "kimi_code_local_skill", other];
    assert_eq!(strings(&add["receipts"], "/selection/mode"), modes);
    world.run("list -a windsurf").exits(0).says("No skill is installed for Windsurf.");
    world.run("add ../kit -a claud -y").exits(2).says("did you mean `claude`?");
}

#[test]
fn the_real_folder_moves_with_the_hosts_and_takes_its_edits_along() {
    let world = World::with_kit(&["a"]);
    world.run("add ../kit -a claude -y").exits(0);
    assert!(!world.exists("project/.agents"));
    world.edit("project/.claude/skills/a/SKILL.md", "first", "mine");
    let edited = world.tree("project/.claude/skills/a");

    world.run("add ../kit -a codex -y").exits(0);
    assert_eq!(world.tree("project")[".claude/skills/a"], link("../../.agents/skills/a"));
    assert_eq!(world.tree("project/.agents/skills/a"), edited);

    world.run("remove a -a codex -y").exits(0);
    assert_eq!(world.tree("project")[".claude/skills/a"], Node::Folder);
    assert_eq!(world.tree("project/.claude/skills/a"), edited);
    assert!(!world.exists("project/.agents/skills/a"));
}

#[test]
fn hosts_come_from_the_manifest_or_else_from_detection() {
    let world = World::with_kit(&["a", "b", "c"]);
    let hosts = |run: Run| run.exits(0).json()["plan"]["steps"][0]["hosts"].take();
    assert_eq!(hosts(world.run("add ../kit --dry-run --json").says("no host was detected")), json!(["universal"]));
    world.write("home/.claude/settings.json", "{}");
    world.write("elsewhere/config.toml", "");
    let detected = Run::of(world.command("add ../kit -s a -y --json").env("CODEX_HOME", world.path("elsewhere")));
    assert_eq!(strings(&detected.json()["receipts"], "/platform/basis"), ["observed", "observed"]);
    assert_eq!(hosts(detected), json!(["claude-code", "codex"]));
    assert_eq!(hosts(world.run("add ../kit -s b -a roo -y --json")), json!(["roo"]));
    assert_eq!(hosts(world.run("add ../kit -s c -y --json")), json!(["claude-code", "codex"]));
}

#[test]
fn the_user_scope_is_apart_from_any_project() {
    let world = World::with_kit(&["a"]);
    let moved = |words| Run::of(world.command(words).env("CLAUDE_CONFIG_DIR", world.path("home/moved/claude")));
    moved("add ../kit -g -a claude codex cursor -y").exits(0);
    let home = world.tree("home");
    assert_eq!(home["moved/claude/skills/a"], link("../../../.agents/skills/a"));
    assert_eq!(home[".cursor/skills/a"], link("../../.agents/skills/a"));
    assert!(home.contains_key(".config/skillhold/skillhold.lock") && world.tree("project").is_empty());
    moved("-C .. status -g").exits(0).says("1 skill");
    world.run("add ../kit -g -a eve -y").exits(2).says("no user-wide folder");
}

#[test]
fn a_hosts_own_variable_moves_where_it_is_detected_and_where_its_skills_go() {
    for (host, variable, sign, skills) in [
        ("codebuddy", "CODEBUDDY_CONFIG_DIR", ".", "skills"),
        ("continue", "CONTINUE_GLOBAL_DIR", ".", "skills"),
        ("crush", "XDG_CONFIG_HOME", "crush", "crush/skills"),
        ("droid", "FACTORY_HOME_OVERRIDE", ".factory", ".factory/skills"),
        ("gemini-cli", "GEMINI_CLI_HOME", ".gemini", ".agents/skills"),
        ("github-copilot", "COPILOT_HOME", ".", "skills"),
        ("kimi-code-cli", "KIMI_CODE_HOME", ".", "../home/.agents/skills"),
        ("kiro-cli", "KIRO_HOME", ".", "skills"),
        ("openclaw", "OPENCLAW_STATE_DIR", ".", "skills"),
        ("qoder", "QODER_CONFIG_DIR", ".", "skills"),
        ("qwen-code", "QWEN_HOME", ".", "skills"),
    ] {
        let world = World::with_kit(&["a"]);
        world.write(&format!("moved/{sign}/sign"), "");
        let add = Run::of(world.command("add ../kit -g -y --json").env(variable, world.path("moved"))).exits(0);
        assert_eq!(add.json()["plan"]["steps"][0]["hosts"], json!([host]));
        assert_eq!(world.read(&format!("moved/{skills}/a/SKILL.md")), skill("a"), "{host}");
    }
}

#[test]
fn gemini_clis_settings_and_instructions_follow_its_home() {
    let world = World::with_kit(&["a"]);
    for words in ["add ../kit -g -a gemini-md -y", "connect -g -a gemini -y"] {
        Run::of(world.command(words).env("GEMINI_CLI_HOME", world.path("moved"))).exits(0);
    }
    assert!(world.exists("moved/.gemini/GEMINI.md") && world.exists("moved/.gemini/settings.json"));
    assert!(!world.exists("home/.gemini"));
}

#[test]
fn the_project_is_found_from_below_and_its_files_are_private() {
    let world = World::with_kit(&["a"]);
    world.write("project/src/deep/file", "");
    world.commit("project");
    let mut add = world.command("-C src/deep add ../../../kit -a codex -y");
    Run::of(add.env("SKILLHOLD_HOME", world.path("own"))).exits(0);
    assert!(world.read("project/skillhold.toml").contains("a = \"../kit\""));
    assert!(matches!(world.tree("own")["ledger.db"], Node::File(_, 0o600)) && world.tree("home").is_empty());
}

#[test]
fn two_names_for_one_folder_get_one_copy() {
    let world = World::with_kit(&["a"]);
    world.link("project/.claude/skills", "../.agents/skills");
    world.run("add ../kit -a claude codex -y").exits(0);
    assert_eq!(world.tree("project")[".agents/skills/a"], Node::Folder);
    assert_eq!(world.read("project/.claude/skills/a/SKILL.md"), skill("a"));
    world.run("status").exits(0);
}

#[test]
fn the_plan_warns_of_what_each_host_will_refuse_cut_or_shadow() {
    let world = World::new();
    let name = "n".repeat(70);
    let text = format!("---\nname: {name}\ndescription: {}\n---\n$5.00 {}", "d".repeat(1100), "body ".repeat(12_000));
    world.write("kit/long/SKILL.md", text);
    world.write(&format!("home/.claude/skills/{name}/SKILL.md"), skill(&name));
    let add = world.run("add ../kit -a claude codex copilot gemini kimi opencode --dry-run --json").exits(0).json();
    let warnings = |receipt: &serde_json::Value| strings(&receipt["warnings"], "").join("; ");
    let found: Vec<String> = add["receipts"].as_array().unwrap().iter().map(warnings).collect();
    let expected: [&[&str]; 6] = [
        &["shadows"],
        &["refuses a name", "cuts the description to 1024"],
        &[],
        &["refuses a name", "refuses a skill whose description"],
        &["cuts the description to 250", "removes `$1`"],
        &["cuts the body", "takes either"],
    ];
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!(expected.iter().all(|words| found.contains(words)), "{found}");
        assert_eq!(found.is_empty(), expected.is_empty(), "{found}");
    }
}

#[test]
fn linking_one_hosts_folder_to_anothers_later_loses_nothing() {
    let world = World::with_kit(&["a"]);
    world.run("add ../kit -a claude -y").exits(0);
    world.edit("project/.claude/skills/a/SKILL.md", "first", "mine");
    world.copy("project/.claude", "project/.agents");
    world.remove("project/.claude/skills");
    world.link("project/.claude/skills", "../.agents/skills");
    let before = world.tree("project");
    world.run("sync -y").exits(0);
    assert_eq!(world.tree("project"), before);
    world.run("status").exits(1).says("modified SKILL.md");
}

#[test]
fn one_host_is_taken_away_even_when_the_manifest_has_lost_the_entry() {
    let world = World::installed(&["a"]);
    world.edit("project/skillhold.toml", "a = \"../kit\"", "");
    world.run("remove a -a claude -y").exits(0);
    assert!(world.exists("project/.agents/skills/a") && !world.exists("project/.claude/skills/a"));
}
