//! Receipts by the `cbb-install/1.0` contract: what was planned, allowed, done and observed.
//!
//! A receipt has no public fields. Its statuses are all derived from one [`Outcome`], whose
//! variants hold the evidence that they claim, so a receipt that overclaims cannot be built.

use jiff::Timestamp;
use serde::Serialize;

use crate::Digest;

/// The permission that every install needs.
const INSTALL_PERMISSION: &str = "update.skill.install";
const UNDO: &str = "Run `skillhold undo` to bring back every byte that this plan displaced";

/// How a skill reaches its host, in the contract's closed list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    OpenaiStandaloneSkill,
    ClaudeSkillUpload,
    KimiCodeLocalSkill,
}

/// How the user's wish became known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum IntentBasis {
    Explicit,
    /// Chosen at a prompt.
    Clarified,
}

/// How the host became known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PlatformBasis {
    Observed,
    UserStated,
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    InstalledUnverified,
    GuidedPendingUser,
    Blocked,
    Failed,
    Cancelled,
}

#[derive(Debug, Clone, Serialize)]
pub struct Artifact {
    pub id: String,
    pub version: String,
    pub sha256: Digest,
}

/// One skill for one host in one plan.
#[derive(Debug)]
pub struct Subject<'a> {
    pub plan_id: &'a str,
    pub plan_digest: Digest,
    pub intent: (IntentBasis, &'a str),
    pub host: &'a str,
    pub platform: (PlatformBasis, String),
    pub mode: Mode,
    /// Where the host finds the skill.
    pub target: String,
    pub artifact: Artifact,
    pub mutations: Vec<String>,
    pub warnings: Vec<String>,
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
}

#[derive(Debug, Serialize)]
pub struct Receipt {
    protocol: &'static str,
    state: &'static str,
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
        let (state, final_status) = match outcome {
            Outcome::Awaiting => ("PARTIAL", Status::GuidedPendingUser),
            Outcome::Declined => ("CANCELLED", Status::Cancelled),
            Outcome::Refused(_) => ("BLOCKED", Status::Blocked),
            Outcome::Failed { .. } => ("FAILED", Status::Failed),
            Outcome::Written { .. } => ("PARTIAL", Status::InstalledUnverified),
        };
        let next_action = match outcome {
            Outcome::Awaiting => format!("Run the command again with `--approve {plan_digest}`"),
            Outcome::Declined => "Run the command again if you change your mind".to_owned(),
            Outcome::Refused(cause) | Outcome::Failed { cause, .. } => {
                let advice = cause.hint.as_deref();
                advice.unwrap_or("Mend the cause, then run the command again").to_owned()
            }
            Outcome::Written { .. } => format!("Start {host} anew so that it reads {target}"),
        };
        if mutations.is_empty() {
            mutations.push(format!("leave {target} as it is"));
        }
        Self {
            protocol: "cbb-install/1.0",
            state,
            final_status,
            user_intent: Intent { mode: "install", basis: subject.intent.0, evidence: [subject.intent.1.to_owned()] },
            platform: Platform { name: host.to_owned(), basis: subject.platform.0, evidence: [subject.platform.1] },
            selection: Selection { mode: subject.mode, reason: "The host reads skills from a folder", fallback: None },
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
                required_permissions: [INSTALL_PERMISSION],
                verification_steps: ["Read the files back and compare their digest with the plan"],
                rollback_steps: [UNDO],
            },
            warnings: subject.warnings,
            next_actions: vec![next_action],
        }
    }

    pub fn skill(&self) -> &str {
        &self.plan.artifact.id
    }

    pub fn host(&self) -> &str {
        &self.platform.name
    }
}

#[derive(Debug, Serialize)]
struct Intent {
    mode: &'static str,
    basis: IntentBasis,
    evidence: [String; 1],
}

#[derive(Debug, Serialize)]
struct Platform {
    name: String,
    basis: PlatformBasis,
    evidence: [String; 1],
}

#[derive(Debug, Serialize)]
struct Selection {
    mode: Mode,
    reason: &'static str,
    fallback: Option<Mode>,
}

#[derive(Debug, Serialize)]
struct Plan {
    id: String,
    digest_sha256: Digest,
    presented_to_user: bool,
    target: String,
    artifact: Artifact,
    mutations: Vec<String>,
    required_permissions: [&'static str; 1],
    verification_steps: [&'static str; 1],
    rollback_steps: [&'static str; 1],
}

#[derive(Debug, Serialize)]
struct Authorization {
    status: &'static str,
    bound_to_presented_plan: bool,
    granted_at: Option<Timestamp>,
    scope: [String; 1],
    evidence: [&'static str; 1],
}

impl Authorization {
    fn of(outcome: Outcome<'_>, target: &str) -> Self {
        let (status, granted_at, evidence) = match outcome {
            Outcome::Awaiting => ("awaiting", None, "The plan was shown and is not approved yet"),
            Outcome::Declined => ("denied", None, "The user said no at the terminal"),
            Outcome::Refused(_) => ("awaiting", None, "No approval covers a refused install"),
            Outcome::Failed { grant, .. } | Outcome::Written { grant, .. } => ("granted", Some(grant.at), grant.how),
        };
        Self {
            status,
            bound_to_presented_plan: granted_at.is_some(),
            granted_at,
            scope: [target.to_owned()],
            evidence: [evidence],
        }
    }
}

#[derive(Debug, Serialize)]
struct Execution {
    status: &'static str,
    followed_presented_plan: bool,
    artifact_integrity: &'static str,
    target_shown_to_user: String,
    transmitted_to_site: bool,
    evidence: [String; 1],
}

impl Execution {
    fn of(outcome: Outcome<'_>, target: &str) -> Self {
        let (status, evidence) = match outcome {
            Outcome::Awaiting | Outcome::Declined => ("not_run", "Nothing was written".to_owned()),
            Outcome::Refused(cause) => ("not_run", format!("Refused: {cause}")),
            Outcome::Failed { cause, .. } => ("failed", cause.to_string()),
            Outcome::Written { .. } => ("completed", format!("{target} is in place")),
        };
        let written = matches!(outcome, Outcome::Written { .. });
        Self {
            status,
            followed_presented_plan: written,
            artifact_integrity: if written { "matched_to_plan" } else { "not_checked" },
            target_shown_to_user: target.to_owned(),
            transmitted_to_site: false,
            evidence: [evidence],
        }
    }
}

#[derive(Debug, Serialize)]
struct Verification {
    status: &'static str,
    highest_stage: &'static str,
    context: Context,
    checks: Vec<Check>,
}

#[derive(Debug, Default, Serialize)]
struct Context {
    fresh_context: bool,
    source_page_absent: bool,
    bound_to_presented_plan: bool,
    activation_evidence: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Check {
    id: &'static str,
    status: &'static str,
    evidence: [String; 1],
}

impl Verification {
    fn of(outcome: Outcome<'_>) -> Self {
        let not_run =
            |highest_stage| Self { status: "not_run", highest_stage, context: Context::default(), checks: Vec::new() };
        match outcome {
            Outcome::Refused(_) => not_run("discovered"),
            Outcome::Awaiting | Outcome::Declined | Outcome::Failed { .. } => not_run("integrity_checked"),
            Outcome::Written { rehashed, .. } => Self {
                status: "partial",
                highest_stage: "written_or_uploaded",
                context: Context { bound_to_presented_plan: true, ..Context::default() },
                checks: vec![Check {
                    id: "artifact_integrity",
                    status: "passed",
                    evidence: [format!("The files on disk have the planned digest {rehashed}")],
                }],
            },
        }
    }
}

#[derive(Debug, Serialize)]
struct Rollback {
    status: &'static str,
    plan: [&'static str; 1],
    evidence: [&'static str; 1],
}

impl Rollback {
    fn of(outcome: Outcome<'_>) -> Self {
        let (status, evidence) = match outcome {
            Outcome::Written { .. } => ("available", "What was displaced is in the store"),
            Outcome::Failed { restored: true, .. } => ("performed", "The old state is back"),
            Outcome::Failed { .. } => ("failed", "The next command finishes the rollback"),
            _ => ("not_needed", "Nothing was written"),
        };
        Self { status, plan: [UNDO], evidence: [evidence] }
    }
}
