//! Reads skills whole: alone, as they are published, or with all that they need from their source.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use crate::live::LocalFolder;
use crate::plugin::ENTRY_FILE;
use rayon::prelude::*;
use skillhold_model::text::some_of;
use skillhold_model::{Error, RelPath, Result, SkillName, err, limits};
use skillhold_store::{File, Folder};

use super::completion::{Completed, Depth, Reading};
use super::search::check_files;
use super::{Candidate, Catalog, Files};
use crate::fetch::{IgnoreReason, ListingNode, Submodules, is_secret};
use crate::hosts::SHARED;
use crate::references::survey::survey;
use crate::references::{BUILDS_FOLDER, Build, References, SOURCE_FOLDER};
use crate::{Hosts, Package, Pin, SkillRequest};

/// How much of its source a skill is read with.
#[derive(Debug, Clone, Copy)]
pub enum Extent<'a> {
    /// Its own folder, without what git keeps elsewhere.
    Alone,
    /// That with the skills inside it.
    AsItIs,
    /// What it points at now, and the build for each of these hosts. With none, it is this build or no other.
    Whole(Option<&'a Hosts>),
    /// What it had when it was locked.
    Pinned(&'a Pin),
}

impl<'a> Extent<'a> {
    /// All that `request` asks for. One that names a path wants that build.
    pub fn of(request: &'a SkillRequest) -> Self {
        if request.live { Self::AsItIs } else { Self::Whole(request.skill.name().map(|_| &request.hosts)) }
    }
}

impl Catalog {
    /// Reads each candidate's own folder, and makes it ready to install under the name beside it.
    pub fn packages(self: &Arc<Self>, chosen: &[(&Candidate, &SkillName)]) -> Result<Vec<Result<Package>>> {
        self.packages_with(&Vec::from_iter(chosen.iter().map(|(skill, name)| (*skill, *name, Extent::Alone))))
    }

    /// The same, each with as much as its extent says.
    pub fn packages_with(
        self: &Arc<Self>,
        chosen: &[(&Candidate, &SkillName, Extent<'_>)],
    ) -> Result<Vec<Result<Package>>> {
        let builds = Vec::from_iter(chosen.iter().map(|(skill, _, extent)| match extent {
            Extent::Whole(Some(hosts)) => self.builds_for(skill, hosts),
            _ => BTreeMap::new(),
        }));
        let wanted = Vec::from_iter(chosen.iter().zip(&builds).map(|((skill, _, extent), builds)| {
            // The build in the shared folder is the main one, since links lead there.
            let main = builds.iter().min_by_key(|(host, _)| host.project_folder() != SHARED);
            let main = main.map_or(*skill, |(_, build)| *build);
            let others = builds.iter().filter(|(_, build)| build.path != main.path);
            (main, *extent, BTreeMap::from_iter(others.map(|(host, build)| (*host, &build.path))))
        }));
        let depths = Vec::from_iter(wanted.iter().map(|(skill, extent, _)| match extent {
            Extent::Pinned(pin) => (&skill.path, Depth::Pinned(pin)),
            Extent::Whole(_) | Extent::AsItIs if skill.compiled.is_none() => (&skill.path, Depth::Needed),
            _ => (&skill.path, Depth::None),
        }));
        let completed = self.complete(&depths, |catalog, indexes| {
            let wanted = Vec::from_iter(indexes.iter().filter_map(|index| wanted.get(*index)));
            let skills = Vec::from_iter(wanted.iter().map(|(skill, ..)| catalog.candidate_at(&skill.path)));
            let lists = Vec::from_iter(skills.iter().map(|skill| skill.as_ref().map_or(&[][..], |one| &one.files)));
            let each = Vec::from_iter(wanted.iter().zip(&skills).zip(catalog.snapshot.folders(&lists)?));
            Ok(catalog.snapshot.in_rounds(&each, |(((_, extent, builds), skill), own)| {
                let skill = Result::clone(skill)?;
                let own = own
                    .clone()
                    .map_err(|error| if error.file.is_some() { error } else { error.in_file(&skill.path) })?;
                catalog.read_skill(skill, own, *extent, builds)
            }))
        })?;
        let each = chosen.par_iter().zip(&wanted).zip(completed);
        Ok(each.map(|(((_, name, _), (skill, ..)), completed)| package(&skill.path, name, completed?)).collect())
    }

    /// The name, the path and the files of each of `chosen`. With none, of every skill whose files can be had,
    /// whether or not it could be installed.
    pub fn contents(self: &Arc<Self>, chosen: &[&Candidate]) -> Result<Vec<(String, RelPath, Arc<Folder>)>> {
        let skills = if chosen.is_empty() { Vec::from_iter(self.candidates.values()) } else { chosen.to_vec() };
        let skills = skills.into_iter().map(|skill| (skill.name.to_string(), &skill.path, skill.compiled.clone()));
        let name = |path: &RelPath| if path.is_root() { self.snapshot.title() } else { path.file_name().to_owned() };
        let others = self.unreadable.iter().filter(|_| chosen.is_empty()).map(|(path, _)| (name(path), path, None));
        let all = Vec::from_iter(skills.chain(others));
        let depth = |compiled: &Option<_>| if compiled.is_some() { Depth::None } else { Depth::Needed };
        let wanted = Vec::from_iter(all.iter().map(|(_, path, compiled)| (*path, depth(compiled))));
        let completed = self.complete(&wanted, |catalog, indexes| {
            let paths = Vec::from_iter(indexes.iter().filter_map(|index| Some(wanted.get(*index)?.0)));
            let files = |path: &&RelPath| match catalog.unreadable.iter().find(|(own, _)| own == *path) {
                Some((_, files)) => Ok(files.as_slice()),
                None => catalog.candidate_at(path).map(|skill| skill.files.as_slice()),
            };
            let folders = catalog.snapshot.folders(&paths.iter().map(files).collect::<Result<Vec<_>>>()?)?;
            let reading = |(path, tree): (&&RelPath, Result<Folder>)| {
                Ok(Reading { tree: tree?, reached: catalog.snapshot.submodules_for(path), rest: () })
            };
            Ok(paths.iter().zip(folders).map(reading).collect())
        })?;
        let read = |((name, path, compiled), completed): ((String, &RelPath, Option<_>), Result<Completed<()>>)| {
            Ok((name, path.clone(), compiled.map_or_else(|| completed.map(|one| Arc::new(one.tree)), Ok)?))
        };
        all.into_iter().zip(completed).map(read).collect()
    }

    fn candidate_at(&self, path: &RelPath) -> Result<&Candidate> {
        let problem = || self.problems.iter().find(|problem| problem.paths.contains(path));
        let missing =
            || problem().map_or_else(|| err!(NotFound, "there is no skill at {path}"), |one| one.error.clone());
        self.candidates.get(path).ok_or_else(missing)
    }

    /// The source tree of `skill`, whose files are `own` and whose other builds are at `builds`.
    fn read_skill(
        &self,
        skill: &Candidate,
        mut own: Folder,
        extent: Extent<'_>,
        builds: &BTreeMap<crate::Host, &RelPath>,
    ) -> Result<Reading<Option<References>>> {
        let reached = RefCell::new(self.snapshot.submodules_for(&skill.path));
        let references = match extent {
            Extent::AsItIs => {
                own.files.extend(self.read_nested(skill)?.unwrap_or_default().subfolder(&skill.path).files);
                None
            }
            Extent::Whole(_) if skill.compiled.is_none() => self.references(skill, &own, builds, &reached)?,
            Extent::Pinned(pin) => pin.references.as_deref().cloned(),
            _ => None,
        };
        let tree = self.source_tree(skill, own, references.as_ref())?;
        Ok(Reading { tree, reached: reached.into_inner(), rest: references })
    }

    fn references(
        &self,
        skill: &Candidate,
        own: &Folder,
        others: &BTreeMap<crate::Host, &RelPath>,
        reached: &RefCell<Submodules>,
    ) -> Result<Option<References>> {
        let others =
            others.iter().map(|(host, path)| Ok((host, self.candidate_at(path)?))).collect::<Result<Vec<_>>>()?;
        self.snapshot.measure(&Vec::from_iter(others.iter().flat_map(|(_, build)| build.files_in_source())))?;
        let mut references = survey(self, skill, own, reached)?;
        for (host, build) in others {
            reached.borrow_mut().append(&mut self.snapshot.submodules_for(&build.path));
            let files = self.read_files(&build.files_in_source())?.subfolder(&build.path);
            // One signature cannot cover two builds.
            if files.digest() != own.digest() && !own.files.contains_key(skillhold_model::SIGNATURE_FILE) {
                let build = Build { path: build.path.clone(), references: survey(self, build, &files, reached)? };
                references.get_or_insert_default().builds.insert(*host, build);
            }
        }
        Ok(references)
    }

    /// The skill's `own` files, with what `references` adds to them.
    fn source_tree(&self, skill: &Candidate, mut own: Folder, references: Option<&References>) -> Result<Folder> {
        let Some(references) = references else { return Ok(own) };
        if references.nested {
            own.files.extend(self.read_nested(skill)?.unwrap_or_default().subfolder(&skill.path).files);
        }
        let copied = Vec::from_iter(references.copied().filter_map(|path| self.files_at(path)).flatten());
        own.insert_under(&RelPath::new(SOURCE_FOLDER)?, &self.read_files(&copied)?);
        for Build { path, references, .. } in references.builds.values() {
            let build = self.candidate_at(path)?;
            let files = self.read_files(&build.files_in_source())?.subfolder(path);
            own.insert_under(
                &RelPath::new(BUILDS_FOLDER)?.join(path),
                &self.source_tree(build, files, references.as_ref())?,
            );
        }
        Ok(own)
    }

    /// The plugin at the path of `pin`, with what its marketplace's entry adds.
    pub(crate) fn plugin_at(self: &Arc<Self>, name: &SkillName, pin: Pin) -> Result<Package> {
        self.plugin_with(name, &pin, Depth::Needed)
    }

    /// The same as it was when `pin` was locked.
    pub(crate) fn locked_plugin(self: &Arc<Self>, name: &SkillName, pin: &Pin) -> Result<Package> {
        self.plugin_with(name, pin, Depth::Pinned(pin))
    }

    fn plugin_with(self: &Arc<Self>, name: &SkillName, pin: &Pin, depth: Depth<'_>) -> Result<Package> {
        let completed = self.complete(&[(&pin.path, depth)], |catalog, _| Ok(vec![catalog.read_plugin(&pin.path)]))?;
        let completed = completed.into_iter().next().ok_or_else(|| self.nothing_at(&pin.path))??;
        let pin = completed.noted_in(pin.clone());
        let Completed { mut tree, rest: (mut notes, ignored), .. } = completed;
        if let Some(entry) = &pin.entry {
            tree.files.insert(RelPath::new(ENTRY_FILE)?, File::plain(entry.as_str()));
        }
        let origin = self.snapshot.origin_of(&pin.path);
        notes.extend_from_slice(&self.snapshot.notes);
        let folder = self.snapshot.local_folder().filter(|_| pin.from.is_none());
        let local_folder = folder.map(|_| LocalFolder {
            is_own: self.snapshot.is_own(&pin.path),
            is_skill: false,
            is_unlike_copy: true,
        });
        let mut package = Package::of_plugin(name, Arc::new(tree), pin)?;
        package.notes.append(&mut notes);
        package.leave_out(&ignored);
        Ok(Package { origin, local_folder, ..package })
    }

    fn nothing_at(&self, path: &RelPath) -> Error {
        err!(NotFound, "{} has nothing at {path}", self.snapshot.source)
    }

    fn read_plugin(&self, root: &RelPath) -> Result<Reading<Omissions>> {
        let mut files = Files::new();
        let mut ignored = Vec::new();
        let mut notes = Vec::new();
        for (path, node) in self.snapshot.listing.flatten(root)? {
            let inner = path.relative_to(root).unwrap_or_default();
            match node {
                ListingNode::File(entry) => files.push((inner, entry)),
                ListingNode::Ignored(reason) => ignored.push((inner, reason)),
                ListingNode::LeftOut(why) => notes.push(format!("left out {inner}: it {why}")),
                ListingNode::Refused(error) => return Err(error.in_file(path)),
                ListingNode::Link(_) => {}
            }
        }
        let reached = self.snapshot.submodules_for(root);
        if files.is_empty() && reached.is_empty() {
            return Err(self.nothing_at(root));
        }
        check_files(&files).map_err(|error| error.in_file(root))?;
        Ok(Reading { tree: self.snapshot.folder(&files)?, reached, rest: (notes, ignored) })
    }

    /// The files of the skills that are nested in `skill`, by their paths in the source, if it can hold them.
    pub(crate) fn read_nested(&self, skill: &Candidate) -> Result<Option<Folder>> {
        let is_nested = |path: &RelPath| {
            path.relative_to(&skill.path).is_some_and(|inner| skill.nested.iter().any(|nested| inner.is_under(nested)))
        };
        let Some(mut files) = (!skill.nested.is_empty()).then(|| self.files_at(&skill.path)).flatten() else {
            return Ok(None);
        };
        files.retain(|(path, _)| is_nested(path) && !self.snapshot.ignores(path));
        let all = [skill.files_in_source(), files.clone()].concat();
        let fits = check_files(&all).is_ok() && self.snapshot.measure(&all)? <= limits::SKILL_BYTES.max;
        fits.then(|| self.read_files(&files)).transpose()
    }

    /// The file at `path`, or those in that folder, by their paths in the source. `None` if they cannot all be had.
    pub(crate) fn files_at(&self, path: &RelPath) -> Option<Files> {
        let listing = &self.snapshot.listing;
        let mut files = Vec::from_iter(listing.file(path).map(|entry| (path.clone(), entry.clone())));
        for (path, node) in listing.flatten(path).ok()? {
            match node {
                ListingNode::File(entry) => files.push((path, entry)),
                ListingNode::Refused(_) => return None,
                _ => {}
            }
        }
        files.retain(|(path, _)| !is_secret(path) && !path.parts().any(skillhold_store::is_litter));
        check_files(&files).ok().map(|()| files).filter(|files| !files.is_empty())
    }

    /// Reads files by their paths in the source. Many skills share the same few, so each is read once. It is for readers
    /// that run in rounds, and fetches nothing itself.
    pub(crate) fn read_files(&self, files: &Files) -> Result<Folder> {
        let known = || self.shared_files.lock().unwrap_or_else(PoisonError::into_inner);
        let mut unread = files.clone();
        let read = known();
        unread.retain(|(path, _)| !read.contains_key(path));
        drop(read);
        self.snapshot.measure(&unread)?;
        let new = self.snapshot.folder(&unread)?;
        let mut read = known();
        read.extend(new.files);
        Ok(files.iter().filter_map(|(path, _)| Some((path.clone(), read.get(path)?.clone()))).collect())
    }
}

/// The notes on what was left out of a plugin, and those of its files that belong to this machine.
type Omissions = (Vec<String>, Vec<(RelPath, IgnoreReason)>);

/// The skill at `path`, ready to install as `name`.
fn package(path: &RelPath, name: &SkillName, completed: Completed<Option<References>>) -> Result<Package> {
    let pin = completed.noted_in(completed.catalog.snapshot.pin_at(path));
    let Completed { catalog, tree, rest: references, .. } = completed;
    let (snapshot, skill) = (&catalog.snapshot, catalog.candidate_at(path)?);
    let source = Arc::new(tree);
    let files = skill.compiled.clone().unwrap_or_else(|| Arc::clone(&source));
    let has_nested = references.as_ref().is_some_and(|references| references.nested);
    let mut package = Package::new(name, source, &files, Pin { references: references.map(Box::new), ..pin })?;

    package.notes.extend_from_slice(&skill.notes);
    if !has_nested && !skill.nested.is_empty() {
        package.notes.push(format!("left out the skills nested in it: {}", some_of(&skill.nested, 4)));
    }
    package.leave_out(&skill.ignored);
    package.origin = snapshot.origin_of(path);
    package.notes.extend_from_slice(&snapshot.notes);
    let has_links = || snapshot.listing.under(path).any(|(_, node)| matches!(node, ListingNode::Link(_)));
    package.local_folder = snapshot.local_folder().map(|top| LocalFolder {
        is_own: snapshot.is_own(path),
        is_skill: skill.compiled.is_none() && snapshot.listing.under(path).next().is_some(),
        is_unlike_copy: !top.join(path.as_str()).ends_with(name.as_str())
            || package.source.files.len() != skill.files.len()
            || !skill.nested.is_empty()
            || has_links(),
    });
    Ok(Package { catalog: Some(catalog), ..package })
}

impl Candidate {
    fn files_in_source(&self) -> Files {
        self.files.iter().map(|(path, entry)| (self.path.join(path), entry.clone())).collect()
    }
}
