//! What the program may do to a path, by the view and by what it has made so far.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::caller::kind_at;
use crate::Job;
use crate::disposable::{is_disposable, is_disposable_at_home, is_hidden};
use crate::linux::Isolation;
use crate::linux::rights::wholly_shown;
use crate::temp_output::{self, temporary_entry};
use crate::view::{COMMON, SCRATCH, View, ViewLayer, folded, is_system};

pub(super) struct Access {
    pub view: View,
    pub project: PathBuf,
    isolation: Isolation,
    /// The paths that stay as they are inside a writable folder, and those that are not shown. Both are in lower case.
    pinned: Vec<PathBuf>,
    covered: Vec<PathBuf>,
    /// With no mounts, the paths under which Landlock lets it start programs.
    startable: Vec<PathBuf>,
    /// Its own names in the machine's temporary folders.
    pub made: BTreeSet<PathBuf>,
}

fn has_link(path: &Path) -> bool {
    rustix::fs::openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS).err()
        == Some(Errno::LOOP)
}

impl Access {
    pub(super) fn new(job: &Job, isolation: Isolation) -> Self {
        let view = job.view.clone();
        let covered = view.layers.iter().filter(|(_, layer)| layer.covers()).map(|(path, _)| folded(path)).collect();
        let startable = if isolation == Isolation::Broker { wholly_shown(&view) } else { Vec::new() };
        Self {
            startable,
            pinned: view.pinned(),
            covered,
            view,
            project: job.project.clone(),
            isolation,
            made: BTreeSet::new(),
        }
    }

    /// With mounts, whether a read of `written` is sure enough to be no refusal. Most are, and this takes no system call.
    pub(super) fn needs_no_watching(&self, written: &Path) -> bool {
        let leads_to_closed = |part: &OsStr| {
            part == ".."
                || self.covered.iter().any(|path| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(part)))
        };
        self.isolation == Isolation::Namespaces
            && !written.iter().any(leads_to_closed)
            && (written.is_relative() || self.view.over(written).is_some_and(ViewLayer::shows))
    }

    pub(super) fn is_disposable(&self, path: &Path) -> bool {
        // What is shown there, such as a routed skill in the cache, is no tool's litter.
        let at_home =
            path.strip_prefix(self.view.home()).ok().filter(|_| !self.view.over(path).is_some_and(ViewLayer::shows));
        is_disposable(path, &self.project) || at_home.is_some_and(is_disposable_at_home)
    }

    pub(super) fn can_start(&self, path: &Path) -> bool {
        self.startable.iter().any(|top| path.starts_with(top))
    }

    /// Whether the kernel can be left to open `spelled` for reading, with no closer look.
    pub(super) fn is_plainly_readable(&self, spelled: &Path) -> bool {
        // With no mounts, what a link leads to may be there and closed, and must seem absent.
        let has_no_link = || self.isolation == Isolation::Namespaces || !has_link(spelled);
        is_system(spelled) && !self.covered.iter().any(|path| is_system(path)) && has_no_link()
    }

    pub(super) fn can_read(&self, path: &Path) -> bool {
        match self.view.over(path) {
            // Where case is ignored, another spelling leads to a hidden file too.
            Some(layer) if layer.shows() => {
                let spelled_otherwise = |hidden: &PathBuf| folded(path).starts_with(hidden);
                let deepest = path.ancestors().find(|above| self.view.layers.contains_key(*above)).map(folded);
                !self.covered.iter().any(|hidden| spelled_otherwise(hidden) && deepest.as_ref() < Some(hidden))
            }
            _ => self.is_scratch(path),
        }
    }

    /// With `moves_trees`, the path may not be on the way to a pinned one either.
    pub(super) fn can_write(&self, path: &Path, moves_trees: bool) -> bool {
        if !self.view.over(path).is_some_and(ViewLayer::is_writable) {
            return self.is_scratch(path) || self.is_vacant_temporary(path);
        }
        let path = folded(path);
        !self.pinned.iter().any(|pinned| path.starts_with(pinned) || (moves_trees && pinned.starts_with(&path)))
    }

    /// Whether a write to `path` lacks only the grant for the project.
    pub(super) fn awaits_grant(&self, path: &Path) -> bool {
        path.starts_with(&self.project) && self.view.over(path) == Some(&ViewLayer::Read)
    }

    /// Whether `path` must seem to exist, since something under it is shown.
    pub(super) fn is_on_the_way(&self, path: &Path) -> bool {
        let mut below = self.view.layers.range(path.to_owned()..).take_while(|(inner, _)| inner.starts_with(path));
        below.any(|(_, layer)| *layer != ViewLayer::Hidden) || COMMON.iter().any(|own| Path::new(own).starts_with(path))
    }

    pub(super) fn is_scratch(&self, path: &Path) -> bool {
        match self.isolation {
            Isolation::Namespaces => {
                let is_own = || COMMON.iter().chain([&SCRATCH]).any(|own| path.starts_with(own));
                self.view.over(path).map_or_else(is_own, |layer| *layer == ViewLayer::Private)
            }
            Isolation::Broker => temporary_entry(path).is_some_and(|entry| {
                let is_earlier = || self.view.over(path).is_none() && temp_output::is_from(entry, &self.project);
                self.made.contains(entry) || is_earlier()
            }),
        }
    }

    /// Other programs look for their settings in hidden files of each folder above them, so none is made there.
    fn is_vacant_temporary(&self, path: &Path) -> bool {
        self.isolation == Isolation::Broker
            && temporary_entry(path) == Some(path)
            && !is_hidden(path)
            && kind_at(path).is_none()
    }
}
