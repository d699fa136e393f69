//! The `git` program: how it is run, and questions about the user's own repositories.

mod folders;
mod hooks;
mod ignore_rules;
mod variables;
mod work_tree;

use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use skillhold_model::text::one_line;
use skillhold_model::{Error, Result, err};
use skillhold_store::disk;

pub use self::folders::{common_folder, git_folder, line_in, repository_folder};
pub use self::hooks::GitHooks;
pub(crate) use self::ignore_rules::{IgnoreRules, is_ignored};
pub use self::ignore_rules::{ignore_rule, unignored};
pub(crate) use self::variables::{GITHUB_COM, GitHubHosts, GitVariables, SKIP_LFS, TOKENS};
pub(crate) use self::work_tree::{TrackedFile, is_committed, is_top, refuse_tracked_links, remote_url, tracked_files};
pub use self::work_tree::{may_be_cloned, staged_texts, tracks};

/// Set when we run inside a git hook; they would point git at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 13] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// A fetch arrives as one pack, whole or not at all, and nothing ever prunes it.
const SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.longpaths=true",
    "fetch.unpackLimit=1",
    "gc.auto=0",
    "maintenance.auto=false",
    "protocol.ext.allow=never",
];

const BARE: &str = "[core]\n\tbare = true\n";

/// The full id of a commit.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Commit(String);

impl std::str::FromStr for Commit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if matches!(text.len(), 40 | 64) && is_hex(text) {
            return Ok(Self(text.to_ascii_lowercase()));
        }
        Err(err!(BadLock, "`{text}` is not the full id of a commit"))
    }
}

pub(crate) fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn git() -> Command {
    let mut command = Command::new("git");
    for variable in REPOSITORY_VARIABLES {
        command.env_remove(variable);
    }
    command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    command.arg("--no-replace-objects").env("LC_ALL", "C");
    // Not the flag, which no later argument can take back.
    command.env("GIT_LITERAL_PATHSPECS", "1");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub(crate) fn spawn(command: &mut Command) -> Result<Child> {
    // Only the subcommand is logged, since a later argument may be a private URL.
    let is_word = |arg: &&str| !arg.starts_with('-') && !arg.contains(['/', '=']);
    tracing::debug!(subcommand = command.get_args().filter_map(|arg| arg.to_str()).find(is_word), "running git");
    command
        .spawn()
        .map_err(|cause| err!(Git, "git could not be started: {cause}").hint("install git and put it on PATH"))
}

/// What `command` prints, or what it complains of.
pub(crate) fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = spawn(command)?.wait_with_output()?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(failure(&output))
}

/// Runs `command` with `input` on its standard input.
fn output_for(command: &mut Command, input: &str) -> Result<Output> {
    let mut child = spawn(command.stdin(Stdio::piped()))?;
    let stdin = child.stdin.take();
    Ok(std::thread::scope(|threads| {
        // Git answers while it is still being asked; one thread for both would deadlock.
        threads.spawn(|| stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
        child.wait_with_output()
    })?)
}

/// What `command` prints for `input`, or what it complains of.
pub(crate) fn answer_to(command: &mut Command, input: &str) -> Result<Vec<u8>> {
    let output = output_for(command, input)?;
    if output.status.success() { Ok(output.stdout) } else { Err(failure(&output)) }
}

fn failure(output: &Output) -> Error {
    err!(Git, "git failed: {}", one_line(String::from_utf8_lossy(&output.stderr).trim()))
}

/// The hash that names a repository's objects. Git fetches only between repositories that agree on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ObjectFormat {
    Sha1,
    Sha256,
}

impl ObjectFormat {
    /// That of a repository which [`create_bare`] has made.
    pub(crate) fn of(folder: &Path) -> Self {
        let is_sha256 = fs_err::read_to_string(folder.join("config")).is_ok_and(|text| text.contains("= sha256"));
        if is_sha256 { Self::Sha256 } else { Self::Sha1 }
    }

    pub(crate) fn other(self) -> Self {
        if self == Self::Sha1 { Self::Sha256 } else { Self::Sha1 }
    }

    /// Gives it to such a repository, which must have no objects.
    pub(crate) fn set(self, folder: &Path) -> Result<()> {
        let extension = match self {
            Self::Sha1 => "",
            Self::Sha256 => "\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n",
        };
        replace_file(&folder.join("config"), &format!("{BARE}{extension}"))
    }
}

/// Makes `folder` a bare repository, unless it is one. A `git init` could outlive us, and go on writing there. It would
/// also follow the user's defaults for the formats of objects and refs.
pub(crate) fn create_bare(folder: &Path) -> Result<()> {
    if folder.join("HEAD").exists() {
        return Ok(());
    }
    for inner in ["info", "objects/info", "objects/pack", "refs"] {
        disk::create_cache_dirs(&folder.join(inner))?;
    }
    fs_err::write(folder.join("config"), BARE)?;
    replace_file(&folder.join("HEAD"), "ref: refs/heads/main\n")
}

pub(crate) fn replace_file(path: &Path, text: &str) -> Result<()> {
    Ok(disk::replace_cached(path, |slot| fs_err::write(slot, text))?)
}

skillhold_model::serde_as_string!(Commit);
skillhold_model::string_newtype!(Commit);
