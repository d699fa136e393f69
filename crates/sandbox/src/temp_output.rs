//! What a program leaves under a name of its own choice in `/tmp` or `/var/tmp`.
//!
//! What is delivered to the machine's folder gets a mark, by which a later run in that project knows it for its own.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillhold_store::disk::{self, if_present};

use crate::Handle;
use crate::view::COMMON;

const MARK: &str = "user.skillhold.project";

#[derive(Debug)]
pub struct TempOutput {
    /// Where the program wrote it.
    pub path: PathBuf,
    /// Where it is now.
    pub(crate) held: PathBuf,
    /// Keeps a private folder in memory.
    pub(crate) _mount: Option<Arc<Handle>>,
}

impl TempOutput {
    /// The entry of a temporary folder that is or has `path`, if an earlier run in `project` delivered it.
    pub fn earlier<'a>(path: &'a Path, project: &Path) -> Option<&'a Path> {
        temporary_entry(path).filter(|entry| is_from(entry, project))
    }

    /// Puts it where the program wrote it. Returns false, and does nothing, if something else has that name.
    pub fn deliver(&self, project: &Path) -> io::Result<bool> {
        if self.held != self.path {
            if disk::exists(&self.path)? && !is_from(&self.path, project) {
                return Ok(false);
            }
            merge(&self.held, &self.path)?;
        }
        mark(&self.path, project);
        Ok(true)
    }

    /// Moves it into `folder` instead, and returns its path there.
    pub fn set_aside(&self, folder: &Path) -> io::Result<PathBuf> {
        let aside = folder.join(self.path.file_name().unwrap_or_default());
        merge(&self.held, &aside)?;
        disk::remove(&self.held).map(|()| aside)
    }
}

/// The entry of `/tmp` or its kin that is `path`, or has it.
pub(crate) fn temporary_entry(path: &Path) -> Option<&Path> {
    path.ancestors().find(|entry| entry.parent().is_some_and(|folder| COMMON.iter().any(|own| folder == *own)))
}

/// Copies `from` over `to`, and follows no link on either side.
pub(crate) fn merge(from: &Path, to: &Path) -> io::Result<()> {
    let kind = fs_err::symlink_metadata(from)?.file_type();
    let is_in_the_way = |found: std::fs::Metadata| !(found.is_dir() && kind.is_dir());
    if if_present(fs_err::symlink_metadata(to))?.is_some_and(is_in_the_way) {
        disk::remove(to)?;
    }
    let mode = skillhold_os::modes::of(&fs_err::symlink_metadata(from)?) & 0o777;
    if kind.is_dir() {
        if !disk::exists(to)? {
            fs_err::create_dir(to)?;
            skillhold_os::modes::set(to, mode | 0o700)?;
        }
        fs_err::read_dir(from)?
            .try_for_each(|entry| entry.and_then(|one| merge(&one.path(), &to.join(one.file_name()))))?;
    } else if kind.is_symlink() {
        skillhold_os::links::create(&fs_err::read_link(from)?, to)?;
    } else if kind.is_file() {
        io::copy(&mut fs_err::File::open(from)?, &mut skillhold_os::modes::create_file(to, mode)?)?;
    }
    Ok(())
}

/// Where the file system keeps no marks, a later run needs a grant to read it.
fn mark(_path: &Path, _project: &Path) {
    #[cfg(target_os = "linux")]
    rustix::fs::lsetxattr(_path, MARK, _project.as_os_str().as_encoded_bytes(), rustix::fs::XattrFlags::empty()).ok();
}

#[cfg(target_os = "linux")]
pub(crate) fn is_from(path: &Path, project: &Path) -> bool {
    let mut value = vec![0; libc::PATH_MAX as usize];
    let length = rustix::fs::lgetxattr(path, MARK, &mut value[..]);
    // Another user can mark a file of theirs as they like.
    let is_own = || rustix::fs::lstat(path).is_ok_and(|found| found.st_uid == rustix::process::geteuid().as_raw());
    length.ok().and_then(|length| value.get(..length)) == Some(project.as_os_str().as_encoded_bytes()) && is_own()
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn is_from(_: &Path, _: &Path) -> bool {
    false
}
