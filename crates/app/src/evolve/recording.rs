//! Writing events down, and `usage`: reading them back, and forgetting them.

use jiff::Timestamp;
use serde::Serialize;
use skillhold_evolve::{Actor, Deed, Event, Numbered, Revision, RevisionId, Role};
use skillhold_model::envelope::Uuid;
use skillhold_model::text::clipped;
use skillhold_model::{Result, SkillName};
use skillhold_permit::log::Detail;
use skillhold_permit::{Capability, Subject};
use skillhold_route::Memory;
use skillhold_route::model::Model;

use super::days;
use crate::App;
use crate::permits::Gate;

/// The id of whoever has no token.
pub(crate) const LOCAL: &str = "local";
const MOST_KEPT_CHARS: usize = 1000;
/// What shells and interpreters say of a program or a module that is not there: before its name, and after.
const ABSENCES: [(&str, &str); 5] = [
    (": ", ": command not found"),
    (": ", ": not found"),
    ("No module named '", "'"),
    ("Cannot find module '", "'"),
    ("Cannot find package '", "'"),
];

#[derive(Debug, Serialize)]
pub struct KeptRequest {
    pub at: Timestamp,
    pub correlation_id: Uuid,
    pub request: String,
    /// The best match, if any fitted.
    pub top: Option<SkillName>,
}

#[derive(Debug, Serialize)]
pub struct Forgotten {
    /// Events.
    pub forgotten: usize,
    /// The requests that this loop's revisions still hold.
    pub intents: usize,
}

/// Whoever uses skills on this machine. They are one consumer, by whichever agent.
pub fn local(agent: Option<&str>) -> Actor {
    Actor::new(Role::Consumer, LOCAL).through(agent)
}

/// The program or module that a failed script's errors say is missing.
pub(crate) fn lacking(errors: &str) -> Option<String> {
    let named = |line: &str| {
        let name =
            ABSENCES.iter().find_map(|(before, after)| Some(line.rsplit_once(after)?.0.rsplit_once(before)?.1))?;
        let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '@') && name.len() < 64;
        (is_name && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+@/".contains(c))).then(|| name.to_owned())
    };
    errors.lines().rev().take(30).find_map(named)
}

impl App<'_> {
    pub(crate) fn records(&self, gate: &Gate) -> bool {
        self.rehearsal.is_some() || (gate.policy.fault.is_none() && gate.policy.evolution.keep_days() > 0)
    }

    pub(super) fn expire(&self, gate: &Gate) -> Result<()> {
        let horizon =
            Timestamp::now().saturating_sub(days(gate.policy.evolution.keep_days())).unwrap_or(Timestamp::MIN);
        // How long a team's events are kept is for its servers' policy to say, and not for that of whoever looks at them.
        let is_keeper = self.rehearsal.is_none() && (self.settings.database.is_none() || self.settings.is_server);
        while is_keeper && gate.policy.fault.is_none() && !self.annals()?.expire(horizon)? {}
        Ok(())
    }

    pub(super) fn keeps_text(&self, gate: &Gate) -> bool {
        self.rehearsal.is_some() || gate.decide(&Capability::RecordUsage.into(), &Subject::default(), &[]).allows()
    }

    /// What may be kept of `text`, if the policy allows any. A search never stops to ask.
    pub(crate) fn keepable(&self, gate: &Gate, text: &str) -> Option<String> {
        if self.rehearsal.is_none() {
            let (permission, nobody) = (Capability::RecordUsage.into(), Subject::default());
            let decision = gate.decide(&permission, &nobody, &[]).answered(false, "a search never stops to ask");
            gate.log(gate.entry(&permission, &nobody, &decision, Detail::default()).as_slice()).ok()?;
        }
        self.keeps_text(gate).then(|| clipped(&skillhold_audit::redacted(text.trim()), MOST_KEPT_CHARS))
    }

    /// What is being done goes ahead even where it cannot be recorded, as in a host's sandbox.
    pub(crate) fn write_down(&self, gate: &Gate, scope: &str, event: Event) {
        if self.records(gate) {
            self.annals().and_then(|annals| annals.record(scope, &[event], None)).and_then(|()| self.expire(gate)).ok();
        }
    }

    /// The revision that served the search `id`, or else the one in force.
    pub(crate) fn revision_for(&self, id: Option<Uuid>) -> Result<RevisionId> {
        let (scope, key, annals) = (self.loop_scope(), self.loop_key(), self.annals()?);
        let search = id.map(|id| annals.episode(&key, id)).transpose()?.into_iter().flatten().next();
        if let Some((_, event)) = search {
            return Ok(event.revision);
        }
        let committed = self.committed_revision(&scope).ok().flatten().map(|revision| revision.id);
        Ok(annals.serving(&key)?.in_force(committed.as_ref()).cloned().unwrap_or_else(Revision::base_id))
    }

    /// Records what no router has served. `id` is of an earlier search, if `follows`.
    pub(crate) fn note(&self, agent: Option<&str>, (id, follows): (Uuid, bool), deed: Deed) {
        if let Some(Ok(revision)) = self.records(self.gate()).then(|| self.revision_for(follows.then_some(id))) {
            let event = Event { at: Timestamp::now(), actor: local(agent), revision, correlation_id: id, deed };
            self.write_down(self.gate(), &self.loop_key(), event);
        }
    }

    /// Shows `visit` each event of this loop, oldest first.
    pub fn export_usage(&self, visit: &mut dyn FnMut(Numbered)) -> Result<()> {
        if !self.has_annals() {
            return Ok(());
        }
        self.expire(self.gate())?;
        self.annals()?.scan(&self.loop_key(), 0, Timestamp::MIN, &mut |number, event| visit(event.numbered(number)))
    }

    /// The requests whose text is kept, oldest first.
    pub fn usage(&self) -> Result<Vec<KeptRequest>> {
        let mut requests = Vec::new();
        self.export_usage(&mut |Numbered { event: Event { at, correlation_id, deed, .. }, .. }| {
            if let Deed::Find(search) = deed {
                let top = search.offered.into_iter().next().filter(|_| search.fits);
                requests.extend(search.request.map(|request| KeptRequest { at, correlation_id, request, top }));
            }
        })?;
        Ok(requests)
    }

    /// Deletes the events and the proposals that were made of them, and with `wholly` all that was learned and decided.
    pub fn forget_usage(&self, wholly: bool, everywhere: bool) -> Result<Forgotten> {
        self.agree_to_forget(wholly)?;
        let forgotten = self.annals()?.forget((!everywhere).then(|| self.loop_key()).as_deref(), wholly)?;
        wholly.then(|| Memory::forget(&Model::in_cache(&self.settings.folders.cache))).transpose()?;
        let intents = self.cycle(self.gate()).and_then(|cycle| cycle.kept_intents()).unwrap_or_default();
        Ok(Forgotten { forgotten, intents })
    }
}
