//! Every skill that the user has here, against every host: the project's and their own, managed or not.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use rayon::prelude::*;
use serde::Serialize;
use skillhold_install::{Host, HostPlugin, Hosts, PartKind, Scope, ScopeKind, Source, State, connection};
use skillhold_model::text::{clipped, one_line};
use skillhold_model::{Error, Result, SKILL_MD, SkillFile, SkillName, limits};
use skillhold_store::read_file;

use super::stamps::watched_elsewhere;
use crate::context::Context;
use crate::inventory::{
    LatestReceipts, LockedSkill, Presence, SkillState, Stage, listed_skill, status_of, unmanaged_in,
};
use crate::verifier::reaches;

const MOST_DESCRIBED_CHARS: usize = 300;
/// Before the name in the id of a user's skill, where the project has one of that name too.
pub(super) const USERS: char = '~';

#[derive(Debug)]
pub struct SkillMatrix {
    pub as_of: Timestamp,
    /// Those that any skill is installed for, and those here that have unmanaged ones.
    pub hosts: Hosts,
    /// By name, and the project's before the user's.
    pub skills: Vec<MatrixRow>,
    /// What each host lacks that does not reach the router.
    pub unconnected: BTreeMap<Host, String>,
    /// Why the policy cannot be read, if so.
    pub policy: Option<Error>,
    /// What it rests on besides the usual files and folders.
    pub watched: Vec<PathBuf>,
}

#[derive(Debug, Clone, Serialize)]
pub struct MatrixRow {
    /// What leads to its page.
    pub id: String,
    pub name: SkillName,
    pub scope: ScopeKind,
    description: String,
    source: Option<Source>,
    /// `None` for one that Skillhold does not manage.
    pub state: Option<SkillState>,
    pub(super) cause: Option<String>,
    pub enabled: bool,
    pub routed: bool,
    live: bool,
    patched: bool,
    plugin: bool,
    /// How many parts of each kind a plugin has.
    parts: BTreeMap<PartKind, usize>,
    needs: Vec<SkillName>,
    pub hosts: BTreeMap<Host, Presence>,
    /// What is searched, in lower case.
    #[serde(skip)]
    words: String,
}

impl MatrixRow {
    fn new(scope: &Scope, name: &SkillName, description: &str, source: Option<Source>) -> Self {
        let description = one_line(description);
        let origin = source.as_ref().map(ToString::to_string).unwrap_or_default();
        Self {
            id: name.to_string(),
            name: name.clone(),
            scope: scope.kind,
            words: format!("{name} {description} {origin}").to_lowercase(),
            description: clipped(&description, MOST_DESCRIBED_CHARS),
            source,
            state: None,
            cause: None,
            enabled: true,
            routed: false,
            live: false,
            patched: false,
            plugin: false,
            parts: BTreeMap::new(),
            needs: Vec::new(),
            hosts: BTreeMap::new(),
        }
    }

    /// Whether its name, description or source has each word of `filter`.
    pub fn has(&self, filter: &str) -> bool {
        filter.split_whitespace().all(|word| self.words.contains(&word.to_lowercase()))
    }

    pub fn has_drifted(&self) -> bool {
        self.state.is_some_and(SkillState::is_drift)
    }
}

/// One scope's share of the matrix.
struct ScopeRows {
    rows: Vec<MatrixRow>,
    /// The hosts that its lock names.
    named: Hosts,
    watched: Vec<PathBuf>,
}

pub fn skill_matrix(cx: &Context<'_>) -> Result<SkillMatrix> {
    let as_of = Timestamp::now();
    let detected = cx.scope.detected_hosts();
    let mut matrix = SkillMatrix {
        as_of,
        hosts: Hosts::new(),
        skills: Vec::new(),
        unconnected: BTreeMap::new(),
        policy: cx.gate().policy.fault.clone(),
        watched: Vec::new(),
    };
    for scope in cx.scopes() {
        let ScopeRows { rows, named, watched } = rows_of(&cx.in_scope(scope), &detected)?;
        matrix.hosts.extend(named);
        matrix.hosts.extend(rows.iter().filter(|row| row.state.is_none()).flat_map(|row| row.hosts.keys()));
        matrix.watched.extend(watched);
        matrix.skills.extend(rows);
    }
    // Those who use a team's server connect on their own machines.
    let own = matrix.hosts.iter().filter(|_| cx.settings.profile.reveals_local_files);
    matrix.unconnected = own.filter_map(|host| Some((*host, connection::advice(&cx.scope, *host)?))).collect();
    matrix.skills.sort_by(|a, b| a.name.cmp(&b.name));
    let mut before = None;
    for row in &mut matrix.skills {
        row.hosts.retain(|host, _| matrix.hosts.contains(host));
        if before.replace(&row.name) == Some(&row.name) {
            row.id.insert(0, USERS);
        }
    }
    Ok(matrix)
}

fn rows_of(cx: &Context<'_>, detected: &Hosts) -> Result<ScopeRows> {
    cx.look(|state| {
        let named = Hosts::from_iter(state.lock.values().flat_map(|locked| locked.request.hosts.iter().copied()));
        let hosts = &named | detected;
        // For a host with a folder, the receipt of a plan tells no more than the folder does.
        let targets = Vec::from_iter(named.iter().filter(|host| host.target().is_some()).map(|host| host.id()));
        let ledger = cx.settled_ledger()?;
        let receipts = ledger.receipts_past_writing(&cx.identity(&ledger)?.checkout, &targets)?;
        let receipts = LatestReceipts::among(&receipts);
        let rows = state.select(&[])?.into_par_iter().map(|name| managed_row(cx, &state, name, &hosts, &receipts));
        let mut rows = rows.collect::<Result<Vec<_>>>()?;
        let mut watched = watched_elsewhere(&cx.scope, &state);
        // A team's server serves only what is locked.
        if cx.settings.profile.reveals_local_files {
            let (unmanaged, plugins) = unmanaged_in(&cx.scope, &state);
            rows.par_extend(
                unmanaged.skills.par_iter().map(|(name, paths)| unmanaged_row(&cx.scope, name, paths, &hosts)),
            );
            watched.extend(unmanaged.skills.values().flatten().filter(|path| path.is_symlink()).cloned());
            let plugins = plugins.iter().filter(|(name, _)| !unmanaged.skills.contains_key(name));
            rows.extend(plugins.map(|(name, installs)| host_plugin_row(&cx.scope, name, installs)));
        }
        Ok(ScopeRows { rows, named, watched })
    })
}

/// A skill that only the manifest has is a row too, since that is drift.
fn managed_row(
    cx: &Context<'_>,
    state: &State,
    name: &SkillName,
    hosts: &Hosts,
    receipts: &LatestReceipts<'_>,
) -> Result<MatrixRow> {
    let scope = &cx.scope;
    let status = status_of(cx, name, state)?;
    let Some(locked) = state.lock.get(name) else {
        let row = MatrixRow::new(scope, name, "", state.wanted(name).map(|request| request.source.clone()));
        return Ok(MatrixRow { state: Some(status.state), cause: status.cause, ..row });
    };
    let listed = listed_skill(cx, state, name, locked);
    let layout = &locked.layout(scope, name);
    let skill =
        LockedSkill { scope, state, locked, layout, status: &status, description: &listed.description, receipts };
    let reached = hosts.iter().filter(|host| reaches(&locked.request, layout, **host, scope));
    Ok(MatrixRow {
        hosts: reached.map(|host| (*host, skill.presence_in(*host))).collect(),
        state: Some(status.state),
        cause: status.cause,
        enabled: listed.enabled,
        routed: listed.routed,
        live: listed.live,
        patched: listed.patched,
        plugin: listed.parts.is_some(),
        parts: listed.parts.into_iter().flatten().map(|(kind, names)| (kind, names.len())).collect(),
        needs: listed.needs,
        ..MatrixRow::new(scope, name, &listed.description, Some(listed.source))
    })
}

pub(super) fn description_in(folder: &std::path::Path) -> String {
    let skill = read_file(&folder.join(SKILL_MD), limits::SKILL_MD_BYTES).and_then(|bytes| SkillFile::parse(&bytes));
    skill.map(|skill| skill.description).unwrap_or_default()
}

fn unmanaged_row(scope: &Scope, name: &SkillName, paths: &[PathBuf], hosts: &Hosts) -> MatrixRow {
    let presence = |host: &Host| {
        let path =
            scope.read_folders(*host).find_map(|folder| paths.iter().find(|path| path.parent() == Some(folder)))?;
        Some((*host, Presence::in_folder(*host, name, path)))
    };
    let description = paths.first().map(|folder| description_in(folder)).unwrap_or_default();
    MatrixRow { hosts: hosts.iter().filter_map(presence).collect(), ..MatrixRow::new(scope, name, &description, None) }
}

fn host_plugin_row(scope: &Scope, name: &SkillName, installs: &[HostPlugin]) -> MatrixRow {
    let hosts = installs.iter().map(|install| (install.host, Presence::of(Stage::Written))).collect();
    MatrixRow { hosts, plugin: true, ..MatrixRow::new(scope, name, "", None) }
}
