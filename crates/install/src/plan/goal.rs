//! What a command wants of one skill. Commands differ in nothing else.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use skillhold_model::{Digest, SkillName};
use skillhold_store::{Folder, OwnedEntry};

use super::{PlanAction, PlanStep};
use crate::{Host, LockEntry, MergeSide, Package, SkillRequest};

/// What should become of one skill.
#[derive(Debug, Clone)]
pub enum Goal {
    Have(Box<WantedSkill>),
    Remove,
    /// Remove it, unless it was edited: then only stop managing it.
    Release,
    /// Release it, once each of the skills that have taken its place is there.
    Yield(Vec<SkillName>),
}

#[derive(Debug, Clone)]
pub struct WantedSkill {
    pub request: SkillRequest,
    pub package: Package,
    /// Start from the package alone, displacing any edits.
    pub afresh: bool,
    pub inherited: Option<Inherited>,
    pub patch: PatchGoal,
}

/// What should become of a skill's patch.
#[derive(Debug, Clone, Default)]
pub enum PatchGoal {
    #[default]
    Keep,
    /// Add to it what was changed in the copy `base`.
    Save {
        base: Arc<Folder>,
        edited: Arc<Folder>,
    },
    Drop,
}

/// What another installer put in place, to be treated as if we had.
#[derive(Debug, Clone)]
pub struct Inherited {
    pub folders: Vec<PathBuf>,
    pub links: Vec<PathBuf>,
    /// Its copy before any local edit.
    pub base: Arc<Folder>,
    /// Whether that copy stays as it is, where ours would have repairs.
    pub keeps_bytes: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct PlanOptions {
    /// Displace what we did not install.
    pub replace: bool,
    /// Who wins a conflict. With nobody, the skill stays as it is.
    pub winner: Option<MergeSide>,
    pub keep_manifest: bool,
    pub keep_lock: bool,
    /// Plan a first upload even with no key, where other commands leave it to someone who has one.
    pub must_upload: bool,
}

impl Goal {
    pub fn have(request: SkillRequest, package: Package, afresh: bool) -> Self {
        Self::Have(Box::new(WantedSkill { afresh, ..WantedSkill::new(request, package) }))
    }

    pub fn want(&self) -> Option<&WantedSkill> {
        if let Self::Have(want) = self { Some(want) } else { None }
    }
}

impl WantedSkill {
    pub fn new(request: SkillRequest, package: Package) -> Self {
        Self { request, package, afresh: false, inherited: None, patch: PatchGoal::Keep }
    }

    /// Its entry in the lock. What one developer's choice gives or takes leaves the entry `before` as it is.
    pub(super) fn locked(
        &self,
        exports: &BTreeMap<Host, Digest>,
        owns: &[OwnedEntry],
        before: Option<&LockEntry>,
    ) -> LockEntry {
        let before = before.filter(|before| {
            self.request.is_personal && before.request.is_enabled_for_team() == self.request.is_enabled_for_team()
        });
        LockEntry {
            request: self.request.clone(),
            pin: self.package.pin.clone(),
            exports: before.map_or(exports, |before| &before.exports).clone(),
            owns: before.map_or(owns, |before| &before.owns).to_vec(),
        }
    }

    /// The part of a step that does not depend on what is on disk.
    pub(super) fn step(&self, action: PlanAction, name: &SkillName) -> PlanStep {
        let Self { request, package, .. } = self;
        PlanStep {
            source: Some(request.source.clone()),
            from: package.pin.from.clone(),
            plugin: request.plugin().cloned(),
            path: Some(package.pin.path.clone()),
            commit: package.pin.commit.clone(),
            version: package.version.clone(),
            release: package.pin.version.clone(),
            digest: Some(package.pin.digest),
            hosts: request.hosts.clone(),
            routed: request.is_behind_router(),
            chosen_folders: request.folders.clone(),
            patched: package.pin.patch.is_some(),
            live: package.pin.live.is_some(),
            bytes: package.installed.size(),
            permissions: package.permissions.clone(),
            ..PlanStep::new(action, name.as_str())
        }
    }
}
