//! `hook`: answers a host before a prompt, and before a tool call.

mod call;
mod event;
mod line;
mod owner;
mod rail;
mod reserved;
mod script;
mod steering;
mod suggestion;

use skillhold_evolve::EventKind;
use skillhold_install::Host;
use skillhold_install::connection::{self, DenialFormat, Guard, PromptReplyFormat};
use skillhold_model::envelope::Uuid;
use skillhold_model::{Error, Result, SKILL_MD, SkillName, err};
use skillhold_permit::PermissionKind;

use self::event::UnreadableEvent;
use self::rail::{activated, objection_to_call, objection_to_prompt};
use crate::context::Context;
use crate::inventory::{Lookup, find_installed};
use crate::router::suggest_skills;
use crate::usage::UsageLog;

pub(crate) use self::call::Call;
pub use self::event::HookEvent;
pub(crate) use self::rail::{HARMLESS, called};

/// How `host` is answered before a prompt, and before a tool call.
fn wording(host: Host) -> Result<(PromptReplyFormat, DenialFormat)> {
    let both = connection::reply(host).zip(connection::denial_format(host));
    both.ok_or_else(|| err!(Usage, "{} has no hooks", host.name()))
}

/// The objection to what could not be checked. A host takes a hook that only fails for one that agrees.
fn unchecked(cause: &Error) -> String {
    let hint = cause.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
    format!("Skillhold could not check this against its policy, and has stopped it: {cause}{hint}.")
}

impl UnreadableEvent {
    /// What to print for `host`.
    pub fn answer(self, host: Host) -> Result<String> {
        let (_, denial_format) = wording(host)?;
        if self.may_be_tool_call { Ok(denial_format.with(&unchecked(&self.cause))) } else { Err(self.cause) }
    }
}

/// What to print for `host`, if anything.
pub fn answer_event(cx: &Context<'_>, host: Host, guard: Guard, event: &HookEvent) -> Result<Option<String>> {
    let (reply, denial_format) = wording(host)?;
    if let Some(tool) = &event.tool_name {
        let objection = check_call(cx, host, guard, tool, event).unwrap_or_else(|cause| Some(unchecked(&cause)));
        return Ok(objection.map(|why| denial_format.with(&why)));
    }
    let prompt = event.prompt();
    let objection = match objection_to_prompt(cx, host, &prompt) {
        Err(cause) if rail::called(host, &prompt).any(|name| is_in_a_folder(cx, host, name)) => Some(unchecked(&cause)),
        outcome => outcome?,
    };
    let named = rail::called(host, &prompt).next().map(str::to_owned);
    let usage = UsageLog::new(cx).in_session(event.session());
    usage.note_prompt(named.is_none().then_some(&prompt));
    note_activation(&usage, host, named, objection.is_some());
    if let Some(refusal) = objection.and_then(|why| reply.refusal(&why)) {
        return Ok(Some(refusal));
    }
    Ok(suggest_skills(cx, host.id(), &prompt)?.map(|text| reply.with(&text)))
}

/// The objection to a call of `tool`, if there is one.
fn check_call(cx: &Context<'_>, host: Host, guard: Guard, tool: &str, event: &HookEvent) -> Result<Option<String>> {
    let Some(call) = Call::of(tool, &event.tool_input)? else { return Ok(None) };
    let objection = objection_to_call(cx, guard, &call)?;
    note_activation(&UsageLog::new(cx).in_session(event.session()), host, activated(cx, &call), objection.is_some());
    Ok(objection)
}

/// Whether `host` has a skill called `name`, for when no record can tell.
fn is_in_a_folder(cx: &Context<'_>, host: Host, name: &str) -> bool {
    let Ok(name) = SkillName::from_words(name) else { return false };
    cx.scopes().any(|scope| scope.folders(host).iter().any(|folder| folder.join(name.as_str()).join(SKILL_MD).exists()))
}

/// Records that the host itself loads the skill `name`, if that is one of ours.
fn note_activation(usage: &UsageLog<'_>, host: Host, name: Option<String>, is_stopped: bool) {
    let cx = usage.cx;
    let lookup = |name: SkillName| Some((find_installed(cx, &cx.settled_ledger().ok()?, &name).ok()?, name));
    let kind = match name.and_then(|name| lookup(SkillName::from_words(&name).ok()?)) {
        Some((Lookup::Installed(_), skill)) if is_stopped => {
            EventKind::Denial { skill: Some(skill), permission: PermissionKind::Install.to_string() }
        }
        Some((Lookup::Installed(_), skill)) => EventKind::Load { skill },
        _ => return,
    };
    usage.note(Some(host.id()), (Uuid::new_v4(), false), kind);
}
