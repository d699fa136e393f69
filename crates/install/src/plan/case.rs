//! All that is known about one skill while its step is planned.

use std::sync::Arc;

use skillhold_model::{Error, SkillName, err};
use skillhold_store::{Folder, InstallRecord, Store};

use super::{Goal, PlanOptions, Warning};
use crate::{DiskScan, ExportTarget, PathState, ScannedPath, Scope, State};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(super) struct Case<'a> {
    pub scope: &'a Scope,
    pub state: &'a State,
    pub store: &'a Store,
    pub options: PlanOptions,
    pub name: &'a SkillName,
    pub goal: &'a Goal,
    pub scan: DiskScan,
    pub export_targets: Vec<ExportTarget>,
    pub record: Option<InstallRecord>,
    /// The copy that any edits started from, if it is needed and could be had.
    pub base: Option<Arc<Folder>>,
    /// The same for each folder that has another build.
    pub build_bases: BTreeMap<PathBuf, Arc<Folder>>,
    pub lacks_base: bool,
    /// The edited copy that was put away when the skill lost its folders.
    pub parked: Option<Arc<Folder>>,
}

impl Case<'_> {
    pub(super) fn base_at(&self, path: &Path) -> Option<&Arc<Folder>> {
        if self.scan.builds.contains_key(path) { self.build_bases.get(path) } else { self.base.as_ref() }
    }

    /// The live skill's own folder, if that is read in place of any copy.
    pub(super) fn in_place(&self, want: &super::WantedSkill) -> Option<PathBuf> {
        self.scope.linked_folder(&want.request, &want.package.pin).filter(|_| self.scan.layout.folders.is_empty())
    }

    /// The real folders on disk that are copies of this skill.
    pub(super) fn ours(&self) -> impl Iterator<Item = (&ScannedPath, &Arc<Folder>)> {
        let is_copy = |scanned: &&ScannedPath| matches!(scanned.path_state, PathState::Clean | PathState::Edited);
        let copies = self.scan.paths.iter().filter(is_copy);
        copies.filter_map(|scanned| Some((scanned, scanned.item.as_folder()?)))
    }
}

pub(super) fn unmanaged(path: &str) -> Error {
    err!(Unmanaged, "{path} exists, and Skillhold did not install it")
        .hint("`--replace` replaces it, undoably; `add --as NAME` installs under another name")
}

pub(super) fn left_alone(path: &str) -> Warning {
    format!("leaves {path} alone, since Skillhold did not install it").into()
}

pub(super) const CHOOSE_A_SIDE: &str =
    "run the command again with `--keep-mine` or `--take-theirs` to choose who wins where both changed";

pub(super) fn conflict(files: &str) -> Error {
    err!(Conflict, "your edits conflict with the change in {files}, so it stays as it is")
}
