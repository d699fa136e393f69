//! Takes over what npm `skills` installed.
//!
//! Its lock has no commit and no hosts. The hosts are read off the disk, and the commit is found
//! by searching the source's history for the folder that has the lock's hash.

mod lock;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use skillhold_model::{Error, RelPath, Result, SkillName, err};
use skillhold_store::{Folder, Item};

use crate::adopt::traces::{is_from_installer, is_omitted};
use crate::fetch::{ListingNode, ignored_by_name};
use crate::hosts::SHARED;
use crate::resemblance::resembles;
use crate::scope::real_path;
use crate::{
    Candidate, Catalog, Commit, Fetcher, Host, Hosts, Inherited, Package, Selector, SkillRequest, Source, WantedSkill,
    skill_file,
};

pub use self::lock::{NpmEntry, NpmLock, PROJECT_LOCK};

/// How many versions of one skill are tried before the search gives up.
const MOST_VERSIONS: usize = 100;

#[derive(Debug)]
pub struct Importer<'a> {
    fetcher: &'a Fetcher<'a>,
    /// The hosts to prefer among those that share a folder, and to use where no files are.
    preferred: Hosts,
    catalogs: BTreeMap<(Source, Option<Commit>), Result<Arc<Catalog>>>,
    with_history: BTreeSet<Source>,
}

/// What is on disk under one name.
#[derive(Default)]
struct Traces {
    folders: Vec<PathBuf>,
    links: Vec<PathBuf>,
    hosts: Hosts,
    copy: Option<Arc<Folder>>,
    /// Whether the real folders differ from one another.
    differ: bool,
}

impl Traces {
    fn is_copy(&self, folder: &Folder, name: &SkillName, theirs: &str) -> Result<bool> {
        // Several names can share a folder there: all Chinese ones are `unnamed-skill`.
        let declared = || SkillName::from_words(&skill_file(folder).ok()?.name?).ok();
        match &self.copy {
            Some(first) => resembles(first, folder),
            None => Ok(theirs == name.as_str() || declared().as_ref() == Some(name)),
        }
    }
}

impl<'a> Importer<'a> {
    pub fn new(fetcher: &'a Fetcher<'a>, preferred: Hosts) -> Self {
        Self { fetcher, preferred, catalogs: BTreeMap::new(), with_history: BTreeSet::new() }
    }

    /// What to want so that the skill `name` stays the version that it is, edits included.
    /// `key` is its name in the lock.
    pub fn import(&mut self, name: &SkillName, key: &str, entry: &NpmEntry) -> Result<WantedSkill> {
        let scope = self.fetcher.scope;
        let source = scope.anchor(entry.source()?, scope.root())?;
        let Traces { folders, links, hosts, copy, differ } = self.traces(name, &lock::folder_name(key))?;
        let (mut package, skill) = match (self.find(name, entry, &source, copy.as_deref()), &copy) {
            (Ok(found), _) => found,
            (Err(cause), Some(copy)) => (as_it_stands(name, entry, copy, &cause)?, Selector::Name(name.clone())),
            (Err(cause), None) => return Err(cause),
        };
        if differ {
            let restore = scope.command(&format!("restore {name}"));
            let note = format!("its copies differ, which counts as edits; if one is just older, run {restore}");
            package.notes.push(note);
        }
        // What it left out was not deleted by the user, so it is not in the base of their edits.
        let kept = |path: &RelPath| !is_omitted(path) || copy.iter().any(|copy| copy.files.contains_key(path));
        let mut base = package.source.as_source();
        base.files.retain(|path, _| kept(path));
        let base = Arc::new(base);
        let hosts = if hosts.is_empty() { self.preferred.clone() } else { hosts };
        let request =
            SkillRequest { copy: links.is_empty() && folders.len() > 1, ..SkillRequest::new(source, skill, hosts) };
        let inherited = copy.map(|_| Inherited { folders, links, base, keeps_bytes: false });
        Ok(WantedSkill { inherited, ..WantedSkill::new(request, package) })
    }

    /// Each folder that npm `skills` writes, the shared one first, with the hosts that read it.
    fn readers(&self) -> Vec<(&'a PathBuf, Hosts)> {
        let scope = self.fetcher.scope;
        let mut readers: BTreeMap<&PathBuf, Hosts> = BTreeMap::new();
        for host in Host::all() {
            if let Some(folder) = scope.folders(host).first() {
                readers.entry(folder).or_default().insert(host);
            }
        }
        let mut readers: Vec<_> = readers.into_iter().collect();
        readers.sort_by_key(|(folder, _)| Some(*folder) != scope.shared_folder());
        readers
    }

    /// Finds the skill `name`, which npm `skills` put in folders named `theirs`.
    fn traces(&self, name: &SkillName, theirs: &str) -> Result<Traces> {
        let scope = self.fetcher.scope;
        let mut traces = Traces::default();
        let shared = scope.shared_folder().map(|folder| folder.join(theirs));
        for (folder, hosts) in self.readers() {
            let path = folder.join(theirs);
            let preferred = &hosts & &self.preferred;
            // A project's own `skills/` is more often a source than a host's folder.
            let may_be_source = *folder == scope.project.join("skills") && preferred.is_empty();
            let leads_home =
                |real| traces.folders.contains(&real) || (shared.as_ref() == Some(&real) && !real.exists());
            match Item::read_without_litter(&path)? {
                Item::Folder(copy) if !may_be_source && traces.is_copy(&copy, name, theirs)? => {
                    traces.differ |=
                        !traces.copy.get_or_insert_with(|| Arc::clone(&copy)).differences(&copy).is_empty();
                    traces.folders.push(path);
                }
                Item::Link(_) if leads_home(real_path(&path)) => traces.links.push(path),
                _ => continue,
            }
            // Of the many hosts that share a folder, few are in use; but one that was linked to it is.
            let neutral = &hosts & &Host::universal();
            let linked = hosts.iter().filter(|host| !neutral.is_empty() && host.project_folder() != SHARED);
            traces.hosts.extend(linked);
            let any = || if neutral.is_empty() { hosts.iter().take(1).copied().collect() } else { neutral.clone() };
            traces.hosts.extend(if preferred.is_empty() { any() } else { preferred });
        }
        if traces.copy.is_none() && !traces.links.is_empty() {
            traces.hosts.extend(Host::universal());
        }
        Ok(traces)
    }

    fn catalog(&mut self, source: &Source, commit: Option<Commit>) -> Result<Arc<Catalog>> {
        let fetcher = self.fetcher;
        let read = |(source, commit): &(Source, Option<Commit>)| {
            let snapshot = match commit {
                Some(commit) => fetcher.at_commit(source, commit.clone())?,
                None => fetcher.fetch(source, &[])?,
            };
            Catalog::read(snapshot)
        };
        self.catalogs.entry((source.clone(), commit)).or_insert_with_key(read).clone()
    }

    /// The version that was installed, or failing that the newest.
    pub(crate) fn find(
        &mut self,
        name: &SkillName,
        entry: &NpmEntry,
        source: &Source,
        copy: Option<&Folder>,
    ) -> Result<(Package, Selector)> {
        let newest = self.catalog(source, None)?;
        let version = |catalog: &Arc<Catalog>, fetcher| -> Result<(Package, Selector, bool)> {
            let by_path = entry.folder().and_then(|path| catalog.find(&Selector::Path(path)).ok());
            let by_name = || catalog.find(&Selector::Name(name.clone()));
            let candidate = by_path.map_or_else(by_name, Ok)?;
            let unread = || err!(BadSkill, "the skill could not be read");
            let package = catalog.packages(&[(candidate, name)])?.pop().ok_or_else(unread)??;
            let differences = copy.map(|copy| package.source.differences(copy));
            // What a local source now leaves out stays in the copy, as an edit.
            let is_left_out = |path: &RelPath| package.left_out.iter().any(|outer| path.is_under(outer));
            let is_on_disk = differences.is_some_and(|all| {
                all.iter().all(|one| is_omitted(one.path) || is_from_installer(one) || is_left_out(one.path))
            });
            let is_it = is_on_disk || has_hash(entry, catalog, candidate, fetcher)?;
            Ok((package, catalog.selector_for(candidate), is_it))
        };
        let latest = version(&newest, self.fetcher);
        let path = entry.folder().or(latest.as_ref().ok().map(|(package, ..)| package.pin.path.clone()));
        if let (Some(head), Some(path), false) = (&newest.snapshot.commit, path, matches!(latest, Ok((_, _, true)))) {
            let mirror = self.fetcher.mirror(source);
            if !self.fetcher.offline && self.with_history.insert(source.clone()) {
                mirror.fetch_history(self.fetcher.progress)?;
            }
            let commits = mirror.history(head, &path, MOST_VERSIONS)?;
            if !mirror.is_offline() {
                mirror.fetch_versions(head, &commits, &path)?;
            }
            for commit in commits {
                if let Ok((package, selector, true)) = version(&self.catalog(source, Some(commit))?, self.fetcher) {
                    return Ok((package, selector));
                }
            }
        }
        match latest? {
            (package, selector, true) => Ok((package, selector)),
            (mut package, selector, false) if copy.is_none() => {
                package.notes.push("the version in the old lock was not found, so this is the newest".into());
                Ok((package, selector))
            }
            _ => Err(err!(SourceChanged, "{source} no longer has the installed version")),
        }
    }
}

/// Whether `candidate`, as it stands in the source, has the hash in the lock.
fn has_hash(entry: &NpmEntry, catalog: &Catalog, candidate: &Candidate, fetcher: &Fetcher<'_>) -> Result<bool> {
    let snapshot = &catalog.snapshot;
    let path = &candidate.path;
    if let (Some(commit), 40) = (&snapshot.commit, entry.hash.len()) {
        let tree = fetcher.mirror(&snapshot.source).object(&format!("{commit}:{}", path.as_str()));
        return Ok(tree.as_ref() == Some(&entry.hash));
    }
    let files = snapshot.listing.under(path).filter_map(|(inner, node)| match node {
        ListingNode::File(file) => Some((inner.relative_to(path)?, file.clone())),
        _ => None,
    });
    entry.matches(&snapshot.folder(&files.collect::<Vec<_>>())?)
}

/// The installed files themselves as the locked version, for when no source has them.
fn as_it_stands(name: &SkillName, entry: &NpmEntry, copy: &Folder, cause: &Error) -> Result<Package> {
    let mut source = copy.as_source();
    let ignored = ignored_by_name(source.files.keys());
    source.files.retain(|path, _| !ignored.contains_key(path));
    let source = Arc::new(source);
    let mut package =
        Package::new(name, Arc::clone(&source), &source, crate::Pin::at(None, &entry.folder().unwrap_or_default()))?;
    package.leave_out(&Vec::from_iter(ignored));
    package.pin.unverified = !entry.matches(copy)?;
    package.notes.push(format!("locked as it stands on disk, with no commit: {cause}"));
    if package.pin.unverified {
        let note = "it is `unverified`: any edits cannot be told from the original, and a clone can get it only \
                    from a committed folder; import again once its source has that version";
        package.notes.push(note.into());
    }
    Ok(package)
}
