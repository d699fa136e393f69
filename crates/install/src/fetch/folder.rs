//! A folder on this machine as a source.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skillhold_model::{Digest, RelPath, Result, SKILL_MD, limits};
use skillhold_os::modes;
use skillhold_store::{Blob, File, FileKind, Folder, disk, read_file};

use super::ignored;
use super::listing::{Bytes, FileEntry, Listing, ListingNode};
use crate::git::TrackedFile;

const SKILLS_SAMPLED: usize = 8;

/// A skill's folder as a source gives it.
#[derive(Debug)]
pub struct PublishedFolder {
    pub files: Folder,
    /// The files and folders in it that belong to this machine.
    pub left_out: Vec<RelPath>,
}

impl PublishedFolder {
    /// If it has just the files whose digest is `known`, git is not asked what it ignores.
    pub fn read(root: &Path, known: Option<Digest>) -> Result<Self> {
        let mut listing = list(root, &BTreeSet::new())?;
        let paths = Vec::from_iter(listing.under(&RelPath::default()).map(|(path, _)| path));
        let whole = known.filter(|_| ignored::by_name(paths).is_empty()).map(|_| Self::of(&listing)).transpose()?;
        match whole.filter(|whole| Some(whole.files.digest()) == known) {
            Some(whole) => Ok(whole),
            None => ignored::leave_out(&mut listing, root).and_then(|_| Self::of(&listing)),
        }
    }

    fn of(listing: &Listing) -> Result<Self> {
        let mut folder = Self { files: Folder::default(), left_out: Vec::new() };
        for (path, node) in listing.flatten(&RelPath::default())? {
            match node {
                ListingNode::File(FileEntry { bytes: Bytes::Here(blob), executable, .. }) => {
                    let kind = if executable { FileKind::Executable } else { FileKind::Plain };
                    folder.files.files.insert(path, File::hash(kind, blob)?);
                }
                ListingNode::Refused(error) => return Err(error.in_file(path)),
                _ => folder.left_out.push(path),
            }
        }
        Ok(folder)
    }
}

/// Lists `root`, a path with no links in it, but for the paths in `skip`.
pub(super) fn list(root: &Path, skip: &BTreeSet<PathBuf>) -> Result<Listing> {
    let mut listing = Listing::default();
    let has_modes = modes::are_kept(root);
    let found = walk(root, root, skip, has_modes, 0)?;
    let tracked = (!has_modes || has_crlf(&found)).then(|| crate::git::tracked_files(root)).flatten();
    for (path, node) in found {
        let name = path.strip_prefix(root).unwrap_or(&path).iter().map(OsStr::as_encoded_bytes);
        let name = Vec::from_iter(name).join(&b'/');
        let node = match &tracked {
            Some(tracked) => as_committed(node, tracked.get(&name), has_modes)?,
            None => node,
        };
        listing.insert(&name, node)?;
    }
    Ok(listing)
}

/// Whether git may have changed line ends here. To say for sure it reads every file, so a few skills are looked at first.
fn has_crlf(found: &FoundEntries) -> bool {
    let mut heads = found.iter().filter(|(path, _)| path.ends_with(SKILL_MD)).take(SKILLS_SAMPLED);
    heads.any(|(path, _)| read_file(path, limits::SKILL_MD_BYTES).is_ok_and(|bytes| bytes.starts_with(b"---\r\n")))
}

/// A file of a checkout as a teammate on another system has it. Where no bits are kept, git would add an untracked one as
/// not executable.
fn as_committed(node: ListingNode, tracked: Option<&TrackedFile>, has_modes: bool) -> Result<ListingNode> {
    let ListingNode::File(FileEntry { bytes: Bytes::Here(blob), executable, .. }) = node else { return Ok(node) };
    Ok(match tracked {
        None => ListingNode::file(blob, has_modes && executable),
        // Where git cannot make links, it writes each as a file that holds its target.
        Some(file) if file.kind == FileKind::Link && !has_modes => {
            limits::SKILL_MD_BYTES.check(blob.size(), "a link")?;
            ListingNode::Link(String::from_utf8_lossy(&blob.read()?).into_owned())
        }
        Some(file) => {
            let blob = if file.gained_crlf { File::hash(file.kind, blob)?.with_lf().blob } else { blob };
            ListingNode::file(blob, if has_modes { executable } else { file.kind == FileKind::Executable })
        }
    })
}

type FoundEntries = Vec<(PathBuf, ListingNode)>;

fn walk(root: &Path, folder: &Path, skip: &BTreeSet<PathBuf>, has_modes: bool, depth: u64) -> Result<FoundEntries> {
    limits::PATH_DEPTH.check(depth, "its path")?;
    let mut found = Vec::new();
    let mut folders = Vec::new();
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let kind = entry.file_type()?;
        if entry.file_name() == "node_modules" || skip.contains(&path) {
            continue;
        }
        let node = if entry.file_name() == ".git" {
            // It is never read, but shows whose rules say what is ignored here.
            ListingNode::LeftOut("is a git repository".into())
        } else if kind.is_dir() {
            folders.push(path);
            continue;
        } else if kind.is_symlink() {
            ListingNode::Link(link_target(root, &path)?)
        } else if kind.is_file() {
            let metadata = entry.metadata()?;
            ListingNode::file(
                Blob::on_disk(&*path, 0, metadata.len()),
                disk::is_executable(&path, &metadata, has_modes),
            )
        } else {
            ListingNode::LeftOut("is a device, a pipe or a socket".into())
        };
        found.push((path, node));
    }
    // A folder that cannot be read fails the skill that holds it, and no other.
    found.par_extend(folders.into_par_iter().flat_map_iter(|folder| {
        walk(root, &folder, skip, has_modes, depth + 1)
            .unwrap_or_else(|error| vec![(folder, ListingNode::refused(error))])
    }));
    Ok(found)
}

/// The target of `link`. One that is absolute and stays inside the source is made relative.
fn link_target(root: &Path, link: &Path) -> Result<String> {
    let target = fs_err::read_link(link)?;
    let inside = target.is_absolute().then(|| crate::real_path(&target));
    let inside = inside.filter(|real| real.starts_with(root)).zip(link.parent());
    let relative = inside.and_then(|(real, folder)| pathdiff::diff_paths(real, folder));
    Ok(skillhold_model::slashed(relative.unwrap_or(target)))
}
