//! A revision as a file in a project. It has no digest, so that a line can be taken out by hand.
//!
//! People edit it, so a fault in an entry is told by the entry's place and key, and not in a parser's words.

use serde::Deserialize;
use serde_json::{Map, Value};
use skillhold_model::text::{clipped, some_of};
use skillhold_model::{Code, Error, Result, did_you_mean, json};

use crate::{Revision, RevisionEntries, RevisionId};

const FORMAT: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RevisionFile {
    #[serde(rename = "version")]
    _version: u32,
    parent: Option<RevisionId>,
    entries: RevisionEntries,
}

/// What the value of a key must be.
#[derive(Debug, Clone, Copy)]
enum ValueShape {
    Text,
    /// It may also be `null`, or be left out.
    MaybeText,
    Count,
    Flag,
    List,
    Object(Keys),
}

type Keys = &'static [(&'static str, ValueShape)];

use ValueShape::*;

const TOP: Keys = &[("version", Count), ("parent", MaybeText), ("entries", List)];
const LESSON: Keys = &[("skill", Text), ("text", Text)];
const VERSION_KEYS: ValueShape =
    Object(&[("source", Text), ("skill", Text), ("commit", MaybeText), ("path", Text), ("digest", Text)]);
const KINDS: [(&str, Keys); 10] = [
    ("intent", LESSON),
    ("keyword", LESSON),
    ("description", LESSON),
    ("handicap", &[("hundredths", Count)]),
    ("alias", &[("name", Text), ("skill", Text)]),
    ("merge", &[("skill", Text), ("into", Text)]),
    ("place", &[("skill", Text), ("routed", Flag)]),
    ("companion", &[("skill", Text), ("with", Text)]),
    (
        "version",
        &[("skill", Text), ("from", VERSION_KEYS), ("to", VERSION_KEYS), ("copy", MaybeText), ("same_pages", Flag)],
    ),
    ("escalation", &[("skill", MaybeText), ("need", Text)]),
];

impl Revision {
    pub fn from_file(bytes: &[u8]) -> Result<Self> {
        let RevisionFile { parent, entries, .. } =
            json::parse_stored(bytes, FORMAT, Code::BadRevision).map_err(|error| {
                // An empty file reads as `null`, and the parser has better words for that.
                let is_misshapen = |document: &Value| error.code == Code::BadRevision && !document.is_null();
                let document = json::parse(bytes, Code::BadRevision).ok().filter(is_misshapen);
                document.and_then(|document| check(&document).err()).unwrap_or(error)
            })?;
        Ok(if parent.is_none() && entries.0.is_empty() { Self::base() } else { Self::new(parent, entries) })
    }

    /// An entry a line, so that git merges it well.
    pub fn to_file(&self) -> String {
        let line = |entry| format!("\n    {}", serde_json::to_string(entry).unwrap_or_default());
        let parent = serde_json::json!(self.parent);
        let entries = Vec::from_iter(self.entries.0.iter().map(line)).join(",");
        format!("{{\n  \"version\": {FORMAT},\n  \"parent\": {parent},\n  \"entries\": [{entries}\n  ]\n}}\n")
    }
}

fn fault(message: String) -> Error {
    Error::new(Code::BadRevision, message)
}

/// Finds the first value of the wrong shape.
fn check(document: &Value) -> Result<()> {
    let top = document.as_object().ok_or_else(|| fault("the file must be one object, in `{` and `}`".into()))?;
    check_keys(top, TOP, "the file")?;
    for (number, entry) in (1..).zip(top.get("entries").and_then(Value::as_array).into_iter().flatten()) {
        let place = format!("entry {number}");
        let mut entry = entry.as_object().ok_or_else(|| fault(format!("{place} must be an object")))?.clone();
        let kind = entry.remove("kind").ok_or_else(|| fault(format!("{place} has no `kind`")))?;
        let Some((_, keys)) = KINDS.into_iter().find(|(known, _)| kind == *known) else {
            let kinds = KINDS.map(|(kind, _)| kind);
            let near = kind.as_str().and_then(|typed| did_you_mean(typed, kinds));
            let hint = near.unwrap_or_else(|| format!("the kinds are {}", some_of(kinds, usize::MAX)));
            let message = format!("the kind {} of {place} is not known", clipped(&kind.to_string(), 40));
            return Err(fault(message).hint(hint));
        };
        check_keys(&entry, keys, &place)?;
    }
    Ok(())
}

fn check_keys(object: &Map<String, Value>, keys: Keys, place: &str) -> Result<()> {
    let names = || keys.iter().map(|(name, _)| *name);
    if let Some(key) = object.keys().find(|key| names().all(|name| name != *key)) {
        let hint = did_you_mean(key, names()).unwrap_or_else(|| format!("it takes {}", some_of(names(), usize::MAX)));
        return Err(fault(format!("the key `{}` in {place} is not known", clipped(key, 40))).hint(hint));
    }
    for (key, shape) in keys {
        let value = match (object.get(*key), shape) {
            (None | Some(Value::Null), MaybeText) => continue,
            (None, _) => return Err(fault(format!("{place} has no `{key}`"))),
            (Some(value), _) => value,
        };
        let needed = match shape {
            Text | MaybeText if !value.is_string() => "text in quotes",
            Count if value.as_u64().is_none_or(|count| u32::try_from(count).is_err()) => "a whole number from 0",
            Flag if !value.is_boolean() => "true or false, with no quotes",
            List if !value.is_array() => "a list, in `[` and `]`",
            Object(inner) if let Some(object) = value.as_object() => {
                check_keys(object, inner, &format!("`{key}` of {place}"))?;
                continue;
            }
            Object(_) => "an object",
            _ => continue,
        };
        return Err(fault(format!("`{key}` in {place} must be {needed}, and is {}", clipped(&value.to_string(), 40))));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(entries: &str) -> Result<Revision> {
        Revision::from_file(format!(r#"{{"version": 1, "parent": null, "entries": {entries}}}"#).as_bytes())
    }

    #[test]
    fn the_table_of_shapes_has_each_kind_as_it_is_read_and_written() {
        fn sample(keys: Keys) -> Map<String, Value> {
            let value = |shape| match shape {
                Text | MaybeText => Value::from("a".repeat(64)),
                Count => 1.into(),
                Flag => true.into(),
                List => Value::Array(Vec::new()),
                Object(keys) => sample(keys).into(),
            };
            keys.iter().map(|(key, shape)| ((*key).to_owned(), value(*shape))).collect()
        }
        for (kind, keys) in KINDS {
            let mut entry = sample(keys);
            entry.insert("kind".into(), kind.into());
            let entries = Value::from(vec![entry]);
            let written: Value = read(&entries.to_string()).unwrap().to_file().parse().unwrap();
            assert_eq!((&written["entries"], check(&written)), (&entries, Ok(())));
        }
    }

    #[test]
    fn a_fault_is_told_by_its_entry_and_its_key() {
        let good = r#"{"kind": "keyword", "skill": "a", "text": "b"}"#;
        for (entry, said) in [
            (r#"{"kind": "intent", "skill": "a", "text": 5}"#, "`text` in entry 2 must be text in quotes, and is 5"),
            (r#"{"kind": "place", "skill": "a", "routed": "yes"}"#, "`routed` in entry 2 must be true or false"),
            (r#"{"kind": "handicap", "hundredths": -1}"#, "`hundredths` in entry 2 must be a whole number"),
            (r#"{"kind": "version", "skill": "a", "from": {"source": 1}}"#, "`source` in `from` of entry 2 must be"),
            (r#"{"kind": "merge", "skill": "a"}"#, "entry 2 has no `into`"),
            (r#"{"kind": "alias", "nme": "a"}"#, "the key `nme` in entry 2 is not known"),
            (r#"{"kind": "intnet"}"#, r#"the kind "intnet" of entry 2 is not known"#),
            ("{}", "entry 2 has no `kind`"),
            (r#""umbrella""#, "entry 2 must be an object"),
        ] {
            let error = read(&format!("[{good}, {entry}]")).unwrap_err();
            assert!(error.message.starts_with(said), "{error}");
        }
        assert!(read(good).unwrap_err().message.starts_with("`entries` in the file must be a list"));
    }
}
