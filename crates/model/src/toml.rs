//! TOML as people write it: each error names its line, and where it can, the fix.

use std::ops::Range;

use toml_edit::{Document, Item, TableLike};

use crate::error::check_format;
use crate::{Code, Error, Result, did_you_mean, text};

/// The bytes of the text that something stands at.
pub type TomlSpan = Option<Range<usize>>;

/// One file. Its errors are reported under `name` and `code`.
#[derive(Debug, Clone, Copy)]
pub struct TomlReader<'a> {
    pub text: &'a str,
    pub name: &'a str,
    pub code: Code,
}

impl<'a> TomlReader<'a> {
    /// Parses the file, whose `version`, if it has one, may be up to `format`.
    pub fn document(self, format: i64) -> Result<Document<&'a str>> {
        let document = Document::parse(self.text).map_err(|error| self.not_toml(error.message(), error.span()))?;
        if let Some(item) = document.get("version") {
            self.check_format(item.as_integer().ok_or_else(|| self.expected("version", "a number", item))?, format)?;
        }
        Ok(document)
    }

    /// The error for a parser's complaint.
    pub fn not_toml(self, cause: &str, span: TomlSpan) -> Error {
        let fault = self.fault(format!("this is not valid TOML: {}", cause.trim()), span);
        let line = fault.line.and_then(|line| self.text.lines().nth(line - 1)).unwrap_or_default();
        Error { hint: syntax_hint(line).map(str::to_owned), ..fault }
    }

    pub fn check_format(self, version: i64, format: i64) -> Result<()> {
        check_format(version, format, self.code).map_err(|error| error.in_file(self.name))
    }

    pub fn line(self, span: TomlSpan) -> Option<usize> {
        span.map(|span| text::line_at(self.text, span.start))
    }

    /// An error at the bytes `span` of the text.
    pub fn fault(self, message: impl Into<String>, span: TomlSpan) -> Error {
        self.place(Error::new(self.code, message), span)
    }

    /// `error`, as an error of this file.
    pub fn place(self, error: Error, span: TomlSpan) -> Error {
        Error { line: self.line(span), ..error.recode(self.code).in_file(self.name) }
    }

    pub fn expected(self, key: &str, kind: &str, found: &Item) -> Error {
        self.fault(format!("`{key}` must be {kind}, and its type is {}", found.type_name()), found.span())
    }

    /// A mistyped key that was passed over would quietly change what the file means.
    pub fn known_keys(self, table: &dyn TableLike, known: &[&str]) -> Result<()> {
        let Some((key, _)) = table.iter().find(|(key, _)| !known.contains(key)) else {
            return Ok(());
        };
        let hint = did_you_mean(key, known.iter().copied());
        let dotted = if table.is_dotted() { "; a name with a `.` in it needs quotes" } else { "" };
        let hint = hint.unwrap_or_else(|| format!("the keys here are {}{dotted}", known.join(", ")));
        let span = table.key(key).and_then(toml_edit::Key::span);
        Err(self.fault(format!("the key `{key}` is not known"), span).hint(hint))
    }

    /// Each `[[key]]` table with its place, in whichever of TOML's ways they are written.
    pub fn tables<'i>(self, key: &str, item: Option<&'i Item>) -> Result<Vec<(&'i dyn TableLike, TomlSpan)>> {
        let Some(item) = item else { return Ok(Vec::new()) };
        let tables = match item {
            Item::ArrayOfTables(tables) => Some(tables.iter().map(|table| (table as _, table.span())).collect()),
            Item::Value(toml_edit::Value::Array(list)) => {
                list.iter().map(|one| Some((one.as_inline_table()? as _, one.span()))).collect()
            }
            one => one.as_table_like().map(|table| vec![(table, one.span())]),
        };
        tables.ok_or_else(|| self.expected(key, &format!("a list of `[[{key}]]` tables"), item))
    }

    pub fn text<T>(self, key: &str, item: &Item, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
        let text = item.as_str().ok_or_else(|| self.expected(key, "text in quotes", item))?;
        parse(text).map_err(|error| self.place(error, item.span()))
    }

    pub fn flag(self, key: &str, item: &Item) -> Result<bool> {
        item.as_bool().ok_or_else(|| self.expected(key, "true or false", item))
    }

    /// One text, or a list of them.
    pub fn texts<T>(self, key: &str, item: &Item, parse: impl Fn(&str) -> Result<T>) -> Result<Vec<T>> {
        let Some(list) = item.as_array() else { return Ok(vec![self.text(key, item, parse)?]) };
        let one = |value: &toml_edit::Value| {
            let text = value.as_str().ok_or_else(|| self.expected(key, "a list of texts in quotes", item))?;
            parse(text).map_err(|error| self.place(error, value.span()))
        };
        list.iter().map(one).collect()
    }
}

/// Advice for the mistakes that make a line of TOML unreadable.
fn syntax_hint(line: &str) -> Option<&'static str> {
    let (key, value) = line.split_once('=').unwrap_or((line, ""));
    if line.contains(['“', '”', '‘', '’', '„']) {
        Some("use straight quotes (\") in place of curly ones")
    } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        Some("the line holds a special space, such as a no-break space; type a plain one")
    } else if line.starts_with("```") {
        Some("remove the Markdown fence around the file")
    } else if value.contains('\\') {
        Some("write paths with `/`")
    } else if !key.is_ascii() && !key.contains('"') {
        Some("put a name with letters outside ASCII in quotes")
    } else if value.is_empty() && key.contains(':') {
        Some("write `key = \"value\"`, with `=` in place of `:`")
    } else if !value.trim().is_empty() && !value.contains(['"', '\'']) {
        Some("put text in quotes; `true` and `false` are lower-case")
    } else {
        None
    }
}
