//! The proposer, FLUID's "daimon": it makes proposals from pressures by fixed rules, with no language model.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use skillhold_model::SkillName;
use skillhold_model::text::count;

use crate::evidence::{Evidence, Weight};
use crate::pressure::{LEAST_REQUESTS, Symptom};
use crate::replay::Case;
use crate::score::NeededSkill;
use crate::{
    Complexity, Episodes, Expected, Fitness, Guardrail, LearningRules, Pressure, PressureId, RequestKey, RevisionDiff,
    RevisionEntries, RevisionEntry, SkillCatalog, UseCounts, Window,
};

/// How many intents a skill learns, and how many once only the requests that missed it are taken.
const USUAL_INTENTS: usize = 16;
const MOST_INTENTS: usize = 24;
pub(crate) const MOST_INTENTS_IN_ALL: usize = 20_000;
/// It takes more evidence to stop offering a skill.
const LEAST_FOR_A_MERGE: usize = 5;

/// What has happened in the window.
#[derive(Debug)]
pub struct Observed {
    pub window: Window,
    pub episodes: Episodes,
    pub pressures: Vec<Pressure>,
    pub(crate) cases: Vec<Case>,
}

#[derive(Debug, Clone, Default)]
pub struct ProposedChange {
    pub diff: RevisionDiff,
    /// With none, those about its skills that such a change can answer.
    pub pressures: Vec<PressureId>,
    pub statement: Option<String>,
    pub expected: Option<Expected>,
    pub guardrails: Vec<Guardrail>,
    /// What its proposer states. What is measured takes its place.
    pub complexity: Complexity,
    pub fitness: Fitness,
}

/// Teaches each skill the requests that it has met. Those from before `since` have been refused once.
pub(crate) fn intents(
    observed: &Observed,
    layer: &RevisionEntries,
    since: Option<Timestamp>,
    catalog: &dyn SkillCatalog,
    rules: &LearningRules,
) -> Option<ProposedChange> {
    let cases = Vec::from_iter(
        observed.cases.iter().filter(|case| Some(case.at) > since && case.evidence != Evidence::Followed),
    );
    // Only a report takes an intent away.
    let reported = cases.iter().filter(|case| case.evidence == Evidence::Reported);
    let latest = HashMap::<_, _>::from_iter(reported.map(|case| (case.key, *case)));
    let mut diff = RevisionDiff::default();
    let mut known = BTreeMap::<&SkillName, BTreeSet<RequestKey>>::new();
    for entry in &layer.0 {
        let RevisionEntry::Intent { skill, text } = entry else { continue };
        let key = RequestKey::of(&catalog.words(text));
        let is_denied = |case: &&Case| match &case.want {
            NeededSkill::Skills(skills) => !skills.iter().any(|other| **other == *skill),
            NeededSkill::Not(wrong) => **wrong == *skill,
            NeededSkill::Nothing => true,
        };
        match latest.get(&key).is_some_and(|case| is_denied(case) && case.consumers.len() >= rules.least_consumers) {
            true => diff.removed.push(entry.clone()),
            false => _ = known.entry(skill).or_default().insert(key),
        }
    }
    let mut lessons = BTreeMap::<&SkillName, Vec<&Case>>::new();
    for (skill, case) in cases.iter().filter_map(|case| Some((case.want.skill()?, case))) {
        lessons.entry(skill).or_default().push(case);
    }
    for (skill, mut cases) in lessons {
        let own = known.entry(skill).or_default();
        if rules.least_consumers > 1 {
            keep_corroborated(&mut cases, catalog, rules.least_consumers);
        }
        let weight: Weight = cases.iter().map(|case| case.evidence.weight_for()).sum();
        if (own.is_empty() && weight.rounded_down() < LEAST_REQUESTS) || catalog.facts(skill).is_none() {
            continue;
        }
        cases.sort_by_key(|case| (Reverse(case.evidence), case.was_met));
        for case in cases {
            let most = if case.was_met { USUAL_INTENTS } else { MOST_INTENTS };
            if own.len() < most && layer.0.len() + diff.added.len() < MOST_INTENTS_IN_ALL && own.insert(case.key) {
                diff.added.push(RevisionEntry::Intent { skill: skill.clone(), text: case.text.clone() });
            }
        }
    }
    let skills = BTreeSet::from_iter(diff.entries().flat_map(RevisionEntry::skills));
    let is_cause = |pressure: &&Pressure| {
        matches!(
            pressure.sign,
            Symptom::RankedLow
                | Symptom::LoadedInstead
                | Symptom::Switched
                | Symptom::SearchedAgain
                | Symptom::ReportedWrong
        ) && pressure.skills.iter().any(|skill| skills.contains(skill))
    };
    let pressures = Vec::from_iter(observed.pressures.iter().filter(is_cause).map(|pressure| pressure.id.clone()));
    let skills = count(skills.len(), "skill");
    let requests = count(diff.added.len(), "request");
    let statement = Some(format!("Teaching {skills} from {requests} puts the right skill first more often"));
    (!pressures.is_empty()).then(|| ProposedChange { diff, pressures, statement, ..ProposedChange::default() })
}

/// Two people seldom make the same request. So one counts if `least` consumers have used a third of its words
/// for the skill.
fn keep_corroborated(cases: &mut Vec<&Case>, catalog: &dyn SkillCatalog, least: usize) {
    let mut users = HashMap::<String, BTreeSet<_>>::new();
    for case in cases.iter() {
        for word in catalog.words(&case.text) {
            users.entry(word).or_default().extend(case.consumers.clone());
        }
    }
    cases.retain(|case| {
        let words = catalog.words(&case.text);
        let shared = words.iter().filter(|word| users.get(*word).is_some_and(|users| users.len() >= least));
        3 * shared.count() >= words.len()
    });
}

/// What else `pressure` calls for, if anything.
pub(crate) fn fix(
    pressure: &Pressure,
    uses: &BTreeMap<&SkillName, UseCounts>,
    catalog: &mut dyn SkillCatalog,
) -> Option<ProposedChange> {
    let first = pressure.skills.first().cloned();
    let second = pressure.skills.get(1).cloned();
    let facts = first.as_ref().and_then(|skill| catalog.facts(skill));
    let topic = pressure.topic.as_deref();
    let routed = facts.as_ref().and_then(|facts| facts.routed);
    let has_worked = first.as_ref().and_then(|skill| uses.get(skill)).is_some_and(|tally| tally.successes > 0);
    let entry = match pressure.sign {
        Symptom::LoadedTogether => RevisionEntry::Companion { skill: first?, with: second? },
        Symptom::Misnamed if facts.is_none() => RevisionEntry::Alias { name: first?, skill: second? },
        Symptom::Switched if !has_worked && pressure.requests >= LEAST_FOR_A_MERGE => {
            RevisionEntry::Merge { skill: first?, into: second? }
        }
        Symptom::SearchedAgain if routed == Some(true) => RevisionEntry::Place { skill: first?, routed: false },
        Symptom::ReportedWrong if routed == Some(false) && !has_worked => {
            RevisionEntry::Place { skill: first?, routed: true }
        }
        Symptom::ScriptFails | Symptom::ReportedFailing => {
            let newer = catalog.newer_version(first.as_ref()?).filter(|entry| catalog.widens(entry) == Some(false));
            let need = topic.map(|script| format!("Fix {script}, which keeps failing"));
            let need = need.unwrap_or_else(|| "Fix the instructions, which keep failing".into());
            newer.unwrap_or(RevisionEntry::Escalation { skill: first, need })
        }
        Symptom::LacksProgram => RevisionEntry::Escalation {
            skill: first,
            need: format!("Ship {}, do without it, or say that it is needed", topic?),
        },
        Symptom::Unmet => {
            RevisionEntry::Escalation { skill: None, need: format!("Write a skill for requests with “{}”", topic?) }
        }
        _ => return None,
    };
    let diff = RevisionDiff { added: vec![entry], removed: Vec::new() };
    Some(ProposedChange { diff, pressures: vec![pressure.id.clone()], ..ProposedChange::default() })
}
