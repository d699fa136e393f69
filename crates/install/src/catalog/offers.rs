//! The plugins that a source offers: those that its marketplaces list, and those that only have a manifest.

use serde_json::{Map, Value};
use skillhold_model::{Code, OrLog, RelPath, Result, SkillName, json, limits};

use super::rank::is_auxiliary;
use crate::fetch::{ListingNode, Snapshot};
use crate::{Catalog, PartKind};

/// The parts that a plugin has besides skills: the key of its manifest, and the usual places.
const BESIDES: [(PartKind, &str, &[&str]); 4] = [
    (PartKind::Command, "commands", &["commands"]),
    (PartKind::Agent, "agents", &["agents"]),
    (PartKind::Hook, "hooks", &["hooks/hooks.json", "hooks.json"]),
    (PartKind::McpServer, "mcpServers", &[".mcp.json", "mcp.json"]),
];

#[derive(Debug, Clone)]
pub struct PluginOffer {
    pub name: SkillName,
    pub description: String,
    pub(crate) place: PluginPlace,
    /// Its entry in a marketplace, if it has one, and the name of that.
    pub(crate) entry: Option<Map<String, Value>>,
    pub(crate) marketplace: Option<String>,
    /// The skills, and the folders of skills, that its entry or its manifest names.
    pub(crate) skills: Vec<RelPath>,
    /// The other kinds of part that its entry or its manifest names.
    pub(crate) declares: Vec<PartKind>,
    /// Whether the source's own top says so, and not only a folder inside it.
    pub(crate) is_published: bool,
}

#[derive(Debug, Clone)]
pub(crate) enum PluginPlace {
    Here(RelPath),
    /// The `source` of its entry.
    Elsewhere(Map<String, Value>),
}

impl PluginOffer {
    /// Its folder, if it is in this source.
    pub fn folder(&self) -> Option<&RelPath> {
        if let PluginPlace::Here(folder) = &self.place { Some(folder) } else { None }
    }

    /// Where it is, as its entry says.
    pub fn shown_place(&self) -> String {
        match &self.place {
            PluginPlace::Here(folder) => folder.to_string(),
            PluginPlace::Elsewhere(source) => {
                let place = ["repo", "url", "package", "source"].into_iter().find_map(|key| text(source, key));
                skillhold_model::public_url::redact(place.unwrap_or_default())
            }
        }
    }
}

impl Catalog {
    /// The kinds of part that `offer` has besides skills, as far as can be told without reading it.
    pub fn parts_besides(&self, offer: &PluginOffer) -> Vec<PartKind> {
        let is_its = |other: &&PluginOffer| other.name == offer.name && other.folder() == offer.folder();
        let is_there = |place: &&str| {
            offer.folder().and_then(|root| root.follow(place)).is_some_and(|path| self.snapshot.listing.has(&path))
        };
        let has = |(kind, _, places): &&(PartKind, &str, &[&str])| {
            places.iter().any(is_there) || self.offers.iter().filter(is_its).any(|one| one.declares.contains(kind))
        };
        BESIDES.iter().filter(has).map(|(kind, ..)| *kind).collect()
    }
}

/// Of two files that name one plugin, the first in this order counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ManifestKind {
    ClaudeMarketplace,
    Marketplace,
    ClaudePlugin,
    Plugin,
}

/// What the file at `path` is, if it describes plugins, and the folder that its paths start at.
pub(super) fn manifest_at(path: &RelPath) -> Option<(ManifestKind, RelPath)> {
    let name = path.file_name();
    if !matches!(name, "plugin.json" | "marketplace.json" | "gemini-extension.json") {
        return None;
    }
    let folder = path.parent()?;
    let is_claudes = folder.file_name() == ".claude-plugin";
    let root = match Vec::from_iter(folder.parts().rev().take(2)).as_slice() {
        [own, ..] if own.starts_with('.') && own.ends_with("-plugin") => folder.parent()?,
        ["plugin", ".github"] | ["plugins", ".agents"] => folder.parent()?.parent()?,
        _ if name == "marketplace.json" => return None,
        _ => folder,
    };
    let kind = match (name, is_claudes) {
        ("marketplace.json", true) => ManifestKind::ClaudeMarketplace,
        ("marketplace.json", false) => ManifestKind::Marketplace,
        (_, true) => ManifestKind::ClaudePlugin,
        (_, false) => ManifestKind::Plugin,
    };
    Some((kind, root))
}

pub(crate) fn text<'a>(object: &'a Map<String, Value>, key: &str) -> Option<&'a str> {
    object.get(key)?.as_str()
}

/// The paths that `value`, one or a list, names from `folder`.
pub(crate) fn paths_in(value: Option<&Value>, folder: &RelPath) -> Vec<RelPath> {
    let all = value.into_iter().flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    all.filter_map(|path| RelPath::new(path.as_str()?).ok()).map(|path| folder.join(&path)).collect()
}

/// The plugins of a source that is searched from `top`, the best description of each first, and what could not be read.
/// Those around `top` are among them, since its skills may be theirs.
pub(super) fn read(snapshot: &Snapshot, top: &RelPath) -> Result<(Vec<PluginOffer>, Vec<String>)> {
    let mut files = Vec::new();
    for (path, node) in snapshot.listing.under(&RelPath::default()) {
        if let (Some((kind, root)), ListingNode::File(entry)) = (manifest_at(path), node)
            && (top.is_under(&root) || root.relative_to(top).is_some_and(|inner| !is_auxiliary(&inner)))
        {
            files.push((kind, root, path, entry));
        }
    }
    snapshot.fetch(&Vec::from_iter(files.iter().map(|(.., entry)| *entry)))?;
    files.retain(|(.., entry)| snapshot.size_of(entry).is_some_and(|size| size <= limits::INDEX_BYTES.max));
    files.sort_by_key(|(kind, root, ..)| (*kind, root.parts().count()));
    let blobs = snapshot.blobs(&Vec::from_iter(files.iter().map(|(.., entry)| *entry)))?;
    let mut offers = Vec::new();
    let mut unread = Vec::new();
    for ((kind, root, path, _), blob) in files.into_iter().zip(blobs) {
        let manifest: Map<String, Value> = match json::parse(&blob.read()?, Code::BadSource) {
            Ok(manifest) => manifest,
            Err(error) => {
                unread.push(error.in_file(path).to_string());
                continue;
            }
        };
        let is_published = top.is_under(&root);
        if kind <= ManifestKind::Marketplace {
            let entries = manifest.get("plugins").and_then(Value::as_array).into_iter().flatten();
            offers.extend(entries.filter_map(|entry| listed(&manifest, entry.as_object()?, &root, is_published)));
        } else if path.parent().as_ref() != Some(&root) || is_for_agents(snapshot, path, &manifest, &root) {
            offers.extend(offer(&manifest, PluginPlace::Here(root), is_published));
        }
    }
    Ok((offers, unread))
}

/// Many programs have a `plugin.json`.
fn is_for_agents(snapshot: &Snapshot, path: &RelPath, manifest: &Map<String, Value>, root: &RelPath) -> bool {
    let has = |name| root.follow(name).is_some_and(|path| snapshot.listing.has(&path));
    path.file_name() != "plugin.json"
        || text(manifest, "$schema").is_some_and(|schema| schema.contains("agent-plugins"))
        || ["skills", "agents", ".mcp.json"].into_iter().any(has)
}

fn offer(manifest: &Map<String, Value>, place: PluginPlace, is_published: bool) -> Option<PluginOffer> {
    let skills = match &place {
        PluginPlace::Here(root) => paths_in(manifest.get("skills"), root),
        PluginPlace::Elsewhere(_) => Vec::new(),
    };
    let folder = if let PluginPlace::Here(root) = &place { root.file_name() } else { "" };
    Some(PluginOffer {
        name: SkillName::from_words(text(manifest, "name").unwrap_or(folder)).or_log()?,
        description: text(manifest, "description").unwrap_or_default().to_owned(),
        place,
        entry: None,
        marketplace: None,
        skills,
        declares: BESIDES.iter().filter(|(_, key, _)| manifest.contains_key(*key)).map(|(kind, ..)| *kind).collect(),
        is_published,
    })
}

fn listed(
    marketplace: &Map<String, Value>,
    entry: &Map<String, Value>,
    root: &RelPath,
    is_published: bool,
) -> Option<PluginOffer> {
    let below = |path: &str| {
        let base = marketplace.get("metadata").and_then(|all| all.get("pluginRoot")?.as_str());
        let base = base.filter(|_| !path.contains(['/', '.'])).unwrap_or_default();
        Some(PluginPlace::Here(root.join(&RelPath::new(base).ok()?).join(&RelPath::new(path).or_log()?)))
    };
    let place = match entry.get("source")? {
        Value::String(path) => below(path)?,
        Value::Object(source) => match (text(source, "source"), text(source, "url")) {
            (Some("local"), _) => below(text(source, "path")?)?,
            (_, Some(url)) if url.starts_with("./") || url == "." => below(url)?,
            _ => PluginPlace::Elsewhere(source.clone()),
        },
        _ => return None,
    };
    let marketplace = text(marketplace, "name").map(str::to_owned);
    Some(PluginOffer { entry: Some(entry.clone()), marketplace, ..offer(entry, place, is_published)? })
}
