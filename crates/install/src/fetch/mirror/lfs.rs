//! The content of files that Git LFS keeps outside a repository. `git-lfs` fetches it, and the mirror keeps it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use skillhold_model::{Digest, RelPath, Result, err};
use skillhold_store::{Blob, disk};

use super::quarantine::Quarantine;
use super::transfer::{REMOTE, Transfer};
use super::{Mirror, git_in, says};
use crate::git::{Commit, SKIP_LFS, answer_to, output};

/// The folder of a repository in which `git-lfs` works.
pub(super) const LFS: &str = "lfs";
const VERSION: &str = "version https://git-lfs.github.com/spec/v1";
const BRANCH: &str = "refs/heads/wanted";

/// What a repository has in place of a large file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::fetch) struct Pointer {
    pub digest: Digest,
    pub size: u64,
}

impl Pointer {
    /// The specification's limit on the size of a pointer itself.
    pub(in crate::fetch) const MOST_BYTES: u64 = 1023;

    /// One with an extension is not read, since its content would need a program to decode it.
    pub(in crate::fetch) fn parse(bytes: &[u8]) -> Option<Self> {
        let text = std::str::from_utf8(bytes.strip_prefix(VERSION.as_bytes())?).ok()?;
        let ["oid", digest, "size", size] = Vec::from_iter(text.split_whitespace())[..] else { return None };
        Some(Self { digest: digest.strip_prefix("sha256:")?.parse().ok()?, size: size.parse().ok()? })
    }

    fn path_in(self, repository: &Path) -> PathBuf {
        let name = self.digest.to_string();
        let folders = [name.get(..2), name.get(2..4)].into_iter().flatten();
        folders.fold(repository.join(LFS).join("objects"), |path, folder| path.join(folder)).join(&name)
    }

    /// Its content, if `repository` has a file with exactly its size and its SHA-256.
    fn content_in(self, repository: &Path) -> Result<Option<Blob>> {
        if self.size == 0 {
            return Ok((self.digest == Digest::of("")).then(|| Blob::in_memory("")));
        }
        let path = self.path_in(repository);
        if disk::if_present(fs_err::metadata(&path))?.is_none_or(|metadata| metadata.len() != self.size) {
            return Ok(None);
        }
        let blob = Blob::on_disk(path, 0, self.size);
        Ok((blob.digest()? == self.digest).then_some(blob))
    }
}

impl Mirror {
    /// The content that `pointer` stands for, if the mirror has it.
    pub(in crate::fetch) fn large_file(&self, pointer: Pointer) -> Result<Option<Blob>> {
        pointer.content_in(&self.folder)
    }

    /// Those of `paths` that the attributes of `commit` give to Git LFS. The mirror must have the files that set them.
    pub(in crate::fetch) fn kept_in_lfs(&self, commit: &Commit, paths: &[&RelPath]) -> Result<BTreeSet<String>> {
        let scratch = Quarantine::empty(&self.folder, &self.lock()?)?;
        let git = || {
            let mut command = self.git();
            // Only the repository has a say, and no name is ever checked out.
            let settings = ["core.attributesFile=", "core.ignoreCase=false", "core.protectNTFS=false"];
            let more = ["core.protectHFS=false", "core.splitIndex=false", "core.fsmonitor=false"];
            command.args(settings.into_iter().chain(more).flat_map(|setting| ["-c", setting]));
            command.env("GIT_ATTR_NOSYSTEM", "1").env("GIT_INDEX_FILE", scratch.path().join("index"));
            command
        };
        output(git().args(["read-tree", commit.as_str()]))?;
        let asked = String::from_iter(paths.iter().flat_map(|path| [path.as_str(), "\0"]));
        let answer = answer_to(git().args(["check-attr", "--cached", "--stdin", "-z", "filter"]), &asked)?;
        let answer = String::from_utf8_lossy(&answer);
        let words = Vec::from_iter(answer.split('\0'));
        let kept = words.chunks(3).filter_map(|row| if let [path, _, "lfs"] = row { Some(*path) } else { None });
        Ok(kept.map(str::to_owned).collect())
    }

    /// Fetches the content of `pointers` in one run of `git-lfs`, from `server` or else from the repository's own.
    /// What has come is kept even if that fails.
    pub(in crate::fetch) fn fetch_large_files(&self, pointers: &BTreeSet<Pointer>, server: Option<&str>) -> Result<()> {
        self.require_network()?;
        let quarantine = Quarantine::empty(&self.folder, &self.lock()?)?;
        let into = quarantine.path();
        // `git-lfs` reads every small file of a commit, which a mirror lacks. So it gets one with the pointers alone.
        let file = |Pointer { digest, size }: &Pointer| {
            let text = format!("{VERSION}\noid sha256:{digest}\nsize {size}\n");
            format!("M 100644 inline {digest}-{size}\ndata {}\n{text}\n", text.len())
        };
        let files = String::from_iter(pointers.iter().map(file));
        let commit = format!("commit {BRANCH}\ncommitter - <-> 0 +0000\ndata 0\n{files}");
        answer_to(git_in(into).args(["fast-import", "--quiet"]), &commit)?;

        // The storage is relative, since `git-lfs` looks there in a repository on this machine too. It installs hooks.
        let mut settings =
            vec![format!("lfs.storage={LFS}"), format!("core.hooksPath={}", into.join("hooks").display())];
        settings.extend(["lfs.fetchinclude=", "lfs.fetchexclude=", "lfs.fetchrecentalways=false"].map(String::from));
        settings.extend(server.map(|url| format!("remote.{REMOTE}.lfsurl={url}")));
        let settings = settings.iter().flat_map(|setting| ["-c", setting.as_str()]);
        let arguments = Vec::from_iter(settings.chain(["lfs", "fetch", REMOTE, BRANCH]));
        let fetched = Transfer::new(self, into, &arguments).run();

        for pointer in pointers.iter().filter(|pointer| pointer.size > 0) {
            if pointer.content_in(into)?.is_some() {
                quarantine.move_to_mirror(&pointer.path_in(into))?;
            }
        }
        fetched.map_err(|error| match says(&error, &["is not a git command"]) {
            true => err!(Git, "git-lfs is not installed")
                .hint(format!("install git-lfs; with {SKIP_LFS}=1, a new version is taken without such content")),
            false => error,
        })
    }
}
