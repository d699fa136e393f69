//! How much an episode says about what its request needs. Agents seldom report, so a load has to count too.

use std::iter::Sum;
use std::sync::Arc;

use crate::episode::{Episode, EpisodeStep, Name};
use crate::score::NeededSkill;

/// Weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Evidence {
    /// The skill that was offered first was loaded. An agent tends to take what it is offered, so this teaches
    /// nothing, and speaks only against a change that would lose that answer.
    Followed,
    /// Another skill was loaded.
    Loaded,
    Reported,
}

/// A count of requests, in which one with no report is half of one.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Weight {
    halves: usize,
}

impl Evidence {
    /// What the request of `episode` needs, and how that is known.
    pub(crate) fn of(episode: &Episode) -> Option<(Self, NeededSkill)> {
        if let Some(want) = NeededSkill::of(episode) {
            return Some((Self::Reported, want));
        }
        let (evidence, skill) = Self::of_load(episode)?;
        Some((evidence, NeededSkill::Skills(vec![Arc::clone(skill)])))
    }

    /// The one skill that was loaded after a request, if nothing else is known of it. Of several, any may have been a
    /// false start. Where no text is kept, prompts leave no event, and a load may belong to a later one.
    pub(crate) fn of_load(episode: &Episode) -> Option<(Self, &Name)> {
        let offer = episode.offer.as_ref().filter(|offer| offer.has_text)?;
        let is_plain = |(_, step): &(u64, EpisodeStep)| {
            matches!(step, EpisodeStep::Load(_) | EpisodeStep::Miss(_) | EpisodeStep::Run { has_failed: false, .. })
        };
        let [skill] = episode.loaded()[..] else { return None };
        if !episode.steps.iter().all(is_plain) || offer.companions.contains(skill) {
            return None;
        }
        Some((if offer.first() == Some(skill) { Self::Followed } else { Self::Loaded }, skill))
    }

    /// What it counts for against a change.
    pub(crate) fn weight_against(self) -> Weight {
        Weight { halves: if self == Self::Reported { 2 } else { 1 } }
    }

    /// What it counts for in favour of one.
    pub(crate) fn weight_for(self) -> Weight {
        if self == Self::Followed { Weight::default() } else { self.weight_against() }
    }
}

impl Weight {
    pub(crate) fn add(&mut self, other: Self) {
        self.halves += other.halves;
    }

    pub(crate) fn rounded_down(self) -> usize {
        self.halves / 2
    }

    pub(crate) fn rounded_up(self) -> usize {
        self.halves.div_ceil(2)
    }
}

impl Sum for Weight {
    fn sum<I: Iterator<Item = Self>>(weights: I) -> Self {
        Self { halves: weights.map(|weight| weight.halves).sum() }
    }
}
