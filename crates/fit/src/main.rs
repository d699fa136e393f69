//! Fits the router's gate to the labelled sets, and prints cross-validated figures. `scripts/fit-routing` runs it.

mod gates;
mod regression;
mod samples;
mod sets;
mod validation;

use std::io::Write;
use std::path::PathBuf;

use skillhold_route::model::EmbeddingModel;

use crate::samples::{FOLDS, Sampler};
use crate::sets::Set;
use crate::validation::HeldOut;

type FitResult<T> = Result<T, Box<dyn std::error::Error>>;

fn main() -> FitResult<()> {
    let arguments = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let [sets, installed, cache, output] = arguments.as_slice() else {
        return Err(
            "give the folders of the sets, of the published skills and of the cache, and a file to write".into()
        );
    };
    let sets = sets::NAMES.iter().map(|name| Set::read(name, sets, installed)).collect::<FitResult<Vec<_>>>()?;
    let sampler = Sampler::new(EmbeddingModel::in_cache(cache), &sets)?;
    let union = Vec::from_iter(sets.iter().filter(|set| set.has_own_skills).flat_map(|set| set.skills.clone()));
    let mut samples = Vec::new();
    for set in &sets {
        samples.extend(sampler.samples(set, &union)?);
    }

    let without = |fold| gates::fit(&Vec::from_iter(samples.iter().filter(|sample| sample.fold != fold)));
    let folds = (0..FOLDS).map(without).collect::<FitResult<Vec<_>>>()?;
    let held_out = samples.iter().filter_map(|sample| Some(HeldOut { sample, gates: folds.get(sample.fold)? }));
    let held_out = Vec::from_iter(held_out);
    let thresholds = validation::thresholds(&held_out)?;
    fs_err::write(output, gates::source(&gates::fit(&Vec::from_iter(&samples))?, thresholds)?)?;
    Ok(std::io::stdout().write_all(validation::table(&held_out, thresholds)?.as_bytes())?)
}
