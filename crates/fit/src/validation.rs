//! Judges each sample with gates that were fitted without its request, and sets the thresholds from that.

use skillhold_route::gate::{FitVerdict, Gate, THRESHOLDS, Thresholds};
use skillhold_route::model::ModelProfile;
use skillhold_route::signals::GateKind;

use crate::FitResult;
use crate::gates::Gates;
use crate::samples::{Catalog, Ranked, Sample};
use crate::sets::NAMES;

/// `find` answers as much as it can while it refuses this share of each whole set's off-topic requests. Words alone
/// tell less, and would lose too many real requests at the same share.
const LEAST_REFUSED: f64 = 0.85;
const LEAST_REFUSED_BY_WORDS: f64 = 0.82;
/// Fewer requests of a set say too little of a gate.
const LEAST_REQUESTS: usize = 30;
/// The hook speaks as often as it can while it does so for at most this share of all off-topic requests.
const MOST_INTRUSIONS: f64 = 0.025;
/// The same in a small catalog, where a request whose skill is missing is often close to one that is there.
const MOST_INTRUSIONS_AMONG_FEW: f64 = 0.04;
const SMALL_CATALOG: usize = 30;

/// The models that a user may have fetched.
pub(crate) const SETUPS: [(&str, &[ModelProfile]); 4] = [
    ("Words", &[]),
    ("Both models", &ModelProfile::ALL),
    ("English alone", &[ModelProfile::English]),
    ("Multilingual alone", &[ModelProfile::Multilingual]),
];

/// A sample, with the gates of its fold.
#[derive(Debug, Clone, Copy)]
pub(crate) struct HeldOut<'a> {
    pub sample: &'a Sample,
    pub gates: &'a Gates,
}

/// What a user gets for one request.
#[derive(Debug)]
pub(crate) struct Response {
    pub has_skill: bool,
    pub is_answered: bool,
    /// Also if it is not answered.
    pub rank: Option<usize>,
    pub hook_speaks: bool,
    pub hook_is_right: bool,
}

pub(crate) fn held_out<'a>(samples: &'a [Sample], folds: &'a [Gates]) -> Vec<HeldOut<'a>> {
    samples.iter().filter_map(|sample| Some(HeldOut { sample, gates: folds.get(sample.fold)? })).collect()
}

impl HeldOut<'_> {
    fn verdict(&self, ranked: &Ranked, thresholds: Thresholds) -> FitVerdict {
        let signals = ranked.signals.as_ref();
        signals.and_then(|top| Some(self.gates.get(&top.kind)?.judge(top, thresholds))).unwrap_or_default()
    }

    pub(crate) fn response(&self, models: &[ModelProfile], thresholds: Thresholds) -> Response {
        let Sample { by_words, by_models, has_skill, is_foreign, .. } = self.sample;
        let found = by_models.iter().find(|(model, _)| models.contains(model)).map_or(by_words, |(_, ranked)| ranked);
        let hooked =
            if self.verdict(by_words, thresholds).is_doubtful(*is_foreign, thresholds) { found } else { by_words };
        let hook_speaks = self.verdict(hooked, thresholds).is_sure(thresholds);
        Response {
            has_skill: *has_skill,
            is_answered: self.verdict(found, thresholds).fits,
            rank: found.rank,
            hook_speaks,
            hook_is_right: hook_speaks && hooked.names_right,
        }
    }
}

/// The share of `items` that passes `test`.
pub(crate) fn share<T>(items: &[T], test: impl Fn(&T) -> bool) -> f64 {
    items.iter().filter(|item| test(item)).count() as f64 / items.len() as f64
}

fn hundredths(range: std::ops::Range<i16>) -> impl Iterator<Item = f32> {
    range.map(|step| f32::from(step) / 100.0)
}

fn is_off_topic(sample: &Sample) -> bool {
    !sample.has_skill && sample.catalog == Catalog::Whole
}

/// The lowest threshold for `find` at which the gate `kind` refuses enough. With no set to tell, that is even odds.
pub(crate) fn answers_from(held_out: &[HeldOut<'_>], kind: GateKind) -> FitResult<f32> {
    let least = if kind == GateKind::Words { LEAST_REFUSED_BY_WORDS } else { LEAST_REFUSED };
    let sets = NAMES.map(|set| {
        let off_topic = held_out.iter().filter(|one| is_off_topic(one.sample) && one.sample.set == set);
        Vec::from_iter(off_topic.filter_map(|one| Some((one.gates.get(&kind)?, one.sample.judged_by(kind)?.1))))
    });
    let sets = Vec::from_iter(sets.into_iter().filter(|set| set.len() >= LEAST_REQUESTS));
    let refuses_enough = |answers_from: &f32| {
        let tried = |gate: &Gate| Gate { answers_from: *answers_from, ..gate.clone() };
        sets.iter().all(|set| share(set, |(gate, top)| !tried(gate).judge(top, THRESHOLDS).fits) >= least)
    };
    Ok(hundredths(if sets.is_empty() { 0..1 } else { -200..200 })
        .find(refuses_enough)
        .ok_or("nothing refuses enough")?)
}

/// Each is the lowest that keeps the hook quiet enough, whichever models a user has.
pub(crate) fn thresholds(held_out: &[HeldOut<'_>]) -> FitResult<Thresholds> {
    let is_quiet = |among: fn(&Sample) -> bool, most: f64| {
        let samples = Vec::from_iter(held_out.iter().filter(move |one| among(one.sample)));
        move |tried: &Thresholds| {
            let intrusions = |models| share(&samples, |one| one.response(models, *tried).hook_speaks);
            SETUPS.iter().all(|(_, models)| intrusions(models) <= most)
        }
    };
    let speaking = hundredths(0..100)
        .map(|speaks_from| Thresholds { speaks_from, doubt_among_few: 0.0 })
        .find(is_quiet(is_off_topic, MOST_INTRUSIONS))
        .ok_or("no threshold keeps the hook quiet")?;
    let mut doubting = hundredths(0..500).map(|doubt_among_few| Thresholds { doubt_among_few, ..speaking });
    let is_quiet = is_quiet(|sample| !sample.has_skill && sample.skills < SMALL_CATALOG, MOST_INTRUSIONS_AMONG_FEW);
    Ok(doubting.find(is_quiet).ok_or("nothing keeps the hook quiet in small catalogs")?)
}
