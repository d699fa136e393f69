//! Content that Git LFS keeps.

use skillhold_model::Digest;

use super::Forge;
use crate::repositories::KIT;

const ADD: &str = "add acme/kit@a -a codex -y";
const INSTALLED: &str = "project/.agents/skills/a/one.bin";

/// The skill `a` has two large files, `b` has one, and one is in no skill.
fn with_large_files() -> Forge {
    let forge = Forge::start();
    forge.world.git(KIT, "lfs install --local");
    forge.world.git(KIT, "lfs track *.bin");
    for path in ["skills/a/one", "skills/a/two", "skills/b/three", "four"] {
        forge.world.write(&format!("{KIT}/{path}.bin"), format!("The content of {path}."));
    }
    forge.world.commit(KIT);
    forge
}

fn pointer(content: &str, size: u64) -> String {
    format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {size}\n", Digest::of(content))
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_skill_gets_its_own_large_files_in_one_batch() {
    let forge = with_large_files();
    let world = &forge.world;
    // The attributes do not give this one to Git LFS.
    world.write(&format!("{KIT}/skills/a/example.txt"), pointer("elsewhere", 9));
    world.commit(KIT);
    world.write("hub/acme/kit.private", "sesame");
    let token = [("GH_TOKEN", "sesame")];
    forge.run("add acme/kit --list", &token).exits(0);
    assert!(!forge.asked().contains("lfs"));

    forge.run(ADD, &token).exits(0).says("example.txt is a Git LFS pointer");
    assert_eq!(world.tree("project/.agents/skills/a"), world.tree(&format!("{KIT}/skills/a")));
    let asked = forge.asked();
    let count = |part| asked.lines().filter(|line| line.contains("sesame") && line.contains(part)).count();
    assert_eq!((count("/batch"), count("/large/")), (1, 2), "{asked}");
    let lock = world.read("project/skillhold.lock");
    assert!(lock.contains("version = 2\n") && lock.contains("lfs = true"), "{lock}");

    forge.run("outdated --offline", &[]).exits(0);
    forge.teammate("sync --locked -y", &[token[0], ("GIT_LFS_SKIP_SMUDGE", "1")]).exits(0);
    assert_eq!(world.tree("clone/.agents/skills"), world.tree("project/.agents/skills"));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_lock_that_covers_the_pointers_is_followed_and_an_update_fills_them() {
    let forge = with_large_files();
    // This is the lock that 0.1.0 writes.
    forge.run(ADD, &[("GIT_LFS_SKIP_SMUDGE", "1")]).exits(0).says("one.bin is a Git LFS pointer");
    assert!(forge.world.read("project/skillhold.lock").contains("version = 1\n"));
    forge.teammate("sync --locked -y", &[]).exits(0);
    assert!(forge.world.read("clone/.agents/skills/a/one.bin").starts_with("version https://git-lfs"));
    assert!(!forge.asked().contains("lfs"));

    forge.run("update -y", &[]).exits(0);
    assert_eq!(forge.world.read(INSTALLED), "The content of skills/a/one.");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn content_that_is_not_what_its_pointer_says_is_never_installed() {
    let forge = with_large_files();
    let world = &forge.world;
    world.write("home/.gitconfig", "[lfs \"transfer\"]\nmaxretries = 1\n");
    let name = Digest::of("The content of skills/a/one.").to_string();
    let inner = format!("lfs/objects/{}/{}/{name}", &name[..2], &name[2..4]);
    let replace = |path: &str, content: &str| {
        world.remove(path);
        world.write(path, content);
    };
    replace(&format!("{KIT}/.git/{inner}"), "The content of another one..");
    forge.run("add acme/kit -a codex -y", &[]).says("one.bin is kept in Git LFS, and cannot be had");
    assert_eq!(world.listed(), ["b"]);

    replace(&format!("{KIT}/.git/{inner}"), "The content of skills/a/one.");
    forge.run("audit acme/kit@a", &[]).exits(0);
    let cached = world.tree("home/.cache").into_keys().find(|path| path.ends_with(&inner)).unwrap();
    replace(&format!("home/.cache/{cached}"), "The content of another one..");
    forge.run(ADD, &[]).exits(0);
    assert_eq!(world.read(INSTALLED), "The content of skills/a/one.");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_pointer_past_the_limit_and_a_server_on_this_machine_are_refused_unasked() {
    let forge = with_large_files();
    let world = &forge.world;
    world.write(&format!("{KIT}/skills/b/huge.bin"), pointer("huge", 513 << 20));
    world.write(&format!("{KIT}/.lfsconfig"), format!("[lfs]\nurl = {}\n", world.url(KIT)));
    world.commit(KIT);
    forge.run("add acme/kit@b -a codex -y", &[]).exits(2).says("512 MiB for one skill");
    forge.run(ADD, &[]).exits(2).says(".lfsconfig names a server that is not on the web");
    assert!(!forge.asked().contains("lfs"));

    world.write(&format!("{KIT}/.lfsconfig"), "[lfs]\nurl = https://other.test/acme/kit.git/info/lfs\n");
    world.commit(KIT);
    forge.run(ADD, &[]).exits(0);
    assert!(forge.asked().contains("other.test - /acme/kit.git/info/lfs"));
}

#[test]
#[ignore = "run by scripts/test-real"]
fn a_submodule_and_a_repository_on_this_machine_have_large_files_too() {
    let forge = with_large_files();
    let world = &forge.world;
    world.write("hub/acme/outer.git/SKILL.md", crate::world::skill("outer"));
    world.git(KIT, "rm -q skills/a/SKILL.md skills/b/SKILL.md");
    world.commit(KIT);
    world.commit_submodule("hub/acme/outer.git", "kit", KIT, "../kit.git");
    for source in ["acme/outer".to_owned(), world.url("hub/acme/outer.git")] {
        forge.run(&format!("add {source} -a codex -y"), &[]).exits(0);
        assert_eq!(world.read("project/.agents/skills/outer/kit/four.bin"), "The content of four.");
        forge.run("undo -y", &[]).exits(0);
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn without_git_lfs_the_error_says_to_install_it() {
    let forge = with_large_files();
    let world = &forge.world;
    world.link("only-git/git", world.tool("sh", &["-c", "command -v git"]));
    let path = world.path("only-git").display().to_string();
    forge.run(ADD, &[("PATH", &path)]).exits(5).says("git-lfs is not installed").says("GIT_LFS_SKIP_SMUDGE");
}
