//! Gets the content of skills: the newest that their sources have, or exactly what is locked.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use skillhold_model::capability::BUNDLE_FILE;
use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, OrLog, RelPath, Result, SkillName, err};
use skillhold_store::{Folder, Item, Store};

use crate::catalog::{Succession, Successors, fate};
use crate::fetch::is_secret;
use crate::package::MOST_NAMED;
use crate::{
    Candidate, Catalog, Commit, Compiler, Extent, Fetcher, Location, LockEntry, Package, Pin, Selector, SkillRequest,
    Source, skill_file,
};

/// One result for each skill that was asked for. A source that fails affects only its own skills.
pub(crate) type Resolved<'a> = BTreeMap<&'a SkillName, Result<Package>>;

type Locked<'n, 'e> = (&'n SkillName, &'e LockEntry);
/// A skill, what is asked of it, and where it was last found.
type Wanted<'n, 'e> = (&'n SkillName, (&'e SkillRequest, Option<&'e Pin>));

#[derive(Debug, Default)]
pub struct Latest<'a> {
    pub packages: Resolved<'a>,
    /// For each skill that a bundle has renamed, merged, split or retired: those that take its place.
    pub successors: BTreeMap<&'a SkillName, Successors>,
    /// Each source as it was read.
    pub catalogs: BTreeMap<Source, Arc<Catalog>>,
}

#[derive(Debug)]
pub struct Resolver<'a> {
    pub fetcher: Fetcher<'a>,
    pub store: &'a Store,
}

impl Resolver<'_> {
    /// What each request's source has now. `pin` is where the skill was last found.
    pub fn latest<'a>(&self, wanted: &[(&'a SkillName, &SkillRequest, Option<&Pin>)]) -> Latest<'a> {
        let mut by_source: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (name, request, pin) in wanted {
            by_source.entry(fetch_key(&request.source)).or_default().push((*name, (*request, *pin)));
        }
        let mut latest = Latest::default();
        for ((source, _), skills) in by_source {
            let names = skills.iter().map(|(_, (request, _))| request.skill.name().cloned());
            let only: Vec<SkillName> = names.collect::<Option<_>>().unwrap_or_default();
            let catalog = self.fetcher.fetch(source, &only).and_then(Catalog::read);
            let (plugins, skills): (Vec<_>, Vec<_>) =
                skills.into_iter().partition(|(_, (one, _))| one.plugin().is_some());
            let found = packages(&catalog, &skills, |catalog, (request, pin)| {
                Ok((self.find(catalog, &request.skill, *pin)?, Extent::of(request)))
            });
            let found = found.into_iter().zip(&skills).map(|((_, package), wanted)| (wanted, package));
            let plugins = plugins.iter().map(|wanted @ (name, (request, _))| {
                (wanted, catalog.clone().and_then(|catalog| self.fetcher.plugin(&catalog, name, &request.skill, None)))
            });
            for ((name, (request, _)), package) in found.chain(plugins) {
                latest.packages.insert(name, self.placed(package, request));
            }
            if let Ok(catalog) = &catalog {
                self.follow_renames(catalog, &skills, &mut latest);
                latest.catalogs.insert(source.clone(), Arc::clone(catalog));
            }
        }
        latest
    }

    fn placed(&self, package: Result<Package>, request: &SkillRequest) -> Result<Package> {
        let mut package = package?;
        package.place(self.fetcher.scope, request).map(|()| package)
    }

    fn find<'c>(&self, catalog: &'c Catalog, selector: &Selector, pin: Option<&Pin>) -> Result<&'c Candidate> {
        // A skill that was renamed, or now shares its name with another, is still where it was.
        let in_place = || catalog.find(&Selector::Path(pin?.path.clone())).ok();
        catalog.find(selector).or_else(|error| in_place().ok_or(error))
    }

    /// What to do about the skill `name`, which `source` does not have.
    fn missing_skill_hint(&self, name: &SkillName, source: &Source, selector: &Selector, pin: Option<&Pin>) -> String {
        let command = |words: String| self.fetcher.scope.command(&words);
        let other_way = match pin.and_then(|pin| pin.commit.as_ref()) {
            Some(commit) => {
                let pinned = Source { reference: Some(commit.to_string()), ..source.clone() };
                let rename = if selector.name() == Some(name) { String::new() } else { format!(" --as {name}") };
                format!("{} keeps it at its last version", command(format!("add '{pinned}' -s {selector}{rename}")))
            }
            None => format!("{} shows what the source has", command(format!("add {} --list", source.quoted()))),
        };
        format!("{} drops it, and {other_way}", command(format!("remove {name}")))
    }

    /// Finds what has become of those of `skills` that `catalog` no longer has.
    fn follow_renames<'a>(&self, catalog: &Arc<Catalog>, skills: &[Wanted<'a, '_>], latest: &mut Latest<'a>) {
        let mut succession = None;
        for (name, (SkillRequest { skill: selector, .. }, pin)) in skills {
            let Some(Err(error @ Error { code: Code::NotFound, .. })) = latest.packages.get_mut(name) else { continue };
            let installed = pin.and_then(|pin| self.store.get(pin.installed()).or_log()?);
            let old = selector.name().unwrap_or(name);
            let succession = succession.get_or_insert_with(|| Succession::of(catalog));
            let Some(successors) = succession.successors(old, installed.as_deref(), *pin) else {
                error
                    .hint
                    .get_or_insert_with(|| self.missing_skill_hint(name, &catalog.snapshot.source, selector, *pin));
                continue;
            };
            *error = err!(Renamed, "{} {}", catalog.snapshot.source, fate(successors.keys()))
                .hint(format!("{} follows that", self.fetcher.scope.command(&format!("update {name}"))));
            latest.successors.insert(name, successors);
        }
    }

    /// Whether `commit` can still be had. A forced push takes commits away.
    pub fn has_commit(&self, source: &Source, commit: &Commit) -> bool {
        self.fetcher.resolve(source, &commit.to_string()).is_ok()
    }

    /// Exactly what each entry of the lock names. Sources are asked only for what is not here.
    pub fn locked<'a>(&self, entries: &[(&'a SkillName, &LockEntry)]) -> Resolved<'a> {
        let (mut missing, pinned): (Vec<_>, Vec<_>) = entries.iter().copied().partition(|(_, locked)| locked.is_live());
        // The skills of a bundle share their source tree, which is read and compiled once.
        let mut by_tree = BTreeMap::<_, Vec<_>>::new();
        for entry @ (_, locked) in &pinned {
            by_tree.entry(locked.pin.digest).or_default().push(*entry);
        }
        let at_hand = by_tree.into_par_iter().flat_map_iter(|(digest, entries)| {
            let stored = self.store.get(digest).map(|tree| tree.map(|tree| Skills::of(tree, self.fetcher.compiler)));
            let package =
                move |(name, locked)| self.at_hand(name, locked, stored.as_ref().map_err(Error::clone)?.as_ref());
            entries.into_iter().map(move |entry| (entry, package(entry)))
        });
        let mut resolved = Resolved::new();
        for (entry, package) in at_hand.collect::<Vec<_>>() {
            match package.transpose() {
                Some(package) => drop(resolved.insert(entry.0, package)),
                None => missing.push(entry),
            }
        }
        resolved.append(&mut self.fetched(&missing));
        resolved
    }

    /// The same, from the sources whatever is here.
    pub fn fetched<'a>(&self, entries: &[(&'a SkillName, &LockEntry)]) -> Resolved<'a> {
        let (live, pinned): (Vec<_>, Vec<_>) = entries.iter().copied().partition(|(_, locked)| locked.is_live());
        let mut resolved = self.live(&live);
        let mut by_origin: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (name, locked) in &pinned {
            let origin = (fetch_key(locked.pin.origin(&locked.request.source)), locked.pin.commit.as_ref());
            let version = origin.0.0.package().and(locked.pin.version.as_deref());
            by_origin.entry((origin, version)).or_default().push((*name, *locked));
        }
        for ((((source, _), commit), version), skills) in by_origin {
            let source = &source.at_version(version);
            let mut found = self.as_locked_in(&self.catalog_at(source, commit, &skills), &skills);
            // Git decides what a folder gives, and may be absent here. All of it will do if that has the lock's digest.
            if commit.is_none() && is_local(source) && found.values().any(Result::is_err) {
                let whole = self.fetcher.fetch_with_ignored(source, &[]).and_then(Catalog::read);
                let matching = self.as_locked_in(&whole, &skills).into_iter().filter(|(_, package)| package.is_ok());
                found.extend(matching);
            }
            resolved.append(&mut found);
        }
        resolved
    }

    /// What the folders of live skills have now.
    fn live<'a>(&self, entries: &[Locked<'a, '_>]) -> Resolved<'a> {
        let wanted = entries.iter().map(|(name, locked)| (*name, &locked.request, Some(&locked.pin)));
        let mut packages = self.latest(&Vec::from_iter(wanted)).packages;
        // They stay live where git cannot show them to be the project's, as in an export of it.
        let as_live = |(name, LockEntry { request, .. }): &Locked<'a, '_>| {
            let package = packages.remove(name)?.and_then(|mut one| one.make_live(&request.source).map(|()| one));
            Some((*name, self.placed(package, request)))
        };
        entries.iter().filter_map(as_live).collect()
    }

    /// Each of `skills` as `catalog` has it, if that is as it was locked.
    fn as_locked_in<'a>(&self, catalog: &Result<Arc<Catalog>>, entries: &[Locked<'a, '_>]) -> Resolved<'a> {
        let (plugins, skills): (Vec<Locked<'a, '_>>, Vec<_>) =
            entries.iter().partition(|(_, locked)| locked.request.plugin().is_some());
        let found = packages(catalog, &skills, |catalog, locked| {
            let by_path = catalog.find(&Selector::Path(locked.pin.path.clone()));
            Ok((by_path.or_else(|_| catalog.find(&locked.request.skill))?, Extent::Pinned(&locked.pin)))
        });
        let plugin = |(name, locked): &Locked<'a, '_>| {
            (*name, catalog.clone().and_then(|catalog| catalog.locked_plugin(name, &locked.pin)))
        };
        let checked = |((name, package), (_, locked)): ((_, Result<Package>), &(_, &LockEntry))| {
            (name, self.placed(package.and_then(|package| self.check(name, package, locked)), &locked.request))
        };
        found.into_iter().chain(plugins.iter().map(plugin)).zip(skills.iter().chain(&plugins)).map(checked).collect()
    }

    /// The locked content from the store, or from files that a teammate committed. A repaired
    /// copy on disk proves nothing: only its source tree shows what the lock's digest means.
    fn at_hand(&self, name: &SkillName, locked: &LockEntry, stored: Option<&Skills>) -> Result<Option<Package>> {
        let LockEntry { request, pin, .. } = locked;
        let missing_from_store = stored.is_none();
        let committed = || {
            let layout = locked.layout(self.fetcher.scope, name);
            let path = layout.folders.first()?;
            let mut source = Item::read_without_litter(path).or_log()?.as_folder()?.as_source();
            if source.digest() != pin.digest {
                source = source.restored_to(pin.digest)?;
            }
            Some(Skills::of(Arc::new(source), self.fetcher.compiler))
        };
        let committed = missing_from_store.then(committed).flatten();
        let Some(skills) = stored.or(committed.as_ref()) else { return Ok(None) };
        let Some(files) = skills.at(&pin.path) else { return Ok(None) };
        let tree = Arc::clone(&skills.tree);
        let package = match request.plugin() {
            Some(_) => Package::of_plugin(name, tree, pin.clone()),
            None => Package::new(name, tree, files, pin.clone()),
        };
        let mut package = self.placed(package, request)?;
        self.note_secrets(name, &request.source, &mut package);
        Ok(Some(Package { missing_from_store, ..package }))
    }

    pub fn catalog_at(
        &self,
        source: &Source,
        commit: Option<&Commit>,
        skills: &[Locked<'_, '_>],
    ) -> Result<Arc<Catalog>> {
        let Some(commit) = commit else {
            let only: Vec<_> = skills.iter().filter_map(|(_, locked)| locked.request.skill.name().cloned()).collect();
            return Catalog::read(self.fetcher.fetch(source, &only)?);
        };
        // A web URL's subpath may still hold the end of a branch's name.
        let holds_all = skills.iter().all(|(_, locked)| locked.pin.path.is_under(&source.subpath));
        let subpath = if holds_all { source.subpath.clone() } else { RelPath::default() };
        let folders = Vec::from_iter(skills.iter().map(|(_, locked)| &locked.pin.path));
        let snapshot = self.fetcher.fetch_commit(&Source { subpath, ..source.clone() }, commit, &folders);
        Catalog::read(snapshot.map_err(|error| match error.code {
            Code::NotFound => error.recode(Code::SourceChanged).hint(self.take_current("")),
            _ => error,
        })?)
    }

    fn check(&self, name: &SkillName, mut package: Package, locked: &LockEntry) -> Result<Package> {
        let LockEntry { request, pin, .. } = locked;
        if package.pin.digest == pin.digest {
            self.note_secrets(name, &request.source, &mut package);
            let pin = Pin { repaired: package.pin.repaired, requires: package.pin.requires.clone(), ..pin.clone() };
            return Ok(Package { pin, local_folder: None, missing_from_store: true, ..package });
        }
        // A folder that is shared with Windows may have lost its executable bits, there or here.
        if let Some(source) = (pin.commit.is_none() && is_local(&request.source))
            .then(|| package.source.restored_to(pin.digest))
            .flatten()
            && let Some(restored) =
                self.at_hand(name, locked, Some(&Skills::of(Arc::new(source), self.fetcher.compiler)))?
        {
            return Ok(Package { origin: package.origin, missing_from_store: true, ..restored });
        }
        let now = package.pin.digest.short();
        let locked = pin.digest.short();
        let message = format!("{} has other bytes ({now}) than the lock names ({locked})", request.source);
        let mut hint = self.take_current(name.as_str());
        if pin.commit.is_none() && is_local(&request.source) {
            hint += "; the lock may count files that git ignores, which that leaves out";
        }
        Err(Error::new(Code::SourceChanged, message).hint(hint))
    }

    /// A lock is followed exactly, also where it has a secret that a local folder would no longer give.
    fn note_secrets(&self, name: &SkillName, source: &Source, package: &mut Package) {
        if package.pin.commit.is_some() || !is_local(source) {
            return;
        }
        let secrets = some_of(package.source.files.keys().filter(|path| is_secret(path)), MOST_NAMED);
        if !secrets.is_empty() {
            let update = self.fetcher.scope.command(&format!("update {name}"));
            package.notes.push(format!("the lock has {secrets}; {update} leaves out a folder's untracked secrets"));
        }
    }

    fn take_current(&self, name: &str) -> String {
        let update = self.fetcher.scope.command(format!("update {name}").trim_end());
        format!("{update} locks what the source has now")
    }
}

fn is_local(source: &Source) -> bool {
    match source.location {
        Location::Local(_) => true,
        Location::Git(_) | Location::Web(_) | Location::Registry(_) => false,
    }
}

/// Equal for the sources that one fetch serves. What is not stored of two URLs may still choose different files.
fn fetch_key(source: &Source) -> (&Source, Option<&str>) {
    (source, source.private_url.expose())
}

/// Packages each of `skills`, in order, as `find` finds it in `catalog`.
fn packages<'a, 't, T>(
    catalog: &Result<Arc<Catalog>>,
    skills: &'t [(&'a SkillName, T)],
    find: impl for<'c> Fn(&'c Catalog, &'t T) -> Result<(&'c Candidate, Extent<'t>)>,
) -> Vec<(&'a SkillName, Result<Package>)> {
    let names = skills.iter().map(|(name, _)| *name);
    let all = catalog.as_ref().map_err(Error::clone).and_then(|catalog| {
        let found = Vec::from_iter(skills.iter().map(|(_, wanted)| find(catalog, wanted)));
        let chosen = found
            .iter()
            .zip(names.clone())
            .filter_map(|(found, name)| found.as_ref().ok().map(|(skill, extent)| (*skill, name, *extent)));
        let mut packages = catalog.packages_with(&Vec::from_iter(chosen))?.into_iter();
        let next = |found: Result<_>| found.map_or_else(|error| Some(Err(error)), |_| packages.next());
        Ok(names.clone().zip(found.into_iter().filter_map(next)).collect())
    });
    all.unwrap_or_else(|error| names.map(|name| (name, Err(error.clone()))).collect())
}

/// The skills of a source tree: itself, or those that it compiles to.
struct Skills {
    tree: Arc<Folder>,
    compiled: Option<BTreeMap<SkillName, Arc<Folder>>>,
}

impl Skills {
    fn of(tree: Arc<Folder>, compiler: Compiler) -> Self {
        let is_bundle = tree.files.contains_key(BUNDLE_FILE) && skill_file(&tree).is_err();
        let skills = || compiler(&tree).into_iter().flat_map(|compiled| compiled.skills);
        Self { compiled: is_bundle.then(|| skills().map(|(name, skill)| (name, Arc::new(skill))).collect()), tree }
    }

    /// The one that a lock has at `path`.
    fn at(&self, path: &RelPath) -> Option<&Arc<Folder>> {
        match &self.compiled {
            Some(skills) => skills.get(&path.file_name().parse::<SkillName>().ok()?),
            None => Some(&self.tree),
        }
    }
}
