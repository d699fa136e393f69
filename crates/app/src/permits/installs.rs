//! `update.skill.install` and `parser.archive.unpack`, and what a plan says of permissions.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use skillhold_install::{ArchivePolicy, LockEntry, PlanStep, Proposal, Scope, Source, locate, skill_file};
use skillhold_model::{Error, Origin, Result, SkillName};
use skillhold_permit::{Decision, Effect, Permission, PermissionKind, RuleOwner, Signature, Subject, Verdict};
use skillhold_store::{InstallRecord, Ledger};

use super::PolicyGate;
use crate::risk::{Reviews, brings_content};
use crate::{App, Approval};

/// The skill `name` as it was installed, whatever has become of its files.
pub(crate) fn as_installed(scope: &Scope, name: &SkillName, held: &InstallRecord) -> Subject {
    let claimed =
        || Source::parse(&held.source).ok().map(|(source, _)| scope.origin(&source).join(source.subpath.as_str()));
    let origin = held.origin.clone().or_else(claimed);
    Subject {
        name: Some(name.clone()),
        digest: Some(held.digest),
        drifted_from: None,
        origin,
        is_proven: held.origin.is_some(),
        signature: None,
        findings: Vec::new(),
    }
}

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

impl ArchivePolicy for App<'_> {
    fn clear_archive(&self, origin: &Origin) -> Result<()> {
        // A site has an archive for each skill, and is asked about once.
        let mut cleared = self.cleared.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let decide = || {
            let subject = Subject { origin: Some(origin.clone()), is_proven: true, ..Subject::default() };
            let question = |_| format!("Unpack an archive from {origin}?");
            self.authorize(PermissionKind::UnpackArchive, &[subject], self.settings.yes, question)?
                .into_iter()
                .collect()
        };
        cleared.entry(origin.clone()).or_insert_with(decide).clone()
    }
}

impl App<'_> {
    /// The skills of `proposal` that the policy keeps out.
    pub(crate) fn barred(
        &self,
        proposal: &Proposal,
        reviews: &Reviews,
        approval: Approval,
    ) -> Result<BTreeMap<SkillName, Error>> {
        let gate = self.gate();
        let install = PermissionKind::Install;
        let trees = LazyCell::new(|| proposal.trees());
        let edited = LazyCell::new(|| proposal.edited_elsewhere());
        let subject = |(name, step, held): (&SkillName, &PlanStep, &InstallRecord)| {
            let claimed = || Some(self.scope.origin(step.source.as_ref()?).join(step.path.as_ref()?.as_str()));
            let subject = as_installed(&self.scope, name, held);
            let subject = Subject {
                origin: held.origin.clone().or_else(claimed).or(subject.origin),
                findings: reviews.flagged(name),
                ..subject
            };
            if gate.policy.asks_signer_of(&subject) && edited.contains(name.as_str()) {
                let restore = self.scope.command(&format!("restore {name}"));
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
            self.authorize(install, &subjects, approval != Approval::Ask, question)?
        };
        Ok(names.into_iter().zip(outcomes).filter_map(|(name, outcome)| Some((name, outcome.err()?))).collect())
    }

    /// Marks what each skill newly asks for, and warns of what cannot be given and of grants that lapse.
    pub(crate) fn note_permissions(&self, ledger: &Ledger, steps: &mut [PlanStep]) -> Result<()> {
        let places = |path: &str| locate(&self.scope.project, &self.scope.machine.home, path);
        for step in steps.iter_mut().filter(|step| brings_content(step)) {
            let previous = step.previous_digest.filter(|previous| Some(*previous) != step.digest);
            let older =
                previous.filter(|_| !step.permissions.is_empty()).and_then(|digest| self.store.get(digest).ok()?);
            let before = older.and_then(|folder| Some(skill_file(&folder).ok()?.permissions)).unwrap_or_default();
            step.new_permissions = step.permissions.iter().filter(|ask| !before.contains(ask)).cloned().collect();
            for error in step.permissions.iter().filter_map(|ask| Permission::parse_for_script(ask, &places).err()) {
                step.warnings.push(format!("it asks for what cannot be given: {error}").into());
            }
            let grants = previous.map(|digest| self.grants(ledger, Some(digest))).transpose()?.unwrap_or_default();
            if grants.in_force().next().is_some() {
                step.warnings.push("its grants are for the version before, and do not carry over".to_owned().into());
            }
        }
        Ok(())
    }
}
