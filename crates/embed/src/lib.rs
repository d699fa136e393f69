//! Turns text into a vector with a small BERT model, in process.
//!
//! A prompt waits for this in a new process, so a model is prepared once as a file that is used where it lies:
//! nothing is parsed or copied before the first text. A general runtime and tokenizer spend far longer on loading than
//! on one request.
//!
//! This crate is handed bytes. It knows nothing of skills, files or the network.
//! It is internal: the stable surface is the command line and the stored formats.

mod encoder;
mod matrix;
mod prepared;
mod published;
mod tokenizer;

use std::fmt;

use skillhold_model::{Error, err};

pub use encoder::Encoder;
pub use prepared::{Prepared, prepare};

/// The size of a vector, and of each token's state on the way to it.
pub const DIMENSIONS: usize = 384;

pub type Embedding = [f32; DIMENSIONS];

/// A family of models: how its files are published, how it cuts text, and how its states become one vector.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// Quantised ONNX, with word pieces. The vector is the mean of all tokens.
    Bert,
    /// Safetensors in bfloat16, with a unigram vocabulary. The vector is the first token's.
    XlmRoberta,
}

/// The weighted sum of `vectors`, with length 1.
pub fn direction<'a>(vectors: impl IntoIterator<Item = (f32, &'a Embedding)>) -> Embedding {
    let mut sum = [0.0; DIMENSIONS];
    for (weight, vector) in vectors {
        sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += weight * value);
    }
    let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    sum.map(|value| value / length)
}

/// The published files have passed their digests, so the fault is not in them.
fn failure(cause: impl fmt::Display) -> Error {
    err!(Internal, "the embedding model failed: {cause}")
}
