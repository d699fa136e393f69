//! `evolve step`: as far as the loop can go with no person.

use serde::Serialize;
use skillhold_model::{Code, Result};

use super::{Cycle, Observed};
use crate::guardrail::UNTAUGHT_CHANGE;
use crate::{
    Actor, AdaptationClass, Catalog, Decision, Entry, Experiment, Holding, Hypothesis, HypothesisId, RevisionId, Role,
    Ruling, Status, daimon,
};

/// The handicaps, in hundredths, that are added in turn while untaught skills lose traffic.
const HANDICAPS: [u32; 3] = [10, 25, 50];
/// So many of the daimon's remedies wait for a person at a time, the strongest first.
const MOST_AWAITING: usize = 10;

/// What a step has done.
#[derive(Debug, Clone, Serialize)]
pub struct Stepped {
    pub events: usize,
    /// The distinct requests that a replay can use.
    pub requests: usize,
    pub pressures: usize,
    /// Those that were proposed, replayed or decided on, and their newest experiments.
    pub hypotheses: Vec<Hypothesis>,
    pub experiments: Vec<Experiment>,
    pub decisions: Vec<Decision>,
    /// Those that have passed, and wait for a person.
    pub awaiting: Vec<HypothesisId>,
    pub revision: RevisionId,
}

impl Cycle<'_> {
    /// With `decides` false it only proposes and replays.
    pub fn step(&mut self, catalog: &mut dyn Catalog, decides: bool) -> Result<Stepped> {
        let before = self.history.clone();
        self.watch(&mut None)?;
        let observed = self.observe(catalog)?;
        self.learn(&observed, catalog)?;
        for id in self.ids(|_| true) {
            self.needs_replay(&id)?.then(|| self.replay(&id, &observed, catalog)).transpose()?;
        }
        decides.then(|| self.follow_policy()).transpose()?;
        self.remedy(&observed, catalog)?;

        let state = |history: &crate::History, id: &HypothesisId| {
            let (status, last) = (history.hypothesis(id).ok()?.status, history.experiments_of(id).next_back()?);
            Some((status, last.reason.clone(), last.cohorts[1].revision.clone()))
        };
        let has_moved =
            |one: &&Hypothesis| one.status == Status::Live || state(&before, &one.id) != state(&self.history, &one.id);
        let hypotheses = Vec::from_iter(self.history.hypotheses.iter().filter(has_moved).cloned());
        Ok(Stepped {
            events: observed.episodes.events,
            requests: observed.cases.len(),
            pressures: observed.pressures.len(),
            experiments: hypotheses
                .iter()
                .filter_map(|one| self.history.experiments_of(&one.id).next_back().cloned())
                .collect(),
            hypotheses,
            decisions: self.history.decisions.iter().skip(before.decisions.len()).cloned().collect(),
            awaiting: self.ids(|one| matches!(one.status, Status::Passed | Status::Won)),
            revision: self.current.id.clone(),
        })
    }

    fn ids(&self, is_wanted: impl Fn(&Hypothesis) -> bool) -> Vec<HypothesisId> {
        self.history.hypotheses.iter().filter(|one| is_wanted(one)).map(|one| one.id.clone()).collect()
    }

    /// The daimon has one open hypothesis on intents, which it renews as requests come in.
    fn learn(&mut self, observed: &Observed, catalog: &mut dyn Catalog) -> Result<()> {
        let own = self.ids(Hypothesis::is_learning);
        let is_refusal = |decision: &&Decision| {
            own.contains(&decision.hypothesis) && !matches!(decision.ruling, Ruling::Start | Ruling::Promote)
        };
        let refused = self.history.decisions.iter().rfind(is_refusal).map(|decision| decision.at);
        let open = self.history.hypotheses.iter().find(|one| one.is_learning() && one.status.is_open()).cloned();
        let Some(proposal) = daimon::intents(observed, &self.current.entries, refused, catalog, &self.rules) else {
            return Ok(());
        };
        let digest = proposal.diff.digest();
        if open
            .as_ref()
            .is_some_and(|open| matches!(open.status, Status::Live | Status::Won) || open.change_sha256 == digest)
        {
            return Ok(());
        }
        let daimon = || Actor::new(Role::Daimon, "daimon");
        let id = self.propose(proposal.clone(), daimon(), open.map(|open| open.id), observed, catalog)?;
        for more in HANDICAPS {
            let checked = self.history.experiments_of(&id).flat_map(|replay| &replay.guardrails);
            if !checked
                .filter(|one| one.verdict == Holding::Breached)
                .any(|one| one.guardrail.metric == UNTAUGHT_CHANGE)
            {
                break;
            }
            let mut gentler = proposal.clone();
            gentler.diff.added.push(Entry::Handicap { hundredths: self.current.entries.handicap() + more });
            self.propose(gentler, daimon(), Some(id.clone()), observed, catalog)?;
        }
        self.history.hypotheses.iter_mut().filter(|one| one.id == id).for_each(|one| one.change_sha256 = digest);
        Ok(())
    }

    fn remedy(&mut self, observed: &Observed, catalog: &mut dyn Catalog) -> Result<()> {
        let (uses, mut pressures) = (observed.episodes.uses(), Vec::from_iter(&observed.pressures));
        pressures.sort_by_key(|pressure| std::cmp::Reverse(pressure.requests));
        for pressure in pressures {
            let is_awaiting =
                |one: &Hypothesis| one.proposer.role == Role::Daimon && !one.is_learning() && one.status.is_open();
            if self.ids(is_awaiting).len() >= MOST_AWAITING {
                break;
            }
            let Some(proposal) = daimon::remedy(pressure, &uses, catalog) else { continue };
            let digest = proposal.diff.digest();
            if self.ids(|one| one.change_sha256 == digest).is_empty() {
                match self.propose(proposal, Actor::new(Role::Daimon, "daimon"), None, observed, catalog) {
                    // The skill has gone since, or the remedy is in force.
                    Err(error) if matches!(error.code, Code::Usage | Code::NotFound) => {}
                    outcome => drop(outcome?),
                }
            }
        }
        Ok(())
    }

    /// One decision at most, since each changes what the next must be judged against.
    fn follow_policy(&mut self) -> Result<()> {
        let is_due = |one: &&Hypothesis| {
            one.adaptation_class == AdaptationClass::Presentation && matches!(one.status, Status::Passed | Status::Won)
        };
        let due = self.history.hypotheses.iter().filter(is_due).max_by_key(|one| one.status == Status::Won);
        let Some(Hypothesis { id, status, .. }) = due.filter(|_| self.history.serving.trial.is_none()).cloned() else {
            return Ok(());
        };
        let (ruling, rule) = match self.rules.promoter.clone() {
            _ if status == Status::Passed && self.rules.goes_live => (Ruling::Start, "evolve.live".to_owned()),
            Some(rule) => (Ruling::Promote, rule),
            None => return Ok(()),
        };
        self.decide(&id, ruling, Actor::new(Role::Policy, &rule), None, false).map(drop)
    }
}
