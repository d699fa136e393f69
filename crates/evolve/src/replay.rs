//! The replay: recorded requests, answered again by a revision and by its parent.
//!
//! The requests are split in five by their keys. Each fifth is put to both sides without the intents that came from
//! that fifth, so no request meets what was learned from it, and still all of them teach.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use skillhold_model::Result;

use crate::episode::{Episode, Offer};
use crate::evidence::{Evidence, Weight};
use crate::metric::MetricValues;
use crate::pressure::Texts;
use crate::score::{CohortScores, Mean, NeededSkill};
use crate::vocabulary::rounded;
use crate::{
    AdaptationClass, Episodes, Metric, MetricValue, ReplayRequest, RequestKey, RevisionEntries, RevisionEntry,
    SkillCatalog,
};

const FOLDS: u64 = 5;
/// Fewer requests than this say nothing.
pub(crate) const LEAST_CASES: usize = 20;
/// The newest this many are learned from and replayed.
pub(crate) const MOST_CASES: usize = 4000;
/// With this many requests of their own, untaught skills are also judged by those alone.
const ENOUGH_UNTAUGHT: u32 = 200;

/// One distinct request, and what most of those who made it say that it needs.
#[derive(Debug, Clone)]
pub(crate) struct Case {
    pub key: RequestKey,
    pub text: String,
    pub want: NeededSkill,
    pub evidence: Evidence,
    pub at: jiff::Timestamp,
    pub was_met: bool,
    pub consumers: BTreeSet<Arc<String>>,
}

/// Newest first.
pub(crate) fn cases(episodes: &Episodes, texts: Texts<'_>) -> Result<Vec<Case>> {
    let mut votes = HashMap::<RequestKey, BTreeMap<&Arc<String>, _>>::new();
    let wordless = RequestKey::of(&BTreeSet::new());
    let newest = episodes.all.iter().rev().filter(|episode| episode.has_text() && episode.key != wordless);
    let is_reported = |episode: &&Episode| episode.first_report().is_some();
    // Reports come first, so that no load takes the place of one.
    for episode in newest.clone().filter(is_reported).chain(newest.filter(|episode| !is_reported(episode))) {
        if (votes.len() < MOST_CASES || votes.contains_key(&episode.key))
            && let Some((evidence, want)) = Evidence::of(episode)
        {
            // A consumer has one vote on a request, its latest.
            votes.entry(episode.key).or_default().entry(&episode.consumer).or_insert((want, episode, evidence));
        }
    }
    let mut cases = Vec::new();
    for (key, votes) in votes {
        let backers = |want: &NeededSkill| {
            BTreeSet::from_iter(votes.iter().filter(|(_, (other, ..))| other == want).map(|(who, _)| Arc::clone(who)))
        };
        let winner =
            votes.values().max_by_key(|(want, episode, evidence)| (*evidence, backers(want).len(), episode.number));
        let Some(&(ref want, episode, evidence)) = winner else { continue };
        let was_met = episode.offer.as_ref().is_some_and(|offer| want.is_met_by(offer));
        let case =
            |text| Case { key, text, want: want.clone(), evidence, at: episode.at, was_met, consumers: backers(want) };
        cases.extend(texts(episode.number)?.map(|text| (episode.number, case(text))));
    }
    cases.sort_by_key(|(number, _)| std::cmp::Reverse(*number));
    Ok(cases.into_iter().map(|(_, case)| case).collect())
}

#[derive(Debug, Default)]
pub(crate) struct Replay {
    pub control: CohortScores,
    pub treatment: CohortScores,
    /// The requests that only the revision serves well, and only its parent.
    pub wins: Weight,
    pub losses: Weight,
    /// Who made those that it wins.
    pub winners: BTreeSet<Arc<String>>,
    /// What an untaught skill gains: by every request as if its skill were one, and by those whose skill is.
    as_if_untaught: Mean,
    untaught: Mean,
    pub is_hybrid: bool,
}

pub(crate) fn offers(
    catalog: &mut dyn SkillCatalog,
    layer: &RevisionEntries,
    probes: &[ReplayRequest<'_>],
    is_hybrid: &mut bool,
) -> Result<Vec<Offer>> {
    let answers = catalog.answers(layer, probes)?;
    let companions = Vec::from_iter(layer.companions());
    *is_hybrid |= answers.iter().any(|answer| answer.is_hybrid);
    let offer = |answer: crate::ReplayAnswer| {
        let with = companions.iter().filter(|(skill, _)| answer.offered.first() == Some(skill));
        let companions = with.map(|(_, other)| Arc::new((*other).clone())).collect();
        let ranking = answer.offered.into_iter().map(Arc::new).collect();
        Offer { ranking, companions, fits: answer.fits, micros: answer.micros, ..Offer::default() }
    };
    Ok(answers.into_iter().map(offer).collect())
}

impl Replay {
    pub(crate) fn of(
        cases: &[Case],
        parent: &RevisionEntries,
        revision: &RevisionEntries,
        catalog: &mut dyn SkillCatalog,
    ) -> Result<Self> {
        let mut replay = Self::default();
        let mut is_hybrid = false;
        let taught = revision.taught();
        let labelled = cases.iter().filter_map(|case| Some((case.text.as_str(), &**case.want.skill()?)));
        catalog.hold_out(&Vec::from_iter(labelled))?;
        // A keyword or a description that only repeats a request is held out as an intent is.
        let keys = HashSet::<RequestKey>::from_iter(cases.iter().map(|case| case.key));
        let fold_of = |entry: &RevisionEntry| {
            let key = RequestKey::of(&catalog.words(entry.lesson()?.1));
            (matches!(entry, RevisionEntry::Intent { .. }) || keys.contains(&key)).then_some(key.0 % FOLDS)
        };
        let folds = BTreeMap::from_iter(parent.0.union(&revision.0).filter_map(|entry| Some((entry, fold_of(entry)?))));
        let unlearned = revision.only(|entry| entry.class() != AdaptationClass::Presentation);
        for fold in 0..FOLDS {
            let cases = Vec::from_iter(cases.iter().filter(|case| case.key.0 % FOLDS == fold));
            let [parent, revision] =
                [parent, revision].map(|layer| layer.only(|entry| folds.get(entry) != Some(&fold)));
            let mut ask = |layer: &RevisionEntries, forgets: bool| {
                let probes = cases.iter().map(|case| ReplayRequest {
                    request: &case.text,
                    untaught: case.want.skill().map(|skill| &**skill).filter(|_| forgets),
                });
                offers(catalog, layer, &Vec::from_iter(probes), &mut is_hybrid)
            };
            let before = ask(&parent, false)?;
            let after = ask(&revision, false)?;
            for (case, (before, after)) in cases.iter().zip(before.iter().zip(&after)) {
                replay.compare(case, before, after);
            }
            // How each request's skill fares if no skill has learned anything, and if only the others have.
            let (bare, forgetful) = match taught.is_empty() {
                true => (after.clone(), after),
                false if parent == unlearned => (before, ask(&revision, true)?),
                false => (ask(&unlearned, false)?, ask(&revision, true)?),
            };
            for (case, (bare, forgetful)) in cases.iter().zip(bare.iter().zip(&forgetful)) {
                let Some(skill) = case.want.skill() else { continue };
                let is_first = |offer: &Offer| f64::from(offer.rank_of(skill) == Some(0));
                let gain = is_first(forgetful) - is_first(bare);
                replay.as_if_untaught.add(gain);
                if !taught.contains(&**skill) {
                    replay.untaught.add(gain);
                }
            }
        }
        Ok(Self { is_hybrid, ..replay })
    }

    fn compare(&mut self, case: &Case, before: &Offer, after: &Offer) {
        let was = self.control.add(Some(&case.want), before);
        let is = self.treatment.add(Some(&case.want), after);
        if was {
            self.control.compatibility.add(true);
            self.treatment.compatibility.add(is);
            (!is).then(|| self.losses.add(case.evidence.weight_against()));
        } else if is && case.evidence != Evidence::Followed {
            self.wins.add(case.evidence.weight_for());
            self.winners.extend(case.consumers.iter().cloned());
        }
    }

    pub(crate) fn metrics(&self) -> MetricValues {
        let Self { control, treatment, as_if_untaught: supposed, untaught: real, .. } = self;
        let change = |of: fn(&CohortScores) -> Mean| Some(rounded(of(treatment).value()? - of(control).value()?));
        let real = real.value().filter(|_| real.count >= ENOUGH_UNTAUGHT);
        let numbers = [
            (Metric::SuccessRate, treatment.success.value()),
            (Metric::SuccessChange, change(|side| side.success)),
            (Metric::AnswerRate, treatment.answered.value()),
            (Metric::AnswerChange, change(|side| side.answered)),
            (Metric::UntaughtChange, supposed.value().map(|supposed| real.map_or(supposed, |real| real.min(supposed)))),
            (Metric::LatencyMs, treatment.median_ms()),
        ];
        let mode = (Metric::Mode, MetricValue::Word(if self.is_hybrid { "hybrid" } else { "lexical" }.into()));
        let measured = numbers.into_iter().filter_map(|(name, value)| Some((name, MetricValue::Number(value?))));
        measured.chain([mode]).collect()
    }
}
