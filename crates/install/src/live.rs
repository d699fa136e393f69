//! A project's own skills are live: git versions their files, so the lock does not. What it would say of their content
//! is read from their folders.

use std::path::{Path, PathBuf};

use skillhold_model::Result;

use crate::{Location, LockEntry, Package, Pin, Scope, ScopeKind, SkillRequest, Source, repository_top};

/// How hosts get a live skill.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Liveness {
    /// They read its own folder, and see an edit at once.
    Linked,
    /// They need a repaired or compiled copy, which `sync` refreshes.
    Copied,
}

/// What is known of a package that has been read from a folder on this machine.
#[derive(Debug, Clone, Copy)]
pub(crate) struct LocalFolder {
    /// Whether a clone of the project has it too.
    pub is_own: bool,
    /// Whether it is a skill as it lies there, and no plugin or bundle.
    pub is_skill: bool,
    /// Whether a copy would differ even with no repair: in its name, or by shared files, other skills or links.
    pub is_unlike_copy: bool,
}

impl Package {
    pub(crate) fn liveness(&self, request: &SkillRequest) -> Option<Liveness> {
        let folder = self.local_folder.filter(|folder| folder.is_own || request.live)?;
        let is_as_copy = !folder.is_unlike_copy && self.pin.repaired.is_none();
        let is_linked = folder.is_skill && (request.live || is_as_copy) && !request.copy;
        Some(if is_linked { Liveness::Linked } else { Liveness::Copied })
    }

    /// A skill that is asked to be live is taken as it is, with no repair.
    pub(crate) fn take_as_it_is(&mut self) {
        if self.local_folder.is_some_and(|folder| folder.is_skill) {
            self.repairs.clear();
            self.notes.retain(|note| !note.starts_with("left out"));
            self.set_installed(std::sync::Arc::clone(&self.source));
        }
    }

    /// Makes it live wherever its folder is. Fails if it comes from none.
    pub(crate) fn make_live(&mut self, source: &Source) -> Result<()> {
        let not_a_folder = || skillhold_model::err!(BadSource, "{source} is no folder, so it cannot be live");
        self.local_folder.as_mut().map(|folder| folder.is_own = true).ok_or_else(not_a_folder)
    }
}

impl Scope {
    /// The folder that a clone of the project has all of. The user scope has none, nor has a project around the home.
    pub fn own_top(&self) -> Option<&Path> {
        let top = repository_top(&self.project).unwrap_or(&self.project);
        (self.kind == ScopeKind::Project && !self.machine.home.starts_with(top)).then_some(top)
    }

    /// Whether the real path `path` is the project's. A submodule is, and another clone inside the project is not.
    pub fn owns(&self, path: &Path) -> bool {
        let Some(top) = self.own_top().filter(|top| path.starts_with(top)) else { return false };
        !path.ancestors().take_while(|folder| *folder != top).any(|folder| folder.join(".git").is_dir())
    }

    /// The real folder of a live skill.
    pub fn live_folder(&self, request: &SkillRequest, pin: &Pin) -> Option<PathBuf> {
        let (Some(_), Location::Local(source)) = (pin.live, &request.source.location) else { return None };
        Some(self.locate(&format!("{source}/{}", pin.path)))
    }

    /// That folder, if hosts and the router can read it in place.
    pub fn linked_folder(&self, request: &SkillRequest, pin: &Pin) -> Option<PathBuf> {
        self.live_folder(request, pin).filter(|_| pin.live == Some(Liveness::Linked))
    }
}

impl LockEntry {
    pub fn is_live(&self) -> bool {
        self.pin.live.is_some()
    }
}
