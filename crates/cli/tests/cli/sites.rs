//! Sites with an index under `/.well-known/`.

use serde_json::json;
use skillhold_model::Digest;

use crate::archives::zip;
use crate::server::Server;
use crate::world::{World, skill};

const FOLDER: &str = "site/.well-known/agent-skills";

fn publish(world: &World, schema: &str) {
    let archive = zip(&[("SKILL.md", &skill("b"), 0o644), ("run.sh", "run", 0o755)]);
    world.write(&format!("{FOLDER}/a/SKILL.md"), skill("a"));
    world.write("site/files/b.zip", &archive);
    let skills = json!([
        {"name": "a", "type": "skill-md", "url": "a/SKILL.md", "digest": format!("sha256:{}", Digest::of(skill("a")))},
        {"name": "b", "type": "archive", "url": "/files/b.zip", "digest": format!("sha256:{}", Digest::of(&archive))},
    ]);
    let schema = format!("https://schemas.agentskills.io/discovery/{schema}/schema.json");
    world.write(&format!("{FOLDER}/index.json"), json!({"$schema": schema, "skills": skills}).to_string());
}

#[test]
fn only_the_chosen_skills_are_downloaded() {
    let world = World::new();
    publish(&world, "0.2.0");
    let server = world.serve("site");
    world.run(&format!("add {}/.well-known/agent-skills/b -a codex -y", server.url)).exits(0);
    assert_eq!(*server.asked.lock().unwrap(), ["/.well-known/agent-skills/index.json", "/files/b.zip"]);
    world.run(&format!("add {} -y", server.url)).exits(0);
    assert_eq!(world.listed(), ["a", "b"]);

    world.copy("project", "clone");
    world.remove("clone/.agents");
    world.teammate("sync --locked -y").exits(0);
    assert_eq!(world.tree("clone"), world.tree("project"));
}

#[test]
fn an_artifact_that_is_not_as_the_index_says_is_refused() {
    let world = World::new();
    publish(&world, "0.2.0");
    world.edit(&format!("{FOLDER}/a/SKILL.md"), "first", "swapped");
    let server = world.serve("site");
    world.run(&format!("add {} -a codex -y", server.url)).exits(1).says("does not have the digest");
    assert_eq!(world.listed(), ["b"]);
    publish(&world, "9.0.0");
    world.run(&format!("add {} -y", server.url)).exits(2).says("unknown format");
    world.run(&format!("add {}/elsewhere -y", server.url)).exits(2).says("no site with skills");
}

#[test]
fn an_index_that_lists_files_works_too() {
    let world = World::new();
    let index = json!({"skills": [
        {"name": "a", "files": ["SKILL.md", "refs/notes.md"]},
        {"name": "b", "files": ["SKILL.md", "../../secret"]},
        {"name": "c", "files": ["SKILL.md", "missing.md"]},
    ]});
    world.write("site/docs/.well-known/skills/index.json", index.to_string());
    world.write("site/docs/.well-known/skills/c/missing.md", "<!DOCTYPE html><p>Welcome");
    for name in ["a", "b", "c"] {
        world.write(&format!("site/docs/.well-known/skills/{name}/SKILL.md"), skill(name));
    }
    world.write("site/docs/.well-known/skills/a/refs/notes.md", "notes");
    let server = world.serve("site");
    world.run(&format!("add {}/docs -a codex -y", server.url)).exits(1).says("climbs out").says("with a web page");
    assert_eq!(world.tree("project/.agents/skills/a"), world.tree("site/docs/.well-known/skills/a"));
    assert_eq!(world.listed(), ["a"]);
}

#[test]
fn a_refusal_of_the_new_index_does_not_hide_the_old_one() {
    for status in [401, 403] {
        let world = World::new();
        let server = Server::start(move |asked| match asked.path.as_str() {
            "/.well-known/skills/index.json" => (200, "application/json", br#"{"skills": [{"name": "a"}]}"#.into()),
            "/.well-known/skills/a/SKILL.md" => (200, "text/markdown", skill("a").into()),
            path => {
                (if path.starts_with("/private/.well-known/skills") { 404 } else { status }, "text/xml", Vec::new())
            }
        });
        world.run(&format!("add {} -a codex -y", server.url)).exits(0);
        assert_eq!(world.listed(), ["a"]);
        world.run(&format!("add {}/private --list", server.url)).exits(5).says(&format!("answered {status}"));
    }
}
