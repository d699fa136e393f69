//! The sections of a receipt, as the contract spells them.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Artifact, IntentBasis, PlatformBasis};

/// Most of a receipt is fixed text, and a plan can have tens of thousands of them.
pub(super) type Text = Cow<'static, str>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum ReceiptState {
    Succeeded,
    Partial,
    Blocked,
    Failed,
    Cancelled,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct UserIntent {
    pub mode: Text,
    pub basis: IntentBasis,
    pub evidence: [String; 1],
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Platform {
    pub name: String,
    pub basis: PlatformBasis,
    pub evidence: [String; 1],
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct ReceiptPlan {
    pub id: String,
    pub digest_sha256: crate::Digest,
    pub presented_to_user: bool,
    pub target: String,
    pub artifact: Artifact,
    pub mutations: Vec<String>,
    pub required_permissions: Vec<Text>,
    pub verification_steps: Vec<Text>,
    pub rollback_steps: [Text; 1],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Allowed {
    Awaiting,
    Granted,
    Denied,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Authorization {
    pub status: Allowed,
    pub bound_to_presented_plan: bool,
    pub granted_at: Option<Timestamp>,
    pub scope: [String; 1],
    pub evidence: [Text; 1],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Executed {
    NotRun,
    Completed,
    Failed,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Integrity {
    NotChecked,
    MatchedToPlan,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Execution {
    pub status: Executed,
    pub followed_presented_plan: bool,
    pub artifact_integrity: Integrity,
    pub target_shown_to_user: String,
    pub transmitted_to_site: bool,
    pub evidence: [String; 1],
}

/// How a check or a whole verification came out. Only a verification can be partial.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Grade {
    Passed,
    Partial,
    NotRun,
    Failed,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReceiptStage {
    Discovered,
    IntegrityChecked,
    WrittenOrUploaded,
    RegisteredOrEnabled,
    Loaded,
    BehaviorVerified,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct ReceiptVerification {
    pub status: Grade,
    pub highest_stage: ReceiptStage,
    pub context: ReceiptContext,
    pub checks: Vec<CheckRecord>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct ReceiptContext {
    pub fresh_context: bool,
    pub source_page_absent: bool,
    pub bound_to_presented_plan: bool,
    pub activation_evidence: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CheckId {
    TargetConfiguration,
    ArtifactIntegrity,
    SkillLoaded,
    PositiveProbe,
    NonTriggerProbe,
    ProtocolSemantics,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct CheckRecord {
    pub id: CheckId,
    pub status: Grade,
    pub evidence: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reversal {
    Available,
    Performed,
    Failed,
    NotNeeded,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Rollback {
    pub status: Reversal,
    pub plan: [Text; 1],
    pub evidence: [Text; 1],
}
