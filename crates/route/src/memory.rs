//! The embeddings of the texts that skills have been taught, and of requests that are being replayed.

use std::collections::HashMap;

use skillhold_model::{OrLog, Result};
use skillhold_store::disk;

use crate::model::EmbeddingModel;
use crate::vectors::{LESSONS, Vector, Vectors, VectorsVersion, key, quantised, restored};
use crate::{Embedder, Embedding, SearchRequest};

#[derive(Debug, Default)]
pub struct TextVectors {
    vectors: HashMap<u64, Vector>,
    /// The version of the file in which some were last looked for in vain.
    looked_in: Option<VectorsVersion>,
}

impl TextVectors {
    pub fn get(&self, text: &str) -> Option<Embedding> {
        self.vectors.get(&key(text)).map(restored)
    }

    /// Takes up those of `texts` that the cache has. Returns the others, but for those that the model cannot read.
    pub fn recall<'t>(&mut self, model: &EmbeddingModel, texts: impl IntoIterator<Item = &'t str>) -> Vec<&'t str> {
        let mut missing = Vec::from_iter(texts.into_iter().filter(|text| !self.vectors.contains_key(&key(text))));
        if !missing.is_empty()
            && let Some(vectors) = Vectors::open(model, LESSONS)
        {
            let keys = missing.iter().map(|text| (key(text), key(text)));
            vectors.each(keys, |key, vector| _ = self.vectors.insert(key, vector)).or_log();
        }
        missing.retain(|text| !self.vectors.contains_key(&key(text)) && SearchRequest::new(text).suits_model());
        missing
    }

    /// Whether the cache may have gained some since this was last asked.
    pub fn has_news(&mut self, model: &EmbeddingModel) -> bool {
        let version = Vectors::version(model, LESSONS);
        std::mem::replace(&mut self.looked_in, version) != version
    }

    pub fn learn(&mut self, embedder: &Embedder, text: &str) -> Result<()> {
        self.vectors.insert(key(text), quantised(&embedder.embed(text)?));
        Ok(())
    }

    /// Writes those of `texts` that it has to the cache.
    pub fn keep<'t>(&self, model: &EmbeddingModel, texts: impl IntoIterator<Item = &'t str>) -> Result<()> {
        let rows = Vec::from_iter(texts.into_iter().map(key).filter_map(|key| Some((key, *self.vectors.get(&key)?))));
        if rows.is_empty() { Ok(()) } else { Vectors::create(model, LESSONS)?.insert(&rows) }
    }

    /// Deletes all that the cache has, since a vector tells something of its text.
    pub fn forget(model: &EmbeddingModel) -> Result<()> {
        Ok(disk::if_present(fs_err::remove_file(model.folder.join(LESSONS))).map(drop)?)
    }
}
