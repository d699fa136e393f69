//! Decisions, and who may make each.

use skillhold_model::{Code, Error, Result};

use super::Cycle;
use super::proposing::add_stated;
use crate::guardrail::WIDENS;
use crate::live::Live;
use crate::vocabulary::{Merit, word};
use crate::{
    Actor, AdaptationClass, Cohort, Decision, DecisionId, Entry, Episodes, Experiment, ExperimentId, HypothesisId,
    Reading, Revision, Role, Ruling, Stage, Standing, Status, Trial, Window,
};

const MOST_PRESSURES_CITED: usize = 20;

fn unfit(message: String) -> Error {
    Error::new(Code::Usage, message)
}

impl Cycle<'_> {
    /// Refuses what `actor` may not rule, or what the hypothesis is not ready for. `forces` lets a person overrule a gate.
    pub fn admit(&self, id: &HypothesisId, ruling: Ruling, actor: &Actor, forces: bool) -> Result<()> {
        let hypothesis = self.history.hypothesis(id)?;
        let (status, is_presentation) =
            (hypothesis.status, hypothesis.adaptation_class == AdaptationClass::Presentation);
        let is_possible = match ruling {
            Ruling::Undo => status == Status::Promoted,
            Ruling::Start => status.is_open() && !matches!(status, Status::Live | Status::Won),
            _ => status.is_open(),
        };
        if !is_possible {
            let error = unfit(format!("{id} is {}, so that cannot be done", word(&status).replace('_', " ")));
            return Err(if status == Status::Promoted {
                error.hint(format!("`skillhold evolve undo {id}` takes it back"))
            } else {
                error
            });
        }
        let may = match (ruling, actor.role) {
            (_, Role::Daimon) => false,
            (Ruling::Reject | Ruling::RollBack | Ruling::Undo, _) | (_, Role::Human) => true,
            (Ruling::Promote, Role::Policy) => is_presentation && self.rules.promoter.is_some() && !forces,
            (Ruling::Start, Role::Policy | Role::Consumer) => is_presentation && !forces,
            _ => false,
        };
        if !may {
            let error = Error::new(Code::Denied, format!("only a person can {} {id}", word(&ruling)));
            return Err(error.hint("run the command yourself, at a terminal; `--yes` is not consent"));
        }
        match ruling {
            Ruling::Undo => return self.admit_undo(id),
            Ruling::Reject | Ruling::RollBack => return Ok(()),
            Ruling::Start | Ruling::Promote => {}
        }
        if self.change(id)?.is_empty() {
            return Err(unfit(format!("{id} changes nothing in the revision in force")).hint("reject it"));
        }
        if let Some(Trial { experiment, .. }) = self.history.serving.trial.as_ref().filter(|_| status != Status::Live) {
            return Err(unfit(format!("{experiment} is running, and would no longer compare like with like"))
                .hint("wait for it, or decide on its hypothesis first"));
        }
        let last = self.history.experiments_of(id).next_back();
        if last.is_none_or(|last| last.metrics.get(WIDENS) != Some(&Reading::Flag(false))) {
            return Err(Error::new(Code::Denied, format!("{id} would widen a permission, or cannot be shown not to"))
                .hint("install that version yourself, with `skillhold update` or `add`"));
        }
        let is_ready =
            matches!(status, Status::Passed | Status::Won) || (status == Status::Live && actor.role == Role::Human);
        if !is_ready && !forces {
            let error =
                Error::new(Code::NotPassed, format!("{id} has not passed: {}", last.map_or("", |last| &last.reason)));
            return Err(error.hint("a person can overrule that with `--force` and a `--reason`"));
        }
        let has_no_trial = |entry: &Entry| {
            matches!(entry, Entry::Place { .. } | Entry::Escalation { .. } | Entry::Version { copy: None, .. })
        };
        if ruling == Ruling::Start && self.change(id)?.entries().any(has_no_trial) {
            return Err(unfit(format!("{id} cannot be tried on half of the requests: a host's folder, a script and an author are the same for all"))
                .hint("promote it, and undo that if it does not help"));
        }
        Ok(())
    }

    pub fn decide(
        &mut self,
        id: &HypothesisId,
        ruling: Ruling,
        actor: Actor,
        reason: Option<&str>,
        forces: bool,
    ) -> Result<Decision> {
        self.admit(id, ruling, &actor, forces)?;
        let hypothesis = self.history.hypothesis(id)?.clone();
        let mut evidence = Vec::from_iter(self.history.experiments_of(id).map(|one| format!("experiment:{}", one.id)));
        evidence.extend(
            hypothesis.pressures.iter().take(MOST_PRESSURES_CITED).map(|pressure| format!("pressure:{pressure}")),
        );
        let last =
            self.history.experiments_of(id).next_back().filter(|_| !matches!(ruling, Ruling::Reject | Ruling::Undo));
        let reason = reason.or(last.map(|last| last.reason.as_str())).unwrap_or("no reason was given");
        let reason = if forces { format!("{reason} (the gates were overruled)") } else { reason.to_owned() };
        if hypothesis.status == Status::Live {
            self.end_trial(Standing::Stopped, "a decision was made first");
        }
        let status = match ruling {
            Ruling::Start => self.start(id).map(|()| Status::Live)?,
            Ruling::Promote => {
                self.revision(&hypothesis.revision).map(|revision| self.serve(revision)).map(|()| Status::Promoted)?
            }
            Ruling::Undo => self.take_back(id).map(|()| Status::Undone)?,
            Ruling::Reject => Status::Rejected,
            Ruling::RollBack => Status::RolledBack,
        };
        self.history.mark(id, status);
        let decision = Decision {
            stamp: self.rules.stamp.clone(),
            id: DecisionId::new(self.history.next("decision")),
            at: self.now,
            actor,
            ruling,
            hypothesis: id.clone(),
            revision: self.current.id.clone(),
            artifact: format!("revision:{}", self.current.digest),
            evidence,
            reason,
        };
        self.history.decisions.push(decision.clone());
        Ok(decision)
    }

    fn serve(&mut self, revision: Revision) {
        let serving = &mut self.history.serving;
        if self.committed.as_ref() == Some(&self.current.id) && serving.promoted != self.committed {
            serving.inherited.clone_from(&self.committed);
        }
        (serving.promoted, serving.over) = (Some(revision.id.clone()), self.committed.clone());
        // Its stored copy may expire before this turn is saved.
        self.drafts.insert(revision.id.clone(), revision.clone());
        self.current = revision;
    }

    fn take_back(&mut self, id: &HypothesisId) -> Result<()> {
        if let Some(revision) = self.without(id)? {
            self.serve(revision);
            self.end_trial(Standing::Stopped, "its control is no longer in force");
        }
        Ok(())
    }

    fn start(&mut self, id: &HypothesisId) -> Result<()> {
        let experiment = ExperimentId::new(self.history.next("experiment"));
        let Some(replay) = self.history.experiments_of(id).next_back().cloned() else { return Ok(()) };
        let [control, treatment] = replay.cohorts.each_ref().map(|arm| arm.revision.clone());
        let after = self.annals.last(&self.scope)?;
        self.history.serving.trial = Some(Trial { experiment: experiment.clone(), control, treatment, after });
        let window = Window { start: self.now, end: None };
        self.history.experiments.push(Experiment { id: experiment.clone(), stage: Stage::Live, window, ..replay });
        self.measure(&Episodes::new(after, Some(experiment))).map(drop)
    }

    /// Its hypothesis is as its replay left it, until a decision says otherwise.
    fn end_trial(&mut self, standing: Standing, reason: &str) {
        let Some(trial) = self.history.serving.trial.take() else { return };
        let Some(experiment) = self.history.experiments.iter_mut().find(|one| one.id == trial.experiment) else {
            return;
        };
        (experiment.status, experiment.reason, experiment.window.end) = (standing, reason.to_owned(), Some(self.now));
        let id = experiment.hypothesis.clone();
        self.history.mark(&id, if standing == Standing::Won { Status::Won } else { Status::Proposed });
    }

    /// Brings the record of the live experiment up to date, and returns it.
    fn measure(&mut self, episodes: &Episodes) -> Result<Option<Experiment>> {
        let Some(trial) = self.history.serving.trial.clone() else { return Ok(None) };
        let Some(mut experiment) = self.history.experiments.iter().find(|one| one.id == trial.experiment).cloned()
        else {
            return Ok(None);
        };
        let (hypothesis, treatment) =
            (self.history.hypothesis(&experiment.hypothesis)?, self.revision(&trial.treatment)?);
        let diff = treatment.entries.since(&self.current.entries);
        let focus =
            diff.added.iter().filter(|entry| entry.class() == AdaptationClass::Implementation).flat_map(Entry::skills);
        let live = Live::of(episodes, &treatment.entries.taught(), &Vec::from_iter(focus));
        let replay = self
            .history
            .experiments_of(&hypothesis.id)
            .rfind(|one| one.stage == Stage::Replay)
            .unwrap_or(&experiment)
            .clone();
        experiment.metrics = live.metrics(&replay.metrics);
        (experiment.status, experiment.reason, experiment.guardrails) =
            live.judge(&experiment.metrics, &self.guardrails(hypothesis), self.rules.least_consumers);
        let ([control, tried], [in_control, in_treatment]) = (&live.sides, live.splits[0].counts);
        experiment.cohorts = [
            control.arm(Cohort::Control, &self.current, in_control),
            tried.arm(Cohort::Treatment, &treatment, in_treatment),
        ];
        // No request goes to both cohorts, so only the replay can tell what stays as it was.
        for (arm, replayed) in experiment.cohorts.iter_mut().zip(&replay.cohorts) {
            arm.fitness.extend(replayed.fitness.get_key_value(&Merit::Compatibility));
        }
        add_stated(&mut experiment.cohorts[1].fitness, &hypothesis.stated_fitness);
        experiment.course = live.course;
        self.history
            .experiments
            .iter_mut()
            .filter(|one| one.id == trial.experiment)
            .for_each(|one| one.clone_from(&experiment));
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
        self.annals
            .scan(&self.scope, episodes.last, jiff::Timestamp::MIN, &mut |number, event| episodes.add(number, event))
    }

    /// Looks at the live experiment, and ends it if it has its verdict. Returns whether it did.
    /// `seen` has its episodes as far as they have been read, and is brought up to date.
    pub fn watch(&mut self, seen: &mut Option<(ExperimentId, Episodes)>) -> Result<bool> {
        let Some(trial) = self.history.serving.trial.clone() else { return Ok(false) };
        if trial.control != self.current.id {
            self.end_trial(Standing::Stopped, "its control is no longer in force");
            return Ok(true);
        }
        seen.take_if(|(id, _)| *id != trial.experiment);
        let (_, episodes) =
            seen.get_or_insert_with(|| (trial.experiment.clone(), Episodes::new(trial.after, Some(trial.experiment))));
        self.read_on(episodes)?;
        let Some(Experiment { hypothesis, status, reason, .. }) =
            self.measure(episodes)?.filter(|one| one.status != Standing::Running)
        else {
            return Ok(false);
        };
        self.end_trial(status, &reason);
        if status != Standing::Won {
            self.decide(&hypothesis, Ruling::RollBack, Actor::new(Role::System, "guardrails"), None, false)?;
        }
        Ok(true)
    }
}
