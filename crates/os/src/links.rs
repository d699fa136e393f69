//! Symbolic links, and what stands in for them on Windows.

use std::io;
use std::path::{Path, PathBuf};

use crate::files::{Volume, plain};

/// Whether links with relative targets can be made in `folder`, which need not exist. On Windows that takes a
/// privilege which comes and goes with the terminal, so the answer there is always no.
pub fn work_in(folder: &Path) -> bool {
    !crate::is_portable() && !Volume::of(folder).lacks_links
}

/// The target of a link or of a junction.
pub fn read(link: &Path) -> io::Result<PathBuf> {
    fs_err::read_link(link).map(plain)
}

#[cfg(unix)]
pub fn create(target: &Path, link: &Path) -> io::Result<()> {
    fs_err::os::unix::fs::symlink(target, link)
}

/// Without the privilege for a link, an absolute target that is a folder gets a junction. Neither call is trusted,
/// since Wine reports success and makes nothing.
#[cfg(windows)]
pub fn create(target: &Path, link: &Path) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};

    let target: PathBuf = target.components().collect();
    let is_file = link.with_file_name(&target).is_file();
    let made = if is_file { symlink_file(&target, link) } else { symlink_dir(&target, link) };
    let needs_junction = !(made.is_ok() && link.is_symlink()) && target.is_absolute() && !is_file;
    if needs_junction && (junction::create(&target, link).is_err() || !link.is_symlink()) {
        _ = fs_err::remove_dir(link);
    }
    let cause = || io::Error::other("Windows allows no link here without Developer Mode");
    if link.is_symlink() { Ok(()) } else { Err(crate::failed("create the link", link, cause())) }
}

/// Makes the file or folder `target` appear at `alias`: by a link, or else by hard links or copies.
pub fn alias(target: &Path, alias: &Path) -> io::Result<()> {
    if work_in(alias) {
        return create(target, alias);
    }
    if target.is_file() {
        return fs_err::hard_link(target, alias).or_else(|_| fs_err::copy(target, alias).map(drop));
    }
    if !target.is_dir() || (cfg!(windows) && create(target, alias).is_ok()) {
        return Ok(());
    }
    fs_err::create_dir(alias)?;
    for entry in fs_err::read_dir(target)? {
        let entry = entry?;
        // A link to a folder may lead in a circle.
        if !(entry.file_type()?.is_symlink() && entry.path().is_dir()) {
            self::alias(&entry.path(), &alias.join(entry.file_name()))?;
        }
    }
    Ok(())
}
