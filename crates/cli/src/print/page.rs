//! Text for a terminal. Everything passes through [`escape`], since a skill's text is data.

use std::borrow::Cow;
use std::fmt::Write;

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::DIM;

/// `text` with no character that could move the cursor, recolour or reorder what is shown.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}');
    let is_unsafe = |c: char| (c.is_control() && c != '\t') || reorders(c);
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let shown = |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(shown).collect::<String>().into()
}

/// A piece of a line, in one style.
#[derive(Debug, Clone, Default)]
pub(crate) struct Span(Style, String);

impl Span {
    pub(super) fn new(style: Style, text: impl ToString) -> Self {
        Self(style, escape(&text.to_string()).into_owned())
    }
}

impl<T: AsRef<str>> From<T> for Span {
    fn from(text: T) -> Self {
        Self::new(Style::new(), text.as_ref())
    }
}

#[derive(Debug)]
pub(crate) struct Page {
    text: String,
    width: Option<usize>,
}

impl Page {
    pub(crate) fn written_by(width: Option<usize>, write: impl FnOnce(&mut Self)) -> String {
        let mut page = Self { text: String::new(), width };
        write(&mut page);
        page.text
    }

    pub(crate) fn line<S: Into<Span>>(&mut self, spans: impl IntoIterator<Item = S>) {
        for Span(style, text) in spans.into_iter().map(Into::into) {
            // Writing to a string cannot fail.
            write!(self.text, "{style}{text}{style:#}").ok();
        }
        self.text.push('\n');
    }

    /// A long span broken at its spaces, with `lead` before each line.
    pub(super) fn wrapped(&mut self, lead: &str, span: Span) {
        self.broken([lead, lead], span);
    }

    /// The same with `lead` before the first line alone.
    pub(super) fn hanging(&mut self, lead: &str, span: Span) {
        self.broken([lead, &" ".repeat(lead.width())], span);
    }

    fn broken(&mut self, [first, lead]: [&str; 2], Span(style, text): Span) {
        let width = self.width.unwrap_or(100);
        let mut line = first.to_owned();
        for word in text.split_inclusive(' ') {
            if line.len() > lead.len() && line.width() + word.width() > width {
                self.line([Span::new(style, std::mem::replace(&mut line, lead.to_owned()).trim_end())]);
            }
            line.push_str(word);
        }
        self.line([Span(style, line)]);
    }

    /// Text of our own, as it is.
    pub(crate) fn verbatim(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// A table under a row of `titles`.
    pub(super) fn titled<'t, R: Into<Vec<Span>>>(
        &mut self,
        titles: impl IntoIterator<Item = &'t str>,
        rows: impl IntoIterator<Item = R>,
    ) {
        let titles = titles.into_iter().map(|title| Span::new(DIM, title)).collect();
        self.table(
            "",
            &Vec::from_iter([titles].into_iter().chain(rows.into_iter().map(Into::<Vec<Span>>::into))),
            false,
        );
    }

    /// Rows in aligned columns, the empty ones left out. With `clip`, a row is cut to the width
    /// of the terminal.
    pub(super) fn table(&mut self, indent: &str, rows: &[impl AsRef<[Span]>], clip: bool) {
        let rows = || rows.iter().map(AsRef::as_ref);
        let mut widths = vec![0; rows().map(<[Span]>::len).max().unwrap_or(0)];
        for (index, Span(_, text)) in rows().flat_map(|row| row.iter().enumerate()) {
            if let Some(width) = widths.get_mut(index) {
                *width = text.width().max(*width);
            }
        }
        for row in rows() {
            let last = row.iter().rposition(|Span(_, text)| !text.is_empty()).unwrap_or(0);
            let mut room = self.width.filter(|_| clip).unwrap_or(usize::MAX).saturating_sub(indent.len());
            let mut spans = vec![Span::from(indent)];
            for (index, (Span(style, text), &width)) in row.iter().zip(&widths).enumerate().take(last + 1) {
                let gap = if index == last || width == 0 { 0 } else { width - text.width() + 2 };
                spans.push(Span(*style, clipped(text, room)));
                room = room.saturating_sub(text.width());
                spans.push(" ".repeat(gap.min(room)).into());
                room = room.saturating_sub(gap);
            }
            self.line(spans);
        }
    }
}

fn clipped(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = text.chars().take_while(|c| {
        used += c.width().unwrap_or(0);
        used < room
    });
    fits.chain((room > 0).then_some('…')).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skill_cannot_drive_the_terminal() {
        assert_eq!(escape("a\u{1b}[2Jb\r\u{9b}\u{202e}天"), "a\\u{1b}[2Jb\\r\\u{9b}\\u{202e}天");
    }

    #[test]
    fn columns_align_and_clip_by_width_on_screen() {
        let rows = [["天气", "", "long description"].map(Span::from), ["a", "", "b"].map(Span::from)];
        let text = Page::written_by(Some(12), |page| page.table("", &rows, true));
        assert_eq!(text, "天气  long …\na     b\n");
    }
}
