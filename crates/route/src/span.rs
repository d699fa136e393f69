//! A skill's lessons and its own vector, as the model sees them.

use crate::embedder::{DIMENSIONS, Embedding, direction};

/// How alike two lessons of one skill usually are, and how many lessons that belief is worth.
const USUAL_LIKENESS: (f32, f32) = (0.35, 2.0);

#[derive(Debug)]
pub(crate) struct Subspace {
    centre: Embedding,
    basis: Vec<Embedding>,
    /// How alike its vectors are. Lessons that are all alike are like any near request.
    pub likeness: f32,
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Separate sums let the compiler use vector instructions.
    let (a, a_rest) = a.as_chunks::<16>();
    let (b, b_rest) = b.as_chunks::<16>();
    let mut sums = [0.0; 16];
    a.iter().zip(b).for_each(|(a, b)| sums.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum += a * b));
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

impl Subspace {
    pub(crate) fn of(vectors: &[Embedding]) -> Self {
        // Gram-Schmidt, with a dimension of its own added to each vector. That is a ridge regression's penalty.
        let mut rows: Vec<Vec<f32>> = Vec::new();
        for (at, vector) in vectors.iter().enumerate() {
            let mut row =
                Vec::from_iter(vector.iter().copied().chain((0..vectors.len()).map(|own| f32::from(own == at))));
            for earlier in &rows {
                let share = dot(&row, earlier);
                row.iter_mut().zip(earlier).for_each(|(value, other)| *value -= share * other);
            }
            let length = dot(&row, &row).sqrt();
            rows.push(row.into_iter().map(|value| value / length).collect());
        }
        let centre = direction(vectors.iter().map(|vector| (1.0, vector)));
        let all = vectors.len() as f32;
        let length: f32 = vectors.iter().map(|vector| dot(vector, &centre)).sum();
        let lessons = all - 1.0;
        let (usual, belief) = USUAL_LIKENESS;
        let likeness = ((length * length - all) / all + usual * belief) / (lessons + belief);
        let basis = rows.iter().filter_map(|row| row.first_chunk::<DIMENSIONS>().copied()).collect();
        Self { centre, basis, likeness }
    }

    /// How like the lessons as a whole `request` is.
    pub(crate) fn nearness(&self, request: &Embedding) -> f32 {
        dot(request, &self.centre)
    }

    /// How well the lessons together can make `request` up.
    pub(crate) fn coverage(&self, request: &Embedding) -> f32 {
        self.basis.iter().map(|row| dot(request, row).powi(2)).sum::<f32>().sqrt()
    }
}
