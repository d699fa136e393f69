//! The BERT encoder.

use ownedbytes::OwnedBytes;
use rayon::prelude::*;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::prelude::*;
use rten_tensor::{Matrix, NdTensorView};
use rten_vecmath::{Gelu, Normalize, NormalizeOptions, Softmax, Sum, SumSquareSub};
use skillhold_model::Result;

use crate::matrix::{Gemm, Linear, Quantised};
use crate::prepared::{CENTRE, Prepared, VOCABULARY, WORDS, scales_of};
use crate::tokenizer::Tokenizer;
use crate::{DIMENSIONS, Embedding, Family, direction, failure};

const HEADS: usize = 12;
const HEAD_SIZE: usize = DIMENSIONS / HEADS;
const EPSILON: f32 = 1e-12;

#[derive(derive_more::Debug)]
#[debug("Encoder")]
pub struct Encoder {
    family: Family,
    tokenizer: Tokenizer,
    words: OwnedBytes,
    word_scales: OwnedBytes,
    positions: OwnedBytes,
    token_type: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
    centre: Embedding,
    integers: Gemm,
    floats: GemmExecutor,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    mix: Linear,
    attention_norm: Norm,
    widen: Linear,
    narrow: Linear,
    output_norm: Norm,
}

struct Norm {
    weight: Vec<f32>,
    bias: Vec<f32>,
}

impl Encoder {
    pub fn new(family: Family, model: &Prepared) -> Result<Self> {
        let names = (0..).map(|number| format!("encoder.layer.{number}"));
        let layers = Vec::from_iter(names.take_while(|name| model.has(&format!("{name}.output.dense.bias"))));
        Ok(Self {
            family,
            tokenizer: Tokenizer::new(family, model.bytes(VOCABULARY)?)?,
            words: model.bytes(WORDS)?,
            word_scales: model.bytes(&scales_of(WORDS))?,
            positions: model.bytes("embeddings.position_embeddings.weight")?,
            token_type: model.numbers("embeddings.token_type_embeddings.weight")?,
            norm: Norm::new(model, "embeddings")?,
            layers: layers.par_iter().map(|name| Layer::new(model, name)).collect::<Result<_>>()?,
            centre: model.numbers(CENTRE)?.try_into().map_err(|_| failure("its centre has another size"))?,
            integers: Gemm::default(),
            floats: GemmExecutor::default(),
        })
    }

    /// The vector of the start of `text`, with length 1.
    pub fn embed(&self, text: &str) -> Result<Embedding> {
        let mut states = self.first_states(&self.tokenizer.tokens(text))?;
        let pooled = if self.family == Family::XlmRoberta { DIMENSIONS } else { states.len() };
        // Each product asks for rayon's pool, which is slow to enter from outside.
        rayon::scope(|_| {
            for (number, layer) in (1..).zip(&self.layers) {
                let wanted = if number == self.layers.len() { pooled } else { states.len() };
                states = layer.apply(self, &states, wanted)?;
            }
            let pooled = direction(states.as_chunks().0.iter().map(|state| (1.0, state)));
            Ok(direction([(1.0, &pooled), (-1.0, &self.centre)]))
        })
    }

    fn first_states(&self, tokens: &[u32]) -> Result<Vec<f32>> {
        let words: &[[i8; DIMENSIONS]] = bytemuck::cast_slice(&self.words).as_chunks().0;
        let scales: &[f32] = bytemuck::try_cast_slice(&self.word_scales).map_err(failure)?;
        let positions: &[f32] = bytemuck::try_cast_slice(&self.positions).map_err(failure)?;
        // RoBERTa counts positions from after its token for padding.
        let positions = positions.chunks(DIMENSIONS).skip(if self.family == Family::XlmRoberta { 2 } else { 0 });
        let mut states = Vec::with_capacity(tokens.len() * DIMENSIONS);
        for (token, position) in tokens.iter().map(|token| *token as usize).zip(positions) {
            let (word, scale) = words.get(token).zip(scales.get(token)).ok_or_else(|| failure("an unknown token"))?;
            let parts = word.iter().zip(position).zip(&self.token_type);
            states.extend(parts.map(|((word, position), kind)| f32::from(*word) * scale + position + kind));
        }
        Ok(self.norm.apply(states, &[]))
    }

    /// For each of `queries`, the mean of `values` by how well their `keys` answer it. Each head has its own columns.
    fn attend(&self, queries: &[f32], keys: &[f32], values: &[f32]) -> Result<Vec<f32>> {
        let tokens = keys.len() / DIMENSIONS;
        let asking = queries.len() / DIMENSIONS;
        let [queries, keys, values] = [queries, keys, values]
            .map(|states| NdTensorView::from_data([states.len() / DIMENSIONS, HEADS, HEAD_SIZE], states));
        let product = |output: &mut [f32], left: Matrix<'_>, right: Matrix<'_>, alpha| {
            let options = GemmOptions { alpha, ..GemmOptions::default() };
            self.floats.gemm(output, GemmInputA::Unpacked(left), GemmInputB::Unpacked(right), options).map_err(failure)
        };
        let mut by_head = vec![0.0; asking * DIMENSIONS];
        by_head.par_chunks_mut(asking * HEAD_SIZE).enumerate().try_for_each(|(head, output)| {
            let [queries, keys, values] = [&queries, &keys, &values].map(|all| all.slice((.., head)));
            let mut weights = vec![0.0; asking * tokens];
            product(&mut weights, queries, keys.transposed(), (HEAD_SIZE as f32).sqrt().recip())?;
            weights.chunks_mut(tokens).for_each(|row| _ = Softmax::new_mut(row).dispatch());
            product(output, NdTensorView::from_data([asking, tokens], weights.as_slice()), values, 1.0)
        })?;
        Ok(NdTensorView::from_data([HEADS, asking, HEAD_SIZE], by_head.as_slice()).permuted([1, 0, 2]).to_vec())
    }
}

impl Layer {
    fn new(model: &Prepared, name: &str) -> Result<Self> {
        let linear = |part| Linear::new(model, &format!("{name}.{part}"));
        Ok(Self {
            query: linear("attention.self.query")?,
            key: linear("attention.self.key")?,
            value: linear("attention.self.value")?,
            mix: linear("attention.output.dense")?,
            attention_norm: Norm::new(model, &format!("{name}.attention.output"))?,
            widen: linear("intermediate.dense")?,
            narrow: linear("output.dense")?,
            output_norm: Norm::new(model, &format!("{name}.output"))?,
        })
    }

    /// The first `wanted` values of the next states.
    fn apply(&self, encoder: &Encoder, states: &[f32], wanted: usize) -> Result<Vec<f32>> {
        let gemm = &encoder.integers;
        let all = Quantised::of(states, DIMENSIONS);
        let (own, _) = states.split_at(wanted);
        let queries = self.query.apply(gemm, &Quantised::of(own, DIMENSIONS))?;
        let context = encoder.attend(&queries, &self.key.apply(gemm, &all)?, &self.value.apply(gemm, &all)?)?;
        let attended = self.attention_norm.apply(self.mix.apply(gemm, &Quantised::of(&context, DIMENSIONS))?, own);
        let mut wide = self.widen.apply(gemm, &Quantised::of(&attended, DIMENSIONS))?;
        Gelu {}.map_mut(&mut wide);
        let wide = Quantised::of(&wide, wide.len() / (wanted / DIMENSIONS));
        Ok(self.output_norm.apply(self.narrow.apply(gemm, &wide)?, &attended))
    }
}

impl Norm {
    fn new(model: &Prepared, name: &str) -> Result<Self> {
        let part = |part| model.numbers(&format!("{name}.LayerNorm.{part}"));
        Ok(Self { weight: part("weight")?, bias: part("bias")? })
    }

    /// Adds `residual`, and brings each token's state to one mean and spread.
    fn apply(&self, mut states: Vec<f32>, residual: &[f32]) -> Vec<f32> {
        states.iter_mut().zip(residual).for_each(|(state, before)| *state += before);
        for row in states.chunks_mut(DIMENSIONS) {
            let mean = Sum::new(row).dispatch() / DIMENSIONS as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / DIMENSIONS as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + EPSILON).sqrt().recip(),
                element_scale: Some(&self.weight),
                element_bias: Some(&self.bias),
                bias: 0.0,
            };
            Normalize::new_mut(row, options).dispatch();
        }
        states
    }
}
