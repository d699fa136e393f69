//! `update.skill.install` for skills that are installed already.

use skillhold_install::{LockEntry, Scope};
use skillhold_model::{Error, Result, SkillName};
use skillhold_permit::{Decision, Effect, PermissionKind, PolicyRule, RuleOwner, Subject, Verdict};
use skillhold_store::InstallRecord;

use crate::context::PolicyGate;
use crate::inventory::as_installed;

impl PolicyGate {
    /// Whether any skill at all could be anything but plainly allowed.
    pub(crate) fn minds_installs(&self) -> bool {
        !self.decide_own(PermissionKind::Install).allows()
            || self.policy.has_signers()
            || self.policy.rules.iter().any(|rule| rule.permission == PermissionKind::Install.into())
    }

    /// Refuses an installed skill that the policy would now keep out. A prompt was answered at its install.
    pub(crate) fn admit(&self, scope: &Scope, name: &SkillName, held: &InstallRecord) -> Result<()> {
        self.admit_then(&as_installed(scope, name, held), name, |_| ())
    }

    /// The same as an answer. A skill that is not `fetched` yet is blocked only by a rule that denies it.
    pub(crate) fn why_blocked(
        &self,
        scope: &Scope,
        name: &SkillName,
        held: &InstallRecord,
        fetched: bool,
    ) -> Option<Error> {
        let subject = as_installed(scope, name, held);
        let decision = self.decide(&PermissionKind::Install.into(), &subject);
        let denies = |rule: &PolicyRule| {
            rule.effect == Effect::Deny && rule.permission == PermissionKind::Install.into() && rule.is_about(&subject)
        };
        let is_sure = fetched || self.policy.fault.is_some() || self.policy.rules.iter().any(denies);
        (decision.verdict == Verdict::Deny && is_sure).then(|| self.denial(PermissionKind::Install, &decision))
    }

    /// [`PolicyGate::admit`] for an attempt to use the skill, whose refusal is logged.
    pub(crate) fn admit_use(&self, scope: &Scope, name: &SkillName, held: &InstallRecord) -> Result<()> {
        let subject = as_installed(scope, name, held);
        // It is refused whether this is logged or not.
        self.admit_then(&subject, name, |decision| _ = self.log_one(PermissionKind::Install, &subject, decision))
    }

    fn admit_then(&self, subject: &Subject, name: &SkillName, on_refusal: impl FnOnce(&Decision)) -> Result<()> {
        let decision = self.decide(&PermissionKind::Install.into(), subject);
        if decision.verdict != Verdict::Deny {
            return Ok(());
        }
        on_refusal(&decision);
        let error = self.denial(PermissionKind::Install, &decision);
        Err(Error { message: format!("the skill `{name}` may not be used, since {}", error.message), ..error })
    }

    /// Whether a rule trusts the source that the lock claims, and nothing here has shown the claim true.
    pub(crate) fn wants_proof(&self, scope: &Scope, locked: &LockEntry, held: Option<&InstallRecord>) -> bool {
        let trusting =
            self.policy.rules.iter().filter(|rule| rule.author == RuleOwner::User && rule.effect != Effect::Deny);
        !held.is_some_and(|held| held.digest == locked.pin.digest && held.origin.is_some())
            && trusting
                .filter_map(|rule| rule.source.as_ref())
                .any(|source| source.covers(&scope.origin(&locked.request.source).join(locked.pin.path.as_str())))
    }
}
