//! `outdated` and `diff`. They may fetch, and change nothing but the cache.

use std::sync::Arc;

use serde::Serialize;
use skillhold_install::{
    Commit, DiskScan, ExportLocation, ExportTarget, Latest, Layout, OwnedPath, PathState, Problem, Source, State,
    Successors, WantedSkill,
};
use skillhold_model::text::{MOST_DIFFED_BYTES, can_diff};
use skillhold_model::{Digest, RelPath, Result, SkillName};
use skillhold_store::{Difference, File, FileKind, Folder, Item};

use super::maintain::{latest_versions, select_requests};
use crate::context::{Context, Workspace};
use crate::inventory::FileChange;
use crate::sources::resolver;

#[derive(Debug, Serialize)]
pub struct Outdated {
    pub name: SkillName,
    pub source: Source,
    pub locked_commit: Option<Commit>,
    pub locked_digest: Digest,
    pub latest_commit: Option<Commit>,
    /// `None` for one that has successors in place of a newer version.
    pub latest_digest: Option<Digest>,
    /// The skills that take its place, if its bundle has renamed or retired it. A deprecated one has none.
    pub successors: Option<Vec<SkillName>>,
}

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

/// The skills whose source has other content than the lock, or has put others in their place.
pub fn outdated(cx: &Context<'_>, names: &[String]) -> Result<SkillComparison<Outdated>> {
    let workspace = cx.open_to_read()?;
    let Latest { packages, mut successors } =
        latest_versions(cx, &workspace, &select_requests(&cx.scope, &workspace.state, names)?);
    let mut found = SkillComparison { skills: Vec::new(), problems: Vec::new() };
    for (name, package) in packages {
        let (locked, latest, successors) = match (workspace.state.lock.get(name), package, successors.remove(name)) {
            (Some(locked), _, Some(successors)) => (locked, None, Some(successors)),
            (Some(locked), Ok(latest), _) if latest.pin.digest != locked.pin.digest => (locked, Some(latest), None),
            (_, Ok(_), _) => continue,
            (_, Err(error), _) => {
                found.problems.push(Problem::with(name, error));
                continue;
            }
        };
        found.skills.push(Outdated {
            name: name.clone(),
            source: locked.request.source.clone(),
            locked_commit: locked.pin.commit.clone(),
            locked_digest: locked.pin.digest,
            latest_digest: latest.as_ref().map(|latest| latest.pin.digest),
            latest_commit: latest.and_then(|latest| latest.pin.commit),
            successors: successors.map(|successors| successors.into_keys().collect()),
        });
    }
    Ok(found)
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
            let Latest { packages, mut successors } =
                latest_versions(cx, &workspace, &select_requests(&cx.scope, &workspace.state, names)?);
            for (name, package) in packages {
                let newest =
                    successors.remove(name).map_or_else(|| Ok(Successors::from([(name.clone(), package?)])), Ok);
                note(name, newest.and_then(|newest| diff_folders(cx, &workspace, name, upstream_copies(name, newest))));
            }
        }
    }
    Ok(found)
}

fn local_diffs(cx: &Context<'_>, workspace: &Workspace, name: &SkillName) -> Result<Vec<SkillDiff>> {
    let mut diffs = diff_folders(cx, workspace, name, edited_copies(cx, name, &workspace.state)?)?;
    diffs.extend(export_diffs(cx, workspace, name)?);
    diffs.extend(owned_diffs(cx, workspace, name)?);
    Ok(diffs)
}

/// The copy of `name` that the lock names, if it names one.
fn locked_copy(cx: &Context<'_>, workspace: &Workspace, name: &SkillName) -> Result<Option<Arc<Folder>>> {
    let entry = Vec::from_iter(workspace.state.lock.get_key_value(name));
    let package = resolver(cx, workspace).locked(&entry).remove(name).transpose()?;
    Ok(package.map(|package| package.installed))
}

fn edited_copies(cx: &Context<'_>, name: &SkillName, state: &State) -> Result<Vec<Side>> {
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
    let Some(package) = resolver(cx, workspace).locked(&[(name, locked)]).remove(name) else { return Ok(Vec::new()) };
    let want = WantedSkill { request: locked.request.clone(), package: package?, afresh: false, inherited: None };
    let diff = |owned: &OwnedPath| {
        owned.sides(&cx.scope, &want)?.map(|sides| file_diff(name, &owned.show(&cx.scope), &sides)).transpose()
    };
    edited.iter().map(diff).filter_map(Result::transpose).collect()
}

fn file_diff(name: &SkillName, shown: &str, [old, new]: &[File; 2]) -> Result<SkillDiff> {
    let (folder, file) = shown.rsplit_once('/').unwrap_or((".", shown));
    let difference = Difference { path: &RelPath::new(file)?, old: Some(old), new: Some(new) };
    let files = vec![FileDiff { file: (&difference).into(), patch: patch(folder, &difference)? }];
    Ok(SkillDiff { name: name.clone(), folder: folder.to_owned(), files })
}

fn diff_folders(cx: &Context<'_>, workspace: &Workspace, name: &SkillName, sides: Vec<Side>) -> Result<Vec<SkillDiff>> {
    let mut diffs = Vec::new();
    for (folder, side, base) in sides {
        let base = match base.map(|base| cx.store.get(base)).transpose()?.flatten() {
            Some(base) => base,
            None => locked_copy(cx, workspace, name)?.unwrap_or_default(),
        };
        let diff =
            |difference: &Difference<'_>| Ok(FileDiff { file: difference.into(), patch: patch(&folder, difference)? });
        let files = base.differences(&side).iter().map(diff).collect::<Result<Vec<_>>>()?;
        diffs.extend((!files.is_empty()).then(|| SkillDiff { name: name.clone(), folder, files }));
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
            Some((old, new)) if old != new && old.replace("\r\n", "\n") == new.replace("\r\n", "\n") => {
                "The files differ only in their line ends\n".to_owned()
            }
            // The library's own header, two lines, would quote a name that has spaces.
            Some((old, new)) => diffy::create_patch(&old, &new).to_string().split_inclusive('\n').skip(2).collect(),
            None => "The files are binary or too large to compare by line\n".to_owned(),
        };
    }
    Ok(patch)
}
