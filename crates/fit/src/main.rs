//! Fits the router's weights and gates to the labelled sets, and prints cross-validated figures. `scripts/fit-routing` runs it.

mod gates;
mod lessons;
mod regression;
mod samples;
mod scores;
mod sets;
mod source;
mod tables;
mod validation;

use std::io::Write;
use std::path::PathBuf;

use crate::samples::{FOLDS, Sampler};
use crate::sets::Set;
use crate::validation::held_out;

type FitResult<T> = Result<T, Box<dyn std::error::Error>>;

fn main() -> FitResult<()> {
    let arguments = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let [sets, installed, cache, output] = arguments.as_slice() else {
        return Err(
            "give the folders of the sets, of the published skills and of the cache, and a file to write".into()
        );
    };
    let sets = sets::NAMES.iter().map(|name| Set::read(name, sets, installed)).collect::<FitResult<Vec<_>>>()?;
    let sampler = Sampler::new(cache, &sets)?;
    let contests = sets.iter().map(|set| sampler.contests(set)).collect::<FitResult<Vec<_>>>()?;
    let contests = Vec::from_iter(contests.iter().flatten());
    let without = |fold| scores::fit(&Vec::from_iter(contests.iter().copied().filter(|contest| contest.fold != fold)));
    let weights = (0..FOLDS).map(without).collect::<FitResult<Vec<_>>>()?;

    let union = Vec::from_iter(sets.iter().filter(|set| set.has_own_skills).flat_map(|set| set.skills.clone()));
    let mut samples = Vec::new();
    for set in &sets {
        samples.extend(sampler.samples(set, &union, &weights)?);
    }

    let without = |fold| gates::fit(&Vec::from_iter(samples.iter().filter(|sample| sample.fold != fold)));
    let mut folds = (0..FOLDS).map(without).collect::<FitResult<Vec<_>>>()?;
    let mut gates = gates::fit(&Vec::from_iter(&samples))?;
    for (kind, gate) in &mut gates {
        gate.answers_from = validation::answers_from(&held_out(&samples, &folds), *kind)?;
        folds.iter_mut().filter_map(|fold| fold.get_mut(kind)).for_each(|own| own.answers_from = gate.answers_from);
    }
    let held_out = held_out(&samples, &folds);
    let thresholds = validation::thresholds(&held_out)?;
    let taught = sets.iter().map(|set| lessons::contests(&sampler, set)).collect::<FitResult<Vec<_>>>()?;
    let lessons = scores::fit(&Vec::from_iter(taught.iter().flatten()))?;
    fs_err::write(output, source::source(&scores::fit(&contests)?, &lessons, &gates, thresholds)?)?;
    Ok(std::io::stdout().write_all(tables::tables(&held_out, thresholds)?.as_bytes())?)
}
