//! `diff`. It may fetch, and changes nothing but the cache.

use std::sync::Arc;

use serde::Serialize;
use skillhold_install::{
    DiskScan, ExportLocation, ExportTarget, Latest, Layout, OwnedPath, Package, Patch, PathState, Problem, State,
    Successors, WantedSkill,
};
use skillhold_model::text::{MOST_DIFFED_BYTES, can_diff, with_lf};
use skillhold_model::{Digest, RelPath, Result, SkillName};
use skillhold_store::{Difference, File, FileKind, Folder, Item};

use super::maintain::{allowed_versions, select_requests};
use crate::context::{Context, Workspace};
use crate::inventory::FileChange;
use crate::sources::resolver;

/// What a comparison found, and the skills that it could not look at.
#[derive(Debug, Serialize)]
pub struct SkillComparison<T> {
    pub skills: Vec<T>,
    pub problems: Vec<Problem>,
}

/// What `diff` compares the locked copy with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Against {
    LocalEdits,
    Upstream,
}

#[derive(Debug, Serialize)]
pub struct SkillDiff {
    pub name: SkillName,
    /// The edited folder. Where the new side is not on disk, the skill's name, or its successor's.
    pub folder: String,
    pub files: Vec<FileDiff>,
    /// The project's patch, if these changes are that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_in: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct FileDiff {
    #[serde(flatten)]
    pub file: FileChange,
    /// A unified diff, or a line that says why there is none.
    pub patch: String,
}

/// A folder to compare, with its label and the copy that it started from. Without one in the store, that is the
/// locked copy.
type Side = (String, Arc<Folder>, Option<Digest>);

/// The skills that a source has for `name` now. Where it has none, all of the skill goes.
fn upstream_copies(name: &SkillName, newest: Successors) -> Vec<Side> {
    let gone = newest.is_empty().then(|| (name.to_string(), Arc::default(), None));
    let folders = newest.into_iter().map(|(name, package)| (name.to_string(), package.installed, None));
    folders.chain(gone).collect()
}

pub fn diff(cx: &Context<'_>, names: &[String], against: Against) -> Result<SkillComparison<SkillDiff>> {
    let workspace = cx.open_to_read()?;
    let mut found = SkillComparison { skills: Vec::new(), problems: Vec::new() };
    let mut note = |name, diffs: Result<Vec<SkillDiff>>| match diffs {
        Ok(diffs) => found.skills.extend(diffs),
        Err(error) => found.problems.push(Problem::with(name, error)),
    };
    match against {
        Against::LocalEdits => {
            for name in workspace.state.select(names)? {
                note(name, local_diffs(cx, &workspace, name));
            }
        }
        Against::Upstream => {
            let (Latest { packages, mut successors, .. }, _) =
                allowed_versions(cx, &workspace, &select_requests(&cx.scope, &workspace.state, names)?);
            for (name, package) in packages {
                let newest =
                    successors.remove(name).map_or_else(|| Ok(Successors::from([(name.clone(), package?)])), Ok);
                let locked = |_| Ok(locked_package(cx, &workspace, name)?.map(|old| old.installed).unwrap_or_default());
                note(name, newest.and_then(|newest| diff_folders(name, upstream_copies(name, newest), locked)));
            }
        }
    }
    Ok(found)
}

fn local_diffs(cx: &Context<'_>, workspace: &Workspace, name: &SkillName) -> Result<Vec<SkillDiff>> {
    let mut diffs = patch_diffs(cx, workspace, name)?;
    diffs.extend(diff_folders(name, edited_copies(cx, name, &workspace.state)?, |base| {
        let stored = base.map(|base| cx.store.get(base)).transpose()?.flatten();
        stored.map_or_else(|| Ok(locked_copy(cx, workspace, name)?.unwrap_or_default()), Ok)
    })?);
    diffs.extend(export_diffs(cx, workspace, name)?);
    diffs.extend(owned_diffs(cx, workspace, name)?);
    Ok(diffs)
}

fn patch_diffs(cx: &Context<'_>, workspace: &Workspace, name: &SkillName) -> Result<Vec<SkillDiff>> {
    let package = workspace.state.patch(name)?.map(|_| locked_package(cx, workspace, name)).transpose()?;
    let Some(package) = package.flatten() else { return Ok(Vec::new()) };
    let [path, _] = Patch::paths(&cx.scope, name).map(|path| cx.scope.show(&path));
    let patched = workspace.state.with_patch(&package).map_err(|error| error.in_file(&path))?;
    let diffs = diff_folders(name, vec![(name.to_string(), patched, None)], |_| Ok(Arc::clone(&package.installed)))?;
    Ok(diffs.into_iter().map(|diff| SkillDiff { saved_in: Some(path.clone()), ..diff }).collect())
}

/// The version of `name` that the lock names, if it names one.
pub(super) fn locked_package(cx: &Context<'_>, workspace: &Workspace, name: &SkillName) -> Result<Option<Package>> {
    resolver(cx, workspace).locked(&Vec::from_iter(workspace.state.lock.get_key_value(name))).remove(name).transpose()
}

/// The copy that hosts get of it.
fn locked_copy(cx: &Context<'_>, workspace: &Workspace, name: &SkillName) -> Result<Option<Arc<Folder>>> {
    locked_package(cx, workspace, name)?.map(|package| workspace.state.with_patch(&package)).transpose()
}

pub(super) fn edited_copies(cx: &Context<'_>, name: &SkillName, state: &State) -> Result<Vec<Side>> {
    let record = state.records.get(name);
    let scan = DiskScan::take(&cx.scope, state, &cx.store, name, Layout::default(), record, Item::read_without_litter)?;
    let edited =
        scan.paths.iter().filter(|scanned| matches!(scanned.path_state, PathState::Edited | PathState::Unproven));
    let on_disk = edited.filter_map(|scanned| {
        Some(Ok((cx.scope.show(&scanned.path), Arc::clone(scanned.item.as_folder()?), scan.base_at(&scanned.path))))
    });
    let parked = record.and_then(|record| record.parked);
    let parked = parked.map(|parked| Ok((name.to_string(), cx.store.require(parked)?, scan.base)));
    on_disk.chain(parked).collect()
}

/// The edits to the skill's exports and blocks.
fn export_diffs(cx: &Context<'_>, workspace: &Workspace, name: &SkillName) -> Result<Vec<SkillDiff>> {
    let Some(locked) = workspace.state.lock.get(name) else { return Ok(Vec::new()) };
    let mut diffs = Vec::new();
    for export_target in ExportTarget::scan(&cx.scope, &workspace.state, name, Some(&locked.request))? {
        let (ExportLocation::File(path) | ExportLocation::Block(path), PathState::Edited) =
            (&export_target.place, export_target.path_state)
        else {
            continue;
        };
        let Some(copy) = locked_copy(cx, workspace, name)? else { continue };
        let sides = export_target.sides(&cx.scope, name, locked, &copy)?;
        diffs.extend(sides.map(|sides| file_diff(name, &cx.scope.show(path), &sides)).transpose()?);
    }
    Ok(diffs)
}

/// The edits to what a plugin has outside its folder.
fn owned_diffs(cx: &Context<'_>, workspace: &Workspace, name: &SkillName) -> Result<Vec<SkillDiff>> {
    let mut edited = OwnedPath::of(&cx.scope, &workspace.state, name)?;
    edited.retain(|owned| owned.now.is_some() && owned.path_state != PathState::Clean);
    let Some(locked) = workspace.state.lock.get(name).filter(|_| !edited.is_empty()) else { return Ok(Vec::new()) };
    let Some(package) = locked_package(cx, workspace, name)? else { return Ok(Vec::new()) };
    let want = WantedSkill::new(locked.request.clone(), package);
    let diff = |owned: &OwnedPath| {
        owned.sides(&cx.scope, &want)?.map(|sides| file_diff(name, &owned.show(&cx.scope), &sides)).transpose()
    };
    edited.iter().map(diff).filter_map(Result::transpose).collect()
}

fn file_diff(name: &SkillName, shown: &str, [old, new]: &[File; 2]) -> Result<SkillDiff> {
    let (folder, file) = shown.rsplit_once('/').unwrap_or((".", shown));
    let difference = Difference { path: &RelPath::new(file)?, old: Some(old), new: Some(new) };
    let files = vec![FileDiff { file: (&difference).into(), patch: patch(folder, &difference)? }];
    Ok(SkillDiff { name: name.clone(), folder: folder.to_owned(), files, saved_in: None })
}

/// `find_base` gives the copy that a side started from.
fn diff_folders(
    name: &SkillName,
    sides: Vec<Side>,
    find_base: impl Fn(Option<Digest>) -> Result<Arc<Folder>>,
) -> Result<Vec<SkillDiff>> {
    let mut diffs = Vec::new();
    for (folder, side, base) in sides {
        let base = find_base(base)?;
        let diff =
            |difference: &Difference<'_>| Ok(FileDiff { file: difference.into(), patch: patch(&folder, difference)? });
        let files = base.differences(&side).iter().map(diff).collect::<Result<Vec<_>>>()?;
        diffs.extend((!files.is_empty()).then(|| SkillDiff { name: name.clone(), folder, files, saved_in: None }));
    }
    Ok(diffs)
}

fn patch(folder: &str, &Difference { path, old, new }: &Difference<'_>) -> Result<String> {
    let label = |side, file: Option<&File>| file.map_or("/dev/null".into(), |_| format!("{side}/{folder}/{path}"));
    let text = |file: Option<&File>| match file {
        None => Ok(Some(String::new())),
        Some(file) if file.blob.size() > MOST_DIFFED_BYTES => Ok(None),
        Some(file) => file.blob.read().map(|bytes| String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))),
    };
    let mut patch = match old.zip(new).map(|(old, new)| (old.kind, new.kind)) {
        Some((before, after)) if before == after => String::new(),
        Some((_, FileKind::Executable)) => format!("{folder}/{path} is now executable\n"),
        Some((_, FileKind::Plain)) => format!("{folder}/{path} is now a plain file\n"),
        Some((_, FileKind::Link)) => format!("{folder}/{path} is now a link\n"),
        None => String::new(),
    };
    if old.map(|file| file.digest) != new.map(|file| file.digest) {
        patch += &format!("--- {}\n+++ {}\n", label("a", old), label("b", new));
        patch += &match text(old)?.zip(text(new)?).filter(|(old, new)| can_diff(old.as_bytes(), new.as_bytes())) {
            Some((old, new)) if old != new && with_lf(&old) == with_lf(&new) => {
                "The files differ only in their line ends\n".to_owned()
            }
            // The library's own header, two lines, would quote a name that has spaces.
            Some((old, new)) => {
                diffy::create_patch(&with_lf(&old), &with_lf(&new)).to_string().split_inclusive('\n').skip(2).collect()
            }
            None => "The files are binary or too large to compare by line\n".to_owned(),
        };
    }
    Ok(patch)
}
