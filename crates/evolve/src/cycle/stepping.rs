//! `evolve step`: as far as the loop can go with no person.

use serde::Serialize;
use skillhold_model::{Code, Result};

use super::Cycle;
use crate::{
    Actor, ActorRole, AdaptationClass, Experiment, GuardrailVerdict, Hypothesis, HypothesisDecision, HypothesisId,
    HypothesisStatus, LearningHistory, Metric, Observed, RevisionEntry, RevisionId, Ruling, SkillCatalog, proposer,
};

/// The handicaps, in hundredths, that are added in turn while untaught skills lose traffic.
pub(super) const HANDICAPS: [u32; 3] = [10, 25, 50];
/// So many of the proposer's fixes wait for a person at a time, the strongest first.
const MOST_AWAITING: usize = 10;

/// What a step has done.
#[derive(Debug, Clone, Serialize)]
pub struct StepReport {
    pub events: usize,
    /// The distinct requests that a replay can use.
    pub requests: usize,
    pub pressures: usize,
    /// Those that were proposed, replayed or decided on, and their newest experiments.
    pub hypotheses: Vec<Hypothesis>,
    pub experiments: Vec<Experiment>,
    pub decisions: Vec<HypothesisDecision>,
    /// Those that have passed, and wait for a person.
    pub awaiting: Vec<HypothesisId>,
    pub revision: RevisionId,
}

fn proposer() -> Actor {
    Actor::new(ActorRole::Daimon, "daimon")
}

impl Cycle {
    /// With `decides` false it only proposes and replays.
    pub fn step(&mut self, catalog: &mut dyn SkillCatalog, decides: bool) -> Result<StepReport> {
        let before = self.history.clone();
        self.watch(&mut None)?;
        let observed = self.observe(catalog)?;
        self.learn(&observed, catalog)?;
        for id in self.ids(|_| true) {
            if self.needs_replay(&id)? {
                self.replay(&id, &observed, catalog)?;
            }
        }
        if decides {
            self.follow_policy()?;
        }
        self.fix(&observed, catalog)?;

        let state = |history: &LearningHistory, id: &HypothesisId| {
            let status = history.hypothesis(id).ok()?.status;
            let last = history.last_experiment(id)?;
            Some((status, last.reason.clone(), last.cohorts[1].revision.clone()))
        };
        let has_moved = |one: &&Hypothesis| {
            one.status == HypothesisStatus::Live || state(&before, &one.id) != state(&self.history, &one.id)
        };
        let hypotheses = Vec::from_iter(self.history.hypotheses.iter().filter(has_moved).cloned());
        Ok(StepReport {
            events: observed.episodes.events,
            requests: observed.cases.len(),
            pressures: observed.pressures.len(),
            experiments: hypotheses.iter().filter_map(|one| self.history.last_experiment(&one.id).cloned()).collect(),
            hypotheses,
            decisions: self.history.decisions.iter().skip(before.decisions.len()).cloned().collect(),
            awaiting: self.ids(|one| one.status.has_passed()),
            revision: self.current.id.clone(),
        })
    }

    fn ids(&self, is_wanted: impl Fn(&Hypothesis) -> bool) -> Vec<HypothesisId> {
        self.history.hypotheses.iter().filter(|one| is_wanted(one)).map(|one| one.id.clone()).collect()
    }

    /// The proposer has one open hypothesis on intents, which it renews as requests come in.
    fn learn(&mut self, observed: &Observed, catalog: &mut dyn SkillCatalog) -> Result<()> {
        let own = self.ids(Hypothesis::is_learning);
        let is_refusal = |decision: &&HypothesisDecision| {
            own.contains(&decision.hypothesis) && !matches!(decision.ruling, Ruling::Start | Ruling::Promote)
        };
        let refused = self.history.decisions.iter().rfind(is_refusal).map(|decision| decision.at);
        let open = self.history.hypotheses.iter().find(|one| one.is_learning() && one.status.is_open()).cloned();
        let Some(proposal) = proposer::intents(observed, &self.current.entries, refused, catalog, &self.rules) else {
            return Ok(());
        };
        let digest = proposal.diff.digest();
        let stays = |open: &Hypothesis| {
            matches!(open.status, HypothesisStatus::Live | HypothesisStatus::Won) || open.change_sha256 == digest
        };
        if open.as_ref().is_some_and(stays) {
            return Ok(());
        }
        let id = self.propose(proposal.clone(), proposer(), open.map(|open| open.id), observed, catalog)?;
        for more in HANDICAPS {
            if !self.moves_untaught_requests(&id) {
                break;
            }
            let mut gentler = proposal.clone();
            gentler.diff.added.push(RevisionEntry::Handicap { hundredths: self.current.entries.handicap() + more });
            self.propose(gentler, proposer(), Some(id.clone()), observed, catalog)?;
        }
        if let Some(hypothesis) = self.history.hypothesis_mut(&id) {
            hypothesis.change_sha256 = digest;
        }
        Ok(())
    }

    fn moves_untaught_requests(&self, id: &HypothesisId) -> bool {
        let mut checked = self.history.experiments_of(id).flat_map(|replay| &replay.guardrails);
        checked.any(|one| one.guardrail.metric == Metric::UntaughtChange && one.verdict == GuardrailVerdict::Breached)
    }

    fn fix(&mut self, observed: &Observed, catalog: &mut dyn SkillCatalog) -> Result<()> {
        let uses = observed.episodes.uses();
        let mut pressures = Vec::from_iter(&observed.pressures);
        pressures.sort_by_key(|pressure| std::cmp::Reverse(pressure.requests));
        for pressure in pressures {
            let is_awaiting =
                |one: &Hypothesis| one.proposer.role == ActorRole::Daimon && !one.is_learning() && one.status.is_open();
            if self.ids(is_awaiting).len() >= MOST_AWAITING {
                break;
            }
            let Some(proposal) = proposer::fix(pressure, &uses, catalog) else { continue };
            let digest = proposal.diff.digest();
            if self.ids(|one| one.change_sha256 == digest).is_empty() {
                match self.propose(proposal, proposer(), None, observed, catalog) {
                    // The skill has gone since, or the fix is in force.
                    Err(error) if matches!(error.code, Code::Usage | Code::NotFound) => {}
                    outcome => drop(outcome?),
                }
            }
        }
        Ok(())
    }

    /// One decision at most, since each changes what the next must be judged against.
    fn follow_policy(&mut self) -> Result<()> {
        let is_due =
            |one: &&Hypothesis| one.adaptation_class == AdaptationClass::Presentation && one.status.has_passed();
        let due = self.history.hypotheses.iter().filter(is_due).max_by_key(|one| one.status == HypothesisStatus::Won);
        let Some(Hypothesis { id, status, .. }) = due.filter(|_| self.history.serving.trial.is_none()).cloned() else {
            return Ok(());
        };
        let (ruling, rule) = match self.rules.promoter.clone() {
            _ if status == HypothesisStatus::Passed && self.rules.goes_live => {
                (Ruling::Start, "evolve.live".to_owned())
            }
            Some(rule) => (Ruling::Promote, rule),
            None => return Ok(()),
        };
        self.decide(&id, ruling, Actor::new(ActorRole::Policy, &rule), None, false).map(drop)
    }
}
