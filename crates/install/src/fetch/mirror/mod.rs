//! Bare mirrors of git repositories.
//!
//! Content is read from objects and never checked out, so no line-end setting, filter or hook
//! can change it. Git only ever reads a mirror: it fetches into a [`Quarantine`].
//!
//! A mirror has all the trees of each of its commits, and of their files only those that were asked for. It names no
//! server, so git never goes for a missing file by itself.

mod access;
mod history;
mod lfs;
mod objects;
mod quarantine;
mod tags;
mod transfer;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use skillhold_model::{Code, Digest, Error, Result, err};
use skillhold_store::disk::{self, FileLock};

use self::access::Access;
pub(super) use self::lfs::Pointer;
pub(super) use self::objects::{EntryKind, Sizes, TreeEntry};
use self::quarantine::{Quarantine, REFS};
pub(crate) use self::tags::Tags;
use self::transfer::{REMOTE, Transfer};
use super::offline;
use crate::Progress;
use crate::git::{Commit, GitHubHosts, ObjectFormat, create_bare, git, is_hex, output, spawn};
use crate::source::PrivateUrl;

// Git's exit code does not tell these answers of a server from other failures. Each has a space, so no URL holds one.
const NO_SHALLOW_FETCH: [&str; 1] = ["does not support shallow"];
const NOT_SERVED: [&str; 4] = ["couldn't find remote ref", "not our ref", "unadvertised object", "annot obtain"];
const OTHER_FORMAT: [&str; 3] = ["mismatched algorithms", "repository's object format", "does not support algorithm"];

/// Where all of a repository is likely to be wanted, its smaller files come with its first commit, which saves a round
/// trip. One that turns out to have more of them than this is fetched like any other.
const MOST_BYTES_UNASKED: u64 = 16 << 20;

/// The user's settings for all servers.
#[derive(Debug, Clone)]
pub(super) struct Connection {
    /// The folder of all mirrors.
    pub mirrors: PathBuf,
    pub is_offline: bool,
    pub is_interactive: bool,
    pub timeout: Result<Duration>,
    pub github_hosts: GitHubHosts,
    pub names_ssh_program: bool,
}

/// Which files come with a commit, from a server that can leave any out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Files {
    None,
    Small,
    /// Those that the mirror's own commits do not have.
    New,
    /// Also those of its own commits.
    All,
}

#[derive(Debug, Clone)]
pub(crate) struct Mirror {
    url: String,
    private_url: PrivateUrl,
    folder: PathBuf,
    /// Whether the repository is on this machine.
    is_near: bool,
    access: Access,
    connection: Connection,
}

pub(super) fn folder_for(mirrors: &Path, url: &str) -> PathBuf {
    mirrors.join(format!("{:.32}", Digest::of(url)))
}

impl Mirror {
    pub(super) fn new(url: &str, private_url: &PrivateUrl, is_near: bool, connection: Connection) -> Self {
        Self {
            url: url.to_owned(),
            private_url: private_url.clone(),
            folder: folder_for(&connection.mirrors, url),
            is_near,
            access: Access::new(url, &connection.github_hosts, connection.is_interactive, connection.names_ssh_program),
            connection,
        }
    }

    /// The mirror of the repository at `url`, with the same settings.
    pub(super) fn beside(&self, url: &str, is_near: bool) -> Self {
        Self::new(url, &PrivateUrl::default(), is_near, self.connection.clone())
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }

    pub(super) fn is_near(&self) -> bool {
        self.is_near
    }

    /// A repository on this machine needs no network.
    pub(crate) fn is_offline(&self) -> bool {
        self.connection.is_offline && !self.is_near
    }

    fn require_network(&self) -> Result<()> {
        if self.is_offline() { Err(offline(&format!("a file of {}", self.url))) } else { Ok(()) }
    }

    /// Whether a fetch has ever succeeded, which shows that the URL is a repository.
    pub(crate) fn is_filled(&self) -> bool {
        self.folder.join(REFS).is_dir()
    }

    fn git(&self) -> Command {
        git_in(&self.folder)
    }

    /// The object id that `revision` names in the mirror.
    pub(crate) fn object(&self, revision: &str) -> Option<String> {
        let id = output(self.git().args(["rev-parse", "--verify", "--quiet", revision])).ok()?;
        Some(String::from_utf8_lossy(&id).trim().to_owned())
    }

    fn commit(&self, revision: &str) -> Option<Commit> {
        self.object(&format!("{revision}^{{commit}}"))?.parse().ok()
    }

    /// The commit that `reference` names now, or named at the last fetch when offline.
    pub(super) fn resolve(&self, reference: &str, files: Files, progress: Option<&dyn Progress>) -> Result<Commit> {
        let is_full_id = reference.len() >= 40 && is_hex(reference);
        if let Some(commit) = (is_full_id && self.is_filled()).then(|| self.commit(reference)).flatten() {
            return Ok(commit);
        }
        if self.is_offline() {
            return self.known(reference).ok_or_else(|| offline(&format!("`{reference}` of {}", self.url)));
        }
        // To a repository of the other format, an id is only the name of a ref.
        if is_full_id && reference.len() == 64 && !self.is_filled() {
            self.set_format(ObjectFormat::Sha256)?;
        }
        self.again_if_damaged(|| self.fetch_reference(reference, files, progress))
    }

    /// The commit that `reference` named at the last fetch.
    fn known(&self, reference: &str) -> Option<Commit> {
        self.commit(&kept_as(reference)).or_else(|| may_be_id(reference).then(|| self.commit(reference)).flatten())
    }

    fn fetch_reference(&self, reference: &str, files: Files, progress: Option<&dyn Progress>) -> Result<Commit> {
        let missing = || {
            let message = match reference {
                "HEAD" => format!("{} has no default branch with a commit", self.url),
                _ => format!("{} has no branch, tag or commit `{reference}`", self.url),
            };
            Error::new(Code::NotFound, message)
        };
        // A server sends files as changes to those of the commits that we have, which a mirror may lack.
        let files = if files == Files::Small && self.is_filled() { Files::None } else { files };
        let fetch = |files| self.fetch_tips(&[&format!("+{reference}:{}", kept_as(reference))], files, progress);
        let fetched = match fetch(files) {
            Err(error) if error.code == Code::LimitExceeded => fetch(Files::None),
            fetched => fetched,
        };
        match fetched {
            Ok(()) => self.known(reference).ok_or_else(missing),
            Err(error) if !says(&error, &NOT_SERVED) => Err(error),
            // A server may not serve a commit by its id, and never by a short one.
            Err(_) if may_be_id(reference) => {
                self.fetch_all_branches(files, progress)?;
                self.commit(reference).ok_or_else(missing)
            }
            Err(_) => Err(missing()),
        }
    }

    /// Brings in the commits that `refspecs` name, without their parents where the server can leave those out.
    fn fetch_tips(&self, refspecs: &[&str], files: Files, progress: Option<&dyn Progress>) -> Result<()> {
        self.fetch_to_depth("--depth=1", refspecs, files, progress)
    }

    /// Brings in the commits of every branch and tag.
    fn fetch_all_branches(&self, files: Files, progress: Option<&dyn Progress>) -> Result<()> {
        let files = if files == Files::Small { Files::None } else { files };
        let refspecs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
        // This depth is git's word for "all", and unlike `--unshallow` suits any mirror.
        self.fetch_to_depth("--depth=2147483647", &refspecs, files, progress)
    }

    fn fetch_to_depth(
        &self,
        depth: &str,
        refspecs: &[&str],
        files: Files,
        progress: Option<&dyn Progress>,
    ) -> Result<()> {
        match self.fetch(&[depth], refspecs, files, progress) {
            // A plain web server. With a filter, git would start another fetch for each object that it looks for there.
            Err(error) if says(&error, &NO_SHALLOW_FETCH) => {
                // It cannot add to a history that an earlier server has cut short.
                if self.folder.join("shallow").exists() {
                    self.discard(&self.lock()?)?;
                }
                self.fetch(&[], refspecs, if files == Files::All { files } else { Files::New }, progress)
            }
            fetched => fetched,
        }
    }

    /// The mirror is locked before and after, and never while a server is waited for.
    fn fetch(&self, options: &[&str], refspecs: &[&str], files: Files, progress: Option<&dyn Progress>) -> Result<()> {
        let arguments = fetch_arguments(files, options, refspecs);
        let mut may_switch = true;
        loop {
            let create = if files == Files::All { Quarantine::empty } else { Quarantine::borrowing };
            let quarantine = create(&self.folder, &self.lock()?)?;
            let most_bytes = (files == Files::Small).then_some(MOST_BYTES_UNASKED);
            match (Transfer { most_bytes, progress, ..Transfer::new(self, quarantine.path(), &arguments) }).run() {
                Err(error) if may_switch && says(&error, &OTHER_FORMAT) => {
                    self.set_format(quarantine.format.other())?
                }
                fetched => return fetched.and_then(|()| quarantine.migrate(&self.lock()?)),
            }
            may_switch = false;
        }
    }

    /// What the mirror has in another format is of a repository that has been replaced.
    fn set_format(&self, format: ObjectFormat) -> Result<()> {
        let lock = self.lock()?;
        if ObjectFormat::of(&self.folder) == format {
            return Ok(());
        }
        if self.is_filled() {
            self.discard(&lock)?;
        }
        create_bare(&self.folder)?;
        format.set(&self.folder)
    }

    fn lock(&self) -> Result<FileLock> {
        self.folder.parent().map_or(Ok(()), disk::create_private_dirs)?;
        Ok(FileLock::exclusive(&self.folder.with_extension("lock"), || ())?)
    }

    /// Runs `attempt`. If it fails and git's own check of the mirror does too, runs it again with an empty one.
    fn again_if_damaged<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        attempt().or_else(|error| {
            if error.code == Code::Timeout || !self.folder.exists() {
                return Err(error);
            }
            // With this, a file that was never fetched is no damage. The check itself fetches nothing.
            let mut check = self.git();
            check.args(PARTIAL).args(["fsck", "--no-dangling", "--connectivity-only"]);
            if spawn(&mut check)?.wait_with_output()?.status.success() {
                return Err(error);
            }
            self.discard(&self.lock()?)?;
            attempt()
        })
    }

    /// It is only a cache. It is moved first, so that a kill leaves none of it in place.
    fn discard(&self, _lock: &FileLock) -> Result<()> {
        let discarded = self.folder.with_extension("damaged");
        disk::remove(&discarded)?;
        disk::if_present(fs_err::rename(&self.folder, &discarded))?;
        Ok(disk::remove(&discarded)?)
    }

    /// Discards a mirror that lacks an object, and returns the error that says so.
    fn damaged(&self) -> Error {
        let hint = match self.lock().and_then(|lock| self.discard(&lock)) {
            Ok(()) => "it has been deleted; run the command again".to_owned(),
            Err(_) => format!("delete {} and run the command again", self.folder.display()),
        };
        err!(Git, "the cached mirror of {} is damaged", self.url).hint(hint)
    }
}

/// Says that the server keeps what a repository lacks. Without the second, git would write both to its files.
const PARTIAL: [&str; 4] =
    ["-c", "remote.skillhold.promisor=true", "-c", "remote.skillhold.partialclonefilter=blob:none"];

fn fetch_arguments<'a>(files: Files, options: &[&'a str], refspecs: &[&'a str]) -> Vec<&'a str> {
    let (settings, filter): (&[&str], &[&str]) = match files {
        Files::None => (&PARTIAL, &["--filter=blob:none"]),
        Files::Small => (&PARTIAL, &["--filter=blob:limit=1m"]),
        Files::New | Files::All => (&[], &[]),
    };
    let fetch = ["fetch", "--progress", "--no-tags", "--no-recurse-submodules", "--update-shallow"];
    [settings, &fetch, filter, options, &["--", REMOTE], refspecs].concat()
}

fn git_in(repository: &Path) -> Command {
    let mut command = git();
    command.arg("--git-dir").arg(repository);
    command
}

fn says(error: &Error, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| error.message.contains(phrase))
}

/// The ref under which a mirror keeps what `reference` named.
fn kept_as(reference: &str) -> String {
    format!("{REFS}/{:.32}", Digest::of(reference))
}

fn may_be_id(reference: &str) -> bool {
    reference.len() >= 4 && is_hex(reference)
}
