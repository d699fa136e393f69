//! Takes over what is already in hosts' folders, and keeps every byte of it.
//!
//! A copy is tied to a source only where that is shown to have it. Any other skill is the user's own: it moves to the
//! folder `skills` beside the manifest, and is live.

pub(crate) mod plugins;
pub(crate) mod traces;
mod unmanaged;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillhold_model::text::some_of;
use skillhold_model::{RelPath, Result, SkillName, err};
use skillhold_store::{Folder, Item};

pub use self::plugins::HostPlugin;
pub use self::unmanaged::Unmanaged;
use crate::git::tracks;
use crate::npm::{Importer, NpmEntry, NpmLock};
use crate::resemblance::resembles;
use crate::{
    Catalog, Extent, ExtraContent, ExtraFile, Fetcher, Host, Hosts, Inherited, Location, Package, Scope, Selector,
    SkillRequest, Source, WantedSkill, real_path,
};

const OWN_SKILLS: &str = "skills";

#[derive(Debug)]
pub struct Adopter<'a> {
    fetcher: &'a Fetcher<'a>,
    importer: Importer<'a>,
    npm: Option<&'a NpmLock>,
    /// The sources in which to look for a copy that names none.
    sources: Vec<Source>,
    /// The hosts to prefer among those that share a folder.
    preferred: Hosts,
    /// What is to be written besides the skills.
    pub extras: Vec<ExtraFile>,
}

/// The folders and links that are one skill.
struct Copies {
    folders: Vec<PathBuf>,
    links: Vec<PathBuf>,
    /// The real folder that stands for all, and what it has.
    main: PathBuf,
    files: Arc<Folder>,
    differ: bool,
    /// Other skills of the same name.
    namesakes: Vec<PathBuf>,
}

impl Copies {
    /// `paths` has the real folders first.
    fn read(paths: &[PathBuf]) -> Result<Self> {
        let read = |path: &Path| {
            let files = Item::read_without_litter(path)?.as_folder().cloned();
            files.ok_or_else(|| err!(NotFound, "{} is no folder", path.display()))
        };
        let main = paths.first().map(|first| real_path(first)).unwrap_or_default();
        let (folders, links, namesakes) = Default::default();
        let mut copies = Self { files: read(&main)?, main, folders, links, differ: false, namesakes };
        for path in paths {
            let real = real_path(path);
            let files = if real == copies.main { Arc::clone(&copies.files) } else { read(&real)? };
            let is_same = copies.files.differences(&files).is_empty();
            if path.is_symlink() && (real == copies.main || copies.folders.contains(&real)) {
                copies.links.push(path.clone());
            } else if !path.is_symlink() && (is_same || resembles(&copies.files, &files)?) {
                copies.differ |= !is_same;
                copies.folders.push(path.clone());
            } else {
                copies.namesakes.push(path.clone());
            }
        }
        Ok(copies)
    }
}

impl<'a> Adopter<'a> {
    pub fn new(fetcher: &'a Fetcher<'a>, npm: Option<&'a NpmLock>, sources: Vec<Source>, preferred: Hosts) -> Self {
        let importer = Importer::new(fetcher, preferred.clone());
        Self { fetcher, importer, npm, sources, preferred, extras: Vec::new() }
    }

    fn scope(&self) -> &'a Scope {
        self.fetcher.scope
    }

    /// What to want so that the skill `name`, which is at `paths`, stays as it is.
    pub fn skill(&mut self, name: &SkillName, paths: &[PathBuf]) -> Result<WantedSkill> {
        let scope = self.scope();
        let copies = Copies::read(paths)?;
        let mut notes = Vec::new();
        // Links alone lead to a folder that its author works in.
        let tied = if copies.folders.is_empty() { None } else { self.upstream(name, &copies, &mut notes) };
        let (mut want, base) = tied.map_or_else(|| self.own(name, &copies), Ok)?;
        let Copies { folders, links, differ, namesakes, main, .. } = copies;
        (want.request.hosts, want.request.folders) = self.readers(folders.iter().chain(&links));
        want.request.copy = differ;
        if differ {
            let diff = scope.command(&format!("diff {name}"));
            notes.push(format!("its copies differ, so each stays, with its differences as edits; {diff} shows them"));
        }
        if !namesakes.is_empty() {
            let paths = some_of(namesakes.iter().map(|path| scope.show(path)), 3);
            notes.push(format!("another skill of its name stays as it is, unmanaged: {paths}"));
        }
        want.package.place(scope, &want.request)?;
        if want.package.pin.live.is_none()
            && base.digest() != want.package.installed.digest()
            && tracks(&main) == Ok(true)
        {
            let restore = scope.command(&format!("restore {name}"));
            notes.push(format!("clones will take what its installer changed for edits; {restore} takes that out"));
        }
        want.package.notes.append(&mut notes);
        Ok(WantedSkill { inherited: Some(Inherited { folders, links, base, keeps_bytes: true }), ..want })
    }

    /// The hosts that read `paths`, and their folders if those are not the usual ones.
    fn readers<'p>(&self, paths: impl Iterator<Item = &'p PathBuf>) -> (Hosts, Vec<String>) {
        let scope = self.scope();
        let parents = BTreeSet::from_iter(paths.filter_map(|path| path.parent()));
        let mut hosts = Hosts::new();
        for parent in &parents {
            let usual = Host::all().filter(|host| matches!(scope.folders(*host), [only] if only == parent));
            let usual = Hosts::from_iter(usual);
            let has_it = |host: &Host| scope.folders(*host).iter().any(|folder| folder == parent);
            let reads_it = |host: &Host| scope.read_folders(*host).any(|folder| folder == parent);
            let any =
                usual.first().copied().or_else(|| Host::all().find(has_it)).or_else(|| Host::all().find(reads_it));
            let choices = [&usual & &self.preferred, &usual & &Host::universal(), Hosts::from_iter(any)];
            hosts.extend(choices.into_iter().find(|hosts| !hosts.is_empty()).unwrap_or_default());
        }
        let usual = BTreeSet::from_iter(hosts.iter().flat_map(|host| scope.folders(*host)).map(PathBuf::as_path));
        let chosen = parents.iter().filter(|_| usual != parents).map(|parent| scope.show(parent)).collect();
        (hosts, chosen)
    }

    /// The skill as a source has it, and the copy before any edit.
    fn upstream(
        &mut self,
        name: &SkillName,
        copies: &Copies,
        notes: &mut Vec<String>,
    ) -> Option<(WantedSkill, Arc<Folder>)> {
        let scope = self.scope();
        let listed = self.npm.and_then(|lock| lock.entry_of(&copies.main));
        let listed = listed.and_then(|entry| Some((entry.source().ok()?, entry.clone())));
        let claims = traces::claimed_source(&copies.files, &copies.main).into_iter().chain(listed.clone());
        let guesses = self.sources.iter().map(|source| (source.clone(), None));
        let all = claims.filter_map(|(source, entry)| Some((scope.anchor(source, scope.root()).ok()?, Some(entry))));
        let mut failure = None;
        for (source, entry) in Vec::from_iter(all.chain(guesses)) {
            let is_the_copy = matches!(&source.location, Location::Local(path) if scope.locate(path) == copies.main);
            match self.importer.find(name, entry.as_ref().unwrap_or(&NpmEntry::default()), &source, Some(&copies.files))
            {
                Ok(_) if is_the_copy => {}
                Ok((package, skill)) => {
                    let base = as_installed(&package.source, &copies.files);
                    return Some((WantedSkill::new(SkillRequest::new(source, skill, Hosts::new()), package), base));
                }
                Err(cause) => failure = failure.or(entry.map(|_| (source, cause))),
            }
        }
        let (source, cause) = failure?;
        notes.push(format!("it names {source} as its source, which cannot be shown: {cause}"));
        None
    }

    fn own(&mut self, name: &SkillName, copies: &Copies) -> Result<(WantedSkill, Arc<Folder>)> {
        let scope = self.scope();
        let (source, catalog) = match copies.folders.is_empty() {
            true => {
                let source = scope.anchor(local(&scope.show_at_home(&copies.main)), scope.root())?;
                (source.clone(), Catalog::read(self.fetcher.fetch(&source, &[])?)?)
            }
            false => self.move_in(name, &copies.main)?,
        };
        let skill = catalog.find(&Selector::Path(RelPath::default()))?;
        let mut request = SkillRequest::new(source, catalog.selector_for(skill), Hosts::new());
        let unread = || err!(BadSkill, "it cannot be read");
        let mut package = catalog.packages_with(&[(skill, name, Extent::of(&request))])?.pop().ok_or_else(unread)??;
        let has_repository = copies.main.join(".git").exists();
        request.live = has_repository || package.local_folder.is_none_or(|folder| !folder.is_own || folder.has_more);
        // Nothing is left out of a folder that moves whole.
        package.notes.retain(|note| !note.starts_with("left out"));
        if !copies.folders.is_empty() {
            package.notes.push(format!("no source is known to have it, so it moves to {}", self.shown_home(name)));
            self.keep_out_of_git(name, &package);
        }
        let is_linked = !copies.differ && package.pin.repaired.is_none();
        let base = if is_linked { Arc::clone(&copies.files) } else { Arc::clone(&package.source) };
        Ok((WantedSkill::new(request, package), base))
    }

    fn shown_home(&self, name: &SkillName) -> String {
        self.scope().show(&self.scope().file(OWN_SKILLS).join(name.as_str()))
    }

    /// Plans a copy of `folder` among the scope's own skills, and reads it as if it were there.
    fn move_in(&mut self, name: &SkillName, folder: &Path) -> Result<(Source, Arc<Catalog>)> {
        let written = format!("./{OWN_SKILLS}/{name}");
        let path = self.scope().locate(&written);
        let item = Item::read(folder)?;
        match Item::read(&path)? {
            Item::Absent => self.add_extra(name, path, ExtraContent::Whole(item)),
            there if there.content() == item.content() => {}
            _ => {
                let error = err!(NameTaken, "it would move to {}, which has other files", self.shown_home(name));
                return Err(error
                    .hint(format!("if that is its source, run `skillhold add {written} --replace`; else rename one")));
            }
        }
        let snapshot = self.fetcher.fetch(&local(&folder.to_string_lossy()), &[])?;
        Ok((local(&written), Catalog::read(snapshot.moved_to(self.scope(), &written))?))
    }

    /// A host's folder may have been ignored as a whole, and the skill's new one is not.
    fn keep_out_of_git(&mut self, name: &SkillName, package: &Package) {
        let rules = package.left_out.iter().map(|path| crate::git::ignore_rule(&format!("{name}/{path}")));
        let path = self.scope().file(OWN_SKILLS).join(".gitignore");
        self.add_extra(name, path, ExtraContent::Lines(rules.collect()));
    }

    fn add_extra(&mut self, name: &SkillName, path: PathBuf, content: ExtraContent) {
        self.extras.push(ExtraFile { path, content, for_skill: Some(name.clone()) });
    }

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

fn local(path: &str) -> Source {
    Source::at(Location::Local(path.to_owned()))
}

/// `source` as an installer has made `copy` of it, before anyone edited that.
fn as_installed(source: &Folder, copy: &Folder) -> Arc<Folder> {
    let mut base = source.as_source();
    for difference in source.differences(copy).into_iter().filter(traces::is_from_installer) {
        base.files.remove(difference.path);
        base.files.extend(
            difference.new.map(|file| (difference.path.clone(), skillhold_store::File { mode: None, ..file.clone() })),
        );
    }
    Arc::new(base)
}
