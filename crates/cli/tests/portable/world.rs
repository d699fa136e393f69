//! A scratch home and project, and the binary under test.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub(crate) const SCRIPT: &str = "#!/bin/sh\necho sunny\n";

pub(crate) fn skill(name: &str, last: &str) -> String {
    format!(
        "---\nname: {name}\ndescription: Tells the {name} of a city.\n---\n\nfirst\n\n.\n\nmiddle\n\n..\n\n{last}\n"
    )
}

/// A build of Skillhold, and how it is started.
#[derive(Debug, Clone)]
pub(crate) struct Build {
    runner: Option<String>,
    binary: PathBuf,
    takes_portable_paths: bool,
}

impl Build {
    pub(crate) fn native() -> Self {
        Self { runner: None, binary: env!("CARGO_BIN_EXE_skillhold").into(), takes_portable_paths: false }
    }

    /// The one that `scripts/test-platforms` names, or else this system's own.
    pub(crate) fn tested() -> Self {
        match std::env::var_os("SKILLHOLD_TEST_BINARY") {
            Some(binary) => {
                Self { runner: std::env::var("SKILLHOLD_TEST_RUNNER").ok(), binary: binary.into(), ..Self::native() }
            }
            None => Self::native(),
        }
    }

    /// A build that has no executable bit and no links: that for Windows, or as its stand-in the portable paths.
    pub(crate) fn without_unix() -> Self {
        Self { takes_portable_paths: !Self::tested().is_windows(), ..Self::tested() }
    }

    pub(crate) fn is_windows(&self) -> bool {
        self.binary.extension().is_some_and(|extension| extension == "exe")
    }

    /// `path` as this build knows it.
    pub(crate) fn path(&self, path: &Path) -> String {
        match self.runner.is_some() && self.is_windows() {
            true => format!("Z:{}", path.display()).replace('/', "\\"),
            false => path.display().to_string(),
        }
    }

    /// Another program of the same system.
    pub(crate) fn beside(&self, program: &str) -> Self {
        Self { binary: program.into(), ..self.clone() }
    }

    pub(crate) fn folder(&self) -> &Path {
        self.binary.parent().unwrap()
    }
}

/// One person's machine. Its `project` and `kit` lie in a folder that teammates share.
pub(crate) struct World {
    scratch: std::rc::Rc<tempfile::TempDir>,
    pub build: Build,
    user: &'static str,
}

pub(crate) struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub said: String,
}

impl World {
    /// Its `kit` has the skill `forecast`, with executable and plain scripts, and names that are not ASCII.
    pub(crate) fn of(build: Build) -> Self {
        let scratch = tempfile::Builder::new().prefix("é x").tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir());
        let world = Self { scratch: scratch.unwrap().into(), build, user: "first" };
        fs_err::create_dir_all(world.path("project")).unwrap();
        world.write("kit/forecast/SKILL.md", skill("forecast", "last"));
        world.write("kit/forecast/références/天气.md", "晴\n");
        world.write("kit/forecast/scripts/plain.py", "#!/usr/bin/env python3\n");
        world.write("kit/forecast/scripts/run.sh", SCRIPT);
        skillhold_os::modes::set(&world.path("kit/forecast/scripts/run.sh"), 0o755).unwrap();
        world
    }

    pub(crate) fn new() -> Self {
        Self::of(Build::tested())
    }

    pub(crate) fn installed() -> Self {
        let world = Self::new();
        world.run("add ../kit -a claude codex -y").exits(0);
        world
    }

    /// Someone else, whose `project` has the manifest and the lock of this one, and nothing else.
    pub(crate) fn teammate(&self, build: Build) -> Self {
        fs_err::rename(self.path("project"), self.path("original")).unwrap();
        for file in ["skillhold.toml", "skillhold.lock"] {
            self.write(&format!("project/{file}"), self.read(&format!("original/{file}")));
        }
        Self { scratch: self.scratch.clone(), build, user: "second" }
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.scratch.path().join(path).components().collect()
    }

    pub(crate) fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs_err::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs_err::write(self.path(path), bytes).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs_err::read_to_string(self.path(path)).unwrap()
    }

    pub(crate) fn edit(&self, path: &str, old: &str, new: &str) {
        assert!(self.read(path).contains(old), "{path} has no {old:?}");
        self.write(path, self.read(path).replace(old, new));
    }

    /// `build` in the project, with a scratch home and only the variables that its system needs.
    pub(crate) fn start(&self, build: &Build) -> Command {
        let mut words = build.runner.iter().map(Path::new).chain([build.binary.as_path()]);
        let mut command = Command::new(words.next().unwrap());
        let is_needed = |name: &str| {
            name.starts_with("WINE")
                || name.eq_ignore_ascii_case("PATH")
                || skillhold_os::environment::ESSENTIAL.contains(&&*name.to_uppercase())
        };
        let home = self.path(self.user);
        fs_err::create_dir_all(&home).unwrap();
        command.args(words).current_dir(self.path("project")).env_clear();
        command.envs(std::env::vars().filter(|(name, _)| is_needed(name))).env("LANG", "C.UTF-8");
        command
            .envs(skillhold_os::environment::home_variables(&home))
            .env("SKILLHOLD_HOME", build.path(&home.join("skillhold")));
        // Wine looks for its server in the temporary folder, and the process that starts another loses `WINEPATH`.
        if build.runner.is_some() && build.is_windows() {
            command.envs(std::env::var_os("TMPDIR").map(|folder| ("TMPDIR", folder)));
        } else {
            command.envs(skillhold_os::environment::TEMP.iter().map(|name| (name, &home)));
        }
        command.envs(build.takes_portable_paths.then_some(("SKILLHOLD_PORTABLE", "1")));
        command
    }

    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = self.start(&self.build);
        command.args(words.split_whitespace());
        command
    }

    pub(crate) fn run(&self, words: &str) -> Run {
        Run::of(&mut self.command(words), "")
    }
}

impl Run {
    pub(crate) fn of(command: &mut Command, input: &str) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A command that is not found reads nothing.
        child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
        let output = child.wait_with_output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        Self {
            code: output.status.code(),
            said: format!("{stdout}{}", String::from_utf8_lossy(&output.stderr)),
            stdout,
        }
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.said);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Self {
        assert!(self.said.contains(words), "no {words:?} in\n{}", self.said);
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{}", self.said))
    }
}
