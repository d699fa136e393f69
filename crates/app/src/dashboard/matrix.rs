//! Every skill of the scope against every host: how far it has come there, and what the host pays for it.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use rayon::prelude::*;
use serde::Serialize;
use skillhold_install::{Host, Hosts, ScopeKind, Source, State, connection};
use skillhold_model::receipt::{FinalStatus, ReceiptStage};
use skillhold_model::text::{clipped, one_line};
use skillhold_model::{Digest, Result, SkillName};
use skillhold_store::StoredReceipt;

use crate::context::Context;
use crate::inventory::{ListedSkill, SkillState, listed_skill, status_of, stored_receipts};

const MOST_DESCRIBED_CHARS: usize = 300;

#[derive(Debug)]
pub struct SkillMatrix {
    pub as_of: Timestamp,
    pub hosts: Vec<MatrixColumn>,
    pub skills: Vec<MatrixRow>,
}

#[derive(Debug, Serialize)]
pub struct MatrixColumn {
    id: Host,
    name: &'static str,
    /// The enabled skills that it is given, and how many of those are behind the router.
    skills: usize,
    routed: usize,
    is_connected: bool,
    /// The names and descriptions of the others. A host adds words of its own, and may cut these; `doctor` measures
    /// that.
    catalog_bytes: usize,
}

#[derive(Debug, Serialize)]
pub struct MatrixRow {
    pub name: SkillName,
    description: String,
    source: Option<Source>,
    enabled: bool,
    routed: bool,
    pub state: SkillState,
    /// `None` where this version has no receipt.
    pub hosts: BTreeMap<Host, Option<ReachedStage>>,
    /// What is searched, in lower case.
    #[serde(skip)]
    words: String,
    #[serde(skip)]
    listed_bytes: usize,
}

#[derive(Debug, Clone, Serialize)]
pub struct ReachedStage {
    final_status: FinalStatus,
    stage: ReceiptStage,
    at: Timestamp,
}

impl MatrixRow {
    /// Whether its name, description or source has each word of `filter`.
    pub fn has(&self, filter: &str) -> bool {
        filter.split_whitespace().all(|word| self.words.contains(&word.to_lowercase()))
    }
}

/// The latest that each version of each skill has reached in each host.
type Stages<'r> = HashMap<(&'r str, &'r str, Digest), ReachedStage>;

fn stages(receipts: &[StoredReceipt]) -> Stages<'_> {
    // A plan that was blocked or cancelled changed nothing.
    let applied = receipts.iter().filter(|one| !matches!(one.status, FinalStatus::Blocked | FinalStatus::Cancelled));
    let reached = applied.filter_map(|one| {
        let (digest, stage) = one.reached?;
        Some((
            (one.skill.as_str(), one.host.as_str(), digest),
            ReachedStage { final_status: one.status, stage, at: one.at },
        ))
    });
    reached.collect()
}

pub fn skill_matrix(cx: &Context<'_>) -> Result<SkillMatrix> {
    let as_of = Timestamp::now();
    let receipts = stored_receipts(cx, &[], &Hosts::new(), true)?;
    let stages = stages(&receipts);
    let skills: Vec<_> = cx
        .look(|state| state.select(&[])?.into_par_iter().map(|name| matrix_row(cx, &state, name, &stages)).collect())?;
    let column = |id: Host| {
        let given = || skills.iter().filter(|skill| skill.enabled && skill.hosts.contains_key(&id));
        MatrixColumn {
            id,
            name: id.name(),
            skills: given().count(),
            routed: given().filter(|skill| skill.routed).count(),
            is_connected: [cx.scope.kind, ScopeKind::User]
                .into_iter()
                .any(|kind| connection::has_server(&cx.scope, kind, id)),
            catalog_bytes: given().filter(|skill| !skill.routed).map(|skill| skill.listed_bytes).sum(),
        }
    };
    let hosts = Hosts::from_iter(skills.iter().flat_map(|skill| skill.hosts.keys().copied()));
    Ok(SkillMatrix { as_of, hosts: hosts.into_iter().map(column).collect(), skills })
}

/// A skill that only the manifest has is a row too, since that is drift.
fn matrix_row(cx: &Context<'_>, state: &State, name: &SkillName, stages: &Stages<'_>) -> Result<MatrixRow> {
    let listed = state.lock.get(name).map(|locked| listed_skill(cx, state, name, locked));
    let reached = |listed: &ListedSkill| {
        let stage = |host: &Host| (*host, stages.get(&(name.as_str(), host.id(), listed.digest)).cloned());
        listed.hosts.iter().map(stage).collect()
    };
    let description = listed.as_ref().map(|listed| one_line(&listed.description)).unwrap_or_default();
    let source = listed.as_ref().map(|listed| listed.source.clone());
    let origin = source.as_ref().map(ToString::to_string).unwrap_or_default();
    Ok(MatrixRow {
        name: name.clone(),
        state: status_of(cx, name, state)?.state,
        enabled: listed.as_ref().is_none_or(|listed| listed.enabled),
        routed: listed.as_ref().is_some_and(|listed| listed.routed),
        hosts: listed.as_ref().map(reached).unwrap_or_default(),
        words: format!("{name} {description} {origin}").to_lowercase(),
        listed_bytes: name.as_str().len() + description.len(),
        description: clipped(&description, MOST_DESCRIBED_CHARS),
        source,
    })
}
