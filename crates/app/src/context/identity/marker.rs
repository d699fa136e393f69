//! The file that tells one checkout from another. It moves with its folder, and is in no commit.
//!
//! It holds a random token, and the stamp of the folder that it was made in, which no copy has.

use std::io;
use std::path::{Path, PathBuf};

use skillhold_install::{common_folder, git_folder, line_in, repository_top};
use skillhold_model::envelope::Uuid;
use skillhold_store::disk;

/// The folder that holds the marker of a project outside git.
pub(crate) const MARKER_FOLDER: &str = ".skillhold";
const IN_GIT: &str = "skillhold-id";

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Marker {
    pub file: PathBuf,
    /// The folder that it marks, and the way from there to the project.
    pub top: PathBuf,
    pub inner: String,
}

impl Marker {
    /// The markers that the project in `folder` may have. The last is where a new one belongs.
    pub(super) fn all_of(folder: &Path) -> Vec<Self> {
        [Self::in_folder(folder)].into_iter().chain(Self::in_git(folder)).collect()
    }

    pub(super) fn in_folder(folder: &Path) -> Self {
        Self { file: folder.join(MARKER_FOLDER).join("id"), top: folder.to_owned(), inner: String::new() }
    }

    /// In git's own folder for the worktree, which neither `git clean` nor a change of branch touches.
    fn in_git(folder: &Path) -> Option<Self> {
        let top = repository_top(folder)?;
        let inner = skillhold_model::slashed(folder.strip_prefix(top).ok()?);
        Some(Self { file: git_folder(top)?.join(IN_GIT), top: top.to_owned(), inner })
    }

    /// That of the repository, if this is a linked worktree's.
    pub(super) fn of_repository(&self) -> Option<Self> {
        let common = common_folder(self.file.parent()?)?;
        Some(Self { file: common.join(IN_GIT), top: common.to_owned(), inner: self.inner.clone() })
    }

    pub(super) fn is_in_folder(&self) -> bool {
        !self.file.ends_with(IN_GIT)
    }

    pub(super) fn read(&self) -> Option<String> {
        let token = line_in(&self.file)?.split(' ').next()?.to_owned();
        token.parse::<Uuid>().is_ok().then_some(token)
    }

    /// Whether it is in the very folder that it was made in. One that has moved to another disk is not.
    pub(super) fn is_original(&self) -> bool {
        line_in(&self.file).zip(self.stamp()).is_some_and(|(line, stamp)| line.split(' ').nth(1) == Some(&stamp))
    }

    fn stamp(&self) -> Option<String> {
        disk::folder_stamp(self.file.parent()?)
    }

    /// Gives it a new token. `None` where nothing may be written.
    pub(super) fn create(&self) -> io::Result<Option<String>> {
        let token = Uuid::new_v4().simple().to_string();
        let write = || {
            if let Some(folder) = self.file.parent().filter(|_| self.is_in_folder()) {
                // A link that came with an archive must not lead the writes elsewhere.
                if folder.is_symlink() {
                    return Err(io::ErrorKind::PermissionDenied.into());
                }
                disk::create_dirs(folder)?;
                disk::write_whole(&folder.join(".gitignore"), b"*\n")?;
            }
            disk::write_whole(&self.file, format!("{token} {}\n", self.stamp().unwrap_or_default()).as_bytes())
        };
        match write() {
            Ok(()) => Ok(Some(token)),
            Err(error) if is_refusal(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Deletes it, unless nothing may be written there.
    pub(super) fn remove(&self) -> io::Result<()> {
        let folder = self.file.parent().filter(|_| self.is_in_folder());
        if folder.is_some_and(Path::is_symlink) {
            return Ok(());
        }
        let removed = disk::remove(&self.file).and_then(|()| {
            let Some(folder) = folder else { return Ok(()) };
            disk::remove(&folder.join(".gitignore"))?;
            disk::remove_if_empty(folder)
        });
        removed.or_else(|error| if is_refusal(&error) { Ok(()) } else { Err(error) })
    }
}

fn is_refusal(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)
}
