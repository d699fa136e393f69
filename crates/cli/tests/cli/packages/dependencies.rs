//! Siblings and declared dependencies come along, follow those that need them, and go with the last.

use serde_json::json;

use crate::world::{World, skill, strings};

/// `a` reaches `b` by a path, `b` names `c` in full, and `a` only mentions `d`.
fn siblings() -> World {
    let world = World::with_kit(&["c", "d"]);
    world.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    world.skill_saying("kit/skills/a", "Read [b](../b/SKILL.md), and consider `d`.");
    world.skill_saying("kit/skills/b", "Use kit:c, as [a](../a/SKILL.md) does.");
    world
}

fn requiring(world: &World, folder: &str, needs: &str) {
    let text = skill(folder.rsplit('/').next().unwrap());
    world.write(
        &format!("{folder}/SKILL.md"),
        text.replace("---\n\n", &format!("metadata:\n  requires-skills: \"{needs}\"\n---\n\n")),
    );
}

/// The repository `lib`, whose skill `base` ends with its version at each of `tags`.
fn tagged(tags: &[&str]) -> World {
    let world = World::new();
    tags.iter().for_each(|tag| publish(&world, tag));
    world
}

fn publish(world: &World, tag: &str) {
    world.skill_saying("lib/base", tag);
    world.commit("lib");
    world.git("lib", &format!("tag {tag}"));
}

#[test]
fn siblings_come_along_and_go_with_the_last_that_needs_them() {
    let world = siblings();
    let plan = world.run("add ../kit -s a -a codex -y --json").exits(0).json()["plan"].take();
    let needed_by = Vec::from_iter(plan["steps"].as_array().unwrap().iter().map(|step| step["needed_by"].clone()));
    assert_eq!(needed_by, [json!(null), json!(["a"]), json!(["b"])]);
    assert!(strings(&plan["warnings"], "/message")[0].contains("also mentions the skills d;"));
    assert!(world.last_line("project/.agents/skills/b").starts_with("Use c,"));
    assert!(!world.read("project/skillhold.toml").contains("\nb ="));
    world.run("list --tree").says("\n  needs b").says("\n    needs c");
    world.assert_a_clone_agrees();

    world.run("add ../kit -s c -y").exits(0);
    world.run("remove b -y").exits(2).says("needed as it is by a");
    world.run("remove a -y").exits(0).says("nothing needs it any more");
    assert_eq!(world.listed(), ["c"]);
    world.run("undo -y").exits(0);
    assert_eq!(world.listed(), ["a", "b", "c"]);
    world.run("status").exits(0);
}

#[test]
fn a_dependency_follows_hosts_disabling_and_routing() {
    let world = siblings();
    world.run("add ../kit -s a -a codex -y").exits(0);
    world.run("add ../kit -s a -a claude -y").exits(0);
    assert!(world.exists("project/.claude/skills/c"));
    world.run("route c -y").exits(2).says("follows what needs it");
    for (there, back) in
        [("disable a -y", "enable a -y"), ("route a -y", "unroute a -y"), ("disable * -y", "enable * -y")]
    {
        world.run(there).exits(0);
        assert!(world.tree("project/.agents/skills").is_empty(), "{there}");
        world.run("status").exits(0);
        world.run(back).exits(0);
        assert!(world.exists("project/.claude/skills/c/SKILL.md"), "{back}");
    }
}

#[test]
fn a_sibling_of_the_manifest_gains_hosts_and_cannot_be_taken_away() {
    let world = siblings();
    world.run("add ../kit -s c -a codex -y").exits(0);
    world.run("add ../kit -s a -a claude -y").exits(0);
    assert!(world.exists("project/.claude/skills/c/SKILL.md"));
    for words in ["remove c", "disable c", "remove c -a claude"] {
        world.run(&format!("{words} -y")).exits(2).says("--no-deps");
    }
    world.run("remove c -a codex -y").exits(0);
    world.run("remove * -y").exits(0);
    assert!(world.listed().is_empty());
}

#[test]
fn no_deps_leaves_them_out_for_good() {
    let world = siblings();
    world.run("add ../kit -s a --no-deps -a codex -y").exits(0).says("needs what is not installed: b");
    world.run("update -y").exits(0);
    assert_eq!(world.listed(), ["a"]);
    world.assert_a_clone_agrees();
    world.run("add ../kit -s a -y").exits(0);
    assert_eq!(world.listed(), ["a", "b", "c"]);
}

#[test]
fn an_update_brings_new_needs_and_drops_old_ones_and_sync_mends_a_merged_lock() {
    let world = siblings();
    world.run("add ../kit -s a -a codex -y").exits(0);
    world.skill_saying("kit/skills/a", "Read [d](../d/SKILL.md).");
    world.run("update a -y").exits(0);
    assert_eq!(world.listed(), ["a", "d"]);

    let lock = world.read("project/skillhold.lock");
    world.write("project/skillhold.lock", lock.split("\n[skills.d]").next().unwrap());
    world.run("status").exits(1);
    world.run("sync --locked -y").exits(1).says("does not match");
    world.run("sync -y").exits(0);
    assert_eq!(world.read("project/skillhold.lock"), lock);
}

#[test]
fn a_package_and_its_needs_install_together_or_not_at_all() {
    let world = siblings();
    world.write("project/.agents/skills/c/SKILL.md", "somebody else's");
    world.run("add ../kit -s a d -a codex -y").exits(1).says("it needs `b`: it needs `c`").says("did not install it");
    assert_eq!(world.listed(), ["d"]);

    world.remove("project/.agents/skills/c");
    world.set_rules(&["update.skill.install deny skill=c"]);
    world.run("add ../kit -s a -y").exits(4);
    assert_eq!(world.listed(), ["d"]);
}

#[test]
fn a_siblings_name_that_is_taken_is_refused_until_it_has_another() {
    let world = siblings();
    world.write("other/b/SKILL.md", skill("b"));
    world.run("add ../other -a codex -y").exits(0);
    world.run("add ../kit -s a -y").exits(2).says("--as NAME");
    world.run("add ../kit -s b --as kit-b -y").exits(0);
    assert!(world.last_line("project/.agents/skills/a").starts_with("Read [b](../kit-b/SKILL.md)"));
    world.assert_a_clone_agrees();
}

#[test]
fn a_range_takes_the_highest_tag_that_fits_all_and_a_conflict_names_both() {
    let world = tagged(&["v1.0.0", "v1.2.0", "v1.4.0", "v2.0.0", "v1.5.0-beta.1"]);
    for (name, range) in [("a", "^1.0"), ("b", "<1.3"), ("c", ">=2")] {
        requiring(&world, &format!("kit/{name}"), &format!("{}@base {range}", world.url("lib")));
    }
    let version = || world.last_line("project/.agents/skills/base");
    world.run("add ../kit -s a -a codex -y").exits(0);
    assert_eq!(version(), "v1.4.0");
    world.run("add ../kit -s b -y").exits(0);
    assert_eq!(version(), "v1.2.0");
    world.run("add ../kit -s c -y").exits(2).says("`a` asks for ^1.0").says("`c` asks for >=2").says("there is 2.0.0");
    assert_eq!(world.listed(), ["a", "b", "base"]);
    world.assert_a_clone_agrees();

    publish(&world, "v1.2.5");
    world.run("update -y").exits(0);
    assert_eq!(version(), "v1.2.5");
    world.run("update -y").exits(0).says("Nothing to do");
}

#[test]
fn a_skill_of_the_manifest_must_fit_a_range_too() {
    let world = tagged(&["v1.2.0", "v2.0.0"]);
    let lib = world.url("lib");
    requiring(&world, "kit/a", &format!("{lib}@base ^1.2"));
    world.run(&format!("add {lib} -a codex -y")).exits(0);
    world.run("add ../kit -y").exits(2).says("`a` asks for ^1.2").says("#v1.2.0");
    world.run(&format!("add {lib}#v1.2.0 -y")).exits(0);
    world.run("add ../kit -y").exits(0);
    for source in [lib.clone(), format!("{lib}#v2.0.0")] {
        world.run(&format!("add {source} -y")).exits(2).says("no version fits");
    }
    assert_eq!(world.last_line("project/.agents/skills/base"), "v1.2.0");
}

#[test]
fn a_cycle_and_a_bad_declaration_are_named() {
    let world = World::new();
    requiring(&world, "kit/a", "b");
    requiring(&world, "kit/b", "a");
    requiring(&world, "kit/c", "a one or two");
    requiring(&world, "kit/d", "absent");
    world.run("add ../kit -s a -a codex -y").exits(2).says("a -> b -> a");
    world.run("add ../kit -s c -a codex -y").exits(2).says("no range of versions");
    world.run("add ../kit -s d -a codex -y").exits(2).says("no skill `absent`");
    assert!(world.tree("project").is_empty());
    world.run("add ../kit --no-deps -a codex -y").exits(0);
}

#[test]
fn a_dependency_from_another_source_is_held_to_the_policy() {
    let world = tagged(&["v1.0.0"]);
    requiring(&world, "kit/a", &format!("{}@base", world.url("lib")));
    world.set_rules(&["update.skill.install deny source=~/../lib"]);
    world.run("add ../kit -a codex -y").exits(4).says("it needs `base`");
    assert!(world.tree("project").is_empty());
}

#[test]
fn a_source_from_elsewhere_cannot_name_one_on_this_machine() {
    let world = tagged(&["v1.0.0"]);
    requiring(&world, "kit/a", &format!("{}@base", world.path("lib").display()));
    world.tool("tar", &["czf", "kit.tgz", "kit"]);
    world.run(&format!("add {}/kit.tgz -a codex -y", world.serve(".").url)).exits(2).says("is on this machine");
}

#[test]
fn a_plugin_gets_the_plugins_that_it_declares_at_their_tags() {
    let world = World::new();
    let plugins = ["app", "base"].map(|name| json!({ "name": name, "source": format!("./{name}") }));
    world.write("kit/.claude-plugin/marketplace.json", json!({ "name": "shop", "plugins": plugins }).to_string());
    let manifest = json!({ "name": "app", "dependencies": [{ "name": "base", "version": "~1.1" }] });
    world.write("kit/app/.claude-plugin/plugin.json", manifest.to_string());
    for version in ["1.1.3", "1.2.0"] {
        world.skill_saying("kit/base/skills/core", version);
        world.commit("kit");
        world.git("kit", &format!("tag base--v{version}"));
    }
    world.run(&format!("add {} --plugin app -a claude -y", world.url("kit"))).exits(0).says("needed by app");
    assert_eq!(world.last_line("project/.claude/skills/base/skills/core"), "1.1.3");
    assert_eq!(world.json_at("project/.claude/skills/app/.claude-plugin/plugin.json"), json!({ "name": "app" }));
    world.assert_a_clone_agrees();
    world.run("remove app -y").exits(0);
    assert!(world.listed().is_empty());
}
