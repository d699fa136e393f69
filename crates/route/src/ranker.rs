//! The skills of some indexes, ready to be ranked, and what each name leads to.

use std::collections::BTreeMap;

use skillhold_model::capability::Capability;
use skillhold_model::{Result, SkillName};

use crate::corpus::Corpus;
use crate::index::{CALLED, SUPERSEDES};
use crate::lexical::Lexicon;
use crate::model::ModelProfile;
use crate::panics::catching;
use crate::skill_vectors::SkillVectors;
use crate::{Index, IndexedCapability, IndexedSkill};

#[derive(Debug)]
pub struct Ranker {
    pub(crate) corpus: Corpus,
    pub(crate) lexicon: Lexicon,
    pub(crate) vectors: BTreeMap<ModelProfile, SkillVectors>,
    layers: usize,
}

impl Ranker {
    /// Of two skills with one name, that of the earlier layer hides the other.
    pub fn new(layers: &[Option<&Index>]) -> Result<Self> {
        let (lexicon, corpus) =
            catching(|| Corpus::new(layers).and_then(|corpus| Ok((Lexicon::new(&corpus)?, corpus))))?;
        Ok(Self { lexicon, corpus, vectors: BTreeMap::new(), layers: layers.len() })
    }

    pub fn layers(&self) -> usize {
        self.layers
    }

    /// How many skills can be offered.
    pub fn skills(&self) -> usize {
        self.corpus.offered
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
}
