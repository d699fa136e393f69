//! What a program has written to its private layer over the project, read as changes to the project.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use skillhold_os::modes;
use skillhold_store::disk::if_present;

use crate::disposable::is_disposable;
#[cfg(target_os = "linux")]
use crate::linux::overlay::{is_being_written, is_opaque};
use crate::view::folded;
use crate::{Handle, View};

const PERMISSION_BITS: u32 = 0o777;

#[derive(Debug)]
pub struct Layer {
    pub(crate) project: PathBuf,
    /// The folder with what was written.
    pub(crate) upper: PathBuf,
    pub(crate) started: SystemTime,
    /// The layer is in memory, and lasts while this is open.
    pub(crate) _mount: Handle,
}

/// A file, link or folder that is to be replaced whole.
#[derive(Debug)]
pub struct Change {
    pub path: PathBuf,
    /// Where its new content is, unless it is to be removed.
    pub new: Option<PathBuf>,
    pub existed: bool,
    /// Whether it is only a cache.
    pub is_disposable: bool,
}

#[derive(Debug, Default)]
pub struct Changes {
    pub allowed: Vec<Change>,
    /// The paths that the view locks.
    pub refused: Vec<PathBuf>,
    /// Of the allowed paths, those that another program has changed during the run or is writing now.
    pub contested: Vec<PathBuf>,
    /// Folders that stay, and only get other permissions. Each with its twin in the layer.
    pub folders: Vec<(PathBuf, PathBuf)>,
}

#[cfg(not(target_os = "linux"))]
fn is_opaque(_: &Path) -> bool {
    false
}
#[cfg(not(target_os = "linux"))]
use is_opaque as is_being_written;

fn metadata(path: &Path) -> io::Result<Option<Metadata>> {
    // A removal is marked by a device, and a socket or a pipe is nothing to keep.
    Ok(if_present(fs_err::symlink_metadata(path))?
        .filter(|found| found.is_file() || found.is_dir() || found.is_symlink()))
}

fn names(folder: &Path) -> io::Result<Vec<std::ffi::OsString>> {
    if_present(fs_err::read_dir(folder))?.into_iter().flatten().map(|entry| Ok(entry?.file_name())).collect()
}

fn bits(metadata: &Metadata) -> u32 {
    modes::of(metadata) & PERMISSION_BITS
}

impl Layer {
    pub fn is_empty(&self) -> bool {
        fs_err::read_dir(&self.upper).is_ok_and(|mut entries| entries.next().is_none())
    }

    /// `view` must have every lock of a run that may write.
    pub fn changes(&self, view: &View) -> io::Result<Changes> {
        make_readable(&self.upper)?;
        let mut walk = Walk { layer: self, pinned: view.settled().pinned(), changes: Changes::default() };
        walk.folder(&self.upper, &self.project, false)?;
        walk.changes.allowed.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(walk.changes)
    }

    /// Copies the files of `changes` into `folder`, each by its path in the project.
    pub fn copy_to(&self, changes: &Changes, folder: &Path) -> io::Result<()> {
        changes.allowed.iter().try_for_each(|Change { path, new, .. }| {
            let copy = folder.join(path.strip_prefix(&self.project).unwrap_or(path));
            fs_err::create_dir_all(copy.parent().unwrap_or(folder))?;
            new.iter().try_for_each(|new| crate::temp_output::mirror(new, &copy, None))
        })
    }
}

impl Changes {
    /// Once the contents are in place, gives them the permissions and times that the program gave them.
    pub fn copy_attributes(&self) -> io::Result<()> {
        let written = self.allowed.iter().filter_map(|change| Some((&change.path, change.new.as_ref()?)));
        written.into_iter().try_for_each(|(path, new)| copy_attributes(new, path))?;
        self.folders.iter().try_for_each(|(path, new)| modes::set(path, bits(&fs_err::metadata(new)?)))
    }
}

fn copy_attributes(from: &Path, to: &Path) -> io::Result<()> {
    let (Some(wanted), Some(now)) = (metadata(from)?, metadata(to)?) else { return Ok(()) };
    if wanted.is_symlink() || wanted.file_type() != now.file_type() {
        return Ok(());
    }
    if wanted.is_dir() {
        names(from)?.iter().try_for_each(|name| copy_attributes(&from.join(name), &to.join(name)))?;
    }
    fs_err::File::open(to)?.file().set_modified(wanted.modified()?)?;
    modes::set(to, bits(&wanted))
}

struct Walk<'a> {
    layer: &'a Layer,
    pinned: Vec<PathBuf>,
    changes: Changes,
}

impl Walk<'_> {
    /// Compares the layer's folder `upper` with the project's folder `real`. If it `replaces` that, what it lacks goes.
    fn folder(&mut self, upper: &Path, real: &Path, replaces: bool) -> io::Result<()> {
        let mut all = names(upper)?;
        if replaces {
            all.extend(names(real)?);
        }
        all.sort();
        all.dedup();
        for name in all {
            let (new, path) = (upper.join(&name), real.join(&name));
            let (after, before) = (metadata(&new)?, metadata(&path)?);
            let lowered = folded(&path);
            let is_pinned = self.pinned.iter().any(|pinned| lowered.starts_with(pinned));
            let leads_to_pinned = self.pinned.iter().any(|pinned| pinned.starts_with(&lowered));
            match (&before, &after) {
                (None, None) => {}
                (Some(before), Some(after)) if before.is_dir() && after.is_dir() => {
                    if bits(before) != bits(after) && is_pinned {
                        self.changes.refused.push(path.clone());
                    } else if bits(before) != bits(after) {
                        self.changes.folders.push((path.clone(), new.clone()));
                    }
                    // A folder that appeared during the run is not the one that the program removed.
                    let is_old = !before.created().is_ok_and(|made| self.is_during_the_run(made));
                    self.folder(&new, &path, is_old && (replaces || is_opaque(&new)))?;
                }
                // Opening a file for writing is enough to bring it into the layer.
                (Some(before), Some(after)) if is_same(&path, before, &new, after)? => {}
                (None, Some(after)) if after.is_dir() && leads_to_pinned && !is_pinned => {
                    self.folder(&new, &path, false)?
                }
                _ if leads_to_pinned || is_pinned => self.changes.refused.push(path),
                _ => {
                    let is_disposable = is_disposable(&path, &self.layer.project);
                    if !is_disposable && self.is_contested(&path)? {
                        self.changes.contested.push(path.clone());
                    }
                    let (new, existed) = (after.map(|_| new), before.is_some());
                    self.changes.allowed.push(Change { path, new, existed, is_disposable });
                }
            }
        }
        Ok(())
    }

    fn is_during_the_run(&self, time: SystemTime) -> bool {
        (self.layer.started..=SystemTime::now()).contains(&time)
    }

    fn is_contested(&self, path: &Path) -> io::Result<bool> {
        let Some(found) = metadata(path)? else { return Ok(false) };
        if !found.is_dir() {
            return Ok(self.is_during_the_run(found.modified()?) || found.is_file() && is_being_written(path));
        }
        names(path)?.iter().try_fold(false, |is_found, name| Ok(is_found || self.is_contested(&path.join(name))?))
    }
}

/// What its owner cannot read cannot be saved for an undo.
fn make_readable(path: &Path) -> io::Result<()> {
    let Some(found) = metadata(path)?.filter(|found| !found.is_symlink()) else { return Ok(()) };
    let needed = if found.is_dir() { 0o500 } else { 0o400 };
    if bits(&found) & needed != needed {
        modes::set(path, bits(&found) | needed)?;
    }
    let inner = if found.is_dir() { names(path)? } else { Vec::new() };
    inner.iter().try_for_each(|name| make_readable(&path.join(name)))
}

fn is_same(path: &Path, before: &Metadata, new: &Path, after: &Metadata) -> io::Result<bool> {
    let summary = |found: &Metadata| (found.is_file(), found.len(), bits(found), found.modified().ok());
    Ok(before.is_file() && summary(before) == summary(after) && fs_err::read(path)? == fs_err::read(new)?)
}
