//! A repository's tags, which are listed without fetching any.

use std::collections::BTreeMap;

use skillhold_model::Result;
use skillhold_store::disk;

use super::quarantine::Quarantine;
use super::transfer::{REMOTE, Transfer};
use super::{Files, Mirror, kept_as};
use crate::Progress;
use crate::fetch::offline;
use crate::git::{Commit, replace_file};

/// The commit of each tag.
pub(crate) type Tags = BTreeMap<String, Commit>;

/// The file of a mirror that lists the tags which its repository had when it was last asked.
const TAGS: &str = "known-tags";
/// How many tags are fetched at once to learn their dates.
const TAGS_AT_ONCE: usize = 50;

impl Mirror {
    /// The repository's tags, or when offline those that it had when it was last asked.
    pub(crate) fn tags(&self, progress: &dyn Progress) -> Result<Tags> {
        let list = self.folder.join(TAGS);
        if !self.is_offline() {
            let quarantine = Quarantine::empty(&self.folder, &self.lock()?)?;
            let answer = quarantine.path().join(TAGS);
            let transfer = Transfer::new(self, quarantine.path(), &["ls-remote", "--tags", "--", REMOTE]);
            Transfer { output: Some(&answer), progress: Some(progress), ..transfer }.run()?;
            let answer = fs_err::read(answer)?;
            let row = |line: &str| {
                let (id, name) = line.split_once("\trefs/tags/")?;
                Some(format!("{} {id}\n", name.trim_end_matches("^{}")))
            };
            replace_file(&list, &String::from_iter(String::from_utf8_lossy(&answer).lines().filter_map(row)))?;
        }
        let names = disk::if_present(fs_err::read_to_string(list))?.unwrap_or_default();
        // An annotated tag has its own id before that of its commit.
        let tag =
            |line: &str| Some((line.split(' ').next()?.to_owned(), line.split_whitespace().last()?.parse().ok()?));
        Ok(names.lines().filter_map(tag).collect())
    }

    /// The commit of `tag`, which was `listed` as being at that one. The server is asked only if the mirror lacks it.
    pub(in crate::fetch) fn resolve_tag(
        &self,
        (tag, listed): (&str, &Commit),
        files: Files,
        progress: &dyn Progress,
    ) -> Result<Commit> {
        let here = self.is_filled().then(|| self.commit(listed.as_str())).flatten();
        here.map_or_else(|| self.resolve(&format!("refs/tags/{tag}"), files, Some(progress)), Ok)
    }

    /// The first of `tags` whose commit was made before `cutoff`.
    pub(crate) fn first_before<'t>(
        &self,
        tags: &[(&'t str, &Commit)],
        cutoff: jiff::Timestamp,
        progress: &dyn Progress,
    ) -> Result<Option<&'t str>> {
        for some in tags.chunks(TAGS_AT_ONCE) {
            let here = self.sizes(&some.iter().map(|(_, commit)| commit.as_str()).collect())?;
            let lacking = some.iter().filter(|(_, commit)| !here.contains_key(commit.as_str()));
            let names = lacking.map(|(tag, _)| format!("refs/tags/{tag}"));
            let refspecs = Vec::from_iter(names.map(|name| format!("+{name}:{}", kept_as(&name))));
            if !refspecs.is_empty() && !self.is_offline() {
                self.fetch_tips(&Vec::from_iter(refspecs.iter().map(String::as_str)), Files::None, Some(progress))?;
            }
            for (tag, commit) in some {
                let unknown =
                    |error| if self.is_offline() { offline(&format!("`{tag}` of {}", self.url)) } else { error };
                if self.last_before(commit, cutoff).map_err(unknown)?.as_ref() == Some(commit) {
                    return Ok(Some(tag));
                }
            }
        }
        Ok(None)
    }
}
