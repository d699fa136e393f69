//! Public repositories, from the clones in `SKILLHOLD_TEST_REPOS`.

use crate::world::{Run, World, strings};

#[test]
#[ignore = "run by scripts/test-real"]
fn all_of_two_public_repositories_install_from_git() {
    let world = World::new();
    let mut total = 0;
    for name in ["anthropics/skills", "obra/superpowers"] {
        let clone = super::folder("SKILLHOLD_TEST_REPOS").join(name).display().to_string();
        world.tool("git", &["clone", "-q", &clone, name]);
        let mut add = world.command("add -y --json");
        let report = Run::of(add.arg(format!("file://{clone}")).args(["-a", "claude", "codex"])).exits(0).json();
        let steps = &report["plan"]["steps"];
        for (skill, path) in strings(steps, "/name").iter().zip(strings(steps, "/path")) {
            for host in [".claude", ".agents"] {
                assert!(world.tree(&format!("project/{host}/skills/{skill}")) == world.tree(&format!("{name}/{path}")));
            }
        }
        total += world.git(name, "ls-files *SKILL.md").lines().count();
    }
    assert_eq!(world.listed().len(), total);
    world.run("status").exits(0);
}
