//! `bundle ingest` and `bundle chunks`: the texts that a bundle quotes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhold_author::bundle::Bundle;
use skillhold_author::source::{self, Chunk, Ingested};
use skillhold_author::{CheckFinding, CheckRule, FileEdits};
use skillhold_install::{ArchivePolicy, real_path};
use skillhold_model::capability::CapabilityId;
use skillhold_model::{Code, Origin, Result, SkillName, err, limits};

use super::check::{CheckReport, checked_bundle};
use super::{Opened, file_name, open_bundle, under};
use crate::context::{Context, WriteMode, Written, file_writer, moves};

#[derive(Debug, Serialize)]
pub struct Ingestion {
    pub sources: Vec<Ingested>,
    pub revisit: BTreeSet<CapabilityId>,
    /// Why each is to be revisited.
    pub findings: Vec<CheckFinding>,
    #[serde(flatten)]
    pub written: Written,
}

#[derive(Debug, Serialize)]
pub struct Chunks {
    pub chunks: Vec<CitedChunk>,
}

#[derive(Debug, Serialize)]
pub struct CitedChunk {
    pub source_id: String,
    pub version_id: String,
    #[serde(flatten)]
    pub chunk: Chunk,
    pub cited_by: Vec<SkillName>,
}

/// Cuts each of `files` into chunks. A file is a new version of the source with its name, or with `id`.
pub fn ingest(
    cx: &Context<'_>,
    typed: &Path,
    files: &[PathBuf],
    id: Option<&str>,
    write: WriteMode,
) -> Result<Ingestion> {
    let writer = file_writer(cx, write)?;
    let Opened { shown, root, mut tree } = open_bundle(cx, typed)?;
    let mut sources = Vec::<Ingested>::new();
    let mut edits = FileEdits::new();
    for file in files {
        let path = cx.absolute(file);
        let id = SkillName::from_words(id.unwrap_or(&path.file_stem().unwrap_or_default().to_string_lossy()))
            .map_err(|error| error.recode(Code::Usage))?;
        if sources.iter().any(|other| other.source_id == id) {
            return Err(err!(Usage, "two of the files would be the source `{id}`")
                .hint("ingest them one at a time, each with its own `--id`"));
        }
        let (ingested, own) = read_text(cx, &path)
            .and_then(|bytes| source::ingest(&tree, &id, &file_name(&path), &bytes))
            .map_err(|error| match error.file {
                Some(_) => under(&shown)(error),
                None => error.in_file(file.display()),
            })?;
        tree = tree.with(&own);
        sources.push(ingested);
        edits.extend(own);
    }
    let (CheckReport { mut findings, revisit, .. }, _) = checked_bundle(tree, &shown);
    findings.retain(|finding| finding.rule == CheckRule::Revisit);
    Ok(Ingestion { sources, revisit, findings, written: writer.write("bundle ingest", moves(&root, edits)?)? })
}

fn read_text(cx: &Context<'_>, path: &Path) -> Result<Vec<u8>> {
    if path.is_dir() || !path.exists() {
        return Err(err!(NotFound, "there is no such file").hint("give Markdown, plain text, an EPUB or subtitles"));
    }
    let bytes = limits::TEXT_BYTES.read(fs_err::File::open(path)?, "the file")?;
    if source::is_archive(&bytes) {
        cx.clear_archive(&Origin::local(&real_path(path)))?;
    }
    Ok(bytes)
}

/// The chunks of each source's newest version, or those of any version that `asked` names by id or by source.
pub fn chunks(cx: &Context<'_>, typed: &Path, asked: &[String]) -> Result<Chunks> {
    let Opened { shown, tree, .. } = open_bundle(cx, typed)?;
    // A bundle that is half written still has its chunks.
    let mut citers = Bundle::read(tree.clone()).map(|bundle| citers(&bundle)).unwrap_or_default();
    let mut missing = BTreeSet::from_iter(asked.iter().map(String::as_str));
    let mut chunks = Vec::new();
    for id in source::ids(&tree) {
        let is_whole = asked.is_empty() || missing.remove(id);
        for (age, version) in source::versions(&tree, id).map_err(under(&shown))?.into_iter().rev().enumerate() {
            for chunk in version.chunks {
                if missing.remove(&*chunk.id) || (is_whole && age == 0) {
                    let cited_by = citers.remove(&(id.to_owned(), chunk.id.clone())).unwrap_or_default();
                    chunks.push(CitedChunk {
                        source_id: id.to_owned(),
                        version_id: version.id.clone(),
                        chunk,
                        cited_by,
                    });
                }
            }
        }
    }
    match missing.first() {
        Some(id) => Err(err!(NotFound, "the bundle has no chunk or source `{id}`").hint("with no id, this lists them")),
        None if chunks.is_empty() => {
            Err(err!(NotFound, "the bundle has no source").hint("`skillhold bundle ingest DIR FILE` takes one in"))
        }
        None => Ok(Chunks { chunks }),
    }
}

/// The active capabilities that cite each chunk, by the ids of its source and of itself.
fn citers(bundle: &Bundle) -> BTreeMap<(String, String), Vec<SkillName>> {
    let mut citers = BTreeMap::<_, Vec<_>>::new();
    for own in bundle.capabilities.iter().filter(|own| own.is_active()) {
        for evidence in &own.source_evidence {
            for chunk in &evidence.chunk_ids {
                citers.entry((evidence.source_id.clone(), chunk.clone())).or_default().push(own.slug.clone());
            }
        }
    }
    citers
}
