//! Private repositories.

use super::Forge;
use crate::repositories::KIT;
use crate::world::{Node, skill};

const SECRET: &str = "ghp_open_sesame";
const ADD: &str = "add acme/kit@a -a codex -y";

fn private() -> Forge {
    let forge = Forge::start();
    forge.world.write("hub/acme/kit.private", SECRET);
    forge
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_token_lets_git_in_and_is_kept_nowhere() {
    for variable in ["GH_TOKEN", "GITHUB_TOKEN"] {
        let forge = private();
        let world = &forge.world;
        world.write("home/.gitconfig", "[credential]\nhelper = store\n");
        // Git's trace has the command line of every process that it starts.
        let trace = world.path("home/trace").display().to_string();
        let variables = [(variable, SECRET), ("SKILLHOLD_LOG", "trace"), ("GIT_TRACE", &trace)];
        let run = forge.run(ADD, &variables).exits(0);
        assert_eq!(world.read("project/.agents/skills/a/SKILL.md"), skill("a"));
        assert!(!format!("{run:?}").contains(SECRET));
        assert!(world.read("home/trace").contains("x-access-token"));
        for (path, node) in world.tree("home").into_iter().chain(world.tree("project")) {
            assert!(!matches!(node, Node::File(bytes, _) if bytes.contains(SECRET)), "{path}");
        }
        forge.teammate("sync --locked -y", &[(variable, SECRET)]).exits(0);
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_token_goes_to_no_other_host() {
    let forge = private();
    let all = ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"].map(|name| (name, SECRET));
    forge.run("add https://other.test/acme/kit.git --list", &all).exits(5).says("credential helper");
    forge.run(ADD, &all[2..]).exits(5);
    forge.run(ADD, &[all[0], all[1], ("GH_HOST", "git.corp.test")]).exits(5).says("set GH_ENTERPRISE_TOKEN");
    assert!(!forge.asked().contains(SECRET));

    // It is sent on once it has shown the token.
    forge.world.write("hub/acme/kit.moved", "other.test");
    forge.run(ADD, &all).exits(5);
    let asked = forge.asked();
    assert!(asked.contains(&format!("github.com {SECRET}")) && asked.contains("other.test -"), "{asked}");
    assert!(!asked.contains(&format!("other.test {SECRET}")), "{asked}");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_wrong_token_keeps_nobody_from_what_they_can_have_without_it() {
    let forge = Forge::start();
    forge.run(ADD, &[("GH_TOKEN", "stale")]).exits(0);
    assert!(!forge.asked().contains("stale"));

    forge.world.write("hub/acme/kit.private", SECRET);
    forge.world.write("home/.gitconfig", "[credential]\nhelper = store\n");
    forge.world.write("home/.git-credentials", format!("https://me:{SECRET}@github.com\n"));
    forge.run("outdated", &[("GH_TOKEN", "stale")]).exits(0);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_login_of_gh_is_used_where_git_has_none() {
    let forge = private();
    let login =
        format!("github.com:\n  user: me\n  oauth_token: {SECRET}\n  users:\n    me:\n      oauth_token: {SECRET}\n");
    forge.world.write("home/.config/gh/hosts.yml", login);
    forge.world.write("home/.config/gh/config.yml", "version: \"1\"\n");
    forge.run(ADD, &[("GH_TOKEN", "stale")]).exits(0);
    assert!(forge.asked().contains(&format!("github.com {SECRET}")));
    assert!(!forge.world.exists("ssh-asked"));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn ssh_is_the_last_resort_and_is_remembered_but_not_stored_in_the_project() {
    let forge = private();
    let world = &forge.world;
    world.write("keys", world.read("user-key.pub"));
    forge.run(ADD, &[]).exits(0);
    assert!(world.read("ssh-asked").contains("BatchMode=yes") && world.read("ssh-asked").contains("git@github.com"));
    assert!(world.read("project/skillhold.lock").contains("source = \"acme/kit\""));

    forge.asked();
    world.git(KIT, "tag v1.0.0");
    forge.run("add acme/kit#^1@b -y", &[]).exits(0);
    assert_eq!(forge.asked(), "");
    forge.run("add acme/kit#nope -y", &[]).exits(2).says("no branch, tag or commit `nope`");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_refusal_says_what_was_tried_and_what_to_do() {
    let forge = private();
    let run = forge.run(ADD, &[("GITHUB_TOKEN", "stale")]).exits(5);
    let run =
        run.says("GITHUB_TOKEN (Authentication failed").says("git's credentials (none").says("gh (not logged in)");
    let run = run.says("SSH (").says("Permission denied").says("gh auth login --hostname github.com");
    assert!(!run.stderr.contains("folder") && !run.stderr.contains("stale"), "{}", run.stderr);

    forge.world.write("project/skills/pdf/SKILL.md", skill("pdf"));
    forge.run("add skills/pfd -y", &[]).exits(5).says("if you meant a folder, there is none at `./skills/pfd`");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn gh_host_places_what_is_typed_and_never_what_is_stored() {
    let forge = private();
    let world = &forge.world;
    let at_work = [("GH_HOST", "git.corp.test"), ("GH_ENTERPRISE_TOKEN", SECRET)];
    forge.run("add acme/kit/skills/a -a codex -y", &at_work).exits(0);
    assert!(forge.asked().lines().all(|line| line.starts_with("git.corp.test ")));
    assert!(world.read("project/skillhold.toml").contains("https://git.corp.test/acme/kit.git//skills/a"));

    world.remove("hub/acme/kit.private");
    forge.teammate("sync --locked -y", &[]).exits(0);
    assert!(forge.asked().lines().all(|line| line.starts_with("git.corp.test ")));

    forge.run("remove a -y", &at_work).exits(0);
    forge.run("add github:acme/kit@b -a codex -y", &at_work).exits(0);
    assert!(world.read("project/skillhold.lock").contains("source = \"acme/kit\""));
    forge.teammate("sync --locked -y", &at_work).exits(0);
    assert!(forge.asked().lines().all(|line| line.starts_with("github.com - ")));
    forge.run(ADD, &[("GH_HOST", "https://git.corp.test/")]).exits(2).says("GH_HOST is not the name of a host");
}
