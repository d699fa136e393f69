//! Finds where the frontmatter starts and ends.

use super::{Repair, note};
use crate::{Code, Error, Result, err, limits, text};

/// A delimiter further down than this is a horizontal rule in the body.
const MOST_PREAMBLE_LINES: usize = 40;

/// A line of frontmatter without its line end, and its number in the source file.
#[derive(Debug, Clone)]
pub(super) struct Line {
    pub number: usize,
    pub text: String,
}

impl Line {
    pub(super) fn indent(&self) -> usize {
        indent(&self.text)
    }

    /// Whether YAML reads anything in this line.
    pub(super) fn has_content(&self) -> bool {
        !matches!(self.text.trim_start().chars().next(), None | Some('#'))
    }
}

pub(super) fn joined(lines: &[Line]) -> String {
    lines.iter().flat_map(|line| [line.text.as_str(), "\n"]).collect()
}

/// Splits `text` into its frontmatter and its body. Text before the frontmatter comes back as
/// YAML comments at its end, so that none is lost and the body stays the same.
pub(super) fn split<'a>(text: &'a str, repairs: &mut Vec<Repair>) -> Result<(Vec<Line>, &'a str)> {
    let raw: Vec<&str> = text.split_inclusive('\n').collect();
    let (opener, start) = opening(&raw).ok_or_else(no_frontmatter)?;
    let (preamble, rest) = raw.split_at(start);
    let margin = opener.map_or(0, indent);
    let length = closing(rest, margin).ok_or_else(|| {
        let message = "the frontmatter that starts here is never closed";
        Error::new(Code::BadSkill, message).at_line(start.max(1)).hint(CLOSE_IT)
    })?;
    let (inside, rest) = rest.split_at(length);
    let size = |lines: &[&str]| lines.iter().map(|line| line.len()).sum::<usize>();
    limits::FRONTMATTER_BYTES.check(size(inside), "the frontmatter")?;

    let exact = |line: Option<&str>| line.map(without_line_end) == Some("---");
    if !exact(opener) || !exact(rest.first().copied()) {
        note(repairs, Repair::Delimiters);
    }
    let mut lines = tidy(inside, start + 1, repairs)?;
    let preamble = preamble.split_at(start - usize::from(opener.is_some())).0;
    if !preamble.is_empty() {
        note(repairs, Repair::Preamble);
    }
    for (number, line) in (1..).zip(preamble).filter(|(_, line)| !bare(line).is_empty()) {
        lines.push(Line { number, text: format!("# {}", bare(line).replace(char::is_control, " ")) });
    }
    let body = size(rest.get(1..).unwrap_or_default());
    Ok((lines, text.split_at(text.len() - body).1))
}

/// Fails unless `lines` are found again as they are, once written. A repair may move what looks like
/// a delimiter or a conflict marker to the margin.
pub(super) fn require_stable(lines: &[Line]) -> Result<()> {
    let found = split(&format!("---\n{}---\n", joined(lines)), &mut Vec::new()).map(|(found, _)| found);
    let changed = match found {
        Ok(found) => {
            lines.iter().enumerate().position(|(at, line)| found.get(at).is_none_or(|own| own.text != line.text))
        }
        Err(error) if error.code == Code::LimitExceeded => return Err(error),
        Err(error) => Some(error.line.unwrap_or_default().saturating_sub(2)),
    };
    changed.and_then(|at| lines.get(at)).map_or(Ok(()), |line| {
        let error = err!(BadSkill, "this line would break the frontmatter once that is repaired");
        Err(error.at_line(line.number).hint("take it out, or write it as a plain `key: value` line"))
    })
}

pub(super) const CLOSE_IT: &str = "end the frontmatter with a line that holds only `---`";

fn no_frontmatter() -> Error {
    err!(BadSkill, "the file has no frontmatter")
        .at_line(1)
        .hint("start it with `---`, a `name:` line, a `description:` line and `---`")
}

/// The opening delimiter, which people sometimes forget, and the index of the line after it.
fn opening<'a>(raw: &[&'a str]) -> Option<(Option<&'a str>, usize)> {
    let mut seen_text = false;
    for (index, line) in raw.iter().enumerate().take(MOST_PREAMBLE_LINES) {
        let content = bare(line);
        if is_delimiter(content.split(['#', 'y']).next().unwrap_or(content).trim_end()) {
            let block = raw.iter().skip(index + 1).take_while(|line| !is_delimiter(bare(line)));
            if !seen_text || block.copied().any(is_main_key) {
                return Some((Some(line), index + 1));
            }
        } else if !seen_text && is_main_key(line) {
            return Some((None, index));
        } else if seen_text && content.starts_with("```") {
            // What follows is an example in a document, not this file's frontmatter.
            return None;
        }
        seen_text |= !content.is_empty();
    }
    None
}

/// The number of lines before the closing delimiter. An indented `---` may belong to a value
/// that spans lines, so it closes only after a line that is complete by itself.
fn closing(lines: &[&str], margin: usize) -> Option<usize> {
    let mut in_value = false;
    lines.iter().position(|line| {
        let content = bare(line);
        let outer = indent(line) <= margin;
        let closes = (is_delimiter(content) || content == "...") && (outer || !in_value);
        if !content.is_empty() {
            in_value = !outer || content.ends_with(['|', '>', '-', '+', ':']);
        }
        closes
    })
}

/// Gives each line plain spaces for its indentation, and removes a margin that all share.
fn tidy(raw: &[&str], first: usize, repairs: &mut Vec<Repair>) -> Result<Vec<Line>> {
    let line = |(number, line): (usize, &&str)| Line { number, text: tidied(without_line_end(line)) };
    let mut lines = Vec::from_iter((first..).zip(raw).map(line));
    // The first key sets the margin; a later one that a stray space indents is met by `repair`.
    let margin_of = |lines: &[Line]| lines.iter().find(|line| line.has_content()).map_or(0, Line::indent);
    while let margin @ 1.. = margin_of(&lines) {
        for line in &mut lines {
            let spaces = line.text.bytes().take(margin).take_while(|byte| *byte == b' ').count();
            // What stood behind the margin now starts the line, and may be a tab.
            line.text = tidied(line.text.split_at(spaces).1);
        }
    }
    if let Some(marker) = lines.iter().find(|line| text::is_conflict_marker(&line.text)) {
        return Err(Error::conflict_markers(Code::BadSkill, marker.number));
    }
    if lines.iter().zip(raw).any(|(line, raw)| line.text != without_line_end(raw)) {
        note(repairs, Repair::Spacing);
    }
    Ok(lines)
}

fn tidied(line: &str) -> String {
    let text = if line.starts_with("<!--") && line.trim_end().ends_with("-->") {
        format!("# {line}")
    } else if line.starts_with(' ') && !line.contains('\u{a0}') {
        line.to_owned()
    } else {
        " ".repeat(indent(line)) + line.trim_start_matches(is_space)
    };
    text.trim_end_matches(['\t', '\r']).to_owned()
}

fn without_line_end(line: &str) -> &str {
    let line = line.strip_suffix('\n').unwrap_or(line);
    line.strip_suffix('\r').unwrap_or(line)
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{2060}')
}

fn is_space(c: char) -> bool {
    c.is_whitespace() || is_invisible(c)
}

fn bare(line: &str) -> &str {
    line.trim_matches(is_space)
}

fn indent(line: &str) -> usize {
    let width = |c| match c {
        '\t' | '\u{3000}' => 2,
        '\r' | '\n' => 0,
        c => usize::from(!is_invisible(c)),
    };
    line.chars().take_while(|c| is_space(*c)).map(width).sum()
}

/// Three or more hyphens, or the dashes that word processors turn them into.
fn is_delimiter(content: &str) -> bool {
    content.chars().all(|c| matches!(c, '-' | '–' | '—')) && content.len() >= 3
}

fn is_main_key(line: &str) -> bool {
    let key = bare(line).split_once([':', '：']).map(|(key, _)| key.trim_end().to_lowercase());
    matches!(key.as_deref(), Some("name" | "description"))
}
