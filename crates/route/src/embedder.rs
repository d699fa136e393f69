//! Turns text into a vector, in process. rten picks the CPU's widest vector instructions at run time.

use std::fmt;
use std::sync::Arc;

use rten::{ModelOptions, RunOptions, ThreadPool, Value, op_registry};
use rten_text::tokenizer::{EncodeOptions, Tokenizer};
use skillhold_model::{Code, Error, Result};

use crate::model::{Model, TOKENIZER, WEIGHTS};

pub(crate) const DIMENSIONS: usize = 384;
/// The model was trained on texts of this length.
const MOST_TOKENS: usize = 128;
/// No token is this long, so the text beyond is not worth splitting.
const MOST_BYTES: usize = MOST_TOKENS * 24;

pub type Embedding = [f32; DIMENSIONS];

pub struct Embedder {
    network: rten::Model,
    tokenizer: Tokenizer,
    threads: Arc<ThreadPool>,
}

impl Embedder {
    /// Loads the model to run on one thread. Texts this short gain little from more.
    pub fn load(model: &Model) -> Result<Self> {
        // Naming the operators leaves all the others out of the binary.
        let operators = op_registry!(
            Add,
            Cast,
            Concat,
            DequantizeLinear,
            Div,
            DynamicQuantizeLinear,
            Erf,
            Gather,
            MatMul,
            MatMulInteger,
            Mul,
            Pow,
            ReduceMean,
            Reshape,
            Shape,
            Slice,
            Softmax,
            Sqrt,
            Sub,
            Transpose,
            Unsqueeze
        );
        let tokenizer = Tokenizer::from_json(&String::from_utf8_lossy(&model.read(TOKENIZER)?)).map_err(failure)?;
        let network = ModelOptions::with_ops(operators).prepack_weights(true).load(model.read(WEIGHTS)?);
        Ok(Self { network: network.map_err(failure)?, tokenizer, threads: Arc::new(ThreadPool::with_num_threads(1)) })
    }

    /// The mean of the vectors of the text's tokens, with length 1.
    pub fn embed(&self, text: &str) -> Result<Embedding> {
        let text = text.get(..text.floor_char_boundary(MOST_BYTES)).unwrap_or(text);
        let options = EncodeOptions { max_chunk_len: Some(MOST_TOKENS), overlap: 0 };
        let tokens = self.tokenizer.encode(text, Some(options)).map_err(failure)?.into_token_ids();
        let input = |name, values: Vec<i32>| -> Result<_> {
            let tensor = Value::from_shape([1, tokens.len()], values).map_err(failure)?;
            Ok((self.network.node_id(name).map_err(failure)?, tensor.into()))
        };
        let inputs = vec![
            input("input_ids", tokens.iter().map(|id| id.cast_signed()).collect())?,
            input("attention_mask", vec![1; tokens.len()])?,
            input("token_type_ids", vec![0; tokens.len()])?,
        ];
        let output = self.network.node_id("last_hidden_state").map_err(failure)?;
        let options = RunOptions::default().with_thread_pool(Some(Arc::clone(&self.threads)));
        let [states] = self.network.run_n(inputs, [output], Some(options)).map_err(failure)?;
        let (_, states) = states.into_shape_vec::<f32, 3>().map_err(failure)?;
        Ok(direction(states.as_chunks().0.iter().map(|state| (1.0, state))))
    }
}

/// The weighted sum of `vectors`, with length 1.
pub(crate) fn direction<'a>(vectors: impl IntoIterator<Item = (f32, &'a Embedding)>) -> Embedding {
    let mut sum = [0.0; DIMENSIONS];
    for (weight, vector) in vectors {
        sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += weight * value);
    }
    let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    sum.map(|value| value / length)
}

fn failure(cause: impl fmt::Display) -> Error {
    Error::new(Code::Damaged, format!("the embedding model failed: {cause}"))
}

impl fmt::Debug for Embedder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Embedder").finish_non_exhaustive()
    }
}
