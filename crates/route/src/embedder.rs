//! The models on this machine, and which of them reads a request.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

pub use skillhold_embed::Embedding;
use skillhold_embed::Encoder;
pub(crate) use skillhold_embed::{DIMENSIONS, direction};
use skillhold_model::Result;

use crate::SearchRequest;
use crate::abridge::closing_sentence;
use crate::model::{EmbeddingModel, ModelProfile};

const CLOSING_WEIGHT: f32 = 0.5;

/// What a model has made of a request. It compares only with that model's other vectors.
#[derive(Debug, Clone, Copy)]
pub struct Meaning {
    pub profile: ModelProfile,
    pub embedding: Embedding,
}

#[derive(Debug)]
pub struct Embedder {
    pub model: EmbeddingModel,
    encoder: Encoder,
}

impl Embedder {
    pub fn load(model: &EmbeddingModel) -> Result<Self> {
        let start = Instant::now();
        let encoder = Encoder::new(model.profile.spec().family, &model.prepared()?)?;
        tracing::debug!(profile = ?model.profile, elapsed = ?start.elapsed(), "read the embedding model");
        Ok(Self { model: model.clone(), encoder })
    }

    /// The vector of the start of `text`, with length 1.
    pub fn embed(&self, text: &str) -> Result<Embedding> {
        self.encoder.embed(text)
    }

    pub(crate) fn meaning(&self, ask: &str) -> Result<Meaning> {
        let whole = self.embed(ask)?;
        let end = closing_sentence(ask).map(|sentence| self.embed(sentence)).transpose()?;
        let parts = [(1.0, &whole)].into_iter().chain(end.iter().map(|end| (CLOSING_WEIGHT, end)));
        Ok(Meaning { profile: self.model.profile, embedding: direction(parts) })
    }
}

/// A model is loaded when it is first needed.
#[derive(Debug)]
pub struct Embedders {
    pub(crate) models: Vec<EmbeddingModel>,
    loaded: BTreeMap<ModelProfile, Embedder>,
}

impl Embedders {
    pub fn in_cache(cache: &Path) -> Self {
        Self::of(ModelProfile::ALL.map(|profile| EmbeddingModel::in_cache(cache, profile)).into())
    }

    pub fn of(models: Vec<EmbeddingModel>) -> Self {
        Self { models, loaded: BTreeMap::new() }
    }

    fn has(&self, model: &EmbeddingModel) -> bool {
        self.loaded.contains_key(&model.profile) || model.is_present()
    }

    /// The models that have been fetched.
    pub fn present(&self) -> Vec<EmbeddingModel> {
        self.models.iter().filter(|model| self.has(model)).cloned().collect()
    }

    /// The one of them that reads `request` best, if any can.
    pub fn reader(&self, request: &SearchRequest<'_>) -> Option<&EmbeddingModel> {
        let fetched =
            |profile: &ModelProfile| self.models.iter().find(|model| model.profile == *profile && self.has(model));
        request.readers().iter().find_map(fetched)
    }

    pub fn load(&mut self, model: &EmbeddingModel) -> Result<&Embedder> {
        let embedder = self.loaded.remove(&model.profile).map_or_else(|| Embedder::load(model), Ok)?;
        Ok(self.loaded.entry(model.profile).or_insert(embedder))
    }

    pub fn loaded(&self, profile: ModelProfile) -> Option<&Embedder> {
        self.loaded.get(&profile)
    }
}
