//! Scores by meaning: the cosine between a request's embedding and each skill's vector.

use rayon::prelude::*;
use rten_simd::{Isa, SimdOp};

use crate::embedder::{DIMENSIONS, Embedding};
use crate::vectors::Vector;

/// A request's embedding is rounded to this many steps, at which no sum of products overflows.
const STEPS: f32 = 32_767.0;
/// Fewer are scanned sooner than another thread wakes.
const SKILLS_A_TASK: usize = 8192;

/// The vectors of a corpus, by the numbers of its skills.
#[derive(Debug, Default)]
pub(crate) struct Dense {
    vectors: Vec<Vector>,
    /// One over each vector's length, or 0 for a skill that has none.
    scales: Vec<f32>,
}

impl Dense {
    pub(crate) fn has(&self, skill: usize) -> bool {
        self.scales.get(skill).is_some_and(|scale| *scale > 0.0)
    }

    pub(crate) fn get(&self, skill: usize) -> Option<&Vector> {
        self.vectors.get(skill).filter(|_| self.has(skill))
    }

    /// `skills` is the size of the corpus.
    pub(crate) fn set(&mut self, skill: usize, vector: Vector, skills: usize) {
        self.vectors.resize(skills, [0; DIMENSIONS]);
        self.scales.resize(skills, 0.0);
        if let Some((own, scale)) = self.vectors.get_mut(skill).zip(self.scales.get_mut(skill)) {
            let square: i32 = vector.iter().map(|value| i32::from(*value).pow(2)).sum();
            *own = vector;
            *scale = (square.max(1) as f32).sqrt().recip();
        }
    }

    pub(crate) fn cosines(&self, request: &Embedding) -> Vec<f32> {
        let request = &request.map(|value| (value * STEPS).round() as i16);
        let mut cosines = self.scales.clone();
        let shares = cosines.par_chunks_mut(SKILLS_A_TASK).zip(self.vectors.par_chunks(SKILLS_A_TASK));
        shares.for_each(|(scales, vectors)| Scan { request, vectors, scales }.dispatch());
        cosines
    }
}

/// Multiplies each scale by its vector's product with the request. It is a plain loop, which
/// `dispatch` has compiled for each set of vector instructions.
struct Scan<'a> {
    request: &'a [i16; DIMENSIONS],
    vectors: &'a [Vector],
    scales: &'a mut [f32],
}

impl SimdOp for Scan<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, _: I) {
        for (scale, vector) in self.scales.iter_mut().zip(self.vectors) {
            let mut product = 0_i32;
            for (own, asked) in vector.iter().zip(self.request) {
                product = product.wrapping_add(i32::from(*own).wrapping_mul(i32::from(*asked)));
            }
            *scale *= product as f32 / STEPS;
        }
    }
}
