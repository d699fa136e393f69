//! Markdown: where its links, code and headings are, and text that stays text in it.

use std::ops::Range;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use skillhold_model::RelPath;
use skillhold_model::text::one_line;

const UNSAFE_IN_LINKS: &AsciiSet = &CONTROLS.add(b' ').add(b'(').add(b')').add(b'<').add(b'>').add(b'#').add(b'%');

#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// Only those to files.
    pub links: Vec<MarkdownLink>,
    /// Each span and each block.
    pub code: Vec<Range<usize>>,
    pub headings: Vec<Heading>,
}

#[derive(Debug)]
pub(crate) struct MarkdownLink {
    /// Relative, decoded, and with no `#` part.
    pub path: String,
    pub span: Range<usize>,
    /// The text that is shown.
    label: Range<usize>,
    is_image: bool,
}

#[derive(Debug)]
pub(crate) struct Heading {
    pub level: usize,
    pub title: String,
    pub span: Range<usize>,
}

impl Outline {
    pub(crate) fn of(text: &str) -> Self {
        let mut outline = Self::default();
        let mut open = Vec::<Option<MarkdownLink>>::new();
        for (event, span) in Parser::new(text).into_offset_iter() {
            if !matches!(event, Event::End(_))
                && let Some(Some(MarkdownLink { label, .. })) = open.last_mut()
            {
                *label = if label.end == 0 { span.clone() } else { label.start..span.end.max(label.end) };
            }
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    let is_image = slice(text, &span).starts_with('!');
                    let is_bracketed = !slice(text, &span).starts_with('<');
                    let path = local_path(&dest_url).filter(|_| is_bracketed);
                    open.push(path.map(|path| MarkdownLink { path, span, label: 0..0, is_image }));
                }
                Event::End(TagEnd::Link | TagEnd::Image) => outline.links.extend(open.pop().flatten()),
                Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => outline.code.push(span),
                Event::Start(Tag::Heading { level, .. }) => {
                    outline.headings.push(Heading { level: level as usize, title: plain(slice(text, &span)), span });
                }
                _ => {}
            }
        }
        outline
    }
}

/// The file that a link's destination names, unless it is a URL or a placeholder such as `link` or `{path}`.
fn local_path(destination: &str) -> Option<String> {
    let path = destination.split(['#', '?']).next()?;
    let is_url = path.split('/').next()?.contains(':') || path.starts_with("www.");
    let is_placeholder = path.contains(['{', '$', '<', '*', '[', '…']) || path.contains("...");
    let is_relative = !path.starts_with(['/', '~']) && path.contains(['.', '/']);
    (is_relative && !is_url && !is_placeholder).then(|| percent_decode_str(path).decode_utf8_lossy().into_owned())
}

impl MarkdownLink {
    /// The edit that makes it lead to `path`, or with `None` leaves only its text.
    pub(crate) fn redirect(&self, text: &str, path: Option<&str>) -> (Range<usize>, String) {
        let label = slice(text, &self.label);
        let whole = slice(text, &self.span);
        let anchor = whole.rsplit_once("](").and_then(|(_, rest)| rest.split_once('#'));
        let anchor = anchor.and_then(|(_, rest)| rest.split([')', ' ', '>']).next());
        let link = |path| {
            let mark = if self.is_image { "!" } else { "" };
            let path = utf8_percent_encode(path, UNSAFE_IN_LINKS);
            format!("{mark}[{label}]({path}{})", anchor.map(|anchor| format!("#{anchor}")).unwrap_or_default())
        };
        (self.span.clone(), path.map_or_else(|| label.to_owned(), link))
    }
}

/// Where `path` leads from `folder`, unless that is above the top of the tree.
pub(crate) fn follow(folder: &str, path: &str) -> Option<RelPath> {
    RelPath::new(folder).ok()?.follow(path)
}

pub(crate) fn slice<'a>(text: &'a str, span: &Range<usize>) -> &'a str {
    text.get(span.clone()).unwrap_or_default()
}

/// `text` with each span replaced. Of two that overlap, the later keeps only what lies beyond the first.
pub(crate) fn spliced(text: &str, edits: impl IntoIterator<Item = (Range<usize>, String)>) -> String {
    let mut edits = Vec::from_iter(edits);
    edits.sort_by_key(|(span, _)| span.start);
    let mut result = String::with_capacity(text.len());
    let mut done = 0;
    for (span, new) in &edits {
        if span.end >= done {
            result.extend([slice(text, &(done..span.start.max(done))), new]);
            done = span.end;
        }
    }
    result + slice(text, &(done..text.len()))
}

/// What a reader sees of `markdown`.
pub(crate) fn plain(markdown: &str) -> String {
    let mut text = String::new();
    for event in Parser::new_ext(markdown, Options::ENABLE_OLD_FOOTNOTES) {
        match event {
            Event::Text(piece) | Event::Code(piece) | Event::Html(piece) => text += &piece,
            Event::SoftBreak | Event::HardBreak => text.push(' '),
            Event::Start(Tag::Item | Tag::Paragraph | Tag::CodeBlock(_)) if !text.ends_with('\n') => text.push('\n'),
            _ => {}
        }
    }
    text.trim().to_owned()
}

/// `text` with `&amp;`, `&nbsp;`, `&#8212;` and their like as the characters that they stand for.
pub(crate) fn entities_resolved(text: &str) -> String {
    // Markdown has all of HTML's entities, so its parser is the table.
    let resolved =
        |entity| Parser::new(entity).find_map(|event| if let Event::Text(text) = event { Some(text) } else { None });
    let edits = text.match_indices('&').filter_map(|(at, _)| {
        let length =
            text.get(at + 1..)?.bytes().take(32).position(|byte| !byte.is_ascii_alphanumeric() && byte != b'#')?;
        let span = at..at + length + 2;
        Some((span.clone(), resolved(text.get(span).filter(|entity| entity.ends_with(';'))?)?.to_string()))
    });
    spliced(text, edits)
}

/// `text` on one line, with no character that Markdown or a table would act on.
pub(crate) fn escaped(text: &str) -> String {
    let text = one_line(text);
    let mut result = String::new();
    let mut before = ' ';
    let mut rest = text.chars().peekable();
    while let Some(c) = rest.next() {
        let after = rest.peek().copied().unwrap_or(' ');
        let acts = match c {
            '_' => !(before.is_alphanumeric() && after.is_alphanumeric()),
            '&' => after.is_alphabetic() || after == '#',
            '#' => after == ' ' || after == '#',
            _ => "\\`*[]<|~".contains(c),
        };
        result.extend(acts.then_some('\\').into_iter().chain([c]));
        before = c;
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_links_to_files_count_and_none_in_code() {
        let text = "[a](a%20b.md#x) [b](https://x.example/a.md) [c](#top) [d](url) `[e](e.md)` ![f](i/f.png) [g]\n\n\
                    <me@x.example> [h]({dir}/h.md)\n\n[g]: ../g.md\n\n```\n[i](i.md)\n```\n";
        let links = Outline::of(text).links;
        assert_eq!(Vec::from_iter(links.iter().map(|link| &link.path)), ["a b.md", "i/f.png", "../g.md"]);
        let moved = spliced(text, [links[0].redirect(text, Some("new (1).md")), links[2].redirect(text, None)]);
        assert!(moved.starts_with("[a](new%20%281%29.md#x) ") && moved.contains(".png) g\n"), "{moved}");
    }

    #[test]
    fn escaped_text_reads_back_as_it_was() {
        for text in [r#"A | B: "c" [d](e) <f> *g* _h_ i_j `k` &amp; \ C# #"#, "!`date` ~~x~~"] {
            assert_eq!(plain(&format!("# {}", escaped(text))), text);
        }
    }
}
