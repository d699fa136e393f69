//! `new` and `check`.

use serde_json::Value;

use crate::manual::in_repository;
use crate::world::{Run, World, skill, strings};

/// Each finding as `FILE:LINE RULE SEVERITY`.
fn findings(run: &Run) -> Vec<String> {
    let brief = |one: &Value| {
        assert!(one["message"].as_str().unwrap().len() > 10 && one["hint"].as_str().unwrap().len() > 5, "{one}");
        format!("{}:{} {} {}", one["file"], one["line"], one["rule"], one["severity"]).replace('"', "")
    };
    run.json()["findings"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn a_new_skill_passes_its_check_and_its_own_tests() {
    let world = World::new();
    world.run("new skills/pdf-forms --dry-run").exits(0);
    assert!(world.tree("project").is_empty());
    world.run("new skills/pdf-forms").exits(0).says("create skills/pdf-forms/eval_queries.json");
    Run::of(world.command("new skills/2024 --trigger year").args(["-d", "Say: \"yes\" --- #1"])).exits(0);
    world.run("check --strict").exits(0).says("Checked 2 skills: no findings");
    world.run("eval skills/pdf-forms --strict").exits(0);
    world.run("new skills/pdf-forms").exits(2).says("is a skill already");
    world.run("new My_Skill").exits(2).says("`my-skill`");
    world.run("undo -y").exits(0);
    assert!(!world.exists("project/skills/2024") && world.exists("project/skills/pdf-forms"));
}

#[test]
fn each_rule_points_at_its_file_and_line() {
    let front = |more: &str| skill("a").replace("---\n\n", &format!("{more}\n---\n\n"));
    let body = |text: &str| skill("a").replace("middle", text);
    let examples = [
        ("first".to_owned(), "SKILL.md:1 unreadable error"),
        (skill("a").replace("About a.", "Use when: asked"), "SKILL.md:3 frontmatter error"),
        (format!("\u{feff}{}", skill("a")), "SKILL.md:1 frontmatter error"),
        (skill("a--b"), "SKILL.md:2 name error"),
        (skill("b"), "SKILL.md:2 name-folder error"),
        (skill("a").replace("About a.", &"x".repeat(1025)), "SKILL.md:3 description error"),
        (front(&format!("compatibility: {}", "x".repeat(501))), "SKILL.md:4 field error"),
        (front("metadata:\n  version: 1.0"), "SKILL.md:4 field warning"),
        (front("# A comment.\nlicence: MIT"), "SKILL.md:5 unknown-key error"),
        (front("argument-hint: file"), "SKILL.md:4 host-key error"),
        (front("metadata: {a: b}"), "SKILL.md:4 strict-yaml warning"),
        (skill("a").split("\nfirst").next().unwrap().to_owned(), "SKILL.md:4 body warning"),
        (body("[more](references/gone.md)"), "SKILL.md:10 dead-link error"),
        (body("[more](notes.md#top)"), "notes.md:3 dead-link error"),
        (body("[more](../shared.md)"), "SKILL.md:10 outside-link warning"),
        (body("```sh\ncd x\npython ${CLAUDE_SKILL_DIR}/scripts/gone.py\n```"), "SKILL.md:12 missing-script error"),
        (body("Run `./scripts/go.sh`."), "SKILL.md:10 script-mode warning"),
    ];
    for (text, expected) in examples {
        let world = World::new();
        world.write("project/a/SKILL.md", text);
        world.write("project/a/notes.md", "# Notes\n\n![](gone.png)");
        world.write("project/a/scripts/go.sh", "#!/bin/sh\n");
        world.write("project/shared.md", "");
        let run =
            world.run("check a/SKILL.md --allow host --format json").exits(i32::from(expected.ends_with("error")));
        assert_eq!(findings(&run), [format!("a/{expected}")]);
        world.run("check --strict").exits(1);
    }
}

#[test]
fn a_hosts_own_key_is_no_fault_in_a_skill_for_that_host() {
    let world = World::new();
    world.write("project/a/SKILL.md", skill("a").replace("---\n\n", "argument-hint: file\n---\n\n"));
    assert!(findings(&world.run("check -a claude --strict --json").exits(0)).is_empty());
    let mixed = world.run("check -a claude codex --json").exits(0).says("effect in Codex");
    assert_eq!(findings(&mixed), ["a/SKILL.md:4 host-key warning"]);
    let elsewhere = world.run("check -a codex --json").exits(1).says("a key of Claude Code");
    assert_eq!(findings(&elsewhere), ["a/SKILL.md:4 host-key error"]);
}

#[test]
fn what_only_looks_like_a_file_is_no_finding() {
    let world = World::new();
    let text = "[a](https://x.example/a.md) [b](#top) [c](url) `[d](d.md)` `sh scripts/go.sh` `scripts/*.py` \
                `scripts/<name>.sh` `app/scripts/x.sh` [e](<my notes.md>) [f](my%20notes.md) \
                [g](scripts/) [h](references/h.md)";
    world.write("project/a/SKILL.md", skill("a").replace("middle", text));
    ["scripts/go.sh", "my notes.md"].iter().for_each(|path| world.write(&format!("project/a/{path}"), "#!/bin/sh"));
    world.write("project/a/references/h.md", "[from the top](scripts/go.sh), [from here](../SKILL.md)");
    world.write("project/a/assets/page.md", "[later](not-yet.md)");
    world.link("project/.claude/skills/a", "../../a");
    world.link("project/a/loop", "..");
    world.run("check --strict").exits(0).says("Checked 1 skill: no findings");
    world.run("check .claude/skills --strict").exits(0).says("Checked 1 skill");
}

#[test]
fn skills_that_fight_are_found_and_so_is_what_a_host_does() {
    let world = World::new();
    let about = "Fills in the fields of a PDF form from the answers that the user has given";
    for (name, description) in [("a", about), ("b", about), ("c", &format!("{about} today")), ("d", "Brews tea for $5")]
    {
        world.write(
            &format!("project/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: {description}\n---\n{description}"),
        );
    }
    world.write("project/old/d/SKILL.md", skill("d"));
    world.write("project/d/eval_queries.json", "[\n{\"query\": 1]");
    world.write("project/e/skill.md", skill("e"));
    let expected = [
        "b/SKILL.md:3 collision error",
        "c/SKILL.md:3 collision warning",
        "d/SKILL.md:5 host note",
        "d/eval_queries.json:2 tests error",
        "e/skill.md:1 file-name error",
        "old/d/SKILL.md:2 same-name warning",
    ];
    assert_eq!(findings(&world.run("check --json").exits(1)), expected);
    world.run("check d -a claude --allow tests --strict").exits(0);
    world.run("check d -a kimi --allow tests --strict").exits(1).says("Kimi Code CLI removes `$1`");
    world.run("check --allow colision").exits(2).says("did you mean `collision`");
    world.run("check ../home --format json").exits(2).says(r#""code":"not_found""#);
}

#[test]
fn fix_mends_what_is_safe_and_undo_takes_it_back() {
    let world = World::new();
    let text = "\u{feff}---\r\n# Mine.\r\nname: My_Tool\r\ndescription: Use when: asked\r\nextra: 1\r\n---\r\n\
                [a](Refs/A.md#x) `./scripts/go.sh`\r\n";
    world.write("project/my-tool/skill.md", text);
    world.chmod("project/my-tool/skill.md", 0o644);
    world.write("project/my-tool/refs/a.md", "[b](B.MD)\r\n");
    world.write("project/my-tool/refs/b.md", "");
    world.write("project/my-tool/scripts/go.sh", "#!/bin/sh\r\necho went\r\n");
    let before = world.tree("project");
    world.run("check").exits(1).says("`--fix` fixes");
    world.run("check --fix --dry-run").exits(1);
    assert_eq!(world.tree("project"), before);

    assert_eq!(findings(&world.run("check --fix --json").exits(1)), ["my-tool/SKILL.md:5 unknown-key error"]);
    let fixed = "---\r\n# Mine.\r\nname: my-tool\r\ndescription: \"Use when: asked\"\r\nextra: 1\r\n---\r\n\
                  [a](refs/a.md#x) `./scripts/go.sh`\r\n";
    assert_eq!(
        (world.read("project/my-tool/SKILL.md"), world.read("project/my-tool/refs/a.md")),
        (fixed.into(), "[b](b.md)\r\n".into())
    );
    assert_eq!(world.tool("project/my-tool/scripts/go.sh", &[]), "went");

    world.edit("project/my-tool/SKILL.md", "extra", "license");
    world.run("undo -y").exits(1).says("has been edited since");
    world.run("undo -y --replace").exits(0);
    assert_eq!(world.tree("project"), before);
}

#[test]
fn sarif_has_each_finding_with_its_rule_and_its_place() {
    let world = World::new();
    world.write("project/my skills/a/SKILL.md", skill("b").replace("last", "[x](x.md)"));
    let log = world.run("check --format sarif").exits(1).json();
    let results = &log["runs"][0]["results"];
    let rules = strings(&log["runs"][0]["tool"]["driver"]["rules"], "/id");
    assert_eq!(
        (&log["version"], strings(results, "/ruleId")),
        (&"2.1.0".into(), vec!["name-folder".into(), "dead-link".into()])
    );
    assert_eq!(rules[results[1]["ruleIndex"].as_u64().unwrap() as usize], "dead-link");
    let place = &results[1]["locations"][0]["physicalLocation"];
    assert_eq!(
        (&place["artifactLocation"]["uri"], &place["region"]["startLine"]),
        (&"my%20skills/a/SKILL.md".into(), &14.into())
    );
}

#[test]
fn the_skills_and_the_bundle_that_we_ship_pass_and_the_docs_have_every_rule() {
    let world = World::new();
    Run::of(world.command("check --strict").args(["skills", "examples"].map(in_repository)))
        .exits(0)
        .says("4 skills and 1 bundle");
    world.run("bundle guide --out ../kit").exits(0);
    world.run("add ../kit/distill-bundle -a claude -y").exits(0);

    let docs = ["check-rules", "bundles"]
        .map(|page| fs_err::read_to_string(in_repository(&format!("docs/reference/{page}.md"))).unwrap())
        .concat();
    let rules = skillhold_author::CheckRule::ALL.iter();
    assert_eq!(
        Vec::from_iter(rules.filter(|rule| !docs.contains(&format!(" `{rule}`")))),
        [] as [&skillhold_author::CheckRule; 0]
    );
}

#[test]
fn what_is_allowed_is_not_fixed() {
    let world = World::new();
    world.write("project/a/SKILL.md", skill("a") + "[notes](Notes.md)\n\n```\n./scripts/go.sh\n```\n");
    world.write("project/a/notes.md", "notes");
    world.write("project/a/scripts/go.sh", "#!/bin/sh\n");
    world.write("project/a/SKILL.sig", "");
    let before = world.tree("project");
    world.run("check a --fix --allow dead-link,script-mode").exits(0);
    assert_eq!(world.tree("project"), before);
    world.run("check a").exits(1).says("sign the skill again");
}

#[test]
fn a_name_that_another_system_cannot_hold_is_reported_here_too() {
    let world = World::with_kit(&["a", "con"]);
    for name in ["aux.md", "docs./x.md", "Notes.md", "notes.md", "e\u{301}.md", "\u{e9}.md"] {
        world.write(&format!("kit/skills/a/{name}"), "text");
    }
    let found = findings(&world.run_in("kit/skills", "check --allow collision --json").exits(1));
    let expected = ["a/aux.md", "a/docs.", "a/notes.md", "a/\u{e9}.md", "con/SKILL.md"];
    assert_eq!(found, expected.map(|path| format!("{path}:1 portable error")));
    world.run("add ../kit -s con -a codex -y").exits(0);
}
