//! From a proposal to a hypothesis, and its replay.

use std::collections::BTreeSet;

use skillhold_model::text::{count, one_line};
use skillhold_model::{Code, Error, Result};

use super::{Cycle, Observed};
use crate::guardrail::{ANSWER_CHANGE, CONTEXT_CHANGE, Metrics, SUCCESS_CHANGE, SUCCESS_RATE, UNTAUGHT_CHANGE, WIDENS};
use crate::replay::{LEAST_CASES, Replay};
use crate::sequential::is_beyond_chance;
use crate::vocabulary::{Cost, Direction, Merit};
use crate::{
    Actor, AdaptationClass, Catalog, Cohort, Complexity, Diff, Entry, Expected, Experiment, ExperimentId, Fitness,
    Guardrail, Holding, Hypothesis, HypothesisId, Pressure, PressureClass, PressureId, Reading, Requirement,
    RequirementId, Stage, Standing, Status, Window, complexity,
};

const MOST_TEXT_CHARS: usize = 1024;
/// Another version is proposed for what it does, so its text need only be found about as well.
const VERSION_MAY_LOSE: f64 = 0.02;

#[derive(Debug, Clone, Default)]
pub struct Proposal {
    pub diff: Diff,
    /// With none, those about its skills that such a change can answer.
    pub pressures: Vec<PressureId>,
    pub statement: Option<String>,
    pub expected: Option<Expected>,
    pub guardrails: Vec<Guardrail>,
    /// What its proposer states. What is measured takes its place.
    pub complexity: Complexity,
    pub fitness: Fitness,
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(Code::Usage, message)
}

/// `diff` less the removal of what is about skills that have gone, which no request can notice.
fn noticeable(diff: &Diff, catalog: &dyn Catalog) -> Diff {
    let mut diff = diff.clone();
    diff.removed.retain(|entry| entry.skills().into_iter().all(|skill| catalog.facts(skill).is_some()));
    diff
}

fn default_expectation(diff: &Diff) -> Expected {
    match (diff.class(), diff.changes_ranking()) {
        (AdaptationClass::Implementation, true) => {
            Expected { target: -VERSION_MAY_LOSE, ..Expected::of_success(Direction::Higher) }
        }
        (AdaptationClass::Composition, _) | (_, true) => Expected::of_success(Direction::Higher),
        _ => Expected::of_success(Direction::Unchanged),
    }
}

fn may_answer(change: AdaptationClass, pressure: PressureClass) -> bool {
    match pressure {
        PressureClass::NaturalUsage | PressureClass::OutOfScopeDemand | PressureClass::ProhibitedDemand => false,
        PressureClass::MissingBackendCapability | PressureClass::ImplementationFailure => true,
        _ => !matches!(change, AdaptationClass::Implementation | AdaptationClass::RequirementEscalation),
    }
}

impl Proposal {
    fn cited<'o>(&self, observed: &'o Observed) -> Result<Vec<&'o Pressure>> {
        let is_prohibited = |pressure: &Pressure| pressure.class == PressureClass::ProhibitedDemand;
        if self.pressures.is_empty() {
            let skills = BTreeSet::from_iter(self.diff.entries().flat_map(Entry::skills));
            let is_about = |pressure: &&Pressure| pressure.skills.iter().any(|skill| skills.contains(skill));
            let may_answer = |pressure: &&Pressure| may_answer(self.diff.class(), pressure.class);
            return Ok(observed.pressures.iter().filter(is_about).filter(may_answer).collect());
        }
        let find = |id: &PressureId| match observed.pressures.iter().find(|pressure| pressure.id == *id) {
            None => Err(Error::new(Code::NotFound, format!("there is no pressure {id}"))
                .hint("`skillhold evolve pressures` lists them")),
            Some(pressure) if is_prohibited(pressure) => Err(Error::new(
                Code::Denied,
                format!("{id} is demand that the policy denies, and no adaptation may answer it"),
            )
            .hint("only a change of the policy can")),
            Some(pressure) => Ok(pressure),
        };
        self.pressures.iter().map(find).collect()
    }
}

impl Cycle<'_> {
    fn check(&self, diff: &Diff, catalog: &dyn Catalog) -> Result<()> {
        let layer = self.current.entries.with(diff);
        if layer == self.current.entries {
            return Err(
                refusal("this would change nothing").hint("`skillhold evolve propose --help` lists the changes")
            );
        }
        let merged = |name| layer.0.iter().any(|other| matches!(other, Entry::Merge { skill, .. } if skill == name));
        for entry in &diff.added {
            if let Some(skill) = entry.skills().into_iter().find(|skill| catalog.facts(skill).is_none()) {
                return Err(Error::new(Code::NotFound, format!("the skill `{skill}` is not installed")));
            }
            let fault = match entry {
                Entry::Merge { skill, into: other } | Entry::Companion { skill, with: other } if skill == other => {
                    "it needs two skills"
                }
                Entry::Merge { into, .. } if merged(into) => "that skill is merged into another itself",
                Entry::Alias { name, .. } if catalog.facts(name).is_some() => {
                    "a skill has that name; merge them instead"
                }
                Entry::Place { skill, routed }
                    if catalog.facts(skill).and_then(|facts| facts.routed) != Some(!routed) =>
                {
                    "it is there already, or is not this project's to move"
                }
                Entry::Escalation { need, .. } if need.trim().is_empty() => "it needs some words",
                _ => match entry.lesson() {
                    Some((_, text)) if catalog.words(text).is_empty() => "it has no word to search for",
                    Some((_, text)) if text.chars().count() > MOST_TEXT_CHARS => "it is longer than 1,024 characters",
                    _ => continue,
                },
            };
            return Err(refusal(format!(
                "this cannot be proposed, since {fault}: {}",
                skillhold_model::text::clipped(&entry.to_string(), 120)
            )));
        }
        Ok(())
    }

    /// Makes a hypothesis of `proposal`, and replays it. With `anew`, it takes the place of that hypothesis.
    pub fn propose(
        &mut self,
        proposal: Proposal,
        proposer: Actor,
        anew: Option<HypothesisId>,
        observed: &Observed,
        catalog: &mut dyn Catalog,
    ) -> Result<HypothesisId> {
        self.check(&proposal.diff, catalog)?;
        let cited = proposal.cited(observed)?;
        let Proposal { diff, statement, expected, guardrails, complexity, fitness, .. } = proposal;
        let id = anew.unwrap_or_else(|| HypothesisId::new(self.history.next("hypothesis")));
        let (stamp, pressures) =
            (self.rules.stamp.clone(), Vec::from_iter(cited.iter().map(|pressure| pressure.id.clone())));
        for entry in &diff.added {
            let Entry::Escalation { skill, need } = entry.clone() else { continue };
            let requirement = Requirement {
                stamp: stamp.clone(),
                id: RequirementId::new(self.history.next("requirement")),
                hypothesis: id.clone(),
                skill,
                need,
                pressures: pressures.clone(),
                observations: cited.iter().map(|pressure| pressure.summary.clone()).collect(),
                evidence: cited.iter().flat_map(|pressure| pressure.evidence.clone()).collect(),
                window: Window { end: Some(self.now), ..observed.window },
            };
            self.history.requirements.push(requirement);
        }
        let said = || {
            let first = diff
                .added
                .first()
                .map(Entry::to_string)
                .or(diff.removed.first().map(|entry| format!("no longer: {entry}")));
            let others = diff.entries().count() - 1;
            first.unwrap_or_default()
                + &if others > 0 { format!(", and {}", count(others, "other change")) } else { String::new() }
        };
        let hypothesis = Hypothesis {
            stamp,
            id: id.clone(),
            at: self.now,
            proposer,
            statement: one_line(&statement.unwrap_or_else(said)),
            status: Status::Proposed,
            pressures,
            adaptation_class: diff.class(),
            expected_outcome: expected.unwrap_or_else(|| default_expectation(&noticeable(&diff, catalog))),
            guardrails: Guardrail::standing().chain(guardrails).collect(),
            complexity_delta: complexity,
            stated_fitness: fitness,
            revision: self.draft(&diff).id,
            change_sha256: diff.digest(),
        };
        self.history.hypotheses.retain(|other| other.id != id);
        self.history.hypotheses.push(hypothesis);
        self.replay(&id, observed, catalog).map(|()| id)
    }

    /// Whether the hypothesis has yet to be replayed with enough requests, or under the revision and the guardrails of now.
    pub fn needs_replay(&self, id: &HypothesisId) -> Result<bool> {
        let hypothesis @ Hypothesis { status, .. } = self.history.hypothesis(id)?;
        let is_current = self.history.experiments_of(id).next_back().is_some_and(|last| {
            last.cohorts[0].revision == self.current.id
                && last.guardrails.iter().map(|one| &one.guardrail).eq(&self.guardrails(hypothesis))
        });
        Ok(status.is_open() && *status != Status::Live && (*status == Status::Proposed || !is_current))
    }

    /// Makes its change to the revision in force, and judges that by the recorded requests.
    pub fn replay(&mut self, id: &HypothesisId, observed: &Observed, catalog: &mut dyn Catalog) -> Result<()> {
        let (diff, mut hypothesis) = (self.change(id)?, self.history.hypothesis(id)?.clone());
        let revision = self.draft(&diff);
        let (parent, layer) = (&self.current.entries, &revision.entries);
        hypothesis.revision = revision.id.clone();
        hypothesis.complexity_delta.extend(complexity::delta(parent, layer, catalog));

        let diff = noticeable(&diff, catalog);
        let changes_offers = diff.changes_ranking()
            || diff.entries().any(|entry| matches!(entry, Entry::Companion { .. } | Entry::Alias { .. }));
        let is_replayed = observed.cases.len() >= LEAST_CASES;
        let mut replay =
            if is_replayed { Replay::of(&observed.cases, parent, layer, catalog)? } else { Replay::default() };
        let mut metrics = if is_replayed { replay.metrics() } else { Metrics::new() };
        let unmoved = [SUCCESS_CHANGE, ANSWER_CHANGE, UNTAUGHT_CHANGE].into_iter().filter(|_| !diff.changes_ranking());
        // What cannot move the ranking is known to leave it alone, and answers only for what it does itself.
        for name in unmoved.filter(|name| !(is_replayed && changes_offers && *name == SUCCESS_CHANGE)) {
            metrics.insert(name.into(), Reading::Number(0.0));
        }
        let context = hypothesis.complexity_delta.get(&Cost::CognitiveLoad).copied().unwrap_or_default();
        let widens = diff.added.iter().try_fold(false, |widens, entry| Some(widens || catalog.widens(entry)?));
        metrics.insert(CONTEXT_CHANGE.into(), Reading::Number(context));
        metrics.extend(widens.map(|widens| (WIDENS.into(), Reading::Flag(widens))));
        observed.episodes.all.iter().for_each(|episode| replay.control.add_work(episode));
        // No replay can tell how another version would have fared.
        if diff.class() != AdaptationClass::Implementation {
            replay.treatment.reliability = replay.control.reliability;
        }
        if hypothesis.expected_outcome.metric == SUCCESS_RATE {
            hypothesis.expected_outcome.baseline = replay.control.success.value();
        }

        let guardrails = Vec::from_iter(self.guardrails(&hypothesis).iter().map(|guardrail| guardrail.check(&metrics)));
        let (Replay { wins, losses, .. }, expected) = (&replay, &hypothesis.expected_outcome);
        let needs_gain = hypothesis.adaptation_class == AdaptationClass::Presentation && !diff.is_empty();
        let tally = format!("of {}, it wins {wins} and loses {losses}", count(observed.cases.len(), "request"));
        let open = guardrails.iter().filter(|one| one.verdict != Holding::Passed);
        let (status, reason) = match open.min_by_key(|one| one.verdict == Holding::Missing) {
            _ if parent == layer => (Standing::Failed, "the revision in force has this change already".into()),
            Some(open) if open.verdict == Holding::Missing && !is_replayed => (
                Standing::Insufficient,
                format!(
                    "a replay needs {LEAST_CASES} distinct requests with their text and outcome, and there are {}",
                    observed.cases.len()
                ),
            ),
            Some(open) => (Standing::Failed, open.words()),
            None if !expected.is_met(&metrics) => {
                (Standing::Failed, format!("it was to give a {expected}, and {tally}"))
            }
            None if needs_gain && !is_beyond_chance(*wins, *losses) => {
                (Standing::Failed, format!("{tally}, which may be chance"))
            }
            None if needs_gain && replay.winners.len() < self.rules.least_consumers => {
                (Standing::Failed, "too few consumers gain by it".into())
            }
            None if changes_offers && is_replayed => (Standing::Passed, tally),
            None => (Standing::Passed, "it leaves the ranking as it is".into()),
        };
        let requests = replay.control.success.count;
        let mut cohorts = [
            replay.control.arm(Cohort::Control, &self.current, requests),
            replay.treatment.arm(Cohort::Treatment, &revision, requests),
        ];
        add_stated(&mut cohorts[1].fitness, &hypothesis.stated_fitness);
        hypothesis.status = match status {
            Standing::Passed => Status::Passed,
            Standing::Failed => Status::Failed,
            _ => Status::Proposed,
        };
        let experiment = Experiment {
            stamp: self.rules.stamp.clone(),
            id: ExperimentId::new(self.history.next("experiment")),
            hypothesis: id.clone(),
            stage: Stage::Replay,
            status,
            reason,
            window: Window { end: Some(self.now), ..observed.window },
            cohorts,
            metrics,
            guardrails,
            course: Vec::new(),
        };
        // An earlier replay is of use only to a decision that cites it.
        let is_decided = self.history.decisions.iter().any(|decision| decision.hypothesis == *id);
        self.history.experiments.retain(|other| other.hypothesis != *id || is_decided);
        self.history.experiments.push(experiment);
        self.history
            .hypotheses
            .iter_mut()
            .filter(|other| other.id == *id)
            .for_each(|other| other.clone_from(&hypothesis));
        Ok(())
    }

    /// Its own, and those that the policy has now.
    pub(super) fn guardrails(&self, hypothesis: &Hypothesis) -> Vec<Guardrail> {
        hypothesis.guardrails.iter().chain(&self.rules.guardrails).cloned().collect()
    }
}

pub(super) fn add_stated(measured: &mut Fitness, stated: &Fitness) {
    stated.iter().for_each(|(merit, value): (&Merit, &f64)| _ = measured.entry(*merit).or_insert(*value));
}
