//! A repository of its own for each fetch, which borrows its mirror's objects.
//!
//! A git that is stopped halfway, or that outlives us, has written only here. What a finished one brought is moved to
//! the mirror in an order that leaves the mirror consistent after each step.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use skillhold_model::{OrLog, Result};
use skillhold_store::disk::{self, FileLock};
use tempfile::TempDir;

use super::lfs::LFS;
use crate::git::{ObjectFormat, create_bare, replace_file};

/// The folder of a mirror that has a ref for each thing that was asked for.
pub(super) const REFS: &str = "refs/skillhold";

/// The folder of a mirror that holds its quarantines.
const INCOMING: &str = "incoming";
/// The file that a quarantine's owner keeps locked.
const IN_USE: &str = "in-use";
/// Git's list of the commits whose parents a repository may lack.
const SHALLOW: &str = "shallow";

pub(super) struct Quarantine<'a> {
    mirror: &'a Path,
    folder: TempDir,
    pub format: ObjectFormat,
    shallow_before: BTreeSet<String>,
    _in_use: FileLock,
}

impl<'a> Quarantine<'a> {
    /// One that knows nothing of the mirror, so that a server sends all that it is asked for.
    pub(super) fn empty(mirror: &'a Path, _mirror_lock: &FileLock) -> Result<Self> {
        create_bare(mirror)?;
        let incoming = mirror.join(INCOMING);
        disk::create_cache_dirs(&incoming)?;
        remove_abandoned(&incoming)?;

        let folder = tempfile::tempdir_in(&incoming)?;
        let in_use = FileLock::exclusive(&folder.path().join(IN_USE), || ())?;
        create_bare(folder.path())?;
        let format = ObjectFormat::of(mirror);
        if format != ObjectFormat::Sha1 {
            format.set(folder.path())?;
        }
        Ok(Self { mirror, folder, format, shallow_before: BTreeSet::new(), _in_use: in_use })
    }

    /// One that has all that the mirror has.
    pub(super) fn borrowing(mirror: &'a Path, mirror_lock: &FileLock) -> Result<Self> {
        let empty = Self::empty(mirror, mirror_lock)?;
        fs_err::write(empty.path().join("objects/info/alternates"), "../../../objects\n")?;
        let shallow_before = read_shallow(mirror)?;
        write_shallow(empty.path(), &shallow_before)?;
        copy_refs(mirror, empty.path())?;
        Ok(Self { shallow_before, ..empty })
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Adds what was fetched to the mirror, which other fetches may have added to meanwhile.
    pub(super) fn migrate(self, _mirror_lock: &FileLock) -> Result<()> {
        let shallow_after = read_shallow(self.path())?;
        let added = &shallow_after - &self.shallow_before;
        let deepened = &self.shallow_before - &shallow_after;

        // A commit is marked as shallow before it arrives, and until its parents have.
        let shallow = &read_shallow(self.mirror)? | &added;
        write_shallow(self.mirror, &shallow)?;
        let mut objects = object_files(self.path())?;
        // Git finds a pack by its index.
        objects.sort_by_key(|file| file.extension().is_some_and(|extension| extension == "idx"));
        objects.iter().try_for_each(|file| self.move_to_mirror(file))?;
        write_shallow(self.mirror, &(&shallow - &deepened))?;
        entries(&self.path().join(REFS))?.iter().try_for_each(|file| self.move_to_mirror(file))
    }

    pub(super) fn move_to_mirror(&self, file: &Path) -> Result<()> {
        let target = self.mirror.join(file.strip_prefix(self.path()).unwrap_or(file));
        target.parent().map_or(Ok(()), disk::create_cache_dirs)?;
        Ok(fs_err::rename(file, target)?)
    }
}

/// How many bytes of objects and of large files the repository at `folder` holds. A fetch may be at work there.
pub(super) fn received_bytes(folder: &Path) -> u64 {
    bytes_in(&folder.join("objects")) + bytes_in(&folder.join(LFS))
}

fn bytes_in(folder: &Path) -> u64 {
    let size = |path: &PathBuf| match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => bytes_in(path),
        metadata => metadata.map_or(0, |metadata| metadata.len()),
    };
    entries(folder).unwrap_or_default().iter().map(size).sum()
}

/// The packs and the loose objects of the repository at `folder`.
fn object_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for inner in entries(&folder.join("objects"))?.iter().filter(|inner| !inner.ends_with("info")) {
        files.extend(entries(inner)?);
    }
    Ok(files)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = disk::if_present(fs_err::read_dir(folder))?;
    listed.into_iter().flatten().map(|entry| Ok(entry?.path())).collect()
}

/// Tells git what the mirror has, as of its list of shallow commits. Another fetch may add to both meanwhile.
fn copy_refs(mirror: &Path, quarantine: &Path) -> Result<()> {
    let copies = quarantine.join("refs/mirror");
    disk::create_cache_dirs(&copies)?;
    for file in entries(&mirror.join(REFS))? {
        fs_err::copy(&file, copies.join(file.file_name().unwrap_or_default()))?;
    }
    Ok(())
}

/// Removes the quarantines of commands that were killed. One that a git still writes to may stay until the next time.
fn remove_abandoned(incoming: &Path) -> Result<()> {
    for folder in entries(incoming)? {
        if let Ok(Some(_free)) = FileLock::if_free(&folder.join(IN_USE)) {
            fs_err::remove_dir_all(folder).or_log();
        }
    }
    Ok(())
}

fn read_shallow(repository: &Path) -> Result<BTreeSet<String>> {
    let bytes = disk::if_present(fs_err::read(repository.join(SHALLOW)))?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect())
}

fn write_shallow(repository: &Path, commits: &BTreeSet<String>) -> Result<()> {
    let path = repository.join(SHALLOW);
    if commits.is_empty() {
        // To git, a repository with an empty list is still shallow.
        disk::if_present(fs_err::remove_file(path))?;
        return Ok(());
    }
    replace_file(&path, &String::from_iter(commits.iter().flat_map(|commit| [commit, "\n"])))
}
