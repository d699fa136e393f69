//! `evolve start`, `decide` and `undo`.

use serde::Serialize;
use skillhold_evolve::{Decision, HypothesisId, Role, Ruling, Status};
use skillhold_model::{Code, Error, Result};

use super::Dossier;
use crate::{Approval, Report, Router, Verdict};

#[derive(Debug)]
pub struct Decide {
    /// With none, the latest promotion that stands.
    pub hypothesis: Option<HypothesisId>,
    pub ruling: Ruling,
    pub reason: Option<String>,
    /// Overrule a replay or a guardrail.
    pub force: bool,
    pub agent: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Decided {
    pub decision: Decision,
    /// The plans that it took, for a change to what is installed.
    pub plans: Vec<Report>,
}

impl Router<'_> {
    pub fn decide(&mut self, decide: &Decide) -> Result<Decided> {
        let (app, mut cycle, &Decide { ruling, force, .. }) = (self.app, self.cycle()?, decide);
        let stands = |id: &&HypothesisId| cycle.history.hypothesis(id).is_ok_and(|one| one.status == Status::Promoted);
        let latest = cycle.history.decisions.iter().map(|decision| &decision.hypothesis).rfind(stands);
        let id = decide
            .hypothesis
            .as_ref()
            .or(latest)
            .cloned()
            .ok_or_else(|| Error::new(Code::NotFound, "there is no promotion to undo"))?;
        let (actor, approves) =
            (app.caller(decide.agent.as_deref()), matches!(ruling, Ruling::Start | Ruling::Promote));
        // What is judged is the change to the revision in force now, by the outcomes up to now.
        let mut has_news = cycle.watch(&mut None)?;
        if approves && cycle.needs_replay(&id)? {
            let catalog = &mut self.shelves();
            cycle.replay(&id, &cycle.observe(catalog)?, catalog)?;
            has_news = true;
        }
        has_news.then(|| self.save(&mut cycle)).transpose()?;
        cycle.admit(&id, ruling, &actor, force)?;
        let dossier = Dossier::of(&cycle, &id)?;
        if approves && actor.role == Role::Human {
            app.ui.present_hypothesis(&dossier);
            let question = if ruling == Ruling::Start {
                format!("Try {id} on half of the requests?")
            } else {
                format!("Promote {id}?")
            };
            if !app.ui.confirm(&question)? {
                return Err(Error::new(Code::Declined, "nothing was decided: you said no"));
            }
        }

        let (owner, mut plans) = (app.in_loop_scope(app.ui, false), Vec::new());
        let approval = if app.settings.yes { Approval::Yes } else { Approval::Ask };
        let entries = dossier
            .diff
            .iter()
            .flat_map(|diff| &diff.added)
            .filter(|_| matches!(ruling, Ruling::Promote | Ruling::Undo));
        for entry in entries {
            let Some(report) = owner.carry(entry, ruling == Ruling::Promote, approval)? else { continue };
            let fault = report.error.as_ref().or(report.plan.problems.first().map(|problem| &problem.error));
            fault
                .filter(|_| !matches!(report.outcome, Verdict::Applied | Verdict::NothingToDo))
                .cloned()
                .map_or(Ok(()), Err)?;
            plans.push(report);
        }
        let decision = cycle.decide(&id, ruling, actor, decide.reason.as_deref(), force)?;
        let texts = Vec::from_iter(
            dossier.diff.iter().flat_map(|diff| diff.entries()).filter_map(|entry| Some(entry.lesson()?.1)),
        );
        (ruling != Ruling::Reject).then(|| self.memorise(&texts).ok());
        self.save(&mut cycle).map(|()| Decided { decision, plans })
    }
}
