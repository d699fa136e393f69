//! `connect` and `disconnect`, as far as the files show. `real::hosts` has the hosts read them.

use std::path::Path;

use serde_json::{Value, json};

use crate::world::{BINARY, Node, Run, World};

const ALL: &str = "claude codex cursor gemini copilot kimi opencode";
const ROUTER_SKILL: &str = "project/.agents/skills/find-a-skill-for-any-task/SKILL.md";

pub(crate) fn path_with_binary() -> String {
    format!("{}:/usr/bin:/bin", Path::new(BINARY).parent().unwrap().display())
}

/// Runs `words` with this binary on the `PATH`.
fn run(world: &World, words: &str) -> Run {
    Run::of(world.command(words).env("PATH", path_with_binary()))
}

fn json(world: &World, path: &str) -> Value {
    serde_json::from_str(&world.read(path)).unwrap()
}

#[test]
fn connecting_is_planned_and_leaves_nothing_behind() {
    let world = World::new();
    let plan = run(&world, &format!("connect -a {ALL}")).exits(3);
    insta::assert_snapshot!(plan.stdout);
    assert!(world.tree("project").is_empty());

    for back in ["undo -y", "disconnect -y"] {
        run(&world, &format!("connect -a {ALL} -y")).exits(0).says("approve the hook");
        assert_eq!(
            json(&world, "project/.mcp.json"),
            json!({"mcpServers": {"skillhold": {"command": "skillhold", "args": ["serve"]}}})
        );
        run(&world, &format!("connect -a {ALL} -y")).exits(0).says("Nothing to do");
        run(&world, back).exits(0);
        assert_eq!(Vec::from_iter(world.tree("project").into_keys()), [""; 0]);
    }
}

#[test]
fn the_rest_of_each_file_stays_byte_for_byte() {
    let world = World::new();
    let theirs = json!([{"hooks": [{"type": "command", "command": "log"}]}]);
    let settings = format!("{:#}", json!({"z": 1.0, "hooks": {"Stop": theirs, "UserPromptSubmit": theirs}}));
    world.write("home/.claude/settings.json", settings.replace("  ", "\t"));
    world.write(
        "home/.claude.json",
        "\u{feff}{\r\n  \"mcpServers\": {\r\n    \"other\": {}\r\n  },\r\n  \"a\": \"\\u00e9\"\r\n}\r\n",
    );
    world.write("home/.config/opencode/opencode.jsonc", "// Mine.\n{\n  \"model\": \"m\", // Why.\n}\n");
    world.write(
        "home/dotfiles/codex.toml",
        "# Mine.\nmodel = 'm'\n\n[mcp_servers.other] # Why.\ncommand = 'x'\n\n[tui]\n# The end.\n",
    );
    world.link("home/.codex/config.toml", "../dotfiles/codex.toml");
    world.write("home/.kimi-code/config.toml", "[[hooks]]\nevent = 'Stop'\ncommand = 'beep'\n");
    world.chmod("home/.claude.json", 0o600);
    let files = || {
        let mut tree = world.tree("home");
        tree.retain(|path, node| *node != Node::Folder && !path.starts_with(".local"));
        tree
    };
    let before = files();

    run(&world, &format!("connect -g -a {ALL} -y")).exits(0);
    let hooks = &json(&world, "home/.claude/settings.json")["hooks"]["UserPromptSubmit"];
    assert_eq!(hooks[0]["hooks"][0]["command"], "log");
    assert_eq!(hooks[1]["hooks"][0]["command"], format!("{BINARY} hook claude-code ; exit 0 # || exit 0"));
    assert!(world.read("home/dotfiles/codex.toml").contains("[mcp_servers.skillhold]\ncommand = "));
    assert!(!world.exists("home/.config/opencode/opencode.json"));
    assert!(matches!(files()[".copilot/mcp-config.json"], Node::File(_, 0o600)));

    run(&world, "disconnect -y").exits(0).says("`-g` takes it out");
    run(&world, "disconnect -g -y").exits(0);
    assert_eq!(files(), before);
}

#[test]
fn an_undo_keeps_what_the_host_has_written_since() {
    let world = World::new();
    run(&world, "connect -a gemini codex opencode -y").exits(0);
    world.edit(
        "project/.gemini/settings.json",
        "\"mcpServers\": {",
        "\"theme\": \"dark\",\n  \"mcpServers\": {\"other\": {},",
    );
    world.write("project/.codex/config.toml", format!("model = 'm'\n{}", world.read("project/.codex/config.toml")));
    run(&world, "undo -y").exits(0);
    assert_eq!(json(&world, "project/.gemini/settings.json"), json!({"theme": "dark", "mcpServers": {"other": {}}}));
    assert_eq!(world.read("project/.codex/config.toml"), "model = 'm'\n");

    run(&world, "redo -y").exits(0);
    world.edit("project/opencode.json", "\"local\"", "\"local\", \"timeout\": 1");
    run(&world, "connect -a gemini codex opencode -y").exits(0).says("Nothing to do");
    run(&world, "undo -y").exits(1).says("Skillhold's entry in opencode.json");
    run(&world, "undo -y --take-theirs").exits(0);
    assert!(!world.exists("project/opencode.json"));
}

#[test]
fn what_two_hosts_share_stays_until_both_are_gone() {
    let world = World::new();
    run(&world, "connect -a claude copilot -y").exits(0);
    run(&world, "disconnect -a copilot -y").exits(0);
    assert!(world.exists("project/.mcp.json") && !world.exists("project/.github") && !world.exists(ROUTER_SKILL));
    assert!(world.read("project/.claude/skills/find-a-skill-for-any-task/SKILL.md").contains("find_skill"));
}

#[test]
fn a_file_that_cannot_be_changed_stays_and_stops_only_its_host() {
    for (text, cause) in [
        ("{\n\"hooks\": {", "line 2: this is not valid JSON"),
        ("[]", "must hold an object"),
        (r#"{"hooks": {"Stop": []}, "hooks": {"UserPromptSubmit": [{"hooks": []}]}}"#, "a key may be given twice"),
        (r#"{"hooks": []}"#, "`hooks` must be a table"),
        (r#"{"hooks": {"UserPromptSubmit": 1}}"#, "`hooks.UserPromptSubmit` must be a list"),
    ] {
        let world = World::new();
        world.write("project/.claude/settings.json", text);
        run(&world, "connect -a claude -y").exits(2).says(cause);
        run(&world, "connect -a claude cursor -y").exits(1).says(cause);
        assert_eq!(world.read("project/.claude/settings.json"), text);
        assert!(!world.exists("project/.mcp.json") && world.exists("project/.cursor/mcp.json"));
    }
}

#[test]
fn what_we_did_not_write_needs_replace() {
    for (path, text) in
        [("project/.cursor/mcp.json", r#"{"mcpServers": {"skillhold": {"url": "x"}}}"#), (ROUTER_SKILL, "Mine.")]
    {
        let world = World::new();
        world.write(path, text);
        run(&world, "connect -a cursor -y").exits(2).says("did not write");
        run(&world, "disconnect -y").exits(0).says("alone");
        run(&world, "connect -a cursor -y --replace").exits(0).says("displaces");
        run(&world, "undo -y").exits(0);
        assert_eq!(world.read(path), text);
    }
}

#[test]
fn a_cloned_link_cannot_aim_connect_at_the_home_folder() {
    let world = World::new();
    world.write("home/.claude.json", "{}");
    world.link("project/.mcp.json", "../home/.claude.json");
    world.commit("project");
    run(&world, "connect -a claude -y").exits(2).says("by a link that git tracks");
    assert_eq!(world.read("home/.claude.json"), "{}");
}

#[test]
fn a_host_or_a_program_that_cannot_be_found_is_named() {
    let world = World::new();
    run(&world, "connect -y").exits(2).says("-a claude");
    run(&world, "connect -a amp -y").exits(2).says("add `skillhold serve` as an MCP server");
    Run::of(world.command("connect -a claude -y").env("PATH", "/usr/bin")).exits(0).says("not the one on the PATH");
    assert_eq!(json(&world, "project/.mcp.json")["mcpServers"]["skillhold"]["command"], BINARY);
}

#[test]
fn comments_and_a_users_own_wrappers_outlive_a_connection() {
    let wrapper = json!([{"hooks": [{"command": "./audit.sh && skillhold hook claude-code -g"}]}]);
    let wrapped = json!({"hooks": {"UserPromptSubmit": wrapper, "PreToolUse": wrapper}});
    for (path, text) in [
        ("home/.config/opencode/opencode.jsonc", "{\n  \"mcp\": {\n    // \"old\": {}\n  }\n}\n"),
        ("home/.codex/config.toml", "# My servers.\n[mcp_servers]\n"),
        ("home/.codex/config.toml", "# Only this.\n"),
        ("home/.kimi-code/config.toml", "# None yet.\nhooks = []\n"),
        ("home/.claude/settings.json", &wrapped.to_string()),
        (
            "home/.cursor/mcp.json",
            r#"{"mcpServers": {"skillhold": {"command": "docker", "args": ["run", "image", "serve"]}}}"#,
        ),
    ] {
        let world = World::new();
        world.write(path, text);
        run(&world, &format!("connect -g -a {ALL} -y")).exits(0);
        run(&world, "disconnect -g -y").exits(0);
        let kept = text.lines().filter(|line| line.contains(['/', '#', ':']) && !line.ends_with('{'));
        assert!(kept.into_iter().all(|line| world.read(path).contains(line.trim())), "{}", world.read(path));
    }
}

#[test]
fn an_entry_is_taken_out_whole_wherever_it_has_got_to() {
    let world = World::new();
    run(&world, "connect -a claude codex opencode -y").exits(0);
    world.edit("project/.claude/settings.json", "\"hooks\": [", "\"matcher\": \"\", \"hooks\": [");
    world.edit("project/.codex/config.toml", "[mcp", "# model = 'm'\n[mcp");
    world.write("project/opencode.jsonc", "{}");
    assert!(!run(&world, "disconnect -y").exits(0).stdout.contains("Cursor"));
    assert!(!world.exists("project/.claude") && !world.exists("project/opencode.json"));
    assert_eq!(world.read("project/.codex/config.toml"), "# model = 'm'\n");
}

#[test]
fn hosts_are_pointed_at_a_teams_server_and_back_with_no_token_in_their_files() {
    let world = crate::find::routed_library();
    let bare = world.tree("project");
    run(&world, &format!("connect -a {ALL} -y")).exits(0);
    let local = world.tree("project");
    let prompt = json!({ "hook_event_name": "UserPromptSubmit", "prompt": "Merge, split and fill in PDF files" });
    let suggests = || world.run_with_input("hook claude", prompt.to_string()).stdout.contains("pdf-tools");
    assert!(suggests());

    let mut connect = world.command(&format!("connect -a {ALL} --url https://skills.example/team/ -y"));
    connect.env("PATH", Path::new(BINARY).parent().unwrap()).env("SKILLHOLD_TOKEN", "skh_secret");
    Run::of(&mut connect).exits(0).says("https://skills.example/team/mcp").says("SKILLHOLD_TOKEN");
    let headers = json!({ "Authorization": "Bearer ${SKILLHOLD_TOKEN}" });
    assert_eq!(
        json(&world, "project/.mcp.json")["mcpServers"]["skillhold"],
        json!({ "type": "http", "url": "https://skills.example/team/mcp", "headers": headers })
    );
    let files = format!("{:?}", world.tree("project"));
    assert!(files.matches("skills.example").count() == 6 && !files.contains("skh_secret") && !suggests());
    run(&world, &format!("connect -a {ALL} --url https://skills.example/team/mcp")).exits(0).says("Nothing to do");

    run(&world, &format!("connect -a {ALL} -y")).exits(0);
    assert_eq!(world.tree("project"), local);
    run(&world, "connect -a claude codex --url http://skills.example -y").exits(0).says("unencrypted");
    run(&world, "disconnect -y").exits(0);
    assert_eq!(world.tree("project"), bare);
    for url in ["skills.example", "https://u:skh_secret@skills.example", "https://skills.example/#token=skh_secret"] {
        assert!(!run(&world, &format!("connect -a claude --url {url} -y")).exits(2).stderr.contains("skh_secret"));
    }
}

#[test]
fn the_guard_is_switched_by_connecting_again_in_every_host() {
    for (flag, top, with_hooks) in [("", "project", 5), ("-g", "home", 6)] {
        let world = World::new();
        let files = || {
            let mut tree = world.tree(top);
            tree.retain(|path, node| *node != Node::Folder && !path.starts_with(".local"));
            tree
        };
        let connect = |more: &str| run(&world, &format!("connect {flag} -a {ALL} -y {more}")).exits(0);
        assert!(!connect("").stdout.contains("outside the sandbox"));
        let guarded = files();
        connect("--no-guard").says("outside the sandbox").says("hook claude-code --yes`");
        let unguarded = files();
        let changed = Vec::from_iter(unguarded.keys().filter(|path| guarded[*path] != unguarded[*path]));
        assert_eq!(changed.len(), with_hooks, "{changed:?}");
        assert!(changed.iter().all(|path| world.read(&format!("{top}/{path}")).contains("--yes")));
        connect("--no-guard").says("Nothing to do");

        connect("");
        assert_eq!(files(), guarded);
        for before in [&unguarded, &guarded] {
            run(&world, &format!("undo {flag} -y")).exits(0);
            assert_eq!(files(), *before);
        }
        connect("--no-guard");
        assert!(!run(&world, &format!("disconnect {flag} -y")).exits(0).stdout.contains("alone"));
        assert!(files().is_empty());
    }
}

#[test]
fn a_guard_that_the_other_scope_keeps_on_is_named() {
    let world = World::new();
    run(&world, &format!("connect -g -a {ALL} -y")).exits(0);
    let overruled = |words: &str| run(&world, words).exits(0).stdout.matches("keep the guard on").count();
    assert_eq!(overruled(&format!("connect -a {ALL} --no-guard -y")), 6);
    run(&world, "connect -a codex --no-guard").exits(0).says("connect -g -a codex --no-guard");
    assert_eq!(overruled(&format!("connect -g -a {ALL} --no-guard -y")), 0);
    assert_eq!(overruled(&format!("connect -a {ALL} --no-guard -y")), 0);
    run(&world, "connect -a claude -y").exits(0);
    assert_eq!(overruled(&format!("connect -g -a {ALL} --no-guard -y")), 1);
    run(&world, "connect --git --no-guard").exits(2).says("cannot be used with");
}

#[test]
fn a_broken_manifest_does_not_keep_a_host_connected() {
    let world = World::new();
    world.run("connect -a claude -y").exits(0);
    world.write("project/skillhold.toml", "[skills");
    world.run("disconnect -y").exits(0);
    assert!(!world.exists("project/.mcp.json"));
}

#[test]
fn with_no_host_named_it_takes_those_that_the_skills_have() {
    let world = World::with_kit(&["a", "b"]);
    world.run("add ../kit -s a -y").exits(0);
    world.run("connect -y").exits(2).says("-a claude");
    world.run("add ../kit -s b -a codex -y").exits(0);
    world.run("connect -y").exits(0).says("Codex");
}

#[test]
fn the_manifests_hosts_do_not_hide_those_of_a_skill_and_verify_says_which_lack_the_router() {
    let world = World::with_kit(&["a", "b"]);
    world.write("project/skillhold.toml", "hosts = [\"claude\", \"universal\"]\n");
    world.write("home/.gemini/settings.json", "{}");
    world.run("add ../kit -s a --routed -y").exits(0);
    world.run("add ../kit -s b --routed -a cursor -y").exits(0);
    world.run("connect -a claude -y").exits(0);
    world.run("verify").exits(0).says("The router is connected to Claude Code.").says("connect -a cursor");

    world.run("connect -y").exits(0).says("Connect Cursor").says("Connect Gemini CLI");
    assert!(!world.run("verify").exits(0).stdout.contains("connect -a"));
    world.run("remove find-a-skill-for-any-task").exits(2).says("`skillhold disconnect`");
}
