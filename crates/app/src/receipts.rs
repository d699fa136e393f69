//! One receipt for each skill and host of a plan.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rayon::prelude::*;
use skillhold_install::{Action, Host, Hosts, Proposal, Scope, Step};
use skillhold_model::receipt::{Artifact, IntentBasis, Outcome, PlatformBasis, Receipt, Subject};
use skillhold_model::{Digest, Result};
use skillhold_store::StoredReceipt;

use crate::App;

pub(crate) struct Receipts<'a> {
    scope: &'a Scope,
    proposal: &'a Proposal,
    intent: (IntentBasis, String),
    platforms: BTreeMap<Host, (PlatformBasis, String)>,
}

impl<'a> Receipts<'a> {
    pub(crate) fn new(scope: &'a Scope, proposal: &'a Proposal, basis: IntentBasis) -> Self {
        let steps = proposal.plan.steps.iter().chain(proposal.refused.iter().map(|(step, _)| step));
        let hosts: Hosts = steps.flat_map(|step| &step.hosts).copied().collect();
        let platform = |host: Host| match host.detect(&scope.machine, &scope.project) {
            Some(sign) => (PlatformBasis::Observed, format!("{} exists", scope.show(&sign))),
            None if Host::universal().contains(&host) => {
                (PlatformBasis::Unknown, "Any host that reads the shared folder".into())
            }
            None => (PlatformBasis::UserStated, "Named by the user, and not detected here".into()),
        };
        let evidence = match basis {
            IntentBasis::Explicit => format!("The user ran `skillhold {}`", proposal.plan.command),
            IntentBasis::Clarified => "The user chose the skill from a list".to_owned(),
        };
        let platforms = hosts.into_iter().map(|host| (host, platform(host))).collect();
        Self { scope, proposal, intent: (basis, evidence), platforms }
    }

    /// `outcome` is given the digest that the plan expects of the folder that the host reads.
    pub(crate) fn all<'o>(&'o self, outcome: impl Fn(Digest) -> Outcome<'o> + Sync) -> Vec<Receipt> {
        let installs = self.proposal.plan.steps.par_iter().filter(|step| step.action != Action::Record);
        let planned = installs.flat_map_iter(|step| {
            step.hosts.iter().filter_map(|host| {
                let target = self.target(step, *host)?;
                let own = step.folders.iter().find(|(path, _)| *path == target);
                let (_, digest) = own.or(step.folders.first())?;
                Some(Receipt::new(self.subject(step, *host)?, outcome(*digest)))
            })
        });
        let refused = self.proposal.refused.par_iter().flat_map_iter(|(step, cause)| {
            let subjects = step.hosts.iter().filter_map(|host| self.subject(step, *host));
            subjects.map(|subject| Receipt::new(subject, Outcome::Refused(cause)))
        });
        planned.chain(refused).collect()
    }

    fn target(&self, step: &Step, host: Host) -> Option<PathBuf> {
        Some(self.scope.folders(host).first()?.join(&step.name))
    }

    fn subject(&self, step: &Step, host: Host) -> Option<Subject<'_>> {
        let (plan, sha256) = (&self.proposal.plan, step.digest?);
        let commit = || step.commit.as_ref().map(ToString::to_string);
        let version = step.version.clone().or_else(commit).unwrap_or_else(|| sha256.short());
        let warnings = step.warnings.iter().filter(|warning| warning.host.is_none_or(|about| about == host));
        let repairs = step.repairs.iter().map(|repair| format!("repaired in the installed copy: {repair}"));
        let displaced = step.displaces.iter().map(|path| format!("displaces {path}, which Skillhold did not install"));
        // A refused step has no folders, and no part in the new manifest and lock.
        let files = plan.files.iter().filter(|_| !step.folders.is_empty());
        Some(Subject {
            plan_id: &plan.id,
            plan_digest: plan.digest_sha256,
            intent: (self.intent.0, &self.intent.1),
            host: host.id(),
            platform: self.platforms.get(&host)?.clone(),
            mode: host.mode(),
            target: self.scope.show(&self.target(step, host)?),
            artifact: Artifact { id: step.name.clone(), version, sha256 },
            mutations: step.mutations.iter().chain(files).map(ToString::to_string).collect(),
            warnings: warnings.map(|warning| warning.message.clone()).chain(displaced).chain(repairs).collect(),
        })
    }
}

impl App<'_> {
    /// The kept receipts, oldest first: the latest of each skill and host, or `all`.
    pub fn receipts(&self, names: &[String], hosts: &Hosts, all: bool) -> Result<Vec<StoredReceipt>> {
        let mut receipts = self.settled_ledger()?.receipts(&self.scope.key(), all)?;
        receipts.retain(|receipt| {
            (names.is_empty() || names.iter().any(|name| name.to_lowercase() == receipt.skill))
                && (hosts.is_empty() || hosts.iter().any(|host| host.id() == receipt.host))
        });
        Ok(receipts)
    }
}
