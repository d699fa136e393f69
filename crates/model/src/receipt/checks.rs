//! The receipts that follow an install's: what a host did with the skill, the user's confirmation, and a
//! rollback. Each keeps the plan and the approval of the receipt that it follows.

use jiff::Timestamp;
use serde::Serialize;

use super::document::{
    Authorization, CheckId, CheckRecord, Executed, Execution, Grade, Platform, ReceiptContext, ReceiptStage,
    ReceiptVerification, Reversal,
};
use super::{FinalStatus, InstallOutcome, ModeSelection, PlanApproval, PlatformBasis, Receipt};
use crate::{Digest, Error};

/// How one check came out, and what shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "status", content = "evidence", rename_all = "snake_case")]
pub enum CheckResult {
    Passed(String),
    Failed(String),
    NotRun(String),
}

impl CheckResult {
    pub fn passed(&self) -> bool {
        matches!(self, Self::Passed(_))
    }

    pub fn failed(&self) -> bool {
        matches!(self, Self::Failed(_))
    }

    pub fn evidence(&self) -> &str {
        let (Self::Passed(evidence) | Self::Failed(evidence) | Self::NotRun(evidence)) = self;
        evidence
    }

    pub(super) fn record(self, id: CheckId) -> CheckRecord {
        let (status, evidence) = match self {
            Self::Passed(evidence) => (Grade::Passed, evidence),
            Self::Failed(evidence) => (Grade::Failed, evidence),
            Self::NotRun(evidence) => (Grade::NotRun, evidence),
        };
        CheckRecord { id, status, evidence: vec![evidence] }
    }
}

/// The three checks that need the user's own model.
#[derive(Debug, Clone, Serialize)]
pub struct LiveChecks {
    pub positive_probe: CheckResult,
    pub non_trigger_probe: CheckResult,
    pub protocol_semantics: CheckResult,
}

impl LiveChecks {
    pub fn not_run(why: &str) -> Self {
        let check = || CheckResult::NotRun(why.to_owned());
        Self { positive_probe: check(), non_trigger_probe: check(), protocol_semantics: check() }
    }

    pub fn checks(&self) -> [&CheckResult; 3] {
        [&self.positive_probe, &self.non_trigger_probe, &self.protocol_semantics]
    }
}

/// What became of an installed skill in its host.
#[derive(Debug, Clone)]
pub struct HostChecks {
    /// How the host was started afresh, with nothing of the source but the installed copy.
    /// With `None` it was not, and no check counts.
    pub started: Option<String>,
    /// Whether the host's own listing names the skill.
    pub listed: bool,
    pub configuration: CheckResult,
    pub loaded: CheckResult,
    pub trials: LiveChecks,
}

impl HostChecks {
    /// The findings when the host was not started, or its answer was not understood.
    pub fn none(why: &str) -> Self {
        let check = || CheckResult::NotRun(why.to_owned());
        Self { started: None, listed: false, configuration: check(), loaded: check(), trials: LiveChecks::not_run(why) }
    }

    pub fn status(&self) -> FinalStatus {
        let checks = || [&self.configuration, &self.loaded].into_iter().chain(self.trials.checks());
        match self.started {
            None => FinalStatus::InstalledUnverified,
            Some(_) if checks().any(CheckResult::failed) => FinalStatus::Failed,
            Some(_) if checks().all(CheckResult::passed) => FinalStatus::InstalledVerified,
            Some(_) if self.loaded.passed() => FinalStatus::PartiallyVerified,
            Some(_) => FinalStatus::InstalledUnverified,
        }
    }
}

impl Receipt {
    /// The same install as another host meets it, which reads the same folder.
    pub fn for_host(self, host: &str, selection: ModeSelection) -> Self {
        Self { platform: Platform { name: host.to_owned(), ..self.platform }, selection, ..self }
    }

    /// The receipt of a verification. `rehashed` is the planned digest that the installed copy was
    /// found to have, unless it is out of reach. There is none unless this one is of a completed install.
    pub fn verified(
        self,
        rehashed: Option<Digest>,
        findings: HostChecks,
        warnings: Vec<String>,
        next_actions: Vec<String>,
    ) -> Option<Self> {
        let final_status = findings.status();
        let is_baseless = rehashed.is_none() && final_status == FinalStatus::InstalledVerified;
        if is_baseless || !self.is_of_an_install() || self.execution.status != Executed::Completed {
            return None;
        }
        let HostChecks { started, listed, configuration, loaded, trials } = findings;
        let (status, highest_stage) = match final_status {
            FinalStatus::InstalledVerified => (Grade::Passed, ReceiptStage::BehaviorVerified),
            FinalStatus::PartiallyVerified => (Grade::Partial, ReceiptStage::Loaded),
            FinalStatus::Failed => (Grade::Failed, ReceiptStage::WrittenOrUploaded),
            _ if listed && started.is_some() => (Grade::Partial, ReceiptStage::RegisteredOrEnabled),
            _ => (Grade::Partial, ReceiptStage::WrittenOrUploaded),
        };
        let activations = [&loaded, &trials.positive_probe].into_iter().filter(|check| check.passed());
        let was_tried = started.is_some() && !matches!(loaded, CheckResult::NotRun(_));
        let context = ReceiptContext {
            fresh_context: was_tried,
            source_page_absent: was_tried,
            bound_to_presented_plan: true,
            activation_evidence: activations.map(|check| check.evidence().to_owned()).collect(),
        };
        let intact = match rehashed {
            Some(digest) => CheckResult::Passed(super::on_disk(digest)),
            None => CheckResult::NotRun("The installed copy is not on this machine".into()),
        };
        let checks = vec![
            configuration.record(CheckId::TargetConfiguration),
            intact.record(CheckId::ArtifactIntegrity),
            loaded.record(CheckId::SkillLoaded),
            trials.positive_probe.record(CheckId::PositiveProbe),
            trials.non_trigger_probe.record(CheckId::NonTriggerProbe),
            trials.protocol_semantics.record(CheckId::ProtocolSemantics),
        ];
        let platform = match started {
            Some(how) => Platform { basis: PlatformBasis::Observed, evidence: [how], ..self.platform },
            None => self.platform,
        };
        Some(Self {
            state: final_status.state(),
            final_status,
            platform,
            verification: ReceiptVerification { status, highest_stage, context, checks },
            warnings,
            next_actions: if next_actions.is_empty() { self.next_actions } else { next_actions },
            ..self
        })
    }

    /// The user's confirmation that they have uploaded or pasted the export, which still has its planned
    /// digest, `rehashed`. There is none unless this receipt was waiting for that.
    pub fn confirmed(self, at: Timestamp, rehashed: Digest) -> Option<Self> {
        if !self.is_of_an_install() || self.final_status != FinalStatus::GuidedPendingUser {
            return None;
        }
        let grant = PlanApproval { at, how: "The user ran `skillhold confirm`" };
        let target = &self.plan.target;
        let taken = InstallOutcome::Written { grant: &grant, rehashed };
        let word = format!("The user says that they handed over {target}, which has the planned digest {rehashed}");
        let evidence = ["The user's word; Skillhold cannot look there".to_owned()];
        Some(Self {
            state: FinalStatus::InstalledUnverified.state(),
            final_status: FinalStatus::InstalledUnverified,
            platform: Platform { basis: PlatformBasis::UserStated, evidence, ..self.platform },
            authorization: Authorization::of(taken, target),
            execution: Execution { evidence: [word], ..Execution::of(taken, target) },
            verification: ReceiptVerification::not_run(ReceiptStage::WrittenOrUploaded),
            next_actions: vec!["Try a request that fits the skill, and see that the agent follows it".to_owned()],
            ..self
        })
    }

    /// Whether `earlier`, a verification of the same install, is still the one that counts. It does if
    /// this one made fewer checks and found no fault, as a plain `verify` after a live one.
    pub fn yields_to(&self, earlier: &Self) -> bool {
        let made =
            |receipt: &Self| receipt.verification.checks.iter().filter(|one| one.status != Grade::NotRun).count();
        self.plan.id == earlier.plan.id && self.final_status != FinalStatus::Failed && made(self) < made(earlier)
    }

    /// This install after its plan was taken back because of `cause`, or after the attempt.
    pub fn rolled_back(mut self, cause: &str, attempt: Result<(), &Error>) -> Self {
        let (status, evidence) = match attempt {
            Ok(()) => (Reversal::Performed, format!("The whole plan was taken back, since {cause}")),
            Err(error) => (Reversal::Failed, format!("The plan could not be taken back after {cause}: {error}")),
        };
        if self.final_status != FinalStatus::Failed {
            self.next_actions = vec!["Fix what failed or leave it out, then add the skill again".to_owned()];
        }
        self.rollback.status = status;
        self.rollback.evidence = [evidence.into()];
        Self { state: FinalStatus::Failed.state(), final_status: FinalStatus::Failed, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_five_passes_in_a_started_host_verify_and_any_failure_fails() {
        let grades = [CheckResult::Passed, CheckResult::NotRun, CheckResult::Failed];
        for case in 0..3_usize.pow(5) {
            let digits = [0, 1, 2, 3, 4].map(|place| case / 3_usize.pow(place) % 3);
            let [configuration, loaded, positive_probe, non_trigger_probe, protocol_semantics] =
                digits.map(|digit| grades[digit]("seen".into()));
            let trials = LiveChecks { positive_probe, non_trigger_probe, protocol_semantics };
            let findings = HostChecks { started: Some("started".into()), listed: true, configuration, loaded, trials };
            assert_eq!(findings.status() == FinalStatus::InstalledVerified, case == 0);
            assert_eq!(findings.status() == FinalStatus::Failed, digits.contains(&2));
            assert_eq!(HostChecks { started: None, ..findings }.status(), FinalStatus::InstalledUnverified);
        }
    }
}
