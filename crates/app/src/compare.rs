//! `outdated` and `diff`. They may fetch, and change nothing but the cache.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use skillhold_install::{Commit, Outlet, Place, Problem, Source, State, Survey, Tenure};
use skillhold_model::text::{MOST_DIFFED_BYTES, can_diff};
use skillhold_model::{Digest, RelPath, Result, SkillName};
use skillhold_store::{Difference, File, Folder, Item, Kind};

use crate::App;
use crate::workspace::Workspace;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Added,
    Modified,
    Deleted,
}

impl Change {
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
    pub change: Change,
}

impl From<&Difference<'_>> for FileChange {
    fn from(difference: &Difference<'_>) -> Self {
        let change = Change::between(difference.old.is_some(), difference.new.is_some());
        Self { path: difference.path.clone(), change }
    }
}

#[derive(Debug, Serialize)]
pub struct Outdated {
    pub name: SkillName,
    pub source: Source,
    pub locked_commit: Option<Commit>,
    pub locked_digest: Digest,
    pub latest_commit: Option<Commit>,
    pub latest_digest: Digest,
}

/// What a comparison found, and the skills that it could not look at.
#[derive(Debug, Serialize)]
pub struct Freshness<T> {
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
    /// The edited folder, or the skill's name where the new side is not on disk.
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

/// The folders to compare, each with its label.
struct Sides {
    /// The copy that they started from. Without one in the store, it is the locked copy.
    base: Option<Digest>,
    folders: Vec<(String, Arc<Folder>)>,
}

impl App<'_> {
    /// The skills whose source has other content than the lock.
    pub fn outdated(&self, names: &[String]) -> Result<Freshness<Outdated>> {
        let workspace = self.open_to_read()?;
        let requests = self.requests(&workspace.state, names)?;
        let mut found = Freshness { skills: Vec::new(), problems: Vec::new() };
        for (name, package) in self.latest(&workspace, &requests).packages {
            match (package, workspace.state.lock.get(name)) {
                (Ok(latest), Some(locked)) if latest.pin.digest != locked.pin.digest => found.skills.push(Outdated {
                    name: name.clone(),
                    source: locked.request.source.clone(),
                    locked_commit: locked.pin.commit.clone(),
                    locked_digest: locked.pin.digest,
                    latest_commit: latest.pin.commit,
                    latest_digest: latest.pin.digest,
                }),
                (Ok(_), _) => {}
                (Err(error), _) => found.problems.push(Problem::with(name, error)),
            }
        }
        Ok(found)
    }

    pub fn diff(&self, names: &[String], against: Against) -> Result<Freshness<SkillDiff>> {
        let workspace = self.open_to_read()?;
        let mut found = Freshness { skills: Vec::new(), problems: Vec::new() };
        let mut sides = BTreeMap::new();
        match against {
            Against::LocalEdits => {
                for name in workspace.state.select(names)? {
                    sides.insert(name, self.edited_copies(name, &workspace.state));
                }
            }
            Against::Upstream => {
                for (name, package) in self.latest(&workspace, &self.requests(&workspace.state, names)?).packages {
                    sides.insert(
                        name,
                        package
                            .map(|package| Sides { base: None, folders: vec![(name.to_string(), package.installed)] }),
                    );
                }
            }
        }
        for (name, sides) in sides {
            let exports = || {
                if matches!(against, Against::LocalEdits) {
                    self.export_diffs(&workspace, name)
                } else {
                    Ok(Vec::new())
                }
            };
            match sides.and_then(|sides| Ok((self.diffs(&workspace, name, sides)?, exports()?))) {
                Ok((folders, exports)) => found.skills.extend(folders.into_iter().chain(exports)),
                Err(error) => found.problems.push(Problem::with(name, error)),
            }
        }
        Ok(found)
    }

    fn edited_copies(&self, name: &SkillName, state: &State) -> Result<Sides> {
        let holding = state.holdings.get(name);
        let survey = Survey::take(&self.scope, state, name, None, holding, Item::read_without_litter)?;
        let edited = survey.spots.iter().filter(|spot| matches!(spot.tenure, Tenure::Edited | Tenure::Unproven));
        let on_disk =
            edited.filter_map(|spot| Some(Ok((self.scope.show(&spot.path), Arc::clone(spot.item.as_folder()?)))));
        let parked = holding.and_then(|holding| holding.parked);
        let parked = parked.map(|parked| Ok((name.to_string(), self.store.require(parked)?)));
        Ok(Sides { base: survey.base, folders: on_disk.chain(parked).collect::<Result<_>>()? })
    }

    /// The edits to the skill's exports and blocks.
    fn export_diffs(&self, workspace: &Workspace, name: &SkillName) -> Result<Vec<SkillDiff>> {
        let Some(entry @ (_, locked)) = workspace.state.lock.get_key_value(name) else { return Ok(Vec::new()) };
        let mut diffs = Vec::new();
        for outlet in Outlet::survey(&self.scope, &workspace.state, name, Some(&locked.request))? {
            let (Place::File(path) | Place::Block(path), Tenure::Edited) = (&outlet.place, outlet.tenure) else {
                continue;
            };
            let Some(package) = self.resolver(workspace).locked(&[entry]).into_values().next().transpose()? else {
                continue;
            };
            let Some([old, new]) = outlet.sides(&self.scope, name, &locked.request, &package.installed)? else {
                continue;
            };
            let shown = self.scope.show(path);
            let (folder, file) = shown.rsplit_once('/').unwrap_or((".", &shown));
            let difference = Difference { path: &RelPath::new(file)?, old: Some(&old), new: Some(&new) };
            let files = vec![FileDiff { file: (&difference).into(), patch: patch(folder, &difference)? }];
            diffs.push(SkillDiff { name: name.clone(), folder: folder.to_owned(), files });
        }
        Ok(diffs)
    }

    fn diffs(&self, workspace: &Workspace, name: &SkillName, sides: Sides) -> Result<Vec<SkillDiff>> {
        if sides.folders.is_empty() {
            return Ok(Vec::new());
        }
        let base = match sides.base.map(|base| self.store.get(base)).transpose()?.flatten() {
            Some(base) => base,
            None => {
                let entry = Vec::from_iter(workspace.state.lock.get_key_value(name));
                let locked = self.resolver(workspace).locked(&entry).into_values().next().transpose()?;
                locked.map(|package| package.installed).unwrap_or_default()
            }
        };
        let mut diffs = Vec::new();
        for (folder, side) in sides.folders {
            let diff = |difference: &Difference<'_>| {
                Ok(FileDiff { file: difference.into(), patch: patch(&folder, difference)? })
            };
            let files = base.differences(&side).iter().map(diff).collect::<Result<Vec<_>>>()?;
            diffs.extend((!files.is_empty()).then(|| SkillDiff { name: name.clone(), folder, files }));
        }
        Ok(diffs)
    }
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
        Some((_, Kind::Executable)) => format!("{folder}/{path} is now executable\n"),
        Some((_, Kind::Plain)) => format!("{folder}/{path} is now a plain file\n"),
        Some((_, Kind::Link)) => format!("{folder}/{path} is now a link\n"),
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
