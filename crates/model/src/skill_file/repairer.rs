//! Turns frontmatter as people write it into YAML that every parser reads the same way.
//!
//! The frontmatter is cut into entries by indentation. An entry that is valid stays byte for
//! byte; one that is not has its value quoted as the text that it was meant to be.

use std::collections::{HashMap, HashSet};

use super::fence::{CLOSE_IT, Line, joined};
use super::{Repair, note};
use crate::yaml::{self, Dialect, YamlNode, quoted};
use crate::{Code, Error, Result, err, limits};

pub(super) const FRONTMATTER: Dialect =
    Dialect { subject: "the frontmatter", code: Code::BadSkill, aliases: limits::ALIAS_BYTES };

/// The keys whose values hosts require to be text.
pub(super) const TEXT_KEYS: [&str; 2] = ["name", "description"];

/// Other keys that hosts act on. One of them is a key even where it is badly typed, and never
/// part of the value above it, as is any key with a `-` or `_` in it.
#[rustfmt::skip]
const KNOWN_KEYS: [&str; 11] = [
    "agent", "author", "compatibility", "context", "effort", "hooks", "license", "metadata", "model", "tags", "version",
];

fn is_surely_a_key(word: &str) -> bool {
    let is_compound = word.contains(['-', '_']) && word.chars().all(|c| c.is_ascii_lowercase() || "-_".contains(c));
    is_compound || TEXT_KEYS.contains(&word) || KNOWN_KEYS.contains(&word)
}

/// Returns valid lines and what they say. Repairing those again changes nothing.
pub(super) fn repair(mut lines: Vec<Line>, repairs: &mut Vec<Repair>) -> Result<(Vec<Line>, YamlNode)> {
    // One repair can call for another, as when it quotes the only use of an anchor.
    const MOST_ROUNDS: usize = 4;
    for _ in 0..MOST_ROUNDS {
        let source = joined(&lines);
        let anchors = yaml::anchors_in(&source);
        let sure = |root: &YamlNode, key| root.get(key).is_some_and(YamlNode::is_sure_text);
        let is_tabbed =
            |line: &Line| line.text.contains(":\t") && Head::of(line, true).is_some_and(|head| head.misspelt);
        let tab_after_key = lines.iter().any(|line| line.indent() == 0 && is_tabbed(line));
        match parse(&lines, &anchors) {
            Ok(root) if TEXT_KEYS.iter().all(|key| sure(&root, key)) && !tab_after_key => return Ok((lines, root)),
            Err(error) if error.code == Code::LimitExceeded => return Err(error),
            _ => {}
        }
        lines = Repairer { anchors: &anchors, repairs }.block(&lines, 0)?;
        let root = parse(&lines, &anchors)?;
        if joined(&lines) == source {
            return Ok((lines, root));
        }
    }
    Err(tangled(&lines))
}

pub(super) fn tangled(lines: &[Line]) -> Error {
    let error = err!(BadSkill, "the frontmatter is too tangled to repair");
    error.at_line(lines.first().map_or(1, |line| line.number)).hint("write it as plain `key: value` lines")
}

/// Parses `lines`, and reports an error at its line in the source file.
pub(super) fn parse(lines: &[Line], anchors: &HashSet<&str>) -> Result<YamlNode> {
    FRONTMATTER.parse_part(&joined(lines), anchors).map_err(|error| {
        let line = lines.get(error.line.unwrap_or(1).saturating_sub(1)).or(lines.last());
        error.at_line(line.map_or(1, |line| line.number))
    })
}

/// The first line of an entry: `key: value`, or `- value` with `-` for its key.
struct Head<'a> {
    key: String,
    value: &'a str,
    /// The key or its colon was written in a way that hosts do not know.
    misspelt: bool,
}

impl<'a> Head<'a> {
    fn of(line: &'a Line, top: bool) -> Option<Self> {
        let text = line.text.trim_start();
        if let Some(value) = text.strip_prefix("- ") {
            return (!top).then(|| Self { key: "-".into(), value: value.trim(), misspelt: false });
        }
        let (written, value) = text.split_once([':', '：'])?;
        let key = written.trim_end().trim_matches(['"', '\'']);
        let plain_colon = text.get(written.len()..).is_some_and(|rest| rest.starts_with(':'));
        let spaced = plain_colon && (value.is_empty() || value.starts_with(' '));
        let known = TEXT_KEYS.iter().find(|known| top && known.eq_ignore_ascii_case(key));
        let is_word = |c: char| c.is_alphanumeric() || "-_./<$".contains(c);
        let apart = spaced || value.starts_with(char::is_whitespace);
        if key.is_empty() || !key.chars().all(is_word) || !(apart || known.is_some() || is_surely_a_key(key)) {
            return None;
        }
        let misspelt = !spaced || known.is_some_and(|known| *known != key);
        Some(Self { key: known.map_or(key, |known| known).into(), value: value.trim(), misspelt })
    }

    fn line(&self, like: &Line, indent: usize, value: &str) -> Line {
        let colon = if self.key == "-" { "" } else { ":" };
        let text = format!("{}{}{colon} {value}", " ".repeat(indent), self.key);
        Line { number: like.number, text: text.trim_end().to_owned() }
    }
}

/// The key of an entry at the top of the frontmatter.
pub(super) fn key_of(entry: &[Line]) -> Option<String> {
    Some(Head::of(entry.first()?, true)?.key)
}

/// Cuts a block into entries, each with the blank lines and comments that follow it.
pub(super) fn entries(lines: &[Line], top: bool) -> Vec<(&[Line], &[Line])> {
    let first = lines.iter().find(|line| line.has_content());
    let indent = first.map_or(0, Line::indent);
    let is_item = |line: &Line| Head::of(line, top).map(|head| head.key == "-");
    let kind = first.and_then(is_item).unwrap_or(false);
    let is_head = |line: &Line| line.indent() <= indent && is_item(line) == Some(kind);
    let trails = |line: &Line| line.text.trim().is_empty() || (!line.has_content() && line.indent() <= indent);
    let chunks = lines.chunk_by(|_, next| !is_head(next));
    chunks.map(|all| all.split_at(all.iter().rposition(|line| !trails(line)).map_or(0, |at| at + 1))).collect()
}

struct Repairer<'a> {
    anchors: &'a HashSet<&'a str>,
    repairs: &'a mut Vec<Repair>,
}

impl Repairer<'_> {
    fn block(&mut self, lines: &[Line], depth: usize) -> Result<Vec<Line>> {
        limits::YAML_DEPTH.check(depth, "the frontmatter")?;
        let top = depth == 0;
        let lines = if top { self.align(lines) } else { lines.to_vec() };
        let mut repaired: Vec<Vec<Line>> = Vec::new();
        let mut seen: HashMap<String, usize> = HashMap::new();
        for (entry, after) in entries(&lines, top) {
            let first = entry.split_first();
            let Some((head, (first, rest))) = first.and_then(|f| Head::of(f.0, top)).zip(first) else {
                repaired.push([entry, after].concat());
                continue;
            };
            refuse_body(entry, after, top)?;
            let entry = self.entry(&head, first, rest, depth)?;
            let earlier = seen.insert(head.key.clone(), repaired.len()).filter(|_| head.key != "-");
            if let Some(earlier) = earlier.and_then(|index| repaired.get_mut(index)) {
                self.supersede(earlier, &entry, &head.key, top)?;
            }
            repaired.extend([entry, after.to_vec()]);
        }
        Ok(repaired.concat())
    }

    /// Brings back a key that a stray space has pushed under another, and indents the `<example>`
    /// blocks that people paste into a description, whose `user:` lines are no keys.
    fn align(&mut self, lines: &[Line]) -> Vec<Line> {
        let mut aligned = lines.to_vec();
        let mut under_scalar = false;
        let mut in_example = false;
        let last_end = lines.iter().rfind(|line| line.text.contains("</example>")).map_or(0, |line| line.number);
        for line in &mut aligned {
            let before = line.text.len();
            let head = Head::of(line, true);
            let is_example = in_example || line.text.starts_with("<example");
            match head {
                _ if is_example && line.indent() == 0 => line.text.insert_str(0, "  "),
                Some(head) if line.indent() == 0 => {
                    under_scalar = !head.value.is_empty() && !head.value.starts_with(['|', '>', '&', '{', '[']);
                }
                Some(head) if under_scalar && !is_example && is_surely_a_key(&head.key) => {
                    line.text = line.text.trim_start().to_owned();
                }
                _ => {}
            }
            in_example = line.number < last_end
                && (in_example && !line.text.contains("</example>")
                    || line.text.rfind("<example") > line.text.rfind("</example>"));
            if line.text.len() != before {
                note(self.repairs, Repair::Spacing);
            }
        }
        aligned
    }

    fn entry(&mut self, head: &Head, first: &Line, rest: &[Line], depth: usize) -> Result<Vec<Line>> {
        let indent = first.indent();
        let mut lines = vec![first.clone()];
        if head.misspelt {
            note(self.repairs, Repair::Key(head.key.clone()));
            lines = vec![head.line(first, indent, head.value)];
        }
        lines.extend_from_slice(rest);

        let must_be_text = depth == 0 && TEXT_KEYS.contains(&head.key.as_str());
        match parse(&lines, self.anchors) {
            Ok(root) if !must_be_text || root.get(&head.key).is_some_and(YamlNode::is_sure_text) => {
                return Ok(lines);
            }
            // An alias cannot be judged apart from its anchor.
            Ok(_) if head.value.starts_with('*') => return Ok(lines),
            Err(error) if error.code == Code::LimitExceeded => return Err(error),
            _ => {}
        }
        // Nobody wraps a name, so a line at the margin below it is an entry that went wrong.
        let stray = rest.iter().find(|line| line.has_content() && line.indent() == 0);
        if let Some(stray) = stray.filter(|_| must_be_text && head.key == "name") {
            let message = format!("the frontmatter line `{:.40}` is not of the form `key: value`", stray.text);
            return Err(Error::new(Code::BadSkill, message).at_line(stray.number));
        }
        // A list's item that starts with a key is a map, and only its faulty value is quoted.
        let inner = Line { number: first.number, text: first.text.replacen('-', " ", 1) };
        if head.key == "-" && Head::of(&inner, false).is_some() {
            let at = inner.indent();
            let mut item = self.block(&[&[inner], rest].concat(), depth + 1)?;
            if let Some(line) = item.iter_mut().find(|line| line.has_content() && line.indent() == at) {
                line.text = format!("{}-{}", " ".repeat(indent), " ".repeat(at - indent - 1)) + line.text.trim_start();
            }
            return Ok(item);
        }
        let child = rest.iter().find(|line| line.has_content());
        let nests = child.is_some_and(|line| Head::of(line, false).is_some());
        if nests && head.value.is_empty() && !must_be_text {
            lines.truncate(1);
            lines.extend(self.block(rest, depth + 1)?);
            return Ok(lines);
        }
        note(self.repairs, Repair::Quoted(head.key.clone()));
        Ok(vec![head.line(first, indent, &quoted(&as_text(head.value, rest)))])
    }

    /// Lenient parsers take the last of a repeated key, and strict ones refuse the file.
    fn supersede(&mut self, earlier: &mut [Line], later: &[Line], key: &str, top: bool) -> Result<()> {
        let text = |lines: &[Line]| {
            let root = parse(lines, self.anchors).ok()?;
            root.get(key).and_then(YamlNode::text).map(str::to_owned)
        };
        if top && TEXT_KEYS.contains(&key) && text(earlier) != text(later) {
            let line = |lines: &[Line]| lines.first().map_or(1, |line| line.number);
            let message = format!("`{key}` is given again, and differs from line {}", line(earlier));
            let error = Error::new(Code::BadSkill, message).at_line(line(later));
            return Err(error.hint("keep one of the two in the frontmatter"));
        }
        for line in earlier {
            line.text.insert_str(0, "# ");
        }
        note(self.repairs, Repair::Repeated(key.to_owned()));
        Ok(())
    }
}

/// With its closing `---` forgotten, frontmatter seems to run to the first horizontal rule.
/// Quoting that stretch would hide the start of the body in a value.
fn refuse_body(entry: &[Line], after: &[Line], top: bool) -> Result<()> {
    let is_prose = |line: &&Line| line.indent() == 0 && line.has_content() && !line.text.starts_with("- ");
    let mut rest = entry.iter().skip(1);
    let gap = rest.find(|line| line.text.trim().is_empty() || line.text.starts_with('#'));
    let looks_like_markdown = !after.is_empty() || entry.iter().any(|line| line.text.starts_with('#'));
    match gap.and_then(|_| rest.find(is_prose)) {
        Some(prose) if top && looks_like_markdown => {
            let message = "this looks like the body, but the frontmatter is not closed yet";
            Err(Error::new(Code::BadSkill, message).at_line(prose.number).hint(CLOSE_IT))
        }
        _ => Ok(()),
    }
}

/// The text that a value was meant to be, with its lines folded as YAML would fold them.
fn as_text(value: &str, rest: &[Line]) -> String {
    let is_block = matches!(value, "|" | "|-" | "|+" | ">" | ">-" | ">+");
    let lines = (!is_block).then_some(value).into_iter();
    let lines: Vec<&str> = lines.chain(rest.iter().map(|line| line.text.trim())).collect();
    let text = if is_block && value.starts_with('|') {
        lines.join("\n")
    } else {
        let paragraphs = lines.split(|line| line.is_empty()).map(|lines| lines.join(" "));
        paragraphs.collect::<Vec<_>>().join("\n")
    };
    if is_block { text.trim().to_owned() } else { unwrapped(text.trim()) }
}

/// Removes quotes that were meant to wrap the whole value, as in `"say "hi" twice"` and
/// `'it's late'`, and leaves those of `"a" or "b"`.
fn unwrapped(text: &str) -> String {
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        return text.to_owned();
    };
    let opened = text.split_at(1).1;
    let inner = match opened.strip_suffix(quote) {
        Some(inner) => inner,
        // The apostrophe of `'tis` opens nothing.
        None if quote == '\'' && opened.starts_with(char::is_lowercase) => return text.to_owned(),
        None if !opened.contains(quote) => opened,
        None => return text.to_owned(),
    };
    let closes_early = inner.split_once(quote).is_some_and(|(before, after)| {
        !before.ends_with([' ', '\\', '(']) && after.starts_with([' ', ',', ':', ';', '.'])
    });
    match quote {
        _ if closes_early => text.to_owned(),
        '"' => inner.replace("\\\"", "\""),
        _ => inner.replace("''", "'"),
    }
}
