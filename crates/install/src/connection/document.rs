//! Sets or removes one value in a JSON or TOML file, and leaves its comments and layout as they are.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObjectProp, CstRootNode};
use serde_json::{Value, json};
use skillhold_model::Result;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table};

use crate::text_file::TextFile;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Json,
    Toml,
}

/// One step from a table or a list to what is in it.
#[derive(Debug, Clone, Copy)]
pub(super) enum PathStep<'a> {
    Key(&'a str),
    Index(usize),
}

/// What `path` leads to in `value`.
pub(super) fn at<'v>(value: &'v Value, path: &[PathStep<'_>]) -> Option<&'v Value> {
    path.iter().try_fold(value, |value, step| match *step {
        PathStep::Key(key) => value.get(key),
        PathStep::Index(index) => value.get(index),
    })
}

/// A file's text, and what it says.
#[derive(Debug, Clone)]
pub(super) struct Document<'a> {
    file: &'a TextFile,
    syntax: Syntax,
    pub text: String,
    pub value: Value,
}

impl<'a> Document<'a> {
    pub(super) fn parse(file: &'a TextFile, syntax: Syntax) -> Result<Self> {
        let mut document = Self { file, syntax, text: file.text().to_owned(), value: Value::Null };
        document.reread()?;
        Ok(document)
    }

    /// The file as it now is. One that is left with nothing in it goes.
    pub(super) fn finish(self) -> Result<TextFile> {
        let is_blank = matches!(String::from_iter(self.text.split_whitespace()).as_str(), "" | "{}");
        self.file.changed(if is_blank { skillhold_store::Item::Absent } else { self.file.with_text(&self.text) })
    }

    fn reread(&mut self) -> Result<()> {
        self.value = match self.syntax {
            Syntax::Json => self.json()?.to_serde_value().unwrap_or_else(|| json!({})),
            Syntax::Toml => toml::from_str(&self.text)
                .map_err(|error| self.file.reader().not_toml(error.message(), error.span()))?,
        };
        if self.value.is_object() { Ok(()) } else { Err(self.file.fault("it must hold an object, in `{ }`", None)) }
    }

    fn json(&self) -> Result<CstRootNode> {
        // No host reads more than comments and trailing commas.
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        CstRootNode::parse(&self.text, &options).map_err(|error| {
            self.file.fault(format!("this is not valid JSON: {}", error.kind()), None).at_line(error.line_display())
        })
    }

    /// Sets the value at `path`, with any tables and lists on the way. A new element goes last.
    pub(super) fn set(&mut self, path: &[PathStep<'_>], value: &Value) -> Result<()> {
        let Some((last, parents)) = path.split_last() else { return Ok(()) };
        match (at(&self.value, parents), *last) {
            _ if at(&self.value, path) == Some(value) => Ok(()),
            (None | Some(Value::Null), PathStep::Key(key)) => self.set(parents, &json!({ key: value })),
            (None | Some(Value::Null), PathStep::Index(_)) => self.set(parents, &json!([value])),
            (Some(Value::Object(_)), PathStep::Key(_)) | (Some(Value::Array(_)), PathStep::Index(_)) => {
                self.edit(parents, *last, Some(value))
            }
            (Some(_), step) => {
                let keys =
                    parents.iter().filter_map(|step| if let PathStep::Key(key) = step { Some(*key) } else { None });
                let kind = if matches!(step, PathStep::Key(_)) { "a table of names" } else { "a list" };
                Err(self.file.fault(format!("`{}` must be {kind}", Vec::from_iter(keys).join(".")), None))
            }
        }
    }

    /// Removes the value at `path`, and each table and list that held nothing else, not even a comment.
    pub(super) fn remove(&mut self, path: &[PathStep<'_>]) -> Result<()> {
        let Some((last, parents)) = path.split_last() else { return Ok(()) };
        self.edit(parents, *last, None)?;
        let is_empty = |parent: &Value| *parent == json!({}) || *parent == json!([]);
        if !parents.is_empty() && at(&self.value, parents).is_some_and(is_empty) {
            let mut pruned = self.clone();
            pruned.remove(parents)?;
            if pruned.comment_marks() == self.comment_marks() {
                *self = pruned;
            }
        }
        Ok(())
    }

    /// It also counts marks inside strings, of which an empty table has none.
    fn comment_marks(&self) -> usize {
        self.text.matches(if self.syntax == Syntax::Json { '/' } else { '#' }).count()
    }

    fn edit(&mut self, parents: &[PathStep<'_>], last: PathStep<'_>, value: Option<&Value>) -> Result<()> {
        let edited = match self.syntax {
            Syntax::Json => edit_json(&self.json()?, parents, last, value),
            Syntax::Toml => edit_toml(self.file.editable_toml(&self.text)?, parents, last, value),
        };
        self.text =
            edited.ok_or_else(|| self.file.fault("it cannot be edited safely; a key may be given twice", None))?;
        self.reread()
    }
}

fn edit_json(
    root: &CstRootNode,
    parents: &[PathStep<'_>],
    last: PathStep<'_>,
    value: Option<&Value>,
) -> Option<String> {
    // Hosts take the last of two equal keys, and an edit would go to the first.
    let object = |node: &CstNode, key: &str| {
        let is_named = |property: &&CstObjectProp| property.decoded_name().as_deref() == Some(key);
        node.as_object().filter(|object| object.properties().iter().filter(is_named).count() <= 1)
    };
    let inside = |node: CstNode, step: &PathStep<'_>| match *step {
        PathStep::Key(key) => object(&node, key)?.get(key)?.value(),
        PathStep::Index(index) => node.as_array()?.elements().into_iter().nth(index),
    };
    let parent = parents.iter().try_fold(root.object_value_or_set().into(), inside)?;
    match (last, value.map(as_json_input)) {
        (PathStep::Key(key), Some(new)) => match object(&parent, key)?.get(key) {
            Some(property) => property.set_value(new),
            None => drop(parent.as_object()?.append(key, new)),
        },
        (PathStep::Key(key), None) => object(&parent, key)?.get(key)?.remove(),
        (PathStep::Index(_), Some(new)) => drop(parent.as_array()?.append(new)),
        (PathStep::Index(_), None) => inside(parent, &last)?.remove(),
    }
    Some(root.to_string())
}

fn as_json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(as_json_input).collect()),
        Value::Object(entries) => CstInputValue::Object(
            in_reading_order(entries).map(|(key, value)| (key.clone(), as_json_input(value))).collect(),
        ),
    }
}

/// People expect what an entry is and what it runs before the rest.
fn in_reading_order(entries: &serde_json::Map<String, Value>) -> impl Iterator<Item = (&String, &Value)> {
    let mut entries = Vec::from_iter(entries);
    let first = ["type", "event", "command"];
    entries.sort_by_key(|(key, _)| first.iter().position(|one| one == key).unwrap_or(usize::MAX));
    entries.into_iter()
}

fn edit_toml(
    mut root: DocumentMut,
    parents: &[PathStep<'_>],
    last: PathStep<'_>,
    value: Option<&Value>,
) -> Option<String> {
    // Comments that nothing follows would otherwise end up below what is added.
    let heading = if root.is_empty() { std::mem::take(&mut root).to_string() } else { String::new() };
    let parent = parents.iter().try_fold(root.as_item_mut(), |item, step| match *step {
        PathStep::Key(key) => item.get_mut(key),
        PathStep::Index(index) => item.get_mut(index),
    })?;
    // A comment above a table may be about anything, so it outlives the table.
    let table = match last {
        PathStep::Key(key) => parent.get(key).and_then(Item::as_table),
        PathStep::Index(index) => parent.as_array_of_tables().and_then(|tables| tables.get(index)),
    };
    let above = table.filter(|_| value.is_none()).and_then(|table| table.decor().prefix()?.as_str());
    let comments = above.filter(|above| above.contains('#')).unwrap_or_default().to_owned();
    match (last, value.map(as_toml_item), parent) {
        (PathStep::Key(key), Some(new), parent) => drop(parent.as_table_like_mut()?.insert(key, new?)),
        (PathStep::Key(key), None, parent) => drop(parent.as_table_like_mut()?.remove(key)),
        (PathStep::Index(_), Some(new), Item::ArrayOfTables(tables)) => tables.push(new?.into_table().ok()?),
        (PathStep::Index(index), None, Item::ArrayOfTables(tables)) => drop(tables.remove(index)),
        (PathStep::Index(_), Some(new), parent) => parent.as_array_mut()?.push(new?.into_value().ok()?),
        (PathStep::Index(index), None, parent) => drop(parent.as_array_mut()?.remove(index)),
    }
    Some([heading, root.to_string(), comments].concat())
}

fn as_toml_item(value: &Value) -> Option<Item> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => toml_edit::value(*flag),
        Value::Number(number) => number.as_i64().map(toml_edit::value).or(number.as_f64().map(toml_edit::value))?,
        Value::String(text) => toml_edit::value(text),
        Value::Array(items) if items.first().is_some_and(Value::is_object) => {
            items.iter().map(|item| as_toml_item(item)?.into_table().ok()).collect::<Option<ArrayOfTables>>()?.into()
        }
        Value::Array(items) => toml_edit::value(
            items.iter().map(|item| as_toml_item(item)?.into_value().ok()).collect::<Option<toml_edit::Array>>()?,
        ),
        Value::Object(entries) => {
            let items = in_reading_order(entries).map(|(key, value)| Some((key, as_toml_item(value)?)));
            let mut table = items.collect::<Option<Table>>()?;
            table.set_implicit(true);
            table.into()
        }
    })
}
