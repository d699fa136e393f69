//! A strict, bounded reading of YAML that keeps what repairs need to know about each scalar.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, Span};
use serde_json::Value;

use crate::{Code, Error, Result, limits};

#[derive(Debug)]
pub(super) enum Node {
    /// `doubtful`: some parser reads it as other than the text that stands there.
    Scalar {
        text: String,
        doubtful: bool,
        /// It has no quotes and no tag, so its spelling decides its type.
        bare: bool,
    },
    List(Vec<Rc<Node>>),
    Map(BTreeMap<String, Rc<Node>>),
    /// An alias to an anchor in another entry. Nothing is read from it.
    Other,
}

impl Node {
    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Map(entries) => entries.get(key).map(Rc::as_ref),
            _ => None,
        }
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        let entries = if let Self::Map(entries) = self { Some(entries) } else { None };
        entries.into_iter().flat_map(BTreeMap::keys).map(String::as_str)
    }

    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// The text of a scalar, or of each scalar in a list.
    pub(super) fn texts(&self) -> Vec<&str> {
        match self {
            Self::List(items) => items.iter().filter_map(|item| item.text()).collect(),
            _ => self.text().into_iter().collect(),
        }
    }

    /// The value by YAML 1.2's core schema.
    pub(super) fn to_json(&self) -> Value {
        match self {
            Self::Scalar { text, bare: true, .. } => typed(text).unwrap_or_else(|| text.as_str().into()),
            Self::Scalar { text, .. } => text.as_str().into(),
            Self::List(items) => items.iter().map(|item| item.to_json()).collect(),
            Self::Map(entries) => entries.iter().map(|(key, value)| (key.clone(), value.to_json())).collect(),
            Self::Other => Value::Null,
        }
    }

    /// Whether every parser reads this as the text that its author wrote.
    pub(super) fn is_sure_text(&self) -> bool {
        matches!(self, Self::Scalar { doubtful: false, .. })
    }
}

/// The names that a document uses both as `&anchor` and as `*alias`. Any other `&` or `*` at the
/// start of a value is prose.
pub(super) fn anchors_in(text: &str) -> HashSet<&str> {
    let marked = |mark| -> HashSet<&str> {
        let words = text.split(|c: char| c.is_whitespace() || "[]{},".contains(c));
        words.filter_map(|word| word.strip_prefix(mark)).collect()
    };
    if text.contains('&') { &marked('&') & &marked('*') } else { HashSet::new() }
}

/// Parses one document. Aliases share their node, so that a bomb costs nothing to measure.
pub(super) fn parse(source: &str, anchors: &HashSet<&str>) -> Result<Rc<Node>> {
    if let Some(at) = source.find(is_unprintable) {
        let line = crate::text::line_at(source, at);
        return Err(invalid("it holds a control character").at_line(line));
    }
    let mut options = Options::default();
    options.emit_unresolved_aliases = true;
    let mut builder = Builder::new(source, anchors);
    for event in Parser::new_from_str_with_options(source, options) {
        let (event, span) = event.map_err(|error| {
            let ours = match error.kind() {
                ErrorKind::RecursionLimitExceeded => limits::FRONTMATTER_DEPTH.refusal("the frontmatter"),
                _ => invalid(&error.info()),
            };
            ours.at_line(error.marker().line())
        })?;
        builder.take(event, span).map_err(|error| error.at_line(span.start.line()))?;
    }
    Ok(builder.root.unwrap_or_else(|| Rc::new(Node::Map(BTreeMap::new()))))
}

/// Characters that some YAML parser refuses or reads as a line break.
pub(super) fn is_unprintable(c: char) -> bool {
    let odd = matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    odd || (c.is_control() && !matches!(c, '\n' | '\t'))
}

fn invalid(cause: &str) -> Error {
    Error::new(Code::BadSkill, format!("the frontmatter is not valid YAML: {cause}"))
}

/// A collection that is still being read.
struct Open {
    entries: Option<BTreeMap<String, Rc<Node>>>,
    items: Vec<Rc<Node>>,
    key: Option<String>,
    anchor: usize,
    weight: usize,
}

struct Builder<'a> {
    source: &'a str,
    anchors: &'a HashSet<&'a str>,
    open: Vec<Open>,
    /// Each anchor's node, and its size in bytes with all aliases written out.
    anchored: HashMap<usize, (Rc<Node>, usize)>,
    repeated: usize,
    root: Option<Rc<Node>>,
}

impl<'a> Builder<'a> {
    fn new(source: &'a str, anchors: &'a HashSet<&'a str>) -> Self {
        let anchored = HashMap::new();
        Self { source, anchors, open: Vec::new(), anchored, repeated: 0, root: None }
    }

    fn take(&mut self, event: Event<'_>, span: Span) -> Result<()> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let end = span.end.byte_offset().and_then(|end| self.source.get(end..));
                let plain = matches!(style, ScalarStyle::Plain { .. });
                let empty = matches!(style, ScalarStyle::Plain { implicit: true, .. });
                // Parsers disagree on whether these are valid at all, under any key.
                let is_value = self.open.last().is_none_or(|open| open.entries.is_none() || open.key.is_some());
                if tag.as_ref().is_some_and(|tag| !tag.is_yaml_core_schema())
                    || (plain && (value.contains('\t') || (is_value && matches!(&*value, "=" | "<<"))))
                {
                    return Err(invalid("a value needs quotes"));
                }
                let bare = plain && !tag.as_ref().is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let doubtful = tag.is_some_and(|tag| !tag.is_yaml_core_schema_tag("str"))
                    || (anchor_id != 0 && self.anchors.is_empty())
                    || (plain && !empty && is_typed(&value))
                    || (plain && end.is_some_and(starts_with_hash_in_prose));
                let text = if empty { String::new() } else { value.into_owned() };
                let weight = text.len() + 1;
                self.add(Rc::new(Node::Scalar { text, doubtful, bare }), anchor_id, weight)
            }
            Event::SequenceStart { anchor_id, .. } => self.start(None, anchor_id),
            Event::MappingStart { anchor_id, .. } => self.start(Some(BTreeMap::new()), anchor_id),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(open) = self.open.pop() else { return Ok(()) };
                let node = open.entries.map_or(Node::List(open.items), Node::Map);
                self.add(Rc::new(node), open.anchor, open.weight)
            }
            Event::Alias { anchor_id, .. } => {
                // An alias to a collection that is still open repeats without end.
                let bomb = || limits::ALIAS_BYTES.refusal("the frontmatter");
                let (node, weight) = self.anchored.get(&anchor_id).cloned().ok_or_else(bomb)?;
                self.repeated += weight;
                limits::ALIAS_BYTES.check(self.repeated, "the frontmatter")?;
                self.add(node, 0, weight)
            }
            Event::UnresolvedAlias { name, .. } if self.anchors.contains(&*name) => {
                self.add(Rc::new(Node::Other), 0, 1)
            }
            Event::UnresolvedAlias { name, .. } => Err(invalid(&format!("no anchor `{name}`"))),
            _ => Ok(()),
        }
    }

    fn start(&mut self, entries: Option<BTreeMap<String, Rc<Node>>>, anchor: usize) -> Result<()> {
        self.open.push(Open { entries, items: Vec::new(), key: None, anchor, weight: 1 });
        limits::FRONTMATTER_DEPTH.check(self.open.len(), "the frontmatter")
    }

    fn add(&mut self, node: Rc<Node>, anchor: usize, weight: usize) -> Result<()> {
        if anchor != 0 {
            self.anchored.insert(anchor, (Rc::clone(&node), weight));
        }
        let Some(open) = self.open.last_mut() else {
            return self.root.replace(node).map_or(Ok(()), |_| Err(invalid("a second document")));
        };
        open.weight += weight;
        let Some(entries) = &mut open.entries else {
            open.items.push(node);
            return Ok(());
        };
        match (open.key.take(), node.text()) {
            (Some(key), _) => drop(entries.insert(key, node)),
            (None, Some(key)) if !entries.contains_key(key) => open.key = Some(key.to_owned()),
            (None, Some(key)) => return Err(invalid(&format!("`{key}` is given twice"))),
            (None, None) => return Err(invalid("a key is not text")),
        }
        Ok(())
    }
}

/// The null, boolean or number that a plain scalar spells, if JSON has it.
fn typed(plain: &str) -> Option<Value> {
    let in_radix = |prefix, radix| u64::from_str_radix(plain.strip_prefix(prefix)?, radix).ok().map(Value::from);
    let float = || serde_json::Number::from_f64(plain.parse().ok()?).map(Value::Number);
    match plain {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ => plain.parse::<i64>().ok().map(Value::from).or(in_radix("0x", 16)).or(in_radix("0o", 8)).or_else(float),
    }
}

/// Whether YAML 1.1 or 1.2 reads a plain scalar as a number, date, boolean or null.
fn is_typed(plain: &str) -> bool {
    let lower = plain.to_ascii_lowercase();
    let unsigned = lower.trim_start_matches(['+', '-']);
    let made_of = |text: &str, others: &str| text.chars().all(|c| c.is_ascii_digit() || others.contains(c));
    matches!(unsigned, "true" | "false" | "yes" | "no" | "on" | "off" | "null" | ".inf" | ".nan")
        || plain == "~"
        || unsigned.strip_prefix("0x").is_some_and(|hex| made_of(hex, "abcdef_"))
        || (unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') && made_of(unsigned, "._:+-ebotz "))
}

/// YAML cuts `Fixes ticket #12` at the `#`. People put a space after one that starts a comment.
fn starts_with_hash_in_prose(rest: &str) -> bool {
    let on_next_line = rest.strip_prefix("\n ").and_then(|line| line.trim_start_matches(' ').strip_prefix('#'));
    let on_this_line = rest.trim_start_matches([' ', ':']).strip_prefix('#');
    on_next_line.is_some_and(|after| after.starts_with(|c: char| c.is_ascii_digit()))
        || on_this_line
            .is_some_and(|after| after.starts_with(|c: char| !c.is_whitespace()) || after.starts_with(" of "))
}
