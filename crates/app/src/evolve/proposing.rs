//! `evolve propose` and `evolve step`.

use skillhold_evolve::{Actor, ActorRole, Cycle, ProposedChange, RevisionEntry, Ruling, StepReport};
use skillhold_model::{Result, SkillName};
use skillhold_permit::{PermissionKind, Subject};

use super::catalog::RouterCatalog;
use super::{HypothesisReport, LOCAL, local};
use crate::{App, Router};

#[derive(Debug, Default)]
pub struct ProposeOptions {
    pub proposal: ProposedChange,
    /// A skill, and the source of its other version, if that is not its own.
    pub version: Option<(SkillName, Option<String>)>,
    /// Skills that are to lose all that they have been taught, and all else that the revision says of them.
    pub resets: Vec<SkillName>,
    /// The agent who proposes, if it is one.
    pub agent: Option<String>,
}

impl App<'_> {
    /// With nobody at a terminal, there is no telling a person's script from an agent.
    pub(super) fn caller(&self, agent: Option<&str>) -> Actor {
        let user = self.ui.person().or(self.settings.environment.text("USER"));
        match self.ui.is_interactive() && agent.is_none() {
            true => Actor::new(ActorRole::Human, user.unwrap_or(LOCAL)),
            false => local(agent),
        }
    }
}

impl<'a> Router<'a> {
    pub(super) fn cycle(&mut self) -> Result<Cycle<'a>> {
        self.flush();
        self.refresh()?;
        self.check_catalog()?;
        self.app.cycle(self.policy())
    }

    pub(super) fn scope_indexes(&mut self) -> RouterCatalog<'_, 'a> {
        RouterCatalog { router: self, lexical: false }
    }

    /// Saves the history. The vectors that it calls for come first, so that no server is left waiting for them.
    pub(super) fn save(&mut self, cycle: &mut Cycle<'_>) -> Result<()> {
        if self.app.simulated.is_none() {
            let tried =
                cycle.history.serving.trial.as_ref().map(|trial| cycle.revision(&trial.treatment)).transpose()?;
            let texts = tried.iter().chain([&cycle.current]).flat_map(|revision| revision.entries.texts());
            self.memory.keep(&self.model, texts).ok();
        }
        cycle.save()
    }

    pub fn propose(&mut self, propose: ProposeOptions) -> Result<HypothesisReport> {
        let mut cycle = self.cycle()?;
        let ProposeOptions { mut proposal, version, resets, agent } = propose;
        let owner = self.app.in_loop_scope(self.app.ui, false);
        if let Some((name, source)) = version {
            proposal.diff.added.push(owner.other_version(&name, source.as_deref())?);
        }
        let is_reset = |entry: &RevisionEntry| entry.skills().first().is_some_and(|skill| resets.contains(skill));
        proposal.diff.removed.extend(cycle.current.entries.only(is_reset).0);
        let proposer = self.app.caller(agent.as_deref());
        let catalog = &mut self.scope_indexes();
        let id = cycle.propose(proposal, proposer, None, &cycle.observe(catalog)?, catalog)?;
        self.save(&mut cycle)?;
        HypothesisReport::of(&cycle, &id)
    }

    /// Advances the loop once. With `decides` false, the daimon only proposes.
    pub fn step(&mut self, decides: bool, lexical: bool) -> Result<StepReport> {
        let mut cycle = self.cycle()?;
        let stepped = cycle.step(&mut RouterCatalog { router: self, lexical }, decides)?;
        let is_promoted =
            stepped.decisions.iter().any(|one| (one.actor.role, one.ruling) == (ActorRole::Policy, Ruling::Promote));
        if is_promoted && self.app.simulated.is_none() {
            let gate = self.policy();
            let capability = PermissionKind::PromoteRevision;
            gate.log_one(capability, &Subject::default(), &gate.decide_own(capability))?;
        }
        self.save(&mut cycle).map(|()| stepped)
    }
}
