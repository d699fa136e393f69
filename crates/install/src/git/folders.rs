//! Git's own folders, found without starting git.

use std::path::{Path, PathBuf};

use skillhold_model::limits;
use skillhold_store::{read_file, trace};

/// The text of a file of one line.
pub fn line_in(file: &Path) -> Option<String> {
    // Opening a pipe would wait for ever.
    let bytes = file.is_file().then(|| read_file(file, limits::REQUEST_BYTES))?.ok()?;
    Some(String::from_utf8(bytes).ok()?.trim().to_owned())
}

/// Git's own folder for the worktree at `top`: `.git`, or the one that a file of that name points to.
pub fn git_folder(top: &Path) -> Option<PathBuf> {
    let entry = top.join(".git");
    let folder = match line_in(&entry) {
        Some(line) => trace(&top.join(line.strip_prefix("gitdir:")?.trim())).0,
        None => entry,
    };
    folder.join("HEAD").is_file().then_some(folder)
}

/// The repository's folder, if `git_folder` is that of one of its linked worktrees.
pub fn common_folder(git_folder: &Path) -> Option<&Path> {
    let common = git_folder.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
    common.join("HEAD").is_file().then_some(common)
}

/// The folder that all worktrees of the repository at `top` share.
pub fn repository_folder(top: &Path) -> Option<PathBuf> {
    git_folder(top).map(|own| common_folder(&own).map_or_else(|| own.clone(), Path::to_owned))
}
