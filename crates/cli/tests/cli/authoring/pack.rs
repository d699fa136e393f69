//! `pack`.

use crate::world::{World, skill, strings};

fn kit() -> World {
    let world = World::with_kit(&["a", "b"]);
    world.write("kit/skills/a/scripts/go.sh", "echo");
    world.chmod("kit/skills/a/scripts/go.sh", 0o755);
    world.write(&format!("kit/skills/a/{}.md", "天".repeat(60)), "long");
    world.write("kit/skills/b/SKILL.md", format!("\u{feff}{}", skill("b")));
    world
}

fn digests(world: &World, source: &str) -> Vec<String> {
    strings(&world.run(&format!("add {source} -a claude --dry-run --json")).exits(0).json()["plan"]["steps"], "/digest")
}

#[test]
fn an_archive_depends_on_nothing_but_the_files_and_installs_as_they_do() {
    let world = kit();
    let other = kit();
    other.chmod("kit/skills/a/SKILL.md", 0o600);
    other.write("kit/skills/a/__pycache__/x.pyc", "litter");
    other.tool("touch", &["-d", "2001-01-01", "kit/skills/a/SKILL.md"]);
    for name in ["x.zip", "x.skill", "x.tar", "x.tar.gz"] {
        world.run(&format!("pack ../kit -o {name}")).exits(0).says("b: some hosts will drop it");
        other.run(&format!("pack ../kit -o {name}")).exits(0);
        assert_eq!(digests(&world, &format!("./{name}")), digests(&world, "../kit"));
    }
    assert_eq!(world.tree("project"), other.tree("project"));
    assert!(
        world
            .tool("tar", &["tvzf", "project/x.tar.gz"])
            .contains("-rwxr-xr-x 0/0               4 1980-01-01 00:00 a/scripts/go.sh")
    );
    world.run("pack ../kit -o x.rar").exits(2).says(".zip");

    // An archive inside the skill is not packed into the next.
    world.run("-C ../kit/skills/a pack").exits(0).says("a.zip is inside `a`");
    world.run("-C ../kit/skills/a pack").exits(0).says("Nothing to write");
    world.write("kit/skills/b/.npmrc", "");
    world.commit("kit");
    world.run("pack ../kit -s b").exits(0).says("b: .npmrc is packed too");
}

#[test]
fn a_site_installs_as_the_folder_does_and_leaves_the_rest_of_the_site() {
    let world = kit();
    world.write("site/index.html", "mine");
    world.run("pack ../kit --site --out ../site").exits(0);
    assert_eq!(digests(&world, &world.serve("site").url), digests(&world, "../kit"));
    world.run("pack ../kit -s b --site --out ../site").exits(0);
    let listed = ["b", "b/SKILL.md", "index.json"].map(String::from);
    assert_eq!(
        (Vec::from_iter(world.tree("site/.well-known/agent-skills").into_keys()), &*world.read("site/index.html")),
        (listed.into(), "mine")
    );

    world.write("site/.well-known/agent-skills/notes.txt", "mine");
    world.run("pack ../kit --site --out ../site").exits(2).says("`--replace`");
    world.write("kit/c/SKILL.md", "broken");
    world.run("pack ../kit").exits(2).says("c/SKILL.md, line 1");
}

#[test]
fn a_bundle_is_packed_as_its_skills() {
    let world = World::with_bundle();
    world.run("pack ../kit").exits(0).says("Pack 3 skills");
    world.step(&["build --out dist"]);
    assert_eq!(digests(&world, "./kit.zip"), digests(&world, "./dist"));
    world.edit("kit/cards/prune-alerts.md", "once a month", "weekly");
    world.run("pack ../kit").exits(2).says("has changed since it was built");
}

#[test]
fn only_its_own_output_is_replaced_unasked_and_is_never_packed_again() {
    let world = kit();
    world.write("project/backup.zip", "mine");
    world.run("pack ../kit -o backup.zip").exits(2).says("`--replace`");
    assert_eq!(world.read("project/backup.zip"), "mine");
    world.run("pack ../kit -o x.zip").exits(0);
    world.run("pack ../kit -s a -o x.zip").exits(0);

    world.run("pack ../kit --site --out ../kit").exits(0);
    world.remove("kit/skills/b");
    world.run("pack ../kit -o x.zip").exits(0).says("Pack 1 skill");
    world.edit("kit/.well-known/agent-skills/b/SKILL.md", "last", "mine");
    world.run("pack ../kit --site --out ../kit").exits(2).says("`--replace`");
}
