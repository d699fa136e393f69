//! Skills that are installed nowhere, ranked as if they were.

use std::collections::BTreeMap;
use std::sync::Arc;

use skillhold_model::{Code, Error, Result, SkillName};
use skillhold_route::{Index, IndexEntry, Ranker};
use skillhold_store::Folder;

use super::Router;
use super::scope_index::pages_of;

impl Router<'_> {
    /// A router for `drafts` and nothing that is installed.
    pub(crate) fn only(mut self, drafts: &BTreeMap<SkillName, Arc<Folder>>, lexical: bool) -> Result<Self> {
        self.scope_indexes.clear();
        self.rank_drafts_too(drafts, lexical).map(|()| self)
    }

    /// Puts the drafts before the installed skills. No `index` can reach them, so they are embedded here.
    pub(crate) fn rank_drafts_too(&mut self, drafts: &BTreeMap<SkillName, Arc<Folder>>, lexical: bool) -> Result<()> {
        if !drafts.is_empty() {
            self.ranker = self.ranker_with(drafts, lexical)?;
            self.revisions.renumber();
        }
        Ok(())
    }

    /// A ranker in which each draft takes the place of any skill of its name.
    pub(crate) fn ranker_with(&mut self, drafts: &BTreeMap<SkillName, Arc<Folder>>, lexical: bool) -> Result<Ranker> {
        let entries: Vec<_> =
            drafts.iter().map(|(name, folder)| IndexEntry::draft(name.clone(), folder.digest())).collect();
        let read = |entry: &IndexEntry| drafts.get(&entry.name).map(|folder| pages_of(&entry.name, folder));
        let missing = || Err(Error::new(Code::NotFound, "it is no draft"));
        let pages = |entry: &IndexEntry| read(entry).unwrap_or_else(missing);
        let index = Index::in_memory().update(&entries, pages, |_, _| (), |_| String::new())?;
        let mut ranker = Ranker::new(&[vec![Some(&index)], self.indexes()].concat())?;
        if !lexical
            && self.model.is_present()
            && self.load_embedder().is_ok()
            && let Some(embedder) = &self.embedder
        {
            let progress = |done, all| self.app.ui.working(&format!("Embedding skills: {done} of {all}"));
            ranker.embed(&self.model, |text| embedder.embed(text), |entry| read(entry)?.ok(), progress)?;
        }
        Ok(ranker)
    }
}
