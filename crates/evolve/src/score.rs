//! How well one side of an experiment has served its requests. A replay and a live trial score alike.

use skillhold_model::json;

use crate::episode::{Episode, EpisodeStep, Name, Offer};
use crate::history::CohortResult;
use crate::vocabulary::FitnessDimension::*;
use crate::vocabulary::rounded;
use crate::{Cohort, Fitness, Outcome, Revision};

/// What a request turned out to need.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NeededSkill {
    /// The first is the one that was reported first.
    Skills(Vec<Name>),
    Nothing,
    /// Anything but this skill, which was wrong.
    Not(Name),
}

impl NeededSkill {
    pub(crate) fn of(episode: &Episode) -> Option<Self> {
        match episode.needed() {
            _ if episode.is_denied() => None,
            needed if !needed.is_empty() => Some(Self::Skills(needed.into_iter().cloned().collect())),
            _ if episode.says_no_skill() => Some(Self::Nothing),
            _ => episode.reported_as(Outcome::WrongSkill).first().map(|skill| Self::Not((*skill).clone())),
        }
    }

    pub(crate) fn skill(&self) -> Option<&Name> {
        if let Self::Skills(skills) = self { skills.first() } else { None }
    }

    /// Whether the first thing that is offered is all that it needs.
    pub(crate) fn is_met_by(&self, offer: &Offer) -> bool {
        match (self, offer.first()) {
            (Self::Skills(skills), Some(top)) => {
                skills.contains(top) && skills.iter().all(|skill| skill == top || offer.companions.contains(skill))
            }
            (Self::Skills(_), None) => false,
            (Self::Nothing, top) => top.is_none(),
            (Self::Not(wrong), top) => top != Some(wrong),
        }
    }
}

/// A share, as it is counted.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Mean {
    pub sum: f64,
    pub count: u32,
}

impl Mean {
    pub(crate) fn add(&mut self, value: impl Into<f64>) {
        self.sum += value.into();
        self.count += 1;
    }

    pub(crate) fn value(self) -> Option<f64> {
        (self.count > 0).then(|| rounded(self.sum / f64::from(self.count)))
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct CohortScores {
    pub success: Mean,
    pub answered: Mean,
    pub reliability: Mean,
    pub compatibility: Mean,
    found: Mean,
    reciprocal_rank: Mean,
    micros: Vec<u32>,
}

impl CohortScores {
    /// Returns whether it is a success. `want` is `None` for a request of which only a failure is known.
    pub(crate) fn add(&mut self, want: Option<&NeededSkill>, offer: &Offer) -> bool {
        let is_success = want.is_some_and(|want| want.is_met_by(offer));
        self.success.add(is_success);
        self.micros.push(offer.micros);
        if let Some(skill) = want.and_then(NeededSkill::skill) {
            let rank = offer.rank_of(skill);
            self.answered.add(offer.fits);
            self.found.add(offer.fits && rank.is_some());
            self.reciprocal_rank.add(rank.map_or(0.0, |rank| 1.0 / (rank + 1) as f64));
        }
        is_success
    }

    /// Counts the episode's runs, and its reports of success or failure.
    pub(crate) fn add_work(&mut self, episode: &Episode) {
        for (_, step) in &episode.steps {
            match step {
                EpisodeStep::Run { has_failed, .. } => self.reliability.add(!has_failed),
                EpisodeStep::Report(outcome @ (Outcome::Success | Outcome::Failure), _) => {
                    self.reliability.add(*outcome == Outcome::Success)
                }
                _ => {}
            }
        }
    }

    pub(crate) fn median_ms(&self) -> Option<f64> {
        let mut micros = self.micros.clone();
        micros.sort_unstable();
        micros.get(micros.len() / 2).map(|median| f64::from(*median) / 1000.0)
    }

    pub(crate) fn result(&self, id: Cohort, revision: &Revision, requests: u32) -> CohortResult {
        let layer = &revision.entries;
        let measured = [
            (ClientUtility, self.found.value()),
            (Correctness, self.success.value()),
            (Reliability, self.reliability.value()),
            (Performance, self.median_ms()),
            (Discoverability, self.reciprocal_rank.value()),
            (Simplicity, Some(rounded(1.0 / (1.0 + (layer.0.len() as f64).ln_1p())))),
            (Compatibility, self.compatibility.value()),
            (ResourceConsumption, Some(json::pretty(layer).len() as f64)),
        ];
        let fitness = Fitness::from_iter(measured.into_iter().filter_map(|(merit, value)| Some((merit, value?))));
        let Mean { sum, count: judged } = self.success;
        CohortResult { id, revision: revision.id.clone(), requests, judged, successes: sum as u32, fitness }
    }
}
