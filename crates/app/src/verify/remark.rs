//! One thing that `verify` or `doctor` has to say: how grave it is, its cause and its cure.

use serde::Serialize;
use skillhold_model::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Failure,
    Warning,
    Note,
}

/// What a remark is about, as scripts see it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    BodyAltered,
    BodyCut,
    CannotStart,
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
    Pending,
    Registered,
    Routed,
    Shadowed,
    Unanswered,
    UserStated,
    WrongReply,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Remark {
    pub severity: Severity,
    pub code: Topic,
    pub cause: String,
    pub cure: Option<String>,
}

impl Remark {
    pub(crate) fn new(severity: Severity, code: Topic, cause: impl Into<String>) -> Self {
        Self { severity, code, cause: cause.into(), cure: None }
    }

    pub(crate) fn is_failure(&self) -> bool {
        self.severity == Severity::Failure
    }

    pub(crate) fn cure(self, cure: impl Into<String>) -> Self {
        Self { cure: Some(cure.into()), ..self }
    }

    pub(crate) fn of_error(severity: Severity, code: Topic, error: &Error) -> Self {
        Self { cure: error.hint.clone(), ..Self::new(severity, code, error.to_string()) }
    }
}
