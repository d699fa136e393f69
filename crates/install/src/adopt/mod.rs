//! Takes over what is already in hosts' folders, and keeps every byte of it.
//!
//! A copy is tied to a source only where that is shown to have it.

mod own;
pub(crate) mod plugins;
mod takeover;
pub(crate) mod traces;
mod unmanaged;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillhold_model::text::some_of;
use skillhold_model::{Code, Result, SkillName, err};
use skillhold_store::{Folder, Item};

pub use self::plugins::HostPlugin;
pub use self::unmanaged::Unmanaged;
use crate::git::tracks;
use crate::npm::{Importer, NpmEntry, NpmLock};
use crate::resemblance::resembles;
use crate::{
    ExtraContent, ExtraFile, Fetcher, Host, Hosts, Inherited, Location, Scope, SkillRequest, Source, WantedSkill,
    real_path,
};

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
    /// The skills that point outside their folders, and so must stay where they are.
    pub staying: Vec<SkillName>,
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
        Self { fetcher, importer, npm, sources, preferred, extras: Vec::new(), staying: Vec::new() }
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
        let (hosts, chosen) = self.readers(copies.folders.iter().chain(&copies.links));
        let (mut want, base) = match tied {
            Some((want, base)) => (want, Some(base)),
            None => (self.own(name, &copies, &hosts)?, None),
        };
        let Copies { folders, links, differ, namesakes, main, files } = copies;
        want.request.hosts = hosts;
        want.request.folders = chosen;
        want.request.copy |= differ;
        if differ {
            let diff = scope.command(&format!("diff {name}"));
            notes.push(format!("its copies differ, so each stays, with its differences as edits; {diff} shows them"));
        }
        if !namesakes.is_empty() {
            let paths = some_of(namesakes.iter().map(|path| scope.show(path)), 3);
            notes.push(format!("another skill of its name stays as it is, unmanaged: {paths}"));
        }
        want.package.place(scope, &want.request)?;
        // What a copy has beyond its source stays in it, as edits.
        let is_linked = scope.layout(name, &want.request, &want.package.pin).source.is_some();
        let base = base.unwrap_or_else(|| if is_linked { files } else { Arc::clone(&want.package.source) });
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
        notes.push(match cause.code {
            Code::SourceChanged => {
                format!("it names {source} as its source, and no install from there gives just its files")
            }
            _ => format!("it names {source} as its source, which cannot be read: {cause}"),
        });
        None
    }

    fn add_extra(&mut self, name: &SkillName, path: PathBuf, content: ExtraContent) {
        self.extras.push(ExtraFile { path, content, for_skill: Some(name.clone()) });
    }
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
