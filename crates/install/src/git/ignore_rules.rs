//! Asks git which files of a folder it ignores, so that every rule of its own holds.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use skillhold_model::{OrLog, Result, limits};
use skillhold_store::read_file;

use super::work_tree::{git_in, top_of};
use super::{create_bare, failure, output, output_for};

/// All paths are relative to `folder`.
pub(crate) struct IgnoreRules<'a> {
    pub folder: &'a Path,
}

impl IgnoreRules<'_> {
    /// Those of `paths` that the rules of the repository around the folder match, tracked or not.
    pub(crate) fn matching(&self, paths: &[&str]) -> Result<BTreeSet<String>> {
        let Some(top) = top_of(self.folder) else { return Ok(BTreeSet::new()) };
        // Git opens no repository that is another user's or is damaged. Its rules are only text, and hold all the same.
        check_ignore(git_in(self.folder), paths).or_else(|_| self.matching_from(top, paths))
    }

    /// The same if the folder were the top of a repository, so that no rule from above it counts.
    pub(crate) fn matching_alone(&self, paths: &[&str]) -> Result<BTreeSet<String>> {
        self.matching_from(self.folder, paths)
    }

    /// The files and submodules that git tracks. Where it cannot say there are none, so more is left out.
    pub(crate) fn tracked(&self) -> BTreeSet<String> {
        let listed = top_of(self.folder).and_then(|_| output(git_in(self.folder).args(["ls-files", "-z"])).or_log());
        paths_in(&listed.unwrap_or_default())
    }

    /// Applies the rules from `top` down by way of an empty repository, which has no settings of its own.
    fn matching_from(&self, top: &Path, paths: &[&str]) -> Result<BTreeSet<String>> {
        let empty = tempfile::tempdir()?;
        create_bare(empty.path())?;
        let exclude = top.join(".git/info/exclude");
        if exclude.exists() {
            fs_err::write(empty.path().join("info/exclude"), read_file(&exclude, limits::SETTINGS_BYTES)?)?;
        }
        let mut command = git_in(self.folder);
        command.arg("--git-dir").arg(empty.path()).arg("--work-tree").arg(top);
        check_ignore(command, paths)
    }
}

/// Whether git would leave `path` out of a commit.
pub(crate) fn is_ignored(path: &Path) -> bool {
    let Some((folder, name)) = path.parent().zip(path.file_name().and_then(|name| name.to_str())) else { return false };
    IgnoreRules { folder }.matching(&[name]).is_ok_and(|ignored| !ignored.is_empty())
        && super::tracks(path) == Ok(false)
}

/// Those of `paths` in the folder `project` that no rule ignores, each with whether git tracks it.
pub fn unignored(project: &Path, mut paths: Vec<String>) -> Result<Vec<(String, bool)>> {
    if top_of(project).is_none() || paths.is_empty() {
        return Ok(Vec::new());
    }
    let rules = IgnoreRules { folder: project };
    let ignored = rules.matching(&Vec::from_iter(paths.iter().map(String::as_str)))?;
    paths.retain(|path| !ignored.contains(path));
    let folders = BTreeSet::from_iter(paths.iter().filter_map(|path| Path::new(path).parent()));
    let listed = (!folders.is_empty()).then(|| output(git_in(project).args(["ls-files", "-z", "--"]).args(folders)));
    let tracked = paths_in(&listed.transpose()?.unwrap_or_default());
    let has_inside = |path: &String| tracked.range(format!("{path}/")..format!("{path}0")).next().is_some();
    Ok(paths.iter().map(|path| (path.clone(), tracked.contains(path) || has_inside(path))).collect())
}

/// The line of a `.gitignore` for just `path`.
pub fn ignore_rule(path: &str) -> String {
    let escaped = path.chars().flat_map(|c| "*?[ \\".contains(c).then_some('\\').into_iter().chain([c]));
    format!("/{}", String::from_iter(escaped))
}

fn check_ignore(mut git: Command, paths: &[&str]) -> Result<BTreeSet<String>> {
    // It refuses the setting for literal paths, and takes a path that starts with `./` literally anyway.
    git.env_remove("GIT_LITERAL_PATHSPECS").env("GIT_FLUSH", "0");
    git.args(["check-ignore", "--no-index", "-z", "--stdin"]);
    let request = String::from_iter(paths.iter().flat_map(|path| ["./", path, "\0"]));
    let answer = output_for(&mut git, &request)?;
    match answer.status.code() {
        // 1 says that none is ignored.
        Some(0 | 1) => Ok(paths_in(&answer.stdout)),
        _ => Err(failure(&answer)),
    }
}

fn paths_in(listed: &[u8]) -> BTreeSet<String> {
    let listed = String::from_utf8_lossy(listed);
    listed.split_terminator('\0').map(|path| path.trim_start_matches("./").to_owned()).collect()
}
