//! The texts whose embeddings stand for a skill.

use skillhold_model::Result;

use crate::SkillPage;
use crate::embedder::{Embedding, direction};
use crate::terms::start;
use crate::vectors::{self, Vector, quantised};

/// The model reads no more than this.
const OPENING_CHARS: usize = 1000;
const OPENING_WEIGHT: f32 = 0.3;

#[derive(Debug)]
pub(crate) struct Passages {
    heading: String,
    opening: String,
}

impl Passages {
    pub(crate) fn of(page: &SkillPage) -> Self {
        let heading = format!("{}: {}", page.name.as_str().replace(['-', '_'], " "), page.described());
        Self { heading, opening: start(page.body.trim_start(), OPENING_CHARS).to_owned() }
    }

    /// What their vector is kept under.
    pub(crate) fn key(&self) -> u64 {
        vectors::key(&[&self.heading, "\0", &self.opening].concat())
    }

    pub(crate) fn vector(&self, embed: impl Fn(&str) -> Result<Embedding>) -> Result<Vector> {
        let heading = embed(&self.heading)?;
        let opening = (!self.opening.is_empty()).then(|| embed(&self.opening)).transpose()?;
        let weighted = opening.iter().map(|opening| (OPENING_WEIGHT, opening));
        Ok(quantised(&direction([(1.0, &heading)].into_iter().chain(weighted))))
    }
}
