//! SARIF, in the parts that GitHub reads.

use std::collections::BTreeSet;

use serde_json::Value;

use super::PIPED;
use crate::world::{World, skill, strings};

fn run_of(world: &World, words: &str) -> Value {
    world.run(&format!("{words} --format sarif")).json()["runs"][0].take()
}

fn paths(world: &World, words: &str) -> Vec<String> {
    strings(&run_of(world, words)["results"], "/locations/0/physicalLocation/artifactLocation/uri")
}

#[test]
fn each_result_has_a_rule_of_its_own_severity() {
    let world = World::with_kit(&["a"]).with_graph();
    world.write("kit/skills/a/requirements.txt", "demo-kit==1.4\n");
    world.write("kit/skills/a/package.json", r#"{"dependencies": {"@demo/kit": "^1"}}"#);
    world.write("kit/skills/a/form.docx", b"PK\x03\x04\0\0\xff\xfe");
    let run = run_of(&world, "audit ../kit");
    let rated = |result: &Value| {
        let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
        assert_eq!(rule["id"], result["ruleId"]);
        assert!(["shortDescription", "fullDescription", "help"].iter().all(|key| rule[key]["text"].is_string()));
        let score = rule["properties"]["security-severity"].as_str().unwrap_or("none");
        format!("{} {score}", rule["id"].as_str().unwrap())
    };
    let results = run["results"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(results.iter().map(rated)),
        [
            "vulnerable-dependency/critical 9.5",
            "vulnerable-range/high 8.0",
            "vulnerable-dependency 8.0",
            "not-inspected/info none"
        ]
    );
    let hashes = results.iter().filter_map(|one| one["partialFingerprints"]["primaryLocationLineHash"].as_str());
    assert_eq!(BTreeSet::from_iter(hashes).len(), 3);
}

#[test]
fn an_accepted_finding_is_counted_and_is_no_result() {
    let world = super::audit::risky();
    world.run("audit ../kit --accept-all").exits(0);
    let run = run_of(&world, "audit ../kit");
    assert!(run["results"].as_array().unwrap().is_empty());
    let notes = strings(&run["invocations"][0]["toolExecutionNotifications"], "/message/text");
    assert_eq!(notes, ["A baseline leaves out 2 accepted findings."]);
}

#[test]
fn paths_start_at_the_repositorys_root() {
    let world = World::with_kit(&["b"]);
    world.write("project/tools/skills/a/SKILL.md", skill("a").replace("last", "[x](x.md)"));
    world.write("project/tools/skills/a/go.sh", PIPED);
    world.commit("project");
    let absolute = format!("audit {}", world.path("project/tools").display());
    for words in ["audit ./tools", "-C tools audit ./skills", "-C tools/skills/a audit .", &absolute] {
        assert_eq!(paths(&world, words), ["tools/skills/a/go.sh"], "{words}");
    }
    assert_eq!(paths(&world, "-C tools/skills check a"), ["tools/skills/a/SKILL.md"]);

    world.write("kit/skills/b/go.sh", PIPED);
    world.commit("kit");
    assert_eq!(paths(&world, &format!("-C tools audit {}", world.url("kit"))), ["skills/b/go.sh"]);
    let outside = paths(&world, "audit ../kit").remove(0);
    assert!(outside.starts_with("file:///") && outside.ends_with("/kit/skills/b/go.sh"), "{outside}");
    world.run("add ../kit -a claude -y").exits(0);
    assert_eq!(paths(&world, "-C tools audit b"), [".claude/skills/b/go.sh"]);

    world.run("add ./tools/skills/a -a claude -y").exits(0);
    assert!(world.path("project/.claude/skills/a").is_symlink());
    for words in ["-C tools audit a", "audit .claude/skills/a"] {
        assert_eq!(paths(&world, words), ["tools/skills/a/go.sh"], "{words}");
    }
}
