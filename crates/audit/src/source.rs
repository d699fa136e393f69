//! A file's text, with places in it and patterns to search it by.

use std::cell::OnceCell;
use std::ops::Range;

use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use skillhold_model::text::LineIndex;

use crate::scan::ScanState;

/// A file's text, with LF line ends.
#[derive(Debug)]
pub(crate) struct SourceText<'a> {
    pub text: &'a str,
    /// Most files have nothing to place.
    index: OnceCell<LineIndex>,
    outline: OnceCell<Vec<(usize, usize)>>,
}

impl<'a> SourceText<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, index: OnceCell::new(), outline: OnceCell::new() }
    }

    fn index(&self) -> &LineIndex {
        self.index.get_or_init(|| LineIndex::of(self.text))
    }

    /// A page's headings and fences, worked out once for all of its findings.
    pub(crate) fn outline(&self, make: impl FnOnce() -> Vec<(usize, usize)>) -> &[(usize, usize)] {
        self.outline.get_or_init(make)
    }

    pub(crate) fn line(&self, offset: usize) -> usize {
        self.index().at(offset)
    }

    pub(crate) fn slice(&self, span: Range<usize>) -> &'a str {
        self.text.get(span).unwrap_or_default()
    }

    pub(crate) fn lines(&self, first: usize, last: usize) -> &'a str {
        let start = |line| self.index().start(line).unwrap_or(self.text.len());
        self.slice(start(first)..start(last + 1))
    }

    /// What its line has before `offset`, as far as a sentence may reach back.
    pub(crate) fn before(&self, offset: usize) -> &'a str {
        let lead = self.slice(self.text.ceil_char_boundary(offset.saturating_sub(400))..offset);
        lead.rsplit('\n').next().unwrap_or(lead)
    }

    pub(crate) fn point(&self, scan: &mut ScanState, span: Range<usize>) {
        scan.at = (self.line(span.start), self.line(span.end.saturating_sub(1).max(span.start)));
    }
}

/// Without Unicode's tables a pattern compiles in a fraction of the time. Ours start with letters that are everywhere,
/// so a search for those first would only slow it.
#[expect(clippy::expect_used, reason = "each pattern is a constant, and the tests use them all")]
pub(crate) fn pattern(text: &str) -> Regex {
    let syntax = syntax::Config::new().unicode(false).utf8(false);
    let config = Regex::config().utf8_empty(false).auto_prefilter(false);
    Regex::builder().syntax(syntax).configure(config).build(text).expect("a valid pattern")
}
