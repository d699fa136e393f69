//! `telemetry.usage.record`: the requests that the router is allowed to keep, and `usage`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillhold_model::envelope::Uuid;
use skillhold_model::{Result, SkillName};
use skillhold_permit::log::Detail;
use skillhold_permit::{Capability, Subject};
use skillhold_store::Ledger;

use super::Gate;
use crate::App;

/// It is stored as JSON, so a field may be added but never renamed.
#[derive(Debug, Serialize, Deserialize)]
pub struct KeptRequest {
    pub at: Timestamp,
    pub correlation_id: Uuid,
    pub request: String,
    /// The best match, if any fitted.
    pub top: Option<SkillName>,
}

impl App<'_> {
    /// Keeps a request if the policy allows that. A search never stops to ask.
    pub(crate) fn keep_request(&self, gate: &Gate, request: impl FnOnce() -> KeptRequest) -> Result<()> {
        let (permission, nobody) = (Capability::RecordUsage.into(), Subject::default());
        let decision = gate.decide(&permission, &nobody, &[]).answered(false, "a search never stops to ask");
        gate.log(gate.entry(&permission, &nobody, &decision, Detail::default()).as_slice())?;
        if decision.allows() {
            Ledger::create(&self.settings.folders.data)?.keep_request(&self.scope.key(), &request())?;
        }
        Ok(())
    }

    /// The kept requests of this scope, oldest first. With `forget`, they are then deleted.
    pub fn usage(&self, forget: bool) -> Result<Vec<KeptRequest>> {
        let ledger = self.settled_ledger()?;
        let requests = ledger.requests(&self.scope.key())?;
        if forget && !requests.is_empty() {
            ledger.forget_requests(&self.scope.key())?;
        }
        Ok(requests)
    }
}
