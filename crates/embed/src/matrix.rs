//! A layer's product with its weights, in 8 bits. rten picks the CPU's widest vector instructions at run time.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix, QuantParams};
use rten_simd::SimdOp;
use rten_tensor::NdTensorView;
use rten_vecmath::{ExtendInit, MinMax, Quantize};
use skillhold_model::Result;

use crate::failure;
use crate::prepared::{Prepared, scales_of};

pub(crate) type Gemm = GemmExecutor<u8, i8, i32>;

pub(crate) struct Linear {
    /// In the order that this CPU reads them in.
    weights: PackedBMatrix<i8>,
    scales: Vec<f32>,
    bias: Vec<f32>,
}

impl Linear {
    pub(crate) fn new(model: &Prepared, name: &str) -> Result<Self> {
        let bias = model.numbers(&format!("{name}.bias"))?;
        let name = format!("{name}.weight");
        let bytes = model.bytes(&name)?;
        let rows = NdTensorView::from_data([bias.len(), bytes.len() / bias.len()], bytemuck::cast_slice(&bytes));
        Ok(Self {
            weights: Gemm::default().prepack_b(rows.transposed()),
            scales: model.numbers(&scales_of(&name))?,
            bias,
        })
    }

    /// A row of outputs for each row of `states`.
    pub(crate) fn apply(&self, gemm: &Gemm, states: &Quantised) -> Result<Vec<f32>> {
        let tokens = states.scales.len();
        let mut sums = vec![0; tokens * self.bias.len()];
        let rows =
            GemmInputA::Unpacked(NdTensorView::from_data([tokens, self.weights.rows()], states.values.as_slice()));
        let options = GemmOptions { a_quant: Some(QuantParams { zero_point: &states.zeros }), ..Default::default() };
        gemm.gemm(&mut sums, rows, GemmInputB::Packed(&self.weights), options).map_err(failure)?;
        let mut outputs = Vec::with_capacity(sums.len());
        for (row, scale) in sums.chunks(self.bias.len()).zip(&states.scales) {
            let columns = row.iter().zip(&self.scales).zip(&self.bias);
            outputs.extend(columns.map(|((sum, own), bias)| *sum as f32 * scale * own + bias));
        }
        Ok(outputs)
    }
}

/// Tokens' states in a byte each. Each token has its own scale and zero, since a few have far larger values.
#[derive(Default)]
pub(crate) struct Quantised {
    values: Vec<u8>,
    scales: Vec<f32>,
    zeros: Vec<u8>,
}

impl Quantised {
    pub(crate) fn of(states: &[f32], width: usize) -> Self {
        let mut all = Self { values: Vec::with_capacity(states.len()), ..Self::default() };
        for row in states.chunks(width) {
            let (least, most) = MinMax::new(row).dispatch();
            let scale = (most.max(0.0) - least.min(0.0)).max(f32::EPSILON) / f32::from(u8::MAX);
            let zero = (-least / scale).round() as u8;
            all.values
                .extend_init(|free| Quantize::new(row, free.split_at_mut(width).0, scale.recip(), zero).dispatch());
            all.scales.push(scale);
            all.zeros.push(zero);
        }
        all
    }
}
