//! Questions about a repository's past.

use std::collections::BTreeSet;

use skillhold_model::{RelPath, Result};

use super::{Files, Mirror};
use crate::Progress;
use crate::git::{Commit, answer_to, output};

impl Mirror {
    /// Brings in the commits of every branch and tag, without their files.
    pub(crate) fn fetch_history(&self, progress: &dyn Progress) -> Result<()> {
        self.fetch_all_branches(Files::None, Some(progress))
    }

    /// The commits up to `head` that changed `path`, newest first.
    pub(crate) fn history(&self, head: &Commit, path: &RelPath, most: usize) -> Result<Vec<Commit>> {
        let mut command = self.git();
        command.args(["rev-list", &format!("--max-count={most}"), head.as_str(), "--"]);
        let ids = output(command.args((!path.is_root()).then(|| path.as_str())))?;
        String::from_utf8_lossy(&ids).lines().map(str::parse).collect()
    }

    /// Fetches at once what is read of each of `commits` to get the skill at `path`, as far as `head` differs there.
    pub(crate) fn fetch_versions(&self, head: &Commit, commits: &[Commit], path: &RelPath) -> Result<()> {
        let Some(oldest) = commits.last() else { return Ok(()) };
        // Each is compared with the one after it, so that a file is named only where it changes.
        let newer = [head].into_iter().chain(commits);
        let pairs = String::from_iter(commits.iter().zip(newer).map(|(commit, newer)| format!("{commit} {newer}\n")));
        let arguments = ["diff-tree", "--stdin", "-r", "-z", "--raw", "--no-renames", "--no-commit-id"];
        let changes = answer_to(self.git().args(arguments), &pairs)?;
        let changes = String::from_utf8_lossy(&changes);
        let mut words = changes.split('\0');
        let mut ids = BTreeSet::new();
        while let Some((facts, Ok(file))) = words.next().zip(words.next().map(RelPath::new)) {
            if let [_, mode, _, id, _] = Vec::from_iter(facts.split(' '))[..] {
                let is_read = mode == "120000" || file.is_under(path) || crate::catalog::is_read_first(&file);
                ids.extend((is_read && !matches!(mode, "000000" | "160000")).then_some(id));
            }
        }
        let here = self.sizes(&ids)?;
        ids.retain(|id| !here.contains_key(*id));
        self.fetch_objects(&ids, oldest, None).map(drop)
    }

    /// The newest commit that the branch at `head` had at the time `cutoff`, as far as the mirror goes back.
    pub(crate) fn last_before(&self, head: &Commit, cutoff: jiff::Timestamp) -> Result<Option<Commit>> {
        let before = format!("--min-age={}", cutoff.as_second());
        let id =
            output(self.git().args(["rev-list", "--max-count=1", "--first-parent", &before, head.as_str(), "--"]))?;
        String::from_utf8_lossy(&id).lines().next().map(str::parse).transpose()
    }

    /// Whether `older` is `newer`, or is known to be in its history.
    pub(crate) fn leads_to(&self, older: &Commit, newer: &Commit) -> bool {
        output(self.git().args(["merge-base", "--is-ancestor", older.as_str(), newer.as_str()])).is_ok()
    }
}
