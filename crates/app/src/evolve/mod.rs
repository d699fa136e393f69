//! Use, and what is learned from it.

mod catalog;
mod deciding;
mod feedback;
mod overview;
mod proposing;
mod recording;
mod sharing;
mod simulation;
mod usage;
mod usage_store;
mod versions;

use jiff::SignedDuration;
use skillhold_evolve::{Cycle, LearningRules, RecordHeader, Revision};
use skillhold_install::{LOCK, Scope, ScopeKind};
use skillhold_model::{Code, Error, Result, limits};
use skillhold_permit::{PermissionKind, Reason};

pub use self::deciding::{DecideOptions, DecisionReport};
pub use self::feedback::{Feedback, FeedbackReport};
pub use self::overview::{HypothesisReport, Overview, PressureReport, ShownRecord, SkillUse};
pub use self::proposing::ProposeOptions;
pub(crate) use self::recording::LOCAL;
pub use self::recording::local;
pub use self::sharing::CommitReport;
pub use self::simulation::{SimulateOptions, SimulationReport};
pub use self::usage::{Forgotten, KeptRequest};
use crate::permits::{PolicyGate, read_if_present};
use crate::{App, Settings, Ui};

/// The revision that a project shares.
pub const REVISION: &str = "skillhold.revision.json";

/// Once there are this many tokens, no one of them can teach the catalog alone.
const USUAL_CONSUMERS: usize = 2;

fn days(count: u32) -> SignedDuration {
    SignedDuration::from_hours(24 * i64::from(count))
}

/// The rule that lets policy promote, if one does.
fn promoter(gate: &PolicyGate) -> Option<String> {
    let decision = gate.decide_own(PermissionKind::PromoteRevision);
    let place = decision.reasons.iter().find_map(|reason| match reason {
        Reason::Rule(_, place) => Some(place.as_str()),
        _ => None,
    });
    decision.allows().then(|| place.unwrap_or(PermissionKind::PromoteRevision.id()).to_owned())
}

impl App<'_> {
    /// The scope whose loop this is. A project with no skills of its own has the user's.
    pub(crate) fn loop_scope(&self) -> Scope {
        match self.scope.file(LOCK).exists() {
            true => self.scope.clone(),
            false => self.scopes().last().unwrap_or_else(|| self.scope.clone()),
        }
    }

    /// This, in that scope.
    fn in_loop_scope<'u>(&self, ui: &'u dyn Ui, offline: bool) -> App<'u> {
        let user_scope = self.loop_scope().kind == ScopeKind::User;
        let offline = offline || self.settings.offline;
        App::new(Settings { user_scope, offline, ..self.settings.clone() }, ui)
    }

    pub(crate) fn committed_revision(&self, scope: &Scope) -> Result<Option<Revision>> {
        if let Some(simulated) = &self.simulated {
            return Ok(Some(simulated.start.clone()));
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
        if let Some(SimulatedUse { goes_live, .. }) = self.simulated {
            return Ok(LearningRules { retention: days(1), promoter: Some("simulation".into()), goes_live, ..rules });
        }
        let least_consumers = match self.usage_store()?.count_members(&self.loop_key()?)? {
            0 => 1,
            tokens => limits.least_consumers.map_or(USUAL_CONSUMERS.min(tokens), |least| least.max(1) as usize),
        };
        Ok(LearningRules { least_consumers, ..rules })
    }

    fn cycle(&self, gate: &PolicyGate) -> Result<Cycle<'_>> {
        let scope = self.loop_scope();
        let rules = self.rules(gate, &scope)?;
        let committed = self.committed_revision(&scope)?;
        self.expire(gate)?;
        Cycle::open(self.usage_store()?, self.registered_loop_key()?, committed, rules)
    }
}

/// What a simulation has in the place of the project's revision and the policy.
#[derive(Debug)]
pub(crate) struct SimulatedUse {
    start: Revision,
    goes_live: bool,
}
