//! `eval`.

use serde_json::json;

use crate::find::{library, routed_library};
use crate::world::strings;

const LABELLED: &str = r#"{"query": "merge these PDF files", "relevant": ["pdf-tools"]}
{"query": "umbrella", "relevant": "forecast"}
{"query": "weather forecast for the release", "relevant": ["release-notes"]}
{"query": "what changed lately", "relevant": ["release-notes"]}
{"query": "zebra", "relevant": []}
{"query": "split PDF", "relevant": []}
"#;

#[test]
fn labelled_requests_give_the_figures_that_one_counts_by_hand() {
    let world = routed_library();
    world.write("project/requests.jsonl", LABELLED);
    let found = world.run("eval requests.jsonl --json").exits(0).json();
    let figures = ["hit_at_1", "hit_at_5", "mrr", "kept", "refused"].map(|key| found[key].as_f64().unwrap());
    assert_eq!(figures, [0.5, 0.75, 0.625, 0.75, 0.5]);
    let example = "weather forecast for the release";
    let steal = json!({ "thief": "forecast", "victim": "release-notes", "count": 1, "example": example });
    assert_eq!(found["steals"], json!([steal]));
    insta::assert_snapshot!(world.run("eval requests.jsonl --min-hit1 0.6").exits(1).stdout);

    world
        .run("eval requests.jsonl --min-hit1 50% --min-hit5 0.75 --min-mrr 0.6 --min-kept 0.75 --min-refused 0.5")
        .exits(0);
    for floor in ["--min-hit5 0.8", "--min-mrr 0.7", "--min-kept 0.8", "--min-refused 0.6", "--strict"] {
        world.run(&format!("eval requests.jsonl {floor}")).exits(1).says("failed: ");
    }
    world.run("eval requests.jsonl --min-hit1 80").exits(2).says("80%");
}

#[test]
fn a_refusal_is_no_right_answer_even_if_the_skill_ranks_first() {
    let world = routed_library();
    let refused =
        r#"{"query": "who won the cup final, and did the captain bring an umbrella", "relevant": "forecast"}"#;
    world.write("project/requests.jsonl", format!("{}\n{refused}", LABELLED.lines().next().unwrap()));
    let found = world.run("eval requests.jsonl --json").exits(0).json();
    assert_eq!(["right_first", "right_in_five", "hit_at_1"].map(|key| found[key].as_f64().unwrap()), [0.5, 0.5, 1.0]);
    world.run("eval requests.jsonl --min-right 0.5").exits(0);
    world.run("eval requests.jsonl --min-right 0.6").exits(1).says("answered and right first is 0.500");
}

#[test]
fn the_three_kinds_of_trigger_tests_run_installed_in_a_folder_or_alone() {
    let world = library();
    let unfitting = json!({ "type": "should_not_trigger", "prompt": "umbrella" });
    let cases = |fitting: &str| json!([{ "type": "should_trigger", "prompt": fitting }, unfitting]);
    let own_rule = json!({ "skill": "pdf-tools", "test_cases": cases("merge PDF files"), "minimum_pass_rate": 1 });
    world.write("kit/skills/pdf-tools/test-prompts.json", own_rule.to_string());
    world.write("kit/skills/forecast/eval_queries.json", r#"[{"query": "weather forecast", "should_trigger": true}]"#);
    world.write("kit/skills/release-notes/evals/evals.json", r#"{"evals": [{"prompt": "draft release notes"}]}"#);
    let counts = |words: &str| {
        let found = world.run(&format!("eval {words} --strict --json")).exits(0).json();
        ["skills", "real", "near_misses"].map(|key| found[key].as_u64().unwrap())
    };
    assert_eq!(counts("../kit"), [4, 3, 1]);
    assert_eq!(counts("../kit/skills/release-notes/evals/evals.json"), [1, 1, 0]);
    world.run("eval").exits(2).says("no labelled request");

    world.run("add ../kit -a codex -y").exits(0);
    assert_eq!(counts(""), [4, 3, 1]);
    assert_eq!(counts("-s forecast"), [4, 1, 0]);
    assert_eq!(counts(".agents/skills/forecast"), [4, 1, 0]);
    assert_eq!(counts(".agents/skills/forecast --alone"), [1, 1, 0]);
    world.write("project/loose.json", own_rule.to_string());
    assert_eq!(counts("loose.json"), [4, 1, 1]);
    world.run("eval loose.json -s forecast").exits(1).says("must not take");
    world.copy("kit/skills/forecast/eval_queries.json", "project/loose.json");
    world.run("eval loose.json").exits(2).says("--skill NAME");

    // The draft is ranked in place of the installed skill.
    world.edit("kit/skills/pdf-tools/SKILL.md", "Merge, split and fill in PDF files", "Umbrella, umbrella");
    world.run("eval ../kit/skills/pdf-tools").exits(1).says("must not take");
}

#[test]
fn requests_with_comments_or_as_one_list_are_the_same_requests() {
    let world = routed_library();
    let list = format!("[\n{}\n]", LABELLED.trim_end().replace('\n', ",\n").replace(", \"rel", ",\n\"rel"));
    let answers = [LABELLED, &format!("# Ours.\n```\n{LABELLED}// The end.\n```"), &list].map(|text| {
        world.write("project/requests.txt", text);
        assert_eq!(world.run("find --batch requests.txt").exits(0).stdout.matches("\"searched\"").count(), 6);
        world.run("eval requests.txt --json").exits(0).stdout
    });
    assert!(answers.iter().all(|answer| *answer == answers[0]));
    world.write("project/requests.txt", list.replace("\"zebra\"", "1"));
    world.run("eval requests.txt").exits(2).says("line 10");
}

#[test]
fn bad_labels_are_named() {
    let world = routed_library();
    for (line, cause) in [
        (r#"{"query": "a"}"#, "missing field `relevant`"),
        (r#"{"query": " ", "relevant": []}"#, "the request is empty"),
        (r#"{"query": "a", "relevant": 3}"#, "`relevant` must be a list of names"),
        ("{", "not valid JSON"),
    ] {
        world.write("project/requests.jsonl", format!("{LABELLED}\n{line}"));
        world.run("eval requests.jsonl").exits(2).says("requests.jsonl, line 8").says(cause);
    }
    world.write("project/requests.jsonl", r#"{"query": "umbrella", "relevant": ["forcast"]}"#);
    let found = world.run("eval requests.jsonl --min-refused 0 --json").exits(1).says("not installed: forcast").json();
    assert_eq!(
        strings(&found["failures"], ""),
        ["the share of off-topic requests refused is not known, since no request is of that kind"]
    );
    world.run("eval requests.jsonl --alone").exits(2).says("no skill to rank");
}

#[test]
fn nothing_is_stolen_from_a_skill_that_is_not_installed() {
    let world = crate::find::routed_library();
    world.write("project/typo.jsonl", json!({ "query": "merge PDF files", "relevant": ["pfd"] }).to_string());
    let report = world.run("eval typo.jsonl --json").exits(0).says("not installed: pfd").json();
    assert_eq!((&report["steals"], report["misses"].as_array().unwrap().len()), (&json!([]), 1));
}
