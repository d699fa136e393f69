//! Judges each sample with gates that were fitted without its request, and sets the thresholds from that.

use std::fmt::Write;

use skillhold_route::gate::{FitVerdict, Thresholds};

use crate::FitResult;
use crate::gates::Gates;
use crate::samples::{Catalog, Ranked, Sample};
use crate::sets::NAMES;

/// `find` answers as much as it can while it refuses this share of each whole set's off-topic requests.
const LEAST_REFUSED: f64 = 0.85;
/// The hook speaks as often as it can while it does so for at most this share of all those, and of the requests
/// that have no skill in a small catalog.
const MOST_INTRUSIONS: f64 = 0.04;
const SMALL_CATALOG: usize = 30;

/// A sample, with the gates of its fold.
#[derive(Debug, Clone, Copy)]
pub(crate) struct HeldOut<'a> {
    pub sample: &'a Sample,
    pub gates: &'a Gates,
}

/// What a user with or without the model gets for one request.
#[derive(Debug)]
struct Response {
    has_skill: bool,
    is_answered: bool,
    /// `None` also if it is not answered.
    rank: Option<usize>,
    hook_speaks: bool,
    hook_is_right: bool,
}

impl HeldOut<'_> {
    fn verdict(&self, ranked: &Ranked, thresholds: Thresholds) -> FitVerdict {
        let signals = ranked.signals.as_ref();
        signals.and_then(|top| Some(self.gates.get(&top.kind)?.judge(top, thresholds))).unwrap_or_default()
    }

    fn response(&self, has_model: bool, thresholds: Thresholds) -> Response {
        let Sample { by_words, with_model, has_skill, .. } = self.sample;
        let found = if has_model { with_model } else { by_words };
        let hooked = if self.verdict(by_words, thresholds).is_doubtful(thresholds) { found } else { by_words };
        let is_answered = self.verdict(found, thresholds).fits;
        let hook_speaks = self.verdict(hooked, thresholds).is_sure(thresholds);
        let rank = found.rank.filter(|_| is_answered);
        Response {
            has_skill: *has_skill,
            is_answered,
            rank,
            hook_speaks,
            hook_is_right: hook_speaks && hooked.names_right,
        }
    }
}

/// The share that passes `test`, of the responses to requests that have a skill or to those that have none.
fn share(responses: &[Response], has_skill: bool, test: impl Fn(&Response) -> bool) -> f64 {
    let among = || responses.iter().filter(|response| response.has_skill == has_skill);
    among().filter(|response| test(response)).count() as f64 / among().count() as f64
}

/// The greater share, with the model or without, of the requests among `samples` that have no skill and pass `test`.
fn worst(samples: &[&HeldOut<'_>], thresholds: Thresholds, test: fn(&Response) -> bool) -> f64 {
    let responses = |has_model| Vec::from_iter(samples.iter().map(|one| one.response(has_model, thresholds)));
    share(&responses(false), false, test).max(share(&responses(true), false, test))
}

/// Each is the lowest that is strict enough.
pub(crate) fn thresholds(held_out: &[HeldOut<'_>]) -> FitResult<Thresholds> {
    let without_skill = |test: &dyn Fn(&Sample) -> bool| {
        Vec::from_iter(held_out.iter().filter(|one| !one.sample.has_skill && test(one.sample)))
    };
    let hundredths = |range: std::ops::Range<i16>| range.map(|step| f32::from(step) / 100.0);
    let sets = NAMES.map(|set| without_skill(&|sample| sample.catalog == Catalog::Whole && sample.set == set));
    let answering = hundredths(-200..200)
        .map(|answers_from| Thresholds { answers_from, speaks_from: 1.0, doubt_among_few: 0.0 })
        .find(|tried| sets.iter().all(|set| 1.0 - worst(set, *tried, |one| one.is_answered) >= LEAST_REFUSED))
        .ok_or("no threshold refuses enough")?;
    let is_quiet = |samples: &[_], tried: &Thresholds| worst(samples, *tried, |one| one.hook_speaks) <= MOST_INTRUSIONS;
    let whole = sets.concat();
    let speaking = hundredths(0..100)
        .map(|speaks_from| Thresholds { speaks_from, ..answering })
        .find(|tried| is_quiet(&whole, tried))
        .ok_or("no threshold keeps the hook quiet")?;
    let small = without_skill(&|sample| sample.skills < SMALL_CATALOG);
    let mut doubting = hundredths(0..500).map(|doubt_among_few| Thresholds { doubt_among_few, ..speaking });
    Ok(doubting.find(|tried| is_quiet(&small, tried)).ok_or("nothing keeps the hook quiet in small catalogs")?)
}

/// The figures as a Markdown table, in percent.
pub(crate) fn table(held_out: &[HeldOut<'_>], thresholds: Thresholds) -> FitResult<String> {
    let mut table = "| Set | Ranked by | Right first | Right in five | Refused | Hook is right | Hook intrudes |\n\
                     |---|---|---|---|---|---|---|\n"
        .to_owned();
    for (catalog, part) in [(Catalog::Whole, ""), (Catalog::Part, ", 1 to 100 skills")] {
        for set in NAMES {
            let among = |one: &&HeldOut<'_>| one.sample.set == set && one.sample.catalog == catalog;
            let samples = || held_out.iter().filter(among).filter(|one| !one.sample.is_orphan);
            for (has_model, how) in [(false, "Words"), (true, "Words and meaning")] {
                let responses = Vec::from_iter(samples().map(|one| one.response(has_model, thresholds)));
                let shares = [
                    share(&responses, true, |one| one.rank == Some(1)),
                    share(&responses, true, |one| one.rank.is_some()),
                    share(&responses, false, |one| !one.is_answered),
                    share(&responses, true, |one| one.hook_is_right),
                    share(&responses, false, |one| one.hook_speaks),
                ];
                let cells = shares.map(|share| format!("{:.1}", share * 100.0)).join(" | ");
                writeln!(table, "| {set}{part} | {how} | {cells} |")?;
            }
        }
    }
    Ok(table)
}
