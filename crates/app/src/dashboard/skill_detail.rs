//! All that is known of one skill, in one answer.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;
use skillhold_graph::{GraphAnswer, GraphId, GraphQuery};
use skillhold_install::{Hosts, State};
use skillhold_model::envelope::{Envelope, Uuid};
use skillhold_model::{Code, RelPath, Result, SKILL_MD, SkillName, err};
use skillhold_store::{FileKind, Folder};

use crate::auditor::{AuditOptions, AuditReport, Baselines, audit, copies_of, explain_risk};
use crate::context::Context;
use crate::inventory::{
    ListedSkill, SkillStatus, listed_file, listed_skill, servable, status_of, stored_receipts, text_of,
};
use crate::permits::{ExplainedSkill, ListedGrant, explain, list_permits};
use crate::router::Router;

#[derive(Debug, Serialize)]
pub struct SkillDetail {
    skill: ListedSkill,
    status: SkillStatus,
    files: Vec<ListedFile>,
    /// Of its `SKILL.md`.
    text: Option<String>,
    audit: Envelope<AuditReport>,
    /// Where the weakness of each finding leads, link by link.
    chains: BTreeMap<GraphId, GraphAnswer>,
    receipts: Vec<Box<RawValue>>,
    permissions: Option<ExplainedSkill>,
    grants: Vec<ListedGrant>,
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

/// The context of the scope that has the skill which the router would give for `typed`, with that skill's name.
fn owner_of<'a>(cx: &Context<'a>, typed: &str) -> Result<(Context<'a>, SkillName)> {
    let name = SkillName::from_words(typed).map_err(|error| error.recode(Code::NotFound))?;
    let holder = |name: &SkillName| {
        cx.scopes().find(|scope| skillhold_install::LockSummary::of(scope, name).is_ok_and(|found| found.is_some()))
    };
    let bundle = || {
        let mut router = Router::new(cx).ok()?;
        Some(router.refresh().ok().and_then(|()| router.card_of(&name))?.1.entry.name)
    };
    let name = if holder(&name).is_some() { name } else { bundle().unwrap_or_else(|| name.clone()) };
    Ok((cx.in_scope(holder(&name).unwrap_or_else(|| cx.scope.clone())), name))
}

/// Only a reviewer reads what is disabled, or what the policy keeps out.
fn files_now(cx: &Context<'_>, state: &State, name: &SkillName, in_full: bool) -> Result<Arc<Folder>> {
    state.select(&[name.to_string()])?;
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
    let (owner, name) = owner_of(cx, typed)?;
    let names = [name.to_string()];
    let (skill, status, folder) = owner.look(|state| {
        state.select(&names)?;
        let locked = state.lock.get(&name).ok_or_else(|| {
            err!(NotFound, "the skill `{name}` is not in the lock")
                .hint(format!("{} settles that", owner.scope.command("sync")))
        })?;
        // The status tells of files that are missing.
        let folder = match files_now(&owner, &state, &name, in_full) {
            Err(error) if error.code == Code::Denied => return Err(error),
            folder => folder.unwrap_or_default(),
        };
        Ok((listed_skill(&owner, &state, &name, locked), status_of(&owner, &name, &state)?, folder))
    })?;
    let options = AuditOptions {
        targets: Vec::new(),
        skills: names.to_vec(),
        fail_on: None,
        baselines: Baselines::Usual,
        accept: None,
    };
    let audit = match skill.enabled {
        true => audit(&owner, &options),
        false => Err(err!(NotFound, "a disabled skill is not audited here")
            .hint(format!("{} does that", owner.scope.command(&format!("audit {name}"))))),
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
    let grants = in_full.then(|| list_permits(cx).ok()).flatten().into_iter().flat_map(|permits| permits.grants);
    Ok(SkillDetail {
        files: folder.files.iter().map(listed).collect(),
        text: folder.files.get_key_value(SKILL_MD).and_then(|(path, file)| text_of(path, file).ok()?),
        chains: weaknesses.filter_map(chain).collect(),
        audit: audit.unwrap_or_else(|error| Envelope::failed(Uuid::new_v4(), error)),
        receipts: receipts.into_iter().map(|receipt| receipt.json).collect(),
        permissions: in_full.then(|| explain(cx, name.as_str(), &[]).ok()).flatten(),
        grants: grants.filter(|grant| grant.skill == name).collect(),
        skill: ListedSkill { path: skill.path.filter(|_| in_full), ..skill },
        status,
    })
}

/// Unlike the router's `show`, this is no use of the skill.
pub fn file_text(cx: &Context<'_>, typed: &str, path: &str, in_full: bool) -> Result<FileText> {
    let (owner, name) = owner_of(cx, typed)?;
    let folder = owner.look(|state| files_now(&owner, &state, &name, in_full))?;
    let (path, file) = listed_file(&name, &folder, &RelPath::new(path)?)?;
    Ok(FileText { path: path.clone(), size: file.blob.size(), text: text_of(path, file)? })
}
