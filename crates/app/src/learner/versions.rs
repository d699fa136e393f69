//! The changes that the install transaction carries out: another version of a skill, and another place for it.

use std::sync::Arc;

use skillhold_evolve::{RevisionEntry, SkillVersion};
use skillhold_install::{Goal, LockEntry, Package, Pin, Selector, SkillRequest, State, skill_file};
use skillhold_model::{Code, RelPath, Result, SkillName, err, json};
use skillhold_permit::{PermissionKind, Subject, Verdict};
use skillhold_store::{Folder, Ledger};

use crate::auditor::review_versions;
use crate::context::{Approval, Context, Workspace};
use crate::installer::{Goals, PlanReport, plan_and_apply, set_routed};
use crate::router::pages_of;
use crate::sources::{read_catalog, resolver};

fn skill_version(request: &SkillRequest, pin: &Pin) -> Box<SkillVersion> {
    let source = request.source.to_string();
    let skill = request.skill.to_string();
    let commit = pin.commit.as_ref().map(ToString::to_string);
    let references = pin.references.as_ref().and_then(|references| serde_json::to_string(references).ok());
    Box::new(SkillVersion { source, skill, commit, path: pin.path.clone(), digest: pin.digest, references })
}

fn locked<'s>(state: &'s State, name: &SkillName) -> Result<&'s LockEntry> {
    state
        .lock
        .get(name)
        .filter(|locked| locked.request.plugin().is_none())
        .ok_or_else(|| err!(NotFound, "`{name}` is no skill of this lock"))
}

/// Whether the two differ in pages alone. A script is always run from the installed copy.
fn differ_in_prose(old: &Folder, new: &Folder) -> bool {
    let is_page = |path: &RelPath| [".md", ".txt"].iter().any(|end| path.as_str().to_lowercase().ends_with(end));
    let rest = |folder: &Folder| {
        Vec::from_iter(
            folder.files.iter().filter(|(path, _)| !is_page(path)).map(|(path, file)| (path.clone(), file.digest)),
        )
    };
    rest(old) == rest(new)
}

/// The change of the skill `name` to what `source` has, or its own source has now. Its files are put in the store.
pub(super) fn other_version(cx: &Context<'_>, name: &SkillName, source: Option<&str>) -> Result<RevisionEntry> {
    let workspace = cx.open_to_read()?;
    let old = locked(&workspace.state, name)?;
    let mut request = old.request.clone();
    if let Some(typed) = source {
        let (catalog, selectors) = read_catalog(cx, &workspace, typed, &[])?;
        let skill = catalog.find_typed(&selectors.into_iter().next().unwrap_or(Selector::Name(name.clone())))?;
        request.source = catalog.snapshot.source.clone();
        request.skill = catalog.selector_for(skill);
    }
    let found = resolver(cx, &workspace).latest(&[(name, &request, None)]).packages.remove(name);
    let Package { pin, source, installed, .. } =
        found.ok_or_else(|| err!(NotFound, "{} no longer has `{name}`", request.source))??;
    if pin.digest == old.pin.digest {
        return Err(err!(Usage, "{} has the version of `{name}` that is installed", request.source));
    }
    let _saving = cx.store.begin_saving()?;
    // They are kept while a revision names them. A `gc` that is not given a team's database cannot see that.
    if cx.settings.database.is_none() {
        Ledger::create(&cx.settings.folders.data)?.release([source.address(), installed.address()])?;
    }
    [&source, &installed].into_iter().try_for_each(|files| cx.store.put(files))?;
    let before = cx.store.get(old.pin.installed())?;
    let is_triable = before.as_ref().is_some_and(|before| differ_in_prose(before, &installed));
    let same_pages = before.is_some_and(|before| pages_of(name, &before).ok() == pages_of(name, &installed).ok());
    let from = skill_version(&old.request, &old.pin);
    let to = skill_version(&request, &pin);
    Ok(RevisionEntry::Version {
        skill: name.clone(),
        from,
        to,
        copy: is_triable.then(|| installed.address()),
        same_pages,
    })
}

fn fetch_version(
    cx: &Context<'_>,
    workspace: &Workspace,
    name: &SkillName,
    wanted: &SkillVersion,
) -> Result<(SkillRequest, Package)> {
    let old = locked(&workspace.state, name)?;
    let request = SkillRequest { source: wanted.source.parse()?, skill: wanted.skill.parse()?, ..old.request.clone() };
    let commit = wanted.commit.as_deref().map(str::parse).transpose()?;
    let references =
        wanted.references.as_ref().map(|text| json::parse(text.as_bytes(), Code::BadRevision)).transpose()?;
    let pin = Pin { digest: wanted.digest, references, ..Pin::at(commit, &wanted.path) };
    let new = LockEntry { request, pin, exports: Default::default(), owns: Vec::new() };
    let found = resolver(cx, workspace).locked(&[(name, &new)]).remove(name);
    let package = found.ok_or_else(|| err!(NotFound, "{} has no `{name}`", wanted.source))??;
    Ok((new.request, package))
}

/// The files of that version, as they would be installed.
pub(super) fn files_of(cx: &Context<'_>, name: &SkillName, wanted: &SkillVersion) -> Result<Arc<Folder>> {
    Ok(fetch_version(cx, &cx.open_to_read()?, name, wanted)?.1.installed)
}

/// Whether that version asks for more than the installed one, is seen to use more, or is blocked by the policy.
pub(super) fn would_widen(cx: &Context<'_>, name: &SkillName, wanted: &SkillVersion) -> Result<bool> {
    let workspace = cx.open_to_read()?;
    let old = cx.store.require(locked(&workspace.state, name)?.pin.installed())?;
    let (request, new) = fetch_version(cx, &workspace, name, wanted)?;
    let asked = skill_file(&old)?.permissions;
    let asks_more = skill_file(&new.installed)?.permissions.iter().any(|ask| !asked.contains(ask));
    let reviews = review_versions(cx, &[(name.as_str(), [vec![new.installed], vec![old]])]);
    let subject = Subject {
        name: Some(name.clone()),
        digest: Some(new.pin.digest),
        origin: Some(cx.scope.origin(&request.source).join(new.pin.path.as_str())),
        is_proven: true,
        findings: reviews.flagged(name),
        ..Subject::default()
    };
    let subject = cx.gate().with_signature(&subject, |_| Some(new.source)).unwrap_or(subject);
    let is_blocked = cx.gate().decide(&PermissionKind::Install.into(), &subject).verdict == Verdict::Deny;
    Ok(asks_more || is_blocked || reviews.does_more(name))
}

/// Carries `entry` out, or with `forwards` false takes it back. `None` if it touches no file.
pub(super) fn apply_entry(
    cx: &Context<'_>,
    entry: &RevisionEntry,
    forwards: bool,
    approval: Approval,
) -> Result<Option<PlanReport>> {
    Ok(match entry {
        RevisionEntry::Place { skill, routed } => {
            Some(set_routed(cx, &[skill.to_string()], *routed == forwards, approval.into())?)
        }
        RevisionEntry::Version { skill, from, to, .. } => {
            let workspace = cx.open_to_change()?;
            let (now, next) = if forwards { (from, to) } else { (to, from) };
            if ![now.digest, next.digest].contains(&locked(&workspace.state, skill)?.pin.digest) {
                let error =
                    err!(StalePlan, "`{skill}` has been updated since, and is no longer at {}", now.digest.short());
                return Err(error.hint("propose the version that you want now"));
            }
            let (request, package) = fetch_version(cx, &workspace, skill, next)?;
            let mut goals = Goals::default();
            goals.insert(skill, Ok(Goal::have(request, package, false)));
            Some(plan_and_apply(cx, &workspace, "evolve", goals, approval.into())?)
        }
        _ => None,
    })
}
