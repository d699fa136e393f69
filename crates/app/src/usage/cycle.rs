//! Opens a loop's history, under the rules that the policy sets.

use std::sync::Arc;

use skillhold_evolve::{Cycle, LearningRules, RecordHeader, Revision};
use skillhold_install::{Scope, ScopeKind};
use skillhold_model::{Code, Error, Result, limits};
use skillhold_permit::{PermissionKind, Reason};

use super::{UsageLog, days, loop_scope};
use crate::context::{PolicyGate, REVISION, read_if_present};
use crate::token_store::TokenStore;

/// Once there are this many tokens, no one of them can teach the catalog alone.
const USUAL_CONSUMERS: usize = 2;

/// The rule that lets policy promote, if one does.
fn promoter(gate: &PolicyGate) -> Option<String> {
    let decision = gate.decide_own(PermissionKind::PromoteRevision);
    let place = decision.reasons.iter().find_map(|reason| match reason {
        Reason::Rule(_, place) => Some(place.as_str()),
        _ => None,
    });
    decision.allows().then(|| place.unwrap_or(PermissionKind::PromoteRevision.id()).to_owned())
}

impl UsageLog<'_> {
    pub(crate) fn committed_revision(&self, scope: &Scope) -> Result<Option<Revision>> {
        if let Some(start) = &self.start {
            return Ok(Some(start.clone()));
        }
        let path = scope.file(REVISION);
        let read = read_if_present(&path, limits::REVISION_BYTES).map(|bytes| Revision::from_file(&bytes?));
        let code = |error: &Error| if error.code == Code::NewerFormat { error.code } else { Code::BadRevision };
        read.transpose().map_err(|error| Error { code: code(&error), ..error }.in_file(scope.show(&path)))
    }

    fn rules(&self, gate: &PolicyGate, scope: &Scope) -> Result<LearningRules> {
        gate.policy.require_sound()?;
        let limits = &gate.policy.evolution;
        let guardrail = |(text, place): &(String, String)| {
            text.parse().map_err(|error: Error| error.recode(Code::BadPolicy).in_file(place))
        };
        let name = if scope.kind == ScopeKind::User {
            "user".into()
        } else {
            scope.project.file_name().unwrap_or_default().to_string_lossy()
        };
        let rules = LearningRules {
            stamp: RecordHeader::of(&name),
            window: days(limits.window_days()),
            retention: days(limits.keep_days()),
            least_consumers: 1,
            out_of_scope: limits.out_of_scope.clone(),
            guardrails: limits.guardrails.iter().map(guardrail).collect::<Result<_>>()?,
            promoter: promoter(gate),
            goes_live: limits.goes_live,
        };
        let tokens = self.is_durable().then(|| TokenStore::open(self.cx, &self.loop_key()?)?.read()).transpose()?;
        let least_consumers = match tokens.map_or(0, |(_, tokens)| tokens.len()) {
            0 => 1,
            tokens => limits.least_consumers.map_or(USUAL_CONSUMERS.min(tokens), |least| least.max(1) as usize),
        };
        Ok(LearningRules { least_consumers, ..rules })
    }

    /// Notes which of the taught examples the project's file has now.
    pub(crate) fn note_committed(&self) -> Result<()> {
        let is_due = self.has_usage_store() && self.usage_store()?.history(&self.loop_key()?)?.1.has_teachings();
        if is_due { self.cycle(self.cx.gate())?.save() } else { Ok(()) }
    }

    pub(crate) fn cycle(&self, gate: &PolicyGate) -> Result<Cycle> {
        let scope = loop_scope(self.cx);
        let rules = self.rules(gate, &scope)?;
        let committed = self.committed_revision(&scope)?;
        self.expire(gate)?;
        Cycle::open(Arc::clone(self.usage_store()?), self.registered_loop_key()?, committed, rules)
    }
}
