//! Which of several different skills with one name a source most likely means.

use std::collections::HashMap;

use skillhold_model::RelPath;

use super::PluginOffer;

const FOR_TESTS: [&str; 7] = ["__fixtures__", "__tests__", "fixtures", "test", "test-fixtures", "testdata", "tests"];
const FOR_READERS: [&str; 4] = ["doc", "docs", "example", "examples"];

/// The first wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// Named by a manifest at the source's top, or under its `skills/`.
    Published,
    /// In a plugin that a manifest at the top names.
    InPublishedPlugin,
    InPlugin,
    Elsewhere,
    /// In docs, tests, examples or a hidden folder.
    Auxiliary,
}

#[derive(Debug)]
pub(super) struct Precedence {
    top: RelPath,
    /// The skills, and the folders of skills, that plugins have.
    named: HashMap<RelPath, Rank>,
}

impl Precedence {
    /// For a source that is searched from `top`.
    pub(super) fn new(offers: &[PluginOffer], top: &RelPath) -> Self {
        let mut named = HashMap::new();
        for offer in offers {
            let Some(root) = offer.folder() else { continue };
            let (listed, usual) = match offer.is_published {
                true => (Rank::Published, Rank::InPublishedPlugin),
                false => (Rank::InPlugin, Rank::InPlugin),
            };
            let listed = offer.skills.iter().map(|path| (path.clone(), listed));
            for (path, rank) in listed.chain(root.follow("skills").map(|path| (path, usual))) {
                named.entry(path).and_modify(|known: &mut Rank| *known = rank.min(*known)).or_insert(rank);
            }
        }
        // A plugin may be one skill.
        let alone = offers.iter().filter(|offer| offer.entry.is_some()).filter_map(PluginOffer::folder);
        named.extend(alone.filter_map(|root| Some((root.follow(skillhold_model::SKILL_MD)?, Rank::Published))));
        Self { top: top.clone(), named }
    }

    pub(super) fn of(&self, skill: &RelPath) -> Rank {
        let inner = skill.relative_to(&self.top).unwrap_or_default();
        let places = [Some(skill.clone()), skill.parent(), skill.follow(skillhold_model::SKILL_MD)];
        let named = places.iter().flatten().filter_map(|path| self.named.get(path)).min();
        match named {
            _ if inner.parts().next() == Some("skills") && !self.is_fixture(skill) => Rank::Published,
            Some(rank) => *rank,
            None if is_auxiliary(&inner.parent().unwrap_or_default()) => Rank::Auxiliary,
            None if inner.file_name().starts_with('.') => Rank::Auxiliary,
            None => Rank::Elsewhere,
        }
    }

    /// Whether `skill` is there for the source's own tests. Right under `skills/`, `test` is a kind of skill.
    pub(super) fn is_fixture(&self, skill: &RelPath) -> bool {
        let folder = skill.relative_to(&self.top).and_then(|inner| inner.parent()).unwrap_or_default();
        let mut parts = folder.parts().zip([""].into_iter().chain(folder.parts()));
        let is_named = [Some(skill.clone()), skill.parent()].iter().flatten().any(|path| self.named.contains_key(path));
        !is_named && parts.any(|(part, above)| FOR_TESTS.contains(&&*part.to_lowercase()) && above != "skills")
    }
}

/// Whether `folder`, a path from a source's top, is hidden or is for tests or readers.
pub(super) fn is_auxiliary(folder: &RelPath) -> bool {
    let mut parts = folder.parts().map(str::to_lowercase);
    parts.any(|part| part.starts_with('.') || FOR_TESTS.contains(&&*part) || FOR_READERS.contains(&&*part))
}
