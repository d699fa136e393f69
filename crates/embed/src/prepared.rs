//! The file that a model is run from: safetensors with 8-bit matrices, the vocabulary, and a checksum for each.

use std::collections::{BTreeMap, HashMap};

use bytemuck::Pod;
use ownedbytes::OwnedBytes;
use rayon::prelude::*;
use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensors};
use skillhold_model::{Result, err};

use crate::published::Tensor;
use crate::{DIMENSIONS, Encoder, Family, failure, published, tokenizer};

pub(crate) const VOCABULARY: &str = "vocabulary";
/// What is taken from every vector.
pub(crate) const CENTRE: &str = "centre";
/// Nearly all of the file, of which a text needs a few rows.
pub(crate) const WORDS: &str = "embeddings.word_embeddings.weight";
/// Without VNNI, x86 adds two products in 16 bits. With no larger weights that cannot overflow.
const LARGEST_FACTOR: f32 = 64.0;

/// The name of the scales of the rows of the matrix `name`.
pub(crate) fn scales_of(name: &str) -> String {
    format!("{name}.scales")
}

/// Makes the prepared file from a model's `tokenizer.json` and weights, which must have passed their digests.
///
/// Some models put all texts close together. The mean of the vectors of `neutral` texts is taken from every vector, so
/// that a cosine near 0 means that two texts have nothing in common.
pub fn prepare(family: Family, tokenizer: &[u8], weights: &[u8], neutral: &[&str]) -> Result<Vec<u8>> {
    let (vocabulary, tensors) =
        rayon::join(|| tokenizer::vocabulary(family, tokenizer), || published::read(family, weights));
    let floats = |values: &[f32]| (Dtype::F32, bytemuck::cast_slice(values).to_vec());
    let mut parts = BTreeMap::from([(VOCABULARY.to_owned(), (Dtype::U8, vocabulary?))]);
    for (name, tensor) in tensors? {
        let is_factor = name.starts_with("encoder.") && tensor.values.len() > tensor.columns;
        if is_factor || name == WORDS {
            let (rows, scales) = quantised(&tensor, if is_factor { LARGEST_FACTOR } else { i8::MAX.into() });
            parts.insert(scales_of(&name), floats(&scales));
            parts.insert(name, (Dtype::I8, rows));
        } else if !name.starts_with("pooler.") {
            parts.insert(name, floats(&tensor.values));
        }
    }
    let mut centre = [0.0; DIMENSIONS];
    parts.insert(CENTRE.to_owned(), floats(&centre));
    let encoder = Encoder::new(family, &Prepared::open(OwnedBytes::new(serialised(&parts)?))?)?;
    for text in neutral {
        centre.iter_mut().zip(encoder.embed(text)?).for_each(|(mean, value)| *mean += value / neutral.len() as f32);
    }
    parts.insert(CENTRE.to_owned(), floats(&centre));
    serialised(&parts)
}

fn serialised(parts: &BTreeMap<String, (Dtype, Vec<u8>)>) -> Result<Vec<u8>> {
    let checksums = parts.iter().map(|(name, (_, bytes))| (name.clone(), crc32fast::hash(bytes).to_string()));
    let views = parts.iter().map(|(name, (kind, bytes))| {
        Ok((name, TensorView::new(*kind, vec![bytes.len() * 8 / kind.bitsize()], bytes).map_err(failure)?))
    });
    safetensors::serialize(views.collect::<Result<Vec<_>>>()?, Some(checksums.collect())).map_err(failure)
}

/// Each row in whole numbers up to `largest`, and what they are to be multiplied by.
fn quantised(tensor: &Tensor, largest: f32) -> (Vec<u8>, Vec<f32>) {
    let mut bytes = vec![0; tensor.values.len()];
    let rows = tensor.values.par_chunks(tensor.columns).zip(bytes.par_chunks_mut(tensor.columns));
    let scales = rows.map(|(row, bytes)| {
        let scale = row.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs())) / largest;
        bytes.iter_mut().zip(row).for_each(|(byte, value)| *byte = ((value / scale).round() as i8).cast_unsigned());
        scale
    });
    let scales = scales.collect();
    (bytes, scales)
}

/// A prepared file, which is best mapped into memory.
#[derive(derive_more::Debug)]
#[debug("Prepared")]
pub struct Prepared {
    data: OwnedBytes,
    header: Metadata,
}

impl Prepared {
    /// Checks all but the table of words, which would take longer than a text does.
    pub fn open(bytes: OwnedBytes) -> Result<Self> {
        let (length, header) = SafeTensors::read_metadata(&bytes).map_err(damaged)?;
        let prepared = Self { data: bytes.slice(size_of::<u64>() + length..bytes.len()), header };
        prepared.check(|name| name != WORDS).map(|()| prepared)
    }

    /// Checks what [`Prepared::open`] has not.
    pub fn check_words(&self) -> Result<()> {
        self.check(|name| name == WORDS)
    }

    fn check(&self, is_wanted: impl Fn(&str) -> bool + Sync) -> Result<()> {
        let checksums: &HashMap<_, _> = self.header.metadata().as_ref().ok_or_else(|| damaged("no checksums"))?;
        checksums.par_iter().filter(|(name, _)| is_wanted(name)).try_for_each(|(name, checksum)| {
            let is_whole = crc32fast::hash(&self.bytes(name)?).to_string() == *checksum;
            is_whole.then_some(()).ok_or_else(|| damaged(format!("{name} has changed")))
        })
    }

    pub(crate) fn bytes(&self, name: &str) -> Result<OwnedBytes> {
        let (start, end) = self.header.info(name).ok_or_else(|| damaged(format!("no {name}")))?.data_offsets;
        Ok(self.data.slice(start..end))
    }

    /// A copy, for what is small.
    pub(crate) fn numbers<T: Pod>(&self, name: &str) -> Result<Vec<T>> {
        Ok(bytemuck::pod_collect_to_vec(&self.bytes(name)?))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.header.info(name).is_some()
    }
}

fn damaged(cause: impl std::fmt::Display) -> skillhold_model::Error {
    err!(Damaged, "the prepared model is damaged: {cause}")
}
