//! A scratch home and project, and the means to look at them.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::real::postgres::cluster::new_database;
use crate::server::{Asked, Server};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_skillhold");
/// Where this variable has the URL of a cluster, each world has a database there in place of `usage.db`.
pub(crate) const POSTGRES: &str = "SKILLHOLD_TEST_POSTGRES";

/// A `SKILL.md` whose lines are far enough apart to merge one by one.
pub(crate) fn skill(name: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}.\n---\n\nfirst\n\n.\n\nmiddle\n\n..\n\nlast\n")
}

/// Waits for what another process is about to do.
#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    for _ in 0..3000 {
        if holds() {
            return;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    panic!("it never came about");
}

pub(crate) struct World {
    _scratch: tempfile::TempDir,
    /// Holds `home`, `project`, and any source, such as `kit`.
    pub root: PathBuf,
    pub database: Option<String>,
    /// Whether the binary does without what only Unix has, as it must on Windows.
    pub is_portable: bool,
}

impl World {
    pub(crate) fn new() -> Self {
        // Each transaction flushes its whole file system, which in memory costs nothing.
        Self::of(tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap())
    }

    /// In the new folder `root`.
    pub(crate) fn at(root: &Path) -> Self {
        let parent = root.parent().unwrap();
        let name = root.file_name().unwrap();
        Self::of(tempfile::Builder::new().prefix(name).rand_bytes(0).tempdir_in(parent).unwrap())
    }

    fn of(scratch: tempfile::TempDir) -> Self {
        let root = fs_err::canonicalize(scratch.path()).unwrap();
        for folder in ["home", "project"] {
            fs_err::create_dir(root.join(folder)).unwrap();
        }
        let database = std::env::var(POSTGRES).ok().map(|cluster| new_database(&cluster));
        Self { _scratch: scratch, root, database, is_portable: false }
    }

    /// A world with the skills `names` under `kit/skills`.
    pub(crate) fn with_kit(names: &[impl AsRef<str>]) -> Self {
        let world = Self::new();
        for name in names.iter().map(AsRef::as_ref) {
            world.write(&format!("kit/skills/{name}/SKILL.md"), skill(name));
        }
        world
    }

    /// The same, with all installed for Claude Code and Codex.
    pub(crate) fn installed(names: &[impl AsRef<str>]) -> Self {
        let world = Self::with_kit(names);
        world.run("add ../kit -a claude codex -y").exits(0);
        world
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    fn prepared(&self, path: &str) -> PathBuf {
        fs_err::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        self.path(path)
    }

    pub(crate) fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs_err::write(self.prepared(path), bytes).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs_err::read_to_string(self.path(path)).unwrap()
    }

    #[track_caller]
    pub(crate) fn edit(&self, path: &str, old: &str, new: &str) {
        assert!(self.read(path).contains(old), "no {old:?} in {path}");
        self.write(path, self.read(path).replace(old, new));
    }

    pub(crate) fn link(&self, path: &str, target: impl AsRef<Path>) {
        fs_err::os::unix::fs::symlink(target, self.prepared(path)).unwrap();
    }

    pub(crate) fn chmod(&self, path: &str, mode: u32) {
        fs_err::set_permissions(self.path(path), PermissionsExt::from_mode(mode)).unwrap();
    }

    pub(crate) fn remove(&self, path: &str) {
        fs_err::remove_file(self.path(path)).or_else(|_| fs_err::remove_dir_all(self.path(path))).unwrap();
    }

    pub(crate) fn rename(&self, from: &str, to: &str) {
        fs_err::rename(self.path(from), self.prepared(to)).unwrap();
    }

    pub(crate) fn exists(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// Everything under `path`, read without any of the code under test. A project's id, which outlasts every undo, is
    /// left out.
    pub(crate) fn tree(&self, path: &str) -> Tree {
        let top = self.path(path);
        let mut tree = Tree::new();
        let mut folders = Vec::from_iter(top.is_dir().then(|| top.clone()));
        while let Some(folder) = folders.pop() {
            let is_id =
                |entry: &fs_err::DirEntry| [".skillhold", "skillhold-id"].map(Into::into).contains(&entry.file_name());
            for entry in fs_err::read_dir(folder).unwrap().map(Result::unwrap).filter(|entry| !is_id(entry)) {
                let path = entry.path();
                let metadata = entry.metadata().unwrap();
                let node = if metadata.is_symlink() {
                    Node::Link(fs_err::read_link(&path).unwrap())
                } else if metadata.is_dir() {
                    folders.push(path.clone());
                    Node::Folder
                } else {
                    let bytes = fs_err::read(&path).unwrap().escape_ascii().to_string();
                    Node::File(bytes, metadata.permissions().mode() & 0o777)
                };
                tree.insert(path.strip_prefix(&top).unwrap().to_string_lossy().into_owned(), node);
            }
        }
        tree
    }

    /// Makes `to` an exact copy of `from`.
    pub(crate) fn copy(&self, from: &str, to: &str) {
        if self.exists(to) {
            self.remove(to);
        }
        self.tool("cp", &["-a", from, to]);
    }

    /// `program` in the project, with an empty environment but for `PATH` and the scratch home.
    pub(crate) fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.path("home"));
        command.env("GIT_CONFIG_NOSYSTEM", "1").current_dir(self.path("project"));
        command.envs(self.is_portable.then_some(("SKILLHOLD_PORTABLE", "1")));
        command.envs(self.database.iter().map(|url| ("SKILLHOLD_DATABASE", url)));
        command
    }

    /// Runs a helper program in the root, which must succeed.
    #[track_caller]
    pub(crate) fn tool(&self, program: &str, arguments: &[&str]) -> String {
        Run::of(self.program(program).args(arguments).current_dir(&self.root)).exits(0).stdout.trim().to_owned()
    }

    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = self.program(BINARY);
        let database = self.database.iter().filter(|_| !words.contains("--database"));
        command.args(database.map(|url| format!("--database={url}"))).args(words.split_whitespace());
        command
    }

    pub(crate) fn run(&self, words: &str) -> Run {
        Run::of(&mut self.command(words))
    }

    pub(crate) fn run_in(&self, folder: &str, words: &str) -> Run {
        Run::of(self.command(words).current_dir(self.path(folder)))
    }

    pub(crate) fn run_with_input(&self, words: &str, input: impl AsRef<[u8]>) -> Run {
        Run::with_input(&mut self.command(words), input)
    }

    /// Runs as a teammate, who has a home of their own, in the folder `clone`.
    pub(crate) fn teammate(&self, words: &str) -> Run {
        self.as_teammate(self.command(words))
    }

    pub(crate) fn as_teammate(&self, mut command: Command) -> Run {
        Run::of(command.env("HOME", self.path("their-home")).current_dir(self.path("clone")))
    }

    /// The names that `list` gives.
    pub(crate) fn listed(&self) -> Vec<String> {
        strings(&self.run("list --json").exits(0).json()["skills"], "/name")
    }

    #[track_caller]
    pub(crate) fn git(&self, folder: &str, words: &str) -> String {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-C", folder];
        self.tool("git", &identity.into_iter().chain(words.split_whitespace()).collect::<Vec<_>>())
    }

    /// Commits all of `folder`, which becomes a repository if it is none. Returns the commit.
    pub(crate) fn commit(&self, folder: &str) -> String {
        self.git(folder, "init -q -b main");
        self.git(folder, "add -A");
        self.git(folder, "commit -q --allow-empty -m change");
        self.git(folder, "rev-parse HEAD")
    }

    pub(crate) fn url(&self, folder: &str) -> String {
        format!("file://{}", self.path(folder).display())
    }

    /// Serves `folder` on loopback.
    pub(crate) fn serve(&self, folder: &str) -> Server {
        let folder = self.path(folder);
        Server::start(move |Asked { path, .. }| match fs_err::read(folder.join(&path[1..])) {
            Ok(body) => (200, "application/octet-stream", body),
            Err(_) => (if path.contains("busy") { 503 } else { 404 }, "text/plain", Vec::new()),
        })
    }
}

pub(crate) type Tree = BTreeMap<String, Node>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Node {
    Folder,
    Link(PathBuf),
    /// Its escaped bytes and its permission bits.
    File(String, u32),
}

#[derive(Debug)]
pub(crate) struct Run {
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")).into()
    }

    pub(crate) fn with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A command that is refused reads nothing.
        child.stdin.take().unwrap().write_all(input.as_ref()).ok();
        child.wait_with_output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Self {
        let said = self.stdout.contains(words) || self.stderr.contains(words);
        assert!(said, "no {words:?} in\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{}{}", self.stdout, self.stderr))
    }
}

impl From<Output> for Run {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }
}

/// The string at `pointer` in each element of `list`.
#[track_caller]
pub(crate) fn strings(list: &Value, pointer: &str) -> Vec<String> {
    let string = |item: &Value| item.pointer(pointer).and_then(Value::as_str).expect(pointer).to_owned();
    list.as_array().unwrap().iter().map(string).collect()
}
