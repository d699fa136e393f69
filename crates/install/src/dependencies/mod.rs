//! What packages need of each other.
//!
//! A command sets goals for what the user has named. The [`Linker`] adds goals for what those need, makes each
//! dependency follow those that need it, and releases what nothing needs any more.

mod demand;
mod fetching;
mod gathering;
mod requirement;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use skillhold_model::text::some_of;
use skillhold_model::{Error, RelPath, Result, SkillName, err};

pub(crate) use self::requirement::{Requirement, fits, releases};
use crate::references::relocate::SKILLS_FOLDER;
use crate::{Catalog, Commit, Goal, Package, Pin, PlanOptions, Resolver, SkillRequest, Source, State, WantedSkill};

type Catalogs = BTreeMap<(Source, Option<Commit>), Result<Arc<Catalog>>>;

/// It remembers what it has fetched, since one command may link several times.
#[derive(Debug)]
pub struct Linker<'a> {
    state: &'a State,
    resolver: &'a Resolver<'a>,
    /// What the command could not fetch.
    unfetched: BTreeMap<SkillName, Error>,
    /// Whether a dependency moves on to the highest version that fits.
    updates: bool,
    catalogs: Mutex<Catalogs>,
}

/// A command's goals, with those for all that they need.
#[derive(Debug, Default)]
pub(crate) struct Linked<'g> {
    pub goals: BTreeMap<SkillName, Cow<'g, Goal>>,
    /// The goals that cannot be met.
    pub refused: BTreeMap<SkillName, Error>,
    /// Those whose needs cannot be had. That stops a change, and is no fault of what stays as it is.
    pub lacking: BTreeMap<SkillName, Error>,
    /// For each dependency, what needs it.
    pub needed_by: BTreeMap<SkillName, Vec<SkillName>>,
    pub notes: BTreeMap<SkillName, Vec<String>>,
    /// All that needs or is needed, before or after.
    pub tied: BTreeSet<SkillName>,
}

/// The goals while they are being linked.
struct Linking<'l, 'g> {
    linker: &'l Linker<'l>,
    linked: Linked<'g>,
    /// Whether the manifest may be changed.
    may_edit: bool,
    /// The locked packages that were needed and have no goal.
    unchanged: RefCell<BTreeMap<SkillName, Result<Package>>>,
}

/// `roots`, and all that `needs` leads to from them.
pub fn reachable<'n>(
    roots: impl IntoIterator<Item = &'n SkillName>,
    needs: impl Fn(&SkillName) -> BTreeSet<&'n SkillName>,
) -> BTreeSet<&'n SkillName> {
    let mut pending = Vec::from_iter(roots);
    let mut found = BTreeSet::new();
    while let Some(name) = pending.pop() {
        if found.insert(name) {
            pending.extend(needs(name));
        }
    }
    found
}

impl<'a> Linker<'a> {
    pub fn new(
        state: &'a State,
        resolver: &'a Resolver<'a>,
        unfetched: BTreeMap<SkillName, Error>,
        updates: bool,
    ) -> Self {
        Self { state, resolver, unfetched, updates, catalogs: Mutex::default() }
    }

    /// Whatever has `failed` stays as it is locked.
    pub(crate) fn link<'g>(
        &self,
        goals: &'g BTreeMap<SkillName, Goal>,
        failed: &BTreeMap<SkillName, Error>,
        options: PlanOptions,
    ) -> Linked<'g> {
        let goals = goals.iter().map(|(name, goal)| (name.clone(), Cow::Borrowed(goal))).collect();
        let linked = Linked { goals, refused: failed.clone(), ..Linked::default() };
        let mut linking =
            Linking { linker: self, linked, may_edit: !options.keep_manifest, unchanged: RefCell::default() };
        let wanted = linking.linked.goals.values().filter_map(|goal| goal.want());
        let mut entries = wanted
            .map(|want| (&want.request, &want.package.pin))
            .chain(self.state.lock.values().map(|one| (&one.request, &one.pin)));
        let has_edges = entries.any(|(request, pin)| request.is_dependency || !pin.needs().is_empty());
        drop(entries);
        linking.refuse_unreadable_needs();
        if has_edges {
            linking.gather();
            linking.meet_demand();
        }
        linking.place();
        linking.linked
    }
}

impl Linking<'_, '_> {
    /// The goal for `name`, if it is to be there and nothing has stopped that.
    fn want(&self, name: &SkillName) -> Option<&WantedSkill> {
        self.linked.goals.get(name).filter(|_| !self.linked.refused.contains_key(name))?.want()
    }

    /// `name` as it will be locked.
    fn entry(&self, name: &SkillName) -> Option<(&SkillRequest, &Pin)> {
        match self.linked.goals.get(name).filter(|_| !self.linked.refused.contains_key(name)) {
            Some(goal) => goal.want().map(|want| (&want.request, &want.package.pin)),
            None => self.linker.state.lock.get(name).map(|locked| (&locked.request, &locked.pin)),
        }
    }

    fn names(&self) -> BTreeSet<&SkillName> {
        self.linker.state.lock.keys().chain(self.linked.goals.keys()).collect()
    }

    fn needs(&self, name: &SkillName) -> BTreeSet<&SkillName> {
        self.entry(name).filter(|(request, _)| request.deps).map(|(_, pin)| pin.needs()).unwrap_or_default()
    }

    /// For all that is needed, what needs it. A dependency counts only while the manifest leads to it.
    fn needers(&self) -> BTreeMap<SkillName, Vec<SkillName>> {
        let is_root = |name: &&SkillName| self.entry(name).is_some_and(|(request, _)| !request.is_dependency);
        let mut needers = BTreeMap::<_, Vec<_>>::new();
        for name in reachable(self.names().into_iter().filter(is_root), |name| self.needs(name)) {
            self.needs(name).into_iter().for_each(|need| needers.entry(need.clone()).or_default().push(name.clone()));
        }
        needers
    }

    /// The package of `name` as it will be locked.
    fn package(&self, name: &SkillName) -> Result<Package> {
        if let Some(want) = self.want(name) {
            return Ok(want.package.clone());
        }
        let Linker { state, resolver, .. } = self.linker;
        let locked = || resolver.locked(&Vec::from_iter(state.lock.get_key_value(name))).remove(name);
        let missing = || Err(err!(NotFound, "`{name}` is not installed"));
        self.unchanged.borrow_mut().entry(name.clone()).or_insert_with(|| locked().unwrap_or_else(missing)).clone()
    }

    fn edit(&mut self, name: &SkillName, change: impl FnOnce(&mut WantedSkill)) {
        if let Some(Goal::Have(want)) = self.linked.goals.get_mut(name).map(Cow::to_mut) {
            change(want);
        }
    }

    fn refuse_unreadable_needs(&mut self) {
        for (name, goal) in &self.linked.goals {
            let Some(want) = goal.want() else { continue };
            let fault = want.package.requirements.as_ref().err().filter(|_| want.request.deps);
            self.linked.lacking.extend(fault.map(|error| (name.clone(), error.clone())));
        }
    }

    /// Rewrites the paths of each package for its final request, and makes the copies that targets get.
    fn place(&mut self) {
        let scope = self.linker.resolver.fetcher.scope;
        let place = |(name, goal): (&SkillName, &mut Cow<'_, Goal>)| {
            let WantedSkill { request, package, .. } = goal.want()?;
            if request.routed && request.plugin().is_some() {
                let error = err!(Usage, "a whole plugin cannot be behind the router");
                return Some((name.clone(), error.hint("to route its skills, add them without `--plugin`")));
            }
            if package.is_placed_for(request) && (request.copy || !package.pin.has_builds()) {
                return None;
            }
            let Goal::Have(want) = goal.to_mut() else { return None };
            want.request.copy |= want.package.pin.has_builds();
            Some((name.clone(), want.package.place(scope, &want.request).err()?))
        };
        let faults: Vec<_> = self.linked.goals.par_iter_mut().filter_map(place).collect();
        self.linked.refused.extend(faults);
        let tied = self
            .linked
            .goals
            .keys()
            .filter(|name| self.want(name).is_some_and(|want| want.package.pin.references.is_some()));
        for name in Vec::from_iter(tied.cloned()) {
            self.note_absent_needs(&name);
            if let Err(error) = self.make_standalone(&name) {
                self.linked.refused.insert(name, error);
            }
        }
    }

    fn note_absent_needs(&mut self, name: &SkillName) {
        let Some((_, pin)) = self.entry(name).filter(|(request, _)| !request.deps) else { return };
        let absent = some_of(pin.needs().into_iter().filter(|need| self.entry(need).is_none()), 4);
        if !absent.is_empty() {
            self.linked
                .notes
                .entry(name.clone())
                .or_default()
                .push(format!("it needs what is not installed: {absent}"));
        }
    }

    /// An export has no other skill beside it, so it holds those that it reaches by a path.
    fn make_standalone(&mut self, name: &SkillName) -> Result<()> {
        let is_exported = |want: &&WantedSkill| want.request.hosts.iter().any(|host| host.target().is_some());
        let Some(want) = self.want(name).filter(is_exported) else { return Ok(()) };
        let mut folder = want.package.in_export_of(name);
        let reached = |name: &SkillName| self.entry(name).map(|(_, pin)| pin.reached()).unwrap_or_default();
        for sibling in reachable([name], reached).into_iter().filter(|one| *one != name && self.entry(one).is_some()) {
            let inside = RelPath::new(&format!("{SKILLS_FOLDER}/{sibling}"))?;
            folder.insert_under(&inside, &self.package(sibling)?.in_export_of(name));
        }
        self.edit(name, |want| want.package.placed.standalone = Some(Arc::new(folder)));
        Ok(())
    }
}
