//! The state of a project at a glance, and the step that most likely comes next.

use serde::Serialize;
use skillhold_install::{Host, Hosts, connection, npm};
use skillhold_model::Result;
use skillhold_model::receipt::FinalStatus;
use skillhold_store::StoredReceipt;

use super::receipts::stored_receipts;
use super::status::{SkillState, status};
use crate::context::Context;

#[derive(Debug, Serialize)]
pub struct ScopeSummary {
    pub skills: usize,
    pub routed: usize,
    pub hosts: Hosts,
    pub next: NextStep,
}

/// Each is the name of a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NextStep {
    Adopt,
    Add,
    Sync,
    Status,
    Connect,
    Verify,
    Outdated,
}

pub fn summary(cx: &Context<'_>) -> Result<ScopeSummary> {
    let states = Vec::from_iter(status(cx, &[])?.into_iter().map(|skill| skill.state));
    let lock = cx.open_to_read()?.state.lock;
    let requests = || lock.values().map(|locked| &locked.request).filter(|request| request.enabled);
    let routed = requests().filter(|request| request.routed).count();
    let was_loaded =
        |one: &StoredReceipt| matches!(one.status, FinalStatus::InstalledVerified | FinalStatus::PartiallyVerified);
    let readers: Hosts =
        requests().filter(|request| request.routed).flat_map(|request| request.hosts.clone()).collect();
    let lacks_router =
        |host: &Host| connection::hosts().contains(host) && connection::advice(&cx.scope, *host).is_some();
    let next = if states.is_empty() {
        if cx.scope.root().join(npm::PROJECT_LOCK).exists() || !super::unmanaged(cx, lock.keys())?.is_empty() {
            NextStep::Adopt
        } else {
            NextStep::Add
        }
    } else if states.iter().any(|state| {
        state.is_drift() && !matches!(state, SkillState::Edited | SkillState::Obstructed | SkillState::Blocked)
    }) {
        NextStep::Sync
    } else if states.iter().any(|state| state.is_drift()) {
        NextStep::Status
    } else if readers.iter().any(lacks_router) {
        NextStep::Connect
    } else if requests().count() > routed && !stored_receipts(cx, &[], &Hosts::new(), false)?.iter().any(was_loaded) {
        NextStep::Verify
    } else {
        NextStep::Outdated
    };
    let hosts = requests().flat_map(|request| request.hosts.iter().copied()).collect();
    Ok(ScopeSummary { skills: states.len(), routed, hosts, next })
}
