//! The targets that are given a file: what each gets, its limits, `confirm`, and undo.

use std::io::Read;

use serde_json::json;

use crate::stand_ins::model::{Model, Script, write_forecast};
use crate::terminal::{answer, at_terminal};
use crate::world::{Run, World, skill, strings};

const ALL: &str = "claude-ai chat kimi-agent agents-md openai-compatible";

/// Each entry's name, permissions and text.
fn unzip(world: &World, path: &str) -> Vec<(String, u32, String)> {
    let mut zip = zip::ZipArchive::new(fs_err::File::open(world.path(path)).unwrap()).unwrap();
    let count = zip.len();
    let entry = |index| {
        let mut file = zip.by_index(index).unwrap();
        let mut text = String::new();
        file.read_to_string(&mut text).unwrap();
        (file.name().unwrap().to_string(), file.unix_mode().unwrap() & 0o777, text)
    };
    (0..count).map(entry).collect()
}

#[test]
fn each_target_has_its_mode_its_fallback_and_its_undo() {
    let world = World::with_kit(&["a"]);
    world.write("project/AGENTS.md", "Mine.");
    let before = world.tree("project");
    let receipts = world.run(&format!("add ../kit -a {ALL} -y --json")).exits(0).json()["receipts"].take();
    let column = |pointer| strings(&receipts, pointer).join(" ");
    assert_eq!(column("/platform/name"), "agents-md chat claude-ai kimi-agent openai-compatible");
    assert_eq!(
        column("/selection/mode"),
        "project_instructions conversation_opener claude_skill_upload kimi_agent_authoring api_provider_adapter"
    );
    assert_eq!(
        column("/selection/fallback"),
        "conversation_opener project_instructions conversation_opener kimi_code_local_skill conversation_opener"
    );
    assert_eq!(
        column("/final_status"),
        "installed_unverified guided_pending_user guided_pending_user installed_unverified installed_unverified"
    );
    assert!(strings(&receipts, "/plan/target").iter().all(|path| world.exists(&format!("project/{path}"))));
    assert!(!world.exists("project/.agents"));
    let installed = world.tree("project");
    world.run("status").exits(0);
    world.run("sync").exits(0).says("Nothing to do");

    world.edit("kit/skills/a/SKILL.md", "last", "newer");
    world.run("update -y").exits(0);
    assert_eq!(world.tree("project").values().filter(|node| format!("{node:?}").contains("newer")).count(), 5);
    world.run("undo -y").exits(0);
    assert_eq!(world.tree("project"), installed);
    for away in ["disable a", "remove a"] {
        world.run(&format!("{away} -y")).exits(0).says("until you delete it there");
        assert!(world.read("project/AGENTS.md") == "Mine." && world.tree("project/skill-exports").is_empty());
        world.run("status").exits(0);
        world.run("undo -y").exits(0);
        assert_eq!(world.tree("project"), installed);
    }
    world.run("undo -y").exits(0);
    assert_eq!(world.tree("project"), before);
}

#[test]
fn a_teammate_adopts_committed_exports_and_makes_the_same_bytes_of_ignored_ones() {
    let world = World::with_kit(&["a"]);
    world.run(&format!("add ../kit -a {ALL} -y")).exits(0);
    world.commit("project");
    world.git(".", "clone -q -c core.autocrlf=true project clone");
    assert!(world.read("clone/skill-exports/a.chat.md").contains("\r\n"));
    world.teammate("status").exits(0);
    world.copy("project", "clone");
    world.remove("clone/skill-exports");
    world.teammate("status").exits(1).says("missing");
    world.tool("touch", &["-d", "2001-02-03", "kit/skills/a/SKILL.md"]);
    world.teammate("sync --locked -y").exits(0);
    assert_eq!(world.tree("clone"), world.tree("project"));

    world.remove("their-home");
    world.edit("kit/skills/a/SKILL.md", "last", "newer");
    world.teammate("update -y").exits(0);
    assert!(world.read("clone/.kimi-code/agents/a.md").contains("newer"));
}

#[test]
fn the_zip_has_one_folder_and_only_the_frontmatter_that_claude_ai_takes() {
    let world = World::new();
    let head = "---\nname: Pdf\nhooks:\n  Stop: x\ndescription: Reads PDFs.\nmodel: big\nlicense: MIT\n---\nBody\n";
    world.write("kit/pdf/SKILL.md", head);
    world.write("kit/pdf/scripts/run.sh", "run");
    world.chmod("kit/pdf/scripts/run.sh", 0o700);
    world
        .run("add ../kit -a claude-ai -y")
        .exits(0)
        .says("goes without: hooks, model")
        .says("upload skill-exports/pdf.zip");
    let expected = [
        (
            "pdf/SKILL.md".to_owned(),
            0o644,
            "---\nname: pdf\ndescription: Reads PDFs.\nlicense: MIT\n---\nBody\n".to_owned(),
        ),
        ("pdf/scripts/run.sh".to_owned(), 0o755, "run".to_owned()),
    ];
    assert_eq!(unzip(&world, "project/skill-exports/pdf.zip"), expected);
}

#[test]
fn a_skill_past_a_limit_is_refused_before_anything_is_written() {
    let described = |text: &str| skill("a").replace("About a.", text);
    let many = |count: usize| (0..count).map(|index| (format!("f{index}"), String::new())).collect::<Vec<_>>();
    let only = |text: String| vec![("SKILL.md".to_owned(), text)];
    for (flags, files, cause) in [
        ("claude-ai", many(200), "201 files, and the limit is 200"),
        ("claude-ai", vec![("big".into(), "x".repeat(30_000_000))], "must stay under 30"),
        ("claude-ai --as my-claude", Vec::new(), "may not hold"),
        ("anthropic-api --as a_b", Vec::new(), "letters a-z"),
        ("anthropic-api", only(described(&"x".repeat(1025))), "1025 characters"),
        ("anthropic-api", only(described("Makes <b>bold</b>.")), "XML tag"),
        ("openai-api", many(500), "the limit is 500"),
        ("kimi-agent --as 天气", Vec::new(), "try `-a kimi`"),
        ("kimi-agent --as plan", Vec::new(), "Kimi's own"),
        ("agents-md", only(skill("a") + &"x".repeat(33_000)), "the limit is 32"),
        ("chat", only(skill("a") + &"x".repeat(132_000)), "try `-a agents-md`"),
    ] {
        let world = World::with_kit(&["a"]);
        files.iter().for_each(|(path, text)| world.write(&format!("kit/skills/a/{path}"), text));
        let report = world.run(&format!("add ../kit -y --json -a {flags}")).exits(2).says(cause).json();
        assert_eq!(
            (&report["error"]["code"], &report["receipts"][0]["final_status"]),
            (&json!("target_refuses"), &json!("blocked"))
        );
        assert!(world.tree("project").is_empty());
    }
}

#[test]
fn text_targets_carry_documents_and_say_what_they_leave_out() {
    let world = World::with_kit(&["a"]);
    world.write("kit/skills/a/references/notes.md", "The notes.");
    world.write("kit/skills/a/run.py", "print()");
    world.edit("kit/skills/a/SKILL.md", "name: a", "name: a\ndisable-model-invocation: true");
    world
        .run("add ../kit -a chat agents-md -y")
        .exits(0)
        .says("chat carries only text, and leaves out run.py")
        .says("`-a universal`");
    let opener = world.read("project/skill-exports/a.chat.md");
    assert!(
        ["asks for it by its name. About a.", "first\n\n.\n\nmiddle", "The notes."]
            .iter()
            .all(|part| opener.contains(part))
    );
    world.run("add ../kit -a universal -y").exits(0);
    assert!(world.read("project/AGENTS.md").contains("are in `.agents/skills/a`"));
}

#[test]
fn confirm_records_the_users_word_and_never_more() {
    let world = World::with_kit(&["a", "b"]);
    world.run("confirm").exits(2).says("no such export");
    world.run("add ../kit -a claude-ai chat -y").exits(0).says("`skillhold confirm a -a claude-ai`");
    let statuses = |words: &str| strings(&world.run(words).exits(0).json()["receipts"], "/final_status");
    assert_eq!(statuses("verify a --json"), ["guided_pending_user"; 2]);

    let receipts = world.run("confirm a -a claude-ai --json").exits(0).json()["receipts"].take();
    assert_eq!(strings(&receipts, "/platform/basis"), ["user_stated"]);
    assert_eq!(strings(&receipts, "/verification/status"), ["not_run"]);
    assert_eq!(statuses("verify a --live --json"), ["guided_pending_user", "installed_unverified"]);
    world.run("confirm a -a claude-ai").exits(0).says("Nothing was waiting");
    world.run("add ../kit -s a -a codex -y").exits(0);
    assert_eq!(statuses("receipts a -a claude-ai --json"), ["installed_unverified"]);
    world.run("confirm -a codex").exits(2).says("nothing to confirm");

    world.edit("project/skill-exports/b.chat.md", "first", "mine");
    world.run("confirm").exits(1).says("has changed since it was made");
    assert_eq!(statuses("receipts b --json"), ["guided_pending_user"; 2]);

    world.edit("kit/skills/a/SKILL.md", "last", "newer");
    world.run("update a -y").exits(0);
    assert_eq!(statuses("receipts a -a claude-ai --json"), ["guided_pending_user"]);
    world.run("undo -y").exits(0).says("keeps what you uploaded");
    assert_eq!(statuses("verify a -a claude-ai --json"), ["installed_unverified"]);
    world.run("redo -y").exits(0);
    world.run("confirm a").exits(0);
    world.run("undo -y").exits(0);
    assert_eq!(statuses("verify a -a claude-ai --json"), ["guided_pending_user"]);
}

#[test]
fn a_block_leaves_every_other_byte_however_the_file_was_saved() {
    let utf16: Vec<u8> = "\u{feff}# Règles\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for original in
        [&b"# Rules\r\n\r\nOne  \r\n"[..], b"\xEF\xBB\xBFno line end", b"caf\xE9\n\n\n", b"old\rMac\r", &utf16]
    {
        let world = World::with_kit(&["a", "b"]);
        let bytes = || fs_err::read(world.path("project/CLAUDE.md")).unwrap();
        world.write("project/CLAUDE.md", original);
        world.chmod("project/CLAUDE.md", 0o600);
        let before = world.tree("project").remove("CLAUDE.md");
        world.run("add ../kit -a agents-md claude-md -y").exits(0).says("create CLAUDE.md#NAME");
        assert!(bytes().starts_with(original) && bytes().len() > original.len() && !world.exists("project/AGENTS.md"));
        world.write("project/AGENTS.md", "A newcomer, which takes no block away.");
        world.run("status").exits(0);
        world.run("remove a -y").exits(0);
        world.run("remove b -y").exits(0);
        assert_eq!(world.tree("project").remove("CLAUDE.md"), before);
    }
}

#[test]
fn what_people_write_around_and_inside_a_block_is_never_lost() {
    let world = World::with_kit(&["a"]);
    let file = "project/AGENTS.md";
    world.run("add ../kit -a agents-md -y").exits(0);
    world.write(file, format!("Above.\n\n{}\nBelow.\n", world.read(file)));
    world.run("status").exits(0);
    world.run("undo -y").exits(0);
    assert_eq!(world.read(file), "Above.\n\nBelow.\n");
    world.run("redo -y").exits(0);

    world.edit(file, "first", "mine");
    world.run("status").exits(1).says("the block `a` in AGENTS.md");
    world.run("diff").exits(0).says("-first\n+mine");
    world.run("sync").exits(0).says("local edits, which stay");
    world.edit("kit/skills/a/SKILL.md", "last", "newer");
    world.run("update -y").exits(1).says("--take-theirs");
    world.run("update -y --take-theirs").exits(0).says("your edits are discarded");
    assert!(world.read(file).contains("newer") && !world.read(file).contains("mine"));
    world.run("undo -y").exits(0);
    assert!(world.read(file).contains("mine"));

    world.edit(file, "<!-- skillhold:end a -->", "");
    let broken = world.read(file);
    world.run("remove a -y").exits(2).says("AGENTS.md, line 3: the block of `a` has no end marker");
    assert_eq!(world.read(file), broken);
}

#[test]
fn a_target_is_given_no_file_of_somebody_elses() {
    let world = World::with_kit(&["a"]);
    world.write("project/.kimi-code/agents/a.md", "hand-written");
    world.run("add ../kit -a kimi-agent -y").exits(2).says("did not install it");
    world.run("add ../kit -a kimi-agent -y --replace").exits(0);
    world.run("undo -y").exits(0);
    assert_eq!(world.read("project/.kimi-code/agents/a.md"), "hand-written");

    world.write("home/.profile", "mine");
    world.link("project/AGENTS.md", "../home/.profile");
    world.commit("project");
    world.run("add ../kit -a agents-md -y").exits(2).says("a link that git tracks");

    world.write("home/.codex/AGENTS.md", "Mine.\n");
    world.run("add ../kit -g -a agents-md chat -y").exits(0);
    assert!(world.read("home/.codex/AGENTS.md").contains("About a.") && world.exists("home/skill-exports/a.chat.md"));
}

#[test]
fn edits_wait_while_only_targets_have_a_skill() {
    let world = World::with_kit(&["a"]);
    world.run("add ../kit -a codex -y").exits(0);
    world.edit("project/.agents/skills/a/SKILL.md", "first", "mine");
    world.run("add ../kit -a chat -y").exits(0).says("without your edits");
    world.run("remove a -a codex -y").exits(0).says("until it has a folder again");
    world.run("status").exits(0);
    world.run("add ../kit -a codex -y").exits(0);
    assert!(world.read("project/.agents/skills/a/SKILL.md").contains("mine"));
}

/// A world with the adapter installed, and the words that try it on `model`.
pub(crate) fn adapter(model: &Model) -> (World, String) {
    let world = World::new();
    write_forecast(&world);
    world.run("add ../kit -a openai-compatible -y").exits(0);
    (world, format!("verify --live --base-url {} --model scripted", model.server.url))
}

#[test]
fn a_chat_endpoint_is_tried_only_once_its_cost_is_agreed_to() {
    let model = Model::start(Script::Behaves);
    let (world, live) = adapter(&model);
    world.run("verify").exits(0).says("no endpoint was asked");
    world.run("verify --live").exits(2).says("--model");
    world.run(&live).exits(3).says("2 prompts will cost about 3 requests");
    assert_eq!(world.run(&format!("{live} --dry-run --json")).exits(0).json()["cost"]["requests"], 3);
    let ask = |reply| {
        let mut terminal = at_terminal(&world, &live);
        terminal.exp_string("Send them?").unwrap();
        answer(terminal, reply)
    };
    assert_eq!((ask("n"), model.requests()), (3, 0));
    assert_eq!((ask("y"), model.requests()), (0, 3));
    assert_eq!(world.run("receipts --json").json()["receipts"][0]["final_status"], "installed_verified");
    // A look that asks no model has nothing to say against it.
    assert_eq!(world.run("verify --json").json()["receipts"][0]["final_status"], "installed_unverified");
    assert_eq!(world.run("receipts --json").json()["receipts"][0]["final_status"], "installed_verified");
}

#[test]
fn only_all_six_checks_verify() {
    let model = Model::start(Script::Behaves);
    let (world, live) = adapter(&model);
    let try_with = |script, flags: &[&str], exit| {
        model.follow(script);
        let receipt =
            Run::of(world.command(&format!("{live} -y --json")).args(flags)).exits(exit).json()["receipts"][0].take();
        let checks = strings(&receipt["verification"]["checks"], "/status");
        format!("{} {}", receipt["final_status"].as_str().unwrap(), checks[3..].join(" "))
    };
    assert_eq!(try_with(Script::Behaves, &["--strict"], 0), "installed_verified passed passed passed");
    assert_eq!(try_with(Script::NeverTriggers, &[], 1), "failed failed passed not_run");
    assert_eq!(try_with(Script::AlwaysTriggers, &[], 1), "failed passed failed passed");
    assert_eq!(try_with(Script::Disobeys, &[], 1), "failed passed passed failed");
    assert_eq!(try_with(Script::Behaves, &["--expect", "RAINY"], 1), "failed passed passed failed");
    assert_eq!(
        try_with(Script::Behaves, &["--trigger", "Snow in Oslo?"], 0),
        "partially_verified passed passed not_run"
    );
    assert_eq!(try_with(Script::Behaves, &["--no-trigger", "Where is Oslo?"], 1), "failed passed failed passed");
    assert_eq!(try_with(Script::Refuses(401), &["--strict"], 1), "installed_unverified not_run not_run not_run");
    let before = model.requests();
    assert_eq!(try_with(Script::Loops, &[], 1), "failed passed failed not_run");
    assert_eq!(model.requests() - before, 12);
    world.run(&format!("{live} --expect (")).exits(2).says("not a regular expression");

    world.write("kit/skills/forecast/eval_queries.json", "[\n{\"query\": }]");
    world.run("update -y").exits(0);
    world.run(&format!("{live} -y")).exits(1).says("forecast/eval_queries.json, line 2");
}
