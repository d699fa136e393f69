//! The live experiment, of which there is one at a time: its start, its figures and its end.

use jiff::Timestamp;
use skillhold_model::Result;

use super::Cycle;
use crate::live::LiveExperiment;
use crate::{
    Actor, ActorRole, AdaptationClass, Cohort, Episodes, Experiment, ExperimentId, ExperimentStage, ExperimentStatus,
    FitnessDimension, HypothesisId, HypothesisStatus, RevisionEntry, Ruling, Trial, Window,
};

impl Cycle {
    pub(super) fn start_trial(&mut self, id: &HypothesisId) -> Result<()> {
        let experiment = ExperimentId::new(self.history.next("experiment"));
        let Some(replay) = self.history.last_experiment(id).cloned() else { return Ok(()) };
        let [control, treatment] = replay.cohorts.each_ref().map(|arm| arm.revision.clone());
        let after = self.usage_store.last(&self.scope)?;
        self.history.serving.trial = Some(Trial { experiment: experiment.clone(), control, treatment, after });
        let window = Window { start: self.now, end: None };
        let live = Experiment { id: experiment.clone(), stage: ExperimentStage::Live, window, ..replay };
        self.history.experiments.push(live);
        self.measure(&Episodes::new(after, Some(experiment))).map(drop)
    }

    /// Its hypothesis is as its replay left it, until a decision says otherwise.
    pub(super) fn end_trial(&mut self, standing: ExperimentStatus, reason: &str) {
        let Some(trial) = self.history.serving.trial.take() else { return };
        let Some(experiment) = self.history.experiment_mut(&trial.experiment) else { return };
        experiment.status = standing;
        experiment.reason = reason.to_owned();
        experiment.window.end = Some(self.now);
        let id = experiment.hypothesis.clone();
        let is_won = standing == ExperimentStatus::Won;
        self.history.mark(&id, if is_won { HypothesisStatus::Won } else { HypothesisStatus::Proposed });
    }

    /// Brings the record of the live experiment up to date, and returns it.
    fn measure(&mut self, episodes: &Episodes) -> Result<Option<Experiment>> {
        let Some(trial) = self.history.serving.trial.clone() else { return Ok(None) };
        let Some(mut experiment) = self.history.experiment_mut(&trial.experiment).cloned() else { return Ok(None) };
        let hypothesis = self.history.hypothesis(&experiment.hypothesis)?;
        let treatment = self.revision(&trial.treatment)?;
        let diff = treatment.entries.since(&self.current.entries);
        let versions = diff.added.iter().filter(|entry| entry.class() == AdaptationClass::Implementation);
        let focus = Vec::from_iter(versions.flat_map(RevisionEntry::skills));
        let live = LiveExperiment::of(episodes, &treatment.entries.taught(), &focus);
        let replay = self.history.experiments_of(&hypothesis.id).rfind(|one| one.stage == ExperimentStage::Replay);
        let replay = replay.unwrap_or(&experiment).clone();
        experiment.metrics = live.metrics(&replay.metrics);
        (experiment.status, experiment.reason, experiment.guardrails) =
            live.judge(&experiment.metrics, &self.guardrails(hypothesis), self.rules.least_consumers);
        let [control, tried] = &live.sides;
        let [in_control, in_treatment] = live.splits[0].counts;
        experiment.cohorts = [
            control.result(Cohort::Control, &self.current, in_control),
            tried.result(Cohort::Treatment, &treatment, in_treatment).with_stated(&hypothesis.stated_fitness),
        ];
        // No request goes to both cohorts, so only the replay can tell what stays as it was.
        for (arm, replayed) in experiment.cohorts.iter_mut().zip(&replay.cohorts) {
            arm.fitness.extend(replayed.fitness.get_key_value(&FitnessDimension::Compatibility));
        }
        experiment.course = live.course;
        if let Some(stored) = self.history.experiment_mut(&trial.experiment) {
            stored.clone_from(&experiment);
        }
        Ok(Some(experiment))
    }

    /// Brings the figures of the live experiment up to date, and leaves it running.
    pub fn peek(&mut self) -> Result<()> {
        let Some(trial) = self.history.serving.trial.clone().filter(|trial| trial.control == self.current.id) else {
            return Ok(());
        };
        let mut episodes = Episodes::new(trial.after, Some(trial.experiment));
        self.read_on(&mut episodes).and_then(|()| self.measure(&episodes)).map(drop)
    }

    fn read_on(&self, episodes: &mut Episodes) -> Result<()> {
        self.usage_store
            .scan(&self.scope, episodes.last, Timestamp::MIN, &mut |number, event| episodes.add(number, event))
    }

    /// Looks at the live experiment, and ends it if it has its verdict. Returns whether it did.
    /// `seen` has its episodes as far as they have been read, and is brought up to date.
    pub fn watch(&mut self, seen: &mut Option<(ExperimentId, Episodes)>) -> Result<bool> {
        let Some(trial) = self.history.serving.trial.clone() else { return Ok(false) };
        if trial.control != self.current.id {
            self.end_trial(ExperimentStatus::Stopped, "its control is no longer in force");
            return Ok(true);
        }
        seen.take_if(|(id, _)| *id != trial.experiment);
        let (_, episodes) =
            seen.get_or_insert_with(|| (trial.experiment.clone(), Episodes::new(trial.after, Some(trial.experiment))));
        self.read_on(episodes)?;
        let ended = self.measure(episodes)?.filter(|one| one.status != ExperimentStatus::Running);
        let Some(Experiment { hypothesis, status, reason, .. }) = ended else { return Ok(false) };
        self.end_trial(status, &reason);
        if status != ExperimentStatus::Won {
            self.decide(&hypothesis, Ruling::RollBack, Actor::new(ActorRole::System, "guardrails"), None, false)?;
        }
        Ok(true)
    }
}
