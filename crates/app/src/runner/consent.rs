//! The questions before and after a run, and the record of what came of them.

use jiff::Timestamp;
use skillhold_install::Mutation;
use skillhold_model::{Code, Result};
use skillhold_permit::log::{DecisionEntry, RequestDetail};
use skillhold_permit::{Grant, Permission, PermissionKind, Term, Verdict};
use skillhold_store::Ledger;

use super::{Prepared, RunOptions, prepare};
use crate::context::{ConsentAnswer, ConsentQuestion, Context};
use crate::permits::{Claim, Claims, claims_for, consent_question, grant_log_entries};

impl Claims {
    /// What is asked for and awaits an answer. With `yes`, only what needs a person.
    fn awaiting(&self, yes: bool) -> Vec<Permission> {
        let awaits = |claim: &Claim| {
            claim.is_asked && claim.decision.is_open() && !(yes && claim.decision.verdict == Verdict::Prompt)
        };
        self.all.iter().filter(|(_, claim)| awaits(claim)).map(|(permission, _)| permission.clone()).collect()
    }
}

/// What [`App::run`] would ask a person, for a caller that must ask in its own way.
pub fn question_before(cx: &Context<'_>, run: &RunOptions) -> Result<Option<ConsentQuestion>> {
    Ok(open_question(cx, &prepare(cx, &cx.settled_ledger()?, run)?, run))
}

fn open_question(cx: &Context<'_>, prepared: &Prepared, run: &RunOptions) -> Option<ConsentQuestion> {
    let open = Some(prepared.claims.awaiting(cx.settings.yes)).filter(|open| !open.is_empty())?;
    let command = [vec![prepared.script.to_string()], run.words()].concat().join(" ");
    Some(consent_question(cx, &prepared.skill, command, &open))
}

/// Leaves no asked claim open. Returns the grants that the person wants kept.
pub(super) fn settle_questions(cx: &Context<'_>, prepared: &mut Prepared, run: &RunOptions) -> Result<Vec<Grant>> {
    settle(cx, prepared, run, open_question(cx, prepared, run))
}

fn settle(
    cx: &Context<'_>,
    prepared: &mut Prepared,
    run: &RunOptions,
    question: Option<ConsentQuestion>,
) -> Result<Vec<Grant>> {
    let answer = match (&question, &run.answer) {
        (Some(now), Some((then, answer))) if now == then => Some(*answer),
        (Some(question), _) if cx.ui.is_interactive() => Some(cx.ui.consent(question)?),
        _ => None,
    };
    let of_person = prepared.claims.awaiting(cx.settings.yes);
    let claims = &mut prepared.claims;
    if matches!(answer, Some(ConsentAnswer::Yes(term)) if term != Term::Once) {
        claims.grants.project = cx.register_project(&Ledger::create(&cx.settings.folders.data)?)?.project;
    }
    let mut agreed = Vec::new();
    for (permission, claim) in claims.all.iter_mut().filter(|(_, claim)| claim.is_asked && claim.decision.is_open()) {
        let (term, how) = match answer {
            _ if !of_person.contains(permission) => (Some(Term::Once), "--yes was given"),
            Some(ConsentAnswer::Yes(term)) => (Some(term), "a person agreed"),
            Some(ConsentAnswer::No) => (None, "you said no"),
            None => (None, "there was nobody to ask"),
        };
        claim.decision = claim.decision.clone().answered(term.is_some(), how);
        let project = Some(&claims.grants.project);
        agreed.extend(term.and_then(|term| Grant::new(&claims.subject, permission, term, project, Timestamp::now())));
    }
    if agreed.is_empty() {
        return Ok(agreed);
    }
    // Allowing `AWS_*` decides each such variable too.
    let asked = Vec::from_iter(claims.all.clone().into_iter().filter(|(_, claim)| claim.is_asked));
    claims.grants.all.extend_from_slice(&agreed);
    *claims = claims_for(cx, claims.subject.clone(), claims.grants.clone(), &prepared.asks);
    claims.all.extend(asked);
    let can_keep = question.is_some_and(|question| question.can_keep);
    Ok(agreed.into_iter().filter(|grant| can_keep && !grant.once).collect())
}

/// Asks whether what a script has done to its private layer may be applied, unless that is decided already.
pub(super) fn agree_to_changes(
    cx: &Context<'_>,
    prepared: &mut Prepared,
    run: &RunOptions,
    changes: &[Mutation],
) -> Result<()> {
    let permission = Permission::from(PermissionKind::ProjectWrite);
    let Some(claim) = prepared.claims.all.get_mut(&permission).filter(|claim| !claim.is_asked) else { return Ok(()) };
    claim.is_asked = true;
    let changes = changes.iter().map(ToString::to_string).collect();
    let question = open_question(cx, prepared, run).map(|question| ConsentQuestion { changes, ..question });
    let kept = settle(cx, prepared, run, question)?;
    let entries = log_entries(cx, prepared, run, &kept, |one, _| *one == permission);
    // With nobody here to answer, an agent can still ask for it in its next call.
    prepared.claims.all.entry(permission).and_modify(|claim| claim.is_asked = cx.ui.is_interactive());
    cx.gate().amend(&Ledger::create(&cx.settings.folders.data)?, &[], &kept, &entries).map(drop)
}

/// The log's entries for the grants `kept`, and for each claim that `is_logged`.
fn log_entries(
    cx: &Context<'_>,
    Prepared { claims, script, .. }: &Prepared,
    run: &RunOptions,
    kept: &[Grant],
    is_logged: impl Fn(&Permission, &Claim) -> bool,
) -> Vec<DecisionEntry> {
    let gate = cx.gate();
    let words = run.words();
    let detail = RequestDetail { script: Some((script.as_str(), &words)), change: None };
    let keeping = gate.decide(&PermissionKind::ChangeGrants.into(), &claims.subject).answered(true, "a person agreed");
    let mut entries = grant_log_entries(cx, "grant", kept, &claims.subject, &keeping);
    let logged = claims.all.iter().filter(|(one, claim)| is_logged(one, claim));
    entries.extend(logged.filter_map(|(one, claim)| gate.entry(one, &claims.subject, &claim.decision, detail)));
    entries
}

/// Logs the decisions, keeps `kept`, and if the script `starts` spends the grants for one run, all or nothing.
pub(super) fn log_run(
    cx: &Context<'_>,
    ledger: &Ledger,
    prepared: &Prepared,
    run: &RunOptions,
    kept: &[Grant],
    starts: bool,
) -> Result<()> {
    let gate = cx.gate();
    let claims = &prepared.claims;
    // A host is logged when it is reached for, and a whole capability by each part that is given.
    let is_given = |permission: &Permission| {
        permission.capability != PermissionKind::NetworkConnect
            && (permission.scope.is_some() || permission.capability != PermissionKind::EnvRead)
    };
    let is_logged = |permission: &Permission, claim: &Claim| match (starts, run.unconfined) {
        (false, _) => claim.is_asked && !claim.decision.allows(),
        (_, true) => permission.capability == PermissionKind::NoSandbox,
        _ => claim.is_asked || (claim.decision.allows() && is_given(permission)),
    };
    let entries = log_entries(cx, prepared, run, kept, is_logged);
    let spent = if starts { claims.spent() } else { Vec::new() };
    if entries.is_empty() && spent.is_empty() && kept.is_empty() {
        return Ok(());
    }
    gate.amend(ledger, &spent, kept, &entries).map(drop).map_err(|error| match error.code {
        Code::Ledger => {
            error.hint("a run must be logged; inside an agent's own sandbox, use the run_skill_script tool")
        }
        _ => error,
    })
}
