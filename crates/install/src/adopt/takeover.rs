//! Puts a plugin of ours in the place of a host's own install.

use skillhold_model::{RelPath, Result, SkillName, err};
use skillhold_store::Item;

use super::{Adopter, HostPlugin, traces};
use crate::{Catalog, ExtraContent, Location, Package, Selector, SkillRequest, Source, WantedSkill};

impl Adopter<'_> {
    /// What to want in place of `installs`, which are then switched off. Their files stay where they are.
    pub fn plugin(&mut self, name: &SkillName, installs: &[HostPlugin]) -> Result<WantedSkill> {
        let first =
            installs.iter().min_by_key(|one| one.copy.is_none()).ok_or_else(|| err!(NotFound, "no host has it"))?;
        let selector = Selector::Plugin(name.clone());
        let hosts = installs.iter().map(|one| one.host).collect();
        let (request, mut package) = match (self.plugin_upstream(name, first), &first.copy) {
            (Ok((source, package)), _) => (SkillRequest::new(source, selector, hosts), package),
            (Err(cause), Some(copy)) => {
                let (source, catalog) = self.move_in(name, copy)?;
                let mut package = self.fetcher.plugin(&catalog, name, &selector, None)?;
                package.notes.push(format!("{cause}, so it is copied to {}", self.shown_home(name)));
                (SkillRequest { live: true, ..SkillRequest::new(source, selector, hosts) }, package)
            }
            (Err(cause), None) => return Err(cause),
        };
        for HostPlugin { host, settings, switch, .. } in installs {
            let note =
                format!("{}'s own install is switched off, and keeps its options and data to itself", host.name());
            package.notes.push(note);
            self.add_extra(name, settings.clone(), ExtraContent::SwitchedOff(switch.clone()));
        }
        Ok(WantedSkill::new(request, package))
    }

    fn plugin_upstream(&self, name: &SkillName, install: &HostPlugin) -> Result<(Source, Package)> {
        let scope = self.scope();
        let source = install.marketplace.clone().ok_or_else(|| err!(BadSource, "its marketplace is not known"))?;
        let source = scope.anchor(source, scope.root())?;
        let at = |reference: Option<&String>| {
            let source = Source { reference: reference.or(source.reference.as_ref()).cloned(), ..source.clone() };
            let catalog = Catalog::read(self.fetcher.fetch(&source, &[])?)?;
            self.fetcher.plugin(&catalog, name, &Selector::Plugin(name.clone()), None)
        };
        // A host reads a marketplace on this machine in place.
        let copy = install.copy.as_ref().filter(|_| !matches!(source.location, Location::Local(_)));
        let Some(copy) = copy.map(|copy| Item::read_without_litter(copy)).transpose()? else {
            return Ok((source.clone(), at(None)?));
        };
        let is_it = |package: &Package| {
            let is_marker = |path: &RelPath| path.as_str().starts_with(".in_use") || path.as_str() == ".orphaned_at";
            let differences = copy.as_folder().map(|copy| package.source.differences(copy)).unwrap_or_default();
            differences.iter().all(|one| {
                traces::is_from_installer(one) || is_marker(one.path) || one.path.as_str() == crate::plugin::ENTRY_FILE
            })
        };
        let installed = install.commit.as_ref().and_then(|commit| at(Some(commit)).ok()).filter(is_it);
        let package = installed.map_or_else(|| at(None), Ok)?;
        if is_it(&package) { Ok((source, package)) } else { Err(err!(SourceChanged, "{source} has other files")) }
    }
}
