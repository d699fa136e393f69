//! Which skills a source has, and what their installed copies hold.

use base64::Engine;
use serde_json::{Value, json};

use crate::world::{Node, World, skill, strings};

fn lay_out(world: &World, source: &Value) {
    for (path, file) in source.as_object().unwrap() {
        let path = format!("kit/{path}");
        match (file["link"].as_str(), file["base64"].as_str()) {
            (Some(target), _) => world.link(&path, target),
            (_, Some(bytes)) => world.write(&path, base64::prelude::BASE64_STANDARD.decode(bytes).unwrap()),
            _ => world.write(&path, file["text"].as_str().unwrap()),
        }
        if file["executable"] == true {
            world.chmod(&path, 0o755);
        }
    }
}

fn check_installed(world: &World, expect: &Value) {
    let paths = |key: &str| expect.get(key).map(|list| strings(list, "")).unwrap_or_default();
    let listed = world.run("list --json").json();
    for key in ["/name", "/description"] {
        assert_eq!(strings(&listed["skills"], key), strings(&expect["skills"], key));
    }
    for name in strings(&expect["skills"], "/name") {
        let tree = world.tree(&format!("project/.claude/skills/{name}"));
        let files = tree.iter().filter(|(_, node)| **node != Node::Folder).map(|(path, _)| path.clone());
        assert_eq!(files.collect::<Vec<_>>(), paths("files"));
        assert!(paths("absent").iter().all(|path| !tree.contains_key(path)));
        for (path, node) in &tree {
            let is_executable = matches!(node, Node::File(_, mode) if mode & 0o100 != 0);
            assert!(!matches!(node, Node::Link(_)) && is_executable == paths("executable").contains(path), "{path}");
        }
        let text = world.read(&format!("project/.claude/skills/{name}/SKILL.md")).replace('\r', "");
        assert!(text.starts_with("---\n") && text.ends_with("\n---\n\nFollow the steps the user gives.\n"), "{text}");
    }
}

#[test]
fn every_install_case_gives_its_result_from_a_folder_git_and_an_archive() {
    let cases: Value = serde_json::from_str(include_str!("install-cases.json")).unwrap();
    for (title, case) in cases.as_object().unwrap() {
        let world = World::new();
        lay_out(&world, &case["source"]);
        world.tool("tar", &["czf", "kit.tgz", "kit"]);
        world.commit("kit");
        let mut digests = Vec::new();
        for source in ["../kit".to_owned(), world.url("kit"), "../kit.tgz".to_owned()] {
            println!("{title} from {source}");
            let run = world.run(&format!("add {source} -a claude codex -y"));
            if let Some(cause) = case["expect"]["refuse"].as_str() {
                run.exits(2).says(cause);
            } else {
                run.exits(0);
                check_installed(&world, &case["expect"]);
                world.run("status").exits(0);
                digests.push(strings(&world.run("list --json").json()["skills"], "/digest"));
                world.run("undo -y").exits(0);
            }
            assert!(world.tree("project").is_empty());
        }
        assert!(digests.windows(2).all(|pair| pair[0] == pair[1]), "{title}");
    }
}

#[test]
fn a_repair_is_listed_and_the_lock_binds_to_the_source() {
    let world = World::new();
    world.write("kit/a/skill.md", "\u{feff}---\nname: a\ndescription: Use when: asked\n---\nBody\n");
    let step = &world.run("add ../kit -a codex -y --json").exits(0).json()["plan"]["steps"][0];
    let repairs =
        ["renamed skill.md to SKILL.md", "removed the byte-order mark", "quoted the value of `description` as text"];
    assert_eq!(step["repairs"], json!(repairs));
    let installed = "---\nname: a\ndescription: \"Use when: asked\"\n---\nBody\n";
    assert_eq!(world.read("project/.agents/skills/a/SKILL.md"), installed);

    let sha = |bytes: &str| skillhold_model::Digest::of(bytes);
    let source = sha(&format!("100644 {} skill.md\0", sha(&world.read("kit/a/skill.md"))));
    let copy = sha(&format!("100644 {} SKILL.md\0", sha(installed)));
    let lines = format!("digest = \"{source}\"\nrepaired_digest = \"{copy}\"\nrepair_version = 1\n");
    assert!(world.read("project/skillhold.lock").contains(&lines));
}

#[test]
fn one_bad_skill_does_not_stop_the_good() {
    let world = World::with_kit(&["good"]);
    world.write("kit/skills/bad/SKILL.md", "\n---\nname: bad\n");
    world.write("kit/docs/bad/SKILL.md", skill("bad"));
    world.run("add ../kit -a codex -y").exits(1).says("skills/bad/SKILL.md, line 2").says("never closed");
    assert_eq!(world.listed(), ["good"], "a copy in the docs must not stand in for a broken skill");
    world.run("add ../kit -s good -y").exits(0);
    world.run("add ../kit -s bad -y").exits(2).says("never closed");
    world.run("add ../kit -s goood -y").exits(2).says("did you mean `good`?");
}

#[test]
fn places_are_ranked_and_equal_copies_are_one() {
    let world = World::new();
    let version = |path: &str, name: &str| world.write(&format!("kit/{path}/SKILL.md"), skill(name) + path);
    world.write("kit/.claude-plugin/marketplace.json", r#"{"plugins": [{"source": "./p", "skills": ["./x/a"]}]}"#);
    for (name, winner, loser) in [
        ("a", "p/x/a", "lib/a"),
        ("b", "skills/deep/b", "p/skills/b"),
        ("c", "p/skills/c", "lib/c"),
        ("d", "lib/d", "tests/d"),
        ("e", "lib/e", ".cursor/skills/e"),
    ] {
        version(winner, name);
        version(loser, name);
    }
    for path in ["one/f", "two/f", "node_modules/f2", ".git/f3"] {
        world.write(&format!("kit/{path}/SKILL.md"), skill(path.rsplit('/').next().unwrap()));
    }
    let listing = world.run("add ../kit --list --json").exits(0).json();
    assert_eq!(
        strings(&listing["skills"], "/path"),
        ["p/x/a", "skills/deep/b", "p/skills/c", "lib/d", "lib/e", "one/f"]
    );
    assert_eq!(listing["copies"].as_array().unwrap().len(), 6);
    assert_eq!(listing["copies"][5], json!({"name": "f", "path": "two/f", "of": "one/f", "identical": true}));
    assert!(world.tree("project").is_empty() && world.tree("home").is_empty());
}

#[test]
fn a_tie_is_broken_by_path_and_the_choice_lasts() {
    let world = World::new();
    world.write("kit/metric/SKILL.md", skill("units") + "metric");
    world.write("kit/imperial/SKILL.md", skill("units") + "imperial");
    world.run("add ../kit -a codex -y").exits(2).says("-s ./imperial");
    world.run("add ../kit -s ./metric -a codex -y").exits(0);
    world.run("add ../kit -s ./imperial -y").exits(2).says("already installed").says("--as");
    world.run("add ../kit -s ./imperial --as feet -y").exits(0);
    world.edit("kit/imperial/SKILL.md", "first", "newer");
    world.run("update -y").exits(0);
    assert_eq!(world.read("project/.agents/skills/units/SKILL.md"), skill("units") + "metric");
    let renamed = skill("units").replace("name: units", "name: feet").replace("first", "newer") + "imperial";
    assert_eq!(world.read("project/.agents/skills/feet/SKILL.md"), renamed);
}

#[test]
fn dotfiles_stay_and_litter_goes() {
    let world = World::with_kit(&["a"]);
    for path in [".env.example", "docs/skill.md", ".DS_Store", "lib/__pycache__/x.pyc", "node_modules/x/index.js"] {
        world.write(&format!("kit/skills/a/{path}"), "x");
    }
    world.run("add ../kit/skills/a/SKILL.md -a codex -y").exits(0);
    let installed = world.tree("project/.agents/skills/a");
    assert_eq!(installed.keys().collect::<Vec<_>>(), [".env.example", "SKILL.md", "docs", "docs/skill.md"]);
}

#[test]
fn a_project_can_be_the_source_of_its_own_skills() {
    let world = World::new();
    world.write("project/skills/a/SKILL.md", skill("a"));
    world.run("add . --as b -a claude codex -y").exits(0);
    assert_eq!(strings(&world.run("add . --list --json").exits(0).json()["skills"], "/path"), ["skills/a"]);
    world.edit("project/skills/a/SKILL.md", "first", "newer");
    world.run("update -y").exits(0);
    assert!(world.read("project/.claude/skills/b/SKILL.md").contains("newer"));
}

#[test]
fn a_path_from_the_home_folder_is_stored_so_and_means_the_whole_skill() {
    let world = World::new();
    world.write("home/kit/a/SKILL.md", skill("a"));
    world.write("home/kit/a/notes.md", "notes");
    world.run("add ~/kit/a/SKILL.md -a codex -y").exits(0);
    assert_eq!(world.tree("project/.agents/skills/a"), world.tree("home/kit/a"));
    assert!(world.read("project/skillhold.toml").contains("a = \"~/kit/a\""));
}
