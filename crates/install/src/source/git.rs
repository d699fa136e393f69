//! Bare mirrors of git repositories, driven through the `git` program.
//!
//! Content is read from objects and never checked out, so no line-end setting, filter or hook
//! can change it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde::{Deserialize, Serialize};
use skillhold_model::{Code, Digest, Error, RelPath, Result};
use skillhold_store::disk::{self, Guard};
use skillhold_store::{Blob, Spool};

use super::Fetcher;
use super::listing::{Bytes, Entry, Listing, Node};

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
const SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "fetch.unpackLimit=1",
    "gc.auto=0",
    "maintenance.auto=false",
    "protocol.ext.allow=never",
];

/// The full id of a commit.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Commit(String);

impl TryFrom<String> for Commit {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        if matches!(text.len(), 40 | 64) && is_hex(&text) {
            return Ok(Self(text.to_ascii_lowercase()));
        }
        Err(Error::new(Code::BadLock, format!("`{text}` is not the full id of a commit")))
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn git() -> Command {
    let mut command = Command::new("git");
    for variable in REPOSITORY_VARIABLES {
        command.env_remove(variable);
    }
    command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    command.args(["--no-replace-objects", "--literal-pathspecs"]).env("LC_ALL", "C");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn spawn(command: &mut Command) -> Result<Child> {
    command.spawn().map_err(|cause| {
        Error::new(Code::Git, format!("git could not be started: {cause}")).hint("install git and put it on PATH")
    })
}

/// What `command` prints, or what it complains of.
fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = spawn(command)?.wait_with_output()?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(Error::new(Code::Git, format!("git failed: {}", String::from_utf8_lossy(&output.stderr).trim())))
}

/// Whether the repository around `folder` tracks exactly `path`, which then came with a clone.
pub(crate) fn tracks(folder: &Path, path: &Path) -> bool {
    ask(folder, &["ls-files"], path).is_some_and(|listed| !listed.is_empty())
}

/// Whether `path` may have come with a clone. Where git cannot say, it may have.
pub fn may_be_cloned(path: &Path) -> bool {
    let repository = path.ancestors().skip(1).find(|folder| folder.join(".git").exists());
    path.is_symlink()
        || repository.is_some_and(|top| ask(top, &["ls-files"], path).is_none_or(|listed| !listed.is_empty()))
}

/// Whether `path` is as the current commit of the repository around `folder` has it.
pub(crate) fn is_committed(folder: &Path, path: &Path) -> bool {
    ask(folder, &["status", "--porcelain", "--ignored"], path).is_some_and(|changes| changes.is_empty())
}

/// Asks the user's own repository about `path`, and writes nothing to it.
fn ask(folder: &Path, question: &[&str], path: &Path) -> Option<Vec<u8>> {
    let mut command = git();
    command.args(["--no-optional-locks", "-c", "core.fsmonitor=false", "-C"]).arg(folder);
    output(command.args(question).arg("--").arg(path)).ok()
}

#[derive(Debug, Clone)]
pub(crate) struct Mirror {
    url: String,
    folder: PathBuf,
}

impl Mirror {
    pub(crate) fn new(mirrors: &Path, url: &str) -> Self {
        Self { url: url.to_owned(), folder: mirrors.join(format!("{:.32}", Digest::of(url))) }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether a fetch has ever succeeded, which shows that the URL is a repository.
    pub(crate) fn is_filled(&self) -> bool {
        self.folder.join("refs/skillhold").is_dir()
    }

    fn git(&self) -> Command {
        let mut command = git();
        command.arg("--git-dir").arg(&self.folder);
        command
    }

    /// The object id that `revision` names in the mirror.
    pub(crate) fn object(&self, revision: &str) -> Option<String> {
        let id = output(self.git().args(["rev-parse", "--verify", "--quiet", revision])).ok()?;
        Some(String::from_utf8_lossy(&id).trim().to_owned())
    }

    fn commit(&self, revision: &str) -> Option<Commit> {
        self.object(&format!("{revision}^{{commit}}"))?.try_into().ok()
    }

    /// The commit that `reference` names now, or named at the last fetch when offline.
    pub(crate) fn resolve(&self, reference: &str, fetcher: &Fetcher<'_>) -> Result<Commit> {
        let is_id = reference.len() >= 4 && is_hex(reference);
        let is_full_id = is_id && reference.len() >= 40;
        if let Some(commit) = is_full_id.then(|| self.commit(reference)).flatten() {
            return Ok(commit);
        }
        let kept_as = format!("refs/skillhold/{:.32}", Digest::of(reference));
        let known = || self.commit(&kept_as).or_else(|| is_id.then(|| self.commit(reference)).flatten());
        if fetcher.offline {
            return known().ok_or_else(|| super::offline(&format!("`{reference}` of {}", self.url)));
        }
        let missing = || {
            let message = match reference {
                "HEAD" => format!("{} has no default branch with a commit", self.url),
                _ => format!("{} has no branch, tag or commit `{reference}`", self.url),
            };
            Error::new(Code::NotFound, message)
        };
        let refspec = format!("+{reference}:{kept_as}");
        let mut fetched = self.fetch(&["--depth=1"], &[&refspec], fetcher);
        if fetched.as_ref().is_err_and(|error| error.message.contains("shallow")) {
            fetched = self.fetch(&[], &[&refspec], fetcher);
        }
        let not_served = ["couldn't find remote ref", "not our ref", "unadvertised", "annot obtain"];
        match fetched {
            Ok(()) => known().ok_or_else(missing),
            Err(error) if !not_served.iter().any(|words| error.message.contains(words)) => Err(error),
            // A server may not serve a commit by its id, and never by a short one.
            Err(_) if is_id => {
                self.fetch_history(fetcher)?;
                self.commit(reference).ok_or_else(missing)
            }
            Err(_) => Err(missing()),
        }
    }

    /// Brings in every branch and tag with all their commits.
    pub(crate) fn fetch_history(&self, fetcher: &Fetcher<'_>) -> Result<()> {
        // This depth is git's word for "all", and unlike `--unshallow` suits any mirror.
        let shallow = self.folder.join("shallow").exists();
        let depth: &[&str] = if shallow { &["--depth=2147483647"] } else { &[] };
        self.fetch(depth, &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"], fetcher)
    }

    fn fetch(&self, options: &[&str], refspecs: &[&str], fetcher: &Fetcher<'_>) -> Result<()> {
        self.folder.parent().map_or(Ok(()), disk::create_private_dirs)?;
        let waiting = || fetcher.progress.waiting_for(&format!("another fetch of {}", self.url));
        let _turn = Guard::exclusive(&self.folder.with_extension("lock"), waiting)?;
        let attempt = || {
            if !self.folder.join("HEAD").exists() {
                output(git().args(["init", "--quiet", "--bare", "--template="]).arg(&self.folder))?;
            }
            self.run_fetch(options, refspecs, fetcher)
        };
        // What a kill or a full disk left of a mirror is thrown away: it is only a cache.
        let damage = [".lock'", "corrupt", "bad object", "bad config", "not a git repository", "inflate"];
        attempt().or_else(|error| {
            if !damage.iter().any(|words| error.message.contains(words)) {
                return Err(error);
            }
            disk::remove(&self.folder)?;
            attempt()
        })
    }

    fn run_fetch(&self, options: &[&str], refspecs: &[&str], fetcher: &Fetcher<'_>) -> Result<()> {
        fetcher.progress.working(&format!("Fetching {}", self.url));
        let mut command = self.git();
        command.args(["fetch", "--progress", "--no-tags", "--no-recurse-submodules", "--update-shallow"]);
        command.args(options).arg("--").arg(&self.url).args(refspecs).stdout(Stdio::null());
        if !fetcher.interactive {
            command.env("GIT_TERMINAL_PROMPT", "0");
        }
        let mut child = spawn(&mut command)?;
        let mut said = Vec::new();
        for piece in child.stderr.take().map(BufReader::new).into_iter().flat_map(|r| r.split(b'\r')) {
            for line in String::from_utf8_lossy(&piece?).lines().map(str::trim) {
                if line.contains("% (") {
                    fetcher.progress.working(&format!("Fetching {}: {line}", self.url));
                } else if !line.is_empty() {
                    said.push(line.trim_start_matches("fatal: ").to_owned());
                }
            }
        }
        if child.wait()?.success() {
            return Ok(());
        }
        Err(Error::new(Code::Git, format!("git could not fetch {}: {}", self.url, said.join(" ")))
            .hint("check the address and your access; a local folder is written `./folder`"))
    }

    /// The commits up to `head` that changed `path`, newest first.
    pub(crate) fn history(&self, head: &Commit, path: &RelPath, most: usize) -> Result<Vec<Commit>> {
        let mut command = self.git();
        command.args(["rev-list", &format!("--max-count={most}"), &head.0, "--"]);
        let ids = output(command.args((!path.is_root()).then(|| path.as_str())))?;
        String::from_utf8_lossy(&ids).lines().map(|id| id.to_owned().try_into()).collect()
    }

    pub(crate) fn list(&self, commit: &Commit, spool: &mut Spool) -> Result<Listing> {
        let rows = output(self.git().args(["ls-tree", "-r", "-z", "-l", "--full-tree", &commit.0]))?;
        let (mut listing, mut links) = (Listing::default(), Vec::new());
        for row in rows.split(|byte| *byte == 0) {
            let mut halves = row.splitn(2, |byte| *byte == b'\t');
            let (Some(facts), Some(name)) = (halves.next(), halves.next()) else { continue };
            match String::from_utf8_lossy(facts).split_whitespace().collect::<Vec<_>>()[..] {
                ["120000", _, id, size] if size.len() < 5 => links.push((name, id.to_owned())),
                [mode, "blob", id, size] => {
                    let (size, bytes) = (size.parse().unwrap_or(u64::MAX), Bytes::Object(id.into()));
                    listing.insert(name, Node::File(Entry { executable: mode == "100755", size, bytes }))?;
                }
                _ => listing.insert(name, Node::LeftOut("is a git submodule".into()))?,
            }
        }
        let targets = self.read(links.iter().map(|(_, id)| id.as_str()).collect(), spool)?;
        for (name, id) in &links {
            let target = targets.get(id.as_str()).map(Blob::read).transpose()?.unwrap_or_default();
            listing.insert(name, Node::Link(String::from_utf8_lossy(&target).into_owned()))?;
        }
        Ok(listing)
    }

    /// Reads the objects `ids` into `spool` with one process.
    pub(crate) fn read<'a>(&self, ids: BTreeSet<&'a str>, spool: &mut Spool) -> Result<BTreeMap<&'a str, Blob>> {
        if ids.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut command = self.git();
        command.args(["cat-file", "--batch", "--buffer"]).stdin(Stdio::piped()).stderr(Stdio::null());
        let mut child = spawn(&mut command)?;
        let lost = || {
            Error::new(Code::Git, format!("the cached mirror of {} is damaged", self.url))
                .hint(format!("delete {} and try again", self.folder.display()))
        };
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or_else(lost)?;
        let request: String = ids.iter().flat_map(|id| [id, "\n"]).collect();
        let blobs = std::thread::scope(|threads| {
            // Git answers while it is still being asked; one thread for both would deadlock.
            threads.spawn(move || input.write_all(request.as_bytes()));
            let mut output = BufReader::with_capacity(128 * 1024, output);
            let mut next = || -> Result<Blob> {
                let mut header = String::new();
                output.read_line(&mut header)?;
                let size = header.split_whitespace().nth(2).and_then(|size| size.parse().ok());
                let blob = spool.append(output.by_ref().take(size.ok_or_else(lost)?))?;
                output.read_exact(&mut [0]).map_err(|_| lost())?;
                Ok(blob)
            };
            ids.iter().map(|id| Ok((*id, next()?))).collect()
        });
        child.wait()?;
        blobs
    }
}
