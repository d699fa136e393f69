//! What the policy and the grants have to say about a plan.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use skillhold_install::{PlanStep, Proposal, ScopeKind, locate, skill_file};
use skillhold_model::{Error, Result, SkillName};
use skillhold_permit::{Grant, Permission, PermissionKind, Signature, Subject, Verdict};
use skillhold_store::{InstallRecord, Ledger};

use crate::auditor::{Reviews, brings_content};
use crate::context::{Approval, Context, Grants};
use crate::inventory::as_installed;
use crate::permits::{authorize, read_grants, unexpired};

/// The skills of `proposal` that the policy keeps out.
pub(super) fn denied_by_policy(
    cx: &Context<'_>,
    proposal: &Proposal,
    reviews: &Reviews,
    approval: Approval,
) -> Result<BTreeMap<SkillName, Error>> {
    let gate = cx.gate();
    let install = PermissionKind::Install;
    let trees = LazyCell::new(|| proposal.trees());
    let edited = LazyCell::new(|| proposal.edited_elsewhere());
    let subject = |(name, step, held): (&SkillName, &PlanStep, &InstallRecord)| {
        let claimed =
            || Some(cx.scope.origin(step.from.as_ref().or(step.source.as_ref())?).join(step.path.as_ref()?.as_str()));
        let subject = as_installed(&cx.scope, name, held);
        let subject = Subject {
            origin: held.origin.clone().or_else(claimed).or(subject.origin),
            findings: reviews.flagged(name),
            ..subject
        };
        if gate.policy.asks_signer_of(&subject) && edited.contains(name.as_str()) {
            let restore = cx.scope.command(&format!("restore {name}"));
            let why = format!("its files came here altered, and {restore} brings back those that the lock names");
            return (name.clone(), Subject { signature: Some(Signature::Broken(why)), ..subject });
        }
        (name.clone(), gate.with_signature(&subject, |digest| (*trees).get(&digest).cloned()).unwrap_or(subject))
    };
    let (names, subjects): (Vec<_>, Vec<_>) = proposal.arrivals().map(subject).unzip();
    let outcomes = if approval == Approval::DryRun {
        let decisions = subjects.iter().map(|subject| gate.decide(&install.into(), subject));
        decisions
            .map(|one| if one.verdict == Verdict::Deny { Err(gate.denial(install, &one)) } else { Ok(()) })
            .collect()
    } else {
        let question = |names| format!("Your policy asks before each install. Allow {names}?");
        authorize(cx, install, &subjects, approval != Approval::Ask, question)?
    };
    Ok(names.into_iter().zip(outcomes).filter_map(|(name, outcome)| Some((name, outcome.err()?))).collect())
}

/// Marks what each skill newly asks for, and warns of what cannot be given and of grants that lapse.
pub(super) fn note_permissions(cx: &Context<'_>, ledger: &Ledger, steps: &mut [PlanStep]) -> Result<()> {
    let places = |path: &str| locate(&cx.scope.project, &cx.scope.machine.home, path);
    for step in steps.iter_mut().filter(|step| brings_content(step)) {
        let previous = step.previous_digest.filter(|previous| Some(*previous) != step.digest);
        let older = previous.filter(|_| !step.permissions.is_empty()).and_then(|digest| cx.store.get(digest).ok()?);
        let before = older.and_then(|folder| Some(skill_file(&folder).ok()?.permissions)).unwrap_or_default();
        step.new_permissions = step.permissions.iter().filter(|ask| !before.contains(ask)).cloned().collect();
        for error in step.permissions.iter().filter_map(|ask| Permission::parse_for_script(ask, &places).err()) {
            step.warnings.push(format!("it asks for what cannot be given: {error}").into());
        }
        let grants = previous.map(|digest| read_grants(cx, ledger, Some(digest))).transpose()?.unwrap_or_default();
        if grants.in_force().next().is_some() {
            step.warnings.push("its grants are for the version before, and do not carry over".to_owned().into());
        }
    }
    Ok(())
}

/// Says in the plan which grants it ends, and which it brings back.
pub(super) fn note_grants(cx: &Context<'_>, ledger: &Ledger, proposal: &mut Proposal) -> Result<()> {
    let removed = BTreeSet::from_iter(proposal.removals().map(ToString::to_string));
    let reversed = proposal.plan.reverses.as_ref().map(|operation| operation.id);
    if removed.is_empty() && reversed.is_none() {
        return Ok(());
    }
    let Grants { project, all: mut ending } = read_grants(cx, ledger, None)?;
    let is_here = |grant: &Grant| cx.scope.kind == ScopeKind::User || grant.project.as_ref() == Some(&project);
    ending.retain(|grant| removed.contains(grant.skill.as_str()) && is_here(grant));
    let returning = reversed.map(|id| ledger.ended_grants(Some(id))).transpose()?.unwrap_or_default();
    let returning = Vec::from_iter(unexpired(returning));
    for step in &mut proposal.plan.steps {
        for (grants, fate) in [(&ending, "end"), (&returning, "come back")] {
            let own = grants.iter().filter(|grant| grant.skill.as_str() == step.name);
            let own = Vec::from_iter(own.map(|grant| grant.permission.to_string()));
            if !own.is_empty() {
                step.warnings.push(format!("its grants {fate}: {}", own.join(", ")).into());
            }
        }
    }
    Ok(())
}
