//! The skills that the words of an `audit` mean.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use skillhold_install::{Problem, PublishedFolder, State, holder_of};
use skillhold_model::{Error, Result, SKILL_MD, SkillName, err};
use skillhold_store::Folder;

use crate::context::{Context, Workspace, prefix};
use crate::inventory::{files_in, inspect_installed, lost};
use crate::sources::read_catalog_with_ignored;

#[derive(Debug)]
pub(crate) struct AuditTarget {
    pub name: String,
    /// What stands before the path of a file in it, for a person to open that.
    pub folder: String,
    /// None for a remote source, an archive, or a skill that only the store has.
    pub on_disk: Option<PathBuf>,
    pub files: Arc<Folder>,
}

#[derive(Debug, Default)]
pub(super) struct AuditTargets {
    pub skills: Vec<AuditTarget>,
    pub problems: Vec<Problem>,
}

/// Each word is a path, or else an installed skill, or else a source. With none, every skill of the scope.
pub(super) fn audit_targets(cx: &Context<'_>, words: &[String], selectors: &[String]) -> Result<AuditTargets> {
    let workspace = cx.open_to_read()?;
    let mut targets = AuditTargets::default();
    let state = &workspace.state;
    if words.is_empty() {
        add_locked(cx, state, selectors, &mut targets)?;
    }
    let is_in_a_skill = words.is_empty() && state.lock.is_empty() && cx.settings.cwd.join(SKILL_MD).is_file();
    for word in words.iter().map(String::as_str).chain(is_in_a_skill.then_some(".")) {
        let is_name = !cx.absolute(Path::new(word)).exists() && !word.contains(['/', ':', '.']);
        match SkillName::from_words(word).ok().filter(|_| is_name) {
            Some(name) if state.lock.contains_key(&name) => {
                targets.skills.extend(copies_of(cx, state, &name)?);
            }
            Some(_) => targets.skills.push(of_other_scope(cx, &workspace, word)?),
            None => add_source(cx, &workspace, word, selectors, &mut targets)?,
        }
    }
    Ok(targets)
}

fn add_locked(cx: &Context<'_>, state: &State, selectors: &[String], targets: &mut AuditTargets) -> Result<()> {
    let chosen = state.select(selectors)?;
    let enabled = state.lock.iter().filter(|(name, locked)| locked.request.enabled && chosen.contains(name));
    let names = Vec::from_iter(enabled.map(|(name, _)| name));
    let read: Vec<_> = names.par_iter().map(|name| copies_of(cx, state, name)).collect();
    for (name, copies) in names.into_iter().zip(read) {
        match copies {
            Ok(copies) => targets.skills.extend(copies),
            Err(error) => targets.problems.push(Problem::with(name, error)),
        }
    }
    Ok(())
}

fn of_other_scope(cx: &Context<'_>, workspace: &Workspace, word: &str) -> Result<AuditTarget> {
    let unknown =
        |error: Error| Error { message: format!("there is no path `{word}`, and {}", error.message), ..error };
    let skill = inspect_installed(cx, &workspace.ledger, word).map_err(unknown)?;
    let folder = cx.scope.show(&skill.folder);
    Ok(AuditTarget { name: skill.name.to_string(), folder, on_disk: Some(skill.folder), files: skill.files.into() })
}

/// `word` is a path, or any other source.
fn add_source(
    cx: &Context<'_>,
    workspace: &Workspace,
    word: &str,
    selectors: &[String],
    targets: &mut AuditTargets,
) -> Result<()> {
    let written = Path::new(word);
    let path = cx.absolute(Path::new(word));
    let folder = holder_of(path.clone());
    let typed = if path.exists() { folder.display().to_string() } else { word.to_owned() };
    let (catalog, selectors) = read_catalog_with_ignored(cx, workspace, &typed, selectors)?;
    let chosen = selectors.iter().map(|selector| catalog.find_typed(selector)).collect::<Result<Vec<_>>>()?;
    let read = catalog.contents(&chosen)?;
    // A tie, or frontmatter that does not parse, keeps a skill from being installed and not from being read.
    let is_unread = |problem: &&Problem| {
        chosen.is_empty() && !problem.paths.iter().any(|path| read.iter().any(|(_, own, _)| own == path))
    };
    targets.problems.extend(catalog.problems.iter().filter(is_unread).cloned());
    let shown = prefix(if folder == path { written } else { written.parent().unwrap_or(Path::new("")) });
    let outer = if folder.is_dir() { Path::new(&shown) } else { Path::new("") };
    for (name, inner, files) in read {
        let on_disk = folder.is_dir().then(|| folder.join(inner.as_str()));
        let folder = skillhold_model::slashed(outer.join(inner.as_str()));
        targets.skills.push(AuditTarget { name, folder, on_disk, files });
    }
    Ok(())
}

/// A locked skill as hosts have it now, with any edits: each copy that differs. One that has no folder is read from
/// the store.
pub(crate) fn copies_of(cx: &Context<'_>, state: &State, name: &SkillName) -> Result<Vec<AuditTarget>> {
    let Context { scope, store, .. } = cx;
    let locked = state.lock.get(name);
    let held = state.records.get(name);
    let laid_out = locked.filter(|locked| locked.request.enabled).map(|locked| {
        match scope.linked_folder(&locked.request, &locked.pin) {
            Some(own) if locked.request.routed => vec![own],
            _ => locked.layout(scope, name).copies(),
        }
    });
    let mut copies = Vec::new();
    let mut seen = BTreeSet::new();
    for folder in laid_out.unwrap_or_default() {
        scope.check_path(&folder, &mut Vec::new())?;
        // An author's own folder has what git ignores, which hosts can read and others may not.
        let is_private = !cx.settings.profile.reveals_local_files && held.is_some_and(|held| held.in_place.is_some());
        let files = if is_private { Some(PublishedFolder::read(&folder, None)?.files) } else { files_in(&folder)? };
        if let Some(files) = files.filter(|files| seen.insert(files.digest())) {
            copies.push(AuditTarget {
                name: name.to_string(),
                folder: scope.show(&folder),
                on_disk: Some(folder),
                files: files.into(),
            });
        }
    }
    if !copies.is_empty() {
        return Ok(copies);
    }
    let unsynced = || {
        err!(NotFound, "it is locked, and not installed here").hint(format!("{} installs it", scope.command("sync")))
    };
    let files = store.get(held.ok_or_else(unsynced)?.stored_copy())?.ok_or_else(|| lost(name))?;
    Ok(vec![AuditTarget { name: name.to_string(), folder: name.to_string(), on_disk: None, files }])
}
