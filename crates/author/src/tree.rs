//! An author's folder as a program sees it: with links followed, and nothing read until it is needed.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use skillhold_model::limits::{self, Limit};
use skillhold_model::text::Saved;
use skillhold_model::{Code, Error, RelPath, Result, err};
use skillhold_store::{Blob, File, FileKind, Folder, disk, is_litter};

/// The files to write in a tree, and with `None` those to delete.
pub type FileEdits = BTreeMap<RelPath, Option<File>>;

#[derive(Debug, Clone, Default)]
pub struct FileTree {
    /// Where it is on disk, if it is.
    pub(crate) root: Option<PathBuf>,
    files: BTreeMap<RelPath, Leaf>,
    /// What could not be listed or followed.
    pub(crate) faults: Vec<(RelPath, Error)>,
}

#[derive(Debug, Clone)]
pub(crate) struct Leaf {
    pub blob: Blob,
    pub kind: FileKind,
    pub is_link: bool,
    /// Whether a folder on the way to it is a link.
    pub is_behind_link: bool,
}

impl Leaf {
    pub(crate) fn bytes(&self, limit: Limit) -> Result<Vec<u8>> {
        limit.check(self.blob.size(), "the file")?;
        Ok(self.blob.read()?)
    }

    /// Its text, as that of a page of Markdown.
    pub(crate) fn page(&self) -> Result<Saved> {
        Saved::read(&self.bytes(limits::PAGE_BYTES)?, Code::BadText)
    }

    pub(crate) fn file(&self) -> Result<File> {
        Ok(File::hash(self.kind, self.blob.clone())?)
    }
}

impl FileTree {
    /// Lists `root`, a path with no links in it.
    pub fn read(root: &Path) -> Result<Self> {
        let mut tree = Self { root: Some(root.to_owned()), ..Self::default() };
        let found = Walk { linked: AtomicU64::new(0) }.folder(root, &RelPath::default(), &[])?;
        let (files, faults): (Vec<_>, Vec<_>) = found.into_iter().partition(|(_, leaf)| leaf.is_ok());
        tree.files = files.into_iter().filter_map(|(path, leaf)| Some((path, leaf.ok()?))).collect();
        tree.faults = faults.into_iter().filter_map(|(path, leaf)| Some((path, leaf.err()?))).collect();
        Ok(tree)
    }

    pub(crate) fn get(&self, path: &str) -> Option<&Leaf> {
        self.files.get(path)
    }

    /// The files inside `folder`, at any depth.
    pub(crate) fn under(&self, folder: &str) -> impl Iterator<Item = (&RelPath, &Leaf)> + use<'_> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let from = self.files.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
        from.take_while(move |(path, _)| path.as_str().starts_with(&prefix))
    }

    /// Whether `path` is a file, or a folder with one.
    pub(crate) fn has(&self, path: &str) -> bool {
        self.files.contains_key(path) || self.under(path).next().is_some()
    }

    pub(crate) fn subtree(&self, folder: &RelPath) -> Self {
        let inner = |(path, leaf): (&RelPath, &Leaf)| Some((path.relative_to(folder)?, leaf.clone()));
        let root = self.root.as_ref().map(|root| root.join(folder));
        let files = self.under(folder.as_str());
        Self { root, files: files.filter_map(inner).collect(), faults: Vec::new() }
    }

    /// The tree once `edits` are made.
    pub fn with(mut self, edits: &FileEdits) -> Self {
        for (path, file) in edits {
            match file {
                Some(file) => self.files.insert(path.clone(), file.into()),
                None => self.files.remove(path),
            };
        }
        self
    }
}

impl From<&File> for Leaf {
    fn from(file: &File) -> Self {
        Self { blob: file.blob.clone(), kind: file.kind, is_link: false, is_behind_link: false }
    }
}

impl From<&Folder> for FileTree {
    fn from(folder: &Folder) -> Self {
        Self { files: folder.files.iter().map(|(path, file)| (path.clone(), file.into())).collect(), ..Self::default() }
    }
}

struct Walk {
    /// How many entries links have led to: links to folders of links multiply.
    linked: AtomicU64,
}

impl Walk {
    /// `crossed` has the real folder of each link on the way. One that leads back over them is a loop.
    fn folder(&self, real: &Path, at: &RelPath, crossed: &[&Path]) -> Result<Vec<(RelPath, Result<Leaf>)>> {
        limits::PATH_DEPTH.check(at.ancestors().count(), "its path")?;
        let mut found = Vec::new();
        let mut folders = Vec::new();
        let has_modes = skillhold_os::modes::are_kept(real);
        for entry in fs_err::read_dir(real)? {
            let entry = entry?;
            let name = entry.file_name();
            let Some(name) = name.to_str().filter(|name| !is_litter(name)) else { continue };
            if !crossed.is_empty() {
                limits::LINKED_ENTRIES.check(self.linked.fetch_add(1, Ordering::Relaxed), "the tree")?;
            }
            let inner = at.join(&RelPath::new(name)?);
            let path = entry.path();
            let kind = entry.file_type()?;
            if kind.is_dir() {
                folders.push((inner, path, false));
                continue;
            }
            let is_link = kind.is_symlink();
            match if is_link { fs_err::metadata(&path) } else { entry.metadata() } {
                Ok(metadata) if metadata.is_dir() => {
                    folders.push((inner, skillhold_os::files::canonicalize(path)?, true))
                }
                Ok(metadata) if metadata.is_file() => {
                    let kind = if disk::is_executable(&path, &metadata, has_modes) {
                        FileKind::Executable
                    } else {
                        FileKind::Plain
                    };
                    let blob = Blob::on_disk(path, 0, metadata.len());
                    found.push((inner, Ok(Leaf { blob, kind, is_link, is_behind_link: !crossed.is_empty() })));
                }
                Ok(_) => {}
                Err(_) if is_link => found.push((inner, Err(err!(NotFound, "this link leads nowhere")))),
                Err(error) => found.push((inner, Err(error.into()))),
            }
        }
        let beyond = [crossed, &[real]].concat();
        folders.retain(|(_, path, is_link)| !is_link || !beyond.iter().any(|folder| folder.starts_with(path)));
        found.par_extend(folders.into_par_iter().flat_map_iter(|(inner, path, is_link)| {
            let listed = self.folder(&path, &inner, if is_link { &beyond } else { crossed });
            listed.unwrap_or_else(|error| vec![(inner, Err(error))])
        }));
        Ok(found)
    }
}
