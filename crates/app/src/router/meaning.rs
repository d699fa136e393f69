//! Gets the embedding models and their vectors ready for a ranking.

use std::collections::BTreeSet;

use skillhold_model::Result;
use skillhold_model::envelope::Degradation;
use skillhold_route::model::{EmbeddingModel, ModelProfile};
use skillhold_route::{Embedders, IndexEntry, Ranker, SearchRequest, SkillPage};

use super::Router;
use crate::context::Context;

/// How many texts are embedded between two reports of progress.
const TEXTS_AT_ONCE: usize = 64;

impl Router<'_> {
    /// The model that will read `request`, or why none can.
    pub(super) fn prepare_meaning(&mut self, request: &SearchRequest<'_>) -> Result<ModelProfile, Degradation> {
        let Some(model) = self.models.reader(request).cloned() else {
            let has_none = self.models.present().is_empty();
            return Err(if has_none { Degradation::ModelMissing } else { Degradation::ModelCannotRead });
        };
        self.prepare_model(&model)
    }

    pub(super) fn prepare_model(&mut self, model: &EmbeddingModel) -> Result<ModelProfile, Degradation> {
        self.ranker.load_vectors(model);
        if !self.ranker.has_most_vectors(model.profile) {
            return Err(Degradation::EmbeddingsPending);
        }
        self.models.load(model).map(|_| model.profile).map_err(|_| Degradation::ModelDamaged)
    }

    /// Makes sure of a vector for each of `texts`. Returns the models that have a say in them.
    pub(crate) fn embed_texts(&mut self, texts: &[&str]) -> Result<Vec<ModelProfile>> {
        let reader = |text: &str| self.models.reader(&SearchRequest::new(text)).map(|model| model.profile);
        let readers = Vec::from_iter(texts.iter().map(|text| reader(text)));
        let needed = self.models.present().into_iter().filter(|model| readers.contains(&Some(model.profile)));
        let ready = Vec::from_iter(needed.filter_map(|model| self.prepare_model(&model).ok()));
        let is_ready = |reader: &Option<ModelProfile>| reader.is_some_and(|profile| ready.contains(&profile));
        let readable = texts.iter().zip(&readers).filter(|(_, reader)| is_ready(reader)).map(|(text, _)| *text);
        let missing = self.memory.recall(&self.models, BTreeSet::from_iter(readable));
        for (done, batch) in (0..).step_by(TEXTS_AT_ONCE).zip(missing.chunks(TEXTS_AT_ONCE)) {
            self.cx.ui.working(&format!("Embedding requests: {done} of {}", missing.len()));
            self.memory.learn(&mut self.models, batch)?;
        }
        Ok(ready)
    }

    /// The most skills that one of the models on this machine has no vector for. With no model that is all of them.
    pub(super) fn pending(&mut self) -> usize {
        let pending = self.models.present().into_iter().map(|model| {
            self.ranker.load_vectors(&model);
            self.ranker.pending(model.profile)
        });
        pending.max().unwrap_or(self.ranker.skills())
    }
}

/// Makes the vectors that are pending of the skills that `read` can read. Returns how many skills those are.
pub(super) fn embed_pending(
    models: &mut Embedders,
    ranker: &mut Ranker,
    cx: &Context<'_>,
    read: impl Fn(&IndexEntry) -> Option<Vec<SkillPage>>,
) -> Result<usize> {
    let mut most = 0;
    for model in models.present() {
        most = most.max(embed_with(&model, models, ranker, cx, &read)?);
    }
    Ok(most)
}

/// The same by one model.
pub(super) fn embed_with(
    model: &EmbeddingModel,
    models: &mut Embedders,
    ranker: &mut Ranker,
    cx: &Context<'_>,
    read: impl Fn(&IndexEntry) -> Option<Vec<SkillPage>>,
) -> Result<usize> {
    let embedder = models.load(model)?;
    let name = model.profile.spec().name;
    let progress = |done, all| cx.ui.working(&format!("Embedding skills ({name}): {done} of {all}"));
    ranker.embed(model, |text| embedder.embed(text), read, progress)
}
