//! A bundle's sources: long texts, cut into chunks that capabilities cite.
//!
//! Each version of a source is one file, `sources/ID/vN.jsonl`: a line about it, and then a chunk a line.

mod chunks;
mod epub;
mod prose;
mod subtitles;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use skillhold_model::text::{Saved, clipped, one_line};
use skillhold_model::{Code, Digest, RelPath, Result, SkillName, err, json, limits};
use skillhold_store::File;

use crate::{FileEdits, FileTree};

const FOLDER: &str = "sources";
const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Chunk {
    /// Made from its words alone, so it stays the same wherever the chunk moves.
    pub id: String,
    pub location: String,
    pub text: String,
}

#[derive(Debug)]
pub struct SourceVersion {
    /// `v1`, `v2` and so on.
    pub id: String,
    pub chunks: Vec<Chunk>,
    number: u32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    file: String,
    sha256: Digest,
}

/// The smallest piece of a text that has a place of its own: a paragraph, or a subtitle.
#[derive(Debug)]
struct Passage {
    /// The headings above it.
    section: String,
    /// Where it starts and ends, in the text's [`Unit`].
    span: (u64, u64),
    text: String,
}

#[derive(Debug, Clone, Copy)]
enum Unit {
    Line,
    Paragraph,
    Second,
}

/// What came of taking a text in.
#[derive(Debug, Serialize)]
pub struct Ingested {
    pub source_id: SkillName,
    pub version_id: String,
    /// False if the newest version already had these chunks.
    pub is_new: bool,
    pub chunks: usize,
    /// How many chunks the version before lacked, and how many of its own are gone.
    pub added: usize,
    pub removed: usize,
}

/// The ids of the sources in the bundle `tree`.
pub fn ids(tree: &FileTree) -> BTreeSet<&str> {
    tree.under(FOLDER).filter(|(path, _)| number(path).is_some()).filter_map(|(path, _)| path.parts().nth(1)).collect()
}

fn number(path: &RelPath) -> Option<u32> {
    path.file_name().strip_prefix('v')?.strip_suffix(".jsonl")?.parse().ok().filter(|_| path.parts().count() == 3)
}

/// The versions of the source `id`, oldest first.
pub fn versions(tree: &FileTree, id: &str) -> Result<Vec<SourceVersion>> {
    let mut versions = Vec::new();
    for (path, leaf) in tree.under(&format!("{FOLDER}/{id}")) {
        let Some(number) = number(path) else { continue };
        let chunks =
            leaf.bytes(limits::TEXT_BYTES).and_then(|bytes| parse(&bytes)).map_err(|error| error.in_file(path))?;
        versions.push(SourceVersion { id: format!("v{number}"), chunks, number });
    }
    versions.sort_by_key(|version| version.number);
    Ok(versions)
}

fn parse(bytes: &[u8]) -> Result<Vec<Chunk>> {
    let text = json::decode(bytes, Code::BadBundle)?;
    let mut records = json::records(&text).into_iter();
    let (_, header) = records.next().unwrap_or_default();
    let _: Header = json::parse_stored(header.as_bytes(), FORMAT, Code::BadBundle)?;
    let chunk = |(line, record)| {
        serde_json::from_str(record).map_err(|_| err!(BadBundle, "this line is not a chunk").at_line(line))
    };
    records.map(chunk).collect()
}

/// Whether taking `bytes` in means unpacking an archive.
pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04")
}

/// Cuts the file `name` into the next version of the source `id`, in the bundle `tree`.
pub fn ingest(tree: &FileTree, id: &SkillName, name: &str, bytes: &[u8]) -> Result<(Ingested, FileEdits)> {
    let (passages, unit) = passages(name, bytes)?;
    let chunks = chunks::of(passages, unit);
    if chunks.is_empty() {
        let hint = "if its pages are pictures, run OCR on them first";
        return Err(err!(BadText, "the file has no text").hint(hint));
    }
    let newest = versions(tree, id.as_str())?.pop();
    let before = HashSet::<&str>::from_iter(newest.iter().flat_map(|old| &old.chunks).map(|chunk| chunk.id.as_str()));
    let kept = chunks.iter().filter(|chunk| before.contains(chunk.id.as_str())).count();
    let is_new = newest.as_ref().is_none_or(|old| old.chunks != chunks);
    let version_id = format!("v{}", newest.as_ref().map_or(0, |old| old.number).saturating_add(is_new.into()));

    let mut edits = FileEdits::new();
    if is_new {
        let header =
            serde_json::to_string(&Header { version: FORMAT, file: name.to_owned(), sha256: Digest::of(bytes) });
        let lines = [header].into_iter().chain(chunks.iter().map(serde_json::to_string));
        let text = String::from_iter(lines.flatten().map(|line| line + "\n"));
        limits::TEXT_BYTES.check(text.len(), "the text")?;
        edits.insert(RelPath::new(&format!("{FOLDER}/{id}/{version_id}.jsonl"))?, Some(File::plain(text)));
    }
    let added = chunks.len() - kept;
    let removed = before.len().saturating_sub(kept);
    Ok((Ingested { source_id: id.clone(), version_id, is_new, chunks: chunks.len(), added, removed }, edits))
}

/// The kind of a file is detected from its content, but for Markdown and plain text, which only a name tells apart.
fn passages(name: &str, bytes: &[u8]) -> Result<(Vec<Passage>, Unit)> {
    if is_archive(bytes) {
        return Ok((epub::passages(bytes)?, Unit::Paragraph));
    }
    // Text copied from a web page has no-break spaces, also after the `#` of a heading.
    let text = Saved::read(bytes, Code::BadText)?.text.replace('\u{a0}', " ");
    let name = name.to_lowercase();
    let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    if bytes.starts_with(b"%PDF") || text.contains('\0') {
        return Err(err!(BadText, "this is not Markdown, plain text, an EPUB or subtitles")
            .hint("convert it first, as with `pdftotext` or `pandoc`"));
    }
    Ok(match subtitles::passages(&text) {
        Some(passages) => (passages, Unit::Second),
        None if ends(&[".html", ".htm", ".xhtml"]) => (epub::page(&text, "")?, Unit::Paragraph),
        None if ends(&[".md", ".markdown", ".mdx"]) => (prose::markdown(&text), Unit::Line),
        None => (prose::text(&text), Unit::Line),
    })
}

/// The headings that are open at some point of a text.
#[derive(Debug, Default)]
struct Sections(Vec<(usize, String)>);

impl Sections {
    fn enter(&mut self, level: usize, title: &str) {
        self.0.retain(|(outer, _)| *outer < level);
        self.0.push((level, clipped(&one_line(title), 80)));
    }

    /// The innermost two.
    fn name(&self) -> String {
        let inner = self.0.iter().skip(self.0.len().saturating_sub(2));
        Vec::from_iter(inner.map(|(_, title)| title.as_str())).join(" > ")
    }
}
