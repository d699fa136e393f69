//! Receipts by the `cbb-install/1.0` contract: what was planned, allowed, done and observed.
//!
//! A receipt has no public fields. A plan's receipt derives all its statuses from one [`Outcome`],
//! and a later one from [`Findings`]. Both hold the evidence that they claim, so a receipt that
//! overclaims cannot be built.

mod document;
mod sequel;

use std::borrow::Cow;
use std::iter::once;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::document::{
    Allowed, Authorization, CheckId, Context, Executed, Execution, Grade, Integrity, Intent, Plan, Platform, Reversal,
    Rollback, Stage, State, Text, Verification,
};
pub use self::sequel::{Check, Findings, Trials};
use crate::Digest;

/// The permission that every install needs.
const INSTALL_PERMISSION: &str = "update.skill.install";
const UNDO: &str = "Run `skillhold undo` to bring back every byte that this plan displaced";

/// How a skill reaches its host, in the contract's closed list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    OpenaiStandaloneSkill,
    ClaudeSkillUpload,
    KimiCodeLocalSkill,
    KimiAgentAuthoring,
    ProjectInstructions,
    ConversationOpener,
    ApiProviderAdapter,
}

/// How the user's wish became known.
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
pub enum Status {
    InstalledVerified,
    InstalledUnverified,
    GuidedPendingUser,
    PartiallyVerified,
    Blocked,
    Failed,
    Cancelled,
}

impl Status {
    fn state(self) -> State {
        match self {
            Self::InstalledVerified => State::Succeeded,
            Self::InstalledUnverified | Self::GuidedPendingUser | Self::PartiallyVerified => State::Partial,
            Self::Blocked => State::Blocked,
            Self::Failed => State::Failed,
            Self::Cancelled => State::Cancelled,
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
pub struct Selection {
    pub mode: Mode,
    pub reason: Cow<'static, str>,
    pub fallback: Option<Mode>,
}

/// One skill for one host in one plan.
#[derive(Debug)]
pub struct Subject<'a> {
    pub plan_id: &'a str,
    pub plan_digest: Digest,
    pub intent: (IntentBasis, &'a str),
    pub host: &'a str,
    pub platform: (PlatformBasis, String),
    pub selection: Selection,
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
pub struct Grant {
    pub at: Timestamp,
    pub how: &'static str,
}

/// What became of a subject.
#[derive(Debug, Clone, Copy)]
pub enum Outcome<'a> {
    Awaiting,
    Declined,
    Refused(&'a crate::Error),
    /// A write failed. `restored` tells whether the old state is back.
    Failed {
        grant: &'a Grant,
        cause: &'a crate::Error,
        restored: bool,
    },
    /// The files were read back from disk and had the planned digest `rehashed`.
    Written {
        grant: &'a Grant,
        rehashed: Digest,
    },
    /// The API took files with the planned digest `sent`, and knows them by `id` and `version`.
    Uploaded {
        grant: &'a Grant,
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
    state: State,
    final_status: Status,
    user_intent: Intent,
    platform: Platform,
    selection: Selection,
    plan: Plan,
    authorization: Authorization,
    execution: Execution,
    verification: Verification,
    rollback: Rollback,
    warnings: Vec<String>,
    next_actions: Vec<String>,
}

impl Receipt {
    pub fn new(subject: Subject<'_>, outcome: Outcome<'_>) -> Self {
        let Subject { plan_digest, host, target, mut mutations, .. } = subject;
        let final_status = match outcome {
            Outcome::Awaiting | Outcome::Exported { .. } => Status::GuidedPendingUser,
            Outcome::Declined => Status::Cancelled,
            Outcome::Refused(_) => Status::Blocked,
            Outcome::Failed { .. } => Status::Failed,
            Outcome::Written { .. } | Outcome::Uploaded { .. } => Status::InstalledUnverified,
        };
        let next_actions = match outcome {
            Outcome::Awaiting => vec![format!("Run the command again with `--approve {plan_digest}`")],
            Outcome::Declined => vec!["Run the command again if you change your mind".to_owned()],
            Outcome::Refused(cause) | Outcome::Failed { cause, .. } => {
                vec![cause.hint.as_deref().unwrap_or("Mend the cause, then run the command again").to_owned()]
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
            user_intent: Intent {
                mode: "install".into(),
                basis: subject.intent.0,
                evidence: [subject.intent.1.to_owned()],
            },
            platform: Platform { name: host.to_owned(), basis: subject.platform.0, evidence: [subject.platform.1] },
            selection: subject.selection,
            authorization: Authorization::of(outcome, &target),
            execution: Execution::of(outcome, &target),
            verification: Verification::of(outcome),
            rollback: Rollback::of(outcome),
            plan: Plan {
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

    pub fn status(&self) -> Status {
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
    fn of(outcome: Outcome<'_>, target: &str) -> Self {
        let (status, granted_at, evidence) = match outcome {
            Outcome::Awaiting => (Allowed::Awaiting, None, "The plan was shown and is not approved yet"),
            Outcome::Exported { .. } => (Allowed::Awaiting, None, "The last step is the user's to take"),
            Outcome::Declined => (Allowed::Denied, None, "The user said no at the terminal"),
            Outcome::Refused(_) => (Allowed::Awaiting, None, "No approval covers a refused install"),
            Outcome::Failed { grant, .. } | Outcome::Written { grant, .. } | Outcome::Uploaded { grant, .. } => {
                (Allowed::Granted, Some(grant.at), grant.how)
            }
        };
        Self {
            status,
            bound_to_presented_plan: granted_at.is_some(),
            granted_at,
            scope: [target.to_owned()],
            evidence: [evidence.into()],
        }
    }
}

impl Execution {
    fn of(outcome: Outcome<'_>, target: &str) -> Self {
        let (status, evidence) = match outcome {
            Outcome::Awaiting | Outcome::Declined => (Executed::NotRun, "Nothing was written".to_owned()),
            Outcome::Refused(cause) => (Executed::NotRun, format!("Refused: {cause}")),
            Outcome::Failed { cause, .. } => (Executed::Failed, cause.to_string()),
            Outcome::Written { .. } => (Executed::Completed, format!("{target} is in place")),
            Outcome::Uploaded { id, version, .. } => {
                (Executed::Completed, format!("The API has it as {id}, version {version}"))
            }
            Outcome::Exported { rehashed } => {
                (Executed::NotRun, format!("{target} is ready, with the planned digest {rehashed}"))
            }
        };
        let is_checked = status == Executed::Completed || matches!(outcome, Outcome::Exported { .. });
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

impl Verification {
    fn of(outcome: Outcome<'_>) -> Self {
        let intact = |evidence| Self {
            status: Grade::Partial,
            highest_stage: Stage::WrittenOrUploaded,
            context: Context { bound_to_presented_plan: true, ..Context::default() },
            checks: vec![Check::Passed(evidence).record(CheckId::ArtifactIntegrity)],
        };
        match outcome {
            Outcome::Refused(_) => Self::not_run(Stage::Discovered),
            Outcome::Awaiting | Outcome::Declined | Outcome::Failed { .. } | Outcome::Exported { .. } => {
                Self::not_run(Stage::IntegrityChecked)
            }
            Outcome::Written { rehashed, .. } => intact(on_disk(rehashed)),
            Outcome::Uploaded { sent, .. } => {
                intact(format!("The files that were sent have the planned digest {sent}"))
            }
        }
    }

    fn not_run(highest_stage: Stage) -> Self {
        Self { status: Grade::NotRun, highest_stage, context: Context::default(), checks: Vec::new() }
    }
}

fn on_disk(rehashed: Digest) -> String {
    format!("The files on disk have the planned digest {rehashed}")
}

impl Rollback {
    fn of(outcome: Outcome<'_>) -> Self {
        let (status, evidence) = match outcome {
            Outcome::Written { .. } | Outcome::Exported { .. } => {
                (Reversal::Available, "What was displaced is in the store")
            }
            Outcome::Uploaded { .. } => (Reversal::Available, "The ledger has the id of what was uploaded"),
            Outcome::Failed { restored: true, .. } => (Reversal::Performed, "The old state is back"),
            Outcome::Failed { .. } => (Reversal::Failed, "The old state is not back yet"),
            Outcome::Awaiting | Outcome::Declined | Outcome::Refused(_) => (Reversal::NotNeeded, "Nothing was written"),
        };
        Self { status, plan: [UNDO.into()], evidence: [evidence.into()] }
    }
}
