//! Decides which scripts of a shell line must go through `run`.

use std::cell::LazyCell;

use skillhold_install::connection::Guard;
use skillhold_install::read_lock;
use skillhold_model::{Error, Result, SkillName};
use skillhold_permit::PermissionKind;
use skillhold_sandbox::{Sandbox, SandboxLevel};

use super::line::Line;
use super::owner::{SkillFile, owning_skill};
use super::rail::sentence;
use super::script::ScriptCall;
use super::suggestion::Suggestion;
use crate::context::Context;
use crate::inventory::{Lookup, as_installed, claimed_record, inspect_installed};
use crate::permits::read_grants;

/// Each takes a look at the ledger, and a host does not wait long. The rest are found when the agent tries again.
const MOST_REPLACED: usize = 64;

/// What to run in place of `line`, if it runs a managed skill's script.
pub(super) fn objection(cx: &Context<'_>, guard: Guard, line: &Line) -> Result<Option<String>> {
    let has_sandbox = LazyCell::new(|| !matches!(Sandbox::level(&cx.settings.binary), SandboxLevel::None { .. }));
    let mut suggestion = Suggestion::new(cx, line);
    let mut replaced = 0;
    for call in line.commands.iter().filter_map(|command| ScriptCall::of(&cx.scope, command)) {
        let Some(script) = owning_skill(cx, &call.path)? else { continue };
        // A clone brings its hosts' settings along, so they cannot lift a rule.
        let denial = rule_against_unconfined(cx, &script)?;
        if guard == Guard::Off && denial.is_none() {
            continue;
        }
        let in_its_scope = script.hidden_in.clone().map(|scope| cx.in_scope(scope));
        if matches!(script.lookup, Lookup::Installed(_))
            && may_run_unconfined(in_its_scope.as_ref().unwrap_or(cx), &script.name)
        {
            continue;
        }
        // With no sandbox here, `run` would only refuse. The host's own prompt decides, unless the policy forbids that.
        if !*has_sandbox {
            match denial {
                Some(denial) => return Ok(Some(sentence(&denial))),
                None => continue,
            }
        }
        if guard == Guard::Off {
            suggestion.note(format!("The policy requires that, as `skillhold permit explain {}` shows.", script.name));
        }
        suggestion.replace(&call, &script, denial.is_some());
        replaced += 1;
        if replaced == MOST_REPLACED {
            break;
        }
    }
    Ok((replaced > 0).then(|| suggestion.message()))
}

fn rule_against_unconfined(cx: &Context<'_>, SkillFile { lookup, name, .. }: &SkillFile) -> Result<Option<Error>> {
    let subject = match lookup {
        Lookup::Installed(skill) => Some(as_installed(&skill.scope, name, &skill.held)),
        // A clone can have its files before anything is installed here.
        Lookup::Unsynced(_, scope, _) => {
            read_lock(scope)?.get(name).map(|locked| as_installed(scope, name, &claimed_record(scope, locked)))
        }
        Lookup::Disabled(_) | Lookup::Unknown => None,
    };
    Ok(subject.and_then(|subject| cx.gate().rule_against_unconfined(&subject)))
}

/// A grant for one run is not for this, since nothing here would spend it.
fn may_run_unconfined(cx: &Context<'_>, name: &SkillName) -> bool {
    let allowed = cx.settled_ledger().and_then(|ledger| {
        let subject = inspect_installed(cx, &ledger, name.as_str())?.subject;
        let mut grants = read_grants(cx, &ledger, subject.digest)?;
        grants.all.retain(|grant| !grant.once);
        let gate = cx.gate();
        let capability = PermissionKind::NoSandbox;
        let decision = gate.decide_with(&capability.into(), &subject, &grants);
        match gate.refusal_of_unconfined(&subject, &decision) {
            Some(_) => Ok(false),
            None => gate.log_one(capability, &subject, &decision).map(|()| true),
        }
    });
    allowed.unwrap_or(false)
}
