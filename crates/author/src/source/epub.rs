//! The paragraphs of an EPUB, in reading order.

use std::collections::HashMap;
use std::io::{Cursor, Read};

use percent_encoding::percent_decode_str;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use skillhold_model::text::one_line;
use skillhold_model::{Code, Error, Result, err, json, limits};
use zip::ZipArchive;

use super::{Passage, Sections};
use crate::markdown::{entities_resolved, follow};

#[rustfmt::skip]
const BLOCKS: [&str; 14] = [
    "p", "div", "li", "tr", "dt", "dd", "pre", "blockquote", "section", "article", "aside", "figcaption", "caption",
    "body",
];
/// Their text is not the book's. `rt` is the reading that stands above a Chinese character.
const UNREAD: [&str; 5] = ["head", "script", "style", "rt", "rp"];

fn bad(why: impl std::fmt::Display) -> Error {
    err!(BadText, "this is not an EPUB that can be read: {why}").hint("convert it to text, as with `pandoc`")
}

struct Book<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    unpacked: u64,
}

impl Book<'_> {
    fn read(&mut self, path: &str) -> Result<String> {
        let entry = self.archive.by_name(path).map_err(|_| bad(format!("it has no {path}")))?;
        let mut bytes = Vec::new();
        entry.take(limits::TEXT_BYTES.max + 1 - self.unpacked).read_to_end(&mut bytes).map_err(bad)?;
        self.unpacked += bytes.len() as u64;
        limits::TEXT_BYTES.check(self.unpacked, "the book")?;
        json::decode(&bytes, Code::BadText)
    }
}

pub(super) fn passages(bytes: &[u8]) -> Result<Vec<Passage>> {
    let mut book = Book { archive: ZipArchive::new(Cursor::new(bytes)).map_err(bad)?, unpacked: 0 };
    let container = book.read("META-INF/container.xml")?;
    let roots = elements(&container, "rootfile", ["full-path"])?;
    let [path] = roots.first().ok_or_else(|| bad("it names no package"))?;
    let package = book.read(path)?;
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let encryption = book.read("META-INF/encryption.xml");
    let locked = encryption.and_then(|list| elements(&list, "cipherreference", ["URI"])).unwrap_or_default();
    let items = elements(&package, "item", ["id", "href"])?;
    let files: HashMap<_, _> = items.into_iter().map(|[id, href]| (id, href)).collect();
    let mut passages = Vec::new();
    for [id] in elements(&package, "itemref", ["idref"])? {
        let href = files.get(&id).ok_or_else(|| bad(format!("its spine has `{id}`, and its manifest does not")))?;
        let path = follow(folder, &percent_decode_str(href).decode_utf8_lossy())
            .ok_or_else(|| bad(format!("{href} is outside it")))?;
        if locked.iter().any(|[uri]| percent_decode_str(uri).decode_utf8_lossy() == path.as_str()) {
            return Err(bad("its text is encrypted").hint("ingest a copy that has no DRM"));
        }
        passages.extend(page(&book.read(path.as_str())?, path.file_name())?);
    }
    Ok(passages)
}

/// Books are seldom well-formed, so end tags need not match.
fn reader(xml: &str) -> Reader<&[u8]> {
    let mut reader = Reader::from_str(xml);
    let config = reader.config_mut();
    config.check_end_names = false;
    config.allow_unmatched_ends = true;
    config.allow_dangling_amp = true;
    reader
}

fn lower(name: impl AsRef<str>) -> String {
    name.as_ref().to_ascii_lowercase()
}

/// The values of `keys` in each element called `name` that has them all.
fn elements<const N: usize>(xml: &str, name: &str, keys: [&str; N]) -> Result<Vec<[String; N]>> {
    let values = |tag: &BytesStart<'_>| {
        let value = |key: &&str| Some(entities_resolved(&tag.try_get_attribute(key).ok()??.value));
        Vec::from_iter(keys.iter().filter_map(value)).try_into().ok()
    };
    let mut reader = reader(xml);
    let mut found = Vec::new();
    loop {
        match reader.read_event().map_err(bad)? {
            Event::Start(tag) | Event::Empty(tag) if lower(tag.local_name()) == name => found.extend(values(&tag)),
            Event::Eof => return Ok(found),
            _ => {}
        }
    }
}

/// Also the mark of a footnote: a link that says so, or is raised. `before` is the tag that was opened just now.
fn is_unread(tag: &BytesStart<'_>, before: &str) -> bool {
    let name = lower(tag.local_name());
    let is_noteref = name == "a" && tag.attributes().flatten().any(|attribute| attribute.value.contains("noteref"));
    UNREAD.contains(&&*name) || is_noteref || matches!((before, &*name), ("sup", "a") | ("a", "sup"))
}

/// The paragraphs of one HTML page. Until it has a heading, they are placed by the page's `name`.
pub(super) fn page(html: &str, name: &str) -> Result<Vec<Passage>> {
    let mut reader = reader(html);
    let mut sections = Sections::default();
    let mut passages = Vec::new();
    let mut text = String::new();
    let mut number = 0;
    let mut unread = None;
    sections.enter(usize::MAX, name);
    let mut before = String::new();
    loop {
        let (tag, is_end) = match reader.read_event().map_err(|cause| bad(format!("{name}: {cause}")))? {
            Event::Start(tag) if unread.is_none() && is_unread(&tag, &before) => {
                unread = Some(lower(tag.local_name()));
                continue;
            }
            Event::End(tag) if unread.is_some() => {
                unread = unread.filter(|open| *open != lower(tag.local_name()));
                continue;
            }
            Event::Eof => (String::new(), true),
            _ if unread.is_some() => continue,
            Event::Start(tag) | Event::Empty(tag) => (lower(tag.local_name()), false),
            Event::End(tag) => (lower(tag.local_name()), true),
            event => {
                before.clear();
                match event {
                    Event::Text(piece) => text += &piece,
                    Event::CData(piece) => text += &piece,
                    Event::GeneralRef(entity) => text += &entities_resolved(&format!("&{};", &*entity)),
                    _ => {}
                }
                continue;
            }
        };
        before = if is_end { String::new() } else { tag.clone() };
        let level = tag.strip_prefix('h').and_then(|level| level.parse().ok());
        if let Some(level) = level.filter(|_| is_end && !text.trim().is_empty()) {
            sections.enter(level, &std::mem::take(&mut text));
            number = 0;
        } else if level.is_some() || tag.is_empty() || BLOCKS.contains(&&*tag) {
            let text = one_line(&std::mem::take(&mut text));
            number += u64::from(!text.is_empty());
            passages.push(Passage { section: sections.name(), span: (number, number), text });
        } else if ["br", "td", "th"].contains(&&*tag) {
            text.push(' ');
        }
        if tag.is_empty() && is_end {
            return Ok(passages);
        }
    }
}
