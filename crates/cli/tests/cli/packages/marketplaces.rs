//! A marketplace's entries, wherever they lead.

use base64::Engine;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha512};

use crate::world::{World, strings};

fn list(world: &World, source: Value) {
    let plugins = json!([{ "name": "tools", "description": "Some tools.", "source": source }]);
    world.write("kit/.claude-plugin/marketplace.json", json!({ "name": "shop", "plugins": plugins }).to_string());
}

const ADD: &str = "add ../kit --plugin tools -a claude -y";

#[test]
fn an_entry_leads_to_another_repository_at_its_commit() {
    let world = World::new();
    world.write_tools("far/plugin");
    let commit = world.commit("far");
    world.write("far/plugin/NOTES.md", "newer");
    let newer = world.commit("far");
    let entry = |sha: &str| json!({ "source": "git-subdir", "url": world.url("far"), "path": "plugin", "ref": "main", "sha": sha });
    list(&world, entry(&commit));
    assert_eq!(strings(&world.run("add ../kit --list --json").exits(0).json()["plugins"], "/name"), ["tools"]);
    world.run("add ../kit -a claude -y").exits(2).says("`--plugin NAME` installs: tools");
    world.run(ADD).exits(0);
    assert_eq!(world.read("project/.claude/skills/tools/NOTES.md"), "notes");

    list(&world, entry(&newer));
    world.assert_a_clone_agrees();
    world.run("update -y").exits(0);
    assert_eq!(world.read("project/.claude/skills/tools/NOTES.md"), "newer");
}

#[test]
fn the_policy_judges_where_an_entry_leads() {
    let world = World::new();
    world.write_tools("far");
    world.commit("far");
    list(&world, json!({ "source": "url", "url": world.url("far") }));
    world.set_rules(&["update.skill.install deny source=~/../far"]);
    world.run(ADD).exits(4);
}

#[test]
fn an_archive_must_have_its_digest() {
    let world = World::new();
    world.write_tools("tools");
    world.tool("tar", &["czf", "tools.tgz", "tools"]);
    let url = format!("{}/tools.tgz", world.serve(".").url);
    let digest = skillhold_model::Digest::of(fs_err::read(world.path("tools.tgz")).unwrap());
    list(&world, json!({ "source": "archive", "url": url, "sha256": "0".repeat(64) }));
    assert_ne!(world.run(ADD).says("does not have the digest").code, Some(0));
    list(&world, json!({ "source": "archive", "url": url, "sha256": digest }));
    world.run(ADD).exits(0);
    assert_eq!(world.tree("project/.claude/skills/tools"), world.tree("tools"));
    world.assert_a_clone_agrees();
}

#[test]
fn an_npm_package_is_taken_at_the_highest_version_that_fits_and_runs_no_script() {
    let world = World::new();
    let registry = world.serve("registry").url;
    world.write_tools("package");
    world.write("package/package.json", r#"{"scripts": {"postinstall": "touch ran"}}"#);
    world.write("registry/keep", "");
    let mut versions = serde_json::Map::new();
    for version in ["1.0.0", "1.3.0", "2.0.0"] {
        world.write("package/NOTES.md", version);
        let file = format!("registry/{version}.tgz");
        world.tool("tar", &["czf", &file, "package"]);
        let digest =
            base64::engine::general_purpose::STANDARD.encode(Sha512::digest(fs_err::read(world.path(&file)).unwrap()));
        let dist = json!({ "tarball": format!("{registry}/{version}.tgz"), "integrity": format!("sha512-{digest}") });
        versions.insert(version.into(), json!({ "dist": dist }));
    }
    world.write("registry/tools", json!({ "dist-tags": { "latest": "2.0.0" }, "versions": versions }).to_string());
    list(&world, json!({ "source": "npm", "package": "tools", "version": "^1", "registry": registry }));
    world.run(ADD).exits(0);
    assert_eq!(world.read("project/.claude/skills/tools/NOTES.md"), "1.3.0");
    assert!(!world.tree("project").keys().any(|path| path.ends_with("ran")));
    world.assert_a_clone_agrees();

    world.copy("registry/1.0.0.tgz", "registry/2.0.0.tgz");
    list(&world, json!({ "source": "npm", "package": "tools", "registry": registry }));
    world.run("update -y").says("does not have the digest");
    assert_eq!(world.read("project/.claude/skills/tools/NOTES.md"), "1.3.0");
}

#[test]
fn an_entry_that_runs_a_command_or_is_open_to_change_is_refused() {
    let world = World::new();
    for (source, cause) in [
        (json!({ "source": "command", "command": "touch ran" }), "runs a command"),
        (json!({ "source": "archive", "url": "ftp://127.0.0.1/tools.zip" }), "no https URL"),
        (json!({ "source": "carrier-pigeon" }), "unknown kind"),
        (json!({ "source": "github" }), "has no `repo`"),
    ] {
        list(&world, source);
        world.run(ADD).exits(2).says(cause);
    }
    assert!(world.tree("project").is_empty());
}
