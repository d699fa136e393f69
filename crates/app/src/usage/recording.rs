//! Writing events down, and how much of them the policy lets be kept.

use jiff::Timestamp;
use skillhold_evolve::{Actor, ActorRole, Event, EventKind, Retention, Revision, RevisionId};
use skillhold_model::envelope::Uuid;
use skillhold_model::text::clipped;
use skillhold_model::{OrLog, Result};
use skillhold_permit::{PermissionKind, Subject};

use super::{UsageLog, days, loop_scope};
use crate::context::PolicyGate;

/// The id of whoever has no token.
pub(crate) const LOCAL: &str = "local";
pub(super) const MOST_KEPT_CHARS: usize = 1000;

/// Whoever uses skills on this machine. They are one consumer, by whichever agent.
pub fn local(agent: Option<&str>) -> Actor {
    Actor::new(ActorRole::Consumer, LOCAL).through(agent)
}

impl UsageLog<'_> {
    pub(crate) fn records(&self, gate: &PolicyGate) -> bool {
        gate.policy.fault.is_none() && gate.policy.evolution.keep_days() > 0
    }

    pub(super) fn retention(&self, gate: &PolicyGate) -> Retention {
        Retention { now: Timestamp::now(), keep: days(gate.policy.evolution.keep_days()) }
    }

    /// How long a team's events are kept is for its servers' policy to say, and not for whoever looks at them.
    pub(super) fn may_expire(&self, gate: &PolicyGate) -> bool {
        let is_own = self.cx.settings.database.is_none() || self.cx.settings.profile.owns_team_database;
        is_own && gate.policy.fault.is_none()
    }

    pub(super) fn expire(&self, gate: &PolicyGate) -> Result<()> {
        while self.may_expire(gate) && !self.usage_store()?.expire(self.retention(gate))? {}
        Ok(())
    }

    pub(crate) fn keeps_text(&self, gate: &PolicyGate) -> bool {
        gate.decide_own(PermissionKind::RecordUsage).allows()
    }

    /// What may be kept of `text`, if the policy allows any. A search never stops to ask.
    pub(crate) fn keepable(&self, gate: &PolicyGate, text: &str) -> Option<String> {
        let decision = gate.decide_own(PermissionKind::RecordUsage).answered(false, "a search never stops to ask");
        gate.log_one(PermissionKind::RecordUsage, &Subject::default(), &decision)
            .ok()
            .filter(|()| decision.allows())?;
        Some(clipped(&skillhold_audit::redacted(text.trim()), MOST_KEPT_CHARS))
    }

    /// What is being done goes ahead even where it cannot be recorded, as in a host's sandbox.
    pub(crate) fn write_down(&self, gate: &PolicyGate, scope: &str, event: Event) {
        let write = || {
            let scope = if scope.is_empty() { &self.registered_loop_key()? } else { scope };
            let prompt = self.prompt_before(gate, scope, &event).or_log().flatten();
            self.usage_store()?.record(scope, &Vec::from_iter(prompt.into_iter().chain([event])), None)?;
            self.expire(gate)
        };
        if self.records(gate) {
            write().or_log();
        }
    }

    /// The revision that served the search `id`, or else the one in force.
    pub(crate) fn revision_for(&self, id: Option<Uuid>) -> Result<RevisionId> {
        let scope = loop_scope(self.cx);
        let key = self.loop_key()?;
        let usage_store = self.usage_store()?;
        let search = id.map(|id| usage_store.episode(&key, id)).transpose()?.into_iter().flatten().next();
        if let Some((_, event)) = search {
            return Ok(event.revision);
        }
        let committed = self.committed_revision(&scope).ok().flatten();
        let serving = usage_store.serving(&key)?;
        let carried = serving.carried(committed.as_ref(), &**usage_store, &key)?.map(|revision| revision.id);
        let in_force = serving.in_force(committed.as_ref().map(|revision| &revision.id));
        Ok(carried.or(in_force.cloned()).unwrap_or_else(Revision::base_id))
    }

    /// Records what no router has served. `id` is of an earlier search, if `follows`.
    pub(crate) fn note(&self, agent: Option<&str>, (id, follows): (Uuid, bool), kind: EventKind) {
        if let Some(Ok(revision)) = self.records(self.cx.gate()).then(|| self.revision_for(follows.then_some(id))) {
            let event = Event { at: Timestamp::now(), actor: local(agent), revision, correlation_id: id, kind };
            self.write_down(self.cx.gate(), &self.loop_key().unwrap_or_default(), event);
        }
    }
}
