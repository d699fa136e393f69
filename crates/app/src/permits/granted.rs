//! The grants that are in force here, and what a plan does to them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use skillhold_install::{Proposal, ScopeKind};
use skillhold_model::{Digest, ProjectId, Result};
use skillhold_permit::Grant;
use skillhold_store::Ledger;

use crate::App;

/// Grants of any project, and the project in which they are consulted.
#[derive(Debug, Clone, Default)]
pub(crate) struct Grants {
    pub project: ProjectId,
    pub all: Vec<Grant>,
}

impl Grants {
    pub(crate) fn in_force(&self) -> impl Iterator<Item = &Grant> {
        self.all.iter().filter(|grant| grant.holds_in(&self.project) && !grant.has_expired(Timestamp::now()))
    }
}

pub(super) fn unexpired(rows: Vec<(i64, Grant)>) -> impl Iterator<Item = Grant> {
    let grants = rows.into_iter().map(|(id, grant)| Grant { id: Some(id), ..grant });
    grants.filter(|grant| !grant.has_expired(Timestamp::now()))
}

impl App<'_> {
    /// The grants that are bound to `digest`, or all, but for those that have run out.
    pub(crate) fn grants(&self, ledger: &Ledger, digest: Option<Digest>) -> Result<Grants> {
        let project = self.project_identity(ledger)?.project;
        Ok(Grants { project, all: unexpired(ledger.grants(digest)?).collect() })
    }

    /// Says in the plan which grants it ends, and which it brings back.
    pub(crate) fn note_grants(&self, ledger: &Ledger, proposal: &mut Proposal) -> Result<()> {
        let removed = BTreeSet::from_iter(proposal.removals().map(ToString::to_string));
        let reversed = proposal.plan.reverses.as_ref().map(|operation| operation.id);
        if removed.is_empty() && reversed.is_none() {
            return Ok(());
        }
        let Grants { project, all: mut ending } = self.grants(ledger, None)?;
        let is_here = |grant: &Grant| self.scope.kind == ScopeKind::User || grant.project.as_ref() == Some(&project);
        ending.retain(|grant| removed.contains(grant.skill.as_str()) && is_here(grant));
        let returning = reversed.map(|id| ledger.ended_grants(Some(id))).transpose()?.unwrap_or_default();
        let returning = Vec::from_iter(unexpired(returning));
        for step in &mut proposal.plan.steps {
            for (grants, fate) in [(&ending, "end"), (&returning, "come back")] {
                let own = grants.iter().filter(|grant| grant.skill.as_str() == step.name);
                let own = Vec::from_iter(own.map(|grant| grant.permission.to_string()));
                if !own.is_empty() {
                    step.warnings.push(format!("its grants {fate}: {}", own.join(", ")).into());
                }
            }
        }
        Ok(())
    }
}
