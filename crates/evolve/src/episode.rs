//! Events gathered into episodes: a search, and all that came of it. They hold no text, so that a million fit in
//! memory.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use skillhold_model::SkillName;
use skillhold_model::envelope::Uuid;

use crate::event::{hash, id_of};
use crate::{Cohort, Event, EventKind, ExperimentId, Outcome, RequestKey};

/// A load with no correlation id belongs to a search that is this recent, among this many of its consumer's.
pub const JOINING: SignedDuration = SignedDuration::from_mins(10);
const JOINED_AMONG: usize = 8;
/// A search that follows a fruitless one this soon is another try at the same task.
const RETRYING: SignedDuration = SignedDuration::from_mins(2);
const MOST_STEPS: usize = 64;

pub(crate) type Name = Arc<SkillName>;

#[derive(Debug)]
pub(crate) struct Episode {
    /// The number and the time of its first event.
    pub number: u64,
    pub at: Timestamp,
    pub consumer: Arc<String>,
    /// The place of that consumer's episode before it.
    before: Option<u32>,
    pub key: RequestKey,
    pub offer: Option<Offer>,
    pub steps: Vec<(u64, EpisodeStep)>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Offer {
    pub ranking: Box<[Name]>,
    pub companions: Box<[Name]>,
    pub fits: bool,
    pub micros: u32,
    pub has_text: bool,
    /// How many fruitless searches came right before it.
    pub retries: u8,
    pub cohort: Option<Cohort>,
}

#[derive(Debug, Clone)]
pub(crate) enum EpisodeStep {
    Load(Name),
    Miss(Name),
    Run { skill: Name, script: Arc<String>, has_failed: bool, lacks: Option<Arc<String>> },
    Denial(Option<Name>, Arc<String>),
    Report(Outcome, Option<Name>),
}

#[derive(Debug, Default)]
pub struct Episodes {
    pub(crate) all: Vec<Episode>,
    /// The number of the last event that was added.
    pub last: u64,
    pub events: usize,
    /// Only this experiment's cohorts are kept.
    experiment: Option<ExperimentId>,
    by_id: HashMap<Uuid, usize>,
    latest: HashMap<Arc<String>, u32>,
    names: HashSet<Name>,
    words: HashSet<Arc<String>>,
}

/// How one skill has fared.
#[derive(Debug, Clone, Default, Serialize)]
pub struct UseCounts {
    pub offered_first: usize,
    pub loads: usize,
    pub runs: usize,
    pub successes: usize,
    pub failures: usize,
    pub wrong: usize,
    pub last_used: Option<Timestamp>,
}

fn shared<T: Eq + Hash>(known: &mut HashSet<Arc<T>>, value: T) -> Arc<T> {
    known.get(&value).cloned().unwrap_or_else(|| {
        let new = Arc::new(value);
        known.insert(Arc::clone(&new));
        new
    })
}

impl Episodes {
    /// For the events after the number `last`, with the cohorts of `experiment`.
    pub(crate) fn new(last: u64, experiment: Option<ExperimentId>) -> Self {
        Self { last, experiment, ..Self::default() }
    }

    pub fn add(&mut self, number: u64, Event { at, actor, correlation_id, kind, .. }: Event) {
        self.last = number;
        self.events += 1;
        let consumer = shared(&mut self.words, actor.id);
        let mut name = |name| shared(&mut self.names, name);
        let mut word = |word| shared(&mut self.words, word);
        let step = match kind {
            EventKind::Find(search) => {
                let before = self.latest.get(&consumer).and_then(|place| self.all.get(*place as usize));
                let before = before.filter(|other| other.steps.is_empty() && at.duration_since(other.at) < RETRYING);
                let earlier = before.and_then(|other| other.offer.as_ref());
                let offer = Offer {
                    ranking: search.offered.into_iter().map(&mut name).collect(),
                    companions: search.companions.into_iter().map(&mut name).collect(),
                    fits: search.fits,
                    micros: search.micros,
                    has_text: search.request.is_some(),
                    retries: earlier.map_or(0, |offer| offer.retries.saturating_add(1)),
                    cohort: search.cohort.filter(|_| search.experiment == self.experiment),
                };
                let place = self.begin(number, at, consumer, search.request_key, Some(offer));
                self.by_id.insert(correlation_id, place);
                return;
            }
            EventKind::Load { skill } => EpisodeStep::Load(name(skill)),
            EventKind::Miss { name: asked } => EpisodeStep::Miss(name(asked)),
            EventKind::Run { skill, script, exit_code, lacks } => EpisodeStep::Run {
                skill: name(skill),
                script: word(script),
                has_failed: exit_code != Some(0),
                lacks: lacks.map(word),
            },
            EventKind::Denial { skill, permission } => EpisodeStep::Denial(skill.map(name), word(permission)),
            EventKind::Feedback { outcome, skill, .. } => EpisodeStep::Report(outcome, skill.map(name)),
        };
        let known = self.by_id.get(&correlation_id).copied();
        // Nobody adds to another's episode, since that would be counted as the other's.
        if known.and_then(|place| self.all.get(place)).is_some_and(|episode| episode.consumer != consumer) {
            return;
        }
        let known = known.or_else(|| self.awaiting(&step, &consumer, at));
        let place = known.unwrap_or_else(|| {
            // With no request to tell two reports apart, those that say the same on one day are one.
            let key = match &step {
                EpisodeStep::Report(..) => hash(&format!("{consumer} {step:?} {}", at.as_second() / 86_400)),
                _ => number,
            };
            self.begin(number, at, consumer, RequestKey(key), None)
        });
        self.by_id.insert(correlation_id, place);
        self.all.get_mut(place).into_iter().for_each(|episode| episode.take(number, &step));
    }

    /// Returns the new episode's place.
    fn begin(
        &mut self,
        number: u64,
        at: Timestamp,
        consumer: Arc<String>,
        key: RequestKey,
        offer: Option<Offer>,
    ) -> usize {
        let place = self.all.len();
        let before = self.latest.insert(Arc::clone(&consumer), place as u32);
        self.all.push(Episode { number, at, consumer, before, key, offer, steps: Vec::new() });
        place
    }

    /// A hook has no way to hand an id on, and a model may drop one. The load then goes with the search that offered
    /// the skill, or else with the latest, which has missed it.
    fn awaiting(&self, step: &EpisodeStep, consumer: &Arc<String>, at: Timestamp) -> Option<usize> {
        let EpisodeStep::Load(skill) = step else { return None };
        let placed = |place: Option<u32>| Some((place? as usize, self.all.get(place? as usize)?));
        let recent = std::iter::successors(placed(self.latest.get(consumer).copied()), |(_, one)| placed(one.before));
        let mut own = recent.take(JOINED_AMONG).filter(|(_, one)| at.duration_since(one.at) < JOINING);
        let found = own.clone().find(|(_, episode)| {
            let is_offered = episode.offer.as_ref().is_some_and(|offer| offer.rank_of(skill).is_some());
            is_offered || matches!(episode.steps.as_slice(), [(_, EpisodeStep::Miss(_))])
        });
        let is_open = |(_, episode): &(usize, &Episode)| episode.first_report().is_none();
        let latest = || own.find(|(_, episode)| episode.offer.is_some()).filter(is_open);
        found.filter(is_open).or_else(latest).map(|(place, _)| place)
    }

    pub fn searches(&self) -> usize {
        self.all.iter().filter(|episode| episode.offer.is_some()).count()
    }

    /// How many searches found no skill that fits.
    pub fn unanswered(&self) -> usize {
        self.all.iter().filter(|episode| episode.offer.is_some() && episode.first_offered().is_none()).count()
    }

    /// The skills that the reports with this correlation id are about, each with the last report on it.
    pub fn reported(&self, id: Uuid) -> BTreeMap<SkillName, Outcome> {
        let reports = self.by_id.get(&id).and_then(|place| self.all.get(*place)).into_iter().flat_map(Episode::reports);
        reports.map(|(skill, outcome)| ((**skill).clone(), outcome)).collect()
    }

    pub fn uses(&self) -> BTreeMap<&SkillName, UseCounts> {
        let mut uses = BTreeMap::<&SkillName, UseCounts>::new();
        for episode in &self.all {
            episode.first_offered().into_iter().for_each(|top| uses.entry(top).or_default().offered_first += 1);
            let mut used = |skill, count: fn(&mut UseCounts) -> &mut usize| {
                let tally = uses.entry(skill).or_default();
                *count(tally) += 1;
                tally.last_used = tally.last_used.max(Some(episode.at));
            };
            episode.loaded().into_iter().for_each(|skill| used(skill, |tally| &mut tally.loads));
            for (_, step) in &episode.steps {
                if let EpisodeStep::Run { skill, .. } = step {
                    used(skill, |tally| &mut tally.runs);
                }
            }
            for (skill, outcome) in episode.reports() {
                match outcome {
                    Outcome::Success => used(skill, |tally| &mut tally.successes),
                    Outcome::Failure => used(skill, |tally| &mut tally.failures),
                    Outcome::WrongSkill | Outcome::NoSkill => used(skill, |tally| &mut tally.wrong),
                }
            }
        }
        uses
    }
}

impl Offer {
    pub(crate) fn rank_of(&self, skill: &SkillName) -> Option<usize> {
        let is_companion = self.companions.iter().any(|other| **other == *skill);
        self.ranking.iter().position(|other| **other == *skill).or(is_companion.then_some(1))
    }

    pub(crate) fn first(&self) -> Option<&Name> {
        self.ranking.first().filter(|_| self.fits)
    }
}

impl Episode {
    /// Adds `step`. A report is settled here into what it says of each skill.
    fn take(&mut self, number: u64, step: &EpisodeStep) {
        let said = |outcome, skill: &Name| EpisodeStep::Report(outcome, Some(Arc::clone(skill)));
        let loaded = self.loaded();
        let latest = loaded.last().copied().or(self.first_offered());
        let steps = match step {
            EpisodeStep::Load(skill) if loaded.contains(&skill) => return,
            EpisodeStep::Report(Outcome::NoSkill, _) => {
                let withdrawn = self.reported_as(Outcome::Success).into_iter();
                let withdrawn = withdrawn.map(|skill| said(Outcome::WrongSkill, skill));
                withdrawn.chain([EpisodeStep::Report(Outcome::NoSkill, None)]).collect()
            }
            EpisodeStep::Report(Outcome::Success, None) if !loaded.is_empty() => {
                let unjudged =
                    Vec::from_iter(loaded.iter().copied().filter(|skill| self.last_report_on(skill).is_none()));
                let meant = if unjudged.is_empty() { Vec::from_iter(latest) } else { unjudged };
                meant.into_iter().map(|skill| said(Outcome::Success, skill)).collect()
            }
            EpisodeStep::Report(outcome, named) => {
                vec![EpisodeStep::Report(*outcome, named.as_ref().or(latest).cloned())]
            }
            other => vec![other.clone()],
        };
        // One id that is used without end must not make each step slower than the last. A verdict still has room.
        let is_verdict = matches!(step, EpisodeStep::Report(..) | EpisodeStep::Denial(..));
        if self.steps.len() < MOST_STEPS * if is_verdict { 2 } else { 1 } {
            self.steps.reserve_exact(steps.len());
            self.steps.extend(steps.into_iter().map(|step| (number, step)));
        }
    }

    pub(crate) fn first_offered(&self) -> Option<&Name> {
        self.offer.as_ref()?.first()
    }

    pub(crate) fn has_text(&self) -> bool {
        self.offer.as_ref().is_some_and(|offer| offer.has_text)
    }

    /// In order. [`Episode::take`] adds each once.
    pub(crate) fn loaded(&self) -> Vec<&Name> {
        let loads = self.steps.iter().filter_map(|(_, step)| match step {
            EpisodeStep::Load(skill) => Some(skill),
            _ => None,
        });
        loads.collect()
    }

    fn last_report_on(&self, skill: &Name) -> Option<Outcome> {
        self.steps.iter().rev().find_map(|(_, step)| match step {
            EpisodeStep::Report(outcome, Some(other)) if other == skill => Some(*outcome),
            _ => None,
        })
    }

    /// The last report on each skill.
    pub(crate) fn reports(&self) -> Vec<(&Name, Outcome)> {
        let mut reports: Vec<(&Name, Outcome)> = Vec::new();
        for (_, step) in &self.steps {
            if let EpisodeStep::Report(outcome, Some(skill)) = step {
                reports.retain(|(other, _)| *other != skill);
                reports.push((skill, *outcome));
            }
        }
        reports
    }

    pub(crate) fn reported_as(&self, outcome: Outcome) -> Vec<&Name> {
        self.reports().into_iter().filter(|(_, said)| *said == outcome).map(|(skill, _)| skill).collect()
    }

    /// The skills that worked, and those that were loaded after one and drew no complaint.
    pub(crate) fn needed(&self) -> Vec<&Name> {
        let mut needed = self.reported_as(Outcome::Success);
        let later = self.loaded().into_iter().skip_while(|skill| !needed.contains(skill));
        let later = Vec::from_iter(later.filter(|skill| self.last_report_on(skill).is_none()));
        needed.extend(later);
        needed
    }

    pub(crate) fn first_report(&self) -> Option<u64> {
        self.steps.iter().find_map(|(number, step)| matches!(step, EpisodeStep::Report(..)).then_some(*number))
    }

    pub(crate) fn says_no_skill(&self) -> bool {
        let says = self.steps.iter().any(|(_, step)| matches!(step, EpisodeStep::Report(Outcome::NoSkill, _)));
        says && self.needed().is_empty()
    }

    pub(crate) fn is_denied(&self) -> bool {
        self.steps.iter().any(|(_, step)| matches!(step, EpisodeStep::Denial(..)))
    }

    /// A reference to the event that says most of it.
    pub(crate) fn reference(&self) -> String {
        let last = self.steps.last().map(|(number, step)| (*number, matches!(step, EpisodeStep::Report(..))));
        let (number, is_feedback) = last.unwrap_or((self.number, false));
        format!("{}:{}", if is_feedback { "feedback" } else { "event" }, id_of(number, is_feedback))
    }
}
