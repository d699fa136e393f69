//! `find`, `show`, `index` and `hook`, with no model.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::serve::Session;
use crate::world::{Run, World, strings};

const CACHE: &str = "home/.cache/skillhold";

/// Four skills that are about different things, under `kit/skills`.
pub(crate) fn library() -> World {
    let world = World::new();
    for (name, frontmatter, body) in [
        ("pdf-tools", "Merge, split and fill in PDF files.", "Run scripts/merge.sh to join documents page by page."),
        ("forecast", "Tells the weather forecast for a city.\nkeywords: [umbrella]", "Answer with the code SUNNY-42."),
        ("release-notes", "Drafts release notes from the git history.", "Group the commits since the last tag."),
        ("菜谱", "根据现有食材推荐家常菜的做法。", "先问冰箱里有什么，再给出三道菜。"),
    ] {
        world.write(
            &format!("kit/skills/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: {frontmatter}\n---\n{body}\n"),
        );
    }
    world.write("kit/skills/pdf-tools/scripts/merge.sh", "#!/bin/sh\necho merged\n");
    world.chmod("kit/skills/pdf-tools/scripts/merge.sh", 0o755);
    world.write("kit/skills/pdf-tools/logo 1.png", b"\x89PNG\0\0\xff");
    world
}

pub(crate) fn routed_library() -> World {
    let world = library();
    world.run("add ../kit --routed -a claude -y").exits(0);
    world
}

fn find(world: &World, request: &str) -> Run {
    Run::of(world.command("find --json --").arg(request))
}

#[track_caller]
fn top(world: &World, request: &str) -> String {
    strings(&find(world, request).exits(0).json()["data"]["matches"], "/name").remove(0)
}

#[test]
fn a_typo_a_short_form_and_words_run_together_are_read_as_the_words_of_the_skills() {
    let world = library();
    world.write("kit/skills/sheets/SKILL.md", "---\nname: sheets\ndescription: Edits Excel spreadsheets.\n---\n");
    world.run("add ../kit --routed -a claude -y").exits(0);
    for (request, name) in [
        ("waether forcast", "forecast"),
        ("drafft the relaese notes", "release-notes"),
        ("waht is the wetaher", "forecast"),
        ("releasenotes", "release-notes"),
        ("edit budget.xlsx", "sheets"),
    ] {
        assert_eq!(top(&world, request), name, "{request}");
    }
    // Another word is no slip, though it is one letter away.
    find(&world, "leather").exits(1);
    find(&world, "sheeps").exits(1);
    world.run("remove forecast -y").exits(0);
    find(&world, "waether forcast").exits(1);
}

#[test]
fn the_hook_is_quiet_on_everyday_words_that_a_skill_has_in_its_name() {
    let world = library();
    world.write(
        "kit/skills/status-check/SKILL.md",
        "---\nname: status-check\ndescription: Check a vendor's status, then stop.\n---\n",
    );
    world.run("add ../kit --routed -a claude -y").exits(0);
    let hook = |prompt| world.run_with_input("hook opencode", json!({ "prompt": prompt }).to_string()).exits(0).stdout;
    assert_eq!(["stop", "check the status", "status"].map(hook), [""; 3]);
    assert!(["check the vendor's status", "status-check"].map(hook).iter().all(|said| said.contains("- status-check")));
    assert_eq!(top(&world, "status"), "status-check");
}

#[test]
fn an_ask_before_or_after_a_long_paste_is_found_at_the_terminal_and_by_the_hook() {
    let world = routed_library();
    let log = String::from_iter((0..400).map(|line| format!("12:00:{line} [pool{line}] GET /v1/shard{line} -> 200\n")));
    let ask = "please draft release notes from the git history";
    for prompt in [format!("{ask}\n{log}"), format!("{log}\n{ask}"), format!("{log}{ask}\n{log}")] {
        assert_eq!(top(&world, &prompt), "release-notes");
        world.run_with_input("hook opencode", json!({ "prompt": prompt }).to_string()).says("- release-notes: ");
    }
    find(&world, &log).exits(1);
}

#[test]
fn a_skill_is_found_by_its_name_description_keywords_or_body_in_either_language() {
    let world = routed_library();
    for (request, name) in [
        ("release-notes", "release-notes"),
        ("Please merge these two PDFs", "pdf-tools"),
        ("umbrella", "forecast"),
        ("Use the forecast skill, and then merge and split these PDF files", "forecast"),
        ("$release-notes for the weather forecast", "release-notes"),
        ("group the commits since our last tag", "release-notes"),
        ("推荐一道家常菜", "菜谱"),
        ("食材", "菜谱"),
    ] {
        assert_eq!(top(&world, request), name, "{request}");
    }
    world.run_with_input("find -", "merge\nPDF files\n").exits(0).says("sure of pdf-tools");
    insta::assert_snapshot!(world.run("find --explain merge the weather forecast files").exits(0).stdout);
}

#[test]
fn an_answer_names_its_source_and_what_it_lacked() {
    let world = library();
    let commit = world.commit("kit");
    world.run(&format!("add {} --routed -a claude -y", world.url("kit"))).exits(0);
    let digest = world.run("list --json").json()["skills"][0]["digest"].as_str().unwrap().to_owned();
    let answer = find(&world, "weather forecast").exits(0).json();
    let ids = json!(["forecast", format!("commit:{commit}"), format!("sha256:{digest}")]);
    assert_eq!(answer["provenance"], json!([{ "source": world.url("kit"), "ids": ids }]));
    assert_eq!(answer["confidence"]["basis"], "SINGLE_HOP");
    assert_eq!(answer["confidence"]["degradation"], json!(["model_missing"]));
    assert!(answer["confidence"]["value"].as_f64().unwrap() > 0.8);
}

#[test]
fn an_explanation_adds_up_to_the_score() {
    let world = routed_library();
    for request in ["merge PDF files from the git history", "pdf-tools"] {
        for one in world.run(&format!("find --json --explain {request}")).json()["data"]["matches"].as_array().unwrap()
        {
            let sum: f64 = one["explanation"].as_object().unwrap().values().filter_map(Value::as_f64).sum();
            assert!((sum - one["score"].as_f64().unwrap()).abs() < 0.001, "{one}");
        }
    }
}

#[test]
fn when_nothing_fits_it_says_so_and_gives_the_nearest() {
    let world = routed_library();
    let answer =
        find(&world, "Who ruled the Roman empire longest, and was that a record in its history?").exits(1).json();
    assert_eq!((&answer["status"], &answer["data"]["matches"]), (&json!("empty"), &json!([])));
    assert_eq!(strings(&answer["data"]["nearest"], "/name"), ["release-notes"]);
    assert_eq!(answer["confidence"]["basis"], "NO_MATCH");
    find(&world, "我的股票今天为什么跌了").exits(1);
    World::new().run("find pdf").exits(1).says("no skill is installed here");
}

#[test]
fn odd_requests_get_a_clear_answer() {
    let world = routed_library();
    for (request, code, words) in [
        ("", 2, "the request is empty"),
        (" \t\n", 2, "the request is empty"),
        ("?!… 🙂", 1, "no_words"),
        ("what is it", 1, "no_words"),
        (&"pdf ".repeat(16_385), 2, "64 KiB for a request"),
        (&"pdf ".repeat(16_384), 0, "pdf-tools"),
        (&"x".repeat(60_000), 1, "no_words"),
        (r#"-merge AND "PDF* (files^2 OR [ TO ]~ \"#, 0, "pdf-tools"),
    ] {
        let answer = find(&world, request).exits(code).says(words).json();
        assert_eq!(answer["status"], ["ok", "empty", "error"][code as usize]);
    }
    for words in
        ["find --json", "find pdf --json --limit 0", "--json show", "show nonesuch --json", "find --batch nonesuch"]
    {
        assert_eq!(world.run(words).exits(2).json()["status"], "error", "{words}");
    }
}

#[test]
fn a_batch_gets_one_envelope_a_line_whatever_the_lines_are() {
    let world = routed_library();
    let lines =
        "{\"query\": \"umbrella\", \"relevant\": []}\r\n\r\n{\"query\": \r\n{\"q\": 1}\r\n{\"query\": \"zebra\"}";
    world.write(
        "project/utf16.jsonl",
        Vec::from_iter(format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes)),
    );
    for run in
        [world.run("find --batch utf16.jsonl"), world.run_with_input("find --batch -", format!("\u{feff}{lines}"))]
    {
        let answers: Value = run.exits(0).stdout.lines().map(|line| line.parse::<Value>().unwrap()).collect();
        assert_eq!(strings(&answers, "/status"), ["ok", "error", "error", "empty"]);
        assert_eq!(answers[2]["data"]["error"]["line"], 4);
    }
}

#[test]
fn both_scopes_and_both_kinds_are_searched_and_the_project_wins_a_name() {
    let world = library();
    world.run("add ../kit -g --routed -s forecast pdf-tools -a claude -y").exits(0);
    world.edit("kit/skills/forecast/SKILL.md", "SUNNY", "CLOUDY");
    world.run("add ../kit -s forecast release-notes -a claude -y").exits(0);
    let answer = find(&world, "weather forecast, release notes, merge PDF files").json();
    let mut found: Vec<_> = answer["data"]["matches"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| format!("{} {} {}", one["name"], one["scope"], one["routed"]))
        .collect();
    found.sort();
    assert_eq!(
        found,
        [r#""forecast" "project" false"#, r#""pdf-tools" "user" true"#, r#""release-notes" "project" false"#]
    );
    world.run("show forecast").exits(0).says("CLOUDY");
    world.run("show forecast -g").exits(0).says("SUNNY");
}

#[test]
fn an_edit_in_a_folder_counts_at_once_and_a_broken_one_is_named() {
    let world = library();
    world.run("add ../kit -a codex -y").exits(0);
    let file = "project/.agents/skills/forecast/SKILL.md";
    find(&world, "barometer").exits(1);
    world.edit(file, "umbrella", "barometer");
    assert_eq!(top(&world, "barometer"), "forecast");

    world.edit(file, "keywords:", "disable-model-invocation: true\nkeywords:");
    find(&world, "forecast").exits(1);
    world.run("show forecast").exits(0);

    world.write(file, "no frontmatter");
    find(&world, "merge PDF files").exits(0).says("skills_unreadable");
    world.run("index").exits(1).says("forecast").says("3 skills indexed");
    let left_out = world.run("index --json").exits(1).json()["unreadable"][0].take();
    assert!(left_out["name"] == "forecast" && left_out["cause"].is_string(), "{left_out}");
    world.run("show forecast").exits(2).says("cannot be read");
}

#[test]
fn a_loaded_skill_has_real_files_that_are_not_the_stores() {
    let world = routed_library();
    let data = world.run("show pdf-tools --json").exits(0).json()["data"].take();
    assert_eq!(data["files"], json!(["logo 1.png", "scripts/merge.sh"]));
    let script = format!("{}/scripts/merge.sh", data["folder"].as_str().unwrap());
    assert!(script.contains(CACHE));
    assert_eq!(world.tool(&script, &[]), "merged");

    world.write(&script, "tampered");
    world.write(&format!("{script}.out"), "output");
    world.run(&format!("show pdf-tools {script}")).exits(0).says("echo merged").says("were moved to");
    assert_eq!((world.tool(&script, &[]), world.read(&format!("{script}.out"))), ("merged".into(), "output".into()));

    world.write("outside/merge.sh", "theirs");
    world.remove(script.trim_end_matches("/merge.sh"));
    world.link(script.trim_end_matches("/merge.sh"), world.path("outside"));
    world.run("show pdf-tools").exits(0);
    assert_eq!((world.tool(&script, &[]), world.read("outside/merge.sh")), ("merged".into(), "theirs".into()));

    let image = Run::of(world.command("show pdf-tools --json").arg("logo 1.png")).exits(0).json()["data"].take();
    assert!(image["content"].is_null());
    assert_eq!(fs_err::read(image["path"].as_str().unwrap()).unwrap(), b"\x89PNG\0\0\xff");
    assert_eq!(world.command("show pdf-tools").arg("LOGO 1.png").output().unwrap().stdout, b"\x89PNG\0\0\xff");
    world.run("show kit:pdf-tools scripts").exits(2).says("that folder has scripts/merge.sh");
    world.run("show pdf-tool").exits(2).says("did you mean `pdf-tools`?");

    world.run("remove pdf-tools -y").exits(0);
    world.run("gc -y").exits(0);
    assert!(!world.exists(&script));
}

#[test]
fn an_index_that_is_deleted_or_damaged_is_built_again() {
    let world = routed_library();
    let ranking = || find(&world, "merge the weather forecast files").exits(0).json()["data"].take();
    let sound = ranking();
    let files = || {
        world.tree(CACHE).into_keys().map(|path| format!("{CACHE}/{path}")).filter(|path| world.path(path).is_file())
    };
    let kinds: Vec<String> = files().map(|path| path.rsplit('.').next().unwrap().to_owned()).collect();
    assert!(kinds.len() > 5);
    let damages: [fn(Vec<u8>) -> Vec<u8>; 3] = [
        |_| Vec::new(),
        |bytes| bytes[..bytes.len() / 2].to_vec(),
        |mut bytes| {
            let end = bytes.len() / 2;
            bytes[..end].fill(0xff);
            bytes
        },
    ];
    for (kind, damage) in kinds.iter().flat_map(|kind| damages.iter().enumerate().map(move |damage| (kind, damage))) {
        files()
            .filter(|path| path.ends_with(kind))
            .for_each(|path| world.write(&path, damage.1(fs_err::read(world.path(&path)).unwrap())));
        // What was overwritten in place may give wrong answers until `index` checks it, but no crash.
        if damage.0 == 2 {
            assert_ne!(find(&world, "merge the weather forecast files").json()["status"], "error", "{kind}");
            world.run("index").exits(0);
        }
        assert_eq!(ranking(), sound, "{kind} {}", damage.0);
    }
    world.remove(CACHE);
    assert_eq!(ranking(), sound);

    world.remove(CACHE);
    world.write(CACHE, "a file where the cache should be");
    assert_eq!(ranking(), sound);
    world.run("show forecast").exits(0).says("SUNNY-42").says("cannot be put at a real path");
    world.run("index").exits(5);
}

#[test]
fn commands_that_find_no_index_at_the_same_moment_all_answer() {
    let world = routed_library();
    world.remove(CACHE);
    let start = |words: &str| world.command(words).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let running = ["find umbrella", "show pdf-tools", "index"].repeat(4).into_iter().map(start).collect::<Vec<_>>();
    for run in running.into_iter().map(|child| Run::from(child.wait_with_output().unwrap()).exits(0)) {
        assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    }
}

#[test]
fn a_link_from_a_clone_leads_the_router_nowhere() {
    let world = library();
    world.run("add ../kit -s forecast -a claude -y").exits(0);
    world.run("find umbrella").exits(0);
    world.copy("project/.claude/skills", "outside");
    world.remove("project/.claude/skills");
    world.link("project/.claude/skills", "../../outside");
    world.commit("project");
    world.run("find umbrella").exits(1);
    world.run("show forecast").exits(2);
}

#[test]
fn the_hook_speaks_each_hosts_language_and_only_when_it_is_sure() {
    let world = routed_library();
    let event = |prompt: Value| json!({ "prompt": prompt, "cwd": world.path("project") }).to_string();
    let hook = |host: &str, event: &str| world.run_with_input(&format!("hook {host}"), event).exits(0).stdout;
    let sure = event("Merge these PDF files".into());
    let text = hook("opencode", &sure).trim_end().to_owned();
    assert!(text.ends_with("load_skill tool:\n- pdf-tools: Merge, split and fill in PDF files."), "{text}");
    let nested = |event| json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } });
    for (host, reply) in [
        ("claude", nested("UserPromptSubmit")),
        ("codex", nested("UserPromptSubmit")),
        ("gemini", nested("BeforeAgent")),
        ("copilot", json!({ "additionalContext": text })),
    ] {
        assert_eq!(hook(host, &sure).parse::<Value>().unwrap(), reply);
    }
    assert_eq!(hook("kimi", &event(json!([{ "type": "text", "text": "Merge these PDF files" }]))).trim_end(), text);

    for quiet in [
        event("Why does this test fail?".into()),
        event("/merge PDF files".into()),
        "{}".into(),
        "{".into(),
        String::new(),
    ] {
        assert_eq!(hook("claude", &quiet), "", "{quiet}");
    }
    for words in ["nonesuch", "", "claude --nonesuch --json", "cursor"] {
        assert_eq!(hook(words, &sure), "", "{words}");
    }
    world.write("project/skillhold.lock", "<<<<<<<");
    assert_eq!(hook("claude", &sure), "");
}

#[test]
fn a_second_copy_of_a_skill_takes_nothing_from_the_confidence() {
    let world = routed_library();
    world.run("add ../kit -s pdf-tools --as pdf-tools-2 --routed -y").exits(0);
    let event = json!({ "prompt": "Merge these PDF files", "cwd": world.path("project") }).to_string();
    world.run_with_input("hook opencode", event).exits(0).says("- pdf-tools:").says("- pdf-tools-2:");

    let confidence = || find(&world, "Merge these PDF files").json()["confidence"]["value"].as_f64().unwrap();
    assert!(confidence() > 0.9);
    world.edit("kit/skills/pdf-tools/SKILL.md", "split and", "cut and");
    world.run("update pdf-tools-2 -y").exits(0);
    assert!(confidence() < 0.7);
}

#[test]
fn a_model_that_is_not_the_pinned_one_is_refused() {
    let world = routed_library();
    let repository = "Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9";
    world.write(&format!("hub/{repository}/tokenizer.json"), "{}");
    let hub = world.serve("hub");
    let fetch = |words: &str| {
        Run::of(world.command(&format!("model fetch {words}")).env("HF_ENDPOINT", format!("{}/", hub.url)))
    };
    fetch("french").exits(2).says("the models are english and multilingual");
    fetch("--offline").exits(5).says("--from FOLDER");
    fetch(&format!("--from ../hub/{repository}")).exits(2).says("its digest is 44136fa355b3");
    fetch("--from ../kit").exits(2).says("there is no tokenizer.json");
    assert!(hub.asked.lock().unwrap().is_empty());
    fetch("").exits(5).says("its digest is 44136fa355b3");
    assert_eq!(*hub.asked.lock().unwrap(), [format!("/{repository}/tokenizer.json")]);
    assert!(!world.exists(&format!("{CACHE}/models")));
}

/// The library, with twenty skills that match a request for merging better than `pdf-tools` and are denied.
fn library_behind_denied_skills() -> World {
    let world = routed_library();
    for name in (0..20).map(|number| format!("merger-{number}")) {
        let text = format!("---\nname: {name}\ndescription: Merge these PDF files.\n---\nMerge these PDF files.\n");
        world.write(&format!("banned/{name}/SKILL.md"), text);
    }
    world.run("add ../banned --routed -y").exits(0);
    assert!(top(&world, "Merge these PDF files").starts_with("merger-"));
    world.set_rules(&["update.skill.install deny source=~/../banned"]);
    world
}

#[test]
fn denied_skills_do_not_hide_the_next_at_the_terminal_over_mcp_or_in_the_hook() {
    let world = library_behind_denied_skills();
    let request = "Merge, split and fill in these PDF files";
    let found = world.run("find --limit 1 --json Merge these PDF files").exits(0).json();
    assert_eq!(strings(&found["data"]["matches"], "/name"), ["pdf-tools"]);
    assert_eq!(top(&world, &format!("use the merger-1 skill: {request}")), "pdf-tools");

    let found = Session::initialized(&world).call("find_skill", json!({ "request": "Merge these PDF files" }));
    assert_eq!(strings(&found["structuredContent"]["data"]["matches"], "/name"), ["pdf-tools"]);

    let event = json!({ "prompt": "Merge these PDF files" }).to_string();
    let hook = world.run_with_input("hook opencode", event).says("- pdf-tools:");
    assert!(!hook.stdout.contains("merger"));
}

#[test]
fn beside_a_draft_the_policy_still_judges_the_installed_skills() {
    let world = library_behind_denied_skills();
    world.write("draft/zebra/SKILL.md", crate::world::skill("zebra"));
    world.write("requests.jsonl", r#"{"query": "Merge these PDF files", "relevant": ["pdf-tools"]}"#);
    world.run("eval ../draft ../requests.jsonl --min-hit1 1").exits(0);
}
