//! Our one entry in a file of a host's settings: how it is found, read, written and taken out.

use serde_json::Value;
use skillhold_model::Result;
use skillhold_store::Item;

use super::document::{Document, PathStep, Syntax, at};
use super::{SERVER, TOKEN_VARIABLE, WORKSPACE, is_only_our_hook, is_remote, runs_our_hook};
use crate::text_file::TextFile;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Slot {
    /// The entry `skillhold` in the table with this name.
    Server(Syntax, &'static str),
    /// A hook in one of the groups that a JSON file lists for this event.
    GroupedHook(&'static str),
    /// A hook for this event in the list `hooks` of a TOML file.
    ListedHook(&'static str),
    /// A file of our own. Its entry is its text.
    WholeFile,
}

/// Who wrote what is in a slot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SlotOwner {
    Skillhold,
    /// It starts Skillhold, in a way of the user's own.
    User,
    /// It only has our name.
    Stranger,
}

impl Slot {
    /// Whatever is in the slot, be it ours or not.
    pub(crate) fn get(self, file: &TextFile) -> Result<Option<Value>> {
        let Some(syntax) = self.syntax() else {
            return Ok((!file.item.is_absent()).then(|| file.text().into()));
        };
        let value = Document::parse(file, syntax)?.value;
        Ok(at(&value, &self.path(&value)).cloned())
    }

    pub(crate) fn author(self, entry: &Value) -> SlotOwner {
        match self {
            Self::Server(..) if is_remote(entry) => author_of_url(entry),
            Self::Server(..) => author_of_command(entry),
            // A hook is found by what it runs, so no stranger's is ever in the slot.
            Self::GroupedHook(_) | Self::ListedHook(_) => match entry.get("command").and_then(Value::as_str) {
                Some(command) if is_only_our_hook(command) => SlotOwner::Skillhold,
                _ => SlotOwner::User,
            },
            Self::WholeFile => author_of_file(entry.as_str().unwrap_or_default()),
        }
    }

    /// `file` with `entry` in the slot. A file that is left with nothing in it goes.
    pub(crate) fn set(self, file: &TextFile, entry: Option<&Value>) -> Result<TextFile> {
        let Some(syntax) = self.syntax() else {
            return file.changed(entry.and_then(Value::as_str).map_or(Item::Absent, |text| file.with_text(text)));
        };
        let mut document = Document::parse(file, syntax)?;
        let path = self.path(&document.value);
        match (at(&document.value, &path).cloned(), entry) {
            (old, new) if old.as_ref() == new => return Ok(file.clone()),
            (Some(old), Some(new)) if is_remote(&old) != is_remote(new) => document.set(&path, new)?,
            // Key by key, so that the comments on the others stay.
            (Some(Value::Object(old)), Some(Value::Object(new))) => {
                let inner = |key| [&path[..], &[PathStep::Key(key)]].concat();
                new.iter().try_for_each(|(key, value)| document.set(&inner(key), value))?;
                old.keys().filter(|key| !new.contains_key(*key)).try_for_each(|key| document.remove(&inner(key)))?;
            }
            (_, Some(new)) => document.set(&path, new)?,
            (_, None) => document.remove(self.with_its_group(&path, &document.value))?,
        }
        document.finish()
    }

    /// `path`, or that of its group if that has no other hook: hosts refuse a group with none.
    fn with_its_group<'p>(self, path: &'p [PathStep<'static>], root: &Value) -> &'p [PathStep<'static>] {
        match (self, path) {
            (Self::GroupedHook(_), [group @ .., hooks, _]) => {
                let hooks = at(root, &[group, &[*hooks]].concat()).and_then(Value::as_array);
                if hooks.is_some_and(|hooks| hooks.len() == 1) { group } else { path }
            }
            _ => path,
        }
    }

    fn syntax(self) -> Option<Syntax> {
        match self {
            Self::Server(syntax, _) => Some(syntax),
            Self::GroupedHook(_) => Some(Syntax::Json),
            Self::ListedHook(_) => Some(Syntax::Toml),
            Self::WholeFile => None,
        }
    }

    /// Where our entry is in `root`, or where it would go.
    fn path(self, root: &Value) -> Vec<PathStep<'static>> {
        let list = |path: &[PathStep<'_>]| at(root, path).and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let is_ours = |hook: &Value| hook.get("command").and_then(Value::as_str).is_some_and(runs_our_hook);
        let hooks = PathStep::Key("hooks");
        match self {
            Self::Server(_, table) => vec![PathStep::Key(table), PathStep::Key(SERVER)],
            Self::GroupedHook(event) => {
                let groups = list(&[hooks, PathStep::Key(event)]).len();
                let event = PathStep::Key(event);
                let in_group = |group| {
                    Some((group, list(&[hooks, event, PathStep::Index(group), hooks]).iter().position(is_ours)?))
                };
                let (group, hook) = (0..groups).find_map(in_group).unwrap_or((groups, 0));
                vec![hooks, event, PathStep::Index(group), hooks, PathStep::Index(hook)]
            }
            Self::ListedHook(event) => {
                let is_its = |hook: &Value| is_ours(hook) && hook.get("event").is_some_and(|own| own == event);
                let all = list(&[hooks]);
                vec![hooks, PathStep::Index(all.iter().position(is_its).unwrap_or(all.len()))]
            }
            Self::WholeFile => Vec::new(),
        }
    }
}

fn author_of_url(server: &Value) -> SlotOwner {
    match server.to_string() {
        text if text.contains(TOKEN_VARIABLE) => SlotOwner::Skillhold,
        text if text.contains("/mcp") => SlotOwner::User,
        _ => SlotOwner::Stranger,
    }
}

fn author_of_command(server: &Value) -> SlotOwner {
    let values = ["command", "args"].into_iter().filter_map(|key| server.get(key));
    let words = values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    let words: Vec<&str> = words.filter_map(Value::as_str).collect();
    match words[..] {
        [program, "serve"] | [program, "serve", "-C", WORKSPACE] if program.contains(SERVER) => SlotOwner::Skillhold,
        _ if words.contains(&"serve") => SlotOwner::User,
        _ => SlotOwner::Stranger,
    }
}

/// The file is OpenCode's plugin, or Copilot's list of hooks.
fn author_of_file(text: &str) -> SlotOwner {
    let file: Value = serde_json::from_str(text).unwrap_or_default();
    let events = file.get("hooks").and_then(Value::as_object).filter(|events| !events.is_empty());
    let has_only_ours = |list: &Value| {
        list.get(1).is_none() && list.pointer("/0/bash").and_then(Value::as_str).is_some_and(is_only_our_hook)
    };
    match events {
        _ if text.starts_with("// Written by skillhold") => SlotOwner::Skillhold,
        Some(events) if events.values().all(has_only_ours) => SlotOwner::Skillhold,
        Some(events) if events.contains_key("userPromptSubmitted") && runs_our_hook(text) => SlotOwner::User,
        _ => SlotOwner::Stranger,
    }
}
