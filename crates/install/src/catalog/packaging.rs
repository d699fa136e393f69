//! Reads skills whole: alone, as they are published, or with all that they need from their source.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use crate::live::LocalFolder;
use crate::plugin::ENTRY_FILE;
use rayon::prelude::*;
use skillhold_model::text::some_of;
use skillhold_model::{RelPath, Result, SkillName, err};
use skillhold_store::{File, Folder};

use super::search::check_files;
use super::{Candidate, Catalog, Files};
use crate::fetch::{ListingNode, is_secret};
use crate::hosts::SHARED;
use crate::references::survey::survey;
use crate::references::{BUILDS_FOLDER, Build, References, SOURCE_FOLDER};
use crate::{Hosts, Package, Pin, SkillRequest};

/// How much of its source a skill is read with.
#[derive(Debug, Clone, Copy)]
pub enum Extent<'a> {
    /// Its own folder.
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
        // The build in the shared folder is the main one, since links lead there.
        let mains = Vec::from_iter(chosen.iter().zip(&builds).map(|((skill, ..), builds)| {
            builds.iter().min_by_key(|(host, _)| host.project_folder() != SHARED).map_or(*skill, |(_, build)| *build)
        }));
        let folders = self.snapshot.folders(&Vec::from_iter(mains.iter().map(|skill| skill.files.as_slice())))?;
        let each = chosen.par_iter().zip(mains).zip(builds).zip(folders);
        let package = each.map(|((((_, name, extent), skill), mut builds), own)| {
            let mut own = own?;
            if let Some(nested) = matches!(extent, Extent::AsItIs).then(|| self.nested_files(skill)).flatten() {
                own.files.extend(self.read_files(&nested)?.subfolder(&skill.path).files);
            }
            builds.retain(|_, build| build.path != skill.path);
            let references = match extent {
                Extent::Whole(_) if skill.compiled.is_none() => self.references(skill, &own, &builds)?,
                Extent::Pinned(pin) => pin.references.as_deref().cloned(),
                _ => None,
            };
            self.package(skill, name, own, references)
        });
        Ok(package.collect())
    }

    fn references(
        &self,
        skill: &Candidate,
        own: &Folder,
        others: &BTreeMap<crate::Host, &Candidate>,
    ) -> Result<Option<References>> {
        let mut references = survey(self, skill, own)?;
        for (host, build) in others {
            let files = self.read_files(&build.files_in_source())?.subfolder(&build.path);
            // One signature cannot cover two builds.
            if files.digest() != own.digest() && !own.files.contains_key(skillhold_model::SIGNATURE_FILE) {
                let build = Build { path: build.path.clone(), references: survey(self, build, &files)? };
                references.get_or_insert_default().builds.insert(*host, build);
            }
        }
        Ok(references)
    }

    fn package(
        self: &Arc<Self>,
        skill: &Candidate,
        name: &SkillName,
        own: Folder,
        references: Option<References>,
    ) -> Result<Package> {
        let source = Arc::new(self.source_tree(skill, own, references.as_ref())?);
        let files = skill.compiled.clone().unwrap_or_else(|| Arc::clone(&source));
        let has_nested = references.as_ref().is_some_and(|references| references.nested);
        let pin = Pin { references: references.map(Box::new), ..self.snapshot.pin_at(&skill.path) };
        let mut package = Package::new(name, source, &files, pin)?;

        package.notes.extend_from_slice(&skill.notes);
        if !has_nested && !skill.nested.is_empty() {
            package.notes.push(format!("left out the skills nested in it: {}", some_of(&skill.nested, 4)));
        }
        package.leave_out(&skill.ignored);
        package.origin = self.snapshot.origin_of(&skill.path);
        package.notes.extend_from_slice(&self.snapshot.notes);
        package.catalog = Some(Arc::clone(self));
        let has_links =
            || self.snapshot.listing.under(&skill.path).any(|(_, node)| matches!(node, ListingNode::Link(_)));
        package.local_folder = self.snapshot.local_folder().map(|top| LocalFolder {
            is_own: self.snapshot.is_own(&skill.path),
            is_skill: skill.compiled.is_none() && self.snapshot.listing.under(&skill.path).next().is_some(),
            is_unlike_copy: !top.join(skill.path.as_str()).ends_with(name.as_str())
                || package.source.files.len() != skill.files.len()
                || !skill.nested.is_empty()
                || has_links(),
        });
        Ok(package)
    }

    /// The skill's `own` files, with what `references` adds to them.
    fn source_tree(&self, skill: &Candidate, mut own: Folder, references: Option<&References>) -> Result<Folder> {
        let Some(references) = references else { return Ok(own) };
        if references.nested {
            let nested = self.read_files(&self.nested_files(skill).unwrap_or_default())?;
            own.files.extend(nested.subfolder(&skill.path).files);
        }
        let copied = Vec::from_iter(references.copied().filter_map(|path| self.files_at(path)).flatten());
        own.insert_under(&RelPath::new(SOURCE_FOLDER)?, &self.read_files(&copied)?);
        for Build { path, references, .. } in references.builds.values() {
            let build = self.candidates.get(path).ok_or_else(|| err!(NotFound, "there is no skill at {path}"))?;
            let files = self.snapshot.folder(&build.files)?;
            own.insert_under(
                &RelPath::new(BUILDS_FOLDER)?.join(path),
                &self.source_tree(build, files, references.as_ref())?,
            );
        }
        Ok(own)
    }

    /// The plugin at the path of `pin`, with what its marketplace's entry adds.
    pub(crate) fn plugin_at(self: &Arc<Self>, name: &SkillName, pin: Pin) -> Result<Package> {
        let mut files = Files::new();
        let mut ignored = Vec::new();
        let mut notes = Vec::new();
        for (path, node) in self.snapshot.listing.flatten(&pin.path)? {
            let inner = path.relative_to(&pin.path).unwrap_or_default();
            match node {
                ListingNode::File(entry) => files.push((inner, entry)),
                ListingNode::Ignored(reason) => ignored.push((inner, reason)),
                ListingNode::LeftOut(why) => notes.push(format!("left out {inner}: it {why}")),
                ListingNode::Refused(error) => return Err(error.in_file(path)),
                ListingNode::Link(_) => {}
            }
        }
        if files.is_empty() {
            return Err(err!(NotFound, "{} has nothing at {}", self.snapshot.source, pin.path));
        }
        check_files(&files).map_err(|error| error.in_file(&pin.path))?;
        let mut tree = self.snapshot.folder(&files)?;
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

    /// The files of the skills that are nested in `skill`, by their paths in the source, if it can hold them.
    pub(crate) fn nested_files(&self, skill: &Candidate) -> Option<Files> {
        let is_nested = |path: &RelPath| {
            path.relative_to(&skill.path).is_some_and(|inner| skill.nested.iter().any(|nested| inner.is_under(nested)))
        };
        let mut files = self.files_at(Some(&skill.path).filter(|_| !skill.nested.is_empty())?)?;
        files.retain(|(path, _)| is_nested(path) && !self.snapshot.ignores(path));
        check_files(&[skill.files_in_source(), files.clone()].concat()).ok().map(|()| files)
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

    /// Reads files by their paths in the source. Many skills share the same few, so each is read once.
    pub(crate) fn read_files(&self, files: &Files) -> Result<Folder> {
        let known = || self.shared_files.lock().unwrap_or_else(PoisonError::into_inner);
        let mut unread = files.clone();
        let read = known();
        unread.retain(|(path, _)| !read.contains_key(path));
        drop(read);
        let new = self.snapshot.folder(&unread)?;
        let mut read = known();
        read.extend(new.files);
        Ok(files.iter().filter_map(|(path, _)| Some((path.clone(), read.get(path)?.clone()))).collect())
    }
}

impl Candidate {
    fn files_in_source(&self) -> Files {
        self.files.iter().map(|(path, entry)| (self.path.join(path), entry.clone())).collect()
    }
}
