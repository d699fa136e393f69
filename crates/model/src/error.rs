//! One error type: what happened, where, and what to type next.

use std::fmt;

use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The cause of an error, as scripts see it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Conflict,
    LockOutdated,
    SourceChanged,
    Drift,
    NotLoaded,
    BrokenChain,
    Renamed,
    NotPassed,

    Usage,
    NotFound,
    BadSource,
    BadSkill,
    BadManifest,
    BadLock,
    BadPatch,
    BadTests,
    BadInstructions,
    BadSettings,
    BadModel,
    BadPolicy,
    BadBundle,
    BadText,
    BadSignature,
    BadCatalogue,
    BadBaseline,
    BadRevision,
    NewerFormat,
    LimitExceeded,
    UnsafePath,
    NameTie,
    NameTaken,
    /// What a package needs cannot be had, or something still needs what is being removed.
    Dependency,
    Unmanaged,
    SourceIsDestination,
    TargetRefuses,
    NoKey,

    NotApproved,
    Declined,
    StalePlan,
    NoToken,

    Denied,
    RateLimited,

    Io,
    Network,
    Offline,
    Git,
    Api,
    Host,
    Ledger,
    Database,
    Timeout,
    Damaged,
    NoSandbox,
    /// A bug in Skillhold.
    Internal,
}

/// The kinds of trouble that exit codes tell apart, mildest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ErrorClass {
    Finding,
    BadInput,
    NotAuthorized,
    Blocked,
    Failed,
}

impl Code {
    pub fn class(self) -> ErrorClass {
        use Code::*;
        match self {
            Conflict | LockOutdated | SourceChanged | Drift | NotLoaded | BrokenChain | Renamed | NotPassed => {
                ErrorClass::Finding
            }
            Usage | NotFound | BadSource | BadSkill | BadManifest | BadLock | BadPatch | BadTests | BadInstructions
            | BadSettings | BadModel | BadPolicy | BadBundle | BadText | BadSignature | BadCatalogue | BadBaseline
            | BadRevision | NewerFormat | LimitExceeded | UnsafePath | NameTie | NameTaken | Dependency | Unmanaged
            | SourceIsDestination | TargetRefuses | NoKey => ErrorClass::BadInput,
            NotApproved | Declined | StalePlan | NoToken => ErrorClass::NotAuthorized,
            Denied | RateLimited => ErrorClass::Blocked,
            Io | Network | Offline | Git | Api | Host | Ledger | Database | Timeout | Damaged | NoSandbox
            | Internal => ErrorClass::Failed,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub hint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

/// An [`Error`] with this [`Code`] and a formatted message, as in `err!(NotFound, "{name} is not installed")`.
#[macro_export]
macro_rules! err {
    ($code:ident, $($message:tt)+) => {
        $crate::Error::new($crate::Code::$code, format!($($message)+))
    };
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None, file: None, line: None }
    }

    /// For a `noun`, such as a file or a ledger, whose format is past all that this program knows.
    pub fn newer_format(noun: &str, version: impl fmt::Display) -> Self {
        Self::new(Code::NewerFormat, format!("a newer Skillhold wrote this {noun} (format {version})"))
            .hint("upgrade Skillhold")
    }

    /// For a file in which git has left an unresolved merge, from `line` on.
    pub fn conflict_markers(code: Code, line: usize) -> Self {
        Self::new(code, "the file holds git conflict markers").at_line(line).hint("resolve the conflict")
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Gives it `hint`, unless it has one already, which was given nearer to the cause.
    pub fn or_hint(self, hint: impl Into<String>) -> Self {
        if self.hint.is_some() { self } else { self.hint(hint) }
    }

    pub fn in_file(self, file: impl fmt::Display) -> Self {
        Self { file: Some(file.to_string()), ..self }
    }

    pub fn at_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    /// The same error under the code of the thing that was being read.
    pub fn recode(self, code: Code) -> Self {
        Self { code, ..self }
    }

    pub fn class(&self) -> ErrorClass {
        self.code.class()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}, line {line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.message)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{PermissionDenied, QuotaExceeded, StorageFull};
        // A reader can only fail with an `io::Error`, so ours travel inside one.
        match error.downcast::<Self>() {
            Ok(ours) => ours,
            Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded) => {
                Self::new(Code::Io, error.to_string()).hint("free some disk space and try again")
            }
            Err(error) if error.kind() == PermissionDenied => Self::new(Code::Io, error.to_string())
                .hint("check the permissions of that path and of the folder that holds it"),
            Err(error) => Self::new(Code::Io, error.to_string()),
        }
    }
}

/// Refuses a file whose format is not from 1 to `newest`.
pub(crate) fn check_format(version: i64, newest: i64, code: Code) -> Result<()> {
    match version {
        ..1 => Err(Error::new(code, format!("there is no format version {version}"))),
        _ if version <= newest => Ok(()),
        _ => Err(Error::newer_format("file", version)),
    }
}

/// A hint that offers the known word closest to a mistyped one, if any is close.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let typed = typed.to_lowercase();
    known
        .into_iter()
        .map(|word| (strsim::jaro_winkler(&typed, word), word))
        // One typo makes a short word score low.
        .filter(|(likeness, word)| *likeness > 0.8 || (word.len() > 2 && strsim::osa_distance(&typed, word) == 1))
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, word)| format!("did you mean `{word}`?"))
}

/// For a failure that the work can go on without.
pub trait OrLog<T> {
    /// Like `ok`, but the error goes to the log, with the place that dropped it.
    fn or_log(self) -> Option<T>;
}

impl<T, E: fmt::Display> OrLog<T> for Result<T, E> {
    #[track_caller]
    fn or_log(self) -> Option<T> {
        let at = std::panic::Location::caller();
        self.inspect_err(|error| tracing::warn!(target: "skillhold", %at, %error, "ignored an error")).ok()
    }
}
