//! A hypothesis's replay, and whether it has passed that.

use skillhold_model::Result;
use skillhold_model::text::count;

use super::{Cycle, Observed};
use crate::metric::Metrics;
use crate::replay::{LEAST_CASES, Replay};
use crate::sequential::is_beyond_chance;
use crate::{
    AdaptationClass, Catalog, Checked, Cohort, Cost, Diff, Entry, Experiment, Guardrail, Holding, Hypothesis,
    HypothesisId, Metric, Reading, Stage, Standing, Status, Window, complexity,
};

/// `diff` less the removal of what is about skills that have gone, which no request can notice.
pub(super) fn noticeable(diff: &Diff, catalog: &dyn Catalog) -> Diff {
    let mut diff = diff.clone();
    diff.removed.retain(|entry| entry.skills().into_iter().all(|skill| catalog.facts(skill).is_some()));
    diff
}

/// One change, put to the recorded requests.
struct Hearing {
    /// As far as a request can notice it.
    diff: Diff,
    cases: usize,
    /// Empty where there are too few cases.
    replay: Replay,
}

impl Hearing {
    fn is_replayed(&self) -> bool {
        self.cases >= LEAST_CASES
    }

    /// Whether the replay has compared two different sets of answers.
    fn compares_offers(&self) -> bool {
        let adds_an_offer = |entry: &Entry| matches!(entry, Entry::Companion { .. } | Entry::Alias { .. });
        self.is_replayed() && (self.diff.changes_ranking() || self.diff.entries().any(adds_an_offer))
    }

    fn metrics(&self, hypothesis: &Hypothesis, catalog: &mut dyn Catalog) -> Metrics {
        let mut metrics = if self.is_replayed() { self.replay.metrics() } else { Metrics::new() };
        // What cannot move the ranking is known to leave it alone, and answers only for what it does itself.
        if !self.diff.changes_ranking() {
            let success = (!self.compares_offers()).then_some(Metric::SuccessChange);
            let unmoved = [Metric::AnswerChange, Metric::UntaughtChange].into_iter().chain(success);
            metrics.extend(unmoved.map(|metric| (metric, Reading::Number(0.0))));
        }
        let context = hypothesis.complexity_delta.get(&Cost::CognitiveLoad).copied().unwrap_or_default();
        metrics.insert(Metric::ContextBytesChange, Reading::Number(context));
        let widens = self.diff.added.iter().try_fold(false, |widens, entry| Some(widens || catalog.widens(entry)?));
        metrics.extend(widens.map(|widens| (Metric::WidensPermission, Reading::Flag(widens))));
        metrics
    }

    fn verdict(
        &self,
        hypothesis: &Hypothesis,
        metrics: &Metrics,
        guardrails: &[Checked],
        least_consumers: usize,
    ) -> (Standing, String) {
        let (Replay { wins, losses, winners, .. }, expected) = (&self.replay, &hypothesis.expected_outcome);
        let needs_gain = hypothesis.adaptation_class == AdaptationClass::Presentation && !self.diff.is_empty();
        let tally = format!("of {}, it wins {wins} and loses {losses}", count(self.cases, "request"));
        let open = guardrails.iter().filter(|one| one.verdict != Holding::Passed);
        let failure = match open.min_by_key(|one| one.verdict == Holding::Missing) {
            Some(open) if open.verdict == Holding::Missing && !self.is_replayed() => {
                let (needs, are) =
                    ("distinct requests with their text and outcome", if self.cases == 1 { "is" } else { "are" });
                let reason = format!("a replay needs {LEAST_CASES} {needs}, and there {are} {}", self.cases);
                return (Standing::Insufficient, reason);
            }
            Some(open) => open.words(),
            None if !expected.is_met(metrics) => format!("it was to give a {expected}, and {tally}"),
            None if needs_gain && !is_beyond_chance(*wins, *losses) => format!("{tally}, which may be chance"),
            None if needs_gain && winners.len() < least_consumers => "too few consumers gain by it".into(),
            None if self.compares_offers() => return (Standing::Passed, tally),
            None => return (Standing::Passed, "it leaves the ranking as it is".into()),
        };
        (Standing::Failed, failure)
    }
}

impl Cycle<'_> {
    /// Whether the hypothesis has yet to be replayed with enough requests, or under the revision and the guardrails
    /// of now.
    pub fn needs_replay(&self, id: &HypothesisId) -> Result<bool> {
        let hypothesis @ Hypothesis { status, .. } = self.history.hypothesis(id)?;
        let is_current = self.history.last_experiment(id).is_some_and(|last| {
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

        let mut hearing =
            Hearing { diff: noticeable(&diff, catalog), cases: observed.cases.len(), replay: Replay::default() };
        if hearing.is_replayed() {
            hearing.replay = Replay::of(&observed.cases, parent, layer, catalog)?;
        }
        if hypothesis.expected_outcome.metric == Metric::SuccessRate {
            hypothesis.expected_outcome.baseline = hearing.replay.control.success.value();
        }
        let metrics = hearing.metrics(&hypothesis, catalog);
        let guardrails = Vec::from_iter(self.guardrails(&hypothesis).iter().map(|guardrail| guardrail.check(&metrics)));
        let (status, reason) = match parent == layer {
            true => (Standing::Failed, "the revision in force has this change already".into()),
            false => hearing.verdict(&hypothesis, &metrics, &guardrails, self.rules.least_consumers),
        };

        let Replay { mut control, mut treatment, .. } = hearing.replay;
        observed.episodes.all.iter().for_each(|episode| control.add_work(episode));
        // No replay can tell how another version would have fared.
        if hearing.diff.class() != AdaptationClass::Implementation {
            treatment.reliability = control.reliability;
        }
        let requests = control.success.count;
        let cohorts = [
            control.arm(Cohort::Control, &self.current, requests),
            treatment.arm(Cohort::Treatment, &revision, requests).with_stated(&hypothesis.stated_fitness),
        ];
        let experiment = Experiment {
            stamp: self.rules.stamp.clone(),
            id: self.history.next_experiment(),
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
        self.keep_replay(hypothesis, experiment);
        Ok(())
    }

    fn keep_replay(&mut self, hypothesis: Hypothesis, replay: Experiment) {
        let status = match replay.status {
            Standing::Passed => Status::Passed,
            Standing::Failed => Status::Failed,
            _ => Status::Proposed,
        };
        // An earlier replay is of use only to a decision that cites it.
        let is_decided = self.history.decisions.iter().any(|decision| decision.hypothesis == hypothesis.id);
        self.history.experiments.retain(|other| other.hypothesis != hypothesis.id || is_decided);
        self.history.experiments.push(replay);
        if let Some(stored) = self.history.hypothesis_mut(&hypothesis.id) {
            *stored = Hypothesis { status, ..hypothesis };
        }
    }

    /// Its own, and those that the policy has now.
    pub(super) fn guardrails(&self, hypothesis: &Hypothesis) -> Vec<Guardrail> {
        hypothesis.guardrails.iter().chain(&self.rules.guardrails).cloned().collect()
    }
}
