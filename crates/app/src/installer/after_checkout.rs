//! Keeps hosts' folders in line after a checkout or a pull. Nobody is there to read a plan, so it does only what holds
//! nothing that the user has not seen.

use std::collections::BTreeMap;

use jiff::Timestamp;
use skillhold_audit::AuditRule;
use skillhold_install::{GitHooks, PlanAction, PlanOptions, PlanStep, Proposal, Verb, tracks};
use skillhold_model::receipt::{IntentBasis, PlanApproval};
use skillhold_model::risk::Severity;
use skillhold_model::text::some_of;
use skillhold_model::{Error, Result, SkillName, err};
use skillhold_store::InstallRecord;

use super::approval::{ChangeOptions, PlanOutcome, PlanReport, apply, approve_and_apply, make_plan};
use super::connect::program_to_launch;
use super::maintain::{require_current_lock, sync_goals};
use super::receipts::Receipts;
use crate::auditor::brings_content;
use crate::context::{Approval, Context, Workspace};

/// Has git's hooks call [`after_checkout`], or no longer.
pub fn connect_git(cx: &Context<'_>, connects: bool, change: ChangeOptions) -> Result<PlanReport> {
    let _lock = cx.hold()?;
    let program = connects.then(|| program_to_launch(cx)).transpose()?;
    let moves = GitHooks::of(&cx.scope)?.moves(program.as_deref())?;
    let proposal = Proposal::of_files(&cx.scope, if connects { "connect" } else { "disconnect" }, moves);
    let mut report = approve_and_apply(cx, proposal, change.approval, IntentBasis::Explicit)?;
    if connects && report.outcome == PlanOutcome::Applied {
        report
            .next_steps
            .push("Git now syncs after each checkout and pull; new sources and hooks wait for `skillhold sync`".into());
    }
    Ok(report)
}

/// Returns the lines to tell the user.
pub fn after_checkout(cx: &Context<'_>) -> Result<Vec<String>> {
    let workspace = cx.open_to_change()?;
    let state = &workspace.state;
    if !state.has_manifest() {
        return Ok(Vec::new());
    }
    require_current_lock(&cx.scope, state, state.names())?;
    let seen = approved_records(&workspace)?;
    // What is from a new source is not even fetched.
    let mut waiting = BTreeMap::new();
    for (name, locked) in state.lock.iter().filter(|(_, locked)| locked.request.enabled) {
        let repository = |source: &str| source.split('#').next().map(str::to_owned);
        let source = repository(&locked.request.source.to_string());
        if !seen.iter().any(|(_, held)| repository(&held.source) == source) {
            waiting.insert(name.clone(), unseen(&format!("it is from a new source, {}", locked.request.source)));
        }
    }
    // A disabled skill has nothing to put in place.
    let is_idle = |name: &SkillName| {
        state.lock.get(name).is_some_and(|locked| !locked.request.enabled)
            && state.records.get(name).is_none_or(|held| held.disabled)
    };
    let mut goals = sync_goals(cx, &workspace, |name| !waiting.contains_key(name) && !is_idle(name));
    let plan = PlanOptions { keep_manifest: true, keep_lock: true, ..PlanOptions::default() };
    let change = ChangeOptions { plan, approval: Approval::Ask };
    goals.barred.clone_from(&waiting);
    let proposal = loop {
        let proposal = make_plan(cx, &workspace, "sync", &goals, change)?;
        let arrivals = BTreeMap::from_iter(proposal.arrivals().map(|(name, _, held)| (name.as_str(), held)));
        let objection = |step: &PlanStep| {
            Some((
                step.name.parse().ok()?,
                unseen(objection(cx, step, arrivals.get(step.name.as_str()).copied(), &seen)?),
            ))
        };
        let new: BTreeMap<SkillName, Error> = proposal.plan.steps.iter().filter_map(objection).collect();
        if new.is_empty() {
            break proposal;
        } else if new.keys().all(|name| goals.barred.contains_key(name)) {
            return Err(unseen("the plan needs your approval").hint("run `skillhold sync`"));
        }
        goals.barred.extend(new);
    };
    let problems = proposal.plan.problems.iter().filter_map(|one| Some((one.name.clone()?, one.error.clone())));
    waiting.extend(problems);
    if !proposal.is_empty() {
        let grant = PlanApproval { at: Timestamp::now(), how: "The user approved in advance with connect --git" };
        apply(cx, &proposal, &Receipts::new(&cx.scope, &proposal, IntentBasis::Explicit), &grant)
            .error
            .map_or(Ok(()), Err)?;
    }
    let changed =
        some_of(proposal.plan.steps.iter().filter(|step| !step.mutations.is_empty()).map(|step| &step.name), 8);
    let mut lines = Vec::from_iter((!changed.is_empty()).then(|| format!("synced {changed}")));
    let mut by_cause = BTreeMap::<String, Vec<SkillName>>::new();
    waiting.into_iter().for_each(|(name, error)| by_cause.entry(error.to_string()).or_default().push(name));
    let sync = cx.scope.command("sync");
    lines.extend(by_cause.into_iter().map(|(cause, names)| format!("{}: {cause}; run {sync}", some_of(names, 5))));
    Ok(lines)
}

fn unseen(why: &str) -> Error {
    err!(NotApproved, "{why}")
}

/// All that plans have ever put in place for the project.
fn approved_records(Workspace { ledger, identity, state, .. }: &Workspace) -> Result<Vec<(SkillName, InstallRecord)>> {
    let own = ledger.operations(&identity.checkout)?.into_iter().flat_map(|(_, operation)| operation.transfers);
    let mut all = Vec::from_iter(own.filter_map(|change| Some((change.skill, change.after?))));
    all.extend(state.records.clone());
    all.extend(ledger.records_elsewhere(identity, None, false)?);
    all.extend(ledger.records_elsewhere(identity, None, true)?);
    // A skill that was locked and never on has given its source no trust.
    all.retain(|(_, held)| !held.disabled);
    Ok(all)
}

/// Why `step`, which puts `arriving` in place, needs a look first.
fn objection(
    cx: &Context<'_>,
    step: &PlanStep,
    arriving: Option<&InstallRecord>,
    seen: &[(SkillName, InstallRecord)],
) -> Option<&'static str> {
    let is_tracked = |path: &str| tracks(&cx.scope.root().join(path.split('#').next().unwrap_or(path))) != Ok(false);
    if step.mutations.iter().any(|one| one.path.starts_with("http")) {
        return Some("it needs a call to an API");
    } else if step
        .mutations
        .iter()
        .any(|one| one.verb != Verb::Serve && !one.path.contains("://") && is_tracked(&one.path))
    {
        return Some("it would change a file that git tracks");
    }
    let arriving = arriving.filter(|_| step.action != PlanAction::Remove)?;
    let is_known = |(_, held): &(_, InstallRecord)| {
        held.is_same_version(arriving)
            && arriving.owns.iter().all(|entry| held.owns.iter().any(|own| own.path == entry.path))
    };
    let rules = [AuditRule::BlanketTools, AuditRule::RunsOnActivation].map(|rule| rule.row().id);
    let new = || step.findings.iter().filter(|finding| finding.new).map(|finding| &finding.item);
    if seen.iter().any(is_known) {
        None
    } else if step.plugin.is_some() {
        Some("it is a plugin, which can have hooks and servers")
    } else if !brings_content(step) {
        Some("it is a version that you have not had")
    } else if new().any(|finding| rules.contains(&finding.rule)) {
        Some("it has a new hook, or allows itself new tools")
    } else {
        new().any(|finding| finding.severity >= Severity::High).then_some("the audit has a new high finding")
    }
}
