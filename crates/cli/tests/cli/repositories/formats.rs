//! Repositories with SHA-256 ids, and users whose git makes new kinds of repository.

use super::KIT;
use crate::world::{Run, World};

#[test]
fn a_sha256_repository_serves_every_kind_of_ref() {
    let world = World::with_hub(&["a"]);
    world.git(KIT, "init -q -b main --object-format=sha256");
    let first = world.commit(KIT);
    assert_eq!(first.len(), 64);
    world.git(KIT, "tag -a v1.0.0 -m one");
    world.write(&format!("{KIT}/skills/a/notes.md"), "Newer.\n");
    let second = world.commit(KIT);
    for (reference, commit) in
        [("", &second), ("v1.0.0", &first), ("^1", &first), (&first, &first), (&first[..9], &first)]
    {
        world.run(&format!("add acme/kit#{reference}@a -a codex -y")).exits(0);
        assert_eq!(world.run("list --json").json()["skills"][0]["commit"], commit.as_str(), "{reference}");
        world.run("outdated --offline").exits(0);
        world.assert_a_new_clone_agrees();
        world.run("undo -y").exits(0);
        world.remove("home/.cache");
    }
}

#[test]
fn a_repository_may_be_replaced_by_one_of_the_other_format() {
    let world = World::with_hub(&["a"]);
    world.commit(KIT);
    world.run("add acme/kit -a codex -y").exits(0);
    for format in ["sha256", "sha1"] {
        world.remove(&format!("{KIT}/.git"));
        world.git(KIT, &format!("init -q -b main --object-format={format}"));
        world.write(&format!("{KIT}/skills/a/notes.md"), format);
        world.commit(KIT);
        world.run("update -y").exits(0);
        assert_eq!(world.read("project/.agents/skills/a/notes.md"), format);
    }
}

#[test]
fn the_first_version_of_the_protocol_serves_sha256_too() {
    let world = World::with_hub(&["a"]);
    world.set_git("[protocol]\nversion = 0\n");
    world.git(KIT, "init -q -b main --object-format=sha256");
    world.commit(KIT);
    world.run("add acme/kit@a -a codex -y").exits(0);
    assert_eq!(world.tree("project/.agents/skills"), world.tree(&format!("{KIT}/skills")));
}

#[test]
fn the_users_defaults_for_new_repositories_change_nothing() {
    let world = World::with_hub(&["a"]);
    world.commit(KIT);
    world.set_git("[init]\ndefaultObjectFormat = sha256\ndefaultRefFormat = reftable\n");
    world.write("project/own/b/SKILL.md", crate::world::skill("b"));
    world.write("hub/acme/new.git/c/SKILL.md", crate::world::skill("c"));
    world.write("loose/d/SKILL.md", crate::world::skill("d"));
    world.commit("hub/acme/new.git");
    world.commit("project");
    let variables = [("GIT_DEFAULT_HASH", "sha256"), ("GIT_DEFAULT_REF_FORMAT", "reftable")];
    for words in
        ["add acme/kit@a -a codex -y", "add acme/new -y", "add ./own -y", "add ../loose -y", "update -y", "status"]
    {
        Run::of(world.command(words).envs(variables)).exits(0);
    }
    assert_eq!(world.listed(), ["a", "b", "c", "d"]);
}
