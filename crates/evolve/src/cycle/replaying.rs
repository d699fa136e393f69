//! A hypothesis's replay, and whether it has passed that.

use skillhold_model::Result;
use skillhold_model::text::count;

use super::Cycle;
use crate::metric::MetricValues;
use crate::replay::{LEAST_CASES, Replay};
use crate::sequential::is_beyond_chance;
use crate::{
    AdaptationClass, Cohort, ComplexityDimension, Experiment, ExperimentId, ExperimentStage, ExperimentStatus,
    Guardrail, GuardrailCheck, GuardrailVerdict, Hypothesis, HypothesisId, HypothesisStatus, Metric, MetricValue,
    Observed, RevisionDiff, RevisionEntry, SkillCatalog, Window, complexity,
};

/// `diff` less the removal of what is about skills that have gone, which no request can notice.
pub(super) fn noticeable(diff: &RevisionDiff, catalog: &dyn SkillCatalog) -> RevisionDiff {
    let mut diff = diff.clone();
    diff.removed.retain(|entry| entry.skills().into_iter().all(|skill| catalog.facts(skill).is_some()));
    diff
}

/// One change, put to the recorded requests.
struct ReplayRun {
    /// As far as a request can notice it.
    diff: RevisionDiff,
    cases: usize,
    /// Empty where there are too few cases.
    replay: Replay,
}

impl ReplayRun {
    fn is_replayed(&self) -> bool {
        self.cases >= LEAST_CASES
    }

    /// Whether the replay has compared two different sets of answers.
    fn compares_offers(&self) -> bool {
        let adds_an_offer =
            |entry: &RevisionEntry| matches!(entry, RevisionEntry::Companion { .. } | RevisionEntry::Alias { .. });
        self.is_replayed() && (self.diff.changes_ranking() || self.diff.entries().any(adds_an_offer))
    }

    fn metrics(&self, hypothesis: &Hypothesis, catalog: &mut dyn SkillCatalog) -> MetricValues {
        let mut metrics = if self.is_replayed() { self.replay.metrics() } else { MetricValues::new() };
        // What cannot move the ranking is known to leave it alone, and answers only for what it does itself.
        if !self.diff.changes_ranking() {
            let success = (!self.compares_offers()).then_some(Metric::SuccessChange);
            let unmoved = [Metric::AnswerChange, Metric::UntaughtChange].into_iter().chain(success);
            metrics.extend(unmoved.map(|metric| (metric, MetricValue::Number(0.0))));
        }
        let context = hypothesis.complexity_delta.get(&ComplexityDimension::CognitiveLoad).copied().unwrap_or_default();
        metrics.insert(Metric::ContextBytesChange, MetricValue::Number(context));
        let widens = self.diff.added.iter().try_fold(false, |widens, entry| Some(widens || catalog.widens(entry)?));
        metrics.extend(widens.map(|widens| (Metric::WidensPermission, MetricValue::Flag(widens))));
        metrics
    }

    fn verdict(
        &self,
        hypothesis: &Hypothesis,
        metrics: &MetricValues,
        guardrails: &[GuardrailCheck],
        least_consumers: usize,
    ) -> (ExperimentStatus, String) {
        let Replay { wins, losses, winners, .. } = &self.replay;
        let (wins, losses) = (wins.rounded_down(), losses.rounded_up());
        let expected = &hypothesis.expected_outcome;
        let needs_gain = hypothesis.adaptation_class == AdaptationClass::Presentation && !self.diff.is_empty();
        let tally = format!("of {}, it wins {wins} and loses {losses}", count(self.cases, "request"));
        let open = guardrails.iter().filter(|one| one.verdict != GuardrailVerdict::Passed);
        let failure = match open.min_by_key(|one| one.verdict == GuardrailVerdict::Missing) {
            Some(open) if open.verdict == GuardrailVerdict::Missing && !self.is_replayed() => {
                let needs = "distinct requests with their text and outcome";
                let are = if self.cases == 1 { "is" } else { "are" };
                let reason = format!("a replay needs {LEAST_CASES} {needs}, and there {are} {}", self.cases);
                return (ExperimentStatus::Insufficient, reason);
            }
            Some(open) => open.words(),
            None if !expected.is_met(metrics) => format!("it was to give a {expected}, and {tally}"),
            None if needs_gain && !is_beyond_chance(wins, losses) => format!("{tally}, which may be chance"),
            None if needs_gain && winners.len() < least_consumers => "too few consumers gain by it".into(),
            None if self.compares_offers() => return (ExperimentStatus::Passed, tally),
            None => return (ExperimentStatus::Passed, "it leaves the ranking as it is".into()),
        };
        (ExperimentStatus::Failed, failure)
    }
}

impl Cycle {
    /// Whether the hypothesis has yet to be replayed with enough requests, or under the revision and the guardrails
    /// of now.
    pub fn needs_replay(&self, id: &HypothesisId) -> Result<bool> {
        let hypothesis @ Hypothesis { status, .. } = self.history.hypothesis(id)?;
        let is_current = self.history.last_experiment(id).is_some_and(|last| {
            last.cohorts[0].revision == self.current.id
                && last.guardrails.iter().map(|one| &one.guardrail).eq(&self.guardrails(hypothesis))
        });
        Ok(status.is_open()
            && *status != HypothesisStatus::Live
            && (*status == HypothesisStatus::Proposed || !is_current))
    }

    /// Makes its change to the revision in force, and judges that by the recorded requests.
    pub fn replay(&mut self, id: &HypothesisId, observed: &Observed, catalog: &mut dyn SkillCatalog) -> Result<()> {
        let diff = self.change(id)?;
        let mut hypothesis = self.history.hypothesis(id)?.clone();
        let revision = self.draft(&diff);
        let parent = &self.current.entries;
        let layer = &revision.entries;
        hypothesis.revision = revision.id.clone();
        hypothesis.complexity_delta.extend(complexity::delta(parent, layer, catalog));

        let mut run =
            ReplayRun { diff: noticeable(&diff, catalog), cases: observed.cases.len(), replay: Replay::default() };
        if run.is_replayed() {
            run.replay = Replay::of(&observed.cases, parent, layer, catalog)?;
        }
        if hypothesis.expected_outcome.metric == Metric::SuccessRate {
            hypothesis.expected_outcome.baseline = run.replay.control.success.value();
        }
        let metrics = run.metrics(&hypothesis, catalog);
        let guardrails = Vec::from_iter(self.guardrails(&hypothesis).iter().map(|guardrail| guardrail.check(&metrics)));
        let (status, reason) = match parent == layer {
            true => (ExperimentStatus::Failed, "the revision in force has this change already".into()),
            false => run.verdict(&hypothesis, &metrics, &guardrails, self.rules.least_consumers),
        };

        let Replay { mut control, mut treatment, .. } = run.replay;
        observed.episodes.all.iter().for_each(|episode| control.add_work(episode));
        // No replay can tell how another version would have fared.
        if run.diff.class() != AdaptationClass::Implementation {
            treatment.reliability = control.reliability;
        }
        let requests = control.success.count;
        let cohorts = [
            control.result(Cohort::Control, &self.current, requests),
            treatment.result(Cohort::Treatment, &revision, requests).with_stated(&hypothesis.stated_fitness),
        ];
        let experiment = Experiment {
            stamp: self.rules.stamp.clone(),
            id: ExperimentId::new(self.history.next("experiment")),
            hypothesis: id.clone(),
            stage: ExperimentStage::Replay,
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
            ExperimentStatus::Passed => HypothesisStatus::Passed,
            ExperimentStatus::Failed => HypothesisStatus::Failed,
            _ => HypothesisStatus::Proposed,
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
