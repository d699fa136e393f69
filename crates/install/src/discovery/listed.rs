//! A source as a registry: its skills, and the plugins that its marketplace has elsewhere.

use skillhold_model::{Code, Result};

use super::entry::summary;
use super::{RegistryAnswer, RegistryEntry};
use crate::{Candidate, Catalog, Fetcher, Selector, Source};

pub(super) fn read(fetcher: &Fetcher<'_>, source: &Source) -> Result<RegistryAnswer> {
    let catalog = Catalog::read(fetcher.fetch(source, &[])?)?;
    let mut plugins = catalog.plugins();
    // `SOURCE@NAME` means a skill before it means a plugin.
    plugins.retain(|plugin| plugin.folder().is_none() && catalog.find(&Selector::Name(plugin.name.clone())).is_err());
    if plugins.is_empty() {
        catalog.require_skills()?;
    }
    let (ties, unreadable): (Vec<_>, Vec<_>) = catalog.problems.iter().partition(|one| one.error.code == Code::NameTie);
    let tied =
        ties.iter().flat_map(|tie| &tie.paths).filter_map(|path| catalog.find(&Selector::Path(path.clone())).ok());
    let mut skills = Vec::from_iter(catalog.skills().chain(tied));
    catalog.pass_over_unpublished(&mut skills);

    let mut entries = RegistryEntry::of_skills(&catalog, &skills)?;
    entries.extend(plugins.into_iter().map(|plugin| RegistryEntry {
        description: summary(&plugin.description),
        is_plugin: true,
        ..RegistryEntry::new(plugin.name.clone(), catalog.snapshot.source.clone(), true)
    }));
    Ok(RegistryAnswer { entries, skipped: unreadable.len(), ..RegistryAnswer::default() })
}

impl RegistryEntry {
    /// What `catalog` itself says of `skills`.
    pub fn of_skills(catalog: &Catalog, skills: &[&Candidate]) -> Result<Vec<Self>> {
        let whole = &catalog.snapshot.source;
        let entry = |(skill, text): (&&Candidate, String)| {
            let (source, is_named) = match catalog.selector_for(skill) {
                Selector::Path(subpath) => (Source { subpath, ..whole.clone() }, false),
                _ => (whole.clone(), true),
            };
            let entry = Self::new(skill.name.clone(), source, is_named);
            Self { description: summary(&skill.description), text: Some(text), ..entry }
        };
        Ok(skills.iter().zip(catalog.texts(skills)?).map(entry).collect())
    }
}
