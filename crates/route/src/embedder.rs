//! Turns text into a vector, in process. rten picks the CPU's widest vector instructions at run time.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use rten::{ModelOptions, RunOptions, ThreadPool, Value, op_registry};
use skillhold_model::{Error, Result, err};
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;
use tokenizers::processors::template::TemplateProcessing;
use tokenizers::{TokenizerImpl, decoders};

use crate::model::{EmbeddingModel, TOKENIZER, WEIGHTS};

pub(crate) const DIMENSIONS: usize = 384;

pub type Embedding = [f32; DIMENSIONS];

/// Naming each stage spares parsing the vocabulary twice, and leaves all other kinds out of the binary.
type Bert =
    TokenizerImpl<WordPiece, BertNormalizer, BertPreTokenizer, TemplateProcessing, decoders::wordpiece::WordPiece>;

#[derive(derive_more::Debug)]
#[debug("Embedder")]
pub struct Embedder {
    network: rten::Model,
    tokenizer: Bert,
    threads: Arc<ThreadPool>,
}

impl Embedder {
    /// Loads the model to run on one thread. Texts this short gain little from more.
    pub fn load(model: &EmbeddingModel) -> Result<Self> {
        let start = Instant::now();
        // A prompt waits for both.
        let (network, tokenizer) = rayon::join(|| load_network(model), || load_tokenizer(model));
        tracing::debug!(elapsed = ?start.elapsed(), "read the embedding model");
        Ok(Self { tokenizer: tokenizer?, network: network?, threads: Arc::new(ThreadPool::with_num_threads(1)) })
    }

    /// The mean of the vectors of the text's tokens, with length 1.
    pub fn embed(&self, text: &str) -> Result<Embedding> {
        // At most 128, the length that the model was trained on and that its file sets.
        let encoding = self.tokenizer.encode_fast(text, true).map_err(failure)?;
        let tokens = encoding.get_ids();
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

fn load_tokenizer(model: &EmbeddingModel) -> Result<Bert> {
    let mut bert = Bert::from_bytes(model.read(TOKENIZER)?).map_err(failure)?;
    // Texts are embedded one at a time, so padding would only cost time.
    bert.with_padding(None);
    Ok(bert)
}

fn load_network(model: &EmbeddingModel) -> Result<rten::Model> {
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
    ModelOptions::with_ops(operators).prepack_weights(true).load(model.read(WEIGHTS)?).map_err(failure)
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

/// The files have passed their digests, so the fault is not in them.
fn failure(cause: impl fmt::Display) -> Error {
    err!(Internal, "the embedding model failed: {cause}")
}
