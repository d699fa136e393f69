//! Each skill's vector by one model: which the cache has, and making the rest.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;
use skillhold_model::{OrLog, Result};

use crate::corpus::Corpus;
use crate::dense::Dense;
use crate::model::{EmbeddingModel, ModelProfile};
use crate::passages::Passages;
use crate::vectors::{SKILLS, Vectors, VectorsVersion};
use crate::{Embedding, IndexEntry, IndexedSkill, Ranker, SkillPage};

/// How many vectors a kill can cost.
const EMBEDDED_AT_ONCE: usize = 64;

#[derive(Debug)]
pub(crate) struct SkillVectors {
    pub dense: Dense,
    /// The skills that have no vector yet, each with the key that it will be under.
    pending: Vec<(usize, u64)>,
    /// The version of the vectors in which those were last looked for.
    looked_in: Option<VectorsVersion>,
}

impl SkillVectors {
    fn new(corpus: &Corpus) -> Self {
        let pending = corpus.passages.iter().enumerate().filter_map(|(skill, key)| Some((skill, (*key)?))).collect();
        Self { dense: Dense::default(), pending, looked_in: None }
    }

    fn take_from(&mut self, vectors: &Vectors, corpus: &Corpus) -> Result<()> {
        let skills = corpus.passages.len();
        let outcome = vectors.each(self.pending.iter().copied(), |skill, vector| self.dense.set(skill, vector, skills));
        self.pending.retain(|(skill, _)| !self.dense.has(*skill));
        outcome
    }
}

impl Ranker {
    pub(crate) fn dense(&self, profile: ModelProfile) -> Option<&Dense> {
        self.vectors.get(&profile).map(|own| &own.dense)
    }

    /// How many skills have no vector by a model, as far as [`Ranker::load_vectors`] has seen.
    pub fn pending(&self, profile: ModelProfile) -> usize {
        self.vectors.get(&profile).map_or(self.skills(), |own| own.pending.len())
    }

    /// Whether enough skills have a vector for a model to have a say.
    pub fn has_most_vectors(&self, profile: ModelProfile) -> bool {
        self.pending(profile) * 2 <= self.skills()
    }

    /// Takes up the vectors that have been made since the last call. Any that cannot be read stay pending.
    pub fn load_vectors(&mut self, model: &EmbeddingModel) {
        let own = self.vectors.entry(model.profile).or_insert_with(|| SkillVectors::new(&self.corpus));
        if own.pending.is_empty() {
            return;
        }
        let version = Vectors::version(model, SKILLS);
        if version != own.looked_in
            && let Some(vectors) = Vectors::open(model, SKILLS)
        {
            own.looked_in = own.take_from(&vectors, &self.corpus).or_log().and(version);
        }
    }

    /// Makes and keeps the pending vectors of the skills that `read` can read. Returns how many it made.
    pub fn embed(
        &mut self,
        model: &EmbeddingModel,
        embed: impl Fn(&str) -> Result<Embedding> + Sync,
        read: impl Fn(&IndexEntry) -> Option<Vec<SkillPage>>,
        progress: impl Fn(usize, usize),
    ) -> Result<usize> {
        let own = self.vectors.entry(model.profile).or_insert_with(|| SkillVectors::new(&self.corpus));
        let vectors = Vectors::create(model, SKILLS)?;
        let mut made = 0;
        own.take_from(&vectors, &self.corpus)?;
        // The cards of one skill follow each other, and are read together.
        let mut last = None;
        let mut passages = HashMap::new();
        for (at, batch) in own.pending.chunks(EMBEDDED_AT_ONCE).enumerate() {
            progress(at * EMBEDDED_AT_ONCE, own.pending.len());
            // Another process may be at the same work.
            let mut missing: BTreeMap<u64, usize> = batch.iter().map(|(skill, key)| (*key, *skill)).collect();
            vectors.each(batch.iter().map(|(_, key)| (key, *key)), |key, _| _ = missing.remove(key))?;
            let mut wanted = Vec::new();
            for (skill, key) in batch.iter().filter(|(skill, key)| missing.get(key) == Some(skill)) {
                let (_, IndexedSkill { entry, .. }) = self.corpus.card(*skill)?;
                let key_now = Some(entry.key());
                if std::mem::replace(&mut last, key_now) != key_now {
                    passages = read(&entry).iter().flatten().map(Passages::of).map(|one| (one.key(), one)).collect();
                }
                wanted.extend(passages.remove_entry(key));
            }
            let rows = wanted.par_iter().map(|(key, passages)| Ok((*key, passages.vector(&embed)?)));
            vectors.insert(&rows.collect::<Result<Vec<_>>>()?)?;
            made += wanted.len();
        }
        own.take_from(&vectors, &self.corpus).map(|()| made)
    }
}
