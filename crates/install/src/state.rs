//! What a scope wants, what it has locked, and what this machine has put in place for it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use skillhold_model::{CheckoutId, Code, Error, Result, SkillName, did_you_mean, err};
use skillhold_store::{Folder, InstallRecord, Ledger, Store, Upload, Uploads};

use crate::connection::ROUTER_SKILL;
use crate::dependencies::reachable;
use crate::instructions::Instructions;
use crate::text_file::TextFile;
use crate::{
    Choices, Host, Hosts, LOCK, Liveness, Lock, LockEntry, MANIFEST, Manifest, Patch, Resolver, Scope, SkillRequest,
    Source, lockfile,
};

#[derive(Debug)]
pub struct State {
    pub manifest: Manifest,
    pub lock: Lock,
    pub records: BTreeMap<SkillName, InstallRecord>,
    pub uploads: Uploads,
    /// They have been applied to the requests of the manifest and the lock.
    pub choices: Choices,
    patches: BTreeMap<SkillName, Result<Patch>>,
    /// The hosts of a skill for which nobody has chosen any.
    pub default_hosts: Hosts,
    /// The live skills that cannot be read, and why.
    pub unreadable: BTreeMap<SkillName, Error>,
    /// Those that are off, and whose folders only someone else has.
    pub elsewhere: BTreeSet<SkillName>,
    /// The entries of the lock that the manifest does not have, and that something in it needs.
    dependencies: BTreeSet<SkillName>,
    pub(crate) manifest_file: TextFile,
    pub(crate) lock_file: TextFile,
    pub(crate) choices_file: TextFile,
    instructions: Mutex<BTreeMap<PathBuf, Result<Arc<Instructions>>>>,
}

impl State {
    pub fn read(scope: &Scope, ledger: &Ledger, checkout: &CheckoutId) -> Result<Self> {
        let manifest_file = scope.read_file(MANIFEST, Code::BadManifest)?;
        let lock_file = scope.read_file(LOCK, Code::BadLock)?;
        let (manifest, lock) = rayon::join(|| Manifest::parse(&manifest_file), || lockfile::parse(&lock_file));
        let mut manifest = manifest?;
        let mut lock = lock?;
        manifest.lend_private_urls(&mut lock);
        let (choices, choices_file) = Choices::read(scope)?;
        let locked = lock.iter_mut().map(|(name, locked)| (name, &mut locked.request));
        for (name, request) in manifest.skills.iter_mut().chain(locked).filter(|(_, request)| !request.is_dependency) {
            choices.apply(name, request);
        }
        let chosen = Some(manifest.hosts.clone()).filter(|hosts| !hosts.is_empty());
        let detected = || Some(scope.detected_hosts()).filter(|hosts| !hosts.is_empty());
        let default_hosts = chosen.or_else(detected).unwrap_or_else(Host::universal);
        let records = ledger.records(checkout)?;
        let uploads = ledger.uploads(checkout)?;
        let instructions = Mutex::default();
        let mut state = Self {
            manifest,
            lock,
            records,
            uploads,
            default_hosts,
            dependencies: BTreeSet::new(),
            unreadable: BTreeMap::new(),
            elsewhere: BTreeSet::new(),
            choices,
            patches: Patch::all_in(scope)?,
            choices_file,
            manifest_file,
            lock_file,
            instructions,
        };
        for (name, locked) in state.lock.iter_mut().filter(|(_, locked)| locked.is_live()) {
            locked.request.live = state.manifest.skills.get(name).is_some_and(|request| request.live);
            // Until its folder has been read, it is as this machine last saw it.
            if let Some(held) = state.records.get(name) {
                locked.pin.digest = held.digest;
                locked.pin.live = Some(if held.in_place.is_some() { Liveness::Linked } else { Liveness::Copied });
            }
        }
        state.find_dependencies();
        Ok(state)
    }

    /// Completes the entries of live skills with what their folders have now.
    pub fn read_live_skills(&mut self, resolver: &Resolver<'_>) {
        let entries = Vec::from_iter(self.lock.iter().filter(|(_, locked)| locked.is_live()));
        if entries.is_empty() {
            return;
        }
        let read = resolver.locked(&entries).into_iter();
        for (name, package) in Vec::from_iter(read.map(|(name, package)| (name.clone(), package))) {
            match (self.lock.get_mut(&name), package) {
                (Some(locked), Ok(package)) => locked.pin = package.pin,
                (Some(locked), Err(_))
                    if !locked.request.is_enabled_for_team()
                        && self.records.get(&name).is_none_or(|held| held.disabled) =>
                {
                    self.elsewhere.insert(name);
                }
                (_, package) => self.unreadable.extend(package.err().map(|error| (name, error))),
            }
        }
        self.find_dependencies();
    }

    fn find_dependencies(&mut self) {
        let Self { manifest, lock, unreadable, .. } = &*self;
        let needs = |name: &SkillName| {
            let locked = lock.get(name).filter(|locked| manifest.skills.get(name).unwrap_or(&locked.request).deps);
            locked.map(|locked| locked.pin.needs()).unwrap_or_default()
        };
        // A skill that cannot be read may need any of them.
        let spared = lock.iter().filter(|(_, locked)| locked.request.is_dependency && !unreadable.is_empty());
        let needed = reachable(manifest.skills.keys().chain(spared.map(|(name, _)| name)), needs).into_iter();
        let dependencies =
            needed.filter(|name| !manifest.skills.contains_key(name) && lock.contains_key(name)).cloned().collect();

        let has_choices = manifest.skills.values().any(|request| request.is_personal) && self.unreadable.is_empty();
        let on = manifest.skills.iter().filter(|(_, request)| has_choices && request.enabled).map(|(name, _)| name);
        let passes_on = |name: &SkillName| manifest.skills.get(name).is_none_or(|request| request.enabled);
        let on = reachable(on, |name| if passes_on(name) { needs(name) } else { BTreeSet::new() });
        let on = BTreeSet::from_iter(on.into_iter().cloned());
        self.dependencies = dependencies;
        for (name, LockEntry { request, .. }) in self.lock.iter_mut().filter(|(_, one)| one.request.is_dependency) {
            let for_team = request.is_enabled_for_team();
            request.set_enabled(for_team, if has_choices { on.contains(name) } else { for_team });
        }
    }

    /// The instruction file at `path`. It is read once, however many skills have a block in it.
    pub(crate) fn instructions(&self, scope: &Scope, path: &Path) -> Result<Arc<Instructions>> {
        let mut read = self.instructions.lock().unwrap_or_else(PoisonError::into_inner);
        read.entry(path.to_owned()).or_insert_with(|| Instructions::read(path, scope.show(path)).map(Arc::new)).clone()
    }

    /// What this machine has put in place of `name`, if that is the version that the lock names.
    pub fn record_as_locked(&self, name: &SkillName) -> Option<&InstallRecord> {
        let locked = self.lock.get(name)?;
        self.records.get(name).filter(|record| record.digest == locked.pin.digest && record.patch == locked.pin.patch)
    }

    /// The copy of `name` that hosts are given, if `store` has it. Failing that it is the source tree, which
    /// differs only by repairs, unless it is a bundle.
    pub fn stored_copy(&self, name: &SkillName, store: &Store) -> Result<Option<Arc<Folder>>> {
        let Some(LockEntry { pin, .. }) = self.lock.get(name) else { return Ok(None) };
        let copy = self.record_as_locked(name).map_or(pin.installed(), InstallRecord::stored_copy);
        store.get(copy)?.map_or_else(|| store.get(pin.digest), |copy| Ok(Some(copy)))
    }

    pub fn upload(&self, name: &SkillName, host: Host) -> Option<&Upload> {
        self.uploads.get(name)?.get(host.id())
    }

    pub fn has_manifest(&self) -> bool {
        !self.manifest_file.item.is_absent()
    }

    /// The manifest's request for `name`, with hosts even where it names none. For a dependency, the lock's.
    pub fn wanted(&self, name: &SkillName) -> Option<SkillRequest> {
        if self.dependencies.contains(name) {
            return Some(SkillRequest { is_dependency: true, ..self.lock.get(name)?.request.clone() });
        }
        let mut request = self.manifest.skills.get(name)?.clone();
        // Builds for several hosts cannot be links to one folder.
        request.copy |= self.lock.get(name).is_some_and(|locked| locked.pin.has_builds());
        if request.hosts.is_empty() {
            let locked = self.lock.get(name).map(|locked| &locked.request.hosts);
            request.hosts = locked.unwrap_or(&self.default_hosts).clone();
        }
        Some(request)
    }

    /// Whether the lock has `name` as the manifest and the patches ask for it, or both lack it.
    pub fn is_locked_as_wanted(&self, name: &SkillName) -> bool {
        let locked = self.lock.get(name);
        let patch = || self.patch(name).map(|patch| patch.map(Patch::digest));
        self.wanted(name).as_ref() == locked.map(|locked| &locked.request)
            && locked.is_none_or(|locked| locked.is_live() || patch() == Ok(locked.pin.patch))
            && !self.lacks_a_need(name)
    }

    pub fn patch(&self, name: &SkillName) -> Result<Option<&Patch>> {
        self.patches.get(name).map(|patch| patch.as_ref().map_err(Error::clone)).transpose()
    }

    /// The copy that hosts get of the locked `package`.
    pub fn with_patch(&self, package: &crate::Package) -> Result<Arc<Folder>> {
        match self.patch(&package.name)?.filter(|_| package.pin.live.is_none()) {
            Some(patch) => patch.apply(&package.installed).map(Arc::new),
            None => Ok(Arc::clone(&package.installed)),
        }
    }

    /// The skills of the group `name`.
    pub fn members(&self, group: &SkillName) -> Vec<&SkillName> {
        self.manifest
            .skills
            .iter()
            .filter(|(_, request)| request.groups.contains(group))
            .map(|(name, _)| name)
            .collect()
    }

    /// Whether the lock lacks something that its entry `name` needs, as after a merge.
    fn lacks_a_need(&self, name: &SkillName) -> bool {
        let locked = self.lock.get(name).filter(|locked| locked.request.deps && locked.request.enabled);
        locked.is_some_and(|locked| locked.pin.needs().into_iter().any(|need| !self.lock.contains_key(need)))
    }

    /// What is wanted of `name`, or else what the lock has for it.
    pub fn wanted_or_locked(&self, name: &SkillName) -> Option<SkillRequest> {
        self.wanted(name).or_else(|| Some(self.lock.get(name)?.request.clone()))
    }

    /// Every skill in the manifest, in the lock, in place or uploaded.
    pub fn names(&self) -> BTreeSet<&SkillName> {
        let recorded = self.records.keys().chain(self.uploads.keys());
        self.manifest.skills.keys().chain(self.lock.keys()).chain(recorded).collect()
    }

    /// The skills that a user typed, by their names, groups or sources, or all of them if they typed none.
    pub fn select(&self, typed: &[String]) -> Result<BTreeSet<&SkillName>> {
        let names = self.names();
        if typed.is_empty() || typed.iter().any(|word| word == "*") {
            return Ok(names);
        }
        let mut selected = BTreeSet::new();
        for word in typed {
            let mut found = self.taken_from(word);
            if found.is_empty() {
                let named = SkillName::from_words(word).ok().and_then(|name| names.get(&name).copied());
                found.extend(
                    named
                        .map_or_else(|| self.group(word).map_or(Vec::new(), |one| self.members(&one)), |one| vec![one]),
                );
            }
            if found.is_empty() {
                return Err(self.part_of_plugin(word).unwrap_or_else(|| not_installed(word, &names)));
            }
            selected.extend(found);
        }
        Ok(selected)
    }

    /// The group that `typed` names, unless a skill has that name.
    pub fn group(&self, typed: &str) -> Option<SkillName> {
        let name = SkillName::from_words(typed).ok()?;
        (!self.manifest.skills.contains_key(&name) && !self.members(&name).is_empty()).then_some(name)
    }

    fn part_of_plugin(&self, typed: &str) -> Option<Error> {
        let own = typed.rsplit(':').next()?;
        let (plugin, _) =
            self.lock.iter().find(|(_, locked)| locked.pin.parts.values().flatten().any(|part| part == own))?;
        Some(
            err!(NotFound, "`{typed}` is a part of the plugin `{plugin}`")
                .hint("a plugin changes as a whole, so name that"),
        )
    }

    /// The manifest's skills from the source `typed`.
    fn taken_from(&self, typed: &str) -> Vec<&SkillName> {
        // Only a source has a slash.
        let Some(Ok((source, None))) = typed.contains('/').then(|| Source::parse(typed)) else { return Vec::new() };
        self.manifest.skills.iter().filter(|(_, request)| request.source == source).map(|(name, _)| name).collect()
    }

    /// Every path at which the lock puts a skill.
    pub fn installed_paths(&self, scope: &Scope) -> BTreeSet<PathBuf> {
        let layouts = self.lock.iter().map(|(name, locked)| locked.layout(scope, name));
        layouts.flat_map(|layout| layout.paths().cloned().collect::<Vec<_>>()).collect()
    }
}

fn not_installed(typed: &str, names: &BTreeSet<&SkillName>) -> Error {
    let lists = || "`skillhold list` shows the project's skills, and `skillhold list -g` the user's".into();
    let hint = match typed {
        ROUTER_SKILL => "it is part of a host's connection, which `skillhold disconnect` takes out".into(),
        _ => did_you_mean(typed, names.iter().map(|name| name.as_str())).unwrap_or_else(lists),
    };
    let which = if typed.contains('/') { "from" } else { "named" };
    let typed = skillhold_model::public_url::redact(typed);
    err!(NotFound, "no skill {which} `{typed}` is installed here").hint(hint)
}
