//! `status`: where the manifest, the lock and the folders disagree. It asks no source.

use rayon::prelude::*;
use serde::Serialize;
use skillhold_install::{
    DiskScan, ExportLocation, ExportTarget, LockEntry, OwnedPath, Patch, PathState, Scope, State, real_path,
};
use skillhold_model::{RelPath, Result, SkillName};
use skillhold_store::{Difference, InstallRecord, Item};

use crate::context::Context;

/// The most pressing thing to say of a skill.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SkillState {
    Ok,
    Disabled,
    Edited,
    /// The files or the links are not those of the lock, though nobody edited them.
    Stale,
    Missing,
    /// Something that we did not install is where the skill should be.
    Obstructed,
    /// The manifest asks for something that the lock does not have.
    Unlocked,
    /// The manifest no longer has it.
    Orphaned,
    /// The policy keeps it out.
    Blocked,
}

impl SkillState {
    pub fn is_drift(self) -> bool {
        self > Self::Disabled
    }
}

#[derive(Debug, Serialize)]
pub struct SkillStatus {
    pub name: SkillName,
    pub state: SkillState,
    /// The folders, links and exports that are not as they should be.
    pub paths: Vec<String>,
    /// The edits, where the copy that they started from is in the store.
    pub files: Vec<FileChange>,
    /// Why it is so, where its paths do not show that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
}

impl SkillStatus {
    fn note(&mut self, condition: SkillState, path: String) {
        self.state = self.state.max(condition);
        self.paths.push(path);
    }
}

pub fn status(cx: &Context<'_>, names: &[String]) -> Result<Vec<SkillStatus>> {
    cx.look(|state| state.select(names)?.into_par_iter().map(|name| status_of(cx, name, &state)).collect())
}

pub(crate) fn status_of(cx: &Context<'_>, name: &SkillName, state: &State) -> Result<SkillStatus> {
    let mut status =
        SkillStatus { name: name.clone(), state: SkillState::Ok, paths: Vec::new(), files: Vec::new(), cause: None };
    let parked = state.records.get(name).is_some_and(|held| held.parked.is_some());
    let locked @ LockEntry { request, .. } = match (state.wanted(name), state.lock.get(name)) {
        (Some(_), Some(locked)) if state.is_locked_as_wanted(name) => locked,
        (Some(_), locked) => {
            let cause = match state.patch(name).map(|patch| patch.map(Patch::digest)) {
                Ok(patch) if locked.is_none_or(|locked| locked.is_live() || locked.pin.patch == patch) => None,
                Ok(_) => Some("the lock does not match its patch".to_owned()),
                Err(error) => Some(error.to_string()),
            };
            return Ok(SkillStatus { state: SkillState::Unlocked, cause, ..status });
        }
        // Its edits wait for a branch of the project that has it.
        (None, None) if parked => return Ok(SkillStatus { state: SkillState::Disabled, ..status }),
        (None, _) => return Ok(SkillStatus { state: SkillState::Orphaned, ..status }),
    };
    if state.elsewhere.contains(name) {
        return Ok(SkillStatus { state: SkillState::Disabled, ..status });
    } else if let Some(error) = state.unreadable.get(name).filter(|_| request.enabled) {
        let paths = Vec::from_iter(cx.scope.live_folder(request, &locked.pin).map(|folder| cx.scope.show(&folder)));
        return Ok(SkillStatus { state: SkillState::Missing, paths, cause: Some(error.to_string()), ..status });
    }
    if !request.enabled {
        status.state = SkillState::Disabled;
    } else if request.routed {
        note_routed(cx, &mut status, locked, state)?;
    } else if parked && request.hosts.iter().any(|host| host.target().is_none()) {
        status.state = SkillState::Stale;
    }
    note_folders(cx, &mut status, locked, state)?;
    note_exports(&cx.scope, &mut status, locked, state)?;
    note_owned(&cx.scope, &mut status, state)?;
    if let Some(cause) = why_blocked(cx, name, locked, state) {
        (status.state, status.cause) = (SkillState::Blocked, Some(cause));
    }
    status.files.sort_by(|a, b| a.path.cmp(&b.path));
    status.files.dedup();
    Ok(status)
}

/// Why the policy keeps out an enabled skill, if it does.
pub(crate) fn why_blocked(cx: &Context<'_>, name: &SkillName, locked: &LockEntry, state: &State) -> Option<String> {
    if !locked.request.enabled || !cx.gate().minds_installs() {
        return None;
    }
    let claimed = || super::claimed_record(&cx.scope, locked);
    let held = state.record_as_locked(name).or(state.records.get(name).filter(|held| held.in_place.is_some()));
    // Whether a signature or a source holds shows only once the files have been fetched.
    let refusal = cx.gate().why_blocked(&cx.scope, name, &held.cloned().unwrap_or_else(claimed), held.is_some());
    refusal.map(|error| error.message)
}

/// Compares what the router serves with the lock.
fn note_routed(cx: &Context<'_>, status: &mut SkillStatus, locked: &LockEntry, state: &State) -> Result<()> {
    let held = state.records.get(&status.name);
    let in_place = held.filter(|held| held.routed).and_then(|held| held.in_place.as_ref());
    if in_place
        .is_some_and(|folder| Some(cx.scope.recorded(folder)) == cx.scope.linked_folder(&locked.request, &locked.pin))
    {
        return Ok(());
    }
    let served = held.and_then(InstallRecord::behind_router).map(|address| cx.store.get(address)).transpose()?;
    let condition = match (held, served.flatten()) {
        (Some(_), Some(_)) if state.record_as_locked(&status.name).is_none() => SkillState::Stale,
        (Some(held), Some(served)) if served.digest_without_litter() != held.base => {
            let base = cx.store.require(held.base)?;
            status.files.extend(base.differences(&served).iter().map(FileChange::from));
            SkillState::Edited
        }
        (_, Some(_)) => return Ok(()),
        (_, None) => SkillState::Missing,
    };
    status.note(condition, status.name.uri());
    Ok(())
}

fn note_folders(
    cx: &Context<'_>,
    status: &mut SkillStatus,
    LockEntry { request, pin, .. }: &LockEntry,
    state: &State,
) -> Result<()> {
    let name = &status.name;
    let record = state.records.get(&status.name);
    let scan = DiskScan::take(
        &cx.scope,
        state,
        &cx.store,
        name,
        cx.scope.layout(name, request, pin),
        record,
        Item::read_without_litter,
    )?;
    let held = state.record_as_locked(name);
    for scanned in &scan.paths {
        // A newer repair of the locked source is as good as the one that the lock records.
        let locked = pin.build_at(&cx.scope, &scanned.path).unwrap_or(pin.installed());
        let current = [Some(locked), held.map(|held| held.base_at(&cx.scope.shorten(&scanned.path)))];
        let base = scan.base_at(&scanned.path);
        let layout = &scan.layout;
        let folder = scanned.item.as_folder();
        let is_current = || folder.is_some_and(|folder| current.contains(&Some(folder.digest())));
        let leads_there = || layout.source.as_ref().is_none_or(|source| real_path(&scanned.path) == *source);
        let condition = match scanned.path_state {
            PathState::Vacant | PathState::Foreign if !layout.holds(&scanned.path) => continue,
            PathState::Clean if layout.folders.contains(&scanned.path) && is_current() => continue,
            PathState::Linked if layout.links.iter().any(|(path, _)| *path == scanned.path) && leads_there() => {
                continue;
            }
            PathState::Vacant => SkillState::Missing,
            PathState::Foreign => SkillState::Obstructed,
            PathState::Clean | PathState::Linked => SkillState::Stale,
            PathState::Edited | PathState::Unproven if !current.contains(&base) => SkillState::Stale,
            PathState::Edited | PathState::Unproven => SkillState::Edited,
        };
        status.note(condition, cx.scope.show(&scanned.path));
        if let (PathState::Edited | PathState::Unproven, Some(mine), Some(base)) = (scanned.path_state, folder, base)
            && let Some(base) = cx.store.get(base)?
        {
            status.files.extend(base.differences(mine).iter().map(FileChange::from));
        }
    }
    Ok(())
}

/// Looks at what a plugin has outside its folder.
fn note_owned(scope: &Scope, status: &mut SkillStatus, state: &State) -> Result<()> {
    for owned in OwnedPath::of(scope, state, &status.name)? {
        let condition = match owned.path_state {
            _ if owned.is_current(state, &status.name) || owned.is_left_out() => continue,
            PathState::Vacant => SkillState::Missing,
            PathState::Clean => SkillState::Stale,
            _ => SkillState::Edited,
        };
        let path = RelPath::new(&owned.show(scope)).ok().filter(|_| condition == SkillState::Edited);
        status.files.extend(path.map(|path| FileChange { path, change: ChangeKind::Modified }));
        status.note(condition, owned.show(scope));
    }
    Ok(())
}

fn note_exports(
    scope: &Scope,
    status: &mut SkillStatus,
    LockEntry { request, exports, pin, .. }: &LockEntry,
    state: &State,
) -> Result<()> {
    let held = state.record_as_locked(&status.name);
    for export_target in ExportTarget::scan(scope, state, &status.name, Some(request))? {
        let given = held.and_then(|held| held.exports.get(export_target.host.id())).map(|export| export.digest);
        // The lock does not say which version of a live skill was exported.
        let locked = exports.get(&export_target.host).copied().filter(|_| pin.live.is_none());
        let is_current = [given, locked].contains(&export_target.now);
        let condition = match export_target.path_state {
            PathState::Vacant | PathState::Foreign if export_target.wanted_by.is_empty() => continue,
            // A teammate may have made the upload.
            PathState::Vacant if matches!(export_target.place, ExportLocation::Api(_)) && given.is_none() => {
                continue;
            }
            PathState::Clean if is_current && !export_target.wanted_by.is_empty() => continue,
            PathState::Vacant => SkillState::Missing,
            PathState::Foreign => SkillState::Obstructed,
            PathState::Edited => SkillState::Edited,
            _ => SkillState::Stale,
        };
        status.note(condition, export_target.show(scope, &status.name));
    }
    Ok(())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

impl ChangeKind {
    pub(crate) fn between(was_there: bool, is_there: bool) -> Self {
        match (was_there, is_there) {
            (false, _) => Self::Added,
            (true, true) => Self::Modified,
            (true, false) => Self::Deleted,
        }
    }
}

#[derive(Debug, PartialEq, Serialize)]
pub struct FileChange {
    pub path: RelPath,
    pub change: ChangeKind,
}

impl From<&Difference<'_>> for FileChange {
    fn from(difference: &Difference<'_>) -> Self {
        let change = ChangeKind::between(difference.old.is_some(), difference.new.is_some());
        Self { path: difference.path.clone(), change }
    }
}
