//! Judges each skill by what was imported and by the events.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use skillhold_evolve::{ImportedKind, ImportedUse};
use skillhold_install::{Hosts, ScopeKind};
use skillhold_model::{Result, SkillName};

use super::skills::{ScopeSkill, ScopeSkills};
use crate::context::Context;
use crate::transcripts::is_supported;
use crate::usage::UsageLog;

/// A skill is idle once it has gone unused in this many sessions that had it.
pub const LEAST_SESSIONS: usize = 5;

#[derive(Debug, Serialize)]
pub struct ActivityReport {
    pub scope: ScopeKind,
    /// The sessions in this scope, and when the first began.
    pub sessions: usize,
    pub since: Option<Timestamp>,
    /// By state. The used ones are in order of use, and the others of cost.
    pub skills: Vec<SkillActivity>,
    /// What the idle ones add to each request of a host that lists them all.
    pub idle_context_bytes: usize,
    /// The hosts on this machine that have an idle skill, and whose transcripts cannot be read.
    pub unread_hosts: Hosts,
}

#[derive(Debug, Serialize)]
pub struct SkillActivity {
    pub name: SkillName,
    pub state: ActivityState,
    /// For how many prompts the transcripts show it loaded.
    pub loads: usize,
    /// By the transcripts or by the events.
    pub last_used: Option<Timestamp>,
    /// How many sessions began while it was in their host's folders.
    pub sessions: usize,
    pub context_bytes: usize,
    pub managed: bool,
    pub plugin: bool,
    pub routed: bool,
    /// Why it is not to be moved, though it is idle.
    pub stays: Option<StayReason>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ActivityState {
    Used,
    Idle,
    /// Not used, in too few sessions to tell.
    Unknown,
    /// Not used, and behind the router already.
    Routed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StayReason {
    /// The router serves no plugin.
    Plugin,
    /// A skill that stays needs it.
    Needed,
    /// It costs no context.
    Unlisted,
}

impl ActivityReport {
    /// The idle skills that can move behind the router.
    pub fn movable(&self) -> impl Iterator<Item = &SkillActivity> {
        self.skills.iter().filter(|skill| skill.state == ActivityState::Idle && skill.stays.is_none())
    }
}

/// By what has been imported so far. It reads no transcript.
pub fn report(cx: &Context<'_>) -> Result<ActivityReport> {
    judge(cx, &ScopeSkills::read(cx)?, &UsageLog::new(cx).imported()?)
}

pub(super) fn judge(cx: &Context<'_>, all: &ScopeSkills, uses: &BTreeSet<ImportedUse>) -> Result<ActivityReport> {
    let recorded = UsageLog::new(cx).times_of_use()?;
    let mut loads = BTreeMap::<&SkillName, Vec<Timestamp>>::new();
    let mut sessions = BTreeMap::<&str, Vec<Timestamp>>::new();
    let mut first_listed = BTreeMap::new();
    for ImportedUse { at, host, kind } in uses {
        match kind {
            ImportedKind::Session => sessions.entry(host).or_default().push(*at),
            ImportedKind::Load(skill) => loads.entry(skill).or_default().push(*at),
            ImportedKind::Listed(skill) => _ = first_listed.entry(skill).or_insert(*at),
        }
    }
    let activity = |(name, skill): (&SkillName, &ScopeSkill)| {
        let last_used = [loads.get(name), recorded.get(name)].into_iter().filter_map(|times| times?.last()).max();
        let since = first_listed.get(name).filter(|_| skill.is_adopted).into_iter().chain(&skill.since).min();
        let sessions = since.map_or(0, |since| sessions_of(&skill.readers, *since, &sessions));
        let state = match last_used {
            Some(_) => ActivityState::Used,
            None if skill.is_routed => ActivityState::Routed,
            None if sessions >= LEAST_SESSIONS => ActivityState::Idle,
            None => ActivityState::Unknown,
        };
        let stays = skill.is_plugin.then_some(StayReason::Plugin);
        let stays = stays.or(skill.entries.is_empty().then_some(StayReason::Unlisted));
        SkillActivity {
            name: name.clone(),
            state,
            loads: loads.get(name).map_or(0, Vec::len),
            last_used: last_used.copied(),
            sessions,
            context_bytes: skill.context_bytes(),
            managed: skill.is_managed,
            plugin: skill.is_plugin,
            routed: skill.is_routed,
            stays: stays.filter(|_| state == ActivityState::Idle),
        }
    };
    let mut skills = Vec::from_iter(all.0.iter().map(activity));
    keep_needed(&mut skills, all);
    skills.sort_by_key(|skill| (skill.state, Reverse((skill.loads, skill.context_bytes))));

    let idle = || skills.iter().filter(|skill| skill.state == ActivityState::Idle);
    let hosts =
        Hosts::from_iter(idle().filter_map(|skill| all.0.get(&skill.name)).flat_map(|skill| skill.hosts.clone()));
    Ok(ActivityReport {
        scope: cx.scope.kind,
        sessions: sessions.values().map(Vec::len).sum(),
        since: sessions.values().flatten().min().copied(),
        idle_context_bytes: idle().map(|skill| skill.context_bytes).sum(),
        unread_hosts: (&hosts & &cx.scope.detected_hosts()).into_iter().filter(|host| !is_supported(*host)).collect(),
        skills,
    })
}

/// `sessions` are each host's, in order.
fn sessions_of(hosts: &Hosts, since: Timestamp, sessions: &BTreeMap<&str, Vec<Timestamp>>) -> usize {
    let of_hosts = hosts.iter().filter_map(|host| sessions.get(host.id()));
    of_hosts.map(|starts| starts.len() - starts.partition_point(|start| *start < since)).sum()
}

/// A skill may read another's files, which no transcript shows as a load.
fn keep_needed(skills: &mut [SkillActivity], all: &ScopeSkills) {
    let stays = |skill: &&SkillActivity| !skill.routed && (skill.state != ActivityState::Idle || skill.stays.is_some());
    let needs = |name: &SkillName| all.0.get(name).into_iter().flat_map(|skill| &skill.needs);
    let mut pending = Vec::from_iter(skills.iter().filter(stays).flat_map(|skill| needs(&skill.name)));
    let mut needed = BTreeSet::new();
    while let Some(name) = pending.pop() {
        if needed.insert(name) {
            pending.extend(needs(name));
        }
    }
    for skill in skills.iter_mut().filter(|skill| skill.state == ActivityState::Idle && needed.contains(&skill.name)) {
        skill.stays.get_or_insert(StayReason::Needed);
    }
}
