//! `outdated`: what has changed in the sources, for a person or for a pull request. It changes nothing but the cache.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use skillhold_install::{Catalog, Commit, Latest, LockEntry, Package, Problem, Scope, Source, Waiting};
use skillhold_model::risk::Finding;
use skillhold_model::text::some_of;
use skillhold_model::{Code, Digest, OrLog, RelPath, Result, SkillName};

use super::compare::locked_package;
use super::maintain::{allowed_versions, select_requests};
use crate::auditor::review_versions;
use crate::context::{Context, Workspace};
use crate::inventory::FileChange;
use crate::sources::resolver;

const MOST_NAMED: usize = 12;

#[derive(Debug, Default, Serialize)]
pub struct OutdatedReport {
    pub skills: Vec<Outdated>,
    /// The sources that have gained, moved or lost skills.
    pub sources: Vec<SourceChanges>,
    /// The versions that are younger than the manifest allows.
    pub waiting: Vec<Waiting>,
    /// The skills that have a newer version than their range allows. `update` does not take that.
    pub out_of_range: Vec<OutOfRange>,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize)]
pub struct OutOfRange {
    pub name: SkillName,
    pub source: Source,
    pub locked_version: Option<String>,
    pub newest_version: String,
}

#[derive(Debug, Serialize)]
pub struct Outdated {
    pub name: SkillName,
    pub source: Source,
    pub locked_commit: Option<Commit>,
    pub locked_digest: Digest,
    pub locked_version: Option<String>,
    /// The newest within its range.
    pub latest_version: Option<String>,
    pub latest_commit: Option<Commit>,
    /// `None` for one that has successors in place of a newer version.
    pub latest_digest: Option<Digest>,
    /// The skills that take its place, if its bundle has renamed or retired it. A deprecated one has none.
    pub successors: Option<Vec<SkillName>>,
    /// Whether the project has a patch for it.
    pub patched: bool,
    #[serde(flatten)]
    pub review: Option<UpdateReview>,
}

/// What a new version has that the locked one does not.
#[derive(Debug, Serialize)]
pub struct UpdateReview {
    /// Whether the locked version could be had. If not, all counts as new.
    pub compared: bool,
    pub files: Vec<FileChange>,
    /// The files in which it conflicts with the project's patch.
    pub patch_conflicts: Vec<RelPath>,
    pub new_findings: Vec<Finding>,
    /// Those that it asks for.
    pub new_permissions: Vec<String>,
    /// Those that its code seems to need.
    pub new_inferred_permissions: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct SourceChanges {
    pub source: Source,
    /// The skills that it has gained since it was locked, and that are not installed.
    pub new: Vec<SkillName>,
    pub moved: Vec<MovedSkill>,
    pub deleted: Vec<SkillName>,
}

#[derive(Debug, Serialize)]
pub struct MovedSkill {
    pub name: SkillName,
    pub from: RelPath,
    pub to: RelPath,
}

impl SourceChanges {
    pub fn sentences(&self, scope: &Scope) -> Vec<String> {
        let Self { source, new, moved, deleted } = self;
        let add = scope.command(&format!("add {} -s NAME", source.quoted()));
        let moves = moved.iter().map(|MovedSkill { name, to, .. }| format!("{name} to {to}"));
        let sentences = [
            (!new.is_empty())
                .then(|| format!("{source} has new skills: {}; {add} takes one", some_of(new, MOST_NAMED))),
            (!moved.is_empty()).then(|| format!("{source} has moved {}", some_of(moves, MOST_NAMED))),
            (!deleted.is_empty()).then(|| format!("{source} has deleted {}", some_of(deleted, MOST_NAMED))),
        ];
        sentences.into_iter().flatten().collect()
    }
}

/// The skills whose source has other content than the lock, or has put others in their place. With `reviews`, each new
/// version is compared and audited.
pub fn outdated(cx: &Context<'_>, names: &[String], reviews: bool) -> Result<OutdatedReport> {
    let workspace = cx.open_to_read()?;
    let (latest, waiting) = allowed_versions(cx, &workspace, &select_requests(&cx.scope, &workspace.state, names)?);
    let mut found =
        OutdatedReport { sources: source_changes(cx, &workspace, &latest), waiting, ..OutdatedReport::default() };
    found.out_of_range = out_of_range(&workspace, &latest);
    let Latest { packages, mut successors, .. } = latest;
    for (name, package) in packages {
        let (locked, latest, successors) = match (workspace.state.lock.get(name), package, successors.remove(name)) {
            (Some(locked), _, Some(successors)) => (locked, None, Some(successors)),
            (Some(locked), Ok(latest), _) if !latest.pin.is_same_release(&locked.pin) => (locked, Some(latest), None),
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
            locked_version: locked.pin.version.clone(),
            latest_version: latest.as_ref().and_then(|latest| latest.pin.version.clone()),
            patched: locked.pin.patch.is_some(),
            review: latest.as_ref().filter(|_| reviews).map(|latest| review(cx, &workspace, name, latest)),
            latest_digest: latest.as_ref().map(|latest| latest.pin.digest),
            latest_commit: latest.and_then(|latest| latest.pin.commit),
            successors: successors.map(|successors| successors.into_keys().collect()),
        });
    }
    Ok(found)
}

fn out_of_range(workspace: &Workspace, latest: &Latest<'_>) -> Vec<OutOfRange> {
    let one = |name: &&SkillName| {
        let LockEntry { request, pin, .. } = workspace.state.lock.get(*name)?;
        // The versions of a marketplace are not those of a plugin from elsewhere.
        let catalog = latest.catalogs.get(&request.source).filter(|_| pin.from.is_none())?;
        Some(OutOfRange {
            name: (*name).clone(),
            source: request.source.clone(),
            locked_version: pin.version.clone(),
            newest_version: catalog.snapshot.newer_version.clone()?,
        })
    };
    latest.packages.keys().filter_map(one).collect()
}

fn review(cx: &Context<'_>, workspace: &Workspace, name: &SkillName, new: &Package) -> UpdateReview {
    let old = locked_package(cx, workspace, name).or_log().flatten();
    let before = old.as_ref().map(|old| Arc::clone(&old.installed));
    let versions = [vec![Arc::clone(&new.installed)], Vec::from_iter(before.clone())];
    let news = review_versions(cx, &[(name.as_str(), versions)]).news(name.as_str()).unwrap_or_default();
    let conflicts =
        || workspace.state.patch(name).or_log()??.conflicts(&old.as_ref()?.installed, &new.installed).or_log();
    let is_new = |ask: &&String| old.as_ref().is_none_or(|old| !old.permissions.contains(ask));
    UpdateReview {
        compared: old.is_some(),
        patch_conflicts: conflicts().unwrap_or_default(),
        files: before.unwrap_or_default().differences(&new.installed).iter().map(FileChange::from).collect(),
        new_findings: news.findings.into_iter().filter(|one| one.new).map(|one| one.item).collect(),
        new_permissions: new.permissions.iter().filter(is_new).cloned().collect(),
        new_inferred_permissions: news
            .inferred
            .into_iter()
            .filter(|one| one.new)
            .map(|one| one.item.permission)
            .collect(),
    }
}

pub(super) fn source_changes(cx: &Context<'_>, workspace: &Workspace, latest: &Latest<'_>) -> Vec<SourceChanges> {
    let mut by_source = BTreeMap::<_, Vec<_>>::new();
    for entry @ (_, locked) in workspace.state.lock.iter().filter(|(_, locked)| locked.request.plugin().is_none()) {
        by_source.entry(&locked.request.source).or_default().push(entry);
    }
    let changes = |(source, entries): (&Source, Vec<(&SkillName, &LockEntry)>)| {
        let catalog = latest.catalogs.get(source)?;
        let new = new_skills(cx, workspace, catalog, &entries);
        let mut changes = SourceChanges { source: source.clone(), new, moved: Vec::new(), deleted: Vec::new() };
        for (name, LockEntry { pin, .. }) in entries {
            match latest.packages.get(name) {
                Some(Ok(now)) if now.pin.path != pin.path => {
                    changes.moved.push(MovedSkill {
                        name: name.clone(),
                        from: pin.path.clone(),
                        to: now.pin.path.clone(),
                    });
                }
                Some(Err(error)) if error.code == Code::NotFound => changes.deleted.push(name.clone()),
                _ => {}
            }
        }
        (changes.new.len() + changes.moved.len() + changes.deleted.len() > 0).then_some(changes)
    };
    by_source.into_iter().filter_map(changes).collect()
}

/// Those that no locked commit had. Of the project's own folder, all that are not installed. Other sources have no past.
fn new_skills(
    cx: &Context<'_>,
    workspace: &Workspace,
    now: &Catalog,
    entries: &[(&SkillName, &LockEntry)],
) -> Vec<SkillName> {
    let commits = BTreeSet::from_iter(entries.iter().filter_map(|(_, locked)| locked.pin.commit.as_ref()));
    let is_live = entries.iter().any(|(_, locked)| locked.is_live());
    let mut skills = Vec::from_iter(now.skills().filter(|_| is_live || !commits.is_empty()));
    now.pass_over_unpublished(&mut skills);
    let paths = BTreeSet::from_iter(entries.iter().map(|(_, locked)| &locked.pin.path));
    skills.retain(|skill| !paths.contains(&skill.path) && !workspace.state.lock.contains_key(&skill.name));
    skills.retain(|_| now.snapshot.commit.as_ref().is_none_or(|head| !commits.contains(head)));
    for commit in commits {
        if skills.is_empty() {
            break;
        }
        match resolver(cx, workspace).catalog_at(&now.snapshot.source, Some(commit), &[]).or_log() {
            Some(then) => skills.retain(|skill| then.skills().all(|old| old.name != skill.name)),
            None => skills.clear(),
        }
    }
    skills.into_iter().map(|skill| skill.name.clone()).collect()
}
