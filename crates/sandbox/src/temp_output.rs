//! What a program leaves in `/tmp` or `/var/tmp`.
//!
//! What is delivered to the machine's folder gets a mark, by which a later run in that project knows it for its own.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use skillhold_os::{links, modes};
use skillhold_store::disk::{self, if_present};

use crate::Handle;
use crate::disposable::is_disposable;
use crate::view::COMMON;

const MARK: &str = "user.skillhold.project";
/// How the name of a run's `$TMPDIR` starts.
pub(crate) const OWN_FOLDER: &str = "skillhold-tmp-";

#[derive(Debug)]
pub struct TempOutput {
    /// Where the program wrote it.
    pub path: PathBuf,
    /// Where it is now. Nothing is there if the program has removed an earlier run's output.
    pub(crate) held: PathBuf,
    /// When the program was given a copy of what an earlier run left at that path, if it was.
    pub(crate) copied: Option<SystemTime>,
    /// Keeps a private folder in memory.
    pub(crate) _mount: Option<Arc<Handle>>,
}

impl TempOutput {
    /// The entry of a temporary folder that is or has `path`.
    pub fn entry(path: &Path) -> Option<&Path> {
        temporary_entry(path)
    }

    /// That entry, if an earlier run in `project` delivered it.
    pub fn earlier<'a>(path: &'a Path, project: &Path) -> Option<&'a Path> {
        temporary_entry(path).filter(|entry| is_from(entry, project))
    }

    /// Whether its name is one that no other program looks for, or was the project's already.
    pub fn has_own_name(&self) -> bool {
        is_own_folder(&self.path) || self.copied.is_some()
    }

    /// Whether it holds nothing that anyone would miss.
    pub fn is_litter(&self) -> bool {
        is_litter(&self.held, &self.path)
    }

    /// Whether another program has written one of the files that this one has, since this one got its copy.
    pub fn is_contested(&self) -> io::Result<bool> {
        let copied = self.copied.filter(|_| self.held != self.path);
        copied.map_or(Ok(false), |copied| is_contested(&self.held, &self.path, copied))
    }

    /// Puts it where the program wrote it. Returns false, and does nothing, if the program never saw what is there.
    pub fn deliver(&self, project: &Path) -> io::Result<bool> {
        if self.held != self.path {
            let is_unseen = disk::exists(&self.path)? && !(self.copied.is_some() && is_from(&self.path, project));
            if is_unseen || self.is_contested()? {
                return Ok(false);
            }
            mirror(&self.held, &self.path, self.copied)?;
        }
        mark(&self.path, project);
        Ok(true)
    }

    /// Moves it into `folder` instead.
    pub fn set_aside(&self, folder: &Path) -> io::Result<()> {
        mirror(&self.held, &folder.join(self.path.file_name().unwrap_or_default()), None)?;
        self.discard()
    }

    pub fn discard(&self) -> io::Result<()> {
        disk::remove(&self.held)
    }
}

/// The entry of `/tmp` or its kin that is `path`, or has it.
pub(crate) fn temporary_entry(path: &Path) -> Option<&Path> {
    path.ancestors().find(|entry| entry.parent().is_some_and(|folder| COMMON.iter().any(|own| folder == *own)))
}

pub(crate) fn is_own_folder(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(OWN_FOLDER.as_bytes()))
}

/// For what is `held` somewhere and was written as `path`.
pub(crate) fn is_litter(held: &Path, path: &Path) -> bool {
    let is_all_litter =
        |entries: fs_err::ReadDir| entries.flatten().all(|one| is_litter(&one.path(), &path.join(one.file_name())));
    match fs_err::symlink_metadata(held) {
        _ if is_disposable(path, Path::new("/")) => true,
        Ok(found) if found.is_dir() => fs_err::read_dir(held).is_ok_and(is_all_litter),
        Ok(found) => !found.is_file() || found.len() == 0,
        Err(_) => true,
    }
}

fn is_contested(held: &Path, path: &Path, copied: SystemTime) -> io::Result<bool> {
    let [ours, theirs] = [held, path].map(|path| if_present(fs_err::symlink_metadata(path)));
    let (Some(ours), Some(theirs)) = (ours?, theirs?) else { return Ok(false) };
    if !(ours.is_dir() && theirs.is_dir()) {
        return Ok(ours.modified()? > copied && theirs.modified()? > copied);
    }
    for entry in fs_err::read_dir(held)? {
        let name = entry?.file_name();
        if is_contested(&held.join(&name), &path.join(&name), copied)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Makes `to` what `from` is, and follows no link on either side. A file there that is newer than `copied` stays.
pub(crate) fn mirror(from: &Path, to: &Path, copied: Option<SystemTime>) -> io::Result<()> {
    let [wanted, now] = [from, to].map(|path| if_present(fs_err::symlink_metadata(path)));
    let (wanted, now) = (wanted?, now?);
    let summary = |found: &Metadata| (found.is_file(), found.len(), found.modified().ok());
    if let Some(now) = now.as_ref().filter(|now| !(now.is_dir() && wanted.as_ref().is_some_and(Metadata::is_dir))) {
        let is_newer = copied.is_some_and(|copied| now.modified().is_ok_and(|time| time > copied));
        if is_newer || now.is_file() && wanted.as_ref().map(summary) == Some(summary(now)) {
            return Ok(());
        }
        disk::remove(to)?;
    }
    let Some(wanted) = wanted else { return Ok(()) };
    let mode = modes::of(&wanted) & 0o777;
    if wanted.is_dir() {
        if !disk::exists(to)? {
            fs_err::create_dir(to)?;
            modes::set(to, mode | 0o700)?;
        }
        let names = fs_err::read_dir(from)?.chain(fs_err::read_dir(to)?).map(|entry| entry.map(|one| one.file_name()));
        for name in names.collect::<io::Result<std::collections::BTreeSet<_>>>()? {
            mirror(&from.join(&name), &to.join(&name), copied)?;
        }
    } else if wanted.is_symlink() {
        links::create(&fs_err::read_link(from)?, to)?;
    } else if wanted.is_file() {
        let mut copy = modes::create_file(to, mode)?;
        io::copy(&mut fs_err::File::open(from)?, &mut copy)?;
        copy.file().set_modified(wanted.modified()?)?;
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
