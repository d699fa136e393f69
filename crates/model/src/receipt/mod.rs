//! Receipts by the `cbb-install/1.0` contract: what was planned, allowed, done and observed.
//!
//! A receipt has no public fields. A plan's receipt derives all its statuses from one [`InstallOutcome`],
//! and a later one from [`HostChecks`]. Both hold the evidence that they claim, so a receipt that
//! overclaims cannot be built.

mod checks;
mod document;
mod verdict;

use std::borrow::Cow;
use std::iter::once;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::InstallOutcome::{Awaiting, Declined, Exported, Failed, Refused, Uploaded, Written};
pub use self::checks::{CheckResult, HostChecks, LiveChecks};
pub use self::document::ReceiptStage;
use self::document::{
    Allowed, Authorization, CheckId, Executed, Execution, Grade, Integrity, Platform, ReceiptContext, ReceiptPlan,
    ReceiptState, ReceiptVerification, Reversal, Rollback, Text, UserIntent,
};
pub use self::verdict::ReceiptVerdict;
use crate::Digest;

/// The permission that every install needs.
const INSTALL_PERMISSION: &str = "update.skill.install";
const UNDO: &str = "Run `skillhold undo` to bring back every byte that this plan displaced";

/// How a skill reaches its host, in the contract's closed list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InstallMode {
    OpenaiStandaloneSkill,
    ClaudeSkillUpload,
    KimiCodeLocalSkill,
    KimiAgentAuthoring,
    ProjectInstructions,
    ConversationOpener,
    ApiProviderAdapter,
}

/// How the user's intent became known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IntentBasis {
    Explicit,
    /// Chosen at a prompt.
    Clarified,
}

/// How the host became known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlatformBasis {
    Observed,
    UserStated,
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FinalStatus {
    InstalledVerified,
    InstalledUnverified,
    GuidedPendingUser,
    PartiallyVerified,
    Blocked,
    Failed,
    Cancelled,
}

crate::shown_as_in_json!(FinalStatus);

impl FinalStatus {
    fn state(self) -> ReceiptState {
        match self {
            Self::InstalledVerified => ReceiptState::Succeeded,
            Self::InstalledUnverified | Self::GuidedPendingUser | Self::PartiallyVerified => ReceiptState::Partial,
            Self::Blocked => ReceiptState::Blocked,
            Self::Failed => ReceiptState::Failed,
            Self::Cancelled => ReceiptState::Cancelled,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Artifact {
    pub id: String,
    pub version: String,
    pub sha256: Digest,
}

/// The way to a host, and the way to try if that one is closed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ModeSelection {
    pub mode: InstallMode,
    pub reason: Cow<'static, str>,
    pub fallback: Option<InstallMode>,
}

/// One skill for one host in one plan.
#[derive(Debug)]
pub struct ReceiptSubject<'a> {
    pub plan_id: &'a str,
    pub plan_digest: Digest,
    pub intent: (IntentBasis, &'a str),
    pub host: &'a str,
    pub platform: (PlatformBasis, String),
    pub selection: ModeSelection,
    /// Where the host finds the skill.
    pub target: String,
    pub artifact: Artifact,
    pub mutations: Vec<String>,
    /// What the skill asks for.
    pub permissions: Vec<String>,
    pub warnings: Vec<String>,
    /// What the user does once the skill is in place.
    pub next_actions: Vec<String>,
    /// Whether the plan goes on to start the host.
    pub verifies: bool,
}

/// The user's approval of the plan.
#[derive(Debug, Clone)]
pub struct PlanApproval {
    pub at: Timestamp,
    pub how: &'static str,
}

/// What became of a subject.
#[derive(Debug, Clone, Copy)]
pub enum InstallOutcome<'a> {
    Awaiting,
    Declined,
    Refused(&'a crate::Error),
    /// A write failed. `restored` tells whether the old state is back.
    Failed {
        grant: &'a PlanApproval,
        cause: &'a crate::Error,
        restored: bool,
    },
    /// The files were read back from disk and had the planned digest `rehashed`.
    Written {
        grant: &'a PlanApproval,
        rehashed: Digest,
    },
    /// The API took files with the planned digest `sent`, and knows them by `id` and `version`.
    Uploaded {
        grant: &'a PlanApproval,
        sent: Digest,
        id: &'a str,
        version: &'a str,
    },
    /// A file with the planned digest `rehashed` waits for a person to upload or paste it. The
    /// receipt describes that person's step, which nobody has taken yet.
    Exported {
        rehashed: Digest,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Receipt {
    protocol: Text,
    state: ReceiptState,
    final_status: FinalStatus,
    user_intent: UserIntent,
    platform: Platform,
    selection: ModeSelection,
    plan: ReceiptPlan,
    authorization: Authorization,
    execution: Execution,
    verification: ReceiptVerification,
    rollback: Rollback,
    warnings: Vec<String>,
    next_actions: Vec<String>,
}

impl Receipt {
    pub fn new(subject: ReceiptSubject<'_>, outcome: InstallOutcome<'_>) -> Self {
        let ReceiptSubject { plan_digest, intent: (basis, intent), host, target, mut mutations, .. } = subject;
        let final_status = match outcome {
            Awaiting | Exported { .. } => FinalStatus::GuidedPendingUser,
            Declined => FinalStatus::Cancelled,
            Refused(_) => FinalStatus::Blocked,
            Failed { .. } => FinalStatus::Failed,
            Written { .. } | Uploaded { .. } => FinalStatus::InstalledUnverified,
        };
        let next_actions = match outcome {
            Awaiting => vec![format!("Run the command again with `--approve {plan_digest}`")],
            Declined => vec!["Run the command again if you change your mind".to_owned()],
            Refused(cause) | Failed { cause, .. } => {
                vec![cause.hint.as_deref().unwrap_or("Fix the cause, then run the command again").to_owned()]
            }
            _ if subject.next_actions.is_empty() => vec![format!("Start {host} anew so that it reads {target}")],
            _ => subject.next_actions,
        };
        if mutations.is_empty() {
            mutations.push(format!("leave {target} as it is"));
        }
        let mut verification_steps = vec!["Compare the digest of what is written or sent with the plan".into()];
        if subject.verifies {
            verification_steps.push("Start the host, and roll back unless it loads the skill".into());
        }
        let asked = subject.permissions.into_iter().map(Text::from);
        Self {
            protocol: "cbb-install/1.0".into(),
            state: final_status.state(),
            final_status,
            user_intent: UserIntent { mode: "install".into(), basis, evidence: [intent.to_owned()] },
            platform: Platform { name: host.to_owned(), basis: subject.platform.0, evidence: [subject.platform.1] },
            selection: subject.selection,
            authorization: Authorization::of(outcome, &target),
            execution: Execution::of(outcome, &target),
            verification: ReceiptVerification::of(outcome),
            rollback: Rollback::of(outcome),
            plan: ReceiptPlan {
                id: subject.plan_id.to_owned(),
                digest_sha256: plan_digest,
                presented_to_user: true,
                target,
                artifact: subject.artifact,
                mutations,
                required_permissions: once(INSTALL_PERMISSION.into()).chain(asked).collect(),
                verification_steps,
                rollback_steps: [UNDO.into()],
            },
            warnings: subject.warnings,
            next_actions,
        }
    }

    pub fn skill(&self) -> &str {
        &self.plan.artifact.id
    }

    pub fn host(&self) -> &str {
        &self.platform.name
    }

    pub fn status(&self) -> FinalStatus {
        self.final_status
    }

    pub fn target(&self) -> &str {
        &self.plan.target
    }

    /// The digest of the source tree.
    pub fn digest(&self) -> Digest {
        self.plan.artifact.sha256
    }

    pub fn next_actions(&self) -> &[String] {
        &self.next_actions
    }

    /// Whether something was put in place, of which more can be learnt later.
    pub fn is_of_an_install(&self) -> bool {
        self.rollback.status == Reversal::Available
    }
}

impl Authorization {
    fn of(outcome: InstallOutcome<'_>, target: &str) -> Self {
        let (status, granted_at, evidence) = match outcome {
            Awaiting => (Allowed::Awaiting, None, "The plan was shown and is not approved yet"),
            Exported { .. } => (Allowed::Awaiting, None, "The last step is the user's to take"),
            Declined => (Allowed::Denied, None, "The user said no at the terminal"),
            Refused(_) => (Allowed::Awaiting, None, "No approval covers a refused install"),
            Failed { grant, .. } | Written { grant, .. } | Uploaded { grant, .. } => {
                (Allowed::Granted, Some(grant.at), grant.how)
            }
        };
        let bound_to_presented_plan = granted_at.is_some();
        Self { status, bound_to_presented_plan, granted_at, scope: [target.to_owned()], evidence: [evidence.into()] }
    }
}

impl Execution {
    fn of(outcome: InstallOutcome<'_>, target: &str) -> Self {
        let (status, evidence) = match outcome {
            Awaiting | Declined => (Executed::NotRun, "Nothing was written".to_owned()),
            Refused(cause) => (Executed::NotRun, format!("Refused: {cause}")),
            Failed { cause, .. } => (Executed::Failed, cause.to_string()),
            Written { .. } => (Executed::Completed, format!("{target} is in place")),
            Uploaded { id, version, .. } => (Executed::Completed, format!("The API has it as {id}, version {version}")),
            Exported { rehashed } => {
                (Executed::NotRun, format!("{target} is ready, with the planned digest {rehashed}"))
            }
        };
        let is_checked = status == Executed::Completed || matches!(outcome, Exported { .. });
        Self {
            status,
            followed_presented_plan: status == Executed::Completed,
            artifact_integrity: if is_checked { Integrity::MatchedToPlan } else { Integrity::NotChecked },
            target_shown_to_user: target.to_owned(),
            transmitted_to_site: false,
            evidence: [evidence],
        }
    }
}

impl ReceiptVerification {
    fn of(outcome: InstallOutcome<'_>) -> Self {
        let intact = |evidence| Self {
            status: Grade::Partial,
            highest_stage: ReceiptStage::WrittenOrUploaded,
            context: ReceiptContext { bound_to_presented_plan: true, ..ReceiptContext::default() },
            checks: vec![CheckResult::Passed(evidence).record(CheckId::ArtifactIntegrity)],
        };
        match outcome {
            Refused(_) => Self::not_run(ReceiptStage::Discovered),
            Awaiting | Declined | Failed { .. } | Exported { .. } => Self::not_run(ReceiptStage::IntegrityChecked),
            Written { rehashed, .. } => intact(on_disk(rehashed)),
            Uploaded { sent, .. } => intact(format!("The files that were sent have the planned digest {sent}")),
        }
    }

    fn not_run(highest_stage: ReceiptStage) -> Self {
        Self { status: Grade::NotRun, highest_stage, context: ReceiptContext::default(), checks: Vec::new() }
    }
}

fn on_disk(rehashed: Digest) -> String {
    format!("The files on disk have the planned digest {rehashed}")
}

impl Rollback {
    fn of(outcome: InstallOutcome<'_>) -> Self {
        let (status, evidence) = match outcome {
            Written { .. } | Exported { .. } => (Reversal::Available, "What was displaced is in the store"),
            Uploaded { .. } => (Reversal::Available, "The ledger has the id of what was uploaded"),
            Failed { restored: true, .. } => (Reversal::Performed, "The old state is back"),
            Failed { .. } => (Reversal::Failed, "The old state is not back yet"),
            Awaiting | Declined | Refused(_) => (Reversal::NotNeeded, "Nothing was written"),
        };
        Self { status, plan: [UNDO.into()], evidence: [evidence.into()] }
    }
}
