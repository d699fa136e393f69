//! `run` on this machine's kernel, against files and loopback servers that each test makes.

mod background;
mod closed;
mod consent;
mod granted;
mod kernels;
mod layer;
mod network;
mod published;
mod refusals;
mod running;
mod usage;
mod uv;
mod writing;

use std::ffi::OsStr;
use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::world::{BINARY, Run, World, skill};

const NOBODY: u32 = 65534;
/// Each runs its first argument.
const SCRIPTS: [(&str, &str); 3] = [
    ("do.sh", "code=$1; shift; eval \"$code\""),
    ("do.py", "import os, socket, subprocess, sys, urllib.request\nexec(sys.argv[1])"),
    ("do.js", "eval(process.argv[2])"),
];

/// Starts Skillhold as the same user, in a user namespace that is the last that the kernel allows.
const WITH_NO_NAMESPACES: &str = r#"#!/bin/sh
last="/usr/bin/unshare --map-user=$(/usr/bin/id -u) --map-group=$(/usr/bin/id -g)"
exec /usr/bin/unshare -r /bin/sh -c "echo 1 > /proc/sys/user/max_user_namespaces && exec $last \"\$@\"" sh BINARY "$@"
"#;

#[derive(Debug, Clone, Copy, PartialEq)]
enum User {
    Root,
    Ordinary,
}

/// A project with the skill `a`, whose scripts do as a test says.
struct Lab {
    world: World,
    /// What makes a command the user's, where the tests run as the other kind.
    switch: Option<User>,
    binary: PathBuf,
}

impl Deref for Lab {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

/// `scripts/test-real` runs these tests a second time, at the basic level.
fn is_basic() -> bool {
    std::env::var_os("SKILLHOLD_TEST_BASIC_LEVEL").is_some()
}

fn is_root() -> bool {
    fs_err::metadata("/proc/self").unwrap().uid() == 0
}

impl Lab {
    fn new() -> Self {
        Self::with(&skill("a"), "")
    }

    fn with(skill_file: &str, flags: &str) -> Self {
        let lab = Self::empty(Self::own_user());
        lab.install(skill_file, flags);
        lab
    }

    /// One as root, and one as an ordinary user.
    fn both() -> [Self; 2] {
        [User::Root, User::Ordinary].map(|user| {
            let lab = Self::empty(user);
            lab.install(&skill("a"), "");
            assert_eq!(lab.sh("id -u").exits(0).stdout == "0\n", user == User::Root);
            lab
        })
    }

    fn own_user() -> User {
        if is_root() { User::Root } else { User::Ordinary }
    }

    fn empty(user: User) -> Self {
        Self::within(World::new(), user)
    }

    fn within(world: World, user: User) -> Self {
        let switch = Some(user).filter(|user| (*user == User::Root) != is_root());
        let mut binary = PathBuf::from(BINARY);
        if switch == Some(User::Ordinary) {
            binary = world.path("skillhold");
            // Written from this process, it could be open in another test's fork, and then could not be run.
            world.tool("cp", &[BINARY, "skillhold"]);
        }
        if is_basic() {
            world.write("no-namespaces.sh", WITH_NO_NAMESPACES.replace("BINARY", binary.to_str().unwrap()));
            world.tool("install", &["-m", "755", "no-namespaces.sh", "no-namespaces"]);
            binary = world.path("no-namespaces");
        }
        Self { world, switch, binary }
    }

    fn install(&self, skill_file: &str, flags: &str) {
        self.write("kit/a/SKILL.md", skill_file);
        SCRIPTS.iter().for_each(|(name, text)| self.write(&format!("kit/a/{name}"), text));
        Run::of(&mut self.skillhold(&format!("add ../kit -a claude codex -y {flags}"))).exits(0);
    }

    /// `program` as the lab's user, who owns all its files, with only the system's programs on the `PATH`.
    fn as_user(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command =
            self.program(if self.switch == Some(User::Root) { "unshare".as_ref() } else { program.as_ref() });
        match self.switch {
            Some(User::Root) => _ = command.arg("--map-root-user").arg(program),
            Some(User::Ordinary) => {
                self.tool("chown", &["-hR", &format!("{NOBODY}:{NOBODY}"), "."]);
                command.uid(NOBODY).gid(NOBODY);
            }
            None => {}
        }
        command.env("PATH", "/usr/bin:/bin").env("TOKEN", "CANARY");
        command
    }

    fn skillhold(&self, words: &str) -> Command {
        let mut command = self.as_user(&self.binary);
        command.args(words.split_whitespace());
        command
    }

    /// The command that runs `code` by the script `do.KIND`.
    fn script(&self, kind: &str, code: &str) -> Command {
        let mut command = self.skillhold(&format!("run a do.{kind} --"));
        command.arg(self.fill(code));
        command
    }

    fn fill(&self, code: &str) -> String {
        code.replace("ROOT", self.root.to_str().unwrap())
    }

    /// A name that no other test uses in the machine's temporary folders.
    fn unique_name(&self) -> String {
        format!("skillhold-test{}", self.root.file_name().unwrap().to_str().unwrap().replace('.', "-"))
    }

    fn sh(&self, code: &str) -> Run {
        Run::of(&mut self.script("sh", code))
    }

    fn py(&self, code: &str) -> Run {
        Run::of(&mut self.script("py", code))
    }

    /// The same code with no sandbox, to show that it would work.
    fn outside(&self, kind: &str, code: &str) -> Run {
        let mut command = self.as_user(if kind == "py" { "python3" } else { "bash" });
        Run::of(command.arg(format!(".agents/skills/a/do.{kind}")).arg(self.fill(code)))
    }

    /// Lets `permit grant` work with nobody to ask, and gives `permissions`.
    fn grant(&self, permissions: &str) {
        if !self.exists(crate::permits::POLICY) {
            self.set_rules(&["policy.grant.change allow"]);
        }
        Run::of(&mut self.skillhold(&format!("permit grant a {}", self.fill(permissions)))).exits(0);
    }
}

impl Run {
    /// The folder in which Skillhold has put what it could not put in its place.
    #[track_caller]
    fn rescued(&self) -> PathBuf {
        let folder = self.stderr.split_whitespace().find(|word| word.contains("/skillhold-output-"));
        folder.unwrap_or_else(|| panic!("{self:#?}")).into()
    }

    #[track_caller]
    fn clear_rescued(self) {
        fs_err::remove_dir_all(self.rescued()).unwrap();
    }

    /// It failed, and showed no secret.
    #[track_caller]
    fn fails(self) -> Self {
        assert!(self.code != Some(0) && self.code != Some(126) && !self.stdout.contains("CANARY"), "{self:#?}");
        self
    }
}
