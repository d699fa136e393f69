//! `skillhold.toml`: what the project wants. People write it too, so it is read with care for
//! their mistakes and edited with care for their comments.

mod edit;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use skillhold_model::text::some_of;
use skillhold_model::toml::{TomlReader, TomlSpan};
use skillhold_model::{Result, SkillName};
use toml_edit::Item;

pub(crate) use self::edit::Editor;
use crate::text_file::{FORMAT, TextFile};
use crate::{Host, Hosts, Lock, MANIFEST, Selector, SkillRegistry, SkillRequest, Source};

const TOP_KEYS: [&str; 5] = ["version", "hosts", "min_age_days", "registries", "skills"];
const SKILL_KEYS: [&str; 11] =
    ["source", "skill", "plugin", "hosts", "copy", "routed", "enabled", "deps", "live", "groups", "folders"];

#[derive(Debug, Clone, Default)]
pub struct Manifest {
    /// The hosts of every skill that names none.
    pub hosts: Hosts,
    /// How old a commit must be before `update` takes it.
    pub min_age_days: u16,
    /// Where `discover` looks, besides the public registries.
    pub registries: Vec<SkillRegistry>,
    /// A request with no hosts leaves the choice to the lock, or else to detection.
    pub skills: BTreeMap<SkillName, SkillRequest>,
}

impl Manifest {
    pub(crate) fn parse(file: &TextFile) -> Result<Self> {
        let reader = file.reader();
        let document = reader.document(FORMAT)?;
        reader.known_keys(document.as_table(), &TOP_KEYS)?;
        let hosts = document.get("hosts").map(|hosts| read_hosts(reader, hosts)).transpose()?;
        let days = |item: &Item| {
            let days = item.as_integer().and_then(|days| u16::try_from(days).ok());
            days.ok_or_else(|| reader.expected("min_age_days", "a whole number of days, such as 7", item))
        };
        let min_age_days = document.get("min_age_days").map_or(Ok(0), days)?;
        let registries = document.get("registries").map(|item| reader.texts("registries", item, str::parse));
        let registries = registries.transpose()?.unwrap_or_default();
        let mut manifest = Self { hosts: hosts.unwrap_or_default(), min_age_days, registries, skills: BTreeMap::new() };

        let Some(skills) = document.get("skills") else { return Ok(manifest) };
        let table = skills.as_table_like().ok_or_else(|| {
            reader.expected("skills", "a table", skills).hint("write `[skills]`, then `NAME = \"SOURCE\"` lines")
        })?;
        for (key, entry) in table.iter() {
            let span = || table.key(key).and_then(toml_edit::Key::span);
            if (matches!(key, "hosts" | "registries") && entry.is_array())
                || (key == "min_age_days" && entry.is_integer())
            {
                let error = file.fault(format!("`{key}` stands under `[skills]`, where it would be a skill"), span());
                return Err(error.hint("move it above the `[skills]` line"));
            }
            let name = SkillName::from_words(key).map_err(|error| reader.place(error, span()))?;
            let request = read_request(reader, &name, entry, &manifest.hosts, span())?;
            if manifest.skills.insert(name.clone(), request).is_some() {
                let message = format!("`{key}` and an earlier entry collide: both mean the skill `{name}`");
                return Err(file.fault(message, span()).hint("names that differ only by letter case are one"));
            }
        }
        Ok(manifest)
    }

    /// A secret that a person has written here is not in the lock, and fetching what is locked needs it too.
    pub(crate) fn lend_private_urls(&self, lock: &mut Lock) {
        for (name, request) in self.with_secrets() {
            if let Some(locked) = lock.get_mut(name).filter(|locked| locked.request.source == request.source) {
                locked.request.source.private_url = request.source.private_url.clone();
            }
        }
    }

    /// Says so if a URL in the file seems to hold a secret.
    pub(crate) fn secret_warning(&self) -> Option<String> {
        let (_, first) = self.with_secrets().next()?;
        let names = some_of(self.with_secrets().map(|(name, _)| name), 3);
        let advice = first.source.advice_on_secret();
        Some(format!("{MANIFEST} seems to hold a secret in the URL of {names}; take it out, and {advice}"))
    }

    fn with_secrets(&self) -> impl Iterator<Item = (&SkillName, &SkillRequest)> {
        self.skills.iter().filter(|(_, request)| request.source.private_url.is_set())
    }
}

fn read_hosts(reader: TomlReader<'_>, item: &Item) -> Result<Hosts> {
    let lists =
        reader.texts("hosts", item, |text| text.split(',').map(str::parse::<Host>).collect::<Result<Hosts>>())?;
    Ok(lists.into_iter().flatten().collect())
}

fn read_request(
    reader: TomlReader<'_>,
    name: &SkillName,
    entry: &Item,
    hosts: &Hosts,
    span: TomlSpan,
) -> Result<SkillRequest> {
    let table = entry.as_table_like();
    table.map_or(Ok(()), |table| reader.known_keys(table, &SKILL_KEYS))?;
    let field = |key| table.and_then(|table| table.get(key));
    let flag = |key, default| field(key).map_or(Ok(default), |item| reader.flag(key, item));
    let source = if table.is_some() { field("source") } else { Some(entry) };
    let source = source.ok_or_else(|| reader.fault(format!("the skill `{name}` has no `source`"), span.clone()))?;
    let (source, named) = reader.text("source", source, |text| {
        let (source, named) = Source::parse(text)?;
        source.require_owner()?;
        Ok((source, named.as_deref().map(str::parse::<Selector>).transpose()?))
    })?;
    let skill = field("skill").map(|item| reader.text("skill", item, str::parse)).transpose()?;
    let plugin = field("plugin").map(|item| reader.text("plugin", item, SkillName::from_words)).transpose()?;
    if plugin.is_some() && (skill.is_some() || named.is_some()) {
        return Err(reader
            .fault(format!("`{name}` names both a skill and a plugin"), span)
            .hint("keep one of the two"));
    }
    Ok(SkillRequest {
        source,
        skill: plugin.map(Selector::Plugin).or(skill).or(named).unwrap_or_else(|| Selector::Name(name.clone())),
        hosts: field("hosts").map_or_else(|| Ok(hosts.clone()), |item| read_hosts(reader, item))?,
        copy: flag("copy", false)?,
        routed: flag("routed", false)?,
        enabled: flag("enabled", true)?,
        deps: flag("deps", true)?,
        is_personal: false,
        groups: field("groups")
            .map(|item| reader.texts("groups", item, SkillName::from_words))
            .transpose()?
            .into_iter()
            .flatten()
            .collect(),
        folders: field("folders")
            .map_or(Ok(Vec::new()), |item| reader.texts("folders", item, |text| Ok(text.to_owned())))?,
        live: flag("live", false)?,
        is_dependency: false,
    })
}
