//! What `core.autocrlf` and `text=auto` do to a checkout.

use super::states;
use crate::world::{World, skill};

/// A project that commits all that is generated, and a clone of it with `flags`.
fn cloned(attributes: &str, flags: &str) -> World {
    let world = World::with_kit(&["a", "b"]);
    world.write("kit/skills/a/run.sh", "one\ntwo\n");
    world.write("kit/skills/b/SKILL.md", skill("b").replace('\n', "\r\n"));
    world.write("kit/skills/b/notes.txt", "plain\n");
    world.commit("kit");
    world.write("project/.gitattributes", attributes);
    world.write("project/skills/c/SKILL.md", skill("c"));
    world.run(&format!("add {} -a claude codex agents-md -y", world.url("kit"))).exits(0);
    world.run("add ./skills --copy -a claude -y").exits(0);
    world.commit("project");
    world.git(".", &format!("clone -q {flags} project clone"));
    world
}

#[test]
fn an_untouched_clone_is_clean_before_and_after_a_sync() {
    for (attributes, flags) in [("", "-c core.autocrlf=true"), ("* text=auto\n", ""), ("* text=auto eol=crlf\n", "")] {
        let world = cloned(attributes, flags);
        let checkout = world.tree("clone/.agents");
        assert_ne!(checkout, world.tree("project/.agents"));
        world.teammate("status").exits(0);
        world.teammate("sync --locked").exits(0);
        world.teammate("status").exits(0);
        world.teammate("diff --exit-code").exits(0);
        assert!(!world.teammate("show a --json").exits(0).stdout.contains("edited"));
        assert_eq!((world.git("clone", "status --porcelain"), world.tree("clone/.agents")), (String::new(), checkout));
    }
}

#[test]
fn an_edit_in_such_a_clone_is_its_lines_alone() {
    let world = cloned("", "-c core.autocrlf=true");
    world.teammate("sync").exits(0);
    world.edit("clone/.agents/skills/a/SKILL.md", "first", "mine");
    assert_eq!(world.teammate("status a --json").exits(1).json()["skills"][0]["files"].as_array().unwrap().len(), 1);
    assert_eq!(
        world
            .teammate("diff a")
            .stdout
            .lines()
            .filter(|line| line.starts_with(['+', '-']) && !line.contains("--") && !line.contains("++"))
            .count(),
        2
    );
    world.release("a", "last", "newer");
    world.teammate("update -y").exits(0);
    assert_eq!(
        world.read("clone/.agents/skills/a/SKILL.md"),
        skill("a").replace("first", "mine").replace("last", "newer")
    );
}

#[test]
fn a_checkout_of_a_source_has_the_digest_of_its_commit() {
    let world = World::installed(&["a"]);
    world.commit("kit");
    world.rename("kit", "origin");
    world.git(".", "clone -q -c core.autocrlf=true origin kit");
    world.run("outdated").exits(0);
}

#[test]
fn line_ends_that_git_did_not_change_are_an_edit() {
    let world = World::with_upstream();
    world.edit("project/.agents/skills/a/SKILL.md", "\n", "\r\n");
    assert_eq!(states(&world.run("status --json").exits(1)), ["edited", "ok"]);
}
