//! Bare mirrors of git repositories.
//!
//! Content is read from objects and never checked out, so no line-end setting, filter or hook
//! can change it. Git only ever reads a mirror: it fetches into a [`Quarantine`].

mod fetch;
mod quarantine;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use skillhold_model::{Code, Digest, Error, RelPath, Result, err};
use skillhold_store::disk::{self, FileLock};
use skillhold_store::{Blob, Spool};

use self::fetch::Fetch;
use self::quarantine::{Quarantine, REFS};
use super::listing::{Bytes, FileEntry, Listing, ListingNode};
use super::{Fetcher, offline};
use crate::git::replace_file;
use crate::git::{Commit, git, is_hex, output, spawn};
use crate::source::PrivateUrl;

/// The commit of each tag.
pub(crate) type Tags = std::collections::BTreeMap<String, Commit>;

/// The file of a mirror that lists the tags which its repository had when it was last asked.
const TAGS: &str = "known-tags";

// Git's exit code does not tell these answers of a server from other failures. Each has a space, so no URL holds one.
const NO_SHALLOW_FETCH: [&str; 1] = ["does not support shallow"];
const NOT_SERVED: [&str; 4] = ["couldn't find remote ref", "not our ref", "unadvertised object", "annot obtain"];

#[derive(Debug, Clone)]
pub(crate) struct Mirror {
    url: String,
    private_url: PrivateUrl,
    folder: PathBuf,
}

impl Mirror {
    pub(crate) fn new(mirrors: &Path, url: &str, private_url: &PrivateUrl) -> Self {
        let folder = mirrors.join(format!("{:.32}", Digest::of(url)));
        Self { url: url.to_owned(), private_url: private_url.clone(), folder }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether a fetch has ever succeeded, which shows that the URL is a repository.
    pub(crate) fn is_filled(&self) -> bool {
        self.folder.join(REFS).is_dir()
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
        self.object(&format!("{revision}^{{commit}}"))?.parse().ok()
    }

    /// The commit that `reference` names now, or named at the last fetch when offline.
    pub(crate) fn resolve(&self, reference: &str, fetcher: &Fetcher<'_>) -> Result<Commit> {
        let is_full_id = reference.len() >= 40 && is_hex(reference);
        if let Some(commit) = is_full_id.then(|| self.commit(reference)).flatten() {
            return Ok(commit);
        }
        if fetcher.offline {
            return self.known(reference).ok_or_else(|| offline(&format!("`{reference}` of {}", self.url)));
        }
        self.again_if_damaged(|| self.fetch_reference(reference, fetcher))
    }

    /// The commit that `reference` named at the last fetch.
    fn known(&self, reference: &str) -> Option<Commit> {
        self.commit(&kept_as(reference)).or_else(|| may_be_id(reference).then(|| self.commit(reference)).flatten())
    }

    fn fetch_reference(&self, reference: &str, fetcher: &Fetcher<'_>) -> Result<Commit> {
        let missing = || {
            let message = match reference {
                "HEAD" => format!("{} has no default branch with a commit", self.url),
                _ => format!("{} has no branch, tag or commit `{reference}`", self.url),
            };
            Error::new(Code::NotFound, message)
        };
        let refspec = format!("+{reference}:{}", kept_as(reference));
        let mut fetched = self.fetch(&["--depth=1"], &[&refspec], fetcher);
        if fetched.as_ref().is_err_and(|error| says(error, &NO_SHALLOW_FETCH)) {
            fetched = self.fetch(&[], &[&refspec], fetcher);
        }
        match fetched {
            Ok(()) => self.known(reference).ok_or_else(missing),
            Err(error) if !says(&error, &NOT_SERVED) => Err(error),
            // A server may not serve a commit by its id, and never by a short one.
            Err(_) if may_be_id(reference) => {
                self.fetch_history(fetcher)?;
                self.commit(reference).ok_or_else(missing)
            }
            Err(_) => Err(missing()),
        }
    }

    /// The repository's tags, or when offline those of the last fetch.
    pub(crate) fn tags(&self, fetcher: &Fetcher<'_>) -> Result<Tags> {
        let list = self.folder.join(TAGS);
        if !fetcher.offline {
            let fetch = |options: &[&str]| self.fetch_apart(options, &["+refs/tags/*:refs/tags/*"], fetcher);
            let quarantine = match fetch(&["--depth=1"]) {
                Err(error) if says(&error, &NO_SHALLOW_FETCH) => fetch(&[])?,
                // Git fails without a word where there is no tag at all.
                Err(error) if error.code == Code::Git && error.message.ends_with(": ") => return Ok(Tags::new()),
                fetched => fetched?,
            };
            let arguments = ["for-each-ref", "--format=%(refname:strip=2) %(objectname) %(*objectname)", "refs/tags"];
            let names = output(git().arg("--git-dir").arg(quarantine.path()).args(arguments))?;
            let lock = self.lock()?;
            quarantine.migrate(&lock)?;
            replace_file(&list, &String::from_utf8_lossy(&names))?;
        }
        let names = disk::if_present(fs_err::read_to_string(list))?.unwrap_or_default();
        // An annotated tag has its own id before that of its commit.
        let tag =
            |line: &str| Some((line.split(' ').next()?.to_owned(), line.split_whitespace().last()?.parse().ok()?));
        Ok(names.lines().filter_map(tag).collect())
    }

    /// Brings in the commits of every branch and tag.
    pub(crate) fn fetch_history(&self, fetcher: &Fetcher<'_>) -> Result<()> {
        // This depth is git's word for "all", and unlike `--unshallow` suits any mirror.
        let shallow = self.folder.join("shallow").exists();
        let depth: &[&str] = if shallow { &["--depth=2147483647"] } else { &[] };
        self.fetch(depth, &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"], fetcher)
    }

    /// The mirror is locked before and after, and never while a server is waited for.
    fn fetch(&self, options: &[&str], refspecs: &[&str], fetcher: &Fetcher<'_>) -> Result<()> {
        self.fetch_apart(options, refspecs, fetcher)?.migrate(&self.lock()?)
    }

    fn fetch_apart(&self, options: &[&str], refspecs: &[&str], fetcher: &Fetcher<'_>) -> Result<Quarantine<'_>> {
        let quarantine = Quarantine::create(&self.folder, &self.lock()?)?;
        // Git would put its own paths behind a query, and write it to its files.
        let remote = self.private_url.expose().filter(|url| !url.contains('?')).unwrap_or(&self.url);
        Fetch { url: &self.url, remote, into: quarantine.path(), options, refspecs }.run(fetcher)?;
        Ok(quarantine)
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
            let check = spawn(self.git().args(["fsck", "--no-dangling", "--connectivity-only"]))?;
            if check.wait_with_output()?.status.success() {
                return Err(error);
            }
            self.discard()?;
            attempt()
        })
    }

    /// It is only a cache. It is moved first, so that a kill leaves none of it in place.
    fn discard(&self) -> Result<()> {
        let _lock = self.lock()?;
        let discarded = self.folder.with_extension("damaged");
        disk::remove(&discarded)?;
        disk::if_present(fs_err::rename(&self.folder, &discarded))?;
        Ok(disk::remove(&discarded)?)
    }

    /// Discards a mirror that lacks an object, and returns the error that says so.
    fn damaged(&self) -> Error {
        let hint = match self.discard() {
            Ok(()) => "it has been deleted; run the command again".to_owned(),
            Err(_) => format!("delete {} and run the command again", self.folder.display()),
        };
        err!(Git, "the cached mirror of {} is damaged", self.url).hint(hint)
    }

    /// The commits up to `head` that changed `path`, newest first.
    pub(crate) fn history(&self, head: &Commit, path: &RelPath, most: usize) -> Result<Vec<Commit>> {
        let mut command = self.git();
        command.args(["rev-list", &format!("--max-count={most}"), head.as_str(), "--"]);
        let ids = output(command.args((!path.is_root()).then(|| path.as_str())))?;
        String::from_utf8_lossy(&ids).lines().map(str::parse).collect()
    }

    /// The newest commit that the branch at `head` had at the time `cutoff`, as far as the mirror goes back.
    pub(crate) fn last_before(&self, head: &Commit, cutoff: jiff::Timestamp) -> Result<Option<Commit>> {
        let before = format!("--min-age={}", cutoff.as_second());
        let id =
            output(self.git().args(["rev-list", "--max-count=1", "--first-parent", &before, head.as_str(), "--"]))?;
        String::from_utf8_lossy(&id).lines().next().map(str::parse).transpose()
    }

    /// Whether `older` is `newer`, or is known to be in its history.
    pub(crate) fn leads_to(&self, older: &Commit, newer: &Commit) -> bool {
        output(self.git().args(["merge-base", "--is-ancestor", older.as_str(), newer.as_str()])).is_ok()
    }

    pub(crate) fn list(&self, commit: &Commit, spool: &mut Spool) -> Result<Listing> {
        let rows = output(self.git().args(["ls-tree", "-r", "-z", "-l", "--full-tree", commit.as_str()]));
        let rows = rows.map_err(|_| self.damaged())?;
        let mut listing = Listing::default();
        let mut links = Vec::new();
        for row in rows.split(|byte| *byte == 0) {
            let mut halves = row.splitn(2, |byte| *byte == b'\t');
            let (Some(facts), Some(name)) = (halves.next(), halves.next()) else { continue };
            match String::from_utf8_lossy(facts).split_whitespace().collect::<Vec<_>>()[..] {
                ["120000", _, id, size] if size.len() < 5 => links.push((name, id.to_owned())),
                [mode, "blob", id, size] => {
                    let size = size.parse().map_err(|_| self.damaged())?;
                    let bytes = Bytes::Object(id.into());
                    listing.insert(name, ListingNode::File(FileEntry { executable: mode == "100755", size, bytes }))?;
                }
                _ => listing.insert(name, ListingNode::LeftOut("is a git submodule".into()))?,
            }
        }
        let targets = self.read(links.iter().map(|(_, id)| id.as_str()).collect(), spool)?;
        for (name, id) in &links {
            let target = targets.get(id.as_str()).map(Blob::read).transpose()?.unwrap_or_default();
            listing.insert(name, ListingNode::Link(String::from_utf8_lossy(&target).into_owned()))?;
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
        let lost = || self.damaged();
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
