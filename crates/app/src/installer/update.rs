//! `update`: move skills to what their sources have now, and follow what a bundle has renamed.

use std::collections::BTreeMap;

use skillhold_install::{
    Commit, Goal, Latest, LockEntry, Package, PlanOptions, Selector, SkillRequest, State, Successors,
};
use skillhold_model::receipt::IntentBasis;
use skillhold_model::text::{count, some_of};
use skillhold_model::{Code, Error, Result, SkillName};

use super::approval::{ChangeOptions, Goals, PlanReport, approve_and_apply, make_plan};
use super::maintain::{Requests, allowed_versions, select_requests};
use super::outdated::source_changes;
use crate::context::Context;
use crate::sources::resolver;

/// Local edits are merged into the new version.
pub fn update(cx: &Context<'_>, names: &[String], change: ChangeOptions) -> Result<PlanReport> {
    let workspace = cx.open_to_change()?;
    let state = &workspace.state;
    let resolver = resolver(cx, &workspace);
    let requests = with_siblings(state, with_dependencies(state, select_requests(&cx.scope, state, names)?));
    let (latest, waiting) = allowed_versions(cx, &workspace, &requests);
    let news = source_changes(cx, &workspace, &latest);
    let Latest { packages, successors, .. } = latest;

    let mut goals = Goals { updates: true, ..Goals::default() };
    let mut reachable = BTreeMap::new();
    for (name, mut package) in packages.into_iter().filter(|(name, _)| !successors.contains_key(name)) {
        let Some(request) = requests.get(name) else { continue };
        // A commit that leaves a skill alone leaves its entry in the lock alone too.
        if let (Ok(package), Some(locked)) = (&mut package, state.lock.get(name))
            && let Some(commit) = unchanged_since(locked, request, package)
        {
            let source = locked.pin.origin(&request.source);
            let has_it = || resolver.has_commit(source, commit);
            if *reachable.entry((source, commit)).or_insert_with(has_it) {
                package.pin.commit = Some(commit.clone());
                package.pin.path = locked.pin.path.clone();
                package.pin.from.clone_from(&locked.pin.from);
            }
        }
        goals.insert(name, package.map(|package| Goal::have(request.clone(), package, false)));
    }
    let keep_manifest = successors.is_empty();
    for (name, successors) in successors {
        let Some(request) = requests.get(name) else { continue };
        let goal = succeed(request, successors, state, &mut goals);
        goals.insert(name, goal);
    }
    let plan = PlanOptions { keep_manifest, ..change.plan };
    let mut proposal = make_plan(cx, &workspace, "update", &goals, ChangeOptions { plan, ..change })?;
    let waits = (!waiting.is_empty()).then(|| {
        let names = some_of(waiting.iter().map(|one| &one.name), 8);
        format!("newer versions are not {} old yet: {names}", count(state.manifest.min_age_days.into(), "day"))
    });
    news.iter().flat_map(|one| one.sentences(&cx.scope)).chain(waits).for_each(|note| proposal.plan.warn(note));
    approve_and_apply(cx, proposal, change.approval, IntentBasis::Explicit)
}

/// The locked commit, if `request` is what was locked, and its `newest` content is still the same.
fn unchanged_since<'l>(locked: &'l LockEntry, request: &SkillRequest, newest: &Package) -> Option<&'l Commit> {
    let is_same = locked.request.same_content(request) && locked.pin.is_same_release(&newest.pin);
    // Its references and submodules are paths of one commit.
    let is_tied = [&locked.pin, &newest.pin].iter().any(|pin| pin.references.is_some() || !pin.submodules.is_empty());
    let is_tied_alike = locked.pin.path == newest.pin.path
        && locked.pin.submodules == newest.pin.submodules
        && locked.pin.references == newest.pin.references;
    locked.pin.commit.as_ref().filter(|_| is_same && (!is_tied || is_tied_alike))
}

/// Adds a goal for each of `successors`, with the hosts of the skill that was asked for by `old`. Returns that skill's goal.
fn succeed(old: &SkillRequest, successors: Successors, state: &State, goals: &mut Goals) -> Result<Goal> {
    let is_taken = |name: &&SkillName| state.wanted(name).is_some_and(|other| other.source != old.source);
    if let Some(name) = successors.keys().find(is_taken) {
        let message = format!("it has become `{name}`, and another skill here has that name");
        let hint = format!("remove it, and run `skillhold add {} -s {name} --as NAME`", old.source.quoted());
        return Err(Error::new(Code::NameTaken, message).hint(hint));
    }
    let names = successors.keys().cloned().collect();
    for (name, package) in successors {
        let planned = goals.goals.get(&name).and_then(Goal::want).map(|want| want.request.clone());
        let request = match planned.or_else(|| state.wanted(&name)) {
            Some(own) => SkillRequest { hosts: &own.hosts | &old.hosts, ..own },
            None => SkillRequest { skill: Selector::Name(name.clone()), ..old.clone() },
        };
        goals.goals.insert(name, Goal::have(request, package, false));
    }
    Ok(Goal::Yield(names))
}

/// `requests`, and those for the other skills of their bundles, which only make sense at one version.
fn with_siblings<'s>(state: &'s State, mut requests: Requests<'s>) -> Requests<'s> {
    let place =
        |name| state.lock.get(name).map(|locked| ((&locked.request.source, locked.pin.digest), &locked.pin.path));
    let trees = BTreeMap::from_iter(requests.keys().filter_map(|name| place(*name)));
    // Only a bundle is the source tree of skills at several paths.
    let is_sibling = |name: &&'s SkillName| {
        place(*name).is_some_and(|(tree, path)| trees.get(&tree).is_some_and(|other| *other != path))
    };
    requests.extend(state.names().into_iter().filter(is_sibling).filter_map(|name| Some((name, state.wanted(name)?))));
    requests
}

/// `requests`, and those for the dependencies that they lead to.
fn with_dependencies<'s>(state: &'s State, mut requests: Requests<'s>) -> Requests<'s> {
    let needs = |name: &SkillName| state.lock.get(name).map(|locked| locked.pin.needs()).unwrap_or_default();
    let needed = skillhold_install::reachable(requests.keys().copied(), needs).into_iter();
    requests
        .extend(needed.filter_map(|name| Some((name, state.wanted(name).filter(|request| request.is_dependency)?))));
    requests
}
