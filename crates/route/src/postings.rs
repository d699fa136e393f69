//! Which skills have a term, and how often each has it.

use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use skillhold_model::Result;
use tantivy::InvertedIndexReader;
use tantivy::postings::{BlockSegmentPostings, TermInfo};
use tantivy::schema::IndexRecordOption;

/// Opening a list costs more than reading a short one, so such a one is unpacked once and kept.
const MOST_UNPACKED: u32 = 4096;
/// What the terms of one field may take of memory, and what each takes besides its lists.
const RECENT_BYTES: u64 = 4 << 20;
const TERM_BYTES: usize = 256;

#[derive(Default)]
pub(crate) struct Postings {
    /// One for each segment that has the term, in their order.
    pub lists: Vec<List>,
    /// How many skills that can be offered have it.
    pub skills: usize,
}

pub(crate) struct List {
    /// The number of the segment's first skill.
    start: usize,
    form: Form,
}

enum Form {
    Unpacked { docs: Vec<u32>, counts: Vec<u32> },
    Packed(Arc<InvertedIndexReader>, TermInfo),
}

fn blocks(terms: &InvertedIndexReader, place: &TermInfo) -> Result<BlockSegmentPostings> {
    Ok(terms.read_block_postings_from_terminfo(place, IndexRecordOption::WithFreqs)?)
}

impl List {
    pub(crate) fn of(terms: &Arc<InvertedIndexReader>, term: &str, start: usize) -> Result<Option<Self>> {
        let Some(place) = terms.terms().get(term)? else { return Ok(None) };
        let length = place.doc_freq;
        let packed = Self { start, form: Form::Packed(Arc::clone(terms), place) };
        if length > MOST_UNPACKED {
            return Ok(Some(packed));
        }
        let [mut docs, mut counts] = [(); 2].map(|()| Vec::with_capacity(length as usize));
        packed.each_block(|_, more_docs, more_counts| {
            docs.extend_from_slice(more_docs);
            counts.extend_from_slice(more_counts);
        })?;
        Ok(Some(Self { start, form: Form::Unpacked { docs, counts } }))
    }

    pub(crate) fn len(&self) -> usize {
        match &self.form {
            Form::Unpacked { docs, .. } => docs.len(),
            Form::Packed(_, place) => place.doc_freq as usize,
        }
    }

    /// Gives `take` the skills, the dead too, and their counts. The skills are numbered from the first argument.
    pub(crate) fn each_block(&self, mut take: impl FnMut(usize, &[u32], &[u32])) -> Result<()> {
        match &self.form {
            Form::Unpacked { docs, counts } => take(self.start, docs, counts),
            Form::Packed(terms, place) => {
                let mut blocks = blocks(terms, place)?;
                while !blocks.docs().is_empty() {
                    take(self.start, blocks.docs(), blocks.freqs());
                    blocks.advance();
                }
            }
        }
        Ok(())
    }
}

impl Postings {
    pub(crate) fn each_block(&self, mut take: impl FnMut(usize, &[u32], &[u32])) -> Result<()> {
        self.lists.iter().try_for_each(|list| list.each_block(&mut take))
    }

    /// How often `skill` has the term.
    pub(crate) fn frequency(&self, skill: usize) -> Result<u32> {
        let Some(list) = self.lists.iter().rfind(|list| list.start <= skill) else { return Ok(0) };
        let doc = (skill - list.start) as u32;
        let count_in = |docs: &[u32], counts: &[u32]| counts.get(docs.binary_search(&doc).ok()?).copied();
        let count = match &list.form {
            Form::Unpacked { docs, counts } => count_in(docs, counts),
            Form::Packed(terms, place) => {
                let mut blocks = blocks(terms, place)?;
                blocks.seek(doc);
                count_in(blocks.docs(), blocks.freqs())
            }
        };
        Ok(count.unwrap_or(0))
    }
}

/// The terms of one field that have been asked for lately.
pub(crate) struct Recent(pub Cache<String, Arc<Postings>, Bytes>);

#[derive(Clone)]
pub(crate) struct Bytes;

impl Weighter<String, Arc<Postings>> for Bytes {
    fn weight(&self, _: &String, postings: &Arc<Postings>) -> u64 {
        let unpacked = postings.lists.iter().filter(|list| matches!(list.form, Form::Unpacked { .. }));
        (TERM_BYTES + unpacked.map(|list| list.len() * 2 * size_of::<u32>()).sum::<usize>()) as u64
    }
}

impl Default for Recent {
    fn default() -> Self {
        Self(Cache::with_weighter(RECENT_BYTES as usize / (2 * TERM_BYTES), RECENT_BYTES, Bytes))
    }
}

#[cfg(test)]
mod tests {
    use tantivy::schema::{Schema, TEXT};
    use tantivy::{Index, IndexWriter, doc};

    use super::*;

    #[test]
    fn a_long_list_and_a_short_one_both_give_each_skills_count() {
        let mut schema = Schema::builder();
        let field = schema.add_text_field("text", TEXT);
        let all = 2 * MOST_UNPACKED as usize;
        let index = Index::create_in_ram(schema.build());
        let count = |term: &str, doc: usize| if term == "long" { doc % 3 } else { usize::from(doc.is_multiple_of(7)) };
        let mut writer: IndexWriter = index.writer_with_num_threads(1, 20 << 20).unwrap();
        for doc in 0..all {
            let text = ["long", "short"].map(|term| format!("{term} ").repeat(count(term, doc)));
            writer.add_document(doc!(field => text.concat())).unwrap();
        }
        writer.commit().unwrap();
        let terms = index.reader().unwrap().searcher().segment_reader(0).inverted_index(field).unwrap();
        for term in ["long", "short"] {
            let list = List::of(&terms, term, 5).unwrap().unwrap();
            let mut seen = vec![0; all + 500];
            assert_eq!(matches!(list.form, Form::Packed(..)), term == "long");
            let postings = Postings { lists: vec![list], skills: 0 };
            let note = |start, docs: &[u32], counts: &[u32]| {
                docs.iter().zip(counts).for_each(|(doc, count)| seen[start + *doc as usize] = *count as usize);
            };
            postings.each_block(note).unwrap();
            // The skills past its end are those of a later segment, which lacks the term.
            for (skill, seen) in seen.into_iter().enumerate() {
                let expected = if (5..all + 5).contains(&skill) { count(term, skill - 5) } else { 0 };
                assert_eq!([seen, postings.frequency(skill).unwrap() as usize], [expected; 2], "{term} {skill}");
            }
        }
    }
}
