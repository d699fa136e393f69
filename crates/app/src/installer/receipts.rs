//! One receipt for each skill and host of a plan.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use skillhold_install::{Host, Hosts, PlanAction, PlanStep, Proposal, Scope, Target, connection};
use skillhold_model::receipt::{
    Artifact, InstallOutcome, IntentBasis, PlanApproval, PlatformBasis, Receipt, ReceiptSubject,
};
use skillhold_model::text::some_of;
use skillhold_model::{Digest, SkillName};
use skillhold_store::Uploads;

/// Where a host gets a skill from.
enum Destination {
    Router,
    /// A folder, a file or a URL, as people read it.
    Place(String),
}

pub(crate) struct Receipts<'a> {
    scope: &'a Scope,
    proposal: &'a Proposal,
    intent: (IntentBasis, String),
    platforms: BTreeMap<Host, (PlatformBasis, String)>,
    /// For each host of a routed skill, what it still needs to reach the router.
    router_advice: BTreeMap<Host, Option<String>>,
}

impl<'a> Receipts<'a> {
    pub(crate) fn new(scope: &'a Scope, proposal: &'a Proposal, basis: IntentBasis) -> Self {
        let steps = || proposal.plan.steps.iter().chain(proposal.refused.iter().map(|(step, _)| step));
        let hosts: Hosts = steps().flat_map(|step| &step.hosts).copied().collect();
        let platform = |host: Host| match host.detect(&scope.machine, &scope.project) {
            Some(sign) => (PlatformBasis::Observed, format!("{} exists", scope.show(&sign))),
            None if Host::universal().contains(&host) => {
                (PlatformBasis::Unknown, "Any host that reads the shared folder".into())
            }
            None if host.target().is_some() => (PlatformBasis::UserStated, "Named by the user".into()),
            None => (PlatformBasis::UserStated, "Named by the user, and not detected here".into()),
        };
        let evidence = match basis {
            IntentBasis::Explicit => format!("The user ran `skillhold {}`", proposal.plan.command),
            IntentBasis::Clarified => "The user chose the skill from a list".to_owned(),
        };
        let routes = steps().any(|step| step.routed);
        let readers = hosts.iter().filter(|host| routes && host.target().is_none());
        let router_advice = readers.map(|host| (*host, connection::advice(scope, *host))).collect();
        let platforms = hosts.into_iter().map(|host| (host, platform(host))).collect();
        Self { scope, proposal, intent: (basis, evidence), platforms, router_advice }
    }

    /// What is left for the user to do, once the plan has been carried out and given `done`.
    pub(crate) fn next_steps(&self, done: &[Receipt]) -> Vec<String> {
        let mut steps = for_targets(done);
        steps.extend(self.router_advice.values().flatten().cloned());
        let mut said = BTreeSet::new();
        steps.retain(|step| said.insert(step.clone()));
        steps
    }

    /// The receipts of a plan that has been carried out, after which the APIs have `uploads`.
    pub(crate) fn done(&self, grant: &PlanApproval, uploads: &Uploads) -> Vec<Receipt> {
        self.each(|step, host, digest| match host.target() {
            Some(Target::Api(_)) => {
                let upload = uploads.get(&step.name.parse::<SkillName>().ok()?)?.get(host.id())?;
                Some(InstallOutcome::Uploaded { grant, sent: digest, id: &upload.id, version: upload.version() })
            }
            _ if host.needs_a_person() => Some(InstallOutcome::Exported { rehashed: digest }),
            _ => Some(InstallOutcome::Written { grant, rehashed: digest }),
        })
    }

    /// The receipts of a plan whose installs all have one `outcome`.
    pub(crate) fn all(&self, outcome: InstallOutcome<'_>) -> Vec<Receipt> {
        self.each(|_, _, _| Some(outcome))
    }

    /// `outcome` is given each step and host, with the digest that the plan expects of what the host reads.
    fn each<'o>(&self, outcome: impl Fn(&PlanStep, Host, Digest) -> Option<InstallOutcome<'o>> + Sync) -> Vec<Receipt> {
        let installs = self.proposal.plan.steps.par_iter().filter(|step| step.action != PlanAction::Record);
        let planned = installs.flat_map_iter(|step| {
            step.hosts.iter().filter_map(|host| {
                let (destination, digest) = self.given(step, *host)?;
                Some(Receipt::new(self.subject(step, *host, destination)?, outcome(step, *host, digest)?))
            })
        });
        let refused = self.proposal.refused.par_iter().flat_map_iter(|(step, cause)| {
            let subject = move |host: &Host| self.subject(step, *host, self.intended(step, *host)?);
            step.hosts.iter().filter_map(subject).map(|subject| Receipt::new(subject, InstallOutcome::Refused(cause)))
        });
        planned.chain(refused).collect()
    }

    /// Where a refused `step` would have given `host` the skill.
    fn intended(&self, step: &PlanStep, host: Host) -> Option<Destination> {
        if step.routed && host.target().is_none() {
            return Some(Destination::Router);
        }
        self.scope.show_place(host, &step.name).map(Destination::Place)
    }

    /// Where `step` gives `host` the skill, and the digest of what it gives.
    fn given(&self, step: &PlanStep, host: Host) -> Option<(Destination, Digest)> {
        if host.target().is_some() {
            let export = step.exports.iter().find(|export| export.host == host)?;
            return Some((Destination::Place(export.place.clone()), export.digest));
        }
        if step.routed {
            return Some((Destination::Router, step.served?));
        }
        let place = self.scope.folders_for(host, &step.chosen_folders).first()?.join(&step.name);
        let (_, digest) = step.folders.iter().find(|(path, _)| *path == place).or(step.folders.first())?;
        Some((Destination::Place(self.scope.show(&place)), *digest))
    }

    fn subject(&self, step: &PlanStep, host: Host, destination: Destination) -> Option<ReceiptSubject<'_>> {
        let plan = &self.proposal.plan;
        let sha256 = step.digest?;
        let commit = || step.commit.as_ref().map(ToString::to_string);
        let version = step.version.clone().or_else(commit).unwrap_or_else(|| sha256.short());
        let warnings = step.warnings.iter().filter(|warning| warning.host.is_none_or(|about| about == host));
        let repairs = step.repairs.iter().map(|repair| format!("repaired in the installed copy: {repair}"));
        let displaced = step.displaces.iter().map(|path| format!("displaces {path}, which Skillhold did not install"));
        // A refused step has no folders, and no part in the new manifest and lock.
        let files =
            plan.files.iter().filter(|_| step.served.is_some() || !step.folders.is_empty() || !step.exports.is_empty());
        let mut selection = host.selection();
        let (target, mut next_actions) = match destination {
            Destination::Router => {
                selection.reason = "The host asks Skillhold's router for the skill when a request calls for it".into();
                let ask = || format!("Ask {host} for something that the skill does");
                ("the Skillhold router".to_owned(), vec![self.router_advice.get(&host)?.clone().unwrap_or_else(ask)])
            }
            Destination::Place(place) => {
                let steps = host.target().map(|target| target.next_steps(&step.name, &place));
                (place, steps.unwrap_or_default())
            }
        };
        if host.needs_a_person() {
            next_actions.push(format!("Then run {}", self.scope.command(&format!("confirm {} -a {host}", step.name))));
        }
        Some(ReceiptSubject {
            plan_id: &plan.id,
            plan_digest: plan.digest_sha256,
            intent: (self.intent.0, &self.intent.1),
            host: host.id(),
            platform: self.platforms.get(&host)?.clone(),
            selection,
            target,
            artifact: Artifact { id: step.name.clone(), version, sha256 },
            mutations: step.mutations.iter().chain(files).map(ToString::to_string).collect(),
            warnings: warnings.map(|warning| warning.message.clone()).chain(displaced).chain(repairs).collect(),
            permissions: step.permissions.clone(),
            next_actions,
            verifies: plan.verifies,
        })
    }
}

/// What is left to do for the targets that read no folder. Of many skills, the first stands for all.
fn for_targets(receipts: &[Receipt]) -> Vec<String> {
    let mut steps = Vec::new();
    for host in Host::all().filter(|host| host.target().is_some()) {
        let is_its = |receipt: &&Receipt| receipt.host() == host.id() && receipt.is_of_an_install();
        let own: Vec<&Receipt> = receipts.iter().filter(is_its).collect();
        let Some((first, others)) = own.split_first() else { continue };
        steps.extend_from_slice(first.next_actions());
        if host.target().is_some_and(|target| matches!(target, Target::Api(_))) {
            steps.push("`skillhold list --json` has the ids, and so do the receipts".to_owned());
        } else if !others.is_empty() && host.target() != Some(Target::Instructions) {
            steps.push(format!("Do the same for {}", some_of(others.iter().map(|other| other.skill()), 6)));
        }
    }
    steps
}
