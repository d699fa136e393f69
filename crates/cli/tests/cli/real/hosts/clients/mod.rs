//! The official MCP clients, each with `initialize` and without it, on a pipe and over HTTP.

use serde_json::{Value, json};

use super::among_hosts;
use crate::find::library;
use crate::permits::asking;
use crate::real::data::validate_envelopes;
use crate::real::folder;
use crate::world::{BINARY, Run, World, strings};

/// Runs the script `name`, whose text is `source`, with `interpreter` of the tools. It must be given `skills`.
fn tour(interpreter: &str, name: &str, source: &str, skills: &[&str]) {
    let world = library();
    let tools = folder("SKILLHOLD_TEST_TOOLS");
    world.edit(
        "kit/skills/forecast/SKILL.md",
        "keywords:",
        "odd: {version: 1.10, beta: true, since: '2026'}\nkeywords:",
    );
    world.edit("kit/skills/release-notes/SKILL.md", "description:", "metadata: {version: 2}\ndescription:");
    world.run("add ../kit --routed -a claude -y").exits(0);
    world.write(name, source);
    world.link("node_modules", tools.join("npm/node_modules"));
    let token = world.token("tourist");
    let served = world.served("");
    let url = format!("{}/mcp", served.url);
    let places: [(&[&str], _); 2] = [
        (&[BINARY], json!(["find_skill", "load_skill", "run_skill_script", "report_outcome", "explain_risk"])),
        (&[&url, &token], json!(["find_skill", "load_skill", "report_outcome", "explain_risk"])),
    ];
    let revisions = [("legacy", "2025-11-25"), ("auto", "2026-07-28")];
    for ((place, offered), (mode, version)) in
        places.iter().flat_map(|place| revisions.map(|revision| (place, revision)))
    {
        let mut client = among_hosts(world.program(tools.join(interpreter)));
        let seen = Run::of(client.arg(world.path(name)).arg(mode).args(*place)).exits(0).json();
        assert_eq!((&seen["version"], &seen["tools"]), (&json!(version), offered));
        let envelopes = &seen["envelopes"];
        let texts = strings(&seen["texts"], "");
        assert_eq!(strings(envelopes, "/status"), ["ok", "ok", "ok", "empty", "error"]);
        assert_eq!(envelopes[0]["correlation_id"], envelopes[1]["correlation_id"]);
        for (at, file) in [(1, "SKILL.md"), (2, "scripts/merge.sh")] {
            let text = world.read(&format!("kit/skills/pdf-tools/{file}"));
            assert!(envelopes[at]["data"]["content"] == text && texts[at].ends_with(&text));
        }
        let skills = skills.iter().map(|name| world.read(&format!("kit/skills/{name}/SKILL.md")));
        assert_eq!(seen["skills"], Value::from_iter(skills));
        if std::env::var_os("SKILLHOLD_TEST_DATA").is_some() {
            validate_envelopes(envelopes.as_array().unwrap());
        }
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_python_client_drives_every_tool() {
    tour("python/bin/python", "tour.py", include_str!("tour.py"), &["forecast", "pdf-tools", "release-notes", "菜谱"]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_typescript_client_drives_every_tool_and_verifies_every_skill() {
    // The other two break rules of the Skills extension, and must not cost the client these.
    tour("bin/node", "tour.mts", include_str!("tour.mts"), &["forecast", "pdf-tools"]);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_python_client_is_asked_for_consent_by_form_and_by_page_in_both_revisions() {
    for (mode, way) in [("legacy", "form"), ("legacy", "url"), ("auto", "form"), ("auto", "url")] {
        let world = World::new();
        world.write("kit/a/SKILL.md", asking("a", "filesystem.project.write"));
        world.write("kit/a/go.sh", "echo >> made");
        world.run("add ../kit -a codex -y").exits(0);
        world.write("consent.py", include_str!("consent.py"));
        let mut client = among_hosts(world.program(folder("SKILLHOLD_TEST_TOOLS").join("python/bin/python")));
        let answers = ["decline", "cancel", "no", "once", "always"];
        let told = Run::of(client.arg("../consent.py").args([BINARY, mode, way]).args(answers)).exits(0).json();

        // The last run needs no question.
        let envelopes = told["envelopes"].as_array().unwrap();
        assert_eq!(
            Vec::from_iter(envelopes.iter().map(|one| &one["data"]["exit_code"])),
            [1, 1, 1, 0, 0, 0],
            "{told:#}"
        );
        assert_eq!((strings(&told["seen"], "/mode"), world.read("project/made").len()), (vec![way.to_owned(); 5], 3));
        assert!(strings(&told["seen"], "/message").iter().all(|text| text.contains("filesystem.project.write")));
        assert!(way == "form" || told["seen"][4]["page"].as_str().unwrap().contains("go.sh &#60;b&#62;"));
        if std::env::var_os("SKILLHOLD_TEST_DATA").is_some() {
            validate_envelopes(envelopes);
        }
    }
}
