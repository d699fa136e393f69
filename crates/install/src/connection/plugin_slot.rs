//! One entry that a plugin has in a file of a host's settings.

use serde_json::Value;
use skillhold_model::{Result, SkillName};

use super::document::{Document, PathStep, Syntax, at};
use crate::text_file::TextFile;

/// Claude Code's list of the servers of `.mcp.json` that it does not start.
pub(crate) const DISABLED_SERVERS: &str = "disabledMcpjsonServers";

/// What the command of each hook of the plugin `name` has, by which it is found among the user's own.
pub(crate) fn hook_mark(name: &SkillName) -> String {
    format!("SKILLHOLD_PLUGIN={name} ")
}

#[derive(Debug, Clone)]
pub(crate) struct PluginSlot {
    syntax: Syntax,
    /// The way to the entry, or to the list that it has items in.
    keys: Vec<String>,
    items: Option<Items>,
}

/// Which items of a list are the plugin's.
#[derive(Debug, Clone)]
enum Items {
    Marked(String),
    Equal(String),
}

impl PluginSlot {
    /// The slot of the plugin `name` at `keys` in the file `path`. With no keys, it has the whole file and no slot.
    pub(crate) fn new(name: &SkillName, path: &str, keys: &[String]) -> Option<Self> {
        let (keys, items) = match keys {
            [] => return None,
            [first, _] if first == "hooks" => (keys.to_vec(), Some(Items::Marked(hook_mark(name)))),
            [first, server] if first == DISABLED_SERVERS => (vec![first.clone()], Some(Items::Equal(server.clone()))),
            _ => (keys.to_vec(), None),
        };
        Some(Self { items, ..Self::at(path, &keys) })
    }

    /// The entry at `keys` in the file `path`.
    pub(crate) fn at(path: &str, keys: &[String]) -> Self {
        let syntax = if path.ends_with(".toml") { Syntax::Toml } else { Syntax::Json };
        Self { syntax, keys: keys.to_vec(), items: None }
    }

    fn path(&self, index: Option<usize>) -> Vec<PathStep<'_>> {
        self.keys.iter().map(|key| PathStep::Key(key)).chain(index.map(PathStep::Index)).collect()
    }

    fn list<'v>(&self, root: &'v Value) -> &'v [Value] {
        at(root, &self.path(None)).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// The entry, or the list of the plugin's items.
    pub(crate) fn get(&self, file: &TextFile) -> Result<Option<Value>> {
        let root = Document::parse(file, self.syntax)?.value;
        let Some(items) = &self.items else { return Ok(at(&root, &self.path(None)).cloned()) };
        let own = Vec::from_iter(self.list(&root).iter().filter(|item| items.has(item)).cloned());
        Ok((!own.is_empty()).then_some(Value::Array(own)))
    }

    pub(crate) fn set(&self, file: &TextFile, entry: Option<&Value>) -> Result<TextFile> {
        if self.get(file)?.as_ref() == entry {
            return Ok(file.clone());
        }
        let mut document = Document::parse(file, self.syntax)?;
        match (&self.items, entry) {
            (None, Some(entry)) => document.set(&self.path(None), entry)?,
            (None, None) => document.remove(&self.path(None))?,
            (Some(items), _) => {
                while let Some(index) = self.list(&document.value).iter().position(|item| items.has(item)) {
                    document.remove(&self.path(Some(index)))?;
                }
                for item in entry.and_then(Value::as_array).into_iter().flatten() {
                    document.set(&self.path(Some(self.list(&document.value).len())), item)?;
                }
            }
        }
        document.finish()
    }
}

impl Items {
    fn has(&self, item: &Value) -> bool {
        match self {
            Self::Marked(mark) => item.to_string().contains(mark),
            Self::Equal(text) => item == text,
        }
    }
}
