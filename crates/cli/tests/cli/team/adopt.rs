//! Taking over what hosts already have. `real::hosts::adopt` does so after the real installers; the traces here are
//! stand-ins for theirs.

use serde_json::json;

use super::states;
use crate::world::{World, skill, strings};

/// What a host finds in `folder`, by way of any links.
fn seen(world: &World, folder: &str) -> crate::world::Tree {
    _ = fs_err::remove_dir_all(world.path("seen"));
    world.tool("cp", &["-rLp", folder, "seen"]);
    world.tree("seen")
}

#[test]
fn a_skill_that_was_written_by_hand_becomes_the_project_s_own() {
    let world = World::new();
    world.write("project/.gitignore", ".claude/**/.env\n.agents/**/.env\n");
    for host in [".claude", ".agents"] {
        world.write(&format!("project/{host}/skills/a/SKILL.md"), skill("a"));
        world.write(&format!("project/{host}/skills/a/.env"), "TOKEN=1");
        world.chmod(&format!("project/{host}/skills/a/.env"), 0o600);
    }
    world.write("project/.claude/skills/b/SKILL.md", skill("b"));
    world.write("project/.claude/skills/b/inner/SKILL.md", skill("inner"));
    world.commit("project");
    let hosts = || [seen(&world, "project/.claude"), seen(&world, "project/.agents")];
    let before = (hosts(), world.tree("project/.claude"));
    world.run("status").exits(0).says("does not manage: a, b").says("skillhold adopt");
    world.run("adopt c").exits(2).says("no host has an unmanaged skill `c`");

    world.run("adopt a -y").exits(0).says("moves into skills/");
    assert_eq!(strings(&world.run("list --json").json()["unmanaged"], "/name"), ["b"]);
    world.run("adopt -y").exits(0);
    assert_eq!(hosts(), before.0);
    assert!(world.path("project/.claude/skills/a").is_symlink() && world.path("project/.agents/skills/a").is_symlink());
    assert_eq!(states(&world.run("status --json").exits(0)), ["ok", "ok"]);
    for words in ["sync --locked", "update", "adopt"] {
        world.run(words).exits(0);
        assert_eq!(hosts(), before.0);
    }
    assert!(!world.git("project", "ls-files --others --exclude-standard").contains(".env"));
    world.run("undo -y").exits(0);
    world.run("undo -y").exits(0);
    assert!(world.tree("project/.claude") == before.1 && !world.exists("project/skills"));
}

#[test]
fn a_copy_is_tied_to_a_source_only_where_that_has_had_its_bytes() {
    let world = World::with_kit(&["a", "b"]);
    let first = world.commit("kit");
    world.write("project/.claude/skills/.keep", "");
    ["a", "b"]
        .iter()
        .for_each(|name| world.copy(&format!("kit/skills/{name}"), &format!("project/.claude/skills/{name}")));
    world.edit("project/.claude/skills/b/SKILL.md", "first", "mine");
    world.release("a", "last", "newer");
    world.run("adopt --from ../nowhere -y").exits(2);
    world.run(&format!("adopt --from {} -y", world.url("kit"))).exits(0);
    let listed = world.run("list --json").json()["skills"].take();
    assert_eq!(strings(&listed, "/source"), [world.url("kit"), "./skills/b".into()]);
    assert_eq!(listed[0]["commit"], first);
    world.run("update -y").exits(0);
    assert!(world.read("project/.claude/skills/a/SKILL.md").contains("newer"));
}

#[test]
fn what_an_installer_changed_is_no_edit_and_stays_until_an_update() {
    let world = World::with_kit(&["a"]);
    world.commit("kit");
    let tree = world.git("kit", "rev-parse HEAD:skills/a");
    let keys = format!(
        "metadata:\n    github-path: skills/a\n    github-repo: {}\n    github-tree-sha: {tree}\nname:",
        world.url("kit")
    );
    let copy = "home/.copilot/skills/a/SKILL.md";
    world.write(copy, skill("a").replace("name:", &keys).replace("---\n\n", "---\n"));
    world.release("a", "last", "newer");
    let before = world.tree("home/.copilot");
    for words in ["adopt -g -y", "status -g", "sync -g", "disable a -g -y", "enable a -g -y", "status -g"] {
        world.run(words).exits(0);
    }
    assert!(world.tree("home/.copilot") == before && !world.exists("home/.agents"));
    world.edit(copy, "middle", "mine");
    world.run("update -g -y").exits(0);
    assert!(
        world.read(copy).contains("mine") && world.read(copy).contains("newer") && !world.read(copy).contains("github")
    );
}

#[test]
fn copies_that_differ_a_namesake_and_a_link_by_hand_all_stay() {
    let world = World::new();
    world.write("home/.agents/skills/a/SKILL.md", skill("a"));
    world.write("home/.claude/skills/a/SKILL.md", skill("a").replace("first", "mine"));
    world.write("home/.cursor/skills/a/SKILL.md", "---\nname: a\ndescription: Another thing.\n---\nOther.\n");
    world.write("home/work/b/SKILL.md", skill("b"));
    world.link("home/.claude/skills/b", world.path("home/work/b"));
    let hosts = || [".agents", ".claude", ".cursor"].map(|host| seen(&world, &format!("home/{host}")));
    let before = hosts();
    world.run("adopt -g -y").exits(0).says("its copies differ").says("stays as it is, unmanaged: ~/.cursor/skills/a");
    assert_eq!(hosts(), before);
    assert_eq!(states(&world.run("status -g --json").exits(1)), ["edited", "ok"]);
    world.edit("home/work/b/SKILL.md", "last", "newer");
    assert!(world.read("home/.claude/skills/b/SKILL.md").contains("newer"));
}

#[test]
fn a_host_s_plugin_is_switched_off_and_an_undo_switches_it_on() {
    let world = World::new();
    world.write_tools("market/tools");
    let entries = json!({ "name": "demo", "plugins": [{ "name": "tools", "source": "./tools" }] });
    world.write("market/.claude-plugin/marketplace.json", entries.to_string());
    world.write_tools("home/.claude/plugins/cache/gone/other/1.0.0");
    world.edit("home/.claude/plugins/cache/gone/other/1.0.0/.claude-plugin/plugin.json", "tools", "other");
    let source = json!({ "source": { "source": "directory", "path": world.path("market") } });
    let on = json!({ "tools@demo": true, "other@gone": true, "off@demo": false });
    let settings = "home/.claude/settings.json";
    world.write(
        settings,
        json!({ "model": "a", "enabledPlugins": on, "extraKnownMarketplaces": { "demo": source } }).to_string(),
    );
    world.run("list -g").says("does not manage: other, tools");

    assert!(!world.run("adopt -g -y").exits(0).says("its marketplace is not known").stdout.contains("uninstall"));
    assert!(!world.read(settings).contains("true") && world.exists("home/.claude/skills/other/.claude-plugin"));
    assert_eq!(states(&world.run("status -g --json").exits(0)), ["ok", "ok"]);
    world.edit(settings, "\"a\"", "\"later\"");
    world.run("undo -g -y").exits(0);
    let now: serde_json::Value = serde_json::from_str(&world.read(settings)).unwrap();
    assert_eq!((&now["enabledPlugins"], &now["model"]), (&on, &json!("later")));
    world.run("add ../market --plugin tools -a claude -y").exits(0).says("claude plugin uninstall tools@demo");
}

#[test]
fn find_covers_unmanaged_skills_but_not_past_the_policy_or_for_a_team() {
    let world = World::with_upstream();
    let describing = |name: &str, text| skill(name).replace(&format!("About {name}."), text);
    world.run("find calibrates telescopes").exits(1);
    world.write("project/.github/skills/optics/SKILL.md", describing("optics", "Calibrates telescopes."));
    world.write("home/.claude/skills/bread/SKILL.md", describing("bread", "Bakes sourdough bread."));
    for (request, name) in [("calibrates telescopes", "optics"), ("bakes sourdough bread", "bread")] {
        assert_eq!(world.run(&format!("find {request} --json")).exits(0).json()["data"]["matches"][0]["name"], name);
        world.run(&format!("show {name}")).exits(0).says("middle");
    }
    let served = world.served("");
    assert!(!served.client("").find("calibrates telescopes").to_string().contains("optics"));
    assert!(!served.client("").call("load_skill", json!({ "name": "optics" })).to_string().contains("middle"));
    world.set_rules(&["update.skill.install deny skill=optics"]);
    world.run("find calibrates telescopes").exits(1);
    world.run("show optics").exits(4);
}

#[test]
fn what_no_commit_could_have_stays_private_and_breaks_no_clone() {
    let world = World::new();
    world.write("project/.gitignore", ".claude\n");
    world.commit("project");
    world.write("project/.claude/skills/a/SKILL.md", skill("a"));
    world.write("project/.agents/skills/cloned/SKILL.md", skill("cloned"));
    world.commit("project/.agents/skills/cloned");
    world.run("adopt -y").exits(0).says("it stays yours");
    world.run("sync --gitignore -y").exits(0);
    assert_eq!(states(&world.run("status --json").exits(0)), ["ok", "ok"]);
    world.commit("project");
    assert_eq!(world.git("project", "ls-files skills"), "skills/.gitignore");
    world.git(".", "clone -q project clone");
    for words in ["sync --locked", "update", "outdated", "status"] {
        world.teammate(words).exits(0);
    }

    world.edit("project/skills/.gitignore", "/a/\n", "");
    world.run("enable a -y").exits(0);
    world.commit("project");
    world.git("clone", "pull -q");
    world.teammate("sync --locked -y").exits(0);
    assert_eq!(world.read("clone/.claude/skills/a/SKILL.md"), skill("a"));
}

#[test]
fn nothing_is_repaired_or_rewritten_and_paths_out_of_a_skill_keep_working() {
    let world = World::new();
    let inside = |path: &str| format!("project/.claude/skills/{path}");
    world.skill_saying(&inside("a"), "Read [the rules](../_shared/rules.md).");
    world.write(&inside("_shared/rules.md"), "rules");
    world.write(&inside("a/nested/SKILL.md"), skill("nested"));
    world.write(
        &inside("b/SKILL.md"),
        skill("other").replace("About other.", "Needs a repair: this") + "Run ~/.claude/skills/b/inner/x.sh",
    );
    world.write(&inside("b/inner/SKILL.md"), skill("inner"));
    world.write(&inside("b/inner/x.sh"), "");
    world.link(&inside("b/alias"), "inner");
    for (host, word) in [(".claude", "one"), (".agents", "two")] {
        world.write(&format!("project/{host}/skills/c/SKILL.md"), skill("c").replace("first", word));
    }
    world.commit("project");
    let hosts = || [seen(&world, "project/.claude"), seen(&world, "project/.agents")];
    let before = hosts();
    for words in ["adopt -y", "sync -y", "update -y"] {
        world.run(words).exits(0);
        assert_eq!(hosts(), before, "{words}");
        assert_eq!(world.read(&inside("a/../_shared/rules.md")), "rules");
        assert_eq!(states(&world.run("status --json").exits(1)), ["ok", "ok", "edited"]);
    }
}
