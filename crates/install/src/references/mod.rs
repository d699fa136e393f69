//! What a skill points at outside its own folder, and how that keeps working once it is installed.
//!
//! The catalog [surveys](survey) a skill in its source, and copies the files that it uses into its source tree. The
//! lock keeps the result as [`References`]. From those two alone, [`relocate`] rewrites each path for the place where
//! the skill is installed. Both read a path with the same [`Reader`], so they agree on where it leads.

mod mentions;
mod reader;
pub(crate) mod relocate;
mod spelling;
pub(crate) mod survey;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skillhold_model::{Digest, RelPath, SkillName};

pub(crate) use self::mentions::marked_words;
use crate::Host;

/// The folder of a skill that holds the files from elsewhere in its source, each under its path there.
pub(crate) const SOURCE_FOLDER: &str = "_source";
/// The folder of a source tree that holds the builds for other hosts, each under its path in the source.
pub(crate) const BUILDS_FOLDER: &str = "_builds";
/// What a `SKILL.md` inside another skill is called, so that no host loads it.
pub(crate) const INNER_SKILL_MD: &str = "SKILL.inner.md";

/// How a skill is tied to the rest of its source. Every path is one of the source.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct References {
    /// The top of its plugin, or else of its source.
    pub root: RelPath,
    /// The name of that plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<SkillName>,
    /// Whether its source tree has the skills that are nested in it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub nested: bool,
    /// The files and folders outside it that it uses. Its source tree has those that are in no sibling.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub uses: BTreeSet<RelPath>,
    /// The skills that it reaches by a path or by their full name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub siblings: BTreeMap<SkillName, RelPath>,
    /// Those of them that are installed under another name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub renamed: BTreeMap<SkillName, SkillName>,
    /// The paths, as written, that work in the source and could not be made to work here.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub dead: BTreeSet<String>,
    /// The hosts for which its publisher has made another build.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub builds: BTreeMap<Host, Build>,
    /// The digest of the installed copy of each host that has another than the first.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub copies: BTreeMap<Host, Digest>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Build {
    pub path: RelPath,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub references: Option<References>,
}

impl References {
    /// The name under which the sibling `name` is installed.
    pub(crate) fn installed_name<'a>(&'a self, name: &'a SkillName) -> &'a SkillName {
        self.renamed.get(name).unwrap_or(name)
    }

    /// The innermost sibling that holds `path`.
    pub(crate) fn sibling_of(&self, path: &RelPath) -> Option<(&SkillName, &RelPath)> {
        self.siblings.iter().filter(|(_, folder)| path.is_under(folder)).max_by_key(|(_, folder)| folder.as_str().len())
    }

    /// The installed names of the siblings that it reaches by a path.
    pub fn reached(&self) -> BTreeSet<&SkillName> {
        self.uses.iter().filter_map(|path| Some(self.installed_name(self.sibling_of(path)?.0))).collect()
    }

    /// What its source tree has in [`SOURCE_FOLDER`].
    pub(crate) fn copied(&self) -> impl Iterator<Item = &RelPath> {
        self.uses.iter().filter(|path| self.sibling_of(path).is_none())
    }
}
