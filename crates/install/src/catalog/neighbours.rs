//! What is around a skill in its source: its plugin, and the skills that it may mean.

use std::collections::BTreeSet;

use skillhold_model::{RelPath, SkillName};

use super::{Candidate, Catalog};
use crate::references::marked_words;
use crate::{Package, skill_file};

impl Catalog {
    /// The top and the name of the plugin that has the skill at `path`. Without one, the source's top.
    pub(crate) fn plugin_around(&self, path: &RelPath) -> (RelPath, Option<SkillName>) {
        let around =
            self.offers.iter().filter_map(|offer| Some((offer.folder().filter(|root| path.is_under(root))?, offer)));
        // Several plugins may share a folder, each with its own list of skills.
        let fit = |(root, offer): &(&RelPath, &super::PluginOffer)| {
            (root.as_str().len(), offer.skills.iter().any(|named| path.is_under(named)))
        };
        match around.rev().max_by_key(fit) {
            Some((root, offer)) => (root.clone(), Some(offer.name.clone())),
            None => (self.snapshot.top.clone(), None),
        }
    }

    pub(crate) fn skill_at(&self, path: &RelPath) -> Option<&Candidate> {
        self.candidates.get(path)
    }

    /// The innermost skill that has `path`.
    pub(crate) fn skill_holding(&self, path: &RelPath) -> Option<&Candidate> {
        [path.as_str()].into_iter().chain(path.ancestors()).find_map(|folder| self.candidates.get(folder))
    }

    /// The skill that `skill` means by `name`: the one in the folder of that name beside it, or the owner of the name.
    pub(crate) fn sibling_called(&self, skill: &Candidate, name: &str) -> Option<&Candidate> {
        let beside = skill.path.parent().and_then(|folder| self.candidates.get(&folder.follow(name)?));
        let owner = || self.candidates.get(self.owners.get(&name.parse::<SkillName>().ok()?)?);
        beside.or_else(owner).filter(|sibling| self.installs_by_name(sibling))
    }

    /// Whether asking for the name of `skill` gives it, a copy of it or another build of it.
    pub(crate) fn installs_by_name(&self, skill: &Candidate) -> bool {
        let Some(owner) = self.owners.get(&skill.name).filter(|_| skill.compiled.is_none()) else { return false };
        *owner == skill.path
            || self.builds.get(&skill.name).is_some_and(|builds| builds.contains(&skill.path))
            || self.copies.iter().any(|copy| copy.identical && copy.path == skill.path && copy.of == *owner)
    }

    /// The skills here whose bare names `package` has in its page.
    pub fn mentioned_in(&self, package: &Package) -> BTreeSet<&SkillName> {
        let body = skill_file(&package.installed).map(|skill| skill.body).unwrap_or_default();
        let owned = |word: &str| Some(self.owners.get_key_value(&word.parse::<SkillName>().ok()?)?.0);
        marked_words(&body).filter_map(owned).collect()
    }
}
