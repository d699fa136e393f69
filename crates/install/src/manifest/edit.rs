//! Changes entries of a manifest, and leaves every comment and all other lines as they are.

use std::collections::{BTreeMap, BTreeSet};

use skillhold_model::{Result, SkillName};
use toml_edit::{Decor, InlineTable, Item, RawString, Table, TableLike, Value};

use super::Manifest;
use crate::text_file::{FORMAT, TextFile};
use crate::{Hosts, SkillRequest};

#[derive(Debug)]
pub(crate) struct Editor<'a> {
    before: &'a Manifest,
    changes: BTreeMap<&'a SkillName, Option<&'a SkillRequest>>,
}

impl<'a> Editor<'a> {
    pub(crate) fn new(before: &'a Manifest) -> Self {
        Self { before, changes: BTreeMap::new() }
    }

    /// Sets the entry of `name`, or with `None` removes it.
    pub(crate) fn set(&mut self, name: &'a SkillName, request: Option<&'a SkillRequest>) {
        let request = request.filter(|request| !request.is_dependency);
        if self.before.skills.get(name).map(SkillRequest::for_team) != request.map(SkillRequest::for_team) {
            self.changes.insert(name, request);
        }
    }

    /// The new text of `file`, or `None` if nothing changes.
    pub(crate) fn finish(self, file: &TextFile) -> Result<Option<String>> {
        if self.changes.is_empty() {
            return Ok(None);
        }
        let mut text = file.text().to_owned();
        if text.trim().is_empty() {
            text = format!("version = {FORMAT}\n");
        }
        let mut hosts = &self.before.hosts;
        let first = self.changes.values().flatten().next();
        // The first skills of a project set its hosts.
        let is_fresh = hosts.is_empty() && self.before.skills.is_empty();
        let mut document = file.editable_toml(&text)?;
        if let Some(first) = first.filter(|_| is_fresh) {
            hosts = &first.hosts;
            // Comments that nothing follows would otherwise end up below what is added.
            let heading = if document.is_empty() { text.clone() } else { String::new() };
            put(document.as_table_mut(), "hosts", Some(host_list(hosts)));
            if let Some(mut key) = document.key_mut("hosts").filter(|_| !heading.is_empty()) {
                key.leaf_decor_mut().set_prefix(format!("{}\n", heading.trim_end()));
                document.set_trailing("");
            }
        }
        let skills = document.entry("skills").or_insert_with(|| Item::Table(Table::new()));
        let Some(skills) = skills.as_table_like_mut() else { return Ok(None) };
        let orphaned = self.apply(skills, hosts);
        let trailing = format!("{orphaned}{}", document.trailing().as_str().unwrap_or_default());
        document.set_trailing(trailing);
        Ok(Some(document.to_string()))
    }

    /// Returns the comments that no entry is left to carry.
    fn apply(&self, skills: &mut dyn TableLike, hosts: &Hosts) -> String {
        let keys: Vec<String> = skills.iter().map(|(key, _)| key.to_owned()).collect();
        let mut new: BTreeSet<&SkillName> = self.changes.keys().copied().collect();
        let mut orphaned = String::new();
        for key in &keys {
            let name = SkillName::from_words(key).ok();
            let change = name.as_ref().and_then(|name| self.changes.get_key_value(name));
            if let Some((name, _)) = change {
                new.remove(name);
            }
            match change {
                Some((_, None)) => {
                    // The comment above an entry often heads a whole group.
                    with_decor(skills, key, |decor| orphaned += comments(decor));
                    skills.remove(key);
                    continue;
                }
                Some((name, Some(request))) => {
                    if let Some((entry, before)) = skills.get_mut(key).zip(self.before.skills.get(*name)) {
                        revise(entry, name, before, request, hosts);
                    }
                }
                None => {}
            }
            if !orphaned.is_empty() {
                with_decor(skills, key, |decor| {
                    let own = decor.prefix().and_then(RawString::as_str).unwrap_or_default();
                    decor.set_prefix(std::mem::take(&mut orphaned) + own);
                });
            }
        }
        let has_comments =
            keys.iter().any(|key| skills.key(key).is_some_and(|key| !comments(key.leaf_decor()).is_empty()));
        for (name, request) in new.iter().filter_map(|name| Some((name, (*self.changes.get(name)?)?))) {
            let mut table = InlineTable::new();
            fields(name, request, hosts).into_iter().for_each(|(key, value)| put(&mut table, key, value));
            skills.insert(name.as_str(), Item::Value(shortest(table)));
        }
        // Sorted entries merge well in git, but an order or a grouping of the user's own stays.
        if keys.is_sorted() && !has_comments {
            skills.sort_values();
        }
        orphaned
    }
}

fn host_list(hosts: &Hosts) -> Value {
    hosts.iter().map(|host| host.id()).collect()
}

/// Each key of an entry, with `None` where the default says it.
fn fields(name: &SkillName, request: &SkillRequest, hosts: &Hosts) -> [(&'static str, Option<Value>); 11] {
    [
        ("source", Some(request.source.to_string().into())),
        ("skill", request.selector_for(name).map(|skill| skill.to_string().into())),
        ("plugin", request.plugin().map(|plugin| plugin.as_str().into())),
        ("hosts", (request.hosts != *hosts).then(|| host_list(&request.hosts))),
        ("folders", (!request.folders.is_empty()).then(|| request.folders.iter().collect())),
        ("copy", request.copy.then(|| true.into())),
        ("routed", request.routed.then(|| true.into())),
        ("enabled", (!request.is_enabled_for_team()).then(|| false.into())),
        ("deps", (!request.deps).then(|| false.into())),
        ("live", request.live.then(|| true.into())),
        ("groups", (!request.groups.is_empty()).then(|| request.groups.iter().map(SkillName::as_str).collect())),
    ]
}

/// Rewrites the keys of `entry` whose meaning changes.
fn revise(entry: &mut Item, name: &SkillName, before: &SkillRequest, after: &SkillRequest, hosts: &Hosts) {
    let decor = entry.as_value().map(|value| value.decor().clone());
    if let Some(source) = entry.as_str() {
        *entry = Item::Value(InlineTable::from_iter([("source", source)]).into());
    }
    let Some(table) = entry.as_table_like_mut() else { return };
    let spelt = |value: &Option<Value>| value.as_ref().map(Value::to_string);
    for ((key, old), (_, new)) in fields(name, before, hosts).iter().zip(fields(name, after, hosts)) {
        // `SOURCE@skill` holds both, so they change together.
        let content_changed = matches!(*key, "source" | "skill") && !before.same_content(after);
        if content_changed || spelt(old) != spelt(&new) {
            put(table, key, new);
        }
    }
    if let (Some(table), Some(decor)) = (entry.as_inline_table(), decor) {
        let mut value = shortest(table.clone());
        *value.decor_mut() = decor;
        *entry = Item::Value(value);
    }
}

/// An entry with nothing but a source is written as that source.
fn shortest(mut table: InlineTable) -> Value {
    if table.to_string().contains('\n') {
        return table.into();
    }
    table.fmt();
    let lone = table.get("source").and_then(Value::as_str).filter(|_| table.len() == 1);
    lone.map(Value::from).unwrap_or_else(|| table.into())
}

/// Sets or removes `key`, and keeps the comments on its line.
fn put(table: &mut dyn TableLike, key: &str, value: Option<Value>) {
    match (table.get_mut(key).and_then(Item::as_value_mut), value) {
        (Some(old), Some(mut new)) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        (None, Some(new)) => drop(table.insert(key, Item::Value(new))),
        // A commented key stays, with the value that its absence would mean.
        (Some(old), None) if old.is_bool() && old.to_string().contains('#') => {
            put(table, key, Some(matches!(key, "enabled" | "deps").into()));
        }
        (_, None) => drop(table.remove(key)),
    }
}

/// Runs `change` on the text around the line that starts the entry `key`.
fn with_decor(skills: &mut dyn TableLike, key: &str, change: impl FnOnce(&mut Decor)) {
    match skills.get_key_value_mut(key) {
        Some((_, Item::Table(table))) => change(table.decor_mut()),
        Some((mut key, _)) => change(key.leaf_decor_mut()),
        None => {}
    }
}

fn comments(decor: &Decor) -> &str {
    decor.prefix().and_then(RawString::as_str).filter(|text| text.contains('#')).unwrap_or_default()
}
