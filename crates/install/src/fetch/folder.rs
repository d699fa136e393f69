//! A folder on this machine as a source.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skillhold_model::{Result, limits};
use skillhold_store::{Blob, disk};

use super::listing::{Listing, ListingNode};

use super::listing::{Bytes, FileEntry};
use crate::git::TrackedFile;
use skillhold_os::modes;
use skillhold_store::{File, FileKind};
use std::ffi::OsStr;

/// Lists `root`, a path with no links in it, but for the paths in `skip`.
pub(super) fn list(root: &Path, skip: &BTreeSet<PathBuf>) -> Result<Listing> {
    let mut listing = Listing::default();
    let has_modes = modes::are_kept(root);
    let tracked = if has_modes { None } else { crate::git::tracked_files(root) };
    for (path, node) in walk(root, root, skip, has_modes, 0)? {
        let name = path.strip_prefix(root).unwrap_or(&path).iter().map(OsStr::as_encoded_bytes);
        let name = Vec::from_iter(name).join(&b'/');
        let node = match &tracked {
            Some(tracked) => as_committed(node, tracked.get(&name))?,
            None => node,
        };
        listing.insert(&name, node)?;
    }
    Ok(listing)
}

/// A file of a Windows checkout as a teammate on another system has it. Git would add an untracked one as not
/// executable.
fn as_committed(node: ListingNode, tracked: Option<&TrackedFile>) -> Result<ListingNode> {
    let ListingNode::File(FileEntry { bytes: Bytes::Here(blob), .. }) = node else { return Ok(node) };
    Ok(match tracked {
        None => ListingNode::file(blob, false),
        // Where git cannot make links, it writes each as a file that holds its target.
        Some(file) if file.kind == FileKind::Link => {
            limits::SKILL_MD_BYTES.check(blob.size(), "a link")?;
            ListingNode::Link(String::from_utf8_lossy(&blob.read()?).into_owned())
        }
        Some(file) => {
            let blob = if file.gained_crlf { File::hash(file.kind, blob)?.with_lf().blob } else { blob };
            ListingNode::file(blob, file.kind == FileKind::Executable)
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
