//! Which signals each gate reads, and what each sample weighs.

use std::collections::BTreeMap;

use skillhold_route::gate::Gate;
use skillhold_route::signals::{GateKind, Signal};

use crate::FitResult;
use crate::regression::{self, Observation};
use crate::samples::{Catalog, Sample};

pub(crate) type Gates = BTreeMap<GateKind, Gate>;

/// The signals of whether the top skill is the right one. The catalog's size is not among them: a random part of a set
/// seldom has two skills that are alike, and a real small catalog often has.
const FIRST: &[Signal] = &[Signal::Intercept, Signal::Margin];

/// Each gate with its name in the source, and the signals of whether some skill fits.
///
/// `Margin` is not among them: whether a skill fits must not depend on its rivals, or on what has been learned.
///
/// No signal may tell catalogs of over 200 skills apart. Only `typed` has many more, so the gate would learn which set
/// a request is from, and nothing about requests.
pub(crate) const KINDS: [(GateKind, &str, &[Signal]); 5] = {
    use Signal::*;
    #[rustfmt::skip]
    const WITH_MEANING: &[Signal] = &[
        Intercept, Cosine, Prefixes, Phrases, Rarest, Content, ContentInHeading, SharedInHeading, CoveredByHeading,
        UsedPrefixes, Unknown, Length, HeadingLength, RequestLength, LongRequest, Many, Few, ManyAndLong, FewAndLong,
        CosineAndLong, Foreign, CosineIfForeign, Everyday, Keyword,
    ];
    #[rustfmt::skip]
    let kinds: [(_, _, &[_]); 5] = [
        (GateKind::Words, "WORDS", &[
            Intercept, Words, Prefixes, Phrases, Rarest, Strongest, Content, CoveredByHeading, UsedPrefixes, Length,
            HeadingLength, RequestLength, LongRequest, Many, Few, ManyAndLong, FewAndLong, TextAndLong, HeadingAndLong,
            BothLong, Foreign, Everyday, Keyword,
        ]),
        (GateKind::English, "ENGLISH", WITH_MEANING),
        (GateKind::Multilingual, "MULTILINGUAL", WITH_MEANING),
        (GateKind::LongChinese, "LONG_CHINESE", &[Intercept, Words, UsedHeading, UnknownCharacters, FewAndLong]),
        (GateKind::ShortChinese, "SHORT_CHINESE", &[Intercept, Words, Content, HeadingLength]),
    ];
    kinds
};

/// Samples are grouped by their set, by the kind of catalog, and by whether a skill fits. This is what the
/// group of `sample` weighs, however many it has.
fn importance(sample: &Sample) -> f64 {
    let of_requests = match (sample.set, sample.has_skill) {
        // They are the most like real traffic.
        ("typed", true) => 4.0,
        ("typed", false) => 1.5,
        // These off-topic requests are the only ones that are close to a skill's subject.
        ("nvidia", false) => 2.0,
        ("foreign" | "chatter", _) => 0.5,
        _ => 1.0,
    };
    let of_catalog = match sample.catalog {
        Catalog::Whole => 1.0,
        Catalog::Part => 1.0,
        Catalog::Union => 0.5,
    };
    // A skill that is not labelled may fit an orphan all the same.
    of_requests * of_catalog * if sample.is_orphan { 0.5 } else { 1.0 }
}

pub(crate) fn fit(samples: &[&Sample]) -> FitResult<Gates> {
    let group = |sample: &Sample| (sample.set, sample.catalog, sample.has_skill);
    let mut sizes = BTreeMap::<_, f64>::new();
    samples.iter().for_each(|sample| *sizes.entry(group(sample)).or_default() += 1.0);
    let mut gates = Gates::new();
    for (kind, _, used) in KINDS {
        let mut fits = Vec::new();
        let mut firsts = Vec::new();
        for sample in samples {
            let Some((ranked, signals)) = sample.judged_by(kind) else { continue };
            let weight = importance(sample) / sizes.get(&group(sample)).unwrap_or(&1.0);
            // To refuse a request whose skill the ranking has missed is no error, and no success.
            if !sample.has_skill || ranked.rank.is_some() {
                fits.push(Observation { signals, is_true: sample.has_skill, weight });
            }
            if sample.has_skill {
                firsts.push(Observation { signals, is_true: ranked.rank == Some(1), weight });
            }
        }
        let (fit, first) = (regression::fit(used, &fits)?, regression::fit(FIRST, &firsts)?);
        gates.insert(kind, Gate { fit, first, answers_from: 0.0 });
    }
    Ok(gates)
}
