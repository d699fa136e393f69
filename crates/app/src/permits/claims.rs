//! All that one run of a skill's script could be given, each with its decision.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use skillhold_audit::Need;
use skillhold_model::{Digest, Error, Result, err};
use skillhold_permit::{
    Decision, Effect, Grant, Permission, PermissionKind, PermissionScope, PolicyRule, Reason, RuleOwner, Subject,
    Verdict,
};
use skillhold_sandbox::Toolchain;
use skillhold_store::Ledger;

use crate::context::{Context, Grants, PolicyGate};

#[derive(Debug, Clone)]
pub(crate) struct Claim {
    pub decision: Decision,
    /// Whether the skill, the caller or a rule about this skill asks for it. Only then is a person asked.
    pub is_asked: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Claims {
    pub subject: Subject,
    /// The ledger's, and any that was agreed to for this run.
    pub grants: Grants,
    pub all: BTreeMap<Permission, Claim>,
}

/// What keeps a script from starting at all.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub permission: Permission,
    pub error: Error,
}

/// A decision as people and programs read it.
#[derive(Debug, Clone, Serialize)]
pub struct ExplainedDecision {
    /// `ID` or `ID:SCOPE`.
    pub permission: String,
    pub decision: Verdict,
    pub asked: bool,
    pub reasons: Vec<String>,
    /// What to do, unless it is allowed.
    pub remediation: Option<String>,
    /// The command that would give it, if one would.
    pub grant: Option<String>,
}

impl Claims {
    pub(crate) fn allowed(&self, capability: PermissionKind) -> impl Iterator<Item = &Permission> {
        let is_allowed = move |(permission, claim): &(&Permission, &Claim)| {
            permission.capability == capability && claim.decision.allows()
        };
        self.all.iter().filter(is_allowed).map(|(permission, _)| permission)
    }

    pub(crate) fn allows(&self, capability: PermissionKind) -> bool {
        self.all.get(&capability.into()).is_some_and(|claim| claim.decision.allows())
    }

    /// The grants for one run that this run needs.
    pub(crate) fn spent(&self) -> Vec<i64> {
        let is_cited =
            |id: &i64| self.all.values().any(|claim| claim.decision.reasons.contains(&Reason::Grant(Some(*id))));
        self.grants.all.iter().filter(|grant| grant.once).filter_map(|grant| grant.id).filter(is_cited).collect()
    }
}

impl PolicyGate {
    pub(crate) fn ruling(
        &self,
        subject: &Subject,
        permission: &Permission,
        decision: &Decision,
        asked: bool,
    ) -> ExplainedDecision {
        let capability = permission.capability;
        let shown = permission.as_typed();
        let name =
            subject.name.as_ref().filter(|_| !decision.allows() && !decision.is_final && capability.is_grantable());
        ExplainedDecision {
            grant: name
                .map(|name| format!("skillhold permit grant {name} {}", shlex::try_quote(&shown).unwrap_or_default())),
            permission: shown,
            decision: decision.verdict,
            asked,
            reasons: decision.reasons.iter().map(ToString::to_string).collect(),
            remediation: (!decision.allows()).then(|| self.policy.definition(capability).remediation.clone()),
        }
    }

    /// Why a script may not start, unless `decision` allows `capability`, which it cannot do without.
    pub(crate) fn refusal(
        &self,
        subject: &Subject,
        capability: PermissionKind,
        decision: &Decision,
    ) -> Option<Refusal> {
        if decision.allows() {
            return None;
        }
        let permission = capability.into();
        let error = self.denial(capability, decision);
        let grant = self.ruling(subject, &permission, decision, true).grant.map(|grant| format!("`{grant}` gives it"));
        let fixes = Vec::from_iter(error.hint.clone().into_iter().chain(grant));
        Some(Refusal { permission, error: error.hint(fixes.join("; ")) })
    }

    /// Why a script may not run with no sandbox, where `decision` is the one on that. It is not enough: a rule may
    /// deny the skill something that only a sandbox can withhold.
    pub(crate) fn refusal_of_unconfined(&self, subject: &Subject, decision: &Decision) -> Option<Refusal> {
        self.refusal(subject, PermissionKind::NoSandbox, decision).or_else(|| {
            let PolicyRule { place, permission, .. } =
                self.denials(subject).find(|rule| rule.permission.capability.is_of_the_sandbox())?;
            let error = err!(Denied, "{place} denies {permission}, which only a sandbox can enforce");
            Some(Refusal { permission: permission.clone(), error: error.hint("run it without `--no-sandbox`") })
        })
    }

    /// Why a script may not run on a machine with no sandbox, if a rule says so.
    pub(crate) fn rule_against_unconfined(&self, subject: &Subject) -> Option<Error> {
        let needs_sandbox = |kind: PermissionKind| kind == PermissionKind::NoSandbox || kind.is_of_the_sandbox();
        let rule = self.denials(subject).find(|rule| needs_sandbox(rule.permission.capability));
        let denial = |PolicyRule { place, permission, .. }: &PolicyRule| {
            err!(Denied, "{place} denies {permission}, and this machine has no sandbox to enforce that")
        };
        self.policy.fault.clone().or(rule.map(denial))
    }

    fn denials(&self, subject: &Subject) -> impl Iterator<Item = &PolicyRule> {
        self.policy.rules.iter().filter(|rule| rule.effect == Effect::Deny && rule.is_about(subject))
    }
}

pub(crate) fn claims_for(cx: &Context<'_>, subject: Subject, grants: Grants, asks: &[Permission]) -> Claims {
    let gate = cx.gate();
    let rules = gate.policy.rules.iter().filter(|rule| rule.permission.capability.is_of_the_sandbox());
    let rules = Vec::from_iter(rules.filter(|rule| rule.is_about(&subject)));

    let is_telling = |rule: &&&PolicyRule| rule.author == RuleOwner::User || rule.effect >= Effect::Prompt;
    let of_sandbox = PermissionKind::ALL.iter().filter(|capability| capability.is_of_the_sandbox());
    let held = grants.in_force();
    let names =
        cx.settings.environment.0.keys().filter_map(|name| name.to_str()).filter(|name| !Toolchain::passes(name));
    let offers = (of_sandbox.map(|capability| Permission::from(*capability)))
        .chain(rules.iter().filter(is_telling).map(|rule| rule.permission.clone()))
        .chain(held.map(|grant| grant.permission.clone()).filter(|one| one.capability.is_of_the_sandbox()))
        .chain(names.map(|name| Permission::new(PermissionKind::EnvRead, PermissionScope::Variable(name.into()))));
    // A project can turn what the user gives into a question, and can raise no other.
    let is_given = |rule: &PolicyRule| {
        rules.iter().any(|own| {
            own.author == RuleOwner::User && own.effect < Effect::Prompt && own.permission.covers(&rule.permission)
        })
    };
    let raises =
        |rule: &PolicyRule| if rule.author == RuleOwner::User { rule.names_a_subject() } else { is_given(rule) };
    let prompted = rules.iter().filter(|rule| rule.effect == Effect::Prompt && raises(rule));
    let asked = (asks.iter().cloned().chain([PermissionKind::ProjectRead.into()]))
        .chain(prompted.map(|rule| rule.permission.clone()).filter(|one| one.missing_scope().is_none()));

    let wanted: BTreeMap<_, _> = offers.map(|one| (one, false)).chain(asked.map(|one| (one, true))).collect();
    let claim = |(permission, is_asked): (Permission, bool)| {
        let decision = gate.decide_with(&permission, &subject, &grants);
        (permission, Claim { decision, is_asked })
    };
    Claims { all: wanted.into_iter().map(claim).collect(), subject, grants }
}

pub(crate) fn unexpired(rows: Vec<(i64, Grant)>) -> impl Iterator<Item = Grant> {
    let grants = rows.into_iter().map(|(id, grant)| Grant { id: Some(id), ..grant });
    grants.filter(|grant| !grant.has_expired(Timestamp::now()))
}

/// The grants that are bound to `digest`, or all, but for those that have run out.
pub(crate) fn read_grants(cx: &Context<'_>, ledger: &Ledger, digest: Option<Digest>) -> Result<Grants> {
    let project = cx.project_identity(ledger)?.project;
    Ok(Grants { project, all: unexpired(ledger.grants(digest)?).collect() })
}

/// The sandbox has its own of these, or they mean nothing there.
const OWN_VARIABLES: [&str; 8] = ["HOME", "PWD", "OLDPWD", "SHELL", "SHLVL", "TMPDIR", "CI", "_"];

/// Whether a script needs a permission to see the variable `name`.
pub(crate) fn is_withheld(name: &str) -> bool {
    !OWN_VARIABLES.contains(&name) && !skillhold_sandbox::Toolchain::passes(name)
}

/// The permission for what the audit sees a skill use, if that takes one. `parse` reads `ID:SCOPE`.
pub(crate) fn needed_permission(need: &Need, parse: impl Fn(&str) -> Option<Permission>) -> Option<Permission> {
    match need {
        Need::Host(host) => parse(&format!("{}:{host}", PermissionKind::NetworkConnect)),
        Need::Variable(name) => parse(&format!("{}:{name}", PermissionKind::EnvRead)).filter(|_| is_withheld(name)),
        Need::HomePath(path) => parse(&format!("{}:{path}", PermissionKind::HomeRead)),
        Need::ProjectSecrets => Some(PermissionKind::SecretsRead.into()),
        Need::Writing => Some(PermissionKind::ProjectWrite.into()),
    }
}
