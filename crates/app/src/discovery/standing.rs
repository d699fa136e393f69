//! Whether a published skill is installed here, and whether the policy would let it be.

use std::collections::BTreeMap;

use skillhold_install::{LockEntry, Package, RegistryEntry, read_lock};
use skillhold_model::{Origin, Result};
use skillhold_permit::{Decision, FlaggedFinding, PermissionKind, Reason, Subject, Verdict};

use crate::context::{Context, signature_of};

#[derive(Debug)]
pub(super) struct Standing {
    pub is_installed: bool,
    pub denial: Option<String>,
}

#[derive(Debug)]
pub(super) struct Standings<'a> {
    cx: &'a Context<'a>,
    /// Where each locked skill is from, by the name that it has there.
    locked: BTreeMap<String, Vec<Origin>>,
}

impl<'a> Standings<'a> {
    pub(super) fn read(cx: &'a Context<'a>) -> Result<Self> {
        let mut locked = BTreeMap::<_, Vec<_>>::new();
        for scope in cx.scopes() {
            for (name, LockEntry { request, pin, .. }) in read_lock(&scope)? {
                let own = request.skill.name().or(request.plugin()).unwrap_or(&name).to_string();
                let top = scope.origin(&request.source);
                let folder = scope.origin(pin.origin(&request.source)).join(pin.path.as_str());
                let plugins_skills = pin.skill_parts().flat_map(|part| {
                    [folder.clone(), folder.join(&format!("skills/{part}"))].map(|origin| (part.clone(), origin))
                });
                for (name, origin) in [(own.clone(), top), (own, folder.clone())].into_iter().chain(plugins_skills) {
                    locked.entry(name).or_default().push(origin);
                }
            }
        }
        Ok(Self { cx, locked })
    }

    /// As far as can be told of a skill that is somewhere under `origin`, and has not been fetched.
    pub(super) fn of(&self, entry: &RegistryEntry, origin: &Origin) -> Standing {
        let is_installed = self.locked.get(entry.name.as_str()).into_iter().flatten().any(|own| origin.covers(own));
        let decision = self.decide(Subject { origin: Some(origin.clone()), ..subject(entry) });
        let mut sources = self.cx.gate().policy.rules.iter().filter_map(|rule| rule.source.as_ref());
        let is_sure = match decision.reasons.first() {
            // Its files may yet show a signature.
            Some(Reason::Unsigned(..)) => false,
            // A rule may allow its folder, which is not known yet.
            Some(Reason::Default(_)) => !sources.any(|source| origin.covers(source)),
            _ => true,
        };
        Standing { is_installed, denial: denial(&decision).filter(|_| is_sure) }
    }

    /// Why `add` would refuse `package`, which has those findings.
    pub(super) fn denial_of(
        &self,
        entry: &RegistryEntry,
        package: &Package,
        findings: Vec<FlaggedFinding>,
    ) -> Option<String> {
        let Package { pin, source, .. } = package;
        denial(&self.decide(Subject {
            digest: Some(pin.digest),
            origin: Some(self.cx.scope.origin(pin.origin(&entry.source)).join(pin.path.as_str())),
            signature: Some(signature_of(source)),
            findings,
            ..subject(entry)
        }))
    }

    fn decide(&self, subject: Subject) -> Decision {
        self.cx.gate().decide(&PermissionKind::Install.into(), &subject)
    }
}

fn subject(entry: &RegistryEntry) -> Subject {
    Subject { name: Some(entry.name.clone()), is_proven: true, ..Subject::default() }
}

fn denial(decision: &Decision) -> Option<String> {
    (decision.verdict == Verdict::Deny).then(|| decision.why())
}
