//! Transcripts that are torn, strange or huge, and the text in them.

use jiff::Timestamp;
use serde_json::json;

use super::{TRANSCRIPTS, days_ago, loads};
use crate::evolve::{COAT, KEEP_TEXT, MAY_PROMOTE, alike};
use crate::find::routed_library;
use crate::permits::{POLICY, rule};
use crate::world::{World, strings};

#[test]
fn torn_unknown_and_huge_lines_are_skipped_and_the_rest_is_read() {
    let world = World::installed(&["a", "b", "c", "quoted"]);
    world.set_rules(&[KEEP_TEXT]);
    let turn = |prompt: &str, skill| world.turn("project", Timestamp::now(), prompt, &[skill]);
    let quoted = json!([{ "type": "tool_result", "tool_use_id": "1", "content": turn("Quoted text", "quoted") }]);
    let lines = [
        turn("Merge these scans", "a").into_bytes(),
        b"{\"type\":\"novel\",\"skill\":[]}\n\nnot JSON\n\xff\xfe\"type\":\"user\"\n".into(),
        format!("{}\n", json!({ "type": "user", "message": { "content": quoted } })).into(),
        format!("{{\"type\":\"user\",\"deep\":{}\n", "[".repeat(100_000)).into(),
        world.turn("project", Timestamp::now(), "This is not what b was loaded for", &[]).into(),
        turn(&"image ".repeat(500_000), "b").into(),
        turn("Split these scans", "c").into(),
        turn("This one was being written", "quoted")[..60].into(),
        br#""type":"user""#.into(),
    ];
    world.write(&format!("{TRANSCRIPTS}/1.jsonl"), lines.concat());
    world.write(&format!("{TRANSCRIPTS}/empty.jsonl"), "");
    world.tool("mkfifo", &[&format!("{TRANSCRIPTS}/pipe.jsonl")]);

    let report = world.import_usage("");
    assert_eq!(loads(&report), ["a", "b", "c"].map(|name| (name.to_owned(), 1)).into());
    assert_eq!([&report["transcripts"][0]["files"], &report["transcripts"][0]["skipped_lines"]], [2, 4]);
    assert_eq!(world.kept_requests(), ["Merge these scans", "Split these scans"]);
}

#[test]
fn reading_or_running_a_skills_file_is_a_use_and_listing_or_writing_one_is_not() {
    let world = World::installed(&["read", "run", "spaced", "wrapped", "listed", "written"]);
    let shell = |line: &str| json!({ "type": "tool_use", "name": "Bash", "input": { "command": line } });
    let file = |tool, path| json!({ "type": "tool_use", "name": tool, "input": { "file_path": path } });
    let calls = json!([
        { "type": "text", "text": "See .claude/skills/listed/SKILL.md" },
        file("Read", "/gone/.claude/skills/read/SKILL.md"),
        file("Write", ".claude/skills/written/SKILL.md"),
        shell("python3 ~/.claude/skills/run/scripts/go.py && ls .claude/skills/listed/SKILL.md"),
        shell("cat 'my skills/spaced/SKILL.md'"),
        shell("bash -lc 'ls .claude/skills/listed/; cat .claude/skills/wrapped/SKILL.md'"),
    ]);
    let cwd = world.path("project");
    let line =
        json!({ "type": "assistant", "timestamp": Timestamp::now(), "cwd": cwd, "message": { "content": calls } });
    world.write(&format!("{TRANSCRIPTS}/1.jsonl"), line.to_string());
    assert_eq!(Vec::from_iter(loads(&world.import_usage("")).into_keys()), ["read", "run", "spaced", "wrapped"]);
}

#[test]
fn a_transcript_that_cannot_be_read_is_named_and_the_others_count() {
    let world = World::installed(&["a"]);
    world.sessions("project", 1, &["a"]);
    world.write("home/.codex/sessions/rollout.jsonl.zst", b"\x28\xb5\x2f\xfd cut off");
    world.write("home/.local/share/opencode/opencode.db", "x".repeat(9000));
    let before = world.tree("home/.local/share/opencode");
    let report = world.run("usage --import --json").exits(1).says("opencode.db").json();
    assert_eq!(
        strings(&report["unreadable"], "/file"),
        ["~/.codex/sessions/rollout.jsonl.zst", "~/.local/share/opencode/opencode.db"]
    );
    assert_eq!((loads(&report)["a"], world.tree("home/.local/share/opencode")), (1, before));
}

#[test]
fn the_text_of_a_prompt_is_kept_only_under_the_rule_and_only_if_one_load_followed() {
    let world = World::with_kit(&["a", "b"]);
    world.run("add ../kit -g -a claude -y").exits(0);
    world.write("secret/skillhold.policy.toml", rule("telemetry.usage.record deny"));
    for (folder, days, prompt, skills) in [
        ("project", 1, "Merge the Zanzibar scans, password: hunter2hunter2", &["a"][..]),
        ("project", 40, "Zanzibar, before the window", &["a"]),
        ("secret", 2, "Zanzibar, in a project that forbids it", &["a"]),
        ("project", 3, "Zanzibar, with no load", &[]),
        ("project", 4, "Zanzibar, with two loads", &["a", "b"]),
        ("project", 5, "/a Zanzibar, by its name", &[]),
        ("project", 6, "yes", &["a"]),
    ] {
        world.session(folder, days_ago(days), prompt, skills);
    }
    let searched = world.turn("project", days_ago(7), "Zanzibar, by what the router found", &["words", "a"]);
    world.write(&format!("{TRANSCRIPTS}/searched.jsonl"), searched.replacen("Skill", "mcp__skillhold__find_skill", 1));
    world.import_usage("");
    assert!(!world.stores("Zanzibar"));

    world.set_rules(&[KEEP_TEXT]);
    assert_eq!(world.import_usage("--dry-run")["new_requests"], 0);
    world.run("usage --import").exits(0).says("Kept 1 prompt");
    assert_eq!((world.import_usage("")["new_requests"].take(), world.events().len()), (json!(0), 2));
    assert!(world.kept_requests()[0].starts_with("Merge the Zanzibar scans") && !world.stores("hunter2"));
    world.run("usage --forget").exits(0);
    assert!(!world.stores("Zanzibar"));

    world.write(POLICY, "[[rule");
    assert_ne!(world.run("usage --import").says("policy.toml").code, Some(0));
}

#[test]
fn imported_prompts_teach_the_router_unless_it_would_have_suggested_the_skill_itself() {
    let world = routed_library();
    world.set_rules(&[KEEP_TEXT, MAY_PROMOTE]);
    let import = |start, skill| {
        alike(start, 30).for_each(|prompt| world.session("project", days_ago(1), &prompt, &[skill]));
        assert_eq!(world.import_usage("")["new_requests"], 30);
    };
    import("merge and split the PDF files of", "pdf-tools");
    world.run("evolve step").exits(0).says("nothing new to propose");
    import(COAT, "forecast");
    world.evolve("step");
    assert_eq!(world.first("do I need a coat in Lima"), "forecast");
}

#[test]
fn spaces_in_a_record_change_nothing_and_an_unknown_format_gets_a_warning() {
    let world = World::installed(&["a"]);
    let warning = "no prompt or load was recognised in 1 transcript of Claude Code";
    world.write(&format!("{TRANSCRIPTS}/1.jsonl"), "{\"kind\": \"novel\"}\n");
    world.run("usage --import").exits(0).says(warning);

    let turn = world.turn("project", Timestamp::now(), "Merge these scans", &["a"]);
    world.write(&format!("{TRANSCRIPTS}/1.jsonl"), turn.replace("\":", "\" :\t ").replace(",\"", ", \""));
    let run = world.run("usage --import --json").exits(0);
    assert_eq!((loads(&run.json())["a"], &run.json()["sessions"]), (1, &json!(1)));
    assert!(!run.stderr.contains(warning));
}
