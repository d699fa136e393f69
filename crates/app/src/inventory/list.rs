//! `list` and `hosts`.

use rayon::prelude::*;
use serde::Serialize;
use skillhold_install::{
    Commit, ExportLocation, ExportTarget, Host, Hosts, LockEntry, PLUGIN_MANIFEST, PartKind, Scope, Source, State,
    connection, skill_file,
};
use skillhold_model::receipt::InstallMode;
use skillhold_model::{Code, Digest, Result, SKILL_MD, SkillFile, SkillName, json, limits};
use skillhold_store::read_file;

use crate::context::Context;
use std::collections::BTreeMap;

#[derive(Debug, Serialize)]
pub struct ListedSkill {
    pub name: SkillName,
    /// Empty for a skill that is locked, and neither installed nor in the store.
    pub description: String,
    pub digest: Digest,
    pub source: Source,
    pub commit: Option<Commit>,
    pub hosts: Hosts,
    pub enabled: bool,
    pub routed: bool,
    /// Whether it is the project's own, and the lock does not pin it.
    pub live: bool,
    /// Whether it has a patch of the project's.
    pub patched: bool,
    pub groups: Vec<SkillName>,
    /// Whether `enabled` is this developer's choice, or the default for its groups, and not the manifest's.
    pub local: bool,
    /// Why the policy keeps it out, if it does.
    pub blocked: Option<String>,
    /// The real folder, unless the skill is disabled, routed or not installed yet.
    pub path: Option<String>,
    /// What the targets that read no folder have of it, as far as this machine knows.
    pub exports: Vec<ListedExport>,
    /// The names of its parts, if it is a whole plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parts: Option<BTreeMap<PartKind, Vec<String>>>,
    /// Whether it is there only because others need it.
    pub dependency: bool,
    /// Those of its needs that are installed.
    pub needs: Vec<SkillName>,
}

#[derive(Debug, Serialize)]
pub struct ListedExport {
    pub host: Host,
    /// The file that is it or holds it.
    pub path: Option<String>,
    /// What an API knows it by.
    pub id: Option<String>,
    pub version: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct TargetInfo {
    pub id: Host,
    pub name: &'static str,
    pub mode: InstallMode,
    pub fallback: Option<InstallMode>,
    /// Where it would have a skill called `NAME`.
    pub place: Option<String>,
    pub skills: usize,
}

#[derive(Debug, Serialize)]
pub struct HostInfo {
    pub id: Host,
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub detected: bool,
    pub project_folder: &'static str,
    pub user_folders: Vec<String>,
    /// How many enabled skills of this scope it is given.
    pub skills: usize,
}

/// The locked skills: all, or those of any of `hosts`.
pub fn list(cx: &Context<'_>, hosts: &Hosts) -> Result<Vec<ListedSkill>> {
    let wanted = |locked: &LockEntry| hosts.is_empty() || !hosts.is_disjoint(&locked.request.hosts);
    cx.look(|state| {
        let skills = state.lock.par_iter().filter(|(_, locked)| wanted(locked));
        Ok(skills.map(|(name, locked)| listed_skill(cx, &state, name, locked)).collect())
    })
}

pub(crate) fn listed_skill(
    cx: &Context<'_>,
    state: &State,
    name: &SkillName,
    locked @ LockEntry { request, pin, .. }: &LockEntry,
) -> ListedSkill {
    let scope = &cx.scope;
    let store = &cx.store;
    let exports = request.hosts.iter().filter_map(|host| listed_export(&cx.scope, state, name, *host)).collect();
    let folder = scope.layout(name, request, pin).main().cloned();
    let bytes = folder.as_ref().and_then(|folder| read_file(&folder.join(SKILL_MD), limits::SKILL_MD_BYTES).ok());
    let stored = || skill_file(&*state.stored_copy(name, store).ok()??).ok();
    let skill = bytes.as_ref().and_then(|bytes| SkillFile::parse(bytes).ok()).or_else(stored);
    let of_plugin = || {
        let manifest = read_file(&folder.as_ref()?.join(PLUGIN_MANIFEST), limits::SETTINGS_BYTES).ok()?;
        let manifest: serde_json::Value = json::parse(&manifest, Code::BadSkill).ok()?;
        Some(manifest.get("description").and_then(|text| text.as_str()).unwrap_or_default().to_owned())
    };
    let of_plugin = request.plugin().and_then(|_| of_plugin());
    let is_there = bytes.is_some() || of_plugin.is_some();
    ListedSkill {
        name: name.clone(),
        description: of_plugin.or(skill.map(|skill| skill.description)).unwrap_or_default(),
        parts: request.plugin().map(|_| pin.parts.clone()),
        dependency: request.is_dependency,
        needs: pin.needs().into_iter().filter(|need| request.deps && state.lock.contains_key(need)).cloned().collect(),
        digest: pin.digest,
        source: request.source.clone(),
        commit: pin.commit.clone(),
        hosts: request.hosts.clone(),
        enabled: request.enabled,
        routed: request.routed,
        live: pin.live.is_some(),
        patched: pin.patch.is_some(),
        groups: request.groups.iter().cloned().collect(),
        local: request.is_personal,
        blocked: super::status::why_blocked(cx, name, locked, state),
        path: folder.filter(|_| is_there).map(|folder| folder.display().to_string()),
        exports,
    }
}

fn listed_export(scope: &Scope, state: &State, name: &SkillName, host: Host) -> Option<ListedExport> {
    let (path, upload) = match ExportTarget::place_of(scope, state, name, host)? {
        ExportLocation::Api(host) => (None, Some(state.upload(name, host).filter(|upload| !upload.id.is_empty())?)),
        ExportLocation::File(path) | ExportLocation::Block(path) => {
            (Some(path.is_file().then(|| path.display().to_string())?), None)
        }
    };
    let (id, version) = upload.map(|upload| (upload.id.clone(), upload.version().to_owned())).unzip();
    Some(ListedExport { host, path, id, version })
}

/// The hosts that read a folder, and the targets that read none.
pub fn hosts(cx: &Context<'_>) -> Result<(Vec<HostInfo>, Vec<TargetInfo>)> {
    let lock = cx.open_to_read()?.state.lock;
    let scope = &cx.scope;
    let enabled = || lock.values().map(|locked| &locked.request).filter(|request| request.enabled);
    let skills = |host| enabled().filter(|request| request.hosts.contains(&host)).count();
    let info = |host: Host| HostInfo {
        id: host,
        name: host.name(),
        aliases: host.aliases(),
        detected: host.detect(&scope.machine, &scope.project).is_some(),
        project_folder: host.project_folder(),
        user_folders: host.user_folders(&scope.machine).iter().map(|path| scope.show_at_home(path)).collect(),
        skills: skills(host),
    };
    let target = |host: Host| TargetInfo {
        id: host,
        name: host.name(),
        mode: host.selection().mode,
        fallback: host.selection().fallback,
        place: scope.show_place(host, "NAME"),
        skills: skills(host),
    };
    let (hosts, targets): (Vec<_>, Vec<_>) = Host::all().partition(|host| host.target().is_none());
    Ok((hosts.into_iter().map(info).collect(), targets.into_iter().map(target).collect()))
}

/// Those of the manifest and of its skills. The detected ones stand in for `universal`, and for none.
pub(crate) fn hosts_to_connect(scope: &Scope, state: &State) -> Hosts {
    let served = state.lock.values().flat_map(|locked| &locked.request.hosts);
    let mut hosts: Hosts = served.chain(&state.manifest.hosts).copied().collect();
    if hosts.is_disjoint(&connection::hosts()) || !hosts.is_disjoint(&Host::universal()) {
        hosts.extend(scope.detected_hosts());
    }
    &hosts & &connection::hosts()
}
