//! `index`, and the embedding that a server does in the background.

use serde::Serialize;
use skillhold_model::{ErrorClass, Result};
use skillhold_route::model::EmbeddingModel;
use skillhold_store::disk::FileLock;

use super::held_out::without_tests;
use super::meaning::embed_pending;
use super::scope_index::{self, Unreadable};
use super::{Effort, Router};

#[derive(Debug, Serialize)]
pub struct IndexReport {
    /// How many skills can be offered.
    pub skills: usize,
    pub has_model: bool,
    /// How many skills were given a vector now, and how many still lack one.
    pub embedded: usize,
    pub pending: usize,
    /// How many locked skills are not installed as locked.
    pub unsynced: usize,
    pub unreadable: Vec<Unreadable>,
}

impl IndexReport {
    pub fn trouble(&self) -> Option<ErrorClass> {
        (!self.unreadable.is_empty()).then_some(ErrorClass::Finding)
    }
}

impl Router<'_> {
    /// Brings the indexes fully up to date, vectors too.
    pub fn index(&mut self) -> Result<IndexReport> {
        self.refresh_with(Effort::Thorough)?;
        let has_model = !self.models.present().is_empty();
        self.models.present().iter().try_for_each(EmbeddingModel::repair)?;
        let embedded = self.embed()?;
        let pending = self.pending();
        let notes = || self.scope_indexes.iter().map(|scope_index| &scope_index.note);
        Ok(IndexReport {
            skills: self.ranker.skills(),
            has_model,
            embedded,
            pending,
            unsynced: notes().map(|note| note.unsynced).sum(),
            unreadable: notes().flat_map(|note| note.unreadable.clone()).collect(),
        })
    }

    /// Whether there is a model, and skills that it has not embedded.
    pub fn has_pending_vectors(&mut self) -> bool {
        (self.pending() > 0 || self.revisions.lacks_vectors()) && !self.models.present().is_empty()
    }

    /// Makes the vectors that are pending, unless another server is at it.
    pub fn embed_in_background(&mut self) -> Result<()> {
        if let Some(model) = self.models.present().first()
            && let Some(_turn) = FileLock::if_free(&model.folder.join("embedding.lock"))?
        {
            self.refresh()?;
            self.embed()?;
        }
        Ok(())
    }

    fn embed(&mut self) -> Result<usize> {
        let made = embed_skills(self)?;
        let lessons = self.revisions.lessons();
        let missing = self.memory.recall(&self.models, lessons.iter().map(String::as_str));
        self.embed_texts(&missing)?;
        self.memory.keep(&self.models, missing).map(|()| made)
    }
}

/// Makes the skills' vectors that are pending, and returns how many those are.
pub(super) fn embed_skills(router: &mut Router<'_>) -> Result<usize> {
    let cx = router.cx;
    let read = |entry: &_| Some(without_tests(scope_index::pages(&cx.store, entry).ok()?, &router.held_out));
    embed_pending(&mut router.models, &mut router.ranker, cx, read)
}
