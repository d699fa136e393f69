//! Changes values in a YAML text, and leaves every other byte as it is: comments, order, quotes and
//! the keys that we do not know.

use std::ops::Range;

use serde_json::Value as Json;
use skillhold_model::capability::{Criterion, is_word};
use skillhold_model::yaml::{self, YamlNode, YamlStyle, YamlValue};

use super::schema::{EVIDENCE_KEYS, KEYS, PROMOTION_KEYS};
use crate::markdown::{slice, spliced};

/// `text`, in which `node` has meant `old`, changed so that it means `new`.
pub(super) fn patched(text: &str, root: &YamlNode, node: &YamlNode, old: &Json, new: &Json) -> String {
    let mut patch =
        Patch { text, is_json: matches!(*root.value, YamlValue::Map(_, YamlStyle::Flow)), edits: Vec::new() };
    patch.value(node, old, new, patch.is_json);
    spliced(text, patch.edits)
}

/// Where `key` stands among those that it is written with.
fn rank(key: &str) -> Option<usize> {
    let criterion = || Criterion::ALL.iter().position(|one| one.to_string() == key);
    let lists = [&KEYS[..], &EVIDENCE_KEYS, &PROMOTION_KEYS];
    lists.iter().find_map(|keys| keys.iter().position(|one| *one == key)).or_else(criterion)
}

fn in_order(map: &serde_json::Map<String, Json>) -> impl Iterator<Item = (&String, &Json)> {
    let mut entries = Vec::from_iter(map);
    entries.sort_by_key(|(key, _)| rank(key));
    entries.into_iter()
}

/// What follows the colon of a key at the column `indent`, in block style.
pub(super) fn block(value: &Json, indent: usize) -> String {
    let margin = format!("\n{}", " ".repeat(indent + 2));
    let element = |one| format!("{margin}{}", item(one, indent + 2));
    let entry = |(key, value)| format!("{margin}{key}:{}", block(value, indent + 2));
    match value {
        Json::Array(items) if !items.is_empty() => items.iter().map(element).collect(),
        Json::Object(map) if !map.is_empty() => in_order(map).map(entry).collect(),
        Json::String(text) => format!(" {}", yaml::scalar(text)),
        other => format!(" {other}"),
    }
}

/// An item of a list whose dashes are at the column `indent`.
fn item(value: &Json, indent: usize) -> String {
    format!("- {}", block(value, indent).trim_start())
}

struct Patch<'a> {
    text: &'a str,
    /// JSON is YAML too, and stays JSON.
    is_json: bool,
    edits: Vec<(Range<usize>, String)>,
}

impl Patch<'_> {
    fn value(&mut self, node: &YamlNode, old: &Json, new: &Json, in_flow: bool) {
        match (&*node.value, old, new) {
            _ if old == new => {}
            (YamlValue::Map(entries, style), _, Json::Object(_)) if !node.is_alias && !entries.is_empty() => {
                self.map(node, *style, old, new)
            }
            (YamlValue::List(items, style), Json::Array(old), Json::Array(new))
                if !node.is_alias && items.len() == old.len() && !old.is_empty() =>
            {
                self.list(node, *style, items, old, new);
            }
            _ => self.replace(node, new, in_flow),
        }
    }

    fn flow(&self, value: &Json) -> String {
        match value {
            Json::String(text) if is_word(&text.replace('.', "")) && !self.is_json => yaml::scalar(text),
            Json::String(text) => yaml::quoted(text),
            Json::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(|item| self.flow(item))).join(", ")),
            Json::Object(map) => {
                let pairs = in_order(map).map(|(key, value)| self.pair(key, value));
                format!("{{{}}}", Vec::from_iter(pairs).join(", "))
            }
            other => other.to_string(),
        }
    }

    fn pair(&self, key: &str, value: &Json) -> String {
        format!("{}: {}", if self.is_json { yaml::quoted(key) } else { key.to_owned() }, self.flow(value))
    }

    fn after_colon(&self, node: &YamlNode) -> usize {
        self.text.get(node.key.end..).and_then(|rest| rest.find(':')).map_or(node.key.end, |at| node.key.end + at + 1)
    }

    /// Where the last of its own bytes ends. The parser's span of a block runs on into white space.
    fn end(&self, node: &YamlNode) -> usize {
        let inner = node.entries().map(|(_, value)| value).chain(node.items().unwrap_or_default());
        let last = inner.max_by_key(|inner| inner.key.start.max(inner.span.start));
        let is_block =
            matches!(*node.value, YamlValue::Map(_, YamlStyle::Block) | YamlValue::List(_, YamlStyle::Block));
        match (&*node.value, last) {
            (_, Some(last)) if is_block && !node.is_alias => self.end(last),
            (YamlValue::Scalar { text, bare: true, .. }, _) if text.is_empty() => self.after_colon(node),
            _ => slice(self.text, &(0..node.span.end)).trim_end().len(),
        }
    }

    fn line_start(&self, at: usize) -> usize {
        slice(self.text, &(0..at)).rfind('\n').map_or(0, |end| end + 1)
    }

    fn line_end(&self, at: usize) -> usize {
        self.text.get(at..).and_then(|rest| rest.find('\n')).map_or(self.text.len(), |end| at + end)
    }

    fn insert(&mut self, at: usize, text: String) {
        self.edits.push((at..at, text));
    }

    fn replace(&mut self, node: &YamlNode, new: &Json, in_flow: bool) {
        let is_scalar = !new.is_array() && !new.is_object();
        let text = if is_scalar && !in_flow { block(new, 0).trim_start().to_owned() } else { self.flow(new) };
        let start = if node.key.is_empty() { node.span.start } else { self.after_colon(node) };
        // The header of a block of text may have a comment.
        let header = slice(self.text, &(start..self.line_end(start)));
        let comment = header.find(" #").filter(|_| header.trim_start().starts_with(['>', '|']));
        let text = text + comment.map_or("", |at| header.split_at(at).1);
        self.edits.push((start..self.end(node), if node.key.is_empty() { text } else { format!(" {text}") }));
    }

    fn map(&mut self, node: &YamlNode, style: YamlStyle, old: &Json, new: &Json) {
        let in_flow = style == YamlStyle::Flow;
        for (key, value) in node.entries() {
            let old = old.get(key).unwrap_or(&Json::Null);
            let emptied = if old.is_array() { Json::Array(Vec::new()) } else { Json::Null };
            self.value(value, old, new.get(key).unwrap_or(&emptied), in_flow);
        }
        let last = |fits: &dyn Fn(&str) -> bool| {
            node.entries().filter(|(key, _)| fits(key)).map(|(_, value)| value).max_by_key(|value| value.key.start)
        };
        let is_new =
            |(key, value): &(&String, &Json)| old.get(key) != Some(value) && !node.keys().any(|own| own == *key);
        for (key, value) in new.as_object().into_iter().flat_map(in_order).filter(is_new) {
            // After the key that usually comes just before it.
            let earlier = node.keys().filter(|other| rank(other).is_some() && rank(other) < rank(key));
            let nearest = earlier.max_by_key(|other| rank(other));
            let Some(before) = last(&|other| nearest.is_none_or(|nearest| nearest == other)) else { continue };
            if in_flow {
                self.insert(self.end(before), format!(", {}", self.pair(key, value)));
            } else {
                let indent = before.key.start - self.line_start(before.key.start);
                let line = format!("\n{}{key}:{}", " ".repeat(indent), block(value, indent));
                self.insert(self.line_end(self.end(before)), line);
            }
        }
    }

    /// Maps are changed in their places, and texts come and go. New items go last.
    fn list(&mut self, node: &YamlNode, style: YamlStyle, items: &[YamlNode], old: &[Json], new: &[Json]) {
        let in_flow = style == YamlStyle::Flow;
        let are_maps = old.iter().any(Json::is_object);
        if new.is_empty() && !in_flow {
            self.insert(self.after_colon(node), " []".into());
        }
        let mut added = new.iter().filter(|one| are_maps || !old.contains(one));
        for (item, old) in items.iter().zip(old).filter(|(_, old)| are_maps || !new.contains(old)) {
            match added.next() {
                Some(new) => self.value(item, old, new, in_flow),
                None if in_flow => self.remove_from_flow(item),
                None => self.remove_line(item),
            }
        }
        let Some(last) = items.last() else { return };
        let dash = self.dash(last);
        let end = self.line_end(self.end(last));
        let indent = dash - self.line_start(dash);
        let is_spaced = are_maps && slice(self.text, &(0..self.line_start(dash))).ends_with("\n\n");
        let gap = if is_spaced { "\n\n" } else { "\n" };
        for value in added {
            match in_flow {
                true => self.insert(self.end(last), format!(", {}", self.flow(value))),
                false => self.insert(end, format!("{gap}{}{}", " ".repeat(indent), item(value, indent))),
            }
        }
    }

    /// The dash of an item in a block, which is the first mark on its line or on one above.
    fn dash(&self, item: &YamlNode) -> usize {
        let mut start = self.line_start(item.span.start);
        loop {
            let line = slice(self.text, &(start..self.line_end(start)));
            if line.trim_start().starts_with('-') || start == 0 {
                return start + line.len() - line.trim_start().len();
            }
            start = self.line_start(start - 1);
        }
    }

    /// A comment beside the item stays, on a line of its own.
    fn remove_line(&mut self, item: &YamlNode) {
        let dash = self.dash(item);
        let end = self.end(item);
        let span = match slice(self.text, &(end..self.line_end(end))).find('#') {
            Some(comment) => dash..end + comment,
            None => self.line_start(dash).saturating_sub(1)..self.line_end(end),
        };
        self.edits.push((span, String::new()));
    }

    fn remove_from_flow(&mut self, item: &YamlNode) {
        let before = slice(self.text, &(0..item.span.start));
        let after = slice(self.text, &(item.span.end..self.text.len()));
        // The comma before it, unless it is the first that is left.
        let is_first = self.edits.last().is_some_and(|(span, text)| span.end == item.span.start && text.is_empty());
        let rest = after.trim_start().strip_prefix(',').map_or(after, |rest| rest.trim_start_matches(' '));
        let span = match before.trim_end().strip_suffix(',').filter(|_| !is_first) {
            Some(before) => before.len()..item.span.end,
            None => item.span.start..self.text.len() - rest.len(),
        };
        self.edits.push((span, String::new()));
    }
}
