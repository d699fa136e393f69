//! A live experiment: what its cohorts have met, and whether that is enough to end it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use skillhold_model::SkillName;
use skillhold_model::text::count;

use crate::episode::{Episode, Offer};
use crate::metric::MetricValues;
use crate::score::{CohortScores, NeededSkill};
use crate::sequential::{Contrast, Split};
use crate::{
    Cohort, EffectEstimate, Episodes, ExperimentStatus, Guardrail, GuardrailCheck, GuardrailVerdict, Metric,
    MetricValue,
};

/// With no verdict after this many outcomes, there is no gain worth having.
const MOST_OUTCOMES: u32 = 20_000;
/// A plain rate has no bounds, so it is read only from this many outcomes in the treatment. Until then it is the
/// replay's.
const ENOUGH_FOR_A_RATE: u32 = 100;
const MOST_POINTS: usize = 100;

#[derive(Debug, Default)]
pub(crate) struct LiveExperiment {
    pub sides: [CohortScores; 2],
    /// Of all the requests, and of those with an outcome: a revision may also change who reports.
    pub splits: [Split; 2],
    pub success: Contrast,
    /// The same among all requests, where one with no report is no success. Hiding failures gains nothing here.
    confirmed: Contrast,
    answered: Contrast,
    untaught: Contrast,
    /// Each one's part of `success`.
    consumers: BTreeMap<Arc<String>, Contrast>,
    pub course: Vec<(u32, EffectEstimate)>,
}

impl LiveExperiment {
    /// A distinct request counts once, by its first report. With a `focus`, only if that skill was offered first.
    pub(crate) fn of(episodes: &Episodes, taught: &BTreeSet<&SkillName>, focus: &[&SkillName]) -> Self {
        let mut live = Self::default();
        let mut reported = Vec::new();
        let mut asked = Vec::new();
        let mut judged = HashMap::new();
        let is_in_focus =
            |episode: &&Episode| focus.is_empty() || episode.first_offered().is_some_and(|top| focus.contains(&&**top));
        for episode in episodes.all.iter().filter(is_in_focus).filter(|episode| !episode.is_denied()) {
            let Some(offer @ &Offer { cohort: Some(cohort), .. }) = episode.offer.as_ref() else { continue };
            asked.push((episode.key, cohort));
            reported.extend(episode.first_report().map(|number| (number, episode, offer, cohort)));
        }
        reported.sort_by_key(|(number, ..)| *number);
        let mut seen = [HashSet::new(), HashSet::new()];
        asked.retain(|(key, _)| seen[0].insert(*key));
        reported.retain(|(_, episode, ..)| seen[1].insert(episode.key));
        let stride = reported.len().div_ceil(MOST_POINTS).max(1) as u32;
        for (_, episode, offer, cohort) in reported {
            let (want, Some(side)) = (NeededSkill::of(episode), live.sides.get_mut(cohort as usize)) else { continue };
            side.add_work(episode);
            let is_success = side.add(want.as_ref(), offer);
            live.add(cohort, is_success);
            judged.insert(episode.key, is_success);
            live.consumers.entry(Arc::clone(&episode.consumer)).or_default().add(cohort, is_success);
            if let Some(skill) = want.as_ref().and_then(NeededSkill::skill) {
                live.answered.add(cohort, offer.fits);
                (!taught.contains(&**skill)).then(|| live.untaught.add(cohort, offer.rank_of(skill) == Some(0)));
            }
            if live.success.trials().is_multiple_of(stride) {
                live.course.extend(live.success.effect().map(|effect| (live.success.trials(), effect)));
            }
        }
        asked.into_iter().for_each(|(key, cohort)| live.add_request(cohort, judged.get(&key) == Some(&true)));
        live
    }

    pub(crate) fn add_request(&mut self, cohort: Cohort, is_confirmed: bool) {
        self.confirmed.add(cohort, is_confirmed);
        self.splits[0].add(cohort);
    }

    pub(crate) fn add(&mut self, cohort: Cohort, is_success: bool) {
        self.success.add(cohort, is_success);
        self.splits[1].add(cohort);
    }

    /// Whether `least` consumers have taken part, and the treatment is ahead whichever one of them is left out.
    fn is_shared(&self, least: usize) -> bool {
        self.consumers.len() >= least && self.consumers.values().all(|own| self.success.leads_without(own))
    }

    /// What it has measured, over what the replay did.
    pub(crate) fn metrics(&self, replayed: &MetricValues) -> MetricValues {
        let mut metrics = replayed.clone();
        metrics.remove(&Metric::SuccessChange);
        let treatment = &self.sides[1];
        let rates = [
            (Metric::SuccessRate, treatment.success.value()),
            (Metric::AnswerRate, treatment.answered.value()),
            (Metric::LatencyMs, treatment.median_ms()),
        ];
        let rates = rates.into_iter().filter(|_| treatment.success.count >= ENOUGH_FOR_A_RATE);
        metrics.extend(rates.filter_map(|(name, rate)| Some((name, MetricValue::Number(rate?)))));
        for (name, contrast, least) in [
            (Metric::SuccessChange, &self.success, 0),
            (Metric::AnswerChange, &self.answered, ENOUGH_FOR_A_RATE),
            (Metric::UntaughtChange, &self.untaught, ENOUGH_FOR_A_RATE),
        ] {
            if contrast.trials() >= least
                && let Some(effect) = contrast.effect()
            {
                metrics.insert(name, MetricValue::Bounded(effect));
            }
        }
        metrics
    }

    pub(crate) fn judge(
        &self,
        metrics: &MetricValues,
        guardrails: &[Guardrail],
        least_consumers: usize,
    ) -> (ExperimentStatus, String, Vec<GuardrailCheck>) {
        let checked = Vec::from_iter(guardrails.iter().map(|guardrail| guardrail.check(metrics)));
        let broken = self.splits.iter().find(|split| split.is_broken);
        let breach = checked.iter().find(|one| one.verdict == GuardrailVerdict::Breached);
        let is_won = self.success.is_won
            && self.confirmed.is_won
            && checked.iter().all(|one| one.verdict == GuardrailVerdict::Passed)
            && (least_consumers <= 1 || self.is_shared(least_consumers));
        let outcomes = count(self.success.trials() as usize, "outcome");
        let (standing, reason) = if let Some(Split { counts: [control, treatment], .. }) = broken {
            let reason = format!("the cohorts should be of one size, and have {control} and {treatment}");
            (ExperimentStatus::BrokenSplit, reason)
        } else if let Some(breach) = breach {
            (ExperimentStatus::Breached, breach.words())
        } else if is_won {
            (ExperimentStatus::Won, format!("the treatment succeeds more often, beyond chance, after {outcomes}"))
        } else if self.success.trials() >= MOST_OUTCOMES {
            (ExperimentStatus::Inconclusive, format!("no gain has shown in {outcomes}"))
        } else {
            (ExperimentStatus::Running, format!("no verdict yet, after {outcomes}"))
        };
        (standing, reason, checked)
    }
}
