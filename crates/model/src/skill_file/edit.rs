//! Sets and takes out entries of sound frontmatter, and keeps what its name and description say.

use std::collections::HashSet;

use super::fence::Line;
use super::mend::{FRONTMATTER, TEXT_KEYS, entries, joined, key_of, mend, parse};
use crate::yaml::{Node, quoted};
use crate::{Code, Error, Result, SkillName};

/// `lines`, which read as `root`, with their `name` entry replaced or added.
pub(super) fn with_name(lines: &[Line], root: &Node, name: &SkillName) -> Result<(Vec<Line>, Node)> {
    let is_plain = has_sure_text(&format!("name: {name}"), "name");
    let named = with_entry(lines, "name", &if is_plain { name.to_string() } else { quoted(name.as_str()) });
    let named = written_out(named, root, "description");
    // Another key may have shared the old entry, and the new one may change how its neighbours read.
    let sound = parse(&named, &HashSet::new()).and_then(|_| mend(named, &mut Vec::new()));
    sound.map_err(|error| Error::new(Code::BadSkill, format!("the name `{name}` cannot be set: {}", error.message)))
}

/// `lines`, which read as `root`, without the entries whose keys are not in `keys`.
pub(super) fn with_only(lines: &[Line], root: &Node, keys: &[&str]) -> Result<Vec<Line>> {
    let is_kept = |entry: &[Line]| key_of(entry).is_none_or(|key| keys.contains(&key.as_str()));
    let kept = entries(lines, true).into_iter().filter(|(entry, _)| is_kept(entry));
    let kept = kept.flat_map(|(entry, after)| entry.iter().chain(after)).cloned().collect();
    let kept = TEXT_KEYS.iter().fold(kept, |kept, key| written_out(kept, root, key));
    match parse(&kept, &HashSet::new())?.keys().find(|key| !keys.contains(key)) {
        Some(key) => Err(Error::new(Code::BadSkill, format!("the key `{key}` cannot be taken out of the frontmatter"))),
        None => Ok(kept),
    }
}

/// Gives `key` the text that it had in `before`, if an edit took away its anchor or its last alias.
fn written_out(lines: Vec<Line>, before: &Node, key: &str) -> Vec<Line> {
    match before.get(key).and_then(Node::text) {
        Some(text) if !has_sure_text(&joined(&lines), key) => with_entry(&lines, key, &quoted(text)),
        _ => lines,
    }
}

fn has_sure_text(source: &str, key: &str) -> bool {
    FRONTMATTER.parse(source).is_ok_and(|root| root.get(key).is_some_and(Node::is_sure_text))
}

/// `lines` with `key: value` in place of that key's entry, or else first.
fn with_entry(lines: &[Line], key: &str, value: &str) -> Vec<Line> {
    let mut new = Some(Line { number: 1, text: format!("{key}: {value}") });
    let mut all = Vec::new();
    for (entry, after) in entries(lines, true) {
        if key_of(entry).as_deref() == Some(key) {
            all.extend(new.take());
        } else {
            all.extend_from_slice(entry);
        }
        all.extend_from_slice(after);
    }
    new.into_iter().chain(all).collect()
}
