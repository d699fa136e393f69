//! A prompt of which the router said nothing, followed by a load. It is recorded as a search that offered nothing.
//!
//! Most prompts have nothing to do with a skill. So only the latest is kept, and it becomes an event when a load comes.

use jiff::Timestamp;
use skillhold_evolve::{Event, EventKind, JOINING, LatestPrompt, RequestKey, SearchEvent, SqliteUsage};
use skillhold_model::text::clipped;
use skillhold_model::{OrLog, Result};
use skillhold_route::SearchRequest;

use super::recording::MOST_KEPT_CHARS;
use super::{LOCAL, UsageLog};
use crate::context::PolicyGate;

/// A prompt such as "yes" or "continue" is about the one before it.
const LEAST_WORDS: usize = 2;

/// The start of `prompt`, if it states a task. It is longer than what is kept, so that a secret which that cut goes
/// through is still recognised.
pub(crate) fn task_in(prompt: &str) -> Option<String> {
    let task = clipped(prompt.trim(), 2 * MOST_KEPT_CHARS);
    // Hosts put notices of their own in the user's place, in tags or brackets.
    let is_task = !task.starts_with(['<', '[']) && SearchRequest::new(&task).gist().len() >= LEAST_WORDS;
    is_task.then_some(task)
}

/// A search for `request` that has offered nothing.
pub(crate) fn unanswered_search(request: Option<String>) -> SearchEvent {
    SearchEvent {
        request_key: RequestKey::of(&SearchRequest::new(request.as_deref().unwrap_or_default()).gist()),
        request,
        offered: Vec::new(),
        companions: Vec::new(),
        fits: false,
        micros: 0,
        experiment: None,
        cohort: None,
    }
}

impl UsageLog<'_> {
    /// For the events of the host's conversation with this id.
    pub(crate) fn in_session(self, session: Option<&str>) -> Self {
        Self { session: session.map(|id| clipped(id, MOST_KEPT_CHARS)), ..self }
    }

    /// Without its text a prompt teaches nothing, so then it costs no write either.
    fn keeps_prompts(&self, gate: &PolicyGate) -> bool {
        self.is_durable() && self.cx.settings.database.is_none() && self.records(gate) && self.keeps_text(gate)
    }

    /// Keeps the user's prompt until the next. `prompt` is `None` for one that names its skill.
    pub(crate) fn note_prompt(&self, prompt: Option<&str>) {
        let gate = self.cx.gate();
        let write = || {
            let text = prompt.and_then(task_in).and_then(|task| self.keepable(gate, &task));
            let latest = LatestPrompt { at: Timestamp::now(), session: self.session.clone(), text };
            SqliteUsage::create(&self.cx.settings.folders.data)?.set_prompt(&self.registered_loop_key()?, &latest)
        };
        if self.keeps_prompts(gate) {
            write().or_log();
        }
    }

    /// The search to record before `event`, if that is the first load after a prompt for which none was made.
    pub(super) fn prompt_before(&self, gate: &PolicyGate, scope: &str, event: &Event) -> Result<Option<Event>> {
        let is_own_load = matches!(event.kind, EventKind::Load { .. }) && event.actor.id == LOCAL;
        if !is_own_load || !self.keeps_prompts(gate) {
            return Ok(None);
        }
        let prompt = SqliteUsage::open(&self.cx.settings.folders.data)?.unanswered_prompt(scope)?;
        let is_its_own = |prompt: &LatestPrompt| {
            let is_elsewhere = prompt.session.as_ref().zip(self.session.as_ref()).is_some_and(|(its, own)| its != own);
            !is_elsewhere && event.at.duration_since(prompt.at) < JOINING
        };
        let Some(LatestPrompt { text, .. }) = prompt.filter(is_its_own) else { return Ok(None) };
        // A load that has the id of an earlier search belongs to that.
        if !self.usage_store()?.episode(scope, event.correlation_id)?.is_empty() {
            return Ok(None);
        }
        Ok(Some(Event { kind: EventKind::Find(unanswered_search(text)), ..event.clone() }))
    }
}
