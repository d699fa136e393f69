//! All that is known of one skill, in one answer.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;
use skillhold_graph::{GraphAnswer, GraphId, GraphQuery};
use skillhold_install::{Hosts, ScopeKind, Source, State, real_path};
use skillhold_model::envelope::{Envelope, Uuid};
use skillhold_model::{Code, Error, RelPath, Result, SKILL_MD, SkillName, err};
use skillhold_store::{FileKind, Folder};

use super::matrix::{USERS, description_in};
use crate::auditor::{AuditOptions, AuditReport, Baselines, audit, copies_of, explain_risk};
use crate::context::Context;
use crate::inventory::{
    ListedSkill, SkillStatus, files_in, listed_file, listed_skill, servable, status_of, stored_receipts, text_of,
    unmanaged_in,
};
use crate::permits::{ExplainedSkill, ListedGrant, explain, list_permits};
use crate::router::Router;

#[derive(Debug, Serialize)]
pub struct SkillDetail {
    /// What leads to it.
    id: String,
    scope: ScopeKind,
    skill: About,
    /// `None` for one that Skillhold does not manage.
    status: Option<SkillStatus>,
    files: Vec<ListedFile>,
    /// Of its `SKILL.md`.
    text: Option<String>,
    audit: Envelope<AuditReport>,
    /// Where the weakness of each finding leads, link by link.
    chains: BTreeMap<GraphId, GraphAnswer>,
    receipts: Vec<Box<RawValue>>,
    permissions: Option<ExplainedSkill>,
    grants: Vec<ListedGrant>,
    /// Why the policy or the grants cannot be read, if so.
    permissions_error: Option<Error>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
enum About {
    Locked(Box<ListedSkill>),
    /// One that only the manifest has, or only a host.
    Other {
        name: SkillName,
        description: String,
        source: Option<Source>,
        paths: Vec<String>,
    },
}

/// A skill as it is now.
struct Found {
    about: About,
    status: Option<SkillStatus>,
    files: Arc<Folder>,
    /// The folder of one that is not managed.
    unmanaged: Option<PathBuf>,
}

#[derive(Debug, Serialize)]
struct ListedFile {
    path: RelPath,
    size: u64,
    executable: bool,
}

#[derive(Debug, Serialize)]
pub struct FileText {
    path: RelPath,
    size: u64,
    /// `None` if it is not text, or is too large to show.
    text: Option<String>,
}

/// The skill that the id `typed` leads to, with the context of its scope. That of a capability leads to its holder.
fn find<'a>(cx: &Context<'a>, typed: &str, in_full: bool) -> Result<(Context<'a>, SkillName, Found)> {
    let name = SkillName::from_words(typed).map_err(|error| error.recode(Code::NotFound))?;
    let holder = || {
        let mut router = Router::new(cx).ok()?;
        Some(router.refresh().ok().and_then(|()| router.card_of(&name))?.1.entry.name)
    };
    for name in [name.clone()].into_iter().chain(std::iter::once_with(holder).flatten()) {
        for scope in cx.scopes().filter(|scope| scope.kind == ScopeKind::User || !typed.starts_with(USERS)) {
            let owner = cx.in_scope(scope);
            if let Some(found) = owner.look(|state| find_in(&owner, &state, &name, in_full))? {
                return Ok((owner, name, found));
            }
        }
    }
    Err(err!(NotFound, "there is no skill `{name}` here").hint("`skillhold list` shows those that there are"))
}

fn find_in(cx: &Context<'_>, state: &State, name: &SkillName, in_full: bool) -> Result<Option<Found>> {
    let other = |description, source, paths| About::Other { name: name.clone(), description, source, paths };
    if state.names().contains(name) {
        // The status tells of files that are missing.
        let files = match files_now(cx, state, name, in_full) {
            Err(error) if error.code == Code::Denied => return Err(error),
            files => files.unwrap_or_default(),
        };
        let about = match state.lock.get(name).map(|locked| listed_skill(cx, state, name, locked)) {
            Some(skill) => About::Locked(Box::new(ListedSkill { path: skill.path.filter(|_| in_full), ..skill })),
            None => other(String::new(), state.wanted(name).map(|request| request.source.clone()), Vec::new()),
        };
        return Ok(Some(Found { about, status: Some(status_of(cx, name, state)?), files, unmanaged: None }));
    }
    let (mut unmanaged, mut plugins) = unmanaged_in(&cx.scope, state);
    let copies = || Some(plugins.remove(name)?.into_iter().filter_map(|install| install.copy).collect());
    let paths: Option<Vec<_>> = unmanaged.skills.remove(name).or_else(copies);
    let Some(paths) = paths.filter(|_| cx.settings.profile.reveals_local_files) else { return Ok(None) };
    let folder = paths.first().map(|path| real_path(path));
    let files = folder.as_deref().map(files_in).transpose()?.flatten().unwrap_or_default();
    let description = folder.as_deref().map(description_in).unwrap_or_default();
    let about = other(description, None, paths.iter().map(|path| cx.scope.show(path)).collect());
    Ok(Some(Found { about, status: None, files: files.into(), unmanaged: folder }))
}

/// Only a reviewer reads what is disabled, or what the policy keeps out.
fn files_now(cx: &Context<'_>, state: &State, name: &SkillName, in_full: bool) -> Result<Arc<Folder>> {
    if let Some(held) = state.records.get(name).filter(|_| !in_full) {
        cx.gate().admit(&cx.scope, name, held)?;
        if held.disabled {
            return Err(err!(Denied, "the skill `{name}` is disabled"));
        }
    }
    let copies = copies_of(cx, state, name)?;
    let files = copies.into_iter().next().map(|copy| copy.files).unwrap_or_default();
    Ok(Arc::new(servable(cx, Arc::unwrap_or_clone(files))))
}

/// Receipts, permissions and grants tell of this machine, and are there only `in_full`.
pub fn skill_detail(cx: &Context<'_>, typed: &str, in_full: bool) -> Result<SkillDetail> {
    let (owner, name, Found { about, status, files: folder, unmanaged }) = find(cx, typed, in_full)?;
    let names = [name.to_string()];
    let options =
        |targets, skills| AuditOptions { targets, skills, fail_on: None, baselines: Baselines::Usual, accept: None };
    let audit = match (&about, unmanaged) {
        (About::Locked(skill), _) if skill.enabled => audit(&owner, &options(Vec::new(), names.to_vec())),
        (_, Some(folder)) => audit(&owner, &options(vec![folder.display().to_string()], Vec::new())),
        (About::Locked(_), _) => Err(err!(NotFound, "a disabled skill is not audited here")
            .hint(format!("{} does that", owner.scope.command(&format!("audit {name}"))))),
        (About::Other { .. }, _) => Err(err!(NotFound, "its files are not on this machine")),
    };
    let weaknesses = audit.iter().flat_map(Envelope::data).flat_map(|audited| audited.weaknesses.keys());
    let chain = |id: &GraphId| {
        Some((id.clone(), explain_risk(cx, &id.to_string(), &GraphQuery::usual(1)).ok()?.into_data().ok()?))
    };
    let listed = |(path, file): (&RelPath, &skillhold_store::File)| ListedFile {
        path: path.clone(),
        size: file.blob.size(),
        executable: file.kind == FileKind::Executable,
    };
    let receipts = if in_full { stored_receipts(&owner, &names, &Hosts::new(), false)? } else { Vec::new() };
    let permits = in_full.then(|| cx.gate().policy.require_sound().and_then(|()| list_permits(cx))).transpose();
    let permissions_error = permits.as_ref().err().cloned();
    let grants = permits.into_iter().flatten().flat_map(|permits| permits.grants);
    Ok(SkillDetail {
        id: if typed.starts_with(USERS) { format!("{USERS}{name}") } else { name.to_string() },
        scope: owner.scope.kind,
        permissions_error,
        files: folder.files.iter().map(listed).collect(),
        text: folder.files.get_key_value(SKILL_MD).and_then(|(path, file)| text_of(path, file).ok()?),
        chains: weaknesses.filter_map(chain).collect(),
        audit: audit.unwrap_or_else(|error| Envelope::failed(Uuid::new_v4(), error)),
        receipts: receipts.into_iter().map(|receipt| receipt.json).collect(),
        permissions: in_full.then(|| explain(&owner, name.as_str(), &[]).ok()).flatten(),
        grants: grants.filter(|grant| grant.skill == name).collect(),
        skill: about,
        status,
    })
}

/// Unlike the router's `show`, this is no use of the skill.
pub fn file_text(cx: &Context<'_>, typed: &str, path: &str, in_full: bool) -> Result<FileText> {
    let (_, name, Found { files, .. }) = find(cx, typed, in_full)?;
    let (path, file) = listed_file(&name, &files, &RelPath::new(path)?)?;
    Ok(FileText { path: path.clone(), size: file.blob.size(), text: text_of(path, file)? })
}
