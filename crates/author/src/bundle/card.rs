//! A capability's card: six sections of Markdown, the first of which quotes the source.

use std::ops::Range;

use skillhold_model::text::{LineIndex, Saved};
use skillhold_model::{Result, SkillFile, err};
use skillhold_store::Blob;

use crate::finding::FileLine;
use crate::markdown::{Heading, MarkdownLink, Outline, plain, slice};
use crate::tree::Leaf;
use crate::words::{counted, quoted_spans};
use crate::{CheckFinding, CheckRule, FileTree};

/// Each section's mark, and what it is for.
const SECTIONS: [(&str, &str); 6] = [
    ("R", "a short quotation of the source"),
    ("I", "the method in your own words"),
    ("A1", "where the source applied it"),
    ("A2", "when to use it, and how it differs from its neighbours"),
    ("E", "the steps, each with a test for done"),
    ("B", "when not to use it"),
];
const MOST_WORDS: usize = 100;
const MOST_CHARACTERS: usize = 150;

#[derive(Debug)]
pub(super) struct CardFile {
    pub saved: Saved,
    pub blob: Blob,
    pub outline: Outline,
    pub lines: LineIndex,
}

#[derive(Debug)]
pub(super) struct Quotation {
    pub line: usize,
    pub text: String,
}

impl CardFile {
    pub(super) fn read(tree: &FileTree, path: &str) -> Result<Self> {
        Self::in_leaf(tree.get(path).ok_or_else(|| err!(NotFound, "there is no {path}"))?)
    }

    pub(super) fn in_leaf(leaf: &Leaf) -> Result<Self> {
        Ok(Self::of(leaf.page()?, leaf.blob.clone()))
    }

    pub(super) fn of(saved: Saved, blob: Blob) -> Self {
        Self { outline: Outline::of(&saved.text), lines: LineIndex::of(&saved.text), saved, blob }
    }

    pub(super) fn text(&self) -> &str {
        &self.saved.text
    }

    pub(super) fn has_frontmatter(&self) -> bool {
        let second = self.text().trim_start().strip_prefix("---\n").and_then(|rest| rest.lines().next());
        let is_key = |key: &str| key.chars().all(|c| c.is_ascii_lowercase() || "-_".contains(c));
        second.is_some_and(|line| {
            line.split_once(':').is_some_and(|(key, _)| is_key(key)) || SkillFile::parse(self.text().as_bytes()).is_ok()
        })
    }

    /// The names of the cards that it links to.
    pub(super) fn siblings(&self) -> impl Iterator<Item = &str> {
        self.outline.links.iter().filter_map(sibling)
    }

    /// Its first heading, unless that opens a section.
    pub(super) fn title(&self) -> Option<&str> {
        let first = self.outline.headings.first()?;
        (first.level == 1 && mark(first).is_none()).then_some(&first.title)
    }

    /// The heading of the section `letter`, and the text under it.
    pub(super) fn section(&self, letter: &str) -> Option<(&Heading, Range<usize>)> {
        let headings = || self.outline.headings.iter();
        // A title such as `I/O, explained` or `B-trees` opens no section where a real one follows.
        let marked = headings().filter(|heading| mark(heading) == Some(letter));
        let level = headings().find(|heading| matches!(mark(heading), Some("A1" | "A2"))).map(|heading| heading.level);
        let own = marked.min_by_key(|heading| Some(heading.level) != level)?;
        let next = headings().find(|next| next.span.start > own.span.start && next.level <= own.level);
        Some((own, own.span.end..next.map_or(self.text().len(), |next| next.span.start)))
    }

    /// Those in section R: its block quotes; else what stands in quotation marks; else all of it.
    pub(super) fn quotations(&self) -> Vec<Quotation> {
        let Some((_, span)) = self.section("R") else { return Vec::new() };
        let section = slice(self.text(), &span);
        let first = self.lines.at(span.start);
        let has_block = section.lines().any(|line| line.trim_start().starts_with('>'));
        let mut quotations = Vec::<Quotation>::new();
        let mut is_open = false;
        let mut is_in_block = false;
        for (line, raw) in (first..).zip(section.lines().map(str::trim)) {
            let text = raw.trim_start_matches(['>', ' ']);
            is_in_block = raw.starts_with('>') || (is_in_block && !raw.is_empty());
            // A line in quotation marks after one that closed them is another quotation.
            let follows_closed = quotations.last().is_some_and(|last| last.text.trim_end().ends_with(['"', '”', '」']));
            match quotations.last_mut() {
                _ if is_attribution(text) || (has_block && !is_in_block) => is_open = false,
                Some(last) if is_open && !(follows_closed && text.starts_with(['"', '“', '「'])) => {
                    last.text.extend(["\n", text])
                }
                _ if text.is_empty() => {}
                _ => {
                    quotations.push(Quotation { line, text: text.to_owned() });
                    is_open = true;
                }
            }
        }
        let inner = |Quotation { line, text }| {
            let text = plain(&text);
            let spans =
                if has_block { Vec::new() } else { Vec::from_iter(quoted_spans(&text).into_iter().map(str::to_owned)) };
            let texts = if spans.is_empty() { vec![without_credit(&text).to_owned()] } else { spans };
            texts.into_iter().map(move |text| Quotation { line, text })
        };
        quotations.into_iter().flat_map(inner).filter(|one| one.text.contains(char::is_alphanumeric)).collect()
    }

    /// The errors in its sections and quotations. `file` is its path.
    pub(super) fn check(&self, file: &str) -> Vec<CheckFinding> {
        let mut findings = Vec::new();
        let mut line = 1;
        for (letter, purpose) in SECTIONS {
            let Some((heading, span)) = self.section(letter) else {
                let hint = format!("add a heading `## {letter} — …`, with {purpose}");
                let message = format!("the card has no section {letter}");
                findings.push(CheckRule::Sections.at(FileLine(file, line), message, hint));
                continue;
            };
            line = self.lines.at(heading.span.start);
            if !slice(self.text(), &span).contains(char::is_alphanumeric) {
                let message = format!("section {letter} is empty");
                findings.push(CheckRule::Sections.at(FileLine(file, line), message, format!("write {purpose}")));
            }
            line = self.lines.at(span.end.saturating_sub(1));
        }
        for Quotation { line, text } in self.quotations() {
            let (words, characters) = counted(&text);
            if words * MOST_CHARACTERS + characters * MOST_WORDS > MOST_WORDS * MOST_CHARACTERS {
                let size = match (words, characters) {
                    (_, 0) => format!("{words} words, and the limit is {MOST_WORDS}"),
                    (0, _) => format!("{characters} Chinese characters, and the limit is {MOST_CHARACTERS}"),
                    _ => format!(
                        "{characters} Chinese characters and {words} other words, \
                         and the limit is {MOST_CHARACTERS} or {MOST_WORDS}"
                    ),
                };
                let hint = "quote the heart of it, with `…` for what you leave out, and say the rest in section I";
                findings.push(CheckRule::Quotation.at(FileLine(file, line), format!("the quotation has {size}"), hint));
            }
        }
        findings
    }
}

/// The name of the card that `link`, in another card, leads to.
pub(super) fn sibling(link: &MarkdownLink) -> Option<&str> {
    let path = link.path.trim_start_matches("./");
    path.strip_prefix("../cards/").unwrap_or(path).strip_suffix(".md").filter(|name| !name.contains('/'))
}

/// `A2 — Triggers`, `A2: …`, `R（原文）` and `R`, but not `Risks` or `I think so`.
fn mark(heading: &Heading) -> Option<&'static str> {
    let opens = |letter: &&str| {
        let Some(rest) = heading.title.strip_prefix(letter) else { return false };
        let is_prose =
            letter.len() == 1 && rest.strip_prefix(' ').is_some_and(|rest| rest.starts_with(char::is_lowercase));
        let runs_on = rest.starts_with(|c: char| c.is_ascii_alphanumeric() || "/'’&".contains(c));
        !(runs_on || (is_prose && heading.level == 1))
    };
    SECTIONS.into_iter().map(|(letter, _)| letter).find(opens)
}

fn is_attribution(line: &str) -> bool {
    let line = line.trim_start_matches(['*', '_']);
    line.starts_with(['—', '–', '―'])
        || ["--", "Source:", "来源：", "出处："].iter().any(|start| line.starts_with(start))
}

/// `"Words." (Chapter 2)` and `"Words." — Author` without what follows the closing mark.
fn without_credit(text: &str) -> &str {
    let closed = text.rsplit_once(['"', '”', '」']).filter(|_| text.starts_with(['"', '“', '「']));
    let is_credit = |rest: &str| is_attribution(rest) || rest.starts_with(['(', '（', '[', '-']);
    closed.filter(|(_, rest)| is_credit(rest.trim_start())).map_or(text, |(quoted, _)| quoted)
}
