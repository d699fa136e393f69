//! Several indexes read as one. Every figure counts only the skills that can be offered, so a ranking
//! depends on what is installed and never on what was.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use quick_cache::sync::Cache;
use skillhold_model::{Result, SkillName};
use tantivy::columnar::Column;
use tantivy::schema::{self, IndexRecordOption, Value};
use tantivy::store::StoreReader;
use tantivy::{InvertedIndexReader, SegmentReader, TantivyDocument, Term};

use crate::fields::Field;
use crate::index::{
    CARD, HAS_CJK, HOLDER, ID, IMPORTANCE, NAME, PASSAGE, SPELLINGS, alive, damaged, each_value, living,
};
use crate::postings::{List, Postings, Recent};
use crate::{Index, IndexedSkill};

const RECENT_CARDS: usize = 4096;
const RECENT_SPELLINGS: usize = 4096;

/// Skills are numbered through all segments, the dead among them.
#[derive(derive_more::Debug)]
#[debug("Corpus")]
pub(crate) struct Corpus {
    segments: Vec<Segment>,
    /// The key of each skill's vector, or `None` for one that is deleted, shadowed or manual.
    pub passages: Vec<Option<u64>>,
    /// How many skills can be offered.
    pub offered: usize,
    /// The capabilities that can be offered, each with how much more important than the least it is.
    pub importances: Vec<(usize, u64)>,
    /// The skills that another of their name shadows, their cards, and the cards that a better copy stands for.
    hidden: BTreeSet<usize>,
    /// A server is asked for the same words and skills again and again. The terms are by field.
    recent_terms: [Recent; Field::ALL.len()],
    recent_cards: Cache<usize, IndexedSkill>,
    pub recent_spellings: Cache<String, Option<Vec<String>>>,
}

struct Segment {
    layer: usize,
    /// The number of its first skill.
    start: usize,
    reader: SegmentReader,
    cards: StoreReader,
    fields: Vec<Columns>,
    spellings: Arc<InvertedIndexReader>,
    /// Whether it has terms of a skill that is deleted or shadowed.
    has_dead: bool,
}

/// One field of a segment.
struct Columns {
    terms: Arc<InvertedIndexReader>,
    lengths: Column<u64>,
    masses: Column<f64>,
}

impl Corpus {
    /// Of two skills with one name, that of the earlier layer hides the other.
    pub(crate) fn new(layers: &[Option<&Index>]) -> Result<Self> {
        let mut corpus = Self {
            segments: Vec::new(),
            passages: Vec::new(),
            offered: 0,
            importances: Vec::new(),
            hidden: BTreeSet::new(),
            recent_terms: Default::default(),
            recent_cards: Cache::new(RECENT_CARDS),
            recent_spellings: Cache::new(RECENT_SPELLINGS),
        };
        for (layer, index) in layers.iter().enumerate() {
            for reader in index.iter().flat_map(|index| &index.segments) {
                corpus.append(layer, reader).map_err(damaged)?;
            }
        }
        corpus.hide_shadowed()?;
        corpus.settle_capabilities()?;
        corpus.offered = corpus.passages.iter().flatten().count();
        Ok(corpus)
    }

    fn append(&mut self, layer: usize, reader: &SegmentReader) -> tantivy::Result<()> {
        let start = self.passages.len();
        let keys = reader.fast_fields().u64(PASSAGE)?;
        self.passages.extend((0..reader.max_doc()).map(|doc| keys.first(doc).filter(|_| !reader.is_deleted(doc))));
        let columns = |field: &Field| {
            let terms = reader.inverted_index(reader.schema().get_field(&field.terms_column())?)?;
            let numbers = reader.fast_fields();
            let lengths = numbers.u64(&field.length_column())?;
            Ok(Columns { terms, lengths, masses: numbers.f64(&field.mass_column())? })
        };
        let fields = Field::ALL.iter().map(columns).collect::<tantivy::Result<_>>()?;
        let cards = reader.get_store_reader(0)?;
        let spellings = reader.inverted_index(SPELLINGS)?;
        let has_dead = reader.has_deletes();
        self.segments.push(Segment { layer, start, reader: reader.clone(), cards, fields, spellings, has_dead });
        Ok(())
    }

    fn hide_shadowed(&mut self) -> Result<()> {
        let mut hidden = Vec::new();
        for (at, upper) in self.segments.iter().enumerate() {
            for lower in self.segments.iter().skip(at).filter(|lower| lower.layer > upper.layer) {
                let small = if upper.reader.max_doc() < lower.reader.max_doc() { upper } else { lower };
                for name in &living(&small.reader, NAME, "", usize::MAX)? {
                    if let Some(skill) = upper.named(name)?.and(lower.named(name)?) {
                        hidden.push(skill);
                        for segment in self.segments.iter().filter(|segment| segment.layer == lower.layer) {
                            hidden.extend(segment.having(HOLDER, name)?);
                        }
                    }
                }
            }
        }
        self.hide(hidden);
        Ok(())
    }

    /// Lets one copy stand for each capability. A pack has a promoted one twice, and a bundle may be installed in two
    /// shapes.
    fn settle_capabilities(&mut self) -> Result<()> {
        let mut copies = BTreeMap::<Vec<u8>, Vec<usize>>::new();
        for Segment { reader, start, .. } in &self.segments {
            let importances = reader.fast_fields().u64(IMPORTANCE).map_err(damaged)?;
            each_value(reader, ID, "", |id, docs| {
                for doc in alive(reader, docs) {
                    let skill = start + doc as usize;
                    if !self.hidden.contains(&skill) {
                        copies.entry(id.to_vec()).or_default().push(skill);
                        self.importances.extend(importances.first(doc).map(|importance| (skill, importance)));
                    }
                }
                true
            })?;
        }
        let mut hidden = Vec::new();
        for rivals in copies.into_values().filter(|copies| copies.len() > 1) {
            let mut ranked = Vec::new();
            for skill in rivals {
                let (layer, IndexedSkill { entry, topic, .. }) = self.card(skill)?;
                let standing =
                    topic.map(|topic| (!topic.is_own, layer, Reverse(topic.capability.revision), topic.file.is_none()));
                ranked.push((standing.unwrap_or_default(), entry.name, skill));
            }
            ranked.sort();
            // A skill is never hidden by what another claims.
            hidden.extend(ranked.into_iter().skip(1).filter(|((is_card, ..), ..)| *is_card).map(|(.., skill)| skill));
        }
        self.hide(hidden);
        Ok(())
    }

    fn hide(&mut self, skills: Vec<usize>) {
        for skill in skills {
            self.hidden.insert(skill);
            let at = self.segment_of(skill);
            if let Some((key, segment)) = self.passages.get_mut(skill).zip(self.segments.get_mut(at)) {
                *key = None;
                segment.has_dead = true;
            }
        }
    }

    pub(crate) fn is_offered(&self, skill: usize) -> bool {
        matches!(self.passages.get(skill), Some(Some(_)))
    }

    /// The sum of `values`, which has one for each skill, over those that can be offered.
    pub(crate) fn total(&self, values: &[u64]) -> u64 {
        values.iter().zip(&self.passages).filter_map(|(value, key)| key.and(Some(value))).sum()
    }

    pub(crate) fn lengths(&self, field: Field) -> Result<Vec<u64>> {
        self.column(|segment| Ok(segment.columns(field)?.lengths.clone()))
    }

    pub(crate) fn masses(&self, field: Field) -> Result<Vec<f64>> {
        self.column(|segment| Ok(segment.columns(field)?.masses.clone()))
    }

    pub(crate) fn cjk_flags(&self) -> Result<Vec<u64>> {
        self.column(|segment| segment.reader.fast_fields().u64(HAS_CJK).map_err(damaged))
    }

    fn column<T>(&self, of: impl Fn(&Segment) -> Result<Column<T>>) -> Result<Vec<T>>
    where
        T: Copy + Default + PartialOrd + fmt::Debug + Send + Sync + 'static,
    {
        let mut values = Vec::with_capacity(self.passages.len());
        for segment in &self.segments {
            let column = of(segment)?;
            values.extend((0..segment.reader.max_doc()).map(|doc| column.first(doc).unwrap_or_default()));
        }
        Ok(values)
    }

    pub(crate) fn length(&self, field: Field, skill: usize) -> Result<u64> {
        let (segment, doc) = self.place(skill)?;
        Ok(segment.columns(field)?.lengths.first(doc).unwrap_or_default())
    }

    pub(crate) fn mass(&self, field: Field, skill: usize) -> Result<f64> {
        let (segment, doc) = self.place(skill)?;
        Ok(segment.columns(field)?.masses.first(doc).unwrap_or_default())
    }

    fn segment_of(&self, skill: usize) -> usize {
        self.segments.partition_point(|segment| segment.start <= skill).saturating_sub(1)
    }

    /// The segment of `skill`, and its number there.
    fn place(&self, skill: usize) -> Result<(&Segment, u32)> {
        let segment = self.segments.get(self.segment_of(skill)).ok_or_else(|| damaged("it is empty"))?;
        Ok((segment, (skill - segment.start) as u32))
    }

    pub(crate) fn postings(&self, field: Field, term: &str) -> Result<Arc<Postings>> {
        let read = || {
            let mut postings = Postings::default();
            for segment in &self.segments {
                let Some(list) = List::of(&segment.columns(field)?.terms, term, segment.start)? else { continue };
                postings.skills += if segment.has_dead { self.offered_among(&list)? } else { list.len() };
                postings.lists.push(list);
            }
            Ok(Arc::new(postings))
        };
        self.recent_terms.get(field as usize).map_or_else(read, |recent| recent.0.get_or_insert_with(term, read))
    }

    /// How many skills that can be offered have `word`, so spelled, in their heading.
    pub(crate) fn headings_with(&self, word: &str) -> Result<usize> {
        self.count(word, |segment| Ok(&segment.spellings))
    }

    /// How many have `term`. Unlike [`Corpus::postings`] it keeps nothing, since it is asked for many that none has.
    pub(crate) fn skills_with(&self, field: Field, term: &str) -> Result<usize> {
        self.count(term, |segment| Ok(&segment.columns(field)?.terms))
    }

    fn count(&self, term: &str, terms: impl Fn(&Segment) -> Result<&Arc<InvertedIndexReader>>) -> Result<usize> {
        let own =
            |segment| List::of(terms(segment)?, term, segment.start)?.map_or(Ok(0), |list| self.offered_among(&list));
        self.segments.iter().map(own).sum()
    }

    fn offered_among(&self, list: &List) -> Result<usize> {
        let mut skills = 0;
        list.each_block(|start, docs, _| {
            skills += docs.iter().filter(|doc| self.is_offered(start + **doc as usize)).count();
        })?;
        Ok(skills)
    }

    /// The card of `skill`, and its layer.
    pub(crate) fn card(&self, skill: usize) -> Result<(usize, IndexedSkill)> {
        let (segment, doc) = self.place(skill)?;
        let card = self.recent_cards.get_or_insert_with(&skill, || {
            let document: TantivyDocument = segment.cards.get(doc).map_err(damaged)?;
            let bytes = document.get_first(CARD).and_then(|card| card.as_bytes()).unwrap_or_default();
            serde_json::from_slice(bytes).map_err(damaged)
        });
        Ok((segment.layer, card?))
    }

    pub(crate) fn named(&self, name: &SkillName) -> Result<Option<usize>> {
        self.segments.iter().find_map(|segment| segment.named(name.as_str()).transpose()).transpose()
    }

    /// The capabilities that have `value` in `field`, but for the hidden.
    pub(crate) fn capabilities(&self, field: schema::Field, value: &str) -> Result<Vec<usize>> {
        let found = self.segments.iter().map(|segment| segment.having(field, value)).collect::<Result<Vec<_>>>()?;
        Ok(found.into_iter().flatten().filter(|skill| !self.hidden.contains(skill)).collect())
    }

    /// The first `most` names after `after`.
    pub(crate) fn names(&self, after: &str, most: usize) -> Result<Vec<SkillName>> {
        let mut names = BTreeSet::new();
        for segment in &self.segments {
            names.extend(living(&segment.reader, NAME, after, most)?);
        }
        names.iter().take(most).map(|name| name.parse()).collect()
    }
}

impl Segment {
    fn columns(&self, field: Field) -> Result<&Columns> {
        self.fields.get(field as usize).ok_or_else(|| damaged("it lacks a field"))
    }

    fn named(&self, name: &str) -> Result<Option<usize>> {
        Ok(self.having(NAME, name)?.pop())
    }

    fn having(&self, field: schema::Field, value: &str) -> Result<Vec<usize>> {
        let inverted = self.reader.inverted_index(field).map_err(damaged)?;
        let docs = inverted.read_postings(&Term::from_field_text(field, value), IndexRecordOption::Basic)?;
        Ok(docs.into_iter().flat_map(|docs| alive(&self.reader, docs)).map(|doc| self.start + doc as usize).collect())
    }
}
