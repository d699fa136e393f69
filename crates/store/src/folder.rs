//! A folder as a value, and its digest.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io::{self, Write};
use std::ops::Bound;

use serde::{Deserialize, Serialize};
use skillhold_model::portable::{NameProblem, NameProblemKind, name_problems};
use skillhold_model::text::some_of;
use skillhold_model::{Code, Digest, Error, Hasher, RelPath, Result, err};

use crate::Blob;

/// Whether a file or folder of this name is something that tools leave behind. Litter is never
/// installed and is no edit, but like any other bytes it is never lost.
pub fn is_litter(name: &str) -> bool {
    let litter = [".git", "node_modules", "__pycache__", ".DS_Store", "Thumbs.db"];
    litter.iter().any(|litter| litter.eq_ignore_ascii_case(name))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    Plain,
    Executable,
    /// A symbolic link, whose bytes are its target. Only a user's edits hold these.
    Link,
}

impl FileKind {
    /// How a tree digest spells it: git's modes.
    fn mode(self) -> &'static str {
        match self {
            Self::Plain => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
        }
    }
}

#[derive(Debug, Clone)]
pub struct File {
    pub kind: FileKind,
    pub digest: Digest,
    pub blob: Blob,
    /// Permission bits that a user set, such as 0600. No digest covers them.
    pub mode: Option<u32>,
}

impl File {
    pub fn hash(kind: FileKind, blob: Blob) -> io::Result<Self> {
        Ok(Self { kind, digest: blob.digest()?, blob, mode: None })
    }

    pub fn plain(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes: Vec<u8> = bytes.into();
        let digest = Digest::of(&bytes);
        Self { kind: FileKind::Plain, digest, blob: Blob::in_memory(bytes), mode: None }
    }

    /// Copies its bytes to `out`, and fails if they no longer have its digest. `path` names it in the error.
    pub fn copy_as_planned(&self, path: impl Display, out: &mut impl Write) -> Result<()> {
        let mut hasher = Hasher::default();
        self.blob.each_chunk(|chunk| {
            hasher.update(chunk);
            out.write_all(chunk)
        })?;
        if hasher.finish() != self.digest {
            let message = format!("the file `{path}` has changed since the plan was made");
            return Err(Error::new(Code::StalePlan, message).hint("run the command again"));
        }
        Ok(())
    }

    /// The same kind and permissions, with other bytes.
    pub fn with_bytes(&self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { kind: self.kind, mode: self.mode, ..Self::plain(bytes) }
    }
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, self.digest) == (other.kind, other.digest)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Folder {
    pub files: BTreeMap<RelPath, File>,
    /// The subfolders that `files` does not account for: those that are empty or have unusual
    /// permission bits. No digest covers them.
    pub dirs: BTreeMap<RelPath, Option<u32>>,
}

/// A path at which two folders differ, and what each has there.
#[derive(Debug)]
pub struct Difference<'a> {
    pub path: &'a RelPath,
    pub old: Option<&'a File>,
    pub new: Option<&'a File>,
}

impl Folder {
    /// The tree digest: SHA-256 over `MODE SHA256 PATH\0` for each file, in byte order of path.
    pub fn digest(&self) -> Digest {
        digest_of(self.files.iter())
    }

    /// The tree digest with litter left out, which tells whether a skill was edited.
    pub fn digest_without_litter(&self) -> Digest {
        digest_of(self.without_litter())
    }

    /// Where the store keeps this folder: under its digest, unless it has more to remember.
    pub fn address(&self) -> Digest {
        let modes = self.files.iter().filter_map(|(path, file)| Some((path, Some(file.mode?))));
        let dirs = self.dirs.iter().map(|(path, mode)| (path, *mode));
        let extras: String =
            modes.chain(dirs).map(|(path, mode)| format!("{:o} {path}\0", mode.unwrap_or(0))).collect();
        let digest = self.digest();
        if extras.is_empty() { digest } else { Digest::of(format!("{digest} {extras}")) }
    }

    /// This folder as a source would give it: no litter, links, permissions or empty folders.
    pub fn as_source(&self) -> Self {
        let files = self.without_litter().filter(|(_, file)| file.kind != FileKind::Link);
        files.map(|(path, file)| (path.clone(), File { mode: None, ..file.clone() })).collect()
    }

    pub fn holds_only_litter(&self) -> bool {
        self.without_litter().next().is_none() && !self.holds_repository()
    }

    /// Whether it has a `.git`: the one kind of litter that can hold a person's work.
    pub fn holds_repository(&self) -> bool {
        self.files.keys().any(|path| path.parts().any(|part| part == ".git"))
    }

    fn without_litter(&self) -> impl Iterator<Item = (&RelPath, &File)> {
        self.files.iter().filter(|(path, _)| !path.parts().any(is_litter))
    }

    /// Where `new` differs from this folder, litter aside.
    pub fn differences<'a>(&'a self, new: &'a Self) -> Vec<Difference<'a>> {
        let paths = self.without_litter().chain(new.without_litter()).map(|(path, _)| path);
        let paths: BTreeSet<&RelPath> = paths.collect();
        let pair = |path| Difference { path, old: self.files.get(path), new: new.files.get(path) };
        paths.into_iter().map(pair).filter(|pair| pair.old != pair.new).collect()
    }

    /// The bytes of the file at `path`, if there is one.
    pub fn bytes(&self, path: &str) -> Option<Result<Vec<u8>>> {
        Some(self.files.get(path)?.blob.read().map_err(Error::from))
    }

    /// Whether it has a file or a folder at `path`.
    pub fn has(&self, path: &RelPath) -> bool {
        self.files.contains_key(path) || self.under(path).next().is_some()
    }

    /// The files inside `folder`, by their paths from there.
    pub fn under(&self, folder: &RelPath) -> impl Iterator<Item = (RelPath, &File)> + use<'_> {
        let folder = folder.clone();
        let prefix = if folder.is_root() { String::new() } else { format!("{folder}/") };
        let from = self.files.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
        from.map_while(move |(path, file)| Some((path.relative_to(&folder)?, file)))
    }

    /// Those files as a folder of their own.
    pub fn subfolder(&self, folder: &RelPath) -> Self {
        self.under(folder).map(|(path, file)| (path, file.clone())).collect()
    }

    /// Puts the files of `other` inside `folder`.
    pub fn insert_under(&mut self, folder: &RelPath, other: &Self) {
        self.files.extend(other.files.iter().map(|(path, file)| (folder.join(path), file.clone())));
    }

    pub fn size(&self) -> u64 {
        self.files.values().map(|file| file.blob.size()).sum()
    }
}

impl FromIterator<(RelPath, File)> for Folder {
    fn from_iter<I: IntoIterator<Item = (RelPath, File)>>(files: I) -> Self {
        Self { files: files.into_iter().collect(), dirs: BTreeMap::new() }
    }
}

/// Fails, naming the files, if this system cannot hold one of the names.
pub fn require_writable_names<'a>(files: impl Iterator<Item = &'a RelPath>) -> Result<()> {
    if !skillhold_os::folds_case() {
        return Ok(());
    }
    let is_fatal = |problem: &NameProblem| match problem.kind {
        NameProblemKind::Reserved(_) => skillhold_os::restricts_names(),
        NameProblemKind::SameButForCase(_) => true,
        NameProblemKind::SameButForUnicode(_) => skillhold_os::folds_unicode(),
    };
    let problems = Vec::from_iter(name_problems(files).into_iter().filter(is_fatal));
    if problems.is_empty() {
        return Ok(());
    }
    Err(err!(UnsafePath, "this system cannot hold its files: {}", some_of(problems, 5))
        .hint("they must be renamed in the source; `skillhold check` lists them all"))
}

fn digest_of<'a>(files: impl Iterator<Item = (&'a RelPath, &'a File)>) -> Digest {
    let mut hasher = Hasher::default();
    for (path, file) in files {
        hasher.update(format!("{} {} {}\0", file.kind.mode(), file.digest, path.as_str()));
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder(files: &[(&str, FileKind)]) -> Folder {
        let file = |kind| File { kind, ..File::plain("abc") };
        files.iter().map(|(path, kind)| (RelPath::new(path).unwrap(), file(*kind))).collect()
    }

    /// Locks hold this digest, so it can never change. The figure comes from `sha256sum`.
    #[test]
    fn the_tree_digest_is_fixed() {
        let tree = folder(&[("scripts/run.sh", FileKind::Executable), ("SKILL.md", FileKind::Plain)]);
        assert_eq!(tree.digest().to_string(), "71db395c1aaa3621e3cd7865c85555bf29f10d3fb9f6c24b8f63c0e6ef49d2e1");
        assert_eq!(tree.address(), tree.digest());
    }

    #[test]
    fn litter_is_no_difference() {
        let clean = folder(&[("SKILL.md", FileKind::Plain)]);
        let used = folder(&[("SKILL.md", FileKind::Plain), ("a/__pycache__/b.pyc", FileKind::Plain)]);
        assert_ne!(used.digest(), clean.digest());
        assert_eq!(used.digest_without_litter(), clean.digest());
        assert!(clean.differences(&used).is_empty());
    }
}
