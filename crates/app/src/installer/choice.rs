//! What a source offers, and which of its skills and plugins the user means.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use skillhold_install::{Candidate, Catalog, DuplicateSkill, PartKind, PluginOffer, Problem, Selector};
use skillhold_model::text::{count, some_of};
use skillhold_model::{ErrorClass, Result, SkillName};

use crate::context::{Context, OfferedSkill};
use crate::sources::read_offers;

/// More plugins than this come after the skills in the picker.
const MOST_PLUGINS_FIRST: usize = 3;
const MOST_NAMED: usize = 5;

/// What a source has. Every `SKILL.md` in it is among its skills, its copies or its problems.
#[derive(Debug, Serialize)]
pub struct SourceListing {
    pub skills: Vec<OfferedSkill>,
    pub plugins: Vec<OfferedPlugin>,
    pub copies: Vec<DuplicateSkill>,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize)]
pub struct OfferedPlugin {
    pub name: SkillName,
    pub description: String,
    /// Its folder, or where its entry leads.
    pub source: String,
    /// What it has besides skills, unless it is elsewhere.
    pub parts: Vec<PartKind>,
}

impl SourceListing {
    pub fn trouble(&self) -> Option<ErrorClass> {
        let class = if self.skills.is_empty() { ErrorClass::BadInput } else { ErrorClass::Finding };
        (!self.problems.is_empty()).then_some(class)
    }
}

/// What `source` has, or those of its skills that `skills` names.
pub fn list_source(cx: &Context<'_>, source: &str, skills: &[String]) -> Result<SourceListing> {
    let (catalog, selectors) = read_offers(cx, &cx.open_to_read()?, source, skills)?;
    let plugins = if selectors.is_empty() { catalog.plugins() } else { Vec::new() };
    if plugins.is_empty() {
        catalog.require_skills()?;
    }
    catalog.unread_manifests.iter().for_each(|cause| cx.ui.notice(cause));
    let offer = |plugin: &PluginOffer| OfferedPlugin {
        name: plugin.name.clone(),
        description: plugin.description.clone(),
        source: plugin.shown_place(),
        parts: catalog.parts_besides(plugin),
    };
    let choice = Choice::of(&catalog, &selectors);
    let plugins = plugins.into_iter().map(offer).collect();
    Ok(SourceListing { skills: choice.offered(), plugins, copies: choice.copies, problems: choice.problems })
}

/// What was asked for, and what is wrong with the skills that cannot be had.
#[derive(Default)]
pub(super) struct Choice<'a> {
    pub skills: Vec<&'a Candidate>,
    pub plugins: Vec<SkillName>,
    pub copies: Vec<DuplicateSkill>,
    pub problems: Vec<Problem>,
    /// What the user should know of what was not chosen.
    pub notes: Vec<String>,
}

impl<'a> Choice<'a> {
    pub(super) fn of(catalog: &'a Arc<Catalog>, selectors: &[Selector]) -> Self {
        if selectors.is_empty() {
            let problems = catalog.problems.clone();
            return Self {
                skills: catalog.skills().collect(),
                copies: catalog.copies.clone(),
                problems,
                ..Self::default()
            };
        }
        let mut skills = BTreeMap::new();
        let mut problems = Vec::new();
        for selector in selectors {
            match catalog.find_typed(selector) {
                Ok(skill) => drop(skills.insert(&skill.path, skill)),
                Err(error) => problems.push(Problem { name: selector.name().cloned(), ..Problem::of(error) }),
            }
        }
        Self { skills: skills.into_values().collect(), problems, ..Self::default() }
    }

    /// All that the publisher means for others.
    pub(super) fn published(catalog: &'a Arc<Catalog>) -> Self {
        let mut choice = Self::of(catalog, &[]);
        choice.notes = catalog.pass_over_unpublished(&mut choice.skills);
        let is_of_fixtures = |problem: &Problem| problem.paths.iter().all(|path| catalog.is_fixture(path));
        choice.problems.retain(|problem| choice.skills.is_empty() || !is_of_fixtures(problem));
        choice
    }

    fn offered(&self) -> Vec<OfferedSkill> {
        let offer = |skill: &&Candidate| OfferedSkill {
            name: skill.name.clone(),
            description: skill.description.clone(),
            path: skill.path.clone(),
        };
        self.skills.iter().map(offer).collect()
    }

    /// What a person picks of this and of `plugins`.
    pub(super) fn pick(self, cx: &Context<'_>, catalog: &Catalog, plugins: &[&PluginOffer]) -> Result<Self> {
        let row = |plugin: &&PluginOffer| OfferedSkill {
            name: plugin.name.clone(),
            description: match nouns(&catalog.parts_besides(plugin)).as_str() {
                "" => format!("The whole plugin: {}", plugin.description),
                parts => format!("The whole plugin, with its {parts}: {}", plugin.description),
            },
            path: plugin.folder().cloned().unwrap_or_default(),
        };
        let mut rows = self.offered();
        let start = if plugins.len() > MOST_PLUGINS_FIRST { rows.len() } else { 0 };
        rows.splice(start..start, plugins.iter().map(row));
        let mut picked = Self { notes: self.notes, ..Self::default() };
        for index in cx.ui.pick(&rows)? {
            match index.checked_sub(start).and_then(|at| plugins.get(at)) {
                Some(plugin) => picked.plugins.push(plugin.name.clone()),
                None => {
                    picked.skills.extend(self.skills.get(if index < start { index } else { index - plugins.len() }))
                }
            }
        }
        self.problems.iter().for_each(|problem| cx.ui.notice(&format!("not offered: {}", problem.error)));
        Ok(picked)
    }

    /// Notes what the plugins of the chosen skills have besides. With `is_all`, also the plugins that gave no skill.
    pub(super) fn note_plugins(&mut self, catalog: &Catalog, is_all: bool) {
        let is_touched = |plugin: &&PluginOffer| {
            plugin.folder().is_some_and(|root| self.skills.iter().any(|skill| skill.path.is_under(root)))
        };
        let others = worth_offering(catalog).into_iter().filter(|plugin| !self.plugins.contains(&plugin.name));
        let (touched, untouched): (Vec<_>, Vec<_>) = others.partition(is_touched);
        let parts = nouns(&BTreeSet::from_iter(touched.iter().flat_map(|plugin| catalog.parts_besides(plugin))));
        let names = |plugins: &[&PluginOffer]| some_of(plugins.iter().map(|plugin| &plugin.name), MOST_NAMED);
        self.notes.extend(match touched.as_slice() {
            [] => None,
            [PluginOffer { name, .. }] => {
                Some(format!("the plugin `{name}` also has {parts}, which `--plugin {name}` installs"))
            }
            many => Some(format!("the plugins {} also have {parts}, which `--plugin NAME` installs", names(many))),
        });
        if is_all && !untouched.is_empty() {
            let plugins = count(untouched.len(), "plugin");
            self.notes.push(format!(
                "left out {plugins} with no skills here: {}; `--plugin NAME` takes one",
                names(&untouched)
            ));
        }
        self.notes.extend(catalog.unread_manifests.iter().filter(|_| is_all).cloned());
    }
}

/// The plugins that give more than their skills in `catalog` do.
pub(super) fn worth_offering(catalog: &Catalog) -> Vec<&PluginOffer> {
    let mut plugins = catalog.plugins();
    plugins.retain(|plugin| plugin.folder().is_none() || !catalog.parts_besides(plugin).is_empty());
    plugins
}

fn nouns<'k>(kinds: impl IntoIterator<Item = &'k PartKind>) -> String {
    some_of(kinds.into_iter().map(|kind| format!("{}s", kind.noun())), usize::MAX)
}
