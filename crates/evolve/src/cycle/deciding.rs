//! Decisions, and who may make each.

use skillhold_model::json::word;
use skillhold_model::{Code, Error, Result, err};

use super::Cycle;
use crate::vocabulary::DecisionId;
use crate::{
    Actor, ActorRole, AdaptationClass, Experiment, ExperimentStatus, Hypothesis, HypothesisDecision, HypothesisId,
    HypothesisStatus, Metric, MetricValue, Revision, RevisionEntry, Ruling, Trial,
};

const MOST_PRESSURES_CITED: usize = 20;

fn unfit(message: String) -> Error {
    Error::new(Code::Usage, message)
}

fn admit_status(Hypothesis { id, status, .. }: &Hypothesis, ruling: Ruling) -> Result<()> {
    let is_possible = match ruling {
        Ruling::Undo => *status == HypothesisStatus::Promoted,
        Ruling::Start => status.is_open() && !matches!(status, HypothesisStatus::Live | HypothesisStatus::Won),
        _ => status.is_open(),
    };
    if is_possible {
        return Ok(());
    }
    let hint = (*status == HypothesisStatus::Promoted).then(|| format!("`skillhold evolve undo {id}` takes it back"));
    Err(Error { hint, ..unfit(format!("{id} is {}, so that cannot be done", word(status).replace('_', " "))) })
}

impl Cycle {
    /// Refuses what `actor` may not rule, or what the hypothesis is not ready for. `force` lets a person overrule a
    /// gate.
    pub fn admit(&self, id: &HypothesisId, ruling: Ruling, actor: &Actor, force: bool) -> Result<()> {
        let hypothesis = self.history.hypothesis(id)?;
        admit_status(hypothesis, ruling)?;
        if !self.may_rule(hypothesis, ruling, actor.role, force) {
            let error = err!(Denied, "only a person can {} {id}", word(ruling));
            return Err(error.hint("run the command yourself, at a terminal; `--yes` is not consent"));
        }
        match ruling {
            Ruling::Undo => self.admit_undo(id),
            Ruling::Reject | Ruling::RollBack => Ok(()),
            Ruling::Start | Ruling::Promote => self.admit_approval(hypothesis, ruling, actor.role, force),
        }
    }

    fn may_rule(&self, hypothesis: &Hypothesis, ruling: Ruling, role: ActorRole, force: bool) -> bool {
        let is_presentation = hypothesis.adaptation_class == AdaptationClass::Presentation;
        match (ruling, role) {
            (_, ActorRole::Daimon) => false,
            (Ruling::Reject | Ruling::RollBack | Ruling::Undo, _) | (_, ActorRole::Human) => true,
            (Ruling::Promote, ActorRole::Policy) => is_presentation && self.rules.promoter.is_some() && !force,
            (Ruling::Start, ActorRole::Policy | ActorRole::Consumer) => is_presentation && !force,
            _ => false,
        }
    }

    pub fn require_no_trial(&self) -> Result<()> {
        let Some(Trial { experiment, .. }) = &self.history.serving.trial else { return Ok(()) };
        let error = unfit(format!("{experiment} is running, and would no longer compare like with like"));
        Err(error.hint("wait for it, or decide on its hypothesis first"))
    }

    /// The gates before a trial or a promotion.
    fn admit_approval(&self, hypothesis: &Hypothesis, ruling: Ruling, role: ActorRole, force: bool) -> Result<()> {
        let Hypothesis { id, status, .. } = hypothesis;
        let change = self.change(&hypothesis.id)?;
        if change.is_empty() {
            return Err(unfit(format!("{id} changes nothing in the revision in force")).hint("reject it"));
        }
        if *status != HypothesisStatus::Live {
            self.require_no_trial()?;
        }
        let is_narrow =
            |last: &&Experiment| last.metrics.get(&Metric::WidensPermission) == Some(&MetricValue::Flag(false));
        let Some(last) = self.history.last_experiment(id).filter(is_narrow) else {
            let error = err!(Denied, "{id} would widen a permission, or cannot be shown not to");
            return Err(error.hint("install that version yourself, with `skillhold update` or `add`"));
        };
        let is_ready = status.has_passed() || (*status == HypothesisStatus::Live && role == ActorRole::Human);
        if !is_ready && !force {
            let error = err!(NotPassed, "{id} has not passed: {}", last.reason);
            return Err(error.hint("a person can overrule that with `--force` and a `--reason`"));
        }
        if ruling == Ruling::Start && change.entries().any(RevisionEntry::is_same_for_all) {
            let why = "a host's folder, a script and an author are the same for all";
            let error = unfit(format!("{id} cannot be tried on half of the requests: {why}"));
            return Err(error.hint("promote it, and undo that if it does not help"));
        }
        Ok(())
    }

    pub fn decide(
        &mut self,
        id: &HypothesisId,
        ruling: Ruling,
        actor: Actor,
        reason: Option<&str>,
        force: bool,
    ) -> Result<HypothesisDecision> {
        self.admit(id, ruling, &actor, force)?;
        self.enact(id, ruling, actor, reason, force)
    }

    /// Makes and records a decision that has been admitted.
    pub(super) fn enact(
        &mut self,
        id: &HypothesisId,
        ruling: Ruling,
        actor: Actor,
        reason: Option<&str>,
        force: bool,
    ) -> Result<HypothesisDecision> {
        let hypothesis = self.history.hypothesis(id)?.clone();
        let mut evidence = Vec::from_iter(self.history.experiments_of(id).map(|one| format!("experiment:{}", one.id)));
        let cited = hypothesis.pressures.iter().take(MOST_PRESSURES_CITED);
        evidence.extend(cited.map(|pressure| format!("pressure:{pressure}")));
        let last = self.history.last_experiment(id).filter(|_| !matches!(ruling, Ruling::Reject | Ruling::Undo));
        let reason = reason.or(last.map(|last| last.reason.as_str())).unwrap_or("no reason was given");
        let reason = if force { format!("{reason} (the gates were overruled)") } else { reason.to_owned() };
        if hypothesis.status == HypothesisStatus::Live {
            self.end_trial(ExperimentStatus::Stopped, "a decision was made first");
        }
        let status = match ruling {
            Ruling::Start => self.start_trial(id).map(|()| HypothesisStatus::Live)?,
            Ruling::Promote => {
                self.serve(self.revision(&hypothesis.revision)?);
                HypothesisStatus::Promoted
            }
            Ruling::Undo => self.take_back(id).map(|()| HypothesisStatus::Undone)?,
            Ruling::Reject => HypothesisStatus::Rejected,
            Ruling::RollBack => HypothesisStatus::RolledBack,
        };
        self.history.mark(id, status);
        tracing::debug!(hypothesis = %id, ?ruling, revision = %self.current.id, "decided");
        let decision = HypothesisDecision {
            stamp: self.rules.stamp.clone(),
            id: DecisionId::new(self.history.next("decision")),
            at: self.now,
            actor,
            ruling,
            hypothesis: id.clone(),
            revision: self.current.id.clone(),
            artifact: format!("revision:{}", self.current.digest),
            evidence,
            reason,
        };
        self.history.decisions.push(decision.clone());
        Ok(decision)
    }

    fn serve(&mut self, revision: Revision) {
        let serving = &mut self.history.serving;
        let is_on_file =
            self.committed.as_ref().is_some_and(|id| *id == self.current.id || serving.over != self.committed);
        if is_on_file && serving.promoted != self.committed {
            serving.inherited.clone_from(&self.committed);
        }
        serving.promoted = Some(revision.id.clone());
        serving.over = self.committed.clone();
        // Its stored copy may expire before this turn is saved.
        self.drafts.insert(revision.id.clone(), revision.clone());
        self.current = revision;
    }

    fn take_back(&mut self, id: &HypothesisId) -> Result<()> {
        if let Some(revision) = self.without(id)? {
            self.serve(revision);
            self.end_trial(ExperimentStatus::Stopped, "its control is no longer in force");
        }
        Ok(())
    }
}
