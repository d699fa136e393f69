//! What an audit says of a skill, in the terms that plans, the policy and the risk graph share.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, RelPath, Result, err};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Info,
    Low,
    Medium,
    High,
    Critical,
}

impl Severity {
    /// Most severe first.
    pub const ALL: [Self; 5] = [Self::Critical, Self::High, Self::Medium, Self::Low, Self::Info];

    pub fn of_cvss(score: f64) -> Self {
        match score {
            9.0.. => Self::Critical,
            7.0.. => Self::High,
            4.0.. => Self::Medium,
            _ => Self::Low,
        }
    }

    pub fn milder(self) -> Self {
        Self::ALL.into_iter().find(|other| *other < self).unwrap_or(self)
    }
}

crate::shown_as_in_json!(Severity);

impl FromStr for Severity {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        // GitHub's word for it.
        let word = typed.trim().to_lowercase().replace("moderate", "medium");
        Self::ALL
            .into_iter()
            .find(|severity| severity.to_string() == word)
            .ok_or_else(|| err!(Usage, "`{typed}` is no severity").hint("write critical, high, medium, low or info"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum Ecosystem {
    #[display("PyPI")]
    Pypi,
    #[display("npm")]
    Npm,
}

impl Ecosystem {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Pypi, Self::Npm].into_iter().find(|ecosystem| ecosystem.word().eq_ignore_ascii_case(name))
    }

    /// Its type in a package URL.
    pub fn word(self) -> &'static str {
        match self {
            Self::Pypi => "pypi",
            Self::Npm => "npm",
        }
    }

    /// On PyPI neither case nor the kind of separator tells two names apart. On npm both do.
    pub fn normalised(self, name: &str) -> String {
        match self {
            Self::Pypi => {
                Vec::from_iter(name.to_lowercase().split(['-', '_', '.']).filter(|part| !part.is_empty())).join("-")
            }
            Self::Npm => name.to_owned(),
        }
    }

    pub fn url(self, name: &str, version: Option<&str>) -> String {
        let version = version.map(|version| format!("@{version}")).unwrap_or_default();
        format!("pkg:{}/{}{version}", self.word(), name.replace('@', "%40"))
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    pub skill: String,
    /// Within the skill.
    pub file: RelPath,
    pub line: usize,
    pub cwe: String,
    pub message: String,
    /// The line, with any secret in it left out.
    pub excerpt: String,
    #[serde(rename = "cure")]
    pub fix: String,
    /// It stays the same while the code does, wherever in its file that moves.
    pub fingerprint: String,
    #[serde(flatten)]
    pub flaw: Option<DependencyFlaw>,
}

/// What a finding about a dependency adds.
#[derive(Debug, Clone, Serialize)]
pub struct DependencyFlaw {
    pub package: String,
    pub requirement: String,
    pub flaw: String,
    pub advisories: Vec<String>,
    pub fixed: Option<String>,
    pub exploited: bool,
}

/// A permission that a skill's code seems to need.
#[derive(Debug, Clone, Serialize)]
pub struct InferredPermission {
    pub permission: String,
    /// Whether the skill asks for it.
    pub asked: bool,
    /// Where it is first needed.
    pub file: RelPath,
    pub line: usize,
}

/// In a plan: something of a skill, and whether the version before was without it.
#[derive(Debug, Clone, Serialize)]
pub struct Compared<T> {
    #[serde(flatten)]
    pub item: T,
    pub new: bool,
}
