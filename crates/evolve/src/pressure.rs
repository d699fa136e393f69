//! The fixed rules that turn episodes into pressures. `docs/reference/learning.md` has each in words.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use serde::Serialize;
use skillhold_model::text::count;
use skillhold_model::{Digest, Result, SkillName};

use crate::episode::{Episode, EpisodeStep, Name};
use crate::evidence::{Evidence, Weight};
use crate::vocabulary::rounded;
use crate::{
    Episodes, LearningRules, Outcome, PressureClass, PressureId, RecordHeader, RequestKey, SkillCatalog, Window,
};

/// Fewer distinct requests than this are no pressure.
pub(crate) const LEAST_REQUESTS: usize = 3;
/// Of the episodes that must be read to be understood, the newest this many are.
const MOST_READ: usize = 2000;
const MOST_CITED: usize = 5;

/// What was seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Symptom {
    Worked,
    SearchedAgain,
    LoadedTogether,
    Switched,
    Misnamed,
    ReportedWrong,
    RankedLow,
    LoadedInstead,
    Disabled,
    InSource,
    Unmet,
    LacksProgram,
    PastBoundary,
    Denied,
    ScriptFails,
    ReportedFailing,
}

#[derive(Debug, Clone, Serialize)]
pub struct Pressure {
    #[serde(flatten)]
    pub stamp: RecordHeader,
    pub id: PressureId,
    pub class: PressureClass,
    pub sign: Symptom,
    pub skills: Vec<SkillName>,
    /// The word, the script, the program, the permission, the source or the boundary that it is about.
    pub topic: Option<String>,
    pub summary: String,
    pub requests: usize,
    pub consumers: usize,
    /// Its part of all the distinct requests in the window.
    pub share: f64,
    pub window: Window,
    pub evidence: Vec<String>,
}

impl Symptom {
    fn class(self) -> PressureClass {
        use PressureClass::*;
        match self {
            Self::Worked => NaturalUsage,
            Self::SearchedAgain | Self::LoadedTogether => SuccessfulButInefficientUsage,
            Self::Switched | Self::Misnamed => RecoverableMisunderstanding,
            Self::ReportedWrong => RepeatedExpectationMismatch,
            Self::RankedLow | Self::LoadedInstead => PoorDiscoverability,
            Self::Disabled | Self::InSource => MissingInterfaceCapability,
            Self::Unmet | Self::LacksProgram => MissingBackendCapability,
            Self::PastBoundary => OutOfScopeDemand,
            Self::Denied => ProhibitedDemand,
            Self::ScriptFails | Self::ReportedFailing => ImplementationFailure,
        }
    }

    /// Whether this many distinct requests make a pressure.
    fn is_recurring(self, requests: usize) -> bool {
        let evidence = if self == Self::LoadedInstead { Evidence::Loaded } else { Evidence::Reported };
        std::iter::repeat_n(evidence.weight_for(), requests).sum::<Weight>().rounded_down() >= LEAST_REQUESTS
    }

    fn words(self, skills: &[Name], topic: Option<&str>) -> String {
        let [one, other] = [0, 1].map(|at| skills.get(at).map_or("a skill", |skill| skill.as_str()));
        let about = topic.map(|word| format!(" for requests with “{word}”")).unwrap_or_default();
        let topic = topic.unwrap_or_default();
        match self {
            Self::Worked => format!("{one} was offered first, and worked"),
            Self::SearchedAgain => format!("{one} worked, but took three searches or more"),
            Self::LoadedTogether => format!("{one} is nearly always loaded with {other}"),
            Self::Switched => format!("{one} was loaded, and then {other} worked"),
            Self::Misnamed => format!("{one} was asked for and does not exist, and then {other} worked"),
            Self::ReportedWrong => format!("{one} was the wrong skill{about}"),
            Self::RankedLow => format!("{one} worked, and was not offered first"),
            Self::LoadedInstead => format!("{one} was loaded with no report, and was not offered first"),
            Self::Disabled => {
                format!("{one} would have fitted, and is disabled; `skillhold enable {one}` brings it back")
            }
            Self::InSource => format!("{one} would have fitted; `skillhold add {topic} -s {one}` installs it"),
            Self::Unmet => format!("no known skill fits{about}"),
            Self::LacksProgram => format!("{one} needs {topic}, which is not there"),
            Self::PastBoundary if skills.is_empty() => format!("the policy says that “{topic}” is out of scope"),
            Self::PastBoundary => format!("{one} says that it is not for “{topic}”"),
            Self::Denied => format!("{one} was denied {topic}"),
            Self::ScriptFails => format!("{topic} of {one} fails in at least half of its runs"),
            Self::ReportedFailing => format!("{one} fails in at least half of the tasks that are reported"),
        }
    }
}

type PressureSubject = (Symptom, Vec<Name>, Option<Arc<String>>);

#[derive(Default)]
struct PressureEvidence<'e> {
    requests: HashSet<RequestKey>,
    consumers: BTreeSet<&'e str>,
    /// Repeats too.
    times: usize,
    newest: Vec<&'e Episode>,
}

#[derive(Default)]
struct PressureScan<'e> {
    seen: BTreeMap<PressureSubject, PressureEvidence<'e>>,
    /// How often there was the chance of a sign that counts only as a share.
    chances: BTreeMap<(Symptom, Name, Option<Arc<String>>), usize>,
    /// Those that met with no skill that worked.
    unsuccessful: Vec<&'e Episode>,
}

/// The request of the event with this number, if it was kept.
pub(crate) type Texts<'a> = &'a dyn Fn(u64) -> Result<Option<String>>;

impl<'e> PressureScan<'e> {
    fn note(&mut self, episode: &'e Episode, sign: Symptom, skills: &[&Name], topic: Option<&Arc<String>>) {
        let subject = (sign, skills.iter().map(|skill| Arc::clone(skill)).collect(), topic.cloned());
        let evidence = self.seen.entry(subject).or_default();
        evidence.times += 1;
        evidence.consumers.insert(&episode.consumer);
        if evidence.requests.insert(episode.key) {
            evidence.newest.insert(0, episode);
            evidence.newest.truncate(MOST_CITED);
        }
    }

    fn chance(&mut self, sign: Symptom, skill: &Name, topic: Option<&Arc<String>>) {
        *self.chances.entry((sign, Arc::clone(skill), topic.cloned())).or_default() += 1;
    }

    fn take(&mut self, episode: &'e Episode) {
        // What a denial has spoilt is evidence of nothing else.
        for (_, step) in &episode.steps {
            match step {
                EpisodeStep::Denial(skill, permission) => {
                    self.note(episode, Symptom::Denied, &Vec::from_iter(skill), Some(permission))
                }
                _ if episode.is_denied() => {}
                EpisodeStep::Run { skill, lacks: Some(program), .. } => {
                    self.note(episode, Symptom::LacksProgram, &[skill], Some(program))
                }
                EpisodeStep::Run { skill, script, has_failed, .. } => {
                    self.chance(Symptom::ScriptFails, skill, Some(script));
                    has_failed.then(|| self.note(episode, Symptom::ScriptFails, &[skill], Some(script)));
                }
                _ => {}
            }
        }
        if !episode.is_denied() {
            self.take_choices(episode);
        }
    }

    fn take_choices(&mut self, episode: &'e Episode) {
        let loaded = episode.loaded();
        let needed = episode.needed();
        for (skill, outcome) in episode.reports().into_iter().filter(|(_, outcome)| *outcome != Outcome::WrongSkill) {
            self.chance(Symptom::ReportedFailing, skill, None);
            (outcome == Outcome::Failure).then(|| self.note(episode, Symptom::ReportedFailing, &[skill], None));
        }
        let used = if episode.first_report().is_none() { &loaded } else { &needed };
        if let Some((first, others)) = used.split_first() {
            self.chance(Symptom::LoadedTogether, first, None);
            others.iter().for_each(|other| self.note(episode, Symptom::LoadedTogether, &[first, other], None));
        }
        let is_refused = episode.offer.as_ref().is_some_and(|offer| !offer.fits) && loaded.is_empty();
        let is_wrong = !episode.reported_as(Outcome::WrongSkill).is_empty();
        if is_wrong || episode.says_no_skill() || (is_refused && needed.is_empty()) {
            self.unsuccessful.push(episode);
        }
        if let Some((Evidence::Loaded, skill)) = Evidence::of_load(episode) {
            self.note(episode, Symptom::LoadedInstead, &[skill], None);
        }
        let Some(worked) = needed.first() else { return };
        for left in loaded.iter().filter(|skill| !needed.contains(skill)) {
            self.note(episode, Symptom::Switched, &[left, worked], None);
        }
        for (_, step) in &episode.steps {
            if let EpisodeStep::Miss(name) = step {
                self.note(episode, Symptom::Misnamed, &[name, worked], None);
            }
        }
        match &episode.offer {
            Some(offer) if offer.first().is_none_or(|top| !needed.contains(&top)) => {
                self.note(episode, Symptom::RankedLow, &[worked], None)
            }
            Some(offer) if offer.retries >= 2 => self.note(episode, Symptom::SearchedAgain, &[worked], None),
            Some(_) if needed.len() == 1 && loaded.len() <= 1 => self.note(episode, Symptom::Worked, &[worked], None),
            _ => {}
        }
    }

    /// Sorts the unsuccessful episodes by what their requests say.
    fn read(&mut self, texts: Texts<'_>, catalog: &mut dyn SkillCatalog, rules: &LearningRules) -> Result<()> {
        let mut boundaries = BTreeMap::new();
        let mut seen = HashSet::new();
        let mut unmet = Vec::new();
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        let newest = std::mem::take(&mut self.unsuccessful).into_iter().rev();
        for episode in newest.filter(|episode| seen.insert((episode.key, &episode.consumer))).take(MOST_READ) {
            let text = if episode.has_text() { texts(episode.number)? } else { None };
            let words = text.as_deref().map(|text| catalog.words(text));
            let wrong = episode.reported_as(Outcome::WrongSkill);
            let nearest = wrong.first().copied().or(episode.offer.as_ref().and_then(|offer| offer.ranking.first()));
            let crossed = [nearest, None].into_iter().find_map(|skill| {
                let stated = boundaries.entry(skill).or_insert_with(|| {
                    let stated = skill.map_or_else(|| rules.out_of_scope.clone(), |skill| catalog.boundaries(skill));
                    Vec::from_iter(stated.into_iter().map(|boundary| (catalog.words(&boundary), Arc::new(boundary))))
                });
                let is_crossed = |own: &BTreeSet<String>| {
                    words.as_ref().is_some_and(|words| own.intersection(words).count() >= own.len().clamp(1, 2))
                };
                Some((skill, Arc::clone(&stated.iter().find(|(own, _)| is_crossed(own))?.1)))
            });
            if let Some((skill, boundary)) = crossed.filter(|_| episode.needed().is_empty()) {
                self.note(episode, Symptom::PastBoundary, &Vec::from_iter(skill), Some(&boundary));
                continue;
            }
            wrong.iter().for_each(|skill| alike.entry(Some(*skill)).or_default().push((episode, text.clone())));
            if episode.says_no_skill() || wrong.is_empty() {
                unmet.push((episode, text));
            }
        }
        let mut found =
            catalog.elsewhere(&Vec::from_iter(unmet.iter().filter_map(|(_, text)| text.as_deref()))).into_iter();
        for (episode, text) in unmet {
            match text.as_ref().and_then(|_| found.next()?) {
                Some(skill) => {
                    let sign = if skill.source.is_some() { Symptom::InSource } else { Symptom::Disabled };
                    self.note(episode, sign, &[&Arc::new(skill.name)], skill.source.map(Arc::new).as_ref());
                }
                // With no text, only a report tells a real need from a prompt that calls for no skill.
                None if text.is_some() || episode.says_no_skill() => {
                    alike.entry(None).or_default().push((episode, text))
                }
                None => {}
            }
        }
        for (skill, episodes) in alike {
            let sign = if skill.is_some() { Symptom::ReportedWrong } else { Symptom::Unmet };
            for (episode, word) in by_commonest_word(episodes, catalog).into_iter().rev() {
                self.note(episode, sign, &Vec::from_iter(skill), word.as_ref());
            }
        }
        Ok(())
    }

    /// Whether a sign that counts only as a share of its chances has that share.
    fn is_usual(&self, (sign, skills, topic): &PressureSubject, evidence: &PressureEvidence<'_>) -> bool {
        let chances = skills.first().and_then(|skill| self.chances.get(&(*sign, Arc::clone(skill), topic.clone())));
        let least = if *sign == Symptom::LoadedTogether { 0.8 } else { 0.5 };
        chances.is_none_or(|chances| evidence.times as f64 >= least * *chances as f64)
    }
}

/// Each episode with the word of its request that most of the others have too. Those with no text are all alike.
fn by_commonest_word<'e>(
    episodes: Vec<(&'e Episode, Option<String>)>,
    catalog: &dyn SkillCatalog,
) -> Vec<(&'e Episode, Option<Arc<String>>)> {
    let words = Vec::from_iter(episodes.iter().map(|(_, text)| text.as_deref().map(|text| catalog.words(text))));
    let mut counts = BTreeMap::<&String, usize>::new();
    let mut spellings = BTreeMap::new();
    words.iter().flatten().flatten().for_each(|word| *counts.entry(word).or_default() += 1);
    let mut named = Vec::new();
    for ((episode, text), words) in episodes.iter().zip(&words) {
        let stem = words.iter().flatten().max_by_key(|word| (counts.get(word), word.len()));
        // A stem is no word to show.
        let spelt = stem.map(|stem| {
            let mut typed = text.iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
            let spell =
                || Arc::new(typed.find(|word| catalog.words(word).iter().eq([stem])).unwrap_or(stem).to_lowercase());
            Arc::clone(spellings.entry(stem).or_insert_with(spell))
        });
        named.push((*episode, spelt));
    }
    named
}

/// By class, and in each the strongest first.
pub(crate) fn gather(
    episodes: &Episodes,
    texts: Texts<'_>,
    catalog: &mut dyn SkillCatalog,
    rules: &LearningRules,
    window: Window,
) -> Result<Vec<Pressure>> {
    let mut scan = PressureScan::default();
    episodes.all.iter().for_each(|episode| scan.take(episode));
    scan.read(texts, catalog, rules)?;
    let all = HashSet::<RequestKey>::from_iter(episodes.all.iter().map(|episode| episode.key)).len();
    let mut pressures = Vec::new();
    for (subject @ (sign, skills, topic), evidence) in &scan.seen {
        let requests = evidence.requests.len();
        let consumers = evidence.consumers.len();
        if !sign.is_recurring(requests) || consumers < rules.least_consumers || !scan.is_usual(subject, evidence) {
            continue;
        }
        let topic = topic.as_deref().cloned();
        pressures.push(Pressure {
            stamp: rules.stamp.clone(),
            id: PressureId::new(format_args!("{:.8}", Digest::of(format!("{subject:?}")))),
            class: sign.class(),
            sign: *sign,
            summary: format!("{} ({})", sign.words(skills, topic.as_deref()), count(requests, "request")),
            skills: skills.iter().map(|skill| (**skill).clone()).collect(),
            topic,
            requests,
            consumers,
            share: rounded(requests as f64 / all as f64),
            window,
            evidence: evidence.newest.iter().map(|episode| episode.reference()).collect(),
        });
    }
    pressures.sort_by_key(|pressure| (pressure.class, Reverse(pressure.requests)));
    Ok(pressures)
}
