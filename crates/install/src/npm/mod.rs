//! Takes over what npm `skills` installed.
//!
//! Its lock has no commit and no hosts. The hosts are read off the disk, and the commit is found
//! by searching the source's history for the folder that has the lock's hash.

mod lock;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use skillhold_model::{Code, Error, RelPath, Result, SkillName};
use skillhold_store::{Folder, Item};

pub use self::lock::{NpmEntry, NpmLock};
use crate::scope::real_path;
use crate::source::Node;
use crate::survey::resembles;
use crate::{Candidate, Catalog, Commit, Fetcher, Host, Hosts, Inherited, Package, Request, Selector, Source, Want};

/// How many versions of one skill are tried before the search gives up.
const MOST_VERSIONS: usize = 100;

/// What its installed copies leave out.
fn is_omitted(path: &RelPath) -> bool {
    path.file_name() == "metadata.json" || path.parts().any(|part| part == "__pypackages__")
}

#[derive(Debug)]
pub struct Importer<'a> {
    fetcher: &'a Fetcher<'a>,
    /// The hosts to prefer among those that share a folder, and to use where no files are.
    preferred: Hosts,
    catalogs: BTreeMap<(Source, Option<Commit>), Result<Rc<Catalog>>>,
    with_history: BTreeSet<Source>,
}

/// What is on disk under one name.
#[derive(Default)]
struct Traces {
    folders: Vec<PathBuf>,
    links: Vec<PathBuf>,
    hosts: Hosts,
    copy: Option<Arc<Folder>>,
}

impl<'a> Importer<'a> {
    pub fn new(fetcher: &'a Fetcher<'a>, preferred: Hosts) -> Self {
        Self { fetcher, preferred, catalogs: BTreeMap::new(), with_history: BTreeSet::new() }
    }

    /// What to want so that the skill `name` stays the version that it is, edits included.
    pub fn import(&mut self, name: &SkillName, entry: &NpmEntry) -> Result<Want> {
        let scope = self.fetcher.scope;
        let source = scope.anchor(entry.source()?, scope.root())?;
        let Traces { folders, links, hosts, copy } = self.traces(name)?;
        let (package, skill) = match (self.find(name, entry, &source, copy.as_deref()), &copy) {
            (Ok(found), _) => found,
            (Err(cause), Some(copy)) => (as_it_stands(name, entry, copy, &cause)?, Selector::Name(name.clone())),
            (Err(cause), None) => return Err(cause),
        };
        // What it left out was not deleted by the user, so it is not in the base of their edits.
        let kept = |path: &RelPath| !is_omitted(path) || copy.iter().any(|copy| copy.files.contains_key(path));
        let mut base = package.source.as_source();
        base.files.retain(|path, _| kept(path));
        let base = Arc::new(base);
        let request = Request {
            source,
            skill,
            hosts: if hosts.is_empty() { self.preferred.clone() } else { hosts },
            copy: links.is_empty() && folders.len() > 1,
            enabled: true,
        };
        Ok(Want { request, package, afresh: false, inherited: copy.map(|_| Inherited { folders, links, base }) })
    }

    /// Each folder that npm `skills` writes, the shared one first, with the hosts that read it.
    fn readers(&self) -> Vec<(&'a PathBuf, Hosts)> {
        let scope = self.fetcher.scope;
        let mut readers: BTreeMap<&PathBuf, Hosts> = BTreeMap::new();
        // A project's own `skills/` is more often a source than a host's folder.
        let is_likely = |host: &Host| host.project_folder().starts_with('.') || self.preferred.contains(host);
        for host in Host::all().filter(is_likely) {
            if let Some(folder) = scope.folders(host).first() {
                readers.entry(folder).or_default().insert(host);
            }
        }
        let mut readers: Vec<_> = readers.into_iter().collect();
        readers.sort_by_key(|(folder, _)| Some(*folder) != scope.shared_folder());
        readers
    }

    fn traces(&self, name: &SkillName) -> Result<Traces> {
        let mut traces = Traces::default();
        for (folder, hosts) in self.readers() {
            let path = folder.join(name.as_str());
            let is_copy = |other: &Folder| traces.copy.as_ref().map_or(Ok(true), |first| resembles(first, other));
            match Item::read_without_litter(&path)? {
                Item::Folder(copy) if is_copy(&copy)? => {
                    traces.copy.get_or_insert(copy);
                    traces.folders.push(path);
                }
                Item::Link(_) if traces.folders.contains(&real_path(&path)) => traces.links.push(path),
                _ => continue,
            }
            let preferred = &hosts & &self.preferred;
            let neutral = Some(&hosts & &Host::universal()).filter(|neutral| !neutral.is_empty());
            let any = || neutral.unwrap_or_else(|| hosts.into_iter().take(1).collect());
            traces.hosts.extend(if preferred.is_empty() { any() } else { preferred });
        }
        Ok(traces)
    }

    fn catalog(&mut self, source: &Source, commit: Option<Commit>) -> Result<Rc<Catalog>> {
        let fetcher = self.fetcher;
        let read = |(source, commit): &(Source, Option<Commit>)| {
            let snapshot = match commit {
                Some(commit) => fetcher.at_commit(source, commit.clone())?,
                None => fetcher.fetch(source, &[])?,
            };
            Ok(Rc::new(Catalog::read(snapshot)?))
        };
        self.catalogs.entry((source.clone(), commit)).or_insert_with_key(read).clone()
    }

    /// The version that was installed, or failing that the newest.
    fn find(
        &mut self,
        name: &SkillName,
        entry: &NpmEntry,
        source: &Source,
        copy: Option<&Folder>,
    ) -> Result<(Package, Selector)> {
        let newest = self.catalog(source, None)?;
        let version = |catalog: &Catalog, fetcher| -> Result<(Package, Selector, bool)> {
            let by_path = entry.folder().and_then(|path| catalog.find(&Selector::Path(path)).ok());
            let by_name = || catalog.find(&Selector::Name(name.clone()));
            let candidate = by_path.map_or_else(by_name, Ok)?;
            let unread = || Error::new(Code::BadSkill, "the skill could not be read");
            let package = catalog.packages(&[(candidate, name)])?.pop().ok_or_else(unread)??;
            let differences = copy.map(|copy| package.source.differences(copy));
            let is_on_disk = differences.is_some_and(|all| all.iter().all(|one| is_omitted(one.path)));
            let is_it = is_on_disk || has_hash(entry, catalog, candidate, fetcher)?;
            Ok((package, catalog.selector_for(candidate), is_it))
        };
        let latest = version(&newest, self.fetcher);
        let path = entry.folder().or(latest.as_ref().ok().map(|(package, ..)| package.pin.path.clone()));
        if let (Some(head), Some(path), false) = (&newest.snapshot.commit, path, matches!(latest, Ok((_, _, true)))) {
            let mirror = self.fetcher.mirror(source);
            if !self.fetcher.offline && self.with_history.insert(source.clone()) {
                mirror.fetch_history(self.fetcher)?;
            }
            for commit in mirror.history(head, &path, MOST_VERSIONS)? {
                if let Ok((package, selector, true)) = version(&*self.catalog(source, Some(commit))?, self.fetcher) {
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
            _ => Err(Error::new(Code::SourceChanged, format!("{source} no longer has the installed version"))),
        }
    }
}

/// Whether `candidate`, as it stands in the source, has the hash in the lock.
fn has_hash(entry: &NpmEntry, catalog: &Catalog, candidate: &Candidate, fetcher: &Fetcher<'_>) -> Result<bool> {
    let (snapshot, path) = (&catalog.snapshot, &candidate.path);
    if let (Some(commit), 40) = (&snapshot.commit, entry.hash.len()) {
        let tree = fetcher.mirror(&snapshot.source).object(&format!("{commit}:{}", path.as_str()));
        return Ok(tree.as_ref() == Some(&entry.hash));
    }
    let files = snapshot.listing.under(path).filter_map(|(inner, node)| match node {
        Node::File(file) => Some((inner.relative_to(path)?, file.clone())),
        _ => None,
    });
    let folder = snapshot.folders(&[&files.collect::<Vec<_>>()])?.pop().transpose()?;
    folder.map_or(Ok(false), |folder| entry.matches(&folder))
}

/// The installed files themselves as the locked version, for when no source has them.
fn as_it_stands(name: &SkillName, entry: &NpmEntry, copy: &Folder, cause: &Error) -> Result<Package> {
    let mut package = Package::new(name, Arc::new(copy.as_source()), None, entry.folder().unwrap_or_default())?;
    package.pin.unverified = !entry.matches(copy)?;
    package.notes.push(format!("locked as it stands on disk, with no commit: {cause}"));
    Ok(package)
}
