//! Brings a source from elsewhere on this machine into the project, so that clones have it.

use std::path::PathBuf;

use skillhold_model::{RelPath, Result, err, limits};
use skillhold_store::{File, Item};

use super::{Fetcher, ListingNode, Snapshot};
use crate::{Location, Scope, Source};

pub const VENDOR: &str = "skillhold.vendor";

impl Scope {
    /// Whether `source` is on this machine, in a place that a clone of the project lacks.
    pub fn is_outside(&self, source: &Source) -> bool {
        let Location::Local(path) = &source.location else { return false };
        let path = self.locate(path);
        self.own_top().is_some() && (!self.owns(&path) || crate::git::is_ignored(&path))
    }
}

impl Fetcher<'_> {
    /// `source` as if it had been read from a copy in the project, the path of that copy, and the copy.
    pub fn vendor(&self, source: &Source) -> Result<(Snapshot, PathBuf, Item)> {
        let (Location::Local(path), true) = (&source.location, self.scope.is_outside(source)) else {
            return Err(err!(
                Usage,
                "`--vendor` is for a folder or an archive that clones lack, and they have {source}"
            ));
        };
        let path = self.scope.locate(path);
        let mut snapshot = self.fetch(source, &[])?;
        let item = match Item::read_file_within(&path, limits::SKILL_BYTES)? {
            Some(Item::File(file)) => Item::File(File { mode: None, ..file }),
            _ => snapshot.published_files()?,
        };
        let written = format!("./{VENDOR}/{}", path.file_name().unwrap_or_default().to_string_lossy());
        Ok((snapshot.moved_to(self.scope, &written), self.scope.locate(&written), item))
    }
}

impl Snapshot {
    /// All of its files but the skills that git ignores, unless that is all of them. It then has no others.
    fn published_files(&mut self) -> Result<Item> {
        let all = self.listing.flatten(&RelPath::default())?.into_iter();
        let files =
            all.filter_map(|(path, node)| if let ListingNode::File(entry) = node { Some((path, entry)) } else { None });
        let (mut ignored, mut files): (Vec<_>, Vec<_>) = files.partition(|(path, _)| self.ignores(path));
        if files.is_empty() {
            std::mem::swap(&mut ignored, &mut files);
        }
        ignored.iter().for_each(|(path, _)| self.listing.remove(path));
        limits::SKILL_FILES.check(files.len(), "the source")?;
        limits::SKILL_BYTES.check(files.iter().map(|(_, entry)| entry.size).sum::<u64>(), "the source")?;
        Ok(Item::Folder(self.folder(&files)?.into()))
    }
}
