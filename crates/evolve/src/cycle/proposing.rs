//! From a proposal to a hypothesis.

use std::collections::BTreeSet;

use skillhold_model::text::{clipped, count, one_line};
use skillhold_model::{Code, Error, Result, SkillName, err};

use super::Cycle;
use super::replaying::noticeable;
use crate::guardrail::Direction;
use crate::{
    Actor, AdaptationClass, Expected, Guardrail, Hypothesis, HypothesisId, HypothesisStatus, Observed, Pressure,
    PressureClass, PressureId, ProposedChange, Requirement, RequirementId, RevisionDiff, RevisionEntries,
    RevisionEntry, SkillCatalog, Window,
};

const MOST_TEXT_CHARS: usize = 1024;
/// Another version is proposed for what it does, so its text need only be found about as well.
const VERSION_MAY_LOSE: f64 = 0.02;

fn refusal(message: impl Into<String>) -> Error {
    Error::new(Code::Usage, message)
}

/// Why `entry` cannot be part of `layer`, if it cannot.
pub(super) fn fault_of(
    entry: &RevisionEntry,
    layer: &RevisionEntries,
    catalog: &dyn SkillCatalog,
) -> Option<&'static str> {
    let is_merged =
        |name| layer.0.iter().any(|other| matches!(other, RevisionEntry::Merge { skill, .. } if skill == name));
    let is_routed = |skill: &SkillName| catalog.facts(skill).and_then(|facts| facts.routed);
    Some(match entry {
        RevisionEntry::Merge { skill, into: other } | RevisionEntry::Companion { skill, with: other }
            if skill == other =>
        {
            "it needs two skills"
        }
        RevisionEntry::Merge { into, .. } if is_merged(into) => "that skill is merged into another itself",
        RevisionEntry::Alias { name, .. } if catalog.facts(name).is_some() => {
            "a skill has that name; merge them instead"
        }
        RevisionEntry::Place { skill, routed } if is_routed(skill) != Some(!routed) => {
            "it is there already, or is not this project's to move"
        }
        RevisionEntry::Escalation { need, .. } if need.trim().is_empty() => "it needs some words",
        _ => match entry.lesson()? {
            (_, text) if catalog.words(text).is_empty() => "it has no word to search for",
            (_, text) if text.chars().count() > MOST_TEXT_CHARS => "it is longer than 1,024 characters",
            _ => return None,
        },
    })
}

fn default_statement(diff: &RevisionDiff) -> String {
    let removal = || diff.removed.first().map(|entry| format!("no longer: {entry}"));
    let first = diff.added.first().map(RevisionEntry::to_string).or_else(removal).unwrap_or_default();
    match diff.entries().skip(1).count() {
        0 => first,
        others => format!("{first}, and {}", count(others, "other change")),
    }
}

fn default_expectation(diff: &RevisionDiff) -> Expected {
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

impl ProposedChange {
    fn cited<'o>(&self, observed: &'o Observed) -> Result<Vec<&'o Pressure>> {
        if self.pressures.is_empty() {
            let skills = BTreeSet::from_iter(self.diff.entries().flat_map(RevisionEntry::skills));
            let is_about = |pressure: &&Pressure| pressure.skills.iter().any(|skill| skills.contains(skill));
            let may_answer = |pressure: &&Pressure| may_answer(self.diff.class(), pressure.class);
            return Ok(observed.pressures.iter().filter(is_about).filter(may_answer).collect());
        }
        let find = |id: &PressureId| {
            let Some(pressure) = observed.pressures.iter().find(|pressure| pressure.id == *id) else {
                let error = err!(NotFound, "there is no pressure {id} (a pattern in recorded use)");
                return Err(error.hint("`skillhold evolve pressures` lists them"));
            };
            if pressure.class == PressureClass::ProhibitedDemand {
                let message = format!("{id} is demand that the policy denies, and no proposal may answer it");
                return Err(Error::new(Code::Denied, message).hint("only a change of the policy can"));
            }
            Ok(pressure)
        };
        self.pressures.iter().map(find).collect()
    }
}

impl Cycle {
    fn check(&self, diff: &RevisionDiff, catalog: &dyn SkillCatalog) -> Result<()> {
        let layer = self.current.entries.with(diff);
        if layer == self.current.entries {
            let error = refusal("this would change nothing");
            return Err(error.hint("`skillhold evolve propose --help` lists the changes"));
        }
        for entry in &diff.added {
            if let Some(skill) = entry.skills().into_iter().find(|skill| catalog.facts(skill).is_none()) {
                return Err(err!(NotFound, "the skill `{skill}` is not installed"));
            }
            if let Some(fault) = fault_of(entry, &layer, catalog) {
                let entry = clipped(&entry.to_string(), 120);
                return Err(refusal(format!("this cannot be proposed, since {fault}: {entry}")));
            }
        }
        Ok(())
    }

    /// Makes a hypothesis of `proposal`, and replays it. It takes the place of any `replaced` one.
    pub fn propose(
        &mut self,
        proposal: ProposedChange,
        proposer: Actor,
        replaced: Option<HypothesisId>,
        observed: &Observed,
        catalog: &mut dyn SkillCatalog,
    ) -> Result<HypothesisId> {
        let hypothesis = self.hypothesize(proposal, proposer, replaced, observed, catalog)?;
        let id = hypothesis.id.clone();
        self.history.hypotheses.retain(|other| other.id != id);
        self.history.hypotheses.push(hypothesis);
        self.replay(&id, observed, catalog).map(|()| id)
    }

    pub(super) fn hypothesize(
        &mut self,
        proposal: ProposedChange,
        proposer: Actor,
        replaced: Option<HypothesisId>,
        observed: &Observed,
        catalog: &dyn SkillCatalog,
    ) -> Result<Hypothesis> {
        self.check(&proposal.diff, catalog)?;
        let cited = proposal.cited(observed)?;
        let ProposedChange { diff, statement, expected, guardrails, complexity, fitness, .. } = proposal;
        let id = replaced.unwrap_or_else(|| HypothesisId::new(self.history.next("hypothesis")));
        let stamp = self.rules.stamp.clone();
        let pressures = Vec::from_iter(cited.iter().map(|pressure| pressure.id.clone()));
        for entry in &diff.added {
            let RevisionEntry::Escalation { skill, need } = entry.clone() else { continue };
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
        Ok(Hypothesis {
            stamp,
            id,
            at: self.now,
            proposer,
            statement: one_line(&statement.unwrap_or_else(|| default_statement(&diff))),
            status: HypothesisStatus::Proposed,
            pressures,
            adaptation_class: diff.class(),
            expected_outcome: expected.unwrap_or_else(|| default_expectation(&noticeable(&diff, catalog))),
            guardrails: Guardrail::standing().chain(guardrails).collect(),
            complexity_delta: complexity,
            stated_fitness: fitness,
            revision: self.draft(&diff).id,
            change_sha256: diff.digest(),
            taught: false,
            redoes: None,
        })
    }
}
