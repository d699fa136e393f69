//! The paragraphs of Markdown and of plain text, with their lines.

use pulldown_cmark::{Event, Options, Parser, Tag};
use skillhold_model::text::LineIndex;

use super::{Passage, Sections};
use crate::markdown::{plain, slice};

/// A block of more bytes than this was not wrapped by hand: each of its lines is a paragraph.
const LONGEST_PARAGRAPH: usize = 2000;
const LONGEST_HEADING_CHARS: usize = 80;

pub(super) fn markdown(text: &str) -> Vec<Passage> {
    let lines = LineIndex::of(text);
    let mut sections = Sections::default();
    let mut passages = Vec::new();
    let mut done = 0;
    for (event, span) in Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter() {
        // A list may be long, so its items are the passages.
        let Event::Start(tag) = event else { continue };
        if span.start < done || matches!(tag, Tag::List(_)) {
            continue;
        }
        let block = slice(text, &span).trim_end();
        let start = span.start;
        done = span.end;
        match tag {
            Tag::Heading { level, .. } => sections.enter(level as usize, &plain(block)),
            Tag::MetadataBlock(_) => {}
            _ => {
                let span = (lines.at(start) as u64, lines.at(start + block.len()) as u64);
                passages.push(Passage { section: sections.name(), span, text: plain(block) });
            }
        }
    }
    passages
}

pub(super) fn text(text: &str) -> Vec<Passage> {
    let lines = Vec::from_iter((1_u64..).zip(text.lines().map(str::trim)));
    let mut sections = Sections::default();
    let mut passages = Vec::new();
    for block in lines.split(|(_, line)| line.is_empty()) {
        let is_long = block.iter().map(|(_, line)| line.len()).sum::<usize>() > LONGEST_PARAGRAPH;
        let mut block = block;
        if let Some(((_, title), rest)) = block.split_first().filter(|((_, first), _)| is_heading(first)) {
            sections.enter(1, title.trim_start_matches(['#', ' ']));
            block = rest;
        }
        for paragraph in block.chunks(if is_long { 1 } else { usize::MAX }) {
            let (Some((start, first)), Some((end, _))) = (paragraph.first(), paragraph.last()) else { continue };
            if is_long && is_heading(first) {
                sections.enter(1, first);
                continue;
            }
            let text = Vec::from_iter(paragraph.iter().map(|(_, line)| *line)).join(" ");
            passages.push(Passage { section: sections.name(), span: (*start, *end), text });
        }
    }
    passages
}

/// `Chapter 3`, `PART IV: Storms`, `第三章 …` or `# Title`, on a short line that ends no sentence.
fn is_heading(line: &str) -> bool {
    let mut words = line.split_whitespace();
    let first = words.next().unwrap_or_default();
    let second = words.next().unwrap_or_default();
    let is_number = second.trim_end_matches([':', '.']).chars().all(|c| c.is_ascii_digit() || "IVXL".contains(c));
    let in_english = ["chapter", "part", "book", "lesson", "section"].contains(&&*first.to_lowercase()) && is_number;
    let in_chinese = line.starts_with('第') && line.chars().take(8).any(|c| "章节回篇讲".contains(c));
    let is_marked = first.chars().all(|c| c == '#');
    let is_short = line.chars().count() <= LONGEST_HEADING_CHARS && !line.ends_with([',', '。', '，']);
    is_short && (in_chinese || (!second.is_empty() && (in_english || is_marked)))
}
