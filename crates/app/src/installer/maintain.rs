//! The commands that act on skills that the manifest already has.

use std::collections::{BTreeMap, BTreeSet};

use skillhold_install::{
    Goal, Hosts, LOCK, Latest, LockEntry, MANIFEST, PlanOptions, Scope, SkillRequest, State, Waiting,
};
use skillhold_model::receipt::IntentBasis;
use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, Result, SkillName, err};

use super::approval::{ChangeOptions, Goals, PlanReport, approve_and_apply, plan_and_apply};
use super::ignore_rules::plan_with_ignore_rules;
use crate::context::{Context, Workspace};
use crate::inventory::why_blocked;
use crate::sources::resolver;

pub(crate) type Requests<'a> = BTreeMap<&'a SkillName, SkillRequest>;

/// Makes the folders match the manifest, with the locked content. With `locked`, the lock
/// must already match the manifest, and is never written.
pub fn sync(cx: &Context<'_>, locked: bool, writes_ignore_rules: bool, change: ChangeOptions) -> Result<PlanReport> {
    let workspace = cx.open_to_change()?;
    let state = &workspace.state;
    if !state.has_manifest() {
        let message = format!("there is no {MANIFEST} at {}", cx.scope.file(MANIFEST).display());
        let hint = if state.lock.is_empty() {
            "`skillhold add SOURCE` starts one, and `skillhold adopt` takes over what hosts already have"
        } else {
            "restore it from git, or let `skillhold remove '*'` remove the locked skills"
        };
        return Err(Error::new(Code::NotFound, message).hint(hint));
    }
    if locked {
        require_current_lock(&cx.scope, state, state.names())?;
    }
    let mut goals = sync_goals(cx, &workspace, |_| true);
    let plan = PlanOptions { keep_manifest: true, keep_lock: locked, ..change.plan };
    let change = ChangeOptions { plan, ..change };
    let mut proposal = plan_with_ignore_rules(cx, &workspace, "sync", &mut goals, change, writes_ignore_rules)?;
    let is_blocked =
        |name: &&SkillName| state.lock.get(name).is_some_and(|locked| why_blocked(cx, name, locked, state).is_some());
    let blocked = some_of(proposal.plan.unchanged.iter().filter(is_blocked), 5);
    if !blocked.is_empty() {
        proposal.plan.warn(format!("the policy blocks {blocked}, which stays until it is disabled or removed"));
    }
    approve_and_apply(cx, proposal, change.approval, IntentBasis::Explicit)
}

/// The goals that bring in line each skill that `is_due`.
pub(super) fn sync_goals(cx: &Context<'_>, workspace: &Workspace, is_due: impl Fn(&SkillName) -> bool) -> Goals {
    let mut requests = Requests::new();
    let mut unwanted = Vec::new();
    for name in workspace.state.names().into_iter().filter(|name| is_due(name)) {
        match workspace.state.wanted(name) {
            Some(_) if workspace.state.elsewhere.contains(name) => {}
            Some(request) => drop(requests.insert(name, request)),
            None => unwanted.push(name),
        }
    }
    let mut goals = as_locked(cx, workspace, requests, false);
    unwanted.into_iter().for_each(|name| goals.insert(name, Ok(Goal::Release)));
    goals
}

pub(super) fn require_current_lock(scope: &Scope, state: &State, names: BTreeSet<&SkillName>) -> Result<()> {
    let stale = Vec::from_iter(names.into_iter().filter(|name| !state.is_locked_as_wanted(name)));
    if stale.is_empty() {
        return Ok(());
    }
    let hint = format!("run {} without `--locked`, and commit the lock", scope.command("sync"));
    Err(err!(LockOutdated, "{LOCK} does not match {MANIFEST} for {}", some_of(stale, 5)).hint(hint))
}

/// Brings skills back to their locked bytes. The edits go to the store.
pub fn restore(cx: &Context<'_>, names: &[String], change: ChangeOptions) -> Result<PlanReport> {
    if change.plan.winner == Some(skillhold_install::MergeSide::Mine) {
        return Err(
            err!(Usage, "`restore` discards edits, so it cannot keep them").hint("to keep them, run `skillhold sync`")
        );
    }
    let workspace = cx.open_to_change()?;
    let goals = as_locked(cx, &workspace, select_requests(&cx.scope, &workspace.state, names)?, true);
    let plan = PlanOptions { keep_manifest: true, ..change.plan };
    plan_and_apply(cx, &workspace, "restore", goals, ChangeOptions { plan, ..change })
}

/// Takes skills out of every host's folder, or puts them back, edits included. With `local`, and for a group, that is for
/// this developer alone.
pub fn set_enabled(
    cx: &Context<'_>,
    names: &[String],
    enabled: bool,
    local: bool,
    change: ChangeOptions,
) -> Result<PlanReport> {
    let workspace = cx.open_to_change()?;
    let state = &workspace.state;
    let (groups, skills): (Vec<String>, Vec<_>) = names.iter().cloned().partition(|word| state.group(word).is_some());
    let mut choices = state.choices.clone();
    for group in groups.iter().filter_map(|word| state.group(word)) {
        choices.enabled.retain(|name, _| !state.members(&group).contains(&name));
        _ = if enabled { choices.groups.insert(group) } else { choices.groups.remove(&group) };
    }
    let named = if skills.is_empty() { BTreeSet::new() } else { state.select(&skills)? };
    let mut requests = select_requests(&cx.scope, state, names)?;
    for (name, request) in &mut requests {
        match named.contains(name) {
            true => request.set_enabled(if local { request.is_enabled_for_team() } else { enabled }, enabled),
            false => choices.apply(name, request),
        }
    }
    let is_personal = local || named.is_empty();
    if is_personal {
        require_current_lock(&cx.scope, state, requests.keys().copied().collect())?;
    }
    let mut goals = as_locked(cx, &workspace, requests, false);
    goals.extras.choices = Some(choices);
    let plan = PlanOptions { keep_lock: is_personal, ..change.plan };
    plan_and_apply(cx, &workspace, if enabled { "enable" } else { "disable" }, goals, ChangeOptions { plan, ..change })
}

/// Moves skills behind the router, or into their hosts' folders, edits included.
pub fn set_routed(cx: &Context<'_>, names: &[String], routed: bool, change: ChangeOptions) -> Result<PlanReport> {
    let workspace = cx.open_to_change()?;
    let goals = routing_goals(cx, &workspace, names, routed)?;
    plan_and_apply(cx, &workspace, if routed { "route" } else { "unroute" }, goals, change)
}

pub(super) fn routing_goals(cx: &Context<'_>, workspace: &Workspace, names: &[String], routed: bool) -> Result<Goals> {
    let mut requests = select_requests(&cx.scope, &workspace.state, names)?;
    requests.values_mut().for_each(|request| request.routed = routed);
    // A plugin has no place behind the router, which is worth an error only if it was named.
    requests.retain(|name, request| {
        !(request.routed && request.plugin().is_some()) || names.iter().any(|word| word == name.as_str())
    });
    Ok(as_locked(cx, workspace, requests, false))
}

/// Removes skills: from `hosts` only, or with none named altogether.
pub fn remove(cx: &Context<'_>, names: &[String], hosts: &Hosts, change: ChangeOptions) -> Result<PlanReport> {
    let workspace = cx.open_to_change()?;
    let state = &workspace.state;
    let mut narrowed = Requests::new();
    let mut gone = Vec::new();
    for name in state.select(names)? {
        let rest = |request: SkillRequest| SkillRequest { hosts: &request.hosts - hosts, ..request };
        let request = state.wanted_or_locked(name);
        match request.map(rest).filter(|rest| !hosts.is_empty() && !rest.hosts.is_empty()) {
            Some(rest) => drop(narrowed.insert(name, rest)),
            None => gone.push(name),
        }
    }
    let mut goals = as_locked(cx, &workspace, narrowed, false);
    gone.into_iter().for_each(|name| goals.insert(name, Ok(Goal::Remove)));
    plan_and_apply(cx, &workspace, "remove", goals, change)
}

/// The manifest's requests for the skills that a user typed, or for all.
pub(super) fn select_requests<'s>(scope: &Scope, state: &'s State, typed: &[String]) -> Result<Requests<'s>> {
    let mut requests = Requests::new();
    for name in state.select(typed)? {
        match state.wanted(name) {
            Some(_) if state.elsewhere.contains(name) && !typed.iter().any(|word| word == name.as_str()) => {}
            Some(request) => drop(requests.insert(name, request)),
            None if typed.iter().all(|word| word == "*") => {}
            None => {
                let hint = format!("add it again, or let {} remove it", scope.command("sync"));
                return Err(err!(NotFound, "`{name}` is not in {MANIFEST}").hint(hint));
            }
        }
    }
    Ok(requests)
}

fn latest_versions<'s>(cx: &Context<'_>, workspace: &Workspace, requests: &Requests<'s>) -> Latest<'s> {
    let pin = |name, request: &SkillRequest| {
        let locked = workspace.state.lock.get(name);
        locked.filter(|locked| locked.request.same_content(request)).map(|locked| &locked.pin)
    };
    let wanted: Vec<_> = requests.iter().map(|(name, request)| (*name, request, pin(*name, request))).collect();
    resolver(cx, workspace).latest(&wanted)
}

/// The same as far as the manifest's minimum age allows, and the versions that it does not.
pub(super) fn allowed_versions<'s>(
    cx: &Context<'_>,
    workspace: &'s Workspace,
    requests: &Requests<'s>,
) -> (Latest<'s>, Vec<Waiting>) {
    let mut latest = latest_versions(cx, workspace, requests);
    let waiting = resolver(cx, workspace).hold_back(&workspace.state, &mut latest);
    (latest, waiting)
}

/// Goals with the locked content, or the newest where the lock has none for the request.
pub(super) fn as_locked(cx: &Context<'_>, workspace: &Workspace, requests: Requests<'_>, afresh: bool) -> Goals {
    let mut pinned = Vec::new();
    let mut unpinned = Requests::new();
    for (name, request) in &requests {
        match workspace.state.lock.get(name).filter(|locked| locked.request.same_content(request)) {
            Some(locked) => pinned.push((*name, locked)),
            None => drop(unpinned.insert(name, request.clone())),
        }
    }
    let doubt = |(name, locked): &&(&SkillName, &LockEntry)| {
        cx.gate().wants_proof(&cx.scope, locked, workspace.state.records.get(*name))
    };
    let mut packages = resolver(cx, workspace).fetched(&Vec::from_iter(pinned.iter().filter(doubt).copied()));
    // Where the source cannot be had, what is at hand is installed, and stays unproven.
    packages.retain(|_, package| package.is_ok());
    pinned.retain(|(name, _)| !packages.contains_key(name));
    packages.append(&mut resolver(cx, workspace).locked(&pinned));
    packages.append(&mut latest_versions(cx, workspace, &unpinned).packages);
    let mut goals = Goals::default();
    for (name, request) in requests {
        if let Some(package) = packages.remove(name) {
            goals.insert(name, package.map(|package| Goal::have(request, package, afresh)));
        }
    }
    goals
}
