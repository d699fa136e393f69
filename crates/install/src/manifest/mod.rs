//! `skillhold.toml`: what the project wants. People write it too, so it is read with care for
//! their mistakes and edited with care for their comments.

mod edit;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

use skillhold_model::{Code, Error, Result, SkillName, did_you_mean};
use toml_edit::{Document, Item, TableLike};

pub(crate) use self::edit::Editor;
use crate::text_file::TextFile;
use crate::{Host, Hosts, Request, Selector, Source};

const TOP_KEYS: [&str; 3] = ["version", "hosts", "skills"];
const SKILL_KEYS: [&str; 6] = ["source", "skill", "hosts", "copy", "routed", "enabled"];

#[derive(Debug, Clone, Default)]
pub struct Manifest {
    /// The hosts of every skill that names none.
    pub hosts: Hosts,
    /// A request with no hosts leaves the choice to the lock, or else to detection.
    pub skills: BTreeMap<SkillName, Request>,
}

impl Manifest {
    pub(crate) fn parse(file: &TextFile) -> Result<Self> {
        let document = Document::parse(file.text.as_str()).map_err(|error| {
            let fault = file.fault(format!("this is not valid TOML: {}", error.message().trim()), error.span());
            let line = fault.line.and_then(|line| file.text.lines().nth(line - 1)).unwrap_or_default();
            Error { hint: syntax_hint(line).map(str::to_owned), ..fault }
        })?;
        let reader = Reader(file);
        if let Some(version) = document.get("version") {
            file.check_format(version.as_integer().ok_or_else(|| reader.expected("version", "a number", version))?)?;
        }
        reader.known_keys(document.as_table(), &TOP_KEYS)?;
        let hosts = document.get("hosts").map(|hosts| reader.hosts(hosts)).transpose()?;
        let mut manifest = Self { hosts: hosts.unwrap_or_default(), skills: BTreeMap::new() };

        let Some(skills) = document.get("skills") else { return Ok(manifest) };
        let table = skills.as_table_like().ok_or_else(|| {
            reader.expected("skills", "a table", skills).hint("write `[skills]`, then `NAME = \"SOURCE\"` lines")
        })?;
        for (key, entry) in table.iter() {
            let span = || table.key(key).and_then(toml_edit::Key::span);
            if key == "hosts" && entry.is_array() {
                let error = file.fault("`hosts` stands under `[skills]`, where it would be a skill", span());
                return Err(error.hint("move it above the `[skills]` line"));
            }
            let name = SkillName::from_words(key).map_err(|error| file.place(error, span()))?;
            let request = reader.request(&name, entry, &manifest.hosts, span())?;
            if manifest.skills.insert(name.clone(), request).is_some() {
                let message = format!("`{key}` and an earlier entry collide: both mean the skill `{name}`");
                return Err(file.fault(message, span()).hint("names that differ only by letter case are one"));
            }
        }
        Ok(manifest)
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

struct Reader<'a>(&'a TextFile);

impl Reader<'_> {
    fn expected(&self, key: &str, kind: &str, found: &Item) -> Error {
        self.0.fault(format!("`{key}` must be {kind}, and its type is {}", found.type_name()), found.span())
    }

    /// A mistyped key that was passed over would quietly change what gets installed.
    fn known_keys(&self, table: &dyn TableLike, known: &[&str]) -> Result<()> {
        let Some((key, _)) = table.iter().find(|(key, _)| !known.contains(key)) else {
            return Ok(());
        };
        let hint = did_you_mean(key, known.iter().copied());
        let dotted = if table.is_dotted() { "; a name with a `.` in it needs quotes" } else { "" };
        let hint = hint.unwrap_or_else(|| format!("the keys here are {}{dotted}", known.join(", ")));
        let span = table.key(key).and_then(toml_edit::Key::span);
        Err(self.0.fault(format!("the key `{key}` is not known"), span).hint(hint))
    }

    fn text<T>(&self, key: &str, item: &Item, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
        let text = item.as_str().ok_or_else(|| self.expected(key, "text in quotes", item))?;
        parse(text).map_err(|error| self.0.place(error, item.span()))
    }

    fn hosts(&self, item: &Item) -> Result<Hosts> {
        let Some(list) = item.as_array() else {
            return self.text("hosts", item, |text| text.split(',').map(str::parse::<Host>).collect());
        };
        let host = |value: &toml_edit::Value| {
            let typed = value.as_str().ok_or_else(|| Error::new(Code::Usage, "a host must be text in quotes"));
            typed.and_then(str::parse).map_err(|error| self.0.place(error, value.span()))
        };
        list.iter().map(host).collect()
    }

    fn request(&self, name: &SkillName, entry: &Item, hosts: &Hosts, span: Option<Range<usize>>) -> Result<Request> {
        let table = entry.as_table_like();
        table.map_or(Ok(()), |table| self.known_keys(table, &SKILL_KEYS))?;
        let field = |key| table.and_then(|table| table.get(key));
        let flag = |key, default| match field(key) {
            Some(item) => item.as_bool().ok_or_else(|| self.expected(key, "true or false", item)),
            None => Ok(default),
        };
        let source = if table.is_some() { field("source") } else { Some(entry) };
        let source = source.ok_or_else(|| self.0.fault(format!("the skill `{name}` has no `source`"), span))?;
        let (source, named) = self.text("source", source, |text| {
            let (source, named) = Source::parse(text)?;
            Ok((source, named.as_deref().map(str::parse::<Selector>).transpose()?))
        })?;
        let skill = field("skill").map(|item| self.text("skill", item, str::parse)).transpose()?;
        Ok(Request {
            source,
            skill: skill.or(named).unwrap_or_else(|| Selector::Name(name.clone())),
            hosts: field("hosts").map_or_else(|| Ok(hosts.clone()), |item| self.hosts(item))?,
            copy: flag("copy", false)?,
            routed: flag("routed", false)?,
            enabled: flag("enabled", true)?,
        })
    }
}
