//! The commands that act on skills that the manifest already has.

use std::collections::BTreeMap;

use skillhold_install::{Goal, Hosts, LOCK, Latest, LockEntry, MANIFEST, PlanOptions, Scope, SkillRequest, State};
use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, Result, SkillName, err};

use super::approval::{ChangeOptions, Goals, PlanReport, plan_and_apply};
use crate::context::{Context, Workspace};
use crate::sources::resolver;

pub(crate) type Requests<'a> = BTreeMap<&'a SkillName, SkillRequest>;

/// Makes the folders match the manifest, with the locked content. With `locked`, the lock
/// must already match the manifest, and is never written.
pub fn sync(cx: &Context<'_>, locked: bool, change: ChangeOptions) -> Result<PlanReport> {
    let workspace = cx.open_to_change()?;
    let state = &workspace.state;
    if !state.has_manifest() {
        let message = format!("there is no {MANIFEST} at {}", cx.scope.file(MANIFEST).display());
        let hint = if state.lock.is_empty() {
            "`skillhold add SOURCE` starts one, and `skillhold import` takes over from npm `skills`"
        } else {
            "restore it from git, or let `skillhold remove '*'` remove the locked skills"
        };
        return Err(Error::new(Code::NotFound, message).hint(hint));
    }
    if locked {
        require_current_lock(&cx.scope, state)?;
    }
    let mut requests = Requests::new();
    let mut unwanted = Vec::new();
    for name in state.names() {
        match state.wanted(name) {
            Some(request) => drop(requests.insert(name, request)),
            None => unwanted.push(name),
        }
    }
    let mut goals = as_locked(cx, &workspace, requests, false);
    unwanted.into_iter().for_each(|name| goals.insert(name, Ok(Goal::Release)));
    let plan = PlanOptions { keep_manifest: true, keep_lock: locked, ..change.plan };
    plan_and_apply(cx, &workspace, "sync", goals, ChangeOptions { plan, ..change })
}

fn require_current_lock(scope: &Scope, state: &State) -> Result<()> {
    let differs = |name: &&SkillName| {
        state.wanted(name).as_ref() != state.lock.get(name).map(|locked| &locked.request) || state.lacks_a_need(name)
    };
    let stale: Vec<_> = state.names().into_iter().filter(differs).collect();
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

/// Takes skills out of every host's folder, or puts them back, edits included.
pub fn set_enabled(cx: &Context<'_>, names: &[String], enabled: bool, change: ChangeOptions) -> Result<PlanReport> {
    let command = if enabled { "enable" } else { "disable" };
    amend(cx, command, names, |request| request.enabled = enabled, change)
}

/// Moves skills behind the router, or into their hosts' folders, edits included.
pub fn set_routed(cx: &Context<'_>, names: &[String], routed: bool, change: ChangeOptions) -> Result<PlanReport> {
    let command = if routed { "route" } else { "unroute" };
    amend(cx, command, names, |request| request.routed = routed, change)
}

fn amend(
    cx: &Context<'_>,
    command: &str,
    names: &[String],
    edit: impl Fn(&mut SkillRequest),
    change: ChangeOptions,
) -> Result<PlanReport> {
    let workspace = cx.open_to_change()?;
    let mut requests = select_requests(&cx.scope, &workspace.state, names)?;
    requests.values_mut().for_each(edit);
    // A plugin has no place behind the router, which is worth an error only if it was named.
    requests.retain(|name, request| {
        !(request.routed && request.plugin().is_some()) || names.iter().any(|word| word == name.as_str())
    });
    let goals = as_locked(cx, &workspace, requests, false);
    plan_and_apply(cx, &workspace, command, goals, change)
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

pub(super) fn latest_versions<'s>(cx: &Context<'_>, workspace: &Workspace, requests: &Requests<'s>) -> Latest<'s> {
    let pin = |name, request: &SkillRequest| {
        let locked = workspace.state.lock.get(name);
        locked.filter(|locked| locked.request.same_content(request)).map(|locked| &locked.pin)
    };
    let wanted: Vec<_> = requests.iter().map(|(name, request)| (*name, request, pin(*name, request))).collect();
    resolver(cx, workspace).latest(&wanted)
}

/// Goals with the locked content, or the newest where the lock has none for the request.
fn as_locked(cx: &Context<'_>, workspace: &Workspace, requests: Requests<'_>, afresh: bool) -> Goals {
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
