//! The skills of a scope, managed or not: which hosts list each, since when, and at what cost.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use skillhold_install::{CatalogEntry, Host, HostPlugin, Hosts, LockEntry, Scope};
use skillhold_model::{OrLog, Result, SKILL_MD, SkillFile, SkillName, limits};
use skillhold_store::{InstallRecord, Operation, read_file};

use crate::context::Context;
use crate::inventory::unmanaged_in;
use crate::transcripts::Mention;

/// With this in its frontmatter, a host that knows the key does not tell its model of the skill.
const MANUAL_KEY: &str = "disable-model-invocation";
/// The commands that take over skills which hosts have already.
const ADOPTIONS: [&str; 2] = ["adopt", "import"];

#[derive(Debug, Default)]
pub(super) struct ScopeSkill {
    pub is_managed: bool,
    pub is_plugin: bool,
    pub is_routed: bool,
    /// Those that it was installed for.
    pub hosts: Hosts,
    /// Those that come upon it, which may be more.
    pub readers: Hosts,
    /// When it came into their folders, if that is known.
    pub since: Option<Timestamp>,
    /// Whether they had it before that, for a time that only their transcripts can tell.
    pub is_adopted: bool,
    /// What hosts list of it, or of each of a plugin's skills.
    pub entries: Vec<(SkillName, CatalogEntry)>,
    pub needs: Vec<SkillName>,
    /// A plugin's skills.
    parts: BTreeSet<SkillName>,
}

impl ScopeSkill {
    /// Of its name and description, or of those of a plugin's skills.
    pub(super) fn context_bytes(&self) -> usize {
        self.entries.iter().map(|(_, entry)| entry.name + entry.description).sum()
    }
}

/// Each skill that is in hosts' folders in this scope, with those hosts.
pub(crate) fn catalog_entries(cx: &Context<'_>) -> Result<Vec<(SkillName, Hosts, CatalogEntry)>> {
    let of_skill = |ScopeSkill { entries, readers, .. }| {
        entries.into_iter().map(move |(name, entry)| (name, readers.clone(), entry))
    };
    Ok(ScopeSkills::read(cx)?.0.into_values().flat_map(of_skill).collect())
}

#[derive(Debug)]
pub(super) struct ScopeSkills(pub BTreeMap<SkillName, ScopeSkill>);

pub(super) fn has_any(cx: &Context<'_>) -> Result<bool> {
    let state = cx.open_to_read()?.state;
    let (unmanaged, plugins) = unmanaged_in(&cx.scope, &state);
    Ok(!(state.lock.is_empty() && unmanaged.skills.is_empty() && plugins.is_empty()))
}

impl ScopeSkills {
    /// Disabled skills are left out, and so are those that are not installed yet.
    pub(super) fn read(cx: &Context<'_>) -> Result<Self> {
        let scope = &cx.scope;
        let workspace = cx.open_to_read()?;
        let state = &workspace.state;
        let operations = workspace.ledger.operations(&workspace.identity.checkout)?;
        let arrivals = arrivals(&operations);
        let mut skills = BTreeMap::new();
        for (name, locked) in &state.lock {
            if let Some(record) = state.records.get(name).filter(|record| !record.disabled) {
                let mut skill = managed(scope, name, locked, record);
                let arrival = arrivals.get(name);
                // An update makes a new folder.
                skill.since = skill.since.into_iter().chain(arrival.map(|operation| operation.at)).min();
                skill.is_adopted =
                    arrival.is_some_and(|operation| ADOPTIONS.contains(&&*operation.command.to_string()));
                skills.insert(name.clone(), skill);
            }
        }
        let (unmanaged, plugins) = unmanaged_in(scope, state);
        skills.extend(plugins.iter().map(|(name, installs)| (name.clone(), host_plugin(installs))));
        skills.extend(unmanaged.skills.iter().map(|(name, paths)| (name.clone(), in_folders(scope, name, paths))));
        Ok(Self(skills))
    }

    /// The skill or the plugin that `mention` refers to.
    pub(super) fn meant_by(&self, mention: &Mention) -> Option<&SkillName> {
        match mention {
            Mention::Name(name) => self.called(name.trim_start_matches('/')),
            Mention::Path(path) => self.owning(path),
        }
    }

    fn get(&self, name: &str) -> Option<(&SkillName, &ScopeSkill)> {
        self.0.get_key_value(&SkillName::from_words(name).ok()?)
    }

    fn plugin(&self, name: &str) -> Option<&SkillName> {
        self.get(name).filter(|(_, skill)| skill.is_plugin).map(|(name, _)| name)
    }

    fn called(&self, name: &str) -> Option<&SkillName> {
        let whole = self.get(name).map(|(name, _)| name);
        match name.split_once(':') {
            // Kimi Code's command for a skill.
            Some(("skill", own)) => self.called(own),
            Some((plugin, _)) => self.plugin(plugin).or(whole),
            None => whole.or_else(|| self.plugin_with(name)),
        }
    }

    /// Some hosts call a plugin's skill by its own name.
    fn plugin_with(&self, part: &str) -> Option<&SkillName> {
        let part = SkillName::from_words(part).ok()?;
        self.0.iter().find(|(_, skill)| skill.parts.contains(&part)).map(|(name, _)| name)
    }

    /// It goes by the names in the path, since the file may have moved or gone.
    fn owning(&self, path: &Path) -> Option<&SkillName> {
        let parts = Vec::from_iter(path.iter().filter_map(|part| part.to_str()));
        let mut in_host_cache =
            parts.iter().skip_while(|part| **part != "plugins").take_while(|part| **part != "skills");
        let in_skills = parts.array_windows().filter(|[parent, _]| **parent == *"skills").map(|[_, name]| name);
        let of_page = parts.last_chunk().filter(|[_, file]| *file == SKILL_MD).map(|[folder, _]| folder);
        let named = || in_skills.chain(of_page).find_map(|name| Some(self.get(name)?.0));
        in_host_cache.find_map(|name| self.plugin(name)).or_else(named)
    }
}

/// The operation that last put each skill into hosts' folders.
fn arrivals(operations: &[(i64, Operation)]) -> BTreeMap<&SkillName, &Operation> {
    let is_listed = |record: &Option<InstallRecord>| record.as_ref().is_some_and(|one| !one.disabled && !one.routed);
    let mut arrivals = BTreeMap::new();
    for operation in BTreeMap::from_iter(operations.iter().map(|(id, operation)| (id, operation))).into_values() {
        let arriving =
            operation.transfers.iter().filter(|change| is_listed(&change.after) && !is_listed(&change.before));
        arrivals.extend(arriving.map(|change| (&change.skill, operation)));
    }
    arrivals
}

fn managed(
    scope: &Scope,
    name: &SkillName,
    LockEntry { request, pin, .. }: &LockEntry,
    record: &InstallRecord,
) -> ScopeSkill {
    let paths = Vec::from_iter(scope.layout(name, request, pin).paths().cloned());
    let found = match request.plugin() {
        Some(_) => plugin(request.hosts.clone(), &paths),
        None => in_folders(scope, name, &paths),
    };
    let needs = pin.needs().into_iter().chain(&record.reaches).cloned().collect();
    ScopeSkill { is_managed: true, is_routed: record.routed, hosts: request.hosts.clone(), needs, ..found }
}

fn in_folders(scope: &Scope, name: &SkillName, paths: &[PathBuf]) -> ScopeSkill {
    if paths.is_empty() {
        return ScopeSkill::default();
    }
    let has_it = |folder: &PathBuf| paths.iter().any(|path| path.parent() == Some(folder));
    let readers = Hosts::from_iter(Host::all().filter(|host| scope.read_folders(*host).any(has_it)));
    let entries = Vec::from_iter(paths.first().and_then(|folder| listed(name, folder, &readers)));
    ScopeSkill { hosts: readers.clone(), readers, since: made_at(paths), entries, ..ScopeSkill::default() }
}

fn host_plugin(installs: &[HostPlugin]) -> ScopeSkill {
    let copies = Vec::from_iter(installs.iter().filter_map(|install| install.copy.clone()));
    plugin(installs.iter().map(|install| install.host).collect(), &copies)
}

fn plugin(hosts: Hosts, copies: &[PathBuf]) -> ScopeSkill {
    let entries = copies.first().and_then(|copy| fs_err::read_dir(copy.join("skills")).ok()).into_iter().flatten();
    let named =
        |entry: fs_err::DirEntry| Some((SkillName::from_words(entry.file_name().to_str()?).ok()?, entry.path()));
    let parts = BTreeMap::from_iter(entries.flatten().filter_map(named));
    ScopeSkill {
        is_plugin: true,
        since: made_at(copies),
        entries: parts.iter().filter_map(|(name, folder)| listed(name, folder, &hosts)).collect(),
        parts: parts.into_keys().collect(),
        readers: hosts.clone(),
        hosts,
        ..ScopeSkill::default()
    }
}

/// What the skill in `folder` adds to each request. One that is meant to be typed counts for nothing, since behind the
/// router it could not be.
fn listed(name: &SkillName, folder: &Path, readers: &Hosts) -> Option<(SkillName, CatalogEntry)> {
    let read = || SkillFile::parse(&read_file(&folder.join(SKILL_MD), limits::SKILL_MD_BYTES)?);
    let is_listed = |skill: &SkillFile| !skill.is_manual || !readers.iter().any(|host| host.defines_key(MANUAL_KEY));
    let description = read().or_log().filter(is_listed)?.description.len();
    Some((name.clone(), CatalogEntry { name: name.as_str().len(), description, path: folder.as_os_str().len() }))
}

/// When the first of these folders and links was made. A copy may have kept an older time of change, so that counts
/// only where the file system has no other.
fn made_at(paths: &[PathBuf]) -> Option<Timestamp> {
    let made = |path: &PathBuf| {
        let metadata = path.symlink_metadata().ok()?;
        Timestamp::try_from(metadata.created().or_else(|_| metadata.modified()).ok()?).ok()
    };
    paths.iter().filter_map(made).min()
}
