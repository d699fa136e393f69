//! Sets and takes out entries of valid frontmatter, and keeps what its name and description say.

use std::collections::HashSet;

use super::fence::{Line, joined, require_stable};
use super::repairer::{FRONTMATTER, TEXT_KEYS, entries, key_of, parse, repair, tangled};
use crate::yaml::{YamlNode, quoted};
use crate::{Error, Result, SkillName, err};

/// `lines`, which read as `root`, with their `name` entry replaced or added.
pub(super) fn with_name(lines: &[Line], root: &YamlNode, name: &SkillName) -> Result<(Vec<Line>, YamlNode)> {
    let named = |value: &str| written_out(with_entry(lines, "name", value), root, "description");
    let plain = named(name.as_str());
    let named = if reads_as(&plain, "name", name.as_str()) { plain } else { named(&quoted(name.as_str())) };
    // Another key may have shared the old entry, and the new one may change how its neighbours read.
    let sound = parse(&named, &HashSet::new()).and_then(|_| repair(named, &mut Vec::new()));
    let sound = sound.and_then(|sound| read_back(&sound.0, Some(name.as_str()), root, |_| true).map(|()| sound));
    sound.map_err(|error| Error { message: format!("the name `{name}` cannot be set: {}", error.message), ..error })
}

/// `lines`, which read as `root`, without the entries whose keys are not in `keys`.
pub(super) fn with_only(lines: &[Line], root: &YamlNode, keys: &[&str]) -> Result<Vec<Line>> {
    let is_kept = |entry: &[Line]| key_of(entry).is_none_or(|key| keys.contains(&key.as_str()));
    let kept = entries(lines, true).into_iter().filter(|(entry, _)| is_kept(entry));
    let kept = kept.flat_map(|(entry, after)| entry.iter().chain(after)).cloned().collect();
    let kept = TEXT_KEYS.iter().fold(kept, |kept, key| written_out(kept, root, key));
    if let Some(key) = parse(&kept, &HashSet::new())?.keys().find(|key| !keys.contains(key)) {
        return Err(err!(BadSkill, "the key `{key}` cannot be taken out of the frontmatter"));
    }
    read_back(&kept, root.get("name").and_then(YamlNode::text), root, |key| keys.contains(&key)).map(|()| kept)
}

/// Fails unless `lines` have `name`, and the other keys that stay read as `before`. Entries are
/// found by their lines, and a line in a long quotation can look like one.
fn read_back(lines: &[Line], name: Option<&str>, before: &YamlNode, stays: impl Fn(&str) -> bool) -> Result<()> {
    let others = |root: &YamlNode| {
        let others = root.entries().filter(|(key, _)| stays(key) && !TEXT_KEYS.contains(key));
        Vec::from_iter(others.map(|(key, value)| (key.to_owned(), value.to_json())))
    };
    let texts = [("name", name), ("description", before.get("description").and_then(YamlNode::text))];
    let is_same = texts.iter().all(|(key, text)| text.is_none_or(|text| reads_as(lines, key, text)))
        && FRONTMATTER.parse(&joined(lines)).is_ok_and(|after| others(&after) == others(before));
    if is_same { require_stable(lines) } else { Err(tangled(lines)) }
}

/// Gives `key` the text that it had in `before`, if an edit took away its anchor or its last alias.
fn written_out(lines: Vec<Line>, before: &YamlNode, key: &str) -> Vec<Line> {
    match before.get(key).and_then(YamlNode::text) {
        Some(text) if !reads_as(&lines, key, text) => with_entry(&lines, key, &quoted(text)),
        _ => lines,
    }
}

fn reads_as(lines: &[Line], key: &str, text: &str) -> bool {
    let says_it = |node: &YamlNode| node.is_sure_text() && node.text() == Some(text);
    FRONTMATTER.parse(&joined(lines)).is_ok_and(|root| root.get(key).is_some_and(says_it))
}

/// `lines` with `key: value` in place of that key's entry, or else first.
fn with_entry(lines: &[Line], key: &str, value: &str) -> Vec<Line> {
    let mut new = Some(Line { number: 1, text: format!("{key}: {value}") });
    let mut all = Vec::new();
    for (entry, after) in entries(lines, true) {
        if key_of(entry).as_deref() == Some(key) {
            all.extend(new.take());
            // A key of an odd form, such as `my note`, starts no entry of its own.
            all.extend(entry.iter().skip(1).skip_while(|line| line.indent() > 0 || !line.has_content()).cloned());
        } else {
            all.extend_from_slice(entry);
        }
        all.extend_from_slice(after);
    }
    new.into_iter().chain(all).collect()
}
