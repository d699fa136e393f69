//! The embeddings of the texts that skills have been taught, and of requests that are being replayed. Each is by the
//! model that would read it as a request.

use std::collections::HashMap;

use rayon::prelude::*;
use skillhold_model::{OrLog, Result};
use skillhold_store::disk;

use crate::model::ModelProfile;
use crate::vectors::{LESSONS, Vector, Vectors, VectorsVersion, key, quantised, restored};
use crate::{Embedders, Meaning, SearchRequest};

#[derive(Debug, Default)]
pub struct TextVectors {
    vectors: HashMap<u64, (ModelProfile, Vector)>,
    /// The versions of the files in which some were last looked for in vain.
    looked_in: Vec<Option<VectorsVersion>>,
}

impl TextVectors {
    pub fn get(&self, text: &str) -> Option<Meaning> {
        self.vectors.get(&key(text)).map(|(profile, vector)| Meaning { profile: *profile, embedding: restored(vector) })
    }

    /// Takes up those of `texts` that the cache has. Returns the others, but for those that no model can read.
    pub fn recall<'t>(&mut self, models: &Embedders, texts: impl IntoIterator<Item = &'t str>) -> Vec<&'t str> {
        let new = texts.into_iter().filter(|text| !self.vectors.contains_key(&key(text)));
        let new =
            Vec::from_iter(new.filter_map(|text| Some((text, models.reader(&SearchRequest::new(text))?.profile))));
        for model in models.present() {
            let own = new.iter().filter(|(_, profile)| *profile == model.profile);
            let mut keys = own.map(|(text, _)| (key(text), key(text))).peekable();
            if let Some(vectors) = keys.peek().and_then(|_| Vectors::open(&model, LESSONS)) {
                vectors.each(keys, |key, vector| _ = self.vectors.insert(key, (model.profile, vector))).or_log();
            }
        }
        new.into_iter().map(|(text, _)| text).filter(|text| !self.vectors.contains_key(&key(text))).collect()
    }

    /// Whether the cache may have gained some since this was last asked.
    pub fn has_news(&mut self, models: &Embedders) -> bool {
        let versions = Vec::from_iter(models.present().iter().map(|model| Vectors::version(model, LESSONS)));
        std::mem::replace(&mut self.looked_in, versions) != self.looked_in
    }

    /// Embeds those of `texts` that a model can read.
    pub fn learn(&mut self, models: &mut Embedders, texts: &[&str]) -> Result<()> {
        for model in models.present() {
            let requests = texts.iter().map(|text| SearchRequest::new(text));
            let is_own =
                |request: &SearchRequest<'_>| models.reader(request).is_some_and(|own| own.profile == model.profile);
            let own = Vec::from_iter(requests.filter(is_own));
            if !own.is_empty() {
                let embedder = models.load(&model)?;
                let row = |request: &SearchRequest<'_>| {
                    Ok((key(request.typed), (model.profile, quantised(&embedder.meaning(&request.ask)?.embedding))))
                };
                self.vectors.extend(own.par_iter().map(row).collect::<Result<Vec<_>>>()?);
            }
        }
        Ok(())
    }

    /// Writes those of `texts` that it has to the cache.
    pub fn keep<'t>(&self, models: &Embedders, texts: impl IntoIterator<Item = &'t str>) -> Result<()> {
        let known = Vec::from_iter(texts.into_iter().map(key).filter_map(|key| Some((key, self.vectors.get(&key)?))));
        for model in models.present() {
            let own = known.iter().filter(|(_, (profile, _))| *profile == model.profile);
            let rows = Vec::from_iter(own.map(|(key, (_, vector))| (*key, *vector)));
            if !rows.is_empty() {
                Vectors::create(&model, LESSONS)?.insert(&rows)?;
            }
        }
        Ok(())
    }

    /// Deletes all that the cache has, since a vector tells something of its text.
    pub fn forget(models: &Embedders) -> Result<()> {
        for model in &models.models {
            disk::if_present(fs_err::remove_file(model.folder.join(LESSONS)))?;
        }
        Ok(())
    }
}
