//! A team's month. Each checkout is compared with what its hosts should have, and `status` must agree.

use std::collections::BTreeMap;

use crate::world::{Run, World, skill};

/// The text that hosts should have of each skill.
type Texts = BTreeMap<&'static str, String>;

struct Checkout<'a> {
    world: &'a World,
    home: &'static str,
    folder: &'static str,
}

impl Checkout<'_> {
    fn run(&self, words: &str) -> Run {
        Run::of(
            self.world.command(words).env("HOME", self.world.path(self.home)).current_dir(self.world.path(self.folder)),
        )
    }

    #[track_caller]
    fn git(&self, words: &str) -> String {
        self.world.git_as(self.home, self.folder, words).stdout
    }

    fn edit(&self, path: &str, old: &str, new: &str) {
        self.world.edit(&format!("{}/{path}", self.folder), old, new);
    }

    fn push(&self) {
        ["add -A", "commit -qm change", "push -q origin HEAD"].iter().for_each(|words| drop(self.git(words)));
    }

    /// Whether the hosts have `texts` and nothing else, which must be exactly when `status` is clean.
    #[track_caller]
    fn has(&self, texts: &Texts) -> bool {
        let of_host = |host: &str| {
            let read = |name: &'static str| {
                let path = self.world.path(&format!("{}/{host}/skills/{name}/SKILL.md", self.folder));
                Some((name, fs_err::read_to_string(path).ok()?.replace('\r', "")))
            };
            Texts::from_iter(["deploy", "pdf", "review"].into_iter().filter_map(read))
        };
        let has_them = [".claude", ".agents"].iter().all(|host| of_host(host) == *texts);
        self.run("status").exits(i32::from(!has_them));
        has_them
    }

    #[track_caller]
    fn syncs_to(&self, texts: &Texts) {
        assert!(!self.has(texts));
        self.run("sync --locked -y").exits(0);
        assert!(self.has(texts));
        assert_eq!(self.git("status --porcelain"), "");
    }
}

fn change(texts: &mut Texts, name: &str, old: &str, new: &str) {
    let text = texts.get_mut(name).unwrap();
    *text = text.replace(old, new);
}

#[test]
fn a_team_s_month() {
    let world = &World::with_kit(&["pdf", "review"]);
    world.commit("kit");
    world.git(".", "init -q --bare -b main origin");
    world.write("project/skills/deploy/SKILL.md", skill("deploy"));
    world.commit("project");
    world.git("project", "remote add origin ../origin");
    world.write("their-home/.gitconfig", "[core]\nautocrlf = true\n");
    let mut texts = Texts::from_iter(["deploy", "pdf", "review"].map(|name| (name, skill(name))));
    let ci = |texts: &Texts| {
        ["ci", "ci-home"].iter().filter(|folder| world.exists(folder)).for_each(|folder| world.remove(folder));
        world.git(".", "clone -q origin ci");
        Checkout { world, home: "ci-home", folder: "ci" }.syncs_to(texts);
    };

    // The owner sets the project up, and a teammate with CRLF checkouts joins.
    let owner = Checkout { world, home: "home", folder: "project" };
    owner.run(&format!("add {} -a claude codex --gitignore -y", world.url("kit"))).exits(0);
    owner.run("add ./skills -y").exits(0);
    owner.push();
    assert!(owner.has(&texts));
    world.git_as("their-home", ".", "clone -q origin clone");
    assert!(world.read("clone/skills/deploy/SKILL.md").contains('\r'));
    let mate = Checkout { world, home: "their-home", folder: "clone" };
    mate.syncs_to(&texts);
    mate.run("connect --git -y").exits(0);
    ci(&texts);

    // Both edit the own skill, on two branches that merge with no word from the lock.
    let lock = world.read("project/skillhold.lock");
    mate.git("checkout -q -b wording");
    mate.edit("skills/deploy/SKILL.md", "last", "from the teammate");
    let mut theirs = texts.clone();
    change(&mut theirs, "deploy", "last", "from the teammate");
    assert!(mate.has(&theirs));
    mate.push();
    owner.edit("skills/deploy/SKILL.md", "first", "from the owner");
    change(&mut texts, "deploy", "first", "from the owner");
    assert!(owner.has(&texts));
    owner.push();
    owner.git("pull -q --no-rebase --no-edit origin wording");
    owner.git("push -q origin HEAD");
    change(&mut texts, "deploy", "last", "from the teammate");
    assert!(owner.has(&texts));
    assert_eq!(world.read("project/skillhold.lock"), lock);
    mate.git("checkout -q main");
    mate.git("pull -q");
    assert!(mate.has(&texts));

    // The teammate patches someone else's skill.
    mate.edit(".agents/skills/pdf/SKILL.md", "middle", "our way");
    assert!(!mate.has(&texts));
    mate.run("patch pdf -y").exits(0);
    change(&mut texts, "pdf", "middle", "our way");
    assert!(mate.has(&texts));
    mate.push();
    owner.git("pull -q origin main");
    owner.syncs_to(&texts);
    ci(&texts);

    // The owner opens a worktree, where the router has the patched skill at once.
    owner.git("worktree add -q ../tree");
    let tree = Checkout { world, home: "home", folder: "tree" };
    assert_eq!(tree.run("show pdf").exits(0).stdout, texts["pdf"]);
    tree.syncs_to(&texts);
    let on_the_branch = texts.clone();

    // The teammate does without one skill, and the owner moves the project.
    mate.run("disable review --local -y").exits(0);
    assert_eq!(mate.git("status --porcelain"), "");
    let without_review = |texts: &Texts| texts.clone().into_iter().filter(|(name, _)| *name != "review").collect();
    assert!(mate.has(&without_review(&texts)));
    world.rename("project", "moved");
    world.write("project/.keep", "");
    let owner = Checkout { folder: "moved", ..owner };
    owner.git("worktree repair");
    assert!(owner.has(&texts));

    // Upstream releases twice, and each of them takes one release.
    for (old, new, taker) in [("first", "second release", &owner), ("last", "third release", &mate)] {
        world.edit("kit/skills/review/SKILL.md", old, new);
        world.release("pdf", old, new);
        taker.run("outdated --markdown").exits(1).says("patch is merged");
        taker.run("update -y").exits(0);
        taker.push();
        ["pdf", "review"].iter().for_each(|name| change(&mut texts, name, old, new));
        mate.git("pull -q");
        assert!(mate.has(&without_review(&texts)));
        owner.git("pull -q origin main");
        if taker.folder != owner.folder {
            owner.syncs_to(&texts);
        }
        assert!(owner.has(&texts) && tree.has(&on_the_branch));
        ci(&texts);
    }
    assert!(texts["pdf"].contains("our way"));
    tree.git("merge -q main");
    tree.syncs_to(&texts);
    mate.run("enable review --local -y").exits(0);
    assert!(mate.has(&texts));
    assert_eq!(mate.git("status --porcelain"), "");
}
