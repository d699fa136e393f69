//! A strict, bounded reading of YAML that keeps where each value stands, and how it was written.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, Span, StructureStyle};
use serde_json::Value as Json;

use crate::limits::{self, Limit};
use crate::{Code, Error, Result};

/// One use of a value. An alias is a node of its own, which shares its anchor's value.
#[derive(Debug, Clone)]
pub struct YamlNode {
    pub value: Arc<YamlValue>,
    /// The line of its key, or else its own first.
    pub line: usize,
    /// Its bytes in the text, without any anchor or tag.
    pub span: Range<usize>,
    /// The bytes of its key. An item of a list has none.
    pub key: Range<usize>,
    pub is_alias: bool,
}

#[derive(Debug)]
pub enum YamlValue {
    /// `doubtful`: some parser reads it as other than the text that stands there.
    Scalar {
        text: String,
        doubtful: bool,
        /// It has no quotes and no tag, so its spelling decides its type.
        bare: bool,
    },
    List(Vec<YamlNode>, YamlStyle),
    Map(BTreeMap<String, YamlNode>, YamlStyle),
    /// An alias to an anchor in another entry. Nothing is read from it.
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum YamlStyle {
    Block,
    /// In brackets or braces.
    Flow,
}

/// What kind of document is read: how its errors are reported, and how much its aliases may repeat.
#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    pub subject: &'static str,
    pub code: Code,
    pub aliases: Limit,
}

impl YamlNode {
    /// The value of `key`, also by way of a merge key.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let YamlValue::Map(entries, _) = &*self.value else { return None };
        entries.get(key).or_else(|| {
            let merged = entries.get("<<")?;
            merged.items().unwrap_or(std::slice::from_ref(merged)).iter().find_map(|map| map.get(key))
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let entries = if let YamlValue::Map(entries, _) = &*self.value { Some(entries) } else { None };
        entries.into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries().map(|(key, _)| key)
    }

    pub fn is_map(&self) -> bool {
        matches!(*self.value, YamlValue::Map(..))
    }

    pub fn items(&self) -> Option<&[Self]> {
        if let YamlValue::List(items, _) = &*self.value { Some(items) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let YamlValue::Scalar { text, .. } = &*self.value { Some(text) } else { None }
    }

    /// The text of a scalar, or of each scalar in a list.
    pub fn texts(&self) -> Vec<&str> {
        self.items().unwrap_or(std::slice::from_ref(self)).iter().filter_map(Self::text).collect()
    }

    /// The null, boolean or number that it spells, if it does.
    pub fn typed(&self) -> Option<Json> {
        if let YamlValue::Scalar { text, bare: true, .. } = &*self.value { typed(text) } else { None }
    }

    /// The value by YAML 1.2's core schema.
    pub fn to_json(&self) -> Json {
        match &*self.value {
            YamlValue::Scalar { text, .. } => self.typed().unwrap_or_else(|| text.as_str().into()),
            YamlValue::List(items, _) => items.iter().map(Self::to_json).collect(),
            YamlValue::Map(entries, _) => entries.iter().map(|(key, value)| (key.clone(), value.to_json())).collect(),
            YamlValue::Other => Json::Null,
        }
    }

    /// Whether every parser reads this as the text that its author wrote.
    pub fn is_sure_text(&self) -> bool {
        matches!(*self.value, YamlValue::Scalar { doubtful: false, .. })
    }
}

/// The names that a document uses both as `&anchor` and as `*alias`. Any other `&` or `*` at the
/// start of a value is prose.
pub(crate) fn anchors_in(text: &str) -> HashSet<&str> {
    let marked = |mark| -> HashSet<&str> {
        let words = text.split(|c: char| c.is_whitespace() || "[]{},".contains(c));
        words.filter_map(|word| word.strip_prefix(mark)).collect()
    };
    if text.contains('&') { &marked('&') & &marked('*') } else { HashSet::new() }
}

impl Dialect {
    /// Parses one document. Aliases share their value, so that a bomb costs nothing to measure.
    pub fn parse(self, source: &str) -> Result<YamlNode> {
        self.parse_part(source, &anchors_in(source))
    }

    /// The same for a piece of a document that has `anchors`.
    pub(crate) fn parse_part(self, source: &str, anchors: &HashSet<&str>) -> Result<YamlNode> {
        if let Some(at) = source.find(is_unprintable) {
            return Err(self.invalid("it holds a control character").at_line(crate::text::line_at(source, at)));
        }
        let mut options = Options::default();
        options.emit_unresolved_aliases = true;
        let (open, anchored) = Default::default();
        let mut builder = Builder { dialect: self, source, anchors, open, anchored, repeated: 0, root: None };
        for event in Parser::new_from_str_with_options(source, options) {
            let (event, span) = event.map_err(|error| {
                let ours = match error.kind() {
                    ErrorKind::RecursionLimitExceeded => limits::YAML_DEPTH.refusal(self.subject),
                    _ => self.invalid(&error.info()),
                };
                ours.at_line(error.marker().line())
            })?;
            builder.take(event, span).map_err(|error| error.at_line(span.start.line()))?;
        }
        Ok(builder.root.unwrap_or_else(|| node(YamlValue::Map(BTreeMap::new(), YamlStyle::Block), 1, 0..0)))
    }

    fn invalid(self, cause: &str) -> Error {
        Error::new(self.code, format!("{} is not valid YAML: {cause}", self.subject))
    }
}

fn node(value: YamlValue, line: usize, span: Range<usize>) -> YamlNode {
    YamlNode { value: Arc::new(value), line, span, key: 0..0, is_alias: false }
}

/// `text` as a scalar in double quotes.
pub fn quoted(text: &str) -> String {
    let escaped = |c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        '\t' => "\\t".to_owned(),
        c if is_unprintable(c) => format!("\\u{:04x}", u32::from(c)),
        c => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}

/// `text` as a scalar that every parser reads back as that text, with no quotes where it needs none.
pub fn scalar(text: &str) -> String {
    let is_tame = |c: char| c.is_alphanumeric() || " -_./()'?;".contains(c) || ('\u{3001}'..='\u{ff5e}').contains(&c);
    let is_plain = text.starts_with(char::is_alphanumeric)
        && !text.ends_with(' ')
        && text.chars().all(|c| is_tame(c) && !is_unprintable(c))
        && !text.contains("---")
        && !is_typed(text);
    // Some readers of frontmatter end it at the first `---`, wherever that stands.
    if is_plain { text.to_owned() } else { quoted(text).replace("---", r"-\u002d\u002d") }
}

/// Characters that some YAML parser refuses or reads as a line break.
fn is_unprintable(c: char) -> bool {
    let odd = matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    odd || (c.is_control() && !matches!(c, '\n' | '\t'))
}

/// A collection that is still being read.
struct Open {
    value: YamlValue,
    line: usize,
    span: Range<usize>,
    key: Option<YamlNode>,
    anchor: usize,
    weight: usize,
}

struct Builder<'a> {
    dialect: Dialect,
    source: &'a str,
    anchors: &'a HashSet<&'a str>,
    open: Vec<Open>,
    /// Each anchor's value, and its size in bytes with all aliases written out.
    anchored: HashMap<usize, (Arc<YamlValue>, usize)>,
    repeated: usize,
    root: Option<YamlNode>,
}

impl Builder<'_> {
    fn take(&mut self, event: Event<'_>, span: Span) -> Result<()> {
        let dialect = self.dialect;
        let line = span.start.line();
        let span = span.byte_range().unwrap_or_default();
        let style_of = |style| if style == StructureStyle::Flow { YamlStyle::Flow } else { YamlStyle::Block };
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let plain = matches!(style, ScalarStyle::Plain { .. });
                let empty = matches!(style, ScalarStyle::Plain { implicit: true, .. });
                // Parsers disagree on whether these are valid at all, under any key.
                let is_key = |open: &Open| matches!(open.value, YamlValue::Map(..)) && open.key.is_none();
                let is_value = !self.open.last().is_some_and(is_key);
                if tag.as_ref().is_some_and(|tag| !tag.is_yaml_core_schema())
                    || (plain && (value.contains('\t') || (is_value && matches!(&*value, "=" | "<<"))))
                {
                    return Err(dialect.invalid("a value needs quotes"));
                }
                let bare = plain && !tag.as_ref().is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let doubtful = tag.is_some_and(|tag| !tag.is_yaml_core_schema_tag("str"))
                    || (anchor_id != 0 && self.anchors.is_empty())
                    || (plain && !empty && is_typed(&value))
                    || (plain && self.source.get(span.end..).is_some_and(starts_with_hash_in_prose));
                let text = if empty { String::new() } else { value.into_owned() };
                let weight = text.len() + 1;
                self.add(node(YamlValue::Scalar { text, doubtful, bare }, line, span), anchor_id, weight)
            }
            Event::SequenceStart { anchor_id, style, .. } => {
                self.start(YamlValue::List(Vec::new(), style_of(style)), line, span, anchor_id)
            }
            Event::MappingStart { anchor_id, style, .. } => {
                self.start(YamlValue::Map(BTreeMap::new(), style_of(style)), line, span, anchor_id)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(open) = self.open.pop() else { return Ok(()) };
                let is_flow =
                    matches!(open.value, YamlValue::List(_, YamlStyle::Flow) | YamlValue::Map(_, YamlStyle::Flow));
                let end = if is_flow { span.end } else { open.span.end };
                self.add(node(open.value, open.line, open.span.start..end), open.anchor, open.weight)
            }
            Event::Alias { anchor_id, .. } => {
                // An alias to a collection that is still open repeats without end.
                let bomb = || dialect.aliases.refusal(dialect.subject);
                let (value, weight) = self.anchored.get(&anchor_id).cloned().ok_or_else(bomb)?;
                self.repeated += weight;
                dialect.aliases.check(self.repeated, dialect.subject)?;
                self.add(YamlNode { value, line, span, key: 0..0, is_alias: true }, 0, weight)
            }
            Event::UnresolvedAlias { name, .. } if self.anchors.contains(&*name) => {
                self.add(node(YamlValue::Other, line, span), 0, 1)
            }
            Event::UnresolvedAlias { name, .. } => Err(dialect.invalid(&format!("no anchor `{name}`"))),
            _ => Ok(()),
        }
    }

    fn start(&mut self, value: YamlValue, line: usize, span: Range<usize>, anchor: usize) -> Result<()> {
        self.open.push(Open { value, line, span, key: None, anchor, weight: 1 });
        limits::YAML_DEPTH.check(self.open.len(), self.dialect.subject)
    }

    fn add(&mut self, node: YamlNode, anchor: usize, weight: usize) -> Result<()> {
        let invalid = |cause: &str| Err(self.dialect.invalid(cause));
        if anchor != 0 {
            self.anchored.insert(anchor, (Arc::clone(&node.value), weight));
        }
        let Some(open) = self.open.last_mut() else {
            return self.root.replace(node).map_or(Ok(()), |_| invalid("a second document"));
        };
        open.weight += weight;
        open.span.end = node.span.end;
        match (&mut open.value, open.key.take(), node.text()) {
            (YamlValue::List(items, _), ..) => items.push(node),
            (YamlValue::Map(entries, _), Some(key), _) => {
                let name = key.text().unwrap_or_default().to_owned();
                entries.insert(name, YamlNode { line: key.line, key: key.span, ..node });
            }
            (YamlValue::Map(entries, _), None, Some(key)) if entries.contains_key(key) => {
                return invalid(&format!("`{key}` is given twice"));
            }
            (_, _, Some(_)) => open.key = Some(node),
            (_, _, None) => return invalid("a key is not text"),
        }
        Ok(())
    }
}

/// The null, boolean or number that a plain scalar spells, if JSON has it.
fn typed(plain: &str) -> Option<Json> {
    let in_radix = |prefix, radix| u64::from_str_radix(plain.strip_prefix(prefix)?, radix).ok().map(Json::from);
    let float = || serde_json::Number::from_f64(plain.parse().ok()?).map(Json::Number);
    match plain {
        "" | "~" | "null" | "Null" | "NULL" => Some(Json::Null),
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ => plain.parse::<i64>().ok().map(Json::from).or(in_radix("0x", 16)).or(in_radix("0o", 8)).or_else(float),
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
