//! Asks for a permission that the policy leaves to a prompt.

use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, Result};
use skillhold_permit::log::RequestDetail;
use skillhold_permit::{Permission, PermissionKind, Subject, Verdict};

use crate::context::{Approval, ConsentQuestion, Context, LiveCost};
use crate::inventory::Inspected;

/// Settles the gravest of some open verdicts. Returns the answer, how it came about, and the code of a no.
pub(super) fn settle_prompt(
    cx: &Context<'_>,
    open: Option<Verdict>,
    yes: bool,
    ask: impl FnOnce() -> Result<bool>,
) -> Result<(bool, &'static str, Code)> {
    let needs_person = open == Some(Verdict::Consent);
    Ok(match open {
        None => (false, "", Code::Denied),
        _ if yes && !needs_person => (true, "--yes was given", Code::Denied),
        _ if cx.ui.is_interactive() => {
            ask().map(|agreed| (agreed, if agreed { "a person agreed" } else { "you said no" }, Code::Declined))?
        }
        _ if cx.ui.can_confirm() && !needs_person => {
            ask().map(|agreed| (agreed, "it was answered in a dashboard that has no terminal", Code::Declined))?
        }
        _ if needs_person && yes => (false, "only a person can answer, and `--yes` is not consent", Code::Denied),
        _ if needs_person => (false, "only a person can answer, and there is no terminal to ask at", Code::Denied),
        _ => (false, "it needs your approval, which `--yes` gives", Code::NotApproved),
    })
}

/// Decides a permission that Skillhold itself needs, for each of `subjects`, and logs that. Where it
/// takes a prompt, `yes` can answer if no person must, and else `question` is asked once for all.
pub(crate) fn authorize(
    cx: &Context<'_>,
    capability: PermissionKind,
    subjects: &[Subject],
    yes: bool,
    question: impl FnOnce(String) -> String,
) -> Result<Vec<Result<()>>> {
    let gate = cx.gate();
    let permission = capability.into();
    let decisions: Vec<_> = subjects.iter().map(|subject| gate.decide(&permission, subject)).collect();
    let open = Vec::from_iter(subjects.iter().zip(&decisions).filter(|(_, decision)| decision.is_open()));
    let ask = || cx.ui.confirm(&question(some_of(open.iter().filter_map(|(subject, _)| subject.name.as_ref()), 6)));
    let (agreed, how, code) = settle_prompt(cx, open.iter().map(|(_, decision)| decision.verdict).max(), yes, ask)?;
    let mut entries = Vec::new();
    let mut outcomes = Vec::new();
    for (subject, decision) in subjects.iter().zip(decisions) {
        let code = if decision.is_open() { code } else { Code::Denied };
        let decision = decision.answered(agreed, how);
        entries.extend(gate.entry(&permission, subject, &decision, RequestDetail::default()));
        outcomes.push(if decision.allows() { Ok(()) } else { Err(gate.denial(capability, &decision).recode(code)) });
    }
    gate.log(&entries).map(|()| outcomes)
}

/// Tells the user the cost, and returns the error if `ai.model.call` is not allowed for each of `skills`.
pub(crate) fn agree_to_cost(
    cx: &Context<'_>,
    cost: &LiveCost,
    skills: &[Subject],
    approval: Approval,
) -> Result<Option<Error>> {
    if cost.prompts == 0 {
        return Ok(None);
    }
    cx.ui.present_cost(cost);
    if approval == Approval::DryRun {
        return Ok(None);
    }
    let outcomes =
        authorize(cx, PermissionKind::ModelCall, skills, approval == Approval::Yes, |_| "Send them?".into())?;
    Ok(outcomes.into_iter().find_map(Result::err).map(|error| match error.code {
        Code::NotApproved => Error::new(error.code, "your model was not asked: the cost needs your approval")
            .hint("run the command again with `--yes`"),
        Code::Declined => Error::new(error.code, "your model was not asked: you said no"),
        _ => error,
    }))
}

pub(crate) fn consent_question(
    cx: &Context<'_>,
    skill: &Inspected,
    command: String,
    permissions: &[Permission],
) -> ConsentQuestion {
    let gate = cx.gate();
    let subject = &skill.subject;
    let described = |one: &Permission| (one.to_string(), gate.policy.definition(one.capability).description.clone());
    let source = subject.origin.as_ref().map_or_else(|| skill.held.source.clone(), ToString::to_string);
    ConsentQuestion {
        skill: skill.name.clone(),
        digest: subject.digest.unwrap_or(skill.held.digest),
        source: if subject.is_proven { source } else { format!("{source}, as the lock claims") },
        is_edited: subject.drifted_from.is_some(),
        command,
        permissions: permissions.iter().map(described).collect(),
        changes: Vec::new(),
        can_keep: gate.decide(&PermissionKind::ChangeGrants.into(), subject).verdict != Verdict::Deny,
    }
}
