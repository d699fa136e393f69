//! `index`, and the embedding that a server does in the background.

use serde::Serialize;
use skillhold_model::{ErrorClass, Result};
use skillhold_route::Embedder;
use skillhold_store::disk::FileLock;

use super::held_out::without_tests;
use super::scope_index::{self, Unreadable};
use super::{Effort, Router};

#[derive(Debug, Serialize)]
pub struct IndexReport {
    /// How many skills can be offered.
    pub skills: usize,
    pub has_model: bool,
    /// How many vectors were made now, and how many skills still have none.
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
        let has_model = self.model.is_present();
        let embedded = if has_model { self.embed()? } else { 0 };
        let notes = || self.scope_indexes.iter().map(|scope_index| &scope_index.note);
        Ok(IndexReport {
            skills: self.ranker.skills(),
            has_model,
            embedded,
            pending: self.ranker.pending(),
            unsynced: notes().map(|note| note.unsynced).sum(),
            unreadable: notes().flat_map(|note| note.unreadable.clone()).collect(),
        })
    }

    /// Whether there is a model, and skills that it has not embedded.
    pub fn has_pending_vectors(&mut self) -> bool {
        self.ranker.load_vectors(&self.model);
        (self.ranker.pending() > 0 || self.revisions.lacks_vectors()) && self.model.is_present()
    }

    /// Makes the vectors that are pending, unless another server is at it.
    pub fn embed_in_background(&mut self) -> Result<()> {
        if self.model.is_present()
            && let Some(_turn) = FileLock::if_free(&self.model.folder.join("embedding.lock"))?
        {
            self.refresh()?;
            self.embed()?;
        }
        Ok(())
    }

    fn embed(&mut self) -> Result<usize> {
        let made = embed_skills(self)?;
        let lessons = self.revisions.lessons();
        let missing = self.memory.recall(&self.model, lessons.iter().map(String::as_str));
        self.embed_texts(&missing)?;
        self.memory.keep(&self.model, missing).map(|()| made)
    }
}

/// Makes the skills' vectors that are pending, and returns how many those are.
pub(super) fn embed_skills(router: &mut Router<'_>) -> Result<usize> {
    router.load_embedder()?;
    let cx = router.cx;
    let progress = |done, all| cx.ui.working(&format!("Embedding skills: {done} of {all}"));
    let read = |entry: &_| Some(without_tests(scope_index::pages(&cx.store, entry).ok()?, &router.held_out));
    let embed = |embedder: &Embedder| router.ranker.embed(&router.model, |text| embedder.embed(text), read, progress);
    router.embedder.as_ref().map_or(Ok(0), embed)
}
