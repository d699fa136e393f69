//! Gives all that is needed an entry, and refuses what would break a need.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use skillhold_model::text::some_of;
use skillhold_model::{Error, RelPath, Result, SkillName, err};

use super::Linking;
use super::demand::shortfall;
use super::fetching::{Ranges, fits_all, version_of};
use super::requirement::{ANY, Requirement};
use crate::{Goal, Pin, Selector, SkillRequest, Source, WantedSkill};

/// Ranges that keep changing each other's versions have no answer.
const MOST_ROUNDS: usize = 200;
const NO_DEPS: &str = "`--no-deps` installs it without what it needs";

impl Linking<'_, '_> {
    pub(super) fn gather(&mut self) {
        let mut renewed = BTreeSet::new();
        let mut aliased = BTreeSet::new();
        for round in 0..=MOST_ROUNDS {
            self.follow_aliases(&mut aliased);
            let mut has_changed = false;
            let all = self.needers();
            let requests = self.requests(&all, false);
            for (name, needers) in all {
                self.linked.tied.extend(needers.iter().chain([&name]).cloned());
                if let Err(error) = self.check_change(&name, &needers, &requests) {
                    self.linked.refused.insert(name, error);
                    has_changed = true;
                    continue;
                }
                let is_active = |needer: &&SkillName| {
                    self.want(needer).is_some_and(|want| want.request.enabled || want.request.is_enabled_for_team())
                        && !self.linked.lacking.contains_key(needer)
                };
                let active = Vec::from_iter(needers.iter().filter(is_active));
                let renews = self.linker.updates && renewed.insert(name.clone());
                let outcome = match self.satisfy(&name, &needers, &active, renews) {
                    Ok(Some(_)) if round == MOST_ROUNDS => Err(err!(Dependency, "its versions do not settle")),
                    outcome => outcome,
                };
                match outcome {
                    Ok(None) => {}
                    Ok(Some(goal)) => {
                        aliased.remove(&name);
                        self.linked.goals.insert(name, Cow::Owned(goal));
                        has_changed = true;
                    }
                    Err(error) if active.is_empty() => drop(self.linked.refused.entry(name).or_insert(error)),
                    Err(cause) => {
                        let error =
                            Error { message: format!("it needs `{name}`: {cause}"), file: None, line: None, ..cause };
                        self.linked
                            .lacking
                            .extend(active.into_iter().map(|one| (one.clone(), error.clone().or_hint(NO_DEPS))));
                    }
                }
            }
            if !has_changed {
                break;
            }
        }
        self.refuse_cycles();
    }

    /// Points each skill that is not yet `done` at the siblings that are installed under other names.
    fn follow_aliases(&mut self, done: &mut BTreeSet<SkillName>) {
        let address = |request: &SkillRequest, path: &RelPath| request.source.address_of(path);
        let entries = self.names().into_iter().filter_map(|name| Some((name, self.entry(name)?)));
        let skills = entries.filter(|(_, (request, _))| request.plugin().is_none());
        let installed = BTreeMap::from_iter(skills.map(|(name, (request, pin))| (address(request, &pin.path), name)));
        let mut changes = Vec::new();
        for name in self.linked.goals.keys().filter(|name| done.insert((*name).clone())) {
            let Some(WantedSkill { request, package, .. }) = self.want(name) else { continue };
            let Some(references) = &package.pin.references else { continue };
            let alias = |(own, path): (&SkillName, &RelPath)| {
                let is_there =
                    self.entry(own).is_some_and(|(other, pin)| address(other, &pin.path) == address(request, path));
                let alias = installed.get(&address(request, path)).filter(|_| !is_there)?;
                Some((own.clone(), (*alias).clone()))
            };
            let renamed = BTreeMap::from_iter(references.siblings.iter().filter_map(alias));
            changes.extend((renamed != references.renamed).then(|| (name.clone(), renamed)));
        }
        for (name, renamed) in changes {
            self.edit(&name, |want| {
                want.package.pin.references.get_or_insert_default().renamed = renamed;
                want.package.placed.made_for = None;
            });
        }
    }

    /// Fails if the command takes from `needers` what they have of `name`. `requests` has those of dependencies.
    fn check_change(
        &self,
        name: &SkillName,
        needers: &[SkillName],
        requests: &BTreeMap<SkillName, SkillRequest>,
    ) -> Result<()> {
        let goal = self.linked.goals.get(name).filter(|_| self.may_edit && !self.linked.refused.contains_key(name));
        let Some((goal, locked)) = goal.zip(self.linker.state.lock.get(name)) else { return Ok(()) };
        let loses = |needer: &&SkillName| match (&**goal, self.entry(needer)) {
            (Goal::Remove, _) => true,
            (Goal::Have(want), Some((request, pin))) if !want.request.is_dependency => {
                let request = requests.get(*needer).unwrap_or(request);
                let falls_short = |given| shortfall(request, pin.reached().contains(name), given).is_some();
                falls_short(&want.request) && !falls_short(&locked.request)
            }
            _ => false,
        };
        let losers = Vec::from_iter(needers.iter().filter(loses));
        let Some((first, (request, _))) = losers.first().and_then(|first| Some((first, self.entry(first)?))) else {
            return Ok(());
        };
        let which =
            request.plugin().map_or_else(|| format!("-s {}", request.skill), |plugin| format!("--plugin {plugin}"));
        let without =
            self.linker.resolver.fetcher.scope.command(&format!("add {} {which} --no-deps", request.source.quoted()));
        Err(err!(Dependency, "it is needed as it is by {}", some_of(&losers, 5))
            .hint(format!("name those too; or {without} lets `{first}` do without")))
    }

    /// A goal for `name`, if it needs another so that `needers` have it. `active` are those of them that have a goal.
    fn satisfy(
        &self,
        name: &SkillName,
        needers: &[SkillName],
        active: &[&SkillName],
        renews: bool,
    ) -> Result<Option<Goal>> {
        if let Some(cause) = self.linked.refused.get(name).or(self.linker.unfetched.get(name)) {
            let stays = self.linker.state.record_as_locked(name).is_some()
                && self.linked.goals.get(name).is_some_and(|goal| goal.want().is_none());
            return if active.is_empty() || stays { Ok(None) } else { Err(cause.clone()) };
        }
        if active.is_empty() && self.want(name).is_none() {
            return Ok(None);
        }
        let range_of =
            |needer: &SkillName| self.entry(needer)?.1.requires.get(name).filter(|range| *range != ANY).cloned();
        let ranges = Ranges::from_iter(needers.iter().filter_map(|needer| Some((needer.clone(), range_of(needer)?))));
        let wants = Vec::from_iter(active.iter().filter_map(|needer| self.want(needer)));
        let Some((request, pin)) = self.entry(name) else {
            return wants.first().map(|want| self.fetch_new(name, want, &ranges)).transpose();
        };
        wants.iter().try_for_each(|want| check_identity(name, request, pin, want))?;
        if ranges.is_empty() {
            return Ok(None);
        }
        let version = version_of(request, &self.package(name)?);
        let is_fitting = version.as_ref().is_none_or(|version| fits_all(&ranges, version));
        if request.is_dependency && (!is_fitting || (renews && self.want(name).is_some())) {
            return self.linker.fetch_fitting(name, request.clone(), &ranges, None).map(Some);
        }
        // What has come from the needer's own source, or stays as it was locked, is not worth asking for tags.
        let is_as_locked = |name: &SkillName| {
            self.entry(name).map(|(_, pin)| pin.digest)
                == self.linker.state.lock.get(name).map(|locked| locked.pin.digest)
        };
        let is_foreign =
            |needer| self.entry(needer).is_some_and(|(own, _)| !is_same_place(&own.source, &request.source));
        let is_open = ranges.keys().any(|needer| is_foreign(needer) && !(is_as_locked(needer) && is_as_locked(name)));
        match version {
            None if is_open && !request.is_dependency => {
                self.linker.check_commit(name, request, pin, &ranges).map(|()| None)
            }
            Some(version) if !is_fitting => {
                Err(super::fetching::no_fit(&ranges, &format!("{version} is the one in the manifest")))
            }
            _ => Ok(None),
        }
    }

    /// The goal for `name`, which is not installed, as `needer` asks for it.
    fn fetch_new(&self, name: &SkillName, needer: &WantedSkill, ranges: &Ranges) -> Result<Goal> {
        let WantedSkill { request: own, package, .. } = needer;
        let declared = requirement(needer, name);
        let other =
            declared.and_then(|declared| declared.source.as_ref()).filter(|other| !is_same_place(other, &own.source));
        if let Some(other) = other.filter(|other| other.is_near() && !own.source.is_near()) {
            return Err(err!(Dependency, "{other} is on this machine, and a source from elsewhere may not name that"));
        }
        let sibling = package
            .pin
            .all_references()
            .find_map(|all| all.siblings.keys().find(|one| all.installed_name(one) == name));
        let skill = match own.plugin() {
            Some(_) => Selector::Plugin(name.clone()),
            None => Selector::Name(sibling.unwrap_or(name).clone()),
        };
        let source = other.unwrap_or(&own.source).clone();
        let request = SkillRequest { is_dependency: true, ..SkillRequest::new(source, skill, own.hosts.clone()) };
        let beside = other.is_none().then(|| self.linker.catalog_of(needer, name)).transpose()?;
        if let Some((wanted, catalog)) =
            declared.and_then(|declared| declared.marketplace.as_ref()).zip(beside.as_ref())
            && !catalog.plugins().iter().any(|offer| offer.marketplace.as_ref() == Some(wanted))
        {
            return Err(err!(Dependency, "that is in another marketplace, `{wanted}`")
                .hint(format!("add it first, with `skillhold add MARKETPLACE --plugin {name}`")));
        }
        self.linker.fetch_fitting(name, request, ranges, beside)
    }

    /// Skills may well point at each other. Only declared needs must have an order.
    fn refuse_cycles(&mut self) {
        let declared = |name: &SkillName| {
            self.entry(name).filter(|(request, _)| request.deps).into_iter().flat_map(|(_, pin)| pin.requires.keys())
        };
        let mut cycles = Vec::new();
        for start in self.linked.goals.keys().filter(|name| declared(name).next().is_some()) {
            let mut seen = BTreeSet::new();
            let mut ways = std::collections::VecDeque::from([vec![start]]);
            while let Some(way) = ways.pop_front() {
                let next = Vec::from_iter(way.last().into_iter().flat_map(|last| declared(last)));
                if next.contains(&start) {
                    let way = Vec::from_iter(way.iter().chain([&start]).map(|name| name.as_str())).join(" -> ");
                    cycles
                        .push((start.clone(), err!(Dependency, "its dependencies form a cycle: {way}").hint(NO_DEPS)));
                    break;
                }
                ways.extend(
                    next.into_iter().filter(|name| seen.insert(*name)).map(|name| [&way[..], &[name]].concat()),
                );
            }
        }
        self.linked.lacking.extend(cycles);
    }
}

fn requirement<'w>(needer: &'w WantedSkill, name: &SkillName) -> Option<&'w Requirement> {
    needer.package.requirements.iter().flatten().find(|declared| declared.name == *name)
}

fn is_same_place(one: &Source, other: &Source) -> bool {
    one.address_of(&RelPath::default()) == other.address_of(&RelPath::default())
}

/// Fails unless what is installed as `name` is what `needer` means by that.
fn check_identity(name: &SkillName, request: &SkillRequest, pin: &Pin, needer: &WantedSkill) -> Result<()> {
    let declared = requirement(needer, name);
    let meant = declared.and_then(|declared| declared.source.as_ref()).unwrap_or(&needer.request.source);
    let mut paths = needer.package.pin.all_references().flat_map(|all| all.siblings.values());
    let is_it = is_same_place(meant, &request.source)
        || declared.is_some_and(|declared| declared.marketplace.is_some())
        || paths.any(|path| meant.address_of(path) == request.source.address_of(&pin.path));
    if is_it && request.plugin().is_some() == needer.request.plugin().is_some() {
        return Ok(());
    }
    Err(err!(NameTaken, "another of that name is installed, from {}", request.source).hint(format!(
        "`skillhold add {} -s {name} --as NAME` installs the right one beside it; with `--no-deps`, that one stands in",
        meant.quoted()
    )))
}
