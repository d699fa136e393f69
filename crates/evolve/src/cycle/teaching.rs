//! `teach`: a hypothesis of examples that is proposed, checked and promoted in one step.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use skillhold_model::text::count;
use skillhold_model::{Digest, Result, err};

use super::Cycle;
use super::proposing::fault_of;
use super::stepping::HANDICAPS;
use crate::guardrail::Direction;
use crate::metric::MetricValues;
use crate::proposer::MOST_INTENTS_IN_ALL;
use crate::replay::Replay;
use crate::teaching_check::{TeachingCheck, TeachingEffect};
use crate::{
    Actor, ActorRole, Cohort, Example, Expected, Experiment, ExperimentId, ExperimentStage, ExperimentStatus,
    Guardrail, GuardrailCheck, GuardrailVerdict, HypothesisDecision, HypothesisId, Metric, Misrouted, Observed,
    ProposedChange, RevisionDiff, RevisionEntries, RevisionEntry, Ruling, SkillCatalog, Window, complexity,
};

/// Each search that starts cold works through a skill's examples, in a time that grows with their square.
const MOST_EXAMPLES_OF_A_SKILL: usize = 200;

#[derive(Debug, Serialize)]
pub struct TeachingPlan {
    /// What `--approve` takes.
    pub digest_sha256: Digest,
    #[serde(flatten)]
    pub diff: RevisionDiff,
    /// How many known requests the guardrails were measured on.
    pub checked: u32,
    pub guardrails: Vec<GuardrailCheck>,
    /// The known requests that would lose their answer, and the new examples that would still not get theirs.
    pub lost: Vec<Misrouted>,
    pub unmet: Vec<Misrouted>,
    /// Where they break a guardrail: the other known requests with a wrong answer, and the new examples that other
    /// skills would take if their own were not taught.
    pub missed: Vec<Misrouted>,
    pub lost_if_untaught: Vec<Misrouted>,
    /// The undone teaching that it brings back.
    #[serde(skip)]
    pub redoes: Option<HypothesisId>,
    #[serde(skip)]
    evidence: (Observed, Replay, MetricValues),
}

impl TeachingPlan {
    /// Why it takes a person's `--force`, if it does. Examples can always be taken away.
    pub fn breach(&self) -> Option<String> {
        let open = self.guardrails.iter().find(|one| one.verdict != GuardrailVerdict::Passed);
        open.filter(|_| !self.diff.added.is_empty()).map(GuardrailCheck::words)
    }
}

fn breaks(checks: &[GuardrailCheck], metrics: &[Metric]) -> bool {
    checks.iter().any(|one| metrics.contains(&one.guardrail.metric) && one.verdict != GuardrailVerdict::Passed)
}

fn statement(diff: &RevisionDiff) -> String {
    let (verb, entries) = if diff.added.is_empty() { ("Forget", &diff.removed) } else { ("Teach", &diff.added) };
    let examples = Vec::from_iter(entries.iter().filter_map(Example::of));
    let skills = BTreeSet::from_iter(examples.iter().map(|example| &example.skill));
    let whose = skills.first().filter(|_| skills.len() == 1).map_or(count(skills.len(), "skill"), ToString::to_string);
    format!("{verb} {} for {whose}", count(examples.len(), "example"))
}

fn check_size(layer: &RevisionEntries, diff: &RevisionDiff) -> Result<()> {
    let mut counts = BTreeMap::from_iter(diff.added.iter().filter_map(Example::of).map(|new| (new.skill, 0)));
    layer.examples().for_each(|example| _ = counts.entry(example.skill).and_modify(|count| *count += 1));
    let error = match counts.into_iter().max_by_key(|(_, count)| *count) {
        Some((skill, count)) if count > MOST_EXAMPLES_OF_A_SKILL => {
            err!(LimitExceeded, "{skill} would have {count} examples, and the limit is {MOST_EXAMPLES_OF_A_SKILL}")
        }
        Some(_) if layer.0.len() > MOST_INTENTS_IN_ALL => {
            err!(LimitExceeded, "there would be {} examples, and the limit is {MOST_INTENTS_IN_ALL}", layer.0.len())
        }
        _ => return Ok(()),
    };
    Err(error.hint("teach fewer, or make room with `skillhold teach --forget NAME`"))
}

impl Cycle {
    /// Why `example` cannot be taught, if it cannot.
    pub fn fault_of_example(&self, example: &Example, catalog: &dyn SkillCatalog) -> Option<&'static str> {
        match catalog.facts(&example.skill) {
            Some(_) => fault_of(&example.entry(), &self.current.entries, catalog),
            None => Some("its skill is not installed"),
        }
    }

    /// Checks the examples that `diff` adds and removes. It adds the least handicap that protects the untaught skills.
    pub fn plan_teaching(&self, mut diff: RevisionDiff, catalog: &mut dyn SkillCatalog) -> Result<TeachingPlan> {
        self.require_no_trial()?;
        let parent = &self.current.entries;
        let is_handicap = |entry: &RevisionEntry| matches!(entry, RevisionEntry::Handicap { .. });
        diff.added.retain(|entry| !is_handicap(entry));
        diff.removed.retain(|entry| !is_handicap(entry));
        let plain = parent.with(&diff);
        check_size(&plain, &diff)?;
        if plain.taught().is_empty() {
            diff.removed.extend(parent.only(is_handicap).0);
        }
        let observed = self.observe(catalog)?;
        let check = TeachingCheck::of(&diff, parent, &observed, catalog)?;
        let mut judge = |diff: RevisionDiff| -> Result<_> {
            let result = check.run(&parent.with(&diff), catalog)?;
            let rules = Guardrail::standing().chain(self.rules.guardrails.iter().cloned());
            Ok((diff, Vec::from_iter(rules.map(|rule| rule.check(&result.metrics))), result))
        };
        let takes_traffic = |checks: &[GuardrailCheck]| breaks(checks, &[Metric::UntaughtChange]);
        let mut best = judge(diff.clone())?;
        for more in HANDICAPS.into_iter().filter(|_| !diff.added.is_empty()) {
            if !takes_traffic(&best.1) {
                break;
            }
            let mut gentler = diff.clone();
            gentler.added.push(RevisionEntry::Handicap { hundredths: parent.handicap() + more });
            best = Some(judge(gentler)?).filter(|(_, checks, _)| !takes_traffic(checks)).unwrap_or(best);
        }
        let (diff, guardrails, TeachingEffect { replay, metrics, lost, unmet, missed, lost_if_untaught }) = best;
        let has_misses = breaks(&guardrails, &[Metric::SuccessRate, Metric::AnswerRate, Metric::AnswerChange]);
        Ok(TeachingPlan {
            digest_sha256: Digest::of(format!("{} {}", self.current.digest, diff.digest())),
            diff,
            checked: replay.control.success.count,
            missed: if has_misses { missed } else { Vec::new() },
            lost_if_untaught: if takes_traffic(&guardrails) { lost_if_untaught } else { Vec::new() },
            guardrails,
            lost,
            unmet,
            redoes: None,
            evidence: (observed, replay, metrics),
        })
    }

    /// Refuses a plan that breaks a guardrail, unless a person overrules that with `force`.
    pub fn admit_teaching(plan: &TeachingPlan, actor: &Actor, force: bool) -> Result<()> {
        match plan.breach() {
            Some(breach) if !force => Err(err!(NotPassed, "nothing was taught: {breach}").hint(
                "use words that tell the skills apart, teach the other skills too, or overrule this with `--force`",
            )),
            Some(_) if actor.role != ActorRole::Human => Err(err!(Denied, "only a person can overrule a guardrail")
                .hint("run the command yourself, at a terminal; `--yes` is not consent")),
            _ => Ok(()),
        }
    }

    /// Puts `plan` in force, with the records that any promotion leaves.
    pub fn teach(
        &mut self,
        plan: &TeachingPlan,
        actor: Actor,
        force: bool,
        catalog: &dyn SkillCatalog,
    ) -> Result<HypothesisDecision> {
        Self::admit_teaching(plan, &actor, force)?;
        let (observed, replay, metrics) = &plan.evidence;
        let proposal = ProposedChange {
            statement: Some(statement(&plan.diff)),
            expected: Some(Expected::of_success(Direction::Unchanged)),
            complexity: complexity::delta(&self.current.entries, &self.current.entries.with(&plan.diff), catalog),
            diff: plan.diff.clone(),
            ..ProposedChange::default()
        };
        let mut hypothesis = self.hypothesize(proposal, actor.clone(), None, observed, catalog)?;
        hypothesis.taught = true;
        hypothesis.redoes.clone_from(&plan.redoes);
        let id = hypothesis.id.clone();
        let breach = plan.breach();
        let held = format!("of {}, it loses {}", count(plan.checked as usize, "known request"), plan.lost.len());
        let experiment = Experiment {
            stamp: self.rules.stamp.clone(),
            id: ExperimentId::new(self.history.next("experiment")),
            hypothesis: id.clone(),
            stage: ExperimentStage::Replay,
            status: if breach.is_some() { ExperimentStatus::Failed } else { ExperimentStatus::Passed },
            reason: breach.clone().unwrap_or(held),
            window: Window { end: Some(self.now), ..observed.window },
            cohorts: [
                replay.control.result(Cohort::Control, &self.current, plan.checked),
                replay.treatment.result(Cohort::Treatment, &self.revision(&hypothesis.revision)?, plan.checked),
            ],
            metrics: metrics.clone(),
            guardrails: plan.guardrails.clone(),
            course: Vec::new(),
        };
        self.history.hypotheses.push(hypothesis);
        self.history.experiments.push(experiment);
        self.enact(&id, Ruling::Promote, actor, None, breach.is_some())
    }
}
