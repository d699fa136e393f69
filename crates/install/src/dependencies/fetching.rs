//! Fetches a dependency at the highest version that fits every range.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use nodejs_semver::Version;
use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, Result, SkillName, err};

use super::requirement::{own_version, tagged_version, versions};
use super::{Linker, fits};
use crate::{Catalog, Commit, Extent, Goal, Location, Package, Pin, SkillRequest, Source, WantedSkill};

/// The range that each needer asks for.
pub(super) type Ranges = BTreeMap<SkillName, String>;

pub(super) fn fits_all(ranges: &Ranges, version: &Version) -> bool {
    ranges.values().all(|range| fits(range, version))
}

/// By the tag that it was taken at, or else by what it says itself.
pub(super) fn version_of(request: &SkillRequest, package: &Package) -> Option<Version> {
    let tag = package.pin.origin(&request.source).reference.as_ref();
    let name = request.plugin().unwrap_or(&package.own_name);
    let release = package.pin.version.as_ref().and_then(|version| own_version(version));
    release.or_else(|| tagged_version(name, tag?)).or_else(|| own_version(package.version.as_ref()?))
}

/// `there_is` says which versions can be had.
pub(super) fn no_fit(ranges: &Ranges, there_is: &str) -> Error {
    let asked = some_of(ranges.iter().map(|(needer, range)| format!("`{needer}` asks for {range}")), 6);
    err!(Dependency, "no version fits: {asked}, and {there_is}")
}

impl Linker<'_> {
    fn catalog(&self, source: &Source, commit: Option<&Commit>) -> Result<Arc<Catalog>> {
        let mut known = self.catalogs.lock().unwrap_or_else(PoisonError::into_inner);
        known
            .entry((source.clone(), commit.cloned()))
            .or_insert_with(|| self.resolver.catalog_at(source, commit, &[]))
            .clone()
    }

    /// The source of `needer` as it was read, in which to look for `name`.
    pub(super) fn catalog_of(&self, needer: &WantedSkill, name: &SkillName) -> Result<Arc<Catalog>> {
        let WantedSkill { request, package, .. } = needer;
        // Of a site, only what was asked for has been read.
        let is_whole =
            |catalog: &&Arc<Catalog>| request.plugin().is_some() || catalog.skills().any(|one| one.name == *name);
        match package.catalog.as_ref().filter(is_whole) {
            Some(catalog) => Ok(Arc::clone(catalog)),
            None if package.pin.from.is_some() => self.catalog(&request.source, None),
            None => {
                self.catalog(&request.source.at_version(package.pin.version.as_deref()), package.pin.commit.as_ref())
            }
        }
    }

    /// Fails if a repository has versions of `name`, and `pin` is at none that fits.
    pub(super) fn check_commit(
        &self,
        name: &SkillName,
        request: &SkillRequest,
        pin: &Pin,
        ranges: &Ranges,
    ) -> Result<()> {
        let Some(commit) = &pin.commit else { return Ok(()) };
        let tags = self.resolver.fetcher.tags(pin.origin(&request.source))?;
        let versions = versions(name, &tags);
        let fitting = Vec::from_iter(versions.iter().filter(|(version, _)| fits_all(ranges, version)));
        if versions.is_empty() || fitting.iter().any(|(_, tag)| tags.get(*tag) == Some(commit)) {
            return Ok(());
        }
        let error = no_fit(ranges, &format!("the one in the manifest is at {commit:.7}"));
        let source = |tag: &str| Source { reference: Some(tag.into()), ..request.source.clone() };
        Err(fitting
            .last()
            .into_iter()
            .fold(error, |error, (_, tag)| error.hint(format!("add it from `{}`", source(tag)))))
    }

    /// The goal for the dependency `name`. Where no tag decides, it is taken from `beside`, or as its source has it now.
    pub(super) fn fetch_fitting(
        &self,
        name: &SkillName,
        mut request: SkillRequest,
        ranges: &Ranges,
        beside: Option<Arc<Catalog>>,
    ) -> Result<Goal> {
        let fetcher = &self.resolver.fetcher;
        if beside.is_none() && request.plugin().is_none() {
            request.source = request.source.within(ranges.values());
        }
        let own = request.plugin().or(request.skill.name()).unwrap_or(name).clone();
        let untagged = |source: &Source| beside.clone().map_or_else(|| self.catalog(source, None), Ok);
        let elsewhere = match request.plugin().filter(|_| !ranges.is_empty()) {
            Some(plugin) => untagged(&request.source)?.find_plugin(plugin)?.repository()?,
            None => None,
        };
        let repository = elsewhere.as_ref().unwrap_or(&request.source);
        let tags = match (!ranges.is_empty() && repository.package().is_none()).then(|| fetcher.tags(repository)) {
            Some(Err(error)) if matches!(repository.location, Location::Git(_)) => return Err(error),
            tags => tags.and_then(Result::ok).unwrap_or_default(),
        };
        let versions = versions(&own, &tags);

        let locked = self.state.lock.get(name).and_then(|locked| locked.pin.commit.as_ref());
        let fitting = versions.iter().rev().filter(|(version, _)| fits_all(ranges, version));
        let fitting = Vec::from_iter(fitting.filter_map(|(_, tag)| Some((*tag, tags.get(*tag)?))));
        let tag = match self.state.age_cutoff().zip(locked) {
            Some((cutoff, locked)) => {
                let newer = fitting.iter().take_while(|(_, commit)| *commit != locked).count();
                let (newer, rest) = fitting.split_at(newer);
                let old_enough = fetcher.mirror(repository).first_before(newer, cutoff, fetcher.progress)?;
                old_enough.or_else(|| Some(rest.first().or(newer.last())?.0))
            }
            None => fitting.first().map(|(tag, _)| *tag),
        };
        let catalog = match tag.filter(|_| elsewhere.is_none()) {
            Some(tag) => {
                request.source.reference = Some(tag.to_owned());
                self.catalog(&request.source, None)?
            }
            None => untagged(&request.source)?,
        };
        let mut package = match request.plugin() {
            Some(_) => fetcher.plugin(&catalog, name, &request.skill, tag.filter(|_| elsewhere.is_some()))?,
            None => {
                let chosen = [(catalog.find(&request.skill)?, name, Extent::of(&request))];
                catalog
                    .packages_with(&chosen)?
                    .pop()
                    .unwrap_or_else(|| Err(Error::new(Code::BadSkill, "it cannot be read")))?
            }
        };

        match version_of(&request, &package) {
            _ if tag.is_some() || ranges.is_empty() => {}
            Some(version) if fits_all(ranges, &version) => {}
            None if versions.is_empty() => package.notes.push("it has no version, so no range was checked".into()),
            own => {
                let all =
                    versions.iter().rev().map(|(version, _)| version).chain(own.iter().filter(|_| versions.is_empty()));
                return Err(no_fit(ranges, &format!("there is {}", some_of(all, 5))));
            }
        }
        Ok(Goal::have(request, package, false))
    }
}
