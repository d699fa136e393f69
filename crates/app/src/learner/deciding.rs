//! `evolve start`, `decide` and `undo`.

use serde::Serialize;
use skillhold_evolve::{
    Actor, ActorRole, Cycle, HypothesisDecision, HypothesisId, HypothesisReport, HypothesisStatus, RevisionDiff,
    RevisionEntry, Ruling,
};
use skillhold_model::{Code, Error, OrLog, Result, err};

use super::catalog::RouterCatalog;
use super::proposing::{deciding_actor, open_cycle, save_cycle};
use super::versions::apply_entry;
use crate::context::{Approval, Context, REVISION};
use crate::installer::{PlanOutcome, PlanReport};
use crate::router::Router;
use crate::usage::loop_scope;

#[derive(Debug)]
pub struct DecideOptions {
    /// With none, the latest promotion that stands.
    pub hypothesis: Option<HypothesisId>,
    pub ruling: Ruling,
    pub reason: Option<String>,
    /// Overrule a replay or a guardrail.
    pub force: bool,
    pub agent: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct DecisionReport {
    pub decision: HypothesisDecision,
    /// The plans that it took, for a change to what is installed.
    pub plans: Vec<PlanReport>,
}

pub fn decide(cx: &Context<'_>, decide: &DecideOptions) -> Result<DecisionReport> {
    let router = &mut Router::new(cx)?;
    let mut cycle = open_cycle(router)?;
    let &DecideOptions { ruling, force, .. } = decide;
    let latest = cycle.history.promotions().rfind(|one| one.status == HypothesisStatus::Promoted).map(|one| &one.id);
    let id = decide.hypothesis.as_ref().or(latest).cloned();
    let id = id.ok_or_else(|| err!(NotFound, "there is no promotion to undo"))?;
    let actor = deciding_actor(cx, decide.agent.as_deref());
    let approves = matches!(ruling, Ruling::Start | Ruling::Promote);
    // What is judged is the change to the revision in force now, by the outcomes up to now.
    let mut has_news = cycle.watch(&mut None)?;
    if approves && cycle.needs_replay(&id)? {
        let catalog = &mut RouterCatalog::of(router);
        cycle.replay(&id, &cycle.observe(catalog)?, catalog)?;
        has_news = true;
    }
    if has_news {
        save_cycle(router, &mut cycle)?;
    }
    cycle.admit(&id, ruling, &actor, force)?;
    let change = match ruling {
        Ruling::Undo => cycle.undoing(&id)?,
        Ruling::Start | Ruling::Promote => cycle.change(&id)?,
        Ruling::Reject | Ruling::RollBack => RevisionDiff::default(),
    };
    admit_for_team(cx, &id, ruling, &change)?;
    if approves && actor.role == ActorRole::Human {
        ask_approval(router, &cycle.report(&id)?, ruling)?;
    }

    // A question, a plan and the model all take time, in which a server may move the loop on.
    let reopen = |router: &mut Router<'_>| reopen_cycle(router, &cycle, &id, decide, &actor);
    reopen(router)?;
    let plans = apply_change(router, &change, ruling)?;
    router.embed_texts(&Vec::from_iter(change.added.iter().filter_map(|entry| Some(entry.lesson()?.1)))).or_log();
    let decision = reopen(router).and_then(|mut cycle| {
        let decision = cycle.decide(&id, ruling, actor.clone(), decide.reason.as_deref(), force)?;
        save_cycle(router, &mut cycle).map(|()| decision)
    });
    let decision = decision.map_err(|error| match plans.iter().any(|plan| plan.outcome == PlanOutcome::Applied) {
        true => error.hint("its plan was applied; `skillhold undo` takes that back"),
        false => error,
    })?;
    if ruling == Ruling::Undo {
        warn_of_remains(router, &id, &change);
    }
    Ok(DecisionReport { decision, plans })
}

fn ask_approval(router: &Router<'_>, report: &HypothesisReport, ruling: Ruling) -> Result<()> {
    let ui = router.cx.ui;
    let id = &report.hypothesis.id;
    ui.present_hypothesis(report);
    let question = match ruling {
        Ruling::Start => format!("Try {id} on half of the requests?"),
        _ => format!("Promote {id}?"),
    };
    if ui.confirm(&question)? { Ok(()) } else { Err(err!(Declined, "nothing was decided: you said no")) }
}

/// What is installed is each replica's own, and changes only with the lock that all are deployed from.
pub(super) fn admit_for_team(cx: &Context<'_>, id: &HypothesisId, ruling: Ruling, change: &RevisionDiff) -> Result<()> {
    let settings = &cx.settings;
    if !change.entries().any(RevisionEntry::takes_a_plan) {
        return Ok(());
    }
    if ruling == Ruling::Start && settings.database.is_some() {
        let message = format!("{id} cannot be tried live: the replicas do not have its version");
        return Err(Error::new(Code::Denied, message).hint("promote it, and undo that if it does not help"));
    } else if ruling != Ruling::Start && !settings.profile.may_install {
        let hint = "decide it with `skillhold evolve` in a checkout, and deploy the lock that this gives";
        return Err(err!(Denied, "{id} changes what is installed, and a server's catalog is locked").hint(hint));
    }
    Ok(())
}

/// The loop as it is now, if the decision is still the one that was `seen`.
fn reopen_cycle(
    router: &mut Router<'_>,
    seen: &Cycle,
    id: &HypothesisId,
    decide: &DecideOptions,
    actor: &Actor,
) -> Result<Cycle> {
    let mut cycle = open_cycle(router)?;
    let revisions =
        |cycle: &Cycle| cycle.history.hypothesis(id).map(|one| (one.revision.clone(), cycle.current.id.clone()));
    if revisions(&cycle)? != revisions(seen)? {
        let error = err!(StalePlan, "nothing was decided: {id} is no longer as you saw it");
        return Err(error.hint("look at it again"));
    }
    cycle.watch(&mut None)?;
    cycle.admit(id, decide.ruling, actor, decide.force).map(|()| cycle)
}

/// Makes the part of `change` that is about what is installed.
fn apply_change(router: &Router<'_>, change: &RevisionDiff, ruling: Ruling) -> Result<Vec<PlanReport>> {
    let owner = router.cx.in_scope(loop_scope(router.cx));
    let mut plans = Vec::new();
    let approval = if router.cx.settings.yes { Approval::Yes } else { Approval::Ask };
    let entries = match ruling {
        Ruling::Promote => &change.added,
        Ruling::Undo => &change.removed,
        _ => return Ok(plans),
    };
    for entry in entries {
        let Some(report) = apply_entry(&owner, entry, ruling == Ruling::Promote, approval)? else { continue };
        let fault = report.error.as_ref().or(report.plan.problems.first().map(|problem| &problem.error));
        if let Some(fault) = fault
            && !matches!(report.outcome, PlanOutcome::Applied | PlanOutcome::NothingToDo)
        {
            return Err(fault.clone());
        }
        plans.push(report);
    }
    Ok(plans)
}

fn warn_of_remains(router: &Router<'_>, id: &HypothesisId, undone: &RevisionDiff) {
    let committed = router.usage.committed_revision(&loop_scope(router.cx)).ok().flatten();
    if undone.is_empty() {
        router.cx.ui.notice(&format!("nothing of {id} was in force any more, so the revision stays"));
    } else if committed.is_some_and(|file| undone.removed.iter().any(|entry| file.entries.0.contains(entry))) {
        let notice = format!("{REVISION} still has {id}; `skillhold evolve commit` takes it out for others");
        router.cx.ui.notice(&notice);
    }
}
