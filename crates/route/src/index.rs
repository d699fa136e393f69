//! The index of one scope, kept by tantivy. A commit is one rename, so a kill leaves the old index or
//! the new one; one that cannot be opened is built anew.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skillhold_model::capability::{Importance, lookup_form};
use skillhold_model::{Error, OrLog, Result, err};
use skillhold_store::disk;
use tantivy::indexer::NoMergePolicy;
use tantivy::postings::SegmentPostings;
use tantivy::schema::{self, FAST, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions};
use tantivy::{DocSet, IndexSettings, IndexWriter, SegmentReader, TERMINATED, TantivyDocument, Term};

use crate::fields::{Field, Parts};
use crate::panics::catching;
use crate::passages::Passages;
use crate::{IndexEntry, IndexedCapability, IndexedSkill, SkillPage};

/// Names an index's folder. Raise it when the schema, the terms or the passages change.
pub const FORMAT: u32 = 3;

const WRITER_MEMORY: usize = 48 << 20;
/// How many skills are read side by side.
const BATCH: usize = 256;
/// How many skills a kill can cost.
const CHECKPOINT: usize = 40 * BATCH;
/// Each term of a request is looked up in each segment.
const MOST_SEGMENTS: usize = 3;

const KEY: schema::Field = schema::Field::from_field_id(0);
pub(crate) const NAME: schema::Field = schema::Field::from_field_id(1);
pub(crate) const CARD: schema::Field = schema::Field::from_field_id(2);
/// Of a capability: its id; that, its slug and its aliases; the ids that it supersedes; and the skill that holds it.
pub(crate) const ID: schema::Field = schema::Field::from_field_id(3);
pub(crate) const CALLED: schema::Field = schema::Field::from_field_id(4);
pub(crate) const SUPERSEDES: schema::Field = schema::Field::from_field_id(5);
pub(crate) const HOLDER: schema::Field = schema::Field::from_field_id(6);
/// The words of a heading as they are spelled.
pub(crate) const SPELLINGS: schema::Field = schema::Field::from_field_id(7);
/// How much more important than the least a capability is.
pub(crate) const IMPORTANCE: &str = "importance";
/// The key of the skill's vector. A skill that is never offered has none.
pub(crate) const PASSAGE: &str = "passage";
/// 1 for a skill with CJK text.
pub(crate) const HAS_CJK: &str = "has_cjk";

impl Field {
    pub(crate) fn terms_column(self) -> String {
        format!("{self:?}")
    }

    pub(crate) fn length_column(self) -> String {
        format!("{self:?}Length")
    }

    pub(crate) fn mass_column(self) -> String {
        format!("{self:?}Mass")
    }
}

fn schema() -> Schema {
    let mut builder = Schema::builder();
    builder.add_text_field("key", STRING);
    builder.add_text_field("name", STRING);
    builder.add_bytes_field("card", STORED);
    for name in ["id", "called", "supersedes", "holder", "spellings"] {
        builder.add_text_field(name, STRING);
    }
    builder.add_u64_field(IMPORTANCE, FAST);
    builder.add_u64_field(PASSAGE, FAST);
    builder.add_u64_field(HAS_CJK, FAST);
    let terms = TextFieldIndexing::default().set_tokenizer("whitespace").set_index_option(IndexRecordOption::WithFreqs);
    // Tantivy's own lengths are rounded to one byte.
    let terms = TextOptions::default().set_indexing_options(terms.set_fieldnorms(false));
    for field in Field::ALL {
        builder.add_text_field(&field.terms_column(), terms.clone());
        builder.add_u64_field(&field.length_column(), FAST);
        builder.add_f64_field(&field.mass_column(), FAST);
    }
    builder.build()
}

pub(crate) fn damaged(cause: impl fmt::Display) -> Error {
    err!(Damaged, "the index cannot be used: {cause}").hint("`skillhold index` builds it anew")
}

/// One committed state of an index. It stays readable when its folder changes or goes.
#[derive(Clone, derive_more::Debug)]
#[debug("Index")]
pub struct Index {
    inner: tantivy::Index,
    pub(crate) segments: Vec<SegmentReader>,
    note: Option<String>,
}

impl Index {
    /// The index in `folder`, if there is one that can be read.
    pub fn open(folder: &Path) -> Option<Self> {
        let index = tantivy::Index::open_in_dir(folder).ok().filter(|index| index.schema() == schema())?;
        catching(|| Self::read(index)).or_log()
    }

    /// The file in `folder` that each commit replaces.
    pub fn head(folder: &Path) -> PathBuf {
        folder.join("meta.json")
    }

    /// An empty index in `folder`, in place of whatever is there. The caller keeps other writers away.
    pub fn create(folder: &Path) -> Result<Self> {
        tracing::debug!(folder = %folder.display(), "building the index from nothing");
        disk::if_present(fs_err::remove_dir_all(folder))?;
        fs_err::create_dir_all(folder)?;
        // A ranking fetches a few cards from anywhere, each with its whole block.
        let settings = IndexSettings { docstore_blocksize: 4096, ..IndexSettings::default() };
        let builder = tantivy::Index::builder().schema(schema()).settings(settings);
        Self::read(builder.create_in_dir(folder).map_err(damaged)?)
    }

    pub fn in_memory() -> Self {
        Self { inner: tantivy::Index::create_in_ram(schema()), segments: Vec::new(), note: None }
    }

    fn read(inner: tantivy::Index) -> Result<Self> {
        let meta = inner.load_metas().map_err(damaged)?;
        let segments = meta.segments.into_iter().map(|segment| SegmentReader::open(&inner.segment(segment)));
        Ok(Self { segments: segments.collect::<Result<_, _>>().map_err(damaged)?, note: meta.payload, inner })
    }

    /// What the last update left with it, unless that was cut short.
    pub fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }

    /// Whether every byte still has its checksum.
    pub fn is_sound(&self) -> bool {
        self.inner.validate_checksum().is_ok_and(|damaged| damaged.is_empty())
    }

    /// Whether it has `entries` and no other, so that [`Index::update`] would change nothing.
    pub fn holds(&self, entries: &[IndexEntry]) -> bool {
        catching(|| self.keys()).is_ok_and(|keys| keys == entries.iter().map(|entry| entry.key().to_string()).collect())
    }

    /// Makes the index hold `entries`, and reads only those that it lacks. `note` is given the entries
    /// that could not be read, and its answer is committed with the rest.
    pub fn update(
        &self,
        entries: &[IndexEntry],
        read: impl Fn(&IndexEntry) -> Result<Vec<SkillPage>> + Sync,
        progress: impl Fn(usize, usize),
        note: impl FnOnce(Vec<(&IndexEntry, Error)>) -> String,
    ) -> Result<Self> {
        let mut writer: IndexWriter = self.inner.writer_with_num_threads(1, WRITER_MEMORY).map_err(damaged)?;
        writer.set_merge_policy(Box::new(NoMergePolicy));
        let mut gone = catching(|| self.keys())?;
        let keyed = entries.iter().map(|entry| (entry.key().to_string(), entry));
        let new: Vec<_> = keyed.filter(|(key, _)| !gone.remove(key)).collect();
        tracing::debug!(added = new.len(), removed = gone.len(), "updating the index");
        for key in gone {
            writer.delete_term(Term::from_field_text(KEY, &key));
        }
        let schema = self.inner.schema();
        let mut unreadable = Vec::new();
        let mut done = 0;
        for batch in new.chunks(BATCH) {
            progress(done, new.len());
            let documents = |(key, entry): &(String, &IndexEntry)| -> Result<Vec<_>> {
                read(entry)?.into_par_iter().map(|page| document(&schema, key, entry, page)).collect()
            };
            let made: Vec<_> = batch.par_iter().map(documents).collect();
            for (documents, (_, entry)) in made.into_iter().zip(batch) {
                for document in documents.map_err(|error| unreadable.push((*entry, error))).unwrap_or_default() {
                    writer.add_document(document).map_err(damaged)?;
                }
            }
            done += batch.len();
            if done % CHECKPOINT == 0 {
                writer.commit().map_err(damaged)?;
            }
        }
        let mut commit = writer.prepare_commit().map_err(damaged)?;
        commit.set_payload(&note(unreadable));
        commit.commit().map_err(damaged)?;
        self.compact(writer).map_err(damaged)?;
        catching(|| Self::read(self.inner.clone()))
    }

    /// Merges the small segments, and the largest too once the others or its own dead are a fifth of it.
    fn compact(&self, mut writer: IndexWriter) -> tantivy::Result<()> {
        let mut segments = self.inner.searchable_segment_metas()?;
        segments.sort_by_key(tantivy::SegmentMeta::num_docs);
        if let Some((largest, others)) = segments.split_last() {
            let churn = largest.num_deleted_docs() + others.iter().map(tantivy::SegmentMeta::max_doc).sum::<u32>();
            let merged = if churn * 5 > largest.num_docs() { &segments } else { others };
            if merged.len() == segments.len() || segments.len() > MOST_SEGMENTS {
                writer.merge(&Vec::from_iter(merged.iter().map(tantivy::SegmentMeta::id))).wait()?;
            }
        }
        drop(segments);
        writer.garbage_collect_files().wait()?;
        writer.wait_merging_threads()
    }

    fn keys(&self) -> Result<HashSet<String>> {
        let mut keys = HashSet::new();
        for segment in &self.segments {
            keys.extend(living(segment, KEY, "", usize::MAX)?);
        }
        Ok(keys)
    }
}

/// The first `most` values of `field` after `after` in `segment` that a skill still has, in order.
pub(crate) fn living(segment: &SegmentReader, field: schema::Field, after: &str, most: usize) -> Result<Vec<String>> {
    let mut found = Vec::new();
    each_value(segment, field, after, |value, docs| {
        found.extend(alive(segment, docs).next().map(|_| String::from_utf8_lossy(value).into_owned()));
        found.len() < most
    })?;
    Ok(found)
}

/// Gives `take` each value of `field` after `after` and who has it, for as long as it returns true.
pub(crate) fn each_value(
    segment: &SegmentReader,
    field: schema::Field,
    after: &str,
    mut take: impl FnMut(&[u8], SegmentPostings) -> bool,
) -> Result<()> {
    let inverted = segment.inverted_index(field).map_err(damaged)?;
    let mut values = inverted.terms().range().gt(after).into_stream()?;
    while let Some((value, info)) = values.next()
        && take(value, inverted.read_postings_from_terminfo(info, IndexRecordOption::Basic)?)
    {}
    Ok(())
}

pub(crate) fn alive(segment: &SegmentReader, mut docs: impl DocSet) -> impl Iterator<Item = u32> {
    let all = std::iter::successors(Some(docs.doc()), move |doc| (*doc != TERMINATED).then(|| docs.advance()));
    all.filter(|doc| *doc != TERMINATED && !segment.is_deleted(*doc))
}

fn document(schema: &Schema, key: &str, entry: &IndexEntry, page: SkillPage) -> Result<TantivyDocument> {
    let mut document = TantivyDocument::new();
    let column = |name: &str| schema.get_field(name).map_err(damaged);
    document.add_text(KEY, key);
    let is_skill = page.topic.as_ref().is_none_or(|topic| topic.is_own);
    document.add_text(if is_skill { NAME } else { HOLDER }, entry.name.as_str());
    if let Some(IndexedCapability { capability, .. }) = page.topic.as_deref() {
        document.add_text(ID, capability.id.as_str());
        capability.names().for_each(|name| document.add_text(CALLED, name.as_str()));
        let superseded = capability.supersedes.iter().filter_map(|name| lookup_form(name));
        superseded.for_each(|name| document.add_text(SUPERSEDES, name.as_str()));
        document.add_u64(column(IMPORTANCE)?, Importance::Low as u64 - capability.importance as u64);
    }
    if page.is_offered {
        let parts = Parts::of(&page);
        document.add_u64(column(PASSAGE)?, Passages::of(&page).key());
        document.add_u64(column(HAS_CJK)?, parts.has_cjk().into());
        parts.spellings().for_each(|word| document.add_text(SPELLINGS, word));
        for field in Field::ALL {
            let filled = parts.fill(field);
            document.add_text(column(&field.terms_column())?, filled.terms);
            document.add_u64(column(&field.length_column())?, filled.length);
            document.add_f64(column(&field.mass_column())?, filled.mass);
        }
    }
    let SkillPage { description, is_manual, topic, .. } = page;
    let card = IndexedSkill { entry: entry.clone(), description, is_manual, topic };
    document.add_bytes(CARD, &serde_json::to_vec(&card).map_err(damaged)?);
    Ok(document)
}
