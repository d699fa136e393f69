//! Which of several different skills with one name a source most likely means.

use std::collections::BTreeSet;

use serde::Deserialize;
use skillhold_model::text::decode;
use skillhold_model::{OrLog, RelPath, Result, limits};

use crate::fetch::{ListingNode, Snapshot};

const AUXILIARY: [&str; 9] =
    ["__tests__", "doc", "docs", "example", "examples", "fixtures", "test", "testdata", "tests"];

/// The first wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// Named by a plugin manifest, or under the top `skills/`.
    Published,
    /// In the `skills/` of a plugin whose manifest does not name it.
    InPlugin,
    Elsewhere,
    /// In docs, tests, examples or a hidden folder.
    Auxiliary,
}

#[derive(Debug)]
pub(super) struct Precedence {
    top: RelPath,
    /// Skills, and folders of skills, that a manifest names.
    named: BTreeSet<RelPath>,
    /// The `skills/` folder of each plugin.
    in_plugins: BTreeSet<RelPath>,
}

/// A `plugin.json`, a `marketplace.json`, or one of the latter's plugins.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Plugin {
    source: Paths,
    skills: Paths,
    plugins: Vec<Plugin>,
}

#[derive(Default, Deserialize)]
#[serde(untagged)]
enum Paths {
    #[default]
    None,
    One(String),
    Many(Vec<String>),
    /// Such as a plugin in another repository.
    Other(serde::de::IgnoredAny),
}

impl Paths {
    fn below(&self, folder: &RelPath) -> Vec<RelPath> {
        let paths = match self {
            Self::One(path) => std::slice::from_ref(path),
            Self::Many(paths) => paths,
            Self::None | Self::Other(_) => &[],
        };
        paths.iter().filter_map(|path| RelPath::new(path).ok()).map(|path| folder.join(&path)).collect()
    }
}

impl Precedence {
    /// Reads the plugin manifests of a source that is searched from `top`. They only break ties,
    /// so one that does not parse names nothing.
    pub(super) fn read(snapshot: &Snapshot, top: &RelPath) -> Result<Self> {
        let mut ranking = Self { top: top.clone(), named: BTreeSet::new(), in_plugins: BTreeSet::new() };
        let root = RelPath::default();
        let mut roots = Vec::new();
        let mut entries = Vec::new();
        for (path, node) in snapshot.listing.under(&root) {
            let mut parts = path.parts().rev();
            let is_manifest = matches!(parts.next(), Some("plugin.json" | "marketplace.json"))
                && parts.next().is_some_and(|folder| folder.starts_with('.') && folder.ends_with("-plugin"));
            if let (true, ListingNode::File(entry)) = (is_manifest, node) {
                let root = path.parent().and_then(|folder| folder.parent()).unwrap_or_default();
                if entry.size <= limits::INDEX_BYTES.max && !ranking.is_auxiliary(&root) {
                    roots.push(root);
                    entries.push(entry);
                }
            }
        }
        let skills = RelPath::new("skills")?;
        for (root, blob) in roots.iter().zip(snapshot.blobs(&entries)?) {
            let bytes = blob.read()?;
            let text = decode(&bytes).or_log().map(|(text, _)| text).unwrap_or_default();
            let manifest: Plugin = serde_json::from_str(&text).unwrap_or_default();
            let plugins = manifest.plugins.iter();
            let listed = plugins.flat_map(|one| one.source.below(root).into_iter().map(move |root| (root, one)));
            for (root, plugin) in listed.chain([(root.clone(), &manifest)]) {
                ranking.named.extend(plugin.skills.below(&root));
                ranking.in_plugins.insert(root.join(&skills));
            }
        }
        Ok(ranking)
    }

    pub(super) fn of(&self, skill: &RelPath) -> Rank {
        let parent = skill.parent().unwrap_or_default();
        let inner = skill.relative_to(&self.top).unwrap_or_default();
        let under_skills = inner.parts().next() == Some("skills");
        if under_skills || self.named.contains(skill) || self.named.contains(&parent) {
            Rank::Published
        } else if self.is_auxiliary(&parent) || inner.file_name().starts_with('.') {
            Rank::Auxiliary
        } else if self.in_plugins.contains(&parent) {
            Rank::InPlugin
        } else {
            Rank::Elsewhere
        }
    }

    fn is_auxiliary(&self, folder: &RelPath) -> bool {
        let inner = folder.relative_to(&self.top).unwrap_or_default();
        inner.parts().any(|part| part.starts_with('.') || AUXILIARY.contains(&&*part.to_lowercase()))
    }
}
