use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::error::Code;

const BODY: &str = "\n# Steps\n\nDo it.\n\n---\n\nname: not frontmatter\n";

fn file(frontmatter: &str) -> String {
    format!("---\n{frontmatter}\n---\n{BODY}")
}

fn refusal(text: &str) -> Error {
    SkillFile::parse(text.as_bytes()).unwrap_err()
}

/// Parses `text`, and checks that its repaired form says the same and needs no more repair.
fn repaired(text: &str) -> SkillFile {
    let first = SkillFile::parse(text.as_bytes()).unwrap_or_else(|e| panic!("{e}\n{text}"));
    let output = first.repaired().unwrap_or_else(|| panic!("not repaired:\n{text}"));
    let second = SkillFile::parse(output.as_bytes()).unwrap();
    assert_eq!(second.repairs, [], "{output}");
    assert_eq!((&first.name, &first.description), (&second.name, &second.description));
    assert_eq!(first.body, second.body);
    first
}

#[test]
fn sound_files_are_left_alone() {
    for (frontmatter, description) in [
        ("name: a\ndescription: Plain.", "Plain."),
        ("name: a\ndescription: Plain. # a comment", "Plain."),
        ("name: a\ndescription: For C# at https://x.test/#top", "For C# at https://x.test/#top"),
        ("name: a\ndescription: \"Use when: x\"", "Use when: x"),
        ("name: a\ndescription: >-\n  Folded\n  text", "Folded text"),
        ("name: a\ndescription: |\n  One\n  ---\n  \tTwo", "One\n---\n\tTwo"),
        ("name: a\ndescription: &d Shared\nsummary: *d", "Shared"),
        ("summary: &d Shared\ndescription: *d", "Shared"),
        ("name: a\ndescription: x\ntools: [a, b]\ntags:\n- one\nmetadata: {n: 1}", "x"),
        ("{\"name\": \"a\", \"description\": \"JSON\"}", "JSON"),
    ] {
        for text in [file(frontmatter), file(frontmatter).replace('\n', "\r\n")] {
            let skill = SkillFile::parse(text.as_bytes()).unwrap();
            assert_eq!(skill.description, description);
            assert_eq!(skill.repaired(), None, "{text}");
        }
    }
}

#[test]
fn a_value_meant_as_text_is_read_as_that_text() {
    for value in [
        "Plans a bed. Use when: asked.",
        "Ends with a colon:",
        "Fixes ticket #12 quickly",
        "Counts the # of words",
        "#1 tool for tables",
        "[beta] Sorts mail",
        "[beta]",
        "{name} is filled in",
        "{{name}}",
        "*Bold* claims",
        "**Bold** claims",
        "&more of the same",
        "!important notes",
        "@team alerts",
        "`git` helper",
        "% of total",
        "> quoted advice",
        "| a | b |",
        "- a dash first",
        "? what now",
        "\"Quoted\" then more",
        "\"a\" or \"b\"",
        "true",
        "No",
        "null",
        "2048",
        "1.10",
        "2026-01-31",
        "a\ttab",
        "an \u{1b}[31m escape",
        "Reads C:\\Users\\me: all of it",
    ] {
        let text = file(&format!("name: a\ndescription: {value}\nlicense: MIT"));
        for (text, body) in [(text.replace('\n', "\r\n"), BODY.replace('\n', "\r\n")), (text, BODY.into())] {
            let skill = repaired(&text);
            assert_eq!(skill.description, value);
            assert_eq!(skill.body, body);
            assert!(skill.repaired().unwrap().contains("\nlicense: MIT"));
        }
    }
}

#[test]
fn broken_quotes_and_continuations_keep_their_words() {
    for (value, description) in [
        ("\"Say \"hi\" twice\"", "Say \"hi\" twice"),
        ("'It's late'", "It's late"),
        ("'tis the season", "'tis the season"),
        ("Fixes ticket\n  #12 and others", "Fixes ticket #12 and others"),
        (
            "See: <example>\nuser: hi\n</example>\n\n<example>\nuser: yo\n</example>",
            "See: <example> user: hi </example>\n<example> user: yo </example>",
        ),
        ("\"Never closed", "Never closed"),
        ("\"Reads C:\\Users\\me\"", "Reads C:\\Users\\me"),
        ("Wrapped by an\neditor at the margin", "Wrapped by an editor at the margin"),
        ("First line.\n  Use when: asked", "First line. Use when: asked"),
        ("\n  Use when: asked", "Use when: asked"),
        (">\nNot indented\nat all", "Not indented at all"),
        ("|\nOne\nTwo", "One\nTwo"),
        (">\n\tIndented by a tab", "Indented by a tab"),
    ] {
        let skill = repaired(&file(&format!("description: {value}\nname: a")));
        assert_eq!((skill.description.as_str(), skill.name.as_deref()), (description, Some("a")));
    }
}

#[test]
fn layouts_that_editors_and_people_produce_read_like_the_clean_one() {
    for head in [
        "\u{feff}---\nname: a\ndescription: b\n---\n",
        "\n\n---\nname: a\ndescription: b\n---\n",
        "<!-- made\n by hand -->\n---\nname: a\ndescription: b\n---\n",
        "# Title\n\n---\nname: a\ndescription: b\n---\n",
        "```markdown\n---\nname: a\ndescription: b\n---\n",
        "\u{200b}---\nname: a\ndescription: b\n---\n",
        "--- \nname: a\ndescription: b\n---\t\n",
        "-----\nname: a\ndescription: b\n-----\n",
        "—\nname: a\ndescription: b\n—\n",
        "---yaml\nname: a\ndescription: b\n...\n",
        "name: a\ndescription: b\n---\n",
        "---\nname: a\ndescription: b\n ---\n",
        "  ---\n  name: a\n  description: b\n  ---\n",
        "---\n  \tname: a\n  \tdescription: b\n---\n",
        "---\n  name: a\n  <!-- to do -->\n  description: b\n---\n",
        "---\n  name: a\n  description: b\n  metadata:\n  \tauthor: me\n---\n",
        "---\n name: a\ndescription: b\n---\n",
        "---\nname: a\n description: b\n---\n",
        "---\nName: a\nDESCRIPTION: b\n---\n",
        "---\nname:a\ndescription:b\n---\n",
        "---\nname：a\ndescription：b\n---\n",
        "---\nname:\u{a0}a\ndescription:\tb\n---\n",
        "---\nname: a\t\ndescription: b\n---\n",
        "---\r\r\nname: a\r\r\ndescription: b\r\r\n---\r\r\n",
        "---\nname: a\n<!-- to do -->\ndescription: b\n---\n",
        "---\nname: a\ndescription: b\nargument-hint: !command\n---\n",
        "---\nname: a\ndescription: b\nmetadata:\n  note: a\ttab\n---\n",
        "---\nname: a\nname: a\ndescription: b\n---\n",
        "---\nname: a\ndescription: b\norigin: x\norigin: y\n---\n",
        "---\nname: a\ndescription: b\nmetadata:\n\tauthor: me\n---\n",
        "---\nname: a\ndescription: b\nargument-hint: [file] [line]\n---\n",
    ] {
        let skill = repaired(&format!("{head}{BODY}"));
        assert_eq!((skill.name.as_deref(), skill.description.as_str()), (Some("a"), "b"), "{head}");
        assert_eq!(skill.body, BODY);
    }
    assert_eq!(repaired(&file("name: a\ndescription: b").replace('\n', "\r")).body, BODY);
}

#[test]
fn a_repair_touches_only_the_faulty_entry() {
    let text = "<!-- note -->\n---\n# why\nname: a\ndescription: b\nmetadata:\n  version: 1.10\n  \
                note: one: two\n  globs:\n    - *.rs\n    - ok\nx-own: [1, 2]\n---\nBody";
    let skill = repaired(text);
    assert_eq!(skill.version.as_deref(), Some("1.10"));
    assert_eq!(
        skill.repaired().unwrap(),
        "---\n# why\nname: a\ndescription: b\nmetadata:\n  version: 1.10\n  note: \"one: two\"\n  \
         globs:\n    - \"*.rs\"\n    - ok\nx-own: [1, 2]\n# <!-- note -->\n---\nBody"
    );
}

#[test]
fn a_repair_keeps_the_shape_of_nested_lists_and_maps() {
    let hooks = |matcher: &str, command: &str| {
        let hook = format!("    - matcher: {matcher}\n      hooks:\n      - type: command\n        command: {command}");
        file(&format!("name: a\ndescription: b\nhooks:\n  PreToolUse:\n{hook}\n    - matcher: Read"))
    };
    let repaired = repaired(&hooks("*", r#""$DIR"/check.sh"#)).repaired().unwrap();
    assert_eq!(repaired, hooks(r#""*""#, r#""\"$DIR\"/check.sh""#));
}

#[test]
fn a_badly_typed_key_is_never_swallowed_by_the_value_above_it() {
    for (typed, meant) in [
        ("disable-model-invocation:true", "disable-model-invocation: true"),
        (" disable-model-invocation: true", "disable-model-invocation: true"),
        ("allowed-tools:Read, Grep", "allowed-tools: Read, Grep"),
        ("  license: MIT", "license: MIT"),
    ] {
        let with = |line| file(&format!("name: a\ndescription: b\n{line}"));
        assert_eq!(repaired(&with(typed)).repaired().unwrap(), with(meant));
    }
}

#[test]
fn a_comment_that_may_be_prose_is_noticed() {
    let noticed =
        |value| SkillFile::parse(file(&format!("description: {value}")).as_bytes()).unwrap().description_has_comment();
    assert!(noticed("Use # for headings"));
    assert!(!noticed("A whole sentence. # a comment") && !noticed("'Use # for headings'"));
}

#[test]
fn the_name_is_set_only_when_it_must_be() {
    let named = |frontmatter: &str, name: &str| {
        let mut skill = SkillFile::parse(file(frontmatter).as_bytes()).unwrap();
        skill.set_name(&name.parse().unwrap()).unwrap();
        skill.repaired()
    };
    assert_eq!(named("name: T_Upper\ndescription: b", "t_upper"), None);
    assert_eq!(named("description: b", "a"), Some(file("name: a\ndescription: b")));
    assert_eq!(named(" #1 note\ndescription: b", "a"), Some(file("name: \"a\"\n #1 note\ndescription: b")));
    assert_eq!(named("name: x\nmy note: c\ndescription: b", "a"), Some(file("name: a\nmy note: c\ndescription: b")));
    assert_eq!(named("name:\ndescription: b", "a"), Some(file("name: a\ndescription: b")));
    assert_eq!(
        named("description: b\n\"name\": >\n  Old\n# kept", "2048"),
        Some(file("description: b\nname: \"2048\"\n# kept"))
    );
}

#[test]
fn a_name_is_never_set_inside_a_quotation() {
    let mut skill = SkillFile::parse(file("my note: 'one\nname: x\nend: two'\ndescription: b").as_bytes()).unwrap();
    assert_eq!(skill.name, None);
    assert!(skill.set_name(&"a".parse().unwrap()).unwrap_err().message.contains("`a` cannot be set"));
}

#[test]
fn a_name_or_description_outlives_the_entry_that_shared_it() {
    let read = |text: &str| SkillFile::parse(text.as_bytes()).unwrap();
    for frontmatter in [
        "description: &d shared\nname: *d",
        "name: &d shared\ndescription: *d",
        "name: a\ndescription: &d shared\nsummary: *d",
        "name: a\nsummary: &d shared\ndescription: *d",
        "name: a\nbase: &b {description: shared}\n<<: *b",
    ] {
        for name in ["a", "b"] {
            let mut skill = read(&file(frontmatter));
            let id = name.parse().unwrap();
            let upload = skill.for_upload(&id, Some(&["name", "description"])).unwrap();
            skill.set_name(&id).unwrap();
            for text in [upload, skill.text()] {
                let again = read(&text);
                assert_eq!((again.name.as_deref(), &*again.description), (Some(name), "shared"), "{text}");
                assert_eq!(again.repairs, [], "{text}");
            }
        }
    }
    let mut skill = read(&file("name: &n a\ndescription: b\nkeywords: [*n]"));
    let upload = skill.for_upload(&"a".parse().unwrap(), Some(&["name", "description"])).unwrap();
    assert_eq!(upload, file("name: \"a\"\ndescription: b"));
    // Nothing says whether the keyword should follow a new name.
    assert!(skill.set_name(&"b".parse().unwrap()).unwrap_err().message.contains("no anchor `n`"));
}

#[test]
fn what_cannot_be_known_is_refused_by_line() {
    for (text, line, cause) in [
        ("", 1, "no frontmatter"),
        ("# Notes\n\nProse.\n\n---\n\nMore.\n\n---\n", 1, "no frontmatter"),
        ("# How to\n\n```\n---\nname: a\ndescription: b\n---\n```\n", 1, "no frontmatter"),
        ("\n---\nname: a\ndescription: b\n\nBody\n", 2, "never closed"),
        ("---\nname: a\ndescription: b\n\n# Title\nBody\n\n---\nMore", 6, "not closed yet"),
        ("---\nname: a\ndescription: b\n\nBody\n\n---\nMore", 5, "not closed yet"),
        ("---\nname: a\n---\n", 2, "no `description`"),
        ("---\nname: a\ndescription:\n---\n", 2, "no `description`"),
        ("---\nname: a\n\u{1b}[32mdescription: b\n---\n", 3, "not of the form `key: value`"),
        ("---\nname: a\nstray words\ndescription: b\n---\n", 3, "not of the form `key: value`"),
        ("---\n# see: >\n ---\nname: a\ndescription: b\n---\n", 3, "would break the frontmatter"),
        ("---\nname: a\ndescription: b\n\"<<<<<<<\": c: d\n---\n", 4, "would break the frontmatter"),
        ("---\n---\n", 1, "no `description`"),
        ("---\nname: a\ndescription: b\nname: c\n---\n", 4, "differs from line 2"),
        ("---\nname: a\n<<<<<<< HEAD\ndescription: b\n---\n", 3, "conflict markers"),
        ("---\n  name: a\n  <<<<<<< HEAD\n  description: b\n---\n", 3, "conflict markers"),
    ] {
        let error = refusal(text);
        assert!(error.message.contains(cause), "{error} for {text:?}");
        assert_eq!(error.line, Some(line), "{text:?}");
    }
}

#[test]
fn bombs_are_refused_by_the_limit_they_pass() {
    let levels = (1..10).map(|n| format!("l{n}: &l{n} [{}]\n", format!("*l{}, ", n - 1).repeat(9)));
    let laughs = format!("l0: &l0 lol\n{}", levels.collect::<String>());
    for (frontmatter, limit) in [
        (laughs.clone(), "aliases"),
        (format!("broken: a: b\n{laughs}"), "aliases"),
        ("me: &me [*me]".into(), "aliases"),
        (format!("deep: {}{}", "[".repeat(100), "]".repeat(100)), "64 levels"),
        (format!("deep: {}{}", "[".repeat(50_000), "]".repeat(50_000)), "64 levels"),
        (format!("long: {}", "x".repeat(300_000)), "256 KiB of frontmatter"),
        (format!("long: {}", "x".repeat(3_000_000)), "2 MiB"),
    ] {
        let error = refusal(&file(&format!("name: a\ndescription: b\n{frontmatter}")));
        assert_eq!(error.code, Code::LimitExceeded, "{error}");
        assert!(error.message.contains(limit), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_repair_is_final_and_keeps_the_body(
        value in "[a-c1 :#'\"\\[\\]{}*&!|>%@`,\\\\é\t\n-]{1,16}",
    ) {
        let text = file(&format!("name: a\ndescription: {value}"));
        if SkillFile::parse(text.as_bytes()).is_ok_and(|skill| !skill.repairs.is_empty()) {
            prop_assert!(repaired(&text).body.ends_with(BODY));
        }
    }
}

#[test]
fn cues_come_from_lists_and_text_at_the_top_and_under_metadata() {
    let text =
        "---\ndescription: d\nkeywords: [a, b]\nwhen_to_use: c\nmetadata:\n  intents:\n    - e\n  author: f\n---\n";
    assert_eq!(SkillFile::parse(text.as_bytes()).unwrap().cues, ["a", "b", "c", "e"]);
}

#[test]
fn the_frontmatter_as_json_has_the_types_of_yaml() {
    let text =
        "---\ndescription: d\nx: &x [1, '1', 1.5, 0x10, 1.2.3, true, no, inf, ~, !!str 2]\ny: {z: *x }\nw:\n---\n";
    let list = serde_json::json!([1, "1", 1.5, 16, "1.2.3", true, "no", "inf", null, "2"]);
    let expected = serde_json::json!({"description": "d", "x": list, "y": {"z": list}, "w": null});
    assert_eq!(SkillFile::parse(text.as_bytes()).unwrap().frontmatter_as_json(), expected);
}

#[test]
fn permissions_are_read_in_every_way_that_people_write_them() {
    for value in [
        "filesystem.project.write network.connect:a.example:8080 filesystem.home.read:~/My Notes",
        "filesystem.project.write, network.connect: a.example:8080, filesystem.home.read(~/My Notes)",
        "|\n    - filesystem.project.write\n    - network.connect:a.example:8080\n    \
         - filesystem.home.read:~/My Notes",
        "\n    - filesystem.project.write\n    - network.connect: a.example:8080\n    \
         - filesystem.home.read:~/My Notes",
        "{filesystem.project.write: true, network.connect: ['a.example:8080'], filesystem.home.read: ~/My Notes}",
    ] {
        let text = format!("---\nname: a\ndescription: b\nmetadata:\n  permissions: {value}\n---\n");
        let mut asks = SkillFile::parse(text.as_bytes()).unwrap().permissions;
        asks.sort();
        assert_eq!(
            asks,
            ["filesystem.home.read:~/My Notes", "filesystem.project.write", "network.connect:a.example:8080"],
            "{value}"
        );
    }
}
