//! The skills of some indexes, ready to be ranked: what each name leads to, and each skill's vector.

use std::collections::{BTreeMap, HashMap};

use skillhold_model::capability::Capability;
use skillhold_model::{OrLog, Result, SkillName};

use crate::corpus::Corpus;
use crate::dense::Dense;
use crate::index::{CALLED, SUPERSEDES};
use crate::lexical::Lexicon;
use crate::model::EmbeddingModel;
use crate::panics::catching;
use crate::passages::Passages;
use crate::vectors::{SKILLS, Vectors, VectorsVersion};
use crate::{Embedding, Index, IndexEntry, IndexedCapability, IndexedSkill, SkillPage};

/// How many vectors a kill can cost.
const EMBEDDED_AT_ONCE: usize = 64;

#[derive(Debug)]
pub struct Ranker {
    pub(crate) corpus: Corpus,
    pub(crate) lexicon: Lexicon,
    pub(crate) dense: Dense,
    layers: usize,
    /// The skills that have no vector yet, each with the key that it will be under.
    pending: Vec<(usize, u64)>,
    /// The version of the vectors in which those were last looked for.
    looked_in: Option<VectorsVersion>,
}

impl Ranker {
    /// Of two skills with one name, that of the earlier layer hides the other.
    pub fn new(layers: &[Option<&Index>]) -> Result<Self> {
        let (lexicon, corpus) =
            catching(|| Corpus::new(layers).and_then(|corpus| Ok((Lexicon::new(&corpus)?, corpus))))?;
        let pending = corpus.passages.iter().enumerate().filter_map(|(skill, key)| Some((skill, (*key)?))).collect();
        Ok(Self { lexicon, corpus, dense: Dense::default(), layers: layers.len(), pending, looked_in: None })
    }

    pub fn layers(&self) -> usize {
        self.layers
    }

    /// How many skills can be offered.
    pub fn skills(&self) -> usize {
        self.corpus.offered
    }

    /// How many of them have no vector, as far as [`Ranker::load_vectors`] has seen.
    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    /// Whether enough skills have a vector for meaning to have a say.
    pub fn has_most_vectors(&self) -> bool {
        self.pending() * 2 <= self.skills()
    }

    /// The card of `name` and its layer, also for a skill that is never offered.
    pub fn card(&self, name: &SkillName) -> Result<Option<(usize, IndexedSkill)>> {
        catching(|| self.corpus.named(name)?.map(|skill| self.corpus.card(skill)).transpose())
    }

    /// The capabilities that have `name` as their id, slug or alias, each with its layer. One that is active
    /// and has it as its slug comes before any that once had it.
    pub fn capabilities(&self, name: &SkillName) -> Result<Vec<(usize, IndexedSkill)>> {
        let mut found = self.cards(CALLED, name)?;
        let is_current = |(_, card): &(usize, IndexedSkill)| {
            card.topic.iter().any(|topic| topic.capability.is_active() && topic.capability.slug == *name)
        };
        if found.iter().any(is_current) {
            found.retain(is_current);
        }
        Ok(found)
    }

    /// The skill called `name`, or else a capability that is, and can be offered.
    pub(crate) fn asked_for(&self, name: &SkillName) -> Result<Option<usize>> {
        let cards = self.corpus.capabilities(CALLED, name.as_str())?;
        Ok(self.corpus.named(name)?.or(cards.into_iter().find(|card| self.corpus.is_offered(*card))))
    }

    /// The capabilities that supersede the id `name`.
    pub fn successors(&self, name: &SkillName) -> Result<Vec<(usize, IndexedSkill)>> {
        self.cards(SUPERSEDES, name)
    }

    fn cards(&self, field: tantivy::schema::Field, name: &SkillName) -> Result<Vec<(usize, IndexedSkill)>> {
        catching(|| {
            self.corpus.capabilities(field, name.as_str())?.into_iter().map(|skill| self.corpus.card(skill)).collect()
        })
    }

    /// What leads to `card` alone: a skill's name; a capability's slug; or where another has that too, its id.
    pub fn handle(&self, card: &IndexedSkill) -> Result<SkillName> {
        let Some(IndexedCapability { capability: Capability { id, slug, .. }, .. }) = card.part() else {
            return Ok(card.entry.name.clone());
        };
        let is_alone =
            self.corpus.capabilities(CALLED, slug.as_str())?.len() == 1 && self.corpus.named(slug)?.is_none();
        if is_alone { Ok(slug.clone()) } else { SkillName::from_words(id.as_str()) }
    }

    /// The first `most` names after `after`, in byte order.
    pub fn names(&self, after: &str, most: usize) -> Result<Vec<SkillName>> {
        catching(|| self.corpus.names(after, most))
    }

    /// Takes up the vectors that have been made since the last call. Any that cannot be read stay pending.
    pub fn load_vectors(&mut self, model: &EmbeddingModel) {
        let version = Vectors::version(model, SKILLS);
        if version != self.looked_in
            && !self.pending.is_empty()
            && let Some(vectors) = Vectors::open(model, SKILLS)
        {
            self.looked_in = self.take_from(&vectors).or_log().and(version);
        }
    }

    fn take_from(&mut self, vectors: &Vectors) -> Result<()> {
        let skills = self.corpus.passages.len();
        let outcome = vectors.each(self.pending.iter().copied(), |skill, vector| self.dense.set(skill, vector, skills));
        self.pending.retain(|(skill, _)| !self.dense.has(*skill));
        outcome
    }

    /// Makes and keeps the pending vectors of the skills that `read` can read. Returns how many it made.
    pub fn embed(
        &mut self,
        model: &EmbeddingModel,
        embed: impl Fn(&str) -> Result<Embedding>,
        read: impl Fn(&IndexEntry) -> Option<Vec<SkillPage>>,
        progress: impl Fn(usize, usize),
    ) -> Result<usize> {
        let vectors = Vectors::create(model, SKILLS)?;
        let mut made = 0;
        self.take_from(&vectors)?;
        // The cards of one skill follow each other, and are read together.
        let mut last = None;
        let mut passages = HashMap::new();
        for (at, batch) in self.pending.chunks(EMBEDDED_AT_ONCE).enumerate() {
            progress(at * EMBEDDED_AT_ONCE, self.pending.len());
            // Another process may be at the same work.
            let mut missing: BTreeMap<u64, usize> = batch.iter().map(|(skill, key)| (*key, *skill)).collect();
            vectors.each(batch.iter().map(|(_, key)| (key, *key)), |key, _| _ = missing.remove(key))?;
            let mut rows = Vec::new();
            for (skill, key) in batch.iter().filter(|(skill, key)| missing.get(key) == Some(skill)) {
                let (_, IndexedSkill { entry, .. }) = self.corpus.card(*skill)?;
                let key_now = Some(entry.key());
                if std::mem::replace(&mut last, key_now) != key_now {
                    passages = read(&entry).iter().flatten().map(Passages::of).map(|one| (one.key(), one)).collect();
                }
                if let Some(passages) = passages.get(key) {
                    rows.push((*key, passages.vector(&embed)?));
                }
            }
            vectors.insert(&rows)?;
            made += rows.len();
        }
        self.take_from(&vectors).map(|()| made)
    }
}
