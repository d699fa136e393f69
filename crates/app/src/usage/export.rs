//! `usage`: reading the events back, and forgetting them.

use jiff::Timestamp;
use serde::Serialize;
use skillhold_evolve::{Event, EventKind, NumberedEvent, forget_learning};
use skillhold_model::envelope::Uuid;
use skillhold_model::{OrLog, Result, SkillName};
use skillhold_route::{Embedders, TextVectors};

use super::UsageLog;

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
    /// The sessions and loads that were imported from transcripts, if any were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported: Option<usize>,
    /// The requests that this loop's revisions still hold, apart from the examples that were taught here.
    pub intents: usize,
    #[serde(flatten)]
    pub history: Option<ForgottenHistory>,
}

/// What `--all` has deleted besides the events, and what it has kept.
#[derive(Debug, Serialize)]
pub struct ForgottenHistory {
    pub forgotten_hypotheses: usize,
    pub forgotten_intents: usize,
    pub kept_examples: usize,
}

impl UsageLog<'_> {
    /// Shows `visit` each event of this loop, oldest first.
    pub fn export_usage(&self, visit: &mut dyn FnMut(NumberedEvent)) -> Result<()> {
        if !self.has_usage_store() {
            return Ok(());
        }
        self.expire(self.cx.gate())?;
        // Events that are past their time wait a little for their deletion, and are not shown meanwhile.
        let since =
            if self.may_expire(self.cx.gate()) { self.retention(self.cx.gate()).horizon() } else { Timestamp::MIN };
        self.usage_store()?.scan(&self.loop_key()?, 0, since, &mut |number, event| visit(event.numbered(number)))
    }

    /// The requests whose text is kept, oldest first.
    pub fn usage(&self) -> Result<Vec<KeptRequest>> {
        let mut requests = Vec::new();
        self.export_usage(&mut |NumberedEvent { event: Event { at, correlation_id, kind, .. }, .. }| {
            if let EventKind::Find(search) = kind {
                let top = search.offered.into_iter().next().filter(|_| search.fits);
                requests.extend(search.request.map(|request| KeptRequest { at, correlation_id, request, top }));
            }
        })?;
        // Imported ones are recorded late.
        requests.sort_by_key(|request| request.at);
        Ok(requests)
    }

    /// Deletes the events and the proposals that were made of them, and with `wholly` all that was learned and decided.
    /// Taught examples stay.
    pub fn forget_usage(&self, wholly: bool, everywhere: bool) -> Result<Forgotten> {
        self.agree_to_forget(wholly)?;
        let key = (!everywhere).then(|| self.loop_key()).transpose()?;
        let imported = Some(self.forget_imported(everywhere)?).filter(|rows| *rows > 0);
        let (forgotten, history) = if wholly {
            // A policy or a revision file that cannot be read must not stop a deletion.
            self.note_committed().or_log();
            let gone = forget_learning(&**self.usage_store()?, key.as_deref())?;
            TextVectors::forget(&Embedders::in_cache(&self.cx.settings.folders.cache))?;
            let history = ForgottenHistory {
                forgotten_hypotheses: gone.hypotheses,
                forgotten_intents: gone.requests,
                kept_examples: gone.taught,
            };
            (gone.events, Some(history))
        } else {
            (self.usage_store()?.forget(key.as_deref(), false)?, None)
        };
        let intents = self.cycle(self.cx.gate()).and_then(|cycle| cycle.kept_intents()).unwrap_or_default();
        Ok(Forgotten { forgotten, imported, intents, history })
    }
}
