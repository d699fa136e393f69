//! Public repositories, from the clones in `SKILLHOLD_TEST_REPOS`.

use crate::world::{Node, Run, World, strings};

/// A published file as it is installed: with no plugin's name before a sibling, and no path to the skill's own folder.
fn rewritten(node: &Node, skill: &str) -> Node {
    let Node::File(text, mode) = node else { return node.clone() };
    Node::File(text.replace("superpowers:", "").replace(&format!("`skills/{skill}/"), "`"), *mode)
}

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
            let published = world.tree(&format!("{name}/{path}"));
            for host in [".claude", ".agents"] {
                let installed = world.tree(&format!("project/{host}/skills/{skill}"));
                assert!(installed.keys().eq(published.keys()), "{skill}");
                for (file, node) in &published {
                    assert_eq!(installed[file], rewritten(node, skill), "{skill}: {file}");
                }
            }
        }
        total += world.git(name, "ls-files *SKILL.md").lines().count();
    }
    assert_eq!(world.listed().len(), total);
    world.run("status").exits(0);
}
