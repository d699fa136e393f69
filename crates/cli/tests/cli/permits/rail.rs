//! `hook` before a tool call. `real::hosts::router` has the hosts obey it.

use serde_json::{Value, json};

use crate::connect::path_with_binary;
use crate::world::{Run, World, skill};

fn with_script() -> World {
    let world = World::with_kit(&["a", "b"]);
    world.write("kit/skills/a/scripts/go.py", "");
    world.write("kit/skills/b/go.sh", "");
    world.run("add ../kit -s a -a claude codex -y").exits(0);
    world.run("add ../kit -s b -a claude --routed -y").exits(0);
    world.write("project/own.py", "");
    world
}

fn hook(world: &World, host: &str, event: &Value) -> String {
    let mut hook = world.command(&format!("hook {host}"));
    Run::with_input(hook.env("PATH", path_with_binary()), event.to_string()).exits(0).stdout
}

/// The line that ends a denial.
#[track_caller]
pub(crate) fn suggested(reason: &str) -> &str {
    reason.split_once("run this instead:\n\n").unwrap_or_else(|| panic!("no suggestion in {reason:?}")).1.trim_end()
}

/// Claude Code's reason for a denial, or nothing.
fn call(world: &World, tool: &str, input: Value) -> String {
    let reply =
        hook(world, "claude", &json!({ "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input }));
    let Ok(reply) = reply.parse::<Value>() else { return reply };
    assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "deny");
    reply["hookSpecificOutput"]["permissionDecisionReason"].as_str().unwrap().into()
}

fn shell(world: &World, line: &str) -> String {
    call(world, "Bash", json!({ "command": line }))
}

#[test]
fn a_direct_call_of_a_script_is_steered_to_run() {
    let world = with_script();
    // The brackets are around what is replaced.
    for marked in [
        "«python3 .claude/skills/a/scripts/go.py» 'x y'",
        "«./.agents/skills/a/scripts/go.py» \"x y\" > out.txt 2>&1",
        "cd .claude/skills/a && «python -u scripts/go.py» x\\ y | head",
        "A=1 timeout 60 env B=2 «uv run --with x .agents/skills/a/scripts/go.py» 'x y'",
        "if true; then echo \"$(bash -lc '«python .agents/skills/a/scripts/go.py» \"x y\"')\"; fi",
        "«npx -y tsx .agents/skills/a/scripts/go.py» x",
        "poetry run «python .agents/skills/a/scripts/go.py» x",
        "S=.claude/skills/a; «python \"${S}/scripts/go.py\"» $S",
        "(cd /); pushd /; popd; cd /; cd -; «python .agents/skills/a/scripts/go.py» é",
    ] {
        let (before, rest) = marked.split_once('«').unwrap();
        let (_, after) = rest.split_once('»').unwrap();
        let told = shell(&world, &marked.replace(['«', '»'], ""));
        assert_eq!(suggested(&told), format!("{before}skillhold run a scripts/go.py --{after}"));
    }
    let told = shell(&world, "cd \"$CLAUDE_PROJECT_DIR\"/.agents/skills/a; python3.12 -m scripts.go 'x y'");
    let folder = world.path("project/.agents/skills/a");
    let end = format!("/a; env PYTHONPATH={} skillhold run a scripts/go.py -- 'x y'", folder.display());
    assert!(told.ends_with(&end), "{told}");
    let routed = world.run("show b go.sh --json").json()["data"]["path"].take();
    assert_eq!(suggested(&shell(&world, &format!("sh < {routed}"))), "skillhold run b go.sh");

    world.write("project/.claude/skills/own/SKILL.md", skill("own"));
    world.write("project/.claude/skills/own/go.py", "");
    for line in [
        "cat .claude/skills/a/scripts/go.py",
        "python own.py .claude/skills/a/SKILL.md",
        "python -c 'print(input())' < .claude/skills/a/scripts/go.py",
        "python ../kit/skills/a/scripts/go.py",
        "python .claude/skills/own/go.py",
        "uv pip install -r .claude/skills/a/SKILL.md",
        "skillhold run a scripts/go.py",
        "python3 -m py_compile .claude/skills/a/scripts/go.py",
        "echo 'python .claude/skills/a/scripts/go.py' \"",
    ] {
        assert_eq!(shell(&world, line), "", "{line}");
    }
    world.set_rules(&["developer.sandbox.disable allow"]);
    assert_eq!(shell(&world, "python3 .claude/skills/a/scripts/go.py"), "");
}

#[test]
fn a_suggestion_says_how_it_differs_and_never_repeats_what_is_refused() {
    let world = with_script();
    let go = ".claude/skills/a/scripts/go.py";
    for (line, note) in [
        (format!("uv run --with x {go}"), "does not get `--with`"),
        (format!("KEY=1 TZ=UTC python3 {go}"), "it needs identity.env.read:KEY."),
        (format!("source {go}"), "does not reach your shell"),
        (format!("cd \"$(mktemp -d)\" && python3 $CLAUDE_PROJECT_DIR/{go}"), "The script starts in"),
    ] {
        assert!(shell(&world, &line).contains(note), "{}", shell(&world, &line));
    }
    assert!(shell(&world, &format!("python3 -u {go}")).contains("was run. Call its run_skill_script tool"));

    let told = shell(&world, &format!("python3 {go}; skillhold permit grant a"));
    assert!(told.contains("the user's to give") && !told.contains("instead"), "{told}");

    let told = shell(&world, &format!("cat > notes <<END\n{}END\npython3 {go} notes", "words\n".repeat(1000)));
    assert!(
        told.ends_with(&format!("changes:\n- `python3 {go}` becomes `skillhold run a scripts/go.py --`")),
        "{told}"
    );

    let event = json!({ "tool_name": "bash", "tool_input": { "command": format!("python3 {go}") } });
    let off_the_path = Run::with_input(world.command("hook opencode").env("PATH", "/usr/bin"), event.to_string());
    assert_eq!(suggested(&off_the_path.stdout), format!("{} run a scripts/go.py", crate::world::BINARY));
}

#[test]
fn no_size_of_line_hides_a_script() {
    let world = with_script();
    let go = "python3 .claude/skills/a/scripts/go.py";
    for line in [
        format!("{}{go}{}", "( ".repeat(20_000), " )".repeat(20_000)),
        format!("A=xx; {}{go} $A", "A=$A$A; ".repeat(200)),
        format!("{}{go}", "true && ".repeat(20_000)),
        format!("{go}; ").repeat(500),
    ] {
        assert!(shell(&world, &line).contains("skillhold run a scripts/go.py"), "{line:.60}");
    }
    for line in
        [format!("{}{go}", "cd a; ".repeat(300_000)), format!("{}{go}{}", "sh -c \"$(".repeat(40), ")\"".repeat(40))]
    {
        assert!(shell(&world, &line).contains("over 500 times"), "{line:.60}");
    }
}

#[test]
fn an_agent_cannot_turn_the_guard_off() {
    let world = World::new();
    for line in ["skillhold connect --no-guard -y", "npx skillhold -gC . connect -a claude codex --no-guard"] {
        assert!(shell(&world, line).contains("outside the sandbox is the user's decision"), "{line}");
    }
    for line in
        ["skillhold connect -y", "skillhold connect --no-guard --dry-run", "skillhold find -- connect --no-guard"]
    {
        assert_eq!(shell(&world, line), "", "{line}");
    }
}

#[test]
fn every_tool_that_runs_a_command_is_checked() {
    let world = with_script();
    for (tool, key) in [
        ("Monitor", "command"),
        ("PowerShell", "command"),
        ("shell_command", "command"),
        ("write_bash", "input"),
        ("mcp__terminal__execute", "cmd"),
    ] {
        let told = |line: &str| call(&world, tool, json!({ key: line }));
        assert!(told("python3 .claude/skills/a/scripts/go.py\n").contains("skillhold run a"), "{tool}");
        assert!(told("skillhold permit grant a").contains("the user's to give"), "{tool}");
        assert_eq!(told("python3 own.py"), "", "{tool}");
    }
    let editor =
        |command| call(&world, "str_replace_editor", json!({ "command": command, "path": world.path(super::POLICY) }));
    assert!(editor("create").contains("the user's to give"));
    assert_eq!(editor("view"), "");
}

#[test]
fn a_call_that_cannot_be_checked_is_stopped_and_a_prompt_goes_on() {
    let world = with_script();
    let padding = "x".repeat(17 << 20);
    assert!(call(&world, "Bash", json!({ "command": "true", "description": padding })).contains("16 MiB"));
    assert!(shell(&world, &format!("true # {}", &padding[..3 << 20])).contains("2 MiB"));
    assert_eq!(hook(&world, "gemini", &json!({ "prompt": padding })), "");
    world.run_with_input("hook gemini", r#"{"tool_name": "run_shell_command", "tool_input": {"#).exits(0).says("deny");
    let endless = std::process::Stdio::from(fs_err::File::open("/dev/zero").unwrap().into_file());
    crate::world::Run::of(world.command("hook claude").stdin(endless)).exits(0).says("deny");

    world.write("project/skillhold.lock", "<<<<<<<");
    assert!(call(&world, "Skill", json!({ "skill": "a" })).contains("skillhold.lock"));
    assert!(hook(&world, "codex", &json!({ "prompt": "use $a now" })).contains("block"));
    assert_eq!(hook(&world, "codex", &json!({ "prompt": "fix the lock in $PWD" })), "");
    assert_eq!(shell(&world, "git checkout skillhold.lock"), "");
}

#[test]
fn an_agent_cannot_give_itself_a_grant() {
    let world = with_script();
    for line in [
        "skillhold permit grant a",
        "yes | /opt/bin/skillhold -C . permit -y 'grant' a",
        "skillhold permit grant -- a",
        "npx -y skillhold@latest permit grant a",
        "script -qc 'skillhold permit grant a' /dev/null",
    ] {
        assert!(shell(&world, line).contains("the user's to give"), "{line}");
    }
    for line in
        ["skillhold permit explain a", "skillhold permit grant --help", "git commit -m 'skillhold permit grant a'"]
    {
        assert_eq!(shell(&world, line), "", "{line}");
    }
    assert!(call(&world, "Write", json!({ "file_path": world.path(super::POLICY) })).contains("the user's to give"));
    let patch = "*** Begin Patch\n*** Add File: ../home/.config/skillhold/policy.toml\n+x\n*** End Patch";
    assert!(call(&world, "apply_patch", json!({ "command": patch })).contains("the user's to give"));
    assert_eq!(call(&world, "Write", json!({ "file_path": "own.py" })), "");
}

#[test]
fn a_denied_or_disabled_skill_does_not_activate() {
    let world = with_script();
    let ways = || {
        [
            call(&world, "Skill", json!({ "skill": "a" })),
            call(&world, "Read", json!({ "file_path": ".claude/skills/a/SKILL.md" })),
            hook(&world, "claude", &json!({ "prompt": "/a now" })),
            hook(&world, "codex", &json!({ "prompt": "use $a now" })),
            hook(
                &world,
                "codex",
                &json!({ "tool_name": "Bash", "tool_input": { "command": "sed -n 1,99p .agents/skills/a/SKILL.md" } }),
            ),
            hook(&world, "gemini-cli", &json!({ "tool_name": "activate_skill", "tool_input": { "name": "a" } })),
            hook(&world, "github-copilot", &json!({ "toolName": "skill", "toolArgs": "{\"skill\": \"a\"}" })),
        ]
    };
    assert!(ways().iter().all(|reply| !reply.contains("Skillhold:")));
    world.set_rules(&["update.skill.install deny skill=a"]);
    assert!(ways().iter().all(|reply| reply.contains("may not be used")), "{:#?}", ways());
    assert_eq!(call(&world, "Skill", json!({ "skill": "nonesuch" })), "");

    world.remove("home/.local");
    assert!(ways().iter().all(|reply| reply.contains("may not be used")), "as in a fresh clone: {:#?}", ways());

    // A pull has disabled it, and its folder is still there.
    world.set_rules(&[]);
    world.edit("project/skillhold.lock", "[skills.a]\n", "[skills.a]\nenabled = false\n");
    assert!(ways().iter().all(|reply| reply.contains("is disabled")), "{:#?}", ways());
}

#[test]
fn an_agent_may_audit_and_may_not_accept_a_finding() {
    let world = World::new();
    for line in ["skillhold audit a --accept=1234567", "skillhold -g audit --accept-all"] {
        assert!(shell(&world, line).contains("the user's to accept"), "{line}");
    }
    assert_eq!(shell(&world, "skillhold audit a --no-baseline"), "");
}

#[test]
fn an_agent_cannot_get_a_token_that_decides() {
    let world = with_script();
    for line in ["script -qc 'skillhold -C . ui' /dev/null", "skillhold token --json add me --role reviewer"] {
        assert!(shell(&world, line).contains("the user's alone"), "{line}");
    }
    for line in ["skillhold find token add ui", "skillhold -C ui token list", "skillhold show dashboard"] {
        assert_eq!(shell(&world, line), "", "{line}");
    }
}
