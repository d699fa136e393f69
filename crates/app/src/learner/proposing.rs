//! `evolve propose` and `evolve step`.

use std::collections::BTreeSet;

use jiff::Timestamp;
use skillhold_audit::{has_secret, redacted};
use skillhold_evolve::{
    Actor, ActorRole, Cycle, EventKind, HypothesisReport, ProposedChange, RevisionEntry, Ruling, StepReport,
};
use skillhold_model::text::{clipped, one_line, some_of};
use skillhold_model::{Code, Error, OrLog, Result, SkillName, err};
use skillhold_permit::{PermissionKind, Subject};

use super::catalog::RouterCatalog;
use super::versions::other_version;
use crate::context::{Context, TEAM};
use crate::router::Router;
use crate::usage::{LOCAL, local, loop_scope};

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

/// With nobody at a terminal, there is no telling a person's script from an agent.
pub(super) fn deciding_actor(cx: &Context<'_>, agent: Option<&str>) -> Actor {
    let user = cx.ui.person().or(cx.settings.environment.text(skillhold_os::environment::USER));
    match cx.ui.is_interactive() && agent.is_none() {
        true => Actor::new(ActorRole::Human, user.unwrap_or(LOCAL)),
        false => local(agent),
    }
}

pub(super) const HOLDS_SECRET: &str = "it seems to hold a secret";

/// A revision is shared with a team, so it takes no secret.
pub(super) fn secret_refused(text: &str) -> Error {
    err!(Usage, "“{}” cannot be taught, since {HOLDS_SECRET}", clipped(&one_line(&redacted(text)), 120))
        .hint("leave out or reword what is shown as `…`")
}

pub(super) fn open_cycle(router: &mut Router<'_>) -> Result<Cycle> {
    router.flush();
    router.refresh()?;
    check_catalog(router)?;
    router.usage.cycle(router.policy())
}

/// Saves the history. The vectors that it calls for come first, so that no server is left waiting for them.
pub(super) fn save_cycle(router: &mut Router<'_>, cycle: &mut Cycle) -> Result<()> {
    if router.usage.is_durable() {
        let tried = cycle.history.serving.trial.as_ref().map(|trial| cycle.revision(&trial.treatment)).transpose()?;
        let texts = tried.iter().chain([&cycle.current]).flat_map(|revision| revision.entries.texts());
        router.memory.keep(&router.models, texts).or_log();
    }
    cycle.save()
}

pub fn propose(cx: &Context<'_>, propose: ProposeOptions) -> Result<HypothesisReport> {
    let router = &mut Router::new(cx)?;
    let mut cycle = open_cycle(router)?;
    let ProposeOptions { mut proposal, version, resets, agent } = propose;
    if let Some((_, text)) =
        proposal.diff.added.iter().filter_map(RevisionEntry::lesson).find(|(_, text)| has_secret(text))
    {
        return Err(secret_refused(text));
    }
    let owner = router.cx.in_scope(loop_scope(router.cx));
    if let Some((name, source)) = version {
        proposal.diff.added.push(other_version(&owner, &name, source.as_deref())?);
    }
    let is_reset = |entry: &RevisionEntry| entry.skills().first().is_some_and(|skill| resets.contains(skill));
    proposal.diff.removed.extend(cycle.current.entries.only(is_reset).0);
    let proposer = deciding_actor(router.cx, agent.as_deref());
    let catalog = &mut RouterCatalog::of(router);
    let id = cycle.propose(proposal, proposer, None, &cycle.observe(catalog)?, catalog)?;
    save_cycle(router, &mut cycle)?;
    cycle.report(&id)
}

/// Advances the loop once. With `decides` false, the daimon only proposes.
pub fn step(cx: &Context<'_>, decides: bool) -> Result<StepReport> {
    step_with(&mut Router::new(cx)?, decides, false)
}

pub(super) fn step_with(router: &mut Router<'_>, decides: bool, lexical: bool) -> Result<StepReport> {
    let mut cycle = open_cycle(router)?;
    let stepped = cycle.step(&mut RouterCatalog { router, lexical }, decides)?;
    let is_promoted =
        stepped.decisions.iter().any(|one| (one.actor.role, one.ruling) == (ActorRole::Policy, Ruling::Promote));
    if is_promoted {
        let gate = router.policy();
        let capability = PermissionKind::PromoteRevision;
        gate.log_one(capability, &Subject::default(), &gate.decide_own(capability))?;
    }
    save_cycle(router, &mut cycle).map(|()| stepped)
}

const LATEST_EVENTS: u64 = 500;

/// Refuses a database whose latest searches have offered no skill that is here. A step would judge its loop by the
/// wrong catalog.
fn check_catalog(router: &Router<'_>) -> Result<()> {
    let Some(database) = router.cx.database()?.filter(|_| !router.cx.settings.profile.owns_team_database) else {
        return Ok(());
    };
    let usage_store = router.usage.usage_store()?;
    let mut offered = BTreeSet::new();
    usage_store.scan(
        TEAM,
        usage_store.last(TEAM)?.saturating_sub(LATEST_EVENTS),
        Timestamp::MIN,
        &mut |_, event| {
            if let EventKind::Find(search) = event.kind {
                offered.extend(search.offered);
            }
        },
    )?;
    if offered.is_empty() || offered.iter().any(|name| router.card_of(name).is_some()) {
        return Ok(());
    }
    let message = format!("the database at {} is another catalog's, with {}", database.shown(), some_of(&offered, 3));
    Err(Error::new(Code::Usage, message).hint("run this in that catalog's folder, or unset SKILLHOLD_DATABASE"))
}
