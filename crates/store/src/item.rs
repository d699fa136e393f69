//! Whatever is at one path: read from disk exactly, and written back exactly.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skillhold_model::limits::Limit;
use skillhold_model::{Code, Digest, Error, RelPath, Result, err, slashed};
use skillhold_os::{links, modes};

use crate::{Blob, File, FileKind, Folder, disk, is_litter};

#[derive(Debug, Clone)]
pub enum Item {
    Absent,
    Link(String),
    File(File),
    Folder(Arc<Folder>),
}

/// An [`Item`] as the ledger records it. `stored` is its address in the store.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Content {
    Absent,
    Link { target: String },
    File { digest: Digest, stored: Digest },
    Folder { digest: Digest, stored: Digest },
}

/// Contents are equal when their bytes, links and executable bits are, whatever the umask was.
impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Absent, Self::Absent) => true,
            (Self::Link { target: a }, Self::Link { target: b }) => a == b,
            (Self::File { digest: a, .. }, Self::File { digest: b, .. })
            | (Self::Folder { digest: a, .. }, Self::Folder { digest: b, .. }) => a == b,
            _ => false,
        }
    }
}

impl Content {
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    pub fn stored(&self) -> Option<Digest> {
        match self {
            Self::File { stored, .. } | Self::Folder { stored, .. } => Some(*stored),
            Self::Absent | Self::Link { .. } => None,
        }
    }
}

impl Item {
    /// Reads and hashes what is at `path`, without following links.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_skipping(path, |_| false)
    }

    /// Like [`Item::read`], for a read that will not lead to a write.
    pub fn read_without_litter(path: &Path) -> Result<Self> {
        Self::read_skipping(path, is_litter)
    }

    /// Like [`Item::read`] where only a file or nothing may be, and anything else gives `None`. A file that is past
    /// `limit` is refused unread.
    pub fn read_file_within(path: &Path, limit: Limit) -> Result<Option<Self>> {
        let Some(metadata) = disk::if_present(fs_err::symlink_metadata(path))? else {
            return Ok(Some(Self::Absent));
        };
        if !metadata.is_file() {
            return Ok(None);
        }
        limit.check(metadata.len(), "the file")?;
        Ok(Some(Self::File(read_file(path, &metadata, modes::are_kept(path))?)))
    }

    fn read_skipping(path: &Path, skip: fn(&str) -> bool) -> Result<Self> {
        let Some(metadata) = disk::if_present(fs_err::symlink_metadata(path))? else {
            return Ok(Self::Absent);
        };
        if metadata.is_dir() {
            let mut folder = Folder::default();
            FolderReader { skip, has_modes: modes::are_kept(path) }.read(
                path,
                RelPath::default(),
                &metadata,
                &mut folder,
            )?;
            Ok(Self::Folder(Arc::new(folder)))
        } else if metadata.is_symlink() {
            Ok(Self::Link(link_target(path)?))
        } else if metadata.is_file() {
            Ok(Self::File(read_file(path, &metadata, modes::are_kept(path))?))
        } else {
            Err(err!(Unmanaged, "this is no file, folder or link").in_file(path.display()))
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    pub fn as_folder(&self) -> Option<&Arc<Folder>> {
        if let Self::Folder(folder) = self { Some(folder) } else { None }
    }

    /// A file with `bytes`. If this is a file, it keeps its kind and permissions.
    pub fn with_bytes(&self, bytes: impl Into<Vec<u8>>) -> Self {
        Self::File(if let Self::File(file) = self { file.with_bytes(bytes) } else { File::plain(bytes) })
    }

    /// What the store must hold to bring this item back. A file is a folder of one, with no name.
    pub fn to_store(&self) -> Option<Arc<Folder>> {
        match self {
            Self::File(file) => Some(Arc::new(Folder::from_iter([(RelPath::default(), file.clone())]))),
            _ => self.as_folder().cloned(),
        }
    }

    pub fn content(&self) -> Content {
        match (self, self.to_store()) {
            (Self::Link(target), _) => Content::Link { target: target.clone() },
            (Self::File(_), Some(one)) => Content::File { digest: one.digest(), stored: one.address() },
            (_, Some(all)) => Content::Folder { digest: all.digest(), stored: all.address() },
            (_, None) => Content::Absent,
        }
    }

    /// Creates this item at `path`, where nothing may be yet.
    pub fn write(&self, path: &Path) -> Result<()> {
        match self {
            Self::Absent => Ok(()),
            Self::Link(target) => Ok(disk::link(target, path)?),
            Self::File(file) => write_file(file, path),
            Self::Folder(folder) => write_folder(folder, path),
        }
    }
}

fn utf8<'a>(text: &'a OsStr, path: &Path) -> Result<&'a str> {
    text.to_str().ok_or_else(|| {
        let message = "this name is not UTF-8, so the file could not be saved for an undo";
        Error::new(Code::UnsafePath, message).in_file(path.display()).hint("rename it or move it away")
    })
}

fn link_target(path: &Path) -> Result<String> {
    Ok(slashed(utf8(links::read(path)?.as_os_str(), path)?))
}

fn read_file(path: &Path, metadata: &Metadata, has_modes: bool) -> Result<File> {
    let kind = if disk::is_executable(path, metadata, has_modes) { FileKind::Executable } else { FileKind::Plain };
    let file = File::hash(kind, Blob::on_disk(path, 0, metadata.len()))?;
    Ok(File { mode: disk::unusual_mode(metadata, has_modes), ..file })
}

struct FolderReader {
    skip: fn(&str) -> bool,
    has_modes: bool,
}

impl FolderReader {
    fn read(&self, path: &Path, at: RelPath, metadata: &Metadata, into: &mut Folder) -> Result<()> {
        let mut empty = !at.is_root();
        for entry in fs_err::read_dir(path)? {
            let entry = entry?;
            let name = entry.file_name();
            let path = entry.path();
            let name = utf8(&name, &path)?;
            if (self.skip)(name) {
                continue;
            }
            empty = false;
            let inner = at.join(&RelPath::new(name)?);
            let metadata = entry.metadata()?;
            if metadata.is_dir() {
                self.read(&path, inner, &metadata, into)?;
            } else if metadata.is_symlink() {
                into.files.insert(inner, File { kind: FileKind::Link, ..File::plain(link_target(&path)?) });
            } else if metadata.is_file() {
                into.files.insert(inner, read_file(&path, &metadata, self.has_modes)?);
            }
        }
        let mode = disk::unusual_mode(metadata, self.has_modes);
        if empty || mode.is_some() {
            into.dirs.insert(at, mode);
        }
        Ok(())
    }
}

fn write_file(file: &File, path: &Path) -> Result<()> {
    if file.kind == FileKind::Link {
        return Ok(disk::link(&String::from_utf8_lossy(&file.blob.read()?), path)?);
    }
    let mut out = disk::create_file(path, file.kind == FileKind::Executable)?;
    disk::step()?;
    file.blob.copy_to(&mut out)?;
    skillhold_os::files::finish_writing(out.file())?;
    Ok(file.mode.map_or(Ok(()), |mode| disk::set_mode(path, mode))?)
}

fn write_folder(folder: &Folder, path: &Path) -> Result<()> {
    crate::require_writable_names(folder.files.keys())?;
    // Folders first: no later write can then pass through a link that this one makes.
    let parents = folder.files.keys().flat_map(RelPath::ancestors);
    let dirs = parents.chain(folder.dirs.keys().map(RelPath::as_str)).chain([""]);
    for dir in dirs.collect::<std::collections::BTreeSet<_>>() {
        disk::create_dirs(&path.join(dir))?;
    }
    for (inner, file) in &folder.files {
        write_file(file, &path.join(inner))?;
    }
    for (inner, mode) in folder.dirs.iter().rev() {
        mode.map_or(Ok(()), |mode| disk::set_mode(&path.join(inner), mode))?;
    }
    Ok(())
}
