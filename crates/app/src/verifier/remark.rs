//! One thing that `verify` or `doctor` has to say: how grave it is, its cause and its fix.

use serde::Serialize;
use skillhold_model::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RemarkSeverity {
    Failure,
    Warning,
    Note,
}

/// What a remark is about, as scripts see it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RemarkCode {
    BodyAltered,
    BodyCut,
    CannotStart,
    DeadPath,
    DescriptionAltered,
    DescriptionCut,
    Disabled,
    Dormant,
    Dropped,
    Duplicate,
    HeavyCatalog,
    HostAbsent,
    Manual,
    Missing,
    NameOnly,
    NeedsLive,
    NoAnswer,
    NoReceipt,
    NoTests,
    NotAdvertised,
    NotConnected,
    NotTriggered,
    NotUploaded,
    OverTriggered,
    PartEdited,
    PartMissing,
    PartWithheld,
    Pending,
    Registered,
    Routed,
    Shadowed,
    Unanswered,
    UnmetNeed,
    UserStated,
    WrongReply,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Remark {
    pub severity: RemarkSeverity,
    pub code: RemarkCode,
    pub cause: String,
    #[serde(rename = "cure")]
    pub fix: Option<String>,
}

impl Remark {
    pub(crate) fn new(severity: RemarkSeverity, code: RemarkCode, cause: impl Into<String>) -> Self {
        Self { severity, code, cause: cause.into(), fix: None }
    }

    pub(crate) fn is_failure(&self) -> bool {
        self.severity == RemarkSeverity::Failure
    }

    pub(crate) fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub(crate) fn of_error(severity: RemarkSeverity, code: RemarkCode, error: &Error) -> Self {
        Self { fix: error.hint.clone(), ..Self::new(severity, code, error.to_string()) }
    }
}
