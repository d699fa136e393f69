//! The parts that a host should have of a plugin, and what the disk shows of each.

use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhold_install::{
    Host, LockEntry, OwnedPath, PartKind, PathState, PlannedPart, Plugin, Scope, State, real_path,
};
use skillhold_model::{Result, SKILL_MD, SkillName};
use skillhold_store::{Folder, Item, Store};

use super::pairs::has_digest;

/// What shows that a host has a part, or why nothing does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PartStatus {
    /// The host sent its body to the recorder.
    Loaded,
    /// The host's own listing has it.
    Listed,
    /// The host lists no such parts, or was not started. What was written for it is unchanged.
    Intact,
    /// The same, but that has been edited.
    Edited,
    /// The host is not given it.
    Withheld,
    Missing,
}

/// One part of a plugin in one host.
#[derive(Debug, Serialize)]
pub struct PartResult {
    pub kind: PartKind,
    pub name: String,
    /// What the host calls it.
    pub called: Option<String>,
    pub status: PartStatus,
    /// Where it is written for this host, or why it is withheld or missing.
    pub detail: String,
    /// The command or the URL of a hook or a server.
    #[serde(skip)]
    pub(super) runs: Option<String>,
    /// What to do if it is missing, where that is not the usual.
    #[serde(skip)]
    pub(super) fix: Option<String>,
    /// Its real folder, if the host takes it as a skill.
    #[serde(skip)]
    pub(super) folder: Option<PathBuf>,
}

#[derive(Debug)]
pub(super) struct PluginParts {
    pub namespace: SkillName,
    pub parts: Vec<PartResult>,
}

/// A locked plugin, as its source has it.
pub(super) struct InstalledPlugin {
    plugin: Plugin,
    files: Folder,
    planned: Vec<PlannedPart>,
    owned: Vec<OwnedPath>,
    folders: Vec<PathBuf>,
    /// Those of `folders` that are as they were installed.
    unedited: Vec<PathBuf>,
}

impl InstalledPlugin {
    /// `None` if neither the store nor its folder has the locked version.
    pub(super) fn read(
        scope: &Scope,
        state: &State,
        store: &Store,
        name: &SkillName,
        locked: &LockEntry,
    ) -> Result<Option<Self>> {
        let folders = locked.layout(scope, name).folders;
        let is_unedited = |folder: &&PathBuf| has_digest(folder, locked.pin.installed(), store);
        let unedited = Vec::from_iter(folders.iter().filter(is_unedited).cloned());
        let tree = match (store.get(locked.pin.digest)?, unedited.first()) {
            (None, Some(folder)) => Item::read_without_litter(folder)?.as_folder().cloned(),
            (tree, _) => tree,
        };
        let Some(tree) = tree else { return Ok(None) };
        let (plugin, files) = Plugin::read(name, &tree)?;
        let installed = store.get(locked.pin.installed())?;
        let planned = plugin.parts_for(scope, name, &locked.request, installed.as_deref().unwrap_or(&files))?;
        let owned = OwnedPath::of(scope, state, name)?;
        Ok(Some(Self { plugin, files, planned, owned, folders, unedited }))
    }

    /// With `is_named` off, `host` only comes upon the plugin in a folder that it shares.
    pub(super) fn parts_in(&self, scope: &Scope, name: &SkillName, host: Host, is_named: bool) -> PluginParts {
        let own = scope.folders(host).iter().map(|folder| real_path(&folder.join(name.as_str())));
        let root = own.into_iter().find(|folder| self.folders.contains(folder));
        let root = root.or_else(|| self.folders.first().cloned()).unwrap_or_default();
        let result = |part: &PlannedPart| {
            let folder = self.plugin.skill_folder(part, host).map(|path| real_path(&root.join(path)));
            let is_found = part.kind == PartKind::Skill || folder.as_ref().is_some_and(|folder| folder.exists());
            let (status, detail) = match (part.given.contains_key(&host), part.withheld.get(&host)) {
                (_, Some(why)) => (PartStatus::Withheld, why.clone()),
                (false, None) if is_named => return None,
                (false, None) if !is_found => {
                    (PartStatus::Withheld, "the plugin was not added for this host".to_owned())
                }
                _ => self.on_disk(scope, part, host, &root),
            };
            Some(PartResult {
                kind: part.kind,
                name: part.name.clone(),
                called: part.given.get(&host).cloned(),
                status,
                detail,
                runs: part.runs.clone(),
                fix: None,
                folder,
            })
        };
        PluginParts {
            namespace: self.plugin.namespace.clone(),
            parts: self.planned.iter().filter_map(result).collect(),
        }
    }

    fn on_disk(&self, scope: &Scope, part: &PlannedPart, host: Host, root: &Path) -> (PartStatus, String) {
        let runs = part.runs.as_deref().unwrap_or_default();
        let programs = self.files.files.keys().filter(|path| runs.contains(&format!("PLUGIN_ROOT}}/{path}")));
        let page = self.plugin.skill_folder(part, host).map(|path| root.join(path).join(SKILL_MD));
        let mut needed = [root.to_owned()].into_iter().chain(page).chain(programs.map(|path| root.join(path.as_str())));
        if let Some(gone) = needed.find(|path| !path.exists()) {
            return (PartStatus::Missing, format!("{} is gone", scope.show(&gone)));
        }
        match part.places_among(host, &self.owned).first() {
            Some(Some(place)) => at_place(scope, part, place),
            Some(None) => (PartStatus::Missing, "the lock has no entry for it".to_owned()),
            None if self.unedited.iter().any(|folder| folder == root) => (PartStatus::Intact, scope.show(root)),
            None => (PartStatus::Edited, scope.show(root)),
        }
    }
}

fn at_place(scope: &Scope, part: &PlannedPart, place: &OwnedPath) -> (PartStatus, String) {
    let shown = place.show(scope);
    // Hooks share an entry, so one of them can be taken out of it.
    let has_command = || {
        let command = serde_json::json!(part.runs).to_string();
        let command = command.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(&command);
        fs_err::read_to_string(&place.path).is_ok_and(|text| text.contains(command))
    };
    match place.path_state {
        _ if place.is_left_out() => (PartStatus::Withheld, format!("no link can be made at {shown}")),
        _ if place.now.is_none() => (PartStatus::Missing, format!("{shown} is gone")),
        PathState::Clean => (PartStatus::Intact, shown),
        _ if part.kind == PartKind::Hook && !has_command() => (PartStatus::Missing, format!("{shown} lacks it")),
        _ => (PartStatus::Edited, shown),
    }
}
